"""Fixtures on the server that PGHOST and PGUSER name. `make test` starts one."""

import shutil

import pytest
from cluster import server_folder
from connections import database_maker, database_with_extension
from series_calls import Calls
from spread import Fleet


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the fault tests long, and those that need root")


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


@pytest.fixture
def new_database():
    """Makes empty databases, and gives their names."""
    with database_maker() as create:
        yield create


@pytest.fixture(scope="module")
def calls():
    """Calls series functions on temporary tables, in one database for the whole module."""
    with database_with_extension() as connection:
        yield Calls(connection)


@pytest.fixture
def db():
    """A connection in autocommit mode to a new database with the extension."""
    with database_with_extension() as connection:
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
