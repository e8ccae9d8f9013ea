import numpy as np
import pandas as pd
import pytest

from fewbeat import read
from fewbeat.io.tables import values as table_values

HEADER = "time,I,II,V2"


def rows(ecg, time="{:.3f}", per_s=1, value="{:.3f}", per_mv=1, delimiter=","):
    return [
        delimiter.join(
            [*([time.format(i / ecg.fs * per_s)] if time else []), *map(value.format, row * per_mv)]
        )
        for i, row in enumerate(ecg.mv.T)
    ]


def commas(lines):
    return [line.replace(".", ",") for line in lines]


def quoted(lines, delimiter=","):
    return [",".join(f'"{cell}"' for cell in line.split(delimiter)) for line in lines]


def save(folder, lines, encoding="utf-8", newline="\n"):
    path = folder / "a.csv"
    path.write_text("\n".join(lines) + "\n", encoding=encoding, newline=newline)
    return path


SAME = {
    "plain": lambda e: [HEADER, *rows(e)],
    "tabs": lambda e: ["time\tI\tII\tV2", *rows(e, delimiter="\t")],
    "spaces": lambda e: ["# time (s)  Lead I  Lead II  Lead V2", *rows(e, delimiter="   ")],
    "spaces with decimal commas": lambda e: ["t I II V2", *commas(rows(e, delimiter=" "))],
    "space after commas": lambda e: ["time, I, II, V2", *rows(e, delimiter=", ")],
    "semicolons with decimal commas": lambda e: ["Zeit;I;II;V2", *commas(rows(e, delimiter=";"))],
    "quoted": lambda e: quoted([HEADER, *rows(e)]),
    "quoted decimal commas": lambda e: quoted(["t;I;II;V2", *commas(rows(e, delimiter=";"))], ";"),
    "trailing separators": lambda e: [f"{line}," for line in [HEADER, *rows(e)]],
    "title rows": lambda e: ["sep=,", "ECG export,,,", "Patient: Roe,,,", "2024", "", HEADER, *rows(e)],
    "unit row": lambda e: [HEADER, "ms,µV,uV,[uV]", *rows(e, "{:.0f}", 1e3, "{:.0f}", 1e3)],
    "units in titles": lambda e: ["t [ns],I (V),ECG II_V,V2/V", *rows(e, "{:.0f}", 1e9, "{:.3e}", 1e-3)],
    "numbers above the header": lambda e: ["ECG,resting", "1,2,3,4", HEADER, *rows(e)],
    "second row of titles": lambda e: [HEADER, "float,float,float,float", *rows(e)],
    "each row in one cell": lambda e: [f'"{line}"' for line in [HEADER, *rows(e)]],
    "a setting in a column": lambda e: [f"{HEADER},gain", *(f"{row},200" for row in rows(e))],
    "unit note": lambda e: ["# Units: microvolts", HEADER, *rows(e, value="{:.0f}", per_mv=1e3)],
    "milliseconds unsaid": lambda e: [HEADER, *rows(e, "{:.0f}", 1e3)],
    "epoch nanoseconds": lambda e: ["timestamp,I,II,V2", *rows(e, "17000000{:011.0f}", 1e9)],
    "dates": lambda e: [HEADER, *rows(e, "2024-03-04T10:00:{:06.3f}Z")],
    "PhysioNet's text": lambda e: [
        "'Elapsed time','I','II','V2'", "'hh:mm:ss.mmm','mV','mV','mV'", *rows(e, "'0:{:06.3f}'"),
    ],
    "rate note": lambda e: ["Filter,50 Hz", "Sample rate,250 Hz", "I,II,V2", *rows(e, "")],
    "rate column": lambda e: ["fs,I,II,V2", *rows(e, "250")],
    "pandas index": lambda e: [f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(rows(e)))],
    "R row names": lambda e: [HEADER, *(f'"{i}",{row}' for i, row in enumerate(rows(e), 1))],
    "other columns": lambda e: [f"{HEADER},RESP,hr,note,P (mmHg)", *(f"{row},0.5,,ok,80" for row in rows(e))],
    "blank rows": lambda e: [HEADER, "", *rows(e)[:700], "", ",,,", *rows(e)[700:], ",,,", ""],
    "repeated header": lambda e: [HEADER, *rows(e)[:700], HEADER, "# part 2", *rows(e)[700:]],
    "footer": lambda e: [HEADER, *rows(e), "Mean,0.1,0.2,0.3", "End of export"],
    "last line cut off": lambda e: [HEADER, *rows(e), "6.000,0."],
    "rows sent twice": lambda e: [HEADER, *rows(e)[:700], *rows(e)[650:]],
    "newest first": lambda e: [HEADER, *rows(e)[::-1]],
    "typographic minus": lambda e: [HEADER, *(row.replace("-", "−") for row in rows(e))],
    "thousands": lambda e: ["t;I (uV);II (uV);V2 (uV)", *rows(e, "{:.3f}", 1, "{:,.1f}", 1e3, ";")],
    "double spaced": lambda e: [f"{line}\n" for line in [HEADER, *rows(e)]],
    "other rates": lambda e: ["Rate: 102 bpm", "Frequency: 0.05-150 Hz", HEADER, *rows(e)],
    "interval note": lambda e: ["Sampling interval: 4 ms", "I,II,V2", *rows(e, "")],
    "a marker": lambda e: [f"{HEADER},beat", *(f"{row},{i // 700}" for i, row in enumerate(rows(e)))],
    "a row for each lead": lambda e: map(",".join, np.transpose([r.split(",") for r in [HEADER, *rows(e)]])),
}  # fmt: skip


