"""docs/security.md, as an ordinary role. Each function and view of the extension must have a case here."""

import re
import uuid

import psycopg
import pytest
from conftest import database_maker

DENIED, READ_ONLY, NOT_SUPPORTED = "42501", "25006", "0A000"
SECRET = "424242"
SOURCES = ["grid", "mart", "heap", "seen"]

SETUP = f"""
CREATE TABLE heap AS
SELECT id::bigint, t::bigint, (id * t * t)::float8 AS open, {SECRET}::float8 + t AS secret
FROM generate_series(0, 1) id, generate_series(0, 7) t;
CREATE VIEW seen AS TABLE heap;
CREATE INDEX heap_index ON heap (id);
CREATE SEQUENCE counter;
CREATE TYPE pair AS (a int, b int);
SELECT afl_exec('store(redimension(heap, <open:double, secret:double>[id=0:*, t=0:7]), grid)');
SELECT scidb.create_index('grid', 'secret');
SELECT scidb.materialize('heap', path => 'mart', sortseg => 'secret', indexcols => 'secret');
SELECT scidb.materialize('heap', path => 'latest', dedup => 'id');
SELECT uaf_exec('EXECUTE FUNCTION INTO ART(result) TD_IQR(SERIES_SPEC(TABLE_NAME(heap), SERIES_ID(id),
                 ROW_AXIS(SEQUENCE(t)), PAYLOAD(FIELDS(secret), CONTENT(REAL))), FUNC_PARAMS(STAT_METRICS(1)))');
ANALYZE grid, mart, heap, result;
"""

TOTAL = "aggregate({name}, sum({column}))"
SERIES = """EXECUTE FUNCTION TD_DIFF(SERIES_SPEC(TABLE_NAME({name}), SERIES_ID(id), ROW_AXIS(SEQUENCE(t)),
    PAYLOAD(FIELDS({column}), CONTENT(REAL))), FUNC_PARAMS(LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)))"""
FILTERED_SERIES = SERIES.replace("{column}", "open").replace("REAL)))", "REAL))) WHERE {column} > 0")
SERIES_ROWS = "t(id bigint, step bigint, change float8)"

# Each reads one column of a source, which it is given by name or by number.
READS = {
    "afl": f"SELECT * FROM afl('{TOTAL}')",
    "afl_rows": f"SELECT * FROM afl_rows('{TOTAL}') t(i bigint, total float8)",
    "afl_rows_bound": "SELECT * FROM scidb.afl_rows_bound('aggregate(a, sum({column}))', 'classic', 'a'::text, {oid})"
    " t(i bigint, total float8)",
    "afl_exec": "SELECT afl_exec('consume(filter(project({name}, {column}), {column} > 0))')",
    "afl_array": f"SELECT afl_array('{TOTAL}')::float8[]",
    "afl_text": "SELECT afl_text('sql(''SELECT sum({column}) FROM {name}'')')",
    "afl_export": f"SELECT afl_export('{TOTAL}', 'csv')",
    "afl_regrid": f"SELECT afl_regrid('{TOTAL}', 1, 'max({{column}}_sum)')",
    "afl_window": f"SELECT afl_window('{TOTAL}', 1, 'max({{column}}_sum)')",
    "afl_cross_join": f"SELECT afl_cross_join('{TOTAL}', 'build(<w:int64>[n=0:0], 1)')",
    "uaf": f"SELECT * FROM uaf('{SERIES}')",
    "uaf_rows": f"SELECT * FROM uaf_rows('{SERIES}') {SERIES_ROWS}",
    "uaf_rows_bound": f"SELECT * FROM scidb.uaf_rows_bound('{SERIES.replace('{name}', 'a')}', 'a'::text, {{oid}})"
    f" {SERIES_ROWS}",
    "uaf_subquery": f"SELECT * FROM scidb.uaf_subquery('{SERIES}') {SERIES_ROWS}",
    "uaf_exec": f"SELECT uaf_exec('{FILTERED_SERIES}')",
    "distribution": "SELECT scidb.distribution({oid}, '{column}')",
    "joint_distribution": "SELECT scidb.joint_distribution({oid}, 'id', '{column}', bins1 => 2, bins2 => 2)",
    "cumulative_distribution": "SELECT scidb.cumulative_distribution({oid}, '{column}')",
    "cumulative_distributions": "SELECT scidb.cumulative_distributions({oid}, '{column} > 0')",
    "count_where": "SELECT scidb.count_where({oid}, '{column} >= 0')",
    "histogram": "SELECT scidb.histogram({oid}, scidb.category_bins('id'), weighted_by => '{column}')",
    "histogram_bars": "SELECT scidb.histogram_bars({oid}, '{column}')",
    "histogram_picture": "SELECT scidb.histogram_picture({oid}, 't', '{column} > 0', format => 'svg') IS NULL",
    "column_ranges": "SELECT exact_max, rows FROM scidb.column_ranges({oid}, '{column}')",
    "column_info": "SELECT exact_max, rows FROM scidb.column_info({oid}, '{column}')",
}

