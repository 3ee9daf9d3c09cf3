"""Correlations, regressions and diagnostic tests, against statsmodels and SciPy.

The tolerance is a relative 1e-9 unless another is given.
"""

import numpy as np
import psycopg
import pytest
import statsmodels.api as sm
from scipy import stats
from series_calls import art, autoregressive, noise
from statsmodels.stats import diagnostic
from statsmodels.stats.stattools import durbin_watson
from statsmodels.tsa import stattools

LEVEL = "SIGNIFICANCE_LEVEL(0.05)"
PLANE = "FORMULA('Y = a + b*X1 + c*X2'), ALGORITHM(QR), WEIGHTS(0)"


def verdict(p_value):
    return "REJECT" if p_value < 0.05 else "ACCEPT"


@pytest.mark.parametrize(("size", "lags"), [(5, 4), (300, 40), (5000, 61), (3000, 700)])
@pytest.mark.parametrize("unbiased", [0, 1])
def test_autocorrelation(calls, size, lags, unbiased):
    values = 100 + autoregressive(size)
    series = calls.series(v=values)
    common = f"MAXLAGS({lags}), UNBIASED({unbiased})"
    expected, bands, q, p = stattools.acf(values, adjusted=unbiased, nlags=lags, qstat=True, alpha=0.1, fft=False)
    result = calls("TD_ACF", series, f"{common}, QSTAT(1), ALPHA(0.1)")
    result.expect(row_i=range(lags + 1), out_v=expected, qstatval_v=[0, *q], pval_v=[0, *p])
    result.expect(conf_low_v=bands[:, 0], conf_hi_v=bands[:, 1], conf_off_v=bands[:, 1] - expected)
    raw = stattools.acovf(values, adjusted=unbiased, demean=False, nlag=lags, fft=False)
    calls("TD_ACF", series, f"{common}, FUNC_TYPE(1), DEMEAN(0)").expect(out_v=raw)


def test_the_count_of_lags_follows_the_length(calls):
    assert len(calls("TD_ACF", calls.series(v=noise(150))).rows) == 22
    assert len(calls("TD_ACF", calls.series(v=noise(4)), "MAXLAGS(10)").rows) == 4


@pytest.mark.parametrize(
    ("parameters", "method"),
    [
        ("ALGORITHM(LEVINSON_DURBIN)", "ldb"),
        ("ALGORITHM(LEVINSON_DURBIN), UNBIASED(1)", "ldadjusted"),
        ("ALGORITHM(OLS)", "ols"),
        ("ALGORITHM(OLS), UNBIASED(1)", "ols-adjusted"),
    ],
)
def test_partial_autocorrelation(calls, parameters, method):
    values = 100 + autoregressive(400)
    expected, bands = stattools.pacf(values, 25, method, alpha=0.05)
    if method == "ols-adjusted":
        expected = stattools.pacf(values, 25, "ols") * 400 / (400 - np.arange(26))
    result = calls("TD_PACF", calls.series(v=values), f"{parameters}, MAXLAGS(25), ALPHA(0.05)")
    result.expect(out_v=expected, conf_off_v=np.full(26, stats.norm.ppf(0.975) / 20))
    result.expect(conf_hi_v=expected + np.diff(bands).ravel() / 2)


def test_partial_autocorrelation_from_a_stored_autocorrelation(calls):
    values = autoregressive(400)
    name = calls.store("TD_ACF", calls.series(v=values), "MAXLAGS(20), QSTAT(1)")
    expected, bands = stattools.pacf(values, 10, "ldb", alpha=0.05)
    result = calls("TD_PACF", art(name), "ALGORITHM(LEVINSON_DURBIN), INPUT_TYPE(ACF), MAXLAGS(10), ALPHA(0.05)")
    result.expect(out_out_v=expected, conf_low_out_v=bands[:, 0])


@pytest.mark.parametrize(
    ("algorithm", "terms"), {"NONE": "n", "DRIFT": "c", "DRIFTNTREND": "ct", "SQUARED": "ctt"}.items()
)
def test_dickey_fuller(calls, algorithm, terms):
    for size, memory, lags in [(30, 0.5, 0), (200, 1, 3), (2500, 0.99, 12), (100, 1.02, 1)]:
        values = autoregressive(size, memory=memory)
        statistic, p_value, *_ = stattools.adfuller(values, lags, terms, autolag=None)
        result = calls("TD_DICKEY_FULLER", calls.series(v=values), f"ALGORITHM({algorithm}), MAXLAGS({lags})")
        result.expect(1e-8, num_samples=size, t_stat=statistic, p_value=p_value, null_hyp=verdict(p_value))


