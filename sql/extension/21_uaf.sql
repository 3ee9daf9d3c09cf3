
CALL scidb.declare_function('@extschema@.uaf_rows', 'statement text', 'params',
  'RETURNS SETOF record SUPPORT scidb.plan_call', 'scidb_uaf_rows',
  'the rows of a UAF statement, matched by position to a column list');
CALL scidb.declare_function('@extschema@.uaf_exec', 'statements text', 'params',
  'RETURNS void', 'scidb_uaf_exec', 'runs UAF statements separated by semicolons, and discards any rows');
CALL scidb.declare_function('scidb.uaf_rows_bound', 'statement text', 'relations',
  'RETURNS SETOF record STABLE SUPPORT scidb.plan_call', 'scidb_uaf_rows_bound',
  'what a call of uaf() is stored as: uaf_rows with the relation behind each name');
CALL scidb.declare_function('scidb.uaf_subquery', 'statement text', 'params',
  'RETURNS SETOF record SUPPORT scidb.plan_call', 'scidb_uaf_rows',
  'what a function inside the SQL of a UAF statement is run as');
DROP PROCEDURE scidb.declare_function;

CREATE FUNCTION scidb.art_layer(art regclass, layer int) RETURNS SETOF record
  LANGUAGE c STABLE STRICT SUPPORT scidb.plan_call AS 'MODULE_PATHNAME', 'scidb_art_layer';
COMMENT ON FUNCTION scidb.art_layer IS 'the rows of a layer of an analytic result table, by its number from 0';

CREATE FUNCTION @extschema@.td_isfinite(x float8) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN (abs(x) < 'Infinity')::int;
COMMENT ON FUNCTION @extschema@.td_isfinite IS '1 if the number is neither NaN nor infinite, else 0';
CREATE FUNCTION @extschema@.td_isinf(x float8) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN (abs(x) = 'Infinity')::int;
COMMENT ON FUNCTION @extschema@.td_isinf IS '1 if the number is infinite, else 0';
CREATE FUNCTION @extschema@.td_isnan(x float8) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN (x = 'NaN')::int;
COMMENT ON FUNCTION @extschema@.td_isnan IS '1 if the number is NaN, else 0';
