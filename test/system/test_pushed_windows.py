"""Window functions that the engine computes give what PostgreSQL gives for a heap table."""

import pytest
from afl_files import run
from random_queries import (
    ODD_VALUES,
    CUBE,
    CUBE_WORDS,
    GRID,
    GRID_WORDS,
    SALES_WORDS,
    SEGMENTED_SALES,
    ZONES,
    Writer,
    assert_same,
    load,
    outcome,
    plan_of,
)

DIRECTIONS = ["", "", "DESC", "NULLS FIRST", "DESC NULLS LAST"]
# These give peers one result, so their order needs no tie broken.
OF_PEERS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
OF_ROWS = [
    "row_number()", "ntile(7)", "ntile(5000)", "lag(f)", "lead({other})", "lag(n, 3, -1)", "lead(n, 0)",
    "lead(f, -40, f)", "first_value({other})", "last_value(f)", "nth_value(n, 4)",
]  # fmt: skip
PEER_FRAMES = ["", "", "RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING", "RANGE CURRENT ROW"]
EDGES = ["UNBOUNDED PRECEDING", "40 PRECEDING", "2 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "9 FOLLOWING"]
EXCLUSIONS = ["EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES"]


class WindowWriter(Writer):
    def plain_aggregate(self):
        while True:
            form = self.random.choice(self.aggregate_forms)
            if "DISTINCT" not in form and "WITHIN" not in form:
                return self.fill(form, 1)

    def row_frame(self):
        start = self.random.randrange(len(EDGES))
        end = self.random.choice([*EDGES[max(start, 1) :], "UNBOUNDED FOLLOWING"])
        return f"ROWS BETWEEN {EDGES[start]} AND {end}"

    def call(self):
        cell = self.words["cell"].split(", ")
        keys = self.random.choice([self.words["key"], cell])
        partition = self.random.sample(keys, self.random.randint(0, min(2, len(keys))))
        order = self.random.sample([*cell, *self.words.get("order", ["f", "n"])], self.random.randrange(2))
        if self.random.random() < 0.4:
            function = self.random.choice([*OF_PEERS, *6 * [self.plain_aggregate()]])
            frame = self.random.choice(PEER_FRAMES)
        else:
            order += self.random.sample(cell, len(cell))
            function = self.random.choice([self.fill(self.random.choice(OF_ROWS)), self.plain_aggregate()])
            frame = self.random.choice(["", self.row_frame(), self.row_frame()])
        partition = "PARTITION BY " + ", ".join(partition) if partition else ""
        order = "ORDER BY " + ", ".join(f"{key} {self.random.choice(DIRECTIONS)}" for key in order) if order else ""
        return f"{function} OVER ({partition} {order} {frame})"

    def query(self):
        calls = ", ".join(self.call() for _ in range(self.random.choice([1, 1, 2, 3])))
        test = self.random.choice(["true", self.word("test")])
        return f"SELECT {self.words['cell']}, {calls} FROM SOURCE WHERE {test} ORDER BY {self.words['cell']}"


def is_pushed(db, query, sign="Pushed Windows"):
    _, plan = outcome(db, "EXPLAIN (VERBOSE) " + query.replace("SOURCE", "cells"))
    return any(sign in line for (line,) in plan)


@pytest.mark.parametrize(
    ("script", "words"),
    [(GRID, GRID_WORDS), (CUBE, CUBE_WORDS), (SEGMENTED_SALES, SALES_WORDS)],
    ids=["grid", "cube", "sales"],
)
@pytest.mark.parametrize("odd_values", ["ARRAY[0]::float8[]", ODD_VALUES], ids=["plain", "odd"])
def test_random_windows(db, script, words, odd_values):
    load(db, script, odd_values)
    seeds = range(80) if odd_values == ODD_VALUES else range(80, 200)
    pushed = 0
    for seed in seeds:
        query = WindowWriter(words, seed).query()
        db.execute(f"SET scidb.threads = {1 + seed % 3}")
        if is_pushed(db, query):
            pushed += 1
            assert_same(db, query)
    assert pushed > len(seeds) / 3


class AnyOrderWriter(WindowWriter):
    def plain_aggregate(self):
        # Whether an extreme shows as 3 or as 3.0 depends on an order that SQL leaves open.
        while (call := super().plain_aggregate()).startswith(("min", "max")) and "mixed" in call:
            pass
        return call


INTERVALS = ["'0'", "'36 hours'", "'1 day'", "'9 days 1 second'", "'1 month'"]
NUMBERS = ["0", "1", "3", "5000"]
OFFSETS = {
    "n": NUMBERS, "y": NUMBERS, "s": NUMBERS, "b": ["0", "9000000000000000"], "f": ["0", "0.25", "7", "1e308"],
    "r": ["0.125", "2"], "lat": ["7.5", "8"], "seen": INTERVALS, "zoned": INTERVALS,
    "time": INTERVALS, "day": INTERVALS,
}  # fmt: skip


class OffsetWriter(AnyOrderWriter):
    """Frames whose ends lie a difference of the key, or a count of groups, away from the row."""

    def __init__(self, words, seed, keys):
        super().__init__(words, seed)
        self.keys = keys

    def call(self):
        key, unit = self.random.choice(self.keys), self.random.choice(["RANGE", "RANGE", "GROUPS"])
        offsets = OFFSETS[key] if unit == "RANGE" else NUMBERS
        edges = ["UNBOUNDED PRECEDING", "{} PRECEDING", "CURRENT ROW", "{} FOLLOWING", "UNBOUNDED FOLLOWING"]
        start = self.random.choice([0, 1, 1, 1, 2, 3])
        ends = [
            edges[place].format(self.random.choice(offsets)) for place in (start, self.random.randint(max(start, 1), 4))
        ]
        function = self.random.choice([f"first_value({key})", f"nth_value({key}, 9)", *5 * [self.plain_aggregate()]])
        partition = self.random.choice(["", f"PARTITION BY {self.word('key')}"])
        order = f"ORDER BY {key} {self.random.choice(DIRECTIONS)}"
        return f"{function} OVER ({partition} {order} {unit} BETWEEN {ends[0]} AND {ends[1]})"


class ExclusionWriter(OffsetWriter):
    def call(self):
        if self.random.random() < 0.6:
            call = super().call()
        else:
            # With an order that leaves no ties, or with a key that is the same whichever way they fall.
            key = self.random.choice(self.keys)
            functions = [
                f"first_value({key})",
                f"last_value({key})",
                f"nth_value({key}, 3)",
                f"count({key})",
                "count(*)",
            ]
            function, order = self.random.choice(functions), key
            if self.random.random() < 0.5:
                function, order = self.random.choice([function, self.plain_aggregate()]), self.words["cell"]
            call = f"{function} OVER (ORDER BY {order} {self.row_frame()})"
        return f"{call[:-1]} {self.random.choice(EXCLUSIONS)})"

    def query(self):
        return f"SELECT r FROM (SELECT {self.call()} AS r FROM SOURCE) s ORDER BY 1"


@pytest.mark.parametrize("writer", [OffsetWriter, ExclusionWriter])
@pytest.mark.parametrize(
    ("script", "words", "keys"),
    [
        (GRID + "DELETE FROM heap WHERE y > 30", GRID_WORDS, ["n", "y", "s", "b", "f", "r", "seen", "zoned"]),
        (CUBE + "DELETE FROM heap WHERE time > '2000-02-01'", CUBE_WORDS, ["time", "lat", "f"]),
        (SEGMENTED_SALES.replace("2500", "450"), SALES_WORDS, ["day", "seen", "zoned", "n"]),
    ],
    ids=["grid", "cube", "sales"],
)
def test_random_frames_with_offsets(db, script, words, keys, writer):
    load(db, script, ODD_VALUES)
    pushed = 0
    for seed in range(100):
        query = writer(words, seed, keys).query()
        db.execute(f"SET scidb.threads = {1 + seed % 3}; SET TimeZone = '{ZONES[seed % len(ZONES)]}'")
        if is_pushed(db, query):
            pushed += 1
            assert_same(db, query)
    assert pushed > 30


class TotalsWriter(AnyOrderWriter):
    def call(self):
        keys = self.random.choice([self.words["key"], self.words["cell"].split(", ")])
        partition = self.random.sample(keys, self.random.randint(0, min(2, len(keys))))
        return f"{self.plain_aggregate()} OVER ({'PARTITION BY ' + ', '.join(partition) if partition else ''})"


def query_above(writer):
    """Any query, on a subquery that has a window's result in place of a column."""
    window = writer.random.choice(["max(n) OVER (PARTITION BY {key})", "n - lag(n) OVER (ORDER BY {cell})"])
    window = window.format(key=writer.word("key"), cell=writer.words["cell"])
    return Writer.query(writer), window


@pytest.mark.parametrize(
    ("script", "words"),
    [(GRID, GRID_WORDS), (CUBE, CUBE_WORDS), (SEGMENTED_SALES, SALES_WORDS)],
    ids=["grid", "cube", "sales"],
)
def test_random_totals_and_queries_above(db, script, words):
    load(db, script, ODD_VALUES)
    columns = [column.name for column in db.execute("SELECT * FROM cells LIMIT 0").description]
    totals = above = 0
    for seed in range(60):
        db.execute(f"SET scidb.threads = {1 + seed % 3}")
        query = TotalsWriter(words, seed).query()
        totals += is_pushed(db, query, "Pushed Partitions")
        assert_same(db, query)
        query, window = query_above(Writer(words, seed))
        listed = ", ".join(f"{window} AS n" if name == "n" else name for name in columns)
        query = query.replace("SOURCE", f"(SELECT {listed} FROM SOURCE) AS s")
        above += is_pushed(db, query, "Custom Scan")
        assert_same(db, query)
    assert totals > 10
    assert above > 10


@pytest.fixture
def long_runs(db):
    """With so little memory, partitions and peers reach across many parts, and those spill."""
    run(db, "store(apply(build(<v:int32>[x=0:299, y=0:399], (x * 7919 + y * y) % 1009), k, v / 400), cells)")
    db.execute("""CREATE TABLE heap AS SELECT * FROM cells; ANALYZE cells, heap;
                  SET jit = off; SET scidb.work_mem = '16MB'; SET seq_page_cost = 0""")
    return db


@pytest.mark.parametrize(
    "calls",
    [
        "rank() OVER w, dense_rank() OVER w, cume_dist() OVER w, sum(v) OVER w, corr(v, y) OVER w",
        "avg(v) OVER (PARTITION BY k), regr_slope(v, x) OVER (PARTITION BY v), count(*) OVER (), max(v) OVER ()",
        "lag(v, 50000) OVER r, first_value(v) OVER r, ntile(3) OVER r, min(y) OVER (r ROWS 300 PRECEDING)",
        "sum(v) OVER (PARTITION BY y ORDER BY x DESC ROWS BETWEEN 1000 PRECEDING AND 3 PRECEDING)",
        "last_value(v) OVER (ORDER BY x, y ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
        "sum(v) OVER (ORDER BY x, y ROWS BETWEEN 9 FOLLOWING AND UNBOUNDED FOLLOWING)",
        "count(v) OVER (ORDER BY v DESC RANGE BETWEEN 700 PRECEDING AND 2 FOLLOWING)",
        "sum(y / 7.0) OVER (ORDER BY v GROUPS BETWEEN CURRENT ROW AND 900 FOLLOWING)",
        "avg(v) OVER (ORDER BY v RANGE BETWEEN 400 FOLLOWING AND 900 FOLLOWING)",
        "corr(v, y) OVER (r ROWS BETWEEN 2 PRECEDING AND 3 FOLLOWING EXCLUDE CURRENT ROW)",
    ],
)
def test_runs_that_are_longer_than_a_part(long_runs, calls):
    windows = "w AS (PARTITION BY k ORDER BY x / 100), r AS (PARTITION BY k ORDER BY v DESC, x, y)"
    query = f"SELECT * FROM (SELECT x, y, {calls} FROM SOURCE WINDOW {windows}) s WHERE (x + y) % 13 = 0 ORDER BY 1, 2"
    long_runs.execute("SET work_mem = '64MB'")  # PostgreSQL's own frames are slow once they spill
    assert is_pushed(long_runs, query)
    assert_same(long_runs, query)


@pytest.mark.parametrize(
    ("exclusion", "left_out"),
    [("CURRENT ROW", "v"), ("GROUP", "sum(v) OVER peers"), ("TIES", "sum(v) OVER peers - v")],
)
def test_gaps_that_are_longer_than_a_part(long_runs, exclusion, left_out):
    """PostgreSQL adds up each such frame anew, so it is asked for a difference."""
    frame = "ORDER BY k RANGE BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING"
    query = "SELECT sum(t * x), sum(t * y) FROM (SELECT x, y, {} AS t FROM {}) s"
    ours = query.format(f"sum(v) OVER ({frame} EXCLUDE {exclusion})", "cells")
    theirs = query.format(f"sum(v) OVER ({frame}) - ({left_out})", "heap WINDOW peers AS (PARTITION BY k)")
    long_runs.execute("SET work_mem = '64MB'")
    assert is_pushed(long_runs, ours)
    assert outcome(long_runs, ours) == outcome(long_runs, theirs)


@pytest.mark.parametrize(
    "query",
    [
        """SELECT * FROM (SELECT x, v, rank() OVER (PARTITION BY x ORDER BY v) r FROM SOURCE) s
           WHERE r <= 2 ORDER BY 1, 2""",
        """SELECT count(*), sum(v) FROM (SELECT v, row_number() OVER (PARTITION BY y ORDER BY v, x) r,
             count(*) OVER (ORDER BY x) c FROM SOURCE) s WHERE r = 3 AND 40000 > c""",
        """SELECT n, (SELECT count(*) FROM (SELECT rank() OVER (ORDER BY v) r FROM SOURCE WHERE x < n) s
           WHERE r < 9 * n)
           FROM generate_series(0, 4) n""",
        "SELECT x, y, v - lag(v) OVER (PARTITION BY y ORDER BY x DESC) FROM SOURCE WHERE y < 9 ORDER BY y, x DESC",
        "SELECT row_number() OVER () FROM SOURCE WHERE x < 9",
        """SELECT count(*), max(m), sum(r) FROM (SELECT avg(v) OVER (PARTITION BY y) m, rank() OVER (ORDER BY v) r
           FROM SOURCE WHERE v + x < 0) s""",
        "SELECT max(m) FROM (SELECT avg(v) OVER (PARTITION BY y) m FROM SOURCE WHERE v + x < 0) s",
        "SELECT DISTINCT k, max(v) OVER (PARTITION BY k) FROM SOURCE ORDER BY 2",
        """SELECT x, y, sum(v * w) OVER (PARTITION BY name) FROM SOURCE
           LEFT JOIN (VALUES (0, 'a', 0.5), (1, 'b', 2), (1, 'a', 2)) s (k, name, w) USING (k)
           WHERE x < 9 ORDER BY 1, 2, 3""",
        """SELECT y, count(*) OVER w, max(v) OVER w, last_value(v) OVER w, rank() OVER w FROM SOURCE WHERE x = 1
           WINDOW w AS (PARTITION BY k ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE TIES)
           ORDER BY y""",
        "SELECT sum(v) OVER (ORDER BY y ROWS 1 PRECEDING EXCLUDE GROUP) FROM SOURCE WHERE v + x < 0",
        """SELECT n, (SELECT sum(t) FROM (SELECT max(v) OVER (ORDER BY y GROUPS 1 PRECEDING EXCLUDE GROUP) t
           FROM SOURCE WHERE x < n) s) FROM generate_series(0, 3) n""",
        # A sum of these may overflow, and equal decimals show other scales.
        "SELECT sum(v * 1e303::float8) OVER (ORDER BY y ROWS 3 PRECEDING) FROM SOURCE WHERE x = 1 ORDER BY y",
        """SELECT avg(v * 1e149::float8) OVER (ORDER BY v GROUPS 9 PRECEDING EXCLUDE TIES) FROM SOURCE
           WHERE x = 1 ORDER BY y""",
        """SELECT avg(v * 1e149::float8) OVER (ORDER BY v), sum(v * 1e302::float8) OVER () FROM SOURCE
           WHERE x = 1 ORDER BY y""",
        """SELECT max(CASE WHEN y % 2 = 0 THEN 3.0 ELSE 3 END) OVER (ORDER BY y ROWS 2 PRECEDING) FROM SOURCE
           WHERE x = 1 ORDER BY y""",
    ],
)
def test_shapes_of_query(long_runs, query):
    assert is_pushed(long_runs, query)
    assert_same(long_runs, query)


@pytest.mark.parametrize(
    "call",
    [
        "sum(v) OVER (ORDER BY v RANGE -3 PRECEDING)",
        "sum(v) OVER (ORDER BY v * 0.5 RANGE 3 PRECEDING)",
        "sum(v) OVER (ORDER BY v::float8 RANGE 'NaN' PRECEDING)",
        "sum(1 / (y - 399)) OVER (ORDER BY y ROWS 3 PRECEDING EXCLUDE CURRENT ROW)",
        "last_value(k) OVER (ORDER BY y ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING EXCLUDE TIES)",
        "sum(v) OVER (ORDER BY y ROWS -1 PRECEDING)",
        "lag(v, k::int) OVER (ORDER BY y)",
        "first_value(1 / (y - 5)) OVER (ORDER BY y)",
        "sum(1 / (y - 399)) OVER (ORDER BY y ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)",
        "ntile(0) OVER ()",
        "string_agg(k::text, '') OVER (ORDER BY y)",
    ],
)
def test_what_stays_with_postgresql(long_runs, call):
    query = f"SELECT y, {call} FROM SOURCE WHERE x = 3 ORDER BY y"
    assert not is_pushed(long_runs, query)
    assert_same(long_runs, query)


@pytest.mark.parametrize("function", ["rank", "row_number", "dense_rank"])
@pytest.mark.parametrize(
    ("window", "bound"),
    [
        ("PARTITION BY k ORDER BY v DESC", "<= 300"),
        ("PARTITION BY nullif(v % 3, 0) ORDER BY nullif(v / 2, 0) NULLS FIRST", "< 2"),
        ("PARTITION BY v::text ORDER BY y * 0.5", "= 4"),
        ("PARTITION BY x * 400 + y - k ORDER BY v", "= 1"),
        ('ORDER BY v::text COLLATE "C"', "<= 0 + 200"),
        ("PARTITION BY k", "<= 2"),
    ],
)
def test_the_first_ranks_of_each_partition(long_runs, function, window, bound):
    query = f"SELECT r, count(*) FROM (SELECT {function}() OVER ({window}) r FROM SOURCE) s WHERE r {bound} GROUP BY 1"
    assert is_pushed(long_runs, query)
    assert_same(long_runs, query + " ORDER BY 1")


STEPS = "(SELECT x, y, k, v - lag(v) OVER (PARTITION BY y ORDER BY x) AS d FROM SOURCE) s"
SHARES = "(SELECT x, y, v / avg(v::float8) OVER (PARTITION BY nullif(k, 1), x / 7) AS d FROM SOURCE) s"


@pytest.mark.parametrize("subquery", [STEPS, SHARES])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT y % 5, count(d), max(d) FROM {} WHERE d > 1 GROUP BY ROLLUP (1) ORDER BY 1",
        "SELECT x, y, d FROM {} ORDER BY d DESC NULLS LAST, x, y LIMIT 5",
        "SELECT x, y FROM {} WHERE d > 1 AND x + y < 40 ORDER BY 1, 2",
        "SELECT count(*), max(r) FROM (SELECT rank() OVER (PARTITION BY x ORDER BY d) r FROM {} WHERE x > 290) t",
        "SELECT name, max(d) FROM {} JOIN (VALUES (3, 'a'), (4, 'b')) t (x, name) USING (x) GROUP BY 1 ORDER BY 1",
        "SELECT n, (SELECT count(*) FROM {} WHERE d > n) FROM generate_series(0, 3) n",
        "SELECT count(*), max(d) FROM {} WHERE d > 5000",
    ],
)
def test_a_query_above_the_windows_stays_in_the_engine(long_runs, subquery, query):
    query = query.format(subquery)
    assert "kept in the engine" in str(
        long_runs.execute("EXPLAIN ANALYZE " + query.replace("SOURCE", "cells")).fetchall()
    )
    assert_same(long_runs, query)