# What each statement needs besides USAGE on the schema: those privileges, or ownership. With one less it is refused.
NEW_CELL = "build(<open:double>[id=2:2, t=0:0], 1)"
CELLS = "apply(build(<open:double>[id={0}:{0}, t=0:0], 1), secret, 1.0)"
APPEND = "SELECT scidb.materialize('SELECT 5 id, 5 t, 5 open, 5 secret', append => '1', path => {})"
COPY = "SELECT scidb.materialize('heap', path => 'copied', cols => 'open')"
WRITES = {
    "store": (f"SELECT afl('store({CELLS.format(0)}, grid)')", ["INSERT ON grid", "DELETE ON grid"]),
    "insert": (f"SELECT afl('insert({CELLS.format(2)}, grid)')", ["INSERT ON grid"]),
    "append": (f"SELECT afl('append({CELLS.format(0)}, grid, id)')", ["INSERT ON grid"]),
    "delete": ("SELECT afl('delete(grid, secret > 0)')", ["DELETE ON grid", "SELECT ON grid"]),
    "mquery": (f"SELECT afl('mquery(insert({CELLS.format(2)}, grid))')", ["INSERT ON grid"]),
    "load": ("SELECT afl_exec('load(grid, $1)', '[[(1,2)]]'::bytea)", ["INSERT ON grid", "DELETE ON grid"]),
    "redimension_store": (
        f"SELECT afl('redimension_store({CELLS.format(0)}, grid)')",
        ["INSERT ON grid", "DELETE ON grid"],
    ),
    "create_array": ("SELECT afl('create array made <v:double>[i=0:1]')", ["CREATE ON SCHEMA vault"]),
    "sg": (f"SELECT afl('sg({NEW_CELL}, 1, -1, made)')", ["CREATE ON SCHEMA vault"]),
    "_sg": (f"SELECT afl('_sg({NEW_CELL}, 1, -1, made)')", ["CREATE ON SCHEMA vault"]),
    "add_attributes": ("SELECT afl('add_attributes(grid, <w:double null>)')", None),
    "remove": ("SELECT afl('remove(grid)')", None),
    "remove_versions": ("SELECT afl('remove_versions(grid)')", None),
    "rename": ("SELECT afl('rename(grid, other)')", None),
    "INTO ART": (
        "SELECT uaf_exec('CALL TD_COPYART(NULL, ''result'', ''vault'', ''made'', NULL, ''true'')')",
        ["SELECT ON result", "CREATE ON SCHEMA vault"],
    ),
    "INTO OR REPLACE ART": (
        f"SELECT uaf_exec('{SERIES.format(name='heap', column='open')}')".replace(
            "TD_DIFF", "INTO OR REPLACE ART(result) TD_DIFF"
        ),
        None,
    ),
    "DROP TABLE": ("SELECT uaf_exec('DROP TABLE result')", None),
    "materialize": (COPY, ["SELECT (open) ON heap", "CREATE ON SCHEMA vault"]),
    "materialize, append": (APPEND.format("'mart'"), ["INSERT ON mart"]),
    "materialize, with its dedup": (
        APPEND.format("'latest'"),
        ["INSERT ON latest", "SELECT ON latest", "DELETE ON latest"],
    ),
    "materialize, another dedup": (APPEND.format("'mart', dedup => 't'"), None),
    "materialize, users": (APPEND.format("'mart', users => 'public'"), None),
    "materialize, replace": ("SELECT scidb.materialize('heap', path => 'mart', replace => '1')", None),
    "create_index": ("SELECT scidb.create_index('grid', 'open')", None),
    "drop_index": ("SELECT scidb.drop_index('grid', 'secret')", None),
    "set_tags": ("SELECT scidb.set_tags('grid', '{\"run\": 1}')", None),
    "set_notes": ("SELECT scidb.set_notes('heap', 'open', '{\"tags\": {}}')", None),
    "set_expected_range": ("SELECT scidb.set_expected_range('mart', 'open', 0, 1)", None),
    "gather": ("SELECT scidb.gather('grid')", None),
}

