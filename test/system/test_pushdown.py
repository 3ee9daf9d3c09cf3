"""Seeded random queries give the same answers on an array as on a heap table with the same rows."""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import psycopg
import pytest
from psycopg.types.string import TextLoader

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

SALES = """
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE heap AS
SELECT id, coalesce((%(odd)s)[1 + (random() * 200)::int], nullif(round(random() * 400 - 200), 7) / 4) AS f,
       nullif((random() * 20 - 10)::int, 7) AS n, (random() * 1e18)::bigint / (1 + id % 3) AS b,
       CASE WHEN random() < 0.9 THEN (random() * 2000 - 500)::numeric(10, 2) END AS price,
       round((random() * 0.3)::numeric, 2) AS cut, round((random() * 50 - 9)::numeric, (random() * 3)::int) AS mixed,
       coalesce((%(odd)s)[1 + (random() * 900)::int]::numeric, (id % 50) / 7.0 * 10::numeric ^ (id % 5 * 6)) AS wide,
       CASE WHEN id % 400 = 1 THEN 'infinity' WHEN random() < 0.9 THEN date '1999-11-20' + id / 9 END AS day,
       CASE WHEN random() < 0.9 THEN timestamp '1969-12-28' + random() * interval '99 days' END AS seen,
       timestamptz '2021-03-20Z' - id % 4 * interval '16 years 7 months' + random() * interval '19 days' AS zoned,
       (ARRAY['a', 'B', '', 'é', 'ab%', 'A', 'b ', 'Ab', NULL])[1 + (random() * 8)::int] AS name,
       ('shop ' || id / 130)::varchar(9) AS shop,
       (ARRAY['x', 'xy', 'X', '', NULL])[1 + (random() * 4)::int]::char(3) AS code,
       md5(id::text) AS note, (enum_range(NULL::mood))[1 + (random() * 3)::int] AS mood,
       md5((id % 5)::text)::uuid AS tag
FROM generate_series(1, 2500) AS id;
"""
STORED_SALES = SALES + "SELECT afl($$store(sql('SELECT * FROM heap ORDER BY id'), cells)$$)"
SEGMENTED_SALES = (
    SALES + "SELECT scidb.materialize('heap', path => 'public.cells', segby => 'shop', segmentation => '400')"
)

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

