\echo Use "CREATE EXTENSION scidb_pg" to load this file. \quit

-- Whoever may create objects in the extension's schema must not get a function or an operator into this script.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA scidb;
GRANT USAGE ON SCHEMA scidb TO PUBLIC;
