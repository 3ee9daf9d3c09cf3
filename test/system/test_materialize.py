"""Each attribute of <materialize>, and each conflict between two. What is expected comes from plain SQL or Python."""

import itertools
import uuid

import psycopg
import pytest
from materializing import (
    SALES,
    are_whole,
    attributes_of,
    have_same_rows,
    is_sorted,
    materialize,
    notices_of,
    rows,
    segments,
    sizes,
    value,
)
from psycopg import errors


@pytest.fixture(scope="module")
def connection():
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        with psycopg.connect(dbname=name, autocommit=True, prepare_threshold=None) as shared:
            shared.execute(f"CREATE EXTENSION scidb_pg; {SALES}")
            yield shared
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def db(connection):
    """These tests are many and small, so they share a database, and each is rolled back."""
    with connection.transaction(force_rollback=True):
        yield connection


def refused(db, words, source="sales", error=errors.Error, **attributes):
    """The call fails with these words in its message, and leaves the tables as they were."""
    state = "SELECT name, version, cells FROM scidb.arrays ORDER BY 1"
    before = rows(db, state)
    with pytest.raises(error) as failure, db.transaction():
        materialize(db, source, **attributes)
    assert not failure.value.sqlstate.startswith("XX")
    assert [word for word in words.split() if word not in failure.value.diag.message_primary] == []
    assert rows(db, state) == before


def test_the_result_row(db):
    relation, count, segment_count, size = rows(db, "SELECT * FROM scidb.materialize('sales', path => 'm')")[0]
    assert (relation, count, segment_count) == ("m", 2000, 1)
    assert rows(db, "SELECT segment, rows, bytes, servers FROM scidb.segments('m')") == [(0, 2000, size, [])]
    assert rows(db, "TABLE m") == rows(db, "TABLE sales")


def test_a_source_without_rows(db):
    assert materialize(db, "SELECT * FROM sales WHERE false", sortseg="day", dedup="day", keys="id") == (0, 0)
    assert materialize(db, "SELECT * FROM sales WHERE id = 1", append=1) == (1, 1)


def test_the_element(db):
    element = """<?xml version="1.0"?><!-- nightly -->
        <materialize path="m" sortseg='day' select="units&lt;0 &amp; store=1 2" title="A &quot;B&quot;"/>"""
    db.execute("SELECT scidb.materialize('sales', %s::text, sdesc => 'both')", [element])
    assert have_same_rows(db, "TABLE m", "SELECT * FROM sales WHERE coalesce(units, -1) < 0 AND store IN (1, 2)")
    assert value(db, "SELECT obj_description('m'::regclass)") == 'A "B"\nboth'


@pytest.mark.parametrize(
    ("element", "words"),
    [
        ('<materialize segbyy="store"/>', "segbyy"),
        ('<materialize segby="store" segby="day"/>', "segby"),
        ('<materialize segby="store"', "XML"),
        ("<table/>", "<materialize>"),
        ("<materialize/><materialize/>", "<materialize>"),
        ("<materialize>text</materialize>", "<materialize>"),
        ("", "<materialize>"),
    ],
)
def test_a_bad_element(db, element, words):
    refused(db, words, element=element)


@pytest.mark.parametrize(
    ("attribute", "bad"),
    [
        *itertools.product(
            "append end_append exclusive inherit_users job_responsibility keeporder ldesc_query makets nomaxdown "
            "replace restartable shared_target temp".split(),
            ["2"],
        ),
        *itertools.product("cols dedup exclude indexcols keys segby select sort sortseg".split(), ["no", "id,,day"]),
        *itertools.product(["path"], ["1st", "a-b", "x" * 64, ".m"]),
        *itertools.product(["segmentation"], ["-1", "region", "id/2", "id", "id-2", "id+"]),
        *itertools.product(["stripe_factor"], ["0", "1.5", "half"]),
        ("adv_rotate", "left"), ("adv_stripe", "one"), ("adv_type", "ring"), ("adv_machs", "a;;b"), ("machs", ","),
        ("compression", "tiny"), ("deduporder", "id,day"), ("maxdown", "-1"), ("method", "rows"),
        ("owner", "nobody_at_all"), ("stripe", "0"),
        ("segopt", "xf"), ("segopt", "ff++"), ("splitseg", "0"), ("store_type", "tape"), ("store_type", "ssd"),
        ("stripemethod", "shuffle"), ("targetdir", "/no/such/place"), ("users", "nobody_at_all"),
    ],
)  # fmt: skip
def test_a_bad_value(db, attribute, bad):
    refused(db, attribute, **{attribute: bad})


@pytest.mark.parametrize(
    "attributes",
    [
        {"append": 1, "replace": 1},
        {"end_append": 1, "replace": 1},
        {"keeporder": 1, "sort": "day"},
        {"keeporder": 1, "sortseg": "day"},
        {"keeporder": 1, "segby": "store"},
        {"keeporder": 1, "segopt": "ffd"},
        {"keeporder": 1, "segmentation": "mod(id;2)"},
        {"segby": "store", "sortseg": "day"},
        {"inherit_users": 1, "users": "postgres"},
        {"inherit_users": 1, "users": ""},
        {"ldesc": "long", "ldesc_query": 1},
        {"maxdown": 5, "nomaxdown": 1},
        {"store_type": "nvm", "targetdir": "pg_default"},
        {"temp": 1, "machs": "a"},
        {"temp": 1, "adv_machs": "a"},
        {"temp": 1, "path": "public.m"},
        {"exclusive": 1, "dedup": "id"},
        {"exclusive": 1, "select": "1"},
        {"exclusive": 1, "splitseg": 5},
        {"adv_machs": "a;b", "adv_stripe": "1"},
        {"sort": "day", "exclude": "day"},
    ],
    ids=str,
)
def test_a_conflict(db, attributes):
    refused(db, " ".join(name for name in attributes if name != "exclude"), **attributes)


