"""Spread arrays, on private servers of this machine: what travels, and what a second server gains."""

import sys
from functools import partial
from pathlib import Path

from harness import Connection, afl, milliseconds, report

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))
from spread import Fleet, traffic

# 1 GB of doubles that do not compress.
GIGABYTE = "build(<v:double>[x=0:11263, y=0:11263], sin(x * 11264.0 + y))"
HEAVY = "sin(v) * cos(2 * v) + exp(v) * log(2 + v) + atan(v) * pow(2 + v, v)"


def bytes_sent(db: Connection) -> None:
    db.execute("SET scidb.servers = 'a, b, c'")
    afl(db, f"store({GIGABYTE}, large)")
    ((stored,),) = db.execute("SELECT sum(bytes)::bigint FROM scidb.chunks_by_server('large')").fetchall()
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


def second_server(db: Connection) -> None:
    db.execute("RESET scidb.servers")
    afl(db, "store(build(<v:double>[x=0:4095, y=0:4095], sin(x * 4096.0 + y)), alone)")
    db.execute("SET scidb.servers = 'a, b'")
    afl(db, "store(alone, shared)")

    def time_of(array: str, threads: int) -> float:
        db.execute(f"SET scidb.threads = {threads}")
        return milliseconds(partial(afl, db, f"aggregate({array}, sum({HEAVY}))"))

    one = time_of("alone", 1)
    report("compute-bound, two servers of one thread", time_of("shared", 1), "one server of one thread", one)
    report("this machine's limit: two threads", time_of("alone", 2), "one thread", one)
    print("chunks:", db.execute("SELECT server, chunks FROM scidb.chunks_by_server('shared')").fetchall())


if __name__ == "__main__":
    with Fleet(**{"shared_buffers": "128MB", "scidb.threads": 1}) as fleet, fleet.new_database() as connection:
        for job in (second_server, bytes_sent):
            if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
                job(connection)
