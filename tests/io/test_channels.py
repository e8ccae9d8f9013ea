import pytest

from fewbeat.io.channels import ecg_rows, millivolts_per


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("II,V,MCL1,ABP,PLETH,RESP,SpO2", "II,V,MCL1"),
        ("I,II,chest patch", "I,II,chest patch"),
        ("EEG Fp1,EOG left,EMG chin,ECG,sine 8 Hz", "ECG"),
        ("Fp1,C3-M2,O2,II", "II"),
        ("I,II,C1,C2", "I,II,C1,C2"),
        ("ECG 1,V5,ECG HR,ecg_quality,x,y,z", "ECG 1,V5"),
        ("ECG_Raw,ECG_Rate,ECG_R_Peaks,ECG abdomen,Abdomen", "ECG_Raw,ECG abdomen"),
        ("X,Y,Z", "X,Y,Z"),
        ("X,Y,Z,aux", "X,Y,Z,aux"),
        ("I,II,V1,V2,V3,V4,V5,V6,x,y,z", "I,II,V1,V2,V3,V4,V5,V6,x,y,z"),
        ("EEG FP1-REF,EEG EKG1-REF,PHOTIC-REF", "EEG EKG1-REF"),
        ("EMG1/ECG,EMG2,ECG-derived resp,ecg_id", "EMG1/ECG"),
        ("Fp1,Fp2,Cz,A1,X1,DC3", ""),
        ("II,MCL1,ABP,Swan-Ganz", "II,MCL1"),
        ("ch1,ch2,RSP,Chest", "ch1,ch2"),
    ],
)
def test_other_signals_are_left_out(names, kept):
    names = tuple(names.split(","))
    assert ",".join(names[row] for row in ecg_rows(names)) == kept


@pytest.mark.parametrize("unit", ["ÂµV", "Î¼V", "\ufffdV", "?V", "mcV", "[uV]", "uV."])
def test_a_micro_sign_that_was_mangled(unit):
    assert millivolts_per(unit) == 1e-3


def test_units():
    units = ["V", "mv", "uV", "µV", "μV", "MICROVOLTS", "mmHg", "NU", ""]
    assert [millivolts_per(unit) for unit in units] == [1e3, 1, 1e-3, 1e-3, 1e-3, 1e-3, None, None, None]
