"""Teradata's estimating and forecasting functions, against statsmodels and against recursions written out here."""

import warnings

import numpy as np
import psycopg
import pytest
from scipy import optimize, signal, stats
from series_calls import art, autoregressive, noise, payload
from statsmodels import datasets
from statsmodels.regression.linear_model import OLS
from statsmodels.tsa.holtwinters import SimpleExpSmoothing
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.statespace.structural import UnobservedComponents

Z_80, Z_95 = stats.norm.ppf([0.9, 0.975])
EVERYTHING = "COEFF_STATS(1), FIT_METRICS(1), RESIDUALS(1)"


def model(order, seasonal=None, constant=0, algorithm="MLE", more=EVERYTHING):
    season = f"SEASONAL(MODEL_ORDER{seasonal[:3]}, PERIOD({seasonal[3]})), " if seasonal else ""
    return f"NONSEASONAL(MODEL_ORDER{order}), {season}CONSTANT({constant}), ALGORITHM({algorithm}), {more}"


def arma(size, ar=(), ma=(), seed=0):
    return signal.lfilter([1, *ma], [1, *(-np.array(ar))], noise(size + 100, seed))[100:]


def seasonal_series(size=120, seed=0):
    return 50 + 0.3 * np.arange(size) + np.resize([6, -2, -7, 3], size) + autoregressive(size, seed)


def maximized(reference):
    with warnings.catch_warnings(action="ignore"):
        return reference.fit(disp=False, cov_type="approx", pgtol=1e-9, factr=100, maxiter=200)


def expect_forecast(result, mean, error, tolerance=1e-4, prefix=""):
    reaches = {"forecast_value": 0, "lo_80": -Z_80, "hi_80": Z_80, "lo_95": -Z_95, "hi_95": Z_95}
    for name, reach in reaches.items():
        expected = mean + reach * error
        np.testing.assert_allclose(result[prefix + name][-len(expected) :], expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("algorithm", ["MLE", "CSS_MLE"])
def test_arma_with_a_mean(calls, algorithm):
    values = 20 + arma(200, [0.6, -0.3], [0.4])
    reference = maximized(SARIMAX(values, np.ones(200), order=(2, 0, 1), concentrate_scale=True))
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=values), model((2, 0, 1), None, 1, algorithm))
    calls.layer(name, "ARTPRIMARY").expect(
        1e-3,
        coeff_name=["AR1", "AR2", "MA1", "MEAN"],
        coeff_value=np.roll(reference.params, -1),
        std_error=np.roll(reference.bse, -1),
        zstat_value=np.roll(reference.tvalues, -1),
    )
    residuals = reference.standardized_forecasts_error[0] * np.sqrt(reference.scale)
    np.testing.assert_allclose(calls.layer(name, "ARTFITRESIDUALS")["residual"], residuals, atol=1e-3)
    calls.layer(name, "ARTFITMETADATA").expect(1e-6, mse=reference.scale, var_count=4, num_samples=200)
    ahead = reference.get_forecast(8, exog=np.ones(8))
    expect_forecast(calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(8)"), ahead.predicted_mean, ahead.se_mean)


CLASSICS = {
    "nile": (lambda data: data["volume"], (1, 1, 1), None),
    "sunspots": (lambda data: data["SUNACTIVITY"], (2, 0, 1), None),
    "macrodata": (lambda data: data["unemp"], (2, 0, 0), None),
    "co2": (lambda data: data["co2"].interpolate().iloc[::13], (0, 1, 1), (0, 1, 1, 4)),
    "elnino": (lambda data: data.to_numpy()[:12, 1:].ravel(), (1, 0, 0), (1, 1, 0, 12)),
}


@pytest.mark.parametrize("dataset", CLASSICS)
def test_classic_series_reach_the_likelihood_of_statsmodels(calls, dataset):
    choose, order, seasonal = CLASSICS[dataset]
    values = np.array(choose(getattr(datasets, dataset).load_pandas().data), float)
    constant = int(order[1] == 0 and not seasonal)
    terms = np.ones(len(values)) if constant else None
    reference = maximized(
        SARIMAX(values, terms, order, seasonal or (0, 0, 0, 0), simple_differencing=True, concentrate_scale=True)
    )
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=values), model(order, seasonal, constant))
    found = calls.layer(name, "ARTPRIMARY")["coeff_value"]
    np.testing.assert_allclose(found, np.roll(reference.params, -constant), rtol=1e-3, atol=1e-3)
    gain = calls("TD_SELECTION_CRITERIA", art(name), "USE_LIKELIHOOD(1)")["mlr"][0] - reference.llf
    assert -1e-5 < gain < 1e-2


