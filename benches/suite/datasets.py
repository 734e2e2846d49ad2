"""Generates the tables of the wide group with DuckDB.

    datasets.py NAME SIZE OUTPUT

Every cell is a function of its row's number, `i`, and of seeds, so a name and a size always give the same bytes.
"""

import importlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dialects import duckdb_options
from model import CSV, JSONL, PARQUET, Columns, Format, Table

# Each random function takes a seed first and a row's number last. `pick` gives a number from 0 to n - 1. Calls with
# different seeds are independent, but `word` and `prose` also use the seed after their own.
MACROS = """
CREATE MACRO pick(seed, n, i) AS (hash(i + (seed::BIGINT << 40)) % n::UBIGINT)::BIGINT;
CREATE MACRO one_of(seed, choices, i) AS choices[1 + pick(seed, len(choices), i)];
CREATE MACRO fraction(seed, i) AS pick(seed, 1::BIGINT << 53, i) / (1::BIGINT << 53);
CREATE MACRO cents(n) AS n::DECIMAL(15, 0) * 0.01;
CREATE MACRO label(prefix, n, digits) AS prefix || lpad(n::VARCHAR, digits, '0');
CREATE MACRO moment(seed, i) AS
    strftime(TIMESTAMP '2025-01-01' + to_seconds(pick(seed, 730 * 86400, i)), '%Y-%m-%dT%H:%M:%SZ');
SET VARIABLE vocabulary = (
    SELECT list(
        left(translate(hash(w + 1)::VARCHAR, '0123456789', 'etaoinsrld'), 2 + w % 8)
            || CASE WHEN w % 97 = 96 THEN 'é' WHEN w % 13 = 12 THEN ',' ELSE '' END
        ORDER BY w)
    FROM range(16384) AS t(w));
-- The random shift makes the first words of the vocabulary far more common than the last, as in a language.
CREATE MACRO word(seed, i) AS getvariable('vocabulary')[1 + (pick(seed, 16384, i) >> pick(seed + 1, 12, i))];
CREATE MACRO prose(seed, words, i) AS
    array_to_string(list_transform(range(words), lambda w: word(seed, i * 1024 + w)), ' ');
"""


@dataclass(frozen=True)
class Dataset(Table):
    # This SQL gives the number of rows. In it, `fitting(B)` is how many rows of B bytes make the size asked for.
    rows: str
    # This SQL gives the value of each column.
    values: Mapping[str, str]


DATASETS: dict[str, Dataset] = {}


def dataset(
    name: str, form: Format, rows: str, /, **columns: tuple[str | Columns, str]
) -> Dataset:
    """Registers a table. Each column is the type that the engines read it as, and the SQL of its value."""
    types = {column: kind for column, (kind, _) in columns.items()}
    values = {column: value for column, (_, value) in columns.items()}
    return variant(Dataset(name, form, types, rows, values), name, form)


def variant(table: Dataset, name: str, form: Format) -> Dataset:
    """Registers the same rows in another format. A name that ends in .gz or .zst is compressed."""
    DATASETS[name] = replace(table, name=name, format=form)
    return DATASETS[name]


TEXT, INT, LONG, FLOAT = "VARCHAR", "INTEGER", "BIGINT", "DOUBLE"
MONEY, DATE, TIME = "DECIMAL(15,2)", "DATE", "TIMESTAMP"
# The engines do not keep the input's order, so they sort by this column where millrace's result has that order.
ROW_NUMBER = (INT, "i + 1")

# This is the shape of db-benchmark's group-by table, with 100 and 100,000 values in a key at any size.
GROUPS = dataset(
    "groups.csv",
    CSV,
    "fitting(51)",
    id1=(TEXT, "label('id', 1 + pick(1, 100, i), 3)"),
    id2=(TEXT, "label('id', 1 + pick(2, 100, i), 3)"),
    id3=(TEXT, "label('id', 1 + pick(3, 100000, i), 10)"),
    id4=(INT, "1 + pick(4, 100, i)"),
    id5=(INT, "1 + pick(5, 100, i)"),
    id6=(INT, "1 + pick(6, 100000, i)"),
    v1=(INT, "1 + pick(7, 5, i)"),
    v2=(INT, "1 + pick(8, 15, i)"),
    v3=(FLOAT, "pick(9, 100000000, i) / 1e6"),
)

