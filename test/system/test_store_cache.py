"""The shared cache when it is too small, and when the connections that use it end badly."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import Cluster

CELLS = 1 << 19  # 4 MB in 8 chunks


def from_cache(db, name):
    plan = db.execute(f"EXPLAIN ANALYZE SELECT * FROM afl('sum({name})')").fetchall()
    return int(re.search(r"from the cache: (\d+)", str(plan))[1])


def test_entries_are_evicted_but_never_while_in_use():
    with Cluster().create().start(fsync="off", **{"scidb.cache_size": "10MB"}) as cluster, cluster.connect() as db:
        db.execute("CREATE EXTENSION scidb_pg")
        for number in range(5):
            db.execute(f"SELECT afl('store(build(<v:int64>[i=0:{CELLS - 1}], i + {number}), a{number})')")
        if "cache off" in str(db.execute("EXPLAIN SELECT * FROM a0").fetchall()):
            pytest.skip("/dev/shm is too small for the cache")

        def read_in_turn(first):
            with cluster.connect() as own:
                for turn in range(first, first + 30):
                    total = own.execute(f"SELECT * FROM afl('sum(a{turn % 5})')").fetchone()[1]
                    assert total == CELLS * (CELLS - 1) // 2 + CELLS * (turn % 5)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(read_in_turn, range(3)))

        # Two cursors hold nearly the whole cache, until their connection is ended under them.
        holder = cluster.connect()
        for name in ["a0", "a1"] * 3:
            from_cache(holder, name)
        holder.execute("BEGIN; DECLARE one CURSOR FOR TABLE a0; DECLARE two CURSOR FOR TABLE a1; MOVE one; MOVE two")
        assert max(from_cache(db, "a2") for _ in range(3)) < 8
        holder.execute("MOVE 499998 one")
        assert holder.execute("FETCH one").fetchone() == (499999, 499999)
        db.execute("SELECT pg_terminate_backend(%s, 10000)", [holder.info.backend_pid])
        assert max(from_cache(db, "a2") for _ in range(4)) == 8

        db.execute("SET scidb.cache_size = 0")
        assert from_cache(db, "a2") == 0
