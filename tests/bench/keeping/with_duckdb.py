"""DuckDB on all cores, from a table in memory to another."""

import duckdb
import numpy as np

from data import CAMPAIGNS, SECOND_NS
from jobs import DAY_US, SLIDE_US, SLIDES, WINDOW_US
from targets import Skipped

SQL = {
    "bars": f"""
        SELECT time_ns // {SECOND_NS} * {SECOND_NS} AS window_start, symbol AS key,
            arg_min(price, time_ns) AS open, max(price) AS high, min(price) AS low,
            arg_max(price, time_ns) AS close, sum(size)::BIGINT AS volume
        FROM stream GROUP BY ALL""",
    "histogram": """
        SELECT 0 AS window_start, energy AS key, count(*) AS count FROM stream GROUP BY energy""",
    "yahoo": f"""
        SELECT time_us // {WINDOW_US} * {WINDOW_US} AS window_start, campaign AS key,
            count(*) AS count
        FROM stream JOIN ads USING (ad) WHERE event_type = 0 GROUP BY ALL""",
    "q1": "SELECT auction, bidder, price * 908 // 1000 AS price, time_us FROM stream",
    "q2": "SELECT auction, price FROM stream WHERE auction % 123 = 0",
    "q5": f"""
        WITH slides AS (
            SELECT time_us // {SLIDE_US} AS slide, auction, count(*) AS bids
            FROM stream GROUP BY ALL)
        SELECT (slide - back) * {SLIDE_US} AS window_start, auction AS key,
            sum(bids)::BIGINT AS count
        FROM slides, range({SLIDES}) AS backs(back) GROUP BY ALL""",
    "q7": f"""
        SELECT time_us // {WINDOW_US} * {WINDOW_US} AS window_start, 0 AS key, max(price) AS price
        FROM stream GROUP BY window_start""",
    "q17": f"""
        SELECT time_us // {DAY_US} * {DAY_US} AS window_start, auction AS key, count(*) AS count,
            min(price) AS low, max(price) AS high, sum(price)::BIGINT AS sum
        FROM stream GROUP BY ALL""",
}


def load(database, table, columns):
    database.register("columns", columns)
    database.execute(f"CREATE TABLE {table} AS FROM columns")
    database.unregister("columns")


def signed(column):
    """BIGINT is DuckDB's usual integer."""
    return np.ascontiguousarray(column).view("i8" if column.dtype == np.uint64 else column.dtype)


def measure(job, seconds):
    if job.name not in SQL:
        raise Skipped("SQL has no exponential moving average")
    sql = SQL[job.name]
    used = [name for name in job.records.dtype.names if name in sql]
    with duckdb.connect() as database:
        load(database, "stream", {name: signed(job.records[name]) for name in used})
        load(database, "ads", {"ad": np.arange(len(CAMPAIGNS)), "campaign": CAMPAIGNS})
        statement = f"CREATE OR REPLACE TABLE answer AS {sql}"
        rate, _ = job.best_rate(lambda: database.execute(statement), seconds)
        job.check_peer(database.execute("FROM answer").fetchnumpy())
    return {"records_per_second": rate}
