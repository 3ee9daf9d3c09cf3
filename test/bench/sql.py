"""Plain SQL over arrays, beside DuckDB, a heap table and xarray."""

import importlib.util
import io
import itertools
from collections.abc import Callable

import numpy as np
import xarray
from harness import Connection, database, milliseconds, report, shared_folder, store

SIDE = 4096
PUSHED_QUERIES = {
    "filter": "SELECT avg(v) FROM g WHERE v > 0.5",
    "expression": "SELECT stddev_samp(v * v - 2 * v) FROM g",
    "group by": "SELECT var_samp(m) FROM (SELECT i1, max(v) AS m FROM g GROUP BY i1) AS s",
    "box": "SELECT avg(v) FROM g WHERE i0 BETWEEN 100 AND 900 AND i1 BETWEEN 300 AND 700",
    "order by, limit": "SELECT * FROM g ORDER BY v DESC LIMIT 10",
}


def query(db: Connection, text: str) -> Callable[[], object]:
    return lambda: db.execute(text).fetchall()


def pushdown(db: Connection, random: np.random.Generator) -> None:
    values = random.normal(0, 0.6, (SIDE, SIDE))
    store(db, "g", values)
    if not importlib.util.find_spec("duckdb"):
        print("DuckDB is not installed (pip install duckdb pandas), so the pushed queries are not timed.")
        return
    import duckdb
    import pandas

    i0, i1 = np.indices(values.shape, dtype="i4").reshape(2, -1)
    duck = duckdb.connect()
    duck.from_df(pandas.DataFrame({"i0": i0, "i1": i1, "v": values.ravel()})).create("g")

    def in_duckdb(text: str) -> Callable[[], object]:
        return lambda: duck.execute(text).fetchall()

    for name, text in PUSHED_QUERIES.items():
        report(f"SQL {name}", milliseconds(query(db, text)), "DuckDB", milliseconds(in_duckdb(text)))


def rows(db: Connection, random: np.random.Generator) -> None:
    store(db, "grid", random.random((1000, 1000)))
    db.execute("CREATE TABLE heap AS SELECT * FROM grid")
    db.execute("VACUUM ANALYZE heap")

    def select_all(name: str) -> float:
        # EXPLAIN makes every row and sends none, and the condition has the heap's rows taken apart as sending would.
        return milliseconds(query(db, f"EXPLAIN (ANALYZE, TIMING OFF) SELECT v, i1, i0 FROM {name}"))

    def copy_out(name: str) -> float:
        return milliseconds(lambda: db.execute(f"COPY (SELECT * FROM {name}) TO '/dev/null' (FORMAT binary)"), 3)

    report("SELECT *, 1M rows, not sent", select_all("grid"), "heap table", select_all("heap"))
    report("SELECT *, 1M rows, copied out", copy_out("grid"), "heap table", copy_out("heap"))

    text = io.BytesIO()
    with db.cursor().copy("COPY (SELECT * FROM heap) TO STDOUT") as source:
        for row in source:
            text.write(row)

    def copy_in(name: str) -> float:
        def load() -> None:
            with db.transaction(force_rollback=True), db.cursor().copy(f"COPY {name} FROM STDIN") as target:
                target.write(text.getbuffer())

        return milliseconds(load, 3)

    db.execute("SELECT afl_exec('create array empty_grid <v:double> [i0=0:999, i1=0:999]')")
    db.execute("CREATE TABLE empty_heap (LIKE heap)")
    report("COPY FROM, 1M rows", copy_in("empty_grid"), "heap table", copy_in("empty_heap"))


