// percentile_cont and percentile_disc, of values that a double holds exactly. NaN is the greatest.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/collect/rows.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

// Thrown by a percentile whose values no longer fit in memory.
struct ManyValues {};

class Percentile {
 public:
  static constexpr int most_fractions = 128;
  static bool is_one(Term aggregate);
  Percentile(Term aggregate, const Translator& translate);

  // It keeps the values in memory. The result for each group is the bytes of a double for each fraction.
  Aggregate of_kept_values(const ExpressionPtr& value) const;

  // Sorts, and so can spill. Each group gets some rows, of its keys and `picked_columns()` doubles: its count, and for
  // each fraction the two values that the result lies between. The greatest of each are the parts of the result.
  std::shared_ptr<RowSet> pick_sorted(Node& cells, const Expressions& keys, const ExpressionPtr& value) const;
  size_t picked_columns() const { return 1 + 2 * fractions_.size(); }
  // In the form that `of_kept_values` gives.
  Column of_picked(std::span<const Column> parts) const;

  // From that form to the aggregate's type. It is called on the backend's thread.
  Column finish(const Column& results) const;

 private:
  // Two for each fraction, from 0.
  void list_ranks(int64_t count, std::vector<int64_t>& ranks) const;
  // `picked` gives the value at a place in that list.
  void push_results(std::span<const int64_t> ranks, int64_t count, FunctionRef<double(size_t)> picked,
                    ColumnBuilder& results) const;

  std::vector<double> fractions_;
  bool interpolates_;
  Oid type_;
};

}  // namespace scidb::pg
