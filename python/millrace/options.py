"""The types of the inputs, and of each function's keywords."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict


class ArrowStream(Protocol):
    """A table of pandas, Polars, pyarrow or DuckDB, or anything else that gives Arrow's C stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyFrame(Protocol):
    """A query of Polars. Its batches are read as they are computed."""

    def collect_batches(self) -> object: ...


Path: TypeAlias = str | PathLike[str]
Input: TypeAlias = Path | Sequence[Path] | ArrowStream | LazyFrame
Strings: TypeAlias = str | Sequence[str] | None
Format: TypeAlias = Literal["lines", "csv", "tsv", "jsonl", "access-log", "parquet"]


class Options(TypedDict, total=False):
    """The keywords of every function. The docstring of the package tells what they do."""

    format: Format | None
    separator: str | None
    header: bool | None
    quotes: Literal["doubled", "backslash", "none", "escaped"] | None
    comment: Strings
    skip_lines: int | None
    skip_footer: int | None
    no_hive: bool
    let: Strings | Mapping[str, str]
    where: Strings
    skip_bad: bool
    null: Strings
    decimal_mark: Literal[".", ","] | None
    dates: Literal["dmy", "mdy", "unix"] | None
    tz: str | None

    output: Path | None
    to: Literal["csv", "tsv", "jsonl", "parquet"] | None
    types: Strings
    parts: int | None
    part_size: int | str | None
    partition_by: Strings
    hive: bool
    overwrite: bool
    overwrite_partitions: bool
    parquet_v1: bool

    memory: int | str | None
    threads: int | None
    temp_dir: Path | Sequence[Path] | None
    progress: bool


class _Keyed(Options, total=False):
    by: Strings


class _Moving(Options, total=False):
    columns: Strings
    drop: Strings


class _Refined(_Keyed, total=False):
    having: Strings
    order_by: Strings
    top: int | None
    per: Strings
    pivot: str | None


class DescribeOptions(Options, total=False):
    distinct: bool


class SelectOptions(_Keyed, _Moving, total=False):
    explode: str | None
    limit: int | None
    sample: float | None
    seed: int | None


class SortOptions(_Keyed, _Moving, total=False):
    unique: bool
    limit: int | None
    per: Strings


class CountOptions(_Refined, total=False):
    words: bool
    fold: bool
    ngram: int | None
    pattern: str | None


class AggOptions(_Refined, total=False):
    count: bool
    sum: Strings
    min: Strings
    max: Strings
    mean: Strings
    stddev: Strings
    first: Strings
    last: Strings
    count_distinct: Strings
    median: Strings
    quantile: Strings
    list: Strings
    decimals: int | None


class WindowOptions(_Keyed, _Moving, total=False):
    per: Strings
    input_order: bool
    having: Strings


class DedupOptions(_Keyed, _Moving, total=False):
    keep: str | None
    near: float | None
    dropped: Path | None


class DiffOptions(_Keyed, total=False):
    right_format: Format | None
    right_header: bool | None
    right_where: Strings


class JoinOptions(DiffOptions, _Moving, total=False):
    right_by: Strings
    kind: Literal["inner", "left", "right", "full", "semi", "anti"] | None
    input_order: bool
    as_of: str | None
    right_as_of: str | None
    within: str | float | timedelta | None


class ShufOptions(_Moving, total=False):
    seed: int | None
    limit: int | None
