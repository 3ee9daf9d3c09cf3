"""A spread array gives the answers of one that lies on one server, and its work goes to the chunks."""

import math
import random
import re

import psycopg
import pytest
import random_queries
from spread import afl, traffic

GRID = """filter(apply(build(<v:double null>[x=-100:499, y=0:599], iif((x + y) % 97 = 0, null, sin(x * 0.37) * y)),
    n, int32((x * 31 + y * 17) % 11), name, 'k' + string(y % 7)), x < 300 or y % 3 = 0)"""
SCATTER = """redimension(apply(build(<v:double>[i=0:149999], i % 1000), x, i * 7919 % 100003, y, i * 104729 % 1000003),
    <v:double>[x=0:*, y=0:*])"""


def same(got, want):
    if isinstance(got, float) and isinstance(want, float):
        return math.isclose(got, want, rel_tol=1e-9, abs_tol=1e-7) or (math.isnan(got) and math.isnan(want))
    return got == want


def assert_alike(db, query):
    """PLACE in a name stands for both `here` and `there`."""
    got, want = (db.execute(query.replace("PLACE", place)).fetchall() for place in ("there", "here"))
    assert len(got) == len(want) > 0, query
    for got_row, want_row in zip(got, want, strict=True):
        assert all(map(same, got_row, want_row)), f"{query}\n{got_row}\n{want_row}"


def plan(db, query, analyze=True):
    lines = db.execute(f"EXPLAIN (ANALYZE {analyze}, COSTS off) {query.replace('PLACE', 'there')}").fetchall()
    return "\n".join(line for (line,) in lines)


def blocks_fetched(db, query):
    return sum(int(count) for count in re.findall(r"blocks fetched: (\d+)", plan(db, query)))


def bytes_moved(db, query):
    before = traffic(db)
    db.execute(query.replace("PLACE", "there"))
    return traffic(db) - before


def size_of(db, array):
    return db.execute("SELECT sum(bytes) FROM scidb.chunks_by_server(%s)", [array]).fetchone()[0]


@pytest.fixture(scope="module")
def twins(fleet):
    with fleet.new_database() as db:
        db.execute("SET jit = off")
        for place in ("here", "there"):
            db.execute("SET scidb.servers = " + ("'a, b, c'" if place == "there" else "''"))
            afl(db, f"store({GRID}, {place})")
            afl(db, f"store(build(<w:float>[x=-100:499, y=0:599], x - y), {place}_too)")
            afl(db, f"store({SCATTER}, {place}_scatter)")
            db.execute(f"UPDATE {place} SET v = 1 WHERE x = 255; DELETE FROM {place} WHERE y = 256 AND x < 9")
        db.execute("RESET scidb.servers")
        yield db


BESIDE_THE_CHUNKS = [
    "between(PLACE, 250, 250, 260, 260)",
    "filter(apply(PLACE, z, sqrt(v * v + 1) + n), z > 595 and regex(name, 'k[12]'))",
    "aggregate(PLACE, count(*), count(v), sum(v), avg(v), var(v), min(n), max(name), approxdc(n), argmax(n, y))",
    "aggregate(apply(PLACE, b, int16(y)), sum(b), avg(b), min(b), max(b))",
    "aggregate(PLACE, stdev(v), slope(v, n), wavg(v, n), argmin(n, x), prod(n), y)",
    "aggregate(filter(PLACE, v > 1e9), count(*), sum(v), max(v))",
    "aggregate(PLACE@1, sum(n), x)",
    "regrid(PLACE, 50, 70, avg(v), count(*))",
    "aggregate(window(PLACE, 5, 3, avg(v) as mean, max(n) as most), sum(mean), sum(most), x)",
    "between(window(PLACE, 2, 1, 0, 3, sum(n), median(v)), 250, 250, 260, 260)",
    "regrid(join(PLACE, PLACE_too), 100, 100, sum(v * w))",
    "aggregate(merge(project(PLACE, v), cast(PLACE_too, <v:double null>[x=-100:499, y=0:599])), sum(v), count(*))",
    "aggregate(cross_join(PLACE as h, aggregate(PLACE, avg(v) as mean, y) as m, h.y, m.y), sum(abs(v - mean)))",
    "aggregate(transpose(thin(PLACE, -99, 3, 1, 5)), sum(n), y)",
    "slice(PLACE, x, 255)",
    "regrid(PLACE_scatter, 20000, 300000, sum(v), count(*))",
    "aggregate(window(PLACE_scatter, 301, 3001, count(*) as near), sum(near))",
]


