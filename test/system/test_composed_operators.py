"""Operators on the results of others, and SQL on those, where a stored input would take another path."""

import psycopg
import pytest
from psycopg import sql


@pytest.mark.parametrize(
    ("query", "cells"),
    [
        ("thin(subarray(line, 1, 3), 0, 2)", 3),
        ("thin(subarray(line, 1, 3), 2, 2)", 2),
        ("slice(relabel(subarray(line, 1, 3), x, null), x, 2)", 1),
        ("slice(cast(line, <v:int64>[x=0:4]), x, 7)", 1),
        ("reverse(fft(line))", 10),
        ("reshape(fft(line), <a:double, b:double>[p=0:1; q=0:4])", 10),
        ("concat(dwt(line, 'haar'), dwt(line, 'haar'))", 10),
        ("concat(convolve(line, build(<k:double>[j=0:2], 1), 'valid'), build(<v:double>[x=0:1], 0))", 10),
        ("convolve(project(fft(line), real), project(fft(line), imag), 'valid')", 1),
    ],
)
def test_lengths_that_follow_from_labels_wait_until_the_statement_runs(db, query, cells):
    db.execute("SELECT afl_exec('store(relabel(build(<v:int64>[x=0:9], x), x, x * 0.5), line)')")
    assert len(db.execute(sql.SQL("SELECT * FROM afl({})").format(query)).fetchall()) == cells


@pytest.mark.parametrize(
    "step",
    [
        "window({}, 1, 1, 1, 1, avg(v) as v)",
        "variable_window({}, x, 2, 2, avg(v) as v)",
        "convolve({}, build(<k:double>[a=0:2, b=0:2], 1.0 / 9), 'valid')",
    ],
)
def test_a_long_chain_of_steps_with_margins_ends(db, step):
    query = "build(<v:double>[x=0:599, y=0:599], 7)"
    for _ in range(30):
        query = step.format(query)
    db.execute("SET statement_timeout = '60s'")
    found = db.execute(sql.SQL("SELECT min(v), max(v) FROM afl({})").format(query)).fetchone()
    assert found == pytest.approx((7, 7))


def test_a_dimension_without_an_end_is_still_refused_beside_labels(db):
    db.execute("SELECT afl_exec('create array a <v:int32> [k(string)=*; i=0:*]')")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no end to start from"):
        db.execute("SELECT * FROM afl('reverse(a)')")


def test_labels_made_from_an_attribute_with_nulls_are_keys(db):
    keys = "apply(build(<v:int64>[i=0:3], i), k, iif(i = 0, null, string(i)))"
    query = sql.SQL("SELECT k, sum(v) FROM afl({}) GROUP BY k ORDER BY k")
    found = db.execute(query.format(f"redimension({keys}, <v:int64>[k(string)=*])")).fetchall()
    assert found == [("1", 1), ("2", 2), ("3", 3)]


@pytest.mark.parametrize("chunk", [2, 100, 200])
def test_unpack_keeps_cells_of_which_nothing_is_read(db, chunk):
    query = f"unpack(build(<v:int64>[x=0:199,{chunk},0, y=0:199,{chunk},0], x), n)"
    assert db.execute(sql.SQL("SELECT count(*), max(n) FROM afl({})").format(query)).fetchone() == (40000, 39999)
