"""What the way in and out costs: a new connection, values in rows, SQL's writes and a driver's fetch.

Usage: interfaces.py [first_statement | values | casts | writes | fetching]...
"""

import statistics
import sys
import time
from functools import partial

import psycopg
from harness import Connection, afl, database, milliseconds, report


def timed(db: Connection, statement: str, turns: int = 3) -> float:
    return milliseconds(partial(db.execute, statement), turns, pause=0)


def first_statement(db: Connection) -> None:
    afl(db, "store(build(<v:double>[x=0:99, y=0:99], sin(x * y)), grid)")
    db.execute("CREATE TABLE heap AS SELECT * FROM grid")

    def on_new_connection(statement: str) -> float:
        times = []
        for _ in range(7):
            with psycopg.connect(dbname=db.info.dbname, autocommit=True) as new:
                start = time.perf_counter()
                new.execute(statement)
                times.append((time.perf_counter() - start) * 1e3)
        return statistics.median(times)

    heap = on_new_connection("SELECT avg(v) FROM heap")
    for name, statement in {
        "loading the library": "LOAD 'scidb_pg'",
        "SQL": "SELECT avg(v) FROM grid",
        "AFL": "SELECT * FROM afl('aggregate(grid, avg(v))')",
        "a value": "SELECT scidb.regrid(ARRAY[[1, 2], [3, 4]], 2, 2, 'avg(v)')",
        "a distribution": "SELECT * FROM scidb.distribution('grid', 'v', bins => 4)",
        "UAF": "SELECT count(*) FROM uaf('EXECUTE FUNCTION TD_ACF(SERIES_SPEC(TABLE_NAME(grid), SERIES_ID(x),"
        "ROW_AXIS(SEQUENCE(y)), PAYLOAD(FIELDS(v), CONTENT(REAL))), FUNC_PARAMS(MAXLAGS(2)))')",
    }.items():
        report(f"first statement: {name}", on_new_connection(statement), "heap table", heap)


def make_scenes(db: Connection, rows: int, side: int) -> None:
    """Each row has one grid of noise twice: as a scidb_array, and as PostgreSQL's array."""
    db.execute("DROP TABLE IF EXISTS scenes")
    db.execute("CREATE TABLE scenes (image scidb_array, plain float8[])")
    db.execute("ALTER TABLE scenes ALTER plain SET STORAGE EXTERNAL")
    grid = f"build(<v:double>[y=0:{side - 1}, x=0:{side - 1}], sin($1 + y * {side} + x))"
    db.execute(f"INSERT INTO scenes SELECT a, a FROM generate_series(1, {rows}) n, afl_array('{grid}', n) a")


def values(db: Connection) -> None:
    for rows, side in ((2000, 8), (1000, 16), (50, 128), (1, 1024)):
        make_scenes(db, rows, side)
        cells = "unnest(plain) WITH ORDINALITY AS cell(v, n)"
        blocks = f"GROUP BY (n - 1) / {4 * side}, (n - 1) % {side} / 4"
        for name, ours, theirs in (
            ("regrid", "scidb.regrid(image, 4, 4, 'avg(v)')", f"ARRAY(SELECT avg(v) FROM {cells} {blocks})"),
            ("apply", "scidb.project(scidb.apply(image, 'w', 'v * 2'), 'w')", f"ARRAY(SELECT v * 2 FROM {cells})"),
            (
                "three operators",
                "scidb.regrid(scidb.project(scidb.apply(image, 'w', 'v * 2.5'), 'w'), 4, 4, 'avg(w)')",
                f"ARRAY(SELECT avg(v * 2.5) FROM {cells} {blocks})",
            ),
            (
                "sum of cells",
                "(SELECT sum(v) FROM scidb.cells(image) AS cell(y bigint, x bigint, v float8))",
                "(SELECT sum(v) FROM unnest(plain) v)",
            ),
        ):
            ours_ms, theirs_ms = (timed(db, f"SELECT count({each}) FROM scenes", 1) for each in (ours, theirs))
            report(f"{name}, {rows} of {side} x {side}", ours_ms, "unnest", theirs_ms)


def casts(db: Connection) -> None:
    for rows, side in ((2000, 8), (500, 32), (1, 1024)):
        make_scenes(db, rows, side)
        narrowing = timed(db, "SELECT count(plain::float4[]) FROM scenes")
        for cast in ("plain::scidb_array", "image::float8[]", "image::float4[]"):
            ours = timed(db, f"SELECT count({cast}) FROM scenes")
            report(f"{cast}, {rows} of {side} x {side}", ours, "float8[] to float4[]", narrowing)


def make_tables(db: Connection) -> None:
    afl(db, "store(apply(build(<v:double null>[x=0:199, y=0:499], sin(x * y)), s, 'kind ' + string(y % 9)), grid)")
    db.execute("CREATE TABLE heap AS SELECT * FROM grid")
    db.execute("ALTER TABLE heap ADD PRIMARY KEY (x, y)")
    db.execute("CREATE TABLE spare AS SELECT * FROM grid")
    db.execute("VACUUM ANALYZE heap, spare")


def writes(db: Connection) -> None:
    make_tables(db)

    def undone(statements: list[str]) -> None:
        with db.transaction(force_rollback=True):
            for statement in statements:
                db.execute(statement)

    for name, statements in {
        "UPDATE of all": ["UPDATE {} SET v = v + 1"],
        "UPDATE from a table": ["UPDATE {} t SET v = 0 FROM spare s WHERE (t.x, t.y) = (s.x, s.y) AND s.v > 0.9"],
        "DELETE of half": ["DELETE FROM {} WHERE v > 0"],
        "TRUNCATE and INSERT": ["TRUNCATE {}", "INSERT INTO {} SELECT * FROM spare"],
        "INSERT, all in conflict": ["INSERT INTO {} SELECT * FROM spare ON CONFLICT DO NOTHING"],
        "100 UPDATEs of one cell": [f"UPDATE {{}} SET v = 0 WHERE x = {n} AND y = 7" for n in range(100)],
        "100 DELETEs of one cell": [f"DELETE FROM {{}} WHERE x = {n} AND y = 7" for n in range(100)],
    }.items():
        ours, theirs = (
            milliseconds(partial(undone, [statement.format(table) for statement in statements]), 1, pause=0)
            for table in ("grid", "heap")
        )
        report(f"{name}, of 100,000", ours, "heap table with a key", theirs)


def fetching(db: Connection) -> None:
    make_tables(db)

    def fetch(source: str, binary: bool) -> float:
        return milliseconds(lambda: db.execute(f"SELECT * FROM {source}", binary=binary).fetchall(), 15, pause=0)

    for threads, binary in ((0, False), (0, True), (1, False), (1, True)):
        db.execute("SET scidb.threads = 1" if threads else "RESET scidb.threads")
        heap = fetch("heap", binary)
        for source in ("grid", "afl('grid')"):
            job = f"100,000 rows of {source}, as {'binary' if binary else 'text'}{', one thread' * threads}"
            report(job, fetch(source, binary), "heap table", heap)


def main() -> None:
    parts = {part.__name__: part for part in (first_statement, values, casts, writes, fetching)}
    for name in sys.argv[1:] or parts:
        with database() as db:
            parts[name](db)


if __name__ == "__main__":
    main()