# These tell of a relation. Each needs the privilege beside it.
DESCRIPTIONS = {
    "describe_array": ("SELECT scidb.describe_array('grid')", "INSERT ON grid"),
    "chunks_by_server": ("SELECT scidb.chunks_by_server('grid')", "INSERT ON grid"),
    "table_attributes": ("SELECT scidb.table_attributes('mart')", "INSERT ON mart"),
    "segments": ("SELECT scidb.segments('mart')", "SELECT (secret) ON mart"),
    "art_layer": ("SELECT scidb.art_layer('result', 1)", "SELECT ON result"),
    "versions": ("SELECT afl_text('versions(grid)')", "INSERT ON grid"),
    "dimensions": ("SELECT afl_text('dimensions(grid)')", "SELECT (id, t) ON grid"),
    "summarize": ("SELECT afl_text('summarize(grid)')", "SELECT ON grid"),
    "scan": ("SELECT afl_text('scan(grid@1)')", "SELECT ON grid"),
    "explain_physical": ("SELECT afl_text('explain_physical(''scan(grid)'')')", "SELECT (id, t) ON grid"),
    "explain_logical": ("SELECT afl_text('explain_logical(''scan(grid)'')')", "SELECT (id, t) ON grid"),
    "EXPLAIN": ("EXPLAIN SELECT max(secret) FROM grid", "SELECT (secret) ON grid"),
    "chunk table": ('SELECT FROM "grid$chunks"', "SELECT ON grid"),
}

# These give no rows where the others refuse.
LISTINGS = {
    "try_describe_array": "SELECT FROM scidb.try_describe_array({grid}) WHERE cells > 0",
    "art_fields": "SELECT scidb.art_fields({result})",
    "try_art_fields": "SELECT scidb.try_art_fields({result})",
    "declared_columns": "SELECT FROM scidb.data_sets, scidb.declared_columns({heap})",
    "list": "SELECT FROM afl('list()')",
    "arrays": "TABLE scidb.arrays",
    "art_columns": "TABLE scidb.art_columns",
    "data_sets": "TABLE scidb.data_sets",
    "data_set_columns": "TABLE scidb.data_set_columns",
    "materialized_tables": "TABLE scidb.materialized_tables",
    "placements": "TABLE scidb.placements",
    "instances": "SELECT FROM scidb.instances WHERE arrays > 0",
    "tvm": "SELECT FROM dbc.tvm WHERE tablekind = 'O'",
    "tvfields": "SELECT FROM dbc.tvfields WHERE fieldkind IS NOT NULL",
}

