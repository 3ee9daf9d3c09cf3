
-- Loads the library while a query is planned, so that a call in FROM can become a scan that streams.
CREATE FUNCTION scidb.plan_call(internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'scidb_plan_call';
COMMENT ON FUNCTION scidb.plan_call IS 'planner support for the functions that return cells';

-- src/pg/typed_columns.cpp explains afl_result, and the type of each language's argument.
CREATE TYPE @extschema@.afl_result AS ();
COMMENT ON TYPE @extschema@.afl_result IS 'stands for the columns of afl() or uaf() while a query is parsed';

DO $script$
DECLARE
  language text;
BEGIN
  FOREACH language IN ARRAY ARRAY['afl', 'uaf'] LOOP
    EXECUTE format($$
      CREATE TYPE %1$s_query;
      CREATE FUNCTION %1$s_query_in(cstring) RETURNS %1$s_query
        LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'scidb_%2$s_query_in';
      COMMENT ON FUNCTION %1$s_query_in IS 'text input of %2$s_query';
      CREATE FUNCTION %1$s_query_out(%1$s_query) RETURNS cstring
        LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'textout';
      COMMENT ON FUNCTION %1$s_query_out IS 'text output of %2$s_query';
      CREATE FUNCTION %1$s_query_recv(internal) RETURNS %1$s_query
        LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'textrecv';
      COMMENT ON FUNCTION %1$s_query_recv IS 'binary input of %2$s_query';
      CREATE FUNCTION %1$s_query_send(%1$s_query) RETURNS bytea
        LANGUAGE internal STABLE STRICT PARALLEL SAFE AS 'textsend';
      COMMENT ON FUNCTION %1$s_query_send IS 'binary output of %2$s_query';
      CREATE TYPE %1$s_query (
        INPUT = %1$s_query_in, OUTPUT = %1$s_query_out, RECEIVE = %1$s_query_recv, SEND = %1$s_query_send, LIKE = text
      );
      COMMENT ON TYPE %1$s_query IS 'the argument of %2$s()';
      CREATE CAST (text AS %1$s_query) WITHOUT FUNCTION AS IMPLICIT;
      CREATE CAST (varchar AS %1$s_query) WITHOUT FUNCTION AS IMPLICIT;

      CREATE FUNCTION %1$s(statement %1$s_query) RETURNS SETOF @extschema@.afl_result
        LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'scidb_%2$s';
      COMMENT ON FUNCTION %1$s IS 'runs one %3$s statement; a literal query gives its rows with typed columns';
    $$, '@extschema@.' || language, language, upper(language));
  END LOOP;
END
$script$;

-- Each function is declared with and without further arguments, because VARIADIC needs at least one.
CREATE PROCEDURE scidb.declare_function(name text, parameters text, more text, definition text, symbol text, remark text)
LANGUAGE plpgsql AS $script$
BEGIN
  EXECUTE format($$
    CREATE FUNCTION %1$s(%2$s) %4$s LANGUAGE c AS 'MODULE_PATHNAME', %5$L;
    COMMENT ON FUNCTION %1$s(%7$s) IS %6$L;
    CREATE FUNCTION %1$s(%7$s, VARIADIC %3$I "any") %4$s LANGUAGE c AS 'MODULE_PATHNAME', %5$L;
    COMMENT ON FUNCTION %1$s(%7$s, VARIADIC "any") IS %6$L;
  $$, name, parameters, more, definition, symbol, remark, split_part(parameters, ' DEFAULT ', 1));
END
$script$;

CALL scidb.declare_function('@extschema@.afl_rows', 'statement text', 'params',
  'RETURNS SETOF record SUPPORT scidb.plan_call', 'scidb_afl_rows',
  'the cells of an AFL statement, matched by position to a column list');
CALL scidb.declare_function('scidb.afl_rows_bound', 'statement text, dialect text', 'relations',
  'RETURNS SETOF record STABLE SUPPORT scidb.plan_call', 'scidb_afl_rows_bound',
  'what a call of afl() is stored as: afl_rows with its dialect, and the relation behind each name');
CALL scidb.declare_function('@extschema@.afl_exec', 'statements text', 'params',
  'RETURNS void', 'scidb_afl_exec', 'runs AFL statements separated by semicolons, and discards any cells');
CALL scidb.declare_function('@extschema@.afl_array', 'statement text', 'params',
  'RETURNS @extschema@.scidb_array', 'scidb_afl_array', 'the result of an AFL statement as one value');
CALL scidb.declare_function('@extschema@.afl_text', 'statement text, format text DEFAULT ''text''', 'params',
  'RETURNS text', 'scidb_afl_text', 'the result of an AFL statement as iquery prints it');
CALL scidb.declare_function('@extschema@.afl_export', 'statement text, format text', 'params',
  'RETURNS bytea', 'scidb_afl_export', 'the result of an AFL statement as a file');

CREATE FUNCTION scidb.quote_name(name text) RETURNS text
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_quote_name';
COMMENT ON FUNCTION scidb.quote_name IS 'a name as AFL reads it, in double quotes if it needs them';

CREATE FUNCTION scidb.plan_operator(internal) RETURNS internal
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'scidb_plan_operator';
COMMENT ON FUNCTION scidb.plan_operator IS 'planner support that makes one plan of nested operators';

-- Not strict: the planner may give it the arguments of the operator inside it.
CREATE FUNCTION scidb.cells(value @extschema@.scidb_array) RETURNS SETOF record
  LANGUAGE c STABLE PARALLEL SAFE SUPPORT scidb.plan_operator AS 'MODULE_PATHNAME', 'scidb_cells';
COMMENT ON FUNCTION scidb.cells IS 'the cells of a value, matched by position to a column list';

CREATE FUNCTION scidb.value_operators(OUT name text, OUT inputs int, OUT signature text, OUT summary text)
  RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_value_operators';

DO $script$
DECLARE
  operator record;
  remark text;
BEGIN
  FOR operator IN SELECT * FROM scidb.value_operators() LOOP
    remark := format('%s: %s', operator.signature, operator.summary);
    CALL scidb.declare_function(format('scidb.%I', operator.name),
      array_to_string(array_fill('@extschema@.scidb_array'::text, ARRAY[operator.inputs]), ', '), 'arguments',
      'RETURNS @extschema@.scidb_array STABLE PARALLEL SAFE COST 1000 SUPPORT scidb.plan_operator',
      'scidb_operator_value', remark);
    CONTINUE WHEN operator.name NOT IN ('regrid', 'window', 'cross_join');
    CALL scidb.declare_function(format('@extschema@.afl_%s', operator.name),
      array_to_string(array_fill('text'::text, ARRAY[operator.inputs]), ', '), 'arguments',
      'RETURNS SETOF record STABLE SUPPORT scidb.plan_call', 'scidb_operator_rows', remark);
  END LOOP;
END
$script$;

DROP FUNCTION scidb.value_operators;