@pytest.mark.parametrize(
    ("attribute", "given", "needed"),
    [
        ("adv_rotate", "1", "machs"),
        ("adv_stripe", "1", "adv_machs"),
        ("adv_type", "list", "adv_machs"),
        ("deduporder", "id", "dedup"),
        ("exclusive", "1", "append"),
        ("segby_advise", "store", "segby"),
        ("sortseg_advise", "store", "sortseg"),
    ],
)
def test_an_attribute_without_the_one_it_needs(db, attribute, given, needed):
    refused(db, f'"{attribute}" "{needed}"', **{attribute: given})


@pytest.mark.parametrize(
    ("attribute", "given"),
    [
        ("job_responsibility", 1),
        ("makets", 1),
        ("method", "columns"),
        ("restartable", 0),
        ("shared_target", 1),
        ("segopt", "nf+"),
    ],
)
def test_an_attribute_without_effect_says_so(db, attribute, given):
    notices = notices_of(db)
    assert materialize(db, "sales", **{attribute: given}) == (2000, 1)
    assert [f'"{attribute}" has no effect' in notice for notice in notices] == [True]


@pytest.mark.parametrize("source", ["DELETE FROM sales RETURNING *", "SELECT 1; SELECT 2", "", "SELECT", "no_table"])
def test_a_bad_source(db, source):
    refused(db, "", source)


def test_the_source_runs_once(db):
    db.execute("CREATE SEQUENCE calls; CREATE TABLE log (n int)")
    source = "WITH logged AS (INSERT INTO log VALUES (1)) SELECT nextval('calls') AS n, store FROM sales"
    materialize(db, source, segby="store", segmentation=300, segopt="bfd", sort="n", dedup="n", keys="n")
    materialize(db, source, append=1)
    assert rows(db, "SELECT last_value, (SELECT count(*) FROM log), (SELECT max(n) FROM m) FROM calls") == [
        (4000, 2, 4000)
    ]


def test_cols_and_exclude(db):
    materialize(
        db, "sales", cols="Day, id, store,units", exclude="store,region", segmentation="int(store/6)", select="weight>4"
    )
    assert [column.name for column in db.execute("TABLE m").description] == ["day", "id", "units"]
    assert have_same_rows(db, "TABLE m", "SELECT day, id, units FROM sales WHERE weight > 4")
    refused(db, "exclude", path="n", cols="id", exclude="id")
    refused(db, "twice", "SELECT id, id FROM sales", path="n")


def test_awkward_column_names(db):
    source = """SELECT id AS "row", store AS "a, ""b""\", day AS "x; y" FROM sales"""
    materialize(db, source, segby='"a, ""b"""', sort='"x; y"', segmentation=500, select='"x; y">20240110')
    materialize(db, source, append=1)
    assert value(db, "SELECT count(*) FROM m") == 2 * value(db, "SELECT count(*) FROM sales WHERE day > '2024-01-10'")


def test_path(db):
    db.execute('CREATE SCHEMA mart; CREATE SCHEMA "pub.retail"')
    relation = "SELECT relation::text FROM scidb.materialize('sales', path => {})"
    assert value(db, relation.format("'mart.Sales_2'")) == "mart.sales_2"
    assert value(db, relation.format("'pub.retail.sales'")) == '"pub.retail".sales'
    assert value(db, relation.format("'mart'")).startswith("mart.materialized_")
    assert value(db, relation.format("'pub.retail'")).startswith('"pub.retail".materialized_')
    assert value(db, relation.format("NULL")) != value(db, relation.format("NULL"))
    refused(db, "mart.sales_2 exists", error=errors.DuplicateTable, path="mart.sales_2")
    refused(db, "sales materialized", error=errors.WrongObjectType, path="sales", replace=1)
    refused(db, "nowhere", path="nowhere.m")


def test_temp(db):
    materialize(db, "sales", temp=1)
    assert materialize(db, "sales", append=1) == (4000, 2)
    assert rows(db, "SELECT temporary FROM scidb.arrays") == [(True,)]


def test_descriptions(db):
    materialize(db, "sales", title="It's", sdesc="short", ldesc="long\ntext", linkheader="S", keys="id; id,day")
    assert value(db, "SELECT obj_description('m'::regclass)") == "It's\nshort\nlong\ntext"
    shown = (
        "SELECT title, sdesc, ldesc, attributes ->> 'linkheader', attributes ->> 'keys' FROM scidb.materialized_tables"
    )
    materialize(db, "SELECT * FROM sales WHERE false", append=1)
    assert rows(db, shown) == [("It's", "short", "long\ntext", "S", "id;id,day")]
    materialize(db, "TABLE sales", replace=1, ldesc_query=1)
    assert rows(db, shown) == [(None, None, "TABLE sales", None, None)]
    assert value(db, "SELECT obj_description('m'::regclass)") == "TABLE sales"


def test_maxdown_and_nomaxdown(db):
    materialize(db, "sales", maxdown=70)
    materialize(db, "sales", replace=1)
    assert attributes_of(db)["maxdown"] == "70"
    assert len(rows(db, "TABLE m")) == 2000
    assert len(rows(db, "SELECT * FROM afl('limit(m, 10)')")) == 10
    for query in ["SELECT * FROM afl('limit(m, 11)')", "SELECT afl_text('m')", "SELECT afl_export('scan(m)', 'csv')"]:
        with pytest.raises(errors.ProgramLimitExceeded, match="maxdown"), db.transaction():
            db.execute(query)
    materialize(db, "sales", replace=1, nomaxdown=1)
    assert len(rows(db, "SELECT * FROM afl('m')")) == 2000


