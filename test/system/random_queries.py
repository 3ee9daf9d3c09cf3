"""Seeded random queries, the arrays that they run on, and their comparison with a heap table of the same rows."""

import math
import random
from decimal import Decimal

import psycopg
from psycopg.types.string import TextLoader

ODD_VALUES = "'{NaN,Infinity,-Infinity,-0}'::float8[]"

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
        "({float})::numeric",
    ],
    "float": [
        "({float} + {float})", "({float} - {float})", "({float} * {float})", "({float} / {float})", "(-({float}))",
        "abs({float})", "sqrt(abs({float}))", "sqrt({float})", "floor({float})", "round({float})", "ln({float})",
        "exp({float})", "power({float}, 2)", "sin({float})",
        "atan2({float}, {float})", "cbrt({float})", "sign({float})", "sinh({float})", "cosh({float})", "tanh({float})",
        "({integer})::float8", "({float})::real",
        "({float} * {integer})", "coalesce(f, {float})", "CASE WHEN {test} THEN {float} ELSE {float} END",
        "CASE WHEN n <> 0 THEN {float} / n END", "least({float}, {float}, f)", "nullif({float}, {float})",
    ],
    "integer": [
        "({integer} + {integer})", "({integer} - {integer})", "({integer} * {integer})", "({integer} / {integer})",
        "({integer} % {integer})", "abs({integer})", "({float})::int", "({integer})::smallint",
        "width_bucket(({float})::float8, -7.5, 22.5, 120)", "width_bucket(n / 10::float8, 0, 0.7, 7)",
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
    "covar_samp(f, n)", "covar_pop(n, f)", "regr_intercept(f, n)", "regr_r2(f, n)",
    "regr_count(f, n)", "covar_samp(f, n)", "count(DISTINCT n)", "percentile_cont(0.3) WITHIN GROUP (ORDER BY f)",
    "percentile_disc(0.75) WITHIN GROUP (ORDER BY {float})", "percentile_cont(1) WITHIN GROUP (ORDER BY {integer})",
    "percentile_disc(0) WITHIN GROUP (ORDER BY n) FILTER (WHERE {test})",
    "percentile_cont(0.1) WITHIN GROUP (ORDER BY f DESC)", "mode() WITHIN GROUP (ORDER BY {other})",
    "mode() WITHIN GROUP (ORDER BY n DESC) FILTER (WHERE {test})", "mode() WITHIN GROUP (ORDER BY {test})",
    "percentile_cont(ARRAY[0.9, 0, 0.5, 0.5, 1]) WITHIN GROUP (ORDER BY f)", "mode() WITHIN GROUP (ORDER BY f)",
    "percentile_disc(ARRAY[0.25, 0.26]) WITHIN GROUP (ORDER BY n)", "bit_xor({integer})", "bit_or(n::smallint)",
    "bit_and(n::bigint) FILTER (WHERE {test})",
]  # fmt: skip


class Writer:
    def __init__(self, words, seed):
        self.words, self.random = words, random.Random(seed)
        self.forms = {kind: forms + words.get("forms", {}).get(kind, []) for kind, forms in FORMS.items()}
        self.aggregate_forms = AGGREGATES + words.get("aggregates", [])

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
        forms = self.random.sample(self.aggregate_forms, self.random.randint(1, 3))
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
    if isinstance(got, list) and isinstance(want, list):
        return len(got) == len(want) and all(map(same, got, want))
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


def plan_of(db, query):
    return "\n".join(line for (line,) in db.execute("EXPLAIN (ANALYZE) " + query.replace("SOURCE", "cells")))
