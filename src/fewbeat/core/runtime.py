"""Running exported networks, without PyTorch."""

from pathlib import Path

import onnxruntime

from fewbeat.core.errors import FewbeatError

NETWORK_FILE = "network.onnx"
# Best first. The runtime itself moves on to the CPU if a GPU that it was built for cannot be used.
_PROVIDERS: dict[str, dict[str, str]] = {
    # TF32 would round embeddings to three digits, and a search for kernels would recur at every length.
    "CUDAExecutionProvider": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
    "MIGraphXExecutionProvider": {},  # AMD's GPUs
    "CPUExecutionProvider": {},
}


def open_network(folder: Path) -> onnxruntime.InferenceSession:
    path = folder / NETWORK_FILE
    try:
        return start_session(path.read_bytes(), str(path))
    except OSError as error:
        raise FewbeatError(f"{path} is missing or damaged: {error}") from error


def start_session(onnx: bytes, name: str) -> onnxruntime.InferenceSession:
    """A session on the GPU if the runtime has one, else on one core: callers bring their own threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    available = onnxruntime.get_available_providers()
    providers = [(name, settings) for name, settings in _PROVIDERS.items() if name in available]
    try:
        return onnxruntime.InferenceSession(onnx, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise FewbeatError(f"{name} is missing or damaged: {error}") from error
