"""Servers that die, orphans, moves under readers, and backups."""

import random
import signal
import threading
import time
from contextlib import contextmanager, suppress

import psycopg
import pytest
from psycopg import errors
from spread import Server, afl

SIDE = 1024
CELLS = f"build(<v:double>[x=1:{SIDE}, y=1:{SIDE}], {{value}} + x % 2 * y / 4096.0)"


def fill(db, value):
    afl(db, f"store({CELLS.format(value=value)}, grid)")


def content(db):
    """The one value that all cells were filled with."""
    count, low, high = db.execute("SELECT count(*), min(floor(v)), max(floor(v)) FROM grid").fetchone()
    assert (count, low) == (SIDE * SIDE, high)
    return low


def fetched(db):
    ((_, median),) = afl(db, "aggregate(grid, median(v))")
    return int(median)


def orphans(db):
    return db.execute("SELECT sum(chunks) FROM scidb.collect_orphans()").fetchone()[0]


def another(fleet, db):
    return fleet.coordinator.connect(dbname=db.info.dbname)


@pytest.fixture
def db(fleet):
    with fleet.new_database() as connection:
        connection.execute("SET scidb.servers = 'a, b, c'; SET scidb.copies = 2")
        fill(connection, 1)
        yield connection
    fleet.boot()


@contextmanager
def after(seconds, action):
    timer = threading.Timer(seconds, action)
    timer.start()
    try:
        yield
    finally:
        timer.join()


@pytest.mark.parametrize("name", "abc")
def test_a_read_outlives_one_server(fleet, db, name):
    with after(0.03, fleet.keepers[name].kill):
        while fleet.keepers[name].is_up():
            assert (content(db), fetched(db)) == (1, 1)
    with another(fleet, db) as fresh:
        assert (content(fresh), fetched(fresh)) == (1, 1)
    assert db.execute("SELECT name FROM scidb.instances WHERE NOT online").fetchall() == [(name,)]
    with pytest.raises(errors.ConnectionFailure, match=f'cannot write array "grid": server "{name}"'):
        fill(db, 2)
    assert content(db) == 1

    db.execute("SELECT scidb.drain(%s)", [name])
    fill(db, 3)
    assert content(db) == 3


def test_without_a_copy_a_read_names_the_servers(fleet, db):
    for name in "ab":
        fleet.keepers[name].kill()
    for read in (content, fetched, lambda db: afl(db, "count(grid)")):
        with pytest.raises(errors.ConnectionFailure, match=r'server "a".*server "b"|server "b".*server "a"'):
            read(db)
    fleet.boot()
    assert content(db) == 1


def test_a_wait_for_a_frozen_server_can_be_cancelled(fleet, db):
    fleet.keepers["a"].signal_all(signal.SIGSTOP)
    try:
        with pytest.raises(errors.QueryCanceled), after(0.1, db.cancel):
            content(db)
    finally:
        fleet.keepers["a"].signal_all(signal.SIGCONT)
    assert content(db) == 1


def run_and_kill(fleet, name, statement, seconds, turn):
    """Kills the coordinator or, in odd turns, another server, at some point of a statement that takes so long. Returns
    whether it was acknowledged, once all are up again."""
    chance, is_acknowledged = random.Random(turn), False
    victim = fleet.everyone()[turn % 2 * chance.randint(1, 3)]
    with fleet.coordinator.connect(dbname=name) as writer:
        content(writer)
        with after(chance.uniform(0, 1.3 * seconds), victim.kill), suppress(psycopg.OperationalError):
            writer.execute(statement)
            is_acknowledged = True
    fleet.boot()
    return is_acknowledged


def seconds_for(db, statement):
    start = time.monotonic()
    db.execute(statement)
    return time.monotonic() - start


def holders(db):
    return [name for (name,) in db.execute("SELECT server FROM scidb.chunks_by_server('grid') ORDER BY 1")]