# These are the shapes of db-benchmark's join tables. A tenth of the keys on each side have no match on the other.
FACT_ROWS, MEDIUM_ROWS = "fitting(54)", "fitting(54000)"


def join_table(
    name: str, rows: str, keys: list[str], **rest: tuple[str, str]
) -> Dataset:
    """The keys are id1 to id3 as numbers, and again id4 to id6 as text."""
    numbers = {f"id{k}": (INT, key) for k, key in enumerate(keys, 1)}
    texts = {f"id{k}": (TEXT, f"'id' || ({key})") for k, key in enumerate(keys, 4)}
    return dataset(name, CSV, rows, **numbers, **texts, **rest)


def each_once(rows: str) -> str:
    """Multiplying by a prime that is larger than the number of rows gives each key once, out of order."""
    return f"{rows} // 10 + i * 2147483659 % {rows}"


V2 = (FLOAT, "pick(14, 100000000, i) / 1e6")
FACTS = join_table(
    "facts.csv",
    FACT_ROWS,
    ["pick(10, 100, i)", f"pick(11, {MEDIUM_ROWS}, i)", f"pick(12, {FACT_ROWS}, i)"],
    v1=(FLOAT, "pick(13, 100000000, i) / 1e6"),
    n=ROW_NUMBER,
)
SMALL = join_table("small.csv", "100", [each_once("100")], v2=V2)
MEDIUM = join_table(
    "medium.csv", MEDIUM_ROWS, ["pick(15, 100, i)", each_once(MEDIUM_ROWS)], v2=V2
)
BIG = join_table(
    "big.csv",
    FACT_ROWS,
    ["pick(15, 100, i)", f"pick(16, {MEDIUM_ROWS}, i)", each_once(FACT_ROWS)],
    v2=V2,
)
WANTED = dataset(
    "wanted.csv", CSV, "5000", id6=(TEXT, f"'id' || pick(17, {FACT_ROWS}, i)")
)

# These have the columns of TPC-H and about its ranges of values. Each 7 orders have 1 to 7 lines, 28 in all.
LINES = [(order, line + 1) for order in range(7) for line in range(order + 1)]
ORDER = f"(i // 28 * 7 + {[order for order, _ in LINES]}[1 + i % 28])"
ORDER_KEY = "{0} // 8 * 32 + {0} % 8 + 1"
ORDER_DATE = "DATE '1992-01-01' + pick(20, 2406, {0})::INTEGER"
SHIPPED = f"{ORDER_DATE.format(ORDER)} + 1 + pick(21, 121, i)::INTEGER"
RECEIVED = f"{SHIPPED} + 1 + pick(22, 30, i)::INTEGER"
LINEITEM = dataset(
    "lineitem.csv",
    CSV,
    "28 * fitting(28 * 124)",
    l_orderkey=(LONG, ORDER_KEY.format(ORDER)),
    l_partkey=(INT, "1 + pick(23, fitting(30 * 124), i)"),
    l_suppkey=(INT, "1 + pick(24, fitting(600 * 124), i)"),
    l_linenumber=(INT, f"{[line for _, line in LINES]}[1 + i % 28]"),
    l_quantity=(INT, "1 + pick(25, 50, i)"),
    l_extendedprice=(
        MONEY,
        "cents((1 + pick(25, 50, i)) * (90000 + pick(26, 120000, i)))",
    ),
    l_discount=(MONEY, "cents(pick(27, 11, i))"),
    l_tax=(MONEY, "cents(pick(28, 9, i))"),
    l_returnflag=(
        TEXT,
        f"if({RECEIVED} > DATE '1995-06-17', 'N', one_of(29, ['R', 'A'], i))",
    ),
    l_linestatus=(TEXT, f"if({SHIPPED} > DATE '1995-06-17', 'O', 'F')"),
    l_shipdate=(DATE, SHIPPED),
    l_commitdate=(DATE, f"{ORDER_DATE.format(ORDER)} + 30 + pick(30, 61, i)::INTEGER"),
    l_receiptdate=(DATE, RECEIVED),
    l_shipinstruct=(
        TEXT,
        "one_of(31, ['DELIVER IN PERSON', 'COLLECT COD', 'NONE', 'TAKE BACK RETURN'], i)",
    ),
    l_shipmode=(
        TEXT,
        "one_of(32, ['REG AIR', 'AIR', 'RAIL', 'SHIP', 'TRUCK', 'MAIL', 'FOB'], i)",
    ),
    l_comment=(TEXT, "prose(33, 2 + pick(35, 5, i), i)"),
)
ORDERS = dataset(
    "orders.csv",
    CSV,
    "7 * fitting(28 * 124)",
    o_orderkey=(LONG, ORDER_KEY.format("i")),
    o_custkey=(INT, "1 + pick(36, fitting(40 * 124), i)"),
    o_orderstatus=(TEXT, "one_of(37, ['O', 'F', 'O', 'F', 'P'], i)"),
    o_totalprice=(MONEY, "cents(85000 + pick(38, 50000000, i))"),
    o_orderdate=(DATE, ORDER_DATE.format("i")),
    o_orderpriority=(
        TEXT,
        "one_of(39, ['1-URGENT', '2-HIGH', '3-MEDIUM', '4-NOT SPECIFIED', '5-LOW'], i)",
    ),
    o_clerk=(TEXT, "label('Clerk#', 1 + pick(40, 1000, i), 9)"),
    o_shippriority=(INT, "0"),
    o_comment=(TEXT, "prose(41, 3 + pick(43, 10, i), i)"),
)
LINEITEM_PARQUET = variant(LINEITEM, "lineitem.parquet", PARQUET)
ORDERS_PARQUET = variant(ORDERS, "orders.parquet", PARQUET)

