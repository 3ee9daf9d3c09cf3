"""Joining, rights, and where chunks and segments go."""

import psycopg
import pytest
from psycopg import errors
from spread import afl

CELLS = "build(<v:int64>[x=0:3071, y=0:1535], x)"
TOTAL = 1536 * sum(range(3072))


def column(db, query, *parameters):
    return [row[0] for row in db.execute(query, parameters or None)]


def holdings(db, array="grid"):
    return dict(db.execute("SELECT server, chunks FROM scidb.chunks_by_server(%s)", [array]).fetchall())


def locations(db):
    return dict(db.execute("""SELECT key, locations FROM "grid$chunks" WHERE kind = 'c'""").fetchall())


def test_joining(fleet):
    with fleet.new_database(joined="a") as db:
        assert "connect_timeout=5" in column(db, "SELECT unnest(srvoptions) FROM pg_foreign_server")
        db.execute("SELECT scidb.add_server('a')")
        fleet.define(db, "twin", "a")
        fleet.define(db, "bare", "b", dbname="template1")
        for name, message in [
            ("twin", 'same database as server "a"'),
            ("bare", "CREATE EXTENSION scidb_pg"),
            ("scidb", "not one of postgres_fdw"),
            ("nobody", "does not exist"),
        ]:
            with pytest.raises(psycopg.Error, match=message):
                db.execute("SELECT scidb.add_server(%s)", [name])
        afl(db, f"store({CELLS}, grid)")
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match='"twin" has not joined'):
            db.execute("SELECT scidb.spread('grid', '{twin}')")
        db.execute("SELECT scidb.spread('grid')")
        assert [row[1:6] for row in afl(db, "list('instances')")] == [("local", 0, True, 0, 0), ("a", 1, True, 1, 36)]


def test_a_server_stays_while_it_holds_cells(fleet):
    with fleet.new_database(joined="a") as db:
        afl(db, f"store({CELLS}, grid)")
        db.execute("SELECT scidb.spread('grid')")
        for command in (
            "DROP SERVER a CASCADE",
            "ALTER SERVER a RENAME TO z",
            "DROP EXTENSION postgres_fdw CASCADE",
            "CREATE SCHEMA links; ALTER EXTENSION postgres_fdw SET SCHEMA links; DROP SCHEMA links CASCADE",
            "CREATE ROLE linker; ALTER SERVER a OWNER TO linker; DROP OWNED BY linker CASCADE",
        ):
            with pytest.raises(errors.DependentObjectsStillExist, match='holds cells of array "grid"'):
                db.execute(command)
        for command in ("DROP EXTENSION postgres_fdw, scidb_pg CASCADE", "DROP SCHEMA public CASCADE"):
            with db.transaction(force_rollback=True):
                db.execute(command)
        db.execute("SELECT scidb.gather('grid')")
        db.execute("DROP EXTENSION postgres_fdw CASCADE")


def test_a_server_of_another_encoding_is_refused(fleet):
    with fleet.new_database(joined="") as db:
        with fleet.keepers["a"].connect() as admin:
            admin.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
        with fleet.keepers["a"].connect(dbname="latin") as latin:
            latin.execute("CREATE EXTENSION scidb_pg")
        fleet.define(db, "a", dbname="latin")
        with pytest.raises(errors.FeatureNotSupported, match="LATIN1"):
            db.execute("SELECT scidb.add_server('a')")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'grid', copies => 4", "count of copies"),
        ("'grid', copies => 0", "count of copies"),
        ("'grid', '{a,a}'", "named twice"),
        ("'grid', '{}'", "no server"),
        ("'grid', '{a,NULL}'", "cannot be null"),
        ("'grid', method => 'range'", "'hash' or 'copy'"),
        ("'grid', dimensions => '{z}'", 'no dimension "z"'),
        ("'pg_class'", "not an array"),
        ("'scratch'", "temporary"),
    ],
)
def test_bad_placements(shared_database, arguments, message):
    shared_database.execute("DROP FOREIGN TABLE IF EXISTS grid, scratch")
    afl(shared_database, "create array grid <v:int64> [x=0:9]")
    afl(shared_database, "create temp array scratch <v:int64> [x=0:9]")
    with pytest.raises(psycopg.Error, match=message):
        shared_database.execute(f"SELECT scidb.spread({arguments})")


@pytest.fixture(scope="module")
def shared_database(fleet):
    with fleet.new_database() as db:
        yield db


