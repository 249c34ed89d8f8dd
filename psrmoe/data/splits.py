"""Divide recordings into training, validation and test parts, before any window is cut."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from psrmoe.base.errors import InputError, listing
from psrmoe.data.dataset import Dataset
from psrmoe.data.dealing import Dealer, Parts, Segment, no_parts
from psrmoe.data.screening import Screening, joined

_WHAT_IT_MEANS = {
    "recording": "Split by recording, so tested on the bearings trained on",
    "time": "Split in time, so tested on the recordings trained on",
}


@dataclasses.dataclass(frozen=True)
class Split:
    kind: str
    train: list[Segment]
    validation: list[Segment]
    test: list[Segment]
    notes: tuple[str, ...] = ()  # These belong beside every score.
    weaker: dict[str, str] = dataclasses.field(default_factory=dict)  # Other kinds, by class

    @property
    def parts(self) -> Parts:
        return self.train, self.validation, self.test

    @property
    def everything(self) -> list[Segment]:
        return sorted(self.train + self.validation + self.test)

    @property
    def named_parts(self) -> dict[str, list[Segment]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


class _NotAllowedError(Exception):
    """`labels` cannot be split so. `examples` are the numbers of the recordings to show."""

    def __init__(self, reason: str, labels: Sequence[str], examples: Sequence[int]) -> None:
        self.reason, self.labels, self.examples = reason, labels, examples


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


@dataclasses.dataclass
class _Splitter:
    data: Dataset
    screening: Screening
    window: int
    shares: Sequence[float]
    seed: int
    stride: int
    tested: Mapping[str, Sequence[str]]

    def __post_init__(self) -> None:
        examples = self.data.examples
        self.label_of = [e.label for e in examples]
        self.usable = {
            i: segments
            for i, own in enumerate(self.screening.usable)
            if (segments := [Segment(i, a, b) for a, b in own if b - a >= self.window])
        }
        # A recording that is left out ties no others together, but it still shows whose they are.
        pairs = self.screening.pairs
        used = [pair for pair in pairs if self.usable.keys() >= set(pair)]
        named = [(a, b) for a, b in pairs if examples[a].bearing and examples[b].bearing]
        self.groups = {
            "recording": joined([e.source for e in examples], used),
            "bearing": joined([e.bearing for e in examples], named),
            "condition": [e.condition for e in examples],
        }

    def _numbers(self, labels: Sequence[str]) -> list[int]:
        return [i for i, label in enumerate(self.label_of) if label in labels]

    def _held_out(self, kind: str) -> set[str]:
        """The groups that the config or the data set names for testing."""
        examples = self.data.examples
        if kind == "recording":
            chosen = [e.held_out for e in examples]
        else:
            own = [getattr(e, kind) for e in examples]
            held = _named(f"test_{kind}s", self.tested[kind], own)
            held = held or [max(own, key=_numerically)] * (kind == "condition")
            chosen = [name in held for name in own]
        return {group for group, held in zip(self.groups[kind], chosen, strict=True) if held}

    def deal(self, kind: str, labels: Sequence[str], weaker: Sequence[str] = ()) -> Parts:
        """Split the classes `labels`. What the `weaker` classes will train on is not held out."""
        numbers = self._numbers(labels)
        usable = {i: self.usable[i] for i in numbers if i in self.usable}
        dealer = Dealer(usable, self.label_of, self.window, self.shares, self.seed)
        if kind == "time":
            parts = dealer.in_time()
        elif kind == "shuffled":
            parts = dealer.shuffled(labels, self.stride)
        else:
            groups = self.groups[kind]
            if blank := [i for i in numbers if not groups[i]]:
                reason = f"no {kind} is given for {len(blank)} of the recordings"
                raise _NotAllowedError(reason, [self.label_of[i] for i in blank], blank)
            kept = {groups[i] for i in self._numbers(weaker)}
            parts = dealer.by_group(groups, self._held_out(kind), kind != "condition", kept)
        seen = [{self.label_of[s.example] for s in part} for part in parts]
        if lacking := [label for label in labels if not all(label in part for part in seen)]:
            raise _NotAllowedError(self._why_not(kind, lacking), lacking, self._numbers(lacking))
        return parts

    def _why_not(self, kind: str, lacking: Sequence[str]) -> str:
        which = (
            "every class"
            if len(lacking) == len(self.data.labels)
            else listing([*map(repr, lacking)])
        )
        if kind not in self.groups:
            return f"{which} is too short to split, which takes 3 windows of {self.window} samples"
        owned = {
            (self.label_of[i], self.groups[kind][i])
            for i in self._numbers(lacking)
            if i in self.usable
        }
        if len(owned) == len(lacking):
            return f"{which} has only one {kind}"
        return f"{which} has too few {kind}s, or too short ones, to train, validate and test on"

    def notes(self, kind: str, test: Sequence[Segment]) -> list[str]:
        if kind == "shuffled":
            return ["LEAKY: test windows lie among the training windows, so scores are too high."]
        if kind not in ("bearing", "condition"):
            return []
        held = ", ".join(sorted({getattr(self.data.examples[s.example], kind) for s in test}))
        if kind == "bearing":
            return [f"Tested on bearings that were not trained on: {held}."]
        return [f"Tested on condition {held}, which was not trained on."]

    def refusal(self, kind: str, error: _NotAllowedError) -> InputError:
        examples = (self.data.examples[i] for i in error.examples)
        rows = [f"{e.name}: {e.label!r}, {len(e.samples)} samples" for e in examples]
        heading = f"The {kind} split is not possible: {error.reason}."
        return InputError("\n  ".join([heading, *rows, *self.screening.notes]))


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
    screening: Screening | None = None,
    one_kind: bool = False,
) -> Split:
    """Split by `kind`. `auto` gives each class the first of `bearing`, `recording` and `time` that
    it allows, or with `one_kind`, the first that all allow.

    Every class must be in all three parts. `stride` only matters to `shuffled`. The classes in
    `split_in_time` are split so whatever the kind, as one with a single bearing may have to be.
    """
    exempt = _named("split_in_time", split_in_time, data.labels)
    if not (left := [label for label in data.labels if label not in exempt]):
        raise InputError("data.split_in_time names every class. Use data.split=time.")
    screening = screening or Screening.of_nothing(data)
    tested = {"condition": test_conditions, "bearing": test_bearings}
    splitter = _Splitter(data, screening, window, shares, seed, stride or window, tested)
    notes = list(screening.notes)
    if short := [e.name for e in data.examples if len(e.samples) < window]:
        notes.append(f"Left out, as shorter than one window: {', '.join(short)}.")
    kinds = [kind]
    if kind == "auto":
        kinds = ["bearing"] * any(e.bearing for e in data.examples) + ["recording", "time"]
    dealt: list[tuple[str, list[str], Parts]] = []

    def deal(kind: str, labels: list[str], weakest: bool) -> list[str]:
        """Deal those of the classes that allow it, and return the others."""
        weaker: list[str] = []
        while labels := [label for label in labels if label not in weaker]:
            try:
                dealt.append((kind, labels, splitter.deal(kind, labels, weaker)))
                break
            except _NotAllowedError as error:
                if weakest:
                    raise splitter.refusal(kind, error) from None
                notes.append(f"A weaker split than by {kind}, as {error.reason}.")
                weaker += [label for label in labels if one_kind or label in error.labels]
        return weaker

    for candidate in kinds:
        left = deal(candidate, left, weakest=candidate == kinds[-1])
    deal("time", exempt, weakest=True)
    (kind, _, strongest), *others = dealt
    notes += splitter.notes(kind, strongest[2])
    notes += [f"{_WHAT_IT_MEANS[own]}: {listing(labels)}." for own, labels, _ in others]
    parts = no_parts()
    for _, _, own_parts in dealt:
        for part, more in zip(parts, own_parts, strict=True):
            part += more
    weaker = {label: own for own, labels, _ in others for label in labels if own != kind}
    return Split(kind, *parts, notes=tuple(notes), weaker=weaker)
