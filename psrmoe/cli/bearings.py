"""The flags that describe a bearing."""

import math
from collections.abc import Mapping, Sequence

from psrmoe.base.errors import InputError
from psrmoe.data.sources import Source
from psrmoe.dsp import envelope


def fault_orders(orders: str | None, geometry: str | None) -> dict[str, float]:
    """From `--orders` or `--geometry`. Empty if neither is given."""
    try:
        if geometry:
            elements, *sizes = geometry.split(",")
            return envelope.orders_from_geometry(int(elements), *map(float, sizes))
        pairs = (item.split("=") for item in orders.split(",")) if orders else ()
        found = {name.strip().upper(): float(order) for name, order in pairs}
        if found.keys() <= envelope.PARTS.keys() and all(0 < x < math.inf for x in found.values()):
            return found
    except InputError:
        raise
    except (ValueError, TypeError):
        pass
    if geometry:
        raise InputError(
            f"--geometry is N,BALL,PITCH[,ANGLE], as in 9,7.94,39.04, not {geometry!r}."
        )
    raise InputError(
        f"--orders names any of BPFO, BPFI, BSF and FTF, as in BPFO=3.6,BPFI=5.4, not {orders!r}."
    )


def require_both(sources: Sequence[Source], orders: Mapping[str, float], rpm: float | None) -> None:
    if rpm and not orders:
        raise InputError("--rpm is for the fault lines, which also need --orders or --geometry.")
    if orders and not any(source.rpm for source in sources):
        raise InputError("The fault lines need the shaft speed: --rpm, or a manifest's `rpm`.")
