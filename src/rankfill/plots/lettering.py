"""Fonts for users' own labels, which may be in any script."""

from collections.abc import Iterable

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

_LONGEST_NAME = 24


def legible(names: Iterable[str], places: Iterable[int]) -> tuple[list[str], list[str]]:
    """The names to show, and their font families. A position says more than empty boxes."""
    short = [" ".join(name.split()) for name in names]
    short = [n if len(n) <= _LONGEST_NAME else f"{n[: _LONGEST_NAME - 1]}…" for n in short]
    families, missing = _fonts_for(short)
    pairs = zip(places, short, strict=True)
    return [f"#{at + 1}" if missing & set(name) else name for at, name in pairs], families


def _fonts_for(labels: Iterable[str]) -> tuple[list[str], set[str]]:
    """The usual font families and then others as needed, and the characters that none can draw."""
    families, missing = list(rcParams["font.family"]), set("".join(labels))
    for family in families:
        missing -= _drawn(family, missing)
    regular = {f.name for f in fontManager.ttflist if f.style == "normal" and f.weight == 400}
    # Matplotlib's last resort draws a box for any character.
    for family in sorted(name for name in regular if not name.startswith("Last Resort")):
        if missing and (drawn := _drawn(family, missing)):
            families.append(family)
            missing -= drawn
    return families, missing


def _drawn(family: str, characters: set[str]) -> set[str]:
    font = get_font(findfont(FontProperties(family=[family])))
    return {character for character in characters if font.get_char_index(ord(character))}
