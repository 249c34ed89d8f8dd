"""What is known of one config key, and how that checks and parses its values."""

import dataclasses
import json
import math
from ast import literal_eval
from collections.abc import Callable, Collection, Mapping
from typing import Any

from psrmoe.base.errors import InputError, unknown

Values = Mapping[str, Any]  # A config, flat
Condition = Callable[[Values], bool]
UNSET: Any = object()
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "text",
    dict: "a mapping, such as {'width': 8}",
}
_MOST = 10**9  # JAX counts in 32 bits.


def literal(text: str) -> Any:
    """A number, a flag or a container as Python writes it. Anything else is text."""
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False}.get(text, text)


@dataclasses.dataclass(frozen=True)
class Key:
    name: str
    kind: type  # Of the value, or of each item if the default is a tuple
    default: Any  # Under PaEDNet's protocol
    help: str
    rgafnet: Any = UNSET  # The default under RGAF-Net's protocol, if it differs
    choices: Collection[Any] = ()
    optional: bool = False  # Whether it can be None, as a key with that default always can
    least: float | None = None  # With None, a number must be positive.
    most: float = math.inf
    # For a key that is newer than the first release: the value that does what was done then.
    before: Any = UNSET
    # Whether it can change a run's result. If not, it is no part of the run's identity.
    matters: Condition = lambda values: True
    # What any value but the default needs, and the rest of the sentence that says so.
    needs: tuple[Condition, str] | None = None

    @property
    def is_tuple(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def can_be_none(self) -> bool:
        return self.optional or self.default is None

    def default_under(self, protocol: str) -> Any:
        return self.rgafnet if protocol == "rgafnet" and self.rgafnet is not UNSET else self.default

    def _wrong_kind(self, value: Any) -> InputError:
        each = "each item of " * self.is_tuple
        return InputError(
            f"In the config, {each}{self.name} must be {_KINDS[self.kind]}, not {value!r}."
        )

    def parse(self, text: str) -> Any:
        """From the command line. A tuple is `(-4,-6)`, `-4,-6` or `-4`."""
        parsers: dict[type, Callable[[str], Any]] = {
            bool: lambda text: _BOOLEANS[text.lower()],
            dict: lambda text: dict(literal(text)),
        }
        convert = parsers.get(self.kind, self.kind)
        try:
            if self.can_be_none and text.lower() == "none":
                return None
            if not self.is_tuple:
                return convert(text)
            quoted = literal(text)  # In quotes, a name can hold a comma.
            if isinstance(quoted, tuple | list) and all(isinstance(x, str) for x in quoted):
                return tuple(map(convert, quoted))
            items = (item.strip().strip("'\"") for item in text.strip().strip("()[]").split(","))
            return tuple(convert(item) for item in items if item)
        except (ValueError, KeyError, TypeError):
            raise self._wrong_kind(text) from None

    def _check_number(self, value: float) -> None:
        least = math.ulp(0) if self.least is None else self.least
        most = _MOST if self.kind is int and self.most == math.inf else self.most
        if least <= value <= most and value < math.inf:
            return
        if self.least is not None and self.most < math.inf:
            bound = f"from {least} to {most:,}"
        elif value > most:
            bound = f"at most {most:,}"
        else:
            bound = "positive" if self.least is None else f"at least {least}"
        raise InputError(f"{self.name} must be {bound}, not {value}.")

    def check(self, value: Any) -> None:
        if value is None:
            if not self.can_be_none:
                raise InputError(f"{self.name} needs a value.")
            return
        if self.is_tuple and not isinstance(value, tuple):
            raise InputError(f"{self.name} must be a tuple, not {value!r}.")
        # A bearing or a condition can be named by a number.
        allowed = {float: (int, float), str: (str, int) if self.is_tuple else str}
        for item in value if self.is_tuple else [value]:
            flag_for_number = isinstance(item, bool) and self.kind is not bool
            if flag_for_number or not isinstance(item, allowed.get(self.kind, self.kind)):  # type: ignore[arg-type]
                raise self._wrong_kind(item)
            if self.choices and item not in self.choices:
                raise unknown(self.name, item, map(str, self.choices))
            if not self.choices and isinstance(item, int | float) and self.kind in (int, float):
                self._check_number(item)
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name} can hold only what JSON can store: {error}.") from None
