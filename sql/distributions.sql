\pset format unaligned
\pset footer off
\set VERBOSITY terse
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- m has two nulls, x two NaNs, and w one of each.
CREATE TABLE ten (i int, m int, x float8, w float8, f real, big bigint, s text, day date);
INSERT INTO ten VALUES
  (0, 0, 0.5, 1, 0.1, 9007199254740992, 'Abc', '2024-01-01'),
  (1, 1, 1.5, 2, 0.1, 9007199254740993, 'abc', '2024-01-01'),
  (2, 2, 'NaN', 3, 0.2, 9007199254740993, 'a_c', '2024-01-02'),
  (3, 3, 3.5, 4, 0.2, 9007199254740994, 'red fox', '2024-01-31'),
  (4, 4, 4.5, NULL, 0.3, 9007199254740995, 'foxes, red', '2024-02-01'),
  (5, 5, 5.5, 6, 0.3, 9007199254740995, 'it''s', '2024-02-29'),
  (6, 6, 'NaN', 7, 0.4, 9007199254740996, 'Abc', '2024-03-01'),
  (7, 7, 7.5, 8, 0.4, -9223372036854775808, 'Abc', '2024-03-01'),
  (8, NULL, 8.5, 'NaN', 0.5, 9223372036854775807, NULL, NULL),
  (9, NULL, 9.5, 10, 0.5, 0, '', 'infinity');
SELECT afl_exec('store(ten, ten_plain); store(ten, ten_indexed)');
SELECT count(scidb.create_index('ten_indexed', col)) FROM unnest('{i, m, x, w, f, big, s, day}'::text[]) col;

-- Runs a call on the table and on both arrays, and shows the answer once if they agree.
CREATE FUNCTION on_all(columns text, call text) RETURNS SETOF text LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
  answers text[];
  answer text;
BEGIN
  FOREACH answer IN ARRAY '{ten, ten_plain, ten_indexed}'::text[] LOOP
    EXECUTE format('SELECT string_agg(concat_ws('':'', %s), '' '') FROM scidb.%s answer', columns,
                   replace(call, '$', quote_literal(answer))) INTO answer;
    answers := answers || coalesce(answer, 'no rows');
  END LOOP;
  RETURN QUERY SELECT DISTINCT unnest(answers);
END $$;

