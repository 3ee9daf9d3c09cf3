"""seeds.py TARGET FOLDER DICTIONARY: writes a target's first inputs, and the words that its mutations insert.

Each input starts with the letter of a parser in TARGET.cpp. Most come from the manual and the tests.
"""

import io
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from netCDF4 import Dataset
from PIL import Image

TOP = Path(__file__).resolve().parents[2]


def read(*patterns: str) -> str:
    return "\n".join(path.read_text() for pattern in patterns for path in sorted(TOP.glob(pattern)))


def lettered(letters: str, texts: Iterable[str]) -> Iterator[bytes]:
    """The letters take turns."""
    for number, text in enumerate(texts):
        yield (letters[number % len(letters)] + text).encode()


def examples(page: str) -> list[str]:
    """The statements of a reference page, without their results."""
    return [block.split("\n", 1)[1].split("\n\n")[0] for block in read(page).split("```")[1::2]]


def quoted_statements(*patterns: str) -> list[str]:
    return [found[1].strip() for found in re.findall(r"(\$\w*\$)(.*?)\1", read(*patterns), re.DOTALL)]


def code_words(page: str) -> list[str]:
    return re.findall(r"(?<!`)`([^`\n]+)`", read(page))


def afl() -> Iterator[bytes]:
    reference = examples("docs/operators.md")
    yield from lettered("cmd", reference)
    yield from lettered("mdc", (text for text in quoted_statements("sql/*.sql") if "build" in text))
    arrays = ["dense", "sparse", "labelled", "vast", "nothing", "frame"]
    built = re.compile(r"build\(<[^>]*>\[[^]]*\], [^(),]*\)")
    yield from lettered("md", (built.sub(name, text, 1) for name in arrays for text in reference))
    formats = "text dense sparse store csv+:l tsv opaque npy netcdf png heatmap".split()
    yield from lettered(
        "c",
        (f"save({name}, 'f', -2, '{form}'); input({name}, 'f', -2, '{form}')" for name in arrays for form in formats),
    )
    functions = sorted(set(re.findall(r'"([a-z][a-z_0-9]+)"', read("src/engine/expression/*.cpp"))))
    arguments = ["v", "s", "v, i", "s, s", "s, v, i", "datetime(i)", "datetime(i), '%Y'"]
    yield from lettered("m", (f"apply(sparse, z, {name}({given}))" for name in functions for given in arguments))
    aggregates = sorted(set(re.findall(r'"([a-z][a-z_0-9]+)"', read("src/engine/aggregate/aggregate.cpp"))))
    yield from lettered(
        "m", (f"window(sparse, 1, 2, {name}(v)); aggregate(dense, {name}(v), y)" for name in aggregates)
    )
    yield b"cload_module($1); twice(dense, v)\0twice(a, n) = apply(a, w, f(n)) where { f(x) = 2 * x; };"
    yield b"t<t:float NULL> [day(date)=*,1000,0] labels(0,0,'2020-01-01') property(attribute,0,'units','K') [(281.5)]"
    yield b"t<v:int8 default 3, s:string null> dataframe [(1,'a'),(2,?3)]"
    yield b"t<v:double, c:char> [x=-1:5,2,1, y=0:*] [[(1,'a'),{0,7}(nan,'b')],[(2,'')*3]]"


def text_files() -> Iterator[bytes]:
    tables = [
        b'name;n;day\r\n"a ""b""";1,5;31/01/2024\r\nc;NA;01/02/2024\r\n',
        b"A title\n\nid,date,cost,when,ok\n007,45000,$1.50,2024-01-02 03:04:05+01,true\n8,45001,2%,,false\nTotal",
        "\ufeffsep=|\nx|y\n1e3|1-Jan-2024 10:00\n".encode("utf-16-le"),
    ]
    for table in tables:
        yield b"read_csv($1)\0" + table
        yield b"read_csv($1, <n:float, day:date null>, serial_dates: true, max_errors: 2, skip: 1)\0" + table
        yield b"aio_input($1, num_attributes: 2, header: 1)\0" + table
    yield b"input(<v:double null, s:string>[x=0:3,2,0], $1, 'text')\0{0}[(1,'a'),(?3,\"b\")];{2}[(),(nan,'')]"
    yield b"input(<v:int8>[x=0:9,2,1, y=0:*,3,0], $1, 'text', 2)\0[[1,2],[()*2,(3)*2]];[[{5,7}(4,true)]]"
    yield b"input(<v:int8 null, s:string>[x=0:*], $1, 'tsv')\0\\N\ta\\tb\n2\tc\n"
    yield b"input(<u:uuid, n:numeric, b:binary, c:char>[x=0:*], $1, 'csv:l', 1)\0h\n" + b"0" * 32 + b",1.5,\\x00,'c'\n"


