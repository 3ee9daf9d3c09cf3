"""Preparing series, against NumPy, SciPy and pandas. The tolerance is a relative 1e-9 unless another is given."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import psycopg
import pytest
from scipy import interpolate, special
from series_calls import art, noise, payload

NAN, INF = float("nan"), float("inf")


def days(start, count, unit="D"):
    return (np.datetime64(start, unit) + np.arange(count)).astype("M8[D]")


@pytest.mark.parametrize("size", [2, 3, 4, 60])
def test_resampling_matches_scipy(calls, size):
    x, y = np.cumsum(1 + np.abs(noise(size, 1))), noise(size)
    series = calls.series(x, v=y)
    grid = np.arange(-1, x[-1], 0.25)
    grid = grid[grid >= x[0]]
    earlier, later = (interpolate.interp1d(x, y, kind)(grid) for kind in ("previous", "next"))
    expected = {
        "INTERPOLATE(LINEAR)": np.interp(grid, x, y),
        "INTERPOLATE(LAG)": earlier,
        "INTERPOLATE(LEAD)": later,
        "INTERPOLATE(WEIGHTED), WEIGHT(0.3)": 0.7 * earlier + 0.3 * later,
        "INTERPOLATE(SPLINE)": interpolate.CubicSpline(x, y)(grid),
        "INTERPOLATE(SPLINE), SPLINE_PARAMS(METHOD(NATURAL))": interpolate.CubicSpline(x, y, bc_type="natural")(grid),
        "INTERPOLATE(SPLINE), SPLINE_PARAMS(METHOD(CLAMPED), YP1(1.2), YPN(-5))": interpolate.CubicSpline(
            x, y, bc_type=((1, 1.2), (1, -5))
        )(grid),
    }
    for method, values in expected.items():
        calls("TD_RESAMPLE", series, f"SEQUENCE(START_VALUE(-1), DURATION(0.25)), {method}").expect(
            row_i=grid, v=values
        )


def test_resampling_follows_the_calendar_and_fills_nulls(calls):
    series = calls.series(
        [date(2024, 1, 15), date(2024, 2, 20), date(2024, 4, 30)], "date", v=[0, None, 106], w=[None, 1, 71]
    )
    monthly = "TIMECODE(START_VALUE(DATE '2023-10-31'), DURATION(CAL_MONTHS(1))), INTERPOLATE(LINEAR)"
    month_ends = [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31), date(2024, 4, 30)]
    calls("TD_RESAMPLE", series, monthly).expect(row_i=month_ends, v=[16, 45, 76, 106], w=[None, 10, 41, 71])
    hourly = "TIMECODE(START_VALUE(DATE '2024-04-29'), DURATION(HOURS(18))), INTERPOLATE(LINEAR)"
    calls("TD_RESAMPLE", series, hourly).expect(
        row_i=[datetime(2024, 4, 29), datetime(2024, 4, 29, 18)], v=[105, 105.75]
    )
    calls.expect_failure("no point of the grid", "TD_RESAMPLE", series, monthly.replace("2023", "2025"))


def test_resampling_finds_observations_despite_rounding(calls):
    series = calls.series([0.1, 0.2, 0.3, 0.6], v=[1, 2, 3, 6])
    calls("TD_RESAMPLE", series, "SEQUENCE(START_VALUE(0), DURATION(0.1)), INTERPOLATE(LEAD)").expect(
        v=[1, 2, 3, 6, 6, 6]
    )


@pytest.mark.parametrize(
    ("name", "operation"), {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}.items()
)
def test_binary_operations_match_numpy(calls, name, operation):
    a, b, c, d = noise((4, 12))
    mathop = f"MATHOP({name})"
    result = calls("TD_BINARYSERIESOP", [calls.series(a=a), calls.series(b=b, c=c)], mathop)
    result.expect(out_b=operation(a, b), out_c=operation(a, c))
    left, right = a + 1j * b, c + 1j * d
    expected = operation(left, right)
    pair = [calls.series(content="COMPLEX", a=z.real, b=z.imag) for z in (left, right)]
    calls("TD_BINARYSERIESOP", pair, mathop).expect(out_a=expected.real, out_b=expected.imag)
    pair = [
        calls.series(content="AMPL_PHASE_DEGREES", a=abs(left), b=np.angle(left, deg=True)),
        calls.series(content="AMPL_PHASE", a=abs(right), b=np.angle(right)),
    ]
    calls("TD_BINARYSERIESOP", pair, mathop).expect(out_a=abs(expected), out_b=np.angle(expected, deg=True))
    result = calls("TD_BINARYMATRIXOP", [calls.matrix(a=a.reshape(3, 4)), calls.matrix(b=b.reshape(3, 4))], mathop)
    result.expect(row_i=np.arange(12) // 4, column_i=np.arange(12) % 4, out_a=operation(a, b))


def test_binary_operations_on_awkward_input(calls):
    left = calls.series(a=[1, None, 3])
    assert calls("TD_BINARYSERIESOP", [left, calls.series(b=[0, 1, 2])], "MATHOP(DIV)").raw["out_a"] == [
        None,
        None,
        1.5,
    ]
    assert "division by zero" in calls.warnings[0]
    calls.expect_failure("second series has 2", "TD_BINARYSERIESOP", [left, calls.series(b=[1, 2])], "MATHOP(ADD)")


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 5, 19), (245, 3, 250), (3, 500, 2)])
def test_matrix_product_matches_numpy(calls, shape):
    left, right = noise(shape[:2]), noise(shape[1:], 1)
    calls("TD_MATRIXMULTIPLY", [calls.matrix(a=left), calls.matrix(b=right)]).expect(a=(left @ right).ravel())


def test_formulas_match_numpy(calls):
    x, y = np.random.default_rng(0).uniform(0.1, 0.9, (2, 20))
    series = calls.series(x=x, y=y)
    plain = "exp sqrt sin cos tan sinh cosh tanh degrees radians".split()
    expected = {f"{name}(X1)": getattr(np, name)(x) for name in plain}
    expected |= {f"a{name}(X1)": getattr(np, f"arc{name}")(x) for name in "sin cos tan sinh tanh".split()}
    expected |= {
        "ACOSH(1 + X1) + LN(X1) * LOG(X2)": np.arccosh(1 + x) + np.log(x) * np.log10(y),
        "ATAN2(X1, X2) - POWER(X1, X2) / ABS(-X2)": np.arctan2(y, x) - x**y / y,
        "CEILING(9*X1) + FLOOR(-9*X2) * SIGN(X1 - X2)": np.ceil(9 * x) + np.floor(-9 * y) * np.sign(x - y),
        "ROUND(X1, 2) + TRUNC(-1000*X2, -1)": np.round(x, 2) + np.trunc(-100 * y) * 10,
        "-X1**2 + 2**3**2 - 8/4/2 - -.5e1 + 2**-1": x**2 + 64 - 1 + 5 + 0.5,
        "X1 + ZEROIFNAN(NANIFZERO(X2 - X2) + 1) + ROUND(-2.5) + TRUNC(0.29, 2)": x - 3 + 0.29,
        "y - x": y - x,
        "t - u": x - y,
        "X1" + "+X2" * 21_000: x + 21_000 * y,
    }
    for formula, values in expected.items():
        calls("TD_GENSERIES4FORMULA", series, f"FORMULA('Y = {formula}')").expect(magnitude=values)


def test_formulas_keep_nulls_and_draw_evenly(calls):
    result = calls("TD_GENSERIES4FORMULA", calls.series(v=[1, None]), "FORMULA('Y = ZEROIFNAN(X1)'), ESTIMATE_MODE(1)")
    assert result.raw["magnitude"] == result.raw["v"] == [1, None]
    dice = calls("TD_GENSERIES4FORMULA", calls.series(v=np.zeros(6000)), "FORMULA('Y = RANDOM(1, 2) + 2*RANDOM(0, 2)')")
    faces, counts = np.unique(dice["magnitude"], return_counts=True)
    assert faces.tolist() == [1, 2, 3, 4, 5, 6]
    assert counts.min() > 800


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("X1 + 1", 'start with "Y ="'),
        ("Y = 2 X1", 'at "X1": an operator'),
        ("Y = (X1", "at its end"),
        ("Y = X2", 'no variable "x2"'),
        ("Y = X1 * t", 'no variable "t"'),
        ("Y = SINE(X1)", 'no function "sine"'),
        ("Y = POWER(X1)", "two arguments"),
        ("Y = " + "(" * 300, "nests more than"),
        ("Y = " + "1+" * 32_000 + "1", "longer than 64000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_formula_is_named(calls, formula, message):
    with pytest.raises(psycopg.Error, match=message):
        calls("TD_GENSERIES4FORMULA", calls.series(v=[1]), f"FORMULA('{formula}')")


@pytest.mark.parametrize("size", [1, 2, 5, 200])
def test_outliers_match_numpy(calls, size):
    values = noise(size) ** 3
    lower, upper = np.percentile(values, [25, 75])
    is_outlier = (values < lower - 1.5 * (upper - lower)) | (values > upper + 1.5 * (upper - lower))
    name = calls.store("TD_IQR", calls.series(v=[*values.tolist(), None, INF]), "STAT_METRICS(1)")
    calls.layer(name, "ARTPRIMARY").expect(v=[*values, None, INF], v_anomaly=[*(1 - 2 * is_outlier), None, -1])
    calls.layer(name, "ARTSTATSDATA").expect(v_num_outliers=is_outlier.sum() + 1)


@pytest.mark.parametrize(("lag", "times", "more"), [(1, 1, 0), (1, 3, 0), (7, 2, 1), (3, 0, 2), (4, 0, 0)])
def test_differencing_matches_numpy_and_is_undone(calls, lag, times, more):
    values = expected = noise(50)
    for _ in range(times):
        expected = expected[lag:] - expected[:-lag]
    expected = np.diff(expected, more)
    dates, lost = days("2020-01", 50, "M"), lag * times + more
    original = calls.series(dates, "date", v=values)
    orders = f"LAG({lag}), DIFFERENCES({times}), SEASONAL_MULTIPLIER({more})"
    calls("TD_DIFF", original, orders).expect(row_i=np.arange(50 - lost), out_v=expected)
    differences = calls.series(dates[lost:], "date", v=expected)
    calls("TD_UNDIFF", [differences, original], orders, flow=True).expect(row_i=dates.tolist(), out_v=values)
    starts = f", INITIAL_VALUES({str(values[:lost].tolist())[1:-1]})" if lost else ""
    calls("TD_UNDIFF", differences, orders + starts, flow=True).expect(row_i=dates.tolist(), out_v=values)


def test_undoing_differences_goes_back_by_the_ends_of_months(calls):
    ends = np.arange("2024-03", "2024-09", dtype="M8[M]").astype("M8[D]") - 1
    parameters = "LAG(2), DIFFERENCES(1), SEASONAL_MULTIPLIER(0), INITIAL_VALUES(1, 2)"
    calls("TD_UNDIFF", calls.series(ends[2:], "date", v=noise(4)), parameters, flow=True).expect(row_i=ends.tolist())


def test_power_transforms_match_scipy_and_are_undone(calls):
    values = np.exp(noise(20))
    expected = {
        "P(0), B(0), LAMBDA(0)": np.log(values),
        "P(0), B(10), LAMBDA(0)": np.log10(values),
        "P(0), B(3), LAMBDA(0)": np.log(values) / np.log(3),
        "P(0), B(0), LAMBDA(-0.4)": special.boxcox(values, -0.4),
        "P(0.5), B(0), LAMBDA(0)": np.sqrt(values),
        "P(2), B(0), LAMBDA(0)": values**2,
        "P(-2), B(0), LAMBDA(0)": -(values**-2),
    }
    for choice, transformed in expected.items():
        calls("TD_POWERTRANSFORM", calls.series(v=values), f"BACK_TRANSFORM(0), {choice}").expect(
            magnitude_v=transformed
        )
        calls("TD_POWERTRANSFORM", calls.series(v=transformed), f"BACK_TRANSFORM(1), {choice}").expect(
            magnitude_v=values
        )
    result = calls("TD_POWERTRANSFORM", calls.series(v=[1, 0, -1, None]), "BACK_TRANSFORM(0), P(0), B(0), LAMBDA(0)")
    assert result.raw["magnitude_v"] == [0, None, None, None]
    assert len(calls.warnings) == 1


@pytest.mark.parametrize(
    ("unit", "count", "interval", "cycle", "season_of"),
    [
        ("M", 50, "CAL_MONTHS(1)", "CYCLES(CAL_YEARS), DURATION(1)", lambda dates: dates.month),
        ("D", 50, "DAYS(1)", "CYCLES(WEEKS), DURATION(1)", lambda dates: dates.dayofweek + 1),
        ("D", 200, "DAYS(1)", "CYCLES(CAL_MONTHS), DURATION(1)", lambda dates: dates.day),
        ("D", 800, "CAL_MONTHS(3)", "CYCLES(CAL_YEARS), DURATION(1)", lambda dates: dates.quarter),
    ],
)
def test_seasonal_scores_match_pandas_and_are_undone_by_date(calls, unit, count, interval, cycle, season_of):
    dates, values = days("1969-05-17", count, unit), 1e6 + noise(count)
    seasons = season_of(pd.DatetimeIndex(dates))
    groups = pd.Series(values).groupby(seasons)
    scores = ((values - groups.transform("mean")) / groups.transform("std")).to_numpy()
    more = f", INTERVAL({interval})"
    name = calls.store(
        "TD_SEASONALNORMALIZE",
        calls.series(dates, "date", more=more, v=values),
        f"SEASON_CYCLE({cycle}), SEASON_INFO(1)",
    )
    calls.layer(name, "ARTPRIMARY").expect(1e-5, v=scores, season_no=seasons)
    calls.layer(name, "ARTMETADATA").expect(row_i=groups.mean().index, mean_v=groups.mean(), sd_v=groups.std())
    later = calls.series(dates[5:], "date", more=more, v=scores[5:])
    statistics = f"ART_SPEC(TABLE_NAME({name}), LAYER(ARTMETADATA), {payload(['MEAN_v', 'SD_v'])})"
    for second in (statistics, art(name)):
        calls("TD_UNNORMALIZE", [later, second]).expect(1e-13, v=values[5:])


def test_numbered_scores_remember_their_seasons(calls):
    axis, values = np.delete(np.arange(1, 41), 7), noise(39)
    name = calls.store(
        "TD_SEASONALNORMALIZE", calls.series(axis, more=", INTERVAL(1)", v=values), "SEASON_CYCLE(DURATION(4))"
    )
    calls("TD_UNNORMALIZE", [f"{art(name)} WHERE row_i >= 3", art(name, "ARTMETADATA")]).expect(v=values[3:])
    assert calls.warnings == []


def test_seasons_on_a_sequence(calls):
    series = calls.series([11, 12, 13, 14, 15, 16, 17], more=", INTERVAL(1, 11)", v=[1, 5, None, 2, 5, 7, 3])
    result = calls("TD_SEASONALNORMALIZE", series, "SEASON_CYCLE(DURATION(3)), SEASON_INFO(3)")
    result.expect(v=[-1, 0, None, 0, 0, None, 1], season_no=[1, 2, 3, 1, 2, 3, 1], cycle_no=[1, 1, 1, 2, 2, 2, 3])
    scores = calls.series([1, 2, 3], more=", INTERVAL(1)", a=[1, 1, 1], b=[1, 1, -1])
    result = calls("TD_UNNORMALIZE", [scores, calls.series(mean=[10, 20], sd=[1, 2])], "FIELDS(2)")
    result.expect(a=[1, 1, 1], b=[22, 11, 18])


def test_smoothing_matches_pandas(calls):
    values = pd.Series(np.round(noise(300), 1))
    series = calls.series(v=values.to_numpy())
    expected = {
        "MA(CUMULATIVE)": values.expanding().mean(),
        "MA(EXPONENTIAL), LAMBDA(0.3)": values.ewm(alpha=0.3, adjust=False).mean(),
        "MA(MEAN), WINDOW(4)": values.rolling(4).mean().rolling(2).mean().shift(-2),
        "MA(MEAN), WELL_KNOWN('2x12MA')": values.rolling(12).mean().rolling(2).mean().shift(-6),
        "MA(MEAN), WELL_KNOWN('3x5MA')": values.rolling(3, center=True).mean().rolling(5, center=True).mean(),
        "MA(MEAN), WELL_KNOWN('5MA'), WINDOW(5), PAD(4.5)": values.rolling(5, center=True).mean().fillna(4.5),
        "MA(MEAN), WEIGHTS(1, 3, 3, 1)": values.rolling(4).apply(lambda window: window @ [1, 3, 3, 1] / 8).shift(-2),
    }
    for window in (1, 2, 7, 150, 299):
        expected[f"MA(MEAN), WINDOW({window}), ONE_SIDED(1)"] = values.rolling(window).mean()
        expected[f"MA(MEDIAN), WINDOW({window})"] = values.rolling(window).median().shift(-(window // 2))
    for parameters, smoothed in expected.items():
        calls("TD_SMOOTHMA", series, parameters, flow=True).expect(row_i=smoothed.dropna().index, v=smoothed.dropna())


@pytest.mark.parametrize("name", ["S15MA", "S21MA", "H5MA", "H9MA", "H13MA", "H23MA"])
def test_spencers_and_hendersons_weights_let_a_cubic_through(calls, name):
    cubic, reach = np.polyval([0.01, -0.3, 2, 5], np.arange(40)), int(name[1:-2]) // 2
    calls("TD_SMOOTHMA", calls.series(v=cubic), f"MA(MEAN), WELL_KNOWN({name})").expect(v=cubic[reach:-reach])


def test_a_long_series_has_no_seams(calls):
    values = pd.Series(noise(70_000))
    series = calls.series(v=values.to_numpy())
    for parameters, smoothed in {
        "MA(MEDIAN), WINDOW(1001)": values.rolling(1001).median(),
        "MA(MEAN), WINDOW(1001)": values.rolling(1001).mean(),
        "MA(MEAN), WELL_KNOWN(3x3MA)": values.rolling(3).mean().rolling(3).mean(),
    }.items():
        calls("TD_SMOOTHMA", series, parameters).expect(v=smoothed.dropna())
    calls("TD_GENSERIES4FORMULA", series, "FORMULA('Y = EXP(X1)')").expect(magnitude=np.exp(values))


def test_smoothing_awkward_input(calls):
    series = calls.series(v=[1e300, 1, 2, None, 4, 5, 6])
    assert calls("TD_SMOOTHMA", series, "MA(MEAN), WINDOW(2), ONE_SIDED(1)").raw["v"] == [
        5e299,
        1.5,
        None,
        None,
        4.5,
        5.5,
    ]
    assert calls("TD_SMOOTHMA", series, "MA(MEDIAN), WINDOW(3)").raw["v"] == [2, None, None, None, 5]
    assert calls("TD_SMOOTHMA", calls.series(v=[None, 1, NAN, 3]), "MA(CUMULATIVE)").raw["v"] == [None, 1, None, 2]
    assert calls("TD_SMOOTHMA", calls.series(v=[1e308] * 4), "MA(CUMULATIVE)").raw["v"] == pytest.approx([1e308] * 4)
    calls.expect_failure("the window needs 9", "TD_SMOOTHMA", series, "MA(MEDIAN), WINDOW(9)")
    calls("TD_SMOOTHMA", series, "MA(MEAN), WINDOW(9), PAD(0)").expect(v=[0] * 7)


def test_series_are_described(calls):
    result = calls("TD_SINFO", calls.series(days("2024-02-01", 4), "date", a=[3, -4, None, INF], b=[1, 1, 1, 1]))
    result.expect(row_i=1, index_dt="DATE", index_begin=date(2024, 2, 1), index_end=date(2024, 2, 4), num_entries=4)
    result.expect(discrete=1, sample_interval="1 DAYS", content="MULTIVAR_REAL", has_null_nan_inf=1)
    result.expect(min_mag_a=-4, max_mag_a=3, avg_mag_a=-0.5, rms_mag_a=12.5**0.5, rms_mag_b=1)
    for axis, is_even, step in [
        (days("2024-02", 5, "M") - 1, 1, "1 CAL_MONTHS"),
        (np.array([0, 90, 180], "M8[m]"), 1, "90 MINUTES"),
        (np.array([0, 1, 3], "M8[D]"), 0, "1.5 DAYS"),
        ([0.1, 0.2, 0.3], 1, "0.1"),
        ([5, 5, 7], 0, "1"),
    ]:
        result = calls("TD_SINFO", calls.series(axis, v=np.ones(len(axis))))
        result.expect(discrete=is_even, sample_interval=step, has_null_nan_inf=0)


def test_matrices_are_described(calls):
    result = calls("TD_MINFO", calls.matrix(v=np.arange(6.0).reshape(2, 3)))
    result.expect(row_index_num_entries=2, column_index_num_entries=3, column_index_end=2, column_index_discrete=1)
    result.expect(avg_mag_v=2.5, mal_form_matrix="WELL_FORM")
    for y, x in [([0, 0, 1], [0, 1, 1]), ([0, 0, 1, 1], [0, 1, 1, 1]), ([0, None], [0, 0])]:
        calls("TD_MINFO", calls.cells(y, x, v=np.ones(len(y)))).expect(mal_form_matrix="MAL_FORM")


def test_the_validator_lists_just_the_offending_points(calls):
    series = calls.series([None, 0, 2, 3, 3, 4, 5, INF], "float8", v=[1, 1, 1, 1, 1, NAN, 1, 1])
    messages = [
        "index null: null index",
        "index 2: uneven step from index 0, where 1 is usual",
        "index 3: duplicate index",
        "index 4: NaN value in v",
        "index inf: infinite index",
    ]
    calls("TD_INPUTVALIDATOR", series, "FAILURE_MODE(FUNC_ALL), VALIDATE_PAYLOAD(1)").expect(
        row_i=[0, 2, 4, 5, 7], error_info=messages
    )
    calls("TD_INPUTVALIDATOR", series, "FAILURE_MODE(FUNC_ALL)").expect(row_i=[0, 2, 4, 7])
    calls("TD_INPUTVALIDATOR", series, "FAILURE_MODE(FUNC_FIRST)").expect(error_info=messages[0])
    month_ends = calls.series(np.delete(days("2023-01", 30, "M") - 1, 20), "date", v=np.arange(29.0))
    calls("TD_INPUTVALIDATOR", month_ends, "FAILURE_MODE(FUNC_ALL)").expect(v=20)
    ragged = calls.cells([0, 0, 1, 2, 2], [0, 1, 0, 1, 2], v=np.arange(5.0))
    calls("TD_INPUTVALIDATOR", ragged, "FAILURE_MODE(FUNC_ALL)").expect(row_i=[1, 2], column_i=[0, 0], v=[2, 3])
    assert calls("TD_INPUTVALIDATOR", calls.matrix(v=np.ones((3, 4))), "FAILURE_MODE(FUNC_ALL)").rows == []


@pytest.mark.parametrize("step", ["MS", "D"])
def test_local_days_and_months_are_even_steps(calls, step):
    """The axis crosses both changes of the clock, and its continuation one more."""
    times = list(pd.date_range("2024-01-01", "2025-05-01", freq=step, tz="Europe/Berlin").to_pydatetime())
    known = times[: times.index(datetime.fromisoformat("2025-03-01 00:00+01:00")) + 1]
    values = np.arange(len(known), dtype=float)
    unit = {"MS": "CAL_MONTHS(1)", "D": "DAYS(1)"}[step]
    with calls.connection.transaction(force_rollback=True):
        calls.connection.execute("SET LOCAL TimeZone = 'Europe/Berlin'")
        series = calls.series(known, "timestamptz", more=", INTERVAL(CAL_MONTHS(1))", v=values)
        calls("TD_SINFO", series).expect(discrete=1)
        calls("TD_SIMPLEEXP", series, f"FORECAST_PERIODS({len(times) - len(known)})", flow=True).expect(row_i=times)
        grid = f"TIMECODE(START_VALUE(DATE '2024-01-01'), DURATION({unit})), INTERPOLATE(LINEAR)"
        calls("TD_RESAMPLE", series, grid).expect(row_i=known, v=values)
        seasons = calls("TD_SEASONALNORMALIZE", series, "SEASON_CYCLE(CYCLES(CAL_YEARS), DURATION(1)), SEASON_INFO(1)")
        seasons.expect(season_no=[time.month for time in known])


def test_an_axis_of_nanoseconds_is_exact(calls):
    start, step = 1_700_000_000_000_000_001, 100
    axis = [start + step * point for point in range(10)]
    values = np.arange(10.0)
    series = calls.series(axis, v=values, more=f", INTERVAL({step}, {start})")
    seasons = calls("TD_SEASONALNORMALIZE", series, f"SEASON_CYCLE(DURATION({4 * step})), SEASON_INFO(1)")
    assert seasons.raw["season_no"] == [1 + point % 4 for point in range(10)]
    grid = f"SEQUENCE(START_VALUE({start - 75}), DURATION({step})), INTERPOLATE(LINEAR)"
    resampled = calls("TD_RESAMPLE", calls.series(axis, v=values), grid, flow=True)
    assert resampled.raw["row_i"] == [point + 25 for point in axis[:-1]]
    resampled.expect(v=values[:-1] + 0.25)
    calls("TD_SINFO", calls.series(axis, v=values)).expect(sample_interval="100", discrete=1)
    axis[7] += 1
    assert calls("TD_INPUTVALIDATOR", calls.series(axis, v=values), "FAILURE_MODE(FUNC_ALL)").raw["row_i"] == [7, 8]
    halves = calls("TD_RESAMPLE", calls.series(axis, v=values), grid.replace(f"({step})", "(0.5)"))
    assert halves.raw["v"] == [None]
    assert "beyond 2^53" in calls.warnings[0]


@pytest.mark.parametrize("size", [1e308, 1e160, 1e-170])
def test_magnitudes_of_extreme_values(calls, size):
    info = calls("TD_SINFO", calls.series(v=[size, 0, 0, 0]))
    assert (info.raw["avg_mag_v"][0] / size, info.raw["rms_mag_v"][0] / size) == pytest.approx((0.25, 0.5))


def test_a_null_beside_a_nan_differs_by_null(calls):
    differences = calls("TD_DIFF", calls.series(v=[None, NAN, None]), "LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)")
    assert differences.raw["out_v"] == [None, None]


def test_smoothing_gets_past_a_huge_value(calls):
    naive = calls("TD_SIMPLEEXP", calls.series(v=[1, 1e37, 5, 6]), "FORECAST_PERIODS(1), ALPHA(1)")
    assert naive.raw["forecast_value"][-2:] == [5, 6]
    early = calls.series(v=[1, 1.7e308, -1.7e308, *[1] * 20_000])
    assert calls("TD_SIMPLEEXP", early, "FORECAST_PERIODS(1), ALPHA(0.9)").raw["forecast_value"] == [None]
