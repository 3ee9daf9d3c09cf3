"""Transforms of a stored array beside SciPy and PyWavelets, which have the array in memory and the same cores.

Both sides add up what they compute, so that every value is made and none is sent to the client.
Usage: signals.py [operators | functions | lengths]...
"""

import math
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pywt
from harness import Connection, afl, database, milliseconds, report, store
from psycopg import sql
from scipy import fft, signal

SIDE = 4096
CORES = min(8, len(os.sched_getaffinity(0)))
VALUES = np.random.default_rng(1).normal(size=(SIDE, SIDE))
SERIES = "SERIES_SPEC(TABLE_NAME({}), SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
MATRIX = (
    "MATRIX_SPEC(TABLE_NAME({}), ROW_AXIS(SEQUENCE(i0)), COLUMN_AXIS(SEQUENCE(i1)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
)
Peer = tuple[str, Callable[[], Any]]


def kernel(side: int) -> Any:
    return np.random.default_rng(side).normal(size=(side, side))


def convolved(side: int) -> Any:
    with fft.set_workers(CORES):
        return signal.fftconvolve(VALUES, kernel(side)).sum()


def wavelet_rows() -> Any:
    """PyWavelets has no threads of its own, but lets go of the interpreter."""
    with ThreadPoolExecutor(CORES) as pool:
        bands = pool.map(partial(pywt.dwt, wavelet="db4"), np.array_split(VALUES, 8 * CORES))
        return sum(a.sum() + d.sum() for a, d in bands)


def transformed(axes: list[int], values: Any = VALUES) -> Any:
    total = fft.fftn(values, axes=axes, workers=CORES).sum()
    return total.real + total.imag


ROWS: Peer = ("scipy.fft", partial(transformed, [1]))
BOTH_AXES: Peer = ("scipy.fft", partial(transformed, [0, 1]))
WAVELET_ROWS: Peer = ("PyWavelets", wavelet_rows)
WAVELET_AXES: Peer = ("PyWavelets, 1 thread", lambda: sum(band.sum() for band in pywt.dwtn(VALUES, "db4").values()))


def race(job: str, ours: Callable[[], Any], peer: Peer) -> None:
    name, theirs = peer
    assert math.isclose(sum(ours()), theirs(), rel_tol=1e-6)
    report(job, milliseconds(ours, turns=3), name, milliseconds(theirs, turns=3))


def afl_totals(db: Connection, query: str, *attributes: str) -> Callable[[], Any]:
    return lambda: afl(db, f"aggregate({query}, {', '.join(f'sum({name})' for name in attributes)})")[0][1:]


def uaf_totals(db: Connection, call: str, *columns: str) -> Callable[[], Any]:
    sums = sql.SQL(", ".join(f"sum({name})" for name in columns))
    query = sql.SQL("SELECT {} FROM uaf({})").format(sums, f"EXECUTE FUNCTION {call}")
    return lambda: db.execute(query).fetchall()[0]


def operators(db: Connection) -> None:
    total = partial(afl_totals, db)
    race("fft, 4,096 rows of 4,096", total("fft(a, i1)", "real", "imag"), ROWS)
    race("fft, 4,096 columns", total("fft(a, i0)", "real", "imag"), ("scipy.fft", partial(transformed, [0])))
    race("fft, both axes", total("fft(a)", "real", "imag"), BOTH_AXES)
    for side in (5, 15, 63):
        peer = ("scipy fftconvolve", partial(convolved, side))
        race(f"convolve, {side} x {side}", total(f"convolve(a, k{side})", "v"), peer)
    race("dwt, db4, 4,096 rows", total("dwt(a, 'db4', i1)", "v_a", "v_d"), WAVELET_ROWS)
    race("dwt, db4, both axes", total("dwt(a, 'db4')", "v_aa", "v_ad", "v_da", "v_dd"), WAVELET_AXES)


def functions(db: Connection) -> None:
    total, series, matrix = partial(uaf_totals, db), SERIES.format("a"), MATRIX.format("a")
    race("TD_DFFT, 4,096 series of 4,096", total(f"TD_DFFT({series})", "real_v", "imag_v"), ROWS)
    race("TD_DFFT2", total(f"TD_DFFT2({matrix})", "real_v", "imag_v"), BOTH_AXES)
    for side in (5, 15, 63):
        call = f"TD_CONVOLVE2({matrix}, {MATRIX.format(f'k{side}')}, INPUT_FMT(INPUT_MODE(ONE2ONE)))"
        race(f"TD_CONVOLVE2, {side} x {side}", total(call, "real_v"), ("scipy fftconvolve", partial(convolved, side)))
    wavelet = "FUNC_PARAMS(WAVELET('db4'))"
    race("TD_DWT, db4, 4,096 series", total(f"TD_DWT({series}, {wavelet})", "a_v", "d_v"), WAVELET_ROWS)
    race("TD_DWT2D, db4", total(f"TD_DWT2D({matrix}, {wavelet})", "aa_v", "ad_v", "da_v", "dd_v"), WAVELET_AXES)


def lengths(db: Connection) -> None:
    """Short, odd, prime and long."""
    for count, length in [(1 << 17, 16), (4096, 365), (1024, 4095), (1024, 4093), (1, 1_000_003), (1, 1 << 20)]:
        name, values = f"lines{length}", VALUES.ravel()[: count * length].reshape(count, length)
        store(db, name, values)
        peer, shape = ("scipy.fft", partial(transformed, [1], values)), f"{count:,} of {length:,}"
        race(f"fft, {shape}", afl_totals(db, f"fft({name}, i1)", "real", "imag"), peer)
        race(f"TD_DFFT, {shape}", uaf_totals(db, f"TD_DFFT({SERIES.format(name)})", "real_v", "imag_v"), peer)


def main() -> None:
    with database() as db:
        store(db, "a", VALUES)
        for side in (5, 15, 63):
            store(db, f"k{side}", kernel(side))
        for part in (operators, functions, lengths):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part(db)


if __name__ == "__main__":
    main()
