// Describing a series or a matrix, and listing what is wrong with it.
#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "array/labels.h"
#include "array/text.h"
#include "engine/collect/ordering.h"
#include "engine/expression/functions.h"
#include "numeric/axis/wall_clock.h"
#include "numeric/sums.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Spacing;
using numeric::Values;

// As numbers_of on the axis's calendar, but an infinite time is infinite.
Vector<double> positions_of(const Column& axis) {
  Vector<double> positions = numbers_of(numeric::on_its_calendar(axis));
  for_each_index(is_time(axis.type) ? axis.size : 0, [&](size_t row) {
    if (std::abs(positions[row]) >= 0x1p63) positions[row] *= INFINITY;
  });
  return positions;
}

// The finite values of an axis, rising and each once.
Column distinct_values(const Column& axis) {
  if (axis.type == TypeId::Int64 && !axis.missing && order_of(axis) == LabelOrder::Rising) return axis;
  const Vector<double> positions = positions_of(axis);
  const bool is_finite = numeric::all_finite(positions);
  if (is_finite && std::adjacent_find(positions.begin(), positions.end(), std::greater_equal()) == positions.end())
    return axis;
  const SortKey key{0};
  Vector<Row> rows = sorted_order({axis}, {&key, 1});
  size_t kept = 0;
  for_each_index(rows.size(), [&](size_t place) {
    const Row row = rows[place];
    if (std::isfinite(positions[row]) && (kept == 0 || compare(axis, row, axis, rows[kept - 1]) != 0))
      rows[kept++] = row;
  });
  return take(axis, std::span(rows).first(kept));
}

std::string_view axis_type_name(TypeId type) {
  switch (type) {
    case TypeId::Date: return "DATE";
    case TypeId::DateTime: return "TIMESTAMP";
    case TypeId::DateTimeTz: return "TIMESTAMP WITH TIME ZONE";
    case TypeId::Int64: return "BIGINT";
    default: return "FLOAT";
  }
}

// In the largest unit that leaves a whole number, or for a mean one of at least 1.
std::string step_text(const Spacing& step, TypeId axis, bool is_mean = false) {
  if (!is_time(axis)) return fmt::format("{:.15g}", step.width);
  if (step.months != 0)
    return step.months % 12 == 0 ? fmt::format("{} CAL_YEARS", step.months / 12)
                                 : fmt::format("{} CAL_MONTHS", step.months);
  constexpr std::pair<std::string_view, double> units[] = {
      {"DAYS", microseconds_per_day}, {"HOURS", 3600e6}, {"MINUTES", 60e6}, {"SECONDS", 1e6}, {"MILLISECONDS", 1e3}};
  for (const auto& [name, length] : units) {
    if (is_mean ? step.width >= length : std::fmod(step.width, length) == 0)
      return fmt::format("{:.{}g} {}", step.width / length, is_mean ? 6 : 15, name);
  }
  return fmt::format("{:.15g} MICROSECONDS", step.width);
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
  row.set(0, first, {axis_type_name(distinct.type), null_real, null_real, entries, is_even});
  if (distinct.size == 0) return;
  row.copy(first + 1, distinct, 0);
  row.copy(first + 2, distinct, distinct.size - 1);
  if (distinct.size == 1 || !row.wants(first + 5)) return;
  const Vector<double> positions = positions_of(distinct);
  const Spacing mean{(positions.back() - positions.front()) / static_cast<double>(entries - 1)};
  const Spacing step = is_even && is_time(distinct.type) ? Spacing::usual(distinct) : mean;
  row.set(0, first + 5, {step_text(step, distinct.type, !is_even)});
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

Column as_doubles(const Column& column) {
  return column.type == TypeId::Double ? column : cast_column(column, TypeId::Double);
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
    squares += own_squares;
    mean.add(values);
  }

  double least = HUGE_VAL, greatest = -HUGE_VAL, squares = 0;
  numeric::RunningMean mean;
};

// Returns the count of finite values.
size_t describe_numbers(const Rows& row, size_t column, const Series& series, size_t field) {
  const Column cast = series.columns[field].type == TypeId::Double ? Column() : as_doubles(series.columns[field]);
  Magnitudes all;
  const auto add = [&](size_t first, size_t count) {
    all.add(cast ? Values(cast.data<double>() + first, count) : series.field(field, first, count),
            cast.missing ? cast.missing_bytes() + first : nullptr);
  };
  numeric::for_each_piece(series.size, add, stretch_points);
  const size_t count = all.mean.count;
  if (count == 0) return 0;
  row.set(0, column,
          {all.least, all.greatest, or_null(all.mean.value), std::sqrt(all.squares / static_cast<double>(count))});
  return count;
}

