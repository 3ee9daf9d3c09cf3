"""AUTO_FORECAST on series whose future is known, and on what real tables hold."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import psycopg
import pytest
from series_calls import autoregressive, noise
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.statespace.sarimax import SARIMAX

FORECAST = "AUTO_FORECAST"
MODELS = ["AUTO", "ARIMA", "ETS", "THETA", "MSTL", "CROSTON", "SEASONAL_NAIVE", "NAIVE", "DRIFT", "MEAN"]


def cycle(size, period):
    return 100 + 0.02 * np.arange(size) + 10 * np.sin(2 * np.pi * np.arange(size) / period)


def days(*numbers):
    return [date(2024, 1, 1) + timedelta(number) for number in numbers]


def dates(text):
    return [date.fromisoformat(word) for word in text.split()]


def periods(calls, spec, parameters="FORECAST_PERIODS(1)"):
    rows = calls.layer(calls.store(FORECAST, spec, parameters), "ARTMODELS").rows
    return [row[-1] for row in rows if row[-2] == "PERIOD"]


@pytest.mark.parametrize("model", MODELS[:5])
@pytest.mark.parametrize("period", [4, 12, 24, 60])
def test_a_cycle_is_found_and_continued(calls, model, period):
    size = max(10 * period, 120)
    truth = cycle(size + period, period)
    spec = calls.series(v=truth[:size] + 0.5 * noise(size, period))
    result = calls(FORECAST, spec, f"FORECAST_PERIODS({period}), MODEL({model})")
    result.expect(0.02, forecast_value=truth[size:], status=["ok"] * period)
    result.expect(row_i=range(size, size + period))
    assert f"[{period}]" in result["model"][0]
    assert (
        np.diff([result[name] for name in ("lo_95", "lo_80", "forecast_value", "hi_80", "hi_95")], axis=0) > 0
    ).all()


def test_periods(calls):
    hours = np.datetime64("2024-01-01T00") + np.arange(900)
    weekends = 15 * (np.arange(900) // 24 % 7 > 4)
    assert periods(calls, calls.series(hours, v=cycle(900, 24) + noise(900))) == [24]
    assert periods(calls, calls.series(hours, v=cycle(900, 24) - weekends + noise(900))) == [24, 168]
    assert periods(calls, calls.series(v=np.cumsum(noise(300)))) == []
    assert periods(calls, calls.series(v=cycle(100, 10)), "FORECAST_PERIODS(1), PERIOD(1)") == []


def test_a_faint_cycle_of_a_usual_length_is_found_without_a_calendar(calls):
    values = np.concatenate([0.8 * np.sin(np.pi * np.arange(120) / 6) + noise(120, seed) for seed in range(40)])
    for shown, least, most in [(values, 20, 40), (noise(4800), 0, 3)]:
        spec = calls.series(id=np.repeat(np.arange(40), 120), v=shown)
        assert least <= periods(calls, spec, "FORECAST_PERIODS(1), MODEL(THETA)").count(12) <= most


def test_intervals_of_noise_with_a_short_memory_are_not_those_of_a_random_walk(calls):
    values = np.array([cycle(448, 24) + autoregressive(448, seed) for seed in range(20)])
    spec = calls.series(id=np.repeat(np.arange(20), 400), v=values[:, :400].ravel())
    result, actual = calls(FORECAST, spec, "FORECAST_PERIODS(48), PERIOD(24)"), values[:, 400:].ravel()
    assert 0.72 < np.mean((result["lo_80"] <= actual) & (actual <= result["hi_80"])) < 0.92


def test_a_steady_trend_is_not_damped(calls):
    result = calls(FORECAST, calls.series(v=3.0 + 2 * np.arange(20)), "FORECAST_PERIODS(3)")
    result.expect(1e-6, forecast_value=[43, 45, 47])


def test_intervals_cover_what_they_promise(calls):
    values = np.array([50 + np.cumsum(0.5 * noise(66, seed)) + autoregressive(66, 1000 + seed) for seed in range(150)])
    result = calls(
        FORECAST,
        calls.series(id=np.repeat(np.arange(150), 60), v=values[:, :60].ravel()),
        "FORECAST_PERIODS(6), PERIOD(1)",
    )
    actual = values[:, 60:].ravel()
    for level, slack in [(80, 7), (95, 4)]:
        assert 100 * np.mean((result[f"lo_{level}"] <= actual) & (actual <= result[f"hi_{level}"])) == pytest.approx(
            level, abs=slack
        )


def test_ets_reaches_the_likelihood_of_statsmodels(calls):
    # A season that changes gives the likelihood a single peak.
    seasons = [6, -2, -7, 3] + np.cumsum(0.7 * noise((38, 4), 2), axis=0)
    values = np.cumsum(0.5 * noise(150)) + noise(150, 1) + seasons.ravel()[:150]
    reference = ETSModel(values, seasonal="add", seasonal_periods=4).fit(disp=False)
    name = calls.store(FORECAST, calls.series(v=values), "FORECAST_PERIODS(4), PERIOD(4), MODEL(ETS)")
    found = {row[-2]: row[-1] for row in calls.layer(name, "ARTMODELS").rows if row[-3] == "ETS(A, N, A)[4]"}
    assert found["ALPHA"] == pytest.approx(reference.smoothing_level, abs=5e-3)
    assert found["AICC"] == pytest.approx(-2 * reference.llf + 2 * 7 * 150 / (150 - 8), abs=0.02)


def test_arima_averages_its_forms_by_their_akaike_weights(calls):
    size, horizon = 200, 5
    values = autoregressive(size, 1)
    name = calls.store(FORECAST, calls.series(v=values), f"FORECAST_PERIODS({horizon}), PERIOD(1), MODEL(ARIMA)")
    members = {}
    for *_, model, parameter, value in calls.layer(name, "ARTMODELS").rows:
        members.setdefault(model, {})[parameter] = value
    assert len(members) > 1

    # Only the coefficients are ours. The likelihoods and the forecasts are those of statsmodels.
    scores, forecasts = [], []
    for model, found in members.items():
        ar, ma = ([found[key] for key in found if key.startswith(side)] for side in ("AR", "MA"))
        assert model.startswith(f"ARIMA({len(ar)}, 0, {len(ma)})")
        mean, count = found.get("MEAN", 0), len(ar) + len(ma) + ("MEAN" in found) + 1
        reference = SARIMAX(values - mean, order=(len(ar), 0, len(ma)), concentrate_scale=True).filter(ar + ma)
        scores.append(-2 * reference.llf + 2 * count * size / (size - count - 1))
        forecasts.append(mean + reference.forecast(horizon))
    odds = np.exp((min(scores) - np.array(scores)) / 2)
    assert odds.min() > 0.01
    np.testing.assert_allclose([found["WEIGHT"] for found in members.values()], odds / odds.sum(), rtol=1e-5)
    result = calls.layer(name, "ARTPRIMARY")
    np.testing.assert_allclose(result["forecast_value"], np.average(forecasts, axis=0, weights=odds), atol=1e-5)
    assert result["model"][0] == list(members)[np.argmin(scores)]


def test_theta_agrees_with_statsmodels(calls):
    values = 100 + np.cumsum(0.5 + noise(200)) + noise(200, 1)
    expected = ThetaModel(values, deseasonalize=False).fit(use_mle=False).forecast(6)
    calls(FORECAST, calls.series(v=values), "FORECAST_PERIODS(6), PERIOD(1), MODEL(THETA)").expect(
        1e-3, forecast_value=expected
    )


def test_simple_methods(calls):
    spec = calls.series(v=[0.0, 4, 0, 0, 0, 8, 2])
    croston = (0.9 * (0.9 * 4 + 0.8) + 0.2) / (0.9 * (0.9 * 2 + 0.4) + 0.1)
    expected = {
        "CROSTON": [croston] * 4,
        "SEASONAL_NAIVE": [0, 8, 2, 0],
        "NAIVE": [2] * 4,
        "MEAN": [2] * 4,
        "DRIFT": 2 + np.arange(1, 5) / 3,
    }
    for model, values in expected.items():
        calls(FORECAST, spec, f"FORECAST_PERIODS(4), PERIOD(3), MODEL({model})").expect(forecast_value=values)


def test_intermittent_demand_but_not_a_closed_weekend(calls):
    random = np.random.default_rng(0)
    demand = (random.random(300) < 0.2) * (1.0 + random.poisson(3, 300))
    calls(FORECAST, calls.series(v=demand), "FORECAST_PERIODS(1)").expect(
        0.4, model="CROSTON_SBA", forecast_value=0.8, lo_95=0
    )
    assert calls(FORECAST, calls.series(v=[*demand, *[0] * 60]), "FORECAST_PERIODS(1)")["forecast_value"] < 0.01
    open_days = np.resize([1, 1, 1, 1, 1, 0, 0], 70)
    result = calls(
        FORECAST, calls.series(days(*range(70)), "date", v=open_days * (50 + noise(70))), "FORECAST_PERIODS(7)"
    )
    np.testing.assert_allclose(result["forecast_value"], 50 * open_days[:7], atol=2)


@pytest.mark.parametrize(
    ("kind", "axis", "expected"),
    [
        ("date", dates("2023-10-01 2023-11-01 2024-01-01"), dates("2024-02-01 2024-03-01")),
        ("date", dates("2023-11-30 2023-12-31 2024-02-29"), dates("2024-03-31 2024-04-30")),
        ("date", dates("2022-11-30 2022-12-30 2023-01-30 2023-02-28"), dates("2023-03-30 2023-04-30")),
        ("date", dates("2023-06-30 2023-09-30"), dates("2023-12-31 2024-03-31")),
        ("date", dates("2021-03-01 2022-03-01 2023-03-01"), dates("2024-03-01 2025-03-01")),
        ("date", days(0, 28, 56, 84), days(112, 140)),
        ("date", days(0, 7, 21, 28), days(35, 42)),
        ("date", days(0, 3, 5, 11, 12), days(13, 14)),
        ("date", days(0, 1, 2, 3, 4, 7, 8, 10, 11, 14, 15, 16, 17), days(18, 21)),
        (
            "timestamp",
            [datetime(2024, 1, 1, hour, 0, jitter) for hour, jitter in enumerate([3, 0, 7, 1, 0])],
            [datetime(2024, 1, 1, 5), datetime(2024, 1, 1, 6)],
        ),
        ("bigint", [10, 20, 40, 50], [60, 70]),
        ("float8", [0.1, 0.2, 0.3, 0.5], [0.6, 0.7]),
    ],
)
def test_steps(calls, kind, axis, expected):
    calls(FORECAST, calls.series(axis, kind, v=noise(len(axis))), "FORECAST_PERIODS(2)").expect(row_i=expected)


def test_local_midnights_stay_so_across_a_change_of_the_clocks(calls):
    midnights = [datetime(2024, 3, 20, tzinfo=ZoneInfo("Europe/London")) + timedelta(day) for day in range(15)]
    with calls.connection.transaction():
        calls.connection.execute("SET LOCAL timezone = 'Europe/London'")
        calls(FORECAST, calls.series(midnights[:10], "timestamptz", v=noise(10)), "FORECAST_PERIODS(5)").expect(
            row_i=midnights[10:]
        )


def test_midnights_in_utc_stay_so_in_another_zone(calls):
    midnights = [datetime(2024, 3, 1, tzinfo=UTC) + timedelta(day) for day in range(13)]
    with calls.connection.transaction():
        calls.connection.execute("SET LOCAL timezone = 'America/New_York'")
        spec = calls.series(midnights[:8], "timestamptz", v=noise(8))
        calls(FORECAST, spec, "FORECAST_PERIODS(5)").expect(row_i=midnights[8:])


def test_gaps_duplicates_and_nulls(calls):
    spec = calls.series(days(0, 1, 1, 2, 4, 5), "date", v=[2.0, 3, 5, None, 10, 12])
    mean = "FORECAST_PERIODS(1), MODEL(MEAN)"
    calls(FORECAST, spec, mean).expect(forecast_value=7, status="2 gaps interpolated; 1 duplicate averaged")
    result = calls(FORECAST, spec, mean + ", FILL(ZERO), DUPLICATES(SUM)")
    result.expect(forecast_value=32 / 6, status="2 gaps filled with zero; 1 duplicate summed")
    calls(FORECAST, spec, mean + ", TIME_STEP(WEEKS(1))").expect(row_i=days(7), forecast_value=32 / 5)


def test_transactions_are_summed_into_buckets(calls):
    times = [
        datetime(2024, 1, 31, 23, 50),
        datetime(2024, 2, 1, 0, 10),
        datetime(2024, 2, 1, 18),
        datetime(2024, 2, 3, 9),
    ]
    spec = calls.series(times, "timestamp", v=[1.0, 2, 4, 8])
    common = "FORECAST_PERIODS(1), MODEL(MEAN), FILL(ZERO), DUPLICATES(SUM)"
    calls(FORECAST, spec, common + ", TIME_STEP(DAYS(1))").expect(row_i=datetime(2024, 2, 4), forecast_value=15 / 4)
    calls(FORECAST, spec, common + ", TIME_STEP(CAL_MONTHS(1))").expect(
        row_i=datetime(2024, 3, 1), forecast_value=15 / 2
    )
    calls(FORECAST, calls.series(days(0, 4, 10, 18), "date", v=[1.0] * 4), common).expect(
        row_i=days(19), forecast_value=4 / 19
    )


def test_a_gap_keeps_its_season(calls):
    truth = cycle(132, 12)
    values = truth[:120] + 0.1 * noise(120)
    values[109:116] = np.nan
    calls(FORECAST, calls.series(v=values), "FORECAST_PERIODS(12), PERIOD(12)").expect(0.01, forecast_value=truth[120:])


def test_one_origin_for_all(calls):
    spec = calls.series(
        days(*range(5), *range(12), 20), "date", id=[1] * 5 + [2] * 12 + [3], v=[*range(5), *range(12), 1]
    )
    result = calls(FORECAST, spec, "FORECAST_PERIODS(2), MODEL(DRIFT), FORECAST_FROM(DATE '2024-01-09')")
    result.expect(id=[1, 1, 2, 2, 3], row_i=[*days(8, 9, 8, 9), None], forecast_value=[8, 9, 8, 9, np.nan])
    assert "before FORECAST_FROM" in result["status"][-1]
    result = calls(
        FORECAST, spec + " WHERE id = 1", "FORECAST_PERIODS(1), MODEL(MEAN), FILL(ZERO), FORECAST_FROM('2024-01-09')"
    )
    result.expect(forecast_value=10 / 8)


@pytest.mark.parametrize("origin", ["true", "gen_random_uuid()", "'NaN'::float8"])
def test_an_origin_that_is_no_number_is_refused(calls, origin):
    spec = calls.series(v=noise(10))
    statement = f"EXECUTE FUNCTION {FORECAST}({spec}, FUNC_PARAMS(FORECAST_PERIODS(1), FORECAST_FROM($1)))"
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="FORECAST_FROM must be a number"):
        calls.connection.execute(f"SELECT uaf_exec(%s::text, {origin})", [statement])


@pytest.mark.parametrize("model", MODELS)
def test_no_series_stops_the_others(calls, model):
    awkward = [
        [5],
        [1, 2],
        [3, 1, 2],
        [7] * 30,
        [0] * 30,
        [0] * 29 + [1],
        1e300 * (2 + np.sin(np.arange(30))),
        1e-300 * noise(30),
        [1, np.inf, 3, np.nan, 5],
        [*range(30, 0, -1)],
        [1, 1e12] * 10,
        [None] * 5,
    ]
    numbers = [number for number, values in enumerate(awkward) for _ in values]
    spec = calls.series(id=numbers, v=[value for values in awkward for value in values])
    result = calls(FORECAST, spec, f"FORECAST_PERIODS(40), PERIOD(12), MODEL({model})")
    forecasts = result["forecast_value"][:-1].reshape(-1, 40)
    assert len(forecasts) == len(awkward) - 1
    assert np.isfinite(forecasts).all()
    assert (np.delete(forecasts, 7, axis=0) >= 0).all()
    np.testing.assert_allclose(forecasts[[0, 3, 4]], np.outer([5, 7, 0], np.ones(40)))
    assert result["status"][-1] == "it has no values"
    assert len(calls.warnings) == 1
    if model in MODELS[:5]:
        assert "only 3 points, so fell back to NAIVE" in result["status"][80]


def test_a_backtest_never_sees_what_it_forecasts(calls):
    values = cycle(60, 6) + noise(60)
    values[[47, 53]] = np.nan
    name = calls.store(FORECAST, calls.series(v=values), "FORECAST_PERIODS(6), BACKTEST(2)")
    folds = [calls(FORECAST, calls.series(v=values[:known]), "FORECAST_PERIODS(6)") for known in (48, 54)]
    expected = np.concatenate([fold["forecast_value"] for fold in folds])
    calls.layer(name, "ARTBACKTEST").expect(
        row_i=range(48, 60),
        fold=np.repeat([1, 2], 6),
        step=[*range(1, 7)] * 2,
        actual_value=values[48:],
        error=values[48:] - expected,
    )
    weights = [row[-1] for row in calls.layer(name, "ARTMODELS").rows if row[-2] == "WEIGHT"]
    assert sum(weights) == pytest.approx(1)


def test_along_an_array_and_on_any_count_of_threads(calls):
    calls.connection.execute(
        "SELECT afl_exec('store(build(<v:double>[x=0:39; t=0:59], 9 + x + sin(t * t + x) + t % 5), cube)')"
    )
    calls.connection.execute("CREATE TEMP TABLE flat AS SELECT * FROM cube")
    results = []
    for table, threads in [("cube", 4), ("flat", 1)]:
        calls.connection.execute(f"SET scidb.threads = {threads}")
        spec = (
            f"SERIES_SPEC(TABLE_NAME({table}), SERIES_ID(x), ROW_AXIS(SEQUENCE(t)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
        )
        results.append(calls(FORECAST, spec, "FORECAST_PERIODS(3)").rows)
    calls.connection.execute("RESET scidb.threads")
    assert len(results[0]) == 120
    assert results[0] == results[1]


def test_a_long_search_can_be_cancelled(calls):
    spec = calls.series(v=cycle(20_000, 365) + noise(20_000))
    with pytest.raises(psycopg.errors.QueryCanceled), calls.connection.transaction():
        calls.connection.execute("SET LOCAL statement_timeout = 200")
        calls("TD_AUTOARIMA", spec, "PERIOD(365)")
