"""Files in and out: parsing text beside DuckDB, NumPy through psycopg, and real variables at rest beside netCDF."""

import io
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np
from harness import Connection, afl, database, milliseconds, report, shared_folder, store

FERRET = Path("/usr/share/ferret-vis/data")
SCHEMA = "<n:int64, price:double, weight:double, name:string>[i=0:*]"
CELLS = (
    "apply(build(<n:int64>[i=0:1999999], random()), "
    "price, n % 100000 / 100.0, weight, sin(double(n)), name, 'item' + string(n % 1000))"
)


def parsing(db: Connection, folder: Path) -> None:
    try:
        import duckdb
    except ImportError:
        print("parsing: DuckDB is not installed")
        return
    for name in ["csv", "text"]:
        afl(db, f"save({CELLS}, '{folder}/cells.{name}', -2, '{name}')")
    peer = duckdb.connect()
    columns = "{'n': 'BIGINT', 'price': 'DOUBLE', 'weight': 'DOUBLE', 'name': 'VARCHAR'}"
    for job, source, options in [
        (
            "parse CSV",
            f"input({SCHEMA}, '{folder}/cells.csv', -2, 'csv')",
            f", columns = {columns}, auto_detect = false",
        ),
        ("parse SciDB text", f"input({SCHEMA}, '{folder}/cells.text')", f", columns = {columns}, auto_detect = false"),
        ("parse CSV, inferring types", f"read_csv('{folder}/cells.csv')", ""),
    ]:
        query = f"SELECT count(COLUMNS(*)) FROM read_csv('{folder}/cells.csv'{options})"
        ours = milliseconds(partial(afl, db, f"aggregate({source}, count(*))"), turns=3)
        report(job, ours, "DuckDB read_csv", milliseconds(partial(peer.execute, query), turns=3))


def to_numpy(db: Connection) -> None:
    values = np.random.default_rng(1).random((4096, 4096))
    store(db, "grid", values)
    db.execute("CREATE TABLE blobs (bytes bytea); ALTER TABLE blobs ALTER bytes SET STORAGE external")
    db.execute("INSERT INTO blobs SELECT afl_export('grid', 'npy')")

    def fetch(query: str) -> None:
        [(file,)] = db.execute(query, binary=True).fetchall()
        assert np.load(io.BytesIO(file))[-1, -1] == values[-1, -1]

    ours = milliseconds(partial(fetch, "SELECT afl_export('grid', 'npy')"), turns=3)
    report("128 MB to NumPy", ours, "bytea", milliseconds(partial(fetch, "SELECT bytes FROM blobs"), turns=3))


def at_rest(db: Connection) -> None:
    for path in sorted(FERRET.glob("*")):
        with netCDF4.Dataset(path) as file:
            sizes = {name: variable.size * variable.dtype.itemsize for name, variable in file.variables.items()}
        for name, size in sizes.items():
            if size <= 1 << 20:
                continue
            afl(db, f"store(read_netcdf('{path}', '{name}'), variable)")
            [(stored,)] = db.execute('SELECT sum(length(payload)) FROM "variable$chunks"').fetchall()
            afl(db, "remove(variable)")
            report(f"{path.stem} {name} at rest", stored / 2**20, "netCDF", size / 2**20, unit="MB")


def main() -> None:
    with database() as db, shared_folder() as folder:
        folder.chmod(0o777)
        parsing(db, folder)
        to_numpy(db)
        at_rest(db)


if __name__ == "__main__":
    main()