def readers(db):
    return {
        name
        for (name,) in rows(
            db, "SELECT r FROM unnest('{m_ann,m_bob}'::text[]) r WHERE has_table_privilege(r, 'm', 'SELECT')"
        )
    }


def test_users_and_inherit_users(db):
    db.execute("CREATE ROLE m_ann; CREATE ROLE m_bob; CREATE SCHEMA mart; GRANT USAGE ON SCHEMA mart TO m_bob")
    db.execute("SET LOCAL search_path = mart, public")
    for attributes, expected in [({}, set()), ({"users": "m_ann"}, {"m_ann"}), ({"inherit_users": 1}, {"m_bob"})]:
        with db.transaction(force_rollback=True):
            materialize(db, "sales", **attributes)
            assert readers(db) == expected
    db.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO m_ann")
    for attributes, expected in [({}, {"m_ann"}), ({"users": ""}, set())]:
        with db.transaction(force_rollback=True):
            materialize(db, "sales", **attributes)
            assert readers(db) == expected
            assert value(db, "SELECT has_table_privilege('m_ann', 'm$chunks', 'SELECT')") == bool(expected)


def test_owner_and_rights(db):
    db.execute("CREATE ROLE m_ann; CREATE ROLE m_bob; GRANT SELECT (id, store) ON sales TO PUBLIC")
    db.execute("ALTER TABLE sales ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON sales USING (id <= 10)")
    materialize(db, "sales", cols="id,store", segby="store", owner="m_ann", users="m_bob")
    assert rows(db, "SELECT DISTINCT relowner::regrole::text FROM pg_class WHERE relname IN ('m', 'm$chunks')") == [
        ("m_ann",)
    ]
    denied = errors.InsufficientPrivilege
    db.execute("SET LOCAL ROLE m_bob")
    refused(db, "public", error=denied, path="n", cols="id")
    refused(db, "owner", error=denied, replace=1, cols="id")
    refused(db, "permission", error=denied, append=1, cols="id,store")
    refused(db, "sales", error=denied, temp=1)
    refused(db, "m_ann", error=denied, temp=1, cols="id", owner="m_ann")
    db.execute("RESET ROLE; GRANT INSERT ON m TO m_bob; SET LOCAL ROLE m_bob")
    assert materialize(db, "sales", append=1, cols="id,store") == (2010, 1)
    for attribute, given in [("dedup", "id"), ("select", "0"), ("title", "mine"), ("users", ""), ("owner", "m_bob")]:
        refused(db, "", error=denied, append=1, cols="id,store", **{attribute: given})


def test_indexcols(db):
    indexed = "SELECT name FROM scidb.column_info('m') WHERE index_bytes > 0 ORDER BY 1"
    materialize(db, "sales", indexcols="weight,day", segmentation=700)
    materialize(db, "sales", append=1, indexcols="units")
    materialize(db, "SELECT weight, id, units FROM sales", replace=1)
    assert rows(db, indexed) == [("units",), ("weight",)]
    assert value(db, "SELECT scidb.count_where('m', 'weight > 7')") == value(
        db, "SELECT count(*) FROM sales WHERE weight > 7"
    )


def test_compression(db):
    source = """SELECT *, md5((id % 700)::text) || ' or ' || id AS note,
                       day::timestamptz + id * interval '1.5 s' AS sold
                FROM sales"""
    size = {}
    for level in ["none", "fastest", "faster", "fast", "small", "smaller", "smallest", None]:
        materialize(db, source, replace=1, compression=level)
        assert rows(db, "TABLE m") == rows(db, source)
        size[level] = value(db, "SELECT sum(bytes) FROM scidb.segments('m')")
    assert (
        size["none"]
        > size["fastest"]
        > size["faster"]
        >= size["fast"]
        > size["small"]
        > size["smaller"]
        >= size["smallest"]
    )
    assert size[None] == size["faster"]


def test_segmentation_by_size(db):
    assert materialize(db, "sales", segmentation=600, keeporder=1) == (2000, 4)
    assert sizes(db) == [600, 600, 600, 200]
    assert rows(db, "TABLE m") == rows(db, "TABLE sales")
    assert materialize(db, "SELECT generate_series(0, 1048576) n", replace=1) == (1048577, 2)
    assert materialize(db, "m", replace=1, segmentation=0) == (1048577, 1)


def test_segmentation_by_expression(db):
    materialize(db, "sales", segmentation="mod(store;3)", segby="store", sort="day")
    expected = "SELECT store, day FROM sales WHERE store % 3 IS NOT DISTINCT FROM {} ORDER BY day, id"
    assert segments(db, "store, day") == [rows(db, expected.format(number)) for number in (0, 1, 2, "NULL")]
    materialize(db, "m", path="copy", segmentation="seg_")
    assert segments(db, table="copy") == segments(db)
    materialize(db, "sales", replace=1, segmentation="int((i_()-1)/900)", keeporder=1)
    assert sizes(db) == [900, 900, 200]
    materialize(db, "sales", replace=1, segmentation="g_rankuniq(;;region)-1", sortseg="region")
    assert [key for (key,) in rows(db, "SELECT min_key FROM scidb.segments('m')")] == [
        f"region {n}" for n in (3, 2, 1, 0)
    ]
    refused(db, "segby", error=errors.CheckViolation, replace=1, segmentation="mod(id;2)", segby="store")
    refused(db, "sortseg", error=errors.CheckViolation, replace=1, segmentation="mod(id;2)", sortseg="store")


