"""The readout of PTB-XL's statements: logistic regressions on the frozen `base`, for each set of leads.

They learn from folds 1 to 8 and are calibrated on fold 9, where their settings were chosen too.
"""

from collections.abc import Callable
from itertools import compress, product
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.numpy import save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from fewbeat.core.arrays import Bools, Floats
from fewbeat.core.card import Card
from fewbeat.core.leads import CHEST_LEADS, LIMB_LEADS, STANDARD_LEADS
from fewbeat.core.metrics import auroc
from fewbeat.core.parallel import chunked, map_in_threads
from fewbeat.datasets import holdout, ptbxl
from fewbeat.encoder.saved import SavedEncoder
from fewbeat.encoder.windows import CHANNELS, UNKNOWN, cut_stretches, make_windows
from fewbeat.heads.readout import LAYERS_FILE, LEAD_SETS, lead_set, log_odds, standardised
from fewbeat.heads.statements import STATEMENTS
from fewbeat.io import read

STEPS = 30
_FEWEST_CASES, _FEW_CASES, _LEAST_AUROC = (
    10,
    50,
    0.8,
)  # with few cases, a statement must prove itself on fold 9
_PENALTY = 0.1
_CASES_SOUGHT, _LEAST_SHARE = 120, 0.1  # of each statement, and of any kind of record, for fewer leads
_SLOPE_SD, _SHIFT_SD = 0.15, 0.5  # how far a statement's calibration may stray from that of the others


def build(output: Path, steps: int | None = None) -> None:
    encoder, rng = SavedEncoder.open("base"), np.random.default_rng(0)
    table = ptbxl.records().query("strat_fold <= 9")
    truth = np.array([[code in codes for code in STATEMENTS] for codes in table["statements"]])
    is_training = (table["strat_fold"] <= 8).to_numpy()
    cases = truth[is_training].sum(axis=0)
    # To save time, the layers for fewer leads see every rare case and a weighted sample of the rest.
    rarity = (truth * _CASES_SOUGHT / cases.clip(1)).max(axis=1)
    share = np.where(is_training, rarity.clip(_LEAST_SHARE, 1), 1)
    shares = {name: np.ones(len(table)) if name == "twelve" else share for name in LEAD_SETS}
    wanted = {name: rng.random(len(table)) < share for name, share in shares.items()}
    embedded = _embed(ptbxl.paths(table), wanted, encoder)
    tensors: dict[str, Floats] = {}
    for name, embeddings in embedded.items():
        rows = np.flatnonzero(np.isfinite(embeddings[:, 0]))
        weights = 1 / shares[name][rows]
        layer = fit_layer(embeddings[rows], truth[rows], weights, is_training[rows], steps or STEPS)
        tensors |= {f"{name}.{part}": values for part, values in layer.items()}
    held_out = ~is_training & np.isfinite(embedded["twelve"][:, 0])
    scores = log_odds(embedded["twelve"][held_out], tensors, "twelve")
    is_learned = [
        count >= _FEW_CASES
        or (count >= _FEWEST_CASES and is_case.any() and auroc(score, is_case) >= _LEAST_AUROC)
        for count, score, is_case in zip(cases, scores.T, truth[held_out].T, strict=True)
    ]
    card = Card(
        kind="readout",
        method="penalised logistic regression on the frozen base, with Platt's calibration",
        command="fewbeat rebuild readout -o DIR",
        conditioning=encoder.card.conditioning,
        window_s=encoder.card.window_s,
        leads=list(STANDARD_LEADS),
        network_options={"encoder": encoder.digest.hex()},
        parameters=sum(values.size for values in tensors.values()),
        targets=list(compress(STATEMENTS, is_learned)),
        data={"PTB-XL": ptbxl.CREDIT},
        weak_spots=[
            "Probabilities are calibrated to PTB-XL's patients, and to what its cardiologists wrote down.",
            "It learned from resting 10 s ECGs of adults, and fewer leads were cut from those.",
            "The rarest statements were learned from ten to thirty cases.",
        ],
        seen={"ptbxl": [str(record) for record in table.index[is_training]]},
    )
    holdout.check_shippable(card)
    card.save(output)
    save_file(tensors, output / LAYERS_FILE)


def fit_layer(
    embeddings: Floats, truth: Bools, weights: Floats, is_training: Bools, steps: int = STEPS
) -> dict[str, Floats]:
    """Fit on the training rows, each with its weight, and calibrate on the others."""
    mean, spread = embeddings[is_training].mean(axis=0), embeddings[is_training].std(axis=0)
    scale = np.maximum(spread, 0.1 * np.median(spread[spread > 0]))  # some features are idle with few leads
    features = torch.from_numpy(standardised(embeddings, mean, scale)).float()
    targets, training = torch.from_numpy(truth).float(), torch.tensor(is_training)
    slopes, bias, prior = _regress(
        features[training], targets[training], torch.from_numpy(weights[is_training]).float(), steps
    )
    stretch, shift = _calibrate(features[~training] @ slopes + bias, prior, targets[~training], steps)
    slopes, bias = (slopes * stretch).half(), bias * stretch + shift
    return {"mean": mean, "scale": scale, "weights": slopes.numpy(), "bias": bias.numpy()}


