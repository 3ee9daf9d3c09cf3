// Counting the rows that meet a condition, in bins that are known.
#pragma once

#include <string>
#include <vector>

#include "array/format/bytes.h"
#include "distribution/source.h"

namespace scidb::distribution {

inline constexpr size_t most_axes = 3;

// Values of the rows that meet a condition, as the attributes of a node.
class Selection {
 public:
  // The condition may be null.
  Selection(const Source& source, const ExpressionPtr& condition, const std::vector<ExpressionPtr>& values);

  Node& node() const { return *node_; }
  Request request() const { return Request::everything(node_->schema()); }

 private:
  NodePtr node_;
};

// For a reader that comes back: a table is then read once, with all the columns that it will need, so each pass
// sees the same rows.
void hold_rows(const Source& source, const ExpressionPtr& condition, const std::vector<ExpressionPtr>& values);

// Plain data that says what to count, wherever the rows are.
struct CountPlan {
  struct Axis {
    // A NaN falls in the last bin of real keys, which lies past those that the cuts make.
    size_t bin_count(TypeId type) const { return cuts.size + 1 + (!by_value && has_real_keys(type)); }

    std::string column;
    Column cuts;            // as Bins takes them
    bool by_value = false;  // if so, `cuts` are distinct values, whose bins count from 1; any other value's is 0
  };

  std::string condition;
  std::vector<Axis> axes;
  std::string weight = {};  // a column, if any
};

// For each combination of bins, with the last axis's changing fastest. A row with a null among its values is in none.
struct Counts {
  // Adds those of other rows. The sums of weights depend on the order of these calls.
  void merge(const Counts& other);
  // The same for what a server sent: each bin that has rows, after the count of empty ones before it.
  void merge_written(ByteReader& in);

  Vector<int64_t> rows;
  Vector<double> weights;  // empty without a weight
};

Counts count_in_bins(const Source& source, const CountPlan& plan);
// The condition may be null.
int64_t count_rows(const Source& source, const ExpressionPtr& condition);

// The distinct values of a selection's one attribute, rising, with their counts.
struct Categories {
  Column values;
  Vector<int64_t> counts;
};
Categories count_categories(const Selection& selection, size_t most);

// The same as a stored chunk has, but for a type without keys, whose least and greatest are left null. With
// `finite_ends`, infinite values are not taken as those.
Statistics scan_statistics(const Selection& selection, bool finite_ends);

}  // namespace scidb::distribution
