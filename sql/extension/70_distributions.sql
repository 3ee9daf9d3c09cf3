
CREATE FUNCTION scidb.distribution(
  source regclass, col text, condition text DEFAULT NULL, bounds float8[] DEFAULT NULL, bins integer DEFAULT NULL
) RETURNS TABLE (bin integer, lower float8, upper float8, count bigint)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_distribution';
COMMENT ON FUNCTION scidb.distribution IS 'Counts a column''s values between bounds, or in bins of equal weight';

CREATE FUNCTION scidb.joint_distribution(
  source regclass, col1 text, col2 text, condition text DEFAULT NULL, bounds1 float8[] DEFAULT NULL,
  bounds2 float8[] DEFAULT NULL, bins1 integer DEFAULT NULL, bins2 integer DEFAULT NULL
) RETURNS TABLE (bin1 integer, bin2 integer, lower1 float8, upper1 float8, lower2 float8, upper2 float8, count bigint)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_joint_distribution';
COMMENT ON FUNCTION scidb.joint_distribution IS 'Counts the rows in each pair of bins of two columns';

CREATE FUNCTION scidb.cumulative_distribution(
  source regclass, col text, condition text DEFAULT NULL, max_bounds integer DEFAULT NULL
) RETURNS TABLE (bound float8, count bigint) LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_cumulative_distribution';
COMMENT ON FUNCTION scidb.cumulative_distribution IS 'Counts the rows strictly below each of some rising bounds';

CREATE FUNCTION scidb.cumulative_distributions(source regclass, condition text DEFAULT NULL, max_bounds integer DEFAULT NULL)
  RETURNS TABLE (name text, bound float8, label text, count bigint)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_cumulative_distributions';
COMMENT ON FUNCTION scidb.cumulative_distributions IS 'The cumulative distribution of every column';

CREATE FUNCTION scidb.count_where(source regclass, condition text) RETURNS bigint
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_count_where';
COMMENT ON FUNCTION scidb.count_where IS 'Counts the rows that meet a condition in FastBit''s language';

