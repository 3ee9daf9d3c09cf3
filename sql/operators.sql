-- Labels, SQL types, refusals and spilling in the later operators. Answers were worked by hand or come from plain SQL.
CREATE SCHEMA operators;
SET search_path = operators, public;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

CREATE TABLE sales (shop text, day timestamp, amount float8, wait interval, price numeric);
INSERT INTO sales VALUES
  ('north', '2020-01-02', 5, '1 day', 1.0), ('east', '2020-01-01', 7, '24 hours', 1.00),
  ('north', '2020-01-01', 1, '3 hours', 10), ('north', '2020-01-02', 2, NULL, 9.5), (NULL, '2020-01-03', 9, '10 days', NULL);

-- Labels come in rising order, and move with their cells.
SELECT afl('store(redimension(sales, <total:double null>[shop(string)=*, day(datetime)=*], sum(amount) as total), cube)');
SELECT shop, day::date - '2020-01-01', total FROM afl('reverse(cube)');
SELECT shop, total FROM afl('thin(cube, 1, 1, 0, 2)');
SELECT shop, total FROM afl('concat(cube, between(cube, ''east'', null, ''east'', null))');
SELECT shop, shop2, multiply FROM afl('multiply(cube, transpose(cube))');
SELECT total FROM afl('lookup(project(sales, shop, day), cube)');
SELECT * FROM afl('redimension(sales, <amount:double null>[shop(string)=*])');
SELECT * FROM afl('redimension(sales, <amount:double null>[shop(string)=1], false)');
SELECT * FROM afl('redimension(sales, <amount:double null>[shop(string)=*, n=0:1])');

-- PostgreSQL orders and compares its own types.
SELECT string_agg(amount::text, ' ') FROM afl('sort(sales, wait)');
SELECT string_agg(amount::text, ' ') FROM afl('sort(sales, price desc)');
SELECT string_agg(wait_rank::text, ' ') FROM afl('rank(sales, wait)');
SELECT amount_sum FROM afl('grouped_aggregate(sales, sum(amount), wait)') ORDER BY 1;
SELECT amount_sum FROM afl('grouped_aggregate(sales, sum(amount), price)') ORDER BY 1;
SELECT count(*) = (SELECT count(*) FROM sales AS a FULL JOIN sales AS b USING (wait))
FROM afl('equi_join(sales, sales, left_names: wait, right_names: wait, left_outer: true, right_outer: true)');
SELECT string_agg(wait_index::text, ' ') FROM afl('index_lookup(sales, uniq(sort(project(sales, wait))), wait)');

-- Refusals.
SELECT * FROM afl('stream(cube, ''cat'')');
SELECT * FROM afl('inverse(build(<v:double>[i=0:1; j=0:1], i + 1))');
SELECT * FROM afl('multiply(build(<v:double null>[i=0:0; j=0:0], null), build(<v:double>[i=0:0; j=0:0], 1))');
SELECT * FROM afl('substitute(build(<v:int64 null>[i=0:0], missing(3)), build(<v:int64>[i=0:0], 1))');

-- Sparse operands cost what their cells do.
SELECT afl($$store(redimension(apply(build(<v:double>[n=1:3], n), x, n % 2, y, n * 300000000), <v:double>[x=0:1; y=0:999999999]), wide)$$);
SELECT * FROM afl('multiply(wide, transpose(wide))');

-- Past the budget. An odd multiplier shuffles the numbers below 2^21.
SET scidb.work_mem = '16MB';
SELECT count, wrong_max FROM afl($$aggregate(apply(
  sort(apply(build(<v:int64>[i=0:2097151], i * 40503 % 2097152), s, string(v)), v, dimension: n),
  wrong, v <> n or s <> string(n)), count(*), max(wrong))$$);
SELECT count, wrong_max FROM afl($$aggregate(apply(
  redimension(apply(build(<v:int64>[i=0:2097151], i * 40503 % 2097152), x, v / 1024, y, v % 1024), <v:int64>[x=0:*; y=0:*]),
  wrong, v <> x * 1024 + y), count(*), max(wrong))$$);
SELECT count, wrong_max FROM afl($$aggregate(apply(
  equi_join(build(<k:int64>[i=0:2097151], 2097151 - i), build(<w:int64>[j=0:2097151], 2 * j), left_names: k, right_names: j),
  wrong, w <> 2 * k), count(*), max(wrong))$$);
SELECT count, wrong_max FROM afl($$aggregate(apply(
  rank(build(<v:int64>[i=0:2097151], i * 40503 % 2097152)), wrong, v_rank <> v + 1), count(*), max(wrong))$$);
RESET scidb.work_mem;

SET client_min_messages = warning;
DROP SCHEMA operators CASCADE;
