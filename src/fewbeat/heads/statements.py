"""PTB-XL's 71 statements in plain words, and the leads that it takes to show each."""

from collections.abc import Collection
from typing import NamedTuple

from fewbeat.core.leads import CHEST_LEADS, STANDARD_LEADS

Needs = tuple[tuple[int, tuple[str, ...]], ...]  # of each group of leads, at least so many

_ANY: Needs = ()
_LIMB: Needs = ((2, ("I", "II")),)  # any two limb leads give all six
_SEVERAL: Needs = ((3, STANDARD_LEADS),)
_RIGHT: Needs = ((1, ("V1", "V2")),)
_LEFT: Needs = ((1, ("I", "V5", "V6")),)
_SEPTAL: Needs = ((2, ("V1", "V2", "V3")),)
_ANTERIOR: Needs = ((2, ("V2", "V3", "V4")),)
_LATERAL: Needs = ((2, ("I", "aVL", "V5", "V6")),)
_VOLTAGE: Needs = (*_RIGHT, (1, ("V5", "V6")))
ALL_LEADS: Needs = (*_LIMB, (5, CHEST_LEADS))


def has_leads(leads: Collection[str], needs: Needs) -> bool:
    return all(sum(lead in leads for lead in group) >= count for count, group in needs)


class Statement(NamedTuple):
    words: str
    needs: Needs = _ANY
    is_episodic: bool = False  # it may fill only a part of a long recording


STATEMENTS = {
    "NORM": Statement("Normal ECG", ALL_LEADS),
    # Rhythm and ectopy
    "SR": Statement("Sinus rhythm"),
    "SBRAD": Statement("Sinus bradycardia", is_episodic=True),
    "STACH": Statement("Sinus tachycardia", is_episodic=True),
    "SARRH": Statement("Sinus arrhythmia"),
    "AFIB": Statement("Atrial fibrillation", is_episodic=True),
    "AFLT": Statement("Atrial flutter", is_episodic=True),
    "SVTAC": Statement("Supraventricular tachycardia", is_episodic=True),
    "PSVT": Statement("Paroxysmal supraventricular tachycardia", is_episodic=True),
    "SVARR": Statement("Supraventricular arrhythmia", is_episodic=True),
    "PACE": Statement("Paced rhythm", is_episodic=True),
    "PAC": Statement("Premature atrial beats", is_episodic=True),
    "PVC": Statement("Premature ventricular beats", is_episodic=True),
    "PRC(S)": Statement("Premature beats", is_episodic=True),
    "BIGU": Statement("Bigeminy", is_episodic=True),
    "TRIGU": Statement("Trigeminy", is_episodic=True),
    # Conduction
    "LPR": Statement("Long PR interval"),
    "1AVB": Statement("First-degree AV block"),
    "2AVB": Statement("Second-degree AV block", is_episodic=True),
    "3AVB": Statement("Third-degree AV block", is_episodic=True),
    "WPW": Statement("Pre-excitation (Wolff-Parkinson-White)"),
    "CRBBB": Statement("Complete right bundle branch block", _RIGHT),
    "IRBBB": Statement("Incomplete right bundle branch block", _RIGHT),
    "CLBBB": Statement("Complete left bundle branch block", ((1, ("I", "V1", "V2", "V5", "V6")),)),
    "ILBBB": Statement("Incomplete left bundle branch block", _RIGHT + _LEFT),
    "IVCD": Statement("Non-specific intraventricular conduction delay", _RIGHT + _LEFT),
    "LAFB": Statement("Left anterior fascicular block", _LIMB),
    "LPFB": Statement("Left posterior fascicular block", _LIMB),
    # Chambers and voltage
    "LVH": Statement("Left ventricular hypertrophy", _VOLTAGE),
    "VCLVH": Statement("Voltage criteria for left ventricular hypertrophy", _VOLTAGE),
    "RVH": Statement("Right ventricular hypertrophy", _RIGHT + _LEFT),
    "SEHYP": Statement("Septal hypertrophy", _RIGHT + _LEFT),
    "LAO/LAE": Statement("Left atrial enlargement", ((1, ("II", "V1")),)),
    "RAO/RAE": Statement("Right atrial enlargement", ((1, ("II", "V1")),)),
    "HVOLT": Statement("High QRS voltage", _VOLTAGE),
    "LVOLT": Statement("Low QRS voltage", _LIMB),
    "ABQRS": Statement("Abnormal QRS", ALL_LEADS),
    "QWAVE": Statement("Q waves", _SEVERAL),
    # Infarction
    "IMI": Statement("Inferior infarction", _LIMB),
    "ILMI": Statement("Inferolateral infarction", _LIMB + _VOLTAGE),
    "IPMI": Statement("Inferoposterior infarction", _LIMB + _SEPTAL),
    "IPLMI": Statement("Inferoposterolateral infarction", ALL_LEADS),
    "PMI": Statement("Posterior infarction", _SEPTAL),
    "ASMI": Statement("Anteroseptal infarction", _SEPTAL),
    "AMI": Statement("Anterior infarction", _ANTERIOR),
    "ALMI": Statement("Anterolateral infarction", _ANTERIOR + _LATERAL),
    "LMI": Statement("Lateral infarction", _LATERAL),
    "ANEUR": Statement("ST-T changes of a ventricular aneurysm", _ANTERIOR),
    # Injury and ischaemia
    "INJIN": Statement("Inferior subendocardial injury", _LIMB),
    "INJIL": Statement("Inferolateral subendocardial injury", _LIMB + _VOLTAGE),
    "INJAS": Statement("Anteroseptal subendocardial injury", _SEPTAL),
    "INJAL": Statement("Anterolateral subendocardial injury", _ANTERIOR + _LATERAL),
    "INJLA": Statement("Lateral subendocardial injury", _LATERAL),
    "ISCIN": Statement("Inferior ischaemia", _LIMB),
    "ISCIL": Statement("Inferolateral ischaemia", _LIMB + _VOLTAGE),
    "ISCAS": Statement("Anteroseptal ischaemia", _SEPTAL),
    "ISCAN": Statement("Anterior ischaemia", _ANTERIOR),
    "ISCAL": Statement("Anterolateral ischaemia", _ANTERIOR + _LATERAL),
    "ISCLA": Statement("Lateral ischaemia", _LATERAL),
    "ISC_": Statement("Non-specific ischaemic changes", _SEVERAL),
    # Other changes of ST and T
    "STD_": Statement("Non-specific ST depression", _SEVERAL),
    "STE_": Statement("Non-specific ST elevation", _SEVERAL),
    "NST_": Statement("Non-specific ST changes", _SEVERAL),
    "NDT": Statement("Non-diagnostic T abnormalities", _SEVERAL),
    "NT_": Statement("Non-specific T changes", _SEVERAL),
    "TAB_": Statement("T-wave abnormality", _SEVERAL),
    "LOWT": Statement("Low T waves", _SEVERAL),
    "INVT": Statement("Inverted T waves", _SEVERAL),
    "LNGQT": Statement("Long QT interval"),
    "DIG": Statement("Digitalis effect", _SEVERAL),
    "EL": Statement("Electrolyte or drug effect", _SEVERAL),
}
