"""Series that are read and written a stretch at a time, against NumPy, SciPy and pandas."""

import numpy as np
import pandas as pd
import psycopg
import pytest
from afl_files import run, store
from psycopg import sql
from scipy import interpolate, signal, stats
from series_calls import art, call_text, noise

SIZE, START = 70_001, 5
# Exact as floats, and so are their sums as doubles.
VALUES = np.round(noise((2, SIZE)) * 64) / 64
HOLED = np.where(noise((2, SIZE), 1) > 3, np.nan, VALUES)
LAYOUTS = {
    "rows": "cast({}, (w, v))",
    "columns": "project(apply(transpose({}), v, float(w)), v)",
    "labelled": "cast(relabel({}, i1, i1 + 0), (w, v))",
}


def spec(table):
    return f"SERIES_SPEC(TABLE_NAME({table}), SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"


@pytest.fixture(scope="module", params=LAYOUTS)
def specs(calls, request):
    """Of VALUES and of HOLED, whose NaNs are nulls."""
    names = [f"whole_{request.param}", f"holed_{request.param}"]
    for name, values in zip(names, (VALUES, HOLED), strict=True):
        store(calls.connection, f"raw_{name}", np.pad(values, ((0, 0), (START, 0))))
        cells = f"project(apply(between(raw_{name}, 0, {START}, null, null), w, iif(is_nan(v), null, v)), w)"
        run(calls.connection, f"store({LAYOUTS[request.param].format(cells)}, {name})")
    return [spec(name) for name in names]


def select(calls, results, call, barrier=""):
    rows = sql.SQL("SELECT * FROM uaf({})").format(f"EXECUTE FUNCTION {call}")
    query = sql.SQL("SELECT {} FROM ({} {}) r").format(sql.SQL(results), rows, sql.SQL(barrier))
    return calls.connection.execute(query).fetchone()


def check(calls, function, inputs, parameters, first_index=None, **columns):
    """Compares counts, and sums that are weighted by place. An aggregate gets rows as they are made, or kept ones."""
    height, width = next(iter(columns.values())).shape
    weights = (np.arange(height)[:, None] + np.arange(width) + (first_index or 0)) % 7 + 1
    expected = [(np.nansum(weights * column), np.count_nonzero(~np.isnan(column))) for column in columns.values()]
    totals = ", ".join(f"sum({name} * ((i0 + row_i) % 7 + 1)), count({name})" for name in columns)
    call = call_text(function, inputs, parameters, first_index is not None)
    for barrier in ("", "OFFSET 0"):
        found = np.array(select(calls, totals, call, barrier), float)
        np.testing.assert_allclose(found, np.ravel(expected), rtol=1e-9, atol=1e-7)


def nulls(count):
    return np.full((2, count), np.nan)


def rolling_mean(values, width):
    return np.lib.stride_tricks.sliding_window_view(values, width, 1).mean(2)


@pytest.mark.parametrize(("lag", "lagged", "plain"), [(1, 1, 0), (7, 1, 1), (3000, 2, 0), (0, 0, 0)])
def test_differences_and_their_sums(calls, specs, lag, lagged, plain):
    parameters = f"LAG({lag}), DIFFERENCES({lagged}), SEASONAL_MULTIPLIER({plain})"
    differences, sums, leading, starts = HOLED, VALUES, VALUES[:, : lag * lagged + plain], []
    for step in [lag] * lagged + [1] * plain:
        differences = differences[:, step:] - differences[:, :-step]
        starts.append(leading[:, :step])
        leading = leading[:, step:] - leading[:, :-step]
    for start in reversed(starts):
        sums, step = np.c_[start, sums], start.shape[1]
        for phase in range(step):
            sums[:, phase::step] = sums[:, phase::step].cumsum(1)
    check(calls, "TD_DIFF", specs[1], parameters, out_v=differences)
    check(calls, "TD_UNDIFF", [specs[0]] * 2, parameters, out_v=sums)


def test_a_quotient_keeps_its_axis_and_warns_once_for_a_series(calls, specs):
    calls.warnings.clear()
    quotients = HOLED / np.where(VALUES == 0, np.nan, VALUES)
    check(calls, "TD_BINARYSERIESOP", specs[::-1], "MATHOP(DIV)", START, out_v=quotients)
    assert len(calls.warnings) == 2
    assert all("2 series" in warning for warning in calls.warnings)


