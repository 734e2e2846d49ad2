"""Figures, tests, conversion and partitions, against DuckDB's."""

import datetime as dt
import json
import os
import shutil
from decimal import Decimal
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from common import every_type, printed, refused, same, stats, written

table = every_type(3000).sort_by("id")
pq.write_table(table.drop(["d60", "f16"]), "in.parquet", row_group_size=100)
duckdb.sql("set timezone = 'UTC'")


def agrees(args, query):
    written(args)
    rows = [duckdb.sql(f"select columns(*)::text from {one}").fetchall() for one in ["'out.parquet'", f"({query})"]]
    assert rows[0] == rows[1], (args, rows[0][:3], rows[1][:3])


agrees(
    "agg --by key --count --sum d5 --sum i64 --min date --max oslo --min text --count-distinct text in.parquet",
    "select key, count(*), sum(d5), sum(i64), min(date), max(oslo), min(text), count(distinct text)"
    " from 'in.parquet' group by all order by 1",
)
for keys in ["text", "bool,date", "category,d5", "uuid"]:
    agrees(f"count --by {keys} in.parquet", f"select {keys}, count(*) from 'in.parquet' group by all order by {keys}")
agrees("count --by ms:day in.parquet", "select ms::date, count(*) from 'in.parquet' group by all order by 1")
agrees("agg --count in.parquet", "select 3000")
agrees("select --let 'x = d5 * 2' --columns id,x in.parquet", "select id, d5 * 2 from 'in.parquet'")
sums = written("agg --by key --sum f32 --mean d5 in.parquet")
assert sums.schema.types == [pa.int32(), pa.float64(), pa.float64()]
assert abs(sum(sums["sum_f32"].to_pylist()) - sum(filter(None, table["f32"].to_pylist()))) < 1e-3

# Statistics rule out row groups, and never a row that passes.
assert stats("select --where 'id >= 250 and id < 420' in.parquet")["input_records"] == 300
assert stats("select --where 'id = 7 or id = 2999' in.parquet")["input_records"] == 200
for column, bound in [
    ("u64", "18400000000000000000"),
    ("u32", "4290000000"),
    ("d5", "-995.00"),
    ("d18", "990000000000000000"),
    ("f32", "0.995"),
    ("f64", "1e298"),
    ("date", "8190-01-01"),
    ("oslo", "2041-01-01"),
    ("text", "'a'"),
]:
    for operator in ["<", ">", ">=", "="]:
        quoted = bound if column == "text" else f"'{bound}'"
        test = f"{column} {operator} {quoted}"
        expected = duckdb.sql(f"select id::text from 'in.parquet' where {test}").fetchall()
        ours = printed(f'select --columns id --where "{column} {operator} {bound}" in.parquet').split()[1:]
        assert ours == [row[0] for row in expected], test
assert printed("agg --count --where 'text is null' in.parquet") == f"count\n{table['text'].null_count}\n"

