"""Filtered and grouped aggregates on a materialized sales table, beside DuckDB and a heap table.

business.py [rows [whole]]. The heap table takes seconds for each query, so without `whole` it has a twentieth of the
rows, and its times are scaled up.
"""

import importlib.util
import math
import statistics
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from harness import database, milliseconds, report

COPIES = 20


def below(limit: int, salt: int, row: str = "i") -> str:
    """An integer that looks random, and is the same in both systems."""
    product = f"({row} * {48271 + 6 * salt} % 2147483647) * (({row} * 16807 + {salt}) % 2147483629)"
    return f"({product} % 2147483587 % {limit})::int"


def items(count: int) -> str:
    return f"""
        CREATE TABLE items AS
        SELECT i, 'store-' || {below(500, 2)} AS store,
               (ARRAY['north', 'south', 'east', 'west', 'centre', 'isles'])[1 + {below(6, 3)}]::varchar(12) AS region,
               (ARRAY['web', 'app', 'pos'])[1 + {below(3, 4)}]::char(3) AS channel,
               'product ' || {below(5000, 5)} AS product, 1 + {below(20, 7)} AS quantity,
               ({below(99_900, 8)} * 0.01 + 1)::numeric(10, 2) AS price,
               ({below(30, 9)} * 0.01)::numeric(4, 2) AS discount, {below(1_000_000, 10)}::float8 / 7000 AS weight
        FROM generate_series(1::bigint, {count}) AS series(i)"""


def sales(copies: int) -> str:
    """Each item is sold several times, on other days and to other customers, since making its values is slow."""
    row = f"(i * {COPIES} + sale)"
    return f"""
        SELECT {row} AS id, date '2020-01-01' + {below(1826, 1, row)} AS day, {below(1_000_000, 6, row)} AS customer,
               store, region, channel, product, quantity, price, discount, weight
        FROM items, generate_series(1, {copies}) AS series(sale)"""


REVENUE = "price * quantity * (1 - discount)"
QUERIES = {
    "totals": "SELECT count(*), sum(price), avg(weight), min(day), max(price) FROM sales",
    "equality on the segby key": "SELECT sum(price), count(*) FROM sales WHERE store = 'store-77'",
    "IN on the segby key": "SELECT store, sum(price) FROM sales WHERE store IN ('store-1', 'store-480') GROUP BY 1",
    "equality on text": "SELECT sum(price), avg(weight) FROM sales WHERE region = 'west' AND channel = 'web'",
    "IN": "SELECT count(*), sum(quantity) FROM sales WHERE product IN ('product 7', 'product 70', 'product 700')",
    "LIKE": "SELECT sum(price) FROM sales WHERE product LIKE '%99%'",
    "ranges": "SELECT sum(price * discount) FROM sales WHERE day >= date '2022-01-01' AND day < date '2023-01-01' "
    "AND discount BETWEEN 0.05 AND 0.07 AND quantity < 12",
    "few groups": "SELECT region, sum(price), count(*) FROM sales GROUP BY 1",
    "two keys, eight aggregates": f"SELECT region, channel, sum(quantity), sum(price), sum({REVENUE}), avg(quantity), "
    "avg(price), avg(discount), sum(weight), count(*) FROM sales WHERE day <= date '2024-10-01' GROUP BY 1, 2",
    "the segby key": f"SELECT store, sum({REVENUE}), min(price), max(price) FROM sales GROUP BY 1",
    "date_trunc": "SELECT date_trunc('month', day)::date, sum(price) FROM sales GROUP BY 1",
    "extract, two keys": "SELECT extract(year FROM day), region, avg(price) FROM sales WHERE weight > 20 GROUP BY 1, 2",
    "CASE": "SELECT channel, sum(CASE WHEN discount > 0.1 THEN price ELSE 0 END) FROM sales GROUP BY 1",
    "CASE as a key": "SELECT CASE WHEN price < 100 THEN 'low' WHEN price < 700 THEN 'middle' ELSE 'high' END, count(*) "
    "FROM sales GROUP BY 1",
    "FILTER": "SELECT region, count(*) FILTER (WHERE quantity > 10), sum(price) FILTER (WHERE channel = 'app') "
    "FROM sales GROUP BY 1",
    "5,000 groups, HAVING": "SELECT product, sum(price) FROM sales GROUP BY 1 HAVING avg(weight) > 72.5",
    "900,000 groups, top 10": "SELECT store, day, sum(price) FROM sales GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10",
    "1,000,000 groups, top 10": f"SELECT customer, sum({REVENUE}) FROM sales GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
    "count(DISTINCT) of text": "SELECT region, count(DISTINCT product), sum(price) FROM sales GROUP BY 1",
    "count(DISTINCT) of 1,000,000": "SELECT channel, count(DISTINCT customer) FROM sales GROUP BY 1",
    "DISTINCT": "SELECT DISTINCT region, channel FROM sales",
    "GREATEST, NULLIF": "SELECT sum(greatest(price, 100)), avg(weight / nullif(quantity - 1, 0)) FROM sales",
    "exact quotients": "SELECT sum(price / quantity) FROM sales",
    "above the mean": "SELECT count(*) FROM sales WHERE price > (SELECT avg(price) FROM sales)",
    "ROLLUP": "SELECT coalesce(region, 'all'), sum(price) FROM sales GROUP BY ROLLUP (region)",
    "top 10 rows": "SELECT id, store, price FROM sales WHERE region = 'east' ORDER BY price DESC, id LIMIT 10",
    "first 10 rows by text": "SELECT id, product, price FROM sales ORDER BY product, id LIMIT 10",
}