def test_a_missing_month_does_not_move_the_forecast_off_its_day(calls):
    months = np.arange("2022-01", "2024-03", dtype="M8[M]").astype("M8[D]")
    spec = calls.series(np.delete(months[:23], 9), "date", v=noise(22))
    name = calls.store("TD_ARIMAESTIMATE", spec, model((1, 0, 0)))
    calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(3)", flow=True).expect(row_i=months[23:].tolist())


def test_seasonal_estimate_validation_and_forecast(calls):
    shocks = arma(150, ma=np.convolve([1, -0.4], [1, 0, 0, 0, -0.6])[1:], seed=1)
    values = 100 + signal.lfilter([1], np.convolve([1, -1], [1, 0, 0, 0, -1]), shocks)
    days = np.datetime64("2024-01-01") + np.arange(160)
    orders = {"order": (0, 1, 1), "seasonal_order": (0, 1, 1, 4)}
    fitted = maximized(SARIMAX(values[:120], simple_differencing=True, **orders))
    spec = calls.series(days[:150], "date", v=values)
    name = calls.store("TD_ARIMAESTIMATE", spec, model((0, 1, 1), (0, 1, 1, 4), 1) + ", FIT_PERCENTAGE(80)")
    calls.layer(name, "ARTPRIMARY").expect(1e-3, coeff_name=["MA1", "SMA1"], coeff_value=fitted.params[:2])
    calls.layer(name, "ARTVALDATA").expect(row_i=range(120, 150), v=values[120:])
    assert abs(calls.layer(name, "ARTFITRESIDUALS")["residual"][:5]).max() < 0.3

    whole = SARIMAX(values, use_exact_diffuse=True, **orders).filter(fitted.params)
    validated = calls.store("TD_ARIMAVALIDATE", art(name), "FIT_METRICS(1), RESIDUALS(1)", flow=True)
    calls.layer(validated, "ARTFITRESIDUALS").expect(
        1e-5, row_i=days[120:150].tolist(), calc_value=whole.fittedvalues[120:]
    )
    calls.layer(validated, "ARTPRIMARY").expect(1e-3, num_samples=30, mse=np.mean(whole.resid[120:] ** 2))
    assert "f_stat_p" in calls.layer(validated, "ARTFITMETADATA")
    ahead = whole.get_forecast(10)
    result = calls("TD_ARIMAFORECAST", art(validated), "FORECAST_PERIODS(10)", flow=True)
    expect_forecast(result, ahead.predicted_mean, ahead.se_mean)
    assert result["row_i"] == days[150:].tolist()


def test_bands_of_a_short_series_with_a_unit_moving_average_root(calls):
    values = 5 + noise(15)
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=values), model((0, 1, 1), more="FIXED(-1)"))
    result = calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(3)")
    expect_forecast(result, np.full(3, values.mean()), values.std(ddof=1) * np.sqrt(1 + 1 / 15), 1e-9)


def test_a_constant_after_one_difference_is_a_drift(calls):
    values = np.cumsum(2 + noise(50))
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=values), model((0, 1, 0), constant=1))
    drift, steps = np.diff(values).mean(), np.arange(1, 5)
    calls.layer(name, "ARTPRIMARY").expect(1e-6, coeff_name="DRIFT", coeff_value=drift)
    result = calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(4)")
    expect_forecast(result, values[-1] + drift * steps, np.diff(values).std() * np.sqrt(steps), 1e-6)


def test_units_and_origin_change_no_coefficient(calls):
    values = np.cumsum(arma(120, [0.5], [0.3]))
    plain = calls("TD_ARIMAESTIMATE", calls.series(v=values), model((1, 1, 1)))["coeff_value"]
    for moved in (values * 1e-9, values * 1e12, values + 1e8):
        calls("TD_ARIMAESTIMATE", calls.series(v=moved), model((1, 1, 1))).expect(1e-4, coeff_value=plain)


