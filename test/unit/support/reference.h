// The plain reference: an array as a map of cells, and operators that visit one cell at a time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "array/schema.h"

namespace scidb::testing {

using Cell = std::vector<Value>;
// In row-major order.
using Cells = std::map<Point, Cell>;

double number_of(const Value& value);

// count, sum, avg, var, stdev, min, max or median of numbers, as a double or a null. Missing values are left out.
Value plain_aggregate(const std::string& function, const std::vector<Value>& values);

// An aggregate of the attribute at a place. `count(*)` is the function "cells".
struct PlainCall {
  std::string function;
  size_t attribute = 0;
};

Cells plain_group(const Cells& cells, const std::function<Point(const Point&)>& group_of,
                  const std::vector<PlainCall>& calls);
// For each dimension, the cells before and after.
Cells plain_window(const Cells& cells, const std::vector<std::pair<int64_t, int64_t>>& reach,
                   const std::vector<PlainCall>& calls);
// The pairs are (left dimension, right dimension).
Cells plain_cross_join(const Cells& left, const Cells& right, const std::vector<std::pair<size_t, size_t>>& pairs);
// Keeps the cells for which `change` returns true, as it leaves them.
Cells plain_map(const Cells& cells, const std::function<bool(Point&, Cell&)>& change);

// Empty if they agree, else the first difference. Numbers are compared by value, floats to a relative tolerance.
std::string difference(const Cells& actual, const Cells& expected, double tolerance = 1e-9);

}  // namespace scidb::testing
