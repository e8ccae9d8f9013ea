"""Between the 8 independent leads and the heart's dipole. The axes point left, down and back."""

import numpy as np

# Kors et al., Eur Heart J 1990: X, Y and Z from I, II and V1 to V6.
TO_VCG = np.array(
    [
        (0.38, -0.07, -0.13, 0.05, -0.01, 0.14, 0.06, 0.54),
        (-0.07, 0.93, 0.06, -0.02, -0.05, 0.06, -0.17, 0.13),
        (0.11, -0.23, -0.43, -0.06, -0.14, -0.20, -0.11, 0.31),
    ]
)
# Dower's lead vectors of I, II and V1 to V6.
DOWER = np.array(
    [
        (0.632, -0.235, 0.059),
        (0.235, 1.066, -0.132),
        (-0.515, 0.157, -0.917),
        (0.044, 0.164, -1.387),
        (0.882, 0.098, -1.277),
        (1.213, 0.127, -0.601),
        (1.125, 0.127, -0.086),
        (0.831, 0.076, 0.230),
    ]
)
# Dower's vectors, adjusted so that TO_VCG undoes them exactly.
FROM_VCG = DOWER @ np.linalg.inv(TO_VCG @ DOWER)
