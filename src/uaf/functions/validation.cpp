// Listing what is wrong with a series or a matrix.
#include <cmath>

#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"
#include "uaf/function.h"
#include "uaf/functions/raw_axes.h"

namespace scidb::uaf {
namespace {

using numeric::Spacing;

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
      if (checks_payload) payload_.push_back(is_numeric(values.type) ? cast_column(values, TypeId::Double) : values);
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
  for (size_t field = 0; is_sound && checks_payload && field < series.columns.size(); ++field)
    is_sound = series.is_finite(field);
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
