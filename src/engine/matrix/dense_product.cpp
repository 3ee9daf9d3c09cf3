#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <functional>

#include "array/error.h"
#include "array/read_ahead.h"
#include "engine/collect/rows.h"
#include "engine/matrix/matrix.h"
#include "engine/nodes/nodes.h"
#include "engine/nodes/offsets.h"
#include "numeric/product.h"
#include "numeric/sums.h"

namespace scidb {
namespace {

// A depth at which a panel stays in the L1 cache.
constexpr int64_t block_edge = 256;

// Where both operands are this thin, a block is deeper, so that it is worth reading.
constexpr int64_t thin_lines = 32, thin_depth = 2048;
// Panels would be mostly padding for so few columns.
constexpr int64_t most_unpacked_columns = 4;
// A dot product is worth its call from this length.
constexpr size_t shortest_dot = 16;
// A result of one block is cut along the inner dimension into at most this many tasks.
constexpr size_t most_inner_tasks = 32;

size_t blocks_in(Range range, int64_t edge) { return (range.length() + edge - 1) / edge; }

Range block_of(Range whole, size_t block, int64_t edge) {
  const Coordinate low = whole.low + static_cast<int64_t>(block) * edge;
  return {low, std::min(whole.high, low + edge - 1)};
}

// How an operand is cut: into so many of its lines, which reach the result, by so many steps of the inner dimension.
struct BlockShape {
  int64_t lines = block_edge, depth = block_edge;
};

// Some rows of the left operand, or columns of the right one, packed block by block.
class PackedOperand {
 public:
  // `axis` is the operand's dimension that reaches the result. The node is open. Blocks that are used only once are
  // packed as they are needed. For a narrow product they stay as they are, each one panel.
  PackedOperand(const Node& node, size_t axis, Box box, BlockShape shape, bool is_used_again, bool is_packed)
      : node_(node),
        axis_(axis),
        box_(std::move(box)),
        shape_(shape),
        is_packed_(is_packed),
        panel_lines_(axis == 0 ? numeric::left_panel_lines : numeric::right_panel_lines),
        stored_(is_used_again ? blocks_in(box_[axis], shape.lines) * inner_blocks() : 0) {
    parallel_for(stored_.size(), [&](size_t block) { stored_[block] = store_.add({pack(block)}); });
  }

  size_t inner_blocks() const { return blocks_in(box_[1 - axis_], shape_.depth); }
  size_t depth_of(size_t inner_block) const { return block_of(box_[1 - axis_], inner_block, shape_.depth).length(); }

  // Lines are counted from the first that was packed, and lie in one block. Gives the lines of their whole panels.
  Range padded(Range lines) const {
    if (!is_packed_) return block_of({0, box_[axis_].length() - 1}, lines.low / shape_.lines, shape_.lines);
    const auto step = static_cast<int64_t>(panel_lines_);
    return {lines.low - lines.low % shape_.lines % step, lines.high - lines.high % shape_.lines % step + step - 1};
  }

  Column panels(Range padded_lines, size_t inner_block) const {
    const size_t block = padded_lines.low / shape_.lines * inner_blocks() + inner_block, depth = depth_of(inner_block);
    const size_t first = padded_lines.low % shape_.lines * depth, size = padded_lines.length() * depth;
    if (stored_.empty()) return pack(block).slice(first, size);
    const BatchStore::Slice part{stored_[block], first, size};
    return store_.get({&part, 1})[0];
  }

 private:
  Column pack(size_t block) const {
    Box box(2);
    box[axis_] = block_of(box_[axis_], block / inner_blocks(), shape_.lines);
    box[1 - axis_] = block_of(box_[1 - axis_], block % inner_blocks(), shape_.depth);
    Column values = dense_values(node_, box);
    if (!is_packed_) return values;
    const size_t padded_lines = numeric::panels_for(box[axis_].length(), panel_lines_) * panel_lines_;
    Column panels = Column::allocate(TypeId::Double, padded_lines * box[1 - axis_].length());
    (axis_ == 0 ? numeric::pack_left : numeric::pack_right)(values.data<double>(), box[0].length(), box[1].length(),
                                                            panels.data<double>());
    return panels;
  }

