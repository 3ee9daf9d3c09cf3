"""Many writers, and a server that is killed among them."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
from cluster import Cluster

# Three chunks wide, so that one write can touch several.
POSITIONS = [chunk * 65536 + offset for chunk in range(3) for offset in range(-8, 8)]
NEWEST = "SELECT max(version_id) FROM afl('versions(a)')"
CELLS = "SELECT i, v FROM afl('filter(a, v <> 0)')"


def connect_like(db):
    return psycopg.connect(dbname=db.info.dbname, autocommit=True)


def write_randomly(db, seed, count):
    """Gives each write as its version, its kind, its range and its value."""
    chance, history = random.Random(seed), []
    with connect_like(db) as own:
        while len(history) < count:
            kind, value = chance.choice(["insert", "add", "delete", "update"]), chance.randint(1, 99)
            low = chance.choice(POSITIONS)
            high = low + chance.randint(0, 6)
            window = f"between(a, {low}, {high})"
            try:
                with own.transaction():
                    if kind == "insert":
                        own.execute(f"SELECT afl('insert(build(<v:int64>[i={low}:{high}], {value}), a)')")
                    elif kind == "add":
                        own.execute(f"SELECT afl('insert(project(apply({window}, w, v + {value}), w), a)')")
                    elif kind == "delete":
                        own.execute(f"SELECT afl('delete(a, i >= {low} and i <= {high})')")
                    else:
                        high = low
                        if own.execute(f"UPDATE a SET v = v + {value} WHERE i = {low}").rowcount == 0:
                            continue
                    version = own.execute(NEWEST).fetchone()[0]
            except psycopg.errors.SerializationFailure:
                assert kind == "update"
                continue
            history.append((version, kind, range(low, high + 1), value))
    return history


def replay(history):
    """The cells that are not 0, at each version."""
    cells = dict.fromkeys(range(-100, 150000), 0)
    touched, states = set(), {1: {}}
    for version, kind, positions, value in sorted(history, key=lambda write: write[0]):
        touched.update(positions)
        for position in positions:
            if kind == "delete":
                cells.pop(position, None)
            elif kind == "insert":
                cells[position] = value
            elif position in cells:
                cells[position] += value
        states[version] = {position: cells[position] for position in touched if cells.get(position)}
    return states


def test_four_writers_and_four_readers(db):
    db.execute("SELECT afl('store(build(<v:int64>[i=-100:149999], 0), a)')")
    writing = True

    def read():
        seen = []
        with connect_like(db) as own:
            while writing:
                rows = own.execute(f"SELECT ({NEWEST}), i, v FROM ({CELLS}) cells").fetchall()
                if rows:
                    seen.append((rows[0][0], {i: v for _, i, v in rows}))
                time.sleep(0.01)
        return seen

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(read) for _ in range(4)]
        try:
            history = sum(pool.map(lambda seed: write_randomly(db, seed, 250), range(4)), [])
        finally:
            writing = False

    assert sorted(write[0] for write in history) == list(range(2, 1002))
    states = replay(history)
    assert dict(db.execute(CELLS).fetchall()) == states[1001]
    for reader in readers:
        assert reader.result()
        for version, cells in reader.result():
            assert cells == states[version]


def test_a_killed_write_is_whole_or_absent():
    """Version n gives every cell of three chunks the value n, by turns with a store and with an insert."""
    chance = random.Random(1)
    state = "SELECT min(v), max(v), count(*), (SELECT max(version_id) FROM afl('versions(a)')) FROM a"

    def write_until_killed(db, version):
        try:
            while True:
                operator = "store" if version % 2 else "insert"
                db.execute(f"SELECT afl('{operator}(build(a, {version + 1} + random() % 1000 / 1e6), a)')")
                version += 1
        except psycopg.OperationalError:
            return version

    with Cluster().create().start(fsync="off", shared_buffers="16MB") as cluster, ThreadPoolExecutor(1) as pool:
        db = cluster.connect()
        db.execute("CREATE EXTENSION scidb_pg")
        db.execute("SELECT afl('store(build(<v:double>[i=0:139999], 1), a)')")
        version = 1
        for _ in range(50):
            process, writer = db.info.backend_pid, pool.submit(write_until_killed, db, version)
            time.sleep(chance.uniform(0.01, 0.06))
            os.kill(process, signal.SIGKILL)
            acknowledged = writer.result()
            db = cluster.connect_after_death_of(process)
            least, greatest, cells, version = db.execute(state).fetchone()
            assert version in (acknowledged, acknowledged + 1)
            assert (int(least), int(greatest), cells) == (version, version, 140000)
        assert version > 1
