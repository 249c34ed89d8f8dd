"""Divide recordings into training, validation and test parts, before any window is cut."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from psrmoe.data.dataset import Dataset, Example
from psrmoe.errors import InputError


class Segment(NamedTuple):
    """Samples `start` to `stop` of the data set's example number `example`."""

    example: int
    start: int
    stop: int


Parts = tuple[list[Segment], list[Segment], list[Segment]]


@dataclasses.dataclass(frozen=True)
class Split:
    kind: str
    train: list[Segment]
    validation: list[Segment]
    test: list[Segment]
    notes: tuple[str, ...] = ()  # These belong beside every score.


def _no_parts() -> Parts:
    return [], [], []


def _portion(count: int, share: float) -> int:
    return int(count * share + 0.5)


class _Splitter:
    """It splits the recordings of the classes in `labels`."""

    def __init__(
        self, data: Dataset, labels: Sequence[str], window: int, shares: Sequence[float], seed: int
    ) -> None:
        self.labels, self.window, self.seed = labels, window, seed
        self.train_share, self.validation_share, self.test_share = np.divide(shares, sum(shares))
        self.examples = {
            i: e
            for i, e in enumerate(data.examples)
            if e.label in labels and len(e.samples) >= window
        }

    def whole(self, i: int) -> Segment:
        return Segment(i, 0, len(self.examples[i].samples))

    def cut_tail(self, segment: Segment, windows: int) -> tuple[Segment, Segment]:
        edge = segment.stop - max(1, windows) * self.window
        return segment._replace(stop=edge), segment._replace(start=edge)

    def in_time(self) -> Parts:
        train, validation, test = parts = _no_parts()
        for i in self.examples:
            head = self.whole(i)
            if (count := head.stop // self.window) >= 3:
                tested = np.clip(_portion(count, self.test_share), 1, count - 2)
                validated = min(_portion(count, self.validation_share), count - tested - 1)
                head, last = self.cut_tail(head, int(tested))
                head, middle = self.cut_tail(head, int(validated))
                validation.append(middle)
                test.append(last)
            train.append(head)
        return parts

    def shuffled(self, stride: int) -> Parts:
        rng, parts = np.random.default_rng(self.seed), _no_parts()
        for label in self.labels:
            windows = [
                Segment(i, start, start + self.window)
                for i, e in self.examples.items()
                if e.label == label
                for start in range(0, len(e.samples) - self.window + 1, stride)
            ]
            counts = [
                max(1, _portion(len(windows), s)) for s in (self.test_share, self.validation_share)
            ]
            piles = np.split(rng.permutation(len(windows)), np.cumsum(counts))
            for part, pile in zip(parts, reversed(piles), strict=True):
                part += [windows[i] for i in sorted(pile)]
        return parts

    def _pick(self, groups: dict[str, list[str]], wanted: Callable[[str], int]) -> set[str]:
        """Take `wanted(label)` of each class's groups, and leave every class at least one.

        A group can span classes, as a bearing does that was recorded healthy and then worn.
        """
        rng, picked = np.random.default_rng(self.seed), set[str]()
        for label in sorted(groups, key=lambda label: len(groups[label])):
            for group in map(str, rng.permutation(groups[label])):
                if len(picked.intersection(groups[label])) >= wanted(label):
                    break
                if all(not picked.union([group]).issuperset(own) for own in groups.values()):
                    picked.add(group)
        return picked

    def by_group(self, key: Callable[[Example], str], tested: set[str], validate: bool) -> Parts:
        """Hold out whole groups for testing: `tested`, or else a share of each class's."""
        groups: dict[str, list[str]] = collections.defaultdict(list)
        for e in self.examples.values():
            if key(e) not in groups[e.label]:
                groups[e.label].append(key(e))
        tested = tested or self._pick(
            groups, lambda label: max(1, _portion(len(groups[label]), self.test_share))
        )
        rest = {
            label: left
            for label, own in groups.items()
            if (left := [g for g in own if g not in tested])
        }
        long = {
            e.label
            for e in self.examples.values()
            if key(e) not in tested and len(e.samples) >= 2 * self.window
        }

        def wanted(label: str) -> int:
            count = _portion(len(groups[label]), self.validation_share) if validate else 0
            return count if label in long else max(1, count)

        validated = self._pick(rest, wanted)
        covered = {e.label for e in self.examples.values() if key(e) in validated}
        tail_share = self.validation_share / (self.train_share + self.validation_share)
        train, validation, test = parts = _no_parts()
        for i, e in self.examples.items():
            segment = self.whole(i)
            count = segment.stop // self.window
            if key(e) in tested:
                test.append(segment)
            elif key(e) in validated:
                validation.append(segment)
            elif e.label in covered or count < 2:
                train.append(segment)
            else:  # Too few groups to spare one, so the ends of the training recordings validate.
                head, tail = self.cut_tail(segment, min(_portion(count, tail_share), count - 1))
                train.append(head)
                validation.append(tail)
        return parts


class _NotAllowedError(Exception):
    def __init__(self, reason: str, examples: Sequence[Example]) -> None:
        self.reason, self.examples = reason, examples


def _named(key: str, wanted: Sequence[str], present: Iterable[str]) -> list[str]:
    """The members of `present` that the config's `key` names, in any letter case."""
    spelling = {name.casefold(): name for name in present}
    if absent := [name for name in wanted if name.casefold() not in spelling]:
        choices = ", ".join(sorted(spelling.values(), key=_numerically))
        raise InputError(f"data.{key} has {absent[0]!r}, but the data has only: {choices}.")
    return [spelling[name.casefold()] for name in wanted]


def _numerically(name: str) -> tuple[int, str]:
    """A sort key under which 800 comes before 1000."""
    return len(name), name


def _split(
    kind: str,
    data: Dataset,
    splitter: _Splitter,
    in_time: _Splitter,
    stride: int,
    tested: Mapping[str, Sequence[str]],
) -> tuple[Parts, list[str]]:
    notes = []
    if kind in ("bearing", "condition") and (
        blank := [e for e in data.examples if not getattr(e, kind)]
    ):
        raise _NotAllowedError(f"no {kind} is given for {len(blank)} of the recordings", blank)
    if kind == "time":
        parts = splitter.in_time()
    elif kind == "shuffled":
        parts = splitter.shuffled(stride)
        notes.append("LEAKY: test windows lie among the training windows, so scores are too high.")
    elif kind == "recording":
        reserved = {e.source for e in data.examples if e.held_out}
        parts = splitter.by_group(lambda e: e.source, reserved, validate=True)
    elif kind == "bearing":
        held = _named("test_bearings", tested[kind], (e.bearing for e in data.examples))
        parts = splitter.by_group(lambda e: e.bearing, set(held), validate=True)
        bearings = ", ".join(sorted({data.examples[s.example].bearing for s in parts[2]}))
        notes.append(f"Tested on bearings that were not trained on: {bearings}.")
    else:
        conditions = {e.condition for e in data.examples}
        held = _named("test_conditions", tested[kind], conditions)
        held = held or [max(conditions, key=_numerically)]
        parts = splitter.by_group(lambda e: e.condition, set(held), validate=False)
        notes.append(f"Tested on condition {', '.join(sorted(held))}, which was not trained on.")
    if in_time.labels:
        for part, more in zip(parts, in_time.in_time(), strict=True):
            part += more
        notes.append(
            f"Split in time, so tested on the recordings trained on: {', '.join(in_time.labels)}."
        )

    seen = [{data.examples[s.example].label for s in part} for part in parts]
    if lacking := [label for label in data.labels if not all(label in part for part in seen)]:
        examples = [e for e in data.examples if e.label in lacking]
        field = "source" if kind == "recording" else kind
        if kind in ("time", "shuffled"):
            problem = f"too short to split, which takes 3 windows of {splitter.window} samples"
        elif all(len({getattr(e, field) for e in examples if e.label == c}) == 1 for c in lacking):
            problem = f"only one {kind}"
        else:
            problem = f"too few {kind}s, or too short ones, to train, validate and test on"
        which = "every class" if len(lacking) == len(data.labels) else ", ".join(map(repr, lacking))
        verb = "is" if problem.startswith("too short") else "has"
        raise _NotAllowedError(f"{which} {verb} {problem}", examples)
    return parts, notes


def split_dataset(
    data: Dataset,
    kind: str,
    window: int,
    shares: Sequence[float] = (7, 1, 2),
    *,
    stride: int | None = None,
    test_conditions: Sequence[str] = (),
    test_bearings: Sequence[str] = (),
    split_in_time: Sequence[str] = (),
    seed: int = 0,
) -> Split:
    """Split by `kind`. `auto` is the first of `bearing`, `recording` and `time` that works.

    Every class must be in all three parts. `stride` only matters to `shuffled`. The classes in
    `split_in_time` are split so whatever the kind, as one with a single bearing may have to be.
    """
    exempt = _named("split_in_time", split_in_time, data.labels)
    rest = [label for label in data.labels if label not in exempt]
    if not rest:
        raise InputError("data.split_in_time names every class. Use data.split=time.")
    splitter, in_time = (_Splitter(data, own, window, shares, seed) for own in (rest, exempt))
    tested = {"condition": test_conditions, "bearing": test_bearings}
    notes = []
    if short := [e.name for e in data.examples if len(e.samples) < window]:
        notes.append(f"Left out, as shorter than one window: {', '.join(short)}.")
    kinds = [kind]
    if kind == "auto":
        kinds = ["bearing"] * any(e.bearing for e in data.examples) + ["recording", "time"]
    for candidate in kinds:
        try:
            parts, more = _split(candidate, data, splitter, in_time, stride or window, tested)
            break
        except _NotAllowedError as error:
            if candidate == kinds[-1]:
                rows = [f"{e.name}: {e.label!r}, {len(e.samples)} samples" for e in error.examples]
                heading = f"The {candidate} split is not possible: {error.reason}."
                raise InputError("\n  ".join([heading, *rows])) from None
            notes.append(f"A weaker split than by {candidate}, as {error.reason}.")
    return Split(candidate, *parts, notes=(*notes, *more))