-- The edge cases. Nothing is shown for those that give what was worked out by hand.
SELECT rule, got FROM (VALUES
  ('a null is skipped', 'count', $$distribution($, 'm', NULL, '{4}')$$, '4 4'),
  ('a null weight is skipped', 'count, weight', $$histogram($, scidb.given_bins('i', '{4}'), 'i < 8', 'w')$$, '4:10 3:21'),
  ('a null in a conditional cumulative', 'bound, count', $$cumulative_distribution($, 'm', 'i > 5')$$, '6:0 7:1 8:2'),
  ('NaN with given bounds', 'count', $$distribution($, 'x', NULL, '{2, 6}')$$, '2 3 3'),
  ('NaN with regular bins', 'count', $$histogram($, scidb.regular_bins('x', 0, 9.5, 5))$$, '4 4'),
  ('a NaN weight', 'weight', $$histogram($, scidb.given_bins('i', '{4}'), NULL, 'w')$$, '10 NaN'),
  ('NaN in a range', 'actual_min, actual_max, nans', $$column_info($, 'x')$$, '0.5:9.5:2'),
  ('no rows, given bins', 'count', $$distribution($, 'i', 'i > 50', '{1, 2}')$$, '0 0 0'),
  ('no rows, regular bins', 'count', $$histogram($, scidb.regular_bins('i', 0, 1, 1), 'i > 50')$$, '0 0'),
  ('no rows, automatic bins', 'count', $$distribution($, 'i', 'i > 50')$$, 'no rows'),
  ('no rows, cumulative', 'count', $$cumulative_distribution($, 'x', 'i > 50')$$, 'no rows'),
  ('no rows, joint', 'count', $$joint_distribution($, 'i', 'x', 'i > 50')$$, 'no rows'),
  ('bounds without a condition', 'bin, lower, upper, count', $$distribution($, 'i', '*', '{3, 7}')$$,
   '0:-Infinity:3:3 1:3:7:4 2:7:Infinity:3'),
  ('empty bounds are automatic', 'count', $$distribution($, 'i', 'i < 2', '{}')$$, '0 1 1 0'),
  ('a fractional bound on integers', 'count', $$distribution($, 'i', NULL, '{2.5}')$$, '3 7'),
  ('a float is widened', 'count', $$distribution($, 'f', NULL, '{0.1, 0.100000002}')$$, '0 2 8'),
  ('64-bit integers', 'count', $$distribution($, 'big', NULL, '{9007199254740994, 9007199254740996, 9223372036854775808}')$$,
   '5 3 2 0'),
  ('64-bit bounds', 'count', $$histogram($, scidb.exact_bins('big', ARRAY[9007199254740993, 9007199254740994]))$$, '3 2 5'),
  ('64-bit categories', 'label, count', $$histogram($, scidb.category_bins('big'), 'i < 3')$$,
   '9007199254740992:1 9007199254740993:2'),
  ('a category column', 'count', $$distribution($, 's', 'i < 3 or 5 < i < 9')$$, '3 1 1'),
  ('its labels', 'label, count', $$histogram($, scidb.given_bins('s'), 'i < 3 or 5 < i < 9')$$, 'Abc:3 a_c:1 abc:1'),
  ('text bounds', 'count', $$histogram($, scidb.exact_bins('s', ARRAY['a', 'g']))$$, '4 3 2'),
  ('one distinct value', 'lower, count', $$distribution($, 'x', 'i = 3')$$, '-Infinity:0 3.5:1 4.5:0'),
  ('cumulative of integers', 'bound, count', $$cumulative_distribution($, 'm')$$, '0:0 1:1 2:2 3:3 4:4 5:5 6:6 7:7 8:8'),
  ('cumulative of doubles', 'bound, count', $$cumulative_distribution($, 'x')$$,
   '0.5:0 1.5:1 3.5:2 4.5:3 5.5:4 7.5:5 8.5:6 9.5:7 10.5:8'),
  ('thinned', 'bound, count', $$cumulative_distribution($, 'i', NULL, 4)$$, '0:0 3:3 6:6 10:10'),
  ('equal weight, conditional', 'count', $$distribution($, 'x', 'x > 1 and x < 9', bins => 3)$$, '0 2 2 2 0'),
  ('equal weight, few bins', 'lower, count', $$distribution($, 'i', bins => 2)$$, '-Infinity:0 0:5 5:5 10:0'),
  ('the end of regular bins', 'lower, count', $$histogram($, scidb.regular_bins('i', 0, 8, 2))$$, '0:2 2:2 4:2 6:2 8:1'),
  ('dates', 'label, count', $$histogram($, scidb.exact_bins('day', ARRAY[date '2024-02-01']))$$,
   '< 2024-02-01:4 >= 2024-02-01:5'),
  ('dates as seconds', 'count', $$distribution($, 'day', NULL, '{1704067201, 1e300}')$$, '2 6 1'),
  ('joint', 'bin1, bin2, count', $$joint_distribution($, 'i', 'x', NULL, '{5}', '{2, 8}')$$,
   '0:0:2 0:1:2 0:2:0 1:0:0 1:1:2 1:2:2'),
  ('three columns', 'count', $$histogram($, scidb.given_bins('i', '{5}'), scidb.given_bins('m', '{7}'),
                                         scidb.regular_bins('f', 0, 0.45, 0.25))$$, '4 1 0 0 0 2 0 1')
) cases (rule, columns, call, wanted), on_all(columns, call) got WHERE got <> wanted;