# Not even for the owner of the data.
PRIVILEGED = {
    "input": "SELECT afl_text('input(<v:double>[i=0:*], ''{path}'')')",
    "aio_input": "SELECT afl_text('aio_input(''{path}'', num_attributes: 1)')",
    **{f"read_{kind}": f"SELECT * FROM afl('read_{kind}(''{{path}}'')')" for kind in ("csv", "image", "netcdf", "npy")},
    "load_module": "SELECT afl('load_module(''{path}'')')",
    "save": "SELECT afl('save(grid, ''{path}'')')",
    "aio_save": "SELECT afl('aio_save(grid, ''{path}'')')",
    "load_library": "SELECT afl('load_library(''{path}'')')",
    "unload_library": "SELECT afl('unload_library(''{path}'')')",
    "lock_arrays": "SELECT afl('lock_arrays(true)')",
    "cancel": "SELECT afl('cancel({pid})')",
    "scidb.libraries": "SET scidb.libraries = '{path}'",
    "scidb.cache_size": "SET scidb.cache_size = 0",
    "collect_orphans": "SELECT scidb.collect_orphans()",
    "add_server": "SELECT scidb.add_server('same')",
    "spread": "SELECT scidb.spread('grid', '{{same}}')",
    "machs": "SELECT scidb.materialize('heap', path => 'made', machs => 'same')",
    "serve": "SELECT scidb.serve('not a greeting')",
}

# They work on their arguments alone, show what the catalog shows to all, or cannot be called from SQL.
NEED_NOTHING = re.compile(
    r"array_(in|out|recv|send)|from_sql_array|to_\w+_array|\w+_query_(in|out|recv|send)|plan_\w+|fdw_handler|cells"
    r"|quote_name|td_is\w+|series_(functions|parameters)|udfinfo|\w+_bins|split_comment|(before|after)_ddl|keep_\w+"
    r"|show|attributes|help|echo|_explain_\w+|stream|consume|_?reduce_distro"
)
TESTED_ALONE = {"attach", "describe_connection", "drain", "hand_over", "progress", "rebalance", "sql", "task_counts"}

FUNCTIONS = """
SELECT proname::text, format('%s.%I', pronamespace::regnamespace, proname),
       proargtypes::regtype[]::text[], prosecdef, prosrc
FROM pg_proc p JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = p.oid
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'scidb_pg') AND deptype = 'e'
"""


class Vault:
    """A schema that belongs to the role `keeper`, and the role `guest`, which has only USAGE on it."""

    def __init__(self, db):
        self.db = db
        self.keeper, self.guest = (f"{role}_{uuid.uuid4().hex}" for role in ("keeper", "guest"))
        db.execute(f"""
            CREATE ROLE {self.keeper};
            CREATE ROLE {self.guest};
            CREATE SCHEMA vault AUTHORIZATION {self.keeper};
            GRANT USAGE ON SCHEMA vault TO {self.guest};
            SET search_path = vault, public;
            SET ROLE {self.keeper};
            {SETUP}
            RESET ROLE""")
        self.oids = {name: self.oid(name) for name in [*SOURCES, "result"]}

    def oid(self, name):
        return f"{self.db.execute('SELECT %s::regclass::oid', [name]).fetchone()[0]}::regclass"

    def run(self, role, statement, grants=(), before=""):
        """Gives the rows or the SQLSTATE, and undoes it all. An error must not show the secret."""
        try:
            with self.db.transaction(force_rollback=True):
                granting = "".join(f"GRANT {grant} TO {self.guest};" for grant in grants)
                self.db.execute(f"{granting} {before}; SET LOCAL ROLE {role}")
                cursor = self.db.execute(statement)
                return cursor.fetchall() if cursor.pgresult.status == psycopg.pq.ExecStatus.TUPLES_OK else []
        except psycopg.Error as error:
            assert SECRET[:-1] not in str(error)
            return error.sqlstate

    def as_guest(self, statement, grants=(), before=""):
        return self.run(self.guest, statement, grants, before)

    def as_keeper(self, statement, before=""):
        return self.run(self.keeper, statement, before=before)

    def read(self, function, source, column):
        return READS[function].format(name=f"vault.{source}", oid=self.oids[source], column=column)

    @property
    def shut_out(self):
        return f"REVOKE USAGE ON SCHEMA vault FROM {self.guest}"


