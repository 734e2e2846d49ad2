"""How DuckDB, ClickHouse and Polars are each told to read and write a format."""

import sys
from collections.abc import Callable
from typing import Any

from model import Columns, Format, Table


def declaration(columns: Columns, spell: Callable[[str | Columns], str]) -> str:
    return ", ".join(f"{name} {spell(kind)}" for name, kind in columns.items())


def duckdb_type(kind: str | Columns) -> str:
    if isinstance(kind, str):
        return kind.removesuffix("?")
    return f"STRUCT({declaration(kind, duckdb_type)})"


def clickhouse_type(kind: str | Columns) -> str:
    if isinstance(kind, str):
        return f"Nullable({kind[:-1]})" if kind.endswith("?") else kind
    return f"Tuple({declaration(kind, clickhouse_type)})"


def duckdb_dialect(form: Format, equals: str) -> str:
    """`equals` stands between an option and its value: a sign in read_csv, and a space in COPY."""
    quote = "" if form.quoting == "never" else '"'
    options = {
        "delim": form.separator,
        "header": form.header,
        "quote": quote,
        "escape": quote,
    }
    return ", ".join(f"{name}{equals}'{value}'" for name, value in options.items())


def duckdb_source(path: str, table: Table) -> str:
    form = table.format
    columns = {name: duckdb_type(kind) for name, kind in table.columns.items()}
    if form.kind == "parquet":
        return f"read_parquet('{path}')"
    if form.kind == "jsonl":
        return f"read_json('{path}', columns={columns}, format='newline_delimited')"
    return f"read_csv('{path}', columns={columns}, auto_detect=false, {duckdb_dialect(form, '=')})"


def duckdb_options(form: Format, columns: Columns) -> str:
    """These are the options of a COPY that writes `form`."""
    if form.kind != "delimited":
        return "FORMAT json" if form.kind == "jsonl" else "FORMAT parquet"
    options = f"FORMAT csv, {duckdb_dialect(form, ' ')}"
    if form.quoting == "non_numeric":
        texts = (f'"{name}"' for name, kind in columns.items() if kind == "VARCHAR")
        options += f", FORCE_QUOTE ({', '.join(texts)})"
    return options


def clickhouse_format(form: Format) -> str:
    if form.kind != "delimited":
        return "JSONEachRow" if form.kind == "jsonl" else "Parquet"
    name = "TabSeparatedRaw" if form.separator == "\t" else "CSV"
    return f"{name}WithNames" if form.header else name


def clickhouse_source(path: str, table: Table) -> str:
    name = clickhouse_format(table.format)
    if table.format.kind == "parquet":
        return f"file('{path}', {name})"
    if name == "TabSeparatedRaw" and list(table.columns.values()) == ["VARCHAR"]:
        name = "LineAsString"
    return f"file('{path}', {name}, '{declaration(table.columns, clickhouse_type)}')"


def clickhouse_output(form: Format) -> str:
    """ClickHouse's CSV always quotes text, so a format with no quotes is written as a custom one."""
    name = clickhouse_format(form)
    return name.replace("CSV", "CustomSeparated") if form.quoting == "never" else name


def polars_schema(pl: Any, columns: Columns) -> dict[str, Any]:
    """Decimals are read as floats, as is usual in Polars."""
    types = {
        "VARCHAR": pl.String,
        "INTEGER": pl.Int32,
        "BIGINT": pl.Int64,
        "DOUBLE": pl.Float64,
        "DECIMAL": pl.Float64,
        "DATE": pl.Date,
        "TIMESTAMP": pl.Datetime,
    }
    return {
        name: types[kind.removesuffix("?").split("(")[0]]
        if isinstance(kind, str)
        else pl.Struct(polars_schema(pl, kind))
        for name, kind in columns.items()
    }


def polars_scan(pl: Any, path: str, form: Format, columns: Columns | None) -> Any:
    """With no `columns`, delimited cells are read as text, and JSON's types are taken from every record."""
    if form.kind == "parquet":
        return pl.scan_parquet(path)
    schema = columns and polars_schema(pl, columns)
    if form.kind == "jsonl":
        return pl.scan_ndjson(path, schema=schema, infer_schema_length=None)
    return pl.scan_csv(
        sys.stdin.buffer if path == "/dev/stdin" else path,
        separator=form.separator,
        has_header=form.header,
        quote_char=None if form.quoting == "never" else '"',
        schema=schema,
        infer_schema=False,
    )


def polars_sink(rows: Any, path: str, form: Format) -> None:
    if form.kind == "parquet":
        rows.sink_parquet(path, compression_level=1, engine="streaming")
    elif form.kind == "jsonl":
        rows.sink_ndjson(path, engine="streaming")
    else:
        rows.sink_csv(
            path,
            separator=form.separator,
            include_header=form.header,
            quote_style=form.quoting,
            engine="streaming",
        )