def binary_files() -> Iterator[bytes]:
    yield b"input(<v:int8 null, s:string>[x=0:*], $1, '(int8 null, string)')\0\xff\x01\x02\0\0\0a\0"
    yield (
        b"input(<t:datetime, z:datetimetz, n:numeric>[x=0:*], $1, '(datetime, skip(2), datetimetz, string(2))')\0"
        + bytes(26)
        + b"12"
    )
    record = [("t", "M8[s]"), ("m", "M8[M]"), ("s", "U3"), ("b", "S2"), ("h", "f2"), ("n", "u2"), ("d", "m8[h]")]
    for values in (np.ones((2, 3), ">f4", "F"), np.zeros(2, record), np.array(True)):
        np.save(file := io.BytesIO(), values)
        yield b"read_npy($1)\0" + file.getvalue()


def pictures() -> Iterator[bytes]:
    for kind, mode in [("png", "RGB"), ("png", "LA"), ("png", "P"), ("png", "I;16"), ("jpeg", "RGB"), ("jpeg", "L")]:
        Image.new(mode, (3, 2)).save(file := io.BytesIO(), kind, progressive=mode == "L")
        yield file.getvalue()


def classic_netcdf_files() -> Iterator[bytes]:
    for version in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"):
        with tempfile.NamedTemporaryFile() as file:
            with Dataset(file.name, "w", format=version) as dataset:
                dataset.createDimension("t", None)
                dataset.createDimension("x", 2)
                dataset.createVariable("x", "i2", ("x",)).units = "m"
                dataset.createVariable("v", "f4", ("t", "x"))[0] = [1, 2]
            yield Path(file.name).read_bytes()


def files() -> Iterator[bytes]:
    yield from (b"f" + file for file in (*text_files(), *binary_files()))
    for picture in pictures():
        yield from (b"fread_image($1)\0" + picture, b"p" + picture)
    yield from (b"h" + file for file in classic_netcdf_files())
    geometries = [
        "SRID=4326;GEOMETRYCOLLECTION(POINT Z (1 2 3), MULTIPOINT(1 2, (3 4)), LINESTRING EMPTY)",
        "MULTIPOLYGON(((0 0, 4 0, 4 4, 0 0), (1 1, 2 1, 2 2, 1 1)))",
        "MULTILINESTRING((0 0, 1 1))",
        "[(0,0),(1,1)]",
        "((0,0),(1,1),(2,0))",
    ]
    yield from lettered("g", geometries)
    calendars = "standard proleptic_gregorian julian noleap all_leap 360_day".split()
    times = "values=0 1.5 -200000,values/type=double,units=days since 1600-02-28 12:30:15.5 +01:00,calendar="
    yield from lettered("u", (times + calendar for calendar in calendars))
    yield (
        b"uvalues=1 -2 127,values/type=int8,_Unsigned=true,_FillValue=-2,_FillValue/type=int8,valid_range=0 100,"
        b"valid_range/type=int16,scale_factor=0.5,scale_factor/type=float,add_offset=1,add_offset/type=double"
    )


def with_each_parameter(entry: str, example: str) -> Iterator[str]:
    """A function's example with each choice of each parameter in its table, in place of any that it has."""
    for name, allowed in re.findall(r"^\| `([\w.]+)` \| (.*?) \|", entry, re.MULTILINE):
        *records, last = name.split(".")
        for value in re.findall(r"\b[A-Z][A-Z_0-9]+\b(?!\()", allowed) or ["'r'" if allowed == "text" else "1", "2"]:
            given = f"{last}({value})"
            changed, count = re.subn(rf"\b{last}\([^()]*\)", given, example)
            for record in reversed(records):
                given = f"{record}[({given})]" if record in ("PLOTS", "SERIES") else f"{record}({given})"
            if name.startswith("PLOTS."):
                changed, count = example.replace("PLOTS[(", given.removesuffix(")]") + ", "), 1
            before, start, after = example.rpartition("FUNC_PARAMS(")
            if count or start:
                yield changed if count else f"{before}{start}{given}, {after}"