ZONES = [
    "UTC",
    "Europe/Berlin",
    "+05:30",
    "America/St_Johns",
    "Africa/Monrovia",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
]
SALES_WORDS = {
    "float": ["f", "price::float8", "(price * cut)::float8", "wide::float8", "date_part('hour', seen)", "2.5::float8"],
    "integer": ["n", "n", "id", "length(name)", "price::int", "3", "0", "extract(dow FROM seen)::int",
                "(price > 100)::int", "(price / 7)::bigint", "(nullif(day, 'infinity') - seen::date)"],
    "decimal": [
        "price", "price", "cut", "mixed", "wide", "n::numeric", "b::numeric", "1::numeric", "0.125", "1e17",
        "NULL::numeric", "extract(month FROM seen)", "price / 3", "(SELECT 2.50)", "(price / nullif(n, 0))",
        "(mixed / 0.0007)", "(1 / (cut + 0.01))", "(SELECT avg(price) FROM heap)", "(b / 10000.0)",
    ],
    "test": [
        "name = 'a'", "name <> ''", "name < 'b'", "name >= 'B' COLLATE \"C\"", "name < 'B' COLLATE \"und-x-icu\"",
        "name = 'ab' COLLATE any_case", "name IN ('B', 'é')", "name NOT IN ('a', NULL)", "name IS NULL",
        "name LIKE 'a%'", "name NOT LIKE '%b%'", "name LIKE '_'", "name LIKE 'ab\\%'", "name ILIKE 'a%'",
        "name ~ '^[A-Z]'", "name = note", "shop = 'shop 3'", "shop IN ('shop 0', 'shop 17')", "shop LIKE 'shop 1%'",
        "shop > 'shop 5'", "shop = (SELECT 'shop 9')", "shop = ANY ((SELECT ARRAY['shop 2', NULL])::text[])",
        "code = 'x'", "code = 'xy    '", "code <> ''", "code = 'wxyz'", "code IN ('x', 'X')", "code < 'xy'",
        "code LIKE 'x'", "code LIKE 'x %'", "code::text = 'x'", "code = name", "note LIKE '%a%b%c'", "note < '8'",
        "upper(note) LIKE 'A%'", "mood > 'sad'", "mood IS NULL", "tag = md5('1')::uuid", "day = '2000-01-01'",
        "day BETWEEN '2000-02-01' AND '2000-03-15'", "day < timestamp '2000-01-05 12:00'",
        "day IN ('1999-12-31', '2000-08-01')", "extract(year FROM day) = 2000",
        "date_trunc('month', day) = '2000-03-01'", "day > (SELECT date '2000-07-01') - 30", "seen::date = '1969-12-31'",
        "extract(hour FROM zoned) < 3", "price > 100", "zoned >= '2021-03-25Z'", "price BETWEEN -0.005 AND 99.995",
        "price = 1e30", "price < 'NaN'", "cut IN (0.1, 0.20, 0.255)", "mixed = 3", "wide > 1", "price IS NULL",
        "n > 1.5", "id < 500", "id IN (7, 1200, 2499)", "(id < 9 OR id > 2490)", "f < 0", "(n > 0) IS NOT TRUE",
        "day + n > '2000-03-01'", "day - id < seen::date", "name || shop LIKE 'a%1'", "name IS DISTINCT FROM shop",
        "nullif(name, 'a') IS NULL", "code IS NOT DISTINCT FROM 'x'", "least(day, seen::date) = day",
    ],
    "key": [
        "name", "shop", "shop", "code", "note", "mood", "tag", "day", "n", "id / 100", "b", "f", "cut", "price",
        "price * cut", "date_trunc('month', day)", "extract(year FROM day)", "extract(quarter FROM seen)",
        "date_trunc('hour', seen)", "seen::date", "zoned::date", "date_trunc('day', zoned)", "extract(hour FROM zoned)",
        "to_char(day, 'Mon')", "upper(name)", "coalesce(name, 'none')", "left(note, 1)", "round(price, -2)",
        "round(mixed, 1)", "price > 0", "CASE WHEN price < 0 THEN 'loss' WHEN n > 0 THEN name END",
        "name COLLATE \"und-x-icu\"", "name || '/' || code", "floor(price / 100)", "day - n", "greatest(n, id % 5)",
    ],
    "other": ["b", "day", "seen", "name", "shop", "code", "note", "price", "name COLLATE \"und-x-icu\""],
    "order": ["price", "price * cut", "price / 7", "mixed", "wide", "day", "zoned", "f", "name", "shop",
              "name COLLATE \"und-x-icu\""],
    "ranked": ["count(*)", "sum({decimal})", "avg({decimal})", "max(f)", "min(price)", "count(DISTINCT name)"],
    "cell": "id",
    "columns": "id, price, mixed, wide, day, name, shop, code, mood",
    "forms": {
        "test": ["{decimal} < {decimal}", "{decimal} = {decimal}", "{decimal} >= {decimal}", "({decimal}) IS NULL",
                 "{decimal} > {decimal}", "{decimal} <= {decimal}"],
    },
    "aggregates": 2 * [
        "sum({decimal})", "sum({decimal})", "avg({decimal})", "min(round({decimal}, 3))", "max(price * cut)",
        "stddev(price)", "var_pop({decimal})", "count({decimal})", "sum({decimal}) FILTER (WHERE {test})",
        "min({other})", "sum(DISTINCT cut)", "count(DISTINCT {key})", "count(DISTINCT {other}) FILTER (WHERE {test})",
        "max({other}) FILTER (WHERE {test})", "max({decimal})", "min({decimal})",
    ],
}  # fmt: skip

