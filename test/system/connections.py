"""Databases for tests, and what is asked of any connection."""

import re
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg


@contextmanager
def database_maker():
    """Makes empty databases, and gives their names."""
    names = []
    with psycopg.connect(autocommit=True) as admin:

        def create():
            names.append(f"test_{uuid.uuid4().hex}")
            admin.execute(f"CREATE DATABASE {names[-1]}")
            return names[-1]

        yield create
        for name in names:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def database_with_extension():
    """A connection in autocommit mode to a new database."""
    with database_maker() as create, psycopg.connect(dbname=create(), autocommit=True) as db:
        db.execute("CREATE EXTENSION scidb_pg")
        yield db


def rows(db, query):
    return db.execute(query).fetchall()


def backend_status(db, field):
    """A number in the backend's /proc status. Sizes are in kilobytes."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{db.info.backend_pid}/status").read_text())[1])
