"""The type of embeddings. A generative profile needs it too, and must not need PyTorch."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Vectors: TypeAlias = NDArray[np.float32]