@pytest.mark.parametrize("variation", SAME)
def test_a_variation_gives_the_clean_result(tmp_path, ecg, check, variation):
    check(save(tmp_path, SAME[variation](ecg)))


@pytest.mark.parametrize("variation", ["plain", "blank rows", "footer", "dates"])
def test_blocks_join_up(tmp_path, ecg, check, monkeypatch, variation):
    monkeypatch.setattr(table_values, "_BLOCK_CHARACTERS", 5000)
    check(save(tmp_path, SAME[variation](ecg)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_what_windows_and_old_macs_save(tmp_path, ecg, check, encoding, newline):
    check(save(tmp_path, SAME["unit row"](ecg), encoding, newline))


@pytest.mark.parametrize("header", [[], ["0,1,2"], ["Exported by the cart"]])
def test_options_fill_in_what_a_table_does_not_state(tmp_path, ecg, check, refused, header):
    path = save(tmp_path, [*header, *rows(ecg, "", value="{:.0f}", per_mv=1e3)])
    check(path, fs=250, unit="uV", leads="i, ii, v2")
    assert read(path, fs=250, unit="uV").leads == ["ECG1", "ECG2", "ECG3"]
    refused(path, "has no time column and states no sampling rate. Pass --fs, such as --fs 500.")
    refused(path, "implausible in mV. Pass .*gain.* or .*uV", fs=250)
    refused(path, "3 unnamed channel.* names 1", fs=250, leads="II")


def test_an_untitled_time_column_is_no_lead(tmp_path, ecg, check):
    check(save(tmp_path, rows(ecg)), leads=ecg.leads)


@pytest.mark.parametrize(
    ("header", "lead"),
    [([], "ECG"), (["ecg"], "ECG"), (["Lead II"], "II"), (["ECG of Jo Roe"], "ECG"), (["V"], "V")],
)
@pytest.mark.parametrize("mark", [".", ","])
def test_a_single_column(tmp_path, ecg, header, lead, mark):
    recording = read(save(tmp_path, [*header, *(f"{x:g}".replace(".", mark) for x in ecg.mv[1])]), fs=250)
    assert recording.leads == [lead]
    np.testing.assert_allclose(recording.signal[0], ecg.mv[1], atol=1e-6)


@pytest.mark.parametrize("cell", ["", "NaN", "NA", "#N/A"])
@pytest.mark.parametrize("first", [0, 300])
def test_missing_values_are_gaps(tmp_path, ecg, cell, first):
    lines = rows(ecg, "")
    lines[first : first + 20] = [f"{cell},{line.partition(',')[2]}" for line in lines[first : first + 20]]
    lines[900:950] = [",".join([cell] * 3)] * 50
    expected = ecg.mv.copy()
    expected[0, first : first + 20] = expected[:, 900:950] = np.nan
    np.testing.assert_allclose(read(save(tmp_path, ["I,II,V2", *lines]), fs=250).signal, expected, atol=1e-6)


@pytest.mark.parametrize("cell", ["", '""', "-32768"])
def test_missing_values_in_a_single_column_are_gaps(tmp_path, ecg, cell):
    lines = [cell if 500 <= row < 700 else str(count) for row, count in enumerate(ecg.counts[1])]
    expected = ecg.mv[1].copy()
    expected[500:700] = np.nan
    np.testing.assert_allclose(
        read(save(tmp_path, ["II (uV)", *lines]), fs=250).signal[0], expected, atol=1e-6
    )


def test_utf_8_is_not_taken_for_a_code_page(tmp_path, ecg):
    lines = [f"2000-01-01T00:00:{i / 250:06.3f};{i * 4}.0;−{i % 99}" for i in range(500)]
    recording = read(save(tmp_path, ["Phone timestamp;timestamp [ms];ecg [uV]", *lines]))
    np.testing.assert_allclose(recording.signal[0], -(np.arange(500) % 99) / 1000, atol=1e-6)


def test_missing_rows_are_gaps(tmp_path, ecg):
    recording = read(save(tmp_path, [HEADER, *rows(ecg)[:500], *rows(ecg)[800:]]))
    expected = ecg.mv.copy()
    expected[:, 500:800] = np.nan
    assert recording.fs == 250
    np.testing.assert_allclose(recording.signal, expected, atol=1e-6)


def test_a_time_that_counts_in_ones_may_be_a_row_number(tmp_path, ecg, check, refused):
    path = save(tmp_path, [HEADER, *rows(ecg, "{:.0f}", ecg.fs)])
    refused(path, "time column that does not give away the sampling rate")
    check(path, fs=250)


AMBIGUOUS = {
    "4 titles in its header but 8 values": lambda e: [HEADER, *commas(rows(e))],
    "3 titles in its header but 4 values": lambda e: ["I,II,V2", *rows(e)],
    "4 titles in its header but 3 values": lambda e: [HEADER, *rows(e, "")],
    "line 2 has text in column 2": lambda e: [HEADER, "0.000,#DIV/0!,0,0", *rows(e)[1:]],
    "line 702 has text in column 3": lambda e: [HEADER, *rows(e)[:700], "2.8,0,Roe,0", *rows(e)[701:]],
    "line 702 has 2 values": lambda e: [HEADER, *rows(e)[:700], "2.8,0", *rows(e)[701:]],
    "line 702 has 5 values": lambda e: [HEADER, *rows(e)[:700], "2.8,0,0,0,0", *rows(e)[701:]],
    "thousands separator": lambda e: ["I;II;V2", *rows(e, "", 1, "{:,.0f}", 3e3, ";")],
    "two leads or one with a decimal comma": lambda e: [f"{a + 3000},{b + 3000}" for a, b in e.counts[:2].T],
    "states a rate of 500 Hz": lambda e: ["fs = 500", HEADER, *rows(e)],
    "Correct the column's unit": lambda e: ["time (s),I,II,V2", *rows(e, per_s=1e3)],
    "not in order of time": lambda e: [HEADER, *np.random.default_rng(0).permutation(rows(e))],
    "stacks several leads": lambda e: ["lead,mV", *(f"{n},{x}" for n in ("I", "II") for x in e.mv[0])],
    "--layout records,time": lambda e: [",".join(map(str, e.mv[0]))] * 30,
    "no rows of numbers": lambda e: [HEADER],
}


@pytest.mark.parametrize("cause", AMBIGUOUS)
def test_an_ambiguous_table_gets_its_cause(tmp_path, ecg, refused, cause):
    refused(save(tmp_path, AMBIGUOUS[cause](ecg)), cause, fs=250)


@pytest.mark.parametrize(("size", "time"), [(2, True), (10, True), (10, False), (30, True)])
def test_consecutive_samples_in_a_row_are_one_lead(tmp_path, ecg, size, time):
    frame = pd.DataFrame(ecg.mv[1].reshape(-1, size)).add_prefix("s")
    frame.set_axis(pd.Index(frame.index * size / 250, name="time")).to_csv(tmp_path / "a.csv", index=time)
    recording = read(tmp_path / "a.csv", fs=None if time else 250)
    assert (recording.fs, recording.leads) == (250, ["ECG"])
    np.testing.assert_allclose(recording.signal[0], ecg.mv[1], atol=1e-6)


@pytest.mark.parametrize("in_turn", [False, True])
def test_packets_of_several_leads(tmp_path, ecg, check, in_turn):
    columns = [(lead, sample) for lead in range(3) for sample in range(5)]
    columns.sort(key=lambda column: column[in_turn])
    pd.DataFrame({f"{ecg.leads[a]}_{b}": ecg.mv[a, b::5] for a, b in columns}).to_csv(tmp_path / "a.csv")
    check(tmp_path / "a.csv", fs=250)


def test_leads_that_are_alike_stay_apart(tmp_path, ecg):
    np.savetxt(tmp_path / "a.csv", np.outer(ecg.mv[1], [1, 1, 1.01, 0.99]), "%.4f", ",")
    assert read(tmp_path / "a.csv", fs=250).signal.shape == (4, 1500)


@pytest.mark.parametrize(("title", "time", "per_s"), [("time", "{:.3f}", 1), ("sample", "{:.0f}", 250)])
def test_a_clock_that_starts_again_stacks_records(tmp_path, ecg, refused, title, time, per_s):
    frame = pd.DataFrame(ecg.mv.T, [time.format(i % 800 / 250 * per_s) for i in range(1500)], ecg.leads)
    frame.to_csv(tmp_path / "a.csv", index_label=title)
    refused(tmp_path / "a.csv", "starts again after 800 samples", fs=250)


def test_a_counter_that_wraps_and_a_clock_that_is_set(tmp_path, ecg, check):
    frame, path = pd.DataFrame(ecg.mv.T, columns=ecg.leads), tmp_path / "a.csv"
    frame.assign(seq=frame.index % 256).to_csv(path, index=False)
    check(path, fs=250)
    frame.assign(time=frame.index / 250 + 3600 * (frame.index < 800)).to_csv(path, index=False)
    with pytest.warns(UserWarning, match="clock jumps back"):
        check(path)


def test_a_time_that_may_be_in_minutes_gives_no_rate(tmp_path, ecg, check, refused):
    path = save(tmp_path, [HEADER, *rows(ecg, "{:.7f}", 1 / 60)])
    refused(path, "does not give away the sampling rate. Pass --fs")
    check(path, fs=250)
    check(save(tmp_path, ["time (min),I,II,V2", *rows(ecg, "{:.7f}", 1 / 60)]))
    assert read(save(tmp_path, [HEADER, *rows(ecg, "{:.4f}", 1 / 40)])).fs == 10_000


@pytest.mark.parametrize("titles", ["value,x,y,z", "ch1,X,Y,Z", "II,ax,ay,az"])
def test_motion_beside_an_ecg_is_no_lead(tmp_path, ecg, titles):
    table = np.c_[ecg.mv[1], np.random.default_rng(0).normal([0, 0, 1], 0.1, (1500, 3))]
    np.savetxt(tmp_path / "a.csv", table, "%.3f", ",", header=titles, comments="")
    np.testing.assert_allclose(read(tmp_path / "a.csv", fs=250).signal, ecg.mv[[1]], atol=1e-6)


def test_the_default_titles_of_r_name_no_chest_leads(tmp_path, ecg):
    frame = pd.DataFrame(np.tile(ecg.mv, (4, 1)).T, columns=[f"V{n}" for n in range(1, 13)])
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert read(tmp_path / "a.csv", fs=250).leads == [f"ECG{n}" for n in range(1, 13)]


@pytest.mark.parametrize("zero", [0, 1024])
def test_counts_that_are_given_as_microvolts_are_doubted(tmp_path, ecg, refused, zero):
    path = save(tmp_path, ["II", *map(str, np.rint(ecg.mv[1] * 200).astype(int) + zero)])
    refused(path, r"--gain 200\.$", fs=250)
    with pytest.warns(UserWarning, match="may be raw counts"):
        read(path, fs=250, unit="uV")


@pytest.mark.parametrize(("time", "fs"), [(True, None), (False, 750)])
def test_a_lead_that_is_slower_than_the_rows_has_its_own_rate(tmp_path, ecg, check, time, fs):
    frame = pd.DataFrame(np.nan, pd.Index(np.arange(4500) / 750, name="time"), ecg.leads)
    frame.iloc[::3] = ecg.mv.T
    frame.assign(EDA=np.linspace(3, 4, 4500)).to_csv(tmp_path / "a.csv", index=time)
    assert check(tmp_path / "a.csv", fs=fs).left_out == ("EDA",)


def test_several_blocks_are_named_as_such(tmp_path, ecg, refused):
    head = [
        "Interval=\t0.004 s",
        "Start=\t{}",
        "TimeFormat=\tStartOfBlock",
        "Date=",
        "ChannelTitle=\tI\tII\tV2",
    ]
    blocks = [line.format(block) for block in (1, 2) for line in [*head, *rows(ecg, delimiter="\t")]]
    refused(save(tmp_path, blocks), "several blocks: line 1506")
    with pytest.warns(UserWarning, match="parts joined"):
        assert read(save(tmp_path, ["I,II,V2", *rows(ecg, "")] * 2), fs=250).n_samples == 3000


def test_other_columns_and_lines_are_named(tmp_path, ecg, check, cli):
    lines = ["Patient: Roe", f"{HEADER},RESP,gain,note", *(f"{row},0.5,200,ok" for row in rows(ecg)), "End"]
    assert set(check(save(tmp_path, lines)).left_out) == {"RESP", "gain", "note", "2 lines of text"}
    for command in (["inspect"], ["measure", "-o", tmp_path / "m.parquet"]):
        printed = cli(*command, tmp_path / "a.csv")[1]
        assert "RESP" in printed and "Roe" not in printed
