"""Which of PTB-XL's statements some typed words mean."""

import re

from fewbeat.heads.statements import STATEMENTS

# What clinicians call a statement, beyond its code and its title.
_OTHER_NAMES = {
    "NORM": "normal",
    "SR": "NSR",
    "SBRAD": "SB slow",
    "STACH": "fast",
    "AFIB": "AF A-fib",
    "AFLT": "AFL",
    "SVTAC": "SVT",
    "PSVT": "SVT AVNRT AVRT",
    "PACE": "pacemaker pacing",
    "PAC": "APC APB SVEB SVES supraventricular ectopic ectopy extrasystoles contractions complexes",
    "PVC": "VPC VPB VEB VES ectopic ectopy extrasystoles contractions complexes",
    "LPR": "prolonged",
    "1AVB": "1st AVB heart atrioventricular",
    "2AVB": "2nd AVB heart atrioventricular Mobitz Wenckebach",
    "3AVB": "3rd AVB CHB complete heart atrioventricular",
    "WPW": "preexcitation delta wave",
    "CRBBB": "RBBB BBB",
    "IRBBB": "RBBB BBB",
    "CLBBB": "LBBB BBB",
    "ILBBB": "LBBB BBB",
    "LAFB": "LAHB hemiblock",
    "LPFB": "LPHB hemiblock",
    "VCLVH": "LVH",
    "LAO/LAE": "overload mitrale",
    "RAO/RAE": "overload pulmonale",
    "LNGQT": "LQT LQTS QTc prolonged prolongation",
    "DIG": "digoxin",
    "INVT": "TWI inversion",
}
# The same for a word of a title, wherever it stands.
_SYNONYMS = {
    "infarction": "myocardial MI heart attack",
    "ischaemia": "myocardial ischaemic",
    "ischaemic": "myocardial ischaemia",
    "injury": "myocardial",
}


def matching_statements(text: str) -> dict[str, int]:
    """The codes that `text` could mean, with how many of its words are whole words of theirs.

    Each typed word must begin a word of the statement, so that "AF" is not found inside "LAFB".

    >>> matching_statements("AF")
    {'AFIB': 1, 'AFLT': 0}
    >>> list(matching_statements("inferior ischemia"))
    ['ISCIN']
    """
    typed = _words(text)
    matches = {}
    for code in STATEMENTS:
        vocabulary = _vocabulary(code)
        if all(any(known.startswith(word) for known in vocabulary) for word in typed):
            matches[code] = sum(word in vocabulary for word in typed)
    return matches


def _vocabulary(code: str) -> set[str]:
    title = STATEMENTS[code].words
    synonyms = [more for word, more in _SYNONYMS.items() if word in title]
    return set(_words(" ".join([code, title, _OTHER_NAMES.get(code, ""), *synonyms])))


def _words(text: str) -> list[str]:
    """In American spelling, so that either is found."""
    return re.findall(r"\w+", text.casefold().replace("aem", "em"))
