"""A join that the engine runs gives what PostgreSQL gives for heap tables."""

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
    SALES,
    SALES_WORDS,
    Writer,
    assert_same,
    load,
    outcome,
    plan_of,
)


def define_join(db, join, arrays):
    """Makes the view `joined` over the arrays, and `heap` over tables with their rows. `{}` is the tables' suffix."""
    db.execute("DROP TABLE IF EXISTS heap")
    for array in arrays:
        db.execute(f"CREATE TABLE {array}_rows AS SELECT * FROM {array}")
    db.execute(f"CREATE VIEW joined AS {join.replace('{}', '')}")
    db.execute(f"CREATE VIEW heap AS {join.replace('{}', '_rows')}")
    db.execute("ANALYZE; SET enable_nestloop = off")


def methods_of(db, query="SELECT count(*) FROM joined"):
    lines = [line.strip() for line in plan_of(db, query).splitlines()]
    return [line.removeprefix("Joined: ") for line in lines if line.startswith("Joined: ")]


def check_random_queries(db, words, seeds):
    pushed = 0
    for seed in seeds:
        query = Writer(words, seed).query()
        if "GROUP" not in query and "ORDER BY" in query and not query.startswith("SELECT DISTINCT"):
            query = f"SELECT md5(r::text) FROM ({query.split(' ORDER BY')[0]} OFFSET 0) AS r ORDER BY 1"
        db.execute(f"SET scidb.threads = {1 + seed % 3}")
        assert_same(db, query, "joined")
        _, plan = outcome(db, "EXPLAIN " + query.replace("SOURCE", "joined"))
        pushed += any("Pushed Join" in line for (line,) in plan)
    assert pushed > len(seeds) / 3


@pytest.mark.parametrize("kind", ["INNER", "LEFT", "FULL"])
@pytest.mark.parametrize(
    ("other", "condition", "method"),
    [
        ("filter(cells, u > 40)", "a.x = b.x AND a.y = b.y", "by position"),
        ("transpose(cells)", "a.x = b.x AND a.y = b.y AND a.flag = b.flag", "by position"),
        ("slice(cells, x, -1)", "a.y = b.y AND a.u < b.u", "by position"),
        ("scan(cells)", "a.x + 1 = b.x AND a.y - 2 = b.y + 5", "by position"),
        ("slice(cells, x, -1)", "a.u = b.y", "by lookup"),
        ("between(cells, 0, 0, 2, 299)", "a.x + 1 = b.x AND a.y / 2 = b.y", "by lookup"),
        ("unpack(slice(cells, x, 0), x)", "a.y = b.y", "by lookup"),
        ("between(cells, 0, 0, 2, 299)", "a.y = b.y", "by lookup"),
        ("between(cells, 0, 0, 0, 299)", "a.f = b.r", "by lookup"),
        ("between(cells, 0, 0, 0, 29)", "a.zoned = b.zoned AND a.name = b.name", "by lookup"),
    ],
)
def test_two_grids(db, kind, other, condition, method):
    if kind != "INNER":
        condition = condition.replace("AND a.u < b.u", "WHERE a.u < b.u OR b.u IS NULL")
        method = "by lookup" if "flag" in condition else method
    load(db, GRID, ODD_VALUES)
    run(db, f"store({other}, other)")
    columns = "a.x, b.y, a.f, b.r, a.s, b.n, b.b, a.u, b.flag, b.name, a.seen, b.zoned"
    define_join(db, f"SELECT {columns} FROM cells{{}} a {kind} JOIN other{{}} b ON {condition}", ["cells", "other"])
    assert methods_of(db) == [method]
    check_random_queries(db, GRID_WORDS, range(12 if kind == "FULL" else 36))