  const Node& node_;
  size_t axis_;
  Box box_;
  BlockShape shape_;
  bool is_packed_;
  size_t panel_lines_;
  Vector<size_t> stored_;
  BatchStore store_;
};

Range shifted(Range range, int64_t distance) { return {range.low + distance, range.high + distance}; }

// With a `known_depth` the loop over it is unrolled.
template <size_t known_depth>
void add_dots(const double* lefts, numeric::Values line, size_t rows, double* __restrict sums, size_t stride) {
  const size_t depth = known_depth > 0 ? known_depth : line.size();
  for (size_t row = 0; row < rows; ++row, lefts += depth) {
    if (known_depth > 0) read_ahead(lefts, page_bytes);
    double sum = 0;
#pragma GCC unroll 4
    for (size_t step = 0; depth < shortest_dot && step < depth; ++step) sum += line[step] * lefts[step];
    sums[row * stride] += depth < shortest_dot ? sum : numeric::dot(line, {lefts, depth});
  }
}

// Of row-major blocks, where the left has a single row or the right a few columns.
void add_narrow_product(const Column& left, const Column& right, size_t depth, std::span<double> sums) {
  const size_t rows = left.size / depth, columns = right.size / depth;
  const numeric::Values lefts(left.data<double>(), left.size);
  if (columns > most_unpacked_columns) {
    for (size_t step = 0; step < depth; ++step)
      numeric::add_multiple(sums, lefts[step], {right.data<double>() + step * columns, columns});
    return;
  }
  const Column lines =
      columns == 1 ? right : take_grid(right, {spaced_offsets(columns, 1), spaced_offsets(depth, columns)});
  const auto add = depth == 2 ? add_dots<2> : depth == 3 ? add_dots<3> : depth == 4 ? add_dots<4> : add_dots<0>;
  for (size_t column = 0; column < columns; ++column)
    add(lefts.data(), {lines.data<double>() + column * depth, depth}, rows, &sums[column], columns);
}

// A narrow product is bound by memory, so it takes the larger operand in the blocks that this comes in, uncopied.
BlockShape shape_of_regions(const Regions& regions, size_t axis) {
  constexpr double most_cells = 4 * chunk_cells;
  const auto largest = std::ranges::max_element(regions, {}, &Region::cells);
  if (largest == regions.end() || largest->cells < piece_rows || volume(largest->box) > most_cells) return {};
  return {largest->box[axis].length(), largest->box[1 - axis].length()};
}

// Multiplies as the result is read.
class DenseProduct : public Node {
 public:
  DenseProduct(Schema schema, NodePtr left, NodePtr right)
      : Node("product", std::move(schema), {std::move(left), std::move(right)}) {}

  void produce(const Box& box, TileSink sink) const override {
    for (const Region& part : blocks_of(box)) sink(multiply(part.box[0], part.box[1]));
  }

 private:
  // Counted from the corner.
  Regions blocks_of(const Box& box) const {
    return grid_regions({shifted(box[0], -corner_[0]), shifted(box[1], -corner_[1])}, edges_);
  }

  Tile multiply(Range rows, Range columns) const {
    const Range all_rows = operands_[0]->padded(rows), all_columns = operands_[1]->padded(columns);
    const size_t size = all_rows.length() * all_columns.length(), blocks = operands_[0]->inner_blocks();
    std::vector<Buffer> sums(inner_tasks_);
    parallel_for(sums.size(), [&](size_t task) {
      sums[task] = Buffer::filled(size * sizeof(double), 0);
      for (size_t block = blocks * task / sums.size(); block < blocks * (task + 1) / sums.size(); ++block) {
        checkpoint();
        const Column left = operands_[0]->panels(all_rows, block), right = operands_[1]->panels(all_columns, block);
        if (is_narrow_) {
          add_narrow_product(left, right, operands_[0]->depth_of(block), {sums[task].as<double>(), size});
          continue;
        }
        numeric::add_product(left.data<double>(), all_rows.length() / numeric::left_panel_lines, right.data<double>(),
                             all_columns.length() / numeric::right_panel_lines, operands_[0]->depth_of(block),
                             sums[task].as<double>(), all_columns.length());
      }
    });
    auto* total = sums[0].as<double>();
    for (const Buffer& more : std::span(sums).subspan(1))
      std::transform(total, total + size, more.as<double>(), total, std::plus());
    const Tile padded = Tile::dense({all_rows, all_columns}, {Column{TypeId::Double, size, sums[0]}});
    Tile tile = crop(padded, {rows, columns});
    tile.box = {shifted(rows, corner_[0]), shifted(columns, corner_[1])};
    return tile;
  }