def test_lags_and_fixed_coefficients(calls):
    values = arma(300, [0.5, 0, 0.2], [0, 0.4], seed=2)
    reference = maximized(SARIMAX(values, order=([1, 3], 0, [2]), concentrate_scale=True))
    spec = calls.series(v=values)
    calls("TD_ARIMAESTIMATE", spec, model((2, 0, 1), more="LAGS(AR(1, 3), MA(2))")).expect(
        1e-3, coeff_value=reference.params
    )
    held = calls("TD_ARIMAESTIMATE", spec, model((3, 0, 2), more="FIXED(NULL, 0, -1000, 0, NULL), COEFF_STATS(1)"))
    held.expect(
        1e-3, coeff_value=np.insert(reference.params, [1, 2], 0), std_error=np.insert(reference.bse, [1, 2], np.nan)
    )


def test_least_squares_and_conditional_squares(calls):
    values = 3 + arma(100, [0.5, 0.2], seed=3)
    reference = OLS(values[2:], np.column_stack([values[1:-1], values[:-2], np.ones(98)])).fit()
    result = calls("TD_ARIMAESTIMATE", calls.series(v=values), model((2, 0, 0), None, 1, "OLE"))
    result.expect(1e-5, coeff_value=[*reference.params[:2], reference.params[2] / (1 - reference.params[:2].sum())])
    np.testing.assert_allclose(result["tstat_prob"][:2], reference.pvalues[:2], rtol=1e-3)

    values = arma(150, [0.6], [0.3], seed=4)
    best = optimize.least_squares(
        lambda c: signal.lfilter([1], [1, c[1]], values[1:] - c[0] * values[:-1]), [0, 0], ftol=1e-14
    )
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=values), model((1, 0, 1), algorithm="CSS"))
    calls.layer(name, "ARTPRIMARY").expect(1e-4, coeff_value=best.x)
    first, spread = best.x @ [values[-1], best.fun[-1]], np.sqrt(np.mean(best.fun**2))
    result = calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(2)")
    expect_forecast(result, first * np.array([1, best.x[0]]), spread * np.array([1, np.hypot(1, best.x.sum())]))


def test_regressors(calls):
    year, price = 1900.0 + np.arange(126), 10 + noise(126, 5)
    values = 0.2 * year[:120] - 3 * price[:120] + autoregressive(120, 6)
    terms = np.column_stack([np.ones(126), year - 1960, price - 10])
    reference = maximized(SARIMAX(values, terms[:120], order=(1, 0, 0), concentrate_scale=True))
    spec = calls.series(v=values, year=year[:120], price=price[:120])
    name = calls.store("TD_ARIMAXESTIMATE", spec, model((1, 0, 0), constant=1) + ", XREG(2)")
    result = calls.layer(name, "ARTPRIMARY")
    assert result["coeff_name"] == ["AR1", "MEAN", "year", "price"]
    np.testing.assert_allclose(result["coeff_value"][[2, 3, 0]], reference.params[1:], rtol=1e-3)
    np.testing.assert_allclose(result["std_error"][[2, 3, 0]], reference.bse[1:], rtol=1e-3)
    ahead, future = reference.get_forecast(6, exog=terms[120:]), calls.series(year=year[120:], price=price[120:])
    result = calls("TD_ARIMAXFORECAST", [art(name), future], "FORECAST_PERIODS(6)")
    expect_forecast(result, ahead.predicted_mean, ahead.se_mean)
    calls.expect_failure("6 future values", "TD_ARIMAXFORECAST", [art(name), future], "FORECAST_PERIODS(7)")
    calls.expect_failure("collinear", "TD_ARIMAXESTIMATE", calls.series(v=price, a=year, b=2 * year), model((1, 0, 0)))


def test_an_earlier_model_is_applied_and_damage_is_noticed(calls):
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=autoregressive(80)), model((1, 0, 0)))
    memory, other = calls.layer(name, "ARTPRIMARY")["coeff_value"], noise(30, 7)
    spec = calls.series(v=other)
    applied = calls.store("TD_ARIMAESTIMATE", [spec, art(name, "ARTMODEL")], model((3, 1, 3)))
    calls("TD_ARIMAFORECAST", art(applied), "FORECAST_PERIODS(1)").expect(forecast_value=memory * other[-1])

    good = calls.layer(name, "ARTMODEL")["model_data"][0]
    words = [good[:place] + b"\xff" * 8 + good[place + 8 :] for place in (0, 8, 16, 24, 40, 56, 72, 80, 112, 120, 128)]
    for damaged in [b"", good[:-1], good + b"x", *words]:
        table = calls.table({"n": "int", "m": "bytea"}, {"n": [0], "m": [damaged]})
        field = payload(["m"], "MULTIVAR_ANYTYPE")
        source = f"SERIES_SPEC(TABLE_NAME({table}), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), {field})"
        calls.expect_failure("damaged", "TD_ARIMAESTIMATE", [spec, source], model((1, 0, 0)))


