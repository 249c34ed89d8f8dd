"""Choose between a CPU's form of a computation and the plain one."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax

# Inside `with plain_only(True)`, only plain forms are traced: ONNX has no platforms to choose by.
plain_only = jax.make_user_context(default_value=False)


def by_platform(*arguments: Any, cpu: Callable, plain: Callable) -> Any:
    """The choice is made as a program is lowered, so an export for a GPU gets the plain form."""
    if plain_only.value:
        return plain(*arguments)
    return lax.platform_dependent(*arguments, cpu=cpu, default=plain)
