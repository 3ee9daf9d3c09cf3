"""docs/series-functions.md is made from the registry, whose examples run here. UPDATE_DOCS=1 rewrites the page."""

import os
from itertools import groupby
from pathlib import Path

from psycopg import sql
from psycopg.rows import namedtuple_row

PAGE = Path(__file__).resolve().parents[2] / "docs" / "series-functions.md"
SAMPLES = (Path(__file__).parent / "series_samples.sql").read_text()
SHOWN_ROWS = 4
INTRODUCTION = """# Series functions

This page is made from the functions' registry records, which `scidb.series_functions()` and
`scidb.series_parameters()` also show. [Series](series.md) describes the statement, and
[Coming from Teradata](from-teradata.md) what differs. Run an example as `SELECT * FROM uaf($$ ... $$)`, a statement
at a time, on the [sample tables](#sample-tables). Under each are the first rows of its result, rounded.

Each result begins with the identifiers, `row_i` and, for a matrix, `column_i`. A parameter `A.B` is written
`A(B(...))`, or `A[(B(...)), ...]` if `A` is a list of records.
"""


def cell(value):
    if isinstance(value, bytes):
        return "(bytes)"
    if isinstance(value, float):
        return f"{round(value, 4) + 0.0:.6g}"
    text = "" if value is None else str(value)
    return text if len(text) <= 60 else text[:57] + "..."


def table(names, rows):
    """A single row is turned on its side, as those are the wide ones."""
    lines = [names, *([cell(value) for value in row] for row in rows[:SHOWN_ROWS])]
    if len(rows) == 1:
        lines = list(zip(*lines, strict=True))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)
    return text + (f"({len(rows)} rows)\n" if len(rows) > SHOWN_ROWS else "")


def run_example(db, example):
    *preparation, last = example.strip().rstrip(";").split(";\n")
    with db.transaction(force_rollback=True):
        db.execute("SELECT uaf_exec(%s::text)", [";".join(preparation)])
        result = db.execute(sql.SQL("SELECT * FROM uaf({})").format(last))
        rows = result.fetchall()
        assert rows, example
        return table([column.name for column in result.description], rows)


def entry(db, function, parameters):
    text = f"\n### {function.name}\n\n{function.summary}\n\n"
    inputs = (function.inputs or "").splitlines()
    for number, line in enumerate(inputs, 1):
        text += f"- **Input{f' {number}' if len(inputs) > 1 else ''}:** {line}\n"
    text += f"- **Result:** {function.results}\n"
    if function.output_format:
        text += f"- **`OUTPUT_FMT`** may ask for {function.output_format}.\n"
    if parameters:
        text += "\n| Parameter | Values | Default | Meaning |\n|---|---|---|---|\n"
    for parameter in parameters:
        default = "required" if parameter.required else parameter.default_value or ""
        cells = [f"`{parameter.name}`", parameter.allowed, default, parameter.description or ""]
        text += "| " + " | ".join(part.replace("|", "\\|") for part in cells) + " |\n"
    return text + f"\n```\n{function.example.strip()}\n\n{run_example(db, function.example)}```\n"


def test_the_page_shows_the_registry_and_what_its_examples_give(db):
    db.execute(SAMPLES)
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    cursor = db.cursor(row_factory=namedtuple_row)
    functions = cursor.execute("SELECT * FROM scidb.series_functions() ORDER BY id").fetchall()
    parameters = cursor.execute("SELECT * FROM scidb.series_parameters()").fetchall()
    families = [(family, list(members)) for family, members in groupby(functions, lambda function: function.family)]
    text = INTRODUCTION + "\n| Family | Functions |\n|---|---|\n"
    for family, members in families:
        text += f"| {family} | " + ", ".join(f"[{f.name}](#{f.name.lower()})" for f in members) + " |\n"
    for family, members in families:
        text += f"\n## {family}\n"
        for function in members:
            text += entry(db, function, [p for p in parameters if p.function_id == function.id])
    text += f"\n## Sample tables\n\n```sql\n{SAMPLES}```\n"
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(text)
    assert [notice for notice in notices if "could not be computed" in notice] == []
    assert PAGE.read_text() == text


def test_each_function_has_its_own_name_and_identifier(db):
    counts = "SELECT count(*), count(DISTINCT name), count(DISTINCT id) FROM scidb.series_functions()"
    assert len(set(db.execute(counts).fetchone())) == 1
