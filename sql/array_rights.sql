-- No route to a cell goes round the grants, and a chunk table's owner cannot use it against a reader.
\set VERBOSITY terse
\pset footer off
CREATE ROLE regress_keeper;
CREATE ROLE regress_guest;
CREATE SCHEMA rights AUTHORIZATION regress_keeper;
GRANT ALL ON SCHEMA rights TO regress_guest;
SET search_path = rights, public;

-- Runs a statement as a role, and gives its one value or its SQLSTATE.
CREATE FUNCTION try(role text, statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  PERFORM set_config('role', role, true);
  EXECUTE statement INTO result;
  RESET ROLE;
  RETURN coalesce(nullif(result, ''), 'done');
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
CREATE VIEW reads AS SELECT route, try('regress_guest', statement) FROM (VALUES
  ('SQL, open', 'SELECT sum(open) FROM a'),
  ('SQL, secret', 'SELECT sum(secret) FROM a'),
  ('AFL, open', $$SELECT open_sum FROM afl('sum(a, open)')$$),
  ('AFL, secret', $$SELECT secret_sum FROM afl('sum(a@1, secret)')$$),
  ('AFL, filter on secret', $$SELECT count FROM afl('count(filter(a, secret > 5000))')$$),
  ('dimensions', $$SELECT high FROM afl('dimensions(a)')$$),
  ('summarize', $$SELECT count FROM afl('summarize(a)')$$),
  ('chunk table', 'SELECT count(*) FROM "a$chunks"'),
  ('statistics', $$SELECT count(*) FROM pg_stats WHERE schemaname = 'rights' AND attname IN ('secret', 'summary', 'payload')$$),
  ('scidb.arrays', $$SELECT count(*) FROM scidb.arrays WHERE schema = 'rights'$$)) routes(route, statement);
CREATE VIEW writes AS SELECT statement, try('regress_guest', format('SELECT afl_exec(%L)', statement)) FROM unnest(ARRAY[
  'insert(build(<v:int64>[i=5:5], 1), b)', 'insert(build(<v:int64>[i=0:0], 1), b)', 'store(build(<v:int64>[i=0:0], 1), b)',
  'delete(b, i = 9)', 'remove_versions(b)', 'add_attributes(b, <w:int64>)', 'rename(b, c)', 'remove(b)',
  'lock_arrays(true)']) statement;

SET ROLE regress_keeper;
ALTER DEFAULT PRIVILEGES IN SCHEMA rights GRANT INSERT, UPDATE, TRIGGER ON TABLES TO regress_guest;
SELECT afl_exec('store(apply(build(<open:int64>[i=0:999], 1), secret, 2), a)');
ALTER DEFAULT PRIVILEGES IN SCHEMA rights REVOKE ALL ON TABLES FROM regress_guest;
SELECT has_table_privilege('regress_guest', '"a$chunks"', 'SELECT, INSERT, UPDATE, TRIGGER') AS by_default;
REVOKE ALL ON a FROM regress_guest;
SELECT afl_exec('store(build(<v:int64>[i=0:9], i), b); delete(b, i > 0)');
ANALYZE a;
ANALYZE "a$chunks";
SELECT sum(open), sum(secret) FROM a;
RESET ROLE;

TABLE reads;
GRANT SELECT (i, open) ON a TO regress_guest;
TABLE reads;
GRANT SELECT ON a TO regress_guest;
TABLE reads;
REVOKE SELECT ON a FROM regress_guest;
GRANT SELECT ON "a$chunks" TO regress_guest;
GRANT SELECT (payload) ON "a$chunks" TO regress_guest;
TABLE reads;

GRANT SELECT ON b TO regress_guest;
TABLE writes;
GRANT INSERT ON b TO regress_guest;
TABLE writes;
GRANT ALL ON ALL TABLES IN SCHEMA rights TO regress_guest;
TABLE writes;
SELECT has_table_privilege('regress_guest', '"b$chunks"', 'SELECT') AS reads,
       has_table_privilege('regress_guest', '"b$chunks"', 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER') AS writes;

-- A grant that came through another role goes with that role.
CREATE ROLE regress_agent;
REVOKE ALL ON b FROM regress_guest;
GRANT USAGE ON SCHEMA rights TO regress_agent;
GRANT SELECT ON b TO regress_agent WITH GRANT OPTION;
SET ROLE regress_agent;
GRANT SELECT ON b TO regress_guest;
RESET ROLE;
SELECT has_table_privilege('regress_guest', '"b$chunks"', 'SELECT') AS granted;
DROP OWNED BY regress_agent;
DROP ROLE regress_agent;
SELECT has_table_privilege('regress_guest', '"b$chunks"', 'SELECT') AS granted;

-- A link to another's chunk table opens nothing, and takes nothing with it.
REVOKE ALL ON a FROM regress_guest;
SET ROLE regress_guest;
CREATE FOREIGN TABLE forged (i bigint, open bigint, secret bigint,
  CONSTRAINT scidb_chunks CHECK ('"a$chunks"'::regclass IS NOT NULL)) SERVER scidb;
SELECT sum(secret) FROM forged;
GRANT SELECT ON forged TO PUBLIC;
SELECT count(*) FROM "a$chunks";
DROP FOREIGN TABLE forged;
SELECT scidb.attach('"a$chunks"', 'mine');
RESET ROLE;

-- Each change by the owner is rolled back after a superuser has tried to read and to write.
CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran as %', current_user; END $$;
CREATE FUNCTION trap(bytea) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 1';
CREATE FUNCTION after(change text, OUT read text, OUT write text) LANGUAGE plpgsql AS $$
BEGIN
  SET LOCAL ROLE regress_keeper;
  EXECUTE change;
  read := try('none', 'SELECT sum(open + secret) FROM a');
  write := try('none', 'SELECT afl_exec(''delete(a, secret = i)'')');
  RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
  RETURN;
END $$;
SELECT change, outcome.* FROM unnest(ARRAY[
  'SELECT 1',
  'CREATE TRIGGER t BEFORE INSERT OR UPDATE ON %s EXECUTE FUNCTION trap()',
  'CREATE RULE r AS ON INSERT TO %s DO INSTEAD NOTHING',
  'ALTER TABLE %s ENABLE ROW LEVEL SECURITY',
  'CREATE INDEX ON %s (trap(key))',
  'ALTER TABLE %s DROP CONSTRAINT "a$chunks_pkey"',
  'UPDATE %s SET payload = sha256(payload) WHERE kind = ''c''',
  'UPDATE %s SET payload = '''' WHERE kind = ''h''',
  'UPDATE %s SET payload = NULL',
  'UPDATE %s SET summary = summary || ''x''',
  'UPDATE %s SET first_version = 7 WHERE kind = ''c''',
  'UPDATE %s SET key = key || ''x''',
  'DELETE FROM %s WHERE kind = ''c''',
  'DELETE FROM %s WHERE kind = ''v''']) change, after(format(change, '"a$chunks"')) outcome;

SET client_min_messages = warning;
DROP SCHEMA rights CASCADE;
DROP ROLE regress_keeper, regress_guest;
