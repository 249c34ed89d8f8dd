"""Where each of a model's arrays lies in its one vector."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np

from psrmoe.base.shapes import Array

Vector = TypeVar("Vector", Array, np.ndarray)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Named arrays laid end to end in one vector.

    A step that takes a few vectors in place of hundreds of arrays is faster to compile, to
    dispatch, to average across devices and to save.
    """

    shapes: dict[str, tuple[int, ...]]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def pack(self, weights: Mapping[str, Vector]) -> Vector:
        """NumPy's arrays stay on the host, where `ravel_pytree` would compile for each shape."""
        arrays: list[Any] = [weights[name].ravel() for name in self.shapes]
        on_host = all(isinstance(array, np.ndarray) for array in arrays)
        return (np if on_host else jnp).concatenate(arrays)

    def unpack(self, vector: Vector) -> dict[str, Vector]:
        """From a NumPy vector, the arrays are views of it."""
        weights, start = {}, 0
        for name, shape in self.shapes.items():
            weights[name] = vector[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return weights
