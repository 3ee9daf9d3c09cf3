"""A coordinator with private servers that keep its chunks, for the tests and the benchmark."""

import os
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
from cluster import Cluster
from psycopg import sql

SMALL = {"shared_buffers": "32MB", "max_connections": 20, "fsync": "off", "autovacuum": "off"}


def children_of(process):
    with suppress(OSError):
        return [int(child) for child in Path(f"/proc/{process}/task/{process}/children").read_text().split()]
    return []


def is_running(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class Server(Cluster):
    def __init__(self, **settings):
        super().__init__()
        self.settings = SMALL | settings

    def boot(self):
        return self.start(**self.settings)

    def add_database(self, name):
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
        with self.connect(dbname=name) as db:
            db.execute("CREATE EXTENSION scidb_pg")

    def is_up(self):
        return (self.data / "postmaster.pid").exists()

    def signal_all(self, number):
        postmaster = int((self.data / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        processes = [*children_of(postmaster), postmaster]
        for process in processes:
            with suppress(ProcessLookupError):
                os.kill(process, number)
        return processes

    def kill(self):
        """As a crash does: no process gets to finish anything."""
        processes = self.signal_all(signal.SIGKILL)
        while any(map(is_running, processes)):
            time.sleep(0.002)
        for lock in (self.data / "postmaster.pid", *self.folder.glob(".s.PGSQL.*")):
            lock.unlink()


class Fleet(ExitStack):
    """Leaving the `with` block stops and removes the servers."""

    def __init__(self, names="abc", **settings):
        super().__init__()
        self.coordinator = self.enter_context(Server(**settings)).create()
        self.keepers = {name: self.enter_context(Server(**settings)) for name in names}
        self.databases, self.kept_in = 0, "postgres"
        for keeper in self.keepers.values():
            with keeper.create().boot().connect() as db:
                db.execute("CREATE EXTENSION scidb_pg")
        self.boot()

    def everyone(self):
        return [self.coordinator, *self.keepers.values()]

    def boot(self):
        for server in self.everyone():
            if not server.is_up():
                server.boot()

    def new_database(self, joined=None, alone=False):
        """A connection to a new database of the coordinator. If `alone`, the servers get one of that name too."""
        self.databases += 1
        name = f"spread_{self.databases}"
        self.kept_in = name if alone else "postgres"
        for server in self.everyone() if alone else [self.coordinator]:
            server.add_database(name)
        db = self.coordinator.connect(dbname=name, prepare_threshold=None)
        db.execute("CREATE EXTENSION postgres_fdw")
        for keeper in self.keepers if joined is None else joined:
            self.join(db, keeper)
        return db

    def define(self, db, name, keeper=None, dbname=None):
        options = sql.SQL("host {}, port '5432', dbname {}").format(
            str(self.keepers[keeper or name].folder), dbname or self.kept_in
        )
        db.execute(
            sql.SQL(
                "CREATE SERVER {0} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({1});"
                "CREATE USER MAPPING FOR CURRENT_USER SERVER {0} OPTIONS (user 'postgres')"
            ).format(sql.Identifier(name), options)
        )

    def join(self, db, name):
        self.define(db, name)
        db.execute("SELECT scidb.add_server(%s)", [name])


def afl(db: psycopg.Connection, statement):
    cursor = db.execute(sql.SQL("SELECT * FROM afl({})").format(statement))
    return cursor.fetchall()


def traffic(db):
    """The bytes that this connection has exchanged with all servers."""
    return db.execute(
        "SELECT sum(bytes_sent + bytes_received)::bigint FROM pg_foreign_server, scidb.describe_connection(srvname)"
    ).fetchone()[0]
