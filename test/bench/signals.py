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
SERIES = "SERIES_SPEC(TABLE_NAME(a), SERIES_ID(i0), ROW_AXIS(SEQUENCE(i1)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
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


def transformed(axes: list[int]) -> Any:
    total = fft.fftn(VALUES, axes=axes, workers=CORES).sum()
    return total.real + total.imag


ROWS: Peer = ("scipy.fft", partial(transformed, [1]))
WAVELET_ROWS: Peer = ("PyWavelets", wavelet_rows)


def race(job: str, ours: Callable[[], Any], peer: Peer) -> None:
    name, theirs = peer
    assert math.isclose(sum(ours()), theirs(), rel_tol=1e-6)
    report(job, milliseconds(ours, turns=3), name, milliseconds(theirs, turns=3))


def operators(db: Connection) -> None:
    def total(query: str, *attributes: str) -> Callable[[], Any]:
        return lambda: afl(db, f"aggregate({query}, {', '.join(f'sum({name})' for name in attributes)})")[0][1:]

    race("fft, 4,096 rows of 4,096", total("fft(a, i1)", "real", "imag"), ROWS)
    race("fft, 4,096 columns", total("fft(a, i0)", "real", "imag"), ("scipy.fft", partial(transformed, [0])))
    race("fft, both axes", total("fft(a)", "real", "imag"), ("scipy.fft", partial(transformed, [0, 1])))
    for side in (5, 15, 63):
        peer = ("scipy fftconvolve", partial(convolved, side))
        race(f"convolve, {side} x {side}", total(f"convolve(a, k{side})", "v"), peer)
    race("dwt, db4, 4,096 rows", total("dwt(a, 'db4', i1)", "v_a", "v_d"), WAVELET_ROWS)
    both: Peer = ("PyWavelets, 1 thread", lambda: sum(band.sum() for band in pywt.dwtn(VALUES, "db4").values()))
    race("dwt, db4, both axes", total("dwt(a, 'db4')", "v_aa", "v_ad", "v_da", "v_dd"), both)


def functions(db: Connection) -> None:
    def total(call: str, *columns: str) -> Callable[[], Any]:
        sums = sql.SQL(", ".join(f"sum({name})" for name in columns))
        query = sql.SQL("SELECT {} FROM uaf({})").format(sums, f"EXECUTE FUNCTION {call}")
        return lambda: db.execute(query).fetchall()[0]

    race("TD_DFFT, 4,096 series of 4,096", total(f"TD_DFFT({SERIES})", "real_v", "imag_v"), ROWS)
    call = f"TD_CONVOLVE2({MATRIX.format('a')}, {MATRIX.format('k15')}, INPUT_FMT(INPUT_MODE(ONE2ONE)))"
    race("TD_CONVOLVE2, 15 x 15", total(call, "real_v"), ("scipy fftconvolve", partial(convolved, 15)))
    race(
        "TD_DWT, db4, 4,096 series", total(f"TD_DWT({SERIES}, FUNC_PARAMS(WAVELET('db4')))", "a_v", "d_v"), WAVELET_ROWS
    )


def lengths(db: Connection) -> None:
    for length in (100_003, 1_000_003, 1 << 20):
        line = VALUES.ravel()[:length]
        store(db, f"line{length}", line)
        ours = milliseconds(partial(afl, db, f"consume(fft(line{length}))"), turns=3)
        report(f"fft, one line of {length:,}", ours, "scipy.fft", milliseconds(partial(fft.fft, line), turns=3))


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
