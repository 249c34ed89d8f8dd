"""Write the table of config keys in docs/configs.md, from the package's own."""

import re
from pathlib import Path
from typing import Any

from psrmoe.configs import protocols
from psrmoe.configs.key import Key
from psrmoe.configs.keys import KEYS, PROTOCOLS
from psrmoe.data.table import DATA_SETS

PAGE = Path(__file__).parents[1] / "docs" / "configs.md"
_MOST_CHOICES = 6


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({','.join(map(_text, value))})"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _key_row(key: Key) -> str:
    defaults = dict.fromkeys(f"`{_text(key.default_under(protocol))}`" for protocol in PROTOCOLS)
    meaning = key.help
    if 0 < len(key.choices) <= _MOST_CHOICES:
        choices = ", ".join(f"`{choice}`" for choice in key.choices)
        meaning += f" {'Any' if key.is_tuple else 'One'} of {choices}."
    return f"| `{key.name}` | {' / '.join(defaults)} | {meaning} |"


def _data_rows() -> list[str]:
    return [
        f"| `{word}` | {', '.join(f'`{part}`' for part in scope.split(',') if part) or 'any'} | "
        + ", ".join(f"`{name}={_text(value)}`" for name, value in settings.items())
        + " |"
        for word, data in protocols.data_words().items()
        for scope, settings in DATA_SETS[data].settings.items()
    ]


def updated(page: str) -> str:
    """`page`, with the rows of both tables replaced."""
    tables = {"Key": [*map(_key_row, KEYS.values())], "Data": _data_rows()}
    for first, rows in tables.items():
        head = re.search(rf"^\| {first} \|.*\n\|---.*\n((?:\|.*\n)*)", page, re.MULTILINE)
        assert head, f"The page has no table that starts with {first}."
        page = page[: head.start(1)] + "".join(f"{row}\n" for row in rows) + page[head.end(1) :]
    return page


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