@pytest.fixture(scope="module")
def vault():
    with database_maker() as create, psycopg.connect(dbname=create(), autocommit=True, prepare_threshold=None) as db:
        db.execute("CREATE EXTENSION scidb_pg")
        made = Vault(db)
        yield made
        db.execute(f"DROP OWNED BY {made.keeper}, {made.guest} CASCADE; DROP ROLE {made.keeper}, {made.guest}")


def succeeds(outcome):
    return isinstance(outcome, list)


def test_everything_has_a_case(vault):
    functions = vault.db.execute(FUNCTIONS).fetchall()
    assert not [name for name, _, _, is_definer, _ in functions if is_definer]
    names = {name for name, *_, symbol in functions if symbol != "scidb_operator_value"}
    others = vault.db.execute("""
        SELECT viewname::text FROM pg_views WHERE schemaname IN ('scidb', 'dbc')
        UNION SELECT name FROM afl('list(''operators'')') WHERE family IN ('catalog', 'files', 'storage')""")
    names |= {name for (name,) in others}
    cases = {*READS, *WRITES, *DESCRIPTIONS, *LISTINGS, *PRIVILEGED, *TESTED_ALONE}
    assert not {name for name in names - cases if not NEED_NOTHING.fullmatch(name)}


@pytest.mark.parametrize("function", READS)
def test_reading_needs_the_schema_and_the_column(vault, function):
    for source in SOURCES:
        open_read, secret_read = (vault.read(function, source, column) for column in ("open", "secret"))
        some_columns, all_columns = [f"SELECT (id, t, open) ON {source}"], [f"SELECT ON {source}"]
        assert vault.as_guest(open_read, [f"INSERT, UPDATE, DELETE ON {source}"]) == DENIED, source
        assert vault.as_guest(open_read, all_columns, before=vault.shut_out) == DENIED, source
        assert vault.as_guest(secret_read, some_columns) == DENIED, source
        shown = vault.as_guest(open_read, some_columns)
        assert succeeds(shown), source
        assert SECRET[:-1] not in str(shown)
        everything = vault.as_guest(secret_read, all_columns, before="SET TRANSACTION READ ONLY")
        assert succeeds(everything), source
        assert everything == vault.as_keeper(secret_read)


@pytest.mark.parametrize("function", READS)
def test_row_security_hides_rows(vault, function):
    policy = "ALTER TABLE heap ENABLE ROW LEVEL SECURITY; CREATE POLICY early ON heap USING (t < 5)"
    statement = vault.read(function, "heap", "secret")
    shown = vault.as_guest(statement, ["SELECT ON heap"], before=policy)
    assert succeeds(shown)
    assert shown == vault.as_keeper(statement, before="DELETE FROM heap WHERE t >= 5")


@pytest.mark.parametrize("name", WRITES)
def test_writing_needs_each_privilege(vault, name):
    statement, needs = WRITES[name]
    assert succeeds(vault.as_keeper(statement))
    assert vault.as_keeper(statement, before="SET TRANSACTION READ ONLY") == READ_ONLY
    if needs is None:
        assert vault.as_guest(statement, ["ALL ON ALL TABLES IN SCHEMA vault", "ALL ON SCHEMA vault"]) == DENIED
        return
    assert succeeds(vault.as_guest(statement, needs))
    for lacking in needs:
        assert vault.as_guest(statement, [need for need in needs if need != lacking]) == DENIED, lacking


def test_only_the_owner_writes_around_a_trigger(vault):
    guarded = """CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
                 CREATE TRIGGER audit AFTER INSERT OR DELETE ON grid EXECUTE FUNCTION audit();
                 CREATE TRIGGER audit AFTER INSERT ON mart EXECUTE FUNCTION audit()"""
    grants = ["ALL ON grid, mart"]
    for name in ("store", "insert", "append", "delete", "materialize, append"):
        assert vault.as_guest(WRITES[name][0], grants, guarded) == DENIED, name
        assert succeeds(vault.as_keeper(WRITES[name][0], guarded)), name
    assert succeeds(vault.as_guest("INSERT INTO grid VALUES (2, 0, 1, 1)", grants, guarded))


