"""A head that release 0.1 taught against a folder predicts what it did, also once it is saved again."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from fewbeat.encoder.saved import SavedEncoder
from fewbeat.pipeline.storage import load_model, save_model


@pytest.mark.parametrize("count", [1, 2])
def test_it_predicts_the_same(tmp_path, count):
    stored = load_file(Path(__file__).with_name("heads-0.1.safetensors"))
    tensors = {name[2:]: tensor for name, tensor in stored.items() if name.startswith(f"{count}/")}
    queries, expected = tensors.pop("queries"), tensors.pop("expected")
    SavedEncoder.open("ssl").save(tmp_path / "encoder")
    save_file(tensors, tmp_path / "head.safetensors")
    card = {"format_version": 2, "task": "classes", "classes": list("ab"[:count]), "use_leads": None}
    (tmp_path / "model.json").write_text(json.dumps(card))
    first = load_model(tmp_path)
    save_model(first, tmp_path / "again")
    for model in (first, load_model(tmp_path / "again")):
        scores = model.parts[0].score_embeddings(queries)
        np.testing.assert_allclose(np.c_[scores, *model.parts[0].decide(scores)], expected, atol=1e-3)
