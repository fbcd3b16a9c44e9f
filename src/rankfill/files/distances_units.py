"""The unit that a file gives its lengths, in their cells or at the end of their column's name."""

import re

from rankfill.files.spelling import spelling_of

_SPELLED_OUT = {
    "km": "kilomet(?:er|re)s?",
    "m": "met(?:er|re)s?",
    "cm": "centimet(?:er|re)s?",
    "mm": "millimet(?:er|re)s?",
    "um": "[µμ]m|microns?",
    "nm": "nanomet(?:er|re)s?",
    "mi": "miles?",
    "yd": "yards?",
    "ft": "feet|foot",
    "in": "inch(?:es)?",
}
_ENDINGS = {
    unit: re.compile(rf"(?:.*[\W_])?(?:{unit}|(?i:{words}))[)\]]?")
    for unit, words in _SPELLED_OUT.items()
}


def length_unit(cell: str, column_name: str = "") -> str:
    """The symbol, as from ``5 cm``, ``x_cm`` or ``range (centimetres)``; empty if there is none."""
    quantity = spelling_of(cell).quantity
    text = quantity.unit if quantity else column_name
    return next((unit for unit, ending in _ENDINGS.items() if ending.fullmatch(text)), "")
