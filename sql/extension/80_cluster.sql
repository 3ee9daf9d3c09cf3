
CREATE FUNCTION scidb.add_server(server text) RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scidb_add_server';
COMMENT ON FUNCTION scidb.add_server IS 'Checks a server of postgres_fdw, and makes it ready to hold chunks';

CREATE FUNCTION scidb.spread(
  relation regclass, servers text[] DEFAULT NULL, copies integer DEFAULT NULL, method text DEFAULT 'hash',
  dimensions text[] DEFAULT NULL
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_spread';
COMMENT ON FUNCTION scidb.spread IS 'Puts an array on other servers, by hash of its chunks or as full copies';

CREATE FUNCTION scidb.rebalance(relation regclass DEFAULT NULL, servers text[] DEFAULT NULL) RETURNS bigint
  LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_rebalance';
COMMENT ON FUNCTION scidb.rebalance IS 'Gives new servers their share of spread arrays, and replaces lost copies';

CREATE FUNCTION scidb.drain(server text, relation regclass DEFAULT NULL) RETURNS bigint
  LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_drain';
COMMENT ON FUNCTION scidb.drain IS 'Moves the chunks of a server to the other servers of their arrays';

CREATE FUNCTION scidb.gather(relation regclass) RETURNS bigint LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scidb_gather';
COMMENT ON FUNCTION scidb.gather IS 'Brings a spread array back to this server';

CREATE FUNCTION scidb.collect_orphans() RETURNS TABLE (server text, chunks bigint, bytes bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_collect_orphans';
COMMENT ON FUNCTION scidb.collect_orphans IS 'Removes from the servers the chunks that no version and no reader needs';
REVOKE EXECUTE ON FUNCTION scidb.collect_orphans FROM PUBLIC;

CREATE FUNCTION scidb.hand_over(old_coordinator text, new_coordinator text) RETURNS bigint
  LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  handed bigint;
BEGIN
  UPDATE scidb_store.payloads SET locations = ARRAY[new_coordinator] WHERE locations = ARRAY[old_coordinator];
  GET DIAGNOSTICS handed = ROW_COUNT;
  RETURN handed;
END $$;
COMMENT ON FUNCTION scidb.hand_over IS 'On a server that holds chunks: lets a coordinator collect those of the one it replaced';

CREATE FUNCTION scidb.serve(request text) RETURNS text LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scidb_serve';
COMMENT ON FUNCTION scidb.serve IS 'What a coordinator calls on the servers that hold its chunks';

CREATE FUNCTION scidb.chunks_by_server(relation regclass) RETURNS TABLE (server text, chunks bigint, bytes bigint)
  LANGUAGE c STRICT STABLE ROWS 10 AS 'MODULE_PATHNAME', 'scidb_chunks_by_server';
COMMENT ON FUNCTION scidb.chunks_by_server IS 'What each server holds of one array, over all its versions';

CREATE FUNCTION scidb.describe_connection(server text, OUT online boolean, OUT bytes_sent bigint, OUT bytes_received bigint)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scidb_describe_connection';
COMMENT ON FUNCTION scidb.describe_connection IS 'Whether a server answers, and what this session has exchanged with it';

CREATE VIEW scidb.placements AS
SELECT a.relation, held.server, held.chunks, held.bytes
FROM (SELECT relation FROM scidb.arrays WHERE version IS NOT NULL OFFSET 0) a, scidb.chunks_by_server(a.relation) held;
COMMENT ON VIEW scidb.placements IS 'What each server holds of each array that the current user may see';
GRANT SELECT ON scidb.placements TO PUBLIC;

CREATE VIEW scidb.instances AS
SELECT s.name, s.instance_id, s.online, coalesce(held.arrays, 0) AS arrays, coalesce(held.chunks, 0) AS chunks,
       coalesce(held.bytes, 0) AS bytes
FROM (SELECT 'local' AS name, 0::bigint AS instance_id, true AS online
      UNION ALL
      SELECT srvname::text COLLATE "default", row_number() OVER (ORDER BY oid), (scidb.describe_connection(srvname)).online
      FROM pg_foreign_server WHERE starts_with(srvversion, 'scidb_pg ')) s
LEFT JOIN (SELECT server, count(*) AS arrays, sum(chunks)::bigint AS chunks, sum(bytes)::bigint AS bytes
           FROM scidb.placements GROUP BY server) held ON held.server = s.name
ORDER BY s.instance_id;
COMMENT ON VIEW scidb.instances IS 'This server and those that have joined, with what they hold';
GRANT SELECT ON scidb.instances TO PUBLIC;

CREATE FUNCTION scidb.keep_servers() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_keep_servers';
COMMENT ON FUNCTION scidb.keep_servers IS 'Refuses to drop or rename a server that holds cells';
CREATE EVENT TRIGGER scidb_keep_servers ON ddl_command_start WHEN TAG IN ('DROP SERVER', 'ALTER SERVER')
  EXECUTE FUNCTION scidb.keep_servers();
ALTER EVENT TRIGGER scidb_keep_servers ENABLE ALWAYS;

CREATE FUNCTION scidb.keep_servers_in_cascade() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_keep_servers_in_cascade';
COMMENT ON FUNCTION scidb.keep_servers_in_cascade IS 'Refuses a cascade that would take a server that holds cells';
CREATE EVENT TRIGGER scidb_keep_servers_in_cascade ON sql_drop WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED', 'DROP SCHEMA')
  EXECUTE FUNCTION scidb.keep_servers_in_cascade();
ALTER EVENT TRIGGER scidb_keep_servers_in_cascade ENABLE ALWAYS;
