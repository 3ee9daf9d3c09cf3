"""What was stored in format 1 is still read, and can be written to. fixtures/writes.sql shows how it was made."""

import pytest
from connections import rows
from spread import afl
from stored_fixture import restore

LEVELS = ["none", "fastest", "faster", "fast", "small", "smaller", "smallest"]


@pytest.fixture(scope="module")
def restored(fleet):
    with restore(fleet) as connection:
        yield connection


@pytest.fixture
def db(restored):
    with restored.transaction(force_rollback=True):
        yield restored


def assert_same_rows(db, table, model):
    """As text, which also shows the decimals of a numeric."""
    got, want = (sorted(rows(db, f"SELECT r::text FROM {name} r")) for name in (table, model))
    assert got == want != []


def test_versions_and_late_labels(db):
    first = {(day, x): (day * 1000 + x + 0.5, f"s{x % 3}") for day in (10, 20, 30) for x in range(-2, 40)}
    second = first | {(15, 1): (None, "late")}
    third = {cell: values for cell, values in second.items() if cell != (20, 7)}
    fourth = {cell: (*values, 9) for cell, values in third.items()}
    for version, model in enumerate([first, second, third, fourth], start=1):
        assert afl(db, f"series@{version}") == [(*cell, *values) for cell, values in sorted(model.items())]
    db.execute("INSERT INTO series VALUES (12, 0, 1, 'new', 1)")
    assert [day for day, *_ in afl(db, "slice(series, x, 0)")] == [10, 12, 20, 30]


def test_grids_and_labels(db):
    for name in ("scattered", "copied"):
        assert afl(db, name) == [(-(10**15), 5, 1), (0, 0, 2), (10**15, 10**9, 3)]
    assert afl(db, "line") == [(i, i % 2 == 0) for i in range(65000, 70000)]
    assert afl(db, "apply(labelled, reason, missing_reason(v))") == [
        (45.5 - y, f"k{(x + 1) % 3}", *((None, x + 1) if x == y else (10 * y + x, -1)))
        for y in range(3)
        for x in range(3)
    ]


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_of_compression(db, level):
    assert_same_rows(db, f"at_{level}", "model.codecs")


def test_the_fixture_has_each_compressor_and_codec(db):
    """Each of these tables is one chunk, whose blocks start with those two bytes as docs/format.md says."""
    starts = set()
    for level in LEVELS:
        ((summary, payload),) = rows(db, f"""SELECT summary, payload FROM "at_{level}$chunks" WHERE kind = 'c'""")
        offset = -len(summary) % 8
        for (size,) in rows(
            db, f"SELECT bytes::int FROM afl('summarize(at_{level}, by_attribute: true)') WHERE bytes > 0"
        ):
            starts.add(tuple(payload[offset : offset + 2]))
            offset += -(-size // 8) * 8
    assert {compressor for compressor, _ in starts} == {0, 1, 2}
    assert {codec for compressor, codec in starts if compressor == 0} == set(range(9))


def test_segments_and_indexes(db):
    assert_same_rows(db, "typed", "model.typed")
    assert rows(db, "SELECT rows FROM scidb.segments('typed')") == [(325,)] * 4
    for column, condition in [("level", "level >= 100 AND level < 102"), ("code", "code = 's7'")]:
        query = f"SELECT count(*) FROM {{}} WHERE {condition}"
        assert rows(db, query.format("typed")) == rows(db, query.format("model.typed"))
        assert f"index on {column}" in str(rows(db, "EXPLAIN ANALYZE " + query.format("typed")))
    assert rows(db, "SELECT lower, count FROM scidb.distribution('typed', 'level') WHERE count > 0") == rows(
        db, "SELECT level, count(*) FROM model.typed WHERE level < 'NaN' GROUP BY 1 ORDER BY 1"
    )
    db.execute("CREATE TABLE more AS TABLE model.typed; UPDATE more SET n = -n")
    db.execute("SELECT scidb.materialize('more', path => 'public.typed', append => '1')")
    assert rows(db, "SELECT rows FROM scidb.segments('typed')") == [(650,)] * 4


def test_layers_and_a_model(db):
    """Each value of this model is half of the one before it."""
    assert rows(db, "SELECT shop, coeff_name, coeff_value FROM estimate") == [(1, "AR1", 0.5), (2, "AR1", 0.5)]
    units = {(shop, week): value for shop, week, value in rows(db, "TABLE model.sales")}
    layer = "TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME(estimate), LAYER(ARTFITRESIDUALS)))"
    assert rows(db, f"SELECT shop, row_i, residual FROM uaf('EXECUTE FUNCTION {layer}') WHERE row_i > 1") == [
        (shop, week, pytest.approx(units[shop, week] - units[shop, week - 1] / 2))
        for shop, week in sorted(units)
        if week > 1
    ]
    forecast = "TD_ARIMAFORECAST(ART_SPEC(TABLE_NAME(estimate)), FUNC_PARAMS(FORECAST_PERIODS(3)))"
    assert rows(db, f"SELECT shop, forecast_value FROM uaf('EXECUTE FUNCTION {forecast}')") == [
        (shop, pytest.approx(units[shop, 20] / 2**step)) for shop in (1, 2) for step in (1, 2, 3)
    ]


def test_placements(db):
    summary = "SELECT x / 64, count(*), sum(v * y) FROM {} GROUP BY 1 ORDER BY 1"
    assert rows(db, summary.format("hashed")) == rows(db, summary.format("model.grid"))
    for table, servers in [("striped", "a b a b"), ("grouped", "b ab b ab")]:
        assert_same_rows(db, table, "model.sales")
        assert ["".join(names) for (names,) in rows(db, f"SELECT servers FROM scidb.segments('{table}')")] == (
            servers.split()
        )
    # So the placements give new chunks the servers that they gave these.
    assert rows(db, "SELECT scidb.rebalance()") == [(0,)]
