"""The jobs of the sweep group: every command, option, function, aggregate and pair of text formats, once each.

A job has one query, which Polars runs too unless it has a better way. A job whose name ends in `-ru` reads Cyrillic text.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import datasets as data
from model import CSV, JSONL, Job, Table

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
    scripts: bool = False,
    **more: Any,
) -> None:
    """Adds a job, by default on the shop's table. With `scripts`, it is run on the Russian one as well."""
    inputs = list(tables or [SHOP])
    added = Job(name, inputs, arguments, sql, polars, clickhouse, **more)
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
function("remainder", "n % 7")
function("ceil", "ceil(price)")
function(
    "calendar",
    "year(sold) * 10000 + month(sold) * 100 + day(sold)",
    "extract(year FROM sold) * 10000 + extract(month FROM sold) * 100 + extract(day FROM sold)",
)
function(
    "weekday",
    "weekday(sold)",
    "isodow(sold)",
    "toDayOfWeek(sold)",
    polars=lambda pl, t: t.select("n", pl.col("sold").dt.weekday()),
)
function(
    "later",
    "sold + 3600",
    "sold + INTERVAL 3600 SECOND",
    polars=lambda pl, t: t.select(
        "n",
        (pl.col("sold") + pl.duration(hours=1)).dt.cast_time_unit("ms"),
    ),
)
function("test", "price > 500 and quantity < 3")
function(
    "words",
    "len(words(note))",
    "len(string_split(note, ' '))",
    "length(splitByChar(' ', note))",
    polars=lambda pl, t: t.select("n", pl.col("note").str.split(" ").list.len()),
    scripts=True,
)

test("equal", "category = 'Tools'")
test("number", "price between 100 and 200")
test("float", "weight < 0.25")
test("time", "sold >= 2026-01-01", "sold >= TIMESTAMP '2026-01-01 00:00:00'")
test("in", "quantity in (1, 3, 5, 7)")
test("in-texts", "category in ('Tools', 'Toys A', 'Books C')")
test("columns", "quantity > discount")
test("text-order", "customer >= 'c000100000'")
test(
    "any-case",
    "note ~ '(?i)tea|теа'",
    "regexp_matches(note, '(?i)tea|теа')",
    "match(note, '(?i)tea|теа')",
    polars=lambda pl, t: t.select(pl.col("note").str.contains("(?i)tea|теа").sum()),
    scripts=True,
)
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
for unit, spelling in [("hour", "%Y-%m-%dT%H"), ("month", "%Y-%m")]:
    job(
        f"count-{unit}",
        f"count --by sold:{unit}",
        f"SELECT strftime(k, '{spelling}'), count(*) FROM (SELECT date_trunc('{unit}', sold) AS k FROM {{0}}) GROUP BY k ORDER BY k",
        clickhouse=f"SELECT formatDateTime(k, '{spelling}'), count(*) FROM {{0}} GROUP BY date_trunc('{unit}', sold) AS k ORDER BY k",
    )
count("integer", "--by n", "n")
count("float", "--by weight", "weight")
count("time", "--by sold", "sold")
count("long-text", "--by note", "note", scripts=True)
job(
    "count-three-keys",
    "count --by category,quantity,price",
    "SELECT category, quantity, price, count(*) FROM {0} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
)
job(
    "count-top-per",
    "count --by category,product --top 3 --per category",
    "SELECT * FROM (SELECT category, product, count(*) AS c FROM {0} GROUP BY 1, 2) AS t "
    "QUALIFY row_number() OVER (PARTITION BY category ORDER BY c DESC, product) <= 3 ORDER BY category, c DESC, product",
)
job(
    "count-order-by",
    "count --by customer --order-by count:desc",
    "SELECT customer, count(*) AS c FROM {0} GROUP BY 1 ORDER BY c DESC, customer",
)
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
aggregate("first", "--first price", "arg_min(price, n)", "argMin(price, n)")
aggregate("greatest", "--max weight", "max(weight)")
aggregate("distinct-text", "--count-distinct url", "count(DISTINCT url)")
aggregate(
    "quantile",
    "--quantile 0.9:price",
    "quantile_cont(CAST(price AS DOUBLE), 0.9)",
    "quantileExactInclusive(0.9)(toFloat64(price))",
)
aggregate("distinct", "--count-distinct price", "count(DISTINCT price)")
aggregate(
    "median",
    "--median weight",
    "median(weight)",
    "quantileExactInclusive(0.5)(weight)",
)

for key in KEYS:
    sums = ", ".join(
        f"sum(CASE WHEN quantity = {q} THEN price END) AS q{q}" for q in range(1, 11)
    )
    job(
        f"pivot-by-{key}",
        f"agg --by {key} --pivot quantity --sum price",
        f"SELECT {key}, {sums} FROM {{0}} GROUP BY 1 ORDER BY 1",
    )
    job(
        f"list-by-{key}",
        f"agg --by {key} --list quantity --to jsonl",
        f"SELECT {key}, list(quantity ORDER BY n) FROM {{0}} GROUP BY 1 ORDER BY 1",
        clickhouse=f"SELECT {key}, arraySort((q, i) -> i, groupArray(quantity), groupArray(n)) AS x FROM {{0}} GROUP BY 1 ORDER BY 1",
        polars=lambda pl, t, key=key: t.group_by(key).agg("quantity").sort(key),
        writes=JSONL,
    )
    for name, ours, sql, frame in [
        ("number", "row_number()", "row_number()", ""),
        ("lead", "lead(quantity, 2)", "lead(quantity, 2)", ""),
        ("running", "running_max(price)", "max(price)", "ROWS UNBOUNDED PRECEDING"),
        (
            "group",
            "group_sum(price)",
            "sum(price)",
            "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
        ),
    ]:
        query = f"SELECT {key}, n, {sql} OVER (PARTITION BY {key} ORDER BY n {frame}) AS x FROM {{0}} ORDER BY {key}, n"
        job(
            f"window-{name}-{key}",
            f"window --per {key} --by n --let 'x = {ours}' --columns {key},n,x",
            query,
            clickhouse=query.replace("lead(quantity", "lead(toNullable(quantity)"),
        )
