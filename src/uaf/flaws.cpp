// What is checked of an instance before a kernel sees it.
#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/collect/ordering.h"
#include "numeric/sums.h"
#include "uaf/instances.h"

namespace scidb::uaf {
namespace {

[[noreturn]] void reject(OnFlaw policy, std::string reason) {
  if (policy == OnFlaw::Refuse) throw Error(sqlstate::data_exception, std::move(reason));
  throw Failure{std::move(reason)};
}

size_t first_not_finite(numeric::Values values) {
  return std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); }) - values.begin();
}

bool is_usable(const Column& axis, size_t row) {
  if (axis.is_missing(row)) return false;
  switch (axis.type) {
    case TypeId::Double: return std::isfinite(axis.data<double>()[row]);
    case TypeId::Date: return axis.data<int32_t>()[row] != INT32_MIN && axis.data<int32_t>()[row] != INT32_MAX;
    case TypeId::DateTime: return axis.data<int64_t>()[row] != INT64_MIN && axis.data<int64_t>()[row] != INT64_MAX;
    case TypeId::DateTimeTz: {
      const int64_t time = ZonedTime::from_bytes(axis.data<std::string_view>()[row]).utc;
      return time != INT64_MIN && time != INT64_MAX;
    }
    default: return true;
  }
}

// The first row after `first` that differs from the one before it, or equals it.
size_t find_step(const Column& axis, size_t first, bool equal) {
  return with_storage_type(axis.type, [&]<class T>(T) {
    const T* values = axis.data<T>();
    size_t row = first + 1;
    if constexpr (std::is_arithmetic_v<T>) {
      while (row < axis.size && (values[row] == values[row - 1]) != equal) ++row;
    } else {
      while (row < axis.size && (compare_bytes(axis.type, values[row], values[row - 1]) == 0) != equal) ++row;
    }
    return row;
  });
}

class Checker {
 public:
  Checker(const Source& source, Series& series, const Block& block)
      : input_(source.input), rule_(source.rule), series_(series), block_(block) {}

  void check() {
    const bool is_matrix = input_.is_matrix();
    if (!block_.is_grid) {
      check_axis_values();
      if (!is_matrix) {
        check_duplicates();
      } else if (rule_.duplicates == OnFlaw::Accept) {
        complete_matrix();
      } else {
        shape_matrix();
      }
    }
    const size_t loaded = series_.size;
    if (rule_.nulls != OnFlaw::Accept && input_.content != MultivarAnytype) check_payload();
    if (rule_.uneven == OnFlaw::Accept || (block_.is_even && series_.size == loaded)) return;
    check_steps(series_.axis, input_.axis);
    if (is_matrix) check_steps(series_.column_axis, input_.column_axis);
  }

 private:
  static std::string place(const Field& field, const Column& axis, size_t row) {
    return fmt::format("{} = {}", field.name, to_text(axis.at(row)));
  }
  std::string cell(size_t row, size_t column) const {
    return place(input_.axis, series_.axis, row) + ", " + place(input_.column_axis, series_.column_axis, column);
  }

  void keep_points(FunctionRef<bool(size_t)> is_kept) {
    Vector<Row> rows;
    for (size_t row = 0; row < series_.size; ++row) {
      if (is_kept(row)) rows.push_back(row);
    }
    if (rows.empty()) throw failure("all of its {} points are null", series_.size);
    series_.size = rows.size();
    series_.counted_from.reset();
    series_.axis = take(series_.axis, rows);
    series_.column_axis = take(series_.column_axis, rows);
    series_.columns = take(series_.columns, rows);
  }

  // The first axis is sorted, so what cannot be used lies at its ends.
  void check_axis_values() {
    const Column &axis = series_.axis, &columns = series_.column_axis;
    const std::optional<size_t> column_row = columns ? first_unusable(columns) : std::nullopt;
    const size_t row = is_usable(axis, 0) ? axis.size - 1 : 0;
    if (is_usable(axis, row) && !column_row) return;
    if (rule_.nulls == OnFlaw::Fail || rule_.nulls == OnFlaw::Refuse) {
      reject(rule_.nulls, "it has a point at " + (column_row ? place(input_.column_axis, columns, *column_row)
                                                             : place(input_.axis, axis, row)));
    }
    keep_points([&](size_t point) { return is_usable(axis, point) && (!columns || is_usable(columns, point)); });
  }

  void check_duplicates() const {
    if (rule_.duplicates == OnFlaw::Accept) return;
    const size_t row = find_step(series_.axis, 0, true);
    if (row < series_.size) reject(rule_.duplicates, "it has two points at " + place(input_.axis, series_.axis, row));
  }

  // Every row must have the columns of the first.
  void shape_matrix() {
    const Column &rows = series_.axis, &columns = series_.column_axis;
    const size_t width = find_step(rows, 0, false);
    Vector<Row> starts;
    for (size_t first = 0; first < series_.size; first += width) {
      checkpoint();
      const size_t length = find_step(rows, first, false) - first;
      if (const size_t repeat = find_step(columns.slice(first, length), 0, true); repeat < length) {
        reject(rule_.duplicates, "it has two cells at " + cell(first, first + repeat));
      }
      for (size_t column = 0; first > 0 && column < std::max(length, width); ++column) {
        const int order = column == length  ? 1
                          : column == width ? -1
                                            : compare(columns, first + column, columns, column);
        if (order != 0)
          reject(rule_.duplicates, "it has no cell at " + (order > 0 ? cell(first, column) : cell(0, first + column)));
      }
      starts.push_back(first);
    }
    series_.axis = take(rows, starts);
    series_.column_axis = columns.slice(0, width);
  }

