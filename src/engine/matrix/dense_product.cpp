#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>

#include "array/error.h"
#include "engine/collect/rows.h"
#include "engine/matrix/matrix.h"
#include "engine/nodes/nodes.h"
#include "numeric/product.h"
#include "numeric/sums.h"

namespace scidb {
namespace {

// The edge of a stored chunk, and a depth at which a panel stays in the L1 cache.
constexpr int64_t block_edge = 256;

// Where both operands are this thin, a block is deeper, so that it is worth reading.
constexpr int64_t thin_lines = 32, thin_depth = 2048;
// A result of one block is cut along the inner dimension into at most this many tasks.
constexpr size_t most_inner_tasks = 32;

size_t blocks_in(Range range, int64_t edge) { return (range.length() + edge - 1) / edge; }

Range block_of(Range whole, size_t block, int64_t edge) {
  const Coordinate low = whole.low + static_cast<int64_t>(block) * edge;
  return {low, std::min(whole.high, low + edge - 1)};
}

// Some rows of the left operand, or columns of the right one, packed block by block.
class PackedOperand {
 public:
  // `axis` is the operand's dimension that reaches the result. The node is open. Blocks that are used only once are
  // packed as they are needed. For a product with a vector they stay as they are, each one panel.
  PackedOperand(const Node& node, size_t axis, Box box, int64_t depth, bool is_used_again, bool is_packed)
      : node_(node),
        axis_(axis),
        box_(std::move(box)),
        depth_(depth),
        is_packed_(is_packed),
        panel_lines_(axis == 0 ? numeric::left_panel_lines : numeric::right_panel_lines),
        stored_(is_used_again ? blocks_in(box_[axis], block_edge) * inner_blocks() : 0) {
    parallel_for(stored_.size(), [&](size_t block) { stored_[block] = store_.add({pack(block)}); });
  }

  size_t inner_blocks() const { return blocks_in(box_[1 - axis_], depth_); }
  size_t depth_of(size_t inner_block) const { return block_of(box_[1 - axis_], inner_block, depth_).length(); }

  // Lines are counted from the first that was packed, and lie in one block. Gives the lines of their whole panels.
  Range padded(Range lines) const {
    if (!is_packed_) return block_of({0, box_[axis_].length() - 1}, lines.low / block_edge, block_edge);
    const auto step = static_cast<int64_t>(panel_lines_);
    return {lines.low - lines.low % block_edge % step, lines.high - lines.high % block_edge % step + step - 1};
  }

  Column panels(Range padded_lines, size_t inner_block) const {
    const size_t block = padded_lines.low / block_edge * inner_blocks() + inner_block, depth = depth_of(inner_block);
    const size_t first = padded_lines.low % block_edge * depth, size = padded_lines.length() * depth;
    if (stored_.empty()) return pack(block).slice(first, size);
    const BatchStore::Slice part{stored_[block], first, size};
    return store_.get({&part, 1})[0];
  }

 private:
  Column pack(size_t block) const {
    Box box(2);
    box[axis_] = block_of(box_[axis_], block / inner_blocks(), block_edge);
    box[1 - axis_] = block_of(box_[1 - axis_], block % inner_blocks(), depth_);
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
  int64_t depth_;
  bool is_packed_;
  size_t panel_lines_;
  Vector<size_t> stored_;
  BatchStore store_;
};

Range shifted(Range range, int64_t distance) { return {range.low + distance, range.high + distance}; }

// Of row-major blocks, one of which is a single line.
void add_vector_product(const Column& left, const Column& right, size_t depth, std::span<double> sums) {
  const numeric::Values lefts(left.data<double>(), left.size), rights(right.data<double>(), right.size);
  if (rights.size() == depth) {
    for (size_t row = 0; row < sums.size(); ++row) sums[row] += numeric::dot(rights, lefts.subspan(row * depth));
    return;
  }
  for (size_t step = 0; step < depth; ++step)
    numeric::add_multiple(sums, lefts[step], rights.subspan(step * sums.size(), sums.size()));
}

// Multiplies as the result is read.
class DenseProduct : public Node {
 public:
  DenseProduct(Schema schema, NodePtr left, NodePtr right)
      : Node("product", std::move(schema), {std::move(left), std::move(right)}) {}

  void produce(const Box& box, TileSink sink) const override {
    const int64_t edges[] = {block_edge, block_edge};
    for (const Region& part : grid_regions({shifted(box[0], -corner_[0]), shifted(box[1], -corner_[1])}, edges)) {
      sink(multiply(part.box[0], part.box[1]));
    }
  }

 private:
  Tile multiply(Range rows, Range columns) const {
    const Range all_rows = operands_[0]->padded(rows), all_columns = operands_[1]->padded(columns);
    const size_t size = all_rows.length() * all_columns.length(), blocks = operands_[0]->inner_blocks();
    std::vector<Buffer> sums(inner_tasks_);
    parallel_for(sums.size(), [&](size_t task) {
      sums[task] = Buffer::filled(size * sizeof(double), 0);
      for (size_t block = blocks * task / sums.size(); block < blocks * (task + 1) / sums.size(); ++block) {
        checkpoint();
        const Column left = operands_[0]->panels(all_rows, block), right = operands_[1]->panels(all_columns, block);
        if (has_vector_) {
          add_vector_product(left, right, operands_[0]->depth_of(block), {sums[task].as<double>(), size});
          continue;
        }
        numeric::add_product(left.data<double>(), all_rows.length() / numeric::left_panel_lines, right.data<double>(),
                             all_columns.length() / numeric::right_panel_lines, operands_[0]->depth_of(block),
                             sums[task].as<double>());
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
    const int64_t edges[] = {block_edge, block_edge};
    Regions regions = grid_regions({shifted(request.box[0], -corner_[0]), shifted(request.box[1], -corner_[1])}, edges);
    for (Region& region : regions)
      region.box = {shifted(region.box[0], corner_[0]), shifted(region.box[1], corner_[1])};
    const bool is_thin = std::max(request.box[0].length(), request.box[1].length()) <= thin_lines;
    has_vector_ = std::min(schema().box()[0].length(), schema().box()[1].length()) == 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      Box box = input(axis).schema().box();
      box[axis] = shifted(request.box[axis], box[axis].low - schema().dimensions[axis].range.low);
      if (volume(box) > most_values)
        throw error(sqlstate::limit_exceeded, "a dense product cannot take a matrix of {:g} values", volume(box))
            .with_hint("Use spgemm.");
      operands_[axis].reset();
      input(axis).open({box, {true}});
      operands_[axis] = std::make_unique<PackedOperand>(input(axis), axis, box, is_thin ? thin_depth : block_edge,
                                                        request.box[1 - axis].length() > block_edge, !has_vector_);
    }
    inner_tasks_ = regions.size() > 1 ? 1 : std::clamp<size_t>(operands_[0]->inner_blocks() / 8, 1, most_inner_tasks);
    return regions;
  }

  static constexpr double most_values = 0x1p36;

  std::unique_ptr<PackedOperand> operands_[2];
  Point corner_;
  size_t inner_tasks_ = 1;
  bool has_vector_ = false;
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
