"""What is measured: each job, and the groups of cases that run a job on an input."""

from dataclasses import dataclass, replace

import compressed
import exports
import lake
import lineitem
import ordered
import selection
import sweep
import sweep_lines
import tpch
import wide
from model import JSONL, TABBED, Format, Job, Table
from sweep_lines import EVENT, EVENTS, LINES

# These are in MiB: millrace's budget, and the most that a peer may use.
BUDGET, PEER_CAP = 256, 12288

NUMBERED = Table("numbered", TABBED, {"n": "BIGINT", **EVENT})
USERS = Table(
    "users", TABBED, {"user": "VARCHAR", "events": "BIGINT", "total": "BIGINT"}
)
STATIONS = Table(
    "stations", Format("delimited", ";"), {"name": "VARCHAR", "t": "DECIMAL(9,1)"}
)

# In these jobs, every tool must write the same bytes.
BYTE_JOBS = [
    Job(
        "sort",
        [LINES],
        "sort",
        "SELECT * FROM {0} ORDER BY line",
        lambda pl, t: t.sort("line"),
        gnu=True,
    ),
    Job(
        "sort-keyed",
        [EVENTS],
        "sort -t '\t' -k2,2n",
        'SELECT * FROM {0} ORDER BY amount, "user", "at", page',
        lambda pl, t: t.sort("amount", "user", "at", "page"),
        gnu=True,
    ),
    Job(
        "wordcount",
        [replace(LINES, name="text")],
        "count --words",
        "SELECT w, count(*) FROM (SELECT unnest(string_split(line, ' ')) AS w FROM {0}) GROUP BY w ORDER BY w",
        lambda pl, t: wide.grouped(
            t.select(pl.col("line").str.split(" ").explode()), "line", n=pl.len()
        ),
        clickhouse="SELECT w, count(*) FROM (SELECT arrayJoin(splitByChar(' ', line)) AS w FROM {0}) "
        "GROUP BY w ORDER BY w",
    ),
    Job(
        "agg-low",
        [STATIONS],
        "agg -t ';' --by=1 --min=2 --max=2 --count",
        "SELECT name, min(t), max(t), count(*) FROM {0} GROUP BY name ORDER BY name",
        lambda pl, t: wide.grouped(
            t, "name", low=pl.min("t"), high=pl.max("t"), n=pl.len()
        ),
    ),
    Job(
        "agg-high",
        [EVENTS],
        "agg -t '\t' --by=1 --count --sum=2",
        'SELECT "user", count(*), sum(amount) FROM {0} GROUP BY "user" ORDER BY "user"',
        lambda pl, t: wide.grouped(t, "user", n=pl.len(), total=pl.sum("amount")),
    ),
    Job(
        "sort-csv",
        [Table("events.csv", Format("delimited", quoting="non_numeric"), EVENT)],
        "sort --no-header --by=2:num,1,3:num",
        'SELECT * FROM {0} ORDER BY amount, "user", "at"',
        lambda pl, t: t.sort("amount", "user", "at"),
    ),
    Job(
        "dedup",
        [Table("events.jsonl", JSONL, NUMBERED.columns)],
        "dedup --by=user",
        'SELECT * FROM {0} WHERE n IN (SELECT min(n) FROM {0} GROUP BY "user") ORDER BY n',
        lambda pl, t: t.unique("user", keep="first", maintain_order=True),
    ),
    Job(
        "join",
        [NUMBERED, USERS],
        "join -t '\t' --by=2 --right-by=1",
        'SELECT "user", n, amount, "at", page, events, total '
        'FROM {0} AS l JOIN {1} AS r USING ("user") ORDER BY "user", n',
        lambda pl, t, users: (
            t.join(users, on="user")
            .select("user", pl.exclude("user"))
            .sort("user", "n")
        ),
    ),
    Job("stream", [replace(LINES, name="fifth-of-text")], "stream"),
]

# In these groups, the peers' values must be the same as millrace's.
# A new group needs only a list of jobs and a line here.
VALUE_GROUPS = {
    "wide": wide.JOBS,
    "compressed": compressed.JOBS,
    "diff": exports.JOBS,
    "select": selection.JOBS,
    "parquet": [*lake.JOBS, *lineitem.JOBS],
    "chains": tpch.JOBS,
    "ordered": ordered.JOBS,
    "sweep": sorted([*sweep.JOBS, *sweep_lines.JOBS], key=lambda job: job.name),
}

JOBS: dict[str, Job] = {}
for listed in (job for jobs in [BYTE_JOBS, *VALUE_GROUPS.values()] for job in jobs):
    if JOBS.setdefault(listed.name, listed) is not listed:
        raise ValueError(f"two jobs are called {listed.name}")


@dataclass(frozen=True)
class Case:
    name: str
    job: str
    inputs: tuple[str, ...]
    piped: bool = False
    # The results are compared by their values, not by their bytes.
    by_value: bool = False
    # The inputs have 1 MB, whatever size was asked for.
    small: bool = False


def usual(job: str) -> Case:
    """This is the case that runs a job on its own tables."""
    return Case(job, job, tuple(table.name for table in JOBS[job].tables))


def shape(name: str, job: str = "sort") -> Case:
    return Case(name, job, (name,))


def value_cases(jobs: list[Job]) -> list[Case]:
    large = [replace(usual(job.name), by_value=True) for job in jobs]
    return large + [
        replace(case, name=f"{case.name}-1MB", small=True)
        for case in large
        if JOBS[case.job].also_small
    ]


GROUPS = {
    "main": [
        Case("sort tera", "sort", ("tera",)),
        Case("sort urls", "sort", ("urls",)),
        *map(usual, ["sort-keyed", "wordcount", "agg-low", "agg-high"]),
    ],
    "more": [*map(usual, ["sort-csv", "dedup", "join", "stream"])],
    "shapes": [
        *map(shape, ["presorted", "reversed", "all-equal", "few-distinct"]),
        shape("one-hot-key", "agg-high"),
        *map(shape, ["shared-prefix", "2-byte-lines", "100KB-lines", "incompressible"]),
        shape("long-words", "wordcount"),
        shape("non-ascii", "wordcount"),
        shape("small-files"),
        shape("tera.gz"),
        Case("pipe", "sort", ("tera",), piped=True),
    ],
    **{group: value_cases(jobs) for group, jobs in VALUE_GROUPS.items()},
}
