#include "afl/operators/dense_groups.h"

#include <algorithm>

#include "engine/collect/tile_store.h"
#include "engine/nodes/offsets.h"

namespace scidb::afl {

DenseGroups::DenseGroups(const Ranking& ranking, Box extent)
    : ranking_(ranking), extent_(std::move(extent)), line_order_(ranking.groups) {
  for (size_t dimension = 0; dimension < extent_.size(); ++dimension) {
    if (std::ranges::count(ranking.groups, dimension) == 0) line_order_.push_back(dimension);
  }
}

std::optional<DenseGroups> DenseGroups::open(const Ranking& ranking) {
  if (ranking.groups.empty()) return std::nullopt;
  Node& input = *ranking.input;
  const Regions regions = input.open(request_for(input.schema(), {attribute_of(input.schema(), ranking.attribute)}));
  if (regions.empty() || !suits_dense(bounding_box(regions), total_cells(regions))) return std::nullopt;
  const DenseGroups groups(ranking, bounding_box(regions));
  // Each chunk is read once for each task that takes a part of it.
  constexpr double most_readings = 16;
  const double task_groups = groups.groups_for_each_task();
  const auto is_cut_fine = [&](const Region& region) {
    return volume(groups.groups_in(region.box)) > most_readings * task_groups;
  };
  if (task_groups < 1 || std::ranges::any_of(regions, is_cut_fine)) return std::nullopt;
  return groups;
}

double DenseGroups::groups_for_each_task() const {
  return std::min(4 * chunk_cells, static_cast<double>(memory_limit()) / 1024) / cells_in_each();
}

NodePtr DenseGroups::map(const Schema& schema, FunctionRef<Tile(const Tile&)> compute) const {
  const Regions tasks = grid_regions(groups_in(extent_), balanced_edges(groups_in(extent_), groups_for_each_task()));
  auto tiles = std::make_shared<TileStore>();
  parallel_for(tasks.size(), [&](size_t task) {
    Box box = extent_;
    for (size_t place = 0; place < ranking_.groups.size(); ++place)
      box[ranking_.groups[place]] = tasks[task].box[place];
    Tile cells = gather(*ranking_.input, box);
    if (cells.size == 0) return;
    cells.columns = {cells.columns[ranking_.attribute]};
    tiles->add(compute(assemble_dense({&cells, 1}, box)));
  });
  return make_stored_tiles(schema, std::move(tiles));
}

Box DenseGroups::groups_in(const Box& box) const {
  Box groups;
  for (const size_t dimension : ranking_.groups) groups.push_back(box[dimension]);
  return groups;
}

Tile DenseGroups::in_lines(const Tile& cells) const {
  const std::vector<size_t> strides = strides_of(cells.box);
  AxisOffsets offsets;
  for (const size_t dimension : line_order_)
    offsets.push_back(spaced_offsets(cells.box[dimension].length(), strides[dimension]));
  return take_grid(cells, offsets, cells.box);
}

Column DenseGroups::from_lines(const Column& lines, const Box& box) const {
  AxisOffsets offsets(box.size());
  size_t stride = lines.size;
  for (const size_t dimension : line_order_) {
    stride /= box[dimension].length();
    offsets[dimension] = spaced_offsets(box[dimension].length(), stride);
  }
  return take_grid(lines, offsets);
}

void for_each_line(const Tile& lines, size_t length, FunctionRef<void(size_t, std::span<const Row>)> visit) {
  const Buffer skipped = either(lines.absent, unranked(lines.columns[0]).values, lines.size);
  Vector<Row> rows(length);
  for (size_t first = 0; first < lines.size; first += length) {
    checkpoint();
    visit(first, {rows.data(), list_zeros(skipped.as<uint8_t>() + first, length, first, rows.data())});
  }
}

}  // namespace scidb::afl
