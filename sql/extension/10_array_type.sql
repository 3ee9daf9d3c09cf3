
CREATE TYPE @extschema@.scidb_array;

CREATE FUNCTION scidb.array_in(cstring) RETURNS @extschema@.scidb_array
  LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_array_in';
COMMENT ON FUNCTION scidb.array_in IS 'text input of scidb_array';
CREATE FUNCTION scidb.array_out(@extschema@.scidb_array) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_array_out';
COMMENT ON FUNCTION scidb.array_out IS 'text output of scidb_array';
CREATE FUNCTION scidb.array_recv(internal) RETURNS @extschema@.scidb_array
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_array_recv';
COMMENT ON FUNCTION scidb.array_recv IS 'binary input of scidb_array';
CREATE FUNCTION scidb.array_send(@extschema@.scidb_array) RETURNS bytea
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_array_send';
COMMENT ON FUNCTION scidb.array_send IS 'binary output of scidb_array';

-- The chunks inside are compressed already.
CREATE TYPE @extschema@.scidb_array (
  INPUT = scidb.array_in, OUTPUT = scidb.array_out, RECEIVE = scidb.array_recv, SEND = scidb.array_send,
  STORAGE = external, ALIGNMENT = double
);
COMMENT ON TYPE @extschema@.scidb_array IS 'an N-dimensional array with its schema, as one value';

DO $script$
DECLARE
  element name;
BEGIN
  FOREACH element IN ARRAY ARRAY['bool', 'int2', 'int4', 'int8', 'float4', 'float8', 'numeric'] LOOP
    EXECUTE format($$
      CREATE FUNCTION scidb.from_sql_array(pg_catalog.%1$I[]) RETURNS @extschema@.scidb_array
        LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_array_from_sql';
      COMMENT ON FUNCTION scidb.from_sql_array(pg_catalog.%1$I[]) IS 'the elements as v over i0, i1, ... from 0';
      CREATE CAST (pg_catalog.%1$I[] AS @extschema@.scidb_array)
        WITH FUNCTION scidb.from_sql_array(pg_catalog.%1$I[]) AS IMPLICIT;

      CREATE FUNCTION scidb.%2$I(@extschema@.scidb_array) RETURNS pg_catalog.%1$I[]
        LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'scidb_array_to_sql';
      COMMENT ON FUNCTION scidb.%2$I IS 'the one attribute as a PostgreSQL array, with nulls for empty cells';
      CREATE CAST (@extschema@.scidb_array AS pg_catalog.%1$I[]) WITH FUNCTION scidb.%2$I AS ASSIGNMENT;
    $$, element, format('to_%s_array', element));
  END LOOP;
END
$script$;