def test_segby_and_sort(db):
    materialize(db, "sales", segby="store", sort="units,day", segmentation=400)
    assert are_whole(segments(db, "store")) and len(sizes(db)) > 4 and max(sizes(db)) <= 400
    assert all(map(is_sorted, segments(db, "units, day")))
    assert have_same_rows(db, "TABLE m", "TABLE sales")
    materialize(db, "sales", sort="amount", segmentation=1500, replace=1)
    halves = [
        rows(db, f"SELECT id FROM sales WHERE (id > 1500) = {last} ORDER BY amount, id") for last in (False, True)
    ]
    assert segments(db, "id") == halves


def test_sortseg(db):
    materialize(db, "sales", sortseg="store,day", sort="amount", segmentation=300)
    assert rows(db, "TABLE m") == rows(db, "SELECT * FROM sales ORDER BY store NULLS FIRST, day, amount, id")
    keys = segments(db, "store, day")
    assert are_whole(keys)
    ends = [
        tuple(f"({'NULL' if store is None else store}, {day})" for store, day in (some[0], some[-1])) for some in keys
    ]
    assert rows(db, "SELECT min_key, max_key FROM scidb.segments('m') WHERE sorted") == ends


def test_keeporder_with_keys_that_are_together(db):
    source = "SELECT * FROM sales ORDER BY store DESC, weight, id"
    materialize(db, source, keeporder=1, segby="store", segmentation=400)
    assert rows(db, "TABLE m") == rows(db, source) and are_whole(segments(db, "store"))


def packed(groups, capacity, rule):
    bins = []
    for key, size in sorted(groups, key=lambda group: -group[1]) if rule.endswith("d") else groups:
        fitting = [one for one in (bins[-1:] if rule[0] == "n" else bins) if sum(one.values()) + size <= capacity]
        if not fitting:
            bins.append({key: size})
        else:
            sign = {"b": -1, "w": 1}.get(rule[0], 0)
            min(fitting, key=lambda one: sign * sum(one.values()))[key] = size
    return [set(one) for one in bins]


@pytest.mark.parametrize("rule", ["nf", "ff", "bf", "wf", "nfd", "ffd", "bfd", "wfd"])
def test_segopt(db, rule):
    source = "SELECT k FROM generate_series(1, 60) k, generate_series(1, 1 + abs(hashint4(k)) % 55) ORDER BY random()"
    groups = rows(db, f"SELECT k, count(*) FROM ({source}) s GROUP BY k ORDER BY k")
    for key in ("segby", "sortseg"):
        materialize(db, source, replace=1, segmentation=50, segopt=rule, **{key: "k"})
        assert [{k for (k,) in some} for some in segments(db)] == packed(groups, 50, rule)
        assert all(map(is_sorted, segments(db)))


def test_splitseg(db):
    materialize(db, "sales", segmentation="id>1001", splitseg=500)
    assert sizes(db) == [251, 250, 500, 500, 499]
    assert rows(db, "TABLE m") == rows(db, "TABLE sales")
    source = """SELECT k, n FROM unnest('{10,10,70,5,5}'::int[]) WITH ORDINALITY s (size, k), generate_series(1, size) n
        ORDER BY -n"""
    materialize(db, source, replace=1, segmentation="0*k", segby="k", sort="n", splitseg=20)
    assert sizes(db) == [20, 70, 10] and all(map(is_sorted, segments(db, "n")))


def test_advice(db):
    materialize(db, "sales", segby="region", segby_advise="region;store;id,day", segmentation=100)
    refused(
        db,
        "segby_advise day",
        error=errors.CheckViolation,
        replace=1,
        segby="region",
        segby_advise="day",
        segmentation=100,
    )
    refused(
        db,
        "segby_advise store",
        "SELECT 0 id, 0 store, 'region 2' region, day, units, amount, weight FROM sales",
        append=1,
    )
    source = "SELECT day, day - date '2024-01-01' AS up, date '2025-01-01' - day AS down FROM sales"
    materialize(db, source, replace=1, sortseg="day", sortseg_advise="up", segmentation=500)
    refused(db, "sortseg_advise down", source, replace=1, sortseg="day", sortseg_advise="down", segmentation=500)
    refused(db, "sortseg_advise up", "SELECT date '2024-02-09' AS day, -1 AS up, 0 AS down", append=1)


def test_keys(db):
    materialize(db, "sales", keys="id", segmentation=500)
    refused(db, "keys store,day", error=errors.UniqueViolation, replace=1, keys="id;store,day")
    refused(db, "keys id", "SELECT * FROM sales WHERE id = 77", error=errors.UniqueViolation, append=1)
    refused(db, "keys k", "SELECT NULL::int AS k FROM generate_series(1, 2)", replace=1, keys="k")
    assert materialize(db, "SELECT store FROM sales", replace=1, dedup="store", keys="store") == (13, 1)


@pytest.mark.parametrize(
    ("order", "sql_order"), [(None, ""), ("units", "units NULLS FIRST,"), ("`units", "units DESC NULLS LAST,")]
)
def test_dedup_and_deduporder(db, order, sql_order):
    notices = notices_of(db)
    materialize(db, "sales", dedup="store,day", deduporder=order, segby="store", sort="amount", segmentation=400)
    assert have_same_rows(
        db, "TABLE m", f"SELECT DISTINCT ON (store, day) * FROM sales ORDER BY store, day, {sql_order} id"
    )
    assert notices == [] and all(map(is_sorted, segments(db, "amount")))
    materialize(db, "sales", replace=1, dedup="store", deduporder=order, segmentation=1000)
    winners = f"SELECT DISTINCT ON (id > 1000, store) * FROM sales ORDER BY id > 1000, store, {sql_order} id"
    assert rows(db, "TABLE m") == rows(db, f"SELECT * FROM ({winners}) w ORDER BY id")
    assert ["dedup" in notice for notice in notices] == [True]


