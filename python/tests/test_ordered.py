"""Windows, as-of joins, lists and pivots, and the ways in and out of a call."""

import datetime as dt
import os
import pty
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import millrace

CLICKS = pl.DataFrame(
    {
        "user": [f"u{n % 7}" for n in range(5000)],
        "at": [dt.datetime(2026, 3, 1) + dt.timedelta(seconds=n * 7919 % 5003) for n in range(5000)],
        "n": range(5000),
    }
)


def test_a_window() -> None:
    lets = {"the one before": "lag(n)", "total": "running_sum(n)"}
    ours = millrace.window(CLICKS, per="user", by="at", let=lets, memory="32M").to_polars()
    n = pl.col("n")
    theirs = CLICKS.sort("user", "at").with_columns(a=n.shift().over("user"), b=n.cum_sum().over("user"))
    assert ours.columns[3:] == list(lets) and ours.rows() == theirs.rows()


def test_an_as_of_join() -> None:
    right = CLICKS.gather_every(10).sort("at")
    within = dt.timedelta(seconds=40)
    ours = millrace.join(CLICKS, right, by="user", as_of="at", kind="left", within=within, input_order=True)
    theirs = CLICKS.sort("at").join_asof(right, on="at", by="user", tolerance=within, check_sortedness=False)
    assert ours.to_polars()["n_right"].to_list() == theirs.sort("n")["n_right"].to_list()


def test_lists_pivots_and_descriptions() -> None:
    lists = millrace.agg(CLICKS, by="user", list="n").to_polars()
    assert lists.rows() == CLICKS.group_by("user").agg("n").sort("user").rows()
    assert millrace.select(lists, explode="list_n").to_polars().rows() == CLICKS.drop("at").sort("user", "n").rows()
    assert millrace.count(CLICKS.head(8), pivot="user").to_polars().row(0) == (2, 1, 1, 1, 1, 1, 1)
    described = millrace.describe(CLICKS, distinct=True).to_pandas()
    assert list(described["column"]) == CLICKS.columns and list(described["distinct"]) == [7, 5000, 5000]


def test_globs_and_lazy_frames(tmp_path: Path) -> None:
    for part in range(3):
        (tmp_path / str(part)).mkdir()
        CLICKS.slice(part * 10, 10).write_csv(tmp_path / str(part) / "a.csv")
    files = f"{tmp_path}/**/*.csv"
    assert millrace.select(files).to_arrow()["n"].to_pylist() == list(range(30))
    lazy = CLICKS.lazy().filter(pl.col("n") > 27)
    assert millrace.join(files, lazy, by="n").to_arrow()["n"].to_pylist() == [28, 29]
    with pytest.raises(millrace.Error, match="no file matches"):
        millrace.select(f"{tmp_path}/*.parquet")


def test_a_column_of_nulls_from_polars() -> None:
    frame = pl.DataFrame({"n": [2, 1], "nothing": [None, None], "inner": [{"a": None}, {"a": None}]})
    assert millrace.sort(frame, by="n").to_polars().equals(frame.sort("n"))


@pytest.mark.parametrize(("keyword", "meant"), [("on", "by"), ("how", "kind")])
def test_the_keywords_of_other_libraries_get_a_hint(keyword: str, meant: str) -> None:
    with pytest.raises(TypeError, match=f"did you mean '{meant}'"):
        millrace.join(CLICKS, CLICKS, **{keyword: "user"})  # type: ignore[arg-type]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_started_result_fails_after_a_fork() -> None:
    reader = pa.RecordBatchReader.from_stream(millrace.select(pa.table({"n": range(3_000_000)}), memory="32M"))
    first = reader.read_next_batch().num_rows
    if (child := os.fork()) == 0:
        code = 1
        try:
            reader.read_all()
        except pa.ArrowException as failure:
            code = 0 if "fork" in str(failure) else 2
        finally:
            os._exit(code)
    assert os.waitpid(child, 0)[1] == 0 and first + reader.read_all().num_rows == 3_000_000


SLOW = """
import time, millrace, pyarrow as pa
batch = pa.record_batch({"n": range(50_000)})
slow = pa.RecordBatchReader.from_batches(batch.schema, (time.sleep(0.1) or batch for _ in range(20)))
millrace.count(slow, output="out.csv", progress=%s)
"""


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_job_shows_its_progress_at_a_terminal(progress: bool, tmp_path: Path) -> None:
    screen, terminal = pty.openpty()
    script = [sys.executable, "-c", SLOW % progress]
    subprocess.run(script, stderr=terminal, cwd=tmp_path, env={**os.environ, "TERM": "xterm"}, timeout=60, check=True)
    os.write(terminal, b"end")
    assert (os.read(screen, 65536) != b"end") == progress
    os.close(terminal)
    os.close(screen)
