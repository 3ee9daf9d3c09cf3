"""Series functions over an array beside NumPy, and over unsorted heap tables beside PostgreSQL's own scan and sort."""

from functools import partial

import numpy as np
from harness import Connection, database, milliseconds, report, store

SIDE = 4096
LAGS = 40


def spec(table: str, identifier: str, axis: str) -> str:
    payload = "PAYLOAD(FIELDS(v), CONTENT(REAL))"
    return f"SERIES_SPEC(TABLE_NAME({table}), SERIES_ID({identifier}), ROW_AXIS(SEQUENCE({axis})), {payload})"


def run(db: Connection, column: str, call: str) -> None:
    db.execute(f"SELECT avg({column}) FROM uaf($$EXECUTE FUNCTION {call}$$)")


def over_an_array(db: Connection) -> None:
    values = np.random.default_rng(1).normal(size=(SIDE, SIDE)).cumsum(axis=1)
    store(db, "walks", values)
    walks = spec("walks", "i0", "i1")

    def autocorrelation() -> object:
        centred = values - values.mean(axis=1, keepdims=True)
        sums = np.stack([np.einsum("ij,ij->i", centred[:, k:], centred[:, : SIDE - k]) for k in range(LAGS + 1)], 1)
        return sums / sums[:, :1]

    def dickey_fuller() -> object:
        level, step = values[:, :-1], np.diff(values)
        squares = np.einsum("ij,ij->i", level, level)
        slope = np.einsum("ij,ij->i", level, step) / squares
        return slope / np.sqrt((np.einsum("ij,ij->i", step, step) - slope**2 * squares) / (SIDE - 2) / squares)

    ours = milliseconds(partial(run, db, "out_v", f"TD_ACF({walks}, FUNC_PARAMS(MAXLAGS({LAGS})))"))
    report("TD_ACF, 4,096 series of 4,096", ours, "NumPy", milliseconds(autocorrelation, turns=3))
    ours = milliseconds(partial(run, db, "t_stat", f"TD_DICKEY_FULLER({walks}, FUNC_PARAMS(ALGORITHM(NONE)))"))
    report("TD_DICKEY_FULLER, 4,096 series of 4,096", ours, "NumPy", milliseconds(dickey_fuller, turns=3))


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
        over_an_array(connection)
        for shape in (10_000, 100), (100_000, 100), (1, 1_000_000), (1, 10_000_000):
            over_a_heap(connection, *shape)