BY_STORE = "OVER (PARTITION BY store"
SELECTIONS = {
    "units=NA": "units IS NULL",
    "units<-2": "units < -2 OR units IS NULL",
    "units<>1 2 NA": "units NOT IN (1, 2)",
    "units=store": "units IS NOT DISTINCT FROM store",
    "units>=store": "units >= store OR store IS NULL",
    "units+1=NA": "units IS NULL",
    "region='region 0' 'region 3'": "region IN ('region 0', 'region 3')",
    "id<9|id>99&id<>5&id<200": "(id < 9 OR id > 99) AND id <> 5 AND id < 200",
    "~id>5&id<1990": "NOT (id > 5 AND id < 1990)",
    "id<50&~id=3|id=4": "id < 50 AND NOT (id = 3 OR id = 4)",
    "id=1+2*3^2|id=7/2*2|(id=-2^2+6)": "id IN (19, 7, 2)",
    "(id<5)+(id<9)=1": "id BETWEEN 5 AND 8",
    "amount>=100.10&amount*2<300": "amount >= 100.10 AND amount < 150",
    "day>20240130&day<'2024-02-03'": "day > '2024-01-30' AND day < '2024-02-03'",
    "day(day+1)=1|yearmo(day)<>202401&quarter(day)=1": "day >= '2024-01-31'",
    "mod(units;3)=2": "units IN (-4, -1, 2, 5)",
    "if(id<10;1;id<20;0;id=25)": "id < 10 OR id = 25",
    "between(round(id;10);20;30)&ifnull(units;0)=0": "id BETWEEN 15 AND 34 AND units IS NULL",
    "endswith(region;'2')&max(units;2)=2&sqrt(id)<30": "region = 'region 2' AND coalesce(units, 0) <= 2 AND id < 900",
    "day=g_hi(store;;day)": f"day = max(day) {BY_STORE})",
    "amount=g_lo(store day;;amount)": f"amount = min(amount) {BY_STORE}, day)",
    "g_sum(store,day;units>0;units)=0": f"coalesce(sum(units) FILTER (WHERE units > 0) {BY_STORE}, day), 0) = 0",
    "weight>g_avg(store;;weight)": f"weight > avg(weight) {BY_STORE})",
    "g_cnt(store day;)>5": f"count(*) {BY_STORE}, day) > 5",
    "g_first1(store;;day)": f"row_number() {BY_STORE} ORDER BY day, id) = 1",
    "g_last1(store;weight>7;)": f"id = max(id) FILTER (WHERE weight > 7) {BY_STORE})",
    "g_rank(store;;day;units)=2 3": f"row_number() {BY_STORE} ORDER BY units DESC NULLS LAST, day, id) IN (2, 3)",
    "g_rank(store;;;units)=NA": "units IS NULL",
    "g_rankskip(store;;day)=5 6 7": f"rank() {BY_STORE} ORDER BY day DESC) IN (5, 6, 7)",
    "g_rankuniq(store;;weight)=4": f"dense_rank() {BY_STORE} ORDER BY weight DESC NULLS LAST) = 4",
    "g_cumsum(store;;day;units)=0": f"coalesce(sum(units) {BY_STORE} ORDER BY day, id), 0) = 0",
    "g_cumcnt(store;units>0;)=3": f"count(*) FILTER (WHERE units > 0) {BY_STORE} ORDER BY id) = 3",
    "weight=g_cumhi(store;;day;weight)": f"weight = max(weight) {BY_STORE} ORDER BY day, id)",
    "id=g_movhi(store;;day;id;3;'lag')": f"id = max(id) {BY_STORE} ORDER BY day, id ROWS 2 PRECEDING)",
    "day=g_movhi(store;;;day;4;'lead')": (
        f"day = max(day) {BY_STORE} ORDER BY id ROWS BETWEEN CURRENT ROW AND 3 FOLLOWING)"
    ),
    "g_movsum(store;;;units;3;'center')>5": (
        f"sum(units) {BY_STORE} ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) > 5"
    ),
    "g_first1(store;g_cnt(store day;)=1;day)": (
        "id IN (SELECT DISTINCT ON (store) id FROM (SELECT store, day, min(id) AS id FROM sales "
        "GROUP BY store, day HAVING count(*) = 1) single ORDER BY store, day)"
    ),
}


@pytest.mark.parametrize("selection", SELECTIONS)
def test_select(db, selection):
    materialize(db, "sales", segby="store", segmentation=500, select=selection)
    expected = rows(
        db, f"SELECT id FROM (SELECT id, {SELECTIONS[selection]} AS kept FROM sales) s WHERE kept ORDER BY id"
    )
    assert 0 < len(expected) < 2000
    assert rows(db, "SELECT id FROM m ORDER BY id") == expected


@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        ("float8", [(0.1, 1.0), (-0.1, 1.0), (0.1, -1.0), (-0.1, -1.0), (3.0, 1e20), (-4.0, 2.0)]),
        ("bigint", [(7, 3), (-7, 3), (7, -3), (-7, -3), (-6, 3), (2**62, 2**63 - 1), (-(2**53) - 1, 8)]),
    ],
)
def test_mod_and_abs_lose_no_digits(db, kind, pairs):
    listed = ", ".join(f"({x}::{kind}, {y}::{kind}, {x % y}::{kind}, {abs(x) % y}::{kind})" for x, y in pairs)
    source = f"SELECT * FROM (VALUES {listed}) pairs (x, y, plain, unsigned)"
    assert materialize(db, source, select="mod(x;y)=plain&mod(abs(x);y)=unsigned") == (len(pairs), 1)


