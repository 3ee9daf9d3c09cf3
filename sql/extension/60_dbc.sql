
CREATE FUNCTION scidb.series_functions(
  OUT name text, OUT id int, OUT family text, OUT form text, OUT summary text, OUT inputs text, OUT results text,
  OUT output_format text, OUT example text
) RETURNS SETOF record LANGUAGE c STABLE ROWS 70 AS 'MODULE_PATHNAME', 'scidb_series_functions';
COMMENT ON FUNCTION scidb.series_functions IS 'the series functions, each with its manual entry';

CREATE FUNCTION scidb.series_parameters(
  OUT function_id int, OUT number int, OUT name text, OUT allowed text, OUT required boolean, OUT default_value text,
  OUT description text
) RETURNS SETOF record LANGUAGE c STABLE ROWS 500 AS 'MODULE_PATHNAME', 'scidb_series_parameters';
COMMENT ON FUNCTION scidb.series_parameters IS 'the parameters of the series functions, and their members';

CREATE FUNCTION scidb.art_fields(
  art regclass, OUT function text, OUT layer_number int, OUT layer text, OUT content text, OUT field_id int,
  OUT name text, OUT kind text, OUT type text
) RETURNS SETOF record LANGUAGE c STRICT STABLE ROWS 10 AS 'MODULE_PATHNAME', 'scidb_art_fields';
COMMENT ON FUNCTION scidb.art_fields IS 'the fields of each layer of an analytic result table; none for another relation';

CREATE FUNCTION scidb.try_art_fields(
  art regclass, OUT function text, OUT layer_number int, OUT layer text, OUT content text, OUT field_id int,
  OUT name text, OUT kind text, OUT type text
) RETURNS SETOF record LANGUAGE plpgsql STRICT STABLE ROWS 10 AS $$
BEGIN
  RETURN QUERY SELECT * FROM scidb.art_fields(art);
EXCEPTION WHEN object_not_in_prerequisite_state OR data_corrupted OR serialization_failure THEN
  RETURN;
END $$;
COMMENT ON FUNCTION scidb.try_art_fields IS 'as art_fields, with no rows for a table that cannot be read';

CREATE VIEW scidb.art_columns AS
SELECT c.oid, c.relnamespace, c.relname, n.nspname, f.*
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace,
     scidb.try_art_fields(CASE WHEN c.relkind = 'f' AND NOT pg_is_other_temp_schema(n.oid) THEN c.oid END) f
WHERE c.relkind = 'f';
COMMENT ON VIEW scidb.art_columns IS 'the fields of the analytic result tables on which the current user has a privilege';

-- Teradata's catalog. A function's identifier is its internal one, and an ART's is its OID, which is always greater.
CREATE SCHEMA dbc;
COMMENT ON SCHEMA dbc IS 'the series functions and the analytic result tables, as Teradata lists them';
GRANT USAGE ON SCHEMA dbc TO PUBLIC;

CREATE VIEW dbc.tvm AS
SELECT 'scidb'::regnamespace::oid AS databaseid, 'TD_SYSFNLIB'::text AS databasename, id::oid AS tvmid, name AS tvmname,
       name AS tvmnamei, '3'::char AS tablekind, 'FPUDF'::text AS platform, id AS uafinternalid,
       NULL::smallint AS distributestrategy, NULL::int AS uaflayercount, NULL::char AS extrafield1,
       NULL::bytea AS extrafield2, NULL::text AS uafoutputcontent, summary AS commentstring
FROM scidb.series_functions()
UNION ALL
SELECT a.relnamespace, a.nspname, a.oid, a.relname, upper(a.relname), 'O', NULL, f.id, 0::smallint, a.layers,
       CASE a.content WHEN 'REAL' THEN 'R' WHEN 'COMPLEX' THEN 'C' WHEN 'AMPL_PHASE_RADIANS' THEN 'P'
                      WHEN 'AMPL_PHASE_DEGREES' THEN 'D' WHEN 'MULTIVAR_REAL' THEN 'r' WHEN 'MULTIVAR_COMPLEX' THEN 'c'
                      WHEN 'MULTIVAR_AMPL_PHASE_RADIANS' THEN 'p' WHEN 'MULTIVAR_AMPL_PHASE_DEGREES' THEN 'd'
                      ELSE 'a' END::char,
       NULL, a.content, obj_description(a.oid, 'pg_class')
FROM (SELECT oid, relnamespace, relname, nspname, function, max(layer_number) + 1 AS layers,
             min(content) FILTER (WHERE layer_number = 0) AS content
      FROM scidb.art_columns GROUP BY 1, 2, 3, 4, 5) a
LEFT JOIN scidb.series_functions() f ON f.name = a.function;
COMMENT ON VIEW dbc.tvm IS 'the series functions, and the analytic result tables that the current user may see';

CREATE VIEW dbc.tvfields AS
SELECT 'scidb'::regnamespace::oid AS databaseid, f.id::oid AS tableid, f.name AS tvmname, 1025 + p.number AS fieldid,
       p.name AS fieldname, NULL::char(2) AS fieldkind, p.allowed AS fieldtype, NULL::int AS layernumber,
       NULL::text AS layername, p.default_value AS defaultvalue, p.description AS commentstring,
       NULL::char AS extrafield1, NULL::int AS extrafield4
FROM scidb.series_functions() f JOIN scidb.series_parameters() p ON p.function_id = f.id
UNION ALL
SELECT relnamespace, oid, relname, field_id, name, kind::char(2), type, layer_number, layer, NULL, NULL, NULL, NULL
FROM scidb.art_columns;
COMMENT ON VIEW dbc.tvfields IS 'the parameters of the series functions, and the fields of each layer of the ARTs';

CREATE VIEW dbc.udfinfo AS
WITH parameters AS MATERIALIZED (SELECT * FROM scidb.series_parameters())
SELECT 'scidb'::regnamespace::oid AS databaseid, 'TD_SYSFNLIB'::text AS databasename, name AS functionname,
       id::oid AS functionid, 0::smallint AS numparameters,
       coalesce((SELECT string_agg(p.name, ', ' ORDER BY p.number) FROM parameters p
                 WHERE p.function_id = f.id AND p.name NOT LIKE '%.%'), '') AS parameterdatatypes,
       '3'::char AS functiontype, name AS externalname, 'P'::char AS srcfilelanguage, 'Y'::char AS nosqldataaccess,
       'A'::char AS parameterstyle,
       CASE WHEN name = 'TD_GENSERIES4FORMULA' THEN 'N' ELSE 'Y' END::char AS deterministicopt, 'Y'::char AS nullcall,
       'N'::char AS preparecount, 'U'::char AS execprotectionmode, 'scidb_pg'::text AS extfilereference,
       2::smallint AS charactertype, 'UDTFP'::text AS platform, 'R'::char AS routinekind, NULL::bytea AS parameterudtids,
       0 AS interimfldsize, 0::smallint AS maxoutparameters, id AS uafinternalid
FROM scidb.series_functions() f;
COMMENT ON VIEW dbc.udfinfo IS 'the series functions';

GRANT SELECT ON scidb.art_columns, dbc.tvm, dbc.tvfields, dbc.udfinfo TO PUBLIC;
