"""Each loss against a slow version that follows its paper's formula, loop by loop."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from fewbeat.nn import contrast
from fewbeat.nn.beat_ssl.method import roi_pool
from fewbeat.nn.layers import compress, pool_over_time
from fewbeat.nn.self_supervised import collapse_metrics
from fewbeat.training.methods import ABLATIONS, METHODS, make_corpus
from fewbeat.training.rivals.ts2vec import hierarchical_contrast

pytestmark = pytest.mark.usefixtures("no_gradients")
ROWS = 5


@pytest.fixture
def no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def step(unlabelled_cache, draws):
    """An objective by name, one of its batches, and its figures on that batch."""

    def take(name):
        method = (METHODS | ABLATIONS)[name]
        objective = method.objective(
            method.untrained(100, 0), make_corpus(method, unlabelled_cache, np.arange(12))
        )
        batch = objective.train().batch(draws(ROWS))
        return objective, batch, {name: float(value) for name, value in objective(batch).items()}

    return take


def cosine(a, b):
    return float(a @ b / (a.norm() * b.norm()))


def literal_nt_xent(z, weight):
    losses = []
    for i in range(len(z)):
        others = [k for k in range(len(z)) if k != i]
        shares = {k: math.exp(cosine(z[i], z[k]) / contrast.TEMPERATURE) for k in others}
        if total := sum(weight(i, k) for k in others):
            losses.append(
                -sum(weight(i, k) * math.log(shares[k] / sum(shares.values())) for k in others) / total
            )
    return np.mean(losses)


def literal_weight(kind, features, labels, exponent=1, neighbours=3):
    def weight(i, k):
        if kind == "hard":
            return float(labels[i] == labels[k])
        if kind == "hard_soft":
            return (labels[i] == labels[k]).item() * literal_weight("soft_1", features, labels, exponent)(
                i, k
            )
        if kind == "soft_1":
            return (
                cosine(*(functional.pad(features[j], (0, 1), value=contrast.OFFSET) for j in (i, k)))
                ** exponent
            )
        ranking = sorted(
            set(range(len(features))) - {i}, key=lambda j: float((features[i] - features[j]).norm())
        )
        return max(0, 1 - ranking.index(k) / neighbours)

    return weight


def of_views(weight):
    return lambda i, k: 1 if i // 2 == k // 2 else weight(i // 2, k // 2)


def projected(objective, batch):
    head = next(iter(objective.method.heads.values())) if hasattr(objective, "method") else objective.head
    return head(pool_over_time(objective.network.feature_map(batch["views"].flatten(0, 1))))


def standardised_by_view(z):
    for view in (z[0::2], z[1::2]):
        view.copy_((view - view.mean(dim=0)) / view.std(dim=0, correction=0))
    return z


def literal_alignment(predictions, targets):
    return np.mean([1 - cosine(predictions[i], targets[i ^ 1]) for i in range(len(targets))])


@pytest.mark.parametrize("name", ["simclr", "clocs", "beat-ssl-hard-none-1"])
def test_twin_contrast(step, name):
    objective, batch, figures = step(name)
    assert figures["loss"] == pytest.approx(
        literal_nt_xent(projected(objective, batch), of_views(lambda i, k: 0)), 1e-4
    )


def test_clocs_views_are_neighbouring_stretches_of_one_window(step, unlabelled_cache):
    joined = torch.cat(step("clocs")[1]["views"].unbind(1), dim=2)
    assert all(
        any(torch.equal(row, window) for window in unlabelled_cache.whole(np.arange(12))) for row in joined
    )


@pytest.mark.parametrize(
    "name", ["beat-ssl", "beat-ssl-soft_1-hard-50", "beat-ssl-hard-soft_1-50", "beat-ssl-soft_2-soft_2-1"]
)
def test_beat_ssl(step, name):
    objective, batch, figures = step(name)
    weight = literal_weight(
        objective.method.rhythm, batch["features"], range(ROWS), objective.method.exponent
    )
    rhythm = literal_nt_xent(projected(objective, batch), of_views(weight))
    beats = objective.method.heads["beat"](
        roi_pool(objective.network.feature_map(batch["views"].flatten(0, 1)), batch["cells"])
    )
    real = batch["is_beat"] > 0
    assert real.sum() > ROWS
    assert figures["rhythm"] == pytest.approx(rhythm, 1e-4)
    if objective.method.beat != "soft_2":  # one beat in both views is a tie, which has no one ranking
        weight = literal_weight(
            objective.method.beat,
            batch["beat_features"][real],
            batch["beat_labels"][real],
            objective.method.exponent,
        )
        assert figures["loss"] == pytest.approx(rhythm + literal_nt_xent(beats[real], weight), 1e-4)


def test_roi_pooling_takes_each_bins_maximum():
    feature_map, cells = torch.randn(2, 4, 30), torch.randint(30, (2, 5, 3, 3))
    pooled = roi_pool(feature_map, cells).unflatten(2, (3, 4))
    for row, beat, part in np.ndindex(2, 5, 3):
        assert torch.equal(pooled[row, beat, part], feature_map[row][:, cells[row, beat, part]].amax(dim=1))


def test_the_middle_of_a_region_is_a_qrs_complex(step):
    objective, batch, _ = step("beat-ssl")
    power = batch["views"].flatten(0, 1).diff(dim=2).square().sum(dim=1)
    centres = batch["cells"][:, 0, 1, 1] * objective.network.stride
    near = torch.stack(
        [row[centre - 8 : centre + 8].mean() for row, centre in zip(power, centres, strict=True)]
    )
    assert (near / power.mean(dim=1)).median() > 2


def test_rows_that_are_not_valid_take_no_part():
    z, valid = torch.randn(6, 4), torch.tensor([True, False, True, True, False, True])
    weights = torch.rand(6, 6)
    torch.testing.assert_close(
        contrast.nt_xent(z, weights, valid), contrast.nt_xent(z[valid], weights[valid][:, valid])
    )
    assert contrast.nt_xent(z, weights, torch.zeros_like(valid)) == 0


def test_domain_ssl(step):
    objective, batch, figures = step("domain-ssl")
    z, features = projected(objective, batch), batch["features"]
    expected = literal_nt_xent(z, of_views(literal_weight("soft_2", features, None, neighbours=1)))
    for i, projection in enumerate(z):
        cluster = (objective.centres - features[i // 2]).norm(dim=1).argmin()
        shares = [
            math.exp(cosine(projection, prototype) / contrast.TEMPERATURE)
            for prototype in objective.prototypes
        ]
        expected -= math.log(shares[cluster] / sum(shares)) / len(z)
    assert figures["loss"] == pytest.approx(expected, 1e-4)


def test_byol_and_its_slow_copy(step):
    objective, batch, figures = step("byol")
    predictions, targets = (
        objective.predictor(projected(objective, batch)),
        projected(objective.target, batch),
    )
    expected = literal_alignment(standardised_by_view(predictions), standardised_by_view(targets))
    assert figures["loss"] == pytest.approx(expected, 1e-4)
    before = objective.target.head.layers[0].weight.clone()
    objective.head.layers[0].weight += 1
    objective(batch)
    torch.testing.assert_close(objective.target.head.layers[0].weight, before + 0.02)


def test_ts2vec():
    def pick_twin(anchor, twin, candidates):
        return -math.log(
            math.exp(anchor @ twin)
            / (sum(math.exp(anchor @ other) for other in candidates) - math.exp(anchor @ anchor))
        )

    overlap = level = torch.randn(3, 2, 5, 4).double() / 2
    levels = []
    while True:
        places = list(np.ndindex(level.shape[:3]))
        instance = np.mean(
            [
                pick_twin(level[i, v, t], level[i, 1 - v, t], level[:, :, t].flatten(0, 1))
                for i, v, t in places
            ]
        )
        temporal = np.mean(
            [pick_twin(level[i, v, t], level[i, 1 - v, t], level[i].flatten(0, 1)) for i, v, t in places]
        )
        levels.append((instance + temporal) / 2)
        if level.shape[2] == 1:
            break
        level = functional.max_pool2d(level, (2, 1))
    assert hierarchical_contrast(overlap.float()).item() == pytest.approx(np.mean(levels), 1e-4)


def test_ts2vec_views_overlap_by_the_shift(step):
    objective, batch, _ = step("ts2vec")
    shift = batch["shift"] * objective.network.stride
    first, second = batch["views"][:, 0, :, shift:], batch["views"][:, 1, :, :-shift]
    kept = (first != 0) & (second != 0)
    assert kept[:, 1].float().mean() == pytest.approx(0.25, abs=0.05)
    assert torch.equal(first[kept], second[kept])


def test_masked_autoencoder(step):
    objective, batch, figures = step("mae")
    signal, kept = batch["signal"].flatten(0, 1), batch["kept"].flatten(0, 1)
    errors = objective.decoder(objective.network.feature_map(signal * kept), 500) - compress(
        objective.eight_leads(signal)
    )
    hidden = torch.cat([row[:, mask[0] == 0] for row, mask in zip(errors, kept, strict=True)], dim=1)
    assert figures["loss"] == pytest.approx(hidden.square().mean().item(), 1e-4)


def test_nerula(step):
    objective, batch, figures = step("nerula")
    views, lead = batch["views"], batch["lead"]
    assert torch.equal(views.sum(dim=1)[:, 1:2], lead)  # the halves make up lead II
    assert not (views[:, 0] * views[:, 1]).any()
    assert views.count_nonzero() == lead.count_nonzero()  # and hold no other lead
    z, feature_map = projected(objective, batch), objective.network.feature_map(views.flatten(0, 1))
    latent = feature_map * batch["latent_kept"].flatten(0, 1)[..., : feature_map.shape[2]]
    rebuilt = objective.method.heads["decoder"](latent, lead.shape[2]).unflatten(0, (ROWS, 2))
    error = (rebuilt - compress(lead)[:, None]).abs()
    huber = torch.where(error < 1, error**2 / 2, error - 0.5).mean().item()
    z = standardised_by_view(z)
    redundancy = (np.square(np.corrcoef(z.T)).sum() - z.shape[1]) / z.shape[1]
    assert figures["loss"] == pytest.approx(literal_alignment(z, z) + 0.04 * redundancy + 10 * huber, 1e-3)


def test_collapse_metrics_tell_a_point_and_a_line_from_a_cloud():
    cloud, direction = torch.randn(64, 1, 32), torch.randn(32)
    assert collapse_metrics(cloud)["rank"] > 15
    assert collapse_metrics(5 + cloud[..., :1] * direction * 0.1)["rank"] < 1.1
    assert collapse_metrics(5 + cloud * 1e-4)["spread"] < 1e-3
