"""A query that is cancelled or runs out of memory gives its SQLSTATE, and the connection goes on unharmed."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import psycopg
import pytest
from afl_files import rows, run
from connections import backend_status

# Far too large to finish, so these tests need no clock.
VAST = "build(<v:double>[x=0:99999, y=0:99999], sin(x + y))"


@pytest.mark.parametrize(
    "statement",
    [
        f"aggregate({VAST}, var(v), y)",
        f"consume(regrid({VAST}, 7, 7, avg(v)))",
        f"consume(window({VAST}, 400, 400, 400, 400, max(v)))",
        f"consume(window({VAST}, 40, 40, 40, 40, median(v)))",
        f"consume(join({VAST}, filter({VAST}, v > 0)))",
        f"consume(cross_join({VAST}, build(<w:double>[k=0:9], k)))",
        f"store({VAST}, never)",
    ],
)
def test_a_timeout_stops_each_operator(db, statement):
    db.execute("SET statement_timeout = '300ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        run(db, statement)
    db.execute("RESET statement_timeout")
    assert db.execute("SELECT count(*) FROM scidb.arrays").fetchall() == [(0,)]


def test_signals_do_not_race_with_threads(db):
    window = "consume(window(build(<v:double>[x=0:9999, y=0:9999], x + y), 7, 7, 7, 7, var(v)))"
    db.execute("SET scidb.threads = 4; SET statement_timeout = '20ms'")
    for _ in range(200):
        with pytest.raises(psycopg.errors.QueryCanceled):
            run(db, window)


def test_a_query_past_its_memory_names_the_setting(db):
    db.execute("SET scidb.work_mem = '16MB'")
    with pytest.raises(psycopg.errors.OutOfMemory, match="scidb.work_mem"):
        db.execute("SELECT * FROM afl('aggregate(build(<v:double>[i=1:9000000], i), median(v))')")
    assert db.execute("SELECT v_sum FROM afl('sum(build(<v:double>[i=1:9000000], 1))')").fetchall() == [(9e6,)]


def test_a_refused_query_gives_its_memory_back(db):
    db.execute("SET scidb.work_mem = '256MB'")
    with pytest.raises(psycopg.errors.OutOfMemory):
        run(db, f"consume(fft(build(<v:double>[i=1:{2**30}], i), i))")
    assert backend_status(db, "RssAnon") < 64 * 1024


def test_a_spilling_query_keeps_the_process_within_its_memory(db):
    count, side = 2**24, 2**12
    shuffled = f"build(<v:int64>[i=0:{count - 1}], i * 162259277 % {count})"
    statement = f"count(redimension(apply({shuffled}, x, v / {side}, y, v % {side}), <v:int64>[x=0:*, y=0:*]))"
    db.execute("SET scidb.work_mem = '64MB'; SET scidb.threads = 2")
    peak = 0
    with ThreadPoolExecutor() as pool:
        running = pool.submit(rows, db, statement)
        while not wait([running], timeout=0.005).done:
            peak = max(peak, backend_status(db, "RssAnon"))
    assert running.result() == [(0, count)]
    assert 0 < peak < 64 * 1024


def test_a_backend_that_is_ended_while_threads_share_a_table_exits(db):
    run(db, "store(build(<v:int64>[i=0:299999], i * 7919), keys)")
    for turn in range(40):
        with closing(psycopg.connect(db.info.dsn, autocommit=True)) as ended:
            process = ended.info.backend_pid
            ended.execute("SET scidb.threads = 16; SELECT count(*) FROM keys")
            ended.pgconn.send_query(b"SELECT sum(v) FROM keys WHERE md5(v::text) < '1'")
            time.sleep(0.002 * turn)
            assert db.execute("SELECT pg_terminate_backend(%s, 20000)", [process]).fetchone() == (True,)
