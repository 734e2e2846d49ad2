"""What Spark, Impala, GeoParquet and older writers put in a file is read as they meant it, and stays true in ours."""

import datetime as dt
import json
import struct
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from common import printed, refused, same, written


def patch_footer(name, *changes):
    data = Path(name).read_bytes()
    start = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    footer = data[start:-8]
    for old, new in changes:
        assert old in footer, (old, footer)
        footer = footer.replace(old, new)
    Path(name).write_bytes(data[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")


def short(text):
    """Thrift's spelling of a short string."""
    return bytes([len(text)]) + text


def count(name, test):
    return int(printed(f"agg --count --where '{test}' {name}").split()[1])


# INT96 is an instant. It comes out in microseconds, unless that would lose digits.
for unit, values in [("us", [dt.datetime(2026, 1, 2, 3, 4), None]), ("us", [dt.datetime(9999, 12, 31)]), ("ns", [1])]:
    times = pa.table({"t": pa.array(values, pa.timestamp(unit, "UTC"))})
    pq.write_table(times, "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    same(written("select int96.parquet"), times)
assert printed("count --by t:day --tz America/New_York int96.parquet") == "t,count\n1969-12-31,1\n"

# Bounds count for nothing if their writer compared wrongly, or if they are the wrong way round.
amounts = pa.table({"d": pa.array(map(Decimal, ["1.00", "2.00", "3.00"]), pa.decimal128(5, 2))})
pq.write_table(amounts, "old.parquet", store_schema=False)
writer = pq.read_metadata("old.parquet").created_by.encode()
patch_footer("old.parquet", (short(b"\0\1\x2c"), short(b"\0\0\x65")))
assert count("old.parquet", "d > 1.5") == 0, "the false bound is believed of a sound writer"
patch_footer("old.parquet", (short(writer), short(b"parquet-cpp version 1.5.1-SNAPSHOT")))
assert count("old.parquet", "d > 1.5") == 2
pq.write_table(pa.table({"n": [10, 20, 30]}), "swapped.parquet", store_schema=False)
patch_footer("swapped.parquet", (short(struct.pack("<q", 30)), short(struct.pack("<q", -5))))
assert count("swapped.parquet", "n = 20") == 1

# A short decimal may have more bytes than it needs, or a length of its own.
units = [Decimal("-1.50"), None, Decimal("123.45")]
for wide, digits in [(pa.decimal128(38, 2), 38), (pa.decimal128(20, 2), 20)]:
    pq.write_table(pa.table({"d": pa.array(units, wide)}), "wide.parquet", store_schema=False)
    patch_footer("wide.parquet", (bytes([0x15, 4, 0x15, 2 * digits]), bytes([0x15, 4, 0x15, 2 * 9])))
    same(written("select wide.parquet"), pa.table({"d": pa.array(units, pa.decimal128(9, 2))}))
pq.write_table(pa.table({"d": [b"\xff\x6a", None, b"\0\0\x30\x39"]}), "bytes.parquet", store_schema=False)
patch_footer("bytes.parquet", (b"\x18\x01d\0", b"\x18\x01d\x25\x0a\x15\x04\x15\x12\0"))
same(written("select bytes.parquet"), pa.table({"d": pa.array(units, pa.decimal128(9, 2))}))
assert count("bytes.parquet", "d < 0") == 1

# The offset 0 stands for no dictionary. The field goes between the data page's offset, 4, and the statistics.
pq.write_table(pa.table({"n": [1, 2]}), "zero.parquet", use_dictionary=False, store_schema=False)
patch_footer("zero.parquet", (b"\x26\x08\x3c", b"\x26\x08\x26\0\x1c"))
assert printed("select zero.parquet") == "n\n1\n2\n"

# An ordered category keeps all its values in their order, or else claims none.
levels = ["low", "mid", "high"]
ordered = lambda values: pa.DictionaryArray.from_arrays(pa.array([2, 0, None], "int8"), values, ordered=True)
pq.write_table(pa.table({"c": ordered(levels), "n": [3, 2, 1]}), "levels.parquet")
pq.write_table(pa.table({"c": ordered(levels[::-1]), "n": [3, 2, 1]}), "others.parquet")
column = written("sort --by n --columns x=c levels.parquet")["x"].chunk(0)
assert column.type.ordered and column.dictionary.to_pylist() == levels and column.to_pylist() == [None, "low", "high"]
assert not written("select levels.parquet others.parquet")["c"].type.ordered

duckdb.sql("copy (select 1 as n, {'a': 1}::variant as v) to 'variant.parquet'")
written("sort --by n variant.parquet")
for query in ["describe from '{}'", "select columns(*)::text from '{}'"]:
    assert duckdb.sql(query.format("out.parquet")).fetchall() == duckdb.sql(query.format("variant.parquet")).fetchall()
refused("select variant.parquet", "column v", "VARIANT")
refused("diff --by n variant.parquet variant.parquet", "column v", "VARIANT")
refused("select --let t=concat(v) --columns t variant.parquet", "column v", "VARIANT")

# Older versions of Arrow note a UUID only in their own schema.
one = uuid.UUID(int=7)
noted = pa.field("u", pa.binary(16), metadata={"ARROW:extension:name": "arrow.uuid", "ARROW:extension:metadata": ""})
pq.write_table(pa.table([[one.bytes]], schema=pa.schema([noted])), "uuid.parquet")
assert printed("select uuid.parquet") == f"u\n{one}\n"
written("select uuid.parquet")
assert duckdb.sql("from 'out.parquet'").fetchall() == [(one,)]

# Notes about the rows of a file are not copied, nor those in which files differ.
geo = {"columns": {"g": {"encoding": "WKB", "bbox": [0, 0, 9, 9], "geometry_types": ["Point"], "crs": None}}}
pandas = {"index_columns": [{"kind": "range", "start": 5, "stop": 7, "step": 1}]}
for name in "ab":
    notes = {"geo": json.dumps(geo), "pandas": json.dumps(pandas), "licence": "CC0", "part": name}
    pq.write_table(pa.table({"g": [b"x", b"y"]}).replace_schema_metadata(notes), f"{name}.parquet")
notes = written("dedup a.parquet b.parquet").schema.metadata
assert sorted(notes) == [b"geo", b"licence", b"pandas"] and json.loads(notes[b"pandas"]) == {"index_columns": []}
assert json.loads(notes[b"geo"]) == {"columns": {"g": {"encoding": "WKB", "geometry_types": [], "crs": None}}}

# Spark's legacy calendar differs only long ago.
days = pa.table({"new": [dt.date(1600, 1, 1)], "old": [dt.date(1000, 1, 6)], "t": [[dt.datetime(1899, 1, 1)]]})
for notes in [{"org.apache.spark.version": "2.4.8"}, {"org.apache.spark.legacyDateTime": ""}]:
    pq.write_table(days.replace_schema_metadata(notes), "legacy.parquet")
    assert printed("select --columns new legacy.parquet") == "new\n1600-01-01\n"
    refused("agg --count --where 'old = 1000-01-01' legacy.parquet", "column old", "legacy calendar")
    refused("select --columns t legacy.parquet", "column t", "legacy calendar")
pq.write_table(days.replace_schema_metadata({"org.apache.spark.version": "3.5.1"}), "modern.parquet")
same(written("select modern.parquet"), pq.read_table("modern.parquet"))

# An order that a file names is that of its values.
Path("flags.csv").write_text("b,t\nTRUE,x\nfalse,\"\"\nTrue,a\n")
assert written("sort --by b flags.csv")["b"].to_pylist() == [False, True, True]
assert len(pq.read_metadata("out.parquet").row_group(0).sorting_columns) == 1
assert written("sort --by b:text flags.csv")["b"].to_pylist() == [True, True, False]
assert pq.read_metadata("out.parquet").row_group(0).sorting_columns == ()
assert written("sort --by t flags.csv")["t"].to_pylist() == ["a", "x", None]

numbers = pa.table({"id": range(50_000), "few": [n % 3 for n in range(50_000)]})
pq.write_table(numbers, "numbers.parquet")
same(written("select numbers.parquet --parquet-v1"), numbers)
group = pq.read_metadata("out.parquet").row_group(0)
assert {*group.column(0).encodings, *group.column(1).encodings} == {"PLAIN", "PLAIN_DICTIONARY", "RLE"}
assert duckdb.sql("select sum(id + few) from 'out.parquet'").fetchall() == [(1_250_024_999,)]