FORMS = {
    "decimal": [
        "({decimal} + {decimal})", "({decimal} - {decimal})", "({decimal} * {decimal})", "({decimal} * {integer})",
        "(-({decimal}))", "abs({decimal})", "round({decimal})", "round({decimal}, 1)", "round({decimal}, 5)",
        "coalesce(price, {decimal})", "CASE WHEN {test} THEN {decimal} ELSE {decimal} END",
        "CASE WHEN {test} THEN {decimal} END", "({decimal} / nullif({decimal}, 0))", "({decimal} / 100)",
        "({decimal} / {integer})", "trunc({decimal}, 1)", "floor({decimal})", "ceil({decimal})",
        "({decimal})::numeric(9, 2)", "greatest({decimal}, {decimal})", "coalesce({decimal}, {decimal})",
    ],
    "float": [
        "({float} + {float})", "({float} - {float})", "({float} * {float})", "({float} / {float})", "(-({float}))",
        "abs({float})", "sqrt(abs({float}))", "sqrt({float})", "floor({float})", "round({float})", "ln({float})",
        "exp({float})", "power({float}, 2)", "sin({float})", "({integer})::float8", "({float})::real",
        "({float} * {integer})", "coalesce(f, {float})", "CASE WHEN {test} THEN {float} ELSE {float} END",
        "CASE WHEN n <> 0 THEN {float} / n END", "least({float}, {float}, f)", "nullif({float}, {float})",
    ],
    "integer": [
        "({integer} + {integer})", "({integer} - {integer})", "({integer} * {integer})", "({integer} / {integer})",
        "({integer} % {integer})", "abs({integer})", "({float})::int", "({integer})::smallint",
        "CASE n WHEN 0 THEN {integer} WHEN 1000 THEN NULL ELSE {integer} END",
    ],
    "test": [
        "({test} AND {test})", "({test} OR {test})", "(NOT {test})", "{float} < {float}", "{float} = {float}",
        "{float} >= {float}", "{float} <> {float}", "{integer} > {integer}", "({float}) IS NULL",
        "{integer} IS DISTINCT FROM {integer}", "({test}) IS NOT FALSE", "({test}) IS UNKNOWN", "({test}) IS TRUE",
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
        self.forms = {kind: forms + words.get("forms", {}).get(kind, []) for kind, forms in FORMS.items()}

    def fill(self, form, depth=2):
        """Replaces each {kind} with an expression of that kind."""
        start, *parts = form.split("{")
        for part in parts:
            kind, rest = part.split("}", 1)
            nests = depth > 0 and kind in FORMS and self.random.random() < 0.5
            start += self.fill(self.random.choice(self.forms[kind]), depth - 1) if nests else self.word(kind)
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
        forms = self.random.sample(AGGREGATES + self.words.get("aggregates", []), self.random.randint(1, 3))
        return ", ".join(self.fill(form) for form in forms)

    def query(self):
        cell, kind = self.words["cell"], self.random.randrange(5)
        columns = self.words.get("columns", "*")
        if kind == 0:
            return f"SELECT {columns} FROM SOURCE {self.where()} ORDER BY {cell}"
        if kind == 1:
            return f"SELECT {self.aggregates()} FROM SOURCE {self.where()}"
        if kind == 2:
            order = self.random.choice(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
            key = self.random.choice(self.words.get("order", ["f", "n", "f * 2", "-n"]))
            rest = cell.replace("site", "ascii(site)")
            limit = f"LIMIT {self.random.randint(1, 60)} OFFSET {self.random.randrange(3)}"
            return f"SELECT {columns} FROM SOURCE {self.where()} ORDER BY {key} {order}, {rest} {limit}"
        count = self.random.randint(1, 2)
        keys, places = ", ".join(self.random.sample(self.words["key"], count)), "1, 2" if count == 2 else "1"
        if self.random.random() < 0.3:
            return self.other_grouping(keys, places)
        having = ""
        ranked = self.fill(self.random.choice(self.words.get("ranked", ["count(*)", "sum(n)", "max(f)", "avg(n)"])), 0)
        if kind == 3:
            having = (
                f"HAVING {ranked} {self.random.choice(['>', '<=', '=', '<>'])} {self.random.choice([0, 2, 7.5, 300])}"
            )
        elif self.random.random() < 0.5:
            order = self.random.choice(["", "DESC", "NULLS FIRST", "DESC NULLS LAST"])
            places = f"{ranked} {order}, {places} LIMIT {self.random.randint(1, 9)} OFFSET {self.random.randrange(3)}"
        return (
            f"SELECT {keys}, {self.aggregates()} FROM SOURCE {self.where()} GROUP BY {keys} {having} ORDER BY {places}"
        )

    def other_grouping(self, keys, places):
        sets = self.random.choice([None, f"ROLLUP ({keys})", f"CUBE ({keys})", f"GROUPING SETS (({keys}), (), ())"])
        if sets is None:
            return f"SELECT DISTINCT {keys} FROM SOURCE {self.where()} ORDER BY {places}"
        having = self.random.choice(["", "HAVING count(*) > 40", f"HAVING grouping({keys}) <> 1"])
        columns = f"{keys}, grouping({keys}) AS level, {self.aggregates()}"
        return f"SELECT {columns} FROM SOURCE {self.where()} GROUP BY {sets} {having} ORDER BY {places}, level"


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
    for name in ["date", "timestamp", "timestamptz"]:
        db.adapters.register_loader(name, TextLoader)  # Python has no infinite times
    db.execute("SET jit = off; SELECT setseed(0.25)")
    db.execute(script.replace("%(odd)s", odd_values))
    if "(LIKE cells)" in script:
        db.execute("INSERT INTO cells SELECT * FROM heap")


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


def plan_of(db, query):
    return "\n".join(line for (line,) in db.execute("EXPLAIN (ANALYZE) " + query.replace("SOURCE", "cells")))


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
