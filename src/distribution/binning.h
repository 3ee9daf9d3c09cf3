// Choosing the bins of one column.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "distribution/counting.h"

namespace scidb::distribution {

inline constexpr size_t most_bins_of_a_column = 1'000'000;

// What a user asks for. Bounds are numbers, or seconds since 1970.
struct Binning {
  enum class Kind {
    Given,        // by `bounds`, or by `exact_bounds`
    Regular,      // `bounds` are the begin, the end and the stride
    Automatic,    // one for each value if those are few, else of equal weight
    EqualWeight,  // about `count`
    EqualWidth,   // at most `count`, between round numbers
    ByValue,
  };

  std::string column;
  Kind kind = Kind::Automatic;
  Vector<double> bounds = {};
  std::vector<std::string> exact_bounds = {};  // as literals of the column's type
  int64_t count = 0;                           // 0 and 1 leave it to the count of axes
};

// The bins of one column, as they are shown.
struct BinAxis {
  size_t size() const { return plan.by_value ? plan.cuts.size : has_no_bins ? 0 : bounds.size() + 1 - 2 * first_bin(); }
  // The place among the plan's bins of the first that is shown.
  size_t first_bin() const { return plan.by_value || is_closed ? 1 : 0; }
  // Nothing for a column that is neither a number nor a time.
  std::optional<double> lower(size_t bin) const;
  std::optional<double> upper(size_t bin) const;
  // The value, or the exact range.
  std::string label(size_t bin) const;
  // The same of the start of a bin; empty for the open end.
  std::string lower_label(size_t bin) const;

  TypeId type;
  CountPlan::Axis plan;  // it has no cut for a bound that no value can reach
  Vector<double> bounds = {};
  std::vector<std::string> exact_bounds = {};
  bool is_closed = false;    // if so, there are no bins outside the bounds
  bool has_no_bins = false;  // they were to be chosen from the values, and there are none
  bool has_equal_weights = false;
  std::optional<Vector<int64_t>> counts = {};  // of the plan's bins, if choosing them has shown those
};

// Whether the values must be read first.
bool reads_values(const Binning& binning);
// The condition may be null. `axes` is how many columns are binned together.
BinAxis choose_bins(const Binning& binning, const Source& source, const ExpressionPtr& condition, size_t axes);

// A number, or a time's seconds since 1970; nothing for another type.
std::optional<double> real_of_value(const Value& value);
std::string value_text(const Value& value);

}  // namespace scidb::distribution