@pytest.mark.parametrize(
    ("labels", "method"),
    [
        ("lat", "by position"),
        ("-lat", "by position"),  # in the other order, and with -0
        ("float(lat * 2)", "by position"),
        ("double(lat)", "by lookup"),
        ("abs(lat)", "by lookup"),
    ],
)
def test_labels_are_matched_by_value(db, labels, method):
    load(db, CUBE)
    run(db, f"store(relabel(aggregate(cells, max(n) as n, site, lat), lat, {labels}), other)")
    join = "SELECT time, b.site, b.lat, a.f, b.n FROM cells{} a JOIN other{} b ON (a.site, a.lat) = (b.site, b.lat)"
    define_join(db, join, ["cells", "other"])
    assert methods_of(db) == [method]
    assert_same(db, "SELECT min(lat::text) FROM SOURCE WHERE lat = 0 AND f > 0", "joined")
    check_random_queries(db, CUBE_WORDS, range(60))


def test_a_table_by_label(db):
    load(db, CUBE)
    db.execute("""CREATE TABLE places AS SELECT lat, (lat / 7.5)::int AS n, 'a' || lat AS site, lat::numeric AS area
                  FROM (SELECT DISTINCT lat FROM heap WHERE lat <> 15) AS s""")
    define_join(db, "SELECT time, b.site, lat, f, b.n, area FROM cells{} JOIN places b USING (lat)", ["cells"])
    assert_same(db, "SELECT area, sum(area * n), sum(f * area) FROM SOURCE GROUP BY 1 ORDER BY 1", "joined")
    check_random_queries(db, CUBE_WORDS, range(60))


@pytest.mark.parametrize(
    ("kind", "repeats", "seeds"),
    [
        ("INNER", 1, range(150)),
        ("INNER", 2, range(150, 250)),
        ("LEFT", 1, range(80)),
        ("LEFT", 2, range(80, 160)),
        ("FULL", 2, range(160, 200)),
    ],
)
def test_sales_beside_tables(db, kind, repeats, seeds):
    load(db, SALES, ODD_VALUES)
    db.execute(f"""
        CREATE TABLE shops AS SELECT shop, min(day) AS day, min(mixed) AS mixed, min(id) % 7 AS town
          FROM heap, generate_series(1, {repeats}) AS copy WHERE shop <> 'shop 4' GROUP BY shop, copy;
        CREATE TABLE towns AS SELECT id AS town, name, code, mood, tag, zoned FROM heap WHERE id < 6;
        CREATE TABLE cuts AS SELECT round(cut, 3) AS cut, max(wide) AS wide FROM heap GROUP BY 1;
        SELECT scidb.materialize('heap', path => 'public.cells', segby => 'shop', segmentation => '400')""")
    join = """SELECT id, f, n, b, price, c.cut, s.mixed, c.wide, s.day, seen, t.zoned, t.name, s.shop, t.code, note,
                t.mood, t.tag
              FROM cells{} a JOIN shops s USING (shop) JOIN towns t USING (town) JOIN cuts c USING (cut)"""
    define_join(db, join.replace("JOIN", f"{kind} JOIN"), ["cells"])
    assert methods_of(db) == ["by lookup, by lookup, by lookup"]
    check_random_queries(db, SALES_WORDS, seeds)


@pytest.mark.parametrize("value", ["f", "r", "n", "b", "price", "wide", "day", "seen"])
@pytest.mark.parametrize(
    "condition",
    [
        "{0} >= low AND {0} < high",
        "{0} BETWEEN low AND high",
        "low < {0} AND {0} <= high AND id % 3 > step % 2",
        "high > {0}",
    ],
)
def test_ranges(db, value, condition):
    load(db, SALES, ODD_VALUES)
    db.execute(f"""
        ALTER TABLE heap ADD r real; UPDATE heap SET r = f / 3;
        SELECT scidb.materialize('heap', path => 'public.cells');
        CREATE TABLE steps AS SELECT {value} AS low, lead({value}) OVER w AS high, row_number() OVER w AS step
          FROM (SELECT DISTINCT {value} FROM heap WHERE id % 60 = 1 OR {value}::text ~ '[Nn]') s
          WINDOW w AS (ORDER BY {value});
        CREATE TABLE spans AS SELECT a.low, b.high, a.step FROM steps a, steps b WHERE (a.step + b.step) % 29 = 0;
        ANALYZE""")
    for table in ["steps", "spans"]:
        query = f"""SELECT step, count(*), sum(id), max(name) FROM SOURCE JOIN {table} ON {condition.format(value)}
                    GROUP BY 1 ORDER BY 1"""
        query = query.replace("JOIN", "LEFT JOIN") if (table == "steps") == ("BETWEEN" in condition) else query
        assert methods_of(db, query) == ["by ranges"]
        assert_same(db, query)


