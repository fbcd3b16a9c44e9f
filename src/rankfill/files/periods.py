"""Ids that are numbers, dates or periods, and the order that they suggest."""

import re

import numpy as np

from rankfill.core.arrays import Indices

_PERIOD_NAME = re.compile(
    r"(?i)(.*[\W_])?(year|quarter|month|week|day|hour|period|date|time|datetime|timestamp)"
)
_PERIOD = re.compile(r"(1[7-9]|2[01])\d\d([-/ ]?[QMW]\d\d?|[-/]\d\d([-/]\d\d.*)?)?")
_YEAR_LAST = re.compile(
    r"(?i)(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(?:,? (\d\d?):(\d\d(?::[\d.]+)?) ?([ap]m)?)?"
)
_WHOLE = re.compile(r"-?\d{1,15}(\.0)?")


def is_period(name: str, labels: list[str]) -> bool:
    dated = any(all(map(pattern.fullmatch, labels)) for pattern in (_PERIOD, _YEAR_LAST))
    return dated or bool(_PERIOD_NAME.fullmatch(name))


def natural_order(labels: list[str]) -> Indices:
    """Numbers and dates rise. Other ids stay in order of appearance."""
    if all(map(_WHOLE.fullmatch, labels)):
        return np.argsort([float(label) for label in labels], stable=True)
    if all(map(_PERIOD.fullmatch, labels)):
        return np.argsort(labels)
    dates = [date for date in map(_YEAR_LAST.fullmatch, labels) if date]
    return _date_order(dates) if len(dates) == len(labels) else np.arange(len(labels))


def _date_order(dates: list[re.Match[str]]) -> Indices:
    """Day or month comes first: whichever is possible, and then leaves the more even steps."""
    first, second, years, hours = np.array([date.groups("0")[:4] for date in dates], int).T
    minutes, halves = np.array([date.groups("")[4:] for date in dates]).T
    hours = np.where(halves == "", hours, hours % 12 + 12 * (np.char.lower(halves) == "pm"))

    def reading(days: Indices, months: Indices) -> tuple[bool, int, Indices]:
        times = (12 * years + months) * 31 + days
        return months.max() > 12, np.diff(np.sort(times)).max(initial=0), times

    times = min(reading(first, second), reading(second, first), key=lambda each: each[:2])[2]
    return np.lexsort((minutes, hours, times))
