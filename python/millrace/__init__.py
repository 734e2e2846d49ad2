"""Sorts, counts, groups and joins tables larger than memory, within one budget.

There is a function for each table command of `millrace`, with its options as keywords. An input is a path, a glob, a
list of those, a LazyFrame of Polars, or any object with `__arrow_c_stream__`. With no `output`, the `Result` is such an
object, and is computed as it is read. Given unread to another function, it becomes part of that one's plan, in one
budget. Failures raise `Error`.

A key is `COL[:TYPE][:desc]`. Where the command lets an option be repeated, its keyword takes a list too.

Every function takes these keywords:
    where: Tests that a row has to pass, such as "amount > 99 and country in (NO, SE)".
    let: New columns, such as "net = price * (1 - discount)" or {"net": "price * (1 - discount)"}.
    skip_bad: Drops rows that are malformed, or have a value that is not of its type.
    null: The marks of a missing value, in text too, in place of the usual ones such as "NA".
    tz: The zone of periods, and of times that name none. The default is UTC.
    format, separator, header, quotes, comment, skip_lines, skip_footer, no_hive, decimal_mark, dates: How to read
        files, where their names and first rows do not show that.
    output: A file or folder to write, at once, in the format of its extension or of `to`.
    parts, part_size, partition_by, hive: How to divide that folder.
    overwrite, overwrite_partitions: Replace a folder that is there, or the partitions that the result has.
    types: The types of columns of the result, such as "id:int64".
    parquet_v1: Writes Parquet with only the encodings that Impala and Spark before 3.3 read.
    memory: The budget, as bytes or as text such as "1G". The default is half of the machine's memory.
    threads: The default is one for each core.
    temp_dir: The folders for spills.
    progress: Whether a long job shows a bar, if standard error is a terminal. The default is True.

`select`, `sort`, `window`, `dedup`, `join` and `shuf` also take:
    columns: The only columns to give, each `[NAME=]COL`.
    drop: The columns to leave out.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._native import Error, Result, __version__
from .inputs import run as _run

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .options import (
        AggOptions,
        CountOptions,
        DedupOptions,
        DescribeOptions,
        DiffOptions,
        Input,
        JoinOptions,
        SelectOptions,
        ShufOptions,
        SortOptions,
        WindowOptions,
    )

__all__ = [
    "Error",
    "Result",
    "__version__",
    "agg",
    "count",
    "dedup",
    "describe",
    "diff",
    "join",
    "select",
    "shuf",
    "sort",
    "window",
]


def describe(table: Input, /, **options: Unpack[DescribeOptions]) -> Result:
    """Gives a row for each column, with its type, its numbers of values and of nulls, its range and its mean.

    Keywords, beside those of the package:
        distinct: Adds the exact number of different values.
    """
    return _run("describe", [table], options)


def select(table: Input, /, **options: Unpack[SelectOptions]) -> Result:
    """Filters rows, picks or computes their columns, and converts between formats, in input order.

    Keywords, beside those of the package:
        explode: Makes a row for each element of the lists in this column. `where` and `let` see the element.
        limit: Gives only the first so many rows, and reads no further.
        sample: Keeps each row with this chance, from 0 to 1.
        by: Samples whole keys, which stay the same when the input changes.
        seed: The same seed gives the same sample. The default is 0 with `by`, else random.
    """
    return _run("select", [table], options)


def sort(table: Input, /, **options: Unpack[SortOptions]) -> Result:
    """Sorts rows. Those with equal keys stay in input order, and nulls come last.

    Keywords, beside those of the package:
        by: The keys, such as "user,ts:desc". The default is the whole row.
        unique: Keeps only the first row of each key.
        limit: Gives only the first so many rows, without sorting the rest.
        per: The limit holds for each value of these columns.
    """
    return _run("sort", [table], options)


def count(table: Input, /, **options: Unpack[CountOptions]) -> Result:
    """Counts the rows of each key, sorted by key.

    Keywords, beside those of the package:
        by: The keys. The default is the whole row.
        having, order_by, top, per, pivot: As in `agg`.
        words: Counts the words of a text, or of the column `by`. The result is lines of text, so it needs an `output`.
        fold, ngram, pattern: With `words`: lowers their case, counts runs of so many, or finds them by that regex.
    """
    return _run("count", [table], options)


def agg(table: Input, /, **options: Unpack[AggOptions]) -> Result:
    """Computes aggregates for each key, sorted by key. They come in the order of their keywords, and ignore nulls.

    Keywords, beside those of the package:
        by: The keys. With none, there is one row.
        count: Whether to count the rows.
        sum, min, max, mean, stddev, first, last, count_distinct, median, list: Columns, each `[NAME=]COL`. The names
            are like `sum_n` by default.
        quantile: Each is `P:COL`, such as "0.99:ms".
        pivot: Makes a column for each value of this one.
        decimals: Those of a mean or a standard deviation. The default is 6.
        having: Tests that a row of the result has to pass, such as "count > 9".
        order_by: Orders the result by its own columns.
        top: Gives only so many rows: the first by `order_by`, else those with the highest first aggregate.
        per: `top` holds for each value of these keys.
    """
    return _run("agg", [table], options)


def window(table: Input, /, **options: Unpack[WindowOptions]) -> Result:
    """Adds the columns of `let` to each row. Those can call window functions, as in {"gap": "ts - lag(ts)"}.

    They are row_number(), rank(), dense_rank(), lag(X[, N]), lead(X[, N]), fill(X), session(30m), running_F(X),
    moving_F(X, 7), moving_F(X, 1h) and group_F(X), where F is count, sum, mean, min or max.

    Keywords, beside those of the package:
        per: The keys of a group. By default the whole input is one.
        by: The order within a group. The result is sorted by `per` and then by this.
        input_order: Keeps the order of the input instead.
        having: Tests that a row of the result has to pass. `where` tests the input.
    """
    return _run("window", [table], options)


def dedup(table: Input, /, **options: Unpack[DedupOptions]) -> Result:
    """Keeps one row for each key, in input order. Rows with a null in their key are all kept.

    Keywords, beside those of the package:
        by: The keys. The default is the whole row.
        keep: "first", which is the default, "last", "min:COL" or "max:COL".
        near: Also drops rows whose texts in `by` have at least this Jaccard similarity, such as 0.8.
        dropped: A file for the rows that are dropped.
    """
    return _run("dedup", [table], options)


def join(left: Input, right: Input, /, **options: Unpack[JoinOptions]) -> Result:
    """Joins two tables. The result is sorted by key. A null matches nothing.

    Keywords, beside those of the package:
        by: The keys. The default is the whole row.
        right_by: Their columns in the right table, if they have other names there.
        kind: "inner", which is the default, "left", "right", "full", "semi" or "anti".
        input_order: Keeps the order of the left table. Right rows with no match come last.
        as_of, right_as_of: Pairs each left row with the latest right row that is not after it in this column.
        within: The most that those values may differ by: a number, a `timedelta`, or text such as "1h".
        right_format, right_header, right_where: For the right table. `where` tests only the left.
    """
    return _run("join", [left, right], options)


def diff(old: Input, new: Input, /, **options: Unpack[DiffOptions]) -> Result:
    """Gives the rows that differ, sorted by key, after the columns `change` and `changed`.

    The result's `counters["diff"]` has the numbers of rows that were `added`, `removed`, `changed` and `unchanged`, and
    of `added_columns` and `removed_columns`.

    Keywords, beside those of the package:
        by: The keys, which no two rows of a table may share. By default whole rows are compared, as multisets.
        right_format, right_header, right_where: For the new table, if it is not to be read as the old one is.
    """
    return _run("diff", [old, new], options)


def shuf(table: Input, /, **options: Unpack[ShufOptions]) -> Result:
    """Shuffles rows.

    Keywords, beside those of the package:
        seed: The same seed and input give the same order. The default is random.
        limit: Gives only the first so many rows, which are a fair sample.
    """
    return _run("shuf", [table], options)
