// For ranks and quantiles within groups that are small and fill their boxes. A task then reads whole groups, and
// nothing is sorted by its coordinates.
#pragma once

#include <optional>

#include "afl/operators/rank.h"

namespace scidb::afl {

class DenseGroups {
 public:
  // Opens the input. Nothing, with no cell read, if the groups do not suit.
  static std::optional<DenseGroups> open(const Ranking& ranking);

  double cells_in_each() const { return volume(extent_) / volume(groups_in(extent_)); }
  // Keeps what `compute` makes of each task's cells: a dense tile with the value as its only column.
  NodePtr map(const Schema& schema, FunctionRef<Tile(const Tile&)> compute) const;

  Box groups_in(const Box& box) const;
  // The same rows, with those of each group one after the other.
  Tile in_lines(const Tile& cells) const;
  // The way back, for a column.
  Column from_lines(const Column& lines, const Box& box) const;

 private:
  DenseGroups(const Ranking& ranking, Box extent);
  double groups_for_each_task() const;

  const Ranking& ranking_;
  Box extent_;
  std::vector<size_t> line_order_;  // the dimensions of the groups, and then the others
};

// Visits each line's first row, and the rows in it that have a place in the order.
void for_each_line(const Tile& lines, size_t length, FunctionRef<void(size_t, std::span<const Row>)> visit);

}  // namespace scidb::afl