@pytest.mark.parametrize("statement", BESIDE_THE_CHUNKS)
def test_afl_runs_beside_the_chunks(twins, statement):
    query = f"SELECT * FROM afl($${statement}$$)"
    assert_alike(twins, query)
    assert "beside the chunks" in plan(twins, query, analyze=False)
    assert blocks_fetched(twins, query) == 0


@pytest.mark.parametrize(
    "statement",
    [
        "aggregate(PLACE, median(v))",
        "limit(sort(PLACE, v desc, n), 5)",
        "between(cumulate(PLACE, sum(n), y), 400, 590, 499, 599)",
        "aggregate(window(PLACE, 601, 301, sum(n) as total), sum(total))",
    ],
)
def test_anything_else_fetches_chunks(twins, statement):
    query = f"SELECT * FROM afl($${statement}$$)"
    assert_alike(twins, query)
    assert blocks_fetched(twins, query) > 0


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), sum(v), avg(n), stddev(v), min(v), corr(v, n) FROM PLACE WHERE v < 500 AND name <> 'k1'",
        "SELECT name, n % 3, sum(v * 2), count(DISTINCT n) FROM PLACE WHERE n IN (1, 5, 7) GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT upper(name), max(v) FROM PLACE WHERE name LIKE 'k%' GROUP BY 1 ORDER BY 1",
        "SELECT x / 100, avg(v) FROM PLACE GROUP BY 1 ORDER BY 1",
        "SELECT x, y, v FROM PLACE ORDER BY v DESC NULLS LAST, n LIMIT 7",
        "SELECT * FROM PLACE WHERE x = 256 AND y IN (3, 599)",
        "SELECT sum(v) FROM generate_series(0, 19) i, LATERAL (SELECT v FROM PLACE WHERE x = i AND y = i OFFSET 0) c",
        "SELECT * FROM scidb.distribution('PLACE', 'v', 'n in (1, 2, 3, 5, 8) and (n & 1) = 1', '{-9, 0, 100}')",
        "SELECT * FROM scidb.distribution('PLACE', 'name')",
        "SELECT * FROM scidb.joint_distribution('PLACE', 'n', 'v', 'x > 0', NULL, '{0}')",
        "SELECT scidb.count_where('PLACE', 'sqrt(abs(v)) > 3')",
    ],
)
def test_only_partial_results_travel(twins, query):
    assert_alike(twins, query)
    assert bytes_moved(twins, query) < size_of(twins, "there") / 20


@pytest.mark.parametrize(
    "join",
    [
        "JOIN PLACE_too USING (x, y) WHERE w < n",
        "JOIN (SELECT n, n % 5 AS w FROM generate_series(-99, 299) n) s USING (n)",
        "LEFT JOIN (SELECT n AS m, n % 5 AS w FROM generate_series(-99, 299) n) s ON m / 2 = n AND w < y",
        "LEFT JOIN PLACE_too b ON (b.x, b.y) = (PLACE.x, PLACE.y) AND w < n",
        "FULL JOIN (SELECT n, n % 5 AS w FROM generate_series(-99, 299) n) s USING (n)",
        "JOIN (SELECT y / 2 AS y, y::numeric / 8 AS w FROM generate_series(0, 99) y) s USING (y)",
    ],
)
def test_a_pushed_join_of_spread_arrays(twins, join):
    query = f"SELECT name, count(*), sum(w) FROM PLACE {join} GROUP BY 1 ORDER BY 1"
    assert "Joined" in str(plan(twins, query))
    assert_alike(twins, query)


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT name, n - max(n) OVER (PARTITION BY y) AS w FROM PLACE WHERE x > 3",
        "SELECT name, count(*) OVER (PARTITION BY name) + max(n) OVER () AS w FROM PLACE",
        "SELECT DISTINCT ON (n) name, x AS w FROM PLACE ORDER BY n, x DESC, y",
    ],
)
def test_a_query_above_windows_of_a_spread_array(twins, rows):
    query = f"SELECT name, sum(w), covar_pop(w, w % 7)::real FROM ({rows}) AS s WHERE w <> 1 GROUP BY 1 ORDER BY 1"
    assert "kept in the engine" in str(plan(twins, query))
    assert_alike(twins, query)


