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
  // A row for each of the cells, with all their operands. With `most_rank`, some of those that rank later in their
  // partitions are left out.
  std::shared_ptr<RowSet> collect(Node& cells, std::optional<int64_t> most_rank) const;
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

  // The sorter's keys, of which the first make the partitions.
  struct Order {
    std::vector<SortKey> keys;
    size_t partition_keys = 0;
  };

  // Adds the keys to the columns. Unless `has_all_rows`, text is only told apart, and not ordered.
  Order order_among(Expressions& columns, bool has_all_rows) const;
  bool follow_axes(const std::vector<Term>& keys, Operands& operands);
  static Key key_of(Term key, Operands& operands);
  static Expressions ordered_values(const Key& key, bool has_all_rows);

  size_t partition_keys_;
  std::vector<Key> keys_;
  std::optional<std::vector<Axis>> axes_;
};

}  // namespace scidb::pg
