"""Arrow's types, other libraries' tables, and the life of a stream."""

import datetime as dt
import doctest
import itertools
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import millrace

LONG = "longer than the twelve bytes of a view"
NOON = dt.datetime(2026, 3, 4, 12, 0, 1)
VALUES = [
    (pa.null(), None),
    (pa.bool_(), True),
    (pa.int8(), -128),
    (pa.uint64(), 2**64 - 1),
    (pa.float32(), 1.5),
    (pa.float64(), float("-inf")),
    *[(kind(7, 2), Decimal("-1.25")) for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)],
    (pa.decimal128(38, 2), Decimal("1" * 25 + ".25")),
    *[(kind, text) for kind in (pa.string(), pa.large_string(), pa.string_view()) for text in ("", LONG)],
    *[(kind, b"\xff\n") for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))],
    *[(kind, NOON.date()) for kind in (pa.date32(), pa.date64())],
    *[(kind, NOON.time()) for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("ns"))],
    *[(kind, NOON) for kind in (pa.timestamp("s"), pa.timestamp("ns"), pa.timestamp("us", "Europe/Oslo"))],
    (pa.uuid(), uuid.UUID(int=2**100 + 7)),
    (pa.duration("us"), dt.timedelta(days=-2)),
    *[(kind, ["a", None]) for kind in (pa.list_(pa.string()), pa.large_list(pa.string()), pa.list_(pa.string(), 2))],
    (pa.struct({"a": pa.large_list(pa.int8()), "b": pa.timestamp("s")}), {"a": [1], "b": NOON}),
    (pa.map_(pa.string(), pa.int32()), [("a", 1), ("b", None)]),
]


@pytest.mark.parametrize(("kind", "value"), VALUES, ids=[str(kind) for kind, _ in VALUES])
def test_a_column_keeps_its_type_and_values(kind: Any, value: Any) -> None:
    table = pa.table({"n": [0, 3, 2, 1], "v": pa.array([value, value, None, value], kind)}).slice(1)
    got = pa.table(millrace.sort(table, by="n"))
    got.validate(full=True)
    assert got.schema == table.schema
    assert got.to_pylist() == table.to_pylist()[::-1]


def test_a_dictionary_becomes_its_values() -> None:
    table = pa.table({"v": pa.array(["b", None, "a", "b"]).dictionary_encode()})
    assert pa.table(millrace.sort(table, by="v")) == pa.table({"v": ["a", "b", "b", None]})


def test_a_type_that_cannot_be_read_matters_only_if_it_is_needed() -> None:
    table = pa.table({"n": [1], "span": pa.array([(1, 2, 3)], pa.month_day_nano_interval())})
    assert pa.table(millrace.count(table, by="n")).to_pylist() == [{"n": 1, "count": 1}]
    with pytest.raises(millrace.Error, match="column span"):
        pa.table(millrace.sort(table, by="n"))


def test_other_libraries() -> None:
    given: dict[str, list[Any]] = {"k": ["b", "a"], "n": [1, 2]}
    wanted = {"k": ["a", "b"], "n": [2, 1]}
    assert pl.DataFrame(millrace.sort(pl.DataFrame(given), by="k")).to_dict(as_series=False) == wanted
    assert pd.DataFrame.from_arrow(millrace.sort(pd.DataFrame(given), by="k")).to_dict("list") == wanted
    result = millrace.sort(duckdb.connect().sql("select * from (values ('b', 1), ('a', 2)) t(k, n)"), by="k")
    assert duckdb.connect().from_arrow(result).fetchall() == [("a", 2), ("b", 1)]


def test_a_result_is_computed_as_it_is_read_and_only_once() -> None:
    batch, made = pa.record_batch({"n": range(10_000)}), []

    def endless() -> Iterator[Any]:
        for number in itertools.count():
            made.append(number)
            yield batch

    result = millrace.select(pa.RecordBatchReader.from_batches(batch.schema, endless()), memory="32M")
    assert not made
    with pa.RecordBatchReader.from_stream(result) as reader:
        assert reader.read_next_batch()["n"][5].as_py() == 5
    with pytest.raises(millrace.Error, match="read already"):
        pa.table(result)


def test_a_reader_that_holds_the_gil_does_not_stop_an_input_that_needs_it() -> None:
    batch = pa.record_batch({"n": range(10_000)})
    batches = pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in range(40)))
    assert pl.DataFrame(millrace.select(batches, memory="32M")).height == 400_000


def test_the_failure_of_an_input_is_told() -> None:
    def failing() -> Iterator[Any]:
        yield pa.record_batch({"n": [1]})
        raise OSError("the line went down")

    with pytest.raises(millrace.Error, match="the line went down"):
        pa.table(millrace.sort(pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), failing())))


ENDLESS = """
import millrace, pyarrow as pa
batch = pa.record_batch({"n": range(1000)})
def endless():
    print("started", flush=True)
    while True:
        yield batch
table = pa.RecordBatchReader.from_batches(batch.schema, endless())
try:
    %s
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.parametrize("call", ["millrace.count(table, output='out.csv')", "pa.table(millrace.count(table))"])
def test_ctrl_c_stops_a_job(call: str, tmp_path: Path) -> None:
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + ENDLESS % call
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, cwd=tmp_path) as child:
        try:
            assert child.stdout is not None and child.stdout.readline() == "started\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "stopped\n"
        finally:
            child.kill()
    assert not os.listdir(tmp_path)


def test_python_can_exit_while_a_result_is_half_read() -> None:
    script = ENDLESS % "rows = pa.RecordBatchReader.from_stream(millrace.select(table)); rows.read_next_batch()"
    slow = script.replace("yield batch", "import time; time.sleep(0.001); yield batch")
    done = subprocess.run([sys.executable, "-c", slow], capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_unnamed_index_of_pandas_is_no_column() -> None:
    frame = pd.DataFrame({"a": [1, 1, 2, 1]})
    assert pa.table(millrace.dedup(frame[frame.a == 1])).to_pydict() == {"a": [1]}


def test_the_manual(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """CI copies the page beside the tests' folder."""
    above = Path(__file__).parents[1]
    page = next(path for path in (above / "python.md", above.parent / "docs/python.md") if path.exists())
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(page.read_text().replace("```", ""), {}, page.name, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted > 0 and outcome.failed == 0
