"""Names, types, nulls and values survive the commands that move records, and the peers read what is written."""

import os

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import every_type, printed, refused, same, written

pq.write_table(every_type(1500), "in.parquet", row_group_size=400, data_page_size=2000)
table = pq.read_table("in.parquet")
by_id = table.sort_by("id")
same(written("select in.parquet"), table)
same(written("sort --by id in.parquet"), by_id)
assert pq.read_metadata("out.parquet").row_group(0).sorting_columns == (pq.SortingColumn(0),)
chunk = pq.read_metadata("out.parquet").row_group(0).column(0)
assert (chunk.compression, chunk.statistics.min, chunk.statistics.max) == ("ZSTD", 0, 1499)
same(written("sort in.parquet"), by_id)
same(written("shuf --seed 1 in.parquet").sort_by("id"), by_id)
same(written("dedup in.parquet in.parquet"), table)
firsts = sorted(table["key"].to_pylist().index(key) for key in range(7))
same(written("dedup --by key in.parquet"), table.take(firsts))
same(written("dedup --by key --columns map,oslo in.parquet"), table.take(firsts).select(["map", "oslo"]))
same(written("select --drop key --where 'key = 3' in.parquet"), table.filter(pc.field("key") == 3).drop(["key"]))
same(written("select --where 'id < 0' in.parquet"), table.slice(0, 0))
same(written("join --kind semi in.parquet in.parquet"), table)

# Keys have the type of their column.
for name in ["bool", "i8", "i64", "u32", "u64", "f32", "f64", "d5", "d38", "d60", "date", "time", "ms", "oslo", "ns", "text", "binary"]:
    for way, order in [("asc", "ascending"), ("desc", "descending")]:
        ours = printed(f"sort --by {name}:{way} --columns id in.parquet").split()[1:]
        assert list(map(int, ours)) == table.sort_by([(name, order)])["id"].to_pylist(), (name, way)
pq.write_table(pa.table({"x": [float(x) for x in ["1", "nan", "inf", "-inf", "-0.0", "1e308"]]}), "floats.parquet")
assert printed("sort --by x floats.parquet").split() == ["x", "-inf", "-0.0", "1.0", "1e+308", "inf", "NaN"]
refused("select floats.parquet --to jsonl", "column x", "NaN")
refused("select in.parquet --columns binary --to jsonl", "column binary", "UTF-8")

# A join pairs typed cells, also with a side of text.
pq.write_table(table.select(["id"]), "ids.parquet")
for order, expected in [("", by_id), ("--input-order", table)]:
    same(written(f"join --by id {order} ids.parquet in.parquet"), expected)
same(written("join --by id --columns struct,id in.parquet ids.parquet"), by_id.select(["struct", "id"]))
with open("names.csv", "w") as file:
    file.write("id,name,score\n3,three,1.50\n9999,none,\n")
full = written("join --kind full --by id in.parquet names.csv")
assert full.slice(3, 1).select(["name", "score"]).to_pylist() == [{"name": "three", "score": 1.5}]
assert full["id"].to_pylist() == [*range(1500), 9999] and full["lists"].slice(0, 1500).equals(by_id["lists"])
assert written("join --by id names.csv in.parquet")["struct"].equals(by_id["struct"].slice(3, 1))
changes = written("diff --by id --right-where 'id > 0' in.parquet in.parquet", code=1)
assert changes["change"].to_pylist() == ["removed"] and changes["d38"].equals(by_id["d38"].slice(0, 1))

# Each peer reads back from our file what it reads from its own.
common = table.drop(["d60", "f16", "null"])
duckdb.sql("copy (select * exclude duration, '{\"a\": 1}'::json as json from common) to 'duck.parquet'")
written("select duck.parquet")
for query in ["describe from '{}'", "select columns(*)::text from '{}'"]:
    assert duckdb.sql(query.format("out.parquet")).fetchall() == duckdb.sql(query.format("duck.parquet")).fetchall()
pl.from_arrow(common.drop(["uuid"])).write_parquet("polars.parquet")
written("select polars.parquet")
ours, theirs = pl.read_parquet("out.parquet"), pl.read_parquet("polars.parquet")
assert ours.schema == theirs.schema and ours.equals(theirs)
for options in [{"compression": codec} for codec in ["none", "gzip", "lz4", "zstd"]] + [{"data_page_version": "2.0"}]:
    pq.write_table(table, "other", write_page_checksum=True, **options)
    same(written("select other"), table)
pq.write_table(table, "brotli.parquet", compression="brotli")
refused("select brotli.parquet -o x.parquet", "brotli.parquet", "BROTLI")
duckdb.sql("copy (select 1 as a, interval 3 month as span) to 'interval.parquet'")
refused("select interval.parquet", "column span", "INTERVAL")
assert printed("select --columns a interval.parquet") == "a\n1\n"

# Columns are matched by name.
os.mkdir("grown")
pq.write_table(pa.table({"a": [1], "b": ["x"], "n": [None]}), "grown/1.parquet")
pq.write_table(pa.table({"n": [0.5], "c": [[2]], "a": [3]}), "grown/2.parquet")
same(written("select grown"), pa.table({"a": [1, 3], "b": ["x", None], "n": [None, 0.5], "c": [None, [2]]}))
pq.write_table(pa.table({"a": ["x"]}), "grown/3.parquet")
assert written("select grown")["a"].to_pylist() == ["1", "3", "x"]
pq.write_table(pa.table({"a": [[4]]}), "grown/3.parquet")
refused("select grown", "grown/3.parquet", "column a is", "int64 in grown/1.parquet")
