"""A diagnosis in words for someone who has not met matrix completion before."""

import textwrap
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from rankfill.core.arrays import Flags, Indices
from rankfill.core.counts import degrees_of_freedom
from rankfill.core.wording import counted, listed
from rankfill.tasks.scaling import Scaling

if TYPE_CHECKING:
    from rankfill.tasks.diagnosis.result import Diagnosis

Namer = Callable[[int], str]

_WIDTH = 96
_MOST_NAMED = 6
_UNFINISHED = ("stalled", "diverged", "max_iter", "time_limit")
_STRESS_FAILED = "Not proven. The test that can prove it failed, which does not show the opposite"
_GLOBAL = {
    "proof": "Yes. No quite different matrix of this rank has the same observed entries. That is "
    "proven for almost all values on this pattern of gaps; rare coincidences are the exception.",
    "not local": "No, as it is not even locally unique.",
    "second completion": "No. A search found two different matrices of this rank that both match "
    "every observed entry.",
    "second for other values": "Doubtful. For a random matrix with the same gaps, a search found "
    "a second completion. For these values it found no exact one at all.",
    "none found": f"{_STRESS_FAILED}, and a search found no second completion.",
    "not searched": f"{_STRESS_FAILED}. A search for a second completion was not run in full, "
    "for lack of time or because the matrix is too large.",
    "not run": "Not known. The test was not run to the end: it takes too long at this size.",
}
_REASONS = {
    "freedom": "each removes one of the free directions",
    "rival": "to rule out a second completion",
    "uncertainty": "where the filled value is least certain",
}


def headline(found: "Diagnosis") -> str:
    if not found.n_missing:
        return "Nothing is missing."
    verdict = {
        True: "Unique at rank {}: the observed entries settle every missing one.",
        False: "Not unique at rank {}: the observed entries allow more than one completion.",
        None: "Not proven unique at rank {}: no entry is free, but a second completion may exist.",
    }[found.globally_unique]
    if found.locally_unique is None:
        verdict = "Undecided at rank {}: the tests did not finish."
    elif found.globally_unique and found.exact_rank is None:
        verdict = "The gaps leave no freedom at rank {}, but no exact fit to the values was found."
    return verdict.format(found.rank)


def describe(found: "Diagnosis", row_name: Namer, col_name: Namer) -> str:
    sections = {
        "Rank": _rank(found),
        "Entries": _entries(found),
        "Thin rows and columns": _thin(found, row_name, col_name),
        "Parts": _parts(found, row_name, col_name),
        "Highest rank": _highest_rank(found),
        "Locally unique": _local(found, row_name, col_name),
        "Globally unique": _global(found),
    }
    lines = [headline(found), ""]
    for title, sentences in sections.items():
        text = f"{title}: {' '.join(sentences)}"
        lines.append(textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False))
    for reason, why in _REASONS.items():
        if cells := [cell for cell in found.suggestions if cell.reason == reason]:
            lines += ["", f"Measure next ({why}):"]
            lines += [f"  {row_name(cell.row)}, {col_name(cell.col)}" for cell in cells]
    return "\n".join(lines)


def _rank(found: "Diagnosis") -> Iterator[str]:
    origin = "learned from the data" if found.rank_learned else "as given"
    yield f"{found.rank}, {origin}: each row is taken to be made from"
    yield f"{counted(found.rank, 'pattern')} that all rows share."
    if found.exact_rank == found.rank:
        yield "The values fit that exactly."
    elif found.exact_rank is not None:
        yield f"The values already fit rank {found.exact_rank} exactly, so that is the rank to ask"
        yield f"about; what follows is for a matrix that needs rank {found.rank}."
    elif found.report is not None and (wild := found.report.wild_cells):
        yield f"The trial fit left out {counted(len(wild), 'wild cell')}, far larger than the"
        yield f"rest can explain, at zero-based (row, column) {listed(wild)}."
    elif found.report is not None and found.report.status in _UNFINISHED:
        yield "The trial fit did not converge, so the values were not checked"
        yield "and this rank may be wrong." if found.rank_learned else "against this rank."
    elif _is_inexact(found):
        yield "No exact fit was found, so even a determined entry is only an estimate"
        share = _relative_error(found)
        yield (
            f"(typically off by {float(f'{100 * share:.2g}'):g}% of an entry's size)."
            if share > 0
            else "here."
        )


def _is_inexact(found: "Diagnosis") -> bool:
    converged = found.report is not None and found.report.status == "converged"
    return converged and found.completions is None


def _relative_error(found: "Diagnosis") -> float:
    assert found.report is not None
    return found.report.estimated_error / Scaling.of(found.entries).value


