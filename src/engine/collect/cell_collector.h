#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/node.h"

namespace scidb {

// The least and the greatest of some int64 positions. One that is outside the dimension is an error.
Range checked_extent(const Column& positions, const Dimension& dimension);

// Makes an array of cells that arrive in any order, spilling when they outgrow the budget.
class CellCollector {
 public:
  // What happens when two cells land on one. An error names the coordinates, with SQLSTATE 23505.
  enum class Collisions { Error, FirstWins, LastWins };

  CellCollector(Schema schema, Collisions collisions);
  ~CellCollector();

  // Takes one int64 column of positions for each dimension and one column for each attribute. A position outside the
  // schema's ranges is an error. Any thread may add; `sequence`, then the row, says which cell came first.
  void add(std::vector<Column> coordinates, std::vector<Column> columns, uint64_t sequence);
  // The same, with the positions and then the attributes in one list.
  void add_rows(std::vector<Column> columns, uint64_t sequence);
  // On the backend's thread, once.
  NodePtr finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scidb
