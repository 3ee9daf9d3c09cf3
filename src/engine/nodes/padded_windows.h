// Windows of aggregates that are not folds, over cells that fill much of their box.
#pragma once

#include <optional>

#include "engine/nodes/dense_windows.h"

namespace scidb {

// Pads the box until no window is cut short, and then takes each aggregate in its own way.
class PaddedWindows {
 public:
  // The list must outlive it.
  explicit PaddedWindows(const AggregateList& list);

  // The windows around the cells in `box`. Nothing if an aggregate has no such way, or the cells are too scattered.
  std::optional<Tile> compute(const Mosaic& cells, const Box& box, std::span<const Reach> reach) const;

 private:
  const AggregateList& list_;
  AggregateList folds_;
  bool takes_all_ = true;
};

}  // namespace scidb
