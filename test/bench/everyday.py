"""Everyday NumPy idioms on odd shapes, narrow types, nulls and text, each with about four million cells.

Usage: everyday.py [WORD]...   runs the jobs whose statements hold one of the words. SCALE=10 makes the arrays that much
longer, which tells the cost of a statement from that of its cells.
"""

import os
import statistics
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from harness import Connection, afl, database, report, steadily, store
from scipy import ndimage, stats

Jobs = dict[str, Callable[[], object]]

SCALE = int(os.environ.get("SCALE", "1"))
ROWS, DAYS = 1999 * SCALE, 365 * SCALE
random = np.random.default_rng(7)
grid = random.normal(size=(ROWS, 2003))
holes = np.where(grid > -1, grid, np.nan)
cube = random.normal(280, 5, (DAYS, 91, 121)).astype("f4")
line = random.normal(size=4_000_037 * SCALE)
tall = random.normal(size=(1_333_331 * SCALE, 3))
flat = random.normal(size=(3, 1_333_331 * SCALE))
image = random.integers(0, 256, (1080 * SCALE, 1237, 3), "u1")
whole = random.integers(-30_000, 30_000, (ROWS, 2003), "i2")
keys = random.permutation(len(line))
words = np.char.add("item ", (whole[:250] % 5000).astype("U4"))


def load(db: Connection) -> None:
    for name in ("grid", "cube", "line", "tall", "flat", "image", "whole", "keys"):
        store(db, name, globals()[name])
    afl(db, "store(project(apply(project(apply(grid, w, iif(v > -1, v, null)), w), v, w), v), holes)")
    word = "'item ' + string((v % 5000 + 5000) % 5000)"
    afl(db, f"store(project(apply(between(whole, 0, 0, 249, 2002), s, {word}), s), words)")


def expressions() -> Jobs:
    jobs: Jobs = {
        "grid: pow(abs(v), 1.7)": lambda: np.abs(grid) ** 1.7,
        "grid: pow(v, 2)": lambda: grid**2,
        "grid: tan(v)": lambda: np.tan(grid),
        "grid: atan(v)": lambda: np.arctan(grid),
        "grid: atan2(v, 0.3)": lambda: np.arctan2(grid, 0.3),
        "grid: asin(v / 6)": lambda: np.arcsin(grid / 6),
        "grid: log10(abs(v))": lambda: np.log10(np.abs(grid)),
        "grid: floor(v * 10)": lambda: np.floor(grid * 10).astype("i8"),
        "grid: v % 0.7": lambda: np.fmod(grid, 0.7),
        "grid: iif(v > 0, v, 0)": lambda: np.where(grid > 0, grid, 0),
        "grid: min(max(v, -1), 1)": lambda: grid.clip(-1, 1),
        "grid: int32(v * 100)": lambda: (grid * 100).astype("i4"),
        "grid: float(v)": lambda: grid.astype("f4"),
        "grid: v * i0 + i1": lambda: grid * np.arange(ROWS)[:, None] + np.arange(2003),
        "holes: v * 2 + 1": lambda: holes * 2 + 1,
        "holes: iif(v is null, 0, v)": lambda: np.where(np.isnan(holes), 0, holes),
        "cube: v * float(1.8) + float(32)": lambda: cube * np.float32(1.8) + np.float32(32),
        "cube: exp(v / float(300))": lambda: np.exp(cube / 300),
        "whole: v * 3 + 7": lambda: whole.astype("i8") * 3 + 7,
        "whole: v / 7": lambda: whole // 7,
        "whole: v % 12": lambda: whole % 12,
        "whole: v * 0.01 + 273.15": lambda: whole * 0.01 + 273.15,
        "keys: v * 1000003 / 86400": lambda: keys * 1000003 // 86400,
        "image: v > 128": lambda: image > 128,
        "image: uint8(255 - v)": lambda: 255 - image,
        "words: s = 'item 7'": lambda: words == "item 7",
        "words: strlen(s)": lambda: np.char.str_len(words),
    }
    return {"project(apply({}, r, {}), r)".format(*job.split(": ")): peer for job, peer in jobs.items()}