def ways_to_match(left, right, condition, shown):
    """A left join, a semi join and an anti join. `shown` is of the left join's rows."""
    return [
        f"SELECT {shown} FROM {left} LEFT JOIN {right} ON {condition}",
        f"SELECT count(*), sum(a.x * a.y) FROM {left} WHERE EXISTS (SELECT FROM {right} WHERE {condition})",
        f"SELECT count(*), sum(a.x * a.y) FROM {left} WHERE NOT EXISTS (SELECT FROM {right} WHERE {condition})",
    ]


MATCHES = {
    "by position": ["(a.x, a.y) = (b.x, b.y + 1)", "(a.x + 1, a.y) = (b.x, b.y)"],
    "by lookup": ["a.y = b.y", "a.u / 4 = b.y", "a.name = b.name", "(a.zoned, a.flag) = (b.zoned, b.flag)"],
    "by ranges": ["a.f >= b.f AND a.f < b.r * 9::float8", "a.seen < b.seen", "a.n BETWEEN b.n AND b.n"],
    "with every row": ["a.name <> b.name"],
}
PARTNER_TESTS = [
    "a.s < b.s", "a.f <> b.r", "(a.flag OR b.s IS NULL)", "a.name || b.name > 'a' COLLATE \"C\"", "a.u % 3 = 0",
    "a.s::numeric / 8 > b.u * 0.01", "9 / nullif(a.u - b.u, 0) = 0", "coalesce(b.n, 0) <= a.n AND a.b > b.b",
]  # fmt: skip


def test_partners_that_must_pass_a_test(db):
    load(db, GRID, ODD_VALUES)
    db.execute("CREATE TABLE few AS SELECT * FROM heap WHERE x = 0 AND y < 40; ANALYZE; SET enable_nestloop = off")
    shown = "count(*), count(b.y), sum(a.y * b.y), sum(a.s - b.n), max(b.name), min(b.f), sum(b.u * 0.5)"
    choose = random.Random(1).choice
    for method, conditions in MATCHES.items():
        pushed = 0
        for number, condition in enumerate(5 * conditions):
            db.execute(f"SET scidb.threads = {1 + number % 3}")
            right = "SOURCE b" if method == "by position" else "few b"
            test = choose([*PARTNER_TESTS, "b.y < 0", "b.y = 7"]) if number >= len(conditions) else "true"
            for query in ways_to_match("SOURCE a", right, f"{condition} AND {test}", shown):
                pushed += methods_of(db, query) == [method]
                assert_same(db, query)
        assert pushed > 6 * len(conditions), method


def test_ranges_that_overlap_too_much_to_be_told_apart(kinds):
    kinds.execute("""CREATE TABLE spans AS SELECT n * 3 AS low, n * 3 + 2000 AS high FROM generate_series(1, 1000) n;
                     ANALYZE spans; SET scidb.work_mem = '16MB'""")
    # Whatever ANALYZE samples, the array must seem to have more rows than the table.
    query = "SELECT count(*), sum(v - low) FROM SOURCE JOIN spans ON v > low AND v < high WHERE x < 4"
    left = "(SELECT * FROM SOURCE WHERE x < 20 AND y < 100) a"
    for each in [query, *ways_to_match(left, "spans", "v > low AND v < high", "count(*), sum(v - low)")]:
        assert methods_of(kinds, each) == ["by ranges"]
        assert_same(kinds, each)


