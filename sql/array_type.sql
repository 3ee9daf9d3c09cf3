\pset format unaligned
\set SHOW_CONTEXT never
CREATE TABLE scenes (id int, image scidb_array);
INSERT INTO scenes VALUES (1, ARRAY[[1, 2, 3, 4], [5, 6, 7, 8]]::float8[]), (2, NULL);

SELECT id, c.* FROM scenes, scidb.cells(scidb.regrid(image, 2, 2, 'avg(v)')) AS c(y bigint, x bigint, v float8);
SELECT id, scidb.window(image, 0, 0, 1, 0, 'sum(v)')::float8[] FROM scenes;
SELECT scidb.project(scidb.apply(image, 'w', 'v * i0'), 'w')::int[] FROM scenes WHERE id = 1;
SELECT scidb.project(scidb.apply(scidb.join(image, image), 'w', 'v + v_2'), 'w')::int[] FROM scenes WHERE id = 1;
SELECT scidb.between(image, 1, NULL, 1, 1)::int[] FROM scenes WHERE id = 1;
SELECT scidb.transpose(image)::int[] FROM scenes WHERE id = 1;
SELECT max(v) FROM scenes, scidb.cells(image) AS c(y bigint, x bigint, v float8) WHERE x < 2;
SELECT scidb.regrid(image, 2, 2, 'avg(w)') FROM scenes;

-- Casts
SELECT given, given::scidb_array::int[] AS back
FROM (VALUES ('{1,NULL,3}'::int[]), ('{}'), ('[5:6]={1,2}'), ('{{{1}},{{2}}}')) AS t(given);
SELECT '{0.1,NaN,-Infinity}'::float8[]::scidb_array::float8[], '{1.5,2.5}'::numeric[]::scidb_array::real[];
SELECT '{1.5,2.5,-0.6}'::float8[]::scidb_array::int[] = '{1.5,2.5,-0.6}'::float8[]::int[] AS rounds_as_sql;
SELECT afl_array('filter(build(<v:int64>[i=1:4], i), v % 2 = 0)')::bigint[];
SELECT afl_array('redimension(apply(build(<v:int64>[i=0:0], 5), j, 2), <v:int64>[j=0:*])')::bigint[];
SELECT '{70000}'::int[]::scidb_array::smallint[];
SELECT afl_array('apply(build(<v:int64>[i=0:1], i), w, v)')::bigint[];
SELECT afl_array('redimension(apply(build(<v:int64>[i=0:0], 5), j, 2), <v:int64>[j=0:9999999999])')::bigint[];

-- Text and binary forms lose nothing.
SELECT '{{1,2},{3,NULL}}'::int[]::scidb_array;
SET extra_float_digits = 0;
SELECT ARRAY[0.1::float8 + 0.2]::scidb_array::text::scidb_array::float8[] = ARRAY[0.1::float8 + 0.2] AS is_exact;
SELECT image::text::scidb_array::text = image::text AS same_text FROM scenes WHERE id = 1;
\set VERBOSITY sqlstate
SELECT '<v:double>[i=0:1] [(1),(2),(3)]'::scidb_array;
SELECT 'no schema'::scidb_array;

DROP TABLE scenes;
