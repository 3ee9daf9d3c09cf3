"""Joins, set operations, percentiles and windows beside DuckDB: on grids of 6 million cells, and 10 million sales."""

import statistics

import numpy as np
from business import COPIES, REVENUE, check_same, fetching, items, sales
from harness import Connection, database, milliseconds, optional_module, report, store

SHAPE, SALES = (2999, 2003), 10_000_000
TABLES = f"""
    CREATE TABLE stores AS SELECT 'store-' || n AS store, 'town ' || n % 37 AS town,
      (n % 9 * 0.01)::numeric(4, 2) AS tax FROM generate_series(0, 499) AS s(n);
    CREATE TABLE calendar AS SELECT date '2020-01-01' + n::int AS day, n % 7 < 2 AS is_weekend
      FROM generate_series(0, 1825) AS s(n);
    CREATE TABLE tags AS SELECT 'product ' || n % 5000 AS product, n % 11 AS tag FROM generate_series(0, 7499) AS s(n);
    CREATE TABLE customers AS SELECT n::int AS customer, n % 5 AS segment FROM generate_series(0, 999999) AS s(n);
    CREATE TABLE zones AS SELECT n::bigint AS i0, 'zone ' || n % 13 AS zone, cos(n / 2000.0::float8) AS area
      FROM generate_series(0, {SHAPE[0] - 1}) AS s(n);
    CREATE TABLE bands AS SELECT n::bigint AS i1, 'band ' || n % 13 AS band FROM generate_series(0, 1999) AS s(n);
    CREATE TABLE levels AS SELECT n::int AS level, (n * 0.5 - 5)::float8 AS low, (n * 0.5 - 4.5)::float8 AS high
      FROM generate_series(0, 19) AS s(n);
    CREATE TABLE prices AS SELECT n::int AS tier, (n * 50)::numeric(10, 2) AS low, (n * 50 + 50)::numeric(10, 2) AS high
      FROM generate_series(0, 17) AS s(n)"""
