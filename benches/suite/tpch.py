"""The jobs of the chains group: queries of TPC-H on the tables that tpchgen-cli makes, from CSV and from Parquet."""

from collections.abc import Callable
from datetime import date
from typing import Any

from model import CSV, PARQUET, Job, Table

KEY, TEXT, MONEY, DATE = "BIGINT", "VARCHAR", "DECIMAL(15,2)", "DATE"


def columns(prefix: str, **kinds: str) -> dict[str, str]:
    return {f"{prefix}_{name}": kind for name, kind in kinds.items()}


def all_of(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


TABLES = {
    "lineitem": columns(
        "l",
        **all_of(KEY, "orderkey partkey suppkey linenumber quantity"),
        **all_of(MONEY, "extendedprice discount tax"),
        **all_of(TEXT, "returnflag linestatus"),
        **all_of(DATE, "shipdate commitdate receiptdate"),
        **all_of(TEXT, "shipinstruct shipmode comment"),
    ),
    "orders": columns(
        "o",
        **all_of(KEY, "orderkey custkey"),
        orderstatus=TEXT,
        totalprice=MONEY,
        orderdate=DATE,
        **all_of(TEXT, "orderpriority clerk"),
        shippriority=KEY,
        comment=TEXT,
    ),
    "customer": columns(
        "c",
        custkey=KEY,
        **all_of(TEXT, "name address"),
        nationkey=KEY,
        phone=TEXT,
        acctbal=MONEY,
        **all_of(TEXT, "mktsegment comment"),
    ),
    "part": columns(
        "p",
        partkey=KEY,
        **all_of(TEXT, "name mfgr brand type"),
        size=KEY,
        container=TEXT,
        retailprice=MONEY,
        comment=TEXT,
    ),
    "partsupp": columns(
        "ps", **all_of(KEY, "partkey suppkey availqty"), supplycost=MONEY, comment=TEXT
    ),
    "supplier": columns(
        "s",
        suppkey=KEY,
        **all_of(TEXT, "name address"),
        nationkey=KEY,
        phone=TEXT,
        acctbal=MONEY,
        comment=TEXT,
    ),
    "nation": columns("n", nationkey=KEY, name=TEXT, regionkey=KEY, comment=TEXT),
    "region": columns("r", regionkey=KEY, name=TEXT, comment=TEXT),
}

# The scale factor is the size in gigabytes, which is about that of all the tables as CSV.
RECIPES = {
    f"tpch-{table}.{kind}": f'"$(dirname "$PYTHON")/tpchgen-cli" {kind} --tables {table} --output-dir . '
    f'--scale-factor "$(awk "BEGIN {{print $N / 1e9}}")" >&2; cat {table}.{kind}'
    for table in TABLES
    for kind in ["csv", "parquet"]
}

REVENUE = "l_extendedprice * (1 - l_discount)"


def query(
    number: int, tables: str, chain: str, sql: str, polars: Callable[..., Any]
) -> list[Job]:
    """In `chain` and in `sql`, the name of a table in braces stands for that table."""
    places = {name: f"{{{index}}}" for index, name in enumerate(tables.split())}
    return [
        Job(
            f"q{number}-{kind}",
            [Table(f"tpch-{name}.{kind}", form, TABLES[name]) for name in places],
            chain.format(**places) + " --to csv",
            sql.format(**places),
            polars,
            writes=CSV,
        )
        for kind, form in [("csv", CSV), ("parquet", PARQUET)]
    ]


def revenue(pl: Any) -> Any:
    """Polars rounds a product of decimals to the scale of its factors, so these are floats."""
    return pl.col("l_extendedprice").cast(pl.Float64) * (
        1 - pl.col("l_discount").cast(pl.Float64)
    )


def during(pl: Any, column: str, start: date, end: date) -> Any:
    return pl.col(column).is_between(start, end, closed="left")


def on(left: Any, right: Any, left_key: Any, right_key: Any, how: str = "inner") -> Any:
    return left.join(right, left_on=left_key, right_on=right_key, how=how)


def polars_3(pl: Any, customer: Any, orders: Any, lineitem: Any) -> Any:
    day = date(1995, 3, 15)
    building = customer.filter(pl.col("c_mktsegment") == "BUILDING")
    orders = on(
        orders.filter(pl.col("o_orderdate") < day), building, "o_custkey", "c_custkey"
    )
    lines = on(
        lineitem.filter(pl.col("l_shipdate") > day), orders, "l_orderkey", "o_orderkey"
    )
    sums = lines.group_by("l_orderkey", "o_orderdate", "o_shippriority").agg(
        r=revenue(pl).sum()
    )
    return sums.sort("r", "o_orderdate", descending=[True, False]).head(10)


def polars_4(pl: Any, orders: Any, lineitem: Any) -> Any:
    orders = orders.filter(
        during(pl, "o_orderdate", date(1993, 7, 1), date(1993, 10, 1))
    )
    late = lineitem.filter(pl.col("l_commitdate") < pl.col("l_receiptdate"))
    orders = on(orders, late, "o_orderkey", "l_orderkey", "semi")
    return orders.group_by("o_orderpriority").len().sort("o_orderpriority")


def polars_5(pl: Any, *tables: Any) -> Any:
    region, nation, customer, orders, lineitem, supplier = tables
    rows = on(
        nation, region.filter(pl.col("r_name") == "ASIA"), "n_regionkey", "r_regionkey"
    )
    rows = on(customer, rows, "c_nationkey", "n_nationkey")
    orders = orders.filter(
        during(pl, "o_orderdate", date(1994, 1, 1), date(1995, 1, 1))
    )
    rows = on(
        lineitem, on(orders, rows, "o_custkey", "c_custkey"), "l_orderkey", "o_orderkey"
    )
    rows = on(
        rows, supplier, ["l_suppkey", "c_nationkey"], ["s_suppkey", "s_nationkey"]
    )
    return rows.group_by("n_name").agg(r=revenue(pl).sum()).sort("r", descending=True)


def polars_9(pl: Any, *tables: Any) -> Any:
    lineitem, part, partsupp, supplier, nation, orders = tables
    green = part.filter(pl.col("p_name").str.contains("green"))
    rows = on(lineitem, green, "l_partkey", "p_partkey")
    rows = on(rows, partsupp, ["l_partkey", "l_suppkey"], ["ps_partkey", "ps_suppkey"])
    rows = on(
        on(rows, supplier, "l_suppkey", "s_suppkey"),
        nation,
        "s_nationkey",
        "n_nationkey",
    )
    rows = on(rows, orders, "l_orderkey", "o_orderkey")
    profit = revenue(pl) - pl.col("ps_supplycost").cast(pl.Float64) * pl.col(
        "l_quantity"
    ).cast(pl.Float64)
    sums = rows.group_by("n_name", year=pl.col("o_orderdate").dt.year()).agg(
        p=profit.sum()
    )
    return sums.sort("n_name", "year", descending=[False, True])


def polars_10(pl: Any, lineitem: Any, orders: Any, customer: Any, nation: Any) -> Any:
    orders = orders.filter(
        during(pl, "o_orderdate", date(1993, 10, 1), date(1994, 1, 1))
    )
    rows = on(
        lineitem.filter(pl.col("l_returnflag") == "R"),
        orders,
        "l_orderkey",
        "o_orderkey",
    )
    rows = on(
        on(rows, customer, "o_custkey", "c_custkey"),
        nation,
        "c_nationkey",
        "n_nationkey",
    )
    keys = [
        "o_custkey",
        "c_name",
        "c_acctbal",
        "n_name",
        "c_address",
        "c_phone",
        "c_comment",
    ]
    return (
        rows.group_by(keys).agg(r=revenue(pl).sum()).sort("r", descending=True).head(20)
    )


def polars_12(pl: Any, orders: Any, lineitem: Any) -> Any:
    lines = lineitem.filter(
        pl.col("l_shipmode").is_in(["MAIL", "SHIP"]),
        pl.col("l_commitdate") < pl.col("l_receiptdate"),
        pl.col("l_shipdate") < pl.col("l_commitdate"),
        during(pl, "l_receiptdate", date(1994, 1, 1), date(1995, 1, 1)),
    )
    urgent = pl.col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    groups = on(orders, lines, "o_orderkey", "l_orderkey").group_by("l_shipmode")
    return groups.agg(high=urgent.sum(), low=(~urgent).sum()).sort("l_shipmode")


def polars_13(pl: Any, customer: Any, orders: Any) -> Any:
    orders = orders.filter(~pl.col("o_comment").str.contains("special.*requests"))
    rows = on(customer, orders, "c_custkey", "o_custkey", "left")
    counts = rows.group_by("c_custkey").agg(n=pl.col("o_orderkey").count())
    return counts.group_by("n").len().sort("len", "n", descending=True)


def polars_14(pl: Any, lineitem: Any, part: Any) -> Any:
    lines = lineitem.filter(
        during(pl, "l_shipdate", date(1995, 9, 1), date(1995, 10, 1))
    )
    promoted = (
        pl.when(pl.col("p_type").str.starts_with("PROMO"))
        .then(revenue(pl))
        .otherwise(0)
    )
    share = 100 * promoted.sum().cast(pl.Float64) / revenue(pl).sum().cast(pl.Float64)
    return on(lines, part, "l_partkey", "p_partkey").select(share)


def polars_17(pl: Any, lineitem: Any, part: Any) -> Any:
    part = part.filter(
        pl.col("p_brand") == "Brand#23", pl.col("p_container") == "MED BOX"
    )
    lines = on(lineitem, part, "l_partkey", "p_partkey")
    means = lines.group_by("l_partkey").agg(
        m=pl.col("l_quantity").cast(pl.Float64).mean()
    )
    few = lines.join(means, on="l_partkey").filter(
        pl.col("l_quantity") < 0.2 * pl.col("m")
    )
    return few.select(pl.sum("l_extendedprice").cast(pl.Float64) / 7)


def polars_18(pl: Any, lineitem: Any, orders: Any, customer: Any) -> Any:
    sums = lineitem.group_by("l_orderkey").agg(q=pl.sum("l_quantity"))
    rows = on(sums.filter(pl.col("q") > 300), orders, "l_orderkey", "o_orderkey")
    rows = on(rows, customer, "o_custkey", "c_custkey")
    rows = rows.select(
        "c_name", "o_custkey", "l_orderkey", "o_orderdate", "o_totalprice", "q"
    )
    return rows.sort("o_totalprice", "o_orderdate", descending=[True, False]).head(100)


JOBS = [
    *query(
        3,
        "customer orders lineitem",
        "join {customer} {orders} --by c_custkey --right-by o_custkey "
        "then join {lineitem} --by o_orderkey --right-by l_orderkey "
        "then agg --where 'c_mktsegment = BUILDING and o_orderdate < 1995-03-15 and l_shipdate > 1995-03-15' "
        f"--let 'revenue = {REVENUE}' --by o_orderkey,o_orderdate,o_shippriority --sum revenue "
        "--order-by sum_revenue:desc,o_orderdate --top 10",
        f"SELECT l_orderkey, o_orderdate, o_shippriority, sum({REVENUE}) AS revenue "
        "FROM {lineitem} AS l JOIN {orders} AS o ON l_orderkey = o_orderkey JOIN {customer} AS c ON o_custkey = c_custkey "
        "WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15' "
        "GROUP BY 1, 2, 3 ORDER BY revenue DESC, o_orderdate LIMIT 10",
        polars_3,
    ),
    *query(
        4,
        "orders lineitem",
        "join {orders} {lineitem} --kind semi --by o_orderkey --right-by l_orderkey "
        "--where 'o_orderdate >= 1993-07-01 and o_orderdate < 1993-10-01' --right-where 'l_commitdate < l_receiptdate' "
        "then count --by o_orderpriority",
        "SELECT o_orderpriority, count(*) FROM {orders} AS o "
        "WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01' "
        "AND o_orderkey IN (SELECT l_orderkey FROM {lineitem} AS l WHERE l_commitdate < l_receiptdate) GROUP BY 1 ORDER BY 1",
        polars_4,
    ),
    *query(
        5,
        "region nation customer orders lineitem supplier",
        "join {region} {nation} --by r_regionkey --right-by n_regionkey --where 'r_name = ASIA' "
        "then join {customer} --by n_nationkey --right-by c_nationkey "
        "then join {orders} --by c_custkey --right-by o_custkey "
        "--right-where 'o_orderdate >= 1994-01-01 and o_orderdate < 1995-01-01' "
        "then join {lineitem} --by o_orderkey --right-by l_orderkey "
        "then join {supplier} --by l_suppkey,n_nationkey --right-by s_suppkey,s_nationkey "
        f"then agg --let 'revenue = {REVENUE}' --by n_name --sum revenue then sort --by sum_revenue:desc",
        f"SELECT n_name, sum({REVENUE}) AS revenue "
        "FROM {lineitem} AS l JOIN {orders} AS o ON l_orderkey = o_orderkey JOIN {customer} AS c ON o_custkey = c_custkey "
        "JOIN {supplier} AS s ON l_suppkey = s_suppkey AND c_nationkey = s_nationkey "
        "JOIN {nation} AS n ON c_nationkey = n_nationkey JOIN {region} AS r ON n_regionkey = r_regionkey "
        "WHERE r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01' "
        "GROUP BY 1 ORDER BY revenue DESC",
        polars_5,
    ),
    *query(
        9,
        "lineitem part partsupp supplier nation orders",
        "join {lineitem} {part} --by l_partkey --right-by p_partkey --right-where 'p_name ~ green' "
        "then join {partsupp} --by l_partkey,l_suppkey --right-by ps_partkey,ps_suppkey "
        "then join {supplier} --by l_suppkey --right-by s_suppkey "
        "then join {nation} --by s_nationkey --right-by n_nationkey "
        "then join {orders} --by l_orderkey --right-by o_orderkey "
        f"then agg --let 'profit = {REVENUE} - ps_supplycost * l_quantity' --by n_name,o_orderdate:year:desc --sum profit",
        f"SELECT n_name, year(o_orderdate) AS y, sum({REVENUE} - ps_supplycost * l_quantity) "
        "FROM {lineitem} AS l JOIN {part} AS p ON l_partkey = p_partkey "
        "JOIN {partsupp} AS ps ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey "
        "JOIN {supplier} AS s ON l_suppkey = s_suppkey JOIN {nation} AS n ON s_nationkey = n_nationkey "
        "JOIN {orders} AS o ON l_orderkey = o_orderkey WHERE p_name LIKE '%green%' GROUP BY 1, 2 ORDER BY 1, 2 DESC",
        polars_9,
    ),
    *query(
        10,
        "lineitem orders customer nation",
        "join {lineitem} {orders} --by l_orderkey --right-by o_orderkey "
        "then join {customer} --by o_custkey --right-by c_custkey "
        "then join {nation} --by c_nationkey --right-by n_nationkey "
        "then agg --where 'l_returnflag = R and o_orderdate >= 1993-10-01 and o_orderdate < 1994-01-01' "
        f"--let 'revenue = {REVENUE}' --by o_custkey,c_name,c_acctbal,n_name,c_address,c_phone,c_comment "
        "--sum revenue --top 20",
        f"SELECT o_custkey, c_name, c_acctbal, n_name, c_address, c_phone, c_comment, sum({REVENUE}) AS revenue "
        "FROM {lineitem} AS l JOIN {orders} AS o ON l_orderkey = o_orderkey JOIN {customer} AS c ON o_custkey = c_custkey "
        "JOIN {nation} AS n ON c_nationkey = n_nationkey "
        "WHERE l_returnflag = 'R' AND o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01' "
        "GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY revenue DESC LIMIT 20",
        polars_10,
    ),
    *query(
        12,
        "orders lineitem",
        "join {orders} {lineitem} --by o_orderkey --right-by l_orderkey "
        "then agg --where 'l_shipmode in (MAIL, SHIP) and l_commitdate < l_receiptdate and l_shipdate < l_commitdate "
        "and l_receiptdate >= 1994-01-01 and l_receiptdate < 1995-01-01' "
        "--let 'high = if(o_orderpriority in (1-URGENT, 2-HIGH), 1, 0)' --let 'low = 1 - high' "
        "--by l_shipmode --sum high --sum low",
        "SELECT l_shipmode, sum(if(o_orderpriority IN ('1-URGENT', '2-HIGH'), 1, 0)), "
        "sum(if(o_orderpriority IN ('1-URGENT', '2-HIGH'), 0, 1)) "
        "FROM {orders} AS o JOIN {lineitem} AS l ON o_orderkey = l_orderkey "
        "WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate "
        "AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01' GROUP BY 1 ORDER BY 1",
        polars_12,
    ),
    *query(
        13,
        "customer orders",
        "join {customer} {orders} --kind left --by c_custkey --right-by o_custkey "
        "--right-where 'o_comment !~ special.*requests' "
        "then agg --let 'orders = if(o_orderkey is null, 0, 1)' --by c_custkey --sum orders "
        "then count --by sum_orders --order-by count:desc,sum_orders:desc",
        "SELECT n, count(*) AS customers FROM (SELECT c_custkey, count(o_orderkey) AS n FROM {customer} AS c LEFT JOIN "
        "(SELECT o_custkey, o_orderkey FROM {orders} WHERE o_comment NOT LIKE '%special%requests%') AS o "
        "ON c_custkey = o_custkey GROUP BY 1) GROUP BY 1 ORDER BY customers DESC, n DESC",
        polars_13,
    ),
    *query(
        14,
        "lineitem part",
        "join {lineitem} {part} --by l_partkey --right-by p_partkey "
        "--where 'l_shipdate >= 1995-09-01 and l_shipdate < 1995-10-01' "
        f"then agg --let 'revenue = {REVENUE}' --let 'promoted = if(p_type ~ ^PROMO, revenue, 0)' "
        "--sum promoted --sum revenue then select --let 'share = round(100 * sum_promoted / sum_revenue, 12)' --columns share",
        f"SELECT 100 * sum(if(p_type LIKE 'PROMO%', {REVENUE}, 0))::DOUBLE / sum({REVENUE})::DOUBLE "
        "FROM {lineitem} AS l JOIN {part} AS p ON l_partkey = p_partkey "
        "WHERE l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01'",
        polars_14,
    ),
    *query(
        17,
        "lineitem part",
        "join {lineitem} {part} --by l_partkey --right-by p_partkey "
        "--right-where \"p_brand = 'Brand#23' and p_container = 'MED BOX'\" "
        "then agg --by l_partkey --mean l_quantity then join {lineitem} --by l_partkey "
        "then agg --where 'l_quantity < 0.2 * mean_l_quantity' --sum l_extendedprice "
        "then select --let 'yearly = round(sum_l_extendedprice / 7, 9)' --columns yearly",
        "WITH lines AS (SELECT l_partkey, l_quantity, l_extendedprice FROM {lineitem} AS l JOIN {part} AS p "
        "ON l_partkey = p_partkey WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX') "
        "SELECT sum(l_extendedprice)::DOUBLE / 7 FROM lines JOIN "
        "(SELECT l_partkey AS k, avg(l_quantity) AS m FROM lines GROUP BY 1) AS means ON l_partkey = k "
        "WHERE l_quantity < 0.2 * m",
        polars_17,
    ),
    *query(
        18,
        "lineitem orders customer",
        "agg {lineitem} --by l_orderkey --sum l_quantity --having 'sum_l_quantity > 300' "
        "then join {orders} --by l_orderkey --right-by o_orderkey "
        "then join {customer} --by o_custkey --right-by c_custkey "
        "then sort --by o_totalprice:num:desc,o_orderdate --limit 100 "
        "--columns c_name,o_custkey,l_orderkey,o_orderdate,o_totalprice,sum_l_quantity",
        "SELECT c_name, o_custkey, l_orderkey, o_orderdate, o_totalprice, q FROM {customer} AS c JOIN "
        "(SELECT * FROM {orders} AS o JOIN (SELECT l_orderkey, sum(l_quantity) AS q FROM {lineitem} GROUP BY 1 HAVING q > 300) "
        "AS l ON l_orderkey = o_orderkey) AS large ON o_custkey = c_custkey ORDER BY o_totalprice DESC, o_orderdate LIMIT 100",
        polars_18,
    ),
]