def test_a_prepared_join_follows_its_array_to_other_servers(fleet):
    with fleet.new_database(joined="ab", alone=True) as db:
        afl(db, f"store({CELLS}, grid)")
        db.execute("CREATE TABLE sevens AS SELECT 7::bigint AS v; ANALYZE sevens")
        left_to_postgres = "md5(grid.v || '-' || sevens.v) <> ''"
        db.execute(f"PREPARE joining AS SELECT sum(v) FROM grid JOIN sevens USING (v) WHERE {left_to_postgres}")
        for is_parallel in (True, False):
            assert ("Parallel Foreign Scan" in str(db.execute("EXPLAIN EXECUTE joining").fetchall())) == is_parallel
            assert db.execute("EXECUTE joining").fetchone() == (7 * 1536,)
            db.execute("SELECT scidb.spread('grid')")


def test_a_new_server_takes_only_its_share(fleet):
    with fleet.new_database(joined="ab", alone=True) as db:
        afl(db, f"store({CELLS}, grid)")
        db.execute("SELECT scidb.spread('grid')")
        before = locations(db)
        fleet.join(db, "c")
        db.execute("SELECT scidb.rebalance('grid')")
        assert all(servers in (before[key], ["c"]) for key, servers in locations(db).items())
        assert min(holdings(db).values()) >= 6
        assert column(db, "SELECT scidb.rebalance()") == [0]
        db.execute("SELECT scidb.drain('c')")
        assert locations(db) == before

        db.execute("SELECT scidb.spread('grid', method => 'copy')")
        assert holdings(db) == {"a": 36, "b": 36, "c": 36}
        db.execute("SELECT scidb.spread('grid', '{c,b,a}', 2, 'copy')")
        assert holdings(db) == {"a": 0, "b": 36, "c": 36}
        db.execute("SELECT scidb.gather('grid')")
        db.execute("SELECT scidb.collect_orphans()")
        assert holdings(db) == {"local": 36}
        assert column(db, "SELECT sum(v) FROM grid") == [TOTAL]
        for keeper in fleet.keepers.values():
            with keeper.connect(dbname=db.info.dbname) as there:
                assert column(there, "SELECT count(*) FROM scidb_store.payloads") == [0]


def test_a_grid_is_dealt_evenly(eleven):
    """Dice would stay within these bounds about once in a thousand tries."""
    afl(eleven, "store(build(<v:bool>[x=-700:3899, y=0:9799], true), flat)")
    chunks = sum(holdings(eleven, "flat").values())
    for count, slack in [(2, 0.5), (3, 3), (5, 3), (7, 3)]:
        eleven.execute("SELECT scidb.spread('flat', %s)", [list("lmnopqr"[:count])])
        assert all(abs(held - chunks / count) <= slack for held in holdings(eleven, "flat").values())


def test_chunks_lie_alike_however_their_servers_came_together(eleven):
    afl(eleven, f"store({CELLS}, grid)")
    eleven.execute("SELECT scidb.spread('grid', '{v,l,m,q}', copies => 2)")
    for change in ("drain('m', 'grid')", "rebalance('grid', '{v,l,q,o}')"):
        before = locations(eleven)
        eleven.execute(f"SELECT scidb.{change}")
        assert all("m" in before[key] or set(now) <= {*before[key], "o"} for key, now in locations(eleven).items())
    changed = locations(eleven)
    eleven.execute("SELECT scidb.gather('grid'); SELECT scidb.spread('grid', '{l,o,q,v}', copies => 2)")
    assert locations(eleven) == changed


def test_a_spoilt_array_blocks_no_drain(fleet):
    with fleet.new_database() as db:
        afl(db, f"store({CELLS}, grid)")
        afl(db, "create array spoilt <v:int64> [x=0:9]")
        db.execute("""UPDATE "spoilt$chunks" SET checksum = 0; SELECT scidb.spread('grid'); SELECT scidb.drain('a')""")
        assert set(holdings(db)) == {"b", "c"}