@pytest.fixture
def kinds(db):
    run(db, "store(apply(build(<v:int64>[x=0:599, y=0:499], x * 500 + y), k, (x * 7 + y) % 53), cells)")
    db.execute("""CREATE TABLE kinds (k int PRIMARY KEY, kind text);
                  INSERT INTO kinds SELECT k, 'kind ' || k % 7 FROM generate_series(0, 49) AS k;
                  CREATE TABLE heap AS SELECT * FROM cells; ANALYZE cells, kinds, heap; SET jit = off""")
    return db


@pytest.mark.parametrize(
    "query",
    [
        "SELECT kinds.k, kind, sum(v) FROM SOURCE JOIN kinds USING (k) GROUP BY kinds.k ORDER BY 1",
        "SELECT count(*), sum(v) FROM SOURCE JOIN kinds USING (k) WHERE kind = 'none'",
        "SELECT count(*), sum(v) FROM SOURCE JOIN (SELECT NULL::bigint + k AS k FROM kinds OFFSET 0) s USING (k)",
        "SELECT count(*), sum(v) FROM SOURCE WHERE k IN (SELECT k FROM kinds WHERE kind < 'kind 3')",
        """SELECT w, sum(v * w) FROM SOURCE JOIN (VALUES (1, 0.5), (1, 2), (7, NULL)) s(k, w) USING (k)
           GROUP BY 1 ORDER BY 1""",
        "SELECT count(*), sum(v - m) FROM SOURCE JOIN (SELECT y, min(v) AS m FROM SOURCE GROUP BY y) s USING (y)",
        "SELECT x, y, kind FROM SOURCE JOIN kinds USING (k) WHERE v % 997 < kinds.k - 40 ORDER BY 1, 2",
        "SELECT regr_count(1, 1) FROM SOURCE JOIN kinds USING (k)",
        "SELECT v, rank() OVER (PARTITION BY kind ORDER BY v) FROM SOURCE JOIN kinds USING (k) WHERE x < 9 ORDER BY 1",
        "SELECT count(*), count(kind) FROM SOURCE a LEFT JOIN kinds ON kinds.k = a.k AND v > 9 AND kind > 'kind 2'",
        "SELECT count(*), count(kind) FROM SOURCE a LEFT JOIN kinds ON kinds.k = a.k AND kind = 'none'",
        "SELECT kinds.k, count(*) FROM kinds RIGHT JOIN SOURCE a ON kinds.k = a.k GROUP BY ROLLUP (1) ORDER BY 1, 2",
        "SELECT count(*), sum(v) FROM SOURCE a LEFT JOIN kinds ON kinds.k = a.k WHERE coalesce(kinds.k, 7) = y",
        """SELECT v, kind, kinds.k FROM SOURCE a LEFT JOIN kinds ON kinds.k = a.k
           WHERE kinds.k IS NULL AND x < 9 ORDER BY 1""",
        "SELECT count(*), sum(v) FROM SOURCE a WHERE EXISTS (SELECT FROM kinds WHERE k / 3 = a.k AND a.x > 5)",
        "SELECT count(*), sum(v) FROM SOURCE a WHERE NOT EXISTS (SELECT FROM kinds WHERE k / 3 = a.k AND a.x > 5)",
        "SELECT count(*), sum(v) FROM SOURCE a WHERE NOT EXISTS (SELECT FROM kinds WHERE k = a.k AND kind = 'none')",
        """SELECT count(*), sum(v) FROM SOURCE a WHERE EXISTS (SELECT FROM SOURCE b
           WHERE (b.x, b.y) = (a.x + 1, a.y) AND k > 9)
           AND NOT EXISTS (SELECT FROM SOURCE b WHERE (b.x, b.y) = (a.x, a.y - 1) AND k > 40)""",
        """SELECT count(*), sum(v) FROM SOURCE a WHERE EXISTS (SELECT FROM SOURCE b WHERE b.k = a.y AND b.x < 9)
           AND EXISTS (SELECT FROM SOURCE c WHERE c.k = a.y)""",
        """SELECT c.kind, count(*), count(b.k) FROM SOURCE a LEFT JOIN (kinds b LEFT JOIN kinds c ON c.k = b.k * 2)
           ON b.k = a.k GROUP BY 1 ORDER BY 1""",
        "SELECT k, count(v), count(kind) FROM SOURCE a FULL JOIN kinds USING (k) GROUP BY 1 ORDER BY 1",
        "SELECT x, kind FROM kinds FULL JOIN SOURCE a ON kinds.k = a.k + 9 WHERE v IS NULL OR v < 3 ORDER BY 1, 2",
        "SELECT count(*), count(x), count(kind) FROM SOURCE a FULL JOIN kinds ON kinds.k = a.k + 9 AND x > y",
        "SELECT count(*), count(x) FROM (SELECT * FROM SOURCE WHERE v + x < 0) a FULL JOIN kinds USING (k)",
        """SELECT count(*), count(a.x), count(kind) FROM SOURCE a FULL JOIN SOURCE b ON (a.x, a.y) = (b.x + 7, b.y)
           FULL JOIN kinds ON kinds.k = b.k + 5""",
        "SELECT max((v - m) / s) FROM SOURCE, (SELECT avg(v) AS m, stddev(v) AS s FROM SOURCE) t",
        "SELECT kind, sum(v) FROM SOURCE a JOIN kinds ON a.k <> kinds.k WHERE x < 9 GROUP BY 1 ORDER BY 1",
        "SELECT sum(v), max(kind) FROM SOURCE, (SELECT kind FROM kinds WHERE kind = 'none') t",
        "SELECT count(*) FROM SOURCE JOIN (VALUES (1::int8, 0::int8), (2, 0)) q (lo, z) ON k <> z AND v / k < lo",
        "SELECT count(*) FROM SOURCE JOIN (VALUES (0::int8, 0::int8), (9, 2)) q (hi, z) ON k < hi AND k > 10 / z",
        "SELECT sum(v), max(kind) FROM SOURCE, (SELECT max(kind) AS kind FROM kinds WHERE k < 0) t",
        """SELECT b.kind, sum(v) FROM SOURCE a JOIN kinds b ON a.k = b.k JOIN kinds c ON c.k > b.k + 45
           GROUP BY 1 ORDER BY 1""",
        "SELECT count(*), count(kind) FROM SOURCE a LEFT JOIN kinds ON kinds.k = a.k AND v > kinds.k * 999",
        "SELECT count(*), count(kind) FROM SOURCE a LEFT JOIN kinds ON kinds.k = a.k AND 9 / (a.k - 52) < kinds.k",
        "SELECT v, kind FROM SOURCE a LEFT JOIN kinds ON a.k < kinds.k - 44 WHERE x < 9 ORDER BY 1, 2",
        "SELECT count(*), count(kind) FROM SOURCE a LEFT JOIN kinds ON 9 / a.k < -kinds.k AND kind = 'none'",
        """SELECT count(*), count(kind) FROM SOURCE a LEFT JOIN kinds ON x < kinds.k AND y < 2
           WHERE coalesce(kinds.k, 9) > a.k AND x < 60""",
        """SELECT c.kind, count(*), count(b.k) FROM SOURCE a LEFT JOIN kinds b ON b.k / 2 = a.k AND b.k < y
           LEFT JOIN kinds c ON c.k = b.k AND c.k > x WHERE x < 60 GROUP BY 1 ORDER BY 1""",
        """SELECT v, count(kind) OVER (ORDER BY v) FROM SOURCE a LEFT JOIN kinds ON kinds.k / 3 = a.k AND kinds.k > y
           WHERE x < 9 ORDER BY 1""",
        """SELECT n, (SELECT count(kind) FROM SOURCE a LEFT JOIN kinds ON kinds.k / 2 = a.k AND kinds.k + n > y
           WHERE x < 9) FROM generate_series(0, 3) n""",
        # Each run has other rows on the table's side, or another test of the joined ones.
        """SELECT n, (SELECT sum(v) FROM SOURCE JOIN kinds USING (k) WHERE kind = 'kind ' || n)
           FROM generate_series(0, 8) n""",
        """SELECT n, (SELECT count(*) FROM SOURCE JOIN kinds USING (k) WHERE v % 9 + ascii(kind) > 107 + n)
           FROM generate_series(0, 8) n""",
    ],
)
def test_shapes_of_query(kinds, query):
    assert methods_of(kinds, query)
    assert_same(kinds, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), count(kind) FROM SOURCE a FULL JOIN kinds ON kinds.k = a.k + 9 AND v > kinds.k",
        "SELECT count(*), count(one) FROM SOURCE LEFT JOIN (SELECT k, 1 AS one FROM kinds) AS s USING (k)",
        "SELECT count(v) FROM SOURCE a JOIN kinds ON x BETWEEN kinds.k AND kinds.k + 1",
        "SELECT count(*) FROM (SELECT v FROM SOURCE JOIN kinds USING (k) WHERE x < 9 FOR SHARE OF kinds) AS s",
        "SELECT count(kinds), count(*) FROM SOURCE JOIN kinds USING (k)",
        "SELECT count(*) FROM SOURCE JOIN kinds USING (k) WHERE now() < '2000-01-01'",
        "SELECT count(*) FROM SOURCE JOIN kinds USING (k) WHERE md5(kind || v) < '4'",
    ],
)
def test_what_stays_with_postgresql(kinds, query):
    assert not methods_of(kinds, query)
    assert_same(kinds, query)