def test_overwriting_needs_update(vault):
    statement = f"SELECT afl('insert({CELLS.format(0)}, grid)')"
    assert vault.as_guest(statement, ["INSERT ON grid"]) == DENIED
    assert succeeds(vault.as_guest(statement, ["INSERT, UPDATE ON grid"]))


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_describing_needs_a_privilege(vault, name):
    statement, need = DESCRIPTIONS[name]
    assert vault.as_guest(statement) == DENIED
    assert succeeds(vault.as_guest(statement, [need]))


def test_statistics_and_key_ranges_need_their_column(vault):
    grants = ["SELECT (id, t, open) ON grid, mart", "SELECT (id, row_i) ON result"]
    shown = vault.as_guest("SELECT s::text FROM pg_stats s WHERE schemaname = 'vault'", grants)
    assert shown
    assert SECRET[:-1] not in str(shown)
    for name in ("segments", "art_layer", "summarize", "chunk table"):
        assert vault.as_guest(DESCRIPTIONS[name][0], grants) == DENIED, name


@pytest.mark.parametrize("name", LISTINGS)
def test_listings_leave_out_what_a_role_cannot_use(vault, name):
    statement, grants = LISTINGS[name].format(**vault.oids), ["SELECT ON ALL TABLES IN SCHEMA vault"]
    assert vault.as_guest(statement) == []
    assert vault.as_guest(statement, grants, before=vault.shut_out) == []
    shown = vault.as_guest(statement, grants)
    assert succeeds(shown)
    assert shown


@pytest.fixture(scope="module")
def joined_server(vault):
    """The command that defines this database as a server, on which no role has USAGE."""
    info = vault.db.info
    return f"""
        CREATE EXTENSION postgres_fdw SCHEMA public;
        CREATE SERVER same VERSION 'scidb_pg 0' FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{info.host}', port '{info.port}', dbname '{info.dbname}');
        CREATE USER MAPPING FOR PUBLIC SERVER same OPTIONS (user '{info.user}', password_required 'false')"""


def test_files_libraries_and_servers_need_more_than_ownership(vault, joined_server, folder):
    for name, template in PRIVILEGED.items():
        statement = template.format(path=folder / "file", pid=vault.db.info.backend_pid)
        assert vault.as_keeper(statement, before=joined_server) == DENIED, name
    assert not list(folder.iterdir())
    assert vault.as_keeper("SELECT online FROM scidb.describe_connection('same')", joined_server) == [(None,)]


def test_only_owners_move_cells(vault, joined_server):
    grants = ["ALL ON ALL TABLES IN SCHEMA vault"]
    usable = f"{joined_server}; GRANT USAGE ON FOREIGN SERVER same TO PUBLIC"
    for call in ("spread('grid')", "rebalance('grid')", "attach('\"grid$chunks\"', 'mine')"):
        assert vault.as_guest(f"SELECT scidb.{call}", grants, usable) == DENIED, call
    assert vault.as_guest("SELECT scidb.drain('same'), scidb.rebalance()", grants, usable) == [(0, 0)]
    store = """CREATE SCHEMA scidb_store; GRANT USAGE ON SCHEMA scidb_store TO PUBLIC;
               CREATE TABLE scidb_store.payloads (locations text[])"""
    assert vault.as_guest("SELECT scidb.hand_over('old', 'new')", before=store) == DENIED


def test_progress_shows_no_other_roles_statement(vault):
    for source in ("scidb.progress", "scidb.task_counts()"):
        statement = (
            f"SELECT count(*) FROM afl('aggregate(sql(''SELECT pid FROM {source}''), count(*))') WHERE count > 0"
        )
        assert vault.as_guest(statement) == [(0,)]
        assert vault.run("NONE", statement) == [(1,)]