CREATE FUNCTION scidb.create_index(source regclass, col text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_create_index';
COMMENT ON FUNCTION scidb.create_index IS 'Indexes a column of an array or a materialized table, or indexes it again';

CREATE FUNCTION scidb.drop_index(source regclass, col text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'scidb_drop_index';
COMMENT ON FUNCTION scidb.drop_index IS 'Removes the index of a column';

CREATE TYPE scidb.bins AS (col text, kind text, bounds float8[], exact_bounds text[], count integer);
COMMENT ON TYPE scidb.bins IS 'A column and how to bin it, as the functions whose names end in _bins give it';

CREATE FUNCTION scidb.given_bins(col text, bounds float8[] DEFAULT NULL) RETURNS scidb.bins LANGUAGE sql IMMUTABLE
  RETURN ROW(col, 'given', bounds, NULL, NULL)::scidb.bins;
COMMENT ON FUNCTION scidb.given_bins IS 'Bins between rising bounds and outside them; without any, automatic ones';

CREATE FUNCTION scidb.exact_bins(col text, bounds anyarray) RETURNS scidb.bins LANGUAGE sql STABLE
  SET search_path = pg_catalog, pg_temp SET datestyle = 'ISO' SET extra_float_digits = 1
  AS $$ SELECT ROW(col, 'given', NULL, bounds::text[], NULL)::scidb.bins $$;
COMMENT ON FUNCTION scidb.exact_bins IS 'As given_bins, with bounds that are 64-bit integers, times or text';

CREATE FUNCTION scidb.regular_bins(col text, first float8, last float8, stride float8) RETURNS scidb.bins
  LANGUAGE sql IMMUTABLE RETURN ROW(col, 'regular', ARRAY[first, last, stride], NULL, NULL)::scidb.bins;
COMMENT ON FUNCTION scidb.regular_bins IS 'Bins of one width for the values from the first to the last';

CREATE FUNCTION scidb.equal_weight_bins(col text, count integer DEFAULT 0) RETURNS scidb.bins LANGUAGE sql IMMUTABLE
  RETURN ROW(col, 'equal weight', NULL, NULL, count)::scidb.bins;
COMMENT ON FUNCTION scidb.equal_weight_bins IS 'Bins that each hold about as many rows';

CREATE FUNCTION scidb.equal_width_bins(col text, count integer DEFAULT 0) RETURNS scidb.bins LANGUAGE sql IMMUTABLE
  RETURN ROW(col, 'equal width', NULL, NULL, count)::scidb.bins;
COMMENT ON FUNCTION scidb.equal_width_bins IS 'At most that many bins of one round width, which cover the values';

CREATE FUNCTION scidb.category_bins(col text) RETURNS scidb.bins LANGUAGE sql IMMUTABLE
  RETURN ROW(col, 'by value', NULL, NULL, NULL)::scidb.bins;
COMMENT ON FUNCTION scidb.category_bins IS 'A bin for each distinct value, of any type';

CREATE FUNCTION scidb.histogram(source regclass, x scidb.bins, condition text DEFAULT NULL, weighted_by text DEFAULT NULL)
  RETURNS TABLE (bin integer, lower float8, upper float8, label text, count bigint, weight float8)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_histogram';
COMMENT ON FUNCTION scidb.histogram(regclass, scidb.bins, text, text) IS 'Counts or weighs rows in the bins of a column';

CREATE FUNCTION scidb.histogram(
  source regclass, x scidb.bins, y scidb.bins, condition text DEFAULT NULL, weighted_by text DEFAULT NULL
) RETURNS TABLE (bin1 integer, bin2 integer, lower1 float8, upper1 float8, lower2 float8, upper2 float8,
                 label1 text, label2 text, count bigint, weight float8)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_histogram';
COMMENT ON FUNCTION scidb.histogram(regclass, scidb.bins, scidb.bins, text, text) IS 'The same for two columns';

CREATE FUNCTION scidb.histogram(
  source regclass, x scidb.bins, y scidb.bins, z scidb.bins, condition text DEFAULT NULL, weighted_by text DEFAULT NULL
) RETURNS TABLE (bin1 integer, bin2 integer, bin3 integer, lower1 float8, upper1 float8, lower2 float8, upper2 float8,
                 lower3 float8, upper3 float8, label1 text, label2 text, label3 text, count bigint, weight float8)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_histogram';
COMMENT ON FUNCTION scidb.histogram(regclass, scidb.bins, scidb.bins, scidb.bins, text, text)
  IS 'The same for three columns';

CREATE FUNCTION scidb.histogram_bars(
  source regclass, x scidb.bins, condition text DEFAULT NULL, weighted_by text DEFAULT NULL, width integer DEFAULT 40
) RETURNS TABLE (label text, count bigint, bar text) LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_histogram_bars';
COMMENT ON FUNCTION scidb.histogram_bars(regclass, scidb.bins, text, text, integer) IS 'A histogram as bars of text';

CREATE FUNCTION scidb.histogram_bars(
  source regclass, col text, condition text DEFAULT NULL, weighted_by text DEFAULT NULL, width integer DEFAULT 40
) RETURNS TABLE (label text, count bigint, bar text) LANGUAGE sql STABLE BEGIN ATOMIC
  SELECT * FROM scidb.histogram_bars(source, scidb.equal_width_bins(col), condition, weighted_by, width);
END;
COMMENT ON FUNCTION scidb.histogram_bars(regclass, text, text, text, integer) IS 'The same in up to 20 bins of one width';

CREATE FUNCTION scidb.histogram_picture(
  source regclass, x scidb.bins, condition text DEFAULT NULL, weighted_by text DEFAULT NULL, format text DEFAULT 'png',
  width integer DEFAULT 640, height integer DEFAULT 480
) RETURNS bytea LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_histogram_picture';
COMMENT ON FUNCTION scidb.histogram_picture(regclass, scidb.bins, text, text, text, integer, integer)
  IS 'A histogram as a PNG, an SVG or a JPEG';

CREATE FUNCTION scidb.histogram_picture(
  source regclass, x scidb.bins, y scidb.bins, condition text DEFAULT NULL, weighted_by text DEFAULT NULL,
  format text DEFAULT 'png', width integer DEFAULT 640, height integer DEFAULT 480
) RETURNS bytea LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'scidb_histogram_picture';
COMMENT ON FUNCTION scidb.histogram_picture(regclass, scidb.bins, scidb.bins, text, text, text, integer, integer)
  IS 'The same for two columns, as a mesh of colours';

CREATE FUNCTION scidb.histogram_picture(
  source regclass, col text, condition text DEFAULT NULL, weighted_by text DEFAULT NULL, format text DEFAULT 'png',
  width integer DEFAULT 640, height integer DEFAULT 480
) RETURNS bytea LANGUAGE sql STABLE
  RETURN scidb.histogram_picture(source, scidb.equal_width_bins(col, 100), condition, weighted_by, format, width, height);
COMMENT ON FUNCTION scidb.histogram_picture(regclass, text, text, text, text, integer, integer)
  IS 'The same in up to 100 bins of one width';