# Text is typed from every row, and comes back as it was.
lines = [f"{n},{n},{n}.5,1e-{n % 300},true,2026-03-14,2026-03-14T01:02:03Z,{n},{n}" for n in range(30_000)]
last = f"-9223372036854775808,007,0.125,2.5,FALSE,,2026-03-14T01:02:03.5Z,{'1' * 25},0.5"
Path("in.csv").write_text("\n".join(["int,zip,decimal,float,bool,date,time,id,late", *lines, last, ""]))
typed = written("select in.csv")
kinds = [pa.int64(), pa.string(), pa.decimal128(18, 3), pa.float64(), pa.bool_(), pa.date32()]
assert typed.schema.types == [*kinds, pa.timestamp("us", "UTC"), pa.string(), pa.decimal128(18, 1)]
time = dt.datetime(2026, 3, 14, 1, 2, 3, 500_000, dt.UTC)
assert list(typed.to_pylist()[-1].values()) == [-(2**63), "007", 0.125, 2.5, False, None, time, "1" * 25, 0.5]
assert pl.read_parquet("out.parquet").height == duckdb.sql("from 'out.parquet'").shape[0] == 30_001
records = [{"a": 1, "s": {"x": [1, None], "y": "2026-01-02"}}, {"s": {"z": 1.5}, "m": 1}, {"m": "one", "a": None}]
Path("in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
assert written("select in.jsonl").to_pylist() == [
    {"a": 1, "s": {"x": [1, None], "y": dt.date(2026, 1, 2), "z": None}, "m": None},
    {"a": None, "s": {"x": None, "y": None, "z": Decimal("1.5")}, "m": "1"},
    {"a": None, "s": None, "m": '"one"'},
]
names = ["id", "bool", "u64", "f64", "text", "list", "lists"]
ours = printed(f"select --columns {','.join(names)} --to jsonl in.parquet").splitlines()
assert list(map(json.loads, ours)) == table.select(names).to_pylist()
plain = table.select(["id", "bool", "i64", "f64", "d18", "date", "text"])
printed(f"select --columns {','.join(plain.column_names)} in.parquet -o out.csv")
assert pl.read_csv("out.csv", schema=pl.from_arrow(plain).schema).equals(pl.from_arrow(plain))

# Hive's folders, in both directions.
rows = pa.table({"n": [1, 2, 3, 4, 5], "year": [2025, 2026, 2026, None, 2026], "at": ["a/b c", "", "å=%", "x", None]})
pq.write_table(rows, "rows.parquet")
printed("select rows.parquet --partition-by year,at --hive -o hive")
assert sorted(os.listdir("hive/year=2026")) == ["at=%C3%A5%3D%25", "at=__HIVE_DEFAULT_PARTITION__"]
assert pq.read_schema("hive/year=2026/at=%C3%A5%3D%25/part-00000.parquet").names == ["n"]
# As in Spark, the empty string becomes a null.
nulled = rows.set_column(2, "at", [["a/b c", None, "å=%", "x", None]])
same(written("sort --by n hive"), nulled)
assert stats("select --where 'year < 2026' hive")["input_records"] == 2
theirs = duckdb.sql("select n, year, \"at\" from read_parquet('hive/**/*.parquet', hive_partitioning = 1) order by n")
assert theirs.fetchall() == [tuple(row.values()) for row in nulled.to_pylist()]
theirs = pl.scan_parquet("hive/**/*.parquet", hive_partitioning=True).sort("n").collect()
assert theirs.to_dicts() == nulled.to_pylist()
for write in [
    lambda: duckdb.sql("copy (from 'rows.parquet') to 'hive' (format parquet, partition_by (year, \"at\"))"),
    lambda: pq.write_to_dataset(rows, "hive", partition_cols=["year", "at"]),
    lambda: pl.from_arrow(rows).write_parquet("hive", partition_by=["year", "at"]),
]:
    shutil.rmtree("hive")
    write()
    assert written("sort --by n hive").to_pylist() == rows.to_pylist()


def saved(name, **columns):
    pq.write_table(pa.table(columns), name)


# A value is compared as what it means, or not at all.
saved("s.parquet", k=pa.array([1], pa.duration("s")))
saved("ms.parquet", k=pa.array([1], pa.duration("ms")))
for command in ["select", "diff", "join --by k"]:
    refused(f"{command} s.parquet ms.parquet", "durations in")
saved("old.parquet", id=[1, 2, 3], n=[Decimal("1.5")] * 3, e=["", None, ""])
saved("new.parquet", id=[1, 2, 3], n=[Decimal("1.50")] * 3, e=[None, "", ""])
changes = written("diff --by id old.parquet new.parquet", 1).select(["changed", "id", "e"])
assert changes.to_pydict() == {"changed": ["e", "e"], "id": [1, 2], "e": [None, ""]}
assert written("select old.parquet --where \"e = ''\"")["id"].to_pylist() == [1, 3]
assert written("join old.parquet old.parquet")["e"].to_pylist()[0] == ""
saved("tiny.parquet", v=[1.4e-6, 1.6e-6, 1.8e-6])
assert list(written("agg --mean v --stddev v tiny.parquet").to_pylist()[0].values()) == [1.6e-6, 2e-7]
Path("ids.jsonl").write_text('{"id":18446744073709551615}\n{"id":1}\n')
assert written("select ids.jsonl")["id"].to_pylist() == [2**64 - 1, 1]
