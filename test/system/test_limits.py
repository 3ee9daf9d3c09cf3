"""Input just past the limits of docs/limits.md is refused, under a cap on memory and time."""

import io
import re
import struct
import zlib

import netCDF4
import numpy as np
import psycopg
import pytest
from connections import backend_status, database_with_extension

MOST_RESIDENT_KILOBYTES = 600 * 1024
LAST = 2**62 - 1
ONE = "build(<v:double>[i=0:0], 1)"


def listing(template, count, between=", "):
    return between.join(template.format(n=n) for n in range(count))


def nested(opening, middle, closing, depth):
    return opening * depth + middle + closing * depth


def tree(leaf, operator, depth):
    """An expression with 2**depth leaves that hardly nests."""
    return leaf if depth == 0 else "({0}{1}{0})".format(tree(leaf, operator, depth - 1), operator)


def afl(statement, *files):
    return f"SELECT afl_exec(%s::text{', %b' * len(files)})", [statement, *files]


def value(expression):
    return afl(f"apply({ONE}, w, {expression})")


def export(dimensions, form):
    return "SELECT afl_export(%s::text, %s::text)", [f"build(<v:double>[{dimensions}], 1)", form]


def spec(table="points", identifiers="id", fields="v", more=""):
    content = "MULTIVAR_REAL" if "," in fields else "REAL"
    return f"""SERIES_SPEC(TABLE_NAME({table}), SERIES_ID({identifiers}), ROW_AXIS(SEQUENCE(t)),
                           PAYLOAD(FIELDS({fields}), CONTENT({content})){more})"""


def uaf(statement):
    return "SELECT uaf_exec(%s::text)", [statement]


def series(function, parameters, source=None):
    return uaf(f"EXECUTE FUNCTION {function}({source or spec()}, FUNC_PARAMS({parameters}))")


def formula(text):
    return series("TD_GENSERIES4FORMULA", f"FORMULA('Y = {text}')")


def arima(order, function="TD_ARIMAESTIMATE", source=None):
    return series(function, f"{order}, CONSTANT(0), ALGORITHM(MLE)", source)


def plot(parameters, source=None):
    return series("TD_PLOT", parameters, source)


def condition(text):
    return "SELECT scidb.count_where('points', %s::text)", [text]


def materialize(attribute, text, source="points"):
    return f"SELECT scidb.materialize(%s::text, path => 'made', \"{attribute}\" => %s::text)", [source, text]


def query(text, *parameters):
    return text, parameters


def png_header(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(width + 1)))


def npy_of_rank(rank):
    file = io.BytesIO()
    np.lib.format.write_array_header_2_0(file, {"descr": "<f8", "fortran_order": False, "shape": (1,) * rank})
    return file.getvalue() + bytes(8)


def netcdf_with_fills(count):
    file = netCDF4.Dataset("fills.nc", "w", memory=1)
    file.createDimension("x", 1)
    file.createVariable("v", "f8", ["x"]).setncattr("missing_value", np.arange(count, dtype="f8"))
    return bytes(file.close())


FIELDS = listing("c{n}", 1501).split(", ")
PICTURE = "SELECT * FROM TD_IMAGE2MATRIX(ON (SELECT 1 AS id, {} AS image)) AS t"
GRID = "MATRIX_SPEC(TABLE_NAME({}), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
COLUMN, ROW = (GRID.format(f"(SELECT generate_series(1, 65536) {a}, 0 {b}, 1 v)") for a, b in ("yx", "xy"))
GENERATED = """GENSERIES_SPEC(INSTANCE_NAMES('{"id": 1}'), DT(INTEGER), GEN_PAYLOAD(1, 1, 1000000001))"""
SHAPES = f"""(SELECT 1 AS id, 1 AS t, '{nested("GEOMETRYCOLLECTION(", "POINT(0 0)", ")", 34)}' AS v)"""
FORECAST = "FORECAST_PERIODS(1)"

