
CREATE FUNCTION scidb.materialize(
  source text, element text DEFAULT NULL,
  adv_machs text DEFAULT NULL, adv_rotate text DEFAULT NULL, adv_stripe text DEFAULT NULL,
  adv_type text DEFAULT NULL, append text DEFAULT NULL, cols text DEFAULT NULL,
  compression text DEFAULT NULL, dedup text DEFAULT NULL, deduporder text DEFAULT NULL,
  end_append text DEFAULT NULL, exclude text DEFAULT NULL, exclusive text DEFAULT NULL,
  indexcols text DEFAULT NULL, inherit_users text DEFAULT NULL, job_responsibility text DEFAULT NULL,
  keeporder text DEFAULT NULL, keys text DEFAULT NULL, ldesc text DEFAULT NULL,
  ldesc_query text DEFAULT NULL, linkheader text DEFAULT NULL, machs text DEFAULT NULL,
  makets text DEFAULT NULL, maxdown text DEFAULT NULL, method text DEFAULT NULL,
  nomaxdown text DEFAULT NULL, owner text DEFAULT NULL, path text DEFAULT NULL,
  replace text DEFAULT NULL, restartable text DEFAULT NULL, sdesc text DEFAULT NULL,
  segby text DEFAULT NULL, segby_advise text DEFAULT NULL, segmentation text DEFAULT NULL,
  segopt text DEFAULT NULL, "select" text DEFAULT NULL, shared_target text DEFAULT NULL,
  sort text DEFAULT NULL, sortseg text DEFAULT NULL, sortseg_advise text DEFAULT NULL,
  splitseg text DEFAULT NULL, store_type text DEFAULT NULL, stripe text DEFAULT NULL,
  stripe_factor text DEFAULT NULL, stripemethod text DEFAULT NULL, targetdir text DEFAULT NULL,
  temp text DEFAULT NULL, title text DEFAULT NULL, users text DEFAULT NULL,
  OUT relation regclass, OUT rows bigint, OUT segments bigint, OUT bytes bigint
) LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_materialize';
COMMENT ON FUNCTION scidb.materialize IS 'Stores a query''s rows, or a relation''s, as a segmented and compressed table';

CREATE FUNCTION scidb.materialize(
  source text, element xml, OUT relation regclass, OUT rows bigint, OUT segments bigint, OUT bytes bigint
) LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_materialize';
COMMENT ON FUNCTION scidb.materialize(text, xml) IS 'The same, with the attributes in a value of type xml';

CREATE FUNCTION scidb.segments(relation regclass)
  RETURNS TABLE (segment bigint, rows bigint, bytes bigint, servers text[], min_key text, max_key text, sorted boolean)
  LANGUAGE c STRICT STABLE ROWS 20 AS 'MODULE_PATHNAME', 'scidb_segments';
COMMENT ON FUNCTION scidb.segments IS 'The segments of a materialized table, with their sizes and the ranges of their keys';

CREATE FUNCTION scidb.table_attributes(relation regclass) RETURNS TABLE (attribute text, value text)
  LANGUAGE c STRICT STABLE ROWS 5 AS 'MODULE_PATHNAME', 'scidb_table_attributes';
COMMENT ON FUNCTION scidb.table_attributes IS 'The attributes of materialize that stay with a table';

CREATE VIEW scidb.materialized_tables AS
SELECT schema, name, cells AS rows, attributes ->> 'title' AS title, attributes ->> 'sdesc' AS sdesc,
       attributes ->> 'ldesc' AS ldesc, attributes, relation
FROM scidb.arrays,
     LATERAL (SELECT jsonb_object_agg(attribute, value) AS attributes
              FROM scidb.table_attributes(CASE WHEN version IS NOT NULL THEN relation END)) kept
WHERE attributes IS NOT NULL;
COMMENT ON VIEW scidb.materialized_tables IS 'The materialized tables on which the current user has a privilege';
GRANT SELECT ON scidb.materialized_tables TO PUBLIC;
