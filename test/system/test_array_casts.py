"""Casts between scidb_array and PostgreSQL's arrays, against PostgreSQL's own casts and unnest."""

import numpy as np
import pytest

NUMBERS = ["int2", "int4", "int8", "float4", "float8"]
SHAPES = [(1,), (7,), (3, 5), (2, 3, 4), (2, 1, 2, 1, 2, 3), (301, 409)]


def store_samples(db, element, nulls):
    """In a table, where small arrays have short headers and the large one is in TOAST."""
    rng = np.random.default_rng(5)
    db.execute(f"CREATE TABLE samples (odd bool, plain {element}[])")
    for shape in SHAPES:
        values = rng.uniform(-30000, 30000, shape).astype(object)
        values[rng.random(shape) < nulls] = None
        db.execute(f"INSERT INTO samples VALUES (true, %s::float8[]::{element}[])", [values.tolist()])


@pytest.mark.parametrize("nulls", [0, 0.2])
@pytest.mark.parametrize("element", NUMBERS)
def test_an_array_comes_back_as_postgres_would_cast_it(db, element, nulls):
    store_samples(db, element, nulls)
    for target in NUMBERS:
        same = f"SELECT count(*) FROM samples WHERE plain::scidb_array::{target}[] = plain::{target}[]"
        assert db.execute(same).fetchone() == (len(SHAPES),), target


@pytest.mark.parametrize("nulls", [0, 0.2])
@pytest.mark.parametrize("element", NUMBERS)
def test_the_cells_are_the_elements_in_order(db, element, nulls):
    store_samples(db, element, nulls)
    for (plain,) in db.execute("SELECT plain::text FROM samples WHERE array_ndims(plain) = 2").fetchall():
        source = f"%s::{element}[]"
        expected = db.execute(f"SELECT unnest({source})", [plain]).fetchall()
        cells = f"SELECT v FROM scidb.cells({source}::scidb_array) AS cell(y int8, x int8, v {element}) ORDER BY y, x"
        assert db.execute(cells, [plain]).fetchall() == expected


@pytest.mark.parametrize("element", NUMBERS)
def test_lower_bounds_and_no_elements(db, element):
    again = f"SELECT %s::{element}[]::scidb_array::{element}[]::text"
    assert db.execute(again, ["[-3:-2][5:6]={{1,2},{3,4}}"]).fetchone() == ("{{1,2},{3,4}}",)
    assert db.execute(again, ["{}"]).fetchone() == ("{}",)
    assert db.execute(again, ["{NULL,NULL}"]).fetchone() == ("{NULL,NULL}",)
