"""The engine at its edges: an array far larger than its memory, the widest windows, and how soon a cancel takes hold.

Usage: limits.py [large | widths | cancel]...
"""

import sys
import time
from functools import partial

import psycopg
from harness import Connection, afl, database, milliseconds
from operators import ANY_TYPE, NUMERIC, private_megabytes, spell

CORE = [
    "apply(A, w, sin(v))",
    "filter(A, v > 0.5)",
    "aggregate(A, var(v), y)",
    "aggregate(A, median(v))",
    "regrid(A, 7, 7, avg(v))",
    "window(A, 3, 3, var(v))",
    "window(A, 1001, 1001, var(v))",
    "window(A, 9, 9, median(v))",
    "join(A, A)",
    "merge(filter(A, v > 0.5), A)",
    "cross_join(A, build(<w:double>[n=0:9], n))",
    "multiply(project(A, v), project(A, v))",
    "inverse(subarray(project(A, v), 0, 0, 1999, 1999))",
    "gesvd(subarray(project(A, v), 0, 0, 1499, 1499), 'left')",
    "spgemm(project(A, v), project(A, v))",
]


def large(db: Connection) -> None:
    db.execute("SET scidb.work_mem = '256MB'")
    for gigabytes in (1, 4):
        rows = gigabytes * 8192
        steps = {
            "build and store": f"store(build(<v:double>[x=1:{rows}, y=1:16384], sin(x * 16384 + y)), big)",
            "window 15 x 15": "aggregate(window(big, 15, 15, avg(v) as r), count(r))",
            "regrid 8 x 8": "aggregate(regrid(big, 8, 8, avg(v) as r), count(r))",
        }
        for name, statement in steps.items():
            seconds, megabytes = private_megabytes(db, partial(afl, db, statement))
            print(f"{name}, {gigabytes} GB within 256 MB: {seconds:.1f} s, {megabytes:.0f} MB of private memory")
        afl(db, "remove(big)")


def widths(db: Connection) -> None:
    afl(db, "store(build(<v:double>[x=0:4095, y=0:4095], sin(x * 4096 + y)), grid)")
    for function in ("avg", "max", "var"):
        times = {
            width: milliseconds(partial(afl, db, f"consume(window(grid, {width}, {width}, {function}(v)))"), turns=3)
            for width in (3, 15, 101, 1001)
        }
        print(f"window {function}:", ", ".join(f"{width} wide {spent:.0f} ms" for width, spent in times.items()))


def cancel(db: Connection) -> None:
    """The time past a statement_timeout, which strikes each operator early and again later."""
    side = 8192
    source = f"apply(build(<v:double>[x=0:{side - 1}, y=0:{side - 1}], sin((x + 1) * (y + 1))), k, (x + y) % 1000)"
    delays = {}
    for operator in CORE + ANY_TYPE + NUMERIC:
        for timeout in (60, 400):
            statement = spell(operator, side, "double").replace("(A", f"({source}").replace(" A)", f" {source})")
            db.execute(f"SET statement_timeout = {timeout}")
            start = time.perf_counter()
            try:
                db.execute("SELECT afl_exec(%s::text)", [statement])
            except psycopg.errors.QueryCanceled:
                delays[f"{operator} at {timeout} ms"] = (time.perf_counter() - start) * 1e3 - timeout
    print(f"{len(delays)} cancels. The slowest:")
    for name in sorted(delays, key=lambda name: -delays[name])[:5]:
        print(f"{delays[name]:6.0f} ms  {name}")


def main() -> None:
    parts = {part.__name__: part for part in (large, widths, cancel)}
    for name in sys.argv[1:] or parts:
        with database() as db:
            parts[name](db)


if __name__ == "__main__":
    main()
