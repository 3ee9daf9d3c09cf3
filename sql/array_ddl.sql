-- An array and its chunk table stay together under DDL, and what would falsify the array is refused.
\set VERBOSITY terse
\pset footer off
CREATE SCHEMA first;
CREATE SCHEMA second;
CREATE ROLE regress_array_owner;
GRANT ALL ON SCHEMA first, second TO regress_array_owner;
SET search_path = first, public;
CREATE VIEW public.parts AS
SELECT relnamespace::regnamespace AS schema, relname, relkind, pg_get_userbyid(relowner) = 'regress_array_owner' AS handed_over
FROM pg_class WHERE relnamespace IN ('first'::regnamespace, 'second'::regnamespace) ORDER BY 1, relname COLLATE "C";

SELECT afl_exec('store(build(<v:int64>[i=0:2], i), a)');
ALTER FOREIGN TABLE a RENAME TO "Big Name";
ALTER TABLE "Big Name" RENAME COLUMN v TO height;
ALTER FOREIGN TABLE "Big Name" RENAME COLUMN i TO step;
ALTER FOREIGN TABLE "Big Name" OWNER TO regress_array_owner;
CREATE TABLE second."Big Name$chunks" ();
ALTER FOREIGN TABLE "Big Name" SET SCHEMA second;
DROP TABLE second."Big Name$chunks";
TABLE parts;
SELECT * FROM afl('filter(second."Big Name"@1, height > step - 1)');
SELECT afl_exec('rename(second."Big Name", first.a)');
ALTER SCHEMA first RENAME TO third;
SELECT sum(height) FROM third.a;
ALTER SCHEMA third RENAME TO first;
TABLE parts;

ALTER FOREIGN TABLE a ADD COLUMN w int;
ALTER FOREIGN TABLE a DROP COLUMN height;
ALTER TABLE a ALTER COLUMN height TYPE text;
ALTER FOREIGN TABLE a ALTER COLUMN height DROP NOT NULL;
ALTER FOREIGN TABLE a ADD CHECK (height > 5);
ALTER FOREIGN TABLE a DROP CONSTRAINT scidb_chunks;
ALTER TABLE a RENAME CONSTRAINT scidb_chunks TO other;
ALTER FOREIGN TABLE a RENAME COLUMN height TO step;
CREATE TABLE child () INHERITS (a);
ALTER TABLE "a$chunks" DROP COLUMN payload;
ALTER TABLE "a$chunks" SET SCHEMA second;
ALTER TABLE "a$chunks" OWNER TO CURRENT_USER;
DROP TABLE "a$chunks";
SET ROLE regress_array_owner;
CREATE FOREIGN TABLE twin (step bigint, height bigint, CONSTRAINT scidb_chunks CHECK ('"a$chunks"'::regclass IS NOT NULL))
  SERVER scidb;
RESET ROLE;
SELECT sum(height) FROM a;

-- A copy of the definition is no array, and does not hold on to the cells.
CREATE TABLE plain (LIKE a INCLUDING ALL);
SELECT afl_exec('store(a, plain)');
DROP FOREIGN TABLE a;
DROP TABLE plain;
TABLE parts;

-- Long names are shortened apart.
SELECT afl_exec(format('store(build(<v:int64>[i=0:0], %s), %s%1$s)', n, repeat('n', 62))) FROM generate_series(1, 2) n;
SELECT right(name, 2), right(chunk_table::text, 11), cells FROM scidb.arrays WHERE schema = 'first' ORDER BY name;
SELECT afl_exec('create array ' || repeat('n', 64) || ' <v:int64>[i]');

-- An attribute follows its SQL type through a rename, and keeps a cascade from taking it.
CREATE TYPE mood AS ENUM ('calm', 'stormy');
SELECT afl_exec($$store(sql('SELECT ''stormy''::mood AS m'), moods)$$);
ALTER TYPE mood RENAME TO weather;
SELECT m, pg_typeof(m) FROM moods;
DROP TYPE weather CASCADE;

-- Cells that are missing are an error and never an empty array.
SELECT afl_exec('store(build(<v:int64>[i=0:2], i), emptied); store(emptied, unlinked)');
TRUNCATE "emptied$chunks";
SELECT * FROM emptied;
DROP TABLE "unlinked$chunks" CASCADE;
SELECT * FROM afl('unlinked');
SELECT name, cells FROM scidb.arrays WHERE name IN ('emptied', 'unlinked') ORDER BY name;
SELECT afl_exec('remove(emptied); remove(unlinked)');

-- A copy of a chunk table becomes an array with all the versions.
SELECT afl_exec('store(build(<v:int64>[i=0:2], i), original); delete(original, i = 1)');
CREATE TABLE "copy$chunks" (LIKE "original$chunks" INCLUDING ALL);
INSERT INTO "copy$chunks" TABLE "original$chunks";
SELECT scidb.attach('"copy$chunks"');
SELECT scidb.attach('"copy$chunks"', 'again');
SELECT (SELECT count(*) FROM copy) AS newest, (SELECT count(*) FROM afl('copy@1')) AS first;

SET client_min_messages = warning;
DROP VIEW parts;
DROP SCHEMA first, second CASCADE;
DROP ROLE regress_array_owner;
