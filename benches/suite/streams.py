"""Arrow streams through Python: millrace beside DuckDB and DataFusion, all with the same budget.

streams.py TOOL JOB FILE runs one job on a file of record batches, and writes what it saw to `out`.
"""

import importlib
import json
import os
import resource
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engines import THREADS
from inputs import Inputs
from jobs import BUDGET
from measure import measure
from tools import has_package, words

TOOLS = ["millrace", "duckdb", "datafusion"]
# A row has 28 bytes, so that 100 M of them are ten times the budget.
BYTES_FOR_A_ROW = 10
BATCH_ROWS, SMALL_ROWS, SMALL_CALLS = 65536, 100, 200
# Each job has its query, and millrace's function with its keywords.
JOBS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "sort": ("SELECT * FROM t ORDER BY id", "sort", {"by": "id"}),
    **{
        f"sum by {key}": (
            f"SELECT {key}, sum(amount) FROM t GROUP BY 1 ORDER BY 1",
            "agg",
            {"by": key, "sum": ["amount"]},
        )
        for key in ["shop", "customer"]
    },
}


def generate(path: Path, rows: int) -> None:
    """Random ids, a thousand shops, and a customer for each ten rows."""
    pa, np = importlib.import_module("pyarrow"), importlib.import_module("numpy")
    random, writer = np.random.default_rng(1), None
    ranges = {"id": 2**62, "shop": 1000, "customer": rows // 10, "amount": 10**5}
    for first in range(0, rows, BATCH_ROWS):
        count = min(BATCH_ROWS, rows - first)
        columns = {
            name: random.integers(end, size=count) for name, end in ranges.items()
        }
        batch = pa.record_batch({**columns, "shop": columns["shop"].astype("int32")})
        writer = writer or pa.ipc.new_stream(str(path), batch.schema)
        writer.write_batch(batch)
    if writer:
        writer.close()


def prepare(tool: str, job: str) -> Callable[[Any], Any]:
    """Starts the tool. The function gives the result's stream, for a table or the path of a file."""
    sql, function, keywords = JOBS[job]
    engine, limit = importlib.import_module(tool), BUDGET << 20
    pa = importlib.import_module("pyarrow")

    def stream(source: Any) -> Any:
        is_path = isinstance(source, str)
        return pa.ipc.open_stream(pa.OSFile(source)) if is_path else source

    if tool == "millrace":
        call = getattr(engine, function)
        return lambda t: call(stream(t), memory=limit, threads=THREADS, **keywords)
    if tool == "duckdb":
        settings = {"memory_limit": f"{BUDGET}MiB", "threads": THREADS}
        database = engine.connect(config={**settings, "temp_directory": "."})
        return lambda t: database.register("t", stream(t)).sql(sql)
    context = engine.SessionContext(
        engine.SessionConfig().with_target_partitions(THREADS),
        engine.RuntimeEnvBuilder().with_disk_manager_os().with_fair_spill_pool(limit),
    )

    # It would collect a stream in memory, so it reads the file itself.
    def query(source: Any) -> Any:
        context.deregister_table("t")
        if isinstance(source, str):
            context.register_arrow("t", source)
        else:
            context.from_arrow(source, "t")
        return context.sql(sql)

    return query


def digest(result: Any) -> list[int]:
    """The number of rows, the sum of the last column, and a sum of some keys that depends on their order."""
    pa, compute = (importlib.import_module(f"pyarrow{m}") for m in ["", ".compute"])
    rows, total, order = 0, 0, 0
    for batch in pa.RecordBatchReader.from_stream(result):
        total += int(compute.sum(batch.columns[-1]).as_py() or 0)
        for at in range(-rows % 9973, batch.num_rows, 9973):
            order = (order * 31 + batch.column(0)[at].as_py()) % 2**61
        rows += batch.num_rows
    return [rows, total, order]


def peak_mib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def run_one(tool: str, job: str, path: str) -> None:
    pa, query = importlib.import_module("pyarrow"), prepare(tool, job)
    importlib.import_module("pyarrow.compute")
    is_small = os.path.getsize(path) < 10**5
    table = pa.ipc.open_stream(path).read_all() if is_small else None
    before, times = peak_mib(), []
    for _ in range(SMALL_CALLS if is_small else 1):
        start = time.perf_counter()
        seen = digest(query(table if is_small else path))
        times.append(time.perf_counter() - start)
    figures = [statistics.median(times), peak_mib() - before, seen]
    Path("out").write_text(json.dumps(figures))


def report(inputs: Inputs) -> str:
    tools = [tool for tool in TOOLS if has_package(tool)]
    if "millrace" not in tools or not has_package("pyarrow"):
        return "This group needs pyarrow and the package: pip install ./python."
    lines = [f"| Job | Rows | {' | '.join(tools)} |", "|---" * (2 + len(tools)) + "|"]
    work, path = inputs.folder / "work", inputs.folder / "batches.arrow"
    for rows in [inputs.size // BYTES_FOR_A_ROW, SMALL_ROWS]:
        generate(path, rows)
        for job in JOBS:
            cells, expected = [], None
            for tool in tools:
                command = words(sys.executable, __file__, tool, job, path)
                if fault := measure(f"TMPDIR=. {command}", work).fault:
                    cells.append(fault)
                    continue
                seconds, mib, seen = json.loads((work / "out").read_text())
                expected = expected or seen
                shown = (
                    f"{seconds:.2f} s ({mib})"
                    if rows > SMALL_ROWS
                    else f"{1000 * seconds:.2f} ms"
                )
                cells.append(shown if seen == expected else "wrong output")
            lines.append(f"| {job} | {rows:,} | {' | '.join(cells)} |")
            print(lines[-1], file=sys.stderr)
    path.unlink()
    shutil.rmtree(work)
    return "\n".join(lines)


if __name__ == "__main__":
    run_one(*sys.argv[1:])
