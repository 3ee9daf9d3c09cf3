"""What the tests of file formats share."""

import io

import numpy as np
import psycopg
import pytest
from psycopg import sql


def placeholders(parameters):
    return "".join(", %s" for _ in parameters)


def run(db, statement, *parameters):
    db.execute(f"SELECT afl_exec(%s::text{placeholders(parameters)})", [statement, *parameters])


def export(db, statement, file_format, *parameters):
    query = f"SELECT afl_export(%s::text, %s::text{placeholders(parameters)})"
    return bytes(db.execute(query, [statement, file_format, *parameters], binary=True).fetchone()[0])


def store(db, name, values):
    np.save(file := io.BytesIO(), values)
    run(db, f"store(read_npy($1), {name})", file.getvalue())


def read(db, statement):
    """As a NumPy array, in which empty cells and nulls are NaN."""
    return np.load(io.BytesIO(export(db, statement, "npy")))


def cursor(db, statement, *parameters):
    """Typed rows need a literal, so a statement with parameters goes through a stored array."""
    if parameters:
        run(db, f"store({statement}, result)", *parameters)
        statement = "scan(result)"
    found = db.execute(sql.SQL("SELECT * FROM afl({})").format(statement), prepare=False)
    if parameters:
        run(db, "remove(result)")
    return found


def rows(db, statement, *parameters):
    return cursor(db, statement, *parameters).fetchall()


def refusal(db, statement, *parameters):
    """The error that the statement must raise, which is never an internal one."""
    with pytest.raises(psycopg.Error) as raised:
        run(db, statement, *parameters)
    assert raised.value.sqlstate not in (None, "XX000")
    return raised.value
