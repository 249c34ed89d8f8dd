"""A bearing's parts, and how often a defect on each strikes in a turn of the shaft."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

PARTS = {"BPFO": "outer race", "BPFI": "inner race", "BSF": "rolling element", "FTF": "cage"}
# In any real bearing, the rolling elements take up more of the pitch circle than this.
_EMPTIEST = 0.1


def orders_from_geometry(
    elements: float, diameter: float, pitch_diameter: float, angle_deg: float = 0.0
) -> dict[str, float]:
    """The fault frequencies in multiples of the shaft speed, for a fixed outer ring.

    Args:
        elements: The number of balls or rollers in one row.
        diameter: That of one of them.
        pitch_diameter: That of the circle through their centres, in the same unit.
        angle_deg: The contact angle.

    Raises:
        ValueError: For a bearing that cannot exist. The message names the cause.
    """
    if not (3 <= elements < math.inf and elements == int(elements)):
        raise ValueError(
            f"a bearing has a whole number of rolling elements from 3, not {elements:g}"
        )
    if not 0 < diameter < pitch_diameter < math.inf:
        raise ValueError(
            f"a bearing's rolling elements ({diameter:g}) must be larger than 0, "
            f"and smaller than its pitch diameter ({pitch_diameter:g})"
        )
    if not 0 <= angle_deg <= 90:
        raise ValueError(f"the contact angle is from 0 to 90 degrees, not {angle_deg:g}")
    filled = elements * math.asin(diameter / pitch_diameter) / math.pi
    sizes = f"{elements:g} rolling elements of {diameter:g}"
    if filled > 1.02:  # A full complement may be given with rounded sizes.
        raise ValueError(
            f"{sizes} do not fit around a pitch diameter of {pitch_diameter:g}. Count one row only"
        )
    if filled < _EMPTIEST:
        raise ValueError(
            f"{sizes} would fill only {filled:.0%} of a pitch diameter of {pitch_diameter:g}. "
            "Give both in the same unit"
        )
    ratio = diameter / pitch_diameter * math.cos(math.radians(angle_deg))
    return {
        "BPFO": elements / 2 * (1 - ratio),
        "BPFI": elements / 2 * (1 + ratio),
        "BSF": pitch_diameter / (2 * diameter) * (1 - ratio**2),
        "FTF": (1 - ratio) / 2,
    }


def checked_orders(orders: Mapping[str, Any]) -> dict[str, float]:
    """The orders under their names in capitals, if a bearing can have them."""
    named = {str(name).strip().upper(): order for name, order in dict(orders).items()}
    for name, order in named.items():
        if name not in PARTS:
            raise ValueError(f"the orders are any of {', '.join(PARTS)}, not {name!r}")
        if not (isinstance(order, numbers.Real) and 0 < float(order) < math.inf):
            raise ValueError(f"{name} must be a positive number, not {order!r}")
    if named.get("FTF", 0) >= 1:
        raise ValueError(
            f"a cage turns more slowly than its shaft, so FTF cannot be {named['FTF']:g}. "
            "Give multiples of the shaft speed, not Hz"
        )
    if named.get("BPFO", 0) > named.get("BPFI", math.inf):
        raise ValueError(
            f"BPFO ({named['BPFO']:g}) cannot be above BPFI ({named['BPFI']:g}). Swap them"
        )
    return {name: float(named[name]) for name in PARTS if name in named}


def strike_orders(orders: Mapping[str, float]) -> dict[str, float]:
    """BSF is a rolling element's spin, in which its defect strikes both races."""
    return {name: order * (2 if name == "BSF" else 1) for name, order in orders.items()}


def sideband_order(name: str, orders: Mapping[str, float]) -> float:
    """How often a part's defect passes through the load zone, or 0 if it stays where it is."""
    return {"BPFI": 1.0, "BSF": orders.get("FTF", 0.0)}.get(name, 0.0)
