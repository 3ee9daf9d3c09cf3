// The SQL functions that give distributions.
#include <algorithm>
#include <array>

#include "array/text.h"
#include "distribution/condition.h"
#include "distribution/histogram.h"
#include "pg/datums.h"
#include "pg/distribution/relation_source.h"
#include "pg/messages.h"
#include "pg/results.h"
#include "pg/sql_arrays.h"
#include "storage/index.h"

#include "pg/compat.h"

extern "C" {
#include <executor/executor.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

using namespace distribution;

constexpr int fewest_cumulative_bounds = 4;

DatumOrNull real_datum(std::optional<double> real) { return real ? DatumOrNull(Float8GetDatum(*real)) : std::nullopt; }
DatumOrNull count_datum(size_t count) { return Int64GetDatum(static_cast<int64_t>(count)); }

void require(const NullableDatum& argument, std::string_view name) {
  if (argument.isnull) throw error(sqlstate::invalid_parameter, "{} cannot be null", name);
}

Oid source_argument(FunctionCallInfo fcinfo) {
  require(fcinfo->args[0], "the source");
  return PG_GETARG_OID(0);
}

std::string text_of(const NullableDatum& text) { return text.isnull ? "" : std::string(varlena_view(text.value)); }
int integer_of(const NullableDatum& integer, int usual) {
  return integer.isnull ? usual : DatumGetInt32(integer.value);
}

std::span<const Datum> bounds_of(const NullableDatum& bounds, const std::string& column) {
  if (bounds.isnull) return {};
  const SqlArray array = unpack_array(bounds.value);
  const size_t null = std::find(array.nulls, array.nulls + array.values.size(), true) - array.nulls;
  if (null < array.values.size()) {
    throw error(sqlstate::invalid_parameter, "bound {} for column \"{}\" is null", null + 1, column);
  }
  return array.values;
}

// Bounds if there are any, else a count of bins of equal weight, else `usual`.
Binning binning_of(const NullableDatum& column, const NullableDatum& bounds, const NullableDatum& count,
                   Binning::Kind usual) {
  require(column, "the name of a column");
  Binning binning{text_of(column), usual};
  for (const Datum bound : bounds_of(bounds, binning.column)) binning.bounds.push_back(DatumGetFloat8(bound));
  if (!binning.bounds.empty() && !count.isnull) {
    throw error(sqlstate::invalid_parameter, "column \"{}\" can have bounds or a count of bins, but not both",
                binning.column);
  }
  if (!binning.bounds.empty()) binning.kind = Binning::Kind::Given;
  if (!count.isnull) binning.kind = Binning::Kind::EqualWeight;
  binning.count = integer_of(count, 0);
  return binning;
}

// From a value of the type scidb.bins.
Binning binning_of(const NullableDatum& bins) {
  require(bins, "the bins of a column");
  const auto field = [&](const char* name) {
    NullableDatum found{};
    found.value = server([&] { return GetAttributeByName(DatumGetHeapTupleHeader(bins.value), name, &found.isnull); });
    return found;
  };
  using enum Binning::Kind;
  constexpr std::pair<std::string_view, Binning::Kind> kinds[] = {{"given", Automatic},
                                                                  {"regular", Regular},
                                                                  {"equal weight", EqualWeight},
                                                                  {"equal width", EqualWidth},
                                                                  {"by value", ByValue}};
  const std::string name = text_of(field("kind"));
  const auto* kind = std::find_if(kinds, std::end(kinds), [&](const auto& each) { return each.first == name; });
  if (kind == std::end(kinds)) throw error(sqlstate::invalid_parameter, "\"{}\" is no kind of bins", name);
  Binning binning = binning_of(field("col"), field("bounds"), {0, true}, Automatic);
  binning.count = integer_of(field("count"), 0);
  if (kind->second != Automatic) binning.kind = kind->second;
  if (binning.kind == Regular && binning.bounds.size() != 3) {
    throw error(sqlstate::invalid_parameter, "regular bins need a begin, an end and a stride");
  }
  if (binning.kind != Automatic) return binning;
  for (const Datum bound : bounds_of(field("exact_bounds"), binning.column)) {
    binning.exact_bounds.emplace_back(varlena_view(bound));
    binning.kind = Given;
  }
  return binning;
}

// After the source come the bins of each axis, the condition and the weight.
Question question_of(FunctionCallInfo fcinfo, int axes) {
  Question question{{}, text_of(fcinfo->args[axes + 1]), text_of(fcinfo->args[axes + 2])};
  for (int axis = 1; axis <= axes; ++axis) question.axes.push_back(binning_of(fcinfo->args[axis]));
  return question;
}

Histogram answer(const Source& source, const Question& question) {
  Histogram histogram = make_histogram(source, question);
  if (histogram.nans == 0) return histogram;
  std::string columns;
  for (const Binning& axis : question.axes)
    columns += fmt::format("{}\"{}\"", columns.empty() ? "" : " or ", axis.column);
  notify(fmt::format("skipped {} {} where {} is NaN", histogram.nans, histogram.nans == 1 ? "row" : "rows", columns));
  return histogram;
}

// Fills the columns that the function is declared with. A digit at the end of a name is the number of an axis.
class BinRows {
 public:
  BinRows(FunctionCallInfo fcinfo, const Histogram& histogram) : rows_(fcinfo), histogram_(histogram) {
    constexpr std::array<std::string_view, 7> names{"bin", "lower", "upper", "label", "count", "weight", "bar"};
    for (size_t column = 0; column < rows_.width(); ++column) {
      std::string_view name = rows_.name_of(column);
      const bool has_axis = name.back() >= '1' && name.back() <= '3';
      axes_.push_back(has_axis ? name.back() - '1' : 0);
      name.remove_suffix(has_axis);
      contents_.push_back(static_cast<Content>(std::find(names.begin(), names.end(), name) - names.begin()));
    }
  }

  void add(size_t first, size_t end, std::span<const std::string> bars = {}) {
    for (size_t place = first; place < end; ++place) {
      std::array<size_t, 3> bins{};
      for (size_t axis = histogram_.axes.size(), rest = place; axis-- > 0; rest /= histogram_.axes[axis].size()) {
        bins[axis] = rest % histogram_.axes[axis].size();
      }
      rows_.add_by_column([&](size_t column) -> DatumOrNull {
        const BinAxis& axis = histogram_.axes[axes_[column]];
        const size_t bin = bins[axes_[column]];
        const Counts& counts = histogram_.counts;
        switch (contents_[column]) {
          case Content::Bin: return Int32GetDatum(static_cast<int32>(bin));
          case Content::Lower: return real_datum(axis.lower(bin));
          case Content::Upper: return real_datum(axis.upper(bin));
          case Content::Label: return make_text(axis.label(bin));
          case Content::Count: return count_datum(counts.rows[place]);
          case Content::Weight: return counts.weights.empty() ? std::nullopt : real_datum(counts.weights[place]);
          default: return make_text(bars[place]);
        }
      });
    }
  }

 private:
  enum class Content { Bin, Lower, Upper, Label, Count, Weight, Bar };

  ResultRows rows_;
  const Histogram& histogram_;
  std::vector<size_t> axes_;
  std::vector<Content> contents_;
};

Datum return_bins(FunctionCallInfo fcinfo, const Question& question) {
  const Histogram histogram = answer(RelationSource(source_argument(fcinfo)).source, question);
  BinRows(fcinfo, histogram).add(0, histogram.counts.rows.size());
  return 0;
}

size_t most_bounds(const NullableDatum& argument) {
  const int most = integer_of(argument, INT32_MAX);
  if (most >= fewest_cumulative_bounds) return most;
  throw error(sqlstate::invalid_parameter, "max_bounds must be at least {}, not {}", fewest_cumulative_bounds, most);
}

void add_cumulative(ResultRows& rows, const Source& source, const std::string& column_name,
                    const std::string& condition, size_t most) {
  const Binning automatic{column_name};
  const Histogram histogram = answer(source, {{automatic}, condition});
  const BinAxis& axis = histogram.axes[0];
  for (const Step& step : cumulative_steps(histogram, most)) {
    rows.add_by_column([&](size_t column) -> DatumOrNull {
      const std::string_view name = rows.name_of(column);
      if (name == "name") return make_text(axis.plan.column);
      if (name == "count") return count_datum(step.rows_below);
      if (step.bin == axis.size()) return std::nullopt;
      return name == "bound" ? real_datum(axis.lower(step.bin)) : make_text(axis.lower_label(step.bin));
    });
  }
}

// The columns that the user may read. A table is read once for all of them.
std::vector<Field> hold_readable(const RelationSource& relation, const ExpressionPtr& condition) {
  std::vector<Field> fields;
  std::vector<ExpressionPtr> needed;
  for (const Field& field : relation.source.fields) {
    if (!relation.may_read(field)) continue;
    fields.push_back(field);
    needed.push_back(field.value);
  }
  hold_rows(relation.source, condition, needed);
  return fields;
}

void add_column_range(ResultRows& rows, const RelationSource& relation, const Field& field) {
  const Statistics found = column_statistics(relation.source, field.value);
  const bool is_attribute = relation.array && field.value->kind == Expression::Kind::Attribute;
  const uint64_t bytes = is_attribute ? index_bytes(*relation.array, field.value->place) : 0;
  rows.add_by_column([&](size_t column) -> DatumOrNull {
    const std::string_view name = rows.name_of(column);
    const Value& end = name.ends_with("min") ? found.min : found.max;
    if (name == "name") return make_text(field.name);
    if (name.starts_with("actual")) return real_datum(real_of_value(end));
    if (name.starts_with("exact")) return end.is_null() ? DatumOrNull() : make_text(value_text(end));
    if (name == "index_bytes") return bytes == 0 ? std::nullopt : count_datum(bytes);
    return count_datum(name == "nulls" ? found.nulls : name == "nans" ? found.nans : found.values + found.nulls);
  });
}

plot::ImageFormat image_format(const std::string& name) {
  const std::string lower = to_lower(name);
  if (lower == "png") return plot::ImageFormat::Png;
  if (lower == "svg") return plot::ImageFormat::Svg;
  if (lower == "jpeg" || lower == "jpg") return plot::ImageFormat::Jpeg;
  throw error(sqlstate::invalid_parameter, "a picture's format is png, svg or jpeg, not \"{}\"", name);
}

}  // namespace

