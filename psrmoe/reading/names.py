"""What the name of a column or a variable says: a time, a count, a rate or a step, and its unit."""

import re

_SECONDS = {
    r"s|secs?|seconds?|sek|sekunden?|secondes?|segundos?|秒": 1.0,
    r"ms|msecs?|millis|millise\w+|毫秒": 1e-3,
    r"[uµμ]s|[uµμ]secs?|micros|mi[ck]rose\w+|微秒": 1e-6,
    r"ns|nsecs?|nanos|nanose\w+": 1e-9,
    r"mins?|minutes?|minuten|minutos?": 60.0,
    r"h|hrs?|hours?|std|stunden?": 3600.0,
    r"d|days?|tage?": 86_400.0,
}
_TIME = re.compile(r"\w*time(s|stamps?)?|t|ts|elapsed|\w*zeit\w*|temps|tiempo|tempo|tijd|时间|時間")
_INDEX = re.compile(r"index|idx|samples?|n|no|nr|row|count|counter")
# Plain "rate" is not among them: in the MFPT files it is the shaft speed.
_RATE = re.compile(r"(?:fs|sr|rate(?=k?hz)|sampl(?:e|ing)(?:rate|freq|frequency))(k?hz)?")
_STEP = re.compile(r"dt|deltat|timestep|timeincrement|sampl(?:e|ing)(?:interval|period)")


def _words(name: str) -> list[str]:
    """`elapsedTime_ms` has three."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())


def seconds_in(unit: str) -> float | None:
    """The length of a unit of time, or None if it is no such thing."""
    unit = unit.strip().lower()
    return next((size for words, size in _SECONDS.items() if re.fullmatch(words, unit)), None)


def time_units(name: str) -> set[float | None]:
    """The units of time in a name. None stands for something else in brackets, such as `(1/s)`."""
    if bracketed := re.findall(r"[(\[]([^)\]]*)[)\]]", name):
        return set(map(seconds_in, bracketed))
    if re.search(r"\d\s*[a-zµμ]?s\b|\^", name) and re.search(r"[x*^ _]\d", name):
        return {None}  # A multiple, as in `time x10 ms`
    return set(map(seconds_in, _words(name))) - {None}


def is_time_name(name: str) -> bool:
    """Whether it is called a time, or has a unit of time and is no speed, as `mm/s` is."""
    if any(map(_TIME.fullmatch, _words(name))):
        return True
    return "/" not in name and bool(time_units(name) - {None})


def is_index_name(name: str) -> bool:
    words = _words(name)
    return name == "#" or (bool(words) and bool(_INDEX.fullmatch(words[0])))


def rate_stated(name: str, value: float, unit: str = "") -> float | None:
    """The sample rate in Hz, if a number of this name states it or the step between samples."""
    words = _words(f"{name} {unit}")
    if match := _RATE.fullmatch("".join(words)):
        return value * (1e3 if match[1] == "khz" else 1)
    seconds = seconds_in(words[-1]) if len(words) > 1 else None
    if _STEP.fullmatch("".join(words[:-1] if seconds else words)) and value > 0:
        return rate_from_step(value * (seconds or 1))
    return None


def states_rate(name: str) -> bool:
    return rate_stated(name, 1.0) is not None


def rate_from_step(step_s: float) -> float:
    """A header gives the step to six digits, so 1 / step is that near a round rate."""
    rate_hz = 1 / step_s
    return float(round(rate_hz)) if abs(round(rate_hz, 0) - rate_hz) < 5e-6 * rate_hz else rate_hz


def has_words(name: str) -> bool:
    """Whether it says anything. `data[0]`, a matrix's column, and a number do not."""
    return bool(_words(re.sub(r"^.*\[\d+\]$", "", name)))
