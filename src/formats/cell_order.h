// The orders in which files hold cells.
#pragma once

#include <optional>
#include <span>

#include "engine/collect/batch_store.h"
#include "engine/node.h"

namespace scidb::formats {

// Cells that are not empty, in the file's order.
struct CellBatch {
  size_t size() const { return coordinates[0].size; }

  Batch coordinates;
  Batch values;
  Batch chunks;  // where each cell's declared chunk starts; not for Order::RowMajor
};

enum class Order {
  RowMajor,
  Chunks,             // declared chunk by declared chunk, and row-major inside each
  ChunksWithOverlap,  // a cell is repeated in each chunk whose overlap holds it
};

// Whether the order of the declared chunks is the row-major one.
bool chunks_are_row_major(const Schema& schema);

// Opens the node, and passes on as many small batches at a time as are worth formatting in parallel.
void for_each_batch(Node& node, Order order, FunctionRef<void(std::span<const CellBatch>)> visit);

// For files that hold every position of a box.
class DenseView {
 public:
  // The node must outlive the view. With `twice`, its cells are kept for a second pass.
  DenseView(Node& node, bool twice);

  const Schema& schema() const { return source_->schema(); }
  // The declared bounds, and on an unbounded axis up to the last cell.
  const Box& box() const { return box_; }
  // The cells in parallel and in any order. Without `twice`, this or for_each_slab may be called once.
  void survey(TileSink visit) const;
  // Dense tiles that cover the box in row-major order.
  void for_each_slab(TileSink visit) const;

 private:
  Tile read_slab(const Box& slab) const;

  NodePtr source_;
  RegionIndex regions_;
  Box box_;
};

}  // namespace scidb::formats
