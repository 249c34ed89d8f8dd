"""What a class's name says about a bearing, and whether the fault lines contradict it."""

import re
import unicodedata

from psrmoe.physics.bearing import PARTS
from psrmoe.physics.diagnosis import Findings

HEALTHY = "healthy"
# As the public data sets name their classes. A word ends at a digit or an underscore too.
_WORDS = {
    PARTS["BPFO"]: r"outer\w*|or|orf|of(?=\d|$)|bpfo|ob|ka",
    PARTS["BPFI"]: r"inner\w*|ir|irf|if(?=\d|$)|bpfi|ib|ki",
    PARTS["BSF"]: r"(?:ball|roller|(?:rolling)?element)s?(?! bearing)|bsf|bf|tb|b(?=0\d\d)",
    PARTS["FTF"]: r"cage|retainer|ftf",
    HEALTHY: r"healthy|normal|good|baseline",
}


def state_named(label: str) -> str | None:
    """The one part that a label names, or "healthy". None if it names neither, or several."""
    words = re.sub(r"[_\W]+", " ", unicodedata.normalize("NFKC", label).casefold()).strip()
    words = re.sub(r"(?<=[a-z] )or(?= [a-z])|\b(?:not|no|non) \w+", "", words)
    named = [
        state
        for state, pattern in _WORDS.items()
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", words)
    ]
    return named[0] if len(named) == 1 else None


def contradiction(label: str, findings: Findings) -> str | None:
    """Why `label` cannot be trusted, if the fault lines name a part and it names something else."""
    found = [findings.verdict, *findings.evidence["also"]]
    if findings.verdict not in PARTS.values() or state_named(label) in (None, *found):
        return None
    return (
        f"the model and the fault lines disagree: it leans to {label}, "
        f"and they name the {findings.verdict}"
    )
