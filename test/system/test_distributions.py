"""Distributions with the index, without it and in plain SQL, on seeded random data and conditions."""

import math
import random
import subprocess

import psycopg
import pytest
from cluster import BIN
from psycopg import sql

SOURCES = ("heap", "plain", "indexed")
COLUMNS = ("u", "g", "f", "k", "big", "n", "s", "t")
ROWS = """
SELECT i::bigint AS i, random() AS u,
       CASE WHEN random() < 0.02 THEN NULL WHEN random() < 0.01 THEN 'NaN' WHEN random() < 0.2 THEN 0
            WHEN random() < 0.001 THEN 'Infinity' ELSE ln(random()) * sign(random() - 0.5) END::float8 AS g,
       (i / 977.0 + random())::real AS f,
       CASE WHEN random() > 0.05 THEN floor(random() ^ 3 * 400) - 20 END::integer AS k,
       9007199254740000 + (random() * 30000)::bigint AS big,
       round((random() * 300)::numeric, 2) AS n,
       CASE WHEN random() > 0.05 THEN 'w' || floor(random() * 600) END COLLATE "C" AS s,
       timestamp '2020-01-01' + floor(random() * 1e7) * interval '1 second' AS t
FROM generate_series({}, {}) i
"""


def rows(db, query, *parameters):
    return db.execute(query, parameters or None).fetchall()


def afl(db, statement):
    db.execute("SELECT afl_exec(%s::text)", [statement])


def load(db, count):
    db.execute("SELECT setseed(0.25)")
    db.execute("CREATE TABLE heap AS " + ROWS.format(0, count - 1))
    for name in SOURCES[1:]:
        afl(
            db,
            f"create array {name} <u:double null, g:double null, f:float null, k:int32 null, big:int64 null, "
            "n:numeric null, s:string null, t:datetime null> [i=0:*]",
        )
        db.execute(f"INSERT INTO {name} SELECT * FROM heap")
    for column in COLUMNS:
        db.execute("SELECT scidb.create_index('indexed', %s)", [column])


def random_test(dice):
    """In both languages. SQL ranks NaN above all numbers, where a condition follows IEEE."""
    low, width = dice.uniform(-0.1, 1), 10 ** dice.uniform(-4, 0)
    how = dice.choice(["<", "<=", ">", ">=", "=", "!="])
    members = ", ".join(str(dice.randrange(-25, 60)) for _ in range(dice.randrange(1, 9)))
    big, word, day = 9007199254740000 + dice.randrange(30000), f"w{dice.randrange(600)}", dice.randrange(1, 29)
    limit, whole, cents = dice.choice([0, dice.gauss(0, 3)]), dice.randrange(-50, 800) / 2, dice.randrange(30000) / 100
    unless_nan = "OR g = 'NaN'" if how == "!=" else "AND g <> 'NaN'"
    same = [
        f"k {how} {whole}",
        f"k IN ({members})",
        f"big {how} {big}",
        f"n {how} {cents}",
        f"s {how} '{word}'",
        f"s LIKE '{word[:2]}_'",
        f"i BETWEEN {int(low * 1e5)} AND {int((low + width) * 1e5)}",
        "k IS NULL",
        f"t BETWEEN '2020-02-{day}' AND '2020-02-{day} 07:00'",
        f"big BETWEEN {big} AND {big + 77}",
    ]
    return dice.choice(
        [(test, test) for test in same]
        + 2
        * [
            (f"{low} <= u < {low + width}", f"u >= {low} AND u < {low + width}"),
            (f"{low * 100} < f <= {(low + width) * 100}", f"f > {low * 100} AND f <= {(low + width) * 100}"),
            (f"g {how} {limit}", f"g {how} {limit} {unless_nan}"),
            (f"{limit + width} >= g > {limit}", f"g > {limit} AND g <= {limit + width}"),
            (f"k / 8 - sqrt(u) {how} 2", f"k / 8::float8 - sqrt(u) {how} 2"),
        ]
    )


def random_condition(dice, depth=2):
    if depth == 0 or dice.random() < 0.4:
        return random_test(dice)
    (left, left_sql), (right, right_sql) = random_condition(dice, depth - 1), random_condition(dice, depth - 1)
    ours, theirs = dice.choice(3 * [("and", "AND")] + [("||", "OR"), ("xor", "<>"), ("minus", "AND NOT")])
    return f"({left}) {ours} ({right})", f"({left_sql}) {theirs} ({right_sql})"


