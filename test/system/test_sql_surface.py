"""What needs a driver or a second connection: parameters, progress, cancelling, and DDL beside afl()."""

import math
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cluster import BIN
from scipy.stats import hypergeom

ENDLESS = "filter(build(<v:double>[x=0:99999, y=0:99999], sin(x * y)), v > 1)"


def connect_again(db):
    """The timeout ends a long query even if its test fails."""
    return psycopg.connect(dbname=db.info.dbname, autocommit=True, options="-c statement_timeout=30s")


def wait_for(db, query):
    for _ in range(1000):
        if rows := db.execute(query).fetchall():
            return rows
        time.sleep(0.01)
    raise AssertionError(f"no rows from {query}")


def test_typed_columns_in_a_connection_that_has_not_loaded_the_library(db):
    db.execute("SELECT afl('store(build(<v:int64>[i=0:999999], i), a)')")
    with connect_again(db) as fresh:
        assert fresh.execute("SELECT v FROM afl('scan(a)') WHERE i = 7").fetchall() == [(7,)]
    with connect_again(db) as fresh:
        plan = fresh.execute("EXPLAIN SELECT * FROM afl_rows('scan(a)') AS t(i bigint, v bigint)").fetchone()
        assert "Custom Scan" in plan[0]


@pytest.mark.parametrize("binary", [False, True])
def test_a_drivers_parameters(db, binary):
    db.execute("SELECT afl(%s)", ["store(build(<v:int64>[i=0:3], i), a)"], binary=binary)
    query = "SELECT v FROM afl_rows(%s::text, %s, %s, %s::text) AS t(i bigint, v bigint)"
    statement = "filter(a, v > $1 and v < $2 and strlen($3) = 2)"
    assert db.execute(query, [statement, 0, 2.5, "')"], binary=binary).fetchall() == [(1,), (2,)]


def test_binary_copy_of_values_and_of_damaged_ones(db):
    db.execute("CREATE TABLE scenes AS SELECT afl_array('build(<v:double>[i=0:99], sin(i))') AS image")
    (image,) = db.execute("SELECT image FROM scenes", binary=True).fetchone()

    def copy_in(value):
        with db.cursor().copy("COPY scenes FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["bytea"])
            copy.write_row([value])

    copy_in(image)
    assert db.execute("SELECT count(*), count(DISTINCT image::text) FROM scenes").fetchone() == (2, 1)
    for length in (0, 1, 17, len(image) - 1):
        with pytest.raises(psycopg.errors.InvalidBinaryRepresentation):
            copy_in(image[:length])


def test_views_over_afl_survive_a_parallel_restore(db, new_database, tmp_path):
    db.execute("""
        SELECT afl('store(build(<v:int64>[i=0:3], i), a)');
        CREATE TABLE scenes (image scidb_array CHECK (cardinality(scidb.regrid(image, 2, 'sum(v)')::int[]) = 1));
        INSERT INTO scenes VALUES (ARRAY[1, 2]);
        CREATE VIEW halves AS SELECT t.* FROM afl('regrid(a, 2, sum(v))') WITH ORDINALITY AS t(half);
        CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM afl('scan(a)');
        ALTER FOREIGN TABLE a RENAME TO b
    """)
    restored = new_database()
    subprocess.run([BIN / "pg_dump", "-Fc", "-f", tmp_path / "dump", db.info.dbname], check=True)
    subprocess.run([BIN / "pg_restore", "-j4", "--exit-on-error", "-d", restored, tmp_path / "dump"], check=True)
    with psycopg.connect(dbname=restored) as copy:
        assert copy.execute("TABLE halves").fetchall() == [(0, 1, 1), (1, 5, 2)]
        assert copy.execute("SELECT sum, image::int[] FROM total, scenes").fetchall() == [(6, [1, 2])]


def test_progress_shows_a_role_only_what_it_may_watch(db):
    role = f"watcher_{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {role}")
    with connect_again(db) as busy, ThreadPoolExecutor() as pool:
        running = pool.submit(busy.execute, f"SELECT afl_exec('{ENDLESS}')")
        try:
            watch = f"SELECT tasks_done, tasks_found, query FROM scidb.progress WHERE pid = {busy.info.backend_pid}"
            ((done, found, query),) = wait_for(db, watch + " AND tasks_done > 0")
            assert done < found and ENDLESS in query
            wait_for(db, watch + f" AND tasks_done > {done}")
            db.execute(f"SET ROLE {role}")
            assert db.execute(watch).fetchall() == []
            assert db.execute("SELECT * FROM scidb.task_counts()").fetchall() == []
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                db.execute("SELECT afl_exec('cancel($1)', %s)", [busy.info.backend_pid])
        finally:
            db.execute(f"RESET ROLE; DROP ROLE {role}")
            db.execute("SELECT afl_exec('cancel($1)', %s)", [busy.info.backend_pid])
        assert isinstance(running.exception(), psycopg.errors.QueryCanceled)
        assert db.execute(watch).fetchall() == []