def fetching(system: Any, text: str) -> Callable[[], list[tuple[Any, ...]]]:
    return lambda: list(system.execute(text).fetchall())


def check_same(name: str, ours: list[tuple[Any, ...]], theirs: list[tuple[Any, ...]]) -> None:
    """DuckDB gives a double for the mean of decimals."""
    for our_row, their_row in zip(sorted(ours), sorted(theirs), strict=True):
        for a, b in zip(our_row, their_row, strict=True):
            is_number = isinstance(a, Decimal | float)
            assert math.isclose(a, b, rel_tol=1e-11) if is_number else a == b, f"{name}: {our_row} and {their_row}"


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000_000
    heap_copies = COPIES if sys.argv[2:] == ["whole"] else 1
    duck = None
    if importlib.util.find_spec("duckdb"):
        import duckdb

        duck = duckdb.connect()
        duck.execute(items(rows // COPIES))
        duck.execute(f"CREATE TABLE sales AS {sales(COPIES)} ORDER BY store, day")
    else:
        print("DuckDB is not installed (pip install duckdb), so it is not timed.")
    with database() as db:
        db.execute(items(rows // COPIES))
        layout = "path => 'public.sales', segby => 'store', sort => 'store,day'"
        db.execute(f"SELECT scidb.materialize(%s, {layout})", [sales(COPIES)])
        db.execute(f"CREATE TABLE heap AS {sales(heap_copies)}")
        db.execute("VACUUM ANALYZE heap")
        # As it is planned at the full size.
        db.execute("SET parallel_setup_cost = 0; SET jit = off")
        over_heap, over_duckdb = [], []
        for name, text in QUERIES.items():
            ours = milliseconds(fetching(db, text), 3, 0.02)
            heap = milliseconds(fetching(db, text.replace("FROM sales", "FROM heap")), 1, 0) * COPIES / heap_copies
            over_heap.append(report(name, ours, "heap table" + (", scaled" if heap_copies < COPIES else ""), heap))
            if duck:
                check_same(name, fetching(db, text)(), fetching(duck, text)())
                over_duckdb.append(report(name, ours, "DuckDB", milliseconds(fetching(duck, text), 3, 0.02)))
        for peer, ratios in (("the heap table", over_heap), ("DuckDB", over_duckdb)):
            if ratios:
                print(
                    f"Against {peer}: {statistics.geometric_mean(ratios):.2f}x on average, {min(ratios):.2f}x at least"
                )


if __name__ == "__main__":
    main()
