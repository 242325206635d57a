"""Names for the array types in signatures."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Kind: TypeAlias = Literal["continuous", "count", "categorical", "vector"]
