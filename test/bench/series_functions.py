"""Series functions on many series beside NumPy and SciPy; and on one long series, how they scale and how they stop.

With arguments, only the one-pass functions, on series of those lengths: `series_functions.py 8 50`.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import psycopg
import scipy.fft
import scipy.ndimage
from harness import Connection, afl, database, milliseconds, once, optional_module, report, steadily, store
from psycopg import sql
from scipy.signal import lfilter

Grid = npt.NDArray[np.float64]

SIDE = 4096
LAGS = 40
LONG = 10_000_000
POINTS = 4_000_000
LENGTHS = [8, 16, 50, 200, POINTS // 2]
LEVEL = "SIGNIFICANCE_LEVEL(0.05)"
# The function, its fields and its parameters.
LONG_CALLS = [
    ("TD_RESAMPLE", "v", "SEQUENCE(START_VALUE(0), DURATION(1.5)), INTERPOLATE(SPLINE)"),
    ("TD_GENSERIES4FORMULA", "v, w", "FORMULA('Y = SIN(X1) * X2**2')"),
    ("TD_IQR", "v", "STAT_METRICS(0)"),
    ("TD_ACF", "v", "MAXLAGS(100000), QSTAT(1)"),
    ("TD_PACF", "v", "ALGORITHM(OLS), MAXLAGS(20)"),
    ("TD_DIFF", "v", "LAG(12), DIFFERENCES(2), SEASONAL_MULTIPLIER(1)"),
    ("TD_UNDIFF", "v", "LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0), INITIAL_VALUES(0)"),
    ("TD_POWERTRANSFORM", "w", "BACK_TRANSFORM(0), P(0), B(0), LAMBDA(0.3)"),
    ("TD_SEASONALNORMALIZE", "v", "SEASON_CYCLE(DURATION(24)), SEASON_INFO(3)"),
    ("TD_SMOOTHMA", "v", "MA(MEAN), WINDOW(10000)"),
    ("TD_SMOOTHMA", "v", "MA(MEDIAN), WINDOW(10001)"),
    ("TD_LINEAR_REGR", "v, w", "FORMULA('Y = a + b*X1 + c*LN(X1)'), ALGORITHM(QR), WEIGHTS(0)"),
    ("TD_DICKEY_FULLER", "v", "ALGORITHM(DRIFTNTREND), MAXLAGS(12)"),
    ("TD_DURBIN_WATSON", "v", f"EXPLANATORY_COUNT(1), METHOD(DW_FORMULA), {LEVEL}"),
    ("TD_BREUSCH_GODFREY", "v, w", "RESIDUAL_MAXLAGS(4)"),
    ("TD_BREUSCH_PAGAN_GODFREY", "w, v", LEVEL),
    ("TD_WHITES_GENERAL", "v, w", LEVEL),
    ("TD_GOLDFELD_QUANDT", "v, w", f"OMIT(0.2), {LEVEL}"),
    ("TD_PORTMAN", "v", f"MAXLAG(40), TEST(LB), {LEVEL}"),
    ("TD_CUMUL_PERIODOGRAM", "v", LEVEL),
    ("TD_SINFO", "v", ""),
    ("TD_INPUTVALIDATOR", "v", "FAILURE_MODE(FUNC_ALL), VALIDATE_PAYLOAD(1)"),
]


def call(db: Connection, result: str, tables: str, function: str, fields: str, parameters: str) -> Callable[[], object]:
    content = "MULTIVAR_REAL" if "," in fields else "REAL"
    points = f"SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), INTERVAL(1), PAYLOAD(FIELDS({fields}), CONTENT({content}))"
    parts = [f"SERIES_SPEC(TABLE_NAME({table}), {points})" for table in tables.split()]
    parts += ["INPUT_FMT(INPUT_MODE(MATCH))"] if len(parts) > 1 else []
    parts += [f"FUNC_PARAMS({parameters})"] if parameters else []
    statement = f"EXECUTE FUNCTION {function}({', '.join(parts)})"
    query = sql.SQL("SELECT {} FROM uaf({})").format(sql.SQL(result), statement)
    return lambda: db.execute(query).fetchall()


def many_series(db: Connection) -> None:
    grid = np.random.default_rng(0).normal(size=(SIDE, SIDE))
    store(db, "grid", grid)

    def autocorrelation() -> object:
        length = scipy.fft.next_fast_len(SIDE + LAGS, True)
        bins = scipy.fft.rfft(grid - grid.mean(1, keepdims=True), length, workers=-1)
        sums = scipy.fft.irfft(bins * bins.conj(), workers=-1)[:, : LAGS + 1]
        return sums / sums[:, :1]

    def dickey_fuller() -> object:
        level, step = grid[:, :-1], np.diff(grid)
        pairs = (level, level), (level, step), (step, step)
        levels, products, steps = (np.einsum("ij,ij->i", left, right) for left, right in pairs)
        return products / np.sqrt((steps * levels - products**2) / (SIDE - 2))

    ours = call(db, "var_samp(out_v)", "grid", "TD_ACF", "v", f"MAXLAGS({LAGS})")
    report("TD_ACF, 4,096 series of 4,096", milliseconds(ours), "SciPy", milliseconds(autocorrelation))
    ours = call(db, "var_samp(t_stat)", "grid", "TD_DICKEY_FULLER", "v", "ALGORITHM(NONE)")
    report("TD_DICKEY_FULLER, 4,096 series of 4,096", milliseconds(ours), "NumPy", milliseconds(dickey_fuller))


def one_pass_jobs(grid: Grid, other: Grid) -> list[tuple[str, str, str, Callable[[], object]]]:
    """For each function, its parameters, the column that is summed, and the peer."""
    count, size = grid.shape
    window = 11 if size > 20 else 3
    cycle = next(length for length in (20, 10, 4, 2, 1) if size % length == 0 and size > length)
    lag = "LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)"
    ahead, numbagg = "FORECAST_PERIODS(7), ", optional_module("numbagg")

    def moving_mean() -> object:
        means = numbagg.move_mean(grid, window=window) if numbagg else scipy.ndimage.uniform_filter1d(grid, window)
        return means[:, window - 1 :].sum()

    def resampled() -> object:
        knots, places = np.arange(size, dtype=float), np.arange(0, size - 1, 1.5)
        if size > count:
            return sum(np.interp(places, knots, values).sum() for values in grid)
        left = places.astype(int)
        before = grid.take(left, 1)
        return (before + (grid.take(left + 1, 1) - before) * (places - left)).sum()

    def durbin_watson() -> object:
        squares, products = np.einsum("ij,ij->i", grid, grid), np.einsum("ij,ij->i", grid[:, 1:], grid[:, :-1])
        return 2 - (2 * products + grid[:, 0] ** 2 + grid[:, -1] ** 2) / squares

    def seasonal_scores() -> object:
        cycles = grid.reshape(count, -1, cycle)
        offsets = cycles - cycles.mean(1, keepdims=True)
        offsets /= np.sqrt(np.einsum("ijk,ijk->ik", offsets, offsets) / (size // cycle - 1))[:, None]
        return offsets.sum()

    def outliers() -> object:
        lower, upper = np.quantile(grid, [0.25, 0.75], axis=1, keepdims=True)
        return np.count_nonzero((grid < lower - 1.5 * (upper - lower)) | (grid > upper + 1.5 * (upper - lower)))

    return [
        ("TD_DIFF", lag, "out_v", lambda: np.diff(grid).sum()),
        ("TD_UNDIFF", lag + ", INITIAL_VALUES(0)", "out_v", lambda: grid.cumsum(1).sum()),
        ("TD_SMOOTHMA", f"MA(MEAN), WINDOW({window})", "v", moving_mean),
        ("TD_MAMEAN", ahead + f"ALGORITHM(MA), K_ORDER({window})", "forecast_value", moving_mean),
        ("TD_SIMPLEEXP", ahead + "ALPHA(0.3)", "forecast_value", lambda: lfilter([0.3], [1, -0.7], grid).sum()),
        ("TD_GENSERIES4FORMULA", "FORMULA('Y = X1 * X1 + 1')", "magnitude", lambda: (grid * grid + 1).sum()),
        ("TD_LINESPEC", "", "spectral_density_v", lambda: (abs(scipy.fft.rfft(grid, workers=-1)) ** 2).sum()),
        (
            "TD_POWERTRANSFORM",
            "BACK_TRANSFORM(0), P(0), B(0), LAMBDA(0.3)",
            "magnitude_v",
            lambda: ((grid**0.3 - 1) / 0.3).sum(),
        ),
        ("TD_RESAMPLE", "SEQUENCE(START_VALUE(0), DURATION(1.5)), INTERPOLATE(LINEAR)", "v", resampled),
        ("TD_DURBIN_WATSON", f"EXPLANATORY_COUNT(1), METHOD(DW_FORMULA), {LEVEL}", "dw_value", durbin_watson),
        ("TD_SEASONALNORMALIZE", f"SEASON_CYCLE(DURATION({cycle}))", "v", seasonal_scores),
        ("TD_IQR", "", "v_anomaly", outliers),
        ("TD_SINFO", "", "rms_mag_v", lambda: (grid.min(1), grid.max(1), grid.mean(1), (grid * grid).mean(1))),
        ("TD_BINARYSERIESOP", "MATHOP(MUL)", "out_v", lambda: (grid * other).sum()),
    ]


def one_pass_functions(db: Connection, size: int) -> None:
    grid, table = np.random.default_rng(0).normal(10, 1, (POINTS // size, size)), f"of{size}"
    store(db, table, grid)
    store(db, f"other_{table}", other := grid + 1)
    for function, parameters, column, peer in one_pass_jobs(grid, other):
        tables = f"{table} other_{table}" if function == "TD_BINARYSERIESOP" else table
        ours = steadily(call(db, f"sum({column})", tables, function, "v", parameters))
        report(f"{function}, {len(grid):,} series of {size:,}", ours, "NumPy, SciPy or numbagg", steadily(peer))
    for name in (table, f"other_{table}"):
        afl(db, f"remove({name})")


def milliseconds_to_stop(db: Connection, run: Callable[[], object], timeout: int) -> float:
    db.execute(f"SET statement_timeout = {timeout}")
    start = time.perf_counter()
    try:
        run()
    except psycopg.errors.QueryCanceled:
        pass
    late = (time.perf_counter() - start) * 1e3 - timeout
    db.execute("RESET statement_timeout")
    return max(late, 0)


def one_long_series(db: Connection) -> None:
    for table, size in (("short", LONG // 10), ("long", LONG)):
        values = f"build(<v:double>[i0=0:0, i1=0:{size - 1}], random() / 1e9 - 1)"
        afl(db, f"store(apply({values}, w, 1 + random() / 1e9), {table})")
        afl(db, f"aggregate({table}, var(v), var(w))")
    print(f"{'One series, in ms':44} {'1 million':>10} {'10 million':>10} {'to stop':>10}")
    for function, fields, parameters in LONG_CALLS:
        short, long = (call(db, "count(*)", table, function, fields, parameters) for table in ("short", "long"))
        short_time, long_time = once(short), once(long)
        late = max(milliseconds_to_stop(db, long, 1 + int(long_time * share)) for share in (0.2, 0.4, 0.7))
        print(f"{function + ' ' + parameters:44.44} {short_time:10.0f} {long_time:10.0f} {late:10.0f}", flush=True)


def main() -> None:
    lengths = [int(length) for length in sys.argv[1:]]
    with database() as db:
        for size in lengths or LENGTHS:
            one_pass_functions(db, size)
        if not lengths:
            many_series(db)
            one_long_series(db)


if __name__ == "__main__":
    main()
