"""The operators beyond the core: beside NumPy, per cell on each kind of input, past memory, and on a vast domain.

Usage: operators.py [peers | cells | spill | vast]...
"""

import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from harness import Connection, afl, database, milliseconds, report, store

# Over A <v, k> [x, y]. These take any type of v.
ANY_TYPE = [
    "transpose(A)",
    "reverse(A)",
    "thin(A, 0, 2, 0, 2)",
    "xgrid(A, 1, 2)",
    "deldim(adddim(A, z))",
    "repart(A, <v:double, k:int64>[x=0:{last},10,0, y=0:{last},10,0])",
    "concat(A, A)",
    "reshape(A, <v:double, k:int64>[x=0:{half_last}; y=0:{double_last}])",
    "unpack(A, n)",
    "flatten(A)",
    "unfold(apply(project(A, v), w, v))",
    "limit(A, 100000000, 1)",
    "bernoulli(A, 0.5, 1)",
    "sample(A, 0.5, 1)",
    "cross_between(A, apply(build(<a:int64>[n=0:9], n * {last} / 10), b, a, c, a + {last} / 4, d, a + {last} / 4))",
    "sort(A, v)",
    "sort(A, k, v desc)",
    "uniq(sort(project(A, v)))",
    "rank(A, v)",
    "avg_rank(A, v, x)",
    "quantile(A, 4, v)",
    "quantile(A, 4, v, y)",
    "redimension(A, <v:{type} null>[y=0:{last}; x=0:{last}])",
    "redimension(A, <v:{type} null>[k=0:999; n=0:*])",
    "redimension(A, <v_max:{type} null>[k=0:999], max(v))",
    "grouped_aggregate(A, max(v), k)",
    "grouped_aggregate(A, count(*), v)",
    "equi_join(A, build(<k:int64>[n=0:999], n), left_names: k, right_names: k)",
    "index_lookup(A, uniq(sort(project(A, v))), v)",
    "lookup(project(apply(A, a, y, b, x), a, b), A)",
    "substitute(A, build(<v:{type}>[n=0:0], 0), v)",
    "cumulate(A, max(v), y)",
    "variable_window(A, y, 2, 2, max(v))",
]
NUMERIC = ["cumulate(A, sum(v), x)", "normalize(project(flatten(A, n), v))"]

INPUTS = {
    "dense": ("double", "r", "true"),
    "1% sparse": ("double", "r", "random() % 100 = 0"),
    "nullable": ("double", "iif(r % 10 = 0, null, r)", "true"),
    "string": ("string", "'item ' + string(r)", "true"),
}


