"""Names that people mean to be the same."""

import collections
import re
import unicodedata

# Marks that only choose a glyph, and fillers. They are as unseen as Unicode's format characters.
_UNSEEN = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0]")
# What comes along with pasted text. Joiners stay, as some scripts and emoji need them.
_PASTED = str.maketrans("\u00a0\u202f", "  ", "\u00ad\u200b\u200e\u200f\u2060\ufeff")


def _visible(name: str) -> str:
    shown = (c for c in name if c.isspace() or unicodedata.category(c) not in ("Cf", "Cc"))
    return _UNSEEN.sub("", "".join(shown)).strip()


def plain_spelling(name: str) -> str:
    """The same for names that differ only in letter case, spacing, width or unseen characters."""
    return " ".join(_visible(unicodedata.normalize("NFKC", name)).casefold().split())


def unify_spelling(rows: dict[int, dict[str, str]], column: str) -> list[str]:
    """Give names with one `plain_spelling` their commonest spelling, and say so."""
    spellings = collections.defaultdict(list)
    for row in rows.values():
        name = unicodedata.normalize("NFC", row[column]).translate(_PASTED).strip()
        row[column] = name if _visible(name) else ""
        spellings[plain_spelling(row[column])].append(row)
    notes = []
    for group in spellings.values():
        counts = collections.Counter(row[column] for row in group)
        usual = max(counts, key=lambda name: (name == _visible(name), counts[name]))
        for row in group:
            row[column] = usual
        if len(counts) > 1:
            notes.append(f"Read {' and '.join(map(repr, counts))} as one {column}.")
    return notes