def test_a_join_of_chunks_that_need_not_lie_alike(twins):
    for other in ("transpose(subarray(PLACE_too, 0, 0, 499, 499))", "subarray(PLACE_too, 200, 300, 499, 599)"):
        assert_alike(twins, f"SELECT * FROM afl('aggregate(join(PLACE, {other}), sum(v * w))')")


def test_bins_of_equal_weight_do_not_depend_on_the_servers(twins):
    assert_alike(twins, "SELECT * FROM scidb.distribution('PLACE', 'v')")
    assert_alike(twins, "SELECT * FROM scidb.cumulative_distribution('PLACE', 'v', 'n > 2')")


def test_explain_tells_the_two_ways_apart(twins):
    assert "Spread Work: beside the chunks, sending partial" in plan(twins, "SELECT sum(v) FROM PLACE", analyze=False)
    assert "Spread Work: fetching chunks" in plan(twins, "SELECT v FROM PLACE", analyze=False)
    median = "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY v) FROM PLACE"
    assert "Spread Work: fetching chunks" in plan(twins, median, analyze=False)
    assert blocks_fetched(twins, median) > 0
    assert "Spread Work: beside the chunks, sending cells" in plan(twins, f"{median} WHERE n = 3", analyze=False)
    assert blocks_fetched(twins, f"{median} WHERE n = 3") == 0
    assert "server" not in plan(twins, "SELECT sum(v) FROM here")


def test_an_error_in_the_data_is_the_same(twins):
    for place in ("here", "there"):
        with pytest.raises(psycopg.errors.DivisionByZero, match=r"^division by zero"):
            twins.execute(f"SELECT sum(100 / n) FROM {place}")


def test_small_memory(twins):
    with twins.transaction():
        twins.execute("SET LOCAL scidb.work_mem = '24MB'")
        assert_alike(twins, "SELECT sum(x * z) FROM (SELECT * FROM afl('apply(PLACE, z, v + 1)') OFFSET 0) cells")


@pytest.mark.parametrize(
    ("script", "words"),
    [(random_queries.GRID, random_queries.GRID_WORDS), (random_queries.CUBE, random_queries.CUBE_WORDS)],
    ids=["grid", "cube"],
)
def test_random_sql_agrees_with_a_heap_table(fleet, script, words):
    with fleet.new_database() as db:
        db.execute("SET scidb.servers = 'a, b, c'; SET scidb.copies = 2")
        random_queries.load(db, script, "'{NaN,Infinity,-Infinity,-0}'::float8[]")
        for seed in range(80):
            random_queries.assert_same(db, random_queries.Writer(words, seed).query())


def test_random_writes_agree(fleet):
    chance = random.Random(7)
    with fleet.new_database() as db:
        for place in ("here", "there"):
            afl(db, f"create array {place} <v:int64 null> [day(date)=*, x=0:99999]")
        db.execute("SELECT scidb.spread('there', copies => 2)")
        for _ in range(25):
            day, low = f"date '2020-01-01' + {chance.randrange(9)}", chance.randrange(90000)
            cells = f"day = {day} AND x BETWEEN {low} AND {low + chance.choice([0, 50, 9000])}"
            refill = (
                f"INSERT INTO PLACE SELECT * FROM (SELECT {day}, x, x FROM generate_series(0, 99999) x) c (day, x, v)"
            )
            change = chance.choice(
                [f"DELETE FROM PLACE WHERE {cells}; {refill} WHERE {cells}"] * 3
                + [f"UPDATE PLACE SET v = -v WHERE x % 7 = 0 AND day = {day}", f"DELETE FROM PLACE WHERE {cells}"]
            )
            for place in ("here", "there"):
                db.execute(change.replace("PLACE", place))
            assert_alike(db, "SELECT count(*), sum(v * x), max(day) FROM PLACE")
        assert_alike(db, "SELECT * FROM PLACE")