def stations(db: Connection, random: np.random.Generator) -> None:
    axes = {
        "time": np.arange("2020-01-01", "2020-12-31", dtype="datetime64[D]").astype("datetime64[ns]"),
        "lat": np.arange(-89.5, 90),
        "lon": np.arange(0.5, 360),
    }
    values = random.normal(280, 5, [len(axis) for axis in axes.values()]).astype("f4")
    lat, lon = random.choice(axes["lat"], 1000), random.choice(axes["lon"], 1000)
    db.execute("CREATE TABLE stations (id int, lat float8, lon float8)")
    db.execute("INSERT INTO stations SELECT id, lat, lon FROM unnest(%s::float8[], %s::float8[]) "
               "WITH ORDINALITY AS s(lat, lon, id)", [lat.tolist(), lon.tolist()])  # fmt: skip
    db.execute("ANALYZE stations")
    with shared_folder() as folder:
        path = folder / "cube.nc"
        xarray.Dataset({"t": (list(axes), values)}, axes).to_netcdf(path)
        db.execute("SELECT afl_exec('store(read_netcdf($1), cube)', %s::text)", [str(path)])

        # Given all the points at once, xarray reads their outer product from the file, which takes minutes.
        def select_each() -> object:
            with xarray.open_dataset(path) as file:
                return [file["t"].sel(lat=y, lon=x).to_numpy() for y, x in zip(lat, lon, strict=True)]

        def load_and_select() -> object:
            with xarray.open_dataset(path) as file:
                return file["t"].load().sel(lat=xarray.DataArray(lat), lon=xarray.DataArray(lon)).to_numpy()

        from_file = milliseconds(select_each, 1)
        from_memory = milliseconds(load_and_select)
    series = "SELECT id, time, t FROM stations JOIN cube USING (lat, lon)"
    summed = milliseconds(query(db, f"SELECT count(time), sum(t) FROM ({series}) AS series"))
    copied = milliseconds(lambda: db.execute(f"COPY ({series}) TO '/dev/null' (FORMAT binary)"))
    report("the series at 1,000 stations, copied out", copied, "xarray", from_file)
    report("the series at 1,000 stations, summed", summed, "xarray, loading it all", from_memory)
    db.execute(f"CREATE TABLE joined AS {series}")
    db.execute("CREATE INDEX ON joined (id)")
    db.execute("VACUUM ANALYZE joined")
    from_heap = milliseconds(query(db, "SELECT count(time), sum(t) FROM stations JOIN joined USING (id)"))
    report("the series at 1,000 stations, summed", summed, "heap table of just those", from_heap)


def left_to_postgres(db: Connection, random: np.random.Generator) -> None:
    """What is not pushed down, so that each row passes through PostgreSQL's executor."""
    store(db, "facts", random.normal(size=(1500, 1403)))
    db.execute("CREATE TABLE heap_facts AS SELECT * FROM facts")
    db.execute("VACUUM ANALYZE facts, heap_facts")
    for name, text in {
        "a cast to text": "SELECT sum(length(v::text)) FROM {}",
        "array_agg": "SELECT cardinality(array_agg(v)) FROM {}",
    }.items():
        ours, theirs = (milliseconds(query(db, text.format(table)), 3) for table in ("facts", "heap_facts"))
        report(f"{name}, 2M rows", ours, "heap table", theirs)


def single_inserts(db: Connection, random: np.random.Generator) -> None:
    db.execute("SELECT afl_exec('create array readings <v:double> [i=0:*]')")
    db.execute("SET synchronous_commit = off")
    positions = itertools.count()

    def insert_thousand() -> None:
        for value in random.random(1000).tolist():
            db.execute("INSERT INTO readings VALUES (%s, %s)", [next(positions), value])

    first, *_, last = (milliseconds(insert_thousand, 1, 0) / 1000 for _ in range(3))
    report("a one-row INSERT, after 5,000", last, "after 1,000", first)
    db.execute("RESET synchronous_commit")


def small_queries(db: Connection, random: np.random.Generator) -> None:
    store(db, "small", random.random((10, 10)))
    db.execute("CREATE TABLE keyed AS SELECT n, random() AS v FROM generate_series(1, 100000) AS n")
    db.execute("ALTER TABLE keyed ADD PRIMARY KEY (n)")

    def repeated(text: str) -> float:
        return milliseconds(lambda: [db.execute(text).fetchall() for _ in range(200)], pause=0) / 200

    lookup = repeated("SELECT v FROM keyed WHERE n = 777")
    for name, text in {
        "SQL on a small array": "SELECT avg(v) FROM small",
        "AFL on a small array": "SELECT * FROM afl('aggregate(small, avg(v))')",
        "SQL for one cell of 16M": "SELECT v FROM g WHERE i0 = 1000 AND i1 = 2000",
        "AFL for one cell of 16M": "SELECT * FROM afl('between(g, 1000, 2000, 1000, 2000)')",
    }.items():
        report(name, repeated(text), "primary-key lookup", lookup)


def main() -> None:
    with database() as db:
        for benchmark in (pushdown, small_queries, rows, left_to_postgres, single_inserts, stations):
            benchmark(db, np.random.default_rng(1))


if __name__ == "__main__":
    main()
