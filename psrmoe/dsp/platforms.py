"""Choose between a back end's own form of a computation and the plain one."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax

PLAIN = "plain"
# Inside `with only_for(BACKEND)`, no other form is traced. That saves time where the back end is
# known. ONNX has no platforms to choose by, so it needs `PLAIN`.
only_for = jax.make_user_context(default_value=None)


def plain_only() -> bool:
    return only_for.value == PLAIN


def by_platform(
    *arguments: Any, cpu: Callable, plain: Callable, gpu: Callable | None = None
) -> Any:
    """The choice is made as a program is lowered, so an export gets each platform's form."""
    if only_for.value:
        return {"cpu": cpu, "gpu": gpu or plain}.get(only_for.value, plain)(*arguments)
    others = {"cuda": gpu} if gpu else {}
    return lax.platform_dependent(*arguments, cpu=cpu, **others, default=plain)
