from fewbeat.bench.waves.holter_qt import AS_RECORDED, PROLONGED, ludb_cases, qt_errors_ms, qt_results
from fewbeat.waves.networks import WaveNetworks


def test_prolonged_cases_are_longer_and_both_are_measured(real_data):
    cases = list(ludb_cases([str(record) for record in range(1, 13)]))
    for recorded, prolonged in zip(cases[::2], cases[1::2], strict=True):
        assert 300 < recorded.qt_ms < prolonged.qt_ms and len(prolonged.recording.leads) == 2
    results = qt_results("ludb", qt_errors_ms(cases, WaveNetworks.shipped()))
    scores = {(result.setting, result.metric): result.value for result in results}
    for setting in (AS_RECORDED, PROLONGED):
        assert scores[setting, "given a qt"] > 0.8 and scores[setting, "median qt error"] < 20
