"""A signal's sample rate: from the user, from what the file states, or from its times."""

from collections.abc import Sequence

from psrmoe.base.errors import InputError
from psrmoe.reading import names
from psrmoe.reading.clocks import LOWEST_RATE_HZ, Clock
from psrmoe.reading.columns import Column

_HIGHEST_RATE_HZ = 1e8
_AGREEMENT = 0.01


def _companions(signal: Column, columns: Sequence[Column]) -> list[Column]:
    """The columns that can describe `signal`: as long as it, and in no other signal's group."""
    taken = {c.group for c in columns if c.filled_share and not c.counts and not c.is_constant}
    beside = [c for c in columns if c is not signal and len(c.values) == len(signal.values)]
    around = [c for c in beside if c.group == signal.group[: len(c.group)]]
    return around + [c for c in beside if c not in around and c.group not in taken]


def _time_columns(signal: Column, columns: Sequence[Column], beside: list[Column]) -> list[Column]:
    times = [c for c in beside if c.is_time]
    times = [c for c in times if c.group == signal.group] or times
    if len(times) > 1 and signal.rows:  # In `t1, x, t2, y`, each signal follows its own times.
        position = columns.index(signal)
        before = [c for c in times if columns.index(c) < position]
        last = columns.index(before[-1]) if before else position
        others = (c for c in columns[:last] if c.filled_share and not c.counts)
        if before and (len(before) < len(times) or any(others)):
            return before[-1:]
    return times or [c for c in beside if c.only_rises and not names.has_words(c.own_name)]


def _agreed(rates: Sequence[float]) -> float:
    if max(rates) > (1 + _AGREEMENT) * min(rates):
        raise InputError(f"it gives two sample rates, {min(rates):g} and {max(rates):g} Hz")
    return rates[0]


def _from_file(signal: Column, beside: list[Column], clocks: list[Clock]) -> float:
    constants = (c for c in beside if names.states_rate(c.name) and c.is_constant)
    in_columns = (names.rate_stated(c.name, float(c.values[0])) or 0 for c in constants)
    rates = [*signal.rates_hz, *(rate for rate in in_columns if rate >= LOWEST_RATE_HZ)]
    reasons = []
    for clock in clocks:
        try:
            rates.append(clock.rate_hz())
        except InputError as error:
            reasons.append(f", and {error}")
    if not rates:
        raise InputError(f"it does not state its sample rate{''.join(reasons[:1])}")
    return _agreed(rates)


def checked_rate(rate: object) -> float:
    try:
        if 0 < (rate_hz := float(rate)) <= _HIGHEST_RATE_HZ:  # type: ignore[arg-type]
            return rate_hz
    except (TypeError, ValueError):
        pass
    raise InputError(f"the sample rate must be a positive number of Hz, up to 1e8, not {rate}")


def rate_of(signal: Column, columns: Sequence[Column], given: float | None) -> float:
    """The rate that is `given`, or else the file's. Missing samples are an error either way."""
    beside = _companions(signal, columns)
    times = _time_columns(signal, columns, beside) if len(signal.values) > 1 else []
    clocks = [Clock.of(column) for column in times]
    given = None if given is None else checked_rate(given)
    for clock in clocks + [Clock.of(c) for c in beside if c.is_index]:
        clock.require_no_loss(given)
    if given:
        return given
    try:
        return checked_rate(_from_file(signal, beside, clocks))
    except InputError as error:
        raise InputError(f"{error}. Give the rate in Hz, by --rate or in the manifest") from None
