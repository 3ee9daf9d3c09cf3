"""What the benchmarks share. Each is a script that prints rows; `make bench BENCH=name` runs one."""

import importlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from psycopg import sql

Connection = psycopg.Connection[tuple[Any, ...]]


def optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"{name} is not installed, and is left out as a peer. PYTHON=... names another interpreter.")
        return None


@contextmanager
def database() -> Iterator[Connection]:
    """A connection in autocommit mode to a new database with the extension, on the server that PGHOST names."""
    name = f"bench_{os.getpid()}"
    with psycopg.connect(autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            with psycopg.connect(dbname=name, autocommit=True, prepare_threshold=None) as connection:
                connection.execute("CREATE EXTENSION scidb_pg")
                yield connection
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def shared_folder() -> Iterator[Path]:
    """For files that the server reads."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def afl(db: Connection, statement: str) -> list[tuple[Any, ...]]:
    cursor = db.execute(sql.SQL("SELECT * FROM afl({})").format(statement))
    return cursor.fetchall() if cursor.description else []


def store(db: Connection, name: str, values: "np.ndarray[Any, Any]") -> None:
    with shared_folder() as folder:
        np.save(folder / "values.npy", values)
        afl(db, f"store(read_npy('{folder}/values.npy'), {name})")


def once(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return (time.perf_counter() - start) * 1e3


def milliseconds(call: Callable[[], object], turns: int = 5, pause: float = 0.1) -> float:
    """The median, after one run to warm up. The pause lets the other side's threads stop spinning."""
    times = []
    for _ in range(turns + 1):
        time.sleep(pause)
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[1:])


def steadily(call: Callable[[], object]) -> float:
    """The median of as many runs as take about a tenth of a second, once the other side's threads have stopped."""
    time.sleep(0.2)
    once = milliseconds(call, 1, 0)
    return once if once > 100 else milliseconds(call, int(100 / once) | 1, 0)


def report(job: str, ours: float, peer: str, theirs: float, unit: str = "ms") -> float:
    """Prints a row, and returns how many times better we are."""
    print(f"{job:44} {ours:10.2f} {unit}   {peer:24} {theirs:10.2f} {unit}   {theirs / ours:6.2f}x", flush=True)
    return theirs / ours
