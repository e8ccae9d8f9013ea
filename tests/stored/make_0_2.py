"""Made 0.2.tar.xz. It runs on commit 63ed02e only: python make_0_2.py EMPTY_FOLDER ARCHIVE"""

import os
import shutil
import sys
import tarfile
from contextlib import closing
from pathlib import Path

from fewbeat.run.review.targets import Target

import fewbeat
from fewbeat.jobs.demo import write_edf
from fewbeat.jobs.teach import evaluate_saved
from fewbeat.review.session import Reply, Session

archive = Path(sys.argv[2]).resolve()
with tarfile.open(archive.with_name("0.1.tar.xz")) as earlier:  # for its small encoder
    wanted = [member for member in earlier if member.name.startswith("encoder")]
    earlier.extractall(sys.argv[1], wanted, filter="data")
os.chdir(sys.argv[1])

Path("ecgs").mkdir()
KINDS = {"af": ("atrial-fibrillation", "normal"), "wide": ("sinus", "lbbb"), "plain": ("sinus", "normal")}
for name, kind in KINDS.items():
    for number in range(26 if name == "plain" else 9):
        ecg = fewbeat.simulate(*kind, fs=100, leads=["II"], seed=[len(name), number])
        write_edf(ecg.recording, Path(f"ecgs/{name}{number}.edf"))
clip = fewbeat.simulate("atrial-fibrillation", duration_s=30, fs=100, leads=["II"], seed=1)
write_edf(clip.recording, Path("ecgs/clip.edf"))
holter = fewbeat.simulate("ventricular-ectopy", duration_s=120, fs=100, leads=["II"], seed=2)
write_edf(holter.recording, Path("ecgs/holter.edf"))

few = [(f"{name}{number}", name) for name in ("af", "wide") for number in range(4)]
ectopic_s = holter.beats_s[holter.labels == "V"][1:5].tolist()
beats = [("holter", "PVC", None, time_s - 0.05, time_s + 0.05) for time_s in ectopic_s]
stretch = ("clip", "af", None, 3.0, 10.0)

fewbeat.explore("ecgs", "explored", encoder="encoder")
fewbeat.teach("ecgs", [*few, stretch], "focus", encoder="encoder", focus="wide: II QRS qrs_ms")
fewbeat.teach("ecgs", beats, "beats", encoder="encoder")
fewbeat.teach("ecgs", few + beats, "both", encoder="encoder")
in_memory = {path.stem: fewbeat.read(path) for path in sorted(Path("ecgs").glob("[aw]*"))}
fewbeat.teach(in_memory, few, "memory", encoder="encoder", closed=True)

fewbeat.teach("ecgs", few, "reviewed", encoder="encoder")
evaluate_saved(Path("reviewed"), {"af6": "af", "wide6": "wide", "plain6": "none"})
with closing(Session(Path("reviewed"))) as session:
    session.answer(Reply(Target("plain0"), "none"))
    session.answer(Reply(Target("af4"), "label", ["af"]))
    session.answer(Reply(Target("holter", 10.0, 40.0), "none"))
    session.answer(Reply(Target("plain1"), "reject", ["af"]))
    session.answer(Reply(Target("plain2"), "skip"))
    session.rename("wide", "LBBB")
    session.start_audit("LBBB")
    for target in session.progress.unaudited("LBBB"):
        label = "LBBB" if target.record.startswith("wide") else "none"
        session.answer(Reply(target, "label", [label]), audit="LBBB")
    session.export()

shutil.rmtree("encoder")
with tarfile.open(archive, "w:xz") as tar:
    for path in sorted(Path().iterdir()):
        tar.add(path)
