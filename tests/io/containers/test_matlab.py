import numpy as np
import pytest
from scipy.io import savemat

from fewbeat import FewbeatError, read

VARIABLES = {"ecg": np.sin(np.arange(60.0)), "about": {"fs": 25.0, "leads": np.array(["II"], object)}}


@pytest.mark.parametrize(
    ("at", "byte"), [(176, 0), (176, 14), (145, 8)]
)  # the values' type; the complex flag
def test_a_tag_that_would_crash_scipy_is_refused(tmp_path, at, byte):
    savemat(path := tmp_path / "a.mat", VARIABLES)
    data = bytearray(path.read_bytes())
    data[at] = byte
    path.write_bytes(data)
    with pytest.raises(FewbeatError, match="damaged MATLAB"):
        read(path, fs=25)
