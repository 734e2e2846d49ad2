"""The jobs of the sweep group: every command, option, function, aggregate and pair of text formats, once each.

A job has one query, which Polars runs too unless it has a better way. A job whose name ends in `-ru` reads Cyrillic text.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import datasets as data
from model import CSV, JSONL, Format, Job, Table

SHOP, RUSSIAN, SHOP_JSON = data.SHOP, data.RUSSIAN_SHOP, data.SHOP_JSON
# These keys have 20 values, 100,000, and one for every three rows.
KEYS = ["category", "product", "customer"]
JOBS: list[Job] = []


def job(
    name: str,
    arguments: str,
    sql: str,
    *tables: Table,
    clickhouse: str = "",
    polars: Callable[..., Any] | None = None,
    writes: Format | None = None,
    scripts: bool = False,
) -> None:
    """Adds a job, by default on the shop's table. With `scripts`, it is run on the Russian one as well."""
    added = Job(
        name, list(tables or [SHOP]), arguments, sql, polars, clickhouse, writes=writes
    )
    JOBS.append(added)
    if scripts:
        JOBS.append(replace(added, name=f"{name}-ru", tables=[RUSSIAN]))


def function(
    name: str, ours: str, sql: str = "", clickhouse: str = "", **more: Any
) -> None:
    """A column that is computed for each row."""
    query = "SELECT n, {} AS x FROM {{0}}".format
    job(
        f"let-{name}",
        f'select --let "x = {ours}" --columns n,x',
        query(sql or ours),
        clickhouse=clickhouse and query(clickhouse),
        **more,
    )


def test(
    name: str, ours: str, sql: str = "", clickhouse: str = "", **more: Any
) -> None:
    """The number of rows that pass."""
    query = "SELECT count(*) FROM {{0}} WHERE {}".format
    job(
        f"where-{name}",
        f'agg --where "{ours}" --count',
        query(sql or ours),
        clickhouse=clickhouse and query(clickhouse),
        **more,
    )


def count(name: str, ours: str, sql: str, clickhouse: str = "", **more: Any) -> None:
    """The number of rows for each value of a key."""
    query = "SELECT {} AS k, count(*) AS c FROM {{0}} GROUP BY k ORDER BY k".format
    job(
        f"count-{name}",
        f"count {ours}",
        query(sql),
        clickhouse=clickhouse and query(clickhouse),
        **more,
    )


def aggregate(name: str, ours: str, sql: str, clickhouse: str = "") -> None:
    """The aggregate with few groups, with many, and with very many."""
    query = "SELECT {0}, {1} AS x FROM {{0}} GROUP BY {0} ORDER BY {0}".format
    for key in KEYS:
        job(
            f"{name}-by-{key}",
            f"agg --by {key} {ours}",
            query(key, sql),
            clickhouse=clickhouse and query(key, clickhouse),
        )


function("arithmetic", "price * quantity - 1")
function("quotient", "round(price / 8, 6)")
function("floats", "floor(weight * 1000)")
function("round", "abs(round(weight, 2))")
function("len", "len(note)", "length(note)", "lengthUTF8(note)", scripts=True)
function("lower", "lower(note)", clickhouse="lowerUTF8(note)", scripts=True)
function("upper", "upper(note)", clickhouse="upperUTF8(note)", scripts=True)
function("trim", "trim(note)", scripts=True)
function("concat", "concat(category, '/', product)")
function("substr", "substr(note, 3, 9)", "", "substringUTF8(note, 3, 9)", scripts=True)
function(
    "extract",
    "extract(url, 'id=([0-9]+)')",
    "regexp_extract(url, 'id=([0-9]+)', 1)",
    "extract(url, 'id=([0-9]+)')",
    polars=lambda pl, t: t.select("n", pl.col("url").str.extract("id=([0-9]+)")),
)
function(
    "replace",
    "replace(note, ' +', '_')",
    "regexp_replace(note, ' +', '_', 'g')",
    "replaceRegexpAll(note, ' +', '_')",
    polars=lambda pl, t: t.select("n", pl.col("note").str.replace_all(" +", "_")),
    scripts=True,
)
function(
    "split",
    "len(split(url, '/'))",
    "len(string_split(url, '/'))",
    "length(splitByChar('/', url))",
    polars=lambda pl, t: t.select("n", pl.col("url").str.split("/").list.len()),
)
function(
    "if",
    "if(quantity > 5, category, 'small')",
    "CASE WHEN quantity > 5 THEN category ELSE 'small' END",
)
function("coalesce", "coalesce(discount, 0)")
function("hour", "hour(sold)", "extract(hour FROM sold)")
function(
    "seconds",
    "shipped - sold",
    "date_diff('second', sold, shipped)",
    polars=lambda pl, t: t.select(
        "n", (pl.col("shipped") - pl.col("sold")).dt.total_seconds()
    ),
)

