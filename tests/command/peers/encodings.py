"""Pages and statistics of each kind are read by the peers as they were meant, and integer keys keep their values."""

import os
import random
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from common import printed, same, written

rng, rows = random.Random(1), 70_000


def column(make, kind=None):
    return pa.array([make(row) for row in range(rows)], kind)


def extremes(bits, is_signed):
    least = -(2 ** (bits - 1)) if is_signed else 0
    return lambda row: least + rng.choice([row, 2**bits - 1 - row])


table = pa.table(
    {
        # Enough of these repeat for a dictionary, which the others then fill.
        "skewed": column(lambda row: rng.choice([None, 7, *[rng.getrandbits(40)] * 3])),
        "skewed_text": column(lambda row: rng.choice(["same", f"é{row}"])),
        "items": column(lambda row: rng.choice([None, [], [row, None, -row]])),
        "runs": column(lambda row: None if row // 100 % 3 == 0 else row // 999),
        "late": column(lambda row: "x" if row > rows - 5 else None),
        "none": column(lambda row: None, pa.int64()),
        "flag": column(lambda row: rng.choice([None, True, False])),
        "i32": column(extremes(32, True), pa.int32()),
        "u32": column(extremes(32, False), pa.uint32()),
        "i64": column(extremes(64, True), pa.int64()),
        "u64": column(extremes(64, False), pa.uint64()),
        **{f"bits{bits}": column(lambda row, bits=bits: rng.getrandbits(bits)) for bits in [1, 9, 17, 31, 57, 63]},
        "wide": column(lambda row: Decimal(rng.randrange(-(10**25), 10**25)).scaleb(-2), pa.decimal128(30, 2)),
        "long": column(lambda row: rng.choice("aå€") * 70),
        "float": column(lambda row: rng.choice([0.0, -0.0, -row / 7])),
        "member": column(lambda row: rng.choice([None, {"a": row}]), pa.struct([pa.field("a", pa.int64(), False)])),
    }
)
# Each of these rows spans several pages.
lists = pa.table({"lists": [[list(range(row, 90_000)), None, []] * 2 for row in range(3)]})
for each in [table.select(["skewed"]), lists, table]:
    pq.write_table(each, "in.parquet")
    same(written("select in.parquet"), pq.read_table("in.parquet"))
    assert pl.read_parquet("out.parquet").equals(pl.read_parquet("in.parquet"))
    assert duckdb.sql("from 'out.parquet' except all from 'in.parquet'").fetchall() == []
    if each.column_names == ["skewed"]:
        chunk = pq.read_metadata("out.parquet").row_group(0).column(0)
        assert {"RLE_DICTIONARY", "DELTA_BINARY_PACKED"} <= set(chunk.encodings)

file = pq.ParquetFile("out.parquet")
for group in range(file.num_row_groups):
    for index, name in enumerate(table.column_names):
        told, values = file.metadata.row_group(group).column(index).statistics, file.read_row_group(group, [name])[0]
        present = values.drop_null().to_pylist()
        if name == "long":
            assert told.min <= min(present) and max(present) < told.max and len(told.max.encode()) <= 64
        elif name not in ["items", "member"]:
            assert told.null_count == values.null_count, name
            assert (told.min, told.max) == (min(present, default=None), max(present, default=None)), name

# Two spellings of a value are one entry of a dictionary.
with open("in.csv", "w") as text:
    text.write("x\n" + "1.5\n1.50\n2\n" * 9)
assert written("select --types x:decimal in.csv")["x"].to_pylist() == [Decimal("1.5"), Decimal("1.5"), 2] * 9
assert os.path.getsize("out.parquet") < 400

keys = [None, 0, 1, -1, 10, -10, 101, 99_999, 10**18, -(10**18), 2**63 - 1, -(2**63)]
unsigned = [None, 0, 10**19, 2**64 - 1]
pq.write_table(
    pa.table({"k": keys * 300, "u": pa.array(unsigned * 900, pa.uint64()), "v": range(3600)}),
    "keys.parquet",
    row_group_size=1000,
)
for by in ["k", "u", "k:desc", "u:desc,k"]:
    names, order = by.replace(":desc", ""), by.replace(":desc", " desc")
    expected = duckdb.sql(f"select {names}, sum(v) from 'keys.parquet' group by all order by {order}").fetchall()
    assert [tuple(row.values()) for row in written(f"agg --by {by} --sum v keys.parquet").to_pylist()] == expected
pq.write_table(pa.table({"k": pa.array([1, 2], pa.int8())}), "small.parquet")
pq.write_table(pa.table({"k": [Decimal("1.0"), Decimal("2.5"), Decimal(300)]}), "decimal.parquet")
assert printed("join --by k small.parquet decimal.parquet").split() == ["k", "1"]
assert written("join --by k --kind full small.parquet decimal.parquet")["k"].to_pylist() == [1, 2, 2.5, 300]