  // Leaves only the distinct values in the axis, rising, and returns the place of each cell among them.
  static Vector<Row> rank_cells(Column& axis) {
    const SortKey key = {0};
    const Vector<Row> order = sorted_order({axis}, {&key, 1});
    const Column sorted = take(axis, order);
    Vector<Row> ranks(axis.size), firsts;
    for (size_t first = 0, end = 0; first < axis.size; first = end) {
      checkpoint();
      end = find_step(sorted, first, false);
      for (size_t cell = first; cell < end; ++cell) ranks[order[cell]] = firsts.size();
      firsts.push_back(first);
    }
    axis = take(sorted, firsts);
    return ranks;
  }

  void complete_matrix() {
    const Vector<Row> rows = rank_cells(series_.axis), columns = rank_cells(series_.column_axis);
    Vector<Row> sources(series_.height() * series_.width(), no_row);
    numeric::for_each_index(series_.size,
                            [&](size_t cell) { sources[rows[cell] * series_.width() + columns[cell]] = cell; });
    series_.size = sources.size();
    series_.columns = take(series_.columns, sources);
    for (const Column& field : series_.columns) {
      if (field.type != TypeId::Double) continue;
      numeric::for_each_index(sources.size(), [&](size_t cell) {
        if (sources[cell] == no_row) field.data<double>()[cell] = null_real;
      });
    }
  }

  void check_payload() {
    for (size_t field = 0; field < series_.columns.size(); ++field) {
      if (series_.is_finite(field)) continue;
      const std::span<const double> values = series_.field(field, 0, series_.size);
      if (rule_.nulls == OnFlaw::Skip && !input_.is_matrix()) {
        keep_points([&](size_t row) { return std::isfinite(values[row]); });
        continue;
      }
      const size_t row = first_not_finite(values), width = series_.width();
      reject(rule_.nulls, fmt::format("{} is {} at {}", input_.fields[field].name,
                                      is_null(values[row])      ? "null"
                                      : std::isnan(values[row]) ? "NaN"
                                                                : "infinite",
                                      width > 0 ? cell(row / width, row % width)
                                                : place(input_.axis, series_.axis_part(row, 1), 0)));
    }
  }

  void check_steps(const Column& axis, const Field& field) const {
    const std::optional<size_t> row = first_uneven_step(axis);
    if (row)
      reject(rule_.uneven,
             fmt::format("its axis is irregular: the step to {} differs from those before", place(field, axis, *row)));
  }

  const Input& input_;
  const InputRule& rule_;
  Series& series_;
  const Block& block_;
};

}  // namespace

size_t finite_instances(const Series& series, size_t first, size_t count) {
  for (const Column& field : series.columns) {
    const numeric::Values values(field.data<double>() + first * series.size, count * series.size);
    if (!numeric::all_finite(values)) count = first_not_finite(values) / series.size;
  }
  return count;
}

std::optional<size_t> first_unusable(const Column& axis) {
  if (axis.type == TypeId::Int64 && !axis.missing) return std::nullopt;
  for (size_t row = 0; row < axis.size; ++row) {
    if (!is_usable(axis, row)) return row;
  }
  return std::nullopt;
}

void move_on(Series& series, Scratch& scratch, size_t count) {
  scratch.adjacent -= count;
  series.identifier_row += count;
  for (Column& field : series.columns) {
    field.values = Buffer(nullptr, field.data<double>() + count * series.size);
    if (field.missing) field.missing = Buffer(nullptr, field.missing_bytes() + count * series.size);
  }
}

void load_checked(const Source& source, const Block& block, size_t instance, Series& series, Scratch& scratch) {
  if (scratch.adjacent > 0 && series.block == &block && instance == series.identifier_row + 1)
    return move_on(series, scratch, 1);
  scratch.adjacent = 0;
  const Input& input = source.input;
  series.input = &input;
  series.identifiers = block.identifiers;
  series.identifier_row = instance;
  series.counted_from.reset();
  series.block = &block;
  series.scratch = &scratch;
  series.columns.resize(input.fields.size());
  const size_t adjacent = block.load(instance, series, scratch);
  if (input.art && series.size == 1 && series.axis.is_missing(0)) {
    throw failure("it has no result in \"{}\", as {} could not compute it", input.table, input.art->function);
  }
  if (input.by_name) {
    series.size = 0;
    series.axis = series.column_axis = {};
    return;
  }
  if (!source.rule.raw) Checker(source, series, block).check();
  if (adjacent == 0 || series.size != block.points(instance)) return;
  // One pass costs less than one for each.
  scratch.adjacent = source.rule.nulls == OnFlaw::Accept
                         ? adjacent
                         : finite_instances(series, 1, std::min(adjacent, adjacent_points / series.size));
}

}  // namespace scidb::uaf