@pytest.fixture
def plane(calls):
    """A regression whose errors grow and depend on each other: its series, its ART and statsmodels' fit."""
    x = np.abs(noise((120, 2), 1))
    y = 5 + x @ [2, -1] + autoregressive(120) * x[:, 0]
    series = calls.series(y=y, a=x[:, 0], b=x[:, 1])
    return (
        series,
        calls.store("TD_MULTIVAR_REGR", series, f"{PLANE}, RESIDUALS(1)"),
        sm.OLS(y, sm.add_constant(x)).fit(),
    )


@pytest.mark.parametrize("algorithm", ["QR", "PSI"])
@pytest.mark.parametrize("has_constant", [True, False])
def test_weighted_regression(calls, algorithm, has_constant):
    a, b, weights = np.exp(noise((3, 2000)))
    y = 1 + np.log(a) + noise(2000, 1)
    design = np.column_stack([np.log(a), -a * np.cos(b) / 2, *([np.ones(2000)] if has_constant else [])])
    fit = sm.WLS(y, design, weights).fit()
    formula = "Y = slope*LN(X1) - Mixed*X1*COS(X2)/2" + " + base" * has_constant
    parameters = (
        f"FORMULA('{formula}'), ALGORITHM({algorithm}), WEIGHTS(1), COEFF_STATS(1), MODEL_STATS(1), RESIDUALS(1)"
    )
    name = calls.store("TD_MULTIVAR_REGR", calls.series(y=y, a=a, b=b, w=weights), parameters)
    result, low, high = calls.layer(name, "ARTPRIMARY"), *fit.conf_int(0.1).T
    result.expect(coeff_name=["slope", "Mixed", "base"][: len(low)], coeff_value=fit.params, std_error=fit.bse)
    result.expect(1e-7, tstat_value=fit.tvalues, tstat_prob=fit.pvalues, conf_int_low=low, conf_int_high=high)
    assert result["signif_rating"][0] == "***"
    result = calls.layer(name, "ARTFITMETADATA")
    result.expect(multiple_r_squared=fit.rsquared, adjusted_r_squared=fit.rsquared_adj, fstatistic=fit.fvalue)
    result.expect(
        std_error2=fit.scale**0.5, explained_df=fit.df_model, unexplained_df=fit.df_resid, prob_value=fit.f_pvalue
    )
    calls.layer(name, "ARTFITRESIDUALS").expect(
        x1=a, x2=b, actual_value=y, calc_value=fit.fittedvalues, residual=fit.resid
    )


def test_regression_keeps_its_digits(calls):
    x = np.linspace(-9, -3, 80)
    formula = "Y = b0" + "".join(f" + b{power}*X1**{power}" for power in range(1, 8))
    result = calls(
        "TD_LINEAR_REGR",
        calls.series(y=np.polyval(np.ones(8), x), x=x),
        f"FORMULA('{formula}'), ALGORITHM(QR), WEIGHTS(0)",
    )
    result.expect(1e-4, coeff_value=np.ones(8))
    for scale in (1e-200, 1e200):
        series = calls.series(y=scale * (3 + 2 * x), x=scale * x)
        result = calls("TD_LINEAR_REGR", series, "FORMULA('Y = a + b*X1'), ALGORITHM(QR), WEIGHTS(0)")
        np.testing.assert_allclose(result["coeff_value"], [3 * scale, 2], rtol=1e-12)


