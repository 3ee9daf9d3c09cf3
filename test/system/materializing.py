"""What the tests of scidb.materialize share."""

from connections import rows
from psycopg import sql

# 2,000 rows in no order, with nulls in most columns.
SALES = """
CREATE TABLE sales AS
SELECT n AS id, nullif(abs(hashint4(n)) % 13, 12) AS store, 'region ' || abs(hashint4(n)) % 13 / 4 AS region,
       date '2024-01-01' + abs(hashint4(n + 7)) % 40 AS day, nullif(hashint4(n + 1) % 6, 0) AS units,
       (hashint4(n + 2) % 20000 / 100.0)::numeric(9, 2) AS amount,
       nullif(abs(hashint4(n + 3)) % 64, 0) / 8::float8 AS weight
FROM generate_series(1, 2000) n
"""


def materialize(db, source, **attributes):
    """Makes the table m, unless there is a path. Gives its counts of rows and segments."""
    named = [
        sql.SQL("{} => {}").format(sql.Identifier(name), str(value))
        for name, value in {"path": "m", **attributes}.items()
        if value is not None
    ]
    call = sql.SQL("SELECT rows, segments FROM scidb.materialize({})")
    return db.execute(call.format(sql.SQL(", ").join([sql.Literal(source), *named]))).fetchone()


def value(db, query):
    return db.execute(query).fetchone()[0]


def sizes(db, table="m"):
    return [size for (size,) in rows(db, f"SELECT rows FROM scidb.segments('{table}') ORDER BY segment")]


def segments(db, columns="*", table="m"):
    """The rows of each segment, as they are stored."""
    stored = iter(rows(db, f"SELECT {columns} FROM {table}"))
    return [[next(stored) for _ in range(size)] for size in sizes(db, table)]


def nulls_first(row):
    return [(item is not None, item) for item in row]


def is_sorted(some_rows):
    return some_rows == sorted(some_rows, key=nulls_first)


def are_whole(keys_by_segment):
    """Whether no key is in two segments."""
    distinct = [set(keys) for keys in keys_by_segment]
    return sum(map(len, distinct)) == len(set().union(*distinct))


def have_same_rows(db, left, right):
    return rows(db, f"(({left}) EXCEPT ALL ({right})) UNION ALL (({right}) EXCEPT ALL ({left}))") == []


def attributes_of(db, table="m"):
    return dict(rows(db, f"SELECT * FROM scidb.table_attributes('{table}')"))


def notices_of(db):
    """A list that fills with the connection's notices."""
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    return notices
