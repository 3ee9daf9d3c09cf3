
CREATE FUNCTION scidb.before_ddl() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_before_ddl';
COMMENT ON FUNCTION scidb.before_ddl IS 'Drops, renames, moves and re-owns a chunk table with its array';

CREATE FUNCTION scidb.after_ddl() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_after_ddl';
COMMENT ON FUNCTION scidb.after_ddl IS 'Keeps the grants of a chunk table equal to its array''s SELECT';

CREATE FUNCTION scidb.keep_columns() RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  lost record;
BEGIN
  -- A column can depend on nearly any kind of object, through its type or its collation. before_ddl guards ALTER.
  IF NOT starts_with(tg_tag, 'DROP ') THEN
    RETURN;
  END IF;
  FOR lost IN
    SELECT dropped.address_names[3] AS name, k.conrelid::regclass AS relation
    FROM pg_event_trigger_dropped_objects() dropped
    JOIN pg_constraint k ON k.conrelid = dropped.objid AND k.conname = 'scidb_chunks'
    WHERE dropped.object_type = 'foreign table column'
  LOOP
    RAISE dependent_objects_still_exist USING
      MESSAGE = format('cannot drop column "%s" of array %s', lost.name, lost.relation),
      HINT = 'Drop the array first.';
  END LOOP;
END $$;
COMMENT ON FUNCTION scidb.keep_columns IS 'Refuses a cascade that would take a column from an array';

-- ALTER VIEW and ALTER INDEX can rename a relation of any kind.
CREATE EVENT TRIGGER scidb_before_ddl ON ddl_command_start
  WHEN TAG IN ('ALTER FOREIGN TABLE', 'ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER INDEX',
               'CREATE FOREIGN TABLE', 'CREATE TABLE', 'DROP FOREIGN TABLE', 'GRANT', 'REVOKE')
  EXECUTE FUNCTION scidb.before_ddl();
CREATE EVENT TRIGGER scidb_after_ddl ON ddl_command_end
  WHEN TAG IN ('CREATE FOREIGN TABLE', 'CREATE TABLE', 'GRANT', 'REVOKE', 'DROP OWNED')
  EXECUTE FUNCTION scidb.after_ddl();
CREATE EVENT TRIGGER scidb_keep_columns ON sql_drop EXECUTE FUNCTION scidb.keep_columns();

ALTER EVENT TRIGGER scidb_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER scidb_after_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER scidb_keep_columns ENABLE ALWAYS;
