"""The ordered group's jobs: windows, an as-of join and lists, each from CSV and from Parquet."""

from collections.abc import Callable
from typing import Any

import datasets as data
from model import JSONL, PARQUET, Job, Table


def window(
    name: str,
    table: Table,
    keys: tuple[str, str],
    let: str,
    sql: str,
    polars: Callable[[Any], Any],
) -> Job:
    """Adds the column `let` to each row. In `sql`, OVER ( is followed by the group and the order."""
    per, by = keys
    column, is_descending = by.split(":")[0], by.endswith(":desc")
    order = column + " DESC" * is_descending
    over = sql.replace(
        "OVER (", f"OVER ({f'PARTITION BY {per} ' if per else ''}ORDER BY {order} "
    )
    # Only amounts have ties, which millrace leaves in the order of the input.
    whole = [*filter(None, [per]), order, *["id"] * is_descending]
    columns = [key.split()[0] for key in whole]

    def plan(pl: Any, rows: Any) -> Any:
        in_order = rows.sort(columns, descending=["DESC" in key for key in whole])
        return in_order.with_columns(added=polars(pl).over(per) if per else polars(pl))

    return Job(
        f"{name}-{table.name.split('.')[-1]}",
        [table],
        f"window {f'--per {per} ' if per else ''}--by {by} --let '{let}'",
        f"SELECT *, {over} FROM {{0}} ORDER BY {', '.join(whole)}",
        plan,
        clickhouse=f"SELECT *, {over} FROM {{0}} ORDER BY {', '.join(whole)}".replace(
            "lag(amount)", "lag(toNullable(amount))"
        ).replace("avg(amount)", "avg(toFloat64(amount))"),
    )


def jobs(payments: Table, rates: Table) -> list[Job]:
    source, by_time = payments.name.split(".")[-1], ("account", "paid")
    paired = "SELECT p.shop, id, account, paid, amount, note, since, rate FROM {0} AS p ASOF JOIN {1} AS r"
    return [
        window(
            "lag",
            payments,
            by_time,
            "previous = lag(amount)",
            "lag(amount) OVER ()",
            lambda pl: pl.col("amount").shift(),
        ),
        window(
            "rank",
            payments,
            ("shop", "amount:desc"),
            "place = rank()",
            "rank() OVER ()",
            lambda pl: pl.col("amount").rank("min", descending=True),
        ),
        window(
            "running-sum",
            payments,
            by_time,
            "balance = running_sum(amount)",
            "sum(amount) OVER (ROWS UNBOUNDED PRECEDING)",
            lambda pl: pl.col("amount").cum_sum(),
        ),
        window(
            "moving-mean",
            payments,
            ("shop", "paid"),
            "mean_amount = moving_mean(amount, 20)",
            "avg(amount) OVER (ROWS 19 PRECEDING)",
            lambda pl: (
                pl.col("amount").cast(pl.Float64).rolling_mean(20, min_samples=1)
            ),
        ),
        window(
            "one-group",
            payments,
            ("", "paid"),
            "most = moving_max(amount, 100000)",
            "max(amount) OVER (ROWS 99999 PRECEDING)",
            lambda pl: (
                pl.col("amount").cast(pl.Float64).rolling_max(100000, min_samples=1)
            ),
        ),
        Job(
            f"as-of-{source}",
            [payments, rates],
            "join --by shop --as-of paid --right-as-of since",
            f"{paired} ON p.shop = r.shop AND paid >= since ORDER BY 1, paid",
            lambda pl, p, r: (
                p.sort("shop", "paid")
                .join_asof(
                    r.sort("shop", "since"),
                    left_on="paid",
                    right_on="since",
                    by="shop",
                    check_sortedness=False,
                )
                .drop_nulls("since")
                .select("shop", pl.exclude("shop"))
            ),
        ),
        Job(
            f"list-{source}",
            [payments],
            "agg --by account --list shop"
            + " --to jsonl" * (payments.format != PARQUET),
            "SELECT account, list(shop ORDER BY id) FROM {0} GROUP BY 1 ORDER BY 1",
            lambda pl, t: t.group_by("account").agg("shop").sort("account"),
            clickhouse="SELECT account, arraySort((own, place) -> place, groupArray(shop), groupArray(id)) "
            "FROM {0} GROUP BY 1 ORDER BY 1",
            # The peers cannot write a list as CSV.
            writes=PARQUET if payments.format == PARQUET else JSONL,
        ),
    ]


JOBS = [
    *jobs(data.PAYMENTS, data.RATES),
    *jobs(data.PAYMENTS_PARQUET, data.RATES_PARQUET),
]
