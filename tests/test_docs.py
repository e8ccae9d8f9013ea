"""The published figures are those in results/."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def fill_docs(root, *flags):
    command = [sys.executable, root / "scripts/fill_docs.py", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_the_docs_agree_with_the_results():
    assert fill_docs(ROOT, "--check") == (0, "")


def test_a_figure_that_drifts_or_has_no_result_is_caught(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "results").mkdir()
    header = "benchmark,method,setting,metric,value,low,high,steps,runs\n"
    (results := tmp_path / "results/b.csv").write_text(header + "b,m,s,f1,0.5,0.4,0.6,,\n")
    (page := tmp_path / "README.md").write_text(
        'F1 <!-- results {{ value("b; f1") }} --><!-- end -->.\n'
        '<!-- results\n{{ table("b", ["m"], {"F1": "f1"}, "{percent:.0f} ± {percent_half:.0f}") }}'
        "\n--><!-- end -->"
    )
    assert fill_docs(tmp_path)[0] == fill_docs(tmp_path, "--check")[0] == 0
    assert "-->0.50<!--" in page.read_text("utf-8") and "| m | 50 ± 10 |" in page.read_text("utf-8")
    page.write_text(page.read_text("utf-8").replace("0.50", "0.55"))
    assert "disagrees" in fill_docs(tmp_path, "--check")[1]
    results.write_text(header)
    assert "0 rows" in fill_docs(tmp_path, "--check")[1]
