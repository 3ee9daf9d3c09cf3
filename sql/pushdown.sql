-- What is pushed, and what is read. test/system/test_pushdown.py checks the answers.
\pset format unaligned
\pset tuples_only on
SELECT afl('store(build(<v:double>[x=0:1023, y=0:1023], x + y / 1024.0), pd)');
SELECT afl('create array pd_series <t:float> [time(datetime)=*, site(string)=*]');
INSERT INTO pd_series SELECT time, site, 1
FROM generate_series(timestamp '2020-01-01', '2020-03-31', '1 day') AS time, unnest(ARRAY['a', 'b']) AS site;

-- The lines of a plan that are the same on every release and machine.
CREATE FUNCTION pd_plan(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  line text;
BEGIN
  FOR line IN EXECUTE 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) ' || query LOOP
    CONTINUE WHEN line ~ 'Buffers|Planning|Sort Method|Memory|Storage';
    -- PostgreSQL's versions differ in when they qualify a column, and in which side of a join's clause comes first.
    line := regexp_replace(regexp_replace(line, 'pd\w*\.', '', 'g'), '("\*VALUES\*"\.\w+) = (\w+)', '\2 = \1', 'g');
    RETURN NEXT regexp_replace(line, ' \(actual.*|, from the cache[^)]*', '');
  END LOOP;
END $$;
CREATE FUNCTION pd_estimate(query text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  plan json;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
  RETURN plan -> 0 -> 'Plan' ->> 'Plan Rows';
END $$;

-- The array has 4 x 2 chunks of 256 x 512 cells.
SELECT pd_plan('SELECT * FROM pd WHERE x = 300 AND y BETWEEN 500 AND 600');
SELECT pd_plan('SELECT * FROM pd WHERE x IN (0, 1000) AND y < 10 AND v::text LIKE ''1%''');
SELECT pd_plan('SELECT count(*), avg(v * 2) FROM pd WHERE v > 1000');
SELECT pd_plan('SELECT y / 512, max(v) FROM pd WHERE x < 10 GROUP BY 1 HAVING min(v) > 0');
-- One chunk has all three. A second thread would have started on another.
SET scidb.threads = 1;
SELECT pd_plan('SELECT * FROM pd ORDER BY v DESC LIMIT 3');
RESET scidb.threads;
SELECT pd_plan('SELECT * FROM pd ORDER BY x, y LIMIT 3');
SELECT pd_plan('SELECT * FROM afl(''scan(pd)'') LIMIT 10');
SELECT pd_plan('SELECT sum(v) FROM afl(''scan(pd)'') WHERE x >= 768');
SELECT pd_plan('SELECT date_trunc(''month'', time), avg(t) FROM pd_series WHERE site LIKE ''a%'' GROUP BY 1');
SELECT pd_plan('SELECT v FROM (VALUES (1, 2), (3, 4)) AS points(x, y) JOIN pd USING (x, y)');
SELECT pd_plan('SELECT array_agg(v) FROM pd WHERE x = 0');

-- Joins: by position, by a key that is distinct, and by one that repeats. Row x sums to 1024 x + 511.5.
CREATE TABLE pd_rows AS SELECT x::bigint, 'zone ' || x % 2 AS zone FROM generate_series(0, 3) AS x;
SET enable_nestloop = off;
SELECT pd_plan('SELECT sum(b.v - a.v) FROM pd a JOIN pd b ON b.x = a.x + 1 AND b.y = a.y') LIMIT 1;
SELECT sum(b.v - a.v) = 1023 * 1024 FROM pd a JOIN pd b ON b.x = a.x + 1 AND b.y = a.y;
SELECT zone, sum(v), percentile_disc(0.5) WITHIN GROUP (ORDER BY x::int) FROM pd JOIN pd_rows USING (x)
GROUP BY ROLLUP (zone) ORDER BY zone;
SELECT zone, sum(v) FROM pd JOIN pd_rows r ON r.x / 2 = pd.x GROUP BY zone ORDER BY zone;
RESET enable_nestloop;
DROP TABLE pd_rows;

-- Parameters, in a plan that is made before their values are known
SET plan_cache_mode = force_generic_plan;
PREPARE pd_sum(int, float8) AS SELECT sum(v) FROM pd WHERE x = $1 AND y < 2 AND v >= $2;
EXECUTE pd_sum(3, 0);
EXECUTE pd_sum(3, 3.0001);
EXECUTE pd_sum(NULL, 0);
RESET plan_cache_mode;

-- Row counts: of all cells, from the dimensions' extents, and from ANALYZE
SELECT pd_estimate('TABLE pd'), pd_estimate('SELECT * FROM afl(''scan(pd)'')');
SELECT pd_estimate('SELECT * FROM pd WHERE x = 5'), pd_estimate('SELECT site FROM pd_series GROUP BY site');
ANALYZE pd;
SELECT reltuples::bigint FROM pg_class WHERE relname = 'pd';
SELECT pd_estimate('SELECT * FROM pd WHERE v < 256') BETWEEN 240000 AND 285000 AS is_about_a_quarter;

DROP FUNCTION pd_plan, pd_estimate;
DROP FOREIGN TABLE pd, pd_series;