def test_an_insert_does_not_see_its_own_rows(kinds):
    insert = "INSERT INTO {0} SELECT x + 300, y, v, k FROM {0} JOIN kinds USING (k) WHERE kind = 'kind 1'"
    kinds.execute("DELETE FROM cells WHERE x >= 300; DELETE FROM heap WHERE x >= 300")
    assert methods_of(kinds, insert.format("cells")) == ["by lookup"]
    kinds.execute(insert.format("heap"))
    assert_same(kinds, "SELECT count(*), max(x), sum(v) FROM SOURCE")


def test_a_cursor_goes_back(kinds):
    query = "SELECT v, kind FROM cells JOIN kinds USING (k)"
    assert methods_of(kinds, query)
    with kinds.transaction():
        kinds.execute(f"DECLARE rows SCROLL CURSOR FOR {query}")
        first = kinds.execute("FETCH 3 FROM rows").fetchall()
        assert first == [(v, f"kind {v}") for v in range(3)]
        assert kinds.execute("FETCH BACKWARD 2 FROM rows").fetchall() == first[1::-1]


def test_the_join_that_leaves_the_fewest_rows_comes_first(kinds):
    kinds.execute("CREATE TABLE tags AS SELECT n % 500 AS y, n FROM generate_series(1, 5000) AS n; ANALYZE tags")
    query = "SELECT sum(n + v) FROM SOURCE JOIN tags USING (y) JOIN kinds USING (k) WHERE kind = 'kind 1'"
    conditions = next(line for line in plan_of(kinds, query).splitlines() if "Pushed Join" in line)
    assert conditions.index("kinds.k") < conditions.index("tags.y")
    assert_same(kinds, query)


