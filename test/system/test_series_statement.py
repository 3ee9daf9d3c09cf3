"""The UAF statement: its inputs, modes, result tables and catalog. Expected rows come from plain SQL."""

import subprocess
import uuid

import psycopg
import pytest
from cluster import BIN
from psycopg import errors, sql

CHANGE = "FUNC_PARAMS(LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0))"
FLOW = "OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))"


def series(table, identifiers="id", axis="SEQUENCE(n)", field="v", more=""):
    named = f"SERIES_ID({identifiers}), " if identifiers else ""
    return f"SERIES_SPEC(TABLE_NAME({table}), {named}ROW_AXIS({axis}), PAYLOAD(FIELDS({field}), CONTENT(REAL)){more})"


def change(spec, into=""):
    return f"EXECUTE FUNCTION {into} TD_DIFF({spec}, {CHANGE})"


def uaf(db, statement):
    return db.execute(sql.SQL("SELECT * FROM uaf({})").format(statement)).fetchall()


def change_in_sql(db, source, identifiers="id", axis="n"):
    window = f"(PARTITION BY {identifiers} ORDER BY {axis})"
    steps = f"SELECT {identifiers}, row_number() OVER w - 2 AS r, v::float8 - lag(v) OVER w FROM {source} WINDOW w AS"
    order = ", ".join(f"{name} NULLS FIRST" for name in identifiers.split(","))
    return db.execute(f"SELECT * FROM ({steps} {window}) s WHERE r >= 0 ORDER BY {order}, r").fetchall()


@pytest.fixture
def warnings(db):
    found = []
    db.add_notice_handler(lambda notice: notice.severity == "WARNING" and found.append(notice.message_primary))
    return found


@pytest.fixture
def points(db):
    db.execute(
        "CREATE TABLE points AS SELECT i % 3 AS id, i / 3 AS n, (i * i)::float8 AS v FROM generate_series(0, 11) i"
    )