def test_rights(fleet):
    with fleet.new_database() as db:
        db.execute(
            "CREATE EXTENSION dblink; CREATE ROLE keeper; CREATE ROLE reader; GRANT CREATE ON SCHEMA public TO keeper"
        )
        db.execute("CREATE USER MAPPING FOR keeper SERVER a OPTIONS (user 'postgres')")
        db.execute("SET ROLE keeper")
        afl(db, f"store(apply({CELLS}, secret, y), grid)")
        db.execute("GRANT SELECT (x, y, v) ON grid TO reader")
        with pytest.raises(errors.InsufficientPrivilege, match='server "a"'):
            db.execute("SELECT scidb.spread('grid', '{a}')")
        db.execute("RESET ROLE; GRANT USAGE ON FOREIGN SERVER a TO keeper; SET ROLE keeper")
        with pytest.raises(psycopg.Error, match="password"):
            db.execute("SELECT scidb.spread('grid')")
        db.execute("RESET ROLE; ALTER USER MAPPING FOR keeper SERVER a OPTIONS (password_required 'false')")
        db.execute("SET ROLE keeper; SELECT scidb.spread('grid')")
        assert holdings(db) == {"a": 36}

        db.execute("SET ROLE reader")
        assert column(db, "SELECT sum(v) FROM grid") == [TOTAL]
        for command in ("afl('sum(grid, secret)')", "scidb.gather('grid')", "scidb.collect_orphans()"):
            with pytest.raises(errors.InsufficientPrivilege):
                db.execute(f"SELECT * FROM {command}")
        # The reader's session holds the owner's connection, which must be of no other use to it.
        borrowed = column(db, "SELECT max(name) FROM unnest(dblink_get_connections()) name")[0]
        for command in ("SELECT count(*) FROM scidb_store.payloads", "SELECT scidb.serve($$" + "0" * 24 + "60$$)"):
            with pytest.raises(errors.InsufficientPrivilege, match="coordinator"):
                db.execute("SELECT * FROM dblink(%s, %s) AS t(x text)", [borrowed, command])
        db.execute("SELECT dblink_disconnect(%s)", [borrowed])
        assert column(db, "SELECT sum(v) FROM grid") == [TOTAL]

        db.execute("RESET ROLE; REVOKE USAGE ON FOREIGN SERVER a FROM keeper; SET ROLE keeper")
        with pytest.raises(errors.InsufficientPrivilege, match='server "a"'):
            db.execute("UPDATE grid SET v = 0 WHERE x = 1")
        db.execute("SELECT scidb.gather('grid')")


@pytest.fixture(scope="module")
def eleven(fleet):
    """Servers l to v, which are databases of one."""
    with fleet.new_database(joined="") as db:
        for name in "lmnopqrstuv":
            fleet.keepers["a"].add_database(f"keeper_{name}")
            fleet.define(db, name, "a", dbname=f"keeper_{name}")
            db.execute("SELECT scidb.add_server(%s)", [name])
        yield db


def segments(db, attributes, path="striped"):
    """The servers of each of four segments."""
    element = f'<materialize path="{path}" segmentation="10" {attributes}/>'
    db.execute("SELECT scidb.materialize('SELECT generate_series(1, 40) AS i', %s)", [element])
    return ["".join(servers) for servers in column(db, "SELECT servers FROM scidb.segments(%s)", path)]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('machs="L,M,N"', "l m n l"),
        ('machs="L,M,N" adv_rotate="1"', "m n l m"),
        ('machs="L,M,N" adv_rotate="1" stripe="2"', "mn nl lm mn"),
        ('machs="L,M,N" adv_rotate="-1" stripemethod="mirror"', "n l m n"),
        ('machs="l,m,n,o,p,q,r,s,t,u" stripe_factor="0.2"', "lm mn no op"),
        ('stripe_factor="0.2"', "lmn mno nop opq"),
        ('machs="l,m,n,o,p,q,r,s,t,u" stripe_factor="0.3" stripe="9"', "lmn mno nop opq"),
        ('stripe="2"', "lm mn no op"),
        ('machs="l" stripe="2"', "l l l l"),
        ('adv_machs="l,m;n;o,p" machs="u,v" stripe="2"', "lm n op lm"),
        ('adv_machs="l,m,n;o,p" adv_type="group" adv_stripe="2,1"', "lmo mnp nlo lmp"),
        ('machs=""', "   "),
    ],
)
def test_the_servers_of_segments(eleven, attributes, expected):
    assert segments(eleven, f'replace="1" {attributes}') == expected.split(" ")
    assert column(eleven, "SELECT sum(i) FROM striped") == [820]


def test_an_append_goes_on_with_the_stripe(eleven):
    first = segments(eleven, 'machs="l,m,n" adv_rotate="random"', "growing")
    assert "".join(first) in ("lmnl", "mnlm", "nlmn")
    assert "".join(segments(eleven, 'append="1"', "growing")) == ("".join(first[:3]) * 3)[:8]


@pytest.mark.parametrize(
    "attributes",
    [
        'machs="l,zz"',
        'machs="l,l"',
        'adv_rotate="1"',
        'stripe_factor="1.5"',
        'stripe_factor="0"',
        'machs="l" stripemethod="shuffle"',
        'machs="l" temp="1"',
        'adv_machs="l;m" adv_type="group" adv_stripe="1"',
        'adv_machs="l;m" adv_type="group" adv_stripe="1,2"',
        'adv_machs="l;m" adv_type="group" adv_stripe="0,0"',
    ],
)
def test_bad_machines_fail_before_any_work(eleven, attributes):
    with pytest.raises((errors.InvalidParameterValue, errors.UndefinedObject)):
        eleven.execute(
            "SELECT scidb.materialize('SELECT 1 / (random() * 0)::int', %s)", [f"<materialize {attributes}/>"]
        )
