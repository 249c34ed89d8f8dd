"""The ways to deal some classes' recordings into training, validation and test parts."""

import collections
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np


class Segment(NamedTuple):
    """Samples `start` to `stop` of the data set's example number `example`."""

    example: int
    start: int
    stop: int


Parts = tuple[list[Segment], list[Segment], list[Segment]]


def no_parts() -> Parts:
    return [], [], []


def _portion(count: int, share: float) -> int:
    return int(count * share + 0.5)


class Dealer:
    """`usable` has the segments of each example, and `label_of` the class of each."""

    def __init__(
        self,
        usable: Mapping[int, list[Segment]],
        label_of: Sequence[str],
        window: int,
        shares: Sequence[float],
        seed: int,
    ) -> None:
        self.usable, self.label_of, self.window, self.seed = usable, label_of, window, seed
        self.train_share, self.validation_share, self.test_share = np.divide(shares, sum(shares))

    def _count(self, segments: Sequence[Segment]) -> int:
        return sum((stop - start) // self.window for _, start, stop in segments)

    def _cut_tail(self, segments: Sequence[Segment], windows: int) -> tuple[list, list]:
        head, tail, windows = list(segments), list[Segment](), max(1, windows)
        while windows:
            last = head.pop()
            windows -= (taken := min(windows, self._count([last])))
            edge = last.stop - taken * self.window
            tail.insert(0, last._replace(start=edge))
            head += [last._replace(stop=edge)] * (edge - last.start >= self.window)
        return head, tail

    def in_time(self) -> Parts:
        train, validation, test = parts = no_parts()
        for head in self.usable.values():
            if (count := self._count(head)) >= 3:
                tested = int(np.clip(_portion(count, self.test_share), 1, count - 2))
                validated = min(_portion(count, self.validation_share), count - tested - 1)
                head, last = self._cut_tail(head, tested)
                head, middle = self._cut_tail(head, validated)
                validation += middle
                test += last
            train += head
        return parts

    def shuffled(self, labels: Sequence[str], stride: int) -> Parts:
        rng, parts = np.random.default_rng(self.seed), no_parts()
        for label in labels:
            windows = [
                Segment(i, start, start + self.window)
                for own in self.usable.values()
                for i, first, last in own
                if self.label_of[i] == label
                for start in range(first, last - self.window + 1, stride)
            ]
            counts = [
                max(1, _portion(len(windows), s)) for s in (self.test_share, self.validation_share)
            ]
            piles = np.split(rng.permutation(len(windows)), np.cumsum(counts))
            for part, pile in zip(parts, reversed(piles), strict=True):
                part += [windows[i] for i in sorted(pile)]
        return parts

    def _pick(
        self, groups: dict[str, list[str]], wanted: Callable[[str], int], kept: Collection[str]
    ) -> set[str]:
        """Take `wanted(label)` of each class's groups, and leave every class at least one.

        A group can span classes, as a bearing does that was recorded healthy and then worn.
        """
        rng, picked = np.random.default_rng(self.seed), set[str]()
        for label in sorted(groups, key=lambda label: len(groups[label])):
            for group in map(str, rng.permutation(groups[label])):
                if len(picked.intersection(groups[label])) >= wanted(label):
                    break
                more = picked | {group}
                if group not in kept and not any(map(more.issuperset, groups.values())):
                    picked = more
        return picked

    def by_group(
        self, group_of: Sequence[str], tested: set[str], validate: bool, kept: Collection[str] = ()
    ) -> Parts:
        """Hold out whole groups: `tested`, or else a share of each class's, but none of `kept`."""
        members: dict[str, dict[str, None]] = collections.defaultdict(dict)
        for i in self.usable:
            members[self.label_of[i]][group_of[i]] = None
        groups = {label: list(own) for label, own in members.items()}
        tested = tested or self._pick(
            groups, lambda label: max(1, _portion(len(groups[label]), self.test_share)), kept
        )
        rest = {
            label: left
            for label, own in groups.items()
            if (left := [g for g in own if g not in tested])
        }
        long = {
            self.label_of[i]
            for i, own in self.usable.items()
            if group_of[i] not in tested and self._count(own) >= 2
        }

        def wanted(label: str) -> int:
            count = _portion(len(groups[label]), self.validation_share) if validate else 0
            return count if label in long else max(1, count)

        validated = self._pick(rest, wanted, kept)
        covered = {self.label_of[i] for i in self.usable if group_of[i] in validated}
        tail_share = self.validation_share / (self.train_share + self.validation_share)
        train, validation, test = parts = no_parts()
        for i, own in self.usable.items():
            count = self._count(own)
            if group_of[i] in tested:
                test += own
            elif group_of[i] in validated:
                validation += own
            elif self.label_of[i] in covered or count < 2:
                train += own
            else:  # Too few groups to spare one, so the ends of the training recordings validate.
                head, tail = self._cut_tail(own, min(_portion(count, tail_share), count - 1))
                train += head
                validation += tail
        return parts
