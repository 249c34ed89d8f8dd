"""Everything that a diagnosis measures. No limit of the verdict is used here."""

import copy
import dataclasses
import functools
from collections.abc import Mapping

import numpy as np

from psrmoe.physics.angle import Rotation, rotation_from_drift
from psrmoe.physics.bearing import sideband_order, strike_orders
from psrmoe.physics.envelopes import Spectra, envelope_spectra
from psrmoe.physics.families import CHANCE, HARMONICS, SIDEBANDS, Family, Search
from psrmoe.physics.samples import between, dropouts
from psrmoe.physics.speed import MAINS_HZ, SPEED_RANGE, near_multiples, refined_speed

FEWEST_TURNS, FEWEST_SAMPLES = 8, 64
# Without a speed, the spectra are laid out as for this one, and reach this rate of repetition.
_USUAL_SHAFT_HZ, _HIGHEST_RATE_HZ = 25, 500
# How far a line can lie from its order. A cage that skids lowers all but BPFI, which it raises.
_SLIP = {
    "BPFO": (-0.045, 0.02),
    "BPFI": (-0.02, 0.035),
    "BSF": (-0.035, 0.02),
    "FTF": (-0.045, 0.02),
}
# A faulty rolling element also swells and fades with the cage, but gives it only a few harmonics.
_CAGE_HARMONICS = 8
_OTHER_RATES = 3
_CLEAR = 30  # Power over the floor, which noise does not reach even in the best of all bins


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    spectra: Spectra
    seconds: float  # The longest stretch without a dropout
    shaft_hz: float | None
    speed_from: str | None  # "stated", "signal" or "tachometer"
    drift: float  # The range of the speed that was followed, over its mean
    parts: dict[str, Family]  # The clearest first. A later one uses no line of an earlier one.
    borrowed: frozenset[str]  # Parts whose lines belong to the shaft, the mains or a slower rate

    @functools.cached_property
    def strongest(self) -> list[Family]:
        """The clearest families at any rate but the mains', each by its lowest member."""
        search, found = _search(self.spectra, self.drift), []
        for _ in range(_OTHER_RATES):
            if not (family := search.strongest()):
                break
            found += [family] * (not search.is_skirt(family))
            search.take_out_family(family, [])
        return found


def _search(spectra: Spectra, drift: float) -> Search:
    """A motor's magnetic pull and its drive's switching repeat at twice the mains frequency."""
    search = Search(spectra)
    for mains_hz in MAINS_HZ * (drift < 0.02):  # More drift spreads them too thin to matter.
        search.take_out(2 * mains_hz, 0.001 + drift / 2)
    return search


def _parts(
    search: Search, shaft_hz: float, confirmed: bool, orders: Mapping[str, float]
) -> tuple[dict[str, Family], frozenset[str]]:
    doubt = 0 if confirmed else SPEED_RANGE / 2
    left = {name: order * shaft_hz for name, order in strike_orders(orders).items()}
    foreign = search.strongest()
    if foreign and foreign.harmonics == HARMONICS and foreign.width <= 0.002:
        multiples = np.array(list(left.values())) / foreign.hz
        apart = np.abs(multiples / np.maximum(np.rint(multiples), 1) - 1)
        if foreign.hz > 1.1 * shaft_hz and (apart > 0.05 + doubt).all():
            search.take_out(foreign.hz, 0.002)  # Such as a drive's switching, or another bearing
    found, faint, borrowed, whole = {}, {}, set(), copy.copy(search)

    def best(name: str) -> Family:
        low, high = _SLIP[name][0] - doubt, _SLIP[name][1] + doubt
        harmonics = _CAGE_HARMONICS if name == "FTF" else HARMONICS
        rates = search.rates(left[name] * (1 + low), left[name] * (1 + high), harmonics)
        slip = rates / left[name] - 1
        odds = 1 - 0.3 * (slip / np.where(slip < 0, low, high)) ** 2
        speeds_hz = np.full_like(rates, shaft_hz) if confirmed else shaft_hz * (1 + slip)
        return search.best(rates, odds, sideband_order(name, orders) * speeds_hz, harmonics)

    while left:
        # BPFO is a multiple of FTF, so a cage's strikes must be explained first.
        candidates = {name: best(name) for name in left}
        for name in [name for name, family in candidates.items() if family.score < CHANCE]:
            faint[name] = candidates.pop(name)
            del left[name]
        if not left:
            break
        name, family = max(
            candidates.items(), key=lambda c: c[1].score * (6 if c[0] == "FTF" else 1)
        )
        # Half of a rolling element's strikes are on each race, so its spin shows too.
        lowest_hz = max(0.2, 1.1 * sideband_order(name, orders)) * shaft_hz
        slower = whole.divisor(family, lowest_hz) > 1 + (name == "BSF")
        if slower or search.is_by_product(family, 0.6 if name == "FTF" else 0.25):
            borrowed.add(name)
        found[name] = family
        speed_hz = shaft_hz * (1 if confirmed else family.hz / left[name])
        del left[name]
        if name != "FTF":
            search.take_out_family(family, [speed_hz, orders.get("FTF", 0) * speed_hz])
        elif name not in borrowed:
            search.take_out_family(family, [])
    return found | dict(sorted(faint.items(), key=lambda c: -c[1].score)), frozenset(borrowed)


