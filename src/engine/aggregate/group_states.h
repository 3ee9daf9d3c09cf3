#pragma once

#include <memory>
#include <span>
#include <vector>

#include "array/tile.h"
#include "engine/aggregate/aggregate.h"
#include "engine/expression/evaluator.h"

namespace scidb {

// Aggregates with their arguments compiled. Many threads may share one.
class AggregateList {
 public:
  AggregateList() = default;
  explicit AggregateList(std::vector<Aggregate> aggregates);

  const std::vector<Aggregate>& aggregates() const { return aggregates_; }
  // The arguments of one aggregate, for each row of the tile.
  std::vector<Column> arguments(size_t aggregate, const Tile& tile) const;
  void mark_attributes(std::vector<bool>& attributes) const;

 private:
  std::vector<Aggregate> aggregates_;
  std::vector<std::vector<Evaluator>> evaluators_;
};

// The running states of a list of aggregates, for groups numbered from 0. The list must outlive it.
class GroupStates {
 public:
  explicit GroupStates(const AggregateList& list, size_t groups = 0);
  GroupStates(GroupStates&&) noexcept;
  GroupStates& operator=(GroupStates&&) noexcept;
  ~GroupStates();

  size_t size() const;
  // Only ever grows, in amortized constant time.
  void resize(size_t groups);
  // Adds each row of the tile to its group. Empty cells, and rows whose group is no_row, are left out. Arguments that
  // read no coordinate need only the tile's `size` and `columns`.
  void add(const Tile& tile, std::span<const Row> groups);
  // The fast way for dense tiles. The stripes cover every row once.
  void add(const Tile& tile, std::span<const Stripe> stripes);
  // Adds the other's group i, which holds later rows, to our groups[i].
  void merge(const GroupStates& other, std::span<const Row> groups);
  // The same, to our group i.
  void merge(const GroupStates& other);
  // Makes each group the merger of a frame of the groups that there were.
  void merge_frames(Frames frames);

  // 1 for each group that got no cell; null if all got one.
  Buffer absent() const;
  // One column for each aggregate. Call it once.
  std::vector<Column> finish();

 private:
  struct States;
  std::unique_ptr<States> states_;
};

}  // namespace scidb