def test_regression_on_awkward_input(calls):
    x, y = noise((2, 30))
    collinear = calls.series(y=y, a=x, b=3 * x + 1)
    calls.expect_failure("collinear", "TD_MULTIVAR_REGR", collinear, PLANE)
    fit = sm.OLS(y, np.column_stack([np.ones(30), x, 3 * x + 1])).fit()
    calls("TD_MULTIVAR_REGR", collinear, PLANE.replace("QR", "PSI") + ", COEFF_STATS(1)").expect(
        coeff_value=fit.params, std_error=fit.bse
    )
    line = "FORMULA('Y = a + b*X1'), ALGORITHM(QR), COEFF_STATS(1), WEIGHTS"
    fit = sm.OLS(y[2:], sm.add_constant(x[2:])).fit()
    result = calls("TD_LINEAR_REGR", calls.series(y=[None, *y[1:].tolist()], x=x, w=[1, 0] + [1] * 28), f"{line}(1)")
    result.expect(coeff_value=fit.params, std_error=fit.bse)
    calls("TD_LINEAR_REGR", calls.series(y=[1, 3], x=[0, 1]), f"{line}(0)").expect(
        coeff_value=[1, 2], std_error=[None, None]
    )
    calls.expect_failure("negative weight", "TD_LINEAR_REGR", calls.series(y=y, x=x, w=x), f"{line}(1)")
    calls.expect_failure("term of b", "TD_LINEAR_REGR", calls.series(y=y, x=x), f"{line}(0)".replace("X1", "LN(X1)"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [("Y = a + X1", "start with a coefficient"), ("Y = a + A*X1", "only once"), ("Y = a*EXP(a*X1)", "only once")],
)
def test_a_model_must_be_linear_in_its_coefficients(calls, formula, message):
    with pytest.raises(psycopg.errors.SyntaxError, match=message):
        calls("TD_LINEAR_REGR", calls.series(y=[1], x=[1]), f"FORMULA('{formula}'), ALGORITHM(QR), WEIGHTS(0)")


def test_durbin_watson(calls, plane):
    _, name, fit = plane
    result = calls("TD_DURBIN_WATSON", art(name), f"METHOD(DW_FORMULA), {LEVEL}")
    result.expect(explanatory_count=2, constant=1, dw_value=durbin_watson(fit.resid), null_hypoth="REJECT")
    result = calls("TD_DURBIN_WATSON", art(name), f"METHOD(ACR_LAG1), {LEVEL}")
    result.expect(dw_value=2 * (1 - stattools.acf(fit.resid, nlags=1)[1]))


# From the tables of Savin and White (1977), which give three decimals.
@pytest.mark.parametrize(
    ("size", "regressors", "level", "lower", "upper"),
    [
        (6, 1, 0.05, 0.610, 1.400),
        (15, 1, 0.05, 1.077, 1.361),
        (20, 3, 0.05, 0.998, 1.676),
        (50, 2, 0.01, 1.285, 1.446),
        (100, 5, 0.05, 1.571, 1.780),
        (150, 1, 0.01, 1.611, 1.637),
        (200, 1, 0.05, 1.758, 1.779),
    ],
)
def test_durbin_watson_bounds(calls, size, regressors, level, lower, upper):
    parameters = (
        f"EXPLANATORY_COUNT({regressors}), INCLUDE_CONSTANT(1), METHOD(DW_FORMULA), SIGNIFICANCE_LEVEL({level})"
    )
    calls("TD_DURBIN_WATSON", calls.series(e=noise(size)), parameters).expect(1e-3, dl_value=lower, du_value=upper)


def test_breusch_godfrey(calls, plane):
    _, name, fit = plane
    statistic, p_value, *_ = diagnostic.acorr_breusch_godfrey(fit, 4)
    _, a, b = fit.model.exog.T
    for source in (art(name), calls.series(e=fit.resid, a=a, b=b), calls.series(a=a, b=b, residual=fit.resid)):
        result = calls("TD_BREUSCH_GODFREY", source, "EXPLANATORY_COUNT(3), RESIDUAL_MAXLAGS(4)")
        result.expect(row_i=1, bg_value=statistic, p_value=p_value, critical_value=stats.chi2.isf(0.05, 4))
        result.expect(null_hypothesis=verdict(p_value))


@pytest.mark.parametrize("studentize", [0, 1])
def test_breusch_pagan(calls, plane, studentize):
    _, name, fit = plane
    _, a, b = fit.model.exog.T
    statistic, p_value, *_ = diagnostic.het_breuschpagan(fit.resid, fit.model.exog, robust=studentize)
    for source in (art(name), calls.series(a=a, b=b, e=fit.resid)):
        result = calls("TD_BREUSCH_PAGAN_GODFREY", source, f"STUDENTIZE({studentize})")
        result.expect(
            bpg_value=statistic, p_value=p_value, degrees_freedom=2, rss_orig=fit.ssr, mle_variance=fit.ssr / 120
        )
    statistic, *_ = diagnostic.het_breuschpagan(fit.resid, sm.add_constant(a**2), robust=studentize)
    result = calls("TD_BREUSCH_PAGAN_GODFREY", art(name), f"STUDENTIZE({studentize}), FORMULA('Y = a + b*X1**2')")
    result.expect(bpg_value=statistic, degrees_freedom=1)


def test_white(calls, plane):
    _, name, fit = plane
    statistic, p_value, *_ = diagnostic.het_white(fit.resid, fit.model.exog)
    calls("TD_WHITES_GENERAL", art(name), LEVEL).expect(wg_value=statistic, p_value=p_value, degrees_freedom=5)
    a, dummy = fit.model.exog[:, 1], np.arange(120.0) % 2
    auxiliary = sm.OLS(fit.resid**2, sm.add_constant(np.column_stack([a, dummy, a * a, a * dummy]))).fit()
    result = calls("TD_WHITES_GENERAL", calls.series(e=fit.resid, a=1e6 + a, b=dummy), f"VARIABLES_COUNT(2), {LEVEL}")
    result.expect(wg_value=120 * auxiliary.rsquared, aux_rss=auxiliary.ssr, degrees_freedom=4)


@pytest.mark.parametrize(
    ("parameters", "split", "drop"), [("OMIT(20)", 50, 20), ("OMIT(0.25), START_IDX(0.5)", 60, 30)]
)
def test_goldfeld_quandt(calls, plane, parameters, split, drop):
    series, _, fit = plane
    statistic, *_ = diagnostic.het_goldfeldquandt(fit.model.endog, fit.model.exog, split=split, drop=drop)
    ratio = stats.f(120 - split - drop - 3, split - 3)
    above, below = ratio.sf(statistic), ratio.cdf(statistic)
    for test, p_value, low, high in [
        ("GREATER", above, None, ratio.isf(0.05)),
        ("LESS", below, ratio.ppf(0.05), None),
        ("TWOSIDED", 2 * min(above, below), ratio.ppf(0.025), ratio.isf(0.025)),
    ]:
        result = calls("TD_GOLDFELD_QUANDT", series, f"{parameters}, {LEVEL}, TEST({test})")
        result.expect(gq_statistic=statistic, gq_pvalue=p_value, f_critical_value_low=low, f_critical_value_hi=high)
        assert result["null_hypothesis"][0].startswith(verdict(p_value))


def test_portmanteau(calls):
    values = autoregressive(200, memory=0.1)
    plain = diagnostic.acorr_ljungbox(values, [10], boxpierce=True).iloc[0]
    weights = 200 * 202 / (200 - np.arange(1, 11))
    expected = {
        "TEST(BP)": plain.bp_stat,
        "TEST(LB)": plain.lb_stat,
        "TEST(LM)": plain.bp_stat + 10 * 11 / 400,
        "TEST(ML)": diagnostic.acorr_ljungbox(values**2, [10]).iloc[0].lb_stat,
        "TEST(MQ)": weights @ stattools.pacf(values, 10, "ldb")[1:] ** 2,
        "TEST(MQ), PACF_METHOD(OLS)": weights @ stattools.pacf(values, 10, "ols")[1:] ** 2,
    }
    # A model that cannot fit its first points leaves nulls there.
    series = calls.series(e=[None, None, *values.tolist()])
    for test, statistic in expected.items():
        result = calls("TD_PORTMAN", series, f"{test}, MAXLAG(10), DEGREES_FREEDOM(2), {LEVEL}")
        result.expect(num_samples=200, degrees_freedom=8, portman_value=statistic, p_value=stats.chi2.sf(statistic, 8))


@pytest.mark.parametrize(("size", "memory"), [(128, 0), (101, 0.7)])
def test_cumulative_periodogram(calls, size, memory):
    values = autoregressive(size, memory=memory)
    bins = np.fft.rfft(values)[1:] * 2 / size
    shares, line = np.cumsum(abs(bins) ** 2) / np.sum(abs(bins) ** 2), 2 * np.arange(1, len(bins) + 1) / size
    distance, root = abs(shares - line).max(), len(bins) ** 0.5
    name = calls.store("TD_CUMUL_PERIODOGRAM", calls.series(e=values), LEVEL)
    result = calls.layer(name, "ARTPRIMARY")
    result.expect(bartlett_test_stats=distance, p_value=stats.kstwobign.sf(root * distance))
    assert result["test_result"][0].startswith("REJECT" if memory else "ACCEPT")
    result = calls.layer(name, "ARTCPDATA")
    result.expect(alpha_k=bins.real, beta_k=-bins.imag, g_k=shares, middle_signif_line=line)
    result.expect(1e-5, upper_signif_band=line + stats.kstwobign.isf(0.05) / root)


def test_periodicities(calls):
    time = np.arange(120)
    values = noise(120) + np.sin(2 * np.pi * time / 12)
    waves = [np.column_stack([np.cos(2 * np.pi * time / p), np.sin(2 * np.pi * time / p)]) for p in (12, 120 / 17)]
    fits = [sm.OLS(values, sm.add_constant(wave)).fit() for wave in [*waves, (-1.0) ** time]]
    result = calls("TD_SIGNIF_PERIODICITIES", calls.series(e=values), f"PERIODICITIES(12, 7, 2), {LEVEL}")
    result.expect(
        periodicity=[12, 120 / 17, 2], rho=[fit.rsquared for fit in fits], fstat_calc=[fit.fvalue for fit in fits]
    )
    result.expect(p_value=[fit.f_pvalue for fit in fits], gammak_square=[np.sum(fit.params[1:] ** 2) for fit in fits])


def test_residual_mean(calls):
    values = 0.3 + noise(40)
    statistic, p_value = stats.ttest_1samp(values, 0)
    result = calls("TD_SIGNIF_RESIDMEAN", calls.series(e=values), LEVEL)
    result.expect(
        resid_variance=values.var(ddof=1), tstat_calc=statistic, p_value=p_value, null_hypoth=verdict(p_value)
    )
    result.expect(1e-7, tstat_critical=stats.t.isf(0.025, 39))


def test_fit_metrics_and_selection_criteria(calls, plane):
    _, name, fit = plane
    actual, error, mse = fit.model.endog, fit.resid, fit.ssr / 120
    result = calls("TD_FITMETRICS", art(name, "ARTFITRESIDUALS"), f"FSTAT(1), {LEVEL}")
    result.expect(var_count=3, r_square=fit.rsquared, r_adj_square=fit.rsquared_adj, std_error=(fit.ssr / 118) ** 0.5)
    result.expect(
        mae=abs(error).mean(), mse=mse, mpe=100 * np.mean(error / actual), mape=100 * np.mean(abs(error / actual))
    )
    result.expect(
        fstat_calc=fit.fvalue, p_value=fit.f_pvalue, f_critical=stats.f.isf(0.05, 2, 117), null_hypoth="REJECT"
    )
    worse_than_the_mean = calls.series(actual=[0, 2, 4], fitted=[4, 2, 0], error=[-4, 0, 4])
    calls("TD_FITMETRICS", worse_than_the_mean, "VAR_COUNT(2)").expect(r_square=-3, mape=None, fstat_calc=None)
    aic, sbic, hqic = np.log(mse) + np.array([2, np.log(120), 2 * np.log(np.log(120))]) * 3 / 120
    calls("TD_SELECTION_CRITERIA", art(name), "CONSTANT(1)").expect(
        aic=aic, sbic=sbic, hqic=hqic, mlr=-60 * aic, mse=mse
    )
    result = calls("TD_SELECTION_CRITERIA", art(name), "USE_LIKELIHOOD(1)")
    result.expect(mlr=fit.llf, aic=fit.aic + 2, sbic=fit.bic + np.log(120))


def test_an_arima_tells_its_own_counts_and_likelihood(calls):
    values = autoregressive(200)
    parameters = "NONSEASONAL(MODEL_ORDER(2, 0, 1)), CONSTANT(1), ALGORITHM(MLE), RESIDUALS(1)"
    name = calls.store("TD_ARIMAESTIMATE", calls.series(v=values), parameters)
    *arma, mean = calls.layer(name, "ARTPRIMARY")["coeff_value"]
    likelihood = sm.tsa.SARIMAX(values - mean, order=(2, 0, 1), concentrate_scale=True).loglike(arma)
    calls("TD_SELECTION_CRITERIA", art(name), "USE_LIKELIHOOD(1)").expect(
        1e-7, var_count=4, mlr=likelihood, aic=10 - 2 * likelihood
    )
    expected = diagnostic.acorr_ljungbox(calls.layer(name, "ARTFITRESIDUALS")["residual"], [10], model_df=3)
    calls("TD_PORTMAN", art(name), f"MAXLAG(10), TEST(LB), {LEVEL}").expect(
        degrees_freedom=7, p_value=expected.lb_pvalue
    )
    calls("TD_DURBIN_WATSON", art(name), f"METHOD(DW_FORMULA), {LEVEL}").expect(explanatory_count=3, constant=1)


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        ("TD_ACF", "QSTAT(1), ALPHA(0.05)"),
        ("TD_PACF", "ALGORITHM(OLS)"),
        ("TD_DICKEY_FULLER", "ALGORITHM(NONE)"),
        ("TD_DICKEY_FULLER", "ALGORITHM(SQUARED), MAXLAGS(2)"),
        ("TD_DURBIN_WATSON", f"EXPLANATORY_COUNT(1), METHOD(ACR_LAG1), {LEVEL}"),
        ("TD_BREUSCH_GODFREY", "RESIDUAL_MAXLAGS(2)"),
        ("TD_PORTMAN", f"MAXLAG(3), TEST(LB), {LEVEL}"),
        ("TD_CUMUL_PERIODOGRAM", LEVEL),
        ("TD_SIGNIF_PERIODICITIES", "PERIODICITIES(4)"),
    ],
)
def test_a_series_that_cannot_be_computed_stops_no_other(calls, function, parameters):
    good = noise(20).tolist()
    flawed = [[1], [0.1] * 20, *([*good, flaw, *good] for flaw in (None, float("nan"), float("inf"))), good]
    axes = [list(range(len(values))) for values in [good, *flawed]]
    axes[-1][1] = 0
    ids = [number for number, axis in enumerate(axes) for _ in axis]
    result = calls(function, calls.series(sum(axes, []), id=ids, v=sum(flawed, good)), parameters)
    assert len(calls.warnings) == 1
    failed = [(number, *[None] * (len(result) - 1)) for number in range(1, 7)]
    assert result.rows[-6:] == failed
    assert [row[1:] for row in result.rows[:-6]] == [
        row[1:] for row in calls(function, calls.series(v=good), parameters).rows
    ]


