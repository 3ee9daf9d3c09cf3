"""docs/operators.md is made from the registry, whose examples run here. UPDATE_DOCS=1 rewrites the page."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import psycopg
import pytest

PAGE = Path(__file__).resolve().parents[2] / "docs" / "operators.md"
IS_RUNNING = "SELECT 1 FROM afl($$list('queries')$$) WHERE query_id = %s"
INTRODUCTION = """# Operators

This page is made from the operators' registry records, which `help('name')` also shows. Each example is followed by
what `afl_text(..., 'dcsv')` prints for its last statement. [AFL](afl.md) describes expressions and labels.
"""


def records(db):
    query = "SELECT family, name, signature, summary, example, example_result FROM afl($$list('operators')$$)"
    return sorted(db.execute(query).fetchall())


def statements(script):
    """Splits at the semicolons that stand outside brackets and quotes."""
    parts, depth, quoted = [""], 0, False
    for letter in script:
        quoted ^= letter == "'"
        depth += 0 if quoted else (letter in "([") - (letter in ")]")
        if letter == ";" and depth == 0 and not quoted:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]


def test_each_example_prints_its_result(db, folder):
    examples = [
        (name, example, result) for _, name, _, _, example, result in records(db) if example and name != "cancel"
    ]
    assert examples
    printed = {}
    for name, example, _ in examples:
        *preparation, last = statements(example.replace("'/tmp/", f"'{folder}/"))
        with db.transaction(force_rollback=True):
            db.execute("SELECT afl_exec(%s::text)", [";".join(preparation)])
            printed[name] = (db.execute("SELECT afl_text(%s::text, 'dcsv')", [last]).fetchone()[0] or "").strip()
    assert printed == {name: result.strip() for name, _, result in examples}


def test_the_example_of_cancel_stops_another_connection(db):
    [example] = [example for _, name, _, _, example, _ in records(db) if name == "cancel"]
    with psycopg.connect(dbname=db.info.dbname, autocommit=True) as busy, ThreadPoolExecutor() as pool:
        running = pool.submit(busy.execute, "SELECT afl_exec('build(<v:double>[x=0:99999, y=0:99999], sin(x + y))')")
        pid = busy.info.backend_pid
        while not running.done() and not db.execute(IS_RUNNING, [pid]).fetchall():
            pass
        db.execute("SELECT afl_exec(%s::text)", [example.replace("12345", str(pid))])
        with pytest.raises(psycopg.errors.QueryCanceled):
            running.result()


def test_the_page_shows_the_registry(db):
    text = INTRODUCTION
    for family, members in groupby(records(db), key=lambda record: record[0]):
        text += f"\n## {family.capitalize()}\n"
        for _, name, signature, summary, example, result in members:
            text += f"\n### {name}\n\n`{signature}`\n\n{summary}\n"
            if example:
                text += "\n```\n" + ";\n".join(statements(example)) + f"\n\n{result.strip()}\n```\n"
    text += "\n## Aggregates\n\n| Name | Gives |\n|---|---|\n"
    for name, summary in db.execute("SELECT name, summary FROM afl($$list('aggregates')$$)"):
        text += f"| `{name}` | {summary} |\n"
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(text)
    assert PAGE.read_text() == text