test("equal", "category = 'Tools'")
test("number", "price between 100 and 200")
test("float", "weight < 0.25")
test("time", "sold >= 2026-01-01", "sold >= TIMESTAMP '2026-01-01 00:00:00'")
test("in", "quantity in (1, 3, 5, 7)")
test("null", "discount is null")
test("word", "note ~ 'tea'", "note LIKE '%tea%'")
test(
    "regex",
    "url ~ '/[a-z]+/7[0-9]*[?]'",
    "regexp_matches(url, '/[a-z]+/7[0-9]*[?]')",
    "match(url, '/[a-z]+/7[0-9]*[?]')",
    polars=lambda pl, t: t.select(
        pl.col("url").str.contains("/[a-z]+/7[0-9]*[?]").sum()
    ),
)

for key in KEYS:
    count(key, f"--by {key}", key, scripts=key == "product")
count(
    "lower",
    "--let 'k = lower(product)' --by k",
    "lower(product)",
    "lowerUTF8(product)",
    scripts=True,
)
job(
    "count-fold",
    "count --by product:fold",
    "SELECT p, c FROM (SELECT lower(product) AS k, min(product) AS p, count(*) AS c FROM {0} GROUP BY k) AS t ORDER BY k",
    clickhouse="SELECT min(product), count(*) FROM {0} GROUP BY lowerUTF8(product) AS k ORDER BY k",
    scripts=True,
)
count(
    "extract",
    """--let "k = extract(url, '//([^/]+)/')" --by k""",
    "regexp_extract(url, '//([^/]+)/', 1)",
    "extract(url, '//([^/]+)/')",
    polars=lambda pl, t: (
        t.group_by(k=pl.col("url").str.extract("//([^/]+)/")).len().sort("k")
    ),
)
count("day", "--by sold:day", "CAST(sold AS DATE)")
count("decimal", "--by price", "price")
job(
    "count-top",
    "count --by customer --top 10",
    "SELECT customer, count(*) AS c FROM {0} GROUP BY 1 ORDER BY c DESC, customer LIMIT 10",
)
job(
    "count-having",
    "count --by customer --having 'count > 6'",
    "SELECT customer, count(*) FROM {0} GROUP BY 1 HAVING count(*) > 6 ORDER BY 1",
)

aggregate("sum", "--sum price", "sum(price)")
aggregate("float-sum", "--sum weight", "sum(weight)")
aggregate("mean", "--mean quantity", "avg(quantity)")
aggregate(
    "stddev", "--stddev price", "stddev_samp(price)", "stddevSamp(toFloat64(price))"
)
aggregate("latest", "--max sold", "max(sold)")
aggregate("least-text", "--min url", "min(url)")
aggregate("last", "--last url", "arg_max(url, n)", "argMax(url, n)")
aggregate("distinct", "--count-distinct price", "count(DISTINCT price)")
aggregate(
    "median",
    "--median weight",
    "median(weight)",
    "quantileExactInclusive(0.5)(weight)",
)

for name, ours, order in [
    ("text", "note", "note"),
    ("few", "category", "category"),
    ("decimal", "price:desc", "price DESC"),
    ("float", "weight", "weight"),
    ("two-keys", "product,sold:desc", "product, sold DESC"),
]:
    sql = f"SELECT * FROM {{0}} ORDER BY {order}, n"
    job(f"sort-{name}", f"sort --by {ours}", sql, scripts=name == "text")
