"""Short series that lie side by side in an array, and are checked, paired and computed in runs, against NumPy."""

import numpy as np
import pytest
from afl_files import run, store
from psycopg import sql
from series_calls import call_text, noise, payload

COUNT, START = 2999, 3
IDS = np.arange(COUNT)
HOLES = [0, 1, 700, 1501, COUNT - 1]
DIFFERENCE = "LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)"


def array(calls, values, cells="{}"):
    """The SERIES_SPEC of a new array, whose axis starts at START and whose NaNs are nulls."""
    name = next(calls.names)
    store(calls.connection, f"raw_{name}", np.pad(values, ((0, 0), (START, 0))))
    nulled = f"project(apply(between(raw_{name}, 0, {START}, null, null), w, iif(is_nan(v), null, v)), w)"
    run(calls.connection, f"store({cells.format(nulled)}, {name})")
    return f"SERIES_SPEC(TABLE_NAME({name}), SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), INTERVAL(1), {payload(['w'])})"


def holed(values):
    values = values.copy()
    values[HOLES, 1] = np.nan
    return values


def expect(result, ids, first, **columns):
    width = next(iter(columns.values())).shape[1]
    result.expect(i0=ids.repeat(width), row_i=np.tile(np.arange(width) + first, len(ids)))
    result.expect(**{name: values.ravel() for name, values in columns.items()})


def expect_warning(calls, text, flawed):
    (warning,) = [warning for warning in calls.warnings if text in warning]
    assert f"{len(flawed)} series" in warning
    assert f"the first is i0 = {flawed[0]}" in warning


