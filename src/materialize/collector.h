// Keeps a source's rows small while they are sorted and spilled: text that repeats as codes, and decimals and zoned
// times as integers.
#pragma once

#include <memory>
#include <vector>

#include "materialize/plan.h"

namespace scidb::materializing {

class Narrowing;

class RowCollector {
 public:
  RowCollector(const Fields& fields, bool narrows);

  // The rows keep the order in which they are added.
  void add(Batch batch);
  // Tells the plan's fields how to read the columns that were narrowed.
  Rows finish(Plan& plan);

 private:
  void give_up(size_t column);

  Rows rows_ = std::make_shared<RowSet>();
  std::vector<std::shared_ptr<Narrowing>> narrowings_;  // null for a column that is kept as it is
};

}  // namespace scidb::materializing
