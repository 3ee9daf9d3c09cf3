"""Faults that other array stores have shipped. Those that need no server are among the unit tests."""

import platform
import subprocess
from pathlib import Path

import psycopg
import pytest
from afl_files import run
from cluster import BIN
from connections import rows

LAST = 2**62 - 1


@pytest.mark.parametrize(
    ("dimensions", "corner"),
    [
        (f"x=0:{LAST},1000,0", [LAST]),
        (f"x={-LAST}:{LAST},1000,0", [-LAST]),
        ("x=0:2147483647, y=0:2147483647, z=0:2147483647", [2**31 - 1] * 3),
        ("x=0:999999999,10,0, y=0:999999999,10,0", [10**9 - 1] * 2),
    ],
)
def test_the_farthest_cell_reads_back(db, dimensions, corner):
    run(db, f"create array far <v:int64>[{dimensions}]")
    origin = [0] * len(corner)
    for cell in ((*corner, 7), (*origin, 8)):
        db.execute(f"INSERT INTO far VALUES {cell}")
    assert sorted(rows(db, "SELECT * FROM far")) == sorted([(*corner, 7), (*origin, 8)])
    ones = ", ".join("1" * len(corner))
    for operator in (
        f"window(far, {ones}, {ones}, sum(v) as s)",
        f"regrid(far, {ones.replace('1', '1000')}, sum(v) as s)",
    ):
        assert rows(db, f"SELECT s FROM afl('{operator}') ORDER BY s") == [(7,), (8,)]


def test_removed_cells_stay_removed(db):
    run(db, "create array a <v:int64>[i=0:*]; insert(build(<v:int64>[i=0:3], i + 1), a); delete(a, i > 0)")
    run(db, "insert(build(<v:int64>[i=9000000:9000000], 9), a)")
    assert rows(db, "SELECT * FROM a") == [(0, 1), (9_000_000, 9)]


def test_a_restore_needs_no_search_path(new_database, tmp_path):
    source, copy = new_database(), new_database()
    with psycopg.connect(dbname=source, autocommit=True) as db:
        db.execute("""
            CREATE SCHEMA aside; CREATE EXTENSION scidb_pg SCHEMA aside;
            SELECT aside.afl('store(build(<v:double>[x=1:4], x), a)');
            CREATE TABLE scenes (image aside.scidb_array CHECK (scidb.aggregate(image, 'max(v)')::float8[] < '{9}'));
            INSERT INTO scenes VALUES (aside.afl_array('scan(a)'))""")
        db.execute("CREATE MATERIALIZED VIEW total AS SELECT v_sum FROM aside.afl('sum(a)')")
    subprocess.run([BIN / "pg_dump", "-Fc", "-f", tmp_path / "dump", source], check=True)
    subprocess.run([BIN / "pg_restore", "-j4", "--exit-on-error", "-d", copy, tmp_path / "dump"], check=True)
    with psycopg.connect(dbname=copy) as db:
        assert rows(db, "SELECT v_sum, image::float8[] FROM total, scenes") == [(10, [1, 2, 3, 4])]


def test_the_largest_value_can_be_dumped(db):
    """Cells of 10 MB of random bytes. A value is refused unless its text is sure to fit."""
    db.execute(
        "CREATE TABLE piece AS SELECT decode(string_agg(md5(n::text), ''), 'hex') b FROM generate_series(1, 625000) n"
    )
    db.execute("CREATE TABLE scenes (image scidb_array)")
    add = "INSERT INTO scenes SELECT afl_array('build(<v:binary>[i=1:%d], $1)', b) FROM piece"
    count = 15
    while True:
        try:
            db.execute(add % count)
            break
        except psycopg.errors.ProgramLimitExceeded:
            count -= 1
    assert 5 < count < 15
    assert rows(db, "SELECT image::text::scidb_array IS NOT NULL FROM scenes") == [(True,)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the run-time dispatch is x86-64's")
def test_the_build_runs_on_a_cpu_without_avx():
    tests = Path(__file__).resolve().parents[2] / "build" / "unit_tests"
    chosen = "*.Arithmetic:*.PeerFaults:*.LabelsMatchInAnyOrder:*Fixture*:*.MultiplyMatrices:FourLanes.*"
    subprocess.run(["qemu-x86_64", "-cpu", "qemu64", tests, f"--gtest_filter={chosen}"], check=True)