def test_round_of_integers_loses_no_digits(db):
    source = f"""SELECT x, unit, (floor(x::numeric(60, 30) / unit + 0.5) * unit)::bigint AS nearest
        FROM unnest('{{0,14,15,-15,-16,{2**53 + 1},{-(2**62) - 5},{2**63 - 9}}}'::bigint[]) x,
             unnest('{{1,3,10,-10}}'::bigint[]) unit"""
    assert materialize(db, source, select="round(x;unit)-nearest=0&mod(round(x;unit);unit)=0") == (32, 1)
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        materialize(db, f"SELECT {2**63 - 1} AS x", replace=1, select="round(x;10)>0")


def test_select_sees_one_segment_after_dedup(db):
    materialize(db, "sales", segmentation=700, select="id=g_hi(;;id)|(i_()=2&seg_=1)")
    assert segments(db, "id") == [[(700,)], [(702,), (1400,)], [(2000,)]]
    assert materialize(db, "sales", replace=1, dedup="store", select="g_cnt(store;)=1") == (13, 1)


@pytest.mark.parametrize(
    "selection",
    ["id", "region", "id=", "(id=1", "id='", "g_hi(store;;day)", "g_sum(store;units;id)>0", "g_first1(;;units)",
     "g_sum(store)", "g_nothing(;;id)", "nothing(id)", "g_movhi(;;;id;0;)>0", "g_cnt(id+1;)>0", "mod(id;0)=1",
     "round(id;0)=1", "(" * 5000, "1+" * 5000 + "1"],
    ids=lambda selection: selection[:30],
)  # fmt: skip
def test_a_bad_selection(db, selection):
    refused(db, '"select"', select=selection)


TYPES = """
CREATE TYPE mood AS ENUM ('sad', 'calm', 'angry');
CREATE TYPE pair AS (n int, t text);
CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE > 0);
CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE typed (
  b bool, i2 int2, i8 int8, f4 real, f8 float8, n numeric, ns numeric(12, 3), v varchar(5), c char(4), bare bpchar,
  t text COLLATE "en-x-icu", folded text COLLATE blind, bytes bytea, d date, ts timestamp(2), tz timestamptz,
  tm time(1), iv interval, u uuid, m mood, ms mood[], p pair, dom price, ns_list numeric(4, 1)[], jb jsonb, ip inet,
  bits varbit(9), cash money, r int4range, nm name, one "char");
INSERT INTO typed VALUES
  (true, -32768, 9223372036854775807, '-0', 'Infinity', '1e40', 1.5, 'b ', 'ab', 'a ', 'a', 'Oslo', '\\x00ff',
   'infinity', '0001-01-01 BC', '2024-03-31 01:30+05', '24:00', '1 mon -3 days', gen_random_uuid(), 'angry',
   '{sad,NULL}', '(1,"x,y")', 10, '{{1.5},{2}}', '{"a": [1.0]}', '::1', '101', 1.25, '[1,5)', 'é', 'x'),
  (false, 7, -1, 0.1, 1e-310, -0.050, -999999999.999, '', '', '', 'B', 'OSLO', '', '1969-12-31', '-infinity',
   '-infinity', '00:00:00.5', '25 hours', gen_random_uuid(), 'sad', '{}', '(,)', 9.99, '[0:0]={3}', 'null',
   '10.0.0.0/8', '', -3, 'empty', '', 'y'),
  (true, 0, 0, 1e30, -5, -0.5, 0, 'Ünï', 'é', 'b', 'c', 'bergen', 'a', '2024-02-29', '2024-01-01 00:00:00.25',
   '1999-12-31 23:59:59.999999Z', '12:00', '1 day', gen_random_uuid(), 'calm', '{calm}', '(2,"")', 100, '{}', '"s"',
   '9.0.0.1', '1', 0, '(,3)', 'n', 'a');
INSERT INTO typed DEFAULT VALUES;
"""


def test_every_type_comes_back_as_itself(db):
    db.execute(TYPES)
    materialize(db, "typed")
    assert columns_of(db, "m") == columns_of(db, "typed")
    db.execute("INSERT INTO m TABLE typed")
    materialize(db, "typed", append=1)
    assert rows(db, "SELECT whole::text FROM m whole") == 3 * rows(db, "SELECT whole::text FROM typed whole")
    for condition in ["c = 'ab'", "v = 'b '", "t < 'B'", "folded = 'oslo'", "m > 'sad'", "ns = 1.5"]:
        assert value(db, f"SELECT count(*) FROM m WHERE {condition}") == 3 * value(
            db, f"SELECT count(*) FROM typed WHERE {condition}"
        )
    for name, *_ in columns_of(db, "typed"):
        materialize(db, "typed", replace=1, sortseg=name, segmentation=1)
        assert rows(db, "SELECT i2 FROM m") == rows(db, f"SELECT i2 FROM typed ORDER BY {name} NULLS FIRST, ctid"), name
        assert len(sizes(db)) == value(db, f"SELECT count(*) FROM (SELECT DISTINCT {name} FROM typed) d"), name
    assert materialize(db, "typed", replace=1, select="c='ab'&m='angry'&dom>9.99&dom*2=20&b") == (1, 1)
    refused(db, "json order", "SELECT '1'::json AS j FROM sales", replace=1, sort="j")


def columns_of(db, relation):
    return rows(
        db,
        f"""SELECT attname, atttypid, atttypmod, attcollation FROM pg_attribute
        WHERE attrelid = '{relation}'::regclass AND attnum > 0 ORDER BY attnum""",
    )


