#include "support/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "array/text.h"

namespace scidb::testing {
namespace {

Cell aggregate_cells(const std::vector<const Cell*>& members, const std::vector<PlainCall>& calls) {
  Cell results;
  for (const auto& [function, attribute] : calls) {
    std::vector<Value> values;
    values.reserve(members.size());
    for (const Cell* member : members) values.push_back(member->at(attribute));
    results.push_back(function == "cells" ? Value::real(static_cast<double>(members.size()))
                                          : plain_aggregate(function, values));
  }
  return results;
}

bool agree(const Value& a, const Value& b, double tolerance) {
  if (a.is_null() || b.is_null()) return a.missing == b.missing;
  if (!is_number(a.type) || !is_number(b.type)) return a == b;
  if (is_integer(a.type) && is_integer(b.type)) return to_text(a) == to_text(b);
  const double x = number_of(a);
  const double y = number_of(b);
  return x == y || (std::isnan(x) && std::isnan(y)) ||
         std::abs(x - y) <= tolerance * std::max(1.0, std::min(std::abs(x), std::abs(y)));
}

std::string cell_text(const Cells::value_type& cell) {
  std::string text = point_text(cell.first);
  for (const Value& value : cell.second) text += " " + to_text(value);
  return text;
}

}  // namespace

double number_of(const Value& value) {
  return with_storage_type(value.type, [&]<class T>(T) -> double {
    if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(value.as<T>());
    return NAN;
  });
}

Value plain_aggregate(const std::string& function, const std::vector<Value>& values) {
  std::vector<double> numbers;
  for (const Value& value : values) {
    if (!value.is_null()) numbers.push_back(number_of(value));
  }
  const auto count = static_cast<double>(numbers.size());
  const auto sum = static_cast<double>(std::accumulate(numbers.begin(), numbers.end(), 0.0L));
  if (function == "count") return Value::real(count);
  if (function == "sum") return Value::real(sum);
  const bool is_spread = function == "var" || function == "stdev";
  if (count < 1 + is_spread) return Value::null();
  if (function == "avg") return Value::real(sum / count);
  if (is_spread) {
    double squares = 0;
    for (const double x : numbers) squares += (x - sum / count) * (x - sum / count);
    return Value::real(function == "var" ? squares / (count - 1) : std::sqrt(squares / (count - 1)));
  }
  if (std::any_of(numbers.begin(), numbers.end(), [](double x) { return std::isnan(x); })) return Value::real(NAN);
  std::sort(numbers.begin(), numbers.end());
  if (function == "median") return Value::real((numbers[(numbers.size() - 1) / 2] + numbers[numbers.size() / 2]) / 2);
  return Value::real(function == "min" ? numbers.front() : numbers.back());
}

Cells plain_group(const Cells& cells, const std::function<Point(const Point&)>& group_of,
                  const std::vector<PlainCall>& calls) {
  std::map<Point, std::vector<const Cell*>> groups;
  for (const auto& [point, cell] : cells) groups[group_of(point)].push_back(&cell);
  Cells result;
  for (const auto& [point, members] : groups) result[point] = aggregate_cells(members, calls);
  return result;
}

Cells plain_window(const Cells& cells, const std::vector<std::pair<int64_t, int64_t>>& reach,
                   const std::vector<PlainCall>& calls) {
  Cells result;
  for (const auto& entry : cells) {
    const Point& centre = entry.first;
    std::vector<const Cell*> members;
    for (auto other = cells.lower_bound({centre[0] - reach[0].first});
         other != cells.end() && other->first[0] <= centre[0] + reach[0].second; ++other) {
      bool near = true;
      for (size_t d = 1; d < centre.size(); ++d) {
        near &= other->first[d] >= centre[d] - reach[d].first && other->first[d] <= centre[d] + reach[d].second;
      }
      if (near) members.push_back(&other->second);
    }
    result[centre] = aggregate_cells(members, calls);
  }
  return result;
}

Cells plain_cross_join(const Cells& left, const Cells& right, const std::vector<std::pair<size_t, size_t>>& pairs) {
  std::multimap<Point, std::pair<Point, const Cell*>> by_key;
  for (const auto& [point, cell] : right) {
    Point key;
    Point rest;
    for (const auto& pair : pairs) key.push_back(point[pair.second]);
    for (size_t d = 0; d < point.size(); ++d) {
      if (std::none_of(pairs.begin(), pairs.end(), [&](const auto& pair) { return pair.second == d; }))
        rest.push_back(point[d]);
    }
    by_key.emplace(key, std::pair(rest, &cell));
  }
  Cells result;
  for (const auto& [point, cell] : left) {
    Point key;
    for (const auto& pair : pairs) key.push_back(point[pair.first]);
    for (auto [match, end] = by_key.equal_range(key); match != end; ++match) {
      Point at = point;
      at.insert(at.end(), match->second.first.begin(), match->second.first.end());
      Cell& joined = result[at] = cell;
      joined.insert(joined.end(), match->second.second->begin(), match->second.second->end());
    }
  }
  return result;
}

Cells plain_map(const Cells& cells, const std::function<bool(Point&, Cell&)>& change) {
  Cells result;
  for (const auto& entry : cells) {
    Point point = entry.first;
    Cell cell = entry.second;
    if (change(point, cell)) result[point] = cell;
  }
  return result;
}

std::string difference(const Cells& actual, const Cells& expected, double tolerance) {
  auto got = actual.begin();
  for (const auto& wanted : expected) {
    if (got == actual.end()) return "lacks " + cell_text(wanted);
    const auto same = [&](const Value& a, const Value& b) { return agree(a, b, tolerance); };
    if (got->first != wanted.first ||
        !std::equal(got->second.begin(), got->second.end(), wanted.second.begin(), wanted.second.end(), same)) {
      return "has " + cell_text(*got) + " in place of " + cell_text(wanted);
    }
    ++got;
  }
  return got == actual.end() ? "" : "also has " + cell_text(*got);
}

}  // namespace scidb::testing