@pytest.mark.parametrize("size", [1, 7, 16, 65])
def test_transforms_have_the_same_bits_as_from_a_table(calls, size):
    values = noise((COUNT // 4, size))
    ids, bins = IDS[: len(values)], np.fft.fftshift(np.fft.fft(values), 1)
    result = calls("TD_DFFT", array(calls, values))
    expect(result, ids, -(size // 2), real_w=bins.real, imag_w=bins.imag)
    table = calls.series(np.tile(np.arange(size), len(ids)), id=ids.repeat(size), w=values.ravel())
    assert calls("TD_DFFT", table).rows == result.rows


@pytest.mark.parametrize("flow", [False, True])
def test_pointwise_functions_keep_their_axes_and_count_their_warnings(calls, flow):
    left, right, first = holed(noise((COUNT, 5))), abs(noise((COUNT, 5), 1)), START * flow
    zeros = [9, 10, 2000]
    right[zeros, 4] = 0
    specs, divisors = [array(calls, left), array(calls, right)], np.where(right == 0, np.nan, right)
    expect(calls("TD_BINARYSERIESOP", specs, "MATHOP(DIV)", flow), IDS, first, out_w=left / divisors)
    expect_warning(calls, "division by zero", zeros)
    result = calls("TD_POWERTRANSFORM", specs[1], "BACK_TRANSFORM(0), P(0), B(0), LAMBDA(0)", flow)
    expect(result, IDS, first, magnitude_w=np.log(divisors))
    expect_warning(calls, "no finite transform", zeros)
    result = calls("TD_GENSERIES4FORMULA", specs[0], "FORMULA('Y = X1 * X1 + 1'), ESTIMATE_MODE(1)", flow)
    expect(result, IDS, first, magnitude=left * left + 1, w=left)
    draws = calls("TD_GENSERIES4FORMULA", specs[0], "FORMULA('Y = RANDOM(0, 1e15)')")["magnitude"]
    assert len(set(draws)) == left.size


def test_series_without_a_partner_are_left_out(calls):
    left, right = noise((COUNT, 5)), noise((COUNT, 5), 1)
    specs = [
        array(calls, left, "between({}, 0, null, 2500, null)"),
        array(calls, right, "between({}, 7, null, null, null)"),
    ]
    expect(calls("TD_BINARYSERIESOP", specs, "MATHOP(SUB)"), IDS[7:2501], 0, out_w=(left - right)[7:2501])
    expect_warning(calls, "only the first", IDS[:7])
    expect_warning(calls, "only the second", IDS[2501:])


def test_a_flaw_touches_only_its_own_series(calls):
    values = holed(noise((COUNT, 9)))
    spec = array(calls, values)
    result = calls("TD_DURBIN_WATSON", spec, "EXPLANATORY_COUNT(1), METHOD(DW_FORMULA), SIGNIFICANCE_LEVEL(0.05)")
    statistics = (np.diff(values) ** 2).sum(1) / (values**2).sum(1)
    result.expect(i0=IDS, dw_value=statistics, num_samples=9 + 0 * statistics)
    expect_warning(calls, "could not be computed", HOLES)
    result = calls("TD_MAMEAN", spec, "FORECAST_PERIODS(1), ALGORITHM(MEAN)")
    means = values.mean(1)
    result.expect(forecast_value=means.repeat(np.where(np.isnan(means), 1, 10)))
    expect_warning(calls, "could not be computed", HOLES)


def test_seasons_are_placed_once_and_measured_for_each_series(calls):
    values = holed(noise((COUNT, 12)))
    cycles = values.reshape(COUNT, 3, 4)
    scores = (cycles - np.nanmean(cycles, 1, keepdims=True)) / np.nanstd(cycles, 1, ddof=1, keepdims=True)
    seasons = np.tile((np.arange(12) + START) % 4 + 1, (COUNT, 1))
    result = calls("TD_SEASONALNORMALIZE", array(calls, values), "SEASON_CYCLE(DURATION(4)), SEASON_INFO(1)", True)
    expect(result, IDS, START, w=scores.reshape(COUNT, 12), season_no=seasons)


def test_small_matrices_and_complex_series(calls):
    cube, name = noise((500, 3, 4)), next(calls.names)
    store(calls.connection, name, cube)
    axes = "ROW_AXIS(SEQUENCE(i1)), COLUMN_AXIS(SEQUENCE(i2))"
    matrices = f"MATRIX_SPEC(TABLE_NAME({name}), MATRIX_ID(i0), {axes}, {payload(['v'])})"
    i0, i1, i2 = (index.ravel() for index in np.indices(cube.shape))
    calls("TD_BINARYMATRIXOP", [matrices] * 2, "MATHOP(MUL)").expect(
        i0=i0, row_i=i1, column_i=i2, out_v=cube.ravel() ** 2
    )
    run(calls.connection, f"store(apply({name}, w, v * v), {name}_pairs)")
    fields = payload(["v", "w"], "AMPL_PHASE_RADIANS")
    series = f"SERIES_SPEC(TABLE_NAME({name}_pairs), SERIES_ID(i0, i1), ROW_AXIS(SEQUENCE(i2)), {fields})"
    bins = np.fft.fft(cube * np.exp(1j * cube**2)).ravel()
    calls("TD_DFFT", series, "HUMAN_READABLE(0)").expect(i0=i0, i1=i1, row_i=i2, real_v=bins.real, imag_w=bins.imag)


@pytest.mark.parametrize(("shape", "cache", "memory"), [((5000, 16), "1GB", "8MB"), ((64, 3000), "0", "32MB")])
def test_many_fields_are_worked_on_in_pieces_that_fit(db, shape, cache, memory):
    values = np.round(noise(shape) * 100)
    fields = [f"f{factor}" for factor in range(1, 25)]
    store(db, "raw", values)
    run(db, f"store(apply(raw, {', '.join(f'{field}, v * {field[1:]}' for field in fields)}), wide)")
    db.execute(f"SELECT sum({' + '.join(fields)}) FROM wide")
    db.execute(f"SET scidb.cache_size = '{cache}'; SET scidb.work_mem = '{memory}'; SET scidb.threads = 2")
    spec = f"SERIES_SPEC(TABLE_NAME(wide), SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), {payload(fields)})"
    statement = "EXECUTE FUNCTION " + call_text("TD_DIFF", spec, DIFFERENCE, False)
    total = sql.SQL(f"sum((out_{' + out_'.join(fields)}) * (i0 + row_i))")
    expected = (300 * np.diff(values) * np.indices(np.diff(values).shape).sum(0)).sum()
    for rows in ("uaf({})", "(SELECT * FROM uaf({}) OFFSET 0) AS kept"):
        query = sql.SQL("SELECT {} FROM " + rows).format(total, statement)
        assert db.execute(query).fetchone() == (expected,)