FLOATS = dataset(
    "floats.csv",
    CSV,
    "fitting(66)",
    sensor=(TEXT, "label('s', pick(50, 1000, i), 3)"),
    x=(FLOAT, "fraction(51, i)"),
    y=(FLOAT, "fraction(52, i) * 1000 - 200"),
    z=(
        FLOAT,
        "printf('%.16e', (fraction(53, i) - 0.2) * pow(10, pick(54, 25, i) - 12))",
    ),
)

# There are about 0.63 visitors to a row, which is 10 million of them in 1 GB.
VISITS = dataset(
    "visits.csv",
    CSV,
    "fitting(62)",
    n=ROW_NUMBER,
    seen=(TIME, "moment(60, i)"),
    visitor=(
        TEXT,
        "printf('%012x', pick(62, 1::BIGINT << 48, pick(61, fitting(62), i)))",
    ),
    page=(TEXT, "'/articles/' || (pick(63, 1000000, i) >> pick(64, 16, i))"),
    millis=(INT, "pick(65, 20000, i) >> pick(66, 8, i)"),
)

# The quoted cells hold separators, doubled quotes and line ends. One amount in twenty is missing.
QUOTED = dataset(
    "quoted.csv",
    CSV,
    "fitting(112)",
    n=ROW_NUMBER,
    name=(TEXT, "word(70, i) || ', ' || word(72, i)"),
    city=(
        TEXT,
        "label('Town ', pick(74, 100, i), 2) || label(', County ', pick(75, 20, i), 2)",
    ),
    note=(
        TEXT,
        """prose(76, 3 + pick(78, 12, i), i) || one_of(79, ['.', ', too', ' "so"', chr(10) || 'PS'], i)""",
    ),
    amount=(f"{MONEY}?", "if(pick(80, 20, i) > 0, cents(pick(81, 100000, i)), NULL)"),
)


def survey_column(c: int) -> tuple[str, str]:
    return [
        (TEXT, f"label('k', pick({1000 + c}, 100, i), 2)"),
        (INT, f"pick({1000 + c}, 10000, i)"),
        (FLOAT, f"pick({1000 + c}, 100000, i) / 100"),
    ][c % 3]


SURVEY = dataset(
    "200-columns.csv",
    CSV,
    "fitting(1045)",
    **{f"c{c}": survey_column(c) for c in range(1, 201)},
)

# The engines are told only of the nested fields that the jobs use, and are free to skip the others.
NESTED = dataset(
    "nested.jsonl",
    JSONL,
    "fitting(265)",
    id=ROW_NUMBER,
    seen=(TEXT, "moment(90, i)"),
    actor=(
        {"id": INT, "geo": {"country": TEXT}},
        """{id: pick(91, 100000, i), name: word(92, i),
            geo: {lat: pick(94, 180000, i) / 1000, city: word(95, i), country: label('C', pick(97, 200, i), 3)}}""",
    ),
    request=(
        {"bytes": INT},
        """{tags: list_transform(range(pick(98, 4, i)), lambda t: word(99, i * 4 + t)),
            query: prose(101, 2 + pick(103, 10, i), i), bytes: pick(104, 100000, i),
            referrer: if(pick(105, 3, i) = 0, NULL, 'https://example.com/' || pick(106, 9999, i))}""",
    ),
)

