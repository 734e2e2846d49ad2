"""Runs one job on DuckDB, ClickHouse or Polars, set up at its best.

    engines.py ENGINE JOB MEMORY_MIB OUTPUT INPUT...

It prints `ready` when the engine has started and `done` when the output is written, and is timed between the two.
"""

import importlib
import os
import resource
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dialects
from jobs import JOBS, PEER_CAP
from model import Job, Table

THREADS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Run:
    job: Job
    mib: int
    output: str
    inputs: list[str]

    @property
    def sources(self) -> list[tuple[str, Table]]:
        paths = [f"{path}/*" if os.path.isdir(path) else path for path in self.inputs]
        return list(zip(paths, self.job.tables, strict=True))


def duckdb(engine: Any, run: Run) -> Callable[[], object]:
    sql = run.job.sql.format(*(dialects.duckdb_source(*each) for each in run.sources))
    write = dialects.duckdb_options(run.job.result_format, run.job.tables[0].columns)
    if run.job.result_format.kind == "parquet":
        write += ", COMPRESSION zstd, COMPRESSION_LEVEL 1"
    limits = {"memory_limit": f"{run.mib}MiB", "threads": THREADS}
    database = engine.connect(config={**limits, "temp_directory": "."})
    database.execute("SET enable_progress_bar=false")
    return lambda: database.execute(f"COPY ({sql}) TO '{run.output}' ({write})")


def clickhouse(engine: Any, run: Run) -> Callable[[], object]:
    tables = [dialects.clickhouse_source(*each) for each in run.sources]
    sql = (run.job.clickhouse or run.job.sql).format(*tables)
    write = dialects.clickhouse_output(run.job.result_format)
    separator = run.job.tables[0].format.separator.replace("\t", ",")
    session = engine.Session("state")
    # ClickHouse's own advice is to spill at half of the memory.
    half = run.mib * 2**20 // 2
    for setting in [
        f"max_threads={THREADS}",
        f"max_bytes_before_external_sort={half}",
        f"max_bytes_before_external_group_by={half}",
        "max_bytes_ratio_before_external_sort=0",
        "max_bytes_ratio_before_external_group_by=0",
        f"format_csv_delimiter='{separator}'",
        "format_csv_null_representation=''",
        "format_tsv_null_representation=''",
        "output_format_parquet_compression_method='zstd'",
        "output_format_compression_level=1",
        "join_use_nulls=1",
        "session_timezone='UTC'",
        "output_format_decimal_trailing_zeros=1",
        "format_custom_escaping_rule='Raw'",
        f"format_custom_field_delimiter='{separator}'",
        "output_format_json_quote_64bit_integers=0",
        "output_format_json_escape_forward_slashes=0",
    ]:
        session.query(f"SET {setting}")
    return lambda: session.query(
        f"{sql} INTO OUTFILE '{run.output}' TRUNCATE FORMAT {write}"
    )


def polars(pl: Any, run: Run) -> Callable[[], object]:
    """Polars is given no memory limit: read its time beside its peak memory."""

    def by_sql(pl: Any, *frames: Any) -> Any:
        tables = {f"t{number}": frame for number, frame in enumerate(frames)}
        return pl.SQLContext(tables).execute(run.job.sql.format(*tables))

    plan = run.job.polars or by_sql
    # A first query starts the threads, as connecting does in the other engines.
    pl.LazyFrame({"a": [1]}).sum().collect(engine="streaming")

    def write() -> None:
        frames = [
            dialects.polars_scan(pl, path, table.format, table.columns)
            for path, table in run.sources
        ]
        dialects.polars_sink(plan(pl, *frames), run.output, run.job.result_format)

    return write


def enforce_cap() -> None:
    """Ends the process once it has outgrown the cap, since no engine's own limit covers all of its memory."""
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10 <= PEER_CAP:
        time.sleep(0.1)
    print(f"Error: more than {PEER_CAP} MiB in use", file=sys.stderr, flush=True)
    os._exit(1)


ENGINES = {
    "duckdb": ("duckdb", duckdb),
    "clickhouse": ("chdb.session", clickhouse),
    "polars": ("polars", polars),
}

if __name__ == "__main__":
    name, job, mib, output, *inputs = sys.argv[1:]
    module, prepare = ENGINES[name]
    run = Run(JOBS[job], int(mib), output, inputs)
    go = prepare(importlib.import_module(module), run)
    threading.Thread(target=enforce_cap, daemon=True).start()
    print("ready", flush=True)
    go()
    print("done", flush=True)
    # The interpreter's shutdown would only make the suite slower.
    os._exit(0)