def test_smoothing(calls, specs):
    check(calls, "TD_SMOOTHMA", specs[1], "MA(MEAN), WINDOW(5)", START + 2, v=rolling_mean(HOLED, 5))
    padded = np.pad(rolling_mean(rolling_mean(HOLED, 20), 2), ((0, 0), (10, 10)), constant_values=3)
    check(calls, "TD_SMOOTHMA", specs[1], "MA(MEAN), WINDOW(20), PAD(3)", START, v=padded)
    frame = pd.DataFrame(HOLED.T)
    for parameters, means in [
        ("MA(CUMULATIVE)", frame.expanding().mean()),
        ("MA(EXPONENTIAL), LAMBDA(0.01)", frame.ewm(alpha=0.01, adjust=False, ignore_na=True).mean()),
    ]:
        check(calls, "TD_SMOOTHMA", specs[1], parameters, v=means.to_numpy().T + 0 * HOLED)


@pytest.mark.parametrize("method", ["MA", "MEAN", "NAIVE", "SIMPLEEXP"])
def test_flat_forecasts(calls, specs, method):
    steps, mean = np.arange(3), VALUES.mean(1, keepdims=True)
    smoothed = signal.lfilter([0.01], [1, -0.99], VALUES, zi=0.99 * mean)[0]
    forecasts, growth = {
        "MA": (np.c_[nulls(9), rolling_mean(VALUES, 9)], 1),
        "MEAN": (mean.repeat(SIZE + 1, 1), (SIZE + 1) / (SIZE - 1)),
        "NAIVE": (np.c_[nulls(1), VALUES], steps + 1),
        "SIMPLEEXP": (np.c_[mean, smoothed], 1 + steps * 0.01**2),
    }[method]
    future = forecasts[:, -1:].repeat(3, 1)
    variance = np.nanmean((VALUES - forecasts[:, :-1]) ** 2, 1, keepdims=True) * growth
    reach = stats.t.ppf(0.975, SIZE - 1) if method == "MEAN" else stats.norm.ppf(0.975)
    columns = {
        "observed_value": np.c_[VALUES, nulls(3)],
        "forecast_value": np.c_[forecasts[:, :-1], future],
        "hi_95": np.c_[nulls(SIZE), future + reach * np.sqrt(variance)],
    }
    if method == "SIMPLEEXP":
        parameters = "FORECAST_PERIODS(3), ALPHA(0.01), FORECAST_STARTING_VALUE(MEAN)"
        check(calls, "TD_SIMPLEEXP", specs[0], parameters, START, **columns)
    else:
        check(calls, "TD_MAMEAN", specs[0], f"FORECAST_PERIODS(3), ALGORITHM({method}), K_ORDER(9)", **columns)


def test_kernels_that_share_a_stretch_among_threads(calls):
    values = noise((2, 300_000))
    store(calls.connection, "raw_longer", values)
    run(calls.connection, "store(cast(project(apply(raw_longer, w, iif(v > 3, null, v)), w), (w, v)), longer)")
    values[values > 3] = np.nan
    longer, formula = spec("longer"), "FORMULA('Y = X1 * X1 + 1'), ESTIMATE_MODE(1)"
    check(calls, "TD_GENSERIES4FORMULA", longer, formula, 0, magnitude=values**2 + 1, v=values)
    check(calls, "TD_POWERTRANSFORM", longer, "BACK_TRANSFORM(1), P(0), B(0), LAMBDA(0)", 0, magnitude_v=np.exp(values))
    check(calls, "TD_GENSERIES4FORMULA", longer, "FORMULA('Y = SIN(X1)')", 0, magnitude=np.sin(values))
    medians = np.median(np.lib.stride_tricks.sliding_window_view(values, 3, 1), 2)
    check(calls, "TD_SMOOTHMA", longer, "MA(MEDIAN), WINDOW(3)", 1, v=medians)


def test_validation(calls, specs):
    parameters = "FAILURE_MODE(FUNC_ALL), VALIDATE_PAYLOAD(1)"
    assert calls("TD_INPUTVALIDATOR", specs[0], parameters).rows == []
    series, points = np.isnan(HOLED).nonzero()
    messages = [f"index {START + point}: null value in v" for point in points]
    calls("TD_INPUTVALIDATOR", specs[1], parameters).expect(i0=series, row_i=points, error_info=messages)