# A quarter of the documents take the text of a random row, so about a fifth are duplicates.
ORIGINAL = "if(pick(110, 4, i) = 0, pick(111, fitting(2400), i), i)"
DOCUMENTS = dataset(
    "documents.jsonl",
    JSONL,
    "fitting(2400)",
    id=ROW_NUMBER,
    url=(TEXT, "'https://example.com/' || pick(112, 1000000000, i)"),
    text=(
        TEXT,
        f"""'"' || prose(113, 6, {ORIGINAL}) || '"' || chr(10)
            || prose(115, 100 + pick(117, 560, {ORIGINAL}), {ORIGINAL})""",
    ),
)
# A recipe in inputs.py cuts the documents into this folder of eight files.
ZSTD_DOCUMENTS = Table("documents-zstd", JSONL, DOCUMENTS.columns)

# The same documents, each with a few words of its own at either end, so that the duplicates are only near ones.
NEAR_DOCUMENTS = dataset(
    "near-documents.jsonl",
    JSONL,
    "fitting(2570)",
    id=ROW_NUMBER,
    text=(
        TEXT,
        f"""prose(120, pick(122, 6, i), i) || chr(10) || {DOCUMENTS.values["text"]}
            || chr(10) || prose(123, pick(125, 6, i), i)""",
    ),
)

EXPORT_ROWS = "fitting(100)"


def export(name: str, key: str, edited: str) -> Dataset:
    """Each cell follows from the row's `key`, but for the rows that are `edited`."""
    return dataset(
        name,
        CSV,
        EXPORT_ROWS,
        id=(LONG, key),
        email=(TEXT, f"'user' || pick(130, 1000000000, {key}) || '@example.com'"),
        plan=(TEXT, f"one_of(131, ['free', 'basic', 'team', 'enterprise'], {key})"),
        joined=(TEXT, f"moment(132, {key})"),
        page=(TEXT, f"'/articles/' || pick(133, 1000000, {key})"),
        city=(TEXT, f"label('city-', pick(134, 5000, {key}), 6)"),
        logins=(INT, f"pick(135, 5000, {key}) + ({edited})::INTEGER"),
        balance=(
            MONEY,
            f"cents(pick(136, 1000000, {key}) + 100 * ({edited})::INTEGER)",
        ),
    )


# The two are in different orders, and neither is sorted. Of a hundred rows, one is removed, one added and two changed.
OLD = export("old.csv", f"(i * 2147483647 % {EXPORT_ROWS})", "false")
NEW = export(
    "new.csv",
    f"(i * 1000000007 % {EXPORT_ROWS} + {EXPORT_ROWS} // 100)",
    "pick(137, 50, i) = 0",
)


