"""A server that is killed, starved or crowded. `make soak` runs these longer, and those that need root."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from cluster import BIN, Cluster, run_as_server, server_folder
from connections import backend_status

CELLS = 70000
SOURCE = f"SELECT i, i % 7 AS k, {{n}}::float8 AS v FROM generate_series(0::bigint, {CELLS - 1}) i"
STORE = f"SELECT afl('store(build(<v:double>[i=0:{CELLS - 1}], {{n}}), a)')"
MATERIALIZE = f"SELECT scidb.materialize('{SOURCE}', path => 'public.a', segby => 'k', replace => '1')"
SMOOTH = (
    f"CREATE OR REPLACE VIEW source AS {SOURCE}; SELECT uaf_exec($$EXECUTE FUNCTION INTO OR REPLACE ART(a) TD_SMOOTHMA("
    "SERIES_SPEC(TABLE_NAME(source), SERIES_ID(k), ROW_AXIS(SEQUENCE(i)), PAYLOAD(FIELDS(v), CONTENT(REAL))), "
    "FUNC_PARAMS(MA(CUMULATIVE)))$$)"
)
CONSTANT = f"build(<v:double>[i=0:{CELLS - 1}], {{n}})"
REFILL = f"DELETE FROM a; INSERT INTO a SELECT i, v FROM ({SOURCE}) source"
INDEX = "; SELECT scidb.create_index('a', 'v')"
# How `a` is made, and a write that gives each of its cells the value n.
WRITES = {
    "store": (STORE, STORE),
    "insert": (STORE, "SELECT afl('insert(build(a, {n}), a)')"),
    "remove_versions": (STORE, "SELECT afl_exec('store(build(a, {n}), a); remove_versions(a)')"),
    "remove": (STORE, "SELECT afl('remove(a)'); " + STORE),
    "rename": (STORE, f"SELECT afl_exec('store({CONSTANT}, b); remove(a); rename(b, a)')"),
    "delete and append": (STORE, f"SELECT afl_exec('delete(a, i >= 0); append({CONSTANT}, a, i)')"),
    "add_attributes": (STORE, f"SELECT afl_exec('remove(a); store({CONSTANT}, a); add_attributes(a, <w:bool>)')"),
    "update": (STORE, "UPDATE a SET v = {n}"),
    "delete": (STORE, REFILL),
    "copy": (STORE, f"COPY (SELECT i, v FROM ({SOURCE}) s) TO '{{file}}'; DELETE FROM a; COPY a FROM '{{file}}'"),
    "late labels": (
        "SELECT afl('create array a <v:double> [i(int64)=*]'); " + REFILL,
        REFILL.replace("SELECT i, v", "SELECT i - {n}, v"),
    ),
    "create_index": (STORE + INDEX, "SELECT scidb.drop_index('a', 'v'); " + STORE + INDEX),
    "upkeep of an index": (STORE + INDEX, STORE),
    "materialize": (MATERIALIZE, MATERIALIZE),
    "append": (MATERIALIZE, "DELETE FROM a; " + MATERIALIZE.replace("segby => 'k', replace", "append")),
    "result table": (SMOOTH, SMOOTH),
}
STATE = "SELECT min(v), max(v), count(*), scidb.count_where('a', 'v >= 1') FROM a"
NOISE = "SELECT afl('store(build(<v:double>[i=0:{}], sin(i)), {})')"


@contextmanager
def server(**settings):
    with Cluster().create().start(fsync="off", **settings) as cluster:
        with cluster.connect() as db:
            db.execute("CREATE EXTENSION scidb_pg")
        yield cluster


@pytest.fixture(scope="module")
def mortal():
    with server(shared_buffers="16MB") as cluster:
        yield cluster


@pytest.mark.parametrize("kind", WRITES)
def test_each_kind_of_killed_write_is_whole_or_absent(mortal, kind, soak):
    first, write = WRITES[kind]
    chance, db, value = random.Random(1), mortal.connect(), 1
    db.execute("DROP FOREIGN TABLE IF EXISTS a; " + first.format(n=value))

    def write_until_killed(db, value):
        try:
            while True:
                db.execute(write.format(n=value + 1, file=mortal.folder / "rows"))
                value += 1
        except psycopg.OperationalError:
            if not db.broken:
                raise
            return value

    with ThreadPoolExecutor(1) as pool:
        for _ in range(8 if soak else 1):
            process, writer = db.info.backend_pid, pool.submit(write_until_killed, db, value)
            time.sleep(chance.uniform(0.02, 0.2))
            os.kill(process, signal.SIGKILL)
            acknowledged = writer.result()
            db = mortal.connect_after_death_of(process)
            least, greatest, cells, counted = db.execute(STATE).fetchone()
            value = round(least)
            assert value in (acknowledged, acknowledged + 1)
            assert (greatest, cells, counted) == (pytest.approx(value), CELLS, CELLS)


def test_a_limit_on_threads_only_slows_a_query(db):
    run_as_server("prlimit", "--nproc=1", "--pid", db.info.backend_pid)
    db.execute("SET scidb.threads = 8")
    assert db.execute("SELECT * FROM afl('sum(build(<v:int64>[i=1:1000000], i))')").fetchone()[1] == 500000500000
    assert backend_status(db, "Threads") == 1


def test_threads_end_when_fewer_are_allowed(db):
    def has_reached(threads):
        db.execute(f"SET scidb.threads = {threads}; SELECT afl('consume(build(<v:int64>[i=1:2000000], i))')")
        return backend_status(db, "Threads") == threads

    # They start and end in their own time.
    for threads in (8, 2, 5):
        assert any(has_reached(threads) for _ in range(2000))


def test_fifty_connections_move_units_between_cells(soak):
    def work(seed):
        chance = random.Random(seed)
        with cluster.connect() as own:
            for _ in range(200 if soak else 5):
                if seed % 2:
                    assert own.execute("SELECT sum(v), count(*) FROM a").fetchone() == (0, 300000)
                    continue
                give, take = chance.sample(range(300000), 2)
                changed = f"apply(filter(a, i = {give} or i = {take}), w, v + iif(i = {give}, -1, 1))"
                own.execute(f"SELECT afl('insert(project({changed}, w), a)')")

    with server() as cluster, cluster.connect() as db, ThreadPoolExecutor(50) as pool:
        db.execute("SELECT afl('store(build(<v:int64>[i=0:299999], 0), a)')")
        list(pool.map(work, range(50)))
        assert db.execute("SELECT version FROM scidb.arrays").fetchone()[0] == 1 + 25 * (200 if soak else 5)
        assert db.execute("SELECT sum(v), sum(abs(v)) > 0 FROM a").fetchone() == (0, True)


def test_failing_queries_leak_nothing(db, soak):
    db.execute("SELECT afl('store(build(<v:int64>[i=0:999], i), a)')")
    series = "SERIES_SPEC(TABLE_NAME(a), SERIES_ID(v), ROW_AXIS(SEQUENCE(i)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
    failing = [
        "SELECT * FROM afl('apply(a, w, nothing)')",
        "SELECT nothing FROM afl('scan(a)')",
        "SELECT sum(1 / (v - 500)) FROM a",
        "SELECT afl_text('apply($1, w, 1 / (v - 1))', 'csv', ARRAY[1, 2])",
        "SELECT * FROM afl($$sql('SELECT 1 / (v - 500) FROM a')$$)",
        "INSERT INTO a VALUES (1, 1)",
        f"SELECT * FROM uaf($$EXECUTE FUNCTION TD_ACF({series} WHERE 1 / (v - 500) < 2)$$)",
        "SELECT * FROM scidb.distribution('a', 'v', 'v < nothing + 1')",
        "SELECT scidb.materialize('SELECT 1 / (v - 500) AS w FROM a', path => 'public.m')",
    ]

    def private_kilobytes_after(turns):
        for query in failing * turns:
            with pytest.raises(psycopg.Error):
                db.execute(query)
        return backend_status(db, "RssAnon")

    before = private_kilobytes_after(100)
    assert private_kilobytes_after(1200 if soak else 400) - before < 500


def test_failures_caught_in_one_transaction_leak_nothing(db):
    db.execute("SELECT afl('store(build(<v:int64>[i=0:9999], i), line)')")
    fail = """DO $$ BEGIN FOR n IN 1..%d LOOP BEGIN
      PERFORM afl_exec((ARRAY['apply(line, r, 1 / v)', 'regird(line)', 'filter(line, ',
                              'store(build(line, 1 / i), line)'])[n %% 4 + 1]);
    EXCEPTION WHEN division_by_zero OR undefined_function OR syntax_error THEN NULL; END; END LOOP; END $$"""
    db.execute(fail % 1000)
    before = backend_status(db, "RssAnon")
    for _ in range(10):
        db.execute(fail % 1000)
    assert backend_status(db, "RssAnon") - before < 4096


def wait_for(db, condition, *parameters):
    deadline = time.monotonic() + 60
    while not db.execute(condition, parameters).fetchone()[0]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_long_read_on_a_standby_sees_its_own_version():
    with server() as primary, Cluster() as standby, primary.connect() as db:
        db.execute("SELECT afl('store(build(<v:double>[i=0:999999], 1 + sin(i) / 4), a)')")
        source = ["-h", primary.folder, "-p", 5432, "-U", "postgres"]
        standby.run("pg_basebackup", *source, "-RN", "-c", "fast", "-D", standby.data)
        with standby.start(fsync="off", max_standby_streaming_delay=-1).connect() as replica:
            replica.execute(
                "SET scidb.cache_size = 0; BEGIN; DECLARE slow CURSOR FOR SELECT round(v) FROM a; MOVE slow"
            )
            for _ in range(2):
                db.execute("SELECT afl_exec('store(build(a, 5 + cos(i)), a); remove_versions(a)')")
                db.execute('VACUUM "a$chunks"')
            ((written,),) = db.execute("SELECT pg_current_wal_flush_lsn()")
            wait_for(replica, "SELECT pg_last_wal_receive_lsn() >= %s::pg_lsn", written)
            replica.execute("MOVE 899999 slow")
            assert replica.execute("FETCH ALL slow").fetchall() == [(1,)] * 100000
            replica.execute("COMMIT")
            wait_for(replica, "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", written)
            assert replica.execute("SELECT min(v) >= 4, count(*) FROM a").fetchone() == (True, 1000000)


@contextmanager
def server_with_small(folder, megabytes, soak):
    """The folder is that small only for this server, which has its own mounts."""
    if not soak:
        pytest.skip("mounting needs root")
    with Cluster().create() as cluster:
        start = f"{BIN}/pg_ctl -D {cluster.data} -l {cluster.log} -w -o '-k {cluster.folder} -h \"\" -p 5432' start"
        mount = f"mount -t tmpfs -o size={megabytes}m,mode=0700,uid=postgres tmpfs {folder}"
        subprocess.run(
            ["unshare", "--mount", "sh", "-c", f"{mount} && runuser -u postgres -- {start}"], cwd="/", check=True
        )
        with cluster.connect() as db:
            db.execute("CREATE EXTENSION scidb_pg")
            yield db


def test_a_full_disk_loses_nothing(soak):
    disk = server_folder()
    with server_with_small(disk, 24, soak) as db:
        db.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
        db.execute("SET default_tablespace = small; SET temp_tablespaces = small; SET scidb.work_mem = '32MB'")
        db.execute(STORE.format(n=1))
        for statement in [
            "SELECT * FROM afl('sum(sort(build(<v:double>[i=0:9999999], sin(i))))')",
            NOISE.format(4999999, "b"),
            "SELECT scidb.materialize('SELECT random() FROM generate_series(1, 5000000)', path => 'public.m')",
        ]:
            with pytest.raises(psycopg.errors.DiskFull):
                db.execute(statement)
            assert db.execute(STATE).fetchone() == (1, 1, CELLS, CELLS)
        db.execute("CHECKPOINT")
        db.execute(STORE.format(n=2))
        assert db.execute(STATE).fetchone() == (2, 2, CELLS, CELLS)
    disk.rmdir()


def test_a_full_shared_memory_only_slows_a_query(soak):
    with server_with_small("/dev/shm", 300, soak) as db:
        db.execute(NOISE.format(3999999, "a"))
        db.execute(NOISE.format(3999999, "b"))
        total = db.execute("SELECT sum(v) FROM a").fetchone()
        filler = Path(f"/proc/{db.info.backend_pid}/root/dev/shm/filler")
        with pytest.raises(OSError, match="No space left"):
            filler.write_bytes(bytes(300 << 20))
        for name in "abab":
            assert db.execute(f"SELECT sum(v) FROM {name}").fetchone() == total
