"""read_npy and the npy export, against NumPy."""

import io
from pathlib import Path

import numpy as np
import psycopg
import pytest
from afl_files import cursor, export, refusal, rows, run


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def exported(db, statement, *parameters):
    return np.load(io.BytesIO(export(db, statement, "npy", *parameters)))


def test_reads_each_type_in_each_order(db):
    for dtype in ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", ">f8", "U3", "M8[s]", "M8[D]", "M8[M]"]:
        for order in "CF":
            values = np.asarray(np.arange(24).reshape(2, 3, 4).astype(dtype), order=order)
            found = rows(db, "read_npy($1)", npy(values))
            assert [row[:3] for row in found] == list(np.ndindex(2, 3, 4))
            assert np.array_equal(np.array([row[3] for row in found], dtype), values.ravel()), (dtype, order)


@pytest.mark.parametrize("shape", [(0, 3), (300_000,), (700, 900), (3, 70_000), (50, 60, 70)])
@pytest.mark.parametrize("order", "CF")
def test_round_trip_keeps_every_bit(db, folder, shape, order):
    values = np.asarray(np.random.default_rng(1).integers(0, 2**64, shape, "u8").view("f8"), order=order)
    np.save(folder / "values.npy", values)
    run(db, f"store(read_npy('{folder}/values.npy'), stored)")
    found = exported(db, "stored")
    assert (found.shape, found.tobytes()) == (shape, values.tobytes())


def test_records(db):
    dtype = np.dtype([("flag", "?"), ("größe", "f8"), ("it's", "U2"), ("at", "M8[us]")], align=True)
    values = np.array([(True, 1.5, "né", "2020-01-02T03:04:05.000006"), (False, -2, "", "NaT")], dtype)
    found = exported(db, "read_npy($1)", npy(values))
    assert (found.dtype.names, found.tolist()) == (dtype.names, values.tolist())


def test_names_and_strings_come_back_through_both_ends(db):
    values = np.array([("plain",), ("né",), ("",)], [("it's a\\b", ">U5")])
    found = exported(db, "read_npy($1)", export(db, "apply(read_npy($1), n, 1)", "npy", npy(values)))
    assert (found.dtype.names, found.tolist()) == (("it's a\\b", "n"), [("plain", 1), ("né", 1), ("", 1)])


def test_lost_nanoseconds_give_one_warning(db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    run(db, "read_npy($1)", npy(np.array([1000, 2000], "M8[ns]")))
    assert notices == []
    run(db, "read_npy($1)", npy(np.array([1001, 2001], "M8[ns]")))
    assert ["nanoseconds" in notice for notice in notices] == [True]


def test_gaps_become_nan_or_an_error(db):
    found = exported(db, "build(<v:double null>[x=1:2, y=0:*], '[[1,null,3],[(),5]]', true)")
    np.testing.assert_array_equal(found, [[1, np.nan, 3], [np.nan, 5, np.nan]])
    with pytest.raises(psycopg.Error, match=r"no value at \{1\}"):
        exported(db, "build(<v:int32 null>[i=0:2], '[1,null,3]', true)")
    with pytest.raises(psycopg.Error, match="the limit is"):
        exported(db, "build(<v:double>[x=0:999999999, y=0:999999999], '[[{5,5}(1)]]', true)")


def test_far_and_infinite_dates_come_back(db):
    days = "{-infinity,4713-01-01 BC,2024-02-29,5874897-12-31,infinity}"
    db.execute(f"CREATE TABLE t AS SELECT unnest('{days}'::date[]) AS v")
    file = export(db, "sql('TABLE t')", "npy")
    assert np.load(io.BytesIO(file))[2:4].astype(str).tolist() == ["2024-02-29", "5874897-12-31"]
    run(db, "store(read_npy($1), back)", file)
    assert db.execute("SELECT array_agg(v ORDER BY i0) = %s::date[] FROM back", [days]).fetchone() == (True,)
    assert refusal(db, "read_npy($1)", npy(np.array([2**31], "M8[D]"))).sqlstate == "22008"


@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_escapes_in_the_names_of_fields(db):
    names = ("a\x01b", "no\xa0break", "thin\u2009gap", "tag\U000e0041", "tab\t'\"", "back\\x41")
    file = npy(np.zeros(1, [(name, "i4") for name in names]))
    assert tuple(column.name for column in cursor(db, "read_npy($1)", file).description[1:]) == names
    assert exported(db, "read_npy($1)", file).dtype.names == names
    for escape in (rb"\x00", rb"\x4g", rb"\u12"):
        assert refusal(db, "read_npy($1)", file.replace(rb"\x01", escape)).sqlstate == "22P04"


def test_bad_files_are_errors(db):
    whole = npy(np.arange(4.0))
    for size in range(len(whole)):
        assert refusal(db, "read_npy($1)", whole[:size]).sqlstate == "22P04"
    assert "|O" in str(refusal(db, "read_npy($1)", npy(np.array([{}]))))
    assert "truncated" in str(
        refusal(db, "read_npy($1)", whole.replace(b"(4,), }" + b" " * 12, b"(4000000000000,), }"))
    )


def test_the_manuals_round_trip(db, monkeypatch):
    page = (Path(__file__).resolve().parents[2] / "docs/recipes.md").read_text()
    monkeypatch.setenv("PGDATABASE", db.info.dbname)
    names = {}
    exec(page.split("```python\n")[1].split("```")[0], names)
    assert names["coarse"].tolist() == [[2.5, 4.5], [10.5, 12.5]]
