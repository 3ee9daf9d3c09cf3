"""Short series that lie side by side in an array, and are checked, paired and computed in runs, against NumPy."""

import numpy as np
import pytest
from afl_files import run, store
from numpy.lib.stride_tricks import sliding_window_view
from psycopg import sql
from scipy import interpolate, signal, stats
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
    result = calls("TD_DURBIN_WATSON", spec, DURBIN_WATSON)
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


def differences(values, lag, passes, more):
    for step in [lag] * passes + [1] * more:
        values = values[:, step:] - values[:, :-step]
    return values


def undone(values, leading, lag):
    whole = np.hstack([np.broadcast_to(leading, (len(values), lag)), values])
    for point in range(lag, whole.shape[1]):
        whole[:, point] += whole[:, point - lag]
    return whole


def padded(values, before, after, value=np.nan):
    return np.pad(values, ((0, 0), (before, after)), constant_values=value)


def windows(values, width):
    return sliding_window_view(values, width, 1)


def flat_forecast(values, fitted, level, spread):
    """`spread` is the reach of the 95% band at each of three steps, in roots of the summed squared errors."""
    size = values.shape[1]
    reach = spread * np.sqrt(((values[:, size - fitted.shape[1] :] - fitted) ** 2).sum(1, keepdims=True))
    return {
        "observed_value": padded(values, 0, 3),
        "forecast_value": padded(np.hstack([fitted, level.repeat(3, 1)]), size - fitted.shape[1], 0),
        "hi_95": padded(level + reach * np.ones(3), size, 0),
    }


def moving_forecast(values, width, growth=1):
    means = windows(values, width).mean(2)
    spread = stats.norm.isf(0.025) * np.sqrt(growth / (values.shape[1] - width))
    return flat_forecast(values, means[:, :-1], means[:, -1:], spread)


def mean_forecast(values):
    size, level = values.shape[1], values.mean(1, keepdims=True)
    spread = stats.t.isf(0.025, size - 1) * np.sqrt((1 + 1 / size) / (size - 1))
    return flat_forecast(values, level.repeat(size, 1), level, spread)


def smoothed_levels(values, first):
    return np.hstack([first, signal.lfilter([0.3], [1, -0.7], values, zi=0.7 * first)[0]])


def exponential_forecast(values, first):
    levels, growth = smoothed_levels(values, first), 1 + 0.09 * np.arange(3)
    spread = stats.norm.isf(0.025) * np.sqrt(growth / values.shape[1])
    return flat_forecast(values, levels[:, :-1], levels[:, -1:], spread)


def resampled(values, curve):
    knots = START + np.arange(values.shape[1])
    places = np.arange(0, knots[-1] + 0.1, 0.75)[4:]
    return {"w": curve(knots, values, axis=1)(places), "row_i": np.tile(places, (len(values), 1))}


def marks(values):
    lower, upper = np.quantile(values, [0.25, 0.75], axis=1, keepdims=True)
    is_outside = abs(values - (lower + upper) / 2) > 2 * (upper - lower)
    return {"w": values, "w_anomaly": np.where(is_outside, -1, 1)}


def spectrum(values):
    bins = np.fft.rfft(values)[:, 1:]
    density = abs(bins) ** 2 / values.shape[1]
    return {"spectral_density_w": density, "dfft_coeff_real_w": bins.real, "dfft_coeff_imag_w": bins.imag}


def description(values):
    ones = np.ones((len(values), 1))
    return {
        "row_i": ones,
        "index_end": ones * (START + values.shape[1] - 1),
        "min_mag_w": values.min(1, keepdims=True),
        "max_mag_w": values.max(1, keepdims=True),
        "avg_mag_w": values.mean(1, keepdims=True),
        "rms_mag_w": np.sqrt((values**2).mean(1, keepdims=True)),
        "has_null_nan_inf": 0 * ones,
    }


def scores(values):
    seasons = (START + np.arange(values.shape[1])) % 2
    result = np.empty_like(values)
    for season in (0, 1):
        result[:, seasons == season] = stats.zscore(values[:, seasons == season], 1, ddof=1)
    return {"w": result, "season_no": np.tile(seasons + 1, (len(values), 1))}


def durbin_watson(values):
    return {"dw_value": ((np.diff(values) ** 2).sum(1) / (values**2).sum(1))[:, None]}


