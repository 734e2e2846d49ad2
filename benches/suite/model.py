"""The types in which a job is described: its inputs, and how millrace and each engine are asked for its result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

# Each column has an SQL type, or the columns of a nested object. A type ends in "?" if values can be missing.
Columns = Mapping[str, "str | Columns"]


@dataclass(frozen=True)
class Format:
    kind: Literal["delimited", "jsonl", "parquet"]
    separator: str = ","
    header: bool = False
    # This says which cells are written in quotes, in the words of Polars.
    quoting: Literal["never", "necessary", "non_numeric"] = "never"


CSV = Format("delimited", header=True, quoting="necessary")
TABBED = Format("delimited", "\t")
JSONL = Format("jsonl")
PARQUET = Format("parquet")


@dataclass(frozen=True)
class Table:
    """An input as the engines are told of it, so that none spends time on guessing its types."""

    name: str
    format: Format
    columns: Columns


@dataclass(frozen=True)
class Job:
    name: str
    tables: list[Table]
    # These are millrace's arguments as a shell would take them, without the output and resources. The inputs come
    # last, unless {0} and so on say where.
    arguments: str
    # In this query for DuckDB and ClickHouse, {0} and {1} are the tables. If it is empty, no engine runs the job.
    sql: str = ""
    # This takes the polars module and a lazy frame for each table, and returns a lazy frame. By default, Polars runs the SQL.
    polars: Callable[..., Any] | None = None
    # ClickHouse runs this query instead, where its dialect or its idiom differs.
    clickhouse: str = ""
    # These are the arguments of xan and the verb of Miller, without the input, where one step does the job.
    xan: str = ""
    miller: str = ""
    # GNU sort runs the job too, with the same arguments.
    gnu: bool = False
    # The rows of the result come in no fixed order, so they are sorted before they are compared.
    unordered: bool = False
    # The result has this format. By default it has that of the first table.
    writes: Format | None = None
    # A successful millrace exits with this code.
    exit_code: int = 0
    # The job is also run on inputs of 1 MB.
    also_small: bool = False

    @property
    def result_format(self) -> Format:
        return self.writes or self.tables[0].format