def test_types_come_back_through_afl_and_attach(db):
    db.execute(TYPES)
    materialize(db, "typed")
    db.execute("""
        CREATE TABLE scanned AS SELECT * FROM afl('filter(m, true)');
        SELECT afl('store(scan(m), copied)');
        CREATE TABLE chunks (LIKE "m$chunks" INCLUDING ALL);
        INSERT INTO chunks TABLE "m$chunks";
        SELECT scidb.attach('chunks', 'attached')""")
    for relation in ["scanned", "copied", "attached"]:
        assert columns_of(db, relation) == columns_of(db, "typed"), relation
        assert rows(db, f"SELECT whole::text FROM {relation} whole") == rows(db, "SELECT whole::text FROM typed whole")
    for condition in ["c = 'ab'", "t < 'B'", "folded = 'oslo'"]:
        assert value(db, f"SELECT count(*) FROM afl('scan(m)') WHERE {condition}") == value(
            db, f"SELECT count(*) FROM typed WHERE {condition}"
        )
    assert value(db, "SELECT count(*) FROM afl_rows('project(m, c)') AS t(c char(9)) WHERE c = 'ab'") == 1
    assert value(db, "SELECT count(*) FROM afl_rows('project(m, c)') AS t(c text) WHERE c = 'ab  '") == 1
    longer = "afl($$substitute(project(m, v), build(<s:string>[i=0:0], 'longer than five'))$$)"
    assert rows(db, f"SELECT pg_typeof(v)::text, v FROM {longer} WHERE v > 'l' AND v < 'm'") == [
        ("text", "longer than five")
    ]


def test_afl_writes_keep_to_the_columns(db):
    materialize(db, "SELECT 'ab'::char(4) AS c")
    db.execute("SELECT afl($$insert(build(<c:string>[i=0:0], 'ab'), m)$$)")
    assert rows(db, "SELECT c, count(*) FROM m WHERE c = 'ab' GROUP BY c") == [("ab  ", 2)]
    with pytest.raises(psycopg.errors.StringDataRightTruncation):
        db.execute("SELECT afl($$insert(build(<c:string>[i=0:0], 'abcde'), m)$$)")


def test_replace_keeps_views_and_grants(db):
    materialize(db, "sales")
    db.execute("""
        CREATE ROLE m_ann; GRANT SELECT (amount) ON m TO m_ann; COMMENT ON COLUMN m.amount IS 'money';
        CREATE VIEW totals WITH (security_barrier) AS
        SELECT store, sum(amount) FROM m JOIN generate_series(0, 5) store USING (store) GROUP BY 1""")
    db.execute("CREATE MATERIALIZED VIEW greatest_amount AS SELECT max(amount) FROM m WITH NO DATA")
    identity = "SELECT 'm'::regclass::oid, reloptions FROM pg_class WHERE relname = 'totals'"
    before = rows(db, identity)
    for source in [
        "SELECT * FROM m WHERE id > 9",
        "SELECT *, 1 AS one FROM sales",
        "SELECT 'x' AS id, amount, store FROM sales",
    ]:
        expected = rows(db, f"SELECT store, sum(amount) FROM ({source}) s WHERE store <= 5 GROUP BY 1 ORDER BY 1")
        whole = rows(db, source)
        materialize(db, source, replace=1)
        assert rows(db, "TABLE m") == whole and rows(db, "TABLE totals ORDER BY 1") == expected
    assert rows(db, identity) == before
    db.execute("REFRESH MATERIALIZED VIEW greatest_amount")
    assert rows(db, "TABLE greatest_amount") == rows(db, "SELECT max(amount) FROM sales")
    db.execute("DROP MATERIALIZED VIEW greatest_amount")
    assert rows(
        db,
        """SELECT has_column_privilege('m_ann', 'm', n, 'SELECT'), col_description('m'::regclass, n)
        FROM unnest('{2,3}'::int2[]) n""",
    ) == [
        (True, "money"),
        (False, None),
    ]
    refused(db, "totals amount", "SELECT store FROM sales", error=errors.DependentObjectsStillExist, replace=1)
    refused(db, "totals store", "SELECT amount, store::text FROM sales", replace=1)
    assert rows(db, "SELECT versions FROM scidb.arrays") == [(1,)]


def chunks(db):
    """The version that last wrote each chunk, by segment."""
    return rows(
        db,
        """SELECT get_byte(key, 5)::int, max(first_version) FROM "m$chunks" WHERE kind = 'c' GROUP BY key
        ORDER BY key""",
    )


def days(*numbers):
    return f"SELECT n AS day, -n AS v FROM unnest(ARRAY{list(numbers)}) n"


def test_append_by_range(db):
    materialize(db, days(10, 12, 20, 22, 30, 32), sortseg="day", segmentation=2)
    assert materialize(db, days(41, 21, 16, 26, 40), append=1, segmentation=0) == (11, 6)
    assert segments(db, "day") == [
        [(day,) for day in some] for some in ([10, 12], [20, 21, 22], [30, 32], [16], [26], [40, 41])
    ]
    assert chunks(db) == [(0, 1), (1, 2), (2, 1), (3, 2), (4, 2), (5, 2)]
    refused(db, "segby append", days(1), append=1, segby="v")
    refused(db, "sort append", days(1), append=1, sort="v")
    refused(db, "keeporder sortseg", days(1), append=1, keeporder=1)
    refused(db, "store_type append", days(1), append=1, store_type="ssd")