QUERIES = {
    "two grids": "SELECT corr(a.v, b.v), max(a.v - b.v) FROM a JOIN b USING (i0, i1)",
    "two grids, by row": "SELECT i0, avg(a.v * b.v) FROM a JOIN b USING (i0, i1) WHERE b.v > 0 GROUP BY 1",
    "a grid and its next row": "SELECT max(a.v - b.v) FROM a JOIN b ON b.i0 = a.i0 + 1 AND b.i1 = a.i1",
    "weights by row": "SELECT zone, sum(v * v * area) FROM a JOIN zones USING (i0) GROUP BY 1",
    "names by column": "SELECT band, max(v) FROM a JOIN bands USING (i1) GROUP BY 1",
    "a text key": "SELECT town, sum(price) FROM sales JOIN stores USING (store) GROUP BY 1",
    "decimals of both sides": f"SELECT sum({REVENUE} * tax) FROM sales JOIN stores USING (store)",
    "two tables": "SELECT town, is_weekend, avg(weight) FROM sales JOIN stores USING (store) "
    "JOIN calendar USING (day) WHERE town < 'town 2' GROUP BY 1, 2",
    "keys that repeat": "SELECT tag, sum(quantity) FROM sales JOIN tags USING (product) GROUP BY 1",
    "1,000,000 keys": "SELECT segment, sum(price) FROM sales JOIN customers USING (customer) GROUP BY 1",
    "a left join of two grids": "SELECT count(b.v), max(a.v - b.v) FROM a "
    "LEFT JOIN b ON b.i0 = a.i0 + 1 AND b.i1 = a.i1",
    "a left join with a table": "SELECT count(band), max(v) FROM a LEFT JOIN bands USING (i1)",
    "a full join of two grids": "SELECT count(a.v), max(a.v - b.v) FROM a "
    "FULL JOIN b ON b.i0 = a.i0 + 1 AND b.i1 = a.i1",
    "a full join with a table": "SELECT count(band), max(v) FROM a FULL JOIN bands ON bands.i1 = a.i1 - 9",
    "a full join on text": "SELECT town, sum(price) FROM sales FULL JOIN stores USING (store) GROUP BY 1",
    "not exists": "SELECT sum(price) FROM sales s WHERE NOT EXISTS (SELECT 1 FROM tags "
    "WHERE product = s.product AND tag < 3)",
    "not in": "SELECT sum(price) FROM sales WHERE product NOT IN (SELECT product FROM tags WHERE tag < 3)",
    "a join on ranges": "SELECT level, count(*), avg(v) FROM a JOIN levels ON v >= low AND v < high GROUP BY 1",
    "a left join on ranges": "SELECT coalesce(level, -1), count(*), avg(v) FROM a "
    "LEFT JOIN levels ON v >= low AND v < high AND level % 3 > 0 GROUP BY 1",
    "the same, of decimals": "SELECT coalesce(tier, -1), count(*) FROM sales "
    "LEFT JOIN prices ON price >= low AND price < high GROUP BY 1",
    "not exists, on ranges": "SELECT count(*), max(v) FROM a "
    "WHERE NOT EXISTS (SELECT 1 FROM levels WHERE v >= low AND v < high AND level % 3 > 0)",
    "a left join on a key and a test": "SELECT coalesce(zone, ''), count(*), max(v) FROM a "
    "LEFT JOIN zones ON zones.i0 = a.i0 AND v > area GROUP BY 1",
    "the same, with keys that repeat": "SELECT coalesce(tag, -1), sum(quantity) FROM sales s "
    "LEFT JOIN tags ON tags.product = s.product AND tag < quantity GROUP BY 1",
    "the same, of two grids": "SELECT count(b.v), max(a.v - b.v) FROM a "
    "LEFT JOIN b ON b.i0 = a.i0 AND b.i1 = a.i1 AND b.v > a.v",
    "exists, on a key and a test": "SELECT sum(weight) FROM sales s "
    "WHERE EXISTS (SELECT 1 FROM tags WHERE product = s.product AND tag > s.quantity)",
    "a join with one row": "SELECT max((v - m) / s) FROM a, (SELECT avg(v) AS m, stddev(v) AS s FROM a) t",
    "a union of two grids": "SELECT avg(v) FROM (SELECT v FROM a UNION ALL SELECT v FROM b) s",
    "a union of sales": "SELECT region, sum(price) FROM (SELECT region, price FROM sales WHERE quantity > 3 "
    "UNION ALL SELECT region, price FROM sales) s GROUP BY 1",
    "EXCEPT, few integers": "SELECT i0 FROM a EXCEPT SELECT quantity FROM sales",
    "INTERSECT, few texts": "SELECT product FROM sales WHERE quantity > 19 INTERSECT SELECT product FROM sales",
    "UNION, few pairs of texts": "SELECT store, region FROM sales WHERE quantity > 3 "
    "UNION SELECT store, region FROM sales WHERE weight > 9",
    "UNION, 1,000,000 integers": "SELECT count(*) FROM (SELECT customer FROM sales "
    "UNION SELECT i0 * i1 % 1000000 FROM a) s",
    "EXCEPT, 10,000,000 integers": "SELECT count(*) FROM (SELECT id FROM sales EXCEPT SELECT customer FROM sales) s",
    "INTERSECT, many texts": "SELECT count(*) FROM (SELECT store || product FROM sales WHERE quantity > 3 "
    "INTERSECT SELECT store || product FROM sales WHERE weight > 9) s",
    "EXCEPT ALL, few integers": "SELECT count(*), sum(i0) FROM (SELECT i0 FROM a "
    "EXCEPT ALL SELECT quantity FROM sales) s",
    "INTERSECT ALL, few texts": "SELECT product, count(*) FROM (SELECT product FROM sales WHERE quantity > 9 "
    "INTERSECT ALL SELECT product FROM sales WHERE weight > 9) s GROUP BY 1",
    "EXCEPT ALL, 1,000,000 integers": "SELECT sum(customer) FROM (SELECT customer FROM sales "
    "EXCEPT ALL SELECT i0 * i1 % 1000000 FROM a) s",
    "a page far into a sorted UNION": "SELECT v FROM a WHERE i0 < 500 UNION SELECT v FROM b WHERE i0 < 500 "
    "ORDER BY 1 LIMIT 10 OFFSET 500000",
    "1,000,000 groups of a subquery": "SELECT avg(t) FROM (SELECT sum(weight) AS t FROM sales GROUP BY customer) s",
    "steps down each column": "SELECT max(d) FROM (SELECT v - lag(v) OVER (PARTITION BY i1 ORDER BY i0) AS d FROM a) s",
    "a moving mean": "SELECT max(m) "
    "FROM (SELECT avg(v) OVER (PARTITION BY i0 ORDER BY i1 ROWS 29 PRECEDING) m FROM a) s",
    "a mean over a range": "SELECT max(m) "
    "FROM (SELECT avg(v) OVER (PARTITION BY i0 ORDER BY i1 RANGE 29 PRECEDING) m FROM a) s",
    "a sum over seven days": "SELECT max(t) FROM (SELECT sum(weight) "
    "OVER (PARTITION BY store ORDER BY day RANGE INTERVAL '7 days' PRECEDING) AS t FROM sales) s",
    "a mean of the neighbours": "SELECT max(m) FROM (SELECT avg(v) OVER (PARTITION BY i0 ORDER BY i1 "
    "ROWS BETWEEN 15 PRECEDING AND 15 FOLLOWING EXCLUDE CURRENT ROW) m FROM a) s",
    "a maximum of the other groups": "SELECT avg(m) FROM (SELECT max(v) OVER (PARTITION BY i0 ORDER BY i1 - i1 % 4 "
    "RANGE BETWEEN 16 PRECEDING AND 16 FOLLOWING EXCLUDE GROUP) m FROM a) s",
    "a moving correlation": "SELECT avg(c) FROM (SELECT corr(v, i1) OVER (PARTITION BY i0 ORDER BY i1 "
    "ROWS 29 PRECEDING) c, i1 FROM a) s WHERE i1 > 0",
    "a moving covariance": "SELECT max(c) "
    "FROM (SELECT covar_samp(v, i1) OVER (PARTITION BY i0 ORDER BY i1 ROWS 29 PRECEDING) c FROM a) s",
    "a running sum": "SELECT max(t) FROM (SELECT sum(v) OVER (PARTITION BY i0 ORDER BY i1) AS t FROM a) s",
    "anomalies": "SELECT max(d) FROM (SELECT v - avg(v) OVER (PARTITION BY i1) AS d FROM a) s",
    "shares of a total by key": "SELECT max(d) FROM (SELECT weight / sum(weight) OVER (PARTITION BY store) AS d "
    "FROM sales) s",
    "the first three of each key": "SELECT count(*), sum(weight) FROM (SELECT weight, "
    "rank() OVER (PARTITION BY store ORDER BY weight DESC) AS r FROM sales) s WHERE r <= 3",
    "the first of each key": "SELECT DISTINCT ON (store) store, id FROM sales ORDER BY store, weight DESC, id",
    "a page far into a sort": "SELECT i0, i1, v FROM a ORDER BY v LIMIT 10 OFFSET 500000",
    "a regression": "SELECT covar_samp(a.v, b.v), regr_intercept(a.v, b.v) FROM a JOIN b USING (i0, i1)",
    "a deviation by key": "SELECT store, stddev(weight) FROM sales GROUP BY 1",
    "bits of all rows": "SELECT bit_xor(customer), bit_or(quantity) FROM sales",
    "bits by key": "SELECT region, bit_xor(customer), bit_and(quantity) FROM sales GROUP BY 1",
    "exp and ln": "SELECT sum(exp(v) + ln(abs(v) + 1)) FROM a",
    "floats rounded as decimals": "SELECT count(DISTINCT v::numeric(18, 1)) FROM a",
    "a median": "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY v) FROM a",
    "three percentiles": "SELECT unnest(percentile_cont(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY v)) FROM a",
    "a mode by a text key": "SELECT region, mode() WITHIN GROUP (ORDER BY quantity) FROM sales GROUP BY 1",
    "a percentile of each row": "SELECT i0, percentile_disc(0.9) WITHIN GROUP (ORDER BY v) FROM a GROUP BY 1",
    "quartiles by a text key": "SELECT region, percentile_cont(0.25) WITHIN GROUP (ORDER BY weight), "
    "percentile_cont(0.75) WITHIN GROUP (ORDER BY weight) FROM sales GROUP BY 1",
}


