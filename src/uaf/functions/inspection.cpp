// Describing a series or a matrix.
#include <algorithm>
#include <cmath>

#include "engine/expression/functions.h"
#include "numeric/sums.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"
#include "uaf/functions/raw_axes.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Spacing;
using numeric::Values;

std::string_view axis_type_name(TypeId type) {
  switch (type) {
    case TypeId::Date: return "DATE";
    case TypeId::DateTime: return "TIMESTAMP";
    case TypeId::DateTimeTz: return "TIMESTAMP WITH TIME ZONE";
    case TypeId::Int64: return "BIGINT";
    default: return "FLOAT";
  }
}

size_t add_axis_columns(Layer& layer, TypeId axis, std::string_view index_prefix, std::string_view prefix) {
  const auto name = [](std::string_view start, std::string_view end) { return std::string(start).append(end); };
  const size_t first = layer.add(name(index_prefix, "DT"), TypeId::String);
  layer.add(name(index_prefix, "BEGIN"), axis);
  layer.add(name(index_prefix, "END"), axis);
  layer.add(name(prefix, "NUM_ENTRIES"), TypeId::Int64);
  layer.add(name(prefix, "DISCRETE"), TypeId::Int64);
  layer.add(name(prefix, "SAMPLE_INTERVAL"), TypeId::String);
  return first;
}

// `entries` counts repeated and unusable values too. Of an even axis of numbers, `distinct` need only have the ends.
void describe_axis(const Rows& row, size_t first, const Column& distinct, size_t entries, bool is_even) {
  row.fill(first, {axis_type_name(distinct.type), null_real, null_real, entries, is_even});
  if (distinct.size == 0) return;
  row.fill(first + 1, distinct, 0);
  row.fill(first + 2, distinct, distinct.size - 1);
  if (distinct.size == 1 || !row.wants(first + 5)) return;
  const Vector<double> positions = positions_of(distinct);
  const Spacing mean{(positions.back() - positions.front()) / static_cast<double>(entries - 1)};
  const Spacing step = is_even && is_time(distinct.type) ? Spacing::usual(distinct) : mean;
  row.fill(first + 5, step_text(step, distinct.type, !is_even));
}

void describe_axis(const Rows& row, size_t first, const Column& distinct, size_t entries) {
  describe_axis(row, first, distinct, entries, distinct.size == entries && !first_uneven_step(distinct));
}

size_t add_payload_columns(Layer& layer, const Input& input) {
  const size_t first = layer.add("CONTENT", TypeId::String);
  for (const Field& field : input.fields) {
    if (!is_numeric(field.type.id)) continue;
    for (const char* prefix : {"MIN_MAG_", "MAX_MAG_", "AVG_MAG_", "RMS_MAG_"}) layer.add(prefix + field.name);
  }
  layer.add("HAS_NULL_NAN_INF", TypeId::Int64);
  return first;
}

// Of the finite values, which come a stretch at a time.
struct Magnitudes {
  void add(Values values, const uint8_t* missing) {
    Vector<double> kept;
    double own_squares = numeric::sum_of_squares(values);
    if (missing || !std::isfinite(own_squares)) {
      for (size_t point = 0; point < values.size(); ++point) {
        if (!(missing && missing[point]) && std::isfinite(values[point])) kept.push_back(values[point]);
      }
      own_squares = numeric::sum_of_squares(values = kept);
    }
    if (values.empty()) return;
    const auto [own_least, own_greatest] = numeric::extremes(values);
    least = std::min(least, own_least);
    greatest = std::max(greatest, own_greatest);
    const double largest = std::max(-own_least, own_greatest);
    // Squares of such values would overflow, or vanish.
    const double unit = largest > 1e150 || (largest > 0 && largest < 1e-150) ? largest : 1;
    if (unit != 1) {
      kept = Vector<double>(values.begin(), values.end());
      for (double& value : kept) value /= unit;
      own_squares = numeric::sum_of_squares(values = kept);
    }
    const auto before = static_cast<double>(mean.count);
    mean.add(values, unit);
    const auto count = static_cast<double>(mean.count);
    const double own = unit * std::sqrt(own_squares / count);
    root_mean_square = before == 0 ? own : std::hypot(root_mean_square * std::sqrt(before / count), own);
  }

  double least = HUGE_VAL, greatest = -HUGE_VAL, root_mean_square = 0;
  numeric::RunningMean mean;
};

// Sets the flag of each joined series that has a value that is not finite.
void describe_numbers(const Rows& rows, size_t column, const Series& series, size_t field, std::span<int64_t> flaws) {
  const Column& given = series.columns[field];
  const Column cast = given.type == TypeId::Double ? Column() : cast_column(given, TypeId::Double);
  const std::span<double> least = rows.reals(column), greatest = rows.reals(column + 1), mean = rows.reals(column + 2),
                          root_mean_square = rows.reals(column + 3);
  for (size_t run = 0; run < series.joined; ++run) {
    Magnitudes all;
    const auto add = [&](size_t first, size_t count) {
      all.add(cast ? Values(cast.data<double>() + first, count) : series.runs(field, first, count)[run],
              cast.missing ? cast.missing_bytes() + first : nullptr);
    };
    numeric::for_each_piece(series.size, add, stretch_points);
    flaws[run] |= all.mean.count < series.size;
    if (all.mean.count == 0) continue;
    least[run] = all.least;
    greatest[run] = all.greatest;
    mean[run] = or_null(all.mean.value);
    root_mean_square[run] = all.root_mean_square;
  }
}

