\echo Use "CREATE EXTENSION scidb_pg" to load this file. \quit

CREATE SCHEMA scidb;
GRANT USAGE ON SCHEMA scidb TO PUBLIC;
