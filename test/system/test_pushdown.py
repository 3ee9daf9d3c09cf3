"""Seeded random queries give the same answers on an array as on a heap table with the same rows."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from random_queries import (
    CUBE,
    CUBE_WORDS,
    GRID,
    GRID_WORDS,
    SALES_WORDS,
    SEGMENTED_SALES,
    STORED_SALES,
    ZONES,
    Writer,
    assert_same,
    load,
    plan_of,
)


@pytest.mark.parametrize("odd_values", ["ARRAY[0]::float8[]", "'{NaN,Infinity,-Infinity,-0}'::float8[]"])
@pytest.mark.parametrize(("script", "words"), [(GRID, GRID_WORDS), (CUBE, CUBE_WORDS)], ids=["grid", "cube"])
def test_random_queries(db, script, words, odd_values):
    load(db, script, odd_values)
    for seed in range(250):
        db.execute(f"SET scidb.threads = {1 + seed % 3}")
        assert_same(db, Writer(words, seed).query(), "afl('scan(cells)')" if seed % 4 == 0 else "cells")


@pytest.mark.parametrize(
    ("script", "odd_values", "seeds"),
    [
        (STORED_SALES, "'{NaN,Infinity,-Infinity,-0}'::float8[]", range(200)),
        (SEGMENTED_SALES, "ARRAY[0]::float8[]", range(200, 500)),
    ],
    ids=["stored", "segmented"],
)
def test_random_business_queries(db, script, odd_values, seeds):
    load(db, script, odd_values)
    for seed in seeds:
        db.execute(f"SET scidb.threads = {1 + seed % 3}")
        db.execute(f"SET timezone = '{ZONES[seed // 3 % len(ZONES)]}'")
        assert_same(db, Writer(SALES_WORDS, seed).query(), "afl('scan(cells)')" if seed % 4 == 0 else "cells")


@pytest.mark.parametrize(
    "keys",
    [
        "extract(month FROM time), site, lat",
        "lat, nullif(extract(year FROM time), 2000), site",
        "upper(site), date_trunc('month', time), lat",
        "extract(month FROM time), site, length(site)",
    ],
)
def test_groups_of_runs(db, keys):
    load(db, CUBE)
    for where in ["true", "f > 40", "lat > 0 AND time > '2000-05-05'", "f > 1000"]:
        query = f"SELECT {keys}, count(*), avg(f), sum(n), var_pop(f) FROM SOURCE WHERE {where} GROUP BY {keys}"
        assert_same(db, query + " ORDER BY 1, 2, 3")


@pytest.mark.parametrize("key", ["x % 1", "x", "y % 3, name", "nullif(y / 200, 2)"])
def test_percentiles_of_more_values_than_memory_holds(db, key):
    values = "iif(x % 50 = 7 or y = 3, null, iif(x % 100 = 1 and y > 200, nan, double((x * 7919 + y * y) % 10007)))"
    cells = f"apply(build(<v:double null>[x=0:1199, y=0:599], {values}), name, string(x % 2))"
    db.execute("SELECT afl(%s::text)", [f"store({cells}, cells)"])
    db.execute("CREATE TABLE heap AS SELECT * FROM cells; SET scidb.work_mem = '16MB'")
    both = "percentile_cont(0.4) WITHIN GROUP (ORDER BY v), percentile_disc(0.99) WITHIN GROUP (ORDER BY y::int)"
    query = f"SELECT {key}, {both}, count(v) FROM SOURCE GROUP BY {key} ORDER BY {key}"
    assert "Pushed Aggregates" in plan_of(db, query)
    assert_same(db, query)
    assert_same(db, f"SELECT {both} FROM SOURCE WHERE x > 0")


def test_groups_of_runs_over_several_chunks(db):
    cube = "build(<v:int64>[t=0:69, x=-20:69, y=0:79], (t * 31 + x * x + y * 7) % 101)"
    db.execute("SELECT afl(%s::text)", [f"store(filter({cube}, iif(x < 0, v = 1, v > 3)), cells)"])
    db.execute("CREATE TABLE heap AS SELECT * FROM cells")
    assert_same(db, "SELECT t % 3, y, x, sum(v) FROM SOURCE GROUP BY 1, 2, 3 ORDER BY 1, 2, 3")
    assert_same(db, "SELECT t % 3, x / 8, sum(v) FROM SOURCE GROUP BY 1, 2 ORDER BY 1, 2")


@pytest.mark.parametrize("source", ["cells", "afl('scan(cells)')"])
def test_labels_without_cells_raise_no_error(db, source):
    load(db, CUBE)
    for table in ["cells", "heap"]:
        db.execute(f"DELETE FROM {table} WHERE lat = 0 OR site = 'B' OR (lat = 7.5 AND n IS NOT NULL)")
    for condition in [
        "1 / lat > 0",
        "lat > 10 / lat",
        "(CASE site WHEN 'B' THEN site ELSE '1' END)::int = 1",
        "1 / (lat - 7.5) > 0",
        "n > 0 AND 1 / (lat - 7.5) > 0",
    ]:
        assert_same(db, f"SELECT count(*), sum(f) FROM SOURCE WHERE {condition}", source)
        with db.transaction(force_rollback=True):
            assert_same(db, f"SELECT * FROM SOURCE WHERE n > 8 AND {condition} ORDER BY 1, 2, 3", source)


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_do_nothing_against_a_concurrent_insert(db, isolation, ending):
    db.execute("SELECT afl('create array cells <v:int32> [i=0:9]'); CREATE TABLE heap (i bigint PRIMARY KEY, v int)")

    def race(table):
        insert = f"INSERT INTO {table} VALUES (1, 20), (2, 20) ON CONFLICT DO NOTHING RETURNING i"
        with psycopg.connect(dbname=db.info.dbname, autocommit=True) as late, ThreadPoolExecutor() as pool:
            pid = late.info.backend_pid
            late.execute(f"SET default_transaction_isolation = '{isolation}'")
            db.execute(f"BEGIN; INSERT INTO {table} VALUES (1, 10)")
            inserted = pool.submit(lambda: late.execute(insert).fetchall())
            while (
                not inserted.done()
                and not db.execute("SELECT FROM pg_locks WHERE NOT granted AND pid = %s", [pid]).rowcount
            ):
                time.sleep(0.01)
            db.execute(ending)
            result = inserted.exception().sqlstate if inserted.exception() else inserted.result()
        return result, db.execute(f"SELECT * FROM {table} ORDER BY i").fetchall()

    assert race("cells") == race("heap")


@pytest.mark.parametrize(
    ("condition", "most_chunks"),
    [
        ("shop = 'shop 3'", 1),
        ("shop IN ('shop 0', 'shop 9')", 2),
        ("shop LIKE 'shop 9%'", 1),
        ("upper(shop) = 'SHOP 3'", 2),
        ("day < '2000-01-03'", 2),
        ("day < timestamp '2000-01-03 12:00'", 2),
        ("extract(doy FROM day) = 45", 1),
        ("amount > 195.5", 1),
        ("moment < '2000-01-02Z'", 1),
        ("code = 'c7'", 1),
    ],
)
def test_conditions_skip_chunks(db, condition, most_chunks):
    db.execute("""CREATE TABLE heap AS
        SELECT ('shop ' || n / 100)::varchar(9) AS shop, ('c' || n / 100)::char(4) AS code,
               date '2000-01-01' + n / 10 AS day,
               (n / 5.0)::numeric(6, 1) AS amount, timestamptz '2000-01-01Z' + n * interval '1 hour' AS moment
        FROM generate_series(0, 999) AS n;
        SELECT scidb.materialize('heap', path => 'public.cells', segby => 'shop', segmentation => '100')""")
    query = f"SELECT shop, sum(amount) FROM SOURCE WHERE {condition} GROUP BY shop ORDER BY shop"
    plan = plan_of(db, query)
    assert "segment by segment" in plan
    assert 1 <= int(plan.split("chunks read: ")[1].split(",")[0]) <= most_chunks
    assert_same(db, query)


@pytest.mark.parametrize("work_mem", ["1GB", "16MB"])
def test_business_groups_over_many_chunks(db, work_mem):
    db.execute("""CREATE TABLE heap AS
        SELECT n, 'key ' || n % 70001 AS name, n * 7 % 100003 AS near, n::bigint * 7919 % 90001 * 1e12::bigint AS far,
               CASE WHEN n < 140000 THEN n % 1000 * 0.01 ELSE n % 1000 * 0.001 END AS finer_later,
               CASE WHEN n = 149000 THEN 'NaN' ELSE n * 0.5 END AS nan_later
        FROM generate_series(1, 150000) AS n;
        SELECT scidb.materialize('heap', path => 'public.cells')""")
    db.execute(f"SET scidb.work_mem = '{work_mem}'")
    for key in ["name", "near", "far", "near % 3, upper(name)"]:
        groups = f"SELECT sum(finer_later) AS total, count(DISTINCT n % 2) AS kinds FROM SOURCE GROUP BY {key}"
        assert_same(db, f"SELECT count(*), sum(total * total), sum(scale(total)), sum(kinds) FROM ({groups}) AS groups")
    assert_same(db, "SELECT near, sum(finer_later) FROM SOURCE GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5")
    assert_same(
        db, "SELECT n / 70000, sum(nan_later), max(nan_later), avg(finer_later) FROM SOURCE GROUP BY 1 ORDER BY 1"
    )


def test_quotients_have_the_digits_of_postgresql(db):
    db.execute("""SELECT setseed(0.5); CREATE TABLE heap AS
        SELECT id, round(((random() - 0.4) * 10 ^ (id % 13 - 2))::numeric, id / 1000 % 6) AS a,
               nullif(round(((random() - 0.4) * 10 ^ (id % 11 - 3))::numeric, id % 7), 0) AS b
        FROM generate_series(1, 6000) AS id;
        SELECT scidb.materialize('heap', path => 'public.cells', segmentation => '500')""")
    for value in ["a / b", "a / a", "b / (b / 3)", "a * b / 100", "10000 / b", "a * (1 - b / 100)", "round(a / b, 4)"]:
        query = f"SELECT id, sum({value}), max({value}) FROM SOURCE WHERE a <> 0 GROUP BY id ORDER BY id"
        assert "Pushed Aggregates" in plan_of(db, query)
        assert_same(db, query)
        assert_same(
            db, f"SELECT sum({value}), avg({value}), count(*) FILTER (WHERE {value} > a) FROM SOURCE WHERE a <> 0"
        )
    with pytest.raises(psycopg.errors.DivisionByZero):
        db.execute("SELECT sum(b / a) FROM cells")


@pytest.mark.parametrize(
    ("query", "pushed"),
    [
        ("SELECT DISTINCT name, code FROM SOURCE ORDER BY 1, 2", "Pushed Group Key"),
        ("SELECT name, n, sum(price) FROM SOURCE WHERE n > 0 GROUP BY ROLLUP (1, 2) ORDER BY 1, 2, 3", "Sets: 3"),
        ("SELECT name, count(*) FROM SOURCE WHERE id < 0 GROUP BY ROLLUP (name)", "Sets: 2"),
        ("SELECT sum(greatest(price, cut)), max(day - n), sum(coalesce(price * n, 0)) FROM SOURCE", "Aggregates"),
    ],
)
def test_what_is_pushed(db, query, pushed):
    load(db, SEGMENTED_SALES)
    assert pushed in plan_of(db, query)
    assert_same(db, query)


@pytest.mark.parametrize("order", ["price DESC NULLS LAST", "price", "day DESC", "day", "id DESC"])
def test_the_first_rows_skip_chunks(db, order):
    load(db, SEGMENTED_SALES)
    db.execute("SET scidb.threads = 1")
    query = f"SELECT id FROM SOURCE ORDER BY {order}, id LIMIT 1"
    assert_same(db, query)
    if order != "day DESC":  # every chunk has a null
        assert "chunks read: 1," in plan_of(db, query)


def test_lookups_for_a_join(db):
    load(db, CUBE)
    db.execute("""CREATE TABLE stations AS SELECT id, (ARRAY['a', 'é', 'none', NULL])[1 + id % 4] AS site,
                  (id % 9 - 4) * 7.5::float8 AS lat FROM generate_series(1, 40) AS id""")
    db.execute("ANALYZE stations; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off")
    # The last condition keeps the engine from doing the whole of so small a join.
    for join, rest in [("JOIN", "AND md5(c.site || s.id) <> ''"), ("LEFT JOIN", "")]:
        for condition in ["c.site = s.site AND c.lat = s.lat", "c.lat BETWEEN s.lat - 8 AND s.lat AND c.n > s.id / 5"]:
            query = f"SELECT id, c.* FROM stations AS s {join} SOURCE AS c ON {condition} {rest} ORDER BY 1, 2, 3, 4"
            plan = "\n".join(line for (line,) in db.execute("EXPLAIN " + query.replace("SOURCE", "cells")))
            assert "s.lat" in plan.split("Pushed Filter")[1]
            assert_same(db, query)
    assert_same(db, "SELECT id, (SELECT avg(f) FROM SOURCE WHERE lat = s.lat) FROM stations AS s ORDER BY id")


@pytest.mark.parametrize(
    ("type_name", "values"),
    [
        ("double", "1e308, 1e308"),
        ("double", "1e200, -1e200"),
        ("double", "1e308, 'Infinity', 1"),
        ("double", "1e308, 1e308, -1e308"),
        ("double", "1e308, -1e308, 1e308"),
        ("double", "1e308, 1e308, 'Infinity'"),
        ("double", "'Infinity', 1e308, 1e308"),
        ("double", "1e200, 1e200, 1e200"),
        ("double", "1e200, 1, 'NaN'"),
        ("double", "'NaN', 1e200, 1"),
        ("double", "1e154, 0, 0, 0"),
        ("double", "1e153, -1e153, 5e152"),
        ("double", "1e100, 3e100, -2e100"),
        ("float", "3e38, 3e38, -3e38"),
        ("float", "3e38, -3e38, 3e38"),
        ("numeric", "9223372036854775807, 9223372036854775807, 0.1"),
        ("numeric", "-9223372036854775808, 3037000500"),
        ("numeric", "1e40, 1e-40, 'NaN'"),
        ("numeric", "1.0, 1.00, 1"),
        ("numeric", "NULL"),
        ("double", "'Infinity', '-Infinity'"),
        ("double", "'NaN'"),
        ("double", "'Infinity'"),
        ("double", "1e-320, 1e9, 1e9 + 1"),
        ("double", "NULL"),
        ("float", "3e38, 3e38"),
        ("int64", "9223372036854775807, 9223372036854775807, 1"),
        ("int64", "-9223372036854775808, -1"),
        ("int32", "2147483647, -2147483648, 2147483647"),
        ("int16", "30000, 30000, -32768"),
        ("int16", "5"),
    ],
)
def test_extremes(db, type_name, values):
    db.execute("SELECT afl(%s::text)", [f"create array cells <v:{type_name} null> [i=0:9]"])
    db.execute("CREATE TABLE heap (LIKE cells)")
    for place, value in enumerate(values.split(", ")):
        db.execute(f"INSERT INTO heap VALUES ({place}, {value}); INSERT INTO cells VALUES ({place}, {value})")
    for function in ["sum", "avg", "min", "max", "var_samp", "stddev_pop"]:
        assert_same(db, f"SELECT {function}(v) FROM SOURCE")
        assert_same(db, f"SELECT i / 2, {function}(v), count(*) FROM SOURCE GROUP BY 1 ORDER BY 1")
    for pair in ["corr(v, i)", "corr(v, v)", "regr_slope(v, i)", "regr_slope(i, v)"]:
        assert_same(db, f"SELECT {pair} FROM SOURCE")
    for expression in ["v + v", "v * v", "v / -1", "-v", "abs(v)", "v::real", "v::int", "1 / v", "v - v"]:
        assert_same(db, f"SELECT max({expression}) FROM SOURCE")


def test_many_groups_in_little_memory(db):
    db.execute("SELECT afl('store(build(<v:int64>[i=0:299999], i * 7 % 200003), cells)')")
    db.execute("CREATE TABLE heap AS SELECT * FROM cells; SET scidb.work_mem = '16MB'")
    assert_same(
        db, "SELECT count(*), sum(v * n), sum(s) FROM (SELECT v, count(*) n, sum(i) s FROM SOURCE GROUP BY v) g"
    )


def test_random_writes(db):
    load(db, GRID)
    writer = Writer(GRID_WORDS, 1)
    statements = [
        "UPDATE SOURCE SET f = f + 1, name = name || 'x' WHERE {test} AND {test}",
        "UPDATE SOURCE SET x = x + 1000 + (SELECT max(x) FROM SOURCE) WHERE {test} AND y < 20",
        "UPDATE SOURCE SET n = k / 2 FROM generate_series(0, 99) AS k WHERE y = k / 2 AND {test}",
        "DELETE FROM SOURCE WHERE {test} AND {test} AND y % 7 = 0",
        "DELETE FROM SOURCE USING generate_series(0, 9) AS k WHERE s = k / 3 AND {test}",
        "INSERT INTO SOURCE (x, y, u) SELECT (SELECT max(x) + 1 FROM SOURCE), y, 1 FROM SOURCE WHERE x = 0 AND {test}",
    ]
    for _ in range(40):
        statement = writer.fill(writer.random.choice(statements), 0) + " RETURNING x, y, f, n"
        assert_same(db, f"WITH changed AS ({statement}) SELECT * FROM changed ORDER BY x, y")
    assert_same(db, "SELECT * FROM SOURCE ORDER BY x, y")


@pytest.mark.parametrize(("kind", "powers"), [("float8", 300), ("real", 36)])
def test_floats_become_the_decimals_that_postgresql_makes(db, kind, powers):
    db.execute(f"""SELECT setseed(0.5);
        CREATE TABLE heap AS SELECT row_number() OVER () AS id, (digits * 10::float8 ^ power)::{kind} AS f
          FROM generate_series(-{powers}, {powers}) AS power,
               unnest(ARRAY[1, -1.5, 9.9999999999999995, random(), -random(), '-0', 'NaN', 'Inf', '-Inf']) AS digits;
        SELECT scidb.materialize('heap', path => 'public.cells')""")
    query = "SELECT id, max(f::numeric), max(round(f::numeric, 3)) FROM SOURCE GROUP BY 1 ORDER BY 1"
    assert "Pushed Aggregates" in plan_of(db, query)
    assert_same(db, query)
    near_halves = f"((id - 300) / 2000::float8 * (1 + id % 3 * 1e10::float8))::{kind}::numeric"
    for value in [f"round({near_halves}, 3)", f"round({near_halves})", "round(f::numeric, 9)"]:
        assert_same(db, f"SELECT id, sum({value}) FROM SOURCE WHERE abs(f) < 1e6 GROUP BY 1 ORDER BY 1")
