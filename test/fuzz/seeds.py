"""seeds.py TARGET FOLDER: writes a fuzz target's first inputs, mostly the manual's examples."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

TOP = Path(__file__).resolve().parents[2]


def examples(page: str) -> Iterator[bytes]:
    for block in re.findall(r"```\w*\n(.*?)\n(?:\n|```)", (TOP / "docs" / page).read_text(), re.DOTALL):
        yield from (statement.encode() for statement in block.split(";\n"))


def files() -> Iterator[bytes]:
    table = b'name;n;day\r\n"a ""b""";1,5;31/01/2024\r\nc;NA;01/02/2024\r\n'
    yield b"read_csv($1)\0" + table
    yield b"aio_input($1, 3)\0" + table
    yield b"input(<v:double null, s:string>[x=0:3,2,0], $1, 'text')\0{0}[(1,'a'),(?3,\"b\")];{2}[(),(nan,'')]"
    yield b"input(<v:int8 null, s:string>[x=0:*], $1, 'tsv')\0\\N\ta\\tb\n2\tc\n"
    yield b"input(<v:int8 null, s:string>[x=0:*], $1, '(int8 null, string)')\0\xff\x01\x02\0\0\0a\0"
    for values in (np.ones((2, 3), ">f4", "F"), np.zeros(2, [("t", "M8[s]"), ("s", "U3"), ("n", "u2")])):
        np.save(file := io.BytesIO(), values)
        yield b"read_npy($1)\0" + file.getvalue()
    for kind in ("png", "jpeg"):
        Image.new("RGB", (3, 2), "red").save(file := io.BytesIO(), kind)
        yield b"read_image($1)\0" + file.getvalue()


def seeds(target: str) -> list[bytes]:
    if target == "decoder":
        return [fixture.read_bytes() for fixture in (TOP / "test" / "fixtures").glob("*.bin")]
    if target == "afl":
        return [*examples("operators.md"), *files()]
    if target == "condition":
        return [
            b"not (1 < i & 0x1F <= -x ^ 2 xor s like 'a%') minus u in (1 2 3; 4ULL, 5) || any(n) = 1.5",
            b'from_unixtime_local(t, "%Y") = 2001 && d between "2001-01-01" and 1e9 or s contains (a, b) or exists b',
        ]
    return []


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(sys.argv[1])):
        (folder / f"seed-{number}").write_bytes(seed)