def assert_no_copy_is_lost(db):
    orphans(db)
    if holders(db) != ["local"]:
        assert db.execute("SELECT scidb.rebalance('grid', %s)", [holders(db)]).fetchone() == (0,)


MATERIALIZE = f"""SELECT scidb.materialize($$SELECT v FROM afl('{CELLS}')$$, path => 'public.grid', replace => '1',
    segmentation => '200000', machs => 'a,b,c', stripe => '2')"""


@pytest.mark.parametrize(
    ("write", "kills"),
    [(f"SELECT afl('store({CELLS}, grid)')", 60), (f"SELECT afl('insert({CELLS}, grid)')", 20), (MATERIALIZE, 20)],
    ids=["store", "insert", "materialize"],
)
def test_writes_are_whole_or_absent(fleet, db, soak, write, kills):
    name, committed = db.info.dbname, 1
    if write == MATERIALIZE:
        db.execute("DROP FOREIGN TABLE grid")
    seconds = seconds_for(db, write.format(value=committed))
    for value in range(2, 2 + (kills if soak else 2)):
        is_acknowledged = run_and_kill(fleet, name, write.format(value=value), seconds, value + kills)
        with fleet.coordinator.connect(dbname=name) as reader:
            assert_no_copy_is_lost(reader)
            assert content(reader) in ([value] if is_acknowledged else [committed, value])
            committed = content(reader)
            afl(reader, "remove_versions(grid)")


@pytest.mark.parametrize(
    ("setting_up", "move"),
    [
        ("gather('grid')", "spread('grid', copies => 2)"),
        ("spread('grid', '{a,b}', 2)", "rebalance('grid')"),
        ("spread('grid', copies => 2)", "drain('b')"),
        ("spread('grid', copies => 2)", "gather('grid')"),
        ("spread('grid', '{a}'), scidb.spread('grid', copies => 2)", "collect_orphans()"),
    ],
    ids=["spread", "rebalance", "drain", "gather", "collect_orphans"],
)
def test_moves_are_whole_or_absent(fleet, db, soak, setting_up, move):
    name, setting_up, move = db.info.dbname, f"SELECT scidb.{setting_up}", f"SELECT scidb.{move}"
    db.execute(setting_up)
    before = holders(db)
    seconds, moved = seconds_for(db, move), holders(db)
    for turn in range(len(move), len(move) + (4 if soak else 1)):
        with fleet.coordinator.connect(dbname=name) as owner:
            owner.execute(setting_up)
        is_acknowledged = run_and_kill(fleet, name, move, seconds, turn)
        with fleet.coordinator.connect(dbname=name) as reader:
            assert holders(reader) in ([moved] if is_acknowledged else [before, moved])
            assert_no_copy_is_lost(reader)
            assert (content(reader), fetched(reader)) == (1, 1)


def test_orphans_are_kept_while_anybody_may_need_them(fleet, db):
    with another(fleet, db) as other:
        with other.transaction():
            fill(other, 2)
            other.execute("SET LOCAL scidb.servers = 'a'")
            afl(other, "store(grid, newborn)")
            assert orphans(db) == 0
        assert (orphans(db), content(db)) == (0, 2)
        assert afl(db, "count(newborn)") == [(0, SIDE * SIDE)]

        with other.transaction(force_rollback=True):
            fill(other, 3)
        assert orphans(db) > 0

        with other.transaction():
            other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            assert content(other) == 2
            db.execute("SELECT scidb.drain('a', 'grid')")
            fill(db, 4)
            afl(db, "remove_versions(grid)")
            orphans(db)
            assert (content(other), fetched(other)) == (2, 2)
        assert orphans(db) > 0

    with pytest.raises(errors.ActiveSqlTransaction), db.transaction():
        db.execute("DROP FOREIGN TABLE grid")
        orphans(db)
    db.execute("DROP EXTENSION scidb_pg CASCADE; CREATE EXTENSION scidb_pg")
    assert orphans(db) == 0
    db.execute("""SELECT scidb.attach('"grid$chunks"')""")
    assert content(db) == 4


