
CREATE FUNCTION scidb.split_comment(comment text, OUT description text, OUT notes jsonb)
  LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  parts text[] := regexp_match(comment, '^(?:(.*)\n)?\[scidb\] (\{[^\n]*)$');
BEGIN
  description := comment;
  notes := '{}';
  IF parts IS NULL THEN
    RETURN;
  END IF;
  BEGIN
    PERFORM (parts[2]::jsonb ->> 'expected_min')::float8, (parts[2]::jsonb ->> 'expected_max')::float8;
    notes := parts[2];
    description := parts[1];
  EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    RETURN;
  END;
END $$;
COMMENT ON FUNCTION scidb.split_comment IS 'A comment''s description, and the tags and expected range of its last line';

CREATE FUNCTION scidb.keep_notes() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_keep_notes';
COMMENT ON FUNCTION scidb.keep_notes IS 'Lets tags and expected ranges outlast a new comment';
CREATE EVENT TRIGGER scidb_keep_notes ON ddl_command_start WHEN TAG IN ('COMMENT') EXECUTE FUNCTION scidb.keep_notes();

CREATE FUNCTION scidb.set_notes(source regclass, col text, changes jsonb) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  target text;
  place integer := 0;
  present record;
BEGIN
  SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END
         || ' ' || source INTO target FROM pg_class WHERE oid = source;
  IF target IS NULL THEN
    RAISE undefined_table USING MESSAGE = format('relation %s does not exist', coalesce(source::text, 'NULL'));
  END IF;
  IF col IS NOT NULL THEN
    SELECT attnum, format('COLUMN %s.%I', source, attname) INTO place, target FROM pg_attribute
    WHERE attrelid = source AND attnum > 0 AND NOT attisdropped AND lower(attname) = lower(col)
    ORDER BY attname = col DESC LIMIT 1;
    IF NOT FOUND THEN
      RAISE undefined_column USING MESSAGE = format('column "%s" does not exist in "%s"', col, source);
    END IF;
  END IF;
  SELECT * INTO present FROM scidb.split_comment(col_description(source, place));
  EXECUTE format('COMMENT ON %s IS %L', target,
                 concat_ws(E'\n', present.description, '[scidb] ' || jsonb_strip_nulls(present.notes || changes)::text));
END $$;
COMMENT ON FUNCTION scidb.set_notes IS 'Changes the last line of a comment, for set_tags and set_expected_range';

CREATE FUNCTION scidb.set_tags(source regclass, tags jsonb, col text DEFAULT NULL) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF jsonb_typeof(tags) <> 'object' THEN
    RAISE invalid_parameter_value USING MESSAGE = format('tags must be a JSON object, not %s', tags);
  END IF;
  PERFORM scidb.set_notes(source, col, jsonb_build_object('tags', nullif(tags, '{}')));
END $$;
COMMENT ON FUNCTION scidb.set_tags IS 'Replaces the names and values that tag a data set, or one of its columns';

CREATE FUNCTION scidb.set_expected_range(source regclass, col text, expected_min float8, expected_max float8)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
BEGIN
  IF col IS NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = 'the name of a column cannot be null';
  END IF;
  IF expected_min > expected_max OR 'NaN' IN (expected_min, expected_max) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('the expected range of column "%s" cannot run from %s to %s', col, expected_min, expected_max);
  END IF;
  PERFORM scidb.set_notes(source, col, jsonb_build_object('expected_min', expected_min, 'expected_max', expected_max));
END $$;
COMMENT ON FUNCTION scidb.set_expected_range IS 'Declares where a column''s values should lie; nothing enforces it';

CREATE VIEW scidb.data_sets AS
SELECT n.nspname AS schema, c.relname AS name,
       CASE WHEN EXISTS (SELECT FROM pg_constraint k WHERE k.conrelid = c.oid AND k.conname = 'scidb_chunks') THEN 'array'
            WHEN c.relkind = 'f' THEN 'foreign table'
            WHEN c.relkind = 'v' THEN 'view'
            WHEN c.relkind = 'm' THEN 'materialized view'
            ELSE 'table' END AS kind,
       comment.description, comment.notes -> 'tags' AS tags, c.oid::regclass AS relation
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN LATERAL scidb.split_comment(obj_description(c.oid, 'pg_class')) comment
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND NOT pg_is_other_temp_schema(n.oid) AND has_schema_privilege(n.oid, 'USAGE')
  AND has_any_column_privilege(c.oid, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
  AND NOT EXISTS (SELECT FROM pg_depend link JOIN pg_constraint k ON k.oid = link.objid
                  WHERE link.classid = 'pg_constraint'::regclass AND link.refclassid = 'pg_class'::regclass
                    AND link.refobjid = c.oid AND k.conname = 'scidb_chunks' AND k.conrelid <> c.oid);
COMMENT ON VIEW scidb.data_sets IS 'The arrays, tables and views that the current user may read';
GRANT SELECT ON scidb.data_sets TO PUBLIC;

CREATE FUNCTION scidb.declared_columns(source regclass)
  RETURNS TABLE (name text, type text, description text, expected_min float8, expected_max float8, tags jsonb, place integer)
  LANGUAGE sql STABLE BEGIN ATOMIC
  SELECT a.attname::text COLLATE "default", format_type(a.atttypid, a.atttypmod), comment.description,
         (comment.notes ->> 'expected_min')::float8, (comment.notes ->> 'expected_max')::float8,
         comment.notes -> 'tags', a.attnum
  FROM pg_attribute a, scidb.split_comment(col_description(a.attrelid, a.attnum)) comment
  WHERE a.attrelid = source AND a.attnum > 0 AND NOT a.attisdropped
    AND has_column_privilege(a.attrelid, a.attnum, 'SELECT')
  ORDER BY a.attnum;
END;
COMMENT ON FUNCTION scidb.declared_columns IS 'What is declared of the columns that the current user may read';

CREATE VIEW scidb.data_set_columns AS
SELECT sets.relation, columns.* FROM scidb.data_sets sets, scidb.declared_columns(sets.relation) columns;
COMMENT ON VIEW scidb.data_set_columns IS 'The columns of every data set, without reading any';
GRANT SELECT ON scidb.data_set_columns TO PUBLIC;

CREATE FUNCTION scidb.column_ranges(source regclass, col text DEFAULT NULL)
  RETURNS TABLE (name text, actual_min float8, actual_max float8, exact_min text, exact_max text, rows bigint,
                 nulls bigint, nans bigint, index_bytes bigint)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_column_ranges';
COMMENT ON FUNCTION scidb.column_ranges IS 'What the values of each column are found to be, or those of one';

CREATE FUNCTION scidb.column_info(source regclass, col text DEFAULT NULL)
  RETURNS TABLE (name text, type text, description text, expected_min float8, expected_max float8, actual_min float8,
                 actual_max float8, exact_min text, exact_max text, rows bigint, nulls bigint, nans bigint, tags jsonb,
                 index_bytes bigint)
  LANGUAGE sql STABLE BEGIN ATOMIC
  SELECT found.name, declared.type, declared.description, declared.expected_min, declared.expected_max, found.actual_min,
         found.actual_max, found.exact_min, found.exact_max, found.rows, found.nulls, found.nans, declared.tags,
         found.index_bytes
  FROM scidb.column_ranges(source, col) found
  LEFT JOIN scidb.declared_columns(source) declared ON declared.name = found.name
  ORDER BY declared.place;
END;
COMMENT ON FUNCTION scidb.column_info IS 'Each column''s type, description, tags, and expected and actual range';