# A name with "pyarrow" is written by that, one with "zstd" has that codec, and all else is as each writer's defaults have it.
TRIPS = dataset(
    "trips.pyarrow.parquet",
    PARQUET,
    "fitting(100)",
    id=(LONG, "i + 1"),
    pickup=(TIME, "TIMESTAMP '2025-01-01' + to_seconds(2 * i + pick(140, 900, i))"),
    zone=(INT, "(pick(141, 264, i) >> pick(142, 3, i))::INTEGER"),
    passengers=(INT + "?", "nullif(pick(143, 7, i), 6)::INTEGER"),
    payment=(
        TEXT,
        "one_of(144, ['card', 'card', 'card', 'cash', 'app', 'voucher'], i)",
    ),
    distance=(FLOAT, "pick(145, 3000, i) / 100"),
    fare=(FLOAT, "(250 + (pick(146, 16000, i) >> pick(147, 4, i))) / 100"),
    tip=(
        FLOAT + "?",
        "CASE WHEN pick(148, 10, i) > 0 THEN pick(149, 2000, i) / 100 END",
    ),
    latitude=(FLOAT, "40.5 + fraction(150, i) / 2"),
)
TRIPS_BY_DUCKDB = variant(TRIPS, "trips.parquet", PARQUET)
TRIPS_CSV = variant(TRIPS, "trips.csv", CSV)
SMALL_FILES = variant(TRIPS, "trips.pyarrow.files", PARQUET)
ZONES = dataset(
    "zones.parquet",
    PARQUET,
    "264",
    zone=(INT, "i::INTEGER"),
    borough=(TEXT, "label('borough-', pick(151, 6, i), 1)"),
)
LOGS = dataset(
    "logs.pyarrow.zstd.parquet",
    PARQUET,
    "fitting(200)",
    id=(LONG, "i + 1"),
    client=(TEXT, "label('client-', pick(152, 2000000, i) >> pick(153, 8, i), 7)"),
    url=(
        TEXT,
        "'https://example.com/articles/' || md5((pick(154, 1000000, i) >> pick(155, 18, i))::VARCHAR)",
    ),
    status=(INT, "one_of(156, [200, 200, 200, 200, 200, 304, 404, 500], i)"),
    bytes=(LONG, "pick(157, 1000000, i) >> pick(158, 10, i)"),
    agent=(
        TEXT,
        """'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML like Gecko) '
        || one_of(159, ['Chrome/', 'Chrome/', 'Safari/', 'Firefox/', 'searchbot/'], i)
        || (pick(160, 400, i) >> pick(161, 6, i))""",
    ),
)
LOGS_JSON = variant(LOGS, "logs.jsonl", JSONL)
CORPUS = variant(DOCUMENTS, "documents.zstd.parquet", PARQUET)
# No two payments have the same time, nor two rates, so that the engines agree on their order.
PAYMENT_ROWS, RATE_ROWS = "fitting(72)", "fitting(720)"
PAYMENTS = dataset(
    "payments.csv",
    CSV,
    PAYMENT_ROWS,
    id=(LONG, "i + 1"),
    account=(TEXT, "label('account-', pick(170, 200000, i), 6)"),
    paid=(
        TIME,
        f"TIMESTAMP '2025-01-01' + to_seconds(3 * (i * 2147483659 % {PAYMENT_ROWS}))",
    ),
    shop=(INT, "pick(171, 1000, i)::INTEGER"),
    amount=(MONEY, "cents(pick(172, 100000, i) >> pick(173, 6, i))"),
    note=(
        TEXT,
        "one_of(174, ['groceries', 'fuel and parking', 'books', 'dinner for two', 'monthly subscription'], i)",
    ),
)
RATES = dataset(
    "rates.csv",
    CSV,
    RATE_ROWS,
    shop=(INT, "pick(175, 1000, i)::INTEGER"),
    since=(
        TIME,
        f"TIMESTAMP '2025-01-01' + to_seconds(30 * (i * 2147483659 % {RATE_ROWS}))",
    ),
    rate=(MONEY, "cents(pick(176, 900, i))"),
)
PAYMENTS_PARQUET = variant(PAYMENTS, "payments.pyarrow.parquet", PARQUET)
RATES_PARQUET = variant(RATES, "rates.pyarrow.parquet", PARQUET)
EMBEDDINGS = dataset(
    "embeddings.pyarrow.parquet",
    PARQUET,
    "fitting(6200)",
    id=(LONG, "i + 1"),
    score=(FLOAT, "fraction(162, i)"),
    vector=(
        "FLOAT[]",
        "list_transform(range(768), lambda d: (fraction(163, i * 768 + d) - 0.5)::FLOAT)",
    ),
)


