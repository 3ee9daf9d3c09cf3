-- A bare afl('...') has named, typed columns wherever a table could stand.
\pset format unaligned
\set SHOW_CONTEXT never
SELECT afl('store(build(<v:double>[x=0:1, y=0:1], x * 10 + y), tc)');
CREATE TABLE tc_names (x bigint, name text);
INSERT INTO tc_names VALUES (0, 'zero'), (1, 'one');

SELECT * FROM afl('scan(tc)');
SELECT pg_typeof(x) AS x, pg_typeof(v_sum) AS sum, pg_typeof(count) AS count
FROM afl('aggregate(tc, sum(v), count(*), x)') LIMIT 1;
SELECT name, v FROM afl('scan(tc)') JOIN tc_names USING (x) WHERE y = 1 ORDER BY v;
SELECT a.v, b.w FROM afl('scan(tc)') AS a JOIN afl('apply(tc, w, v + 100)') AS b ON (a.x, a.y) = (b.y, b.x) ORDER BY 1;
WITH cells AS (SELECT * FROM afl('filter(tc, v > 5)')) SELECT sum(v) FROM cells;
SELECT name FROM tc_names AS n WHERE EXISTS (SELECT FROM afl('filter(tc, v > 10)') WHERE x = n.x);
SELECT v FROM afl('slice(tc, x, 0)') UNION ALL SELECT v FROM afl('slice(tc, x, 1)');
SELECT * FROM afl('slice(tc, x, 1)') WITH ORDINALITY AS t(renamed);
SELECT * FROM ROWS FROM (generate_series(7, 8), afl('slice(tc, x, 1)'));
SELECT * FROM afl('cross(slice(tc, x, 0) as a, slice(tc, x, 1) as b)') LIMIT 1;
SELECT * FROM afl('build(<"Max Temp":int8>[I=0:0], 1)');

-- Whole rows
SELECT afl('slice(tc, x, 1)');
SELECT t, row_to_json(t) FROM afl('slice(tc, x, 1)') AS t;
SELECT json_agg(t)::jsonb FROM afl('slice(tc, x, 1)') AS t;
WITH whole AS MATERIALIZED (SELECT t FROM afl('slice(tc, x, 1)') AS t) SELECT * FROM whole;

-- Utility statements
CREATE TABLE tc_copy AS SELECT * FROM afl('scan(tc)');
INSERT INTO tc_copy SELECT * FROM afl('scan(tc)');
UPDATE tc_copy SET v = c.w FROM afl('apply(tc, w, v * 2)') AS c WHERE (c.x, c.y) = (tc_copy.x, tc_copy.y);
SELECT count(*), sum(v) FROM tc_copy;
COPY (SELECT * FROM afl('slice(tc, x, 1)')) TO STDOUT (FORMAT csv, HEADER);
CREATE MATERIALIZED VIEW tc_kept AS SELECT sum(v) FROM afl('scan(tc)');
REFRESH MATERIALIZED VIEW tc_kept;
TABLE tc_kept;
BEGIN;
DECLARE walk SCROLL CURSOR FOR SELECT * FROM afl('scan(tc)');
FETCH 2 FROM walk;
FETCH BACKWARD 1 FROM walk;
COMMIT;
CREATE FUNCTION tc_total() RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
  cell record;
  total float8 := 0;
BEGIN
  FOR cell IN SELECT * FROM afl('scan(tc)') LOOP
    total := total + cell.v;
  END LOOP;
  RETURN total;
END $$;
CREATE FUNCTION tc_greatest() RETURNS float8 LANGUAGE sql AS $$ SELECT max(v) FROM afl('scan(tc)') $$;
SELECT tc_total(), tc_greatest();

-- A function's queries see the array that it has just made.
DO $$
BEGIN
  PERFORM afl('store(build(<v:int64>[i=0:2], i), tc_fresh)');
  DELETE FROM tc_fresh WHERE i = 1;
  RAISE NOTICE '% and %', (SELECT sum(v) FROM afl('scan(tc_fresh)')), (SELECT count(*) FROM tc_fresh WHERE i > 0);
  PERFORM afl('remove(tc_fresh)');
END $$;

-- A view depends on its arrays and tables, follows a rename, and keeps its dialect.
CREATE VIEW tc_view AS SELECT x, v, name FROM afl('cross(slice(tc, y, 1), project(limit(tc_names, 1), name))');
SET scidb.dialect = modern;
CREATE VIEW tc_shown AS SELECT schema FROM afl('show(tc)');
RESET scidb.dialect;
SELECT pg_get_viewdef('tc_view') LIKE '%afl_rows_bound(%''tc''::regclass%' AS is_plain_sql;
SELECT (TABLE tc_shown) = (SELECT schema FROM afl('show(tc)')) AS same_in_both_dialects;
ALTER FOREIGN TABLE tc RENAME TO tc_renamed;
ALTER TABLE tc_names RENAME TO tc_other_names;
SET search_path = '';
TABLE public.tc_view;
RESET search_path;
\set VERBOSITY sqlstate
DROP FOREIGN TABLE tc_renamed;
\set VERBOSITY default
DROP VIEW tc_view, tc_shown;
DROP MATERIALIZED VIEW tc_kept;
ALTER FOREIGN TABLE tc_renamed RENAME TO tc;

-- A prepared statement sees an array that took the place of another.
PREPARE first_value AS SELECT v::text FROM afl('scan(tc_swapped)') LIMIT 1;
SELECT afl('store(build(<v:int64>[i=0:0], 1), tc_swapped)');
PREPARE first_value AS SELECT v::text FROM afl('scan(tc_swapped)') LIMIT 1;
EXECUTE first_value;
SELECT afl_exec($$remove(tc_swapped); store(build(<v:string>[i=0:0], 'one'), tc_swapped)$$);
EXECUTE first_value;

-- What cannot have the columns is refused, with the call to write instead.
SELECT * FROM ROWS FROM (afl('scan(tc)'), afl('slice(tc, x, 1)'));
SELECT (s.t).v FROM (SELECT t FROM afl('scan(tc)') AS t) AS s;
SELECT array_agg(t) FROM afl('scan(tc)') AS t;
SELECT (afl('scan(tc)')).*;
SELECT * FROM afl('scan(' || 'tc)');
SELECT * FROM afl('scan(tc)') AS a, afl('remove(' || 'tc)') AS b;
CREATE RULE tc_rule AS ON INSERT TO tc_copy DO ALSO SELECT v FROM afl('scan(tc)');
CREATE POLICY tc_policy ON tc_copy USING (x IN (SELECT x FROM afl('scan(tc)')));
CREATE FUNCTION tc_atomic() RETURNS float8 BEGIN ATOMIC SELECT max(v) FROM afl('scan(tc)'); END;

-- The columns are lent only for a moment, also when the query fails.
SELECT nothing FROM afl('scan(tc)');
SELECT '()'::afl_result;

-- An error points into the literal.
SELECT * FROM afl('apply(tc, s, ''text'', w, vv)');
SELECT * FROM afl($afl$regird(tc, 2, 2, avg(v))$afl$);

DROP FUNCTION tc_total, tc_greatest;
DROP TABLE tc_copy, tc_other_names;
DROP FOREIGN TABLE tc, tc_swapped;
