"""The parquet group's jobs on what a data lake holds: trips, web logs, documents, embeddings and small files."""

from typing import Any

import datasets as data
from model import CSV, JSONL, PARQUET, Format, Job, Table
from wide import grouped

TRIPS, DUCK_TRIPS, LOGS = data.TRIPS, data.TRIPS_BY_DUCKDB, data.LOGS
CORPUS, EMBEDDINGS = data.CORPUS, data.EMBEDDINGS


def keep(name: str, table: Table, test: str, sql: str, polars: Any) -> Job:
    """A filter of whole rows, which come out in the order of the column `id`."""
    return Job(
        name,
        [table],
        f"select --where '{test}'",
        f"SELECT * FROM {{0}} WHERE {sql}",
        lambda pl, t: t.filter(polars(pl)),
        clickhouse=f"SELECT * FROM {{0}} WHERE {sql} ORDER BY id",
    )


def copy(name: str, table: Table, to: Format, word: str) -> Job:
    return Job(
        name,
        [table],
        f"select --to {word}",
        "SELECT * FROM {0}",
        lambda pl, t: t,
        clickhouse="SELECT * FROM {0} ORDER BY id",
        writes=to,
    )


JOBS = [
    Job(
        "trips-count-where",
        [TRIPS],
        "agg --count --where 'fare > 50'",
        "SELECT count(*) FROM {0} WHERE fare > 50",
        lambda pl, t: t.filter(pl.col("fare") > 50).select(pl.len()),
    ),
    Job(
        "trips-means",
        [TRIPS],
        "agg --by payment --mean fare --mean tip --mean distance",
        "SELECT payment, avg(fare), avg(tip), avg(distance) FROM {0} GROUP BY 1 ORDER BY 1",
        lambda pl, t: grouped(
            t, "payment", a=pl.mean("fare"), b=pl.mean("tip"), c=pl.mean("distance")
        ),
    ),
    Job(
        "trips-by-day-and-zone",
        [DUCK_TRIPS],
        "agg --by pickup:day,zone --count --sum fare",
        "SELECT pickup::DATE, zone, count(*), sum(fare) FROM {0} GROUP BY 1, 2 ORDER BY 1, 2",
        lambda pl, t: grouped(
            t, pl.col("pickup").dt.date(), "zone", a=pl.len(), b=pl.sum("fare")
        ),
    ),
    Job(
        "trips-mean-position",
        [DUCK_TRIPS],
        "agg --by zone --mean latitude",
        "SELECT zone, avg(latitude) FROM {0} GROUP BY 1 ORDER BY 1",
        lambda pl, t: grouped(t, "zone", a=pl.mean("latitude")),
    ),
    keep(
        "trips-few",
        TRIPS,
        "zone = 7 and tip > 19.5",
        "zone = 7 AND tip > 19.5",
        lambda pl: (pl.col("zone") == 7) & (pl.col("tip") > 19.5),
    ),
    keep(
        "trips-a-third",
        TRIPS,
        "distance > 20",
        "distance > 20",
        lambda pl: pl.col("distance") > 20,
    ),
    Job(
        "trips-top-10",
        [DUCK_TRIPS],
        "sort --by latitude:desc --limit 10",
        "SELECT * FROM {0} ORDER BY latitude DESC LIMIT 10",
        lambda pl, t: t.sort("latitude", descending=True).head(10),
    ),
    Job(
        "trips-sort",
        [DUCK_TRIPS],
        "sort --by zone,pickup",
        "SELECT * FROM {0} ORDER BY zone, pickup, id",
        lambda pl, t: t.sort("zone", "pickup", maintain_order=True),
    ),
    Job(
        "trips-lookup",
        [TRIPS, data.ZONES],
        "join --by zone --input-order",
        "SELECT zone, t.* EXCLUDE zone, borough FROM {0} AS t JOIN {1} AS z USING (zone) ORDER BY id",
        lambda pl, t, z: t.join(z, on="zone", maintain_order="left").select(
            "zone", pl.exclude("zone")
        ),
        clickhouse="SELECT zone, t.* EXCEPT zone, borough FROM {0} AS t JOIN {1} AS z USING (zone) ORDER BY id",
    ),
    Job(
        "logs-by-agent",
        [LOGS],
        "count --by agent,status",
        "SELECT agent, status, count(*) FROM {0} GROUP BY 1, 2 ORDER BY 1, 2",
        lambda pl, t: grouped(t, "agent", "status", a=pl.len()),
    ),
    Job(
        "logs-by-url",
        [LOGS],
        "agg --by url --count --sum bytes",
        "SELECT url, count(*), sum(bytes)::BIGINT FROM {0} GROUP BY 1 ORDER BY 1",
        lambda pl, t: grouped(t, "url", a=pl.len(), b=pl.sum("bytes")),
    ),
    Job(
        "logs-distinct",
        [LOGS],
        "agg --by status --count-distinct client",
        "SELECT status, count(DISTINCT client) FROM {0} GROUP BY 1 ORDER BY 1",
        lambda pl, t: grouped(t, "status", a=pl.col("client").n_unique()),
    ),
    keep(
        "logs-errors",
        LOGS,
        "status = 500 and agent ~ bot",
        "status = 500 AND agent LIKE '%bot%'",
        lambda pl: (
            (pl.col("status") == 500)
            & pl.col("agent").str.contains("bot", literal=True)
        ),
    ),
    Job(
        "corpus-dedup",
        [CORPUS],
        "dedup --by text",
        "SELECT DISTINCT ON (text) * FROM {0} ORDER BY id",
        lambda pl, t: t.unique("text", keep="first", maintain_order=True),
        clickhouse="SELECT * FROM {0} WHERE id IN (SELECT min(id) FROM {0} GROUP BY text) ORDER BY id",
    ),
    keep(
        "embeddings-filter",
        EMBEDDINGS,
        "score > 0.7",
        "score > 0.7",
        lambda pl: pl.col("score") > 0.7,
    ),
    Job(
        "embeddings-sort",
        [EMBEDDINGS],
        "sort --by score",
        "SELECT * FROM {0} ORDER BY score, id",
        lambda pl, t: t.sort("score", maintain_order=True),
    ),
    copy("compaction", data.SMALL_FILES, PARQUET, "parquet"),
    copy("trips-to-csv", TRIPS, CSV, "csv"),
    copy("logs-to-json", LOGS, JSONL, "jsonl"),
    copy("trips-from-csv", data.TRIPS_CSV, PARQUET, "parquet"),
    copy("logs-from-json", data.LOGS_JSON, PARQUET, "parquet"),
]
