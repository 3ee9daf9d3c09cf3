"""Set operations, grouped subqueries and IN that the engine computes give what PostgreSQL gives for heap tables."""

import random

import psycopg
import pytest
from afl_files import run
from random_queries import (
    ODD_VALUES,
    CUBE,
    CUBE_WORDS,
    GRID,
    GRID_WORDS,
    SALES_WORDS,
    SEGMENTED_SALES,
    Writer,
    assert_same,
    load,
    outcome,
    plan_of,
)

ARRAYS = pytest.mark.parametrize(
    ("script", "words"),
    [(GRID, GRID_WORDS), (CUBE, CUBE_WORDS), (SEGMENTED_SALES, SALES_WORDS)],
    ids=["grid", "cube", "sales"],
)
IN_ENGINE = "kept in the engine"


def count_pushed(db, queries, sign):
    """Checks each query, and counts those whose plans show the sign."""
    pushed = 0
    for number, query in enumerate(queries):
        db.execute(f"SET scidb.threads = {1 + number % 3}")
        assert_same(db, query)
        pushed += sign in str(outcome(db, "EXPLAIN " + query.replace("SOURCE", "cells")))
    return pushed


@ARRAYS
def test_random_queries_on_unions(db, script, words):
    load(db, script, ODD_VALUES)
    db.execute("ANALYZE cells, heap")

    def on_union(writer):
        test = f"coalesce({writer.word('test')}, false)"
        parts = [f"SOURCE WHERE {test} AND n > 0", f"SOURCE WHERE NOT {test} AND n > 0", "SOURCE WHERE n <= 0"]
        parts.append(writer.random.choice(["SOURCE", "heap"]) + " WHERE n IS NULL")
        writer.random.shuffle(parts)
        union = " UNION ALL ".join(f"SELECT * FROM {part}" for part in parts)
        return writer.query().replace("SOURCE", f"({union}) AS s")

    assert count_pushed(db, [on_union(Writer(words, seed)) for seed in range(70)], "Custom Scan") > 25


@ARRAYS
def test_random_set_operations(db, script, words):
    load(db, script, ODD_VALUES)
    db.execute("ANALYZE cells, heap")

    def set_operation(writer):
        choose = writer.random.choice
        # The branches of a column are all alike, or are numbers of any type.
        columns = [
            choose([[writer.word("key")], [writer.word("other")], ["n", "n::int2", "n * 2::int8", "n / 2", "f"]])
        ]
        columns += choose([[], [[writer.word("key")]], [["n", "-n", "3", "NULL::int"]]])

        def tree(depth):
            if depth == 0:
                source = choose(5 * ["SOURCE"] + ["(SELECT * FROM heap WHERE n = 0) s"])
                values = ", ".join(map(choose, columns))
                return f"SELECT {choose(['', '', 'DISTINCT'])} {values} FROM {source} {writer.where()}"
            operation = choose(["UNION", "INTERSECT", "EXCEPT"]) + choose(["", "", " ALL"])
            sides = [tree(depth - 1), tree(choose(range(depth)))]
            writer.random.shuffle(sides)
            return f"({sides[0]}) {operation} ({sides[1]})"

        return f"{tree(choose([1, 1, 2, 3]))} ORDER BY {'1, 2' if len(columns) == 2 else '1'}"

    assert count_pushed(db, [set_operation(Writer(words, seed)) for seed in range(120)], "Custom Scan") > 35


@ARRAYS
def test_random_queries_on_groups(db, script, words):
    load(db, script, ODD_VALUES)

    def on_groups(writer):
        having = writer.random.choice(["", "HAVING count(*) > 2", "HAVING max(f) > avg(n) OR min(n) IS NULL"])
        groups = f"""SELECT {writer.word("key")} AS k, max(f) AS f, sum(n) AS n, avg(n) + 1 AS mean
                     FROM SOURCE {writer.where()} GROUP BY 1 {having}"""
        return writer.random.choice(
            [
                "SELECT count(k), count(DISTINCT n), min(f), sum(mean) FROM ({}) s",
                "SELECT k, sum(n), max(mean) FROM ({}) s GROUP BY 1 ORDER BY 1",
                "SELECT n, rank() OVER (ORDER BY n), sum(mean) OVER (ORDER BY n) FROM ({}) s ORDER BY 1",
            ]
        ).format(groups)

    assert count_pushed(db, [on_groups(Writer(words, seed)) for seed in range(70)], "Custom Scan") > 20


