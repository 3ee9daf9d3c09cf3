// 1010data's g_ functions: a value for each row, from the rows of its group.
#pragma once

#include <span>
#include <string_view>

#include "engine/nodes/nodes.h"
#include "materialize/rows.h"

namespace scidb::materializing {

struct GroupFunction {
  enum class Kind { Total, Running, Moving, First, Last, Rank, RankSkip, RankUnique };

  std::string_view name;
  // A letter for each argument: Groups, Selection, Order, X for the value, Width and Position.
  std::string_view parameters;
  Kind kind;
  std::string_view aggregate = {};
};

std::span<const GroupFunction> group_functions();

struct GroupCall {
  Type result_type() const;
  // The tile has the rows of one segment, in their order. It belongs on the backend's thread.
  Column evaluate(const Tile& rows) const;

  const GroupFunction* function;
  Keys groups = {}, order = {};
  ExpressionPtr takes_part = {};  // a bool that is never null
  ExpressionPtr value = {};       // null for the rows that take no part
  Reach reach = {};
};

}  // namespace scidb::materializing