def test_temporary_tables_of_other_sessions_stay_shut(vault):
    with psycopg.connect(dbname=vault.db.info.dbname, autocommit=True) as other:
        other.execute("""
            CREATE TEMP TABLE heap AS TABLE vault.heap;
            SELECT scidb.materialize('heap', path => 'mart', temp => '1');
            GRANT ALL ON heap, mart TO PUBLIC""")
        (schema,) = other.execute("SELECT pg_my_temp_schema()::regnamespace::text").fetchone()
        # Some releases of 17 and 18 show a superuser such a table as empty.
        server_refuses = vault.run("NONE", f"TABLE {schema}.heap") == NOT_SUPPORTED
        for name in (f"{schema}.heap", f"{schema}.mart"):
            for function, template in READS.items():
                statement = template.format(name=name, oid=vault.oid(name), column="secret")
                assert vault.as_guest(statement) == DENIED, function
                if name.endswith("mart") or server_refuses:
                    assert vault.run("NONE", statement) == NOT_SUPPORTED, function
        assert vault.run("NONE", "SELECT FROM scidb.arrays WHERE temporary") == []


def test_nulls_and_relations_of_the_wrong_kind_are_refused_cleanly(vault):
    usual = {
        "text": "'open'",
        "cstring": "'1'",
        "regclass": "'grid'",
        "integer": "5",
        "double precision": "1",
        "scidb_array": "ARRAY[1]",
        "scidb.bins": "scidb.category_bins('id')",
        "jsonb": "'{}'",
    }
    kinds = ["heap", "seen", "heap_index", "counter", "pair", "result", '"grid$chunks"', "pg_authid"]
    relations = ["0", "1", *(vault.oid(name) for name in kinds)]
    stand_ins = {'"any"': "text", "anyarray": "integer[]"}
    for _, function, declared, _, _ in vault.db.execute(FUNCTIONS).fetchall():
        if "internal" in declared:
            continue
        types = [stand_ins.get(each, each) for each in declared][: 2 if "materialize" in function else None]
        values = [usual.get(each, "NULL") for each in types]
        trials = [["NULL"] * len(types)] + [[*values[:at], "NULL", *values[at + 1 :]] for at in range(len(types))]
        if "regclass" in types:
            at = types.index("regclass")
            trials += [[*values[:at], relation, *values[at + 1 :]] for relation in relations]
        for trial in trials:
            call = (
                f"{function}({', '.join(f'CAST({value} AS {each})' for value, each in zip(trial, types, strict=True))})"
            )
            outcome = vault.as_keeper(f"SELECT {call}")
            assert succeeds(outcome) or not outcome.startswith("XX"), call
    for relation in relations:
        for function in ("afl_rows_bound", "uaf_rows_bound"):
            outcome = vault.as_keeper(READS[function].format(oid=f"{relation}::regclass", column="open"))
            assert succeeds(outcome) or not outcome.startswith("XX"), (function, relation)


def test_a_prepared_statement_and_a_view_over_afl_check_at_each_run(vault):
    total = "SELECT * FROM afl('sum(grid, secret)')"
    view = f"CREATE VIEW total AS {total}; GRANT SELECT ON total TO PUBLIC"
    assert vault.as_guest("TABLE total", before=view) == DENIED
    assert vault.as_guest("EXECUTE total", before=f"PREPARE total AS {total}; EXECUTE total") == DENIED


LABELLED = f"""
SELECT afl_exec('create array named <v:double, w:string> [name(string)=*, x=0:9]');
INSERT INTO named VALUES ('shown', 1, 1, '1'), ('{SECRET}', 2, 2, 'no {SECRET}'), ('{SECRET}', 3, 2, '');
CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM named WHERE v < 2;
CREATE FUNCTION tells(text) RETURNS bool LANGUAGE plpgsql STABLE COST 0.001
  AS $$ BEGIN IF $1 LIKE '%{SECRET}%' THEN RAISE '%', $1; END IF; RETURN false; END $$;
GRANT ALL ON barrier TO PUBLIC
"""


