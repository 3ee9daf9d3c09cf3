-- What each example in the classic AFL reference shows. The answers were worked by hand; only disagreements are listed.
CREATE SCHEMA classic;
SET search_path = classic, public;
\pset format unaligned

-- Cells as `coordinates,attributes`, separated by blanks. An error gives its SQLSTATE.
CREATE FUNCTION cells(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN trim(replace(afl_text(statement, 'csv+'), E'\n', ' '));
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
CREATE TABLE examples (statement text, answer text);
CREATE VIEW disagreements AS SELECT *, cells(statement) FROM examples WHERE cells(statement) IS DISTINCT FROM answer;

SELECT afl_exec($$
  create array m <v:double> [x=0:1,2,0, y=0:2,3,0];
  store(build(m, 10 * x + y + 1), m);
  create immutable array line <n:int64 NOT NULL RESERVE 10> [i=-1:2,4,0];
  store(build(line, i * i + 1), line);
  create array nothing <a:int32 null, s:string> [i=1:*,5,1];
  store(build(<a:int32 null>[i=0:3,4,0], '[(7),(null),(?2),(9)]', true), holes);
  store(build(<price:double, item:string>[i=0:3,4,0], '[(2.5,"fig"),(1,"pear"),(2.5,"date"),(0.5,"lime")]', true), shop);
  create empty array levels <i:int64> [price(double)=3,3,0];
  redimension_store(filter(shop, i > 0), levels)
$$);

-- Building and selecting.
INSERT INTO examples VALUES
  ('scan(m)', '0,0,1 0,1,2 0,2,3 1,0,11 1,1,12 1,2,13'),
  ('build(<e:int32>[r=1:2,2,0, c=1:2,2,0], iif(r = c, 1, 0))', '1,1,1 1,2,0 2,1,0 2,2,1'),
  ('build_sparse(m, 100.0 * y, x = y)', '0,0,0 1,1,100'),
  ('build_sparse(<d:double>[i=0:4,5,0], i / 2.0, i > 2)', '3,1.5 4,2'),
  ('apply(apply(subarray(m, 1, 1, 1, 2), a, v + 20), b, a + y)', '0,0,12,32,32 0,1,13,33,34'),
  ('project(apply(line, twice, 2 * n), twice)', '-1,4 0,2 1,4 2,10'),
  ('filter(m, v > 2 and v <> 12)', '0,2,3 1,0,11 1,2,13'),
  ('between(m, 0, 1, 1, 1)', '0,1,2 1,1,12'),
  ('subarray(line, 0, 1)', '0,1 1,2'),
  ('slice(m, y, 2)', '0,3 1,13'),
  ('apply(cast(line, <k:int64>[j=-1:2,4,0]), z, k + j)', '-1,2,1 0,1,1 1,2,3 2,5,7'),
  ('filter(attribute_rename(line, n, k), k = 5)', '2,5'),
  ('apply(join(line, build(line, i)), z, n + n)', '42702'),
  ('count(bernoulli(m, 0))', '0,0'),
  ('count(bernoulli(m, 1, 42))', '0,6'),
  ('project(apply(count(sample(build(<v:bool>[i=0:499,50,0], true), 0.5, 3)), rest, count % 50), rest)', '0,0');

-- Aggregates.
INSERT INTO examples VALUES
  ('aggregate(m, sum(v), y)', '0,12 1,14 2,16'),
  ('aggregate(m, avg(v), count(v), max(v), min(v), sum(v), var(v), stdev(v))', '0,7,6,13,1,42,30.8,5.54977'),
  ('avg(m)', '0,7'),
  ('avg(m, v, x)', '0,2 1,12'),
  ('count(m, y)', '0,2 1,2 2,2'),
  ('count(nothing)', '0,0'),
  ('count(holes)', '0,4'),
  ('aggregate(holes, count(a))', '0,2'),
  ('max(m, v, x)', '0,3 1,13'),
  ('min(m, v, y)', '0,1 1,2 2,3'),
  ('sum(m, v, x)', '0,6 1,36'),
  ('var(m, v, y)', '0,50 1,50 2,50'),
  ('stdev(m, v, x)', '0,1 1,1'),
  ('regrid(m, 2, 2, sum(v), max(v))', '0,0,26,12 0,1,16,13'),
  ('window(m, 2, 2, max(v) as high, sum(v) as total)', '0,0,1,1 0,1,2,3 0,2,3,5 1,0,11,12 1,1,12,26 1,2,13,30');

-- Two arrays.
INSERT INTO examples VALUES
  ('concat(m, subarray(m, 0, 0, 0, 2))', '0,0,1 0,1,2 0,2,3 1,0,11 1,1,12 1,2,13 2,0,1 2,1,2 2,2,3'),
  ('cross(between(line, 1, 2), build(<w:double>[k=1:2,2,0], 1.0 / k))', '1,1,2,1 1,2,2,0.5 2,1,5,1 2,2,5,0.5'),
  ('cross_join(m, build(<w:int64>[k=0:1,2,0], 5 - k), x, k)', '0,0,1,5 0,1,2,5 0,2,3,5 1,0,11,4 1,1,12,4 1,2,13,4'),
  ('join(subarray(m as a, 0, 0, 0, 1), subarray(m as b, 1, 1, 1, 2))', '0,0,1,12 0,1,2,13'),
  ('lookup(build(<at:int64>[k=0:2,3,0], 2 - k), line)', '0,5 1,2 2,1'),
  ('merge(filter(line, n = 2), filter(build(line, 0), i < 2))', '-1,2 0,0 1,2'),
  ('substitute(holes, build(<a:int32>[code=0:2,3,0], 40 + code))', '0,7 1,40 2,42 3,9');

-- Order and shape.
INSERT INTO examples VALUES
  ('sort(shop, 1)', '0,0.5,"lime" 1,1,"pear" 2,2.5,"fig" 3,2.5,"date"'),
  ('sort(shop, -2)', '0,1,"pear" 1,0.5,"lime" 2,2.5,"fig" 3,2.5,"date"'),
  ('reverse(m)', '0,0,13 0,1,12 0,2,11 1,0,3 1,1,2 1,2,1'),
  ('transpose(m)', '0,0,1 0,1,11 1,0,2 1,1,12 2,0,3 2,1,13'),
  ('adddim(between(line, 2, 2), run)', '0,2,5'),
  ('deldim(subarray(m, 1, 0, 1, 2))', '0,11 1,12 2,13'),
  ('deldim(m)', '22023'),
  ('reshape(m, <other:double>[r=1:3,1,0, c=0:1,1,0])', '1,0,1 1,1,2 2,0,3 2,1,11 3,0,12 3,1,13'),
  ('reshape(m, <v:double>[r=0:4,5,0])', '22023'),
  ('reshape(nothing, nothing)', '22023'),
  ('unpack(between(m, 1, 0, 1, 1), k)', '0,1,0,11 1,1,1,12'),
  ('project(unpack(repart(m, <v:double>[x=0:1,2,0, y=0:2,2,0]), k), v)', '0,1 1,2 2,11 3,12 4,3 5,13'),
  ('xgrid(subarray(m, 0, 0, 1, 0), 2, 2)', '0,0,1 0,1,1 1,0,1 1,1,1 2,0,11 2,1,11 3,0,11 3,1,11'),
  ('thin(m, 1, 3, 0, 2)', '0,0,11 0,1,13'),
  ('thin(line, -2, 2)', '2202E');

-- Redimensioning, and dimensions that are not integers.
INSERT INTO examples VALUES
  ('redimension(apply(m, odd, int64(v) % 2), <n:uint64 null, tag:indicator>[odd=0:1,2,0], count(v) as n)', '0,2 1,4'),
  ('redimension(apply(m, odd, int64(v) % 2), <s:double null, a:double null>[x=0:1,2,0, odd=0:1,2,0], sum(v) as s, avg(v) as a)',
   '0,0,2,2 0,1,4,2 1,0,12,12 1,1,24,12'),
  ('redimension(m, <v:double>[x=0:1,2,0])', '0,1 1,11'),
  ('redimension(line, <i:int64>[n=0:9,10,0])', '23505'),
  ('unpack(levels, k)', '0,0.5,3 1,1,1 2,2.5,2'),
  ('project(unpack(subarray(levels, 0.9, 3.0), k), i)', '0,1 1,2'),
  ('reduce_distro("levels@1:price", 2)', '0,0.5 1,1 2,2.5');

-- Matrices.
INSERT INTO examples VALUES
  ('multiply(m, transpose(m))', '0,0,14 0,1,74 1,0,74 1,1,434'),
  ('multiply(m, m)', '22023'),
  ('norm(build(<v:double>[i=0:1,2,0], 5 + 7 * i))', '0,0.384615 1,0.923077');

-- Catalog and control.
INSERT INTO examples VALUES
  ($$echo('good day')$$, '0,"good day"'),
  ('project(show(line), schema)', '0,"line<n:int64 NOT NULL> [i=-1:2,4,0]"'),
  ('attributes(nothing)', '0,"a","int32",true 1,"s","string",false'),
  ('project(dimensions(m), name, start, length, chunk_interval, chunk_overlap, low, high)', '0,"x",0,2,2,0,0,1 1,"y",0,3,3,0,0,2'),
  ($$project(sort(filter(list('arrays'), strlen(name) < 5), 1), name)$$, '0,"line" 1,"m" 2,"shop"'),
  ($$count(filter(list('operators'), name = 'thin'))$$, '0,1'),
  ($$count(filter(list('types'), name = 'uint16'))$$, '0,1'),
  ($$count(uniq(project(filter(list('functions'), regex(name, 'reg.x')), name)))$$, '0,1'),
  ($$count(filter(help('multiply'), regex(help, '(?s).*multiply[(].*')))$$, '0,1'),
  ($$count(filter(explain_logical('thin(m, 0, 1, 0, 2)', 'afl'), regex(logical_plan, '(?s).*thin.*')))$$, '0,1'),
  ($$count(filter(explain_physical('store(join(m, m), never)', 'afl'), regex(physical_plan, '(?s).*join.*')))$$, '0,1'),
  ('scan(never)', '42P01'),
  ($$explain_logical('select * from m', 'aql')$$, '0A000'),
  ('sg(line, 2, 0)', '-1,2 0,1 1,2 2,5');
TABLE disagreements;

-- Statements that change something.
TRUNCATE examples;
SELECT afl_exec($$
  store(build(line, 0), line);
  rename(holes, gaps);
  remove(shop);
  store(build(<fresh:bool>[i=0:0,1,0], true), shop);
  sg(m, 1, -1, copy)
$$);
INSERT INTO examples VALUES
  ('project(versions(line), version_id)', '1,1 2,2'),
  ('sum(line@1)', '0,10'),
  ('sum(scan(line, now() + 1))', '0,0'),
  ('scan(holes)', '42P01'),
  ('max(gaps)', '0,9'),
  ('scan(shop)', '0,true'),
  ('sum(copy)', '0,42');
TABLE disagreements;

SET client_min_messages = warning;
DROP SCHEMA classic CASCADE;
