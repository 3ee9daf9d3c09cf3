"""scidb.materialize on a sales-like table: its size, its time, an append, and its memory.

Usage: materialize.py [millions of rows]
"""

import sys
import time
from functools import partial

from harness import Connection, database, optional_module, report, shared_folder
from operators import private_megabytes
from psycopg import sql

# Three years of sales, in no order. Some products sell far more often than others.
SALES = """
SELECT n AS sale, date '2022-01-01' + (random() * 1095)::int AS day, 'store ' || (random() * 499)::int AS store,
       (ARRAY['north', 'south', 'east', 'west', 'centre'])[1 + n % 5] AS region,
       'product ' || lpad((random() ^ 3 * 19999)::int::text, 5, '0') AS product, 1 + (random() ^ 2 * 11)::int AS units,
       (random() ^ 2 * 500)::numeric(12, 2) AS amount, round(random() * 3000) / 100 AS weight
FROM generate_series({first}, {last}) n
"""
LAYOUTS = {
    "no order": ("", ""),
    "sortseg day": (", sortseg => 'day'", "ORDER BY day"),
    "segby store, sort day": (", segby => 'store', sort => 'day'", "ORDER BY store, day"),
}


def seconds(db: Connection, statement: str) -> float:
    start = time.perf_counter()
    db.execute(statement)
    return time.perf_counter() - start


def megabytes(db: Connection, table: str) -> float:
    return float(db.execute("SELECT pg_total_relation_size(%s) / 1e6", [table]).fetchall()[0][0])


def materialize(db: Connection, attributes: str) -> float:
    db.execute("DROP FOREIGN TABLE IF EXISTS m; CHECKPOINT")
    return seconds(db, f"SELECT scidb.materialize('sales', path => 'm'{attributes})")


def times(db: Connection) -> None:
    for name, (attributes, order) in LAYOUTS.items():
        ours = materialize(db, attributes)
        theirs = seconds(db, f"CREATE TABLE copy AS SELECT * FROM sales {order}")
        db.execute("DROP TABLE copy")
        report(f"materialize, {name}", ours, "CREATE TABLE AS", theirs, "s")
        report(f"size, {name}", megabytes(db, "m$chunks"), "heap", megabytes(db, "sales"), "MB")


def append_in_tight_memory(db: Connection, rows: int) -> None:
    db.execute("SET scidb.work_mem = '256MB'")
    whole, memory = private_megabytes(db, partial(materialize, db, ", sortseg => 'day', sort => 'store'"))
    print(f"materialize within 256 MB: {whole:.1f} s, {memory:.0f} MB of private memory")
    db.execute(f"CREATE TABLE latest AS {SALES.format(first=rows + 1, last=rows + rows // 100)}")
    db.execute("UPDATE latest SET day = date '2024-12-30' + sale % 11")
    before = megabytes(db, "m$chunks")
    spent = seconds(db, "SELECT scidb.materialize('latest', path => 'm', append => '1')")
    report("append 1% to the last keys", spent, "1% of the whole", whole / 100, "s")
    report("written by that append", megabytes(db, "m$chunks") - before, "1% of the whole", before / 100, "MB")
    db.execute("RESET scidb.work_mem")


def smallest(db: Connection) -> None:
    spent = materialize(db, ", sortseg => 'day', compression => 'smallest'")
    print(f"materialize at smallest: {spent:.1f} s")
    size = megabytes(db, "m$chunks")
    duckdb, parquet = optional_module("duckdb"), optional_module("pyarrow.parquet")
    if not duckdb or not parquet:
        print(f"size at smallest: {size:.1f} MB")
        return
    with shared_folder() as folder:
        folder.chmod(0o777)
        text, ducks, arrows = (folder / name for name in ("sales.csv", "DuckDB.parquet", "pyarrow.parquet"))
        db.execute(sql.SQL("COPY (TABLE m) TO {} CSV HEADER").format(str(text)))
        table = duckdb.read_csv(str(text), dtype={"amount": "DECIMAL(12, 2)", "units": "INT", "sale": "INT"})
        table.write_parquet(str(ducks), compression="zstd")
        parquet.write_table(parquet.read_table(ducks), arrows, compression="zstd")
        for file in (ducks, arrows):
            report("size at smallest", size, f"{file.stem}'s zstd Parquet", file.stat().st_size / 1e6, "MB")


def main() -> None:
    rows = int(float(sys.argv[1] if len(sys.argv) > 1 else 20) * 1e6)
    with database() as db:
        db.execute(f"SELECT setseed(0.5); CREATE TABLE sales AS {SALES.format(first=1, last=rows)}")
        db.execute("VACUUM ANALYZE sales")
        # First, while the backend holds no memory from another call.
        append_in_tight_memory(db, rows)
        times(db)
        smallest(db)


if __name__ == "__main__":
    main()
