"""Dumps of arrays in the stored format, from a coordinator and its two servers.

After `make install`, running this file writes them again. Do that only while the format is unreleased: a later format
gets a folder of its own, and the tests go on reading this one.
"""

import re
import subprocess
from pathlib import Path

from cluster import BIN
from spread import Fleet

FIXTURES = Path(__file__).parent / "fixtures"
DUMPS = FIXTURES / "format_1"
SERVERS = "ab"


def run_client(program, server, database, *arguments):
    address = ["-h", server.folder, "-p", "5432", "-U", "postgres", "-d", database]
    return subprocess.check_output([BIN / program, *address, *arguments], text=True)


def run_file(server, database, path):
    run_client("psql", server, database, "-X", "-v", "ON_ERROR_STOP=1", "-f", path)


def dump(server, database, *options):
    """Without comments and settings, some of which other releases of PostgreSQL refuse."""
    text = run_client("pg_dump", server, database, "--no-owner", "--no-privileges", *options)
    return re.sub(r"(?m)^(--.*|SET .*|SELECT pg_catalog\.set_config.*|\\(un)?restrict .*|)\n", "", text)


def restore(fleet):
    """A connection to a new database with the fixture's arrays, and their models."""
    db = fleet.new_database(joined=SERVERS, alone=True)
    for path in (FIXTURES / "models.sql", DUMPS / "coordinator.sql"):
        run_file(fleet.coordinator, db.info.dbname, path)
    for name in SERVERS:
        run_file(fleet.keepers[name], db.info.dbname, DUMPS / f"server_{name}.sql")
    return db


def write_dumps():
    with Fleet(SERVERS) as fleet, fleet.new_database(alone=True) as db:
        database = db.info.dbname
        for script in ("models.sql", "writes.sql"):
            run_file(fleet.coordinator, database, FIXTURES / script)
        (DUMPS / "coordinator.sql").write_text(dump(fleet.coordinator, database, "-t", "public.*"))
        for name, server in fleet.keepers.items():
            (DUMPS / f"server_{name}.sql").write_text(dump(server, database, "-a", "-t", "scidb_store.payloads"))


if __name__ == "__main__":
    write_dumps()
