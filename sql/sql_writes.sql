\pset format unaligned
\set SHOW_CONTEXT never
SELECT afl('create array sw <v:double null, n:uint8> [x=0:9, y=0:*]');
INSERT INTO sw VALUES (0, 0, 1.5, 1), (0, 1, NULL, 2), (9, 1000000, 3, 3) RETURNING *;
COPY sw FROM STDIN (FORMAT csv);
1,0,4,4
1,1,5,5
\.
UPDATE sw SET v = n * 10 WHERE x = 0 RETURNING *;
UPDATE sw SET y = y + 1 WHERE x = 1;
DELETE FROM sw WHERE y > 1000 RETURNING *;
TABLE sw;

-- Each failure changes nothing.
\set VERBOSITY sqlstate
INSERT INTO sw VALUES (5, 5, 0, 0), (0, 0, 0, 0);
INSERT INTO sw VALUES (5, 5, 0, 0), (5, 5, 0, 0);
UPDATE sw SET x = 0, y = 0 WHERE n = 4;
INSERT INTO sw VALUES (10, 0, 0, 0);
INSERT INTO sw VALUES (NULL, 0, 0, 0);
UPDATE sw SET n = NULL;
UPDATE sw SET n = 256;
\set SHOW_CONTEXT errors
\set VERBOSITY default
COPY sw FROM STDIN (FORMAT csv);
2,0,0,0
2,1,0,
2,2,0,0
\.
\set SHOW_CONTEXT never
SELECT count(*), sum(n) FROM sw;

INSERT INTO sw VALUES (0, 0, 0, 0), (3, 3, 6, 6), (3, 3, 7, 7) ON CONFLICT DO NOTHING RETURNING *;
UPDATE sw SET n = n + 1 FROM (VALUES (3), (3)) AS twice(x) WHERE sw.x = twice.x RETURNING n;
WITH moved AS (DELETE FROM sw WHERE x = 3 RETURNING *) INSERT INTO sw SELECT 4, y, v, n FROM moved;
SELECT * FROM sw WHERE x > 1;

-- A version that SQL wrote is replaced by the next; one that AFL wrote stays.
SELECT count(*) FROM afl('versions(sw)');
SELECT afl('store(sw, sw)');
DELETE FROM sw WHERE x = 0;
DELETE FROM sw WHERE x = 1;
SELECT count(*) FROM afl('versions(sw)');

-- An AFTER trigger sees the statement's cells.
CREATE FUNCTION sw_count() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '% cells', (SELECT count(*) FROM sw);
  RETURN NULL;
END $$;
CREATE TRIGGER sw_count AFTER INSERT ON sw EXECUTE FUNCTION sw_count();
INSERT INTO sw SELECT 7, y, 0, 0 FROM generate_series(1, 3) AS y;
BEGIN;
TRUNCATE sw;
SELECT count(*) FROM sw;
ROLLBACK;
SELECT count(*) FROM sw;

-- A new label takes its sorted place.
SELECT afl('create array sw_labelled <v:int64> [site(string)=*]');
INSERT INTO sw_labelled VALUES ('b', 2), ('d', 4);
INSERT INTO sw_labelled VALUES ('c', 3), ('d', 0), ('a', 1) ON CONFLICT DO NOTHING;
UPDATE sw_labelled SET site = 'e' WHERE site = 'b';
TABLE sw_labelled;

-- A dataframe's rows may be equal.
SELECT afl('create array sw_frame <v:int64, s:string>');
INSERT INTO sw_frame VALUES (1, 'a'), (1, 'a'), (2, 'b');
UPDATE sw_frame SET s = 'c' WHERE v = 1;
DELETE FROM sw_frame WHERE v = 2 RETURNING *;
TABLE sw_frame;

DROP FOREIGN TABLE sw, sw_labelled, sw_frame;
DROP FUNCTION sw_count;
