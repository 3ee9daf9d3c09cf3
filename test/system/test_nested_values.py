"""Nested operators on values are one plan. Each must give what it gives on a value that was made first."""

import random
import re

import psycopg
import pytest

GRID = "afl_array('build(<v:double>[x=0:3, y=0:3], (x * 7 + y * y * 3 + x * y) % 11)')"
LINE = "afl_array('build(<v:int64>[x=0:3], 3 - x)')"
BOXES = "afl_array('apply(build(<a:int64>[n=0:0], 1), b, 0, c, 2, d, 2)')"
# The operator, its arguments, and an input that suits it.
CALLS = [
    ("adddim", "{0}, 'z'", GRID),
    ("aggregate", "{0}, 'sum(v) as v', 'x'", GRID),
    ("apply", "{0}, 'w', 'v * x'", GRID),
    ("attribute_rename", "{0}, 'v', 'u'", GRID),
    ("avg_rank", "{0}, 'v', 'x'", GRID),
    ("bernoulli", "{0}, '0.5', 3", GRID),
    ("between", "{0}, 1, NULL, 2, 2", GRID),
    ("cast", "{0}, '<v:int32>[x=0:3, y=0:3]'", GRID),
    ("concat", "{0}, {0}", GRID),
    ("convolve", "{0}, {0}", GRID),
    ("cross", "{0}, {0}", LINE),
    ("cross_between", f"{{0}}, {BOXES}", GRID),
    ("cross_join", "{0}, {0}, 'a.x', 'b.x'", GRID),
    ("cumulate", "{0}, 'sum(v) as v', 'x'", GRID),
    ("deldim", "{0}", f"scidb.adddim({GRID}, 'z')"),
    ("dwt", "{0}, '''haar'''", GRID),
    ("equi_join", "{0}, {0}, 'left_names:v', 'right_names:v'", LINE),
    ("fft", "{0}", GRID),
    ("filter", "{0}, 'v > 3'", GRID),
    ("flatten", "{0}", GRID),
    ("gemm", "{0}, {0}, {0}", GRID),
    ("gesvd", "{0}, '''values'''", GRID),
    ("grouped_aggregate", "{0}, 'count(*)', 'v'", GRID),
    ("idwt", "{0}, '''haar'''", f"scidb.dwt({GRID}, '''haar''')"),
    ("ifft", "{0}", f"scidb.fft({GRID})"),
    ("index_lookup", "{0}, {0}, 'a.v'", LINE),
    ("interpolate", "{0}, {0}", f"scidb.relabel({GRID}, 'x', 'x * 0.5', 'y', 'y * 2.0')"),
    ("inverse", "{0}", GRID),
    ("join", "{0}, {0}", GRID),
    ("limit", "{0}, 5", GRID),
    ("lookup", "{0}, {0}", LINE),
    ("merge", "{0}, {0}", GRID),
    ("multiply", "{0}, {0}", GRID),
    ("norm", "{0}", LINE),
    ("normalize", "{0}", LINE),
    ("project", "{0}, 'v'", GRID),
    ("quantile", "{0}, 2, 'v', 'x'", GRID),
    ("rank", "{0}, 'v'", GRID),
    ("redimension", "{0}, '<v:double>[y=0:3, x=0:3]'", GRID),
    ("regrid", "{0}, 2, 2, 'avg(v) as v'", GRID),
    ("relabel", "{0}, 'x', 'x * 0.5'", GRID),
    ("repart", "{0}, '<v:double>[x=0:3,2,0, y=0:3,2,0]'", GRID),
    ("reshape", "{0}, '<v:double>[x=0:1, y=0:7]'", GRID),
    ("reverse", "{0}", GRID),
    ("sample", "{0}, '1.0', 3", GRID),
    ("slice", "{0}, 'y', 1", GRID),
    ("sort", "{0}", GRID),
    ("spgemm", "{0}, {0}", GRID),
    ("subarray", "{0}, 1, 1, 2, 3", GRID),
    ("substitute", "{0}, {0}", LINE),
    ("thin", "{0}, 0, 2, 1, 2", GRID),
    ("transpose", "{0}", GRID),
    ("unfold", "{0}", GRID),
    ("uniq", "{0}", LINE),
    ("unpack", "{0}, 'n'", GRID),
    ("variable_window", "{0}, 'x', 1, 1, 'max(v) as v'", GRID),
    ("window", "{0}, 1, 1, 1, 1, 'avg(v) as v'", GRID),
    ("xgrid", "{0}, 1, 2", GRID),
]


def outcome(db, query):
    """The words and the numbers of a value's text, or the error's SQLSTATE."""
    try:
        parts = re.split(r"(-?\d+\.?\d*(?:e-?\d+)?)", db.execute(query).fetchone()[0])
    except psycopg.Error as error:
        return error.sqlstate
    return parts[::2], [float(number) for number in parts[1::2]]


def agree(db, outer, inner):
    """Whether the call succeeds."""
    nested = outcome(db, f"SELECT {outer.format(inner)}::text")
    apart = outcome(db, f"WITH made AS MATERIALIZED (SELECT {inner} AS m) SELECT {outer.format('m')}::text FROM made")
    if isinstance(apart, str) or isinstance(nested, str):
        assert nested == apart, outer.format(inner)
        return False
    assert nested[0] == apart[0], outer.format(inner)
    assert nested[1] == pytest.approx(apart[1], abs=1e-9), outer.format(inner)
    return True


