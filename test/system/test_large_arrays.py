"""The paths that only arrays of many chunks, long runs or odd shapes take, against NumPy and a heap table."""

import random

import numpy as np
import psycopg
import pytest
from afl_files import read, rows, run, store
from numpy.lib.stride_tricks import sliding_window_view


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_sorting_narrow_integers(db, rng, dtype):
    values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (301, 499), dtype, endpoint=True)
    store(db, "a", values)
    rising = np.sort(values, axis=None)
    np.testing.assert_array_equal(read(db, "sort(a)"), rising)
    np.testing.assert_array_equal(read(db, "sort(a, v desc)"), rising[::-1])
    np.testing.assert_array_equal(read(db, "subarray(sort(a), 65000, 70000)"), rising[65000:70001])
    with_nulls = "sort(project(apply(a, w, iif(v = 7, null, v)), w))"
    got = [w for (w,) in db.execute(f"SELECT w FROM afl('{with_nulls}')")]
    assert got == [None] * np.count_nonzero(values == 7) + rising[rising != 7].tolist()


@pytest.mark.parametrize(
    ("height", "depth", "width"),
    [
        (700, 1100, 1),
        (1, 1100, 700),
        (1, 70_001, 1),
        (5, 1, 1),
        (90_001, 3, 3),
        (70_000, 9, 2),
        (3, 90_001, 4),
        (1, 2, 99_999),
    ],
)
def test_narrow_products(db, rng, height, depth, width):
    left, right = rng.normal(size=(height, depth)), rng.normal(size=(depth, width))
    store(db, "l", left)
    store(db, "r", right)
    np.testing.assert_allclose(read(db, "multiply(l, r)"), left @ right, atol=1e-9)
    part = read(db, f"subarray(multiply(l, r), {height // 2}, {width // 2}, {height - 1}, {width - 1})")
    np.testing.assert_allclose(part, (left @ right)[height // 2 :, width // 2 :], atol=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i2", "u1"])
def test_the_place_of_the_first_extreme(db, rng, dtype):
    values = rng.integers(0, 90, (200, 333)).astype(dtype)
    if values.dtype.kind == "f":
        values[::3][rng.random(values[::3].shape) < 0.01] = np.nan
    store(db, "a", values)
    np.testing.assert_array_equal(read(db, "aggregate(a, argmax(v, i1), i0)"), values.argmax(1))
    np.testing.assert_array_equal(read(db, "aggregate(a, argmin(v, i1), i0)"), values.argmin(1))
    np.testing.assert_array_equal(read(db, "aggregate(a, argmax(v, i0), i1)"), values.argmax(0))


@pytest.mark.parametrize(("shape", "window"), [((70_001, 1), (41, 1)), ((301, 270), (4, 7)), ((90, 700), (9, 10))])
def test_windows_of_what_is_no_fold(db, rng, shape, window):
    x, y = rng.integers(1, 50, shape).astype("f8"), 1e6 + rng.normal(size=shape)
    store(db, "x", x)
    store(db, "y", y)
    xs, ys = (sliding_window_view(a, window).reshape(*np.subtract(shape, window) + 1, -1) for a in (x, y))
    dx, dy = (a - a.mean(2, keepdims=True) for a in (xs, ys))
    expected = {
        "median(y.v)": np.median(ys, 2),
        "avg(x.v)": xs.mean(2),
        "wavg(y.v, x.v)": np.average(ys, 2, xs),
        "slope(y.v, x.v)": (dx * dy).sum(2) / (dx * dx).sum(2),
        "corr(y.v, x.v)": (dx * dy).sum(2) / np.sqrt((dx * dx).sum(2) * (dy * dy).sum(2)),
        "covar(y.v, x.v)": (dx * dy).sum(2) / (xs.shape[2] - 1),
        "argmax(x.v, y.v)": np.take_along_axis(ys, xs.argmax(2)[..., None], 2)[..., 0],
    }
    aggregates = ", ".join(f"{call} as r{place}" for place, call in enumerate(expected))
    windows = f"window(join(x, y), 0, {window[0] - 1}, 0, {window[1] - 1}, {aggregates})"
    for place, values in enumerate(expected.values()):
        found = read(db, f"project({windows}, r{place})")[: values.shape[0], : values.shape[1]]
        np.testing.assert_allclose(found, values, rtol=1e-12, atol=1e-8)


@pytest.mark.parametrize(("shape", "axis", "width"), [((3001, 1), 0, 601), ((211, 7), 0, 9), ((37, 203), 1, 5)])
def test_moving_slopes_and_correlations_skip_nulls(db, rng, shape, axis, width):
    x, y = rng.normal(size=shape), 1e6 + rng.normal(size=shape)
    store(db, "x", x)
    store(db, "y", y)
    xs, ys = (sliding_window_view(np.where(x > -1.5, a, np.nan), width, axis) for a in (x, y))
    dx, dy = (a - np.nanmean(a, 2, keepdims=True) for a in (xs, ys))
    xx, xy, yy = (np.nansum(products, 2) for products in (dx * dx, dx * dy, dy * dy))
    reach = f"0, {width - 1}, 0, 0" if axis == 0 else f"0, 0, 0, {width - 1}"
    for function, values in (("slope", xy / xx), ("corr", xy / np.sqrt(xx * yy))):
        windows = f"window(apply(join(x, y), u, iif(x.v > -1.5, x.v, null)), {reach}, {function}(y.v, u) as r)"
        found = read(db, f"substitute({windows}, build(<v:double>[i=0:0], nan))")
        np.testing.assert_allclose(found[: values.shape[0], : values.shape[1]], values, rtol=1e-9, atol=1e-8)


@pytest.mark.parametrize("spread", [1e-3, 5, 1e30])
def test_sorting_floats(db, rng, spread):
    values = rng.normal(280, spread, 300_001).astype("f4")
    store(db, "a", values)
    np.testing.assert_array_equal(read(db, "subarray(sort(a), 0, 300000)"), np.sort(values))
    np.testing.assert_array_equal(read(db, "subarray(sort(a, v desc), 0, 300000)"), np.sort(values)[::-1])


@pytest.mark.parametrize("distinct", [3, 1000, 10**9])
def test_the_first_cells_of_a_sort(db, rng, distinct):
    values = rng.integers(0, distinct, 200_000).astype("f8")
    values[rng.integers(0, len(values), 5)] = np.nan
    store(db, "a", values)
    for order, keys in (("asc", np.nan_to_num(values, nan=-1)), ("desc", -np.nan_to_num(values, nan=-1))):
        for count, skipped in ((1, 0), (20, 3), (9000, 100)):
            found = read(db, f"project(unpack(limit(sort(apply(a, n, i0), v {order}), {count}, {skipped}), k), n)")
            np.testing.assert_array_equal(found, np.argsort(keys, kind="stable")[skipped : skipped + count])
    assert len(rows(db, "limit(cast(sort(a), <v:double>[i=-5:*]), 7)")) == 7


def test_scattering_and_gathering(db, rng):
    values, places = rng.normal(size=150_000), rng.permutation(450 * 401)[:150_000]
    store(db, "a", values)
    store(db, "p", places)
    cells = "apply(join(a, attribute_rename(p, v, k)), y, k / 401, x, k % {})"
    scattered = f"redimension({cells}, <v:double>[y=0:449; x=0:400])"
    expected = np.full(450 * 401, np.nan)
    expected[places] = values
    np.testing.assert_array_equal(read(db, scattered.format(401)), expected.reshape(450, 401))
    with pytest.raises(psycopg.errors.UniqueViolation):
        read(db, scattered.format(400))
    for spread in (100_000, 150_000):
        np.testing.assert_array_equal(
            read(db, f"lookup(project(apply(p, k, v % {spread}), k), a)"), values[places % spread]
        )
    far_apart = "lookup(project(apply(subarray(p, 0, 999), k, v % 150000), k), a)"
    np.testing.assert_array_equal(read(db, far_apart), values[places[:1000] % 150_000])


@pytest.mark.parametrize("shape", [(400, 310), (130, 900)])
def test_decomposing_on_several_threads(db, rng, shape):
    matrix = rng.normal(size=shape) * np.logspace(0, -4, shape[1])
    store(db, "a", matrix)
    left, values, right = (read(db, f"gesvd(a, '{factor}')") for factor in ("left", "values", "right"))
    np.testing.assert_allclose(values, np.linalg.svd(matrix, compute_uv=False), atol=1e-12)
    np.testing.assert_allclose(left * values @ right, matrix, atol=1e-11)
    square = matrix[: min(shape), : min(shape)]
    inverse = read(db, f"inverse(subarray(a, 0, 0, {len(square) - 1}, {len(square) - 1}))")
    np.testing.assert_allclose(square @ inverse, np.eye(len(square)), atol=1e-8)


@pytest.mark.parametrize("width", [2, 3, 31])
def test_aggregates_down_a_narrow_array(db, rng, width):
    values = rng.normal(size=(40_003, width))
    store(db, "a", values)
    for source, kept in (("a", values), ("filter(a, v > -1)", np.where(values > -1, values, np.nan))):
        for name, plain in (
            ("avg", np.nanmean),
            ("max", np.nanmax),
            ("var", lambda v, axis: np.nanvar(v, axis, ddof=1)),
        ):
            np.testing.assert_allclose(read(db, f"aggregate({source}, {name}(v), i1)"), plain(kept, 0), atol=1e-12)


def test_moving_cells_across_chunks(db, rng):
    values = rng.normal(size=(61, 191, 211)).astype("f4")
    store(db, "a", values)
    np.testing.assert_array_equal(read(db, "reshape(a, <v:float>[y=0:210; x=0:11650])"), values.reshape(211, -1))
    np.testing.assert_array_equal(read(db, "thin(a, 1, 2, 0, 3, 5, 7)"), values[1::2, ::3, 5::7])


def test_the_first_rows_by_text(db):
    db.execute("""CREATE TABLE heap AS SELECT id, nullif(md5((id % 9000)::text), md5('7')) COLLATE "C" AS word
                  FROM generate_series(1, 300000) AS id""")
    db.execute("SELECT scidb.materialize('heap', path => 'public.cells')")
    for order in ("", "DESC", "NULLS FIRST", "DESC NULLS LAST"):
        for count in (1, 30, 100):
            query = f"SELECT id, word FROM {{}} ORDER BY word {order}, id DESC LIMIT {count}"
            assert db.execute(query.format("cells")).fetchall() == db.execute(query.format("heap")).fetchall()


@pytest.mark.parametrize("commits_each", [False, True])
def test_small_reads_between_small_writes(db, commits_each):
    grid = "apply(build(<v:double null>[x=0:199, y=0:499], x * 500 + y), s, 'kind ' + string(y % 9))"
    run(db, f"store({grid}, cells)")
    db.execute("CREATE TABLE heap AS SELECT * FROM cells; ALTER TABLE heap ADD PRIMARY KEY (x, y)")
    db.autocommit = commits_each
    choose = random.Random(3)
    for turn in range(150):
        x, y = choose.randrange(6), choose.randrange(6)
        write = choose.choice(
            [
                f"UPDATE {{}} SET v = nullif(v + 1, {turn}), s = s || 'x' WHERE x = {x} AND y <= {y}",
                f"DELETE FROM {{}} WHERE x = {x} AND y = {y}",
                f"INSERT INTO {{}} VALUES ({x}, {y}, {turn}, 'new') ON CONFLICT DO NOTHING",
            ]
        )
        columns = choose.choice(["*", "x, y", "x, y, s"])
        query = f"SELECT {columns} FROM {{}} WHERE x BETWEEN {y} AND {y + 2} AND y <= {x + 1} ORDER BY x, y"
        assert db.execute(write.format("cells")).rowcount == db.execute(write.format("heap")).rowcount
        assert db.execute(query.format("cells")).fetchall() == db.execute(query.format("heap")).fetchall()
    everything = "SELECT * FROM {} ORDER BY x, y"
    assert db.execute(everything.format("cells")).fetchall() == db.execute(everything.format("heap")).fetchall()


@pytest.mark.parametrize(
    "source",
    [
        "build(<v:int8>[x=0:2047, y=0:2047], x % 100)",
        "build(<v:double>[x=-100:411, y=7:300], x * y)",
        "redimension(apply(build(<v:int64>[i=0:199999], i), x, i * 7919 % 100003, y, i), <v:int64>[x=0:*, y=0:*])",
        "filter(apply(build(<v:int64>[i=0:299999], i), s, string(i % 9)), i % 3 = 0)",
        "sort(build(<v:int64>[i=0:199999], -i))",
    ],
)
def test_summarize_foretells_what_store_makes(db, source):
    db.execute(f"SELECT afl_exec($$store({source}, kept)$$)")
    foretold, found = (
        db.execute(f"SELECT * FROM afl($$summarize({array}, by_attribute: true)$$)").fetchall()
        for array in (source, "kept")
    )
    assert foretold == found
    chunks = db.execute("""SELECT count(*) FROM "kept$chunks" WHERE kind = 'c'""").fetchone()
    assert db.execute(f"SELECT chunks FROM afl($$summarize({source})$$)").fetchone() == chunks
