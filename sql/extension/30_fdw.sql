
CREATE FUNCTION scidb.fdw_handler() RETURNS fdw_handler LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scidb_fdw_handler';
COMMENT ON FUNCTION scidb.fdw_handler IS 'handler of the foreign-data wrapper scidb';

CREATE FOREIGN DATA WRAPPER scidb HANDLER scidb.fdw_handler;
COMMENT ON FOREIGN DATA WRAPPER scidb IS 'shows the cells of named arrays as rows';

CREATE SERVER scidb FOREIGN DATA WRAPPER scidb;
COMMENT ON SERVER scidb IS 'the named arrays of this database';
GRANT USAGE ON FOREIGN SERVER scidb TO PUBLIC;