def test_a_subquery_follows_its_parameters(long_runs):
    query = """SELECT n, (SELECT sum(d) FROM (SELECT v * n - max(v) OVER (PARTITION BY y) + (SELECT n + 1) AS d
               FROM SOURCE WHERE x < 9 * n) s) FROM generate_series(0, 3) n"""
    assert is_pushed(long_runs, query, "Custom Scan")
    assert_same(long_runs, query)


def test_a_volatile_column_is_computed_though_nobody_reads_it(long_runs):
    long_runs.execute("CREATE SEQUENCE calls")
    long_runs.execute("SELECT max(m) FROM (SELECT nextval('calls'), max(v) OVER () AS m FROM cells WHERE x = 1) s")
    assert long_runs.execute("SELECT currval('calls')").fetchone() == (400,)


def test_more_partitions_than_were_expected_are_sorted(long_runs):
    query = "SELECT sum(t) FROM (SELECT sum(v) OVER (PARTITION BY k + 3 * (x * 400 + y)) AS t FROM SOURCE) s"
    long_runs.execute("SET scidb.work_mem = '1GB'; PREPARE totals AS " + query.replace("SOURCE", "cells"))
    assert "Pushed Partitions" in plan_of(long_runs, "EXECUTE totals")
    long_runs.execute("SET scidb.work_mem = '16MB'")
    assert outcome(long_runs, "EXECUTE totals") == outcome(long_runs, query.replace("SOURCE", "heap"))


def test_the_first_rows_of_an_ordered_window_are_streamed(long_runs):
    assert "WindowAgg" in plan_of(long_runs, "SELECT lag(v) OVER (ORDER BY x, y) FROM cells LIMIT 3")


def test_a_call_has_windows_too(long_runs):
    query = "SELECT y, sum(v) OVER (PARTITION BY k ORDER BY y) FROM SOURCE WHERE x < 9 ORDER BY 1, 2"
    assert "Pushed Windows" in plan_of(long_runs, query.replace("SOURCE", "afl('scan(cells)')"))
    assert_same(long_runs, query, "afl('scan(cells)')")
