"""Builds the example plugin against the installed header, as the manual says, and uses it."""

import subprocess
from pathlib import Path

import psycopg
import pytest
from afl_files import rows
from cluster import PG_CONFIG

SOURCE = Path(__file__).resolve().parents[1] / "plugin" / "example.cpp"
MATRIX = "build(<v:double>[x=1:3, y=1:3], x * y)"


def compiled(source, folder):
    headers = subprocess.check_output([PG_CONFIG, "--includedir-server"], text=True).strip() + "/extension"
    path = folder / f"{source.stem}.so"
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", "-I", headers, source, "-o", path], check=True)
    return str(path)


@pytest.fixture
def plugin(folder):
    return compiled(SOURCE, folder)


def test_a_plugin_serves_every_new_connection_until_it_is_unloaded(db, plugin):
    db.execute("SELECT afl_exec('load_library($1)', %s::text)", [plugin])
    with psycopg.connect(dbname=db.info.dbname, autocommit=True) as other:
        assert rows(other, f"diagonal({MATRIX})") == [(1, 1), (2, 4), (3, 9)]
        assert rows(other, f"slice(aggregate({MATRIX}, hmean(v), x), x, 2)") == [(0, pytest.approx(36 / 11))]
        assert rows(other, "build(<c:double>[i=0:0], celsius(300 + i))") == [(0, pytest.approx(26.85))]
        assert plugin in [name for _, name in rows(other, "list('libraries')")]
        with pytest.raises(psycopg.errors.ExternalRoutineException, match="celsius: nothing is colder"):
            rows(other, "build(<c:double>[i=0:999999], celsius(500000 - i))")
        with pytest.raises(psycopg.errors.ExternalRoutineException, match="matrix of doubles"):
            rows(other, "diagonal(build(<v:double>[x=1:3], x))")

    db.execute("SELECT afl_exec('unload_library($1)', %s::text)", [plugin])
    with psycopg.connect(dbname=db.info.dbname) as other, pytest.raises(psycopg.errors.UndefinedFunction):
        rows(other, f"diagonal({MATRIX})")


def test_a_missing_plugin_and_an_ordinary_role_are_refused(db):
    with pytest.raises(psycopg.errors.UndefinedFile):
        db.execute("SELECT afl_exec($$load_library('no_such_plugin')$$)")
    assert db.execute("SHOW scidb.libraries").fetchall() == [("",)]
    db.execute("SET ROLE pg_monitor")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("SELECT afl_exec($$load_library('example')$$)")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("SET scidb.libraries = 'example'")


@pytest.mark.parametrize(
    "offer",
    [
        'scidb_pg::ArrayOperator{name, "", "", nullptr, nullptr}',
        'scidb_pg::AggregateFunction{name, "", "double", "double", 8, nullptr, nullptr, nullptr}',
    ],
    ids=["operator", "aggregate"],
)
def test_a_plugin_that_offers_a_name_twice_is_refused(db, folder, offer):
    (folder / "twice.cpp").write_text(f"""#include "scidb_pg/plugin.h"
        SCIDB_PLUGIN(registry) {{ for (const char* name : {{"twin", "Twin"}}) registry.add({offer}); }}""")
    with pytest.raises(psycopg.errors.DuplicateFunction, match="(?i)twin"):
        db.execute("SELECT afl_exec('load_library($1)', %s::text)", [compiled(folder / "twice.cpp", folder)])