def _entries(found: "Diagnosis") -> Iterator[str]:
    (n_rows, n_cols), entries = found.shape, found.entries
    yield f"{len(entries):,} of the {n_rows:,} x {n_cols:,} cells are observed"
    yield f"({100 * entries.density:.3g}%)."
    aside = " (empty rows and columns aside)" * (entries.occupied_shape != found.shape)
    needed = degrees_of_freedom(entries.occupied_shape, found.rank)
    yield f"This rank takes at least {needed:,}{aside}, so the oversampling is"
    yield f"{found.oversampling:.2f}" + (", which is too low." if len(entries) < needed else ".")


def _thin(found: "Diagnosis", row_name: Namer, col_name: Namer) -> Iterator[str]:
    rows, cols = found.thin_rows, found.thin_cols
    if not len(rows) + len(cols):
        yield f"None has fewer than {counted(found.rank, 'entry')}, the least that each needs."
    else:
        yield f"Each needs {counted(found.rank, 'entry')}. Short of that:"
        yield f"{_nodes(rows, cols, row_name, col_name)}."
    bare = [int(np.count_nonzero(own == found.rank)) for own in found.entries.degrees]
    if any(bare):
        yield f"With none to spare, so that an error would go unnoticed: {_block(*bare)}."


def _parts(found: "Diagnosis", row_name: Namer, col_name: Namer) -> Iterator[str]:
    parts = found.parts
    if len(parts.sizes) == 1:
        yield "One. Observed entries link all rows and columns that have any."
        return
    yield f"{len(parts.sizes):,}, with no observed entry to link them, so nothing is known about"
    yield "the cells between them."
    for number, size in enumerate(parts.sizes[:_MOST_NAMED]):
        row, col = (int(np.argmax(labels == number)) for labels in (parts.of_rows, parts.of_cols))
        yield f"Part {number + 1} has {_block(*size)}, such as {row_name(row)} and {col_name(col)}."


def _highest_rank(found: "Diagnosis") -> Iterator[str]:
    low, high, counted = found.highest_rank, found.rank_limit, found.entries.highest_rank
    aside = ", empty rows and columns aside" * (found.entries.occupied_shape != found.shape)
    if high == 0:
        yield "None: at every rank some missing entries are free."
    elif low == high:
        yield f"This pattern of gaps leaves no entry free up to rank {low}{aside}."
    else:
        yield f"Between {low} and {high}{aside}. The ranks between take too long to test."
    if counted > high:
        yield f"The number of entries alone would allow rank {counted}."


def _local(found: "Diagnosis", row_name: Namer, col_name: Namer) -> Iterator[str]:
    freedom = found.freedom
    if freedom is None:
        yield "Not known." if found.locally_unique is None else "No, by counting entries."
        yield "The test of each entry was not run to the end: it takes too long at this size."
        return
    if not freedom.ways:
        yield "Yes. No missing entry can be nudged without changing an observed one or the rank."
        return
    bound = "" if freedom.all_counted else "at least "
    yield f"No. The matrix can move in {bound}{counted(freedom.ways, 'free direction')} without"
    yield "changing an observed entry, and it takes one measurement to remove each."
    if freedom.from_values:
        yield "Coincidences in these values leave more free than the pattern of gaps alone would."
    if (count := found.n_determined) is not None:
        yield f"Missing entries that are determined: {count:,} of {found.n_missing:,}."
    rows, cols = np.flatnonzero(~freedom.fixed_rows), np.flatnonzero(~freedom.fixed_cols)
    if _has_gaps(found, freedom.fixed_rows, freedom.fixed_cols):
        yield f"Every free entry lies in one of {_nodes(rows, cols, row_name, col_name)}."


def _global(found: "Diagnosis") -> Iterator[str]:
    rivals = found.rivals
    yield _GLOBAL[rivals.evidence]
    if not found.globally_unique and _has_gaps(found, rivals.proven_rows, rivals.proven_cols):
        block = _block(int(rivals.proven_rows.sum()), int(rivals.proven_cols.sum()))
        yield f"All completions are proven to agree on a block of {block}."


def _has_gaps(found: "Diagnosis", rows: Flags, cols: Flags) -> bool:
    inside = rows[found.entries.rows] & cols[found.entries.cols]
    return int(rows.sum()) * int(cols.sum()) > inside.sum()


def _nodes(rows: Indices, cols: Indices, row_name: Namer, col_name: Namer) -> str:
    groups = []
    for nodes, name, noun in ((rows, row_name, "row"), (cols, col_name, "column")):
        if len(nodes):
            named = ", ".join(map(name, nodes[:_MOST_NAMED].tolist()))
            more = ", ..." * (len(nodes) > _MOST_NAMED)
            groups.append(f"{counted(len(nodes), noun)} [{named}{more}]")
    return " and ".join(groups)


def _block(n_rows: int, n_cols: int) -> str:
    sizes = (n_rows, "row"), (n_cols, "column")
    return " and ".join(counted(size, noun) for size, noun in sizes if size)
