"""Array types shared by every layer."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
