"""What the text of one cell means: a gap, a word, or a number in some notation."""

import re
from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1
    NUMBER = 2
    INFINITE = 3
    WORD = 4


class Spelling(NamedTuple):
    """How a cell is written, whatever its digits."""

    kind: Kind
    point_decimals: int = -1
    """Digits after the decimal mark if that is a point; -1 if it cannot be."""
    comma_decimals: int = -1
    exponent: bool = False
    zero_padded: bool = False
    """A whole number such as 007."""
    prefix: str = ""
    suffix: str = ""
    """A currency sign, percent sign or unit, with the space beside it."""
    quantity: "Spelling | None" = None
    """For a word such as 5 kg, its spelling as a number. It is read so only on request."""

    @property
    def unit(self) -> str:
        """What all the numbers of a column must share. A currency sign may be left off."""
        return "%" if "%" in self.prefix + self.suffix else self.suffix.strip(_SIGNS + _SPACES)


_MISSING_WORDS = frozenset(
    {
        *("na", "n/a", "n.a.", "<na>", "#n/a", "#na", "#nv", "nan", "-nan", "\\n"),
        *("null", "(null)", "none", "nil", "missing", "?"),
        *("-", "--", "---", "–", "—", ".", "..", "...", "…"),
    }
)
_INFINITE_WORDS = frozenset({"inf", "infinity", "∞"})

_SIGNS = "$€£¥₹%"
_SPACES = " \u00a0\u202f\u2009"
_GROUPERS = _SPACES + "'’"
# A list, since "1 Jan" and "12 Main" are labels.
_UNIT = (
    r"[kmnuµμdc]?[gmlLs]|[kmµμ]?mol|[km]?m[²³]|cm[²³]|[kMGT]?(?:Wh?|Hz|B|J)|[hkM]?Pa|[km]?V|mA"
    r"|°[CF]?|[CFK]|t|lbs?|oz|ft|in|yd|mi|ha|gal|sec|min|h|hrs?|days|years|yrs|m?bar|psi|mmHg"
    r"|k?cal|mph|[br]pm|pp[mb]|dB|EUR|USD|GBP|CHF|kr"
)
# With no space before them these end labels, as in seat 12B, a budget of 5K, or the 1990s.
_LETTERS = frozenset("BCFJKLVWst")
_QUANTITY = re.compile(rf"(?P<number>.*\d)(?P<unit>[{_SPACES}]?(?:{_UNIT})(?:/(?:{_UNIT}))?)")


def _number_pattern(mark: str, other_mark: str) -> re.Pattern[str]:
    group = f"[{other_mark}{_GROUPERS}]"
    grouped = rf"(?!0)\d{{1,3}}(?:{group}\d{{3}})+"
    if mark == ".":
        grouped += r"|\d\d?(?:,\d\d)+,\d{3}"  # The Indian convention: 12,34,567.
    return re.compile(
        rf"(?:(?P<bracket>\()|(?P<sign>[-+−]))?(?P<prefix>[{_SIGNS}][{_SPACES}]?)?"
        r"(?(sign)|(?(bracket)|(?P<inner>[-+−])?))"
        rf"(?=[{mark}]?\d)(?P<whole>{grouped}|\d*)(?:[{mark}](?P<decimals>\d*))?"
        rf"(?P<exponent>[eE][-+−]?\d+)?(?P<suffix>[{_SPACES}]?[{_SIGNS}])?"
        r"(?(bracket)\)|(?(sign)|(?(inner)|-?)))"
    )


_WITH_POINT = _number_pattern(".", ",")
_WITH_COMMA = _number_pattern(",", ".")

_PLAIN = {"−": "-", "(": "-", **dict.fromkeys(_SIGNS + _GROUPERS + ")")}
_TO_PLAIN = {
    ".": str.maketrans({**_PLAIN, ",": None}),
    ",": str.maketrans({**_PLAIN, ".": None, ",": "."}),
}


def value_of(number: str, mark: str) -> float:
    """The value of a cell that `spelling_of` finds to be a number with this decimal mark."""
    if quantity := _QUANTITY.fullmatch(number):
        number = quantity["number"]
    plain = number.translate(_TO_PLAIN[mark])
    return -float(plain[:-1]) if plain.endswith("-") else float(plain)


def spelling_of(cell: str) -> Spelling:
    """Classify a cell. Brackets or a closing minus mean a negative number, as in accounts."""
    cell = cell.strip()
    if not cell:
        return Spelling(Kind.BLANK)
    point, comma = _WITH_POINT.fullmatch(cell), _WITH_COMMA.fullmatch(cell)
    if number := point or comma:
        return Spelling(
            Kind.NUMBER,
            point_decimals=len(point["decimals"] or "") if point else -1,
            comma_decimals=len(comma["decimals"] or "") if comma else -1,
            exponent=bool(number["exponent"]),
            zero_padded=len(cell) > 1 and cell[0] == "0" and cell.isdigit(),
            prefix=number["prefix"] or "",
            suffix=number["suffix"] or "",
        )
    if (quantity := _QUANTITY.fullmatch(cell)) and quantity["unit"] not in _LETTERS:
        bare = spelling_of(quantity["number"])
        if bare.kind == Kind.NUMBER and not bare.prefix and not bare.zero_padded:
            return Spelling(Kind.WORD, quantity=bare._replace(suffix=quantity["unit"]))
    word = cell.casefold()
    if word in _MISSING_WORDS:
        return Spelling(Kind.MISSING)
    return Spelling(Kind.INFINITE if word.lstrip("+-−") in _INFINITE_WORDS else Kind.WORD)
