"""Runs the examples of the manual: each ```sql block, against the ```text block that follows it."""

import re
import subprocess
from pathlib import Path

import pytest
from cluster import BIN

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(r"^```sql\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SEPARATOR = "-- next example --"


def lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name)
def test_examples_print_what_the_page_shows(page, new_database, tmp_path):
    examples = EXAMPLE.findall(page.read_text())
    script = f"\\echo '{SEPARATOR}'\n".join(statements for statements, _ in examples)
    if "CREATE EXTENSION" not in script:
        script = "CREATE EXTENSION scidb_pg;\n" + script
    command = [BIN / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-P", "footer=off", new_database()]
    done = subprocess.run(command, input=script, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for (statements, shown), printed in zip(examples, done.stdout.split(SEPARATOR), strict=True):
        if shown:
            assert lines(printed) == lines(shown), statements
