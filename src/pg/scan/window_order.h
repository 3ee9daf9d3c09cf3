// The order that a window needs, as keys that the engine's sorter takes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pg/scan/operands.h"
#include "pg/scan/partitions.h"

namespace scidb::pg {

class WindowOrder {
 public:
  // If it `comes_first` and its keys are dimensions, the cells can be read in its order.
  WindowOrder(Term window, Operands& operands, bool comes_first);

  // What it reads of the rows.
  Expressions arguments() const;
  // The same cells. If they need no sorting, their row-major order is the window's.
  NodePtr arranged(NodePtr cells) const;
  // Takes the `kept` attributes of a line of rows, whose operands have all been computed.
  std::shared_ptr<Partitions> sort(NodePtr line, Expressions kept) const;

 private:
  struct Key {
    ExpressionPtr operand;
    bool descending, nulls_first;
    std::shared_ptr<ValueNumbers> numbers = {};  // for text
  };
  struct Axis {
    size_t dimension;
    bool reversed;
  };

  bool follow_axes(const std::vector<Term>& keys, Operands& operands);
  static Key key_of(Term key, Operands& operands);
  static Expressions ordered_values(const Key& key);

  size_t partition_keys_;
  std::vector<Key> keys_;
  std::optional<std::vector<Axis>> axes_;
};

}  // namespace scidb::pg