@ARRAYS
def test_random_tests_against_subqueries(db, script, words):
    load(db, script, ODD_VALUES)

    def with_test(writer):
        value = writer.random.choice([writer.word("key"), writer.word("other"), "f", "n::bigint"])
        rows = writer.random.choice(
            [writer.word("test"), f"{value} IS NOT NULL AND n > 8", "n > 1e6", f"{value} IS NULL"]
        )
        member = "n" if value == "n::bigint" else value
        test = f"{value} {writer.random.choice(['IN', 'NOT IN'])} (SELECT {member} FROM heap WHERE {rows})"
        return writer.random.choice(
            [
                "SELECT {}, count(*) FROM SOURCE GROUP BY 1 ORDER BY 1",
                "SELECT count(*), sum(n) FROM SOURCE WHERE {} OR n = 1",
            ]
        ).format(test)

    assert count_pushed(db, [with_test(Writer(words, seed)) for seed in range(80)], "Pushed Aggregates") > 40


# Each takes rows of two bigints, a and b, and a text t, from {0} and perhaps {1}, and gives such rows.
LAYERS = [
    "SELECT a, b, t FROM {0} WHERE b % 3 <> 1",
    "SELECT a + 1 AS a, nullif(b, 4) AS b, t || 'x' AS t FROM {0}",
    "SELECT a, 1::int8 AS b, 'one'::text AS t FROM {0} WHERE md5(t) > '3'",
    "SELECT a, b, t FROM {0} WHERE a NOT IN (SELECT b FROM {1} WHERE b > 5) OR t IN (SELECT kind FROM kinds)",
    "SELECT a, b, t FROM {0} WHERE now() > '2000-01-01' AND b <= (SELECT avg(b) FROM {1})",
    "SELECT a, count(*) AS b, min(t) AS t FROM {0} GROUP BY a",
    "SELECT a / 2 AS a, max(b) - 1 AS b, t FROM {0} GROUP BY 1, t HAVING count(DISTINCT b) > 1",
    "SELECT a, rank() OVER (ORDER BY sum(b)) AS b, t FROM {0} GROUP BY a, t",
    "SELECT a, unnest(ARRAY[min(b), max(b)]) AS b, t FROM {0} GROUP BY a, t",
    "SELECT a, mode() WITHIN GROUP (ORDER BY b) AS b, t FROM {0} GROUP BY ROLLUP (a, t)",
    "SELECT max(a) AS a, count(t) AS b, max(t) AS t FROM {0}",
    "SELECT DISTINCT a, b / 2 AS b, t FROM {0}",
    "SELECT DISTINCT count(*) AS a, max(b) AS b, t FROM {0} GROUP BY a, t",
    "SELECT DISTINCT ON (a, t) a, b, t FROM {0} ORDER BY a, t, b DESC",
    "SELECT a, b - min(b) OVER (PARTITION BY t) AS b, t FROM {0}",
    "SELECT DISTINCT a, count(b) OVER (PARTITION BY t ORDER BY a RANGE 2 PRECEDING) AS b, t FROM {0}",
    "SELECT a, b, t FROM (SELECT a, b, t, rank() OVER (PARTITION BY a ORDER BY b) AS r FROM {0}) s WHERE r < 9",
    "SELECT a, b, t FROM {0} ORDER BY b, a, t",
    "SELECT a, b, t FROM {0} ORDER BY b DESC, a, t LIMIT 700",
    "SELECT a, b, t FROM {0} OFFSET 0",
    "SELECT a, b, t FROM {0} UNION ALL SELECT b, a, t FROM {1}",
    "SELECT a, b, t FROM {0} WHERE a > 3 UNION ALL SELECT k::int8, NULL, kind FROM kinds",
    "SELECT a, b, t FROM {0} UNION SELECT a, b, t FROM {1}",
    "SELECT a, b, t FROM {0} EXCEPT SELECT b, a, t FROM {1}",
    "SELECT a, b, t FROM {0} INTERSECT SELECT a, b / 2, t FROM {1} UNION SELECT k::int8, NULL, kind FROM kinds",
    "SELECT a, b, t FROM {0} EXCEPT ALL SELECT a, b / 2, t FROM {1}",
    "SELECT a, b / 2 AS b, t FROM {0} INTERSECT ALL SELECT a, b, t FROM {1} ORDER BY 2",
    "SELECT a, k::int8 AS b, t FROM {0} LEFT JOIN kinds ON b >= k * 4 AND b < k * 4 + 5",
    "SELECT a, b, t FROM {0} WHERE NOT EXISTS (SELECT FROM {1} WHERE o.a = l.a AND o.b > l.b + 9)",
    "SELECT a, b, kind AS t FROM {0} LEFT JOIN kinds ON k = b",
    "SELECT a, k::int8 AS b, t FROM {0} JOIN kinds ON b >= k * 4 AND b < k * 4 + 5",
    "SELECT a, l.b + r.b AS b, t FROM {0} FULL JOIN (SELECT a, max(b) AS b FROM {1} GROUP BY a) r USING (a)",
    "SELECT a, b - m AS b, t FROM {0}, (SELECT max(b) AS m FROM {1}) r",
    "SELECT a, b, t FROM {0} WHERE EXISTS (SELECT FROM {1} WHERE o.a = l.b)",
    "SELECT a, b, t FROM {0} WHERE EXISTS (SELECT FROM kinds WHERE k + 1 = l.b AND l.a > 2)",
    "SELECT a, b, t FROM {0} WHERE NOT EXISTS (SELECT FROM {1} WHERE o.a = l.b AND o.t = l.t)",
    "SELECT a, b, t FROM {0} WHERE b IN (SELECT a FROM {1})",
    "SELECT a, k::int8 AS b, kind AS t FROM kinds JOIN {0} ON k = b",
    "SELECT k::int8 AS a, b, t FROM kinds LEFT JOIN {0} ON k = a",
    "SELECT a, k::int8 AS b, t FROM {0} LEFT JOIN kinds ON k = b WHERE k IS NULL",
    "SELECT l.a, r.b, t FROM {0} LEFT JOIN (SELECT DISTINCT a, a + 1 AS b FROM {1}) r ON r.a = l.b AND l.a > 1",
    "SELECT c.k AS a, c.y AS b, l.t FROM {0} JOIN SOURCE c ON c.x = l.a AND c.y = l.b",
    "SELECT a, c.y AS b, c.t FROM {0} LEFT JOIN SOURCE c ON c.x = l.a AND c.y = l.b + 1",
    "SELECT k::int8 AS a, (SELECT count(*) FROM {0} WHERE a < k) AS b, kind AS t FROM kinds WHERE k < 3",
    "WITH c AS MATERIALIZED (SELECT * FROM {0}) SELECT a, b, t FROM c",
]


