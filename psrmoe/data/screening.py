"""What of a data set may be used: no dropout, and no content twice."""

import collections
import contextlib
import dataclasses
import json
import logging
import weakref
from collections.abc import Iterable, Sequence

from psrmoe.base import cache
from psrmoe.base.errors import InputError, listing
from psrmoe.base.files import write_text
from psrmoe.data import copies
from psrmoe.data.dataset import Dataset
from psrmoe.physics.samples import between

log = logging.getLogger(__name__)

Stretch = tuple[int, int]
# The search takes about a second for 10 million samples, so a larger set's result is cached.
_CACHED_FROM = 20_000_000
_SEARCH_VERSION = 1
# A sweep splits one data set for each of its runs.
_searched: weakref.WeakKeyDictionary[Dataset, list[copies.Shared]] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Screening:
    usable: list[list[Stretch]]  # By example
    pairs: list[tuple[int, int]]  # The examples that share content
    notes: tuple[str, ...] = ()

    @staticmethod
    def of_nothing(data: Dataset) -> "Screening":
        return Screening([[(0, len(e.samples))] for e in data.examples], [])


def joined(names: Sequence[str], pairs: Iterable[tuple[int, int]]) -> list[str]:
    """Each example's group, where the two groups of a pair become one."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while name in parents:
            name = parents[name]
        return name

    for a, b in pairs:
        low, high = sorted((root(names[a]), root(names[b])))
        parents |= {high: low} if low != high else {}
    return list(map(root, names))


def _find_shared(data: Dataset) -> list[copies.Shared]:
    """What is shared stays with a reserved recording, or else with the longer."""
    examples = data.examples
    order = sorted(
        range(len(examples)), key=lambda i: (not examples[i].held_out, -len(examples[i].samples))
    )
    found = copies.find_shared([examples[i].samples for i in order])
    return [s._replace(original=order[s.original], copy=order[s.copy]) for s in found]


def _cached_shared(data: Dataset) -> list[copies.Shared]:
    if sum(len(e.samples) for e in data.examples) < _CACHED_FROM:
        return _find_shared(data)
    path = cache.cache_dir() / "copies" / f"{data.digest()[:32]}-{_SEARCH_VERSION}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        return [copies.Shared(*row) for row in json.loads(path.read_bytes())]
    log.info(f"Looking for content that the {len(data.examples):,} recordings share.")
    found = _find_shared(data)
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        write_text(path, json.dumps(found))
    return found


def screen(data: Dataset) -> Screening:
    if data not in _searched:
        _searched[data] = _cached_shared(data)
    shared, examples = _searched[data], data.examples
    gaps = [list(e.find_dropouts()) for e in examples]

    def seconds(stretches: Iterable[Stretch]) -> str:
        return f"{sum(stop - start for start, stop in stretches) / data.rate_hz:.3g} s"

    silent = [f"{seconds(own)} of {e.name}" for e, own in zip(examples, gaps, strict=True) if own]
    repeats, clashes = collections.defaultdict(list), []
    for original, copy, start, stop in shared:
        a, b = examples[original], examples[copy]
        gaps[copy].append((start, stop))
        repeats[f"{b.name} that {a.name} holds too"].append((start, stop))
        if a.label != b.label and stop - start == len(b.samples) and data.name == "own":
            clashes.append(f"{b.name}, {b.label!r}, is a copy or a cut of {a.name}, {a.label!r}.")
    if clashes:
        raise InputError("\n  ".join(["The same signal is listed under two labels:", *clashes]))
    twice = [f"{seconds(own)} of {what}" for what, own in repeats.items()]
    notes = [f"Left out as dropouts, where the signal stands still: {listing(silent)}."] * bool(
        silent
    )
    notes += [f"Left out, so that nothing is tested that was trained on: {listing(twice)}."] * bool(
        twice
    )
    usable = [between(own, len(e.samples)) for e, own in zip(examples, gaps, strict=True)]
    return Screening(usable, [(s.original, s.copy) for s in shared], tuple(notes))
