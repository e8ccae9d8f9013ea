"""The example in each command's help runs."""

import re
import shlex
from pathlib import Path

import fewbeat

ROOT = Path(__file__).parents[2]
QUICK = ("inspect", "teach", "predict", "evaluate", "embed", "explore", "measure", "beats", "delineate")


def test_the_examples_run(cli, write_ecg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(6):
        write_ecg(tmp_path / f"ecgs/{seed}.edf", "atrial-fibrillation" if seed % 2 else "sinus", seed=seed)
    (tmp_path / "labels.csv").write_text("record,label\n1,AF\n3,AF\n")
    (tmp_path / "truth.csv").write_text("record,label\n0,none\n5,AF\n")
    for command in QUICK:
        example = re.search(r"Example: fewbeat (.*?)\n\n", cli(command, "--help")[1], re.DOTALL)[1]
        status, said = cli(*shlex.split(example))
        assert status == 0, said


def test_the_version_is_the_same_everywhere(cli):
    assert cli("--version") == (0, f"fewbeat {fewbeat.__version__}\n")
    assert f"\nversion: {fewbeat.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