def check_conditions(db, dice, turns):
    for _ in range(turns):
        condition, where = random_condition(dice)
        column = dice.choice(["u", "g", "f", "k"])
        even = [step * 0.25 - 1 for step in range(12)]
        bounds = dice.choice([even, sorted({dice.gauss(0, 10 ** dice.uniform(-1, 2)) for _ in range(30)})])
        binned = rows(
            db,
            f"SELECT CASE WHEN {column} <> 'NaN'::float8 THEN width_bucket({column}::float8, %s) END, "
            f"count(*) FROM heap WHERE {where} GROUP BY 1",
            bounds,
        )
        for source in SOURCES:
            assert rows(db, "SELECT scidb.count_where(%s, %s)", source, condition) == [(sum(n for _, n in binned),)]
            got = rows(
                db,
                "SELECT bin, count FROM scidb.distribution(%s, %s, %s, %s) WHERE count > 0",
                source,
                column,
                condition,
                bounds,
            )
            assert got == sorted(row for row in binned if row[0] is not None), (source, condition)
        pushed = f"SELECT count(*), sum(i) FROM {{}} WHERE {where}"
        assert rows(db, pushed.format("indexed")) == rows(db, pushed.format("heap")), where


def check_automatic_bins(db):
    every_column = [rows(db, "SELECT * FROM scidb.cumulative_distributions(%s)", source) for source in SOURCES]
    assert every_column[0] == every_column[1] == every_column[2]
    for column in ("u", "g", "f", "k", "n"):
        for bins in (None, 7):
            got = rows(db, "SELECT lower, count FROM scidb.distribution('indexed', %s, bins => %s::int)", column, bins)
            want = dict(
                rows(
                    db,
                    f"SELECT width_bucket({column}::float8, %s), count(*) FROM heap "
                    f"WHERE {column} <> 'NaN'::float8 GROUP BY 1",
                    [lower for lower, _ in got[1:]],
                )
            )
            assert [count for _, count in got] == [want.get(place, 0) for place in range(len(got))]
    ranges = "SELECT name, exact_min, actual_max, rows, nulls, nans FROM scidb.column_info(%s) WHERE name <> 'n'"
    assert rows(db, ranges, "heap") == rows(db, ranges, "indexed")


def test_index_scan_and_sql_agree(db):
    load(db, 70_000)
    check_conditions(db, random.Random(1), 40)
    check_automatic_bins(db)
    weights = [count for (count,) in rows(db, "SELECT count FROM scidb.distribution('indexed', 'u')")][1:-1]
    assert len(weights) == 1000 and 60 <= min(weights) and max(weights) <= 80


def test_every_write_keeps_the_index(db):
    load(db, 24_000)
    dice = random.Random(2)
    writes = [
        "INSERT INTO {} VALUES (80000, 3, 'NaN', 1, 999, 0, 0, 'a', '2001-01-01')",
        "UPDATE {} SET u = 7, g = 'NaN', s = 'zz' WHERE i = 5",
        "DELETE FROM {} WHERE u > 0.9999 OR t < '2020-01-01 01:00'",
        "UPDATE {} SET k = k + 1, u = u / 2, g = NULL WHERE i % 7 = 0",
        "INSERT INTO {} SELECT * FROM more WHERE i % 3 = 0 AND i < 40000",
        "INSERT INTO {} SELECT * FROM more WHERE i % 3 > 0 OR i >= 40000",
        "DELETE FROM {} WHERE i % 11 > 0",
        "DELETE FROM {}",
        "INSERT INTO {} SELECT * FROM more WHERE i < 25000",
    ]
    db.execute("CREATE TABLE more AS " + ROWS.format(24_000, 75_000))
    for write in writes:
        for source in SOURCES:
            db.execute(write.format(source))
        check_conditions(db, dice, 4)
        check_automatic_bins(db)


def test_every_column_has_a_cumulative_distribution(db):
    db.execute(
        "CREATE TABLE wide AS SELECT i::text COLLATE \"C\" AS id, '{}'::json AS j FROM generate_series(0, 1000000) i"
    )
    steps = rows(db, "SELECT name, label, count FROM scidb.cumulative_distributions('wide', NULL, 4)")
    below = [rows(db, "SELECT count(*) FROM wide WHERE id < %s", label)[0][0] for _, label, _ in steps[:3]]
    assert [count for _, _, count in steps] == [*below, 1_000_001, 0, 1_000_001]


def test_a_materialized_table_is_indexed_through_an_append(db):
    db.execute("CREATE TABLE heap AS " + ROWS.format(0, 19_999))
    db.execute(
        "SELECT scidb.materialize('SELECT * FROM heap WHERE i < 15000', path => 'indexed', segby => 'k', "
        "indexcols => %s)",
        [",".join(COLUMNS)],
    )
    db.execute("SELECT scidb.materialize('SELECT * FROM heap WHERE i >= 15000', path => 'indexed', append => '1')")
    db.execute("CREATE VIEW plain AS SELECT * FROM indexed")
    check_conditions(db, random.Random(3), 8)
    check_automatic_bins(db)


