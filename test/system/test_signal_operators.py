"""AFL's signal operators against NumPy, SciPy and PyWavelets, and their round trips."""

import itertools

import numpy as np
import psycopg
import pytest
import pywt
from afl_files import read, rows, run, store
from scipy import interpolate, signal
from series_calls import noise
from test_signals import WAVELETS, agree

CUBE = noise((53, 6, 45))


def bins(db, query):
    found = read(db, query)
    return found["real"] + 1j * found["imag"]


def test_fft_along_any_axes(db):
    store(db, "cube", CUBE)
    for axes in [[0], [1], [2], [2, 0], []]:
        names = "".join(f", i{axis}" for axis in axes)
        agree(bins(db, f"fft(cube{names})"), np.fft.fftn(CUBE, axes=axes or None))
        agree(bins(db, f"ifft(cube{names})"), np.fft.ifftn(CUBE, axes=axes or None))
        agree(bins(db, f"ifft(fft(cube{names}){names})"), CUBE)


def test_fft_of_long_lines_and_of_many_chunks(db):
    for number, shape in enumerate([(100003,), (3, 70000), (700, 900)]):
        values = noise(shape)
        store(db, f"a{number}", values)
        run(db, f"store(fft(a{number}), b{number})")
        agree(bins(db, f"b{number}"), np.fft.fftn(values))
    agree(bins(db, "subarray(fft(a2, i1), 5, 100, 8, 110)"), np.fft.fft(values)[5:9, 100:111])


def test_any_part_of_a_real_transform_along_two_axes(db):
    """Half of its bins are mirror images."""
    random = np.random.default_rng(3)
    for number, shape in enumerate([(1, 1), (2, 3), (7, 2), (12, 9), (9, 12), (600, 701)]):
        values = noise(shape)
        store(db, f"a{number}", values)
        expected = np.fft.fft2(values)
        [(_, count, squares)] = rows(db, f"aggregate(fft(a{number}), count(*), sum(imag * imag))")
        assert (count, squares) == (expected.size, pytest.approx(np.sum(expected.imag**2)))
        agree(bins(db, f"fft(a{number})"), expected)
        for _ in range(6):
            (top, bottom), (left, right) = (sorted(random.integers(0, length, 2)) for length in shape)
            part = bins(db, f"subarray(fft(a{number}), {top}, {left}, {bottom}, {right})")
            agree(part, expected[top : bottom + 1, left : right + 1])
    store(db, "cube", CUBE)
    found = np.array(rows(db, "fft(filter(cube, i1 % 5 = 0), i0, i2)"))
    agree(found[:, 3] + 1j * found[:, 4], np.fft.fftn(CUBE[:, ::5], axes=[0, 2]).ravel())


def test_large_kernels_keep_whole_numbers_and_contain_outliers(db):
    values, kernel = noise((300, 280)), noise((21, 19), 1)
    store(db, "mask", (values > 1).astype(float))
    store(db, "ones", np.ones(kernel.shape))
    expected = signal.fftconvolve(values > 1, np.ones(kernel.shape)).round()
    np.testing.assert_array_equal(read(db, "convolve(mask, ones)"), expected)
    store(db, "kernel", kernel)
    store(db, "plain", values)
    expected = signal.fftconvolve(values, kernel)
    agree(read(db, "convolve(plain, kernel)"), expected)
    for name, outlier in [("filled", 1e20), ("spoiled", np.nan)]:
        values[0, 0] = outlier
        store(db, name, values)
        agree(read(db, f"convolve({name}, kernel)")[21:], expected[21:])


def test_series_functions_under_an_aggregate(db):
    """A result of this size is computed while it is read, and only in the columns that are."""
    values = noise((2200, 512)).astype(np.float32)
    store(db, "a", values)
    spec = "SERIES_SPEC(TABLE_NAME(a), SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
    source, expected = (
        f"uaf($$EXECUTE FUNCTION TD_DFFT({spec})$$)",
        np.fft.fftshift(np.fft.fft(values.astype(float)), 1),
    )
    for key, axis in [("i0", 1), ("row_i", 0)]:
        found = db.execute(f"SELECT max(imag_v) FROM {source} GROUP BY {key} ORDER BY {key}").fetchall()
        agree(np.ravel(found), expected.imag.max(axis))
    row, column = np.unravel_index(expected.imag.argmax(), expected.shape)
    assert db.execute(f"SELECT i0, row_i FROM {source} ORDER BY imag_v DESC LIMIT 1").fetchone() == (row, column - 256)

    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    values[[3, 900, 2199], 7] = np.nan
    run(db, "remove(a)")
    store(db, "a", values)
    call = f"TD_ACF({spec}, FUNC_PARAMS(MAXLAGS(510)))"
    counts = f"SELECT count(*), count(out_v), count(DISTINCT i0) FROM uaf($$EXECUTE FUNCTION {call}$$)"
    assert db.execute(counts).fetchone() == (2197 * 511 + 3, 2197 * 511, 2200)
    assert warnings == ["TD_ACF: 3 series could not be computed; the first is i0 = 3: v is NaN at i1 = 7"]