-- The condition language, likewise.
SELECT condition, got FROM (VALUES
  ('', 10), ('I > 7', 2), ('i == 3 OR i <> 3 AND i != 4', 9), ('i < 2 || i > 8', 3), ('i < 5 xor i < 3', 2),
  ('i < 2 or i < 5 xor i < 9', 6), ('i < 5 xor i < 9 and i > 6', 7), ('i < 5 && i > 1', 3), ('i < 5 minus i = 1', 4),
  ('i < 5 andnot i = 1 &! i = 2 &~ i = 3', 2), ('not i < 3', 7), ('!(i < 3) and ~(i > 4)', 2), ('2 < i <= 5', 3),
  ('5 >= i > 2', 3), ('i between 2 and 4', 3), ('i not between 2 and 4', 7), ('(i + 1) * 2 > 17', 2),
  ('i in (1, 3)', 2), ('i in (1 2 3; 4; 5.5)', 4), ('i in (-1, 2)', 1), ('m not in (1 2 3 4 5)', 3),
  ('x in (0.5, 1, 2, 3, 9.5)', 2), ('s in (Abc, "abc", ''a'', b, c)', 4), ('m not null', 8), ('not (m not null)', 2),
  ('m is null', 2), ('x is not null', 10), ('m', 7), ('not m', 1), ('m < 3 or i >= 8', 5), ('not (m < 3)', 5),
  ('s = Abc', 3), ('s = "abc"', 1), ('s = ''it\''s''', 1), ('s > "a"', 5), ('`s` = ""', 1), ('s like "a_c"', 2),
  ('s like "a\_c"', 1), ('s like "*fox%"', 2), ('s not like "?bc"', 5), ('s like A%', 3), ('s contains fox', 1),
  ('s contains (red, foxes)', 1), ('exists i', 10), ('exists(nothing)', 0), ('any(m) = 3', 1), ('any(w) in (1, 2)', 2),
  ('big = 9007199254740993L', 2), ('big != 0x20000000000001', 8), ('big > 9007199254740993', 5),
  ('big in (9007199254740993ULL, 9223372036854775807LL, -9223372036854775808, 1, 2)', 4),
  ('big < 18446744073709551615UL', 10), ('i / 2 = 1.5', 1), ('i % 4 = 1', 3), ('i & 3 = 2', 2), ('i | 1 & 3 = 5', 2),
  ('-i^2 = 4', 1), ('2 ** 3 ^ 0 = i', 1), ('1 - i * 2 < -14', 2), ('i / 0 > 1e300', 9), ('log(i) < -1e300', 1),
  ('sqrt(i - 5) >= 0', 5), ('i % 0 = 0', 0), ('x < 5', 4), ('x != 0.5', 9), ('not (x < 5)', 6), ('f = 0.1', 0),
  ('f = 0.5', 2), ('2 < log(i) < 2.1', 1), ('log10(i + 1) = 1', 1), ('ceil(x) = 4 or floor(x) = 4', 2),
  ('round(x) = 1 and trunc(-x) = 0', 1), ('round(x / 3, 1) = 1.2', 1), ('round2(x, -1) = 10', 4),
  ('trunc(x / 3, 1) = 1.1', 1), ('frexp(i) = 0.75', 2), ('modf(x) = 0.5', 8), ('ldexp(i, 2) = 12', 1),
  ('fabs(-i) + abs(i) = 4', 1), ('fmod(i, 5) = 0', 2), ('pow(i, 2) = power(3, 2)', 1), ('atan2(i, 0) > 1', 9),
  ('sin(i) + tan(i) + asin(i) + atan(i) + sinh(i) + tanh(i) = 0', 1), ('cos(i) * cosh(i) * exp(i) = 1', 1),
  ('acos(i) = 0', 1), ('is_zero(i) + is_nonzero(m) = 1', 8), ('is_eql(i, 3) + is_gte(i, 3) + is_lte(i, 3) = 3', 1),
  ('"2024-01-31" <= day < "2024-03-01"', 3), ('day > "2024-01-01 00:00:01"', 7), ('day = 1704067200', 2),
  ('from_unixtime_gmt(day, "%m") = 1', 4), ('from_unixtime_local(day, "%b") = "Feb"', 2),
  ('day = to_unixtime_gmt("2/1/2024", "%d/%m/%Y")', 1), ('day = iso_to_unixtime_gmt(20240102000000)', 1),
  ('day < iso_to_unixtime_local("20240131T000001")', 4), ('s = "x''; DROP TABLE ten; --"', 0)
) cases (condition, wanted), on_all('answer', format('count_where($, %L)', condition)) got WHERE got <> wanted::text;

-- Local times follow the session, also where the clocks change.
SET timezone = 'America/New_York';
CREATE VIEW hours AS SELECT at FROM generate_series(timestamptz '2024-03-10 00:00', '2024-03-10 06:00', '1 hour') at;
SELECT scidb.count_where('hours', 'at < "2024-03-10 04:00"') AS three,
       scidb.count_where('hours', 'at < "2024-03-10 06:00Z"') AS one,
       scidb.count_where('hours', 'from_unixtime_local(at, "%H") = 2') AS none,
       scidb.count_where('hours', 'at >= to_unixtime_local("2024-03-10 05", "%F %H")') AS two;
SELECT label, count FROM scidb.histogram('hours', scidb.equal_width_bins('at', 3));
SET timezone = 'UTC';

-- Skipped NaNs are reported.
SELECT sum(count) FROM scidb.distribution('ten', 'x');
SELECT sum(count) FROM scidb.distribution('ten_indexed', 'x', NULL, '{1}');
SELECT sum(count) FROM scidb.joint_distribution('ten_plain', 'x', 'w');

-- Errors name their cause.
SELECT scidb.count_where('ten', 'i < ');
SELECT scidb.count_where('ten', '3 < i > 5');
SELECT scidb.count_where('ten', '1 < i < 5 < 7');
SELECT scidb.count_where('ten', 'i = 1; SELECT 1');
SELECT scidb.count_where('ten', 's = "open');
SELECT scidb.count_where('ten', 'j > 1');
SELECT scidb.count_where('ten', 'i = j');
SELECT scidb.count_where('ten', 's + 1 > 2');
SELECT scidb.count_where('ten', 'sqr(i) > 1');
SELECT scidb.count_where('ten', 'day > "soon"');
SELECT scidb.count_where('ten', repeat('(', 100000));
SELECT scidb.count_where('ten', repeat('i + ', 100000) || '1');
SELECT scidb.distribution('ten', 'j');
SELECT scidb.column_info('ten', 'j');
SELECT scidb.distribution('ten', 'i', NULL, '{1, 3, 2}');
SELECT scidb.joint_distribution('ten', 'i', 'x', NULL, '{1}', '{2, 2}');
SELECT scidb.distribution('ten', 'i', NULL, '{1, NULL}');
SELECT scidb.distribution('ten', 'i', NULL, '{NaN}');
SELECT scidb.distribution('ten', 's', NULL, '{1}');
SELECT scidb.distribution('ten', 'i', bins => 2000000000);
SELECT scidb.distribution('ten', 'i', bins => -1);
SELECT scidb.cumulative_distribution('ten', 'i', NULL, 3);
SELECT scidb.histogram('ten', scidb.regular_bins('i', 0, 1, 0));
SELECT scidb.histogram('ten', scidb.regular_bins('i', 0, 1, -1));
SELECT scidb.histogram('ten', scidb.regular_bins('i', 1, 1, 1));
SELECT scidb.histogram('ten', scidb.regular_bins('i', 0, 1, 1e-12));
SELECT scidb.histogram('ten', b, b, b) FROM scidb.regular_bins('i', 1, 1000, 1) b;
SELECT scidb.create_index('ten', 'i');
SELECT scidb.drop_index('ten_plain', 'i');
SELECT scidb.drop_index('ten_indexed', 'i');
SELECT name FROM scidb.column_info('ten_indexed') WHERE index_bytes IS NULL;

-- Dimensions and labels are columns, and a partitioned table is a source.
SELECT afl_exec('store(relabel(build(<v:double>[y=0:3, x=0:2], y * x), y, y * 2.5), grid)');
SELECT label, count, weight FROM scidb.histogram('grid', scidb.category_bins('y'), 'x > 0 and y > 1', 'v');
CREATE TABLE parted (k int, code char(4)) PARTITION BY RANGE (k);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (5);
CREATE TABLE parted_high PARTITION OF parted DEFAULT;
SELECT actual_min IS NULL AS no_range, rows FROM scidb.column_info('parted', 'k');
INSERT INTO parted SELECT i, 'c' || i % 2 FROM ten;
SELECT * FROM scidb.distribution('parted', 'k', 'code = c1', '{4}');

-- Descriptions, tags and expected ranges outlast a new comment and a rename.
SELECT scidb.set_expected_range('parted', 'K', 0, 'Infinity'), scidb.set_tags('parted', '{"unit": "m"}', 'k'),
       scidb.set_tags('parted', '{"run": 7}');
COMMENT ON COLUMN parted.k IS E'two\nlines';
COMMENT ON TABLE parted IS 'in parts';
ALTER TABLE parted RENAME k TO depth;
SELECT name, type, description, expected_min, expected_max, actual_min, actual_max, tags FROM scidb.column_info('parted');
SELECT name, kind, description, tags FROM scidb.data_sets WHERE name ~ '^(parted$|grid|hours)' ORDER BY 1;
SELECT scidb.set_expected_range('parted', 'depth', 2, 1);
SELECT scidb.set_tags('parted', NULL);
SELECT obj_description('parted'::regclass);

-- The caller's rights.
CREATE ROLE regress_counter;
GRANT SELECT (i, m) ON ten, ten_indexed TO regress_counter;
ALTER TABLE ten ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON ten USING (i < 3);
CREATE VIEW ten_high AS SELECT x FROM ten_indexed WHERE i > 7;
GRANT SELECT ON ten_high TO regress_counter;
SET ROLE regress_counter;
SELECT scidb.count_where('ten', 'm > 0') AS two, scidb.count_where('ten_indexed', 'm > 0') AS seven,
       scidb.count_where('ten_high', 'x > 9') AS one;
SELECT name, actual_max FROM scidb.column_info('ten');
SELECT DISTINCT name FROM scidb.cumulative_distributions('ten_indexed') ORDER BY 1;
SELECT scidb.count_where('ten', 'x > 0');
SELECT scidb.cumulative_distribution('ten_indexed', 'x');
SELECT scidb.histogram('ten_indexed', scidb.given_bins('m'), NULL, 'w');
SELECT scidb.count_where('ten_plain', NULL);
SELECT scidb.create_index('ten_indexed', 'i');
RESET ROLE;

-- Looking at one.
SELECT * FROM scidb.histogram_bars('ten', scidb.given_bins('i', '{0, 1, 4}'), width => 6);
SELECT substr(scidb.histogram_picture('ten', 'i'), 2, 3) = 'PNG' AS png,
       substr(scidb.histogram_picture('ten', 'i', 'i > 50'), 2, 3) = 'PNG' AS empty,
       position('<svg' IN scidb.histogram_picture('ten', scidb.given_bins('day'), scidb.category_bins('s'),
                                                  format => 'svg')) > 0 AS svg;

SET client_min_messages = warning;
DROP VIEW hours, ten_high;
DROP TABLE ten, parted;
DROP FOREIGN TABLE ten_plain, ten_indexed, grid;
DROP FUNCTION on_all;
DROP ROLE regress_counter;