void describe_payload(const Rows& rows, size_t column, const Series& series) {
  rows.fill(column++, content_name(series.input->content));
  const size_t numbers = std::ranges::count_if(series.columns, is_numeric, &Column::type);
  const std::span<int64_t> flaws = rows.integers(column + 4 * numbers);
  std::ranges::fill(flaws, 0);
  for (size_t field = 0; field < series.columns.size(); ++field) {
    const Column& values = series.columns[field];
    if (is_numeric(values.type)) {
      describe_numbers(rows, column, series, field, flaws);
      column += 4;
    } else {
      flaws[0] |= values.has_missing();
    }
  }
}

Kernel bind_series_info(Call& call) {
  const size_t axis = add_axis_columns(call.layer(), call.input().axis.type.id, "INDEX_", "");
  const size_t payload = add_payload_columns(call.layer(), call.input());
  call.set_reading(Reading::InStretches);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    instance.join_adjacent();
    const Rows row = instance.add_rows(primary, 1);
    row.number_from(1);
    if (series.counted_from) {
      const int64_t ends[] = {*series.counted_from, *series.counted_from + static_cast<int64_t>(series.size) - 1};
      describe_axis(row, axis, {TypeId::Int64, std::min<size_t>(series.size, 2), Buffer(nullptr, ends)}, series.size,
                    true);
    } else {
      describe_axis(row, axis, distinct_values(series.axis), series.size);
    }
    describe_payload(row, payload, series);
  };
}

const Registration series_info({
    .name = "TD_SINFO",
    .id = 802,
    .family = Family::Utilities,
    .summary = "Describes each series: its axis, its spacing and the range of its finite values.",
    .results = "`row_i` is 1. `index_dt`, `index_begin`, `index_end`, `num_entries`, `discrete` (1 if evenly spaced), "
               "`sample_interval` (the mean step if not), `content`; for each numeric field `min_mag_<field>`, "
               "`max_mag_<field>`, `avg_mag_<field>` and `rms_mag_<field>`; and `has_null_nan_inf`, 1 or 0.",
    .inputs = {{.description = "Any series.", .contents = all_contents, .raw = true}},
    .example = R"(EXECUTE FUNCTION TD_SINFO(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL)))))",
    .bind = bind_series_info,
});

// As many cells as the axes allow, none of them repeated or off the axes, must be every cell.
bool is_well_formed(const Series& matrix, size_t height, size_t width) {
  bool is_whole = matrix.size == height * width && numeric::all_finite(positions_of(matrix.axis)) &&
                  numeric::all_finite(positions_of(matrix.column_axis));
  for_each_index(is_whole ? matrix.size - 1 : 0, [&](size_t cell) {
    if (compare(matrix.column_axis, cell, matrix.column_axis, cell + 1) != 0) return;
    is_whole &= compare(matrix.axis, cell, matrix.axis, cell + 1) != 0;
  });
  return is_whole;
}

Kernel bind_matrix_info(Call& call) {
  Layer& layer = call.layer();
  layer.column_type = TypeId::Int64;
  const size_t rows = add_axis_columns(layer, call.input().axis.type.id, "ROW_INDEX_", "ROW_INDEX_");
  const size_t columns = add_axis_columns(layer, call.input().column_axis.type.id, "COLUMN_INDEX_", "COLUMN_INDEX_");
  const size_t payload = add_payload_columns(layer, call.input());
  const size_t form = layer.add("MAL_FORM_MATRIX", TypeId::String);
  return [=](Instance& instance) {
    const Series& matrix = instance.input();
    const Rows row = instance.add_matrix(primary, 1, 1);
    const Column row_values = distinct_values(matrix.axis), column_values = distinct_values(matrix.column_axis);
    describe_axis(row, rows, row_values, row_values.size);
    describe_axis(row, columns, column_values, column_values.size);
    describe_payload(row, payload, matrix);
    row.set(0, form, {is_well_formed(matrix, row_values.size, column_values.size) ? "WELL_FORM" : "MAL_FORM"});
  };
}

const Registration matrix_info({
    .name = "TD_MINFO",
    .id = 803,
    .family = Family::Utilities,
    .summary = "Describes each matrix as TD_SINFO does a series, and says whether it has each of its cells just once.",
    .results =
        "After both `row_index_` and `column_index_`: `dt`, `begin`, `end`, `num_entries` (the distinct values), "
        "`discrete` and `sample_interval`. Then TD_SINFO's columns from `content` on, and `mal_form_matrix`: "
        "WELL_FORM or MAL_FORM.",
    .inputs = {{.description = "Any matrix.", .takes = Takes::Matrix, .contents = all_contents, .raw = true}},
    .example = R"(EXECUTE FUNCTION TD_MINFO(
  MATRIX_SPEC(TABLE_NAME(grid), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
    PAYLOAD(FIELDS(v), CONTENT(REAL)))))",
    .bind = bind_matrix_info,
});

}  // namespace
}  // namespace scidb::uaf
