"""SciDB's file formats and read_csv, on files that Python writes and reads."""

import csv
import io
import random
import struct
from datetime import date, datetime

import pytest
from afl_files import cursor, export, refusal, rows, run

AWKWARD = [
    "",
    " a ",
    "it's",
    'say "x"',
    "a,b",
    "a\tb",
    "two\nlines",
    "\\",
    "\\N",
    "null",
    "?1",
    "=1+1",
    "'=x",
    "(1)]",
    "é",
]
SCHEMA = "<n:int64 null, d:double null, s:string null>"


def table(count):
    chance = random.Random(count)
    return [(n, chance.uniform(-1, 1) * 10 ** chance.randint(-300, 300), chance.choice(AWKWARD)) for n in range(count)]


def binary(cells):
    """In the template (int64, double, string)."""
    return b"".join(struct.pack("<qdI", n, d, len(s.encode()) + 1) + s.encode() + b"\0" for n, d, s in cells)


@pytest.mark.parametrize("dialect", ["classic", "modern"])
def test_every_format_reads_back_what_it_wrote(db, dialect):
    """The files span several blocks, so strings full of punctuation lie across the cuts."""
    db.execute(f"SET scidb.dialect = {dialect}")
    source = binary(table(40_000))
    run(db, f"store(input({SCHEMA}[i=0:*,999,2], $1, -2, '(int64, double, string)'), source)", source)
    for name in ["text", "dense", "sparse", "lsparse", "store", "csv", "csv:l", "csv:rs", "tsv", "opaque"]:
        file = export(db, "source", name)
        assert export(db, f"input(source, $1, -2, '{name}')", "(int64, double, string)", file) == source, name


@pytest.mark.parametrize("name", ["text", "dense", "sparse", "store"])
def test_text_formats_keep_positions_under_any_chunks(db, name):
    chance = random.Random(1)
    for _ in range(15):
        axes = ", ".join(
            f"{axis}=-2:{chance.randint(0, 9)},{chance.randint(1, 7)},{chance.randint(0, 1)}" for axis in "xyz"
        )
        schema, keep = f"<v:int64 null>[{axes}]", chance.choice([1, 2, 15])
        cells = f"build({schema}, iif(y = 0, missing(3), x * 100 + y * 10 + z))"
        source = f"filter({cells}, (x * 7 + y * 3 + z + 99) % {keep} = 0)"
        file = export(db, source, name)
        assert export(db, f"input({schema}, $1)", "csv+", file) == export(db, source, "csv+"), axes


@pytest.mark.parametrize("name", ["text", "csv"])
def test_strings_that_look_like_records_do_not_mislead_the_cuts(db, name):
    source = binary((n, 0.5, f"x\n{n},(1),[{{2}}" * (n % 7) + "\n,"[n % 3 :]) for n in range(50_000))
    template, schema = "(int64, double, string)", f"{SCHEMA}[i=0:*]"
    file = export(db, f"input({schema}, $1, -2, '{template}')", name, source)
    assert export(db, f"input({schema}, $1, -2, '{name}')", template, file) == source


def test_csv_export_stays_text_in_a_spreadsheet(db):
    texts = ["=1+1", "+1", "-x", "@a", "\t=1", "a,=1", 'q"', "plain"]
    source = (
        "input(<n:int64, d:double, s:string>[i=0:*], $1, -2, '(int64, double, string)')",
        binary((-1, -2.5, s) for s in texts),
    )

    def parsed(name):
        return list(csv.reader(io.StringIO(export(db, source[0], name, source[1]).decode())))

    assert parsed("csv") == [["-1", "-2.5", "'" + s if s in texts[:5] else s] for s in texts]
    assert parsed("csv:r") == [["-1", "-2.5", s] for s in texts]
    db.execute("SET scidb.dialect = modern")
    assert [row[2] for row in parsed("csv")][::5] == ["'=1+1", "a,=1"]


def test_a_bad_line_far_into_a_file_is_named(db):
    lines = [f"{n},{n / 4}" for n in range(200_000)]
    lines[150_000] = "150000,oops"
    file = "\n".join(lines).encode()
    run(db, "create array target <n:int64, d:double null>[i=0:*]")
    assert 'line 150001, column 2: "oops"' in str(refusal(db, "load(target, $1, -2, 'csv')", file))
    assert rows(db, "scan(target)") == []
    run(db, "load(target, $1, -2, 'csv', 1)", file)
    assert rows(db, "between(target, 149999, 150000)") == [(149999, 149999, 37499.75), (150000, 150000, None)]


CLEAN = "name,count,price,day\nAnna,1,2.5,2024-01-31\nBjörn,,-0.25,2024-02-01\n"


@pytest.mark.parametrize(
    "file",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        CLEAN.replace(",", " , ").rstrip().encode(),
        CLEAN.replace("\n", ",\n,,,,\n\n").encode(),
        CLEAN.replace(",,", ",NA,").replace("Anna,1", '"Anna","1"').encode(),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024").encode(),
        CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024").encode(),
        "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()).encode(),
        CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "1 Feb 2024").encode(),
        ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
        ("Sales report,,,\n\n" + CLEAN).encode(),
    ],
)
def test_read_csv_gives_the_clean_result(db, file):
    found = cursor(db, "read_csv($1)", file)
    assert [column.name for column in found.description] == ["i", "name", "count", "price", "day"]
    assert found.fetchall() == [(0, "Anna", 1, 2.5, date(2024, 1, 31)), (1, "Björn", None, -0.25, date(2024, 2, 1))]