job(
    "sort-fold",
    "sort --by note:fold",
    "SELECT * FROM {0} ORDER BY lower(note), n",
    clickhouse="SELECT * FROM {0} ORDER BY lowerUTF8(note), n",
    scripts=True,
)
job(
    "sort-limit",
    "sort --by weight --limit 50000",
    "SELECT * FROM {0} ORDER BY weight, n LIMIT 50000",
)
for key in KEYS:
    job(
        f"top-2-per-{key}",
        f"sort --by price:desc --limit 2 --per {key}",
        f"SELECT * FROM {{0}} QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY price DESC, n) <= 2 "
        f"ORDER BY {key}, price DESC, n",
        clickhouse=f"SELECT * FROM {{0}} ORDER BY {key}, price DESC, n LIMIT 2 BY {key}",
    )
    job(
        f"dedup-last-{key}",
        f"dedup --by {key} --keep last",
        f"SELECT * FROM {{0}} WHERE n IN (SELECT max(n) FROM {{0}} GROUP BY {key}) ORDER BY n",
        polars=lambda pl, t, key=key: t.unique(key, keep="last", maintain_order=True),
    )
job(
    "dedup-rows",
    "dedup",
    "SELECT customer, product, note FROM (SELECT *, row_number() OVER () AS i FROM {0}) "
    "GROUP BY 1, 2, 3 ORDER BY min(i)",
    data.REPEATS,
    polars=lambda pl, t: t.unique(keep="first", maintain_order=True),
)

for kind, sql in [
    ("semi", "SELECT * FROM {0} WHERE customer IN (SELECT customer FROM {1})"),
    ("anti", "SELECT * FROM {0} WHERE customer NOT IN (SELECT customer FROM {1})"),
]:
    job(
        f"join-{kind}",
        f"join --kind {kind} --by customer",
        f"{sql} ORDER BY n",
        SHOP,
        data.CUSTOMERS,
        polars=lambda pl, t, u, kind=kind: t.join(
            u, on="customer", how=kind, maintain_order="left"
        ),
    )
job(
    "join-input-order",
    "join --by customer --input-order --columns n,customer,city",
    "SELECT n, customer, city FROM {0} AS l JOIN {1} AS r USING (customer) ORDER BY n",
    SHOP,
    data.CUSTOMERS,
)
job(
    "join-then-sum",
    "join {0} {1} --by customer then agg --by city --sum price",
    "SELECT city, sum(price) FROM {0} AS l JOIN {1} AS r USING (customer) GROUP BY 1 ORDER BY 1",
    SHOP,
    data.CUSTOMERS,
)

FORMATS = {"csv": CSV, "tsv": data.TSV, "jsonl": JSONL}
for source, table in [("csv", SHOP), ("tsv", data.SHOP_TSV), ("jsonl", SHOP_JSON)]:
    for target in FORMATS.keys() - {source}:
        sql, form = "SELECT * FROM {0}", FORMATS[target]
        job(f"{source}-to-{target}", f"select --to {target}", sql, table, writes=form)
job("csv-to-jsonl-ru", "select --to jsonl", "SELECT * FROM {0}", RUSSIAN, writes=JSONL)
job(
    "json-columns",
    "select --where 'quantity > 5' --columns n,product,price",
    "SELECT n, product, price FROM {0} WHERE quantity > 5",
    SHOP_JSON,
)
job("json-sort", "sort --by price", "SELECT * FROM {0} ORDER BY price, n", SHOP_JSON)
job(
    "json-shapes",
    "agg --by category --sum price",
    "SELECT category, sum(price) FROM {0} GROUP BY 1 ORDER BY 1",
    data.SHAPES,
)
job(
    "explode",
    "select {0} --let 'w = words(note)' --explode w --columns w then count --by w",
    "SELECT w, count(*) FROM (SELECT unnest(string_split(note, ' ')) AS w FROM {0}) GROUP BY 1 ORDER BY 1",
    clickhouse="SELECT arrayJoin(splitByChar(' ', note)) AS w, count(*) FROM {0} GROUP BY 1 ORDER BY 1",
    polars=lambda pl, t: (
        t.select(pl.col("note").str.split(" ").explode())
        .group_by("note")
        .len()
        .sort("note")
    ),
    scripts=True,
)
JOBS.sort(key=lambda each: each.name)