def series_call(function, table, identifier, parameters):
    return f"""EXECUTE FUNCTION {function}(SERIES_SPEC(TABLE_NAME({table}), SERIES_ID({identifier}),
        ROW_AXIS(SEQUENCE(t)), PAYLOAD(FIELDS(v), CONTENT(REAL))) WHERE t > 1, FUNC_PARAMS({parameters}))"""


def test_series_that_lie_whole_on_a_server(fleet):
    with fleet.new_database() as db:
        cells = "build(<v:double null>[id=0:999, t=0:599], iif(id % 400 = 7 and t = 9, null, sin(t * (id + 1))))"
        for place in ("here", "there"):
            afl(db, f"store({cells}, {place})")
        db.execute("SELECT scidb.spread('there', dimensions => '{id}')")
        warnings = []
        db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        query = f"SELECT * FROM uaf($${series_call('TD_ACF', 'PLACE', 'id', 'MAXLAGS(2)')}$$)"
        assert_alike(db, query)
        assert [warning.split(";")[0] for warning in warnings] == ["TD_ACF: 3 series could not be computed"] * 2
        assert "beside the chunks" in plan(db, query)
        assert bytes_moved(db, query) < size_of(db, "there") / 20

        db.execute("SELECT scidb.spread('there')")
        assert_alike(db, query)

        for place, machines in (("here", ""), ("there", "a,b,c")):
            db.execute(
                "SELECT scidb.materialize('here', path => %s, segby => 'id', segmentation => '100000', machs => %s)",
                [f"{place}_rows", machines],
            )
        query = query.replace("PLACE)", "PLACE_rows)")
        assert_alike(db, query)
        assert bytes_moved(db, query) < size_of(db, "there_rows") / 20


def spec(table, field="v", condition=""):
    return f"""SERIES_SPEC(TABLE_NAME({table}), SERIES_ID(id), ROW_AXIS(SEQUENCE(t)),
        PAYLOAD(FIELDS({field}), CONTENT(REAL))) {condition}"""


def products(first, second, mode):
    return f"""SELECT id, count(*), sum(out_v) FROM uaf($$EXECUTE FUNCTION TD_BINARYSERIESOP({first}, {second},
        FUNC_PARAMS(MATHOP(MUL)), INPUT_FMT(INPUT_MODE({mode})))$$) GROUP BY id ORDER BY id"""


@pytest.fixture(scope="module")
def paired(fleet):
    """Each pair of arrays lies alike. The second has other bounds, and lacks some series of the first."""
    with fleet.new_database() as db:
        db.execute("CREATE TABLE one AS SELECT 'only' AS id, t, cos(t) AS v FROM generate_series(0, 499) t")
        for place, machines in (("here", ""), ("there", "a,b,c")):
            afl(db, f"store(apply(build(<v:double>[id=0:799, t=0:499], sin(t * (id + 1))), w, v * v), {place})")
            afl(db, f"store(build(<u:double>[id=300:1099, t=0:499], cos(t + id)), {place}_too)")
            db.execute(
                "SELECT scidb.materialize('here', path => %s, segby => 'id', segmentation => '70000', machs => %s)",
                [f"{place}_rows", machines],
            )
        db.execute("SELECT scidb.spread(name, dimensions => '{id}') FROM unnest('{there,there_too}'::regclass[]) name")
        yield db