def test_reads_and_collections_beside_moves_and_writes(fleet, db):
    done, failures = threading.Event(), []

    def repeat(action):
        try:
            with another(fleet, db) as connection:
                while not done.is_set():
                    action(connection)
        except (psycopg.Error, AssertionError) as failure:
            failures.append(failure)

    threads = [threading.Thread(target=repeat, args=[action]) for action in (content, orphans)]
    for thread in threads:
        thread.start()
    try:
        for value, name in enumerate("abc"):
            db.execute("SELECT scidb.drain(%s)", [name])
            fill(db, value)
            afl(db, "remove_versions(grid)")
            db.execute("SELECT scidb.rebalance()")
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert (failures, content(db), fetched(db)) == ([], 2, 2)


def copy_database(server, source, target):
    dump = server.folder / f"{source}.dump"
    server.run("pg_dump", "-h", server.folder, "-U", "postgres", "-Fc", "-f", dump, source)
    server.run("createdb", "-h", server.folder, "-U", "postgres", target)
    server.run("pg_restore", "-h", server.folder, "-U", "postgres", "--exit-on-error", "-j", "2", "-d", target, dump)


def test_backup_and_restore(fleet):
    with fleet.new_database(alone=True) as db:
        db.execute("SET scidb.servers = 'a, b, c'; SET scidb.copies = 2")
        fill(db, 1)
        original = db.info.dbname
        restored = f"{original}_restored"
        copy_database(fleet.coordinator, original, restored)
        fill(db, 2)
    for keeper in fleet.keepers.values():
        copy_database(keeper, original, restored)
    with fleet.coordinator.connect(dbname=restored) as copy:
        for name in fleet.keepers:
            copy.execute(f"ALTER SERVER {name} OPTIONS (SET dbname '{restored}')")
        assert (content(copy), fetched(copy)) == (1, 1)

        notices = []
        copy.add_notice_handler(lambda notice: notices.append(notice.message_hint))
        assert orphans(copy) == 0
        for keeper, hint in zip(fleet.keepers.values(), notices, strict=True):
            with keeper.connect(dbname=restored) as there:
                there.execute("SELECT " + hint[hint.index("scidb.") : hint.index(")") + 1])
        assert orphans(copy) > 0

        def lose(name):
            with fleet.keepers[name].connect(dbname=restored) as there:
                there.execute("TRUNCATE scidb_store.payloads")

        lose("a")
        assert copy.execute("SELECT scidb.rebalance()").fetchone()[0] > 0
        lose("b")
        assert content(copy) == 1
        lose("a")
        for read in (content, fetched, lambda db: db.execute("SELECT count(*) FROM grid")):
            with pytest.raises(errors.DataCorrupted, match='server "a" has lost'):
                read(copy)


def spoil(copy):
    assert content(copy) == 1
    fill(copy, 8)
    afl(copy, "remove_versions(grid)")
    copy.execute("SELECT scidb.add_server('a'); SELECT scidb.drain('b')")
    orphans(copy)
    assert content(copy) == 8
    copy.execute("DROP FOREIGN TABLE grid")
    orphans(copy)


def test_a_copy_of_the_coordinator_cannot_harm_the_original(fleet, db):
    name = db.info.dbname
    copy_database(fleet.coordinator, name, f"{name}_copy")
    with fleet.coordinator.connect(dbname=f"{name}_copy") as copy:
        spoil(copy)
    with Server() as clone:
        clone.run("pg_basebackup", "-h", fleet.coordinator.folder, "-U", "postgres", "-D", clone.data, "-cfast", "-NR")
        clone.boot()
        with clone.connect(dbname=name) as standby:
            assert content(standby) == 1
        clone.stop()
        (clone.data / "standby.signal").unlink()
        with clone.boot().connect(dbname=name) as copy:
            spoil(copy)
    assert db.execute("SELECT scidb.rebalance()").fetchone() == (0,)
    assert (content(db), fetched(db)) == (1, 1)
