"""Fixtures on the server that PGHOST and PGUSER name. `make test` starts one."""

import shutil
import uuid
from contextlib import contextmanager

import psycopg
import pytest
from cluster import server_folder
from series_calls import Calls
from spread import Fleet


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the fault tests long, and those that need root")


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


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


@pytest.fixture
def new_database():
    """Makes empty databases, and gives their names."""
    with database_maker() as create:
        yield create


@pytest.fixture(scope="module")
def calls():
    """Calls series functions on temporary tables, in one database for the whole module."""
    with database_maker() as create, psycopg.connect(dbname=create(), autocommit=True) as connection:
        connection.execute("CREATE EXTENSION scidb_pg")
        yield Calls(connection)


@pytest.fixture
def db(new_database):
    """A connection in autocommit mode to a new database with the extension."""
    with psycopg.connect(dbname=new_database(), autocommit=True) as connection:
        connection.execute("CREATE EXTENSION scidb_pg")
        yield connection


@pytest.fixture
def folder():
    """For files that the server reads or writes."""
    path = server_folder()
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def fleet():
    """A private coordinator, and the servers a, b and c."""
    with Fleet() as servers:
        yield servers
