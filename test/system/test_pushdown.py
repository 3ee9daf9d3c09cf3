"""Seeded random queries give the same answers on an array as on a heap table with the same rows."""

import math
import random
from decimal import Decimal

import psycopg
import pytest

GRID = """
SELECT afl('create array cells <f:double null, r:float null, s:int16 null, n:int32 null, b:int64 null, u:uint8,
    flag:bool null, name:string null, seen:datetime null, zoned:datetimetz null> [x=-40:*, y=0:299]');
CREATE TABLE heap (LIKE cells);
INSERT INTO heap
SELECT x, y, coalesce((%(odd)s)[1 + (random() * 200)::int], nullif(round(random() * 400 - 200), 7) / 4),
       coalesce((%(odd)s)[1 + (random() * 200)::int], nullif(round(random() * 80 - 40), 7) / 8),
       nullif((random() * 200 - 100)::int, 7), nullif((random() * 2e5 - 1e5)::int / 1000 * 1000, 7000),
       CASE WHEN random() < 0.9 THEN (random() * 1e18)::bigint - 4e17::bigint END, (random() * 255)::int,
       (ARRAY[true, false, NULL])[1 + (random() * 2)::int], (ARRAY['a', 'B', '', 'é', NULL])[1 + (random() * 4)::int],
       CASE WHEN random() < 0.9 THEN timestamp '1969-12-01' + (random() * 90)::int * interval '1 day' END,
       CASE WHEN random() < 0.9 THEN timestamptz '2000-01-01Z' + (random() * 9)::int * interval '1 hour' END
FROM unnest(ARRAY[-40, -3, -1, 0, 1, 2, 5, 9, 30, 255, 256, 257, 900]) AS x, generate_series(0, 299) AS y
WHERE random() < 0.8 OR x < 1;
"""

CUBE = """
SELECT afl('create array cells <f:double null, n:int32 null> [time(datetime)=*, site(string)=*, lat(float)=*]');
CREATE TABLE heap (LIKE cells);
INSERT INTO heap
SELECT time, site, lat, coalesce((%(odd)s)[1 + (random() * 200)::int], nullif(round(random() * 400 - 200), 7) / 4),
       nullif((random() * 20 - 10)::int, 7)
FROM generate_series(timestamp '1999-10-01', '2001-03-01', '3 days') AS time, unnest(ARRAY['a', 'B', 'é']) AS site,
     generate_series(-22.5, 22.5, 7.5) AS lat
WHERE random() < 0.9 OR site = 'a';
"""

GRID_WORDS = {
    "float": ["f", "f", "r", "0.5::float8", "3::real", "'NaN'::float8", "0::float8"],
    "integer": ["x", "y", "s", "n", "u", "2", "7", "0", "-1", "30000::smallint"],
    "test": [
        "flag", "name = 'a'", "name <> ''", "name < 'b'", "name IN ('B', 'é')", "name IS NULL", "x = 5", "x > 1.5",
        "x BETWEEN -1 AND 256", "y < 100", "17 <= y", "y IN (3, 250, 4, NULL)", "x NOT IN (0, 9)", "y = NULL::int",
        "y = ANY ('{}'::int[])", "x = 7.0", "n <= -0.5", "f > 10", "r = 0.125", "r < 1e50", "f >= 'NaN'", "f IN (1, 2)",
        "seen < '1970-01-01'", "seen >= date '1970-01-05'", "zoned = '2000-01-01 05:00+02'", "b > 0", "u > 200",
        "x > 9000000000000000000", "f IS NOT NULL", "y > (SELECT 200)",
    ],
    "key": ["x", "y", "s", "flag", "name", "f", "r", "y / 100", "x % 2", "seen", "zoned", "f > 0", "upper(name)"],
    "other": ["b", "seen", "zoned", "name"],
    "cell": "x, y",
}  # fmt: skip

