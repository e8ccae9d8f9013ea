import onnxruntime
import pytest

from fewbeat import FewbeatError
from fewbeat.core.card import SHIPPED
from fewbeat.core.runtime import open_network


def providers_chosen(monkeypatch, *available):
    names = [f"{name}ExecutionProvider" for name in available]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: names)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, providers: providers)
    return {
        name.removesuffix("ExecutionProvider"): options for name, options in open_network(SHIPPED / "base")
    }


def test_a_gpu_comes_first_at_full_precision(monkeypatch):
    chosen = providers_chosen(monkeypatch, "CPU", "Tensorrt", "CUDA")
    assert list(chosen) == ["CUDA", "CPU"]
    assert chosen["CUDA"]["use_tf32"] == "0"
    assert list(providers_chosen(monkeypatch, "MIGraphX", "CPU")) == ["MIGraphX", "CPU"]


def test_no_remote_provider_is_ever_chosen(monkeypatch):
    assert list(providers_chosen(monkeypatch, "Azure", "CPU")) == ["CPU"]


def test_a_damaged_network_is_named(tmp_path):
    (tmp_path / "network.onnx").write_text("cut short")
    with pytest.raises(FewbeatError, match=r"network.onnx is missing or damaged"):
        open_network(tmp_path)