def series() -> Iterator[bytes]:
    for entry in read("docs/series-functions.md").split("\n### ")[1:]:
        example = entry.split("```\n")[1].split("\n\n")[0]
        yield from lettered(
            "s", [example, example.replace("(sales)", "(flawed)"), *with_each_parameter(entry, example)]
        )
    yield from lettered("s", (text for text in quoted_statements("docs/*.md") if "_SPEC" in text))
    grid = "MATRIX_SPEC(TABLE_NAME(grid), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)), {})"
    days = "SERIES_SPEC(TABLE_NAME(flawed), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), {})"
    for kind in ("line", "scatter", "bar", "corr", "mesh", "wiggle"):
        for spec, field in ((grid, "v"), (days, "units")):
            given = spec.format(f"PAYLOAD(FIELDS({field}), CONTENT(REAL))")
            yield f"sEXECUTE FUNCTION TD_PLOT({given}, FUNC_PARAMS(IMAGE('svg'), PLOTS[(TYPE('{kind}'))]))".encode()
    yield from lettered(
        "s", re.findall(r"```\w*\n((?:EXECUTE|SELECT|CREATE|DROP|CALL).*?)```", read("docs/series.md"), re.DOTALL)
    )
    functions = (word.split("(")[0] for word in code_words("docs/formulas.md") if word.isupper())
    yield from lettered("f", (f"Y = {name}({given}) / 2**-v" for name in functions for given in ("X1", "u, 2")))
    yield from lettered("m", ["Y = a - b * u**2 / 2 + c * LN(X2)"])
    yield from lettered(
        "p", ["r--o", "#1f77b4", "xkcd:sky blue", "YYYY-MM-DD HH24:MI:SS.FF3", "%b %d", "$9,999.00", "%.2f"]
    )


def expressions() -> Iterator[bytes]:
    conditions = [
        "not (1 < i & 0x1F <= -x ^ 2 xor s like 'a%') minus u in (1 2 3; 4ULL, 5) || any(n) = 1.5",
        'from_unixtime_local(t, "%Y") = 2001 && d between "2001-01-01" and 1e9 or s contains (a, b) or exists b',
        'to_unixtime_gmt(s, "%d") > iso_to_unixtime_local(20240131235959) and `f` is not null and n >= 1.5 and b',
        "round(x, 2) ** ldexp(f, i) % trunc(u) != atan2(1, 2) | 4 &! t < '2024-01-01'",
    ]
    yield from lettered("c", conditions)
    given = {"G": "s b", "S": "", "O": "", "X": "x", "W": "2", "P": "'center'"}
    groups = [
        f"{name}({';'.join(given[letter] for letter in letters)})>0"
        for names, letters in [
            ("g_sum g_avg g_median g_hi g_lo g_rankskip g_rankuniq", "GSX"),
            ("g_cnt", "GS"),
            ("g_first1 g_last1 g_cumcnt", "GSO"),
            ("g_rank g_cumsum g_cumavg g_cumhi g_cumlo", "GSOX"),
            ("g_movsum g_movavg g_movhi g_movlo", "GSOXWP"),
        ]
        for name in names.split()
    ]
    values = [
        "if(s='a b' '12';i_();d>20240131;seg_;NA)=1|~between(n;0;2)&x^2/f<>-1",
        "mod(int(abs(ifnull(x;0)));2)+round(loge(u);0.5)*min(i;max(n;1))",
        "contains(s;'a')|beginswith(s;s)|endswith(s;'')|year(d)>quarter(shift(d+1;3))|days(d;'2024-01-31')=yearmo(t)",
        "g_last1(s;b;u)",
    ]
    yield from lettered("s", groups + values)
    yield from lettered("g", ["seg_", "2", "mod(i_();2)", *values])
    attributes = [
        'segby="s,b" segby_advise="s;b" sort="x" segmentation="2" segopt="bfd+" splitseg="2" keys="i,u"',
        'sortseg="d" sortseg_advise="d" dedup="i" deduporder="`n" select="u&lt;5" cols="i,u,d,n" exclude="u"',
        'adv_machs="a,b;c" adv_type="list" adv_stripe="1,1" compression="small" maxdown="5" keeporder="1"',
        'machs="a,b" stripe="2" stripe_factor="0.5" adv_rotate="random" title="A &quot;B&quot;" makets="1"',
    ]
    yield from lettered("e", (f'<materialize path="m" {text}/>' for text in attributes))


def stored() -> Iterator[bytes]:
    yield from (b"v" + fixture.read_bytes() for fixture in (TOP / "test" / "fixtures").glob("*.bin"))


# The seeds of each target, and the sources whose string literals are its words.
TARGETS: dict[str, tuple[Callable[[], Iterable[bytes]], list[str]]] = {
    "afl": (afl, ["afl", "engine/expression", "engine/aggregate"]),
    "expressions": (expressions, ["distribution", "materialize"]),
    "files": (files, ["formats"]),
    "series": (series, ["uaf", "plot"]),
    "shipped": (list, ["cluster", "engine/expression", "engine/aggregate"]),
    "stored": (stored, ["array"]),
}

if __name__ == "__main__":
    make_seeds, sources = TARGETS[sys.argv[1]]
    for number, seed in enumerate(dict.fromkeys(make_seeds())):
        (Path(sys.argv[2]) / f"seed-{number}").write_bytes(seed)
    words = set(
        re.findall(r'"[\w<>=!&|~%+*/-]{1,30}"', read(*(f"src/{folder}/**/*.cpp" for folder in sources)), re.ASCII)
    )
    Path(sys.argv[3]).write_text("".join(word + "\n" for word in sorted(words)))
