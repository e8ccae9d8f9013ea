"""Made 0.1.tar.xz. It runs on release 0.1 only: python make_0_1.py EMPTY_FOLDER ARCHIVE"""

import json
import os
import shutil
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from fewbeat.card import SHIPPED, Card
from fewbeat.review.targets import Target
from fewbeat.teaching.demo import write_edf
from fewbeat.teaching.jobs import evaluate_saved
from fewbeat.training.networks.local_lead import LocalLead
from fewbeat.training.networks.resnet import ResNet
from fewbeat.training.networks.stcp import StcpNet

import fewbeat
from fewbeat.datasets.simulator import simulate
from fewbeat.review import views
from fewbeat.review.session import Session
from fewbeat.training.export import load_network, save_encoder
from fewbeat.training.pretrain import Pretraining, pretrain

archive = Path(sys.argv[2]).resolve()
os.chdir(sys.argv[1])
Path("ecgs").mkdir()
KINDS = {"af": ("atrial-fibrillation", "normal"), "wide": ("sinus", "lbbb"), "plain": ("sinus", "normal")}
for name, kind in KINDS.items():
    for number in range(8):
        ecg = simulate(*kind, fs=100, leads=["II"], seed=[len(name), number])
        write_edf(ecg.recording, Path(f"ecgs/{name}{number}.edf"))
write_edf(simulate(KINDS["af"][0], duration_s=90, fs=100, leads=["II"]).recording, Path("ecgs/holter.edf"))

card = replace(Card.load(SHIPPED / "base"), seen={}, fingerprints=[])
options = {"width": 16, "dilations": []}
torch.manual_seed(0)
small = replace(card, method="untrained", network_options=options, targets=[], data={}, weak_spots=[])
save_encoder(ResNet(**options).eval(), small, Path("start"))
pretrain(
    sorted(Path("ecgs").iterdir()), Path("encoder"), Pretraining(steps=30, start="start", learning_rate=0.008)
)
shutil.rmtree("start")

few = {f"{name}{number}": name for name in ("af", "wide") for number in range(4)}
fewbeat.teach("ecgs", few, "open", encoder="encoder")
fewbeat.teach("ecgs", few | {"plain0": "plain", "plain1": "plain"}, "closed", encoder="encoder", closed=True)
fewbeat.teach("ecgs", {f"plain{n}": 40.5 + 3 * n for n in range(6)}, "number", encoder="encoder")
evaluate_saved(Path("open"), {"af6": "af", "wide6": "wide", "plain6": "none"})
with closing(Session(Path("open"))) as session:
    session.answer(Target("plain0"), "label", ["none"])
    session.answer(Target("holter", 10.0, 40.0), "label", ["af"])
    session.answer(Target("plain1"), "reject", ["af"])
    session.answer(Target("plain2"), "skip")
    session.settle()
    session.start_audit("wide")
    while target := views.next_target(session, "audit", "wide", None):
        session.answer(
            target, "label", ["wide" if target.record.startswith("wide") else "none"], audit="wide"
        )
    session.export()

# Full-size networks, with weights that repeat so that the archive stays small.
signal = np.pad(fewbeat.read("ecgs/af0.edf").signal[None], ((0, 0), (1, 11), (0, 0)))
expected = {"signal": signal, "encoder": fewbeat.Encoder("encoder").transform(["ecgs/af0.edf"])}
for name, network in {
    "two_tower.TwoTower": load_network(SHIPPED / "base"),
    "stcp.StcpNet": StcpNet(),
    "local_lead.LocalLead": LocalLead(),
    "resnet.ResNet": ResNet(),
}.items():
    (folder := Path("networks", name)).mkdir(parents=True)
    state = {
        key: torch.from_numpy(np.resize(value.flatten()[:61].numpy(), value.shape))
        for key, value in network.state_dict().items()
    }
    safetensors.torch.save_file(state, folder / "weights.safetensors")
    replace(card, network=name, network_options=card.network_options if "tower" in name else {}).save(folder)
    expected[name] = load_network(folder)(torch.from_numpy(signal)).detach().numpy()
Path("expected.json").write_text(json.dumps({name: value.tolist() for name, value in expected.items()}))
with tarfile.open(archive, "w:xz") as tar:
    for path in sorted(Path().iterdir()):
        tar.add(path)
