-- Making, changing and reading named arrays. Expected cells are worked by hand or come from plain SQL.
\set VERBOSITY terse
\pset footer off
CREATE SCHEMA arrays;
SET search_path = arrays, public;

-- Versions share what did not change, and each can be read.
SELECT afl_exec('create array a <v:int64 null> [i=-2:*]');
SELECT count(*) FROM a;
SELECT afl_exec('store(build(<v:int64>[i=-2:2], i * 10), a);
                 insert(build(<v:int64>[i=2:3], 7), a);
                 delete(a, i < 0 or v = 10);
                 append(build(<v:int32>[j=100:101], j), a)');
SELECT 1 AS version, string_agg(i || ':' || v, ' ') FROM afl('a@1')
UNION ALL SELECT 2, string_agg(i || ':' || v, ' ') FROM afl('scan(a@2)')
UNION ALL SELECT 3, string_agg(i || ':' || v, ' ') FROM afl('a@3')
UNION ALL SELECT 4, string_agg(i || ':' || v, ' ') FROM afl('scan(a, now())');
SELECT name, start, low, high FROM afl('dimensions(a)');
SELECT afl_text('project(scan(a, true), v)', 'dense');
SELECT * FROM afl($$scan(a, datetime('2001-01-01'))$$);

-- A new attribute is a new version, and old cells get its default.
SELECT afl_exec($$add_attributes(a, <w:string default 'none', z:double null>)$$);
INSERT INTO a (i, v) VALUES (9, 9);
SELECT * FROM a WHERE i > 4 ORDER BY i;
SELECT * FROM afl('between(a@4, 5, 9)');
SELECT afl_exec('add_attributes(a, <i:double>)');

-- A SQL write replaces the version before it only if SQL wrote that too.
UPDATE a SET z = 0.5 WHERE i = 9;
DELETE FROM a WHERE i = 0;
SELECT array_agg(version_id) FROM afl('versions(a)');
SELECT afl_exec('remove_versions(a, 3)');
SELECT array_agg(version_id) FROM afl('versions(a)');
SELECT * FROM afl('a@2');
SELECT string_agg(i || ':' || v, ' ') FROM afl('a@3');
SELECT afl_exec('remove_versions(a, keep: 1)');
SELECT name, version, versions, cells, bytes > 0 AS has_size FROM scidb.arrays WHERE schema = 'arrays';
SELECT count(*) AS retired_rows FROM "a$chunks" WHERE last_version < 9223372036854775807;

-- A write that fails changes nothing.
SELECT afl_exec('create array b <v:double> [x=0:3, y=0:3]; store(build(b, x + y), b)');
SELECT afl_exec('insert(build(<v:double>[x=3:4, y=0:0], 0), b)');
SELECT afl_exec('insert(build(<v:double null>[x=0:0, y=0:0], null), b)');
SELECT afl_exec($$store(build(<v:string>[x=0:3, y=0:3], 'text'), b)$$);
SELECT afl_exec('store(build(<v:double>[x=0:3], 0), b)');
SELECT afl_exec('mquery(delete(b, true), insert(a, b))');
SELECT afl_exec('create array b <v:double> [x]');
SELECT afl_exec('create array c <x:double> [x]');
SELECT afl_exec('remove(nowhere)');
INSERT INTO b VALUES (1, 2, 0);
SELECT count(*), sum(v), (SELECT count(*) FROM afl('versions(b)')) AS versions FROM b;

-- Labels: a late one takes its sorted place, on a falling axis too, and an unsorted axis grows at its end.
SELECT afl_exec($$store(relabel(build(<v:int64>[k=0:2], k), k, 60.0 - 30 * k), source);
                  create array falling <v:int64> [k(double)=*];
                  append(source, falling);
                  append(relabel(build(<v:int64>[k=0:1], 7 + k), k, 45.0 - 90 * k), falling);
                  insert(relabel(build(<v:int64>[k=0:1], 100 + k), k, 45.0 + 15 * k), falling)$$);
SELECT * FROM afl('falling');
SELECT * FROM afl('between(falling, 0, 45)');
SELECT afl_exec('delete(falling, k = 45)');
SELECT string_agg(k || ':' || v, ' ') FROM afl('falling');
SELECT string_agg(k || ':' || v, ' ') FROM afl('falling@1');
SELECT afl_exec('append(source, falling)');
SELECT afl_exec('insert(build(<v:int64>[k=0:0], 0), falling)');
SELECT afl_exec('insert(relabel(build(<v:int64>[k=0:0], 0), k, 1.5), source)');
SELECT afl_exec('insert(relabel(build(<v:int64>[k=0:1], 0), k, 1.5), falling)');
SELECT afl_exec($$create array towns <n:int64> [town(string)=*];
                  store(relabel(build(<n:int64>[t=0:2], t), t, iif(t = 0, 'Oslo', iif(t = 1, 'Bern', 'Rome'))), towns)$$);
INSERT INTO towns VALUES ('Lima', 3), ('Cairo', 4);
SELECT string_agg(town || ':' || n, ' ') FROM afl('towns');
INSERT INTO towns VALUES ('Bern', 5);

-- The same with slabs that are large enough to be moved whole. Day d holds d * 1000 + x.
SELECT afl_exec('create array slabs <v:int64> [day(int64)=*, x=0:699]');
DO $$
DECLARE
  day int;
BEGIN
  FOREACH day IN ARRAY ARRAY[1, 2, 5, 6, 9, 3, 4, 0, 7, 8] LOOP
    PERFORM afl_exec('append(relabel(build(<v:int64>[d=0:0, x=0:699], $1 * 1000 + x), d, $1), slabs)', day);
  END LOOP;
END $$;
SELECT afl_exec('delete(slabs, day >= 3 and day <= 7 and x >= 100)');
SELECT count(*), count(*) FILTER (WHERE v <> day * 1000 + x) AS misplaced, bool_and(v > previous) AS in_order
FROM (SELECT *, lag(v) OVER () AS previous FROM afl('slabs')) cells;
SELECT count(*), min(v), max(v) FROM afl('between(slabs, 2, 50, 8, 399)');

-- A dataframe gets new rows after its own.
SELECT afl_exec($$create array frame <i:int64, v:int64>$$);
SELECT afl_exec($$append(flatten(build(<v:int64>[i=1:2], i * i)), frame); insert(frame, frame)$$);
INSERT INTO frame VALUES (3, 9);
SELECT * FROM afl('frame');

-- Many small writes into several chunks, beside a table that gets the same ones. The second read is from the cache.
SELECT afl_exec('store(build(<v:int64>[x=0:599, y=0:299], x * y), grid)');
CREATE TABLE model AS SELECT x, y, x * y AS v FROM generate_series(0, 599) x, generate_series(0, 299) y;
DO $$
BEGIN
  FOR step IN 1..12 LOOP
    PERFORM afl_exec('delete(grid, x = $1 and y % 7 = 0)', step * 47);
    PERFORM afl_exec('insert(between(build(grid, $1), $2, 250, $2 + 1, 260), grid)', step, step * 47);
    DELETE FROM model WHERE x = step * 47 AND y % 7 = 0 OR x - step * 47 IN (0, 1) AND y BETWEEN 250 AND 260;
    INSERT INTO model SELECT x, y, step FROM generate_series(step * 47, step * 47 + 1) x, generate_series(250, 260) y;
  END LOOP;
END $$;
CREATE VIEW differences AS
SELECT count(*) FROM afl('grid') g FULL JOIN model m USING (x, y) WHERE g.v IS DISTINCT FROM m.v;
TABLE differences;
TABLE differences;

-- The cache knows a rollback, a rewritten table, and a new array of the same name.
SELECT afl_exec('store(build(<v:int64>[i=0:999], 1), cached)');
SELECT sum(v) FROM cached;
BEGIN;
SELECT afl_exec('store(build(cached, 2), cached); add_attributes(cached, <w:int64 default 1>)');
SELECT sum(v), sum(w) FROM cached;
ROLLBACK;
SELECT afl_exec('add_attributes(cached, <w:int64 default 5>)');
SELECT sum(v), sum(w) FROM cached;
SELECT afl_exec('store(join(build(<v:int64>[i=0:999], 3), project(cached, w)), cached); remove_versions(cached)');
VACUUM FULL "cached$chunks";
SELECT sum(v) FROM cached;
SELECT afl_exec('remove(cached); store(build(<v:int64>[i=0:999], 4), cached)');
SELECT sum(v) FROM cached;

-- A temporary array can be written in a read-only transaction, and no other.
SELECT afl_exec('create temp array scratch <v:int64> [i=0:1]');
BEGIN READ ONLY;
SELECT afl_exec('store(build(scratch, 3), scratch)');
SELECT * FROM scratch;
SELECT afl_exec('delete(cached, true)');
ROLLBACK;
SELECT afl_exec('remove(scratch)');

SET client_min_messages = warning;
DROP SCHEMA arrays CASCADE;
