"""Series functions over unsorted heap tables beside PostgreSQL's own scan and sort."""

from functools import partial

from harness import Connection, database, milliseconds, report


def spec(table: str, identifier: str, axis: str) -> str:
    payload = "PAYLOAD(FIELDS(v), CONTENT(REAL))"
    return f"SERIES_SPEC(TABLE_NAME({table}), SERIES_ID({identifier}), ROW_AXIS(SEQUENCE({axis})), {payload})"


def run(db: Connection, column: str, call: str) -> None:
    db.execute(f"SELECT avg({column}) FROM uaf($$EXECUTE FUNCTION {call}$$)")


def over_a_heap(db: Connection, count: int, length: int) -> None:
    """A multiplier that is prime to the count of rows shuffles them."""
    rows = count * length
    db.execute(f"""CREATE UNLOGGED TABLE heap AS
                   SELECT (k / {length})::int AS id, (k % {length})::int AS n, random() AS v
                   FROM (SELECT generate_series(0::bigint, {rows - 1}) * 6180337 % {rows} AS k) shuffled""")
    db.execute("VACUUM ANALYZE heap")
    ours = milliseconds(partial(run, db, "out_v", f"TD_ACF({spec('heap', 'id', 'n')}, FUNC_PARAMS(MAXLAGS(10)))"), 1)
    theirs = milliseconds(partial(db.execute, f"SELECT id, n, v FROM heap ORDER BY id, n OFFSET {rows}"), 1)
    report(f"TD_ACF, {count:,} x {length:,} from a heap", ours, "scan and sort alone", theirs)
    db.execute("DROP TABLE heap")


if __name__ == "__main__":
    with database() as connection:
        for shape in (10_000, 100), (100_000, 100), (1, 1_000_000), (1, 10_000_000):
            over_a_heap(connection, *shape)