def test_a_call_is_streamed_too(kinds):
    query = "SELECT kind, avg(v) FROM SOURCE AS a JOIN kinds USING (k) GROUP BY 1 ORDER BY 1"
    assert methods_of(kinds, query.replace("SOURCE", "afl('scan(cells)')")) == ["by lookup"]
    assert_same(kinds, query, "afl('scan(cells)')")


def test_sides_that_do_not_fit_in_memory(kinds):
    kinds.execute("SET scidb.work_mem = '32MB'")
    query = """SELECT kind, count(*), sum(a.v - b.y) FROM SOURCE a JOIN SOURCE b ON a.v = b.v / 2 + 7
               JOIN kinds ON kinds.k = b.k WHERE a.x > 3 GROUP BY 1 ORDER BY 1"""
    assert methods_of(kinds, query) == ["by buckets, by lookup"]
    assert_same(kinds, query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), count(b.k), sum(a.v - b.y) FROM SOURCE a LEFT JOIN SOURCE b ON a.v = b.v / 2 + 7",
        "SELECT count(*), count(a.k), sum(a.v - b.y) FROM SOURCE a FULL JOIN SOURCE b ON a.v = b.v / 2 - 7",
        "SELECT count(*), sum(v) FROM SOURCE a WHERE EXISTS (SELECT FROM SOURCE b WHERE nullif(a.v, 9) = b.v / 2 * 3)",
        """SELECT count(*), sum(v) FROM SOURCE a WHERE NOT EXISTS (SELECT FROM SOURCE b
           WHERE nullif(a.v, 9) = b.v / 2 * 3)""",
        *ways_to_match("SOURCE a", "SOURCE b", "a.v = b.v / 5 AND a.k < nullif(b.k, 9)", "count(*), sum(a.v - b.y)"),
    ],
)
def test_unmatched_rows_of_sides_that_do_not_fit(kinds, query):
    kinds.execute("SET scidb.work_mem = '32MB'")
    assert methods_of(kinds, query) == ["by buckets"]
    assert_same(kinds, query)


