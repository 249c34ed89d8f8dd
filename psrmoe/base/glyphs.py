"""Fonts for users' text. Matplotlib's own lacks Chinese, among others, and draws boxes for it."""

import contextlib
import functools
import logging
import os
import warnings

from matplotlib import font_manager, ft2font

log = logging.getLogger(__name__)

# Matplotlib takes each character from the first of these that has it. `legible` adds to them.
families = ["DejaVu Sans"]


@functools.cache
def _installed() -> list[ft2font.FT2Font]:
    """Matplotlib's own list is cached, and so lacks a font that was installed after it."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts(), key=lambda p: ("Regular" not in p, p)):
        with contextlib.suppress(OSError, RuntimeError):
            fonts.append(ft2font.FT2Font(path))
    # A last-resort font has every character, each as a box.
    return [
        f
        for f in fonts
        if f.scalable and "lastresort" not in f.family_name.lower().replace(" ", "")
    ]


@functools.cache
def _advise() -> None:
    log.warning("No installed font has some characters, so plots show their codes. Noto has most.")


@functools.cache
def _drawn_as(character: str) -> str:
    code = ord(character)
    if character.isspace() or font_manager.get_font(
        font_manager.findfont(families[0])
    ).get_char_index(code):
        return character
    for font in _installed() if character.isprintable() else ():
        if font.get_char_index(code):
            if font.family_name not in families:
                with warnings.catch_warnings(action="ignore"):
                    font_manager.fontManager.addfont(os.fsdecode(font.fname))
                families.append(font.family_name)
            return character
    if character.isprintable():
        _advise()
    return f"<{code:X}>"


def legible(text: str) -> str:
    """`text`, with its code in place of each character that no installed font has."""
    return "".join(map(_drawn_as, text))
