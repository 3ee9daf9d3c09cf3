"""A materialized table under failures, other connections, tight memory, tablespaces and dumps."""

import subprocess

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cluster import BIN
from materializing import SALES, are_whole, attributes_of, have_same_rows, is_sorted, materialize, rows, segments, value
from psycopg import errors

LARGE = "SELECT n AS id, abs(hashint4(n)) % 500 AS k, md5(n::text) AS t, n / 7.0 AS x FROM generate_series(1, 60000) n"
EVERY_STEP = {
    "segby": "k",
    "segopt": "ffd",
    "sort": "t",
    "segmentation": 9000,
    "dedup": "k,t",
    "keys": "id",
    "select": "g_cnt(k;)>0",
}


def another(db):
    return psycopg.connect(dbname=db.info.dbname, autocommit=True)


def state(db):
    return (
        rows(db, "TABLE m"),
        rows(db, "SELECT * FROM scidb.segments('m')"),
        attributes_of(db),
        value(db, "SELECT obj_description('m'::regclass)"),
    )


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_cancel_at_any_stage_leaves_the_old_table(db, mode):
    materialize(db, "SELECT 0 AS id, 1 AS k, 'x' AS t, 1.0 AS x", title="old", **EVERY_STEP)
    before = state(db)
    timeout = 2
    while True:
        try:
            with db.transaction():
                db.execute(f"SET LOCAL statement_timeout = {int(timeout)}")
                materialize(db, LARGE, title="new", **{mode: 1}, **EVERY_STEP)
                db.execute("RESET statement_timeout")
            break
        except errors.QueryCanceled:
            assert state(db) == before
        timeout *= 1.3
    assert timeout > 2
    assert value(db, "SELECT count(*) FROM m") == 60000 + (mode == "append")


def test_a_failure_in_the_last_step_leaves_the_old_table(db):
    db.execute(SALES)
    materialize(db, "sales", sortseg="day", title="old")
    before = state(db)
    db.execute("""
        CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
        CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('GRANT') EXECUTE FUNCTION refuse()""")
    with pytest.raises(errors.DivisionByZero):
        materialize(db, "SELECT 1 AS other", replace=1, title="new", users="public")
    assert state(db) == before


def test_it_spills_within_its_memory(db):
    db.execute("SET scidb.work_mem = '8MB'")
    assert materialize(db, LARGE, **EVERY_STEP)[0] == 60000
    db.execute("RESET scidb.work_mem; SET scidb.threads = 1")
    materialize(db, LARGE, path="in_memory", **EVERY_STEP)
    assert segments(db, "id") == segments(db, "id", "in_memory")
    assert (
        have_same_rows(db, "TABLE m", LARGE) and are_whole(segments(db, "k")) and all(map(is_sorted, segments(db, "t")))
    )


def test_readers_see_the_old_table_or_the_new(db):
    materialize(db, "SELECT 1 AS v, 2 AS w")
    with another(db) as reader:
        reader.execute("SET lock_timeout = '5s'; BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert rows(reader, "TABLE m") == [(1, 2)]
        materialize(db, "SELECT 3 AS v, 4 AS w", replace=1, compression="small")
        assert rows(reader, "TABLE m") == [(1, 2)]
        reader.execute("COMMIT")
        with db.transaction():
            materialize(db, "SELECT 5 AS v, 6 AS w", replace=1)
            assert rows(reader, "TABLE m") == [(3, 4)]
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        materialize(db, "SELECT 7 AS w, 8 AS v", replace=1)
        with pytest.raises(errors.SerializationFailure):
            reader.execute("TABLE m")


def test_appends_take_turns(db):
    def append(first):
        with another(db) as writer:
            for number in range(first, 30, 3):
                materialize(writer, f"SELECT {number} % 4 AS k, {number} AS v", append=1, segby="k", sort="v")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(append, range(3)))
    assert sorted(segments(db, "v")) == [[(number,) for number in range(key, 30, 4)] for key in range(4)]


