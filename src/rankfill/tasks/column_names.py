"""The usual names of the columns of ratings, and of other records of two ids and a value."""

import re

_ID = r"(id|idx|index|key|no|name)?"
# Matched against `plain` names, the surest pattern first.
ROW_NAMES = [rf"(user|u|row){_ID}", rf"(customer|cust|reviewer|member|rater|from|source){_ID}"]
COL_NAMES = [
    rf"(item|col|column){_ID}|iid",
    rf"(movie|film|product|book|song|track|anime|game|joke|business|recipe|to|target){_ID}"
    "|isbn|(parent)?asin",
]
VALUE_NAMES = [
    r"ratings?|values?|distance",
    r"(book|user|movie|item|star)rating|obsvalue|score|stars|overall|val|dist|range",
]
WEIGHT_NAME = re.compile(r"(sample)?weights?")
TIME_NAME = re.compile(r".*(time|timestamp|date)|ts")
INDEX_NAME = re.compile(r"|id|index|unnamed0|indexlevel0|(rating|review|record)id")


def plain(name: str) -> str:
    """In lower case, without punctuation or the type that RecBole's files put after a colon."""
    return re.sub(r":(token|float)$|[\W_]", "", name.lower())


def named(names: list[str], free: list[int], patterns: list[str]) -> int | None:
    """The free column whose plain name fits best; an id is surer than a name."""
    for pattern in patterns:
        if found := [col for col in free if re.fullmatch(pattern, names[col])]:
            return min(found, key=lambda col: not names[col].endswith("id"))
    return None
