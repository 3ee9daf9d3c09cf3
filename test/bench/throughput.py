"""The core jobs from eight connections at once, beside the same jobs from one."""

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


if __name__ == "__main__":
    main()
