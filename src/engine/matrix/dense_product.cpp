#include <algorithm>
#include <atomic>
#include <cmath>

#include "array/error.h"
#include "engine/collect/rows.h"
#include "engine/matrix/matrix.h"
#include "engine/nodes/nodes.h"
#include "numeric/product.h"

namespace scidb {
namespace {

// The edge of a stored chunk, and a depth at which a panel stays in the L1 cache.
constexpr int64_t block_edge = 256;

// Some rows of the left operand, or columns of the right one, packed block by block.
class PackedOperand {
 public:
  // `axis` is the operand's dimension that reaches the result. The node is open.
  PackedOperand(const Node& node, size_t axis, Range lines, Range inner)
      : panel_lines_(axis == 0 ? numeric::left_panel_lines : numeric::right_panel_lines),
        inner_blocks_((inner.length() + block_edge - 1) / block_edge),
        stored_((lines.length() + block_edge - 1) / block_edge * inner_blocks_) {
    parallel_for(stored_.size(), [&](size_t block) {
      Box box(2);
      box[axis] = block_of(lines, block / inner_blocks_);
      box[1 - axis] = block_of(inner, block % inner_blocks_);
      const Column values = dense_values(node, box);
      const size_t padded_lines = numeric::panels_for(box[axis].length(), panel_lines_) * panel_lines_;
      const Column panels = Column::allocate(TypeId::Double, padded_lines * box[1 - axis].length());
      (axis == 0 ? numeric::pack_left : numeric::pack_right)(values.data<double>(), box[0].length(), box[1].length(),
                                                             panels.data<double>());
      stored_[block] = store_.add({panels});
    });
  }

  static Range block_of(Range whole, size_t block) {
    const Coordinate low = whole.low + static_cast<int64_t>(block) * block_edge;
    return {low, std::min(whole.high, low + block_edge - 1)};
  }

  size_t inner_blocks() const { return inner_blocks_; }

  // Lines are counted from the first that was packed, and lie in one block. Gives the lines of their whole panels.
  Range padded(Range lines) const {
    const auto step = static_cast<int64_t>(panel_lines_);
    return {lines.low - lines.low % block_edge % step, lines.high - lines.high % block_edge % step + step - 1};
  }

  Column panels(Range padded_lines, size_t inner_block, size_t depth) const {
    const BatchStore::Slice part{stored_[padded_lines.low / block_edge * inner_blocks_ + inner_block],
                                 padded_lines.low % block_edge * depth, padded_lines.length() * depth};
    return store_.get({&part, 1})[0];
  }

 private:
  size_t panel_lines_, inner_blocks_;
  Vector<size_t> stored_;
  BatchStore store_;
};

Range shifted(Range range, int64_t distance) { return {range.low + distance, range.high + distance}; }

// Packs the operands when it is opened, and multiplies as the result is read.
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
    const size_t size = all_rows.length() * all_columns.length();
    const Column sums{TypeId::Double, size, Buffer::filled(size * sizeof(double), 0)};
    for (size_t block = 0; block < operands_[0]->inner_blocks(); ++block) {
      checkpoint();
      const size_t depth = PackedOperand::block_of({0, depth_ - 1}, block).length();
      const Column left = operands_[0]->panels(all_rows, block, depth),
                   right = operands_[1]->panels(all_columns, block, depth);
      numeric::add_product(left.data<double>(), all_rows.length() / numeric::left_panel_lines, right.data<double>(),
                           all_columns.length() / numeric::right_panel_lines, depth, sums.data<double>());
    }
    const Tile padded = Tile::dense({all_rows, all_columns}, {sums});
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
    for (size_t axis = 0; axis < 2; ++axis) {
      Box box = input(axis).schema().box();
      box[axis] = shifted(request.box[axis], box[axis].low - schema().dimensions[axis].range.low);
      depth_ = box[1 - axis].length();
      if (volume(box) > most_values)
        throw error(sqlstate::limit_exceeded, "a dense product cannot take a matrix of {:g} values", volume(box))
            .with_hint("Use spgemm.");
      operands_[axis].reset();
      input(axis).open({box, {true}});
      operands_[axis] = std::make_unique<PackedOperand>(input(axis), axis, box[axis], box[1 - axis]);
    }
    return regions;
  }

  static constexpr double most_values = 0x1p36;

  std::unique_ptr<PackedOperand> operands_[2];
  Point corner_;
  int64_t depth_ = 0;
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