@pytest.mark.parametrize("stepwise", [0, 1])
def test_automatic_search(calls, stepwise):
    values = 10 + arma(400, [0.9, -0.5], seed=8)
    name = calls.store(
        "TD_AUTOARIMA", calls.series(v=values), f"INFOR_CRITERIA(BIC), STEPWISE({stepwise}), ARMA_ROOTS(1)"
    )
    reference = maximized(SARIMAX(values, np.ones(400), order=(2, 0, 0)))
    calls.layer(name, "ARTICANDORDER").expect(
        1e-6, model_order="ARIMA(2, 0, 0)", var_count=3, mlr=reference.llf, aic=reference.aic, sbic=reference.bic
    )
    roots = calls.layer(name, "ARTARMAROOTS")
    roots.expect(1e-3, roots_name=["AR"] * 2, real=(1 / reference.arroots).real, unit_circle=["YES"] * 2)
    np.testing.assert_allclose(np.sort(roots["imag"]), np.sort((1 / reference.arroots).imag), rtol=1e-3)


def test_automatic_differences(calls):
    for lags, expected in [([1, -1], "ARIMA(0, 1, 0)"), ([1, 0, 0, 0, -1], "ARIMA(0, 0, 0)(0, 1, 0)[4]")]:
        spec = calls.series(v=signal.lfilter([1], lags, noise(300, 9)))
        name = calls.store("TD_AUTOARIMA", spec, "PERIOD(4), STEPWISE(1), INFOR_CRITERIA(BIC)")
        calls.layer(name, "ARTICANDORDER").expect(model_order=expected)
        assert len(calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(2)").rows) == 2


def test_a_short_series_fails_alone_in_each_step(calls):
    spec = calls.series(id=[1] * 3 + [2] * 40, v=noise(43))
    name = calls.store("TD_ARIMAESTIMATE", spec, model((2, 0, 1), constant=1))
    result = calls("TD_ARIMAFORECAST", art(name), "FORECAST_PERIODS(2)")
    assert [(row[0], row[2] is None) for row in result.rows] == [(1, True), (2, False), (2, False)]


def holt_winters(values, period, factors, multiplies):
    alpha, beta, gamma = factors
    remove, restore = (np.divide, np.multiply) if multiplies else (np.subtract, np.add)
    level = values[:period].mean()
    trend, seasons, fitted = (
        (values[period : 2 * period].mean() - level) / period,
        [*remove(values[:period], level)],
        [],
    )
    for value in values[period:]:
        fitted.append(restore(level + trend, seasons[-period]))
        before, level = level, alpha * remove(value, seasons[-period]) + (1 - alpha) * (level + trend)
        trend = beta * (level - before) + (1 - beta) * trend
        seasons.append(gamma * remove(value, level) + (1 - gamma) * seasons[-period])
    return np.array(fitted), restore(level + trend * np.arange(1, 10), np.resize(seasons[-period:], 9))


@pytest.mark.parametrize("kind", ["ADDITIVE", "MULTIPLICATIVE"])
def test_holt_winters(calls, kind):
    values, multiplies = seasonal_series(62), kind == "MULTIPLICATIVE"
    spec = calls.series(v=values)
    common = (
        f"FORECAST_PERIODS(9), MODEL({kind}), SEASONAL_PERIODS(4), FIT_METRICS(1), SELECTION_METRICS(1), RESIDUALS(1)"
    )
    fitted, ahead = holt_winters(values, 4, (0.3, 0.1, 0.2), multiplies)
    name = calls.store("TD_HOLT_WINTERS_FORECASTER", spec, common + ", ALPHA(0.3), BETA(0.1), GAMMA(0.2)")
    result, mse = calls.layer(name, "ARTPRIMARY"), np.mean((values[4:] - fitted) ** 2)
    result.expect(observed_value=[*values, *[np.nan] * 9], forecast_value=[*[np.nan] * 4, *fitted, *ahead])
    calls.layer(name, "ARTFITRESIDUALS").expect(row_i=range(4, 62), residual=values[4:] - fitted)
    calls.layer(name, "ARTSELMETRICS").expect(mse=mse, var_count=3)
    if not multiplies:
        responses = [1] + [0.3 * (1 + 0.1 * step) + (step % 4 == 0) * 0.2 * 0.7 for step in range(1, 9)]
        expect_forecast(result, ahead, np.sqrt(mse * np.cumsum(np.square(responses))), 1e-9)

    def error(factors):
        return np.mean((values[4:] - holt_winters(values, 4, factors, multiplies)[0]) ** 2)

    found = calls.layer(calls.store("TD_HOLT_WINTERS_FORECASTER", spec, common), "ARTFITMETADATA")
    found.expect(mse=error([found[factor][0] for factor in ("alpha", "beta", "gamma")]))
    assert found["mse"][0] <= optimize.minimize(error, [0.3, 0.1, 0.1], bounds=[(0, 1)] * 3).fun + 1e-9


def test_holt_winters_says_what_it_cannot_do(calls):
    common = "FORECAST_PERIODS(1), MODEL(MULTIPLICATIVE), SEASONAL_PERIODS(4)"
    calls.expect_failure("not above 0", "TD_HOLT_WINTERS_FORECASTER", calls.series(v=noise(20)), common)
    calls.expect_failure("need 8", "TD_HOLT_WINTERS_FORECASTER", calls.series(v=np.ones(7)), common)


def test_simple_smoothing(calls):
    values = np.cumsum(noise(60)) + noise(60, 1)
    reference = SimpleExpSmoothing(values, initialization_method="known", initial_level=values[0]).fit()
    result = calls("TD_SIMPLEEXP", calls.series(v=values), "FORECAST_PERIODS(3)")
    growth = 1 + np.arange(3) * reference.params["smoothing_level"] ** 2
    expect_forecast(result, reference.forecast(3), np.sqrt(reference.sse / 60 * growth), 1e-3)
    result = calls(
        "TD_SIMPLEEXP", calls.series(v=[2.0, 6.0]), "FORECAST_PERIODS(1), ALPHA(0.5), FORECAST_STARTING_VALUE(MEAN)"
    )
    result.expect(forecast_value=[4, 3, 4.5])


def test_flat_forecasts(calls):
    values, nan = np.array([1.0, 2, 6, 4, 8]), np.nan
    spec = calls.series(v=values)
    result = calls("TD_MAMEAN", spec, "FORECAST_PERIODS(2), ALGORITHM(MA), K_ORDER(3)")
    result.expect(forecast_value=[nan, nan, nan, 3, 4, 6, 6], num_samples=[5] * 7)
    result = calls("TD_MAMEAN", spec, "FORECAST_PERIODS(2), ALGORITHM(NAIVE)")
    expect_forecast(result, np.full(2, 8), np.sqrt(37 / 4 * np.array([1, 2])), 1e-9)
    result = calls("TD_MAMEAN", spec, 'FORECAST_PERIODS(1), ALGORITHM(MEAN), PREDICTION_INTERVALS("95")')
    result.expect(hi_95=[*[nan] * 5, 4.2 + stats.t.ppf(0.975, 4) * values.std(ddof=1) * np.sqrt(1.2)])
    assert "hi_80" not in result


@pytest.mark.parametrize(
    ("level", "period"), [("local level", 1), ("local linear trend", 1), ("local linear trend", 4)]
)
def test_kalman_forecaster(calls, level, period):
    values = (
        np.cumsum(np.cumsum(0.1 * noise(100, 1)) + noise(100, 2))
        + noise(100, 3)
        + np.resize([0, 4, -3, 1][:period], 100)
    )
    values[[2, 40, 41]] = np.nan
    reference = maximized(
        UnobservedComponents(values, level, seasonal=period if period > 1 else None, use_exact_diffuse=True)
    )
    parameters = f"FORECAST_PERIODS(5), SEASONAL_PERIODS({period}), MODEL(LOCAL_{level.split()[-1]}), RESIDUALS(1)"
    name = calls.store("TD_KALMAN_FORECASTER", calls.series(v=values, w=2 * values), parameters)
    ahead = reference.get_forecast(5)
    expect_forecast(calls.layer(name, "ARTPRIMARY"), ahead.predicted_mean, ahead.se_mean, 2e-3, "v_")
    expect_forecast(calls.layer(name, "ARTPRIMARY"), 2 * ahead.predicted_mean, 2 * ahead.se_mean, 2e-3, "w_")
    np.testing.assert_allclose(
        calls.layer(name, "ARTFITRESIDUALS")["v_residual"][-80:], reference.resid[-80:], atol=5e-3
    )


@pytest.mark.parametrize(("distance", "norm"), [("EUCLIDEAN", 2), ("MANHATTAN", 1), ("BINARY", None)])
def test_time_warping(calls, distance, norm):
    left, right = (np.round(np.cumsum(noise((size, 2), size), axis=0)) for size in (67, 90))
    gaps = left[:, None] - right
    costs = np.linalg.norm(gaps, norm, axis=2) if norm else gaps.any(axis=2)
    totals = np.full((68, 91), np.inf)
    totals[0, 0] = 0
    for row, column in np.ndindex(costs.shape):
        totals[row + 1, column + 1] = costs[row, column] + min(
            totals[row, column], totals[row + 1, column], totals[row, column + 1]
        )
    specs = [calls.series(10 * np.arange(len(side)), v=side[:, 0], w=side[:, 1]) for side in (left, right)]
    calls("TD_DTW", specs, f"DISTANCE({distance}), RADIUS(65)").expect(warpdistance=totals[-1, -1])
    for radius in (0, 1, 10):
        result = calls("TD_DTW", specs, f"DISTANCE({distance}), RADIUS({radius}), WARPPATH(3)")
        path = np.column_stack([result["warpx"], result["warpy"]]).astype(int)
        assert path[[0, -1]].tolist() == [[0, 0], [66, 89]]
        assert set(map(tuple, np.diff(path, axis=0))) <= {(0, 1), (1, 0), (1, 1)}
        result.expect(warpdistance=[costs[*path.T].sum()] * len(path), warpy_i=10 * path[:, 1])
        assert result["warpdistance"][0] <= totals[-1, -1] * (1.05 if radius == 10 else 1.5)


@pytest.mark.parametrize(
    ("function", "parameters", "message"),
    [
        ("TD_ARIMAESTIMATE", model((1, 0, 1), algorithm="OLE"), "no MA terms"),
        ("TD_ARIMAESTIMATE", model((1, 0, 1), algorithm="MLE_CSS"), "ALGORITHM"),
        ("TD_ARIMAESTIMATE", model((2, 0, 0), more="LAGS(AR(3, 1))"), "2 rising lags"),
        ("TD_ARIMAESTIMATE", model((2, 0, 0), more="INIT(0.5)"), "INIT has 1 values"),
        ("TD_ARIMAESTIMATE", model((0, 0, 0), (3, 0, 0, 1000)), "at most 2000"),
        ("TD_HOLT_WINTERS_FORECASTER", "FORECAST_PERIODS(1), MODEL(ADDITIVE), GAMMA(0.5)", "SEASONAL_PERIODS"),
        ("TD_MAMEAN", "FORECAST_PERIODS(1), ALGORITHM(MA)", "K_ORDER"),
        ("AUTO_FORECAST", "FORECAST_PERIODS(1), PERIOD(4), FORECAST_FROM('2024-01-01')", "must be a number"),
        ("AUTO_FORECAST", "FORECAST_PERIODS(1), PERIOD(4), TIME_STEP(DAYS(1))", "TIMECODE"),
    ],
)
def test_bad_parameters(calls, function, parameters, message):
    with pytest.raises(psycopg.Error, match=message):
        calls(function, calls.series(v=noise(20)), parameters)


def test_the_wrong_art_is_refused(calls):
    spec = calls.series(v=noise(40))
    for maker, parameters, reader, message in [
        ("TD_ACF", "", "TD_ARIMAFORECAST", "no ARIMA model"),
        ("TD_ARIMAESTIMATE", model((1, 0, 0), more="FIT_PERCENTAGE(50)"), "TD_ARIMAFORECAST", "held out"),
        ("TD_ARIMAESTIMATE", model((1, 0, 0)), "TD_ARIMAVALIDATE", "holds out no points"),
    ]:
        with pytest.raises(psycopg.errors.WrongObjectType, match=message):
            calls(reader, art(calls.store(maker, spec, parameters)), "FORECAST_PERIODS(1)" * ("FORECAST" in reader))
