"""Spread arrays, on private servers of this machine: what travels, and what a second server gains."""

import statistics
import sys
import time
from pathlib import Path

from harness import Connection, afl, report

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))
from spread import Fleet, traffic

# Doubles that hardly compress, and take over 1 GB at rest.
GIGABYTE = "build(<v:double>[x=0:12799, y=0:12287], sin(x * 12288.0 + y))"
SHAPES = ["x=0:4095, y=0:4095", "x=1:2700, y=1:5300", "x=0:89, y=0:349, z=0:409", "y=0:11999999"]
HEAVY = "sin(v) * cos(2 * v) + exp(v) * log(2 + v) + atan(v) * pow(2 + v, v)"


def bytes_sent(db: Connection) -> None:
    db.execute("SET scidb.servers = 'a, b, c'")
    afl(db, f"store({GIGABYTE}, large)")
    ((stored,),) = db.execute("SELECT sum(bytes)::bigint FROM scidb.chunks_by_server('large')").fetchall()
    assert stored >= 1 << 30
    for job, query in {
        "aggregate": "SELECT * FROM afl('aggregate(large, avg(v), stdev(v), max(v))')",
        "aggregate for each x": "SELECT * FROM afl('aggregate(large, avg(v), x)')",
        "SQL with WHERE and GROUP BY": "SELECT round(v * 50), count(*) FROM large WHERE v > -0.5 GROUP BY 1",
        "distribution, given bounds": "SELECT * FROM scidb.distribution('large', 'v', 'x > 9', '{-0.5, 0, 0.5}')",
        "distribution, chosen bins": "SELECT * FROM scidb.distribution('large', 'v')",
    }.items():
        before = traffic(db)
        db.execute(query)
        moved = traffic(db) - before
        print(f"{job:44} {moved / 1e6:10.2f} MB   {100 * moved / stored:.3f}% of {stored / 1e6:.0f} MB", flush=True)


def times_of(db: Connection, *setups: tuple[str, int]) -> list[float]:
    """The median for each array and count of threads. They take turns, since a shared machine's speed drifts."""

    def time_of(array: str, threads: int) -> float:
        db.execute(f"SET scidb.threads = {threads}")
        start = time.perf_counter()
        afl(db, f"aggregate({array}, sum({HEAVY}))")
        return (time.perf_counter() - start) * 1e3

    turns = [[time_of(*setup) for setup in setups] for _ in range(8)]
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]


def second_server(db: Connection) -> None:
    for shape in SHAPES:
        db.execute("RESET scidb.servers")
        afl(db, f"store(build(<v:double>[{shape}], sin(y + random() % 1000)), alone)")
        db.execute("SET scidb.servers = 'a, b'")
        afl(db, "store(alone, shared)")
        print(shape, db.execute("SELECT server, chunks FROM scidb.chunks_by_server('shared')").fetchall())
        one, two_servers, two_threads = times_of(db, ("alone", 1), ("shared", 1), ("alone", 2))
        report("compute-bound, two servers of one thread", two_servers, "one server of one thread", one)
        report("this machine's limit: two threads", two_threads, "one thread", one)
        db.execute("DROP FOREIGN TABLE alone, shared")


if __name__ == "__main__":
    with Fleet(**{"shared_buffers": "128MB", "scidb.threads": 1}) as fleet, fleet.new_database() as connection:
        for job in (second_server, bytes_sent):
            if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
                job(connection)