  Regions prepare(const Request& request) override {
    corner_ = low_corner(request.box);
    const Box whole = schema().box();
    is_narrow_ = whole[0].length() == 1 || whole[1].length() <= most_unpacked_columns;
    const size_t larger = request.box[1].length() >= request.box[0].length();
    BlockShape shape;
    std::array<Box, 2> boxes;
    for (size_t axis = 0; axis < 2; ++axis) {
      Box& box = boxes[axis] = input(axis).schema().box();
      box[axis] = shifted(request.box[axis], box[axis].low - whole[axis].low);
      if (volume(box) > most_values)
        throw error(sqlstate::limit_exceeded, "a dense product cannot take a matrix of {:g} values", volume(box))
            .with_hint("Use spgemm.");
      operands_[axis].reset();
      const Regions regions = input(axis).open({box, {true}});
      if (is_narrow_ && axis == larger) shape = shape_of_regions(regions, axis);
    }
    if (request.box[larger].length() <= thin_lines) shape = {block_edge, thin_depth};
    edges_ = {block_edge, block_edge};
    edges_[larger] = shape.lines;
    for (size_t axis = 0; axis < 2; ++axis) {
      operands_[axis] =
          std::make_unique<PackedOperand>(input(axis), axis, boxes[axis], BlockShape{edges_[axis], shape.depth},
                                          request.box[1 - axis].length() > edges_[1 - axis], !is_narrow_);
    }
    Regions regions = blocks_of(request.box);
    for (Region& region : regions)
      region.box = {shifted(region.box[0], corner_[0]), shifted(region.box[1], corner_[1])};
    inner_tasks_ = regions.size() > 1 ? 1 : std::clamp<size_t>(operands_[0]->inner_blocks() / 8, 1, most_inner_tasks);
    return regions;
  }

  static constexpr double most_values = 0x1p36;

  std::unique_ptr<PackedOperand> operands_[2];
  Point corner_;
  std::array<int64_t, 2> edges_{};  // of a block of the result
  size_t inner_tasks_ = 1;
  bool is_narrow_ = false;
};

bool is_mostly_empty(Node& matrix) {
  const double positions = volume(matrix.schema().box());
  return positions > 0x1p22 && total_cells(matrix.open(Request::everything(matrix.schema()))) * 256 < positions;
}

bool is_finite(Node& matrix) {
  std::atomic<bool> finite = true;
  for_each_batch(matrix, {attribute_of(matrix.schema(), 0)}, TileReader::Order::Any, [&](const Batch& batch, uint64_t) {
    const auto* values = batch[0].data<double>();
    if (!std::all_of(values, values + batch[0].size, [](double value) { return std::isfinite(value); })) finite = false;
  });
  return finite;
}

}  // namespace

void refuse_nulls(const Tile& tile, const Attribute& attribute) {
  for (size_t row = 0; tile.columns[0].missing && row < tile.size; ++row) {
    if (!tile.columns[0].is_missing(row) || tile.is_absent(row)) continue;
    throw error(sqlstate::data_exception, "matrix \"{}\" is null at {}", attribute.name, point_text(tile.point_at(row)))
        .with_hint("Replace nulls with substitute, or drop them with filter.");
  }
}

Column dense_values(const Node& matrix, const Box& box) {
  const auto size = static_cast<size_t>(volume(box));
  Tile tile = gather(matrix, box);
  if (tile.size == 0) return Column::repeat(Value::real(0), size);
  refuse_nulls(tile, matrix.schema().attributes[0]);
  if (tile.is_sparse() || tile.box != box) tile = assemble_dense({&tile, 1}, box);
  if (!tile.absent) return tile.columns[0];
  Column filled = Column::allocate(TypeId::Double, size);
  const uint8_t* absent = tile.absent_bytes();
  const auto* values = tile.columns[0].data<double>();
  for (size_t row = 0; row < size; ++row) filled.data<double>()[row] = absent[row] != 0 ? 0 : values[row];
  return filled;
}

NodePtr make_product(Schema schema, NodePtr left, NodePtr right) {
  const auto choose = [=](const Request&) -> NodePtr {
    // Skipping the empty cells gives the same sums, unless one meets an infinity or a NaN.
    if ((is_mostly_empty(*left) || is_mostly_empty(*right)) && is_finite(*left) && is_finite(*right)) {
      const NodePtr zeros = make_compute(make_grid(schema.dimensions), schema.attributes, {constant(Value::real(0))});
      return make_merge(schema, {make_sparse_product(schema, left, right, Semiring::PlusTimes), zeros});
    }
    return std::make_shared<DenseProduct>(schema, left, right);
  };
  return make_blocking("product", std::move(schema), {std::move(left), std::move(right)}, choose);
}

}  // namespace scidb
