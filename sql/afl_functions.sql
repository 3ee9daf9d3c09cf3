\pset format unaligned
\set SHOW_CONTEXT never
SELECT afl_exec('create array af <v:double> [x=0:3]; store(build(af, x * 1.5), af); scan(af)');

-- afl_rows, with parameters that are values and never text
SELECT * FROM afl_rows('filter(af, v > $1 and x < $2)', 1.25, 3) AS t(x bigint, v float8);
SELECT * FROM afl_rows('build(<s:string>[i=0:0], $1)', $$'); remove(af); --$$) AS t(i bigint, s text);
SELECT * FROM afl_rows('apply(between(af, 0, 0), n, $1, missing, $2, at, $3)', 7::smallint, NULL::float8, timestamp '2020-02-29 12:00')
  AS t(x bigint, v float8, n bigint, missing float8, at timestamp) WHERE at = '2020-02-29 12:00' \gset
\echo :n :{?missing}
SELECT * FROM afl_rows('aggregate($1, sum(v), i0)', ARRAY[[1, 2], [3, 4]]) AS t(i0 bigint, total bigint);
SELECT * FROM afl_rows('between(af, $1, $2)', VARIADIC ARRAY[1, 2]) AS t(x bigint, v float8);
SELECT n, v FROM generate_series(1, 2) AS n, afl_rows('between(af, $1, $1)', n) AS t(x bigint, v float8);
SELECT count(*) FROM afl_rows(NULL) AS t(x bigint);
SELECT * FROM afl_rows('scan(af)') AS t(x bigint);
SELECT * FROM afl_rows('scan(' || (SELECT 'af') || ')') AS t(x bigint, v text);
SELECT afl_exec('filter(af, v > $2)', 1);

-- Statements that change something, also when they are built at run time
SELECT afl(format('store(build(<v:int32>[i=0:0], %s), %s)', n, scidb.quote_name('af "' || n))) FROM generate_series(1, 2) AS n;
SELECT v FROM "af ""2";
SELECT afl_exec('remove(' || scidb.quote_name('af "' || n) || ')') FROM generate_series(1, 2) AS n;
SELECT afl_exec('store(af, af_lost); scan(af_missing)');
SELECT to_regclass('af_lost') IS NULL AS rolled_back;
BEGIN READ ONLY;
SELECT sum(v) FROM afl('scan(af)');
SELECT afl('store(af, af)');
ROLLBACK;

-- Text, files and values
SELECT afl_text('scan(af)');
SELECT afl_text('between(af, $1, 2)', 'csv+', 1);
SELECT substr(afl_export('scan(af)', 'npy'), 2, 5) = 'NUMPY' AS is_npy;
SELECT * FROM afl_rows('read_npy($1)', afl_export('scan(af)', 'npy')) AS t(i0 bigint, v float8);
SELECT * FROM afl_rows('aggregate($1, max(v))', afl_array('scan(af)')) AS t(i bigint, v float8);

-- Each type as SQL shows it
SET timezone = UTC;
SET datestyle = ISO;
CREATE TEMP VIEW af_types AS SELECT * FROM afl($$apply(build(<b:bool>[i=0:0], true),
  i8, int8(-128), u8, uint8(255), u16, uint16(65535), u32, uint32(4294967295), u64, uint64('18446744073709551615'),
  f, float(0.5), c, char('c'), t, datetime('1969-12-31 23:59:59'), z, datetimetz('2000-01-01 12:00:00 +02:00'))$$);
TABLE af_types;
SELECT string_agg(atttypid::regtype::text, ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'af_types'::regclass;

-- The operators as functions that return sets
SELECT * FROM afl_regrid('af', 2, 'sum(v)') AS t(x bigint, v_sum float8);
SELECT * FROM afl_window('af', 1, 0, 'min(v)', 'count(*)') AS t(x bigint, v_min float8, n bigint);
SELECT * FROM afl_cross_join('af as a', 'af as b', 'a.x', 'b.x') AS t(x bigint, a float8, b float8) WHERE x = 2;
SELECT * FROM afl_regrid('af', '2, sum(v)), af', 'sum(v)') AS t(x bigint, v_sum float8);

-- Files on the server need a role, and must be regular.
SELECT * FROM afl($$read_npy('/')$$);
SELECT * FROM afl($$read_npy('/no/such/file.npy')$$);
SELECT afl($$save(af, 'relative.csv')$$);
CREATE ROLE regress_af;
GRANT SELECT ON af TO regress_af;
SET ROLE regress_af;
\set VERBOSITY sqlstate
SELECT * FROM afl($$read_npy('/no/such/file.npy')$$);
SELECT afl($$save(af, '/no/such/file.csv')$$);
\set VERBOSITY default
RESET ROLE;

SET scidb.threads = 0;
SET scidb.dialect = 'aql';
SHOW scidb.work_mem;

DROP FOREIGN TABLE af;
DROP ROLE regress_af;
