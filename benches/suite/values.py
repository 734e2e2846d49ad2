"""Checks that millrace's result and a peer's have the same values in the same order, however they are spelt.

    values.py JOB OURS THEIRS

It exits with 1 and names the first difference, if there is one. Columns are matched by position.
"""

import importlib
import sys
from typing import Any

from dialects import polars_scan
from jobs import JOBS

# The peers add floats where millrace adds exactly, so a fraction may differ by this share of itself.
FLOAT_ERROR = 1e-11
# millrace rounds the figures whose names start so to six decimals, and the peers do not.
ROUNDED, ROUNDING_ERROR = ("mean_", "stddev_"), 0.51e-6
WHOLE_SECOND = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.0+)?(Z|\+00:00)?$"


def same_number(pl: Any, ours: Any, theirs: Any, slack: float) -> Any:
    """Two integers must be equal, so that the tolerance never hides a wrong count or key."""
    one, other = (cell.cast(pl.Float64, strict=False) for cell in (ours, theirs))
    integers = ours.str.contains(r"^-?\d+$") & theirs.str.contains(r"^-?\d+$")
    return ~integers & ((one - other).abs() <= slack + FLOAT_ERROR * one.abs())


def same_time(ours: Any, theirs: Any) -> Any:
    return (
        ours.str.contains(WHOLE_SECOND)
        & theirs.str.contains(WHOLE_SECOND)
        & (ours.str.slice(0, 10) == theirs.str.slice(0, 10))
        & (ours.str.slice(11, 8) == theirs.str.slice(11, 8))
    )


def difference(pl: Any, ours: Any, theirs: Any) -> str | None:
    if ours.shape != theirs.shape:
        return (
            f"millrace has {ours.shape} rows and columns, and the peer {theirs.shape}"
        )
    if ours.is_empty():
        return "both results are empty, which checks nothing"
    a, b = pl.col("a"), pl.col("b")
    for one, other in zip(ours, theirs, strict=True):
        cells = pl.DataFrame({"a": one, "b": other}).with_row_index("row", offset=1)
        if one.dtype.is_nested():
            wrong = cells.filter(a.ne_missing(b))
        else:
            # ClickHouse writes empty text as "", and the others as nothing.
            wrong = cells.with_columns(
                pl.col("a", "b").cast(pl.String).fill_null("")
            ).filter(a != b)
            slack = ROUNDING_ERROR if one.name.startswith(ROUNDED) else 0
            # A figure that is undefined, such as the deviation of one value, is "nan" in ClickHouse.
            undefined = (a == "") & (b == "nan")
            for same in (same_number(pl, a, b, slack), same_time(a, b), undefined):
                wrong = wrong.filter(~same.fill_null(False))
        if not wrong.is_empty():
            row, our_cell, their_cell = wrong.row(0)
            return f"row {row}, column {one.name}: millrace has {our_cell!r:.60}, and the peer {their_cell!r:.60}"
    return None


if __name__ == "__main__":
    job, *paths = sys.argv[1:]
    polars = importlib.import_module("polars")
    form = JOBS[job].result_format
    results = [polars_scan(polars, path, form, None).collect() for path in paths]
    if JOBS[job].unordered:
        results = [result.sort(result.columns[0]) for result in results]
    sys.exit(difference(polars, *results))