def test_terminating_a_backend_inside_a_task_harms_no_other(db):
    for _ in range(3):
        with connect_again(db) as busy, ThreadPoolExecutor() as pool:
            pid = busy.info.backend_pid
            running = pool.submit(busy.execute, f"SET scidb.threads = 4; SELECT afl_exec('{ENDLESS}')")
            wait_for(db, f"SELECT 1 FROM scidb.progress WHERE pid = {pid} AND tasks_done > 0")
            assert db.execute("SELECT pg_terminate_backend(%s, 5000)", [pid]).fetchone() == (True,)
            assert "administrator command" in str(running.exception())


def test_columns_stay_right_beside_concurrent_ddl(db):
    db.prepare_threshold = None
    query = "SELECT * FROM afl('build(<a:int64>[i=0:0], 1)') AS a, afl('build(<b:bool>[j=2:2], true)') AS b"
    stop = threading.Event()

    def invalidate():
        with connect_again(db) as other:
            while not stop.is_set():
                other.execute("ALTER TYPE afl_result OWNER TO pg_monitor; ALTER TYPE afl_result OWNER TO CURRENT_USER")

    with ThreadPoolExecutor() as pool:
        running = pool.submit(invalidate)
        try:
            for _ in range(500):
                cursor = db.execute(query)
                assert [column.name for column in cursor.description] == ["i", "a", "j", "b"]
                assert cursor.fetchall() == [(0, 1, 2, True)]
        finally:
            stop.set()
        running.result()


@pytest.mark.parametrize(
    ("afl_type", "label"), [("uuid", "md5(n::text)::uuid"), ("binary", "int4send(n)"), ("numeric", "n * 1.5")]
)
def test_labels_that_are_passed_by_reference_are_told_apart(db, afl_type, label):
    db.execute(f"SELECT afl_exec('create array a <v:int32> [k({afl_type})=*]')")
    db.execute(f"CREATE VIEW twice AS SELECT {label} AS k, n FROM generate_series(1, 100) n, generate_series(1, 2)")
    assert db.execute("INSERT INTO a TABLE twice ON CONFLICT DO NOTHING").rowcount == 100
    assert db.execute("UPDATE a SET v = v + 1 FROM twice WHERE a.k = twice.k").rowcount == 100
    assert db.execute("SELECT sum(v) FROM a").fetchone() == (5150,)


@pytest.mark.parametrize("level", ["ROW", "STATEMENT"])
def test_after_triggers_see_the_cells_of_their_statement(db, level):
    db.execute(f"""
        SELECT afl_exec('create array a <v:int32> [i=0:*]');
        CREATE TABLE seen (cells bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
          AS $$ BEGIN INSERT INTO seen SELECT count(*) FROM a; RETURN NULL; END $$;
        CREATE TRIGGER note AFTER INSERT ON a FOR EACH {level} EXECUTE FUNCTION note()""")
    with db.cursor().copy("COPY a FROM STDIN") as copy:
        copy.write("0\t1\n1\t1\n")
    db.execute("WITH one AS (INSERT INTO a VALUES (2, 1)), two AS (INSERT INTO a VALUES (3, 1)) SELECT 1")
    db.execute("INSERT INTO a VALUES (4, 1)")
    assert db.execute("SELECT DISTINCT cells FROM seen ORDER BY 1").fetchall() == [(2,), (4,), (5,)]