@pytest.mark.parametrize("memory", ["1GB", "32MB"])
def test_a_timeout_stops_the_testing_of_partners(kinds, memory):
    kinds.execute(f"SET scidb.work_mem = '{memory}'; SET statement_timeout = '100ms'")
    query = ways_to_match("cells a", "cells b", "a.k = b.k AND a.v + b.v = -1 AND a.x + b.x = 9", "count(b.v)")[0]
    assert "Pushed Join" in str(outcome(kinds, "EXPLAIN " + query))
    with pytest.raises(psycopg.errors.QueryCanceled):
        kinds.execute(query)


@pytest.mark.parametrize("width", [3, 15, 600])
def test_a_wide_table_takes_little_memory(kinds, width):
    columns = ", ".join(f"kind || {n} AS c{n}" for n in range(width))
    kinds.execute(f"CREATE TABLE wide AS SELECT k, {columns} FROM kinds; ANALYZE wide; SET scidb.work_mem = '16MB'")
    query = "SELECT * FROM SOURCE JOIN wide USING (k) WHERE x = 3 ORDER BY y"
    assert methods_of(kinds, query) == ["by lookup"]
    assert_same(kinds, query)


def test_a_kept_plan_follows_the_data(kinds):
    query = "SELECT kind, sum(v) FROM {} JOIN named USING (k) GROUP BY 1 ORDER BY 1"
    kinds.execute(f"CREATE TABLE named AS TABLE kinds; PREPARE totals AS {query.format('cells')}")
    for change in ["SELECT", "INSERT INTO named VALUES (3, 'twice'), (NULL, 'never')", "DELETE FROM named"]:
        kinds.execute(change)
        assert kinds.execute("EXECUTE totals").fetchall() == kinds.execute(query.format("heap")).fetchall()


def test_rights_and_row_security_hold(kinds):
    role = "pg_signal_backend"  # a role that always exists, with no rights on tables
    run(kinds, "store(cells, secret)")
    kinds.execute(f"""GRANT SELECT ON cells, heap, kinds TO {role}; GRANT SELECT (x, y, k) ON secret TO {role};
                      ALTER TABLE kinds ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON kinds USING (k % 5 = 1);
                      SET ROLE {role}""")
    query = "SELECT count(DISTINCT kinds.k), sum(100 / (kinds.k % 5) + v) FROM SOURCE JOIN kinds USING (k)"
    assert methods_of(kinds, query) == ["by lookup"]
    assert_same(kinds, query)
    assert kinds.execute(query.replace("SOURCE", "cells")).fetchone()[0] == 10
    assert methods_of(kinds, "SELECT sum(secret.k) FROM cells JOIN secret USING (x, y)") == ["by position"]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        kinds.execute("SELECT sum(secret.v) FROM cells JOIN secret USING (x, y)")