def wreck_values(db, name):
    """Whatever reads a value now fails by its checksum."""
    db.execute(
        sql.SQL("UPDATE {} SET payload = convert_to(repeat('x', length(payload)), 'UTF8') WHERE kind = 'c'").format(
            sql.Identifier(f"{name}$chunks")
        )
    )


def test_unconditional_distributions_read_no_values(db):
    for name in ("plain", "indexed"):
        afl(db, f"create array {name} <v:double, k:int64> [i=0:*]")
    for column in "vk":
        db.execute("SELECT scidb.create_index('indexed', %s)", [column])
    cells = "apply(build(<v:double>[i={}:{}], sin(i) * {}), k, i % 3000)"
    for name in ("plain", "indexed"):
        afl(db, f"store({cells.format(0, 399_999, 1)}, {name})")
        afl(db, f"insert({cells.format(390_000, 600_000, 9)}, {name})")
        afl(db, f"delete({name}, v > 8.99)")
        db.execute(f"UPDATE {name} SET v = -50 WHERE i = 3")
    wreck_values(db, "indexed")
    for call in (
        "cumulative_distribution(%s, 'v')",
        "cumulative_distribution(%s, 'k')",
        "count_where(%s, 'k < 17')",
        "distribution(%s, 'v', bins => 10)",
        "distribution(%s, 'k', NULL, '{5, 70}')",
    ):
        assert rows(db, f"SELECT * FROM scidb.{call}", "indexed") == rows(db, f"SELECT * FROM scidb.{call}", "plain")
    with pytest.raises(psycopg.errors.DataCorrupted):
        rows(db, "SELECT * FROM scidb.cumulative_distribution('indexed', 'v', 'k > 5')")


def test_filter_and_sql_use_the_index(db):
    afl(db, "store(build(<v:double>[y=0:599, x=0:599], sin(y * 600 + x)), waves)")
    db.execute("SELECT scidb.create_index('waves', 'v')")
    want = sum(0.2 < math.sin(cell) < 0.21 for cell in range(360_000))
    for query in (
        "SELECT count(*) FROM waves WHERE v > 0.2 AND v < 0.21",
        "SELECT * FROM afl('op_count(filter(waves, v > 0.2 and v < 0.21))')",
    ):
        assert rows(db, query)[0][-1] == want
        assert "index on v" in str(rows(db, "EXPLAIN ANALYZE " + query))
    afl(db, "insert(build(<v:double>[y=0:599, x=0:99], 0.205), waves)")
    assert rows(db, "SELECT * FROM afl('op_count(filter(waves@1, v > 0.2 and v < 0.21))')")[0][-1] == want


def test_dump_keeps_index_and_notes(db, new_database):
    afl(db, "store(build(<v:double>[i=0:99999], sin(i)), waves)")
    db.execute("SELECT scidb.create_index('waves', 'v'), scidb.set_expected_range('waves', 'v', -1, 1)")
    db.execute("COMMENT ON COLUMN waves.v IS 'height'")
    copy = new_database()
    dump = subprocess.run([BIN / "pg_dump", db.info.dbname], check=True, capture_output=True).stdout
    subprocess.run([BIN / "psql", "-qv", "ON_ERROR_STOP=1", copy], input=dump, check=True, capture_output=True)
    with psycopg.connect(dbname=copy, autocommit=True) as restored:
        info = "SELECT description, expected_min, index_bytes FROM scidb.column_info('waves', 'v')"
        assert rows(restored, info) == [("height", -1, rows(db, info)[0][2])]
        wreck_values(restored, "waves")
        cumulative = "SELECT * FROM scidb.cumulative_distribution('waves', 'v')"
        assert rows(restored, cumulative) == rows(db, cumulative)


def test_weights_do_not_depend_on_threads(db):
    afl(db, "store(apply(build(<v:double>[i=0:499999], sin(i)), w, cos(i) * 1e9 + v), waves)")
    answers = []
    for threads in (1, 3):
        db.execute(f"SET scidb.threads = {threads}")
        answers.append(rows(db, "SELECT * FROM scidb.histogram('waves', scidb.equal_weight_bins('v', 9), NULL, 'w')"))
    assert answers[0] == answers[1]


def test_a_picture_shows_zoned_times_as_sql_prints_them(db):
    db.execute("SET timezone = 'Asia/Tokyo'")
    db.execute(
        "CREATE TABLE zoned AS SELECT generate_series(timestamptz '2001-02-03 10:00', '2001-02-03 14:00', '1 minute') t"
    )
    svg = bytes(rows(db, "SELECT scidb.histogram_picture('zoned', 't', format => 'svg')")[0][0]).decode()
    assert ">12:00<" in svg
    assert ">03:00<" not in svg