def test_append_to_the_last_keys_leaves_the_chunks_before(db):
    source = "SELECT n / 1000 AS day, n AS v FROM generate_series({}, {}) n"
    materialize(db, source.format(0, 199999), sortseg="day", dedup="day,v", select="v>=0")
    materialize(db, source.format(199000, 199999), append=1)
    assert chunks(db) == [(0, 1), (0, 1), (0, 1), (0, 2)]
    assert rows(db, "SELECT count(*), sum(v) FROM m") == [(200000, sum(range(200000)))]


def test_append_matches_columns_by_name(db):
    materialize(db, "SELECT 1::bigint AS k, 'a'::varchar(2) AS t, 1::numeric(4, 1) AS n", segby="k", sort="n")
    db.execute("ALTER FOREIGN TABLE m RENAME k TO key")
    assert materialize(db, "SELECT 0.26 AS n, 1 AS key, 'bc' AS t", append=1, segby="key") == (2, 1)
    assert rows(db, "SELECT m::text FROM m") == [("(1,bc,0.3)",), ("(1,a,1.0)",)]
    refused(db, "long", "SELECT 1 AS key, 'abc' AS t, 1 AS n", append=1)
    refused(db, '"n"', "SELECT 1 AS key, 'a' AS t, now() AS n", append=1)
    refused(db, 'lacks "n"', "SELECT 1 AS key, 'a' AS t", append=1)
    refused(db, '"more"', "SELECT 1 AS key, 'a' AS t, 1 AS n, 2 AS more", append=1)


def test_append_filters_only_the_segments_it_touches(db):
    materialize(db, days(1, 1, 2, 2, 3, 3), segby="day", segmentation=2)
    materialize(db, days(2), append=1, dedup="day")
    materialize(db, days(3), append=1, select="day<>1 3")
    assert sizes(db) == [2, 1, 0]


def test_end_append(db):
    materialize(db, days(10, 12, 20, 22), sortseg="day", segmentation=2)
    assert materialize(db, days(30, 21, 40, 50), end_append=1) == (8, 2)
    assert segments(db, "day")[1] == [(20,), (21,), (22,), (30,), (40,), (50,)]
    refused(db, "end_append", days(12), append=1, end_append=1)


def test_exclusive(db):
    materialize(db, days(10, 12, 20, 22), sortseg="day", segmentation=2)
    materialize(db, days(22, 11), append=1, exclusive=1)
    assert segments(db, "day") == [[(10,), (12,), (11,)], [(20,), (22,), (22,)]]
    assert rows(db, "SELECT sorted, min_key, max_key FROM scidb.segments('m')") == [
        (False, "10", "12"),
        (True, "20", "22"),
    ]
    materialize(db, days(12), append=1)
    assert segments(db, "day")[0] == [(10,), (11,), (12,), (12,)]
    assert value(db, "SELECT bool_and(sorted) FROM scidb.segments('m')")


def test_append_after_other_writes(db):
    materialize(db, days(1, 2, 3, 4), sortseg="day", segmentation=2)
    db.execute("DELETE FROM m WHERE day = 3")
    assert value(db, "SELECT bool_and(sorted) FROM scidb.segments('m')")
    db.execute("INSERT INTO m VALUES (1, 0)")
    assert not value(db, "SELECT bool_or(sorted) FROM scidb.segments('m')")
    assert rows(db, "SELECT day, count(*) FROM m GROUP BY day ORDER BY day") == [(1, 2), (2, 1), (4, 1)]
    materialize(db, days(0), append=1)
    assert segments(db, "day") == [[(0,)], [(1,), (1,)], [(2,), (4,)]]


@pytest.mark.parametrize(
    "layout",
    [
        {"segby": "store"},
        {"segby": "store,region", "sort": "day", "segopt": "bfd"},
        {"sortseg": "day", "sort": "amount", "keys": "id"},
        {"sortseg": "amount", "segopt": "ffd"},
        {"sortseg": "weight", "splitseg": 250},
        {"sortseg": "store", "dedup": "store,day", "deduporder": "`amount"},
        {"segby": "day", "sort": "units", "select": "g_rank(day;;id;amount)<=3", "splitseg": 100},
    ],
    ids=str,
)
def test_appends_give_what_one_load_would(db, layout):
    materialize(db, "sales", path="at_once", segmentation=200, **layout)
    materialize(db, "SELECT * FROM sales WHERE id <= 20", segmentation=200, **layout)
    for low, high in itertools.pairwise([20, 21, 60, 900, 1000, 2000]):
        materialize(db, f"SELECT * FROM sales WHERE id > {low} AND id <= {high}", append=1)
    assert have_same_rows(db, "TABLE m", "TABLE at_once")
    assert are_whole(segments(db, layout.get("segby") or layout["sortseg"]))
    if order := ",".join(layout[name] for name in ("sortseg", "sort") if name in layout):
        assert all(map(is_sorted, segments(db, order)))


def test_afl_reads_the_table(db):
    materialize(db, "sales", segby="store", segmentation=300)
    counted = "SELECT store, n FROM afl('grouped_aggregate(filter(m, weight > 2), count(*) as n, store)') ORDER BY 1"
    assert rows(db, counted) == rows(
        db, "SELECT store, count(*) FROM sales WHERE weight > 2 AND store >= 0 GROUP BY 1 ORDER BY 1"
    )
    assert rows(db, "SELECT id FROM afl('limit(sort(m, id), 3)')") == [(1,), (2,), (3,)]
    assert value(db, "SELECT afl_text('project(m, id)')").count("(") == 2000
    db.execute("SELECT afl('store(m, copy)')")
    assert have_same_rows(db, "TABLE copy", "TABLE sales")
    assert rows(db, "SELECT name FROM scidb.materialized_tables") == [("m",)]