# Each would run for minutes.
@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        ("TD_PACF", "ALGORITHM(OLS), MAXLAGS(2000)"),
        ("TD_PACF", "ALGORITHM(LEVINSON_DURBIN), MAXLAGS(999999)"),
        ("TD_BREUSCH_GODFREY", "RESIDUAL_MAXLAGS(1000)"),
        ("TD_DIFF", "LAG(1), DIFFERENCES(900000), SEASONAL_MULTIPLIER(0)"),
        ("TD_GENSERIES4FORMULA", f"FORMULA('Y = 0{' + SINH(1/X1)' * 4000}')"),
    ],
    ids=lambda text: text[:20],
)
def test_a_timeout_stops_a_long_computation(calls, function, parameters):
    series = """GENSERIES_SPEC(INSTANCE_NAMES('{"id": 1}'), DT(INTEGER), GEN_PAYLOAD(1, 1, 1000000))"""
    with pytest.raises(psycopg.errors.QueryCanceled), calls.connection.transaction():
        calls.connection.execute("SET LOCAL statement_timeout = '200ms'")
        calls(function, series, parameters)


def test_a_named_art_must_have_the_shape_that_the_function_takes(calls):
    divisors = calls.matrix(v=np.array([[1.0, 2, 3, 4], [5, 6, 0, 8]]))
    matrix = art(calls.store("TD_BINARYMATRIXOP", [divisors, divisors], "MATHOP(DIV)"))
    for call in [("TD_DICKEY_FULLER", matrix, "ALGORITHM(NONE)"), ("TD_IDWT", matrix, "WAVELET('haar')")]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="must be a series, not a matrix"):
            calls(*call)