def test_a_temporary_table_ends_with_its_connection(db):
    materialize(db, "SELECT 1 AS v", temp=1)
    with another(db) as other:
        assert value(other, "SELECT to_regclass('m')") is None
    db.execute("DISCARD TEMP")
    assert rows(db, "SELECT relname FROM pg_class WHERE relname IN ('m', 'm$chunks')") == []


def test_targetdir_and_store_type(db, folder):
    name = folder.name.replace("-", "_").lower()
    space = (
        "SELECT spcname FROM pg_class c LEFT JOIN pg_tablespace t ON t.oid = reltablespace WHERE relname = 'm$chunks'"
    )
    db.execute(f"CREATE TABLESPACE {name} LOCATION '{folder}'")
    try:
        db.execute(f"SET scidb.ssd_tablespace = {name}; SET scidb.nvm_tablespace = pg_default")
        for attributes, expected in [
            ({"targetdir": name}, name),
            ({"store_type": "nvm"}, None),
            ({"targetdir": f"{folder}/"}, name),
            ({"targetdir": "pg_default"}, None),
            ({"store_type": "ssd"}, name),
            ({}, name),
        ]:
            materialize(db, "SELECT 1 AS v", replace=1, **attributes)
            assert value(db, space) == expected
        assert materialize(db, "SELECT 2 AS v", append=1, store_type="ssd") == (2, 2)
        for attribute, given in [("store_type", "nvm"), ("targetdir", "pg_default")]:
            with pytest.raises(errors.InvalidParameterValue, match=attribute):
                materialize(db, "SELECT 3 AS v", append=1, **{attribute: given})
    finally:
        db.execute("DROP FOREIGN TABLE IF EXISTS m")
        db.execute(f"DROP TABLESPACE {name}")


def test_a_dump_gives_the_same_rows_segments_and_descriptions(db, new_database, tmp_path):
    db.execute(f"{SALES}; CREATE TYPE mood AS ENUM ('sad', 'calm')")
    source = """SELECT day, 'calm'::mood AS mood, region::varchar(9) COLLATE "C", amount FROM sales"""
    materialize(db, "sales")
    db.execute("CREATE VIEW latest AS SELECT max(day) FROM m")
    materialize(
        db, source, replace=1, sortseg="day", segmentation=500, title="Sales", sdesc="s", ldesc="l", indexcols="amount"
    )
    subprocess.run([BIN / "pg_dump", "-Fc", "-f", tmp_path / "dump", db.info.dbname], check=True)
    name = new_database()
    subprocess.run([BIN / "pg_restore", "-j2", "-d", name, tmp_path / "dump"], check=True)
    with psycopg.connect(dbname=name, autocommit=True) as copy:
        for _ in range(2):
            assert state(copy) == state(db) and rows(copy, "TABLE latest") == rows(db, "TABLE latest")
            assert materialize(copy, source, append=1) == materialize(db, source, append=1)


def test_long_values_get_smaller_chunks(db):
    source = "SELECT n, repeat(md5(n::text), 300) AS t FROM generate_series(1, 8000) n"
    db.execute("SET scidb.work_mem = '64MB'")
    materialize(db, source, sort="t")
    assert rows(db, "SELECT n, md5(t) FROM m") == rows(db, f"SELECT n, md5(t) FROM ({source}) s ORDER BY t")


def test_columns_that_stop_fitting_their_narrow_form(db):
    source = """SELECT CASE WHEN n < 30000 THEN 'same' ELSE n::text END AS t, n,
                       CASE n WHEN 40000 THEN 'NaN' WHEN 45000 THEN 0.125 ELSE nullif(n % 9, 0) * 0.5 END AS x
                FROM generate_series(1, 50000) n"""
    db.execute("SET scidb.work_mem = '16MB'")
    materialize(db, source, sortseg="x", sort="t", segmentation=9000)
    expected = f"SELECT s::text FROM ({source}) s ORDER BY x <> 'NaN' NULLS FIRST, x, t, n"
    assert rows(db, "SELECT m::text FROM m") == rows(db, expected)