# These fail one series alone, with a warning.
ONLY_WARN = {"resampled points", "gap before a forecast"}
# A statement with its parameters, and what its error must say.
PAST_A_LIMIT = {
    "dimensions": (afl(f"build(<v:double>[{listing('d{n}=0:0', 101)}], 1)"), "100 dimensions"),
    "attributes": (afl(f"create array a <{listing('a{n}:bool', 1501)}>[i=0:0]"), "1500 attributes"),
    "name": (afl(f"create array a <{'v' * 64}:bool>[i=0:0]"), "63 bytes"),
    "coordinate": (afl(f"build(<v:double>[i={LAST}:{LAST + 1}], 1)"), str(LAST)),
    "computed cells": (afl("sum(build(<v:double>[x=1:1000000, y=1:1000000], 1))"), "cannot visit"),
    "brackets": (value(nested("(", "1", ")", 201)), "200 deep"),
    "chain": (value("v" + "+v" * 1001), "1000 operations"),
    "parts of a statement": (afl(f"project({ONE}{',v' * 500_001})"), "500000 parts"),
    "parts of an expression": (value(tree("v", "+", 15)), "50000 parts"),
    "computed string": (value("'a' * (67108864 + int64(v))"), "67108864 bytes"),
    "labels": (afl("relabel(build(<v:double>[i=0:100000000], 1), i, i)"), "100000000"),
    "labels of a dimension": (afl(f"xgrid(relabel({ONE}, i, 0.5), {2**32})"), "too many labels"),
    "quantiles": (afl(f"quantile({ONE}, 1000001)"), "1000000"),
    "reshape": (
        afl(f"reshape(build(<v:double>[{listing(f'd{{n}}=1:{2**61}', 3)}], 1), <v:double>[i=0:9])"),
        "2^126",
    ),
    "dense product": (
        afl("multiply(build(<v:double>[x=1:1, y=1:100000000000], 1), build(<v:double>[y=1:100000000000, z=1:1], 1))"),
        "dense product",
    ),
    "decomposition": (afl("inverse(build(<v:double>[x=1:65536, y=1:65536], 1))"), "too large to decompose"),
    "module": (query("SELECT afl_exec('load_module($1)', repeat(' ', 16777217)::bytea)"), "16777216 bytes"),
    "macros": (
        afl(f"load_module($1); apply({ONE}, w, {nested('twice(', 'v', ')', 30)})", b"twice(x) = x + x;"),
        "macros are expanded",
    ),
    "statements in strings": (afl("load_module($1); again()", b"again() = show('again()');"), "3 deep"),
    "scidb_array": (query("SELECT afl_array('build(<v:double>[i=1:20000000], 1)') IS NULL"), "too large"),
    "properties": (
        query("SELECT %s::text::scidb_array", "<v:bool>[i=0:0] " + listing("property(array,0,'{n}','')", 65537, " ")),
        "fewer properties",
    ),
    "PostgreSQL's dimensions": (
        query("SELECT afl_array(%s::text)::float8[]", f"build(<v:double>[{listing('d{n}=0:0', 7)}], 1)"),
        "6 dimensions",
    ),
    "PostgreSQL's elements": (query("SELECT '<v:double>[i=1:200000000] [(1)]'::scidb_array::float8[]"), "elements"),
    "record": (
        query(
            "SELECT afl_exec('input(<v:string>[i=0:*], $1, -2, ''tsv'')', string_agg(repeat('x', 1 << 20)::bytea, ''))"
            " FROM generate_series(1, 129)"
        ),
        "128 MB",
    ),
    "columns of a file": (afl("read_csv($1)", b"1," * 1500 + b"1\n"), "1500 columns"),
    "attributes of aio_input": (afl("aio_input($1, num_attributes: 1500)", b""), "below 1500"),
    "repeats": (afl("build(<v:double>[i=0:*], '[(1)*100000001]', true)"), "100000000 times"),
    "npy header": (afl("read_npy($1)", npy_of_rank(400_000)), "1 MB"),
    "fill values": (afl("read_netcdf($1)", netcdf_with_fills(65)), "64 fill values"),
    "export": (export("i=1:200000000", "npy"), "limit is 1 GB"),
    "side of a PNG": (export("y=0:0, x=0:1000000", "png"), "1000000 pixels"),
    "tokens": (uaf("SELECT " + "1," * 500_001), "1000000 tokens"),
    "parentheses": (series("TD_DIFF", nested("A(", "1", ")", 101)), "100 deep"),
    "subqueries": (uaf("SELECT * FROM " + nested("(EXECUTE FUNCTION f(", "", "))", 6)), "4 deep"),
    "identifiers": (series("TD_ACF", "MAXLAGS(1)", spec("wide", ", ".join(FIELDS[:65]))), "64 identifiers"),
    "inputs": (plot("PLOTS[(ID(1))]", ", ".join([spec()] * 1025)), "1024"),
    "generated points": (series("TD_GENSERIES4FORMULA", "FORMULA('Y = X1')", GENERATED), "1000000000"),
    "points of a result": (
        uaf(f"EXECUTE FUNCTION TD_MATRIXMULTIPLY({COLUMN}, {ROW}, INPUT_FMT(INPUT_MODE(ONE2ONE)))"),
        f"{2**32} rows is too large",
    ),
    "columns of a result": (series("TD_IQR", "STAT_METRICS(0)", spec("wide", fields=", ".join(FIELDS[:800]))), "1500"),
    "columns of a layer": (
        series("INTO ART(made) TD_IQR", "STAT_METRICS(0)", spec("wide", fields=", ".join(FIELDS[:300]))),
        "500",
    ),
    "length of a formula": (formula("1" + " " * 64_000), "64000 characters"),
    "nesting of a formula": (formula(nested("(", "1", ")", 201)), "200 deep"),
    "terms of a model": (
        series(
            "TD_MULTIVAR_REGR",
            f"FORMULA('Y = {listing('b{n}*X1', 1001, '+')}'), ALGORITHM(QR), WEIGHTS(0)",
            spec(fields="v, t"),
        ),
        "1000 terms",
    ),
    "resampled points": (
        series("TD_RESAMPLE", "SEQUENCE(START_VALUE(0), DURATION(1e-9)), INTERPOLATE(LINEAR)"),
        "1000000000",
    ),
    "seasons": (
        series("TD_SEASONALNORMALIZE", "SEASON_CYCLE(DURATION(1000001))", spec(more=", INTERVAL(1)")),
        "1000000",
    ),
    "lags of Dickey and Fuller": (series("TD_DICKEY_FULLER", "ALGORITHM(NONE), MAXLAGS(101)"), "100"),
    "lags of Breusch and Godfrey": (
        series("TD_BREUSCH_GODFREY", "RESIDUAL_MAXLAGS(1001)", spec(fields="v, t")),
        "1000",
    ),
    "regressors of White": (
        series("TD_WHITES_GENERAL", "SIGNIFICANCE_LEVEL(0.05)", spec("wide", fields=", ".join(FIELDS[:42]))),
        "40 regressors",
    ),
    "periods to forecast": (series("AUTO_FORECAST", "FORECAST_PERIODS(32001)"), "32000"),
    "gap before a forecast": (series("AUTO_FORECAST", f"{FORECAST}, FORECAST_FROM(40000)"), "32000"),
    "terms of ARIMA": (arima("NONSEASONAL(MODEL_ORDER(101, 0, 0))"), "100"),
    "reach of ARIMA": (arima("NONSEASONAL(MODEL_ORDER(0, 0, 0)), SEASONAL(MODEL_ORDER(3, 0, 0), PERIOD(700))"), "2000"),
    "regressors of ARIMA": (
        arima("NONSEASONAL(MODEL_ORDER(1, 0, 0))", "TD_ARIMAXESTIMATE", spec("wide", fields=", ".join(FIELDS[:12]))),
        "10",
    ),
    "period of the Kalman filter": (series("TD_KALMAN_FORECASTER", f"{FORECAST}, SEASONAL_PERIODS(367)"), "366"),
    "iterations": (arima("NONSEASONAL(MODEL_ORDER(1, 0, 0)), MAX_ITERATIONS(1000001)"), "1000000"),
    "models of a search": (series("TD_AUTOARIMA", "NMODELS(10001)"), "10000"),
    "period of Holt-Winters": (
        series("TD_HOLT_WINTERS_FORECASTER", f"{FORECAST}, MODEL(ADDITIVE), SEASONAL_PERIODS(1000001)"),
        "1000000",
    ),
    "width of a flat forecast": (series("TD_MAMEAN", f"{FORECAST}, ALGORITHM(MA), K_ORDER(32001)"), "32000"),
    "count of periods": (series("AUTO_FORECAST", f"{FORECAST}, PERIOD(2, 4, 6, 8)"), "1 to 3 values"),
    "length of a period": (series("AUTO_FORECAST", f"{FORECAST}, PERIOD(100001)"), "100000"),
    "folds": (series("INTO ART(made) AUTO_FORECAST", f"{FORECAST}, BACKTEST(1001)"), "1000"),
    "bins": (query("SELECT scidb.histogram('points', scidb.regular_bins('v', 0, 1, 1e-7))"), "1000000"),
    "categories": (query("SELECT scidb.histogram('many', scidb.category_bins('i'))"), "1000000"),
    "bins of equal weight": (query("SELECT scidb.distribution('points', 'v', bins => 100001)"), "100000"),
    "bins of a histogram": (
        query("SELECT scidb.histogram('points', b, b) FROM scidb.regular_bins('v', 0, 4000, 1) b"),
        "10000000",
    ),
    "length of a condition": (condition("v" + " " * 2**20), "1048576"),
    "nesting of a condition": (condition(nested("(", "v", ")", 201)), "200 deep"),
    "parts of a condition": (condition(tree("v < t", " or ", 15)), "50000 parts"),
    "parts of a value": (condition("v" + "+v" * 4000), "4000 parts"),
    "bar": (query("SELECT scidb.histogram_bars('points', 'v', width => 1001)"), "1000"),
    "histogram's picture": (query("SELECT scidb.histogram_picture('points', 'v', width => 4097)"), "4096"),
    "segments": (materialize("segmentation", "1", "SELECT generate_series(0, 100000)"), "100000 segments"),
    "columns of a table": (materialize("title", "", "wide"), "1500"),
    "columns of a key": (
        materialize("sort", ", ".join(FIELDS[:101]), f"SELECT {listing('c{n}', 101)} FROM wide"),
        "100",
    ),
    "columns of a group": (materialize("select", f"g_cnt({'id ' * 101};)"), "100 columns"),
    "length of an expression": (materialize("select", "v" + " " * 100_000 + "=1"), "100000 bytes"),
    "nesting of an expression": (materialize("select", nested("(", "1", ")", 251)), "250 deep"),
    "group functions": (materialize("select", listing("g_sum(id;;v+{n})", 101, "+")), "100 group functions"),
    "branches": (materialize("select", f"if({'v=1;1;' * 251}0)"), "250 pairs"),
    "series of a plot": (plot("PLOTS[(ID(1))]", spec("(SELECT generate_series(0, 1024) id, 1 t, 1 v)")), "1024"),
    "side of a figure": (plot("WIDTH(4097), PLOTS[(ID(1))]"), "4096"),
    "pixels of a figure": (plot("WIDTH(4096), HEIGHT(1000), PLOTS[(ID(1))]"), "4000000"),
    "layout": (plot("LAYOUT(33, 1), PLOTS[(ID(1))]"), "32"),
    "tick format": (plot(f"PLOTS[(XFORMAT('{'x' * 100}%.2f'))]"), "100 bytes"),
    "geometry collections": (
        plot("PLOTS[(TYPE('geometry'))]", spec(SHAPES).replace("REAL", "MULTIVAR_ANYTYPE")),
        "32 deep",
    ),
    "pixels of an image": (uaf(PICTURE.format(f"decode('{png_header(2001, 2000).hex()}', 'hex')")), "4000000"),
    "bytes of an image": (uaf(PICTURE.format("repeat('x', 16777217)::bytea")), "16777216"),
    "side of a JPEG": (
        series("TD_MATRIX2IMAGE", "IMAGE('JPG')", GRID.format("(SELECT 0 y, generate_series(0, 65500) x, 1 v)")),
        "65500",
    ),
    "taps": (
        uaf("CALL TD_FILTERFACTORY1D(NULL, 'taps', 1, 'LOWPASS', 'HAMMING', 10000001, NULL, 40, NULL, 500, '')"),
        "10000000",
    ),
    "sinusoids": (series("TD_GENSERIES4SINUSOIDS", f"PERIODICITIES({listing('{n}3', 201)})"), "200"),
    "line of a transform": (afl("fft(build(<v:double>[i=1:100000000], 1))"), "scidb.work_mem"),
    "median": (afl("aggregate(build(<v:double>[i=1:100000000], i), median(v))"), "scidb.work_mem"),
}


