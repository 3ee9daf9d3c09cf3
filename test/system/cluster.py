"""Private PostgreSQL servers, for tests that kill, upgrade or replicate one."""

import atexit
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import psycopg

PG_CONFIG = os.environ.get("PG_CONFIG", "pg_config")
BIN = Path(subprocess.check_output([PG_CONFIG, "--bindir"], text=True).strip())
# Removing a server's files can take seconds of waiting for the disk. Python waits for these threads before it exits.
REMOVERS = ThreadPoolExecutor(8)


def run_as_server(*command, cwd="/"):
    """PostgreSQL refuses to run as root."""
    user = "postgres" if os.geteuid() == 0 else None
    done = subprocess.run(
        [str(part) for part in command], user=user, group=user, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def server_folder():
    """A new folder that both the tests and the server can write."""
    folder = Path(tempfile.mkdtemp(prefix="scidb_pg-"))
    if os.geteuid() == 0:
        shutil.chown(folder, "postgres")
    return folder


@cache
def first_data(bin):
    """A data directory to copy, which is ten times as fast as making one."""
    data = server_folder() / "data"
    atexit.register(shutil.rmtree, data.parent)
    run_as_server(bin / "initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync", data)
    return data


class Cluster:
    """Listens only on a socket in its own folder. Leaving the `with` block stops and removes it."""

    def __init__(self, bin=BIN):
        self.bin = bin
        self.folder = server_folder()
        self.data = self.folder / "data"
        self.log = self.folder / "log"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        REMOVERS.submit(shutil.rmtree, self.folder)

    def run(self, program, *arguments):
        return run_as_server(self.bin / program, *arguments, cwd=self.folder)

    def create(self):
        run_as_server("cp", "-a", first_data(self.bin), self.data)
        return self

    def start(self, **settings):
        options = {"listen_addresses": "", "unix_socket_directories": self.folder, "port": 5432, **settings}
        flags = " ".join(f"-c {name}={value}" for name, value in options.items())
        self.run("pg_ctl", "-D", self.data, "-l", self.log, "-w", "-o", flags, "start")
        return self

    def stop(self, mode="fast"):
        self.run("pg_ctl", "-D", self.data, "-m", mode, "-w", "stop")

    def connect(self, **options):
        defaults = {"host": str(self.folder), "port": 5432, "user": "postgres", "dbname": "postgres"}
        return psycopg.connect(autocommit=True, **{**defaults, **options})

    def connect_after_death_of(self, process):
        """Until the server has seen the death, it lets in connections that it will end a moment later."""
        deadline = time.monotonic() + 60
        while True:
            with suppress(psycopg.OperationalError):
                if f"(PID {process}) was terminated" in self.log.read_text():
                    return self.connect()
            assert time.monotonic() < deadline
            time.sleep(0.005)
