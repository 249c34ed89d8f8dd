"""Work on any number of rows with a program that is compiled for one size."""

import numpy as np


def padded_rows(count: int, size: int) -> np.ndarray:
    """`[batches, size]` numbers that cover `count` rows. The last batch repeats the last row."""
    return np.minimum(np.arange(count + -count % size), count - 1).reshape(-1, size)
