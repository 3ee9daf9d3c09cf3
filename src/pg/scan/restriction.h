// A scan's conditions, as a plan that reads as little as they allow.
#pragma once

#include "engine/collect/rows.h"
#include "engine/stored_cells.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

// The cells of the source that pass each condition. These are tested in order. Its nodes are read one after another.
class Selection {
 public:
  Selection(const NodePtr& source, const List* conditions, const Translator& translate);

  // Those of the cells that also pass this test.
  Selection where(ExpressionPtr test) const;
  NodePtr source() const { return narrowed_->inputs().front(); }
  bool is_spread() const { return for_servers_ != nullptr; }
  // For the statistics of the chunks that the node which was opened last will read.
  const StoredCells& chunks() const { return *narrowed_; }
  NodePtr cells() const;
  // The same cells with these attributes.
  NodePtr computed(Expressions outputs) const;

 private:
  std::shared_ptr<StoredCells> narrowed_;
  NodePtr for_servers_;  // the same, if the source streams from a spread array
  ExpressionPtr filter_;
};

// The first may be null. A null value stops the tests of a row as false does, where `and` would go on.
ExpressionPtr and_then(ExpressionPtr first, ExpressionPtr second);

using SelectionVisitor = FunctionRef<void(const Selection&, const Translator&)>;

}  // namespace scidb::pg
