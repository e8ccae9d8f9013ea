import numpy as np
import pytest
import torch

from fewbeat.core.card import Card
from fewbeat.datasets.simulator import simulate
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import CHANNELS
from fewbeat.io import read
from fewbeat.signal.fingerprint import fingerprint
from fewbeat.training.export import load_network

FLAGS = ("--fs", 100, "--unit", "mV", "--leads", "II")


@pytest.fixture
def folder(tmp_path):
    (ecgs := tmp_path / "ecgs").mkdir()
    for seed in range(12):
        rhythm = "sinus-bradycardia" if seed % 2 else "svt"
        ecg = simulate(rhythm, duration_s=30 if seed == 11 else 6, fs=100, leads=["II"], seed=seed).recording
        np.save(ecgs / f"r{seed}.npy", ecg.signal[0])
    (ecgs / "broken.npy").write_bytes(b"not an array")
    return ecgs


def metatrain(cli, folder, rows, *flags):
    labels = folder / "labels.csv"
    labels.write_text("\n".join(["record,label,patient,start_s,end_s", *rows]))
    return cli("metatrain", folder, "--labels", labels, "-o", folder.parent / "encoder", *FLAGS, *flags)


def test_an_untidy_folder_gives_an_encoder_that_runs_as_it_was_trained(cli, folder):
    rows = [f"r{i},{'slow' if i % 2 else 'fast'},,," for i in range(8)]
    rows += ["r8,fast,,,", "r8,slow,,,", "r9,none,,,", "r10,lone,,,", "r11,slow,,12,20", "broken,fast,,,"]
    status, printed = metatrain(cli, folder, rows, "--steps", 3, "--minutes", 10, "--shots", 2)
    assert status == 0, printed
    for part in (
        "Skipped broken",
        "1 examples with several",
        "labelled none",
        "read: lone",
        "3 episodes on 9 windows",
    ):
        assert part in printed
    saved = folder.parent / "encoder"
    card = Card.load(saved)
    assert card.targets == ["fast", "slow"]
    assert fingerprint(read(folder / "r11.npy", fs=100, unit="mV", leads=["II"])) in card.fingerprints
    assert str(folder) not in card.command

    # Exporting is slow, so this one export is also checked on other periods, lengths and batches.
    encoder, network = SavedEncoder.open(saved), load_network(saved)
    torch.manual_seed(0)
    for samples, radians in ((1000, [0.007, 0.1, 1.3, 3.1]), (333, [0.5]), (1499, [0.02, 2.0])):
        signal = torch.sin(torch.tensor(radians)[:, None, None] * torch.arange(samples))
        signal = signal + 0.3 * torch.randn(len(radians), len(CHANNELS), samples)
        expected = network(signal).detach().numpy()
        np.testing.assert_allclose(encoder.embed(signal.numpy()), expected, atol=1e-3)

    output = folder.parent / "embeddings.npz"
    assert cli("embed", folder, "-o", output, "--encoder", saved, *FLAGS)[0] == 0
    assert np.load(output)["embedding"].shape == (12, 128)
    assert "--overwrite" in metatrain(cli, folder, rows, "--steps", 3)[1]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (["r0,fast,,,", "r2,fast,,,", "r1,none,,,"], (), "only fast is usable"),
        (["r0,fast,a,,", "r2,fast,b,,", "r1,slow,c,,", "r3,slow,c,,"], (), "two patients were read: slow"),
        (["r0,fast,,,", "r1,slow,,0,600"], (), "lies outside its 6 s"),
        (["r0,fast,,,", "r99,slow,,,"], (), "r99"),
        (["r0,fast,,,"], ("--without", "gru"), "not 'gru'"),
        (["r0,fast,,,"], ("--minutes", "-1"), "--minutes must be"),
        (["r0,fast,,,"], ("--ways", "1"), "--ways 2 or more"),
    ],
)
def test_what_cannot_be_trained_on_is_refused_with_the_reason(cli, folder, rows, flags, message):
    status, printed = metatrain(cli, folder, rows, *flags)
    assert status == 1
    assert message in printed
    assert not (folder.parent / "encoder").exists()