def reductions() -> Jobs:
    return {
        "aggregate(grid, min(v), max(v))": lambda: (grid.min(), grid.max()),
        "aggregate(grid, sum(v), i0)": lambda: grid.sum(1),
        "aggregate(grid, argmax(v, i1), i0)": lambda: grid.argmax(1),
        "aggregate(cube, argmax(v, i0), i1, i2)": lambda: cube.argmax(0),
        "grouped_aggregate(apply(join(line, keys), k, keys.v % 200000), sum(line.v), k)": lambda: np.bincount(
            keys % 200_000, line
        ),
        "aggregate(grid, median(v), i1)": lambda: np.median(grid, 0),
        "aggregate(apply(grid, w, v * v), corr(v, w))": lambda: np.corrcoef(grid.ravel(), (grid * grid).ravel()),
        "aggregate(holes, avg(v), i1)": lambda: np.nanmean(holes, 0),
        "aggregate(cube, max(v), i0)": lambda: cube.max((1, 2)),
        "aggregate(cube, avg(v), i0, i1)": lambda: cube.mean(2),
        "aggregate(cube, median(v), i1, i2)": lambda: np.median(cube, 0),
        "aggregate(cube, slope(v, i0), i1, i2)": lambda: np.polyfit(np.arange(DAYS), cube.reshape(DAYS, -1), 1),
        "aggregate(cube, wavg(v, i1), i0)": lambda: np.average(cube.mean(2), 1, np.arange(91)),
        "aggregate(tall, avg(v), i1)": lambda: tall.mean(0),
        "aggregate(tall, sum(v), i0)": lambda: tall.sum(1),
        "aggregate(tall, min(v), i0)": lambda: tall.min(1),
        "aggregate(flat, max(v), i1)": lambda: flat.max(0),
        "aggregate(image, avg(v), i0, i1)": lambda: image.mean(2),
        "aggregate(image, max(v))": lambda: image.max(),
        "aggregate(whole, sum(v), i1)": lambda: whole.sum(0),
        "grouped_aggregate(image, count(*), v)": lambda: np.bincount(image.ravel()),
        "grouped_aggregate(words, count(*), s)": lambda: np.unique(words, return_counts=True),
        "quantile(cube, 10, v, i1, i2)": lambda: np.quantile(cube, np.linspace(0, 1, 11), 0),
        "regrid(cube, 5, 1, 1, avg(v))": lambda: cube.reshape(-1, 5, 91, 121).mean(1),
        "regrid(line, 7, max(v))": lambda: np.maximum.reduceat(line, np.arange(0, len(line), 7)),
        "regrid(image, 2, 2, 1, avg(v))": lambda: image[:, :-1].reshape(-1, 2, 618, 2, 3).mean((1, 3)),
    }


def neighbours() -> Jobs:
    return {
        "window(line, 50, 50, avg(v))": lambda: ndimage.uniform_filter1d(line, 101),
        "window(tall, 10, 10, 0, 0, max(v))": lambda: ndimage.maximum_filter1d(tall, 21, 0),
        "window(cube, 15, 15, 0, 0, 0, 0, avg(v))": lambda: ndimage.uniform_filter1d(cube, 31, 0),
        "window(cube, 1, 1, 1, 1, 1, 1, avg(v))": lambda: ndimage.uniform_filter(cube, 3),
        "window(image, 2, 2, 2, 2, 0, 0, max(v))": lambda: ndimage.maximum_filter(image, (5, 5, 1)),
        "window(between(grid, 0, 0, 499, 2002), 1, 1, 1, 1, median(v))": lambda: ndimage.median_filter(grid[:500], 3),
        "window(between(grid, 0, 0, 99, 2002), 7, 7, 7, 7, median(v))": lambda: ndimage.median_filter(grid[:100], 15),
        "window(line, 500, 500, median(v))": lambda: ndimage.median_filter(line, 1001),
        "window(line, 50, 0, slope(v, i0))": lambda: np.correlate(line, np.arange(-25, 26) / 11_050),
        "cumulate(image, sum(v), i1)": lambda: image.cumsum(1),
        "cumulate(line, sum(v))": lambda: line.cumsum(),
        "cumulate(cube, sum(v), i0)": lambda: cube.cumsum(0),
        "cumulate(tall, max(v), i0)": lambda: np.maximum.accumulate(tall, 0),
        "variable_window(holes, i1, 3, 3, avg(v))": lambda: ndimage.uniform_filter1d(holes, 7),
    }


