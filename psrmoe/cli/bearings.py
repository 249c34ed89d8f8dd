"""The flags that describe a bearing and its speed."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from psrmoe.base.errors import InputError
from psrmoe.data import sources
from psrmoe.physics.bearing import PARTS
from psrmoe.serving import physical
from psrmoe.serving.verdicts import SpeedChannel


def _items(text: str) -> list[str]:
    """Between commas; or between semicolons, and then a comma is a decimal one."""
    items = [item.replace(",", ".") for item in text.split(";")] if ";" in text else text.split(",")
    return [item.strip() for item in items]


def _numbers(items: Sequence[str]) -> list[float] | None:
    try:
        return list(map(float, items))
    except ValueError:
        return None


def fault_orders(orders: str | None, geometry: str | None) -> dict[str, float]:
    """From `--orders` or `--geometry`. Empty if neither is given."""
    if geometry:
        if not (sizes := _numbers(_items(geometry))) or len(sizes) not in (3, 4):
            raise InputError(
                f"--geometry is N,BALL,PITCH[,ANGLE], as in 9,7.94,39.04, not {geometry!r}."
            )
        return physical.orders_from_geometry(*sizes)
    pairs = [re.split(r"\s*=\s*", item, maxsplit=1) for item in _items(orders)] if orders else []
    names = [pair[0].upper() for pair in pairs]
    values = _numbers([pair[-1] for pair in pairs])
    if values is None or len(PARTS.keys() & names) < len(names):
        raise InputError(
            "--orders names any of BPFO, BPFI, BSF and FTF once, as in BPFO=3.6,BPFI=5.4, "
            f"not {orders!r}."
        )
    return physical.checked_orders(dict(zip(names, values, strict=True)))


def sources_of(paths: Sequence[Path], options: Namespace) -> list[sources.Source]:
    orders = fault_orders(options.orders, options.geometry)
    return sources.find(paths, options.channel, options.rate, options.rpm, orders)


def speed_channel(options: Namespace) -> SpeedChannel | None:
    if options.tacho:
        return SpeedChannel(options.tacho, options.pulses or 1)
    if options.pulses:
        raise InputError("--pulses is for --tacho, which names the tachometer's channel.")
    return SpeedChannel(options.rpm_channel, None) if options.rpm_channel else None


def require_both(found: Sequence[sources.Source], options: Namespace) -> None:
    measured = speed_channel(options)
    if (options.rpm or measured) and not any(source.orders for source in found):
        raise InputError("A speed is for the fault lines, which also need --orders or --geometry.")
    if (options.orders or options.geometry) and not (measured or any(s.rpm for s in found)):
        raise InputError("The fault lines need the shaft speed: --rpm, or a manifest's `rpm`.")