@pytest.fixture(scope="module")
def capped():
    with database_with_extension() as db:
        db.execute(f"""
            CREATE TABLE points AS SELECT 1 AS id, t, sin(t) AS v FROM generate_series(0, 29) t;
            CREATE TABLE taps (id int, row_i int, mag float8, description text);
            CREATE VIEW wide AS SELECT id, t, {listing("v AS c{n}", 1501)} FROM points;
            SELECT afl_exec('store(build(<v:bool>[i=0:1000000], true), many)');
            SET scidb.work_mem = '200MB';
            SET statement_timeout = '10s'""")
        yield db
        assert backend_status(db, "VmHWM") < MOST_RESIDENT_KILOBYTES


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(capped, limit):
    (statement, parameters), words = PAST_A_LIMIT[limit]
    said = []

    def listen(warning):
        said.append(f"{warning.message_primary} {warning.message_detail} {warning.message_hint}")

    capped.add_notice_handler(listen)
    try:
        with capped.transaction(force_rollback=True):
            capped.execute(statement, parameters or None)
        assert limit in ONLY_WARN
    except psycopg.Error as error:
        assert limit not in ONLY_WARN
        assert not error.sqlstate.startswith(("XX", "57"))
        listen(error.diag)
    finally:
        capped.remove_notice_handler(listen)
    assert re.search(rf"\b{re.escape(words)}\b", " ".join(said)), said


def test_a_saved_file_past_its_limit_is_refused(capped, folder):
    sparse = f"redimension({ONE}, <v:double>[i=0:200000000000])"
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="1024 GB"):
        capped.execute(*afl(f"save({sparse}, '{folder}/never.npy', -2, 'npy')"))
    assert not list(folder.iterdir())