AHEAD, GRID = "FORECAST_PERIODS(3), ", "SEQUENCE(START_VALUE(0), DURATION(0.75)), "
DURBIN_WATSON = "EXPLANATORY_COUNT(1), METHOD(DW_FORMULA), SIGNIFICANCE_LEVEL(0.05)"
# A function, its parameters, and the columns that it gives for finite series of one length.
RUNS = [
    ("TD_DIFF", DIFFERENCE, lambda v: {"out_w": np.diff(v)}),
    ("TD_DIFF", "LAG(2), DIFFERENCES(1), SEASONAL_MULTIPLIER(2)", lambda v: {"out_w": differences(v, 2, 1, 2)}),
    ("TD_UNDIFF", DIFFERENCE + ", INITIAL_VALUES(5)", lambda v: {"out_w": undone(v, [5], 1)}),
    (
        "TD_UNDIFF",
        "LAG(2), DIFFERENCES(1), SEASONAL_MULTIPLIER(1), INITIAL_VALUES(1, 2, 4)",
        lambda v: {"out_w": undone(undone(v, [3], 1), [1, 2], 2)},
    ),
    ("TD_SMOOTHMA", "MA(MEAN), WINDOW(3), PAD(7)", lambda v: {"w": padded(windows(v, 3).mean(2), 1, 1, 7)}),
    ("TD_SMOOTHMA", "MA(MEAN), WINDOW(4)", lambda v: {"w": windows(v, 5) @ [1, 2, 2, 2, 1] / 8}),
    ("TD_SMOOTHMA", "MA(MEAN), WEIGHTS(1, 2, 1)", lambda v: {"w": windows(v, 3) @ [1, 2, 1] / 4}),
    ("TD_SMOOTHMA", "MA(MEDIAN), WINDOW(3)", lambda v: {"w": np.median(windows(v, 3), 2)}),
    ("TD_SMOOTHMA", "MA(EXPONENTIAL), LAMBDA(0.3)", lambda v: {"w": smoothed_levels(v, v[:, :1])[:, 1:]}),
    ("TD_MAMEAN", AHEAD + "ALGORITHM(MA), K_ORDER(2)", lambda v: moving_forecast(v, 2)),
    ("TD_MAMEAN", AHEAD + "ALGORITHM(NAIVE)", lambda v: moving_forecast(v, 1, np.arange(1, 4))),
    ("TD_MAMEAN", AHEAD + "ALGORITHM(MEAN)", mean_forecast),
    ("TD_SIMPLEEXP", AHEAD + "ALPHA(0.3)", lambda v: exponential_forecast(v, v[:, :1])),
    ("TD_RESAMPLE", GRID + "INTERPOLATE(LINEAR)", lambda v: resampled(v, interpolate.interp1d)),
    ("TD_RESAMPLE", GRID + "INTERPOLATE(SPLINE)", lambda v: resampled(v, interpolate.CubicSpline)),
    ("TD_IQR", "", marks),
    ("TD_LINESPEC", "INCLUDE_COEFF(1)", spectrum),
    ("TD_SINFO", "", description),
    ("TD_SEASONALNORMALIZE", "SEASON_CYCLE(DURATION(2)), SEASON_INFO(1)", scores),
    ("TD_DURBIN_WATSON", DURBIN_WATSON, durbin_watson),
]


@pytest.mark.parametrize("size", [6, 19, 66])
def test_joined_series_give_what_each_gives_alone(calls, size):
    values = noise((150, size), size)
    spec = array(calls, values)
    for function, parameters, reference in RUNS:
        columns = reference(values)
        width = next(iter(columns.values())).shape[1]
        columns = {"i0": IDS[:150].repeat(width), "row_i": np.tile(np.arange(width), 150)} | columns
        if function == "TD_LINESPEC":
            columns["row_i"] += 1
        calls(function, spec, parameters).expect(1e-7, **{name: column.ravel() for name, column in columns.items()})
        assert not calls.warnings


@pytest.mark.parametrize("is_ragged", [False, True])
def test_flawed_series_among_joined_ones_fare_as_in_a_table(calls, is_ragged):
    values, name = noise((120, 8)), next(calls.names)
    values[[0, 40, 41], [3, 0, 7]], values[60], values[80], values[90, 2], values[91, 5] = 111, 111, 2, np.nan, np.inf
    values[100] *= 1e307
    store(calls.connection, f"raw_{name}", values)
    cells = f"project(apply(raw_{name}, w, iif(v = 111, null, v)), w)"
    run(calls.connection, f"store(filter({cells}, i1 < {'1 + i0 % 8' if is_ragged else 8}), {name})")
    calls.connection.execute(f"CREATE TEMP TABLE heap_{name} AS TABLE {name}")
    points = f"SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), INTERVAL(1), {payload(['w'])}"
    for function, parameters, _ in RUNS:
        if function == "TD_LINESPEC":
            continue
        outcomes = []
        for table in (name, f"heap_{name}"):
            rows = calls(function, f"SERIES_SPEC(TABLE_NAME({table}), {points})", parameters).rows
            outcomes.append((repr(rows), list(calls.warnings)))
        assert outcomes[0] == outcomes[1], (function, parameters)


