"""The checkout's own virtual environment, on any system."""

import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def installed(extra: str = "") -> Path:
    """Make .venv if there is none, install the checkout in it, and return its Python."""
    folder = ROOT / ".venv"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=sys.platform != "win32")
    stamp = folder / f"installed-{extra or 'plain'}"
    if not stamp.exists() or stamp.stat().st_mtime < (ROOT / "pyproject.toml").stat().st_mtime:
        print("Installing fewbeat in .venv. This takes a minute or two, once.", flush=True)
        target = f".[{extra}]" if extra else "."
        if status := subprocess.call([python, "-m", "pip", "install", "-q", "-e", target], cwd=ROOT):
            sys.exit(status)
        stamp.touch()
    return python
