
CREATE FUNCTION scidb.task_counts(OUT pid int, OUT tasks_found bigint, OUT tasks_done bigint) RETURNS SETOF record
  LANGUAGE c PARALLEL RESTRICTED ROWS 10 AS 'MODULE_PATHNAME', 'scidb_task_counts';
COMMENT ON FUNCTION scidb.task_counts IS 'the counts behind scidb.progress';

CREATE VIEW scidb.progress AS
SELECT pid, datname, usename, query_start, query, tasks_found, tasks_done,
       round(100.0 * tasks_done / nullif(tasks_found, 0), 1) AS percent
FROM pg_catalog.pg_stat_activity JOIN scidb.task_counts() USING (pid);
COMMENT ON VIEW scidb.progress IS 'the running statements over arrays whose text the caller may see in pg_stat_activity';
GRANT SELECT ON scidb.progress TO PUBLIC;
