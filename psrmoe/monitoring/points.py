"""Sort the rows into measuring points, and sum up each point and each machine."""

import collections
import dataclasses
import functools
import heapq
import math
import re
import statistics
from collections.abc import Iterable, Sequence

from psrmoe.base.errors import InputError
from psrmoe.monitoring import states
from psrmoe.monitoring.rows import Row
from psrmoe.monitoring.states import ALARM, NORMAL, WATCH
from psrmoe.monitoring.times import DAY_S
from psrmoe.physics.bearing import PARTS

_SECONDS = {"h": 3600, "d": DAY_S, "w": 7 * DAY_S}
_WORST_FIRST = ALARM, WATCH, "error", NORMAL


@dataclasses.dataclass(frozen=True)
class Start:
    """How much of each point's start is healthy"""

    rows: float = 0
    seconds: float = 0

    @staticmethod
    def parse(amount: int | str | None) -> "Start":
        if amount is None:
            return Start()
        given = re.fullmatch(
            r"(\d+)\s*(?:([hdw])(?:ours?|ays?|eeks?)?)?", str(amount).strip().lower()
        )
        if not given or not int(given[1]):
            raise InputError(
                "The baseline is a number of recordings, or of hours, days or weeks, "
                f"as in 50, 48h, 14d or 2w, not {amount!r}."
            )
        return (
            Start(seconds=int(given[1]) * _SECONDS[given[2]]) if given[2] else Start(int(given[1]))
        )

    def mark(self, rows: Sequence[Row]) -> None:
        for i, row in enumerate(rows):
            if self.seconds and not (row.time and row.time.is_date):
                raise InputError("A baseline of hours, days or weeks needs dates in `time`.")
            passed = row.time.value - rows[0].time.value if row.time and rows[0].time else math.inf
            row.healthy |= i < self.rows or passed < self.seconds


@dataclasses.dataclass(frozen=True, eq=False)
class Point:
    rows: list[Row]  # The readable ones, in order
    failed: bool  # Whether its latest row cannot be read

    @property
    def name(self) -> str:
        last = self.rows[-1]
        return " ".join(filter(None, (last.machine, last.bearing))) or "The point"

    @functools.cached_property
    def judged(self) -> list[Row]:
        """Since its last repair"""
        return [row for row in states.spans(self.rows)[-1] if row.judged]

    @functools.cached_property
    def alarms(self) -> list[Row]:
        return [row for row in self.judged if row.state == ALARM]

    @property
    def state(self) -> str:
        """Stopping a machine does not end its alarm."""
        if self.judged and self.judged[-1].state == ALARM:
            return ALARM
        return "error" if self.failed else self.rows[-1].state or "error"

    @property
    def score(self) -> float:
        return self.judged[-1].score if self.judged else 0

    @property
    def rise_db(self) -> float:
        return max((row.rise_db for row in self.alarms), default=0)

    @functools.cached_property
    def named(self) -> list[Row]:
        """The alarms whose fault lines name a part"""
        return [r for r in self.alarms if r.evidence and r.evidence["verdict"] in PARTS.values()]

    @property
    def part(self) -> str:
        """The one that they name most often, if any"""
        return statistics.mode(
            [row.evidence["verdict"] for row in self.named if row.evidence] or [""]
        )

    @property
    def shown(self) -> Row:
        """The row whose evidence is drawn"""
        return (self.named * (self.state == ALARM) or self.judged or self.rows)[-1]

    def sentences(self) -> list[str]:
        last, found = self.rows[-1], []
        if self.state == ALARM and not last.judged:
            found.append(f"When it last ran: {self.judged[-1].reason}")
        found.append(last.error or last.reason)
        found += ["Its latest recording cannot be read."] * self.failed
        if self.alarms:
            found.append(f"It first alarmed at {self.alarms[0].when}.")
        if self.named:
            count = sum(row.evidence["verdict"] == self.part for row in self.named if row.evidence)
            share = f"{count} of {len(self.alarms)}"
            found.append(f"The fault lines name the {self.part} in {share} alarms.")
        if self.judged and (velocity := self.judged[-1].velocity_mm_s) is not None:
            found.append(f"The velocity is {velocity:.3g} mm/s RMS.")
        return found


def _in_order(rows: Sequence[Row]) -> list[Row]:
    listed, former = [r for r in rows if r.source], [r for r in rows if not r.source]
    merged = list(heapq.merge(former, listed, key=lambda row: row.number))
    timed = all(row.time for row in merged)
    return sorted(merged, key=lambda row: row.time.value if row.time else 0) if timed else merged


def judged_points(rows: Iterable[Row], start: Start) -> list[Point]:
    """The worst first. Of those in alarm, the first to alarm is likeliest to be the cause."""
    grouped, points, lacking = collections.defaultdict(list), [], []
    for row in rows:
        grouped[row.point].append(row)
    for own in grouped.values():
        if not (readable := _in_order([row for row in own if row.features])):
            continue
        start.mark(readable)
        latest = _in_order(
            [row for row in own if row.source and (row.time or not readable[0].time)] or own
        )[-1]
        points.append(point := Point(readable, bool(latest.error)))
        if why := states.judge_point(readable):
            lacking.append(f"{point.name}: {why}")
    if points and not any(row.state for point in points for row in point.rows):
        raise InputError(
            f"The baseline is too small. {'. '.join(lacking[:5])}. Label those rows `healthy`, "
            "or say with --baseline how much of the start is."
        )
    return sorted(points, key=lambda p: (_WORST_FIRST.index(p.state), _onset(p), -p.score))


def _onset(point: Point) -> float:
    if point.state != ALARM:
        return 0
    first = point.alarms[0]
    return first.time.value if first.time else point.rows.index(first)


def culprits(points: Sequence[Point]) -> list[str]:
    """A failing bearing shakes its neighbours. So, for each machine: where to look first."""
    machines, found = collections.defaultdict(list), []
    for point in points:
        machines[point.rows[-1].point[0]].append(point)
    for own in (own for own in machines.values() if len(own) > 1):
        if alarmed := [point for point in own if point.state == ALARM]:
            first, most = (
                min(alarmed, key=lambda p: (_onset(p), -p.rise_db)),
                max(alarmed, key=lambda p: p.rise_db),
            )
            rose = f"rose most, by {most.rise_db:.0f} dB"
            alarmed_first = f"alarmed first, at {first.alarms[0].when}"
            if first is most:
                text = f"Look at {first.name} first: it {alarmed_first}, and {rose}."
                found.append(text + " The other alarms may be its vibration." * (len(alarmed) > 1))
            else:
                found.append(f"{first.name} {alarmed_first}, but {most.name} {rose}. Look at both.")
    return found
