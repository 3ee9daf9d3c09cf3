// Drops groups that HAVING or ORDER BY ... LIMIT will surely drop, before their results are worked out. PostgreSQL
// still tests and sorts the others, so an estimate of each aggregate is enough.
#pragma once

#include <optional>
#include <vector>

#include "pg/scan/translation.h"

namespace scidb::pg {

class GroupPruning {
 public:
  GroupPruning(const ScanPlan& plan, const Translator& translate);

  // Gives doubles that are within a few roundings of one output of the plan, or a place holder.
  using Estimate = FunctionRef<Column(size_t output)>;
  // For each of these next groups, a byte that is 1 if it can be dropped. Null if nothing is known.
  Buffer hopeless(size_t size, Estimate estimate);

 private:
  struct Test {
    size_t output;
    Comparison how;
    double bound;
  };
  void mark_beaten(const Column& estimates, uint8_t* marks);

  std::vector<Test> tests_;
  std::optional<size_t> sorted_output_;
  int sort_flags_ = 0;
  size_t limit_;
  Vector<double> best_;  // a heap of the least codes so far, the greatest first
};

}  // namespace scidb::pg