job(
    "window-input-order",
    "window --per product --let 'x = group_count(n)' --input-order",
    "SELECT *, count(*) OVER (PARTITION BY product) AS x FROM {0} ORDER BY n",
    polars=lambda pl, t: t.with_columns(x=pl.len().over("product")),
)

for name, ours, order in [
    ("text", "note", "note"),
    ("few", "category", "category"),
    ("decimal", "price:desc", "price DESC"),
    ("float", "weight", "weight"),
    ("time", "sold", "sold"),
    ("missing", "discount", "discount NULLS LAST"),
    ("sorted", "n", "n"),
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
        f"dedup-max-{key}",
        f"dedup --by {key} --keep max:weight",
        f"SELECT * FROM {{0}} WHERE n IN (SELECT arg_max(n, weight) FROM {{0}} GROUP BY {key}) ORDER BY n",
        clickhouse=f"SELECT * FROM {{0}} WHERE n IN (SELECT argMax(n, weight) FROM {{0}} GROUP BY {key}) ORDER BY n",
        polars=lambda pl, t, key=key: t.filter(
            pl.col("weight") == pl.col("weight").max().over(key)
        ),
    )
    job(
        f"sort-unique-{key}",
        f"sort --unique --by {key}",
        f"SELECT * FROM {{0}} WHERE n IN (SELECT min(n) FROM {{0}} GROUP BY {key}) ORDER BY {key}",
        polars=lambda pl, t, key=key: t.unique(key, keep="first").sort(key),
    )
job(
    "shuf",
    "shuf --seed 1",
    "SELECT * FROM {0} ORDER BY hash(n)",
    clickhouse="SELECT * FROM {0} ORDER BY intHash64(n)",
    polars=lambda pl, t: t.sort(pl.col("n").hash()),
    unordered=True,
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
for kind in ["inner", "left", "full"]:
    job(
        f"join-{kind}",
        f"join --kind {kind} --by customer --columns customer,n,price,city",
        f"SELECT customer, n, price, city FROM {{0}} AS l {kind} JOIN {{1}} AS r USING (customer) ORDER BY customer, n",
        SHOP,
        data.CUSTOMERS,
    )
for name, order in [("join-few", "category, n"), ("join-few-input-order", "n")]:
    job(
        name,
        f"join --by category --columns category,n,url,note,aisle {'--input-order' * (order == 'n')}",
        f"SELECT category, n, url, note, aisle FROM {{0}} AS l JOIN {{1}} AS r USING (category) ORDER BY {order}",
        SHOP,
        data.AISLES,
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
job(
    "drop",
    "select --drop url,weight",
    f"SELECT {', '.join(name for name in SHOP.columns if name not in ('url', 'weight'))} FROM {{0}}",
)
job(
    "quoted-to-jsonl",
    "select --to jsonl",
    "SELECT * FROM {0}",
    data.QUOTED,
    writes=JSONL,
)
job(
    "json-let",
    "select --let 'total = price * quantity'",
    "SELECT *, price * quantity AS total FROM {0}",
    SHOP_JSON,
)
job(
    "json-dedup",
    "dedup --by customer",
    "SELECT * FROM {0} WHERE n IN (SELECT min(n) FROM {0} GROUP BY customer) ORDER BY n",
    SHOP_JSON,
    polars=lambda pl, t: t.unique("customer", keep="first", maintain_order=True),
)
job(
    "json-dedup-rows",
    "dedup",
    "SELECT DISTINCT * FROM {0} ORDER BY n",
    SHOP_JSON,
    polars=lambda pl, t: t.unique(keep="first", maintain_order=True),
)
job(
    "json-join",
    "join --by customer --input-order --columns n,price,city",
    "SELECT n, price, city FROM {0} AS l JOIN {1} AS r USING (customer) ORDER BY n",
    SHOP_JSON,
    data.CUSTOMERS,
)
job(
    "json-paths",
    "select --columns id,country=actor.geo.country,bytes=request.bytes --to csv",
    "SELECT id, actor.geo.country, request.bytes FROM {0}",
    data.NESTED,
    writes=CSV,
)
# The engines find the range of each column too, though only the counts are compared.
job(
    "describe",
    "describe {0} then select --columns values",
    f"SELECT unnest([{', '.join(f'c{name}' for name in SHOP.columns)}]) FROM (SELECT "
    + ", ".join(
        f"count({name}) * (min({name}) <= max({name}))::INT AS c{name}"
        for name in SHOP.columns
    )
    + " FROM {0})",
    polars=lambda pl, t: t.select(
        pl.concat_list(
            pl.col(name).count() * (pl.col(name).min() <= pl.col(name).max())
            for name in SHOP.columns
        ).explode()
    ),
)