def layered(choose, depth):
    if depth == 0:
        return "SELECT k AS a, y AS b, t FROM SOURCE"
    left, other = (layered(choose, below) for below in (depth - 1, choose(range(depth))))
    return choose(LAYERS).format(f"({left}) l", f"({other}) o")


def test_random_layers_of_subqueries(db):
    run(db, "store(apply(build(<k:int64>[x=0:39, y=0:49], (x * 7 + y * y) % 23), t, 'kind ' + string(x % 9)), cells)")
    db.execute("""CREATE TABLE kinds AS SELECT k, 'kind ' || k % 7 AS kind FROM generate_series(0, 11) AS k;
                  CREATE TABLE heap AS SELECT * FROM cells; ANALYZE cells, kinds, heap;
                  SET jit = off; SET enable_nestloop = off""")
    queries = [layered(random.Random(seed).choice, 2 + seed % 3) for seed in range(300)]
    totals = [f"SELECT t, count(*), sum(a), sum(a * b) FROM ({query}) s GROUP BY 1 ORDER BY 1" for query in queries]
    assert count_pushed(db, totals, "Custom Scan") > 100


@pytest.fixture
def kinds(db):
    run(db, "store(apply(build(<v:int64>[x=0:299, y=0:499], x * 500 + y), k, (x * 7 + y) % 53), cells)")
    run(db, "store(apply(filter(build(<v:int64>[i=-9:90000], -i), i % 97 = 0), k, 7), line)")
    db.execute("""CREATE TABLE kinds (k int PRIMARY KEY, kind text);
                  INSERT INTO kinds SELECT k, 'kind ' || k % 7 FROM generate_series(0, 49) AS k;
                  CREATE TABLE heap AS SELECT * FROM cells; ANALYZE cells, line, kinds, heap; SET jit = off""")
    return db


