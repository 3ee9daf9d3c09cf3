#pragma once

#include <memory>
#include <optional>

#include "engine/collect/cell_collector.h"
#include "engine/collect/tile_store.h"

namespace scidb::formats {

bool are_disjoint(const TileStore& tiles);

// Makes an array of runs of cells along its last dimension. Runs that stack into large boxes stay the dense tiles that
// they are; only the rest are given coordinates and sorted.
class PlacedCells {
 public:
  // With `may_repeat`, the later of two cells at one position wins. Otherwise they are an error.
  PlacedCells(const Schema& schema, bool may_repeat);

  // The runs that follow are rows of this tile, which must last until end_block.
  void start_block(const Tile& cells) { block_ = &cells; }
  void add_run(const Point& start, size_t first_row, size_t count);
  void end_block();
  NodePtr finish();

 private:
  struct Run {
    size_t first_row, count;
  };
  std::vector<Tile> stack_runs() const;
  void collect_runs();
  CellCollector& collector();

  const Schema& schema_;
  bool may_repeat_;
  const Tile* block_ = nullptr;
  Vector<Run> runs_;
  Vector<Coordinate> starts_;  // a point for each run
  // Tiles are kept until the first block that needs the collector, which then takes them all.
  std::shared_ptr<TileStore> tiles_ = std::make_shared<TileStore>();
  std::optional<CellCollector> collector_;
  uint64_t sequence_ = 0;
};

}  // namespace scidb::formats
