#include "formats/placed_cells.h"

#include <algorithm>

#include "engine/runtime.h"

namespace scidb::formats {
namespace {

constexpr size_t fewest_cells_per_tile = 256;
// The ragged start and end of any block.
constexpr size_t tiles_per_dimension = 4;

struct Stack {
  Box box;
  size_t first_row, count;
};

// Grows `lower` by `upper` if its rows then still fill a box in row-major order.
bool stack_onto(Stack& lower, const Stack& upper) {
  if (lower.first_row + lower.count != upper.first_row) return false;
  size_t axis = 0;
  while (axis < lower.box.size() && lower.box[axis] == upper.box[axis] && lower.box[axis].length() == 1) ++axis;
  if (axis == lower.box.size() || lower.box[axis].high + 1 != upper.box[axis].low) return false;
  if (!std::equal(lower.box.begin() + axis + 1, lower.box.end(), upper.box.begin() + axis + 1)) return false;
  lower.box[axis].high = upper.box[axis].high;
  lower.count += upper.count;
  return true;
}

}  // namespace

bool are_disjoint(const TileStore& tiles) {
  Regions regions;
  for (size_t number = 0; number < tiles.size(); ++number) regions.push_back(tiles.region(number));
  const RegionIndex index(std::move(regions));
  return std::all_of(index.regions().begin(), index.regions().end(), [&](const Region& region) {
    checkpoint();
    return index.overlapping(region.box).size() == 1;
  });
}

PlacedCells::PlacedCells(const Schema& schema, bool may_repeat) : schema_(schema), may_repeat_(may_repeat) {}

void PlacedCells::add_run(const Point& start, size_t first_row, size_t count) {
  runs_.push_back({first_row, count});
  for (const Coordinate coordinate : start) starts_.push_back(coordinate);
}

// Gives none if they would be too many.
std::vector<Tile> PlacedCells::stack_runs() const {
  const size_t rank = schema_.rank(), most = block_->size / fewest_cells_per_tile + tiles_per_dimension * rank;
  std::vector<Stack> stacks;
  Stack next = {Box(rank), 0, 0};
  for (size_t run = 0; run < runs_.size(); ++run) {
    for (size_t axis = 0; axis < rank; ++axis)
      next.box[axis] = {starts_[run * rank + axis], starts_[run * rank + axis]};
    next.box.back().high += runs_[run].count - 1;
    next.first_row = runs_[run].first_row;
    next.count = runs_[run].count;
    if (stacks.empty() || !stack_onto(stacks.back(), next)) stacks.push_back(next);
    while (stacks.size() > 1 && stack_onto(stacks[stacks.size() - 2], stacks.back())) stacks.pop_back();
    if (stacks.size() > most) return {};
  }
  std::vector<Tile> tiles;
  for (const Stack& stack : stacks) {
    Tile& tile = tiles.emplace_back(Tile::dense(stack.box));
    tile.absent = block_->absent.from(stack.first_row);
    for (const Column& column : block_->columns) tile.columns.push_back(column.slice(stack.first_row, stack.count));
  }
  return tiles;
}

void PlacedCells::collect_runs() {
  const size_t rank = schema_.rank();
  std::vector<Column> coordinates;
  while (coordinates.size() < rank) coordinates.push_back(Column::allocate(TypeId::Int64, block_->size));
  Vector<Row> rows;
  rows.reserve(block_->size);
  for (size_t run = 0; run < runs_.size(); ++run) {
    for (size_t step = 0; step < runs_[run].count; ++step) {
      if (block_->is_absent(runs_[run].first_row + step)) continue;
      for (size_t axis = 0; axis < rank; ++axis) {
        coordinates[axis].data<Coordinate>()[rows.size()] = starts_[run * rank + axis] + (axis + 1 == rank ? step : 0);
      }
      rows.push_back(runs_[run].first_row + step);
    }
  }
  if (rows.empty()) return;
  for (Column& column : coordinates) column.size = rows.size();
  CellCollector& target = collector();
  target.add(coordinates, rows.size() == block_->size ? block_->columns : take(block_->columns, rows), sequence_++);
}

CellCollector& PlacedCells::collector() {
  if (collector_) return *collector_;
  collector_.emplace(schema_, may_repeat_ ? CellCollector::Collisions::LastWins : CellCollector::Collisions::Error);
  for (size_t number = 0; number < tiles_->size(); ++number) {
    checkpoint();
    const Tile cells = to_sparse(tiles_->get(number));
    if (cells.size > 0) collector_->add(cells.coordinates, cells.columns, sequence_++);
    tiles_->drop(number);
  }
  return *collector_;
}

void PlacedCells::end_block() {
  std::vector<Tile> tiles = collector_ ? std::vector<Tile>() : stack_runs();
  if (tiles.empty()) collect_runs();
  for (Tile& tile : tiles) tiles_->add(std::move(tile));
  runs_.clear();
  starts_.clear();
}

NodePtr PlacedCells::finish() {
  return !collector_ && are_disjoint(*tiles_) ? make_stored_tiles(schema_, tiles_) : collector().finish();
}

}  // namespace scidb::formats