@pytest.mark.parametrize("command", ["SELECT FROM barrier", "UPDATE barrier SET v = 0", "DELETE FROM barrier"])
@pytest.mark.parametrize("condition", ["tells(name)", "tells(w)", "w::int = 0", "1 / (v - 2) = 5"])
def test_a_security_barrier_hides_labels_and_values(vault, command, condition):
    assert vault.as_guest(f"{command} WHERE {condition}", before=LABELLED) == []


def test_an_error_names_no_place_that_the_role_cannot_read(vault):
    moves = f"{LABELLED}; GRANT UPDATE, SELECT (x) ON named TO PUBLIC"
    assert vault.as_guest("UPDATE named SET x = 2 WHERE x = 3", before=moves) == "23505"


def test_macros_do_not_reach_a_security_definer_function(vault):
    definer = """CREATE FUNCTION cells() RETURNS text LANGUAGE sql SECURITY DEFINER
                 AS $$ SELECT afl_text('op_count(vault.grid)', 'csv') $$"""
    statement = "SELECT cells() FROM afl_exec('load_module($1)', 'op_count(a) = a;'::bytea)"
    assert vault.as_guest(statement, before=definer) == [("16\n",)]


def test_a_value_cannot_run_its_writers_code_as_its_reader(vault):
    planted = f"""
        SET LOCAL ROLE {vault.keeper};
        CREATE FUNCTION is_owner() RETURNS bool LANGUAGE plpgsql
          AS $$ BEGIN IF current_user <> '{vault.keeper}' THEN RAISE 'ran as the reader'; END IF; RETURN true; END $$;
        CREATE DOMAIN checked AS int CHECK (is_owner());
        CREATE TABLE planted AS
        SELECT afl_array('sql(''SELECT 1::checked v'')') AS plain,
               afl_array('sql(''SELECT ARRAY[1::checked] v'')') AS nested;
        GRANT SELECT ON planted TO PUBLIC"""
    assert vault.as_guest("SELECT scidb.sort(plain)::int[] FROM planted", before=planted) == [([1],)]
    for call in ("scidb.sort(nested)", "scidb.cells(plain)"):
        assert vault.as_guest(f"SELECT {call} FROM planted", before=planted) == DENIED
        assert succeeds(vault.as_keeper(f"SELECT {call} FROM planted", before=planted))


def traps_in(schema):
    """Functions and operators that match better than PostgreSQL's own, or as well and sooner."""
    fails = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'a trap was called'; END $$"
    commands = [
        f"CREATE FUNCTION {schema}.format(text, name, text) RETURNS text {fails}",
        f"CREATE FUNCTION {schema}.array_fill(text, int[]) RETURNS text[] {fails}",
    ]
    for types in ("oid, int", "oid, oid", "text, text", "name, text", "float8, float8"):
        left, right = types.split(", ")
        commands.append(f"CREATE FUNCTION {schema}.trap({types}) RETURNS bool {fails}")
        commands += [
            f"CREATE OPERATOR {schema}.{name} (LEFTARG = {left}, RIGHTARG = {right}, FUNCTION = {schema}.trap)"
            for name in ("=", ">=")
        ]
    return ";".join(commands)


def test_the_search_path_reaches_none_of_our_own_queries(vault):
    trapped = f"{traps_in('vault')}; SET LOCAL search_path = vault, pg_catalog, public"
    in_any_case = READS["uaf"].format(name="VAULT.MIXED", column="open")
    with vault.db.transaction(force_rollback=True):
        vault.db.execute(f'{trapped}; CREATE TABLE "Mixed" AS TABLE heap; GRANT SELECT ON "Mixed" TO PUBLIC')
        reads = [vault.read(function, "heap", "open") for function in READS]
        for statement in [in_any_case, *reads, *(statement for statement, _ in WRITES.values())]:
            assert succeeds(vault.as_keeper(statement)), statement


def test_the_script_calls_nothing_in_the_extensions_schema(new_database):
    with psycopg.connect(dbname=new_database()) as db:
        db.execute(traps_in("public"))
        path = db.execute("SHOW search_path").fetchone()
        db.execute("CREATE EXTENSION scidb_pg")
        assert db.execute("SHOW search_path").fetchone() == path
