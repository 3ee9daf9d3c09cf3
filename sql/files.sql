\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

-- The text format: chunks follow each other, unless they or their cells are placed.
SELECT afl_text($$build(<v:int64>[x=0:1,1,0, y=0:3,2,0], '[[1,2]];[[3]];{1,2}[[(),(8)]]', true)$$, 'dcsv');
SELECT afl_text($$build(<v:int64 null, s:string default 'none'>[i=-1:*], '[(7 a)*2,()*3,(?5),{90}(null,"b\\"")]', true)$$, 'dcsv');
SELECT afl_text($$build(<v:int64>[x=0:2,2,0, y=0:2,2,0], x * 3 + y)$$, format) FROM unnest('{text,sparse,store,csv+:l,tsv}'::text[]) format;
SELECT afl_text($$filter(build(<v:int64>[x=0:19,10,0], x), x % 10 = 3 or x = 14)$$);
SELECT afl_text($$build(<v:int64>[x=0:3,2,1], x)$$, format) FROM unnest('{text,store}'::text[]) format;

-- Only afl_text rounds.
SELECT afl_text('build(<v:double>[i=0:0], 1 / 3.0)', 'csv') || convert_from(afl_export('build(<v:double>[i=0:0], 1 / 3.0)', 'csv'), 'UTF8');
SELECT afl_text($$build(<v:double null>[i=0:0], null)$$, format) FROM unnest('{csv,tsv,csv:E,csv:?,tsv:n}'::text[]) format;

-- Binary templates.
SELECT afl_export($$build(<n:int64 null, s:string null>[i=0:1], '[(258,ab),(?3,null)]', true)$$, '(int16 null, skip(1), string null)');
SELECT afl_text($$input(<n:double null, s:string>[i=1:*], $1, -2, '(int16 null, skip, string(3))')$$, 'dcsv', '\xff0201010000007861620003000000000000787978'::bytea);
SELECT afl_text($$input(<n:int32>[i=0:*], $1, -2, '(int32)')$$, 'dcsv', '\x0100000002'::bytea);

-- Errors name the place.
SELECT afl_text($$input(<v:int8>[i=0:2], $1)$$, 'dcsv', convert_to(file, 'UTF8')) FROM (VALUES (E'[(1),\n(300)]')) t(file);
SELECT afl_text($$input(<v:int8>[i=0:2], $1)$$, 'dcsv', '[1,2,3,4]'::bytea);
SELECT afl_text($$input(<v:int8>[i=0:2], $1)$$, 'dcsv', '[(1),(2'::bytea);
SELECT afl_text($$input(<v:int8>[i=0:2], $1)$$, 'dcsv', '[1,null]'::bytea);
SELECT afl_text($$input(<v:int8>[i=0:2], $1)$$, 'dcsv', '[{1}(1),{1}(2)]'::bytea);
SELECT afl_text($$input(<v:int8>[i=0:2], $1, strict: false)$$, 'dcsv', '[{1}(1),{1}(2)]'::bytea);
SELECT afl_text($$input(<a:int8, b:int8 null>[i=0:*], $1, -2, 'csv:p', 2)$$, 'dcsv', E'1|x\ny|2\n3|4'::bytea);
SELECT afl_text($$input(<a:int8, b:int8 null>[i=0:*], $1, -2, 'csv:p', 1)$$, 'dcsv', E'1|x\ny|2\n3|4'::bytea);
SELECT afl_export('build(<v:double>[i=0:0], 1)', 'xlsx');

SELECT afl_text($$aio_input($1, 'num_attributes=2', header: 1, attribute_delimiter: ',')$$, 'dcsv', E'a,b\n1,2\n3\n4,5,6,7'::bytea);

-- The text form of a value keeps labels and properties.
SELECT $$<t:float null> [site(string)=2,2,0, day=0:*,10,0]
  labels(0,0,'Oslo','Rome') property(attribute,0,'units','K') [[1.5,null],[{1,7}(21)]]$$::scidb_array::text::scidb_array;
