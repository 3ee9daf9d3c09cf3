"""Every way of copying a database gives the same cells and versions."""

import subprocess
import time

import psycopg
import pytest
from cluster import BIN, Cluster

ARRAYS = """
CREATE SCHEMA other;
CREATE TYPE other.mood AS ENUM ('calm', 'stormy');
SELECT afl_exec($$
  store(build(<t:double>[x=0:299, y=-5:299], sin(x * y)), temps);
  insert(build(<t:double>[x=250:260, y=3:4], 7), temps);
  delete(temps, x = y);
  add_attributes(temps, <note:string default 'none'>);
  create array other.towns <n:int32 null> [town(string)=*];
  store(sql('SELECT ''stormy''::other.mood AS m'), other.moods)$$);
INSERT INTO other.towns VALUES ('Oslo', 1), ('Rome', NULL);
INSERT INTO other.towns VALUES ('Bern', 3);
CREATE VIEW coarse AS SELECT * FROM afl('regrid(temps, 100, 100, count(t))');
CREATE MATERIALIZED VIEW total AS SELECT * FROM afl('aggregate(temps, count(*))');
CREATE TABLE scenes AS SELECT afl_array('between(temps, 0, 0, 3, 3)') AS image;
GRANT SELECT ON temps TO PUBLIC;
GRANT SELECT (town) ON other.towns TO PUBLIC;
"""
TEMPS = ["afl('temps@1')", "afl('temps@2')", "afl('temps@3')", "temps", "afl('versions(temps)')"]
EVERYTHING = [
    *TEMPS,
    "afl('other.towns')",
    "other.moods",
    "coarse",
    "total",
    "scenes",
    "(SELECT relname, relacl FROM pg_class WHERE relname ~ '^(temps|towns)' ORDER BY 1)",
]


def contents(db, sources=EVERYTHING):
    digest = "SELECT count(*), sum(hashtext(r::text)) FROM (SELECT * FROM {} s) r"
    return {source: db.execute(digest.format(source)).fetchone() for source in sources}


def run(program, *arguments):
    return subprocess.run([BIN / program, *map(str, arguments)], capture_output=True, text=True)


def succeed(program, *arguments):
    done = run(program, *arguments)
    assert (done.returncode, done.stderr) == (0, "")


def check_copy(copy, expected):
    """It has the same contents, and works as its original did."""
    assert contents(copy, list(expected)) == expected
    copy.execute("SELECT afl_exec('delete(temps, x > 0); store(temps, third); remove(third)')")
    assert copy.execute("SELECT count(*), (SELECT count(*) FROM afl('versions(temps)')) FROM temps").fetchone() == (
        304,
        5,
    )
    copy.execute("DROP FOREIGN TABLE temps CASCADE")
    assert copy.execute("SELECT count(*) FROM pg_class WHERE relname ~ '^(temps|third)'").fetchone() == (0,)


@pytest.fixture
def source(db):
    db.execute(ARRAYS)
    return db


def connect(name):
    return psycopg.connect(dbname=name, autocommit=True)


def test_plain_dump(source, new_database, tmp_path):
    target = new_database()
    succeed("pg_dump", "-f", tmp_path / "dump", source.info.dbname)
    succeed("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "dump", target)
    with connect(target) as copy:
        check_copy(copy, contents(source))


def test_parallel_restore_and_again_with_clean(source, new_database, tmp_path):
    target = new_database()
    succeed("pg_dump", "-Fd", "-j2", "-f", tmp_path / "dump", source.info.dbname)
    succeed("pg_restore", "-j4", "-d", target, tmp_path / "dump")
    succeed("pg_restore", "-j4", "--clean", "--if-exists", "-d", target, tmp_path / "dump")
    with connect(target) as copy:
        check_copy(copy, contents(source))


def test_one_array_by_pattern(source, new_database, tmp_path):
    target = new_database()
    succeed("pg_dump", "-Fc", "-t", "temps*", "-f", tmp_path / "whole", source.info.dbname)
    succeed("pg_dump", "-Fc", "-t", "temps", "-f", tmp_path / "bare", source.info.dbname)
    succeed("pg_dump", "-Fc", "-t", "temps*", "--schema-only", "-f", tmp_path / "empty", source.info.dbname)
    with connect(target) as copy:
        copy.execute("CREATE EXTENSION scidb_pg")
        assert "temps$chunks" in run("pg_restore", "-d", target, tmp_path / "bare").stderr
        succeed("pg_restore", "-d", target, tmp_path / "empty")
        with pytest.raises(psycopg.errors.DataCorrupted, match='array "temps"'):
            copy.execute("SELECT count(*) FROM temps")
        succeed("pg_restore", "--clean", "--if-exists", "-d", target, tmp_path / "whole")
        check_copy(copy, contents(source, TEMPS))


def test_cells_outlive_the_extension(source):
    expected = contents(source, TEMPS)
    source.execute("DROP EXTENSION scidb_pg CASCADE; CREATE EXTENSION scidb_pg")
    source.execute("""SELECT scidb.attach('"temps$chunks"')""")
    check_copy(source, expected)


def fill(cluster):
    db = cluster.connect()
    db.execute("CREATE EXTENSION scidb_pg")
    db.execute(ARRAYS)
    return db


def test_pg_upgrade():
    with Cluster().create().start(fsync="off") as old, Cluster().create() as new:
        with fill(old) as db:
            expected = contents(db)
        old.stop()
        new.run(
            "pg_upgrade", "-U", "postgres", "--no-sync", "-b", old.bin, "-B", new.bin, "-d", old.data, "-D", new.data
        )
        with new.start(fsync="off").connect() as copy:
            check_copy(copy, expected)


def test_standby_follows_and_never_serves_an_old_chunk():
    with Cluster().create().start(fsync="off") as primary, Cluster() as standby, fill(primary) as db:
        standby.run(
            "pg_basebackup", "-h", primary.folder, "-p", 5432, "-U", "postgres", "-RN", "-c", "fast", "-D", standby.data
        )
        replica = standby.start(fsync="off").connect()

        def catch_up():
            position = db.execute("SELECT pg_current_wal_lsn()").fetchone()[0]
            deadline = time.monotonic() + 30
            while not replica.execute("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", [position]).fetchone()[0]:
                assert time.monotonic() < deadline
                time.sleep(0.01)

        assert contents(replica) == contents(db)
        changes = ["", "remove_versions(a)", "remove(a)"]
        for value, change in enumerate([*changes, *changes]):
            db.execute("SELECT afl_exec(%s::text)", [f"store(build(<v:int64>[i=0:9999], {value}), a)"])
            for _ in range(2):
                catch_up()
                assert replica.execute("SELECT min(v), max(v) FROM a").fetchone() == (value, value)
                db.execute('VACUUM FULL "a$chunks"')
            db.execute("SELECT afl_exec(%s::text)", [change])
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            replica.execute("SELECT afl('delete(temps, true)')")