BOTH = "(SELECT v, k, 'grid' AS src FROM SOURCE UNION ALL SELECT v * 2, k, 'line' FROM line) s"
TOTALS = "(SELECT y, k, sum(v) AS t FROM SOURCE GROUP BY 1, 2) s"


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT src, k, avg(v) FROM {BOTH} WHERE v % 3 = 0 GROUP BY ROLLUP (1, 2) ORDER BY 1, 2",
        f"SELECT count(*) FROM {BOTH}",
        f"SELECT * FROM {BOTH} ORDER BY abs(v), src LIMIT 9",
        f"SELECT kind, src, sum(v) FROM {BOTH} FULL JOIN kinds USING (k) GROUP BY 1, 2 ORDER BY 1, 2",
        f"SELECT v, row_number() OVER () FROM {BOTH} WHERE k = 7",
        f"SELECT n, (SELECT sum(v) FROM {BOTH} WHERE k < n) FROM generate_series(6, 12) n",
        "SELECT count(*) FROM (SELECT FROM SOURCE WHERE k > 1 UNION ALL SELECT FROM kinds UNION ALL SELECT) s",
        "SELECT sum(k) FROM (SELECT k FROM SOURCE UNION ALL SELECT k::bigint FROM kinds UNION ALL SELECT NULL) s",
        """SELECT sum(t) FROM (SELECT sum(k)::bigint AS t FROM SOURCE GROUP BY y, k
           UNION ALL (SELECT v FROM SOURCE JOIN kinds USING (k) WHERE kind > 'kind 2'
           UNION ALL SELECT rank() OVER (ORDER BY v) FROM line)) s""",
        """SELECT sum(p), max(p) FROM (SELECT v::numeric(9, 1) AS p FROM SOURCE
           UNION ALL SELECT v * 1000000.125 FROM line) s""",
        """SELECT n, (SELECT sum(v) FROM (SELECT v + n AS v FROM SOURCE WHERE x = n
           UNION ALL SELECT k::bigint FROM kinds WHERE k < n) s) FROM generate_series(0, 6) n""",
        f"SELECT avg(t), count(*) FROM {TOTALS}",
        f"SELECT kind, max(t) FROM {TOTALS} JOIN kinds USING (k) GROUP BY 1 ORDER BY 1",
        "SELECT count(*), sum(k) FROM (SELECT DISTINCT y / 2, k FROM SOURCE) s",
        "SELECT count(*), max(t) FROM (SELECT k, sum(v) AS t FROM SOURCE WHERE v + x < 0 GROUP BY y, k) s",
    ],
)
def test_shapes_of_query(kinds, query):
    assert IN_ENGINE in plan_of(kinds, query)
    assert_same(kinds, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(v) FROM (SELECT v FROM SOURCE WHERE x = 1 UNION ALL SELECT v FROM heap) s",
        "SELECT sum(v) FROM ((SELECT v FROM SOURCE LIMIT 9) UNION ALL (SELECT v FROM line OFFSET 3)) s",
        "SELECT count(s) FROM (SELECT v, k FROM SOURCE UNION ALL SELECT v, k FROM line) s",
        "SELECT sum(t) FROM (SELECT sum(v) AS t FROM SOURCE GROUP BY ROLLUP (k)) s",
        "SELECT * FROM (SELECT k, rank() OVER (ORDER BY sum(v)) AS r FROM SOURCE GROUP BY k) s WHERE r < 3 ORDER BY 1",
        "SELECT sum(k * u) FROM (SELECT k, unnest(ARRAY[1, 2]) AS u FROM SOURCE GROUP BY k) s",
        "SELECT count(*) FROM (SELECT k FROM SOURCE GROUP BY y, k HAVING 9 / min(v) + max(v) > 1 AND min(v) > 0) s",
        "SELECT sum(t) FROM (SELECT sum(v) AS t FROM SOURCE GROUP BY k HAVING md5(k || '' || max(v)) < '8') s",
    ],
)
def test_what_stays_with_postgresql(kinds, query):
    assert IN_ENGINE not in plan_of(kinds, query)
    assert_same(kinds, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(v) FROM SOURCE WHERE y NOT IN (SELECT k FROM kinds) AND x NOT IN (SELECT -v FROM line)",
        "SELECT count(*) FROM SOURCE WHERE v NOT IN (SELECT v * 3 FROM heap WHERE x < 99) AND y = 7",
        f"SELECT sum(v) FROM {BOTH} WHERE k NOT IN (SELECT k FROM kinds WHERE kind > 'kind 1')",
        "SELECT max(t) FROM (SELECT sum(v) t FROM SOURCE GROUP BY y HAVING max(y) NOT IN (SELECT k FROM kinds)) s",
        """SELECT n, (SELECT sum(v) FROM SOURCE WHERE k NOT IN (SELECT k FROM kinds WHERE kind = 'kind ' || n))
           FROM generate_series(0, 8) n""",
        """SELECT kind, count(*) FROM SOURCE a JOIN kinds USING (k)
           WHERE (y + kinds.k IN (SELECT -v FROM line)) IS NOT FALSE GROUP BY 1 ORDER BY 1""",
    ],
)
@pytest.mark.parametrize("hashing_memory", ["4MB", "64kB"])
def test_shapes_of_in(kinds, query, hashing_memory):
    kinds.execute(f"SET work_mem = '{hashing_memory}'")
    plan = plan_of(kinds, query)
    assert "SubPlan" in plan
    assert "Aggregate  (" not in plan
    assert_same(kinds, query)