CUBE_WORDS = {
    "float": ["f", "f", "lat", "cos(radians(lat))", "date_part('doy', time)", "2.5::float8"],
    "integer": ["n", "length(site)", "extract(day FROM time)::int", "3", "0"],
    "test": [
        "time >= '2000-02-01'", "time < date '2000-06-01'", "time = '1999-10-04'", "time = '1999-10-05'", "lat = 7.5",
        "lat BETWEEN -8 AND 15", "lat <> 0", "lat IN (-15, 15)", "site = 'é'", "site > 'Z'", "site LIKE 'a%'",
        "extract(month FROM time) IN (1, 12)", "time::date = '2000-01-02'", "f < 0", "n IS NULL", "lat = NULL::real",
        "time > '2000-03-01'::timestamptz", "abs(lat) < 10",
    ],
    "key": [
        "time", "site", "lat", "date_trunc('month', time)", "extract(year FROM time)", "extract(month FROM time)",
        "time::date", "to_char(time, 'YYYY-Q')", "lat > 0", "abs(lat)", "n", "nullif(lat, 0)", "upper(site)",
    ],
    "other": ["time", "site"],
    "cell": "time, site, lat",
}  # fmt: skip

FORMS = {
    "float": [
        "({float} + {float})", "({float} - {float})", "({float} * {float})", "({float} / {float})", "(-({float}))",
        "abs({float})", "sqrt(abs({float}))", "sqrt({float})", "floor({float})", "round({float})", "ln({float})",
        "exp({float})", "power({float}, 2)", "sin({float})", "({integer})::float8", "({float})::real",
        "({float} * {integer})", "coalesce(f, {float})", "CASE WHEN {test} THEN {float} ELSE {float} END",
        "CASE WHEN n <> 0 THEN {float} / n END",
    ],
    "integer": [
        "({integer} + {integer})", "({integer} - {integer})", "({integer} * {integer})", "({integer} / {integer})",
        "({integer} % {integer})", "abs({integer})", "({float})::int", "({integer})::smallint",
        "CASE n WHEN 0 THEN {integer} WHEN 1000 THEN NULL ELSE {integer} END",
    ],
    "test": [
        "({test} AND {test})", "({test} OR {test})", "(NOT {test})", "{float} < {float}", "{float} = {float}",
        "{float} >= {float}", "{float} <> {float}", "{integer} > {integer}", "({float}) IS NULL",
    ],
}  # fmt: skip

AGGREGATES = [
    "count(*)", "count({other})", "count({float})", "sum({integer})", "avg({integer})", "sum(({float})::float8)",
    "avg({float})", "min({float})", "max({float})", "min({integer})", "max({other})", "stddev({float})",
    "var_pop({float})", "stddev_pop(n)", "variance(n)", "stddev_samp(n)", "bool_and({test})", "bool_or({test})",
    "count(*) FILTER (WHERE {test})", "avg({float}) FILTER (WHERE {test})", "regr_slope(f, n)", "corr(f, n)",
    "regr_count(f, n)", "covar_samp(f, n)", "count(DISTINCT n)",
]  # fmt: skip


