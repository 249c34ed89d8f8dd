"""The diagnosis with no training, for Python. It is `physics/`, with psrmoe's kind of error."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from psrmoe.base.errors import InputError
from psrmoe.physics import bearing, diagnosis

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def _explained(function: Callable[Arguments, Value], problem: str) -> Callable[Arguments, Value]:
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        try:
            return function(*args, **kwargs)
        except (ValueError, TypeError) as error:
            raise InputError(f"{problem}: {error}.") from None

    return call


diagnose = _explained(diagnosis.diagnose, "The recording cannot be diagnosed")
orders_from_geometry = _explained(bearing.orders_from_geometry, "That geometry is impossible")
checked_orders = _explained(bearing.checked_orders, "Those orders are impossible")
require_vibration = _explained(diagnosis.require_vibration, "The recording cannot be diagnosed")
positive = _explained(diagnosis.positive, "The recording cannot be used")