@pytest.mark.parametrize(
    ("file", "cause", "option", "value"),
    [
        (b"d\n01/02/2024\n", "day or the month", "day_first: true", date(2024, 2, 1)),
        (b"a;b\nx;1,234\n", "thousands separator", "decimal: ','", 1.234),
        (b"a\n\xe9\n", "not valid UTF-8", "encoding: 'windows-1252'", "é"),
        (b"a,2020\n1,5\n", "header or data", "header: true", 5),
        (b"a\n$1.50\n", '"$1.50" is not a valid double', "<a:string>", "$1.50"),
        (b"a,b\n1,2\n3\n4,5\n", 'line 3, column 2: "3" has 1 field, not 2', "max_errors: 1", 2),
    ],
)
def test_read_csv_does_not_guess(db, file, cause, option, value):
    assert cause in str(refusal(db, "read_csv($1)", file))
    assert rows(db, f"read_csv($1, {option})", file)[0][-1] == value


def test_read_csv_tells_of_a_spreadsheets_dates(db):
    file = b"n;shipped;birthday\n1;45322,75;25569\n2;45323;\n"
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    assert rows(db, "read_csv($1, serial_dates: true)", file) == [
        (0, 1, datetime(2024, 1, 31, 18), date(1970, 1, 1)),
        (1, 2, datetime(2024, 2, 1), None),
    ]
    assert rows(db, "read_csv($1, serial_dates: false)", file)[0] == (0, 1, 45322.75, 25569)
    assert rows(db, "read_csv($1, <d:date>, serial_dates: true)", b"d\n61\n") == [(0, date(1900, 3, 1))]
    assert not warnings
    assert rows(db, "read_csv($1)", file)[0] == (0, 1, 45322.75, 25569)
    assert 'line 2, column 2: "45322,75" may be a spreadsheet' in warnings[0]
    assert 'column 3: "25569" may be a spreadsheet' in warnings[1]
    assert "is a number, not a date" in str(refusal(db, "read_csv($1, <d:date>)", b"d\n45322\n"))


def test_read_csv_types(db):
    file = b"007,TRUE,1e3,99999999999999999999,2024-01-02T03:04:05,NA\n1,false,2,1,2024-01-03,\n"
    assert rows(db, "read_csv($1)", file)[0] == (
        0,
        "007",
        True,
        1000.0,
        10**20 - 1,
        datetime(2024, 1, 2, 3, 4, 5),
        "NA",
    )
    assert rows(db, "read_csv($1, <c:int8, a:string>)", b"a,b,c\n1,2,3\n") == [(0, 3, "1")]
    assert rows(db, "read_csv($1, <x:float, y:int8>[n=1:*])", b"1,2\n") == [(1, 1.0, 2)]


@pytest.mark.parametrize(("encoding", "word"), [("windows-1255", "שלום"), ("windows-1258", "Hanoi")])
def test_read_csv_keeps_the_last_letter_where_an_accent_could_follow(db, encoding, word):
    assert rows(db, f"read_csv($1, encoding: '{encoding}')", f"name\n{word}".encode(encoding)) == [(0, word)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_read_csv_skips_from_the_line_after_the_delimiters(db, line_end):
    file = line_end.join(["sep=;", "Sales report", "name;count", "Anna;1", ""]).encode()
    assert rows(db, "read_csv($1, skip: 1)", file) == [(0, "Anna", 1)]


def test_read_csv_tells_apart_long_headers_that_start_alike(db):
    """A name has at most 63 bytes, and is cut between characters."""
    question = "é" * 40
    found = cursor(db, "read_csv($1)", f"{question} a,{question} b\n1,2\n".encode())
    assert [column.name for column in found.description] == ["i", "é" * 31, "é" * 30 + "_2"]
    assert found.fetchall() == [(0, 1, 2)]


@pytest.mark.parametrize("digits", [1, 3, 17])
def test_aio_save_writes_the_digits_asked_for(db, folder, digits):
    thirds = "build(<v:double>[i=1:4], i * 1000.0 / 3)"
    run(db, f"aio_save({thirds}, '{folder}/out', precision: {digits})")
    assert (folder / "out").read_text().split() == [f"{i * 1000 / 3:.{digits}g}" for i in range(1, 5)]
    assert "precision" in str(refusal(db, f"aio_save({thirds}, '{folder}/out', 'precision=0')"))


def test_precision_changes_only_numbers(db, folder):
    db.execute("SET scidb.dialect = modern")
    formula = "build(<v:string>[i=0:0], '=1+1,2')"
    run(db, f"aio_save({formula}, '{folder}/all', format: 'csv')")
    run(db, f"aio_save({formula}, '{folder}/few', format: 'csv', precision: 3)")
    assert (folder / "few").read_text() == (folder / "all").read_text()