class Writer:
    def __init__(self, words, seed):
        self.words, self.random = words, random.Random(seed)

    def fill(self, form, depth=2):
        """Replaces each {kind} with an expression of that kind."""
        start, *parts = form.split("{")
        for part in parts:
            kind, rest = part.split("}", 1)
            nests = depth > 0 and kind in FORMS and self.random.random() < 0.5
            start += self.fill(self.random.choice(FORMS[kind]), depth - 1) if nests else self.word(kind)
            start += rest
        return start

    def word(self, kind):
        return f"({self.random.choice(self.words[kind])})"

    def where(self):
        """SQL promises no order among conditions, so one that can fail stands alone, and in one piece."""
        if self.random.random() < 0.3:
            return self.fill("WHERE CASE WHEN {test} THEN true END", 3)
        return " AND ".join(["WHERE true"] + [self.word("test") for _ in range(self.random.randrange(3))])

    def aggregates(self):
        return ", ".join(self.fill(form) for form in self.random.sample(AGGREGATES, self.random.randint(1, 3)))

    def query(self):
        cell, kind = self.words["cell"], self.random.randrange(5)
        if kind == 0:
            return f"SELECT * FROM SOURCE {self.where()} ORDER BY {cell}"
        if kind == 1:
            return f"SELECT {self.aggregates()} FROM SOURCE {self.where()}"
        if kind == 2:
            order = self.random.choice(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
            key, rest = self.random.choice(["f", "n", "f * 2", "-n"]), cell.replace("site", "ascii(site)")
            limit = f"LIMIT {self.random.randint(1, 60)} OFFSET {self.random.randrange(3)}"
            return f"SELECT * FROM SOURCE {self.where()} ORDER BY {key} {order}, {rest} {limit}"
        count = self.random.randint(1, 2)
        keys, places = ", ".join(self.random.sample(self.words["key"], count)), "1, 2" if count == 2 else "1"
        having = "HAVING count(*) > 2" if kind == 3 else ""
        return (
            f"SELECT {keys}, {self.aggregates()} FROM SOURCE {self.where()} GROUP BY {keys} {having} ORDER BY {places}"
        )


def outcome(db, query):
    """The result's types and rows. Of several faults in the data, either side may meet any first."""
    try:
        cursor = db.execute(query)
        return [column.type_code for column in cursor.description], cursor.fetchall()
    except psycopg.DataError:
        return "data error", []


def same(got, want):
    if isinstance(got, float) and isinstance(want, float):
        return math.isclose(got, want, rel_tol=1e-7, abs_tol=1e-9) or (math.isnan(got) and math.isnan(want))
    return str(got) == str(want) if isinstance(want, Decimal) else got == want


def assert_same(db, query, source="cells"):
    want_types, want = outcome(db, query.replace("SOURCE", "heap"))
    got_types, got = outcome(db, query.replace("SOURCE", source))
    assert (got_types, len(got)) == (want_types, len(want)), query
    for got_row, want_row in zip(got, want, strict=True):
        assert all(map(same, got_row, want_row)), f"{query}\n{got_row}\n{want_row}"


def load(db, script, odd_values="ARRAY[0]::float8[]"):
    db.prepare_threshold = None
    db.execute("SET jit = off; SELECT setseed(0.25)")
    db.execute(script.replace("%(odd)s", odd_values))
    db.execute("INSERT INTO cells SELECT * FROM heap")


@pytest.mark.parametrize("odd_values", ["ARRAY[0]::float8[]", "'{NaN,Infinity,-Infinity,-0}'::float8[]"])
@pytest.mark.parametrize(("script", "words"), [(GRID, GRID_WORDS), (CUBE, CUBE_WORDS)], ids=["grid", "cube"])
def test_random_queries(db, script, words, odd_values):
    load(db, script, odd_values)
    for seed in range(250):
        db.execute(f"SET scidb.threads = {1 + seed % 3}")
        assert_same(db, Writer(words, seed).query(), "afl('scan(cells)')" if seed % 4 == 0 else "cells")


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


def test_groups_of_runs_over_several_chunks(db):
    cube = "build(<v:int64>[t=0:69, x=-20:69, y=0:79], (t * 31 + x * x + y * 7) % 101)"
    db.execute("SELECT afl(%s::text)", [f"store(filter({cube}, iif(x < 0, v = 1, v > 3)), cells)"])
    db.execute("CREATE TABLE heap AS SELECT * FROM cells")
    assert_same(db, "SELECT t % 3, y, x, sum(v) FROM SOURCE GROUP BY 1, 2, 3 ORDER BY 1, 2, 3")
    assert_same(db, "SELECT t % 3, x / 8, sum(v) FROM SOURCE GROUP BY 1, 2 ORDER BY 1, 2")


def test_lookups_for_a_join(db):
    load(db, CUBE)
    db.execute("""CREATE TABLE stations AS SELECT id, (ARRAY['a', 'é', 'none', NULL])[1 + id % 4] AS site,
                  (id % 9 - 4) * 7.5::float8 AS lat FROM generate_series(1, 40) AS id""")
    db.execute("ANALYZE stations; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off")
    for join in ["JOIN", "LEFT JOIN"]:
        for condition in ["c.site = s.site AND c.lat = s.lat", "c.lat BETWEEN s.lat - 8 AND s.lat AND c.n > s.id / 5"]:
            query = f"SELECT id, c.* FROM stations AS s {join} SOURCE AS c ON {condition} ORDER BY 1, 2, 3, 4"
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
