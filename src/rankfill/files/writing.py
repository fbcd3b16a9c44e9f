"""Records as the bytes of a file."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rankfill.files.sheet import TEXT, Texts


def delimited_lines(columns: Sequence[Texts], separator: str, line_end: str = "\n") -> bytes:
    """Unlike Arrow's CSV writer, this quotes only the cells that need it."""
    quote, nothing = pa.scalar('"', TEXT), pa.scalar("", TEXT)

    def quoted(texts: Texts) -> Texts:
        needed = pc.match_substring_regex(texts, rf'["\r\n]|\Q{separator}\E')
        if len(separator) > 1 or not needed.true_count:
            return texts
        doubled = pc.replace_substring(texts, '"', '""')
        return pc.if_else(
            needed, pc.binary_join_element_wise(quote, doubled, quote, nothing), texts
        )

    lines = pc.binary_join_element_wise(*map(quoted, columns), pa.scalar(separator, TEXT))
    ended = pc.binary_join_element_wise(lines, nothing, pa.scalar(line_end, TEXT))
    whole = pa.LargeListArray.from_arrays([0, len(ended)], ended)
    return pc.binary_join(whole, nothing)[0].as_buffer().to_pybytes()