SCIDB_FUNCTION(scidb_distribution) {
  const NullableDatum* arguments = fcinfo->args;
  return return_bins(fcinfo, {{binning_of(arguments[1], arguments[3], arguments[4], Binning::Kind::Automatic)},
                              text_of(arguments[2])});
}

SCIDB_FUNCTION(scidb_joint_distribution) {
  const NullableDatum* arguments = fcinfo->args;
  return return_bins(fcinfo, {{binning_of(arguments[1], arguments[4], arguments[6], Binning::Kind::EqualWidth),
                               binning_of(arguments[2], arguments[5], arguments[7], Binning::Kind::EqualWidth)},
                              text_of(arguments[3])});
}

SCIDB_FUNCTION(scidb_histogram) { return return_bins(fcinfo, question_of(fcinfo, PG_NARGS() - 3)); }

SCIDB_FUNCTION(scidb_cumulative_distribution) {
  const size_t most = most_bounds(fcinfo->args[3]);
  require(fcinfo->args[1], "the name of a column");
  const RelationSource relation(source_argument(fcinfo));
  ResultRows rows(fcinfo);
  add_cumulative(rows, relation.source, text_of(fcinfo->args[1]), text_of(fcinfo->args[2]), most);
  return 0;
}

SCIDB_FUNCTION(scidb_cumulative_distributions) {
  const size_t most = most_bounds(fcinfo->args[2]);
  const RelationSource relation(source_argument(fcinfo));
  const std::string condition = text_of(fcinfo->args[1]);
  ResultRows rows(fcinfo);
  for (const Field& field : hold_readable(relation, parse_condition(condition, relation.source))) {
    add_cumulative(rows, relation.source, field.name, condition, most);
  }
  return 0;
}