@pytest.mark.parametrize("dropped", ["COLLATION plain", "VIEW shape", "FUNCTION one"])
def test_no_cascade_takes_a_column_from_an_array(db, dropped):
    db.execute("""
        CREATE COLLATION plain FROM "C";
        CREATE VIEW shape AS SELECT 1 AS n;
        CREATE FUNCTION one() RETURNS int LANGUAGE sql RETURN 1;
        CREATE DOMAIN amount AS int DEFAULT one()""")
    db.execute("SELECT scidb.materialize($$SELECT 'x'::text COLLATE plain AS t$$, path => 'm')")
    db.execute("SELECT afl_exec($$store(sql('SELECT shape AS s, 2::amount AS a FROM shape'), a)$$)")
    with pytest.raises(psycopg.errors.DependentObjectsStillExist, match="cannot drop column"):
        db.execute(f"DROP {dropped} CASCADE")
    assert db.execute("SELECT m.t, (a.s).n, a.a::int FROM m, a").fetchall() == [("x", 1, 2)]


def test_a_default_keeps_its_digits_whatever_the_session_prints(db):
    db.execute("SET extra_float_digits = 0")
    db.execute(f"SELECT afl_exec('create array a <v:double default {0.1 + 0.2}> [i=0:*]')")
    db.execute("INSERT INTO a (i) VALUES (0)")
    assert db.execute("SELECT v FROM a", binary=True).fetchall() == [(0.1 + 0.2,)]


@pytest.mark.parametrize("bystander", ["other.a", "b"])
def test_a_rename_into_another_schema_needs_only_the_new_name_free(db, bystander):
    db.execute("CREATE SCHEMA other")
    db.execute("SELECT afl_exec('store(build(<v:int64>[i=0:0], 1), a)')")
    db.execute(f"SELECT afl_exec('store(build(<v:int64>[i=0:0], 2), {bystander})')")
    db.execute("SELECT afl_exec('rename(a, other.b)')")
    assert db.execute(f"SELECT (SELECT v FROM other.b), (SELECT v FROM {bystander})").fetchone() == (1, 2)


def test_a_numeric_converts_to_any_uint64(db):
    db.execute(f"CREATE TABLE t AS SELECT unnest(ARRAY[-0.5, 7.9, {2**63}, {2**64 - 1}.9]) AS n")
    query = "SELECT u FROM afl($$apply(sql('TABLE t'), u, uint64(n))$$) ORDER BY u"
    assert db.execute(query).fetchall() == [(0,), (7,), (2**63,), (2**64 - 1,)]
    db.execute("INSERT INTO t VALUES (-1)")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        db.execute(query)


@pytest.mark.parametrize("sql_type", ["float4", "float8", "numeric"])
def test_approxdc_counts_as_sql_does(db, sql_type):
    values = "{0,0.0,1,1.0,1.00,10,100.0,1.5,1.50,NaN}"
    db.execute(f"CREATE TABLE t AS SELECT unnest(ARRAY[x, -x]) AS v FROM unnest('{values}'::{sql_type}[]) x")
    counted = db.execute("SELECT n FROM afl($$aggregate(sql('TABLE t'), approxdc(v) as n)$$)").fetchone()
    assert counted == db.execute("SELECT count(DISTINCT v) FROM t").fetchone()


@pytest.mark.parametrize(
    ("function", "method", "x"),
    [
        ("hygepmf", "pmf", math.nan),
        ("hygecdf", "cdf", math.nan),
        ("hygecdf", "cdf", 2.0),
        *[("hygequant", "ppf", x) for x in (math.nan, -0.5, 0.5, 1.5)],
    ],
)
def test_hypergeometric_functions_outside_their_domain(db, function, method, x):
    statement = f"build(<v:double>[i=0:0], {function}($1, 5, 7, 4))"
    query = "SELECT v FROM afl_rows(%s::text, %s::float8) AS t(i bigint, v float8)"
    expected = getattr(hypergeom(12, 5, 4), method)(x)
    assert db.execute(query, [statement, x]).fetchone()[0] == pytest.approx(expected, nan_ok=True)