def shop(name: str, row_bytes: int, script: str) -> Dataset:
    """The table of the sweep group. `script` is SQL that rewrites the text in its braces."""
    rows = f"fitting({row_bytes})"
    capital = "upper(left({0}, 1)) || substr({0}, 2)".format
    product = (
        f"{capital('word(183, pick(182, 100000, i))')} || '-' || pick(182, 100000, i)"
    )
    return dataset(
        name,
        CSV,
        rows,
        n=ROW_NUMBER,
        sold=(TIME, "TIMESTAMP '2025-01-01' + to_seconds(pick(180, 730 * 86400, i))"),
        shipped=(TIME, "TIMESTAMP '2027-01-01' + to_seconds(pick(179, 86400, i))"),
        category=(
            TEXT,
            script.format(
                "one_of(181, ['Tools', 'Garden', 'Toys', 'Books', 'Sport'], i) || one_of(199, ['', ' A', ' B', ' C'], i)"
            ),
        ),
        product=(TEXT, script.format(f"replace({product}, ',', '')")),
        customer=(TEXT, f"label('c', pick(185, {rows} // 3, i), 9)"),
        quantity=(INT, "1 + pick(186, 10, i)"),
        price=(MONEY, "cents(1 + pick(187, 100000, i))"),
        discount=(f"{INT}?", "if(pick(188, 3, i) = 0, pick(189, 30, i), NULL)"),
        weight=(FLOAT, "0.001 + fraction(190, i)"),
        url=(
            TEXT,
            "'https://s' || pick(191, 500, i) || '.example.com/item/' || pick(192, 9999, i) || '?id=' || pick(193, 999999, i)",
        ),
        note=(TEXT, script.format(capital("prose(194, 2 + pick(196, 10, i), i)"))),
    )


TSV = Format("delimited", "\t", header=True)
SHOP = shop("shop.csv", 185, "{}")
RUSSIAN_SHOP = shop(
    "shop-ru.csv",
    230,
    "translate({}, 'etaoinsrldETAOINSRLD', 'етаоинсрлдЕТАОИНСРЛД')",
)
SHOP_TSV = variant(SHOP, "shop.tsv", TSV)
SHOP_JSON = variant(replace(SHOP, rows="fitting(310)"), "shop.jsonl", JSONL)
CUSTOMERS = dataset(
    "customers.csv",
    CSV,
    "fitting(185) // 3",
    customer=(TEXT, f"label('c', {each_once('(fitting(185) // 3)')}, 9)"),
    city=(TEXT, "label('city-', pick(197, 3000, i), 4)"),
    about=(TEXT, "prose(200, 12, i)"),
)
AISLES = dataset(
    "aisles.csv",
    CSV,
    "20",
    category=(
        TEXT,
        "['Tools', 'Garden', 'Toys', 'Books', 'Sport'][1 + i % 5] || ['', ' A', ' B', ' C'][1 + i // 5]",
    ),
    aisle=(INT, "i"),
)
# About a third of the rows repeat an earlier one.
REPEATED = "pick(202, fitting(60), i)"
REPEATS = dataset(
    "repeats.csv",
    CSV,
    "fitting(60)",
    customer=(TEXT, f"label('c', pick(203, 1000000, {REPEATED}), 9)"),
    product=(TEXT, f"word(204, {REPEATED})"),
    note=(TEXT, f"prose(206, 7, {REPEATED})"),
)
# A recipe in inputs.py gives the records of the shop several sets of members, in several orders.
SHAPES = Table("shapes.jsonl", JSONL, {"category": TEXT, "price": MONEY})


def write_with_pyarrow(rows: Any, name: str, output: str) -> None:
    """A name that ends in .files becomes a folder of a thousand, which is called `folder`."""
    write = importlib.import_module("pyarrow.parquet").write_table
    if not name.endswith(".files"):
        write(rows, output, compression="zstd" if ".zstd." in name else "snappy")
        return
    os.mkdir("folder")
    each = -(-len(rows) // 1000)
    for start in range(0, len(rows), each):
        write(rows.slice(start, each), f"folder/{start // each:04}.parquet")


def generate(table: Dataset, size: int, output: str) -> None:
    database = importlib.import_module("duckdb").connect()
    database.execute("SET enable_progress_bar=false")
    database.execute(
        f"CREATE MACRO fitting(bytes) AS greatest(1, {size}::BIGINT // bytes)"
    )
    database.execute(MACROS)
    values = ", ".join(f'{sql} AS "{name}"' for name, sql in table.values.items())
    options = duckdb_options(table.format, table.columns)
    for suffix, codec in [(".gz", "gzip"), (".zst", "zstd"), (".zstd.parquet", "zstd")]:
        if table.name.endswith(suffix):
            options += f", COMPRESSION {codec}"
    rows = f"SELECT {values} FROM range({table.rows}) AS t(i)"
    if ".pyarrow." in table.name:
        write_with_pyarrow(database.sql(rows).to_arrow_table(), table.name, output)
        return
    database.execute(f"COPY ({rows}) TO '{output}' ({options})")


if __name__ == "__main__":
    generate(DATASETS[sys.argv[1]], int(sys.argv[2]), sys.argv[3])