def test_lines_without_cells_stay_empty(db):
    store(db, "cube", CUBE)
    found = np.array(rows(db, "fft(filter(cube, i1 = 2 and i2 % 9 = 0), i0)"))
    agree(found[:, 3] + 1j * found[:, 4], np.fft.fft(CUBE[:, 2, ::9], axis=0).ravel())
    far = "build(<v:double>[x=0:*, t=0:*], '[[{7,0}(1),{7,1}(3)],[{4000000000,0}(5),{4000000000,1}(6)]]', true)"
    assert rows(db, f"project(fft({far}, t), real)") == [(7, 0, 4), (7, 1, -2), (4e9, 0, 11), (4e9, 1, -1)]
    assert rows(db, f"convolve({far}, build(<w:double>[x=0:1], x + 1), 'same')")[-2:] == [
        (4e9 + 1, 0, 10),
        (4e9 + 1, 1, 12),
    ]


def test_convolve_is_scipys(db):
    image = noise((600, 523))
    store(db, "image", image)
    for number, shape in enumerate([(1, 1), (3, 4), (40, 31)]):
        kernel = noise(shape, 1)
        store(db, f"k{number}", kernel)
        for mode in ["full", "same", "valid"]:
            agree(read(db, f"convolve(image, k{number}, '{mode}')"), signal.fftconvolve(image, kernel, mode))
    store(db, "cube", CUBE)
    expected = signal.convolve(CUBE, noise((3, 4), 1).T[:, None, :], method="direct")
    agree(read(db, "convolve(cube, k1, i2, i0)"), expected)


def test_convolve_reads_empty_cells_as_zeros(db):
    query = "convolve(filter(build(<v:int64>[x=1:9], x), x < 3 or x = 8), build(<w:double>[i=0:1], 1))"
    assert rows(db, query) == [(1, 1), (2, 3), (3, 2), (8, 8), (9, 8)]


def test_wavelets_are_pywavelets(db):
    store(db, "cube", CUBE)
    found = read(db, "dwt(cube, 'bior3.5', i0, i2, 'smooth')")
    for name, band in pywt.dwtn(CUBE, "bior3.5", "smooth", axes=[0, 2]).items():
        agree(found[f"v_{name}"], band)


def test_idwt_undoes_dwt(db):
    random = np.random.default_rng(3)
    values = noise(150)
    store(db, "a", values)
    for wavelet, mode in zip(WAVELETS[::3], itertools.cycle(pywt.Modes.modes)):
        size, arguments = random.integers(1, 150), f"'{wavelet}', '{mode}'"
        agree(read(db, f"idwt(dwt(subarray(a, 0, {size - 1}), {arguments}), {arguments})")[:size], values[:size])


def test_interpolate_is_scipys(db):
    store(db, "cube", CUBE)
    knots, places = 100 - np.arange(53) ** 1.5, np.array([99.7, -300, 0, 50.5, 100])
    store(db, "places", places)
    for method, kind in [("linear",) * 2, ("nearest",) * 2, ("lag", "previous"), ("lead", "next"), ("spline", "cubic")]:
        found = read(db, f"interpolate(relabel(cube, i0, 100 - pow(i0, 1.5)), places, i0, '{method}')")
        expected = interpolate.interp1d(knots, CUBE, kind, axis=0, bounds_error=False)(places)
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_interpolate_onto_another_grid_and_over_gaps(db):
    plane = "build(<v:double>[y=0:4, x=0:4], 10 * y + x)"
    grid = "relabel(build(<w:int8>[x=0:1, y=0:0], 0), x, x + 0.5, y, 2.25)"
    assert rows(db, f"interpolate({plane}, {grid})") == [(2.25, 0.5, 23), (2.25, 1.5, 24)]
    days = "relabel(build(<v:double null>[t=0:3], '[(0),(null),(),(6)]', true), t, datetime('2024-01-01') + t * 86400)"
    noon = "build(<at:datetime>[i=0:0], datetime('2024-01-02 12:00:00'))"
    assert rows(db, f"interpolate({days}, {noon})")[0][1] == 3


def test_sql_functions_take_options_as_words(db):
    arrays = "'{1,2,3}'::float8[]::scidb_array, '{1,1}'::float8[]::scidb_array"
    query = f"SELECT scidb.convolve({arrays}, 'i0', 'same')::float8[]"
    assert db.execute(query).fetchone() == ([1, 3, 5],)


def test_flaws_name_the_place(db):
    for query, message in [
        ("fft(build(<v:double null>[y=0:1, x=0:3], iif(x + y = 4, null, x)), x)", '"v" is null at y = 1, x = 3'),
        ("fft(filter(build(<v:double>[y=0:1, x=0:3], x), x + y != 3), x)", "y = 0, x = 3 is empty"),
        ("fft(relabel(build(<v:double>[x=0:3], x), x, x * x))", '"x" is irregular.*1 and 4'),
        ("convolve(build(<v:double null>[x=0:3], null), build(<w:double>[i=0:1], 1))", "null at x = 0"),
        ("dwt(build(<v:double>[x=0:3], x), 'db0')", "no wavelet 'db0'"),
    ]:
        with pytest.raises(psycopg.DataError, match=message):
            rows(db, query)
