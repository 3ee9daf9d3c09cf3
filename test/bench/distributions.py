"""Distributions: the index's cost and gain on 50 million doubles, and a heap table beside width_bucket."""

from functools import partial
from typing import Any

import numpy as np
from harness import Connection, afl, database, milliseconds, once, report, shared_folder

VALUES = 50_000_000
HEAP_ROWS = 5_000_000


def first(db: Connection, query: str) -> Any:
    return db.execute(query).fetchall()[0][0]


def megabytes(db: Connection) -> float:
    return float(first(db, "SELECT bytes FROM scidb.arrays WHERE name = 'doubles'")) / 2**20


def blocks_read(db: Connection, query: str) -> int:
    return sum(
        first(db, f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}")[0]["Plan"][f"Shared {how} Blocks"]
        for how in ("Hit", "Read")
    )


def index(db: Connection) -> None:
    with shared_folder() as folder:
        np.save(folder / "values.npy", np.random.default_rng(1).random(VALUES))
        storing = once(lambda: afl(db, f"store(read_npy('{folder}/values.npy'), doubles)"))
    column = megabytes(db)
    queries = {
        "cumulative distribution": "SELECT count(*) FROM scidb.cumulative_distribution('doubles', 'v')",
        "100 bins of equal weight": "SELECT count(*) FROM scidb.distribution('doubles', 'v', bins => 100)",
        "count a tenth": "SELECT scidb.count_where('doubles', '0.3 <= v < 0.4')",
        "AFL filter, 0.1%": "SELECT * FROM afl('aggregate(filter(doubles, v > 0.3 and v < 0.301), avg(v))')",
        "SQL filter, 0.1%": "SELECT avg(v) FROM doubles WHERE v BETWEEN 0.3 AND 0.301",
    }
    without = {job: (milliseconds(partial(first, db, query), 3), first(db, query)) for job, query in queries.items()}
    db.execute("CHECKPOINT")
    report(
        "building the index",
        once(lambda: first(db, "SELECT scidb.create_index('doubles', 'v')")),
        "storing the column",
        storing,
    )
    report(f"index size, {(megabytes(db) - column) / column:.1%}", megabytes(db) - column, "the column", column, "MB")
    for job, query in queries.items():
        assert np.isclose(first(db, query), without[job][1], rtol=1e-12)
        report(job, milliseconds(partial(first, db, query)), "without the index", without[job][0])
    db.execute("SET scidb.cache_size = 0")
    report(
        "pages for a cumulative distribution",
        blocks_read(db, queries["cumulative distribution"]),
        "in the column",
        column * 128,
        "pg",
    )
    db.execute("RESET scidb.cache_size")


def heap(db: Connection) -> None:
    db.execute(f"CREATE TABLE heap AS SELECT random() AS a, random() AS b FROM generate_series(1, {HEAP_ROWS})")
    db.execute("VACUUM (FREEZE, ANALYZE) heap")
    bounds = f"'{{{', '.join(str(step / 100) for step in range(101))}}}'"
    for condition in ("true", "b < 0.5", "b < 0.001"):
        ours = f"SELECT sum(count) FROM scidb.distribution('heap', 'a', '{condition}', {bounds})"
        counts = f"SELECT count(*) AS n FROM heap WHERE {condition} GROUP BY width_bucket(a, 0, 1, 100)"
        theirs = f"SELECT sum(n) FROM ({counts}) counts"
        assert first(db, ours) == first(db, theirs)
        report(
            f"heap table where {condition}",
            milliseconds(partial(first, db, ours), 3),
            "width_bucket, GROUP BY",
            milliseconds(partial(first, db, theirs), 3),
        )


if __name__ == "__main__":
    with database() as connection:
        index(connection)
        heap(connection)