SCIDB_FUNCTION(scidb_count_where) {
  const RelationSource relation(source_argument(fcinfo));
  PG_RETURN_INT64(count_rows(relation.source, parse_condition(text_of(fcinfo->args[1]), relation.source)));
}

SCIDB_FUNCTION(scidb_column_ranges) {
  const RelationSource relation(source_argument(fcinfo));
  ResultRows rows(fcinfo);
  if (PG_ARGISNULL(1)) {
    for (const Field& field : hold_readable(relation, nullptr)) add_column_range(rows, relation, field);
    return 0;
  }
  const std::string column = text_of(fcinfo->args[1]);
  const ExpressionPtr value = relation.source.read(column);
  add_column_range(rows, relation, {relation.source.find(column)->name, value});
  return 0;
}

SCIDB_FUNCTION(scidb_histogram_bars) {
  const Histogram histogram = answer(RelationSource(source_argument(fcinfo)).source, question_of(fcinfo, 1));
  require(fcinfo->args[4], "the width");
  const bool in_unicode = GetDatabaseEncoding() == PG_UTF8 && pg_get_client_encoding() == PG_UTF8;
  const auto [first, end] = bins_to_show(histogram);
  BinRows(fcinfo, histogram).add(first, end, text_bars(histogram, PG_GETARG_INT32(4), in_unicode));
  return 0;
}

SCIDB_FUNCTION(scidb_histogram_picture) {
  const int axes = PG_NARGS() - 6;
  const Question question = question_of(fcinfo, axes);
  const RelationSource relation(source_argument(fcinfo));
  const NullableDatum* options = fcinfo->args + axes + 3;
  const std::string where = trim(question.condition).empty() ? "" : " where " + question.condition;
  const PictureOptions picture{relation.source.name + where, question.weight, image_format(text_of(options[0])),
                               integer_of(options[1], 0), integer_of(options[2], 0)};
  return make_varlena(draw_histogram(answer(relation.source, question), picture));
}

}  // namespace scidb::pg
