"""An ORDER BY or a DISTINCT ON that the engine does gives what PostgreSQL gives for a heap table."""

import pytest
from afl_files import run
from random_queries import (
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

DIRECTIONS = ["", "", "DESC", "NULLS FIRST", "DESC NULLS LAST"]


def ordered_query(writer):
    cell = writer.words["cell"].split(", ")
    keys = writer.random.sample([*writer.words["key"], "f", "n"], writer.random.randint(0, 2))
    ordered = dict.fromkeys([*keys, *writer.random.sample(cell, len(cell))])
    order = ", ".join(f"{key} {writer.random.choice(DIRECTIONS)}" for key in ordered)
    distinct = f"DISTINCT ON ({', '.join(keys)})" if keys and writer.random.random() < 0.5 else ""
    return (
        f"SELECT {distinct} * FROM SOURCE WHERE {writer.random.choice(['true', writer.word('test')])} ORDER BY {order}"
    )


@pytest.mark.parametrize(
    ("script", "words"),
    [(GRID, GRID_WORDS), (CUBE, CUBE_WORDS), (SEGMENTED_SALES, SALES_WORDS)],
    ids=["grid", "cube", "sales"],
)
def test_random_orders(db, script, words):
    load(db, script, "'{NaN,Infinity,-Infinity,-0}'::float8[]")
    db.execute("SET enable_sort = off; SET enable_incremental_sort = off; SET jit = off")
    pushed = 0
    for seed in range(30):
        query = ordered_query(Writer(words, seed))
        _, plan = outcome(db, "EXPLAIN " + query.replace("SOURCE", "cells"))
        pushed += any("Pushed Sort Key" in line for (line,) in plan)
        assert_same(db, query)
    assert pushed > 10


@pytest.fixture
def cells(db):
    run(db, "store(apply(build(<v:int32>[x=0:299, y=0:399], (x * 7919 + y * y) % 1009), k, v / 400), cells)")
    db.execute("CREATE TABLE heap AS SELECT * FROM cells; ANALYZE cells, heap; SET jit = off")
    return db


@pytest.mark.parametrize(
    "query",
    [
        "SELECT x, v + 1 FROM SOURCE ORDER BY v DESC, x, y LIMIT 5 OFFSET 110000",
        "SELECT v FROM SOURCE WHERE x < 30 ORDER BY y, x DESC",
        "SELECT md5(string_agg(v::text, '')) FROM (SELECT v FROM SOURCE ORDER BY v % 7, x, y) s",
        "SELECT count(*), sum(x) FROM (SELECT DISTINCT ON (v) x FROM SOURCE ORDER BY v, y DESC, x) s",
        "SELECT count(*) FROM (SELECT DISTINCT ON (v, k) x FROM SOURCE) s",
        "SELECT DISTINCT ON (k, y) y, k FROM SOURCE ORDER BY y DESC, k",
        """SELECT DISTINCT ON (name) name, x, y FROM SOURCE JOIN (VALUES (0, 'a'), (1, 'b')) s (k, name) USING (k)
           ORDER BY name DESC, v, x, y""",
        """SELECT n, (SELECT sum(x) FROM (SELECT DISTINCT ON (v) x FROM SOURCE WHERE y > n ORDER BY v, y, x) s)
           FROM generate_series(397, 400) n""",
    ],
)
def test_shapes_of_query(cells, query):
    assert "Pushed" in plan_of(cells, query)
    assert "Unique" not in plan_of(cells, query)
    assert_same(cells, query)


def test_a_sort_spills(cells):
    cells.execute("SET scidb.work_mem = '16MB'; SET enable_sort = off")
    query = "SELECT md5(string_agg(r::text, '')) FROM (SELECT *, v * 1.5 FROM SOURCE ORDER BY v, y, x DESC) r"
    assert "Pushed Sort Key" in plan_of(cells, query)
    assert_same(cells, query)


@pytest.mark.parametrize("order", ["", "ORDER BY v"])
def test_rows_of_long_text_are_read_within_the_budget(db, order):
    rows = "SELECT n * 7919 % 3001 AS v, repeat(md5(n::text), 2000) AS s FROM generate_series(1, 3000) AS n"
    db.execute("SELECT scidb.materialize(%s, path => 'public.texts')", [rows])
    db.execute("SET scidb.work_mem = '128MB'")
    query = f"SELECT sum(octet_length(s)) FROM (SELECT s FROM texts {order} OFFSET 0) AS read"
    assert db.execute(query).fetchone() == (3000 * 64_000,)


def test_volatile_columns_are_computed_in_the_sorted_order(cells):
    cells.execute("CREATE SEQUENCE calls")
    query = "SELECT nextval('calls') FROM cells WHERE x < 30 ORDER BY v"
    assert "Pushed Sort Key" in plan_of(cells, query)
    cells.execute("ALTER SEQUENCE calls RESTART")
    assert cells.execute(query).fetchall() == [(n + 1,) for n in range(12000)]