def spell(statement: str, side: int, value_type: str) -> str:
    return statement.format(last=side - 1, half_last=side // 2 - 1, double_last=2 * side - 1, type=value_type)


def consume(db: Connection, statement: str) -> None:
    afl(db, f"consume({statement})")


def peers(db: Connection) -> None:
    random = np.random.default_rng(1)
    grid, left = random.normal(size=(4096, 4096)), random.normal(size=(2048, 2048))
    points = np.zeros(1 << 23, [("x", "i8"), ("y", "i8"), ("v", "f8")])
    x, y = points["x"], points["y"] = random.integers(0, 1000, (2, len(points)))
    v = points["v"] = random.random(len(points))
    for name, values in {"grid": grid, "lhs": left, "points": points}.items():
        store(db, name, values)
    jobs: dict[str, tuple[str, Callable[[], object]]] = {
        "transpose and add": ("apply(join(grid as a, transpose(grid) as b), r, a.v + b.v)", lambda: grid + grid.T),
        "running sum": ("cumulate(grid, sum(v), i1)", lambda: grid.cumsum(1)),
        "redimension": (
            "redimension(points, <r:double null>[x=0:999; y=0:999], sum(v) as r)",
            lambda: np.bincount(x * 1000 + y, v),
        ),
        "median": ("between(quantile(grid, 2), 1, 1)", lambda: np.partition(grid.ravel(), grid.size // 2)),
        "sort": ("sort(grid, v)", lambda: np.sort(grid, axis=None)),
        "multiply": ("multiply(lhs, lhs)", lambda: left @ left),
    }
    for name, (statement, peer) in jobs.items():
        report(name, milliseconds(partial(consume, db, statement), 3), "numpy", milliseconds(peer, 3))


def cells(db: Connection) -> None:
    """Each operator on 100 cells, in milliseconds, and on a million, in nanoseconds for each cell."""
    times: dict[str, dict[str, tuple[float, float]]] = {}
    for kind, (value_type, value, condition) in INPUTS.items():
        found: dict[str, list[float]] = {}
        for count in (100, 1 << 20):
            side = math.isqrt(count) * (1 if condition == "true" else 10)
            drawn = f"filter(build(<r:int64>[x=0:{side - 1}; y=0:{side - 1}], random()), {condition})"
            afl(db, f"store(project(apply({drawn}, v, {value_type}({value}), k, r / 7 % 1000), v, k), A)")
            for statement in ANY_TYPE + (NUMERIC if value_type == "double" else []):
                run = partial(consume, db, spell(statement, side, value_type))
                found.setdefault(statement, []).append(milliseconds(run, 1, 0))
            afl(db, "remove(A)")
        for statement, (small, large) in found.items():
            times.setdefault(statement, {})[kind] = (small, large * 1e6 / (1 << 20))
    print(f"{'ms for 100 cells, ns for each of a million':60}" + "".join(f"{kind:>16}" for kind in INPUTS))
    for statement, by_kind in times.items():
        print(f"{statement[:58]:60}" + "".join(f"{small:9.2f}{large:7.1f}" for small, large in by_kind.values()))


def private_megabytes(db: Connection, call: Callable[[], object]) -> tuple[float, float]:
    """The seconds that a call takes, and the backend's greatest private memory meanwhile."""
    status = Path(f"/proc/{db.info.backend_pid}/status")
    peak, start = 0, time.perf_counter()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(call)
        while not running.done():
            peak = max(peak, int(status.read_text().split("RssAnon:")[1].split()[0]))
            time.sleep(0.005)
        running.result()
    return time.perf_counter() - start, peak / 1024


def spill(db: Connection) -> None:
    """2 GB of doubles: the numbers below 2^28, shuffled by an odd multiplier."""
    count, side = 1 << 28, 1 << 14
    shuffled = f"build(<v:double>[i=0:{count - 1}], i * 162259277 % {count})"
    moved = f"apply({shuffled}, x, int64(v) / {side}, y, int64(v) % {side})"
    jobs = {
        "sort": f"apply(sort({shuffled}, v, dimension: n), wrong, v <> n)",
        "redimension": f"apply(redimension({moved}, <v:double>[x=0:*; y=0:*]), wrong, v <> x * {side} + y)",
    }

    def check(statement: str) -> None:
        assert afl(db, f"aggregate({statement}, count(*), max(wrong))") == [(0, count, False)]

    db.execute("SET scidb.work_mem = '256MB'")
    for name, statement in jobs.items():
        seconds, megabytes = private_megabytes(db, partial(check, statement))
        print(f"{name} of 2 GB within 256 MB: {seconds:.1f} s, {megabytes:.0f} MB of private memory", flush=True)
    db.execute("RESET scidb.work_mem")


def vast(db: Connection) -> None:
    """Three cells in 10^9 by 10^9."""
    side = 10**9
    three = "apply(build(<v:double>[n=1:3], n), k, n, x, n * 333333333, y, 999999999 - n * n * 111111111)"
    afl(db, f"store(redimension({three}, <v:double, k:int64>[x=0:{side - 1},10,0, y=0:{side - 1},10,0]), A)")
    statements = [*ANY_TYPE, *NUMERIC, "spgemm(project(A, v), transpose(project(A, v)))"]
    times = {}

    def run_all() -> None:
        for statement in statements:
            times[statement] = milliseconds(partial(consume, db, spell(statement, side, "double")), 1, 0)

    before = private_megabytes(db, partial(time.sleep, 0.02))[1]
    growth = private_megabytes(db, run_all)[1] - before
    slowest = max(times, key=times.__getitem__)
    print(f"three cells, {len(times)} statements: at most {times[slowest]:.1f} ms ({slowest}), {growth:.1f} MB more")
    afl(db, "remove(A)")


def main() -> None:
    parts = {part.__name__: part for part in (peers, cells, spill, vast)}
    for name in sys.argv[1:] or parts:
        with database() as db:
            parts[name](db)


if __name__ == "__main__":
    main()