def load(db: Connection, grids: dict[str, "np.ndarray[tuple[int, ...], np.dtype[np.float64]]"]) -> None:
    for name, values in grids.items():
        store(db, name, values)
    db.execute(items(SALES // COPIES))
    db.execute("SELECT scidb.materialize(%s, path => 'public.sales', segby => 'store')", [sales(COPIES)])
    db.execute(TABLES)
    db.execute("ANALYZE a, b, sales, stores, calendar, tags, customers, zones, bands, levels, prices")


def main() -> None:
    duckdb = optional_module("duckdb")
    if not duckdb:
        return
    random = np.random.default_rng(3)
    grids = {name: random.normal(size=SHAPE) for name in "ab"}
    duck = duckdb.connect()
    i0, i1 = np.indices(SHAPE).reshape(2, -1)
    for name, values in grids.items():
        duck.register("cells", {"i0": i0, "i1": i1, "v": values.ravel()})
        duck.execute(f"CREATE TABLE {name} AS FROM cells")
    duck.execute(f"{items(SALES // COPIES)}; CREATE TABLE sales AS {sales(COPIES)} ORDER BY store; {TABLES}")
    with database() as db:
        load(db, grids)
        ratios = []
        for name, text in QUERIES.items():
            check_same(name, fetching(db, text)(), fetching(duck, text)())
            ours, theirs = (milliseconds(fetching(system, text), 3, 0.05) for system in (db, duck))
            ratios.append(report(name, ours, "DuckDB", theirs))
    print(f"{statistics.geometric_mean(ratios):.2f}x on average, {min(ratios):.2f}x at least")


if __name__ == "__main__":
    main()
