"""The jobs of the sweep group that read plain lines: GNU sort's options, counts of lines and words, and access logs."""

from dataclasses import replace
from typing import Any

from datasets import TSV
from model import TABBED, Job, Table
from wide import grouped

EVENT = {"user": "VARCHAR", "amount": "BIGINT", "at": "BIGINT", "page": "VARCHAR"}
EVENTS = Table("events", TABBED, EVENT)
LINES = Table("tera", TABBED, {"line": "VARCHAR"})


def lines(name: str) -> list[Table]:
    return [replace(LINES, name=name)]


def gnu(name: str, table: str, options: str, sql: str = "") -> Job:
    """The engines run it too where one query gives the same order."""
    tables = [EVENTS] if table == "events" else lines(table)
    return Job(f"gnu-{name}", tables, f"sort {options}", sql, gnu=True)


def words(name: str, table: str, options: str, lower: bool, top: str = "") -> Job:
    order = "c DESC, w LIMIT 20" if top else "w"
    query = f"SELECT w, count(*) AS c FROM (SELECT {{}} AS w FROM {{{{0}}}}) GROUP BY w ORDER BY {order}"

    def polars(pl: Any, t: Any) -> Any:
        text = pl.col("line").str.to_lowercase() if lower else pl.col("line")
        counts = grouped(t.select(text.str.split(" ").explode()), "line", c=pl.len())
        return (
            counts.sort("c", "line", descending=[True, False]).head(20)
            if top
            else counts
        )

    return Job(
        f"words-{name}",
        lines(table),
        f"count --words {options} {top}",
        query.format(f"unnest(string_split({'lower' * lower}(line), ' '))"),
        polars,
        query.format(f"arrayJoin(splitByChar(' ', {'lowerUTF8' * lower}(line)))"),
    )


def of_lines(name: str, table: str) -> list[Job]:
    """The count, the sorted set and the first of each line."""
    return [
        Job(
            f"lines-count-{name}",
            lines(table),
            "count",
            "SELECT line, count(*) FROM {0} GROUP BY 1 ORDER BY 1",
        ),
        Job(
            f"lines-dedup-{name}",
            lines(table),
            "dedup",
            "SELECT line FROM (SELECT line, row_number() OVER () AS i FROM {0}) GROUP BY 1 ORDER BY min(i)",
            lambda pl, t: t.unique(keep="first", maintain_order=True),
        ),
        gnu(f"unique-{name}", table, "-u", "SELECT DISTINCT * FROM {0} ORDER BY 1"),
    ]


def log(name: str, arguments: str, key: str) -> Job:
    """The engines take the key, which is field `key`, from between blanks."""
    query = "SELECT {} AS k, count(*) FROM {{0}} GROUP BY k ORDER BY k".format
    return Job(
        f"log-{name}",
        lines("access.log"),
        f"count --format access-log {arguments}",
        query(f"split_part(line, ' ', {key})"),
        clickhouse=query(f"splitByChar(' ', line)[{key}]"),
        writes=TSV,
    )


PAIRS = (
    "SELECT w, count(*) FROM (SELECT {} AS w FROM (SELECT {} AS a FROM {{0}})) GROUP BY w ORDER BY w"
).format
JOBS = [
    gnu("reverse", "urls", "-r", "SELECT * FROM {0} ORDER BY line DESC"),
    gnu("fold", "text", "-f", "SELECT * FROM {0} ORDER BY upper(line), line"),
    gnu("dictionary", "urls", "-d"),
    gnu("human", "sizes", "-h"),
    gnu("month", "sizes", "-s -k2,2M"),
    gnu("version", "sizes", "-k3,3V"),
    gnu("general", "sizes", "-k4,4g"),
    gnu("characters", "tera", "-k1.3,1.8"),
    gnu("blanks", "text", "-b -k3"),
    gnu(
        "two-keys",
        "events",
        "-t '\t' -k4,4 -k2,2nr",
        'SELECT * FROM {0} ORDER BY page, amount DESC, "user", "at"',
    ),
    gnu("merge", "sorted-eighths", "-m"),
    *of_lines("few", "pages"),
    *of_lines("many", "urls"),
    words("ru", "text-ru", "", lower=False),
    words("fold", "text", "--fold", lower=True),
    words("fold-ru", "text-ru", "--fold", lower=True),
    words("top", "text", "", lower=False, top="--top 20"),
    Job(
        "words-pattern",
        lines("text"),
        "count --words --pattern '[a-z]+'",
        "SELECT w, count(*) FROM (SELECT unnest(regexp_extract_all(line, '[a-z]+')) AS w FROM {0}) GROUP BY w ORDER BY w",
        lambda pl, t: grouped(
            t.select(pl.col("line").str.extract_all("[a-z]+").explode()),
            "line",
            c=pl.len(),
        ),
        "SELECT arrayJoin(extractAll(line, '[a-z]+')) AS w, count(*) FROM {0} GROUP BY w ORDER BY w",
    ),
    Job(
        "words-pairs",
        lines("fifth-of-text"),
        "count --words --ngram 2",
        PAIRS(
            "unnest(list_transform(range(1, len(a)), lambda i: a[i] || ' ' || a[i + 1]))",
            "string_split(line, ' ')",
        ),
        lambda pl, t: grouped(
            t.select(pl.col("line").str.split(" "))
            .select(
                a=pl.col("line").list.head(pl.col("line").list.len() - 1).explode(),
                b=pl.col("line").list.slice(1).explode(),
            )
            .select(w=pl.col("a") + " " + pl.col("b"))
            .drop_nulls(),
            "w",
            c=pl.len(),
        ),
        clickhouse=PAIRS(
            "arrayJoin(arrayMap((x, y) -> concat(x, ' ', y), arrayPopBack(a), arrayPopFront(a)))",
            "splitByChar(' ', line)",
        ),
    ),
    log("by-host", "--by host", "1"),
    log("by-path", "--by path", "7"),
]