def test_every_operator_on_the_result_of_another(db):
    declared = db.execute("SELECT DISTINCT proname::text FROM pg_proc WHERE prosrc = 'scidb_operator_value'").fetchall()
    assert sorted(name for name, _, _ in CALLS) == sorted(name for (name,) in declared)
    choices = random.Random(1)
    worked = 0
    for name, arguments, suits in CALLS:
        outer = f"scidb.{name}({arguments})"
        assert agree(db, outer, f"scidb.filter({suits}, 'true')"), outer
        for other, its_arguments, its_input in choices.sample(CALLS, 12):
            worked += agree(db, outer, f"scidb.{other}({its_arguments.format(its_input)})")
    assert worked > 250


def test_the_cells_of_every_operator(db):
    for name, arguments, suits in CALLS:
        call = f"scidb.{name}({arguments.format(suits)})"
        apart = f"WITH made AS MATERIALIZED (SELECT {call} AS m) SELECT scidb.cells(m)::text FROM made"
        assert db.execute(f"SELECT scidb.cells({call})::text").fetchall() == db.execute(apart).fetchall(), call


def test_cells_for_each_row_of_a_table(db):
    value = "nullif(ARRAY[n, 2 * n, 5], '{2,4,5}')::scidb_array"
    db.execute(f"CREATE TABLE t AS SELECT n, {value} a FROM generate_series(1, 3) n")
    cells = "scidb.cells(scidb.between(scidb.apply(a, 'w', 'v * ' || n), NULL, 1)) c(i bigint, v int, w bigint)"
    assert db.execute(f"SELECT n, (SELECT sum(w) FROM {cells}) FROM t").fetchall() == [(1, 3), (2, None), (3, 27)]
    assert db.execute(f"SELECT n, i, w FROM t, {cells} WHERE v > 1").fetchall() == [(1, 1, 2), (3, 0, 9), (3, 1, 18)]
    fixed = "scidb.cells(scidb.reverse('<v:int64>[i=0:1] [1, 2]')) c(i bigint, v bigint)"
    assert db.execute(f"SELECT * FROM {fixed}").fetchall() == [(0, 2), (1, 1)]


def test_what_nobody_reads_between_them_is_not_made(db):
    vast = f"scidb.xgrid({GRID}, 4000, 4000)"
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        db.execute(f"SELECT {vast}")
    corner = f"scidb.subarray({vast}, 3999, 0, 4000, 0)"
    assert db.execute(f"SELECT {corner}::float8[]").fetchone() == ([[0], [7]],)


def test_nulls_parameters_and_long_chains(db):
    assert db.execute(f"SELECT scidb.join({LINE}, scidb.reverse(NULL))").fetchone() == (None,)
    spread = "scidb.filter(scidb.project(scidb.apply({}, VARIADIC ARRAY['w', 'v + 1']), 'w'), %s::text)::int[]"
    assert db.execute("SELECT " + spread.format(LINE), ["w > 2"]).fetchone() == ([4, 3, None, None],)
    twice = f"scidb.merge(scidb.filter({LINE}, 'x = 0'), scidb.filter({LINE}, 'x = 2'), 'reverse($1)')"
    assert db.execute(f"SELECT {twice}::int[]").fetchone() == ([3, None, 1, 3],)
    assert db.execute(f"SELECT {'scidb.reverse(' * 121}{LINE}{')' * 121}::int[]").fetchone() == ([0, 1, 2, 3],)
    db.execute("CREATE FUNCTION turn(a scidb_array) RETURNS scidb_array STABLE RETURN scidb.join(a, scidb.reverse(a))")
    inlined = "scidb.project(turn(ARRAY[3, 2, 1, 0]), 'v_2')"
    assert db.execute(f"SELECT {inlined}::int[]").fetchone() == ([0, 1, 2, 3],)


def test_a_macro_may_read_an_input_again(db):
    db.execute("SELECT afl_exec('load_module($1)', %s)", [b"turned() = reverse($1);"])
    twice = f"scidb.merge(scidb.filter({LINE}, 'x = 0'), scidb.filter({LINE}, 'x = 2'), 'turned()')"
    assert db.execute(f"SELECT {twice}::int[]").fetchone() == ([3, None, 1, 3],)


def test_two_readers_of_a_join_by_value_find_its_cells_alike(db):
    left, right = "'<k:int64, x:int64>[i=0:1] [(1,10),(2,20)]'", "'<k:int64, y:int64>[i=0:1] [(2,200),(1,100)]'"
    joined = f"scidb.equi_join({left}, {right}, 'left_names:k', 'right_names:k')"
    paired = f"scidb.cells(scidb.join(scidb.project({joined}, 'x'), scidb.project({joined}, 'y')))"
    found = db.execute(f"SELECT x, y FROM {paired} c(i bigint, n bigint, x bigint, y bigint) ORDER BY x").fetchall()
    assert found == [(10, 100), (20, 200)]


def test_an_inner_operator_needs_its_own_right(db):
    db.execute("REVOKE EXECUTE ON FUNCTION scidb.reverse(scidb_array) FROM PUBLIC")
    db.execute("SET ROLE pg_monitor")
    db.execute(f"SELECT scidb.transpose(scidb.transpose({GRID}))")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="reverse"):
        db.execute(f"SELECT scidb.transpose(scidb.reverse({GRID}))")