FEW = "SELECT k FROM SOURCE WHERE x < 2 AND y < 30"
MANY = "SELECT k FROM SOURCE WHERE x < 30 AND y < 200"
MISSING = f"SELECT y FROM SOURCE EXCEPT {FEW}"


def leaves_a_set_operation(plan):
    return any(node in plan for node in ["SetOp", "Append"])


@pytest.mark.parametrize(
    "query",
    [
        f"{MISSING} ORDER BY 1 DESC LIMIT 5 OFFSET 2",
        "SELECT v, k FROM SOURCE INTERSECT SELECT -v, k::int FROM line ORDER BY 1",
        "SELECT k FROM kinds UNION SELECT y / 3 FROM SOURCE UNION SELECT NULL UNION VALUES (-1) ORDER BY 1",
        "SELECT k FROM kinds WHERE kind > 'kind 1' EXCEPT SELECT k * 2 FROM SOURCE ORDER BY 1",
        "SELECT k, k, 'one' FROM SOURCE EXCEPT SELECT x, y, 'one' FROM SOURCE WHERE x > 9 ORDER BY 1",
        f"{MISSING} EXCEPT SELECT -v FROM line UNION (SELECT x FROM SOURCE INTERSECT ALL {MANY}) ORDER BY 1",
        f"SELECT x FROM SOURCE EXCEPT ({MISSING}) ORDER BY 1",
        f"SELECT x FROM SOURCE WHERE y < 20 EXCEPT ALL {MANY} ORDER BY 1",
        f"({MISSING}) INTERSECT ALL (SELECT x FROM SOURCE UNION {FEW}) ORDER BY 1",
        f"{MANY} EXCEPT ALL ({FEW} EXCEPT ALL SELECT k / 2 FROM kinds) EXCEPT ALL SELECT k FROM line ORDER BY 1",
        f"({FEW} UNION ALL {MANY}) INTERSECT ALL (SELECT y FROM SOURCE WHERE x < 99 EXCEPT ALL {FEW}) ORDER BY 1",
        f"{FEW} EXCEPT ALL SELECT k FROM SOURCE",
        "SELECT k FROM SOURCE WHERE v + x < 0 INTERSECT ALL SELECT k FROM SOURCE WHERE v + y < 0",
        f"SELECT k, count(*) FROM (SELECT k FROM SOURCE EXCEPT ALL {FEW}) s WHERE k > 3 GROUP BY 1 ORDER BY 1",
        """SELECT n, (SELECT sum(k) FROM (SELECT k FROM SOURCE INTERSECT ALL SELECT y FROM SOURCE WHERE x < n) s)
           FROM generate_series(0, 3) n""",
        f"SELECT x FROM SOURCE EXCEPT ({FEW} UNION ALL SELECT -v FROM line) ORDER BY 1",
        "SELECT x::int FROM SOURCE EXCEPT (SELECT k::int2 FROM SOURCE INTERSECT SELECT y::int2 FROM SOURCE) ORDER BY 1",
        "SELECT max(v) FROM SOURCE GROUP BY x INTERSECT SELECT v FROM SOURCE JOIN kinds USING (k) ORDER BY 1",
        "SELECT x FROM SOURCE EXCEPT SELECT y FROM SOURCE WHERE false ORDER BY 1",
        "WITH c AS MATERIALIZED (SELECT 2 * k FROM kinds) SELECT y FROM SOURCE EXCEPT TABLE c ORDER BY 1",
        f"WITH c AS ({MISSING}) SELECT count(*) FROM c JOIN c d ON c.y = d.y + 2",
        f"SELECT count(*), sum(y) FROM ({MISSING}) s WHERE y % 3 = 0",
        f"SELECT s FROM ({MISSING}) s ORDER BY 1",
        f"SELECT k FROM kinds WHERE k IN ({MISSING}) ORDER BY 1",
        f"SELECT sum(v) FROM SOURCE WHERE x NOT IN ({MISSING})",
        """SELECT n, y FROM generate_series(0, 4) n,
           LATERAL (SELECT y + n AS y FROM SOURCE WHERE y < 9 EXCEPT SELECT k FROM SOURCE WHERE v < n) s
           ORDER BY 1, 2""",
        """SELECT n, (SELECT sum(k) FROM (SELECT k FROM SOURCE INTERSECT SELECT k::int8 FROM kinds WHERE k < n) s)
           FROM generate_series(0, 4) n""",
        pytest.param(
            " UNION ".join(f"SELECT k + {n} FROM SOURCE WHERE x = {n}" for n in range(300)) + " ORDER BY 1", id="wide"
        ),
    ],
)
def test_shapes_of_set_operation(kinds, query):
    assert not leaves_a_set_operation(plan_of(kinds, query))
    kinds.execute("EXPLAIN VERBOSE " + query.replace("SOURCE", "cells"))
    assert_same(kinds, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k FROM SOURCE WHERE x = 1 EXCEPT SELECT y + 9 FROM heap ORDER BY 1",
        f"SELECT x FROM SOURCE EXCEPT ({FEW} EXCEPT ALL SELECT k FROM kinds) ORDER BY 1",
        "SELECT FROM SOURCE INTERSECT SELECT FROM line",
        "SELECT ARRAY[k] FROM SOURCE EXCEPT SELECT ARRAY[k] FROM line ORDER BY 1",
        f"WITH RECURSIVE r AS (({MISSING}) UNION SELECT y / 2 FROM r) SELECT * FROM r ORDER BY 1",
        pytest.param(MISSING + "".join(f" EXCEPT SELECT {n}::int8" for n in range(90, 300)) + " ORDER BY 1", id="deep"),
    ],
)
def test_set_operations_that_stay_with_postgresql(kinds, query):
    assert leaves_a_set_operation(plan_of(kinds, query))
    assert_same(kinds, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT f FROM SOURCE WHERE f::text <> '0' EXCEPT SELECT f FROM SOURCE WHERE f > 0",
        "SELECT f FROM SOURCE WHERE f::text = '-0' OR f > 9 EXCEPT SELECT n FROM SOURCE",
        "SELECT price FROM SOURCE EXCEPT SELECT n FROM SOURCE",
        "SELECT n FROM SOURCE EXCEPT SELECT round(mixed, 1) FROM SOURCE WHERE mixed > 0",
        "SELECT code FROM SOURCE EXCEPT SELECT code::char(5) FROM SOURCE WHERE code <> 'x'",
        "SELECT code FROM SOURCE EXCEPT SELECT 'x'",
        "SELECT shop FROM SOURCE UNION SELECT name FROM SOURCE",
        "SELECT day FROM SOURCE EXCEPT SELECT day + interval '9 days' FROM SOURCE",
        "SELECT name FROM SOURCE EXCEPT SELECT name COLLATE any_case FROM SOURCE WHERE name = 'a'",
        """(SELECT name COLLATE any_case FROM SOURCE EXCEPT SELECT name FROM SOURCE WHERE name = 'a')
           EXCEPT SELECT name COLLATE "C" FROM SOURCE WHERE name ILIKE 'ab'""",
        "(SELECT b FROM SOURCE EXCEPT SELECT b + 1 FROM SOURCE) EXCEPT SELECT f FROM SOURCE",
    ],
)
def test_set_operations_cast_and_compare_as_postgresql_does(db, query):
    load(db, SEGMENTED_SALES, ODD_VALUES)
    assert_same(db, f"SELECT v::text COLLATE \"C\" FROM ({query}) s (v) WHERE lower(v::text) <> 'ab' ORDER BY 1")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT v / 3, k / 9 FROM SOURCE EXCEPT ALL SELECT -v, 0 FROM line ORDER BY 2 DESC, 1 LIMIT 900 OFFSET 70000",
        """SELECT nullif(v / 9, 3), (k / 30)::text COLLATE "C" FROM SOURCE UNION SELECT v, NULL FROM line
           ORDER BY 2 NULLS FIRST, 1 DESC""",
        """SELECT sum(v * n) FROM (SELECT v, row_number() OVER () AS n
           FROM (SELECT v FROM SOURCE EXCEPT SELECT -v FROM line ORDER BY 1 DESC) s) t""",
    ],
)
def test_a_set_operation_is_sorted_in_the_engine(kinds, query):
    kinds.execute("SET scidb.work_mem = '16MB'")
    plan = plan_of(kinds, query)
    assert "Pushed Sort Key" in plan
    assert "Sort  (" not in plan
    assert_same(kinds, query)


