"""The core operators on stored arrays, beside the fastest peer that has the same values in its own memory.

We are timed from the client, and also reduce each result to its variance so that it need not be sent.
"""

import math
import statistics
from collections.abc import Callable
from typing import Any

import netCDF4
import numexpr
import numpy as np
import scipy.ndimage
from harness import Connection, afl, database, milliseconds, optional_module, report, store

SIDE = 4096
RELIEF = "/usr/share/ferret-vis/data/etopo5.cdf"
Array = np.ndarray[Any, Any]
Peers = dict[str, Callable[[], Any]]


numbagg = optional_module("numbagg")


def compare(db: Connection, job: str, expression: str, expected: Array, peers: Peers) -> float:
    statement = f"aggregate({expression}, var(r))"
    answer = afl(db, statement)[0][-1]
    if not math.isclose(answer, np.nanvar(expected, ddof=1, dtype="f8"), rel_tol=1e-6):
        raise AssertionError(f"{job} gave {answer}")
    times = {name: milliseconds(peer, turns=3) for name, peer in peers.items() if numbagg or name != "numbagg"}
    fastest = min(times, key=lambda name: times[name])
    return report(job, milliseconds(lambda: afl(db, statement)), fastest, times[fastest])


def moving_mean(db: Connection, grid: Array, width: int) -> float:
    def box(values: Array) -> Any:
        return scipy.ndimage.uniform_filter(values, width, mode="constant")

    def along(values: Array, axis: int) -> Any:
        return numbagg.move_mean(values, window=width, min_count=1, axis=axis)

    expression = f"window(g, {width}, {width}, avg(v) as r)"
    peers: Peers = {"SciPy": lambda: box(grid), "numbagg": lambda: along(along(grid, 0), 1)}
    return compare(db, f"window mean {width} x {width}", expression, box(grid) / box(np.ones_like(grid)), peers)


def main() -> None:
    random = np.random.default_rng(7)
    g, h = random.normal(size=(SIDE, SIDE)), random.uniform(4, 9, (SIDE, SIDE))
    cube = random.normal(285, 5, (365, 180, 360)).round(2).astype("f4")
    with netCDF4.Dataset(RELIEF) as file:
        relief = np.asarray(file["ROSE"][:2160])

    def block_means(values: Array, edge: int) -> Any:
        rows, columns = (length // edge for length in values.shape)
        return values.reshape(rows, edge, -1).sum(1, dtype="f8").reshape(rows, columns, edge).sum(2) / edge**2

    def maxima() -> Any:
        return scipy.ndimage.maximum_filter(g, 15, mode="nearest")

    jobs: list[tuple[str, str, Peers]] = [
        (
            "expression",
            "apply(g, r, sqrt(v * v + 1) * 2 - v)",
            {"numexpr": lambda: numexpr.evaluate("sqrt(g * g + 1) * 2 - g", {"g": g})},
        ),
        (
            "sine and exponential",
            "apply(g, r, sin(v) * exp(v))",
            {"NumPy": lambda: np.sin(g) * np.exp(g), "numexpr": lambda: numexpr.evaluate("sin(g) * exp(g)", {"g": g})},
        ),
        ("filter", "apply(filter(g, v > 1), r, v)", {"NumPy": lambda: g[g > 1]}),
        (
            "join",
            "apply(join(g, h), r, (g.v - h.v) / (g.v + h.v))",
            {"numexpr": lambda: numexpr.evaluate("(g - h) / (g + h)", {"g": g, "h": h})},
        ),
        (
            "deviation over time",
            "aggregate(cube, stdev(v) as r, i1, i2)",
            {"NumPy": lambda: cube.std(0, ddof=1, dtype="f8"), "numbagg": lambda: numbagg.nanstd(cube, axis=0)},
        ),
        (
            "anomaly",
            "apply(cross_join(cube as c, aggregate(cube, avg(v) as m, i1, i2) as a, c.i1, a.i1, c.i2, a.i2), r, v - m)",
            {"NumPy": lambda: cube - cube.mean(0, dtype="f8")},
        ),
        ("regrid 8 x 8", "regrid(g, 8, 8, avg(v) as r)", {"NumPy": lambda: block_means(g, 8)}),
        (
            "regrid the relief 12 x 12",
            "regrid(relief, 12, 12, avg(v) as r)",
            {"NumPy": lambda: block_means(relief, 12)},
        ),
        ("window max 15 x 15", "window(g, 15, 15, max(v) as r)", {"SciPy": maxima}),
    ]
    with database() as db:
        for name, values in {"g": g, "h": h, "cube": cube, "relief": relief}.items():
            store(db, name, values)
        ratios = [compare(db, job, text, next(iter(peers.values()))(), peers) for job, text, peers in jobs]
        ratios += [moving_mean(db, g, width) for width in (3, 15, 101)]
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