def _regress(features: Tensor, targets: Tensor, weights: Tensor, steps: int) -> tuple[Tensor, Tensor, Tensor]:
    """Slopes, bias, and the log-odds of each statement's prevalence.

    Cases are weighted half way to balance, so that one penalty suits rare and common statements.
    """
    prior = ((weights @ targets + 0.5) / (weights.sum() + 1)).logit()
    shares = weights[:, None] * (-targets * prior / 2).exp()
    shares /= shares.sum(dim=0)
    # Along the principal axes, each rescaled, the loss is nearly round and takes few steps.
    variances, axes = torch.linalg.eigh(features.T @ features / len(features))
    axes = axes * (0.05 * variances.clamp(min=0) + _PENALTY).rsqrt()
    turned, bias = torch.zeros(features.shape[1], targets.shape[1]), prior / 10

    def loss() -> Tensor:
        slopes = axes @ turned
        misfit = log_loss(features @ slopes + 5 * bias, targets, shares, reduction="sum")
        return torch.add(misfit, _PENALTY * slopes.square().sum() / 2)

    _minimise(loss, [turned, bias], steps)
    return axes @ turned, 5 * bias, prior


def _calibrate(scores: Tensor, prior: Tensor, targets: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Platt's slope and intercept. A statement with few cases takes them mostly from the others."""
    shared, deviations = torch.tensor([1.0, 0.0, 0.5]), torch.zeros(2, len(prior))

    def line() -> tuple[Tensor, Tensor]:
        slope = shared[0] + _SLOPE_SD * deviations[0]
        intercept = shared[1] + shared[2] * prior + _SHIFT_SD * deviations[1]
        return slope, intercept

    def loss() -> Tensor:
        slope, intercept = line()
        return log_loss(scores * slope + intercept, targets, reduction="sum") + deviations.square().sum() / 2

    _minimise(loss, [shared, deviations], 4 * steps)
    return line()


def _minimise(loss: Callable[[], Tensor], parameters: list[Tensor], steps: int) -> None:
    solver = torch.optim.LBFGS(
        [parameter.requires_grad_() for parameter in parameters],
        max_iter=steps,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def step() -> Tensor:
        solver.zero_grad()
        (value := loss()).backward()
        return value.detach()

    solver.step(step)
    for parameter in parameters:
        parameter.requires_grad_(False)


def _embed(paths: list[Path], wanted: dict[str, Bools], encoder: SavedEncoder) -> dict[str, Floats]:
    """For each lead set, the embeddings of its wanted records, with NaN for the others."""
    found = {name: np.full((len(paths), encoder.width), np.nan, np.float32) for name in wanted}

    def embed_chunk(rows: list[int]) -> None:
        rng, card, chosen = np.random.default_rng(rows[0]), encoder.card, []
        stretches = [next(cut_stretches(read(paths[row]), card.window_s)) for row in rows]
        for row, window in zip(rows, make_windows(stretches, card.conditioning), strict=True):
            for name, view in product(wanted, window.views):
                if wanted[name][row]:
                    reduced = _with_fewer_leads(view, name, rng)
                    if (
                        reduced.any()
                        and lead_set(list(compress(STANDARD_LEADS, map(np.any, reduced)))) == name
                    ):
                        chosen.append((name, row, reduced))
        embeddings = encoder.embed(np.array([view for _, _, view in chosen])) if chosen else ()
        for (name, row, _), embedding in zip(chosen, embeddings, strict=True):
            found[name][row] = embedding

    list(map_in_threads(embed_chunk, chunked(range(len(paths)), 64)))
    return found


def _with_fewer_leads(view: Floats, name: str, rng: Generator) -> Floats:
    """A random choice of leads, among those that the layer will meet."""
    match name:
        case "twelve":
            lost = rng.choice(CHEST_LEADS) if rng.random() < 0.05 else None
            leads = [lead for lead in STANDARD_LEADS if lead != lost]
        case "limb":
            leads = list(LIMB_LEADS)
        case "several":
            limb = [[], ["I"], ["II"], ["II"], list(LIMB_LEADS)][rng.integers(5)]
            count = rng.choice([1, 1, 1, 2, 3, 4] if limb else [2, 3, 6])
            leads = [*limb, *rng.choice(CHEST_LEADS, count, replace=False)]
        case _:
            leads = [rng.choice(["I", "II", rng.choice(STANDARD_LEADS)])]
    signal = view[[STANDARD_LEADS.index(lead) for lead in leads]]
    if name == "one" and rng.random() < 0.3:
        signal, leads = signal * rng.choice([1, 1, 1, -1]), [UNKNOWN]
    kept = np.zeros_like(view)
    kept[[CHANNELS.index(lead) for lead in leads]] = signal
    return kept
