"""Array type aliases. A buffer is a list in interpreted code and an array in compiled code."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type FloatBuffer = list[float] | FloatArray
type IndexBuffer = list[int] | NDArray[np.integer]
