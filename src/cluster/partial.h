// An aggregate in two halves: one that stops at its state, and one that merges such states and finishes.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "engine/aggregate/fold.h"

namespace scidb::cluster {

// Whether the states of all can travel, and are worth it.
bool can_split(std::span<const Aggregate> aggregates);
// Whether their states must be merged in the order of the cells.
bool depend_on_order(std::span<const Aggregate> aggregates);

// It must outlive what runs them.
class FirstHalves {
 public:
  explicit FirstHalves(std::vector<Aggregate> aggregates);
  FirstHalves(const FirstHalves&) = delete;
  FirstHalves& operator=(const FirstHalves&) = delete;

  const std::vector<Aggregate>& aggregates() const { return aggregates_; }

 private:
  std::deque<Fold> folds_;
  std::vector<Aggregate> aggregates_;
};

// They read the first halves' results, which are the attributes of `states` from `first` on.
std::vector<Aggregate> second_halves(std::span<const Aggregate> aggregates, const Schema& states, size_t first);

}  // namespace scidb::cluster
