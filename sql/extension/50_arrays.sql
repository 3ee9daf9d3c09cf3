
CREATE FUNCTION scidb.attach(chunk_table regclass, name text DEFAULT '') RETURNS regclass
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'scidb_attach';
COMMENT ON FUNCTION scidb.attach IS 'Makes the array for a chunk table that has none, by default under its old name';

CREATE FUNCTION scidb.describe_array(
  relation regclass, OUT definition text, OUT version bigint, OUT versions bigint, OUT cells bigint
) LANGUAGE c STRICT STABLE AS 'MODULE_PATHNAME', 'scidb_describe_array';
COMMENT ON FUNCTION scidb.describe_array IS 'An array''s schema, newest version, count of versions and count of cells';

CREATE FUNCTION scidb.try_describe_array(
  relation regclass, OUT definition text, OUT version bigint, OUT versions bigint, OUT cells bigint
) LANGUAGE plpgsql STRICT STABLE AS $$
BEGIN
  SELECT * INTO definition, version, versions, cells FROM scidb.describe_array(relation);
EXCEPTION WHEN OTHERS THEN
  RETURN;
END $$;
COMMENT ON FUNCTION scidb.try_describe_array IS 'As describe_array, with nulls for an array that cannot be read';

CREATE VIEW scidb.arrays AS
SELECT n.nspname AS schema, c.relname AS name, pg_get_userbyid(c.relowner) AS owner,
       c.relpersistence = 't' AS temporary, facts.definition, facts.version, facts.versions, facts.cells,
       pg_total_relation_size(link.refobjid) AS bytes, c.oid::regclass AS relation, link.refobjid::regclass AS chunk_table
FROM pg_foreign_table t
JOIN pg_foreign_server s ON s.oid = t.ftserver
JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw AND w.fdwname = 'scidb'
JOIN pg_class c ON c.oid = t.ftrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN (pg_constraint k
           JOIN pg_depend link ON link.classid = 'pg_constraint'::regclass AND link.objid = k.oid
                              AND link.refclassid = 'pg_class'::regclass AND link.refobjid <> k.conrelid)
       ON k.conrelid = c.oid AND k.conname = 'scidb_chunks'
LEFT JOIN LATERAL scidb.try_describe_array(c.oid) facts ON true
WHERE NOT pg_is_other_temp_schema(n.oid) AND has_schema_privilege(n.oid, 'USAGE')
  AND (pg_has_role(c.relowner, 'USAGE') OR has_table_privilege(c.oid, 'DELETE')
       OR has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE'));
COMMENT ON VIEW scidb.arrays IS 'The arrays on which the current user has a privilege, with their sizes';
GRANT SELECT ON scidb.arrays TO PUBLIC;