def test_copies_are_made_as_they_are_read(db):
    many = "SELECT v FROM afl('build(<v:int32>[i=1:100000000], 7)') EXCEPT ALL VALUES (7), (7), (8)"
    db.execute("SET scidb.work_mem = '16MB'; SET temp_file_limit = 0")
    assert db.execute(f"SELECT count(*), sum(v) FROM ({many}) s").fetchone() == (10**8 - 2, 7 * (10**8 - 2))
    with db.transaction():
        db.execute(f"DECLARE c CURSOR FOR {many}")
        assert db.execute("FETCH 2 FROM c").fetchall() == [(7,), (7,)]
        db.execute("SET LOCAL statement_timeout = '50ms'")
        with pytest.raises(psycopg.errors.QueryCanceled), db.transaction():
            db.execute("MOVE ALL IN c")


def test_a_set_operation_is_pushed_in_a_first_statement(kinds):
    with psycopg.connect(dbname=kinds.info.dbname) as fresh:
        assert not leaves_a_set_operation(
            plan_of(fresh, f"SELECT k FROM kinds EXCEPT {FEW} UNION SELECT x FROM SOURCE")
        )


def test_a_set_operation_in_a_kept_plan_and_a_cursor(kinds):
    kinds.execute("SET plan_cache_mode = force_generic_plan")
    for table in ["cells", "heap"]:
        kinds.execute(f"""PREPARE of_{table} (int) AS
                          SELECT y + $1 FROM {table} EXCEPT SELECT k FROM {table} WHERE v < $1 ORDER BY 1""")
    assert not leaves_a_set_operation(plan_of(kinds, "EXECUTE of_SOURCE (3)"))
    for value in [3, 40, "NULL"]:
        assert_same(kinds, f"EXECUTE of_SOURCE ({value})")
    with kinds.transaction():
        kinds.execute("DECLARE c SCROLL CURSOR FOR " + MISSING.replace("SOURCE", "cells"))
        assert kinds.execute("FETCH ALL c").fetchall() == kinds.execute("FETCH BACKWARD ALL c").fetchall()[::-1]


