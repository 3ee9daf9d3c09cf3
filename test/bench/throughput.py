"""The core jobs from eight connections at once, beside one connection; and while other programs take the cores."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psycopg
from harness import Connection, afl, database, report, store

JOBS = [
    "aggregate(apply(g, r, sqrt(v * v + 1) * 2 - v), sum(r))",
    "aggregate(filter(g, v > 0.5), avg(v))",
    "aggregate(apply(join(g, h), r, (g.v - h.v) / (g.v + h.v)), var(r))",
    "aggregate(aggregate(g, stdev(v) as r, i1), var(r))",
    "aggregate(regrid(g, 8, 8, avg(v) as r), var(r))",
    "aggregate(window(g, 15, 15, avg(v) as r), var(r))",
]
CONNECTIONS = 8


def run_jobs(db: Connection, rounds: int) -> None:
    for job in JOBS * rounds:
        afl(db, job)


def milliseconds_per_job(connections: list[Connection], rounds: int) -> float:
    with ThreadPoolExecutor(len(connections)) as pool:
        list(pool.map(lambda db: run_jobs(db, 1), connections))
        start = time.perf_counter()
        list(pool.map(lambda db: run_jobs(db, rounds // len(connections)), connections))
        return (time.perf_counter() - start) * 1e3 / rounds / len(JOBS)


def beside_busy_programs(db: Connection, side: int, rounds: int) -> None:
    programs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range((os.cpu_count() or 2) - 1)]
    try:
        threaded = milliseconds_per_job([db], rounds)
        db.execute("SET scidb.threads = 1")
        report(f"a job of {side} x {side}, one free core", threaded, "one thread", milliseconds_per_job([db], rounds))
    finally:
        for program in programs:
            program.kill()


def main() -> None:
    random = np.random.default_rng(7)
    for side, rounds in ((4096, 24), (1024, 240)):
        with database() as db:
            for name in "gh":
                store(db, name, random.normal(size=(side, side)))
            crowd: list[Connection] = [psycopg.connect(db.info.dsn, autocommit=True) for _ in range(CONNECTIONS)]
            together, alone = milliseconds_per_job(crowd, rounds), milliseconds_per_job(crowd[:1], rounds)
            report(f"a job of {side} x {side}, {CONNECTIONS} connections", together, "one connection", alone)
            for connection in crowd:
                connection.close()
            beside_busy_programs(db, side, rounds // 3)


if __name__ == "__main__":
    main()