def rearrangements() -> Jobs:
    return {
        "transpose(cube)": lambda: cube.T.copy(),
        "transpose(tall)": lambda: tall.T.copy(),
        "reverse(grid)": lambda: grid[::-1, ::-1].copy(),
        "thin(grid, 0, 3, 0, 3)": lambda: grid[::3, ::3].copy(),
        "xgrid(whole, 2, 2)": lambda: whole.repeat(2, 0).repeat(2, 1),
        f"reshape(cube, <v:float>[t=1:{DAYS}; p=0:11010])": lambda: cube.reshape(DAYS, -1).copy(),
        "unpack(filter(grid, v > 1), n)": lambda: (np.argwhere(grid > 1), grid[grid > 1]),
        "merge(filter(grid, v > 0), grid)": lambda: np.where(grid > 0, grid, grid),
        "slice(image, i2, 1)": lambda: image[:, :, 1].copy(),
        "lookup(keys, line)": lambda: line[keys],
        f"lookup(project(apply(keys, y, v % {ROWS}, x, v % 2003), y, x), grid)": lambda: grid[keys % ROWS, keys % 2003],
        f"redimension(join(line, attribute_rename(keys, v, k)), <v:double>[k=0:{len(line) - 1}])": lambda: np.put(
            np.empty_like(line), keys, line
        ),
        "limit(sort(line, v desc), 10)": lambda: np.partition(line, -10)[-10:],
        "sort(cube)": lambda: np.sort(cube, axis=None),
        "inverse(subarray(grid, 0, 0, 699, 699))": lambda: np.linalg.inv(grid[:700, :700]),
        "gesvd(subarray(grid, 0, 0, 699, 699), 'left')": lambda: np.linalg.svd(grid[:700, :700]),
        "sort(whole)": lambda: np.sort(whole, axis=None, kind="stable"),
        "sort(words)": lambda: np.sort(words, axis=None),
        "rank(grid, v, i0)": lambda: stats.rankdata(grid, "min", axis=1),
        "rank(tall, v, i0)": lambda: stats.rankdata(tall, "min", axis=1),
        f"build(<v:double>[i=1:{ROWS}; j=0:2002], random() / 2147483647.0)": lambda: random.random((ROWS, 2003)),
        "multiply(transpose(tall), tall)": lambda: tall.T @ tall,
        "multiply(tall, build(<v:double>[i=0:2; j=0:2], i * 3 + j))": lambda: tall @ np.arange(9.0).reshape(3, 3),
        "multiply(grid, build(<v:double>[i=0:2002; j=0:0], i))": lambda: grid @ np.arange(2003.0),
    }


def main() -> None:
    jobs = expressions() | reductions() | neighbours() | rearrangements()
    with database() as db:
        load(db)
        ratios = []
        for statement, peer in jobs.items():
            if not sys.argv[1:] or any(word in statement for word in sys.argv[1:]):
                ours = steadily(partial(afl, db, f"consume({statement})"))
                ratios.append(report(f"{statement:64}", ours, "NumPy or SciPy", steadily(peer)))
    mean, slower = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
    print(f"{len(ratios)} jobs: {mean:.1f}x in geometric mean, and {slower} slower than the peer")


if __name__ == "__main__":
    main()