def test_a_failure_among_joined_series_is_told_by_its_own_name(calls):
    values = noise((300, 15))
    values[[130, 200]], values[250, 0] = 1, np.nan
    values[:100] = values[:100].cumsum(1).cumsum(1)
    result = calls("TD_DURBIN_WATSON", array(calls, values), DURBIN_WATSON + ", INCLUDE_CONSTANT(1)")
    statistics = durbin_watson(values)["dw_value"].ravel()
    statistics[[130, 200, 250]] = np.nan, np.nan, durbin_watson(values[250:251, 1:])["dw_value"].item()
    result.expect(i0=IDS[:300], dw_value=statistics)
    expect_warning(calls, "it is constant", [130, 200])
    # Savin and White's bounds for 15 points.
    distances = np.minimum(statistics, 4 - statistics)[:130]
    verdicts = np.select([distances < 1.077, distances > 1.361], ["REJECT", "ACCEPT"], "INCONCLUSIVE")
    assert result["null_hypoth"][:130] == list(verdicts)


def test_joined_series_fill_further_layers_and_take_a_second_input(calls):
    values = noise((300, 8))
    spec = array(calls, values)
    counts = calls.layer(calls.store("TD_IQR", spec, "STAT_METRICS(1)"), "ARTSTATSDATA")
    counts.expect(i0=IDS[:300], w_num_outliers=(marks(values)["w_anomaly"] < 0).sum(1))
    seasons = calls.layer(calls.store("TD_SEASONALNORMALIZE", spec, "SEASON_CYCLE(DURATION(2))"), "ARTMETADATA")
    expect(seasons, IDS[:300], 1, mean_w=values.reshape(300, 4, 2).mean(1)[:, ::-1])
    original, steps = values.copy(), array(calls, differences(values, 2, 1, 0))
    original[77, 5] = np.nan
    parameters = "LAG(2), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)"
    expect(calls("TD_UNDIFF", [steps, array(calls, original)], parameters, True), IDS[:300], START, out_w=values)


@pytest.mark.parametrize(
    ("shape", "axis", "kind"),
    [((40, 3, 9), 0, "f8"), ((3, 9, 40), 1, "f8"), ((3, 40, 9), 2, "f4"), ((1, 300, 300), 2, "f8")],
)
def test_series_that_do_not_lie_side_by_side_are_gathered(calls, shape, axis, kind):
    cube, name = noise(shape).astype(kind), next(calls.names)
    cube[0, 1, 2] = np.nan
    store(calls.connection, f"raw_{name}", cube)
    cells = f"raw_{name}" if kind == "f4" else f"project(apply(raw_{name}, w, iif(is_nan(v), null, v)), w)"
    run(calls.connection, f"store({cells}, {name})")
    named = [place for place in range(3) if place != axis]
    for outer, inner in (named, named[::-1]):
        values = cube.transpose(outer, inner, axis).reshape(-1, shape[axis]).astype(float)
        points = f"ROW_AXIS(SEQUENCE(i{axis})), {payload(['v' if kind == 'f4' else 'w'])}"
        spec = f"SERIES_SPEC(TABLE_NAME({name}), SERIES_ID(i{outer}, i{inner}), {points})"
        result = calls("TD_DURBIN_WATSON", spec, DURBIN_WATSON)
        is_whole = np.isfinite(values).all(1)
        np.testing.assert_allclose(result["dw_value"][is_whole], durbin_watson(values)["dw_value"][is_whole, 0])
        result = calls("TD_MAMEAN", spec, "FORECAST_PERIODS(1), ALGORITHM(MEAN), PREDICTION_INTERVALS(NONE)")
        rows = np.where(is_whole, shape[axis] + 1, 1)
        result.expect(forecast_value=values.mean(1).repeat(rows))
        result.expect(**{f"i{inner}": (np.arange(len(values)) % shape[inner]).repeat(rows)})


def test_a_warning_of_every_series_counts_them_all(calls):
    calls("TD_SEASONALNORMALIZE", array(calls, noise((COUNT, 7))), "SEASON_CYCLE(DURATION(4))")
    expect_warning(calls, "only one value", IDS)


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