def test_a_named_art_must_have_the_content_that_the_function_takes(calls):
    bins = art(calls.store("TD_DFFT", calls.series(v=noise(32))))
    for call in [("TD_PACF", bins, "ALGORITHM(OLS)"), ("TD_IDWT", bins, "WAVELET('haar')")]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="CONTENT must be .*, not COMPLEX"):
            calls(*call)


def test_other_layers_are_read_only_by_the_identifiers_of_the_art(calls):
    name = calls.store("TD_ACF", calls.series(id=[1] * 25 + [2] * 100, v=noise(125)), "MAXLAGS(3)")

    def partial(identifiers):
        rest = "ROW_AXIS(SEQUENCE(row_i)), PAYLOAD(FIELDS(out_v), CONTENT(REAL))"
        spec = f"SERIES_SPEC(TABLE_NAME({name}), {identifiers}{rest}) WHERE id = 2"
        return calls("TD_PACF", spec, "ALGORITHM(LEVINSON_DURBIN), INPUT_TYPE(ACF), ALPHA(0.05)")

    partial("SERIES_ID(id), ").expect(conf_off_out_v=[stats.norm.ppf(0.975) / 10] * 4)
    for identifiers in ("", "SERIES_ID(id, out_v), "):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="must list the identifiers"):
            partial(identifiers)
