import pandas as pd
import pytest

from fewbeat.bench.few_shot.phrases import unforeseen_phrases
from fewbeat.bench.few_shot.unforeseen import DRAWS, chapman_findings, searches
from fewbeat.encoder.embed import embed_sources
from fewbeat.heads.fitting import search_scores


@pytest.fixture(scope="module")
def found():
    reports = {
        "Sinus rhythm. Tall T waves.": 30,
        "sinusrhythmus lagetyp normal u-welle möglich": 20,
        "tall t waves in v2": 16,  # holds a commoner phrase
        "left bundle branch block": 40,  # is a statement
        "notched p waves": 10,  # too rare
        "flat t waves": 500,  # too common
        "see previous tracing": 50,  # names no sign
        "normal ecg": 4000,
    }
    table = pd.DataFrame({"report": pd.Series([*reports]).repeat([*reports.values()]), "site": 0})
    table = pd.concat([table, table[-100:].assign(site=1)], ignore_index=True)
    statements = table["report"].map(lambda text: {"CLBBB"} if "bundle" in text else {"SR"})
    return list(unforeseen_phrases(table.assign(patient_id=table.index, statements=statements)))


def test_the_rule_picks_rare_signs_that_no_statement_covers(found):
    assert [(phrase, has.sum()) for phrase, has, _ in found] == [("tall t waves", 46), ("u-welle", 20)]


def test_the_background_comes_from_the_sites_that_write_the_phrase(found):
    assert [(~sites).sum() for _, _, sites in found] == [100, 100]


def test_base_finds_another_hospitals_conditions_as_well_as_published(real_data):
    records, findings = chapman_findings()
    features = pd.DataFrame(embed_sources(list(records["path"]), "base"), records.index)
    rows = {row.setting: row.value for row in searches("base", features, findings, search_scores, DRAWS)}
    assert len(findings) == 21
    assert rows["Chapman"] == pytest.approx(
        (5 * rows["Chapman, taught"] + 16 * rows["Chapman, untaught"]) / 21
    )
    assert rows["Chapman"] > 0.33
    assert rows["Chapman, untaught"] > 0.21
