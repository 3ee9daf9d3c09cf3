// percentile_cont and percentile_disc, of values that a double holds exactly. NaN is the greatest.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "engine/collect/rows.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

// Thrown by a percentile whose values no longer fit in memory.
struct ManyValues {};

class Percentile {
 public:
  static bool is_one(Term aggregate);
  Percentile(Term aggregate, const Translator& translate);

  // It keeps the values in memory, and gives a double.
  Aggregate of_kept_values(const ExpressionPtr& value) const;

  // Sorts, and so can spill. Each group gets one or two rows, of its keys and three doubles: the two values that the
  // result lies between, and the count. The greatest of each are the parts of the result.
  std::shared_ptr<RowSet> pick_sorted(Node& cells, const Expressions& keys, const ExpressionPtr& value) const;
  Column of_picked(std::span<const Column> parts) const;

 private:
  // From 0.
  std::pair<int64_t, int64_t> ranks_among(int64_t count) const;
  double between(double lower, double upper, int64_t count) const;
  double of_values(std::span<double> values) const;

  double fraction_;
  bool interpolates_;
};

}  // namespace scidb::pg
