"""A join or an aggregate that PostgreSQL's workers share gives what it gives on a heap table."""

import psycopg
import pytest
from afl_files import run

# The engine leaves these to PostgreSQL: each has a condition that it cannot compute.
LEFT_JOIN = "{0} LEFT JOIN kinds ON kinds.k = {0}.k AND gcd(v, kind) < 3"
JOINS = [
    f"SELECT kind, count(*), sum(v), max(s) FROM {LEFT_JOIN} GROUP BY 1 ORDER BY 1",
    f"SELECT count(*), sum(v) FROM {LEFT_JOIN} WHERE x > 200 AND v % 3 = 0 AND md5(s) < '8'",
    f"SELECT count(*), sum(v) FROM {LEFT_JOIN} WHERE v > (SELECT max(k) * 9000 FROM kinds)",
    "SELECT count(*), count(kind) FROM {0} LEFT JOIN kinds ON kinds.k = v AND gcd(x, kind) < 3",
    "SELECT count(*), sum(a.x - b.y) FROM {0} a JOIN {0} b ON a.v = b.v + 7 AND md5(a.s || b.s) > '4'",
    f"SELECT count(*) FROM {LEFT_JOIN} WHERE v < 0",
    "SELECT k, count(*), sum(v), max(v / 7::float8) FROM {0} WHERE md5(s || v) < '8' GROUP BY 1 ORDER BY 1",
]


@pytest.fixture
def joined(db):
    cells = "apply(build(<v:int64 null>[x=0:899, y=0:599], x * 600 + y), k, (x * 7 + y) % 53, s, string(y % 9))"
    run(db, f"store({cells}, cells)")
    db.execute("""CREATE TABLE kinds AS SELECT k::bigint, k % 7 AS kind FROM generate_series(0, 49) AS k;
                  DELETE FROM cells WHERE v % 1000 = 1;
                  CREATE TABLE heap AS SELECT * FROM cells; ANALYZE cells, kinds, heap""")
    db.execute("SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0")
    return db


def plan_of(db, query):
    return "\n".join(line for (line,) in db.execute("EXPLAIN (ANALYZE, TIMING OFF) " + query))


def check_joins(db):
    for query in JOINS:
        assert "Parallel Foreign Scan on cells" in plan_of(db, query.format("cells")), query
        assert db.execute(query.format("cells")).fetchall() == db.execute(query.format("heap")).fetchall(), query


@pytest.mark.parametrize(
    "setting", ["max_parallel_workers = 8", "max_parallel_workers = 0", "parallel_leader_participation = off"]
)
def test_workers_share_the_chunks(joined, setting):
    joined.execute(f"SET {setting}")
    check_joins(joined)


@pytest.mark.parametrize("aggregate", ["sum(v / 7::float8)", "string_agg(s, '')", "count(*) + avg(v::real)"])
def test_an_aggregate_that_could_show_the_order_gets_it(joined, aggregate):
    assert "Parallel" not in plan_of(joined, f"SELECT {aggregate} FROM cells WHERE md5(s || v) < '8'")


def test_workers_see_what_the_transaction_wrote(joined):
    joined.execute("SET parallel_leader_participation = off")
    with joined.transaction():
        for table in ("cells", "heap"):
            joined.execute(f"UPDATE {table} SET v = NULL WHERE y = 300; DELETE FROM {table} WHERE x BETWEEN 9 AND 99")
        check_joins(joined)


def test_workers_read_as_the_owner_of_a_view(joined):
    role = "pg_signal_backend"  # a role that always exists, with no rights on tables
    joined.execute(f"CREATE VIEW totals AS {JOINS[0].format('cells')}; GRANT SELECT ON totals, kinds TO {role}")
    expected = joined.execute(JOINS[0].format("heap")).fetchall()
    joined.execute(f"SET parallel_leader_participation = off; SET ROLE {role}")
    assert "Parallel Foreign Scan" in plan_of(joined, "SELECT * FROM totals")
    assert joined.execute("SELECT * FROM totals").fetchall() == expected
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        joined.execute(JOINS[0].format("cells"))


def test_a_shared_scan_starts_over(joined):
    joined.execute("SET enable_material = off")
    query = f"""SELECT * FROM (SELECT count(*), sum(v) FROM {LEFT_JOIN} GROUP BY kind) AS totals
               RIGHT JOIN generate_series(1, 12) AS n ON true ORDER BY 1, 2, 3"""
    assert "loops=12" in next(line for line in plan_of(joined, query.format("cells")).splitlines() if "Gather" in line)
    assert joined.execute(query.format("cells")).fetchall() == joined.execute(query.format("heap")).fetchall()


def test_a_lone_scan_keeps_its_order(joined):
    joined.execute("SET parallel_tuple_cost = 0")
    assert "Gather" not in plan_of(joined, "SELECT array_agg(v) FROM cells WHERE md5(s) < '8'")