@pytest.mark.parametrize(
    ("first", "second", "mode", "unmatched"),
    [
        (spec("PLACE"), spec("PLACE", "w", "WHERE id % 5 > 0"), "MATCH", {"first": 160}),
        (spec("PLACE"), spec("PLACE_too", "u"), "MATCH", {"first": 300, "second": 300}),
        (spec("PLACE_rows"), spec("PLACE_rows", "w"), "MATCH", {}),
        (spec("PLACE"), spec("one"), "MANY2ONE", {}),
        (spec("PLACE_rows"), spec("PLACE_too", "u", "WHERE id = 1000"), "MANY2ONE", {}),
        (spec("PLACE", "v", "WHERE id = 7"), spec("(SELECT * FROM one)"), "ONE2ONE", {}),
    ],
    ids=["two fields", "two arrays", "segments", "a table", "a spread series", "one to one"],
)
def test_two_series_meet_beside_the_chunks(paired, first, second, mode, unmatched):
    query = products(first, second, mode)
    warnings = []

    def note(notice):
        warnings.append(notice.message_primary.split(";")[0])

    paired.add_notice_handler(note)
    assert_alike(paired, query)
    paired.remove_notice_handler(note)
    left_out = "TD_BINARYSERIESOP: MATCH left out series that only the {} input has ({} series"
    assert warnings == 2 * [left_out.format(*side) for side in unmatched.items()]
    assert "beside the chunks, where" in plan(paired, query)
    assert blocks_fetched(paired, query) <= (2 if "1000" in second else 0)


@pytest.mark.parametrize("mode", ["MANY2ONE", "ONE2ONE"])
def test_surplus_series_are_refused_wherever_they_lie(paired, mode):
    inputs = [spec("there", "v", "WHERE id IN (1, 700)"), spec("one")][:: -1 if mode == "MANY2ONE" else 1]
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="needs one instance"):
        paired.execute(products(*inputs, mode))


def test_servers_take_days_in_the_zone_of_the_session(fleet):
    """The days are 24 hours apart in UTC, but for one of 23."""
    rows = """SELECT id, day, id + extract(day FROM day)::float8 AS v FROM generate_series(1, 30) id,
        generate_series(timestamptz '2021-03-01 00:00', '2021-03-27 00:00', '1 day') day"""
    query = """SELECT * FROM uaf($$EXECUTE FUNCTION TD_RESAMPLE(SERIES_SPEC(TABLE_NAME(PLACE), SERIES_ID(id),
        ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(v), CONTENT(REAL))), FUNC_PARAMS(
        TIMECODE(START_VALUE(TIMESTAMP '2021-03-01 00:00:00'), DURATION(DAYS(2))), INTERPOLATE(LINEAR)),
        OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH)))$$)"""
    with fleet.new_database() as db:
        db.execute(f"SET TimeZone = 'America/New_York'; CREATE TABLE here AS {rows}")
        db.execute(
            "SELECT scidb.materialize('here', path => 'there', segby => 'id', segmentation => '300', machs => 'a,b,c')"
        )
        for zone in ("'America/New_York'", "INTERVAL '-09:30' HOUR TO MINUTE", "'UTC'"):
            db.execute(f"SET TIME ZONE {zone}")
            assert_alike(db, query)
            assert "beside the chunks, where" in plan(db, query)
            assert blocks_fetched(db, query) == 0


def test_sql_on_a_materialized_table(fleet):
    rows = """SELECT i % 50 AS store, (i % 1999 / 4.0)::numeric(8, 2) AS amount,
        round((i % 9)::numeric / 4, i % 3) AS odd, timestamp '2020-01-01' + i * interval '1 minute' AS at,
        (ARRAY['n', 'S', NULL])[1 + i % 3]::varchar(5) AS region,
        ('10.0.0.' || i % 4)::inet AS till, md5(i::text) AS receipt FROM generate_series(1, 60000) i"""
    with fleet.new_database() as db:
        db.execute(f"CREATE TABLE here AS {rows}")
        db.execute("SELECT scidb.materialize('here', path => 'there', segmentation => '9000', machs => 'a,b,c')")
        for query in [
            "SELECT region, sum(amount), avg(amount * 2), sum(odd)::text, min(amount) FROM PLACE GROUP BY 1 ORDER BY 1",
            "SELECT date_trunc('month', at), till, count(*) FROM PLACE WHERE amount > 9.5 GROUP BY 1, 2 ORDER BY 1, 2",
            "SELECT odd, count(*) FROM PLACE GROUP BY 1 ORDER BY 1",
            "SELECT amount, at FROM PLACE ORDER BY amount DESC, at LIMIT 3",
        ]:
            assert_alike(db, query)
            assert blocks_fetched(db, query) == 0, query
        assert_alike(db, "SELECT count(*) FROM PLACE WHERE upper(receipt) LIKE 'A%'")