def test_functions_that_need_no_axis(calls, specs):
    bins = np.fft.fftshift(np.fft.fft(VALUES), 1)
    calls("TD_DFFT", specs[0]).expect(1e-6, real_v=bins.real.ravel(), imag_v=bins.imag.ravel())
    calls("TD_PORTMAN", specs[1], "MAXLAG(3), TEST(LB), SIGNIFICANCE_LEVEL(0.05)")
    assert f"is null at {START + np.isnan(HOLED[0]).argmax()}" in calls.warnings[0]


@pytest.mark.parametrize(("cycle", "step", "zero"), [(7, 1, 0), (12, 5, 9), (7, 0.5, 0.25), (20_000, 1, 0)])
def test_seasons(calls, specs, cycle, step, zero):
    cycles, offsets = np.divmod(START + np.arange(SIZE) - zero, cycle)
    groups = pd.DataFrame(HOLED.T).groupby(offsets // step)
    columns = {
        "v": (HOLED - groups.transform("mean").to_numpy().T) / groups.transform("std").to_numpy().T,
        "season_no": np.tile(offsets // step + 1, (2, 1)),
        "cycle_no": np.tile(cycles - cycles[0] + 1, (2, 1)),
    }
    series = f"{specs[1][:-1]}, INTERVAL({step}, {zero}))"
    check(calls, "TD_SEASONALNORMALIZE", series, f"SEASON_CYCLE(DURATION({cycle})), SEASON_INFO(3)", START, **columns)


def test_stored_scores_can_be_undone(calls, specs):
    name = calls.store("TD_SEASONALNORMALIZE", specs[1][:-1] + ", INTERVAL(1))", "SEASON_CYCLE(DURATION(7))")
    check(calls, "TD_UNNORMALIZE", [art(name), art(name, "ARTMETADATA")], "", v=HOLED)


@pytest.mark.parametrize(("method", "step"), [("LINEAR", 1.25), ("LAG", 2.5), ("LEAD", 20_000), ("SPLINE", 3.5)])
def test_resampling(calls, specs, method, step):
    knots, kind = START + np.arange(SIZE), {"LINEAR": "linear", "LAG": "previous", "LEAD": "next", "SPLINE": "cubic"}
    places = np.arange(np.ceil(START / step), knots[-1] // step + 1) * step
    curves = [interpolate.interp1d(knots[~np.isnan(row)], row[~np.isnan(row)], kind[method])(places) for row in HOLED]
    grid = f"SEQUENCE(START_VALUE(0), DURATION({step})), INTERPOLATE({method})"
    calls("TD_RESAMPLE", specs[1], grid).expect(row_i=np.tile(places, 2), v=np.ravel(curves))


def test_resampling_times_over_gaps_longer_than_a_stretch(calls):
    seconds, values = np.random.default_rng(0).integers(1, 4, SIZE).cumsum(), VALUES[0].copy()
    values[:17_000] = values[30_000:50_000] = values[-9:] = np.nan
    known, places = ~np.isnan(values), np.arange(-(-seconds[0] // 5) * 5, seconds[-1] + 1, 5)
    grid = "TIMECODE(START_VALUE(DATE '1970-01-01'), DURATION(SECONDS(5))), INTERPOLATE(LINEAR)"
    result = calls("TD_RESAMPLE", calls.series(seconds.astype("M8[s]"), v=values), grid, flow=True)
    result.expect(v=np.interp(places, seconds[known], values[known], np.nan, np.nan))
    result.expect(row_i=places.astype("M8[s]").tolist())


def test_outliers(calls, specs):
    lower, upper = np.nanquantile(HOLED, [0.25, 0.75], axis=1, keepdims=True)
    is_outlier = abs(HOLED - (lower + upper) / 2) > 2 * (upper - lower)
    check(calls, "TD_IQR", specs[1], "", v=HOLED, v_anomaly=1 - 2 * is_outlier + 0 * HOLED)
    name = calls.store("TD_IQR", specs[1], "STAT_METRICS(1)")
    calls.layer(name, "ARTSTATSDATA").expect(v_num_outliers=is_outlier.sum(1))


@pytest.mark.parametrize("kind", ["tied", "sparse", "infinite"])
def test_quartiles_that_a_sample_may_miss(calls, kind):
    values, chance = noise(SIZE, 2) ** 3, noise(SIZE, 3)
    values = {
        "tied": np.round(values / 3),
        "sparse": np.where(chance > 3, values, np.nan),
        "infinite": np.where(chance > 0.5, np.copysign(np.inf, values), values),
    }[kind]
    lower, upper = np.quantile(values[np.isfinite(values)], [0.25, 0.75])
    is_outlier = (values < lower - 1.5 * (upper - lower)) | (values > upper + 1.5 * (upper - lower))
    calls("TD_IQR", calls.series(v=values)).expect(v_anomaly=np.where(np.isnan(values), np.nan, 1 - 2 * is_outlier))


@pytest.mark.parametrize("regressors", [1, 30_000])
def test_durbin_watson(calls, specs, regressors):
    parameters = f"EXPLANATORY_COUNT({regressors}), METHOD(DW_FORMULA), SIGNIFICANCE_LEVEL(0.05)"
    result = calls("TD_DURBIN_WATSON", specs[0], parameters)
    result.expect(dw_value=(np.diff(VALUES) ** 2).sum(1) / (VALUES**2).sum(1))
    # So long a ratio is all but normal.
    eigenvalues = 2 - 2 * np.cos(np.pi * np.arange(SIZE) / SIZE)
    for bound, weights in ("dl_value", eigenvalues[:-regressors]), ("du_value", eigenvalues[regressors:]):
        expected = stats.norm.ppf(0.05, weights.mean(), np.sqrt(2 * weights.var() / (weights.size + 2)))
        np.testing.assert_allclose(result[bound], expected, atol=1e-5)
    calls("TD_DURBIN_WATSON", specs[1], parameters)
    assert f"is null at {START + np.isnan(HOLED[0]).argmax()}" in calls.warnings[0]


def test_residuals_cover_every_stretch(calls, specs):
    name = calls.store("TD_MAMEAN", specs[0], "FORECAST_PERIODS(1), ALGORITHM(NAIVE), RESIDUALS(1)")
    calls.layer(name, "ARTFITRESIDUALS").expect(actual_value=VALUES[:, 1:].ravel(), residual=np.diff(VALUES).ravel())


def test_description(calls, specs):
    calls("TD_SINFO", specs[1]).expect(
        index_begin=[START] * 2,
        index_end=[START + SIZE - 1] * 2,
        discrete=[1, 1],
        sample_interval=["1", "1"],
        min_mag_v=np.nanmin(HOLED, 1),
        max_mag_v=np.nanmax(HOLED, 1),
        avg_mag_v=np.nanmean(HOLED, 1),
        rms_mag_v=np.sqrt(np.nanmean(HOLED**2, 1)),
        has_null_nan_inf=[1, 1],
    )


def test_a_null_is_found_before_any_row(calls, specs):
    result = calls("TD_MAMEAN", specs[1], "FORECAST_PERIODS(1), ALGORITHM(NAIVE)")
    assert result.raw["row_i"] == [None, None]
    assert f"v is null at i1 = {START + np.isnan(HOLED[0]).argmax()}" in calls.warnings[0]


def test_a_failure_after_some_rows_ends_the_statement(calls):
    extreme = calls.series(v=np.r_[np.zeros(20_000), 1.7e308, -1.7e308])
    with pytest.raises(psycopg.errors.DataException, match="id = 1: its forecast is not finite"):
        calls("TD_SIMPLEEXP", extreme, "FORECAST_PERIODS(1), ALPHA(0.9)")


def test_an_error_of_the_reader_is_not_put_on_the_function(calls, specs):
    with pytest.raises(psycopg.errors.DivisionByZero) as caught:
        select(calls, "sum(1 / out_v)", call_text("TD_BINARYSERIESOP", [specs[0]] * 2, "MATHOP(SUB)", False))
    assert "TD_" not in caught.value.diag.message_primary


def test_the_count_of_threads_changes_no_bit(calls, specs):
    call, found = call_text("TD_SMOOTHMA", specs[0], "MA(MEAN), WINDOW(33)", False), set()
    for threads in (1, 2, 5):
        calls.connection.execute(f"SET scidb.threads = {threads}")
        found.add(select(calls, "sum(v), var_samp(v)", call))
    calls.connection.execute("RESET scidb.threads")
    assert len(found) == 1
