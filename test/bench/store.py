"""What it costs to write arrays and to look cells up, beside plain PostgreSQL on the same server."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from harness import Connection, afl, database, milliseconds, report, shared_folder, store

DAYS = 365
MEGABYTE = 1 << 20


def number(db: Connection, query: str) -> float:
    row = db.execute(query).fetchone()
    assert row
    return float(row[0])


def cost(db: Connection, call: Callable[[], object]) -> tuple[float, float]:
    """Milliseconds, and bytes of WAL."""
    position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
    before, start = number(db, position), time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3, number(db, position) - before


def packed_size(db: Connection, name: str) -> float:
    afl(db, f"remove_versions({name})")
    db.execute(f'VACUUM FULL "{name}$chunks"')
    return number(db, f"SELECT bytes FROM scidb.arrays WHERE name = '{name}'") / MEGABYTE


def lookups(db: Connection) -> None:
    db.execute("CREATE TABLE heap AS SELECT i, i * 0.5::float8 AS v FROM generate_series(1, 100000) i")
    db.execute("ALTER TABLE heap ADD PRIMARY KEY (i)")
    afl(db, "store(build(<v:double>[x=0:9, y=0:9], x * y), small)")

    def microseconds(query: str) -> float:
        return 1e3 * milliseconds(lambda: db.execute(query).fetchall(), turns=500, pause=0)

    key = microseconds("SELECT v FROM heap WHERE i = 777")
    for job, query in {
        "sum of a small array": "SELECT * FROM afl('aggregate(small, sum(v))')",
        "one cell of 128 MB, AFL": "SELECT * FROM afl('between(noise, 777, 3000, 777, 3000)')",
        "one cell of 128 MB, SQL": "SELECT v FROM noise WHERE i0 = 777 AND i1 = 3000",
    }.items():
        report(job, microseconds(query), "primary key", key, "us")


def bulk(db: Connection) -> None:
    values = np.random.default_rng(1).random((4096, 4096))
    with shared_folder() as folder:
        np.save(folder / "values.npy", values)
        db.execute("CREATE TABLE blobs (bytes bytea); ALTER TABLE blobs ALTER bytes SET STORAGE EXTERNAL")
        insert = f"""INSERT INTO blobs SELECT pg_read_binary_file('{folder}/values.npy', part * {MEGABYTE}, {MEGABYTE})
                     FROM generate_series(0, 127) part"""
        ours = milliseconds(lambda: afl(db, f"store(read_npy('{folder}/values.npy'), noise)"), turns=3)
        report("store 128 MB of noise", ours, "INSERT of bytea", milliseconds(lambda: db.execute(insert), turns=3))


def daily_appends(db: Connection) -> None:
    year = np.random.default_rng(2).normal(280, 10, (DAYS, 180, 360)).astype("f4")
    store(db, "year", year)
    schema = "<v:float>[day=0:*, y=0:179, x=0:359]"
    afl(db, f"create array loaded {schema}")
    afl(db, f"create array appended {schema}")
    _, load_wal = cost(db, lambda: afl(db, "store(year, loaded)"))

    def append(day: int) -> tuple[float, float]:
        return cost(db, lambda: afl(db, f"append(subarray(year, {day}, 0, 0, {day}, 179, 359), appended)"))

    times, wal = zip(*map(append, range(DAYS)), strict=True)
    report("365 daily appends, WAL", sum(wal) / MEGABYTE, "one load", load_wal / MEGABYTE, "MB")
    report("the last 32 appends, mean", statistics.mean(times[-32:]), "the first 32", statistics.mean(times[:32]))
    report("365 daily appends, space", packed_size(db, "appended"), "one load", packed_size(db, "loaded"), "MB")

    def read(name: str) -> float:
        return milliseconds(lambda: afl(db, f"aggregate({name}, sum(v))"))

    report("365 daily appends, read", read("appended"), "one load", read("loaded"))
    db.execute("SET scidb.cache_size = 0")
    report("365 daily appends, read uncached", read("appended"), "one load", read("loaded"))
    db.execute("RESET scidb.cache_size")


def one_cell(db: Connection) -> None:
    afl(db, "store(build(<v:double>[x=0:16383, y=0:8191], random() / 7.0), large)")
    db.execute("CREATE TABLE cells (x bigint, y bigint, v float8, PRIMARY KEY (x, y))")

    def medians(statement: str) -> list[float]:
        def write(at: int) -> tuple[float, float]:
            return cost(db, lambda: db.execute(statement.format(at)))

        return [statistics.median(costs) for costs in zip(*map(write, range(0, 8000, 80)), strict=True)]

    ours = medians("SELECT afl('insert(build(<v:double>[x={0}:{0}, y={0}:{0}], 1), large)')")
    theirs = medians("INSERT INTO cells VALUES ({0}, {0}, 1)")
    report("one cell into 1 GB", ours[0], "a row into a table", theirs[0])
    report("one cell into 1 GB, WAL", ours[1] / 1024, "a row into a table", theirs[1] / 1024, "kB")


def main() -> None:
    for jobs in ([bulk, lookups], [daily_appends], [one_cell]):
        with database() as db:
            for job in jobs:
                job(db)


if __name__ == "__main__":
    main()
