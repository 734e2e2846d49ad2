"""The budget holds for large row groups and wide tables, and damage gets an error."""

import json
import os
import random
import struct
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import every_type, refused, run, same, stats


def within(mib, args):
    peak = stats(f"{args} -S {mib}M --parallel 4")["peak_memory_bytes"]
    assert peak < (mib << 20) + int(os.environ["ALLOWANCE"]), (args, peak)


rng = np.random.default_rng(1)
tall = pa.table({"k": rng.permutation(400_000), "text": [rng.bytes(100).hex() for _ in range(400_000)]})
pq.write_table(tall, "tall.parquet")
assert pq.read_metadata("tall.parquet").row_group(0).total_byte_size > 80_000_000
within(32, "sort --by k tall.parquet -o out.parquet")
same(pq.read_table("out.parquet"), tall.sort_by("k"))
before = Path("out.parquet").read_bytes()
within(256, "sort --by k tall.parquet -o out.parquet")
assert Path("out.parquet").read_bytes() == before

wide = pa.table({f"c{n}": rng.integers(0, 2**40, 3000) for n in range(2000)})
pq.write_table(wide, "wide.parquet", compression="zstd")
within(32, "sort --by c7 wide.parquet -o out.parquet")
same(pq.read_table("out.parquet"), wide.sort_by("c7"))
within(32, "select out.parquet -o again.parquet")
same(pq.read_table("again.parquet"), wide.sort_by("c7"))

long = pa.table({"k": range(1200), "text": ["x" * 300_000] * 600 + [str(n) for n in range(600)]})
pq.write_table(long, "repeated.parquet")
within(32, "count --by text repeated.parquet -o out.csv")

ends = np.r_[np.zeros(200_000, "i4"), np.arange(601, dtype="i4") * 20_000]
skewed = pa.table({"l": pa.ListArray.from_arrays(ends, np.zeros(12_000_000, "i8"))})
pq.write_table(skewed, "skewed.parquet")
within(32, "select skewed.parquet -o out.parquet")
assert pq.read_table("out.parquet")["l"].equals(pq.read_table("skewed.parquet")["l"])

members = {f"m{n}": 1 for n in range(200)}
for records in [
    [{"a": [0] * 1_000_000}] * 4,
    [{"a": [members]}, *[{"a": [None] * 200}] * 3000],
    [{"a": {f"m{n}": row * 37 + n for n in range(32)}} for row in range(50_000)],
]:
    Path("nested.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    within(32, "select nested.jsonl -o out.parquet")
    assert pq.read_table("out.parquet").slice(len(records) - 1).to_pylist() == records[-1:]

pq.write_table(pa.table({"k": np.arange(20_000) % 3000, "v": np.arange(20_000)}), "keys.parquet")
within(32, "select keys.parquet --partition-by k --hive -o parts")
assert len(os.listdir("parts")) == 3001
within(32, "sort --by v parts -o out.parquet")
assert pq.read_table("out.parquet").select(["k", "v"]).equals(pq.read_table("keys.parquet"))

pq.write_table(tall, "page.parquet", data_page_size=1 << 30, max_rows_per_page=1 << 30, use_dictionary=False)
within(32, "select page.parquet -o out.parquet")
same(pq.read_table("out.parquet"), tall)

# DuckDB writes each of these columns as one page.
texts = "select range as id, repeat(md5(range::text), 256) as text from range(6000)"
vectors = "select range as id, [random()::float + x for x in range(1536)] as vector from range(6000)"
for query in [texts, vectors]:
    duckdb.sql(f"copy ({query}) to 'duck.parquet'")
    within(32, "sort --by id:desc duck.parquet -o out.parquet")
    assert duckdb.sql("from 'duck.parquet' except all from 'out.parquet'").fetchall() == []

pq.write_table(every_type(60), "good.parquet", row_group_size=30, compression="none", store_schema=False)
good = Path("good.parquet").read_bytes()
for damaged, why in [
    (good[:-100], "cut off"),
    (b"", "not a Parquet file"),
    (good[:-8] + struct.pack("<I", 2**32 - 1) + b"PAR1", "damaged"),
    (good[:2000] + good[9000:], "damaged"),
]:
    Path("bad.parquet").write_bytes(damaged)
    refused("sort --by id bad.parquet -o none.parquet", "bad.parquet", why)
    assert not os.path.exists("none.parquet")
picks, failures = random.Random(1), 0
for _ in range(int(os.environ.get("ROUNDS", "150"))):
    at = picks.randrange(len(good))
    patch = picks.choice([picks.randbytes(1), b"\xfe\xff\xff\xff\x07", b"\xfe" + b"\xff" * 7 + b"\x7f"])
    Path("bad.parquet").write_bytes(good[:at] + patch + good[at + picks.choice([1, len(patch)]) :])
    done = run("select bad.parquet -S 32M -o out.parquet")
    is_clear = done.returncode == 2 and done.stderr.count(b"\n") == 1 and b"bad.parquet" in done.stderr
    assert done.returncode == 0 or is_clear, (at, patch, done.stderr)
    failures += is_clear
assert failures > 30