@pytest.fixture
def stranger(db):
    role = f"stranger_{uuid.uuid4().hex}"
    db.execute(f"CREATE ROLE {role}")
    yield role
    db.execute(f"RESET ROLE; DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize("memory", ["1GB", "16MB"])
def test_an_unsorted_table_of_long_and_short_series(db, memory):
    db.execute(f"SET scidb.work_mem = '{memory}'")
    db.execute("""CREATE TABLE t AS SELECT nullif(floor(ln(i))::int, 9) AS id, (i % 2)::text COLLATE "C" AS part,
                  i AS n, nullif(i % 97, 5)::real AS v FROM generate_series(9, 100000) i ORDER BY hashint4(i)""")
    assert uaf(db, change(series("t", "id, part"))) == change_in_sql(db, "t", "id, part")
    db.execute("""CREATE VIEW pairs AS SELECT nullif(md5((n / 2)::text), md5('77')) COLLATE "C" AS id,
                  to_timestamp(n) AS n, v FROM t WHERE n BETWEEN 10 AND 39999""")
    assert uaf(db, change(series("pairs", axis="TIMECODE(n)"))) == change_in_sql(db, "pairs")


@pytest.mark.parametrize(
    "cells",
    [
        "build(<v:double>[a=0:29, b=-3:3, n=0:349], a * n + b * n * n)",
        "build(<v:int32 null>[n=0:349, b=0:6, a=0:29], iif(n = a, null, a * n + b * n * n))",
        "filter(build(<v:float>[a=0:29, n=0:349, b=0:6], a * n + b), (a + n) % 7 > 0)",
        "relabel(relabel(build(<v:double>[a=0:9, b=0:3, n=0:99], a * n * n + b), n, n / 4.0), a, 'a' + string(a))",
        "relabel(relabel(build(<v:double>[a=0:9, b=0:3, n=0:99], a * n * n + b), n, -n), b, -b)",
    ],
)
def test_an_array_gives_what_its_rows_would(db, cells):
    db.execute("SELECT afl_exec(%s::text)", [f"store({cells}, cube)"])
    db.execute("CREATE TABLE heap AS TABLE cube; SET scidb.work_mem = '16MB'")
    for identifiers, condition in [("a, b", "true"), ("b, a", "b <> 1 AND n < 50"), ("b, a", "md5(b::text) < 'c'")]:
        expected = change_in_sql(db, f"(SELECT * FROM heap WHERE {condition}) t", identifiers)
        assert uaf(db, change(f"{series('cube', identifiers)} WHERE {condition}")) == expected


@pytest.mark.parametrize("table", ["cube", "heap"])
def test_a_matrix_keeps_its_axes(db, table):
    db.execute("SELECT afl('store(build(<v:double>[x=2:400, id=0:2, y=5:300], x * 1000 + y + id / 4.0), cube)')")
    db.execute("CREATE TABLE heap AS SELECT * FROM cube ORDER BY hashfloat8(v)")
    matrix = f"""MATRIX_SPEC(TABLE_NAME({table}), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
                 PAYLOAD(FIELDS(v), CONTENT(REAL)))"""
    options = f"FUNC_PARAMS(MATHOP(ADD)), INPUT_FMT(INPUT_MODE(MATCH)), {FLOW}"
    twice = f"EXECUTE FUNCTION TD_BINARYMATRIXOP({matrix}, {matrix}, {options})"
    query = "SELECT count(*) FROM uaf({}) t(id, y, x, v) WHERE v = 2 * (x * 1000 + y + id / 4.0)"
    assert db.execute(sql.SQL(query).format(twice)).fetchone() == (399 * 3 * 296,)


def test_the_three_modes(db, points, warnings):
    db.execute("CREATE TABLE other AS SELECT (id + 1)::numeric AS id, n + 10 AS n, 1000 * (id + 1) AS v FROM points")

    def add(mode, first="", second=""):
        inputs = f"{series('points')} {first}, {series('other')} {second}"
        return uaf(
            db, f"EXECUTE FUNCTION TD_BINARYSERIESOP({inputs}, FUNC_PARAMS(MATHOP(ADD)), INPUT_FMT(INPUT_MODE({mode})))"
        )

    def expected(value, condition):
        return db.execute(f"SELECT id, n, {value} FROM points WHERE {condition} ORDER BY 1, 2").fetchall()

    assert add("ONE2ONE", "WHERE id = 0", "WHERE id = 3") == expected("v + 3000", "id = 0")
    assert add("MANY2ONE", "", "WHERE id = 2") == expected("v + 2000", "true")
    assert add("MANY2ONE", "WHERE false", "WHERE false") == []
    assert warnings == []
    assert add("MATCH") == expected("v + 1000 * id", "id > 0")
    assert [warning.rpartition("only the ")[2] for warning in warnings] == [
        "first input has (1 series; the first is id = 0)",
        "second input has (1 series; the first is id = 3)",
    ]
    for arguments, message in [
        (("ONE2ONE", "", "WHERE id = 2"), "first input"),
        (("MANY2ONE",), "has more"),
        (("MANY2ONE", "", "WHERE false"), "has none"),
    ]:
        with pytest.raises(errors.InvalidParameterValue, match=message):
            add(*arguments)


def test_a_series_that_fails_gives_nulls_and_passes_that_on(db, points, warnings):
    db.execute("INSERT INTO points VALUES (1, 2, 0), (7, 0, 0)")
    uaf(db, change(series("points"), "INTO ART(once)"))
    assert warnings == ["TD_DIFF: 2 series could not be computed; the first is id = 1: it has two points at n = 2"]
    twice = uaf(db, change("ART_SPEC(TABLE_NAME(once))"))
    assert twice == [(0, 0, 18), (0, 1, 18), (1, None, None), (2, 0, 18), (2, 1, 18), (7, None, None)]


def test_names_match_exactly_and_else_in_any_case(db):
    db.execute("""CREATE SCHEMA "Lab"; CREATE DOMAIN level AS numeric;
        CREATE TABLE "Lab"."Probes" ("Id" varchar(3), "When" timestamptz, "V" level, v int, doc jsonb);
        INSERT INTO "Lab"."Probes"
        SELECT 'it''', to_timestamp(i), i * 2, i * 3, jsonb_build_object('a', json_build_object('B', i * 5))
        FROM generate_series(1, 3) i""")
    for field, step in [("V", 2), ("v", 3), ("DOC.a.B", 5)]:
        spec = series("lab.probes", "ID", "TIMECODE(when)", field) + """ WHERE iD = 'it''' AND "Probes"."V" < 5"""
        assert uaf(db, change(spec)) == [("it'", 0, step)]


def test_the_forms_around_a_function(db, points):
    statement, expected = change(series("points")), change_in_sql(db, "points")
    assert uaf(db, f"/* a /* nested */ comment; */ {statement} -- and another\n;") == expected
    assert uaf(db, f"SELECT sum(out_v) FROM ({statement}) AS t") == [(sum(row[2] for row in expected),)]
    assert uaf(db, change(series("(SELECT id, n, v FROM points) AS p") + " WHERE p.id >= 0")) == expected
    nested = uaf(db, change(series(f"({statement})", axis="SEQUENCE(row_i)", field="out_v")))
    assert nested == [(id, row, 18) for id in range(3) for row in range(2)]
    narrowed = change(series("points") + " WHERE id < $1")
    script = f"CREATE MULTISET TABLE Kept AS ({narrowed}) WITH DATA; DROP TABLE IF EXISTS absent"
    db.execute("SELECT uaf_exec(%s::text, 9)", [script])
    assert db.execute("TABLE kept").fetchall() == expected
    generated = (
        """GENSERIES_SPEC(INSTANCE_NAMES('{"k": 4, "s": "x"}'), DT(BYTEINT, VARCHAR(2)), GEN_PAYLOAD(1, .5, 3))"""
    )
    assert uaf(db, change(generated)) == [(4, "x", 0, 0.5), (4, "x", 1, 0.5)]


def test_a_view_follows_its_table(db, points):
    expected = change_in_sql(db, "points")
    db.execute(sql.SQL("CREATE VIEW changes AS SELECT * FROM uaf({})").format(change(series("points"))))
    db.execute("ALTER TABLE points RENAME TO renamed; SET default_transaction_read_only = on")
    assert db.execute("SELECT c.* FROM changes c, afl('build(<v:int64>[i=0:0], 1)') a").fetchall() == expected
    db.execute("RESET default_transaction_read_only")
    with pytest.raises(errors.DependentObjectsStillExist):
        db.execute("DROP TABLE renamed")


def test_each_mistake_is_named(db, points):
    spec = series("points")
    for statement, state, message in [
        (
            change(spec).replace("LAG", "LAGS"),
            "22023",
            "unknown parameter LAGS; FUNC_PARAMS takes LAG, DIFFERENCES and",
        ),
        (change(spec).replace("LAG(1)", "LAG(-1)"), "22023", "LAG must be an integer from 0 to"),
        (change(spec).replace("LAG(1)", "LAG(1.5)"), "22023", "not 1.5"),
        (change(spec).replace("LAG(1),", ""), "22023", "LAG is required"),
        (change(spec).replace("LAG(1)", "LAG($1)"), "42P02", "no parameter $1"),
        (change(spec).replace("TD_DIFF", "TD_DIF"), "42883", "no series function TD_DIF"),
        (change(spec).replace("REAL", "COMPLEX"), "22023", "takes 2 fields"),
        (change(f"{spec}, {FLOW}"), "22023", "must be NUMERICAL_SEQUENCE"),
        (change(f"{spec}, INPUT_FMT(INPUT_MODE(MATCH))"), "22023", "only for two inputs"),
        (change(series("nowhere")), "42P01", "nowhere"),
        (change(series("points", field="w")), "42703", 'no column "w"'),
        (change(series("points", axis="TIMECODE(n)")), "42804", "TIMECODE takes a date"),
        (change(series("points", more=", INTERVAL(DAYS(1))")), "22023", "not a duration"),
        (change(series("points", more=", LAYER(ARTMODEL)")), "42809", "not an analytic result table"),
        (change(spec + " WHERE true UNION SELECT 1"), "42601", "one condition"),
        (change(spec + " WHERE true LIMIT 1"), "42601", "one condition"),
        (change(spec + " WHERE true; DROP TABLE points"), "42601", "expected"),
        (change(spec, "COLUMNS(row_i AS r)"), "42703", "cannot rename"),
        (change(spec, "COLUMNS(out_v AS id)"), "42701", "already has"),
        (change(spec, "INTO ART(points)"), "42P07", "already exists"),
        (change(spec, "INTO OR REPLACE ART(points)"), "42809", "not replaced"),
        ("EXECUTE FUNCTION TD_DIFF(" + "A(" * 10000, "54001", "nested"),
        ("SELECT * FROM " + "(EXECUTE FUNCTION f(" * 9 + ")" * 18, "54001", "nested"),
    ]:
        with pytest.raises(psycopg.Error) as caught:
            uaf(db, statement)
        assert (caught.value.sqlstate, message in caught.value.diag.message_primary) == (state, True), statement


OUTLIERS = f"TD_IQR({series('points')}, FUNC_PARAMS(STAT_METRICS(1)))"


def layers(db, name):
    extract = "EXECUTE FUNCTION TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME({}), LAYER({})))"
    return [uaf(db, extract.format(name, layer)) for layer in ("ARTPRIMARY", "ARTSTATSDATA")]


def test_a_result_table_is_read_only(db, points):
    uaf(db, change(series("points"), "INTO ART(Result)"))
    for command in [
        "INSERT INTO result VALUES (1, 1, 1)",
        "UPDATE result SET id = 0 WHERE false",
        "DELETE FROM result",
        "SELECT afl('store(result, result)')",
        "SELECT afl('add_attributes(result, <w:double>)')",
    ]:
        with pytest.raises(errors.WrongObjectType, match="read-only"):
            db.execute(command)
    db.execute("SELECT afl('store(result, plain)'); INSERT INTO plain VALUES (1, 1, 1)")
    assert db.execute("TABLE result").fetchall() == change_in_sql(db, "points")
    db.execute("SELECT uaf_exec('DROP TABLE RESULT')")
    assert db.execute("SELECT count(*) FROM pg_class WHERE relname LIKE 'result%'").fetchone() == (0,)


def test_replacing_keeps_views_and_may_read_itself(db, points):
    uaf(db, change(series("points"), "COLUMNS(out_v AS v) INTO ART(result)"))
    db.execute("CREATE VIEW shown AS SELECT DISTINCT v FROM result")
    uaf(db, change("ART_SPEC(TABLE_NAME(result))", "COLUMNS(out_v AS v) INTO OR REPLACE ART(result)"))
    assert db.execute("TABLE shown").fetchall() == [(18,)]
    db.execute("DROP VIEW shown")
    uaf(db, f"EXECUTE FUNCTION INTO OR REPLACE ART(result) {OUTLIERS}")
    assert layers(db, "result")[1] == [(id, 0, 0) for id in range(3)]


def test_copies_and_dumps_have_every_layer(db, points, new_database):
    uaf(db, f"EXECUTE FUNCTION INTO VOLATILE ART(brief) {OUTLIERS}")
    uaf(db, "CALL TD_COPYART('', 'brief', 'public', 'kept', 'TD_MAP1', 'true')")
    expected = layers(db, "brief")
    narrowed = "ART_SPEC(TABLE_NAME(kept), LAYER(ARTSTATSDATA)) WHERE ID = 1"
    uaf(db, f"EXECUTE FUNCTION INTO ART(one) TD_EXTRACT_RESULTS({narrowed})")
    copy = new_database()
    dump = subprocess.run([BIN / "pg_dump", db.info.dbname], capture_output=True, check=True).stdout
    subprocess.run([BIN / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", copy], input=dump, capture_output=True, check=True)
    with psycopg.connect(dbname=copy, autocommit=True) as restored:
        assert layers(restored, "kept") == expected
        assert restored.execute("TABLE one").fetchall() == [(1, 0, 0)]
        arts = restored.execute("SELECT tvmname, uaflayercount FROM dbc.tvm WHERE tablekind = 'O' ORDER BY 1")
        assert arts.fetchall() == [("kept", 2), ("one", 1)]
        with pytest.raises(errors.WrongObjectType):
            restored.execute("DELETE FROM kept")


def test_inputs_are_read_with_the_rights_of_the_caller(db, points, stranger):
    uaf(db, f"EXECUTE FUNCTION INTO ART(art) {OUTLIERS}")
    db.execute(f"""
        SELECT afl('store(apply(build(<v:double>[id=0:1, n=0:1], n), secret, 1), cube)');
        ALTER TABLE points ADD secret int, ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON points USING (id = 1);
        GRANT SELECT (id, n, v) ON points, cube TO {stranger}; SET ROLE {stranger}""")
    assert {row[0] for row in uaf(db, change(series("points")))} == {1}
    assert uaf(db, change(series("cube") + " WHERE v >= 0")) == [(0, 0, 1), (1, 0, 1)]
    assert db.execute("SELECT count(*) FROM dbc.tvfields WHERE tvmname = 'art'").fetchone() == (0,)
    db.execute(f"RESET ROLE; GRANT SELECT (id) ON art TO {stranger}; SET ROLE {stranger}")
    for statement in [
        *(change(series(table, field="secret")) for table in ("points", "cube")),
        *(change(series(table) + " WHERE secret > 0") for table in ("points", "cube")),
        "EXECUTE FUNCTION TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME(art)))",
        "EXECUTE FUNCTION TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME(art), LAYER(ARTSTATSDATA)))",
        "DROP TABLE art",
        change(series("points"), "INTO OR REPLACE ART(art)"),
    ]:
        with pytest.raises(errors.InsufficientPrivilege):
            uaf(db, statement)
    db.execute(f"RESET ROLE; GRANT SELECT ON art TO {stranger}; SET ROLE {stranger}")
    assert len(layers(db, "art")[1]) == 3


def test_the_catalog_links_each_function(db):
    linked = """SELECT count(*) FROM dbc.tvm t JOIN dbc.udfinfo u USING (uafinternalid, databaseid)
        WHERE (tablekind, t.platform, functiontype, parameterstyle, u.platform, numparameters)
              = ('3', 'FPUDF', '3', 'A', 'UDTFP', 0)
          AND tvmname = functionname AND externalname = functionname AND tvmid = functionid"""
    assert db.execute(linked).fetchone() == db.execute("SELECT count(*) FROM scidb.series_functions()").fetchone()
    scalars = "SELECT td_isfinite(x), td_isinf(x), td_isnan(x) FROM unnest('{1, -inf, nan, null}'::float8[]) x"
    assert db.execute(scalars).fetchall() == [(1, 0, 0), (0, 1, 0), (0, 0, 1), (None, None, None)]


def test_a_limit_leaves_later_series_alone(db, points, warnings):
    db.execute("INSERT INTO points VALUES (9, 0, 0)")
    first = db.execute(sql.SQL("SELECT * FROM uaf({}) LIMIT 1 OFFSET 1").format(change(series("points"))))
    assert (first.fetchall(), warnings) == ([(0, 1, 27)], [])


def test_a_timeout_leaves_no_result_table(db):
    endless = series("(SELECT 1 AS id, generate_series(1, 1000000000) AS n, 1 AS v)")
    db.execute("SET statement_timeout = '200ms'")
    with pytest.raises(errors.QueryCanceled):
        uaf(db, change(endless, "INTO ART(never)"))
    db.execute("RESET statement_timeout")
    assert db.execute("SELECT to_regclass('never')").fetchone() == (None,)


@pytest.mark.parametrize(
    "form",
    [
        "SELECT real_v FROM {} FETCH FIRST 2 ROWS ONLY",
        "SELECT sum(real_v) OVER w FROM {} WINDOW w AS ()",
        "SELECT real_v FROM {} NATURAL JOIN (VALUES (0)) AS k(row_id)",
        "SELECT real_v FROM (VALUES (0)) AS k(row_id) JOIN {} USING (row_id)",
    ],
)
def test_a_function_in_from_needs_no_alias(db, form):
    call = "TD_CONVERTTABLEFORUAF(ON (SELECT 2.5::float8 AS v) USING TABLETYPE('SERIES') CONTENT('REAL'))"
    plain = "(SELECT 0 AS row_id, 2.5::float8 AS real_v) AS t"
    assert uaf(db, form.format(call)) == db.execute(form.format(plain)).fetchall()


def test_letters_after_a_backslash_are_read_as_in_sql(db):
    literal = r"E'a\b\f\n\r\t\\\'z'"
    db.execute("CREATE TABLE taps (id int, n int, v float8, note text)")
    call = f"CALL TD_FILTERFACTORY1D(NULL, 'taps', 1, 'LOWPASS', NULL, 1, NULL, 40, NULL, 500, {literal})"
    db.execute("SELECT uaf_exec(%s)", [call])
    assert db.execute("SELECT note FROM taps").fetchall() == db.execute(f"SELECT {literal}").fetchall()
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="by its number"):
        db.execute("SELECT uaf_exec(%s)", [call.replace(literal, r"E'\x41'")])