def _is_sharper(followed: Spectra, steady: Spectra, shaft_hz: float | None) -> bool:
    """Whether a drift was the shaft's. A bearing's lines also wander by themselves."""
    gain = 0.0
    if shaft_hz:
        gain = refined_speed(followed, shaft_hz).support - refined_speed(steady, shaft_hz).support
    hum = [near_multiples(steady.hz, 2 * hz, 0.001, 2 * steady.step_hz) for hz in MAINS_HZ]
    usable = ~np.any(hum, axis=0) & (steady.hz > 20 * steady.step_hz)
    after, before = (s.over_floor[:, usable].max(initial=0) for s in (followed, steady))
    return gain > 3 or (gain > -1 and after > max(_CLEAR, 1.3 * before))


def survey(
    samples: np.ndarray,
    rate_hz: float,
    shaft_hz: float | None,
    orders: Mapping[str, float],
    rotation: Rotation | None = None,
) -> Survey:
    """With a tachometer's `rotation`, `shaft_hz` is not used."""
    speed_from, gaps = "stated" if shaft_hz else None, []
    if rotation:
        rotation, speed_from = rotation.running(), "tachometer"
        shaft_hz = rotation.mean_speed * rate_hz
        gaps = [(0, int(rotation.at[0])), (int(rotation.at[-1]), len(samples))]
    scale_hz, top_hz = shaft_hz or _USUAL_SHAFT_HZ, float(HARMONICS * _HIGHEST_RATE_HZ)
    if shaft_hz and orders:
        top_hz = shaft_hz * (1.1 * HARMONICS * max(3, *strike_orders(orders).values()) + SIDEBANDS)
    # Between sparse strikes, a quiet converter also stands still.
    gaps += [gap for gap in dropouts(samples) if gap[1] - gap[0] > rate_hz / scale_hz]
    if not (live := [(a, b) for a, b in between(gaps, len(samples)) if b - a >= FEWEST_SAMPLES]):
        raise ValueError("it stands still nearly throughout: it holds no vibration")
    start, stop = max(live, key=lambda span: span[1] - span[0])
    layout = rate_hz, scale_hz, top_hz
    spectra = envelope_spectra(samples, live, *layout, rotation.warp if rotation else None)
    if not rotation and (moving := rotation_from_drift(samples[start:stop], rate_hz / scale_hz)):
        moving = Rotation(moving.at + start, moving.turns)
        followed = envelope_spectra(samples, [(start, stop)], *layout, moving.warp)
        if _is_sharper(followed, spectra, shaft_hz):
            spectra, rotation = followed, moving
    drift = (
        float(np.ptp(np.quantile(rotation.speeds, [0.01, 0.99])) / rotation.mean_speed)
        if rotation
        else 0.0
    )
    parts, borrowed, seconds = dict[str, Family](), frozenset[str](), (stop - start) / rate_hz
    if shaft_hz and shaft_hz * seconds >= FEWEST_TURNS and shaft_hz < rate_hz / 2:
        search, speeds_hz = _search(spectra, drift), {shaft_hz}
        if speed_from == "stated" and (found := refined_speed(spectra, shaft_hz)).hz:
            speeds_hz = {found.hz} if found.sure else {found.hz, shaft_hz}
            shaft_hz, speed_from = (found.hz, "signal") if found.sure else (shaft_hz, speed_from)
        for hz in speeds_hz:
            search.take_out(hz, 0.002)  # Unbalance, looseness, blades and gears repeat with it.
        parts, borrowed = _parts(search, shaft_hz, speed_from != "stated", orders)
    return Survey(spectra, seconds, shaft_hz, speed_from, drift, parts, borrowed)