def test_a_subquery_that_would_not_fit_is_left_to_postgresql(kinds):
    kinds.execute("SET scidb.work_mem = '16MB'; SET work_mem = '64kB'")
    assert_same(kinds, "SELECT count(*) FROM SOURCE WHERE v < 9 AND y NOT IN (SELECT generate_series(0, 2000000))")


def test_writes_follow_an_in(kinds):
    for table in ["cells", "heap"]:
        kinds.execute(f"DELETE FROM {table} WHERE k NOT IN (SELECT k + 2 FROM {table} WHERE v < 30)")
    assert_same(kinds, "SELECT k, sum(v) FROM SOURCE GROUP BY 1 ORDER BY 1")


def test_a_call_in_a_union_is_read_once(kinds):
    union = "(SELECT v FROM afl('apply(scan(line), r, random())') UNION ALL SELECT v FROM SOURCE) s"
    assert IN_ENGINE in plan_of(kinds, f"SELECT count(DISTINCT v) FROM {union}")
    assert IN_ENGINE not in plan_of(kinds, f"SELECT count(DISTINCT v), sum(v) FROM {union}")


def test_rights_and_barriers_hold_in_each_branch(kinds):
    role = "pg_signal_backend"  # a role that always exists, with no rights on tables
    kinds.execute(f"""
        CREATE VIEW shown WITH (security_barrier) AS SELECT v, k FROM cells WHERE k > 0 UNION ALL SELECT v, k FROM line;
        GRANT SELECT ON shown, heap TO {role}; SET ROLE {role}""")
    expected = kinds.execute("SELECT count(*) FROM heap WHERE k > 0 AND 100 / k = 50").fetchone()
    assert kinds.execute("SELECT count(*) FROM shown WHERE 100 / k = 50").fetchone() == expected
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        kinds.execute("SELECT sum(v) FROM (SELECT v FROM cells UNION ALL SELECT v FROM line) s")


def test_rights_and_policies_hold_in_a_set_operation(kinds):
    role = "pg_signal_backend"
    kinds.execute(f"""
        ALTER TABLE kinds ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON kinds USING (k % 2 = 0);
        CREATE VIEW of_cells AS SELECT x FROM cells EXCEPT SELECT k FROM cells;
        CREATE VIEW of_heap AS SELECT x FROM heap EXCEPT SELECT k FROM heap;
        GRANT SELECT (y) ON cells, heap TO {role}; GRANT SELECT ON kinds, of_cells, of_heap TO {role};
        SET ROLE {role}""")
    for query in ["SELECT y FROM SOURCE INTERSECT SELECT k FROM kinds ORDER BY 1", "TABLE of_SOURCE ORDER BY 1"]:
        assert not leaves_a_set_operation(plan_of(kinds, query))
        assert_same(kinds, query)
    for hidden in ["k FROM cells", "v FROM line"]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            kinds.execute(f"SELECT y FROM cells EXCEPT SELECT {hidden}")
