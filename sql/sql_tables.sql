-- Tables and queries as arrays.
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TYPE st_mood AS ENUM ('sad', 'fine', 'glad');
CREATE TABLE st (owner name, gone int, amount float8, price numeric, mood st_mood, span interval, tags text[]);
ALTER TABLE st DROP COLUMN gone;
INSERT INTO st VALUES ('regress_st', 1, 1.50, 'glad', '-1 day 2 hours', '{a,"b c",NULL}'),
                      ('other', 2, 'NaN', 'sad', NULL, '{}'), ('regress_st', 4, NULL, 'fine', '1 year', NULL);

SELECT * FROM afl('aggregate(st, sum(amount))');
SELECT * FROM afl($$redimension(sql('SELECT n AS i, n * n AS v FROM generate_series(3, 1, -1) n'), <v:int32 null>[i=1:3])$$);
SELECT count(*) FROM afl($$sql('SELECT 1 WHERE false')$$);

-- Any type comes back as itself, whatever the settings were, and PostgreSQL orders it.
SET intervalstyle = sql_standard;
SELECT afl('store(st, st_array)');
RESET intervalstyle;
SELECT count(*) AS equal_rows FROM (SELECT owner, amount, price, mood, span, tags FROM st_array INTERSECT TABLE st) AS s;
SELECT mood, pg_typeof(mood) FROM afl('sort(st, mood)');

\set VERBOSITY sqlstate
SELECT * FROM afl($$sql('DELETE FROM st RETURNING *')$$);
SELECT * FROM afl($$sql('WITH d AS (DELETE FROM st RETURNING *) TABLE d')$$);
SELECT * FROM afl($$sql('SELECT 1; SELECT 2')$$);
SELECT * FROM afl($$sql('SELECT ROW(1, 2)')$$);
SELECT * FROM afl($$sql('SELECT 1 / (amount - 2) FROM st')$$);
SELECT * FROM afl($$sql('SELECT * FROM st_missing')$$);

-- The rows that plain SQL would give, and no more
CREATE ROLE regress_st;
CREATE VIEW st_total AS SELECT * FROM afl('aggregate(st, sum(amount))');
GRANT SELECT ON st_total TO regress_st;
SET ROLE regress_st;
SELECT * FROM afl('aggregate(st, count(*))');
SELECT * FROM afl($$sql('SELECT amount FROM st')$$);
TABLE st_total;
RESET ROLE;
GRANT SELECT (amount) ON st TO regress_st;
ALTER TABLE st ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_rows ON st USING (owner = current_user);
SET ROLE regress_st;
SELECT * FROM afl('project(st, amount)');
SELECT * FROM afl($$sql('SELECT amount FROM st')$$);
TABLE st_total;
SELECT * FROM afl('project(st, price)');
RESET ROLE;

DROP VIEW st_total;
DROP TABLE st;
DROP FOREIGN TABLE st_array;
DROP TYPE st_mood;
DROP ROLE regress_st;
