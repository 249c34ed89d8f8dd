"""Array annotations with shapes. The tests check them with jaxtyping; nothing else needs it."""

from typing import TYPE_CHECKING, Any

from jax import Array
from jax.typing import ArrayLike

__all__ = ["Array", "ArrayLike", "Float", "Integer", "Real"]

try:
    from jaxtyping import Float, Integer, Real
except ImportError:
    if not TYPE_CHECKING:

        class Float:
            def __class_getitem__(cls, array_and_shape: tuple[Any, str]) -> Any:
                return array_and_shape[0]

        Integer = Real = Float
