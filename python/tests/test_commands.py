"""Each function against a naive model, with files and streams."""

import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import millrace

_random = random.Random(1)
ROWS: list[dict[str, Any]] = [{"user": f"u{_random.randrange(50)}", "n": n} for n in range(3000)]
TABLE = pa.Table.from_pylist(ROWS)


def rows(result: millrace.Result) -> Any:
    return pa.table(result).to_pylist()


@pytest.fixture(params=["stream", "parquet", "csv"])
def table(request: pytest.FixtureRequest, tmp_path: Path) -> Any:
    if request.param == "stream":
        return pa.Table.from_batches(TABLE.to_batches(max_chunksize=700))
    path = tmp_path / f"in.{request.param}"
    millrace.select(TABLE, output=path)
    return path


def test_sort(table: Any) -> None:
    wanted = sorted(ROWS, key=lambda row: (row["user"], -row["n"]))
    assert rows(millrace.sort(table, by=["user", "n:num:desc"], memory="32M", threads=2)) == wanted


def test_agg_has_its_figures_in_the_order_of_their_keywords(table: Any) -> None:
    users = sorted({row["user"] for row in ROWS})
    groups = {user: [row["n"] for row in ROWS if row["user"] == user] for user in users}
    got = rows(millrace.agg(table, by="user", sum=["n"], count=True, max="n"))
    assert list(got[0]) == ["user", "sum_n", "count", "max_n"]
    assert [tuple(row.values()) for row in got] == [(user, sum(n), len(n), max(n)) for user, n in groups.items()]


def test_count(table: Any) -> None:
    counts = Counter(row["user"] for row in ROWS)
    assert {row["user"]: row["count"] for row in rows(millrace.count(table, by="user"))} == counts


def test_select(table: Any) -> None:
    result = millrace.select(table, where="n >= 10", let="twice = 2 * n", columns="twice", limit=2)
    assert rows(result) == [{"twice": 20}, {"twice": 22}]


def test_dedup(table: Any) -> None:
    last = {row["user"]: row for row in ROWS}
    assert rows(millrace.dedup(table, by="user", keep="last")) == sorted(last.values(), key=lambda row: row["n"])


def test_join(table: Any) -> None:
    names = pa.table({"id": ["u7", "nobody"], "name": ["Ada", "Bo"]})
    wanted = [row | {"name": "Ada"} for row in ROWS if row["user"] == "u7"]
    assert rows(millrace.join(table, names, by="user", right_by="id")) == wanted


def test_diff(table: Any) -> None:
    result = millrace.diff(TABLE.slice(1), table, by="n:num")
    assert [(row["change"], row["n"]) for row in rows(result)] == [("added", 0)]
    assert result.counters is not None and result.counters["diff"]["unchanged"] == len(ROWS) - 1


def test_shuf(table: Any) -> None:
    shuffled = rows(millrace.shuf(table, seed=1))
    assert shuffled != ROWS and sorted(shuffled, key=lambda row: row["n"]) == ROWS


def test_near_duplicates_of_a_stream(tmp_path: Path) -> None:
    text = " ".join(f"word{number}" for number in range(100))
    texts = pa.table({"text": [text, "something else", text + " more"]})
    kept = millrace.dedup(texts, by="text", near=0.8, dropped=tmp_path / "dropped.parquet")
    assert rows(kept) == texts.slice(0, 2).to_pylist()
    assert pq.read_table(tmp_path / "dropped.parquet").to_pylist() == texts.slice(2).to_pylist()


def test_words(tmp_path: Path) -> None:
    millrace.count(pa.table({"text": ["To be", "to"]}), words=True, by="text", fold=True, output=tmp_path / "words")
    assert (tmp_path / "words").read_text() == "be\t1\nto\t2\n"


def test_a_list_of_paths_and_the_command_give_the_same_bytes(tmp_path: Path) -> None:
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("k,v\nb,1\n")
    paths[1].write_text("k,v\na,2\n")
    millrace.sort(paths, by="k", output=tmp_path / "out.csv")
    command = Path(sys.executable).with_name("millrace")
    printed = subprocess.run([command, "sort", "--by", "k", *paths], capture_output=True, check=True, text=True)
    assert printed.stdout == (tmp_path / "out.csv").read_text() == "k,v\na,2\nb,1\n"


@pytest.mark.parametrize(
    ("options", "exception", "message"),
    [
        ({"by": "usr"}, millrace.Error, "usr"),
        ({"per": "user"}, millrace.Error, "^per needs limit"),
        ({"memory": "lots"}, millrace.Error, "memory: expected a size"),
        ({"threads": 0}, millrace.Error, "threads"),
        ({"limit": -1}, millrace.Error, "limit"),
        ({"format": "xls"}, millrace.Error, "format: 'xls' is none of"),
        ({"to": "csv"}, millrace.Error, "Arrow stream"),
        ({"by": 3}, TypeError, "by"),
        ({"keep": "last"}, TypeError, "unexpected keyword argument 'keep'"),
    ],
)
def test_bad_keywords(options: Any, exception: type[Exception], message: str) -> None:
    with pytest.raises(exception, match=message):
        rows(millrace.sort(TABLE, **options))


def test_bad_inputs(tmp_path: Path) -> None:
    with pytest.raises(millrace.Error, match="absent"):
        millrace.sort(tmp_path / "absent.csv", by="a", output=tmp_path / "out.csv")
    with pytest.raises(millrace.Error, match="empty"):
        millrace.sort([])
    with pytest.raises(millrace.Error, match="no table"):
        millrace.sort(pa.chunked_array([[1]]))
    with pytest.raises(TypeError, match="an input is"):
        millrace.sort(3)  # type: ignore[arg-type]
    assert not list(tmp_path.iterdir())


def test_an_unread_result_is_part_of_the_next_plan(table: Any) -> None:
    small = millrace.select(table, where="n < 100", memory="32M")
    users = millrace.dedup(pa.table({"user": ["u1", "u2", "u1"], "rank": [1, 2, 3]}), by="user")
    totals = millrace.agg(millrace.join(small, users, by="user"), by="rank", sum="n")
    expected = [sum(row["n"] for row in ROWS[:100] if row["user"] == user) for user in ("u1", "u2")]
    assert rows(totals) == [{"rank": 1, "sum_n": expected[0]}, {"rank": 2, "sum_n": expected[1]}]
    # The one report has the counters of every step.
    assert totals.counters is not None and totals.counters["dedup"]["dropped"] == 1
    with pytest.raises(millrace.Error, match="read already"):
        rows(small)


def test_an_error_names_its_step_and_leaves_the_result_before_it() -> None:
    first = millrace.sort(TABLE, by="n")
    with pytest.raises(TypeError):
        millrace.count(first, nothing=1)  # type: ignore[call-arg]
    with pytest.raises(millrace.Error, match=r"step 2 \(agg\).*no column 'm'"):
        rows(millrace.agg(first, sum="m"))