void describe_payload(const Rows& row, size_t column, const Series& series) {
  row.set(0, column++, {content_name(series.input->content)});
  bool has_flaw = false;
  for (size_t field = 0; field < series.columns.size(); ++field) {
    const Column& values = series.columns[field];
    if (is_numeric(values.type)) {
      has_flaw |= describe_numbers(row, column, series, field) < values.size;
      column += 4;
    } else if (const uint8_t* missing = values.missing_bytes()) {
      has_flaw |= std::any_of(missing, missing + values.size, [](uint8_t code) { return code != 0; });
    }
  }
  row.set(0, column, {has_flaw});
}

Kernel bind_series_info(Call& call) {
  const size_t axis = add_axis_columns(call.layer(), call.input().axis.type.id, "INDEX_", "");
  const size_t payload = add_payload_columns(call.layer(), call.input());
  call.set_reading(Reading::InStretches);
  return [=](Instance& instance) {
    const Series& series = instance.input();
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

// Judges the values of one axis, each against the one before it.
class AxisCheck {
 public:
  AxisCheck(const Column& axis, std::string_view name)
      : axis_(axis), name_(name), positions_(positions_of(axis)), step_(Spacing::usual(distinct_values(axis))) {}

  bool is_same(size_t point, size_t other) const {
    return (positions_[point] == positions_[other] || std::isnan(positions_[point])) &&
           compare(axis_, point, axis_, other) == 0;
  }
  std::string text(size_t point) const { return fmt::format("{} {}", name_, to_text(axis_.at(point))); }

  // Empty if nothing is wrong. `follows` tells whether the point before it is in the same line.
  std::string flaw(size_t point, bool follows) const {
    if (axis_.is_missing(point)) return fmt::format("null {}", name_);
    if (!std::isfinite(positions_[point]))
      return fmt::format("{} {}", std::isnan(positions_[point]) ? "NaN" : "infinite", name_);
    if (!follows || !std::isfinite(positions_[point - 1])) return {};
    if (is_same(point, point - 1)) return fmt::format("duplicate {}", name_);
    if (step_.separates(positions_[point - 1], positions_[point])) return {};
    return fmt::format("uneven step from {}, where {} is usual", text(point - 1), step_text(step_, axis_.type));
  }

 private:
  const Column& axis_;
  std::string_view name_;
  Vector<double> positions_;
  Spacing step_;
};

// Collects the offending points of one series or matrix.
class Validation {
 public:
  Validation(const Series& series, bool stops_at_first, bool checks_payload)
      : series_(series),
        stops_at_first_(stops_at_first),
        rows_(series.axis, series.input->is_matrix() ? "row index" : "index") {
    for (const Column& values : series.columns) {
      if (checks_payload) payload_.push_back(is_numeric(values.type) ? as_doubles(values) : values);
    }
    if (series.input->is_matrix()) {
      check_matrix();
    } else {
      for (size_t point = 0; point < series.size && !is_done(); ++point) {
        note(rows_.flaw(point, point > 0));
        finish_point(point, point, 0);
      }
    }
  }

  void write(Instance& instance) {
    if (points_.empty()) return;
    const Rows rows = instance.add_rows(primary, points_.size());
    for (size_t field = 0; field < series_.columns.size(); ++field)
      rows.copy(field, take(series_.columns[field], points_));
    rows.copy(series_.columns.size(), messages_.finish());
    if (columns_) {
      rows.set_cell_axes(row_places_.finish(), column_places_.finish());
    } else {
      rows.set_axis(row_places_.finish());
    }
  }

 private:
  bool is_done() const { return stops_at_first_ && !points_.empty(); }

  void check_matrix() {
    columns_.emplace(series_.column_axis, "column index");
    size_t first_width = 0;
    for (size_t row = 0, start = 0, end = 0; start < series_.size && !is_done(); ++row, start = end) {
      for (end = start + 1; end < series_.size && rows_.is_same(end, start);) {
        checkpoint();
        ++end;
      }
      if (row == 0) first_width = end;
      note(rows_.flaw(start, row > 0));
      if (!columns_->is_same(start, 0))
        note(fmt::format("the first row starts at {}, unlike this one", columns_->text(0)));
      if (end - start != first_width)
        note(fmt::format("the length of the row is {}, and that of the first is {}", end - start, first_width));
      for (size_t cell = start; cell < end && !is_done(); ++cell) {
        note(columns_->flaw(cell, cell > start));
        finish_point(cell, row, cell - start);
      }
    }
  }

  void note(const std::string& flaw) {
    if (!flaw.empty()) flaws_ += flaws_.empty() ? flaw : "; " + flaw;
  }

  void finish_point(size_t point, size_t row, size_t column) {
    checkpoint();
    for (size_t field = 0; field < payload_.size(); ++field) {
      const Column& values = payload_[field];
      const double number = values.type == TypeId::Double ? values.data<double>()[point] : 0;
      if (!values.is_missing(point) && std::isfinite(number)) continue;
      const char* kind = values.is_missing(point) ? "null" : std::isnan(number) ? "NaN" : "infinite";
      note(fmt::format("{} value in {}", kind, series_.input->fields[field].name));
    }
    if (flaws_.empty()) return;
    const std::string place = rows_.text(point) + (columns_ ? ", " + columns_->text(point) : "");
    messages_.push<std::string_view>(fmt::format("{}: {}", place, std::exchange(flaws_, {})));
    points_.push_back(point);
    row_places_.push(static_cast<int64_t>(row));
    column_places_.push(static_cast<int64_t>(column));
  }

  const Series& series_;
  bool stops_at_first_;
  AxisCheck rows_;
  std::optional<AxisCheck> columns_;
  std::vector<Column> payload_;  // empty if it is not checked
  std::string flaws_;            // of the current point
  Vector<Row> points_;
  ColumnBuilder messages_{TypeId::String}, row_places_{TypeId::Int64}, column_places_{TypeId::Int64};
};

// Tells most sound series from the rest far sooner than a Validation does.
bool is_plainly_sound(const Series& series, bool checks_payload) {
  bool is_sound = series.counted_from.has_value();
  for (size_t field = 0; is_sound && checks_payload && field < series.columns.size(); ++field) {
    const auto check = [&](size_t first, size_t count) {
      is_sound &= numeric::all_finite(series.field(field, first, count));
    };
    numeric::for_each_piece(series.size, check, stretch_points);
  }
  return is_sound;
}

Kernel bind_validator(Call& call) {
  const bool stops_at_first = call.arguments().text("FAILURE_MODE") == "FUNC_FIRST";
  const bool checks_payload = call.arguments().flag("VALIDATE_PAYLOAD");
  Layer& layer = call.layer();
  if (call.input().is_matrix()) layer.column_type = TypeId::Int64;
  layer.columns = call.input().fields;
  layer.add("ERROR_INFO", TypeId::String);
  call.set_reading(Reading::InStretches);
  return [=](Instance& instance) {
    if (is_plainly_sound(instance.input(), checks_payload)) return;
    Series whole = instance.input();
    if (!whole.axis) whole.axis = whole.axis_part(0, whole.size);
    for (size_t field = 0; field < whole.columns.size(); ++field) {
      if (!whole.columns[field]) whole.columns[field] = whole.column_part(field, 0, whole.size);
    }
    Validation(whole, stops_at_first, checks_payload).write(instance);
  };
}

const Registration input_validator({
    .name = "TD_INPUTVALIDATOR",
    .id = 804,
    .family = Family::Utilities,
    .summary =
        "Lists the points whose index is null, not finite, repeated, or not the usual (median) step after the one "
        "before; and the rows of a matrix that differ from the first in their start or their length.",
    .results =
        "A row for each offending point, and none for a sound series. `row_i` and `column_i` are its place, from 0. "
        "`<field>` for each field, and `error_info`, which gives its index and what is wrong.",
    .inputs = {{.description = "Any series or matrix.",
                .takes = Takes::Series | Takes::Matrix,
                .contents = all_contents,
                .raw = true}},
    .parameters =
        {
            choice("FAILURE_MODE", {"FUNC_FIRST", "FUNC_ALL"}, "The first offending point of each series, or all.")
                .required(),
            flag("VALIDATE_PAYLOAD", "Whether a null, a NaN or an infinity in a field offends too."),
        },
    .example = R"(EXECUTE FUNCTION TD_INPUTVALIDATOR(
  SERIES_SPEC(TABLE_NAME(readings), SERIES_ID(id), ROW_AXIS(TIMECODE(at)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  FUNC_PARAMS(FAILURE_MODE(FUNC_ALL))))",
    .bind = bind_validator,
});

}  // namespace
}  // namespace scidb::uaf
