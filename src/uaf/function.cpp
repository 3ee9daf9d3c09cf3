#include "uaf/function.h"

#include <algorithm>
#include <deque>

#include "array/text.h"

namespace scidb::uaf {
namespace {

std::deque<Function>& registered() {
  static std::deque<Function> records;
  return records;
}

}  // namespace

Registration::Registration(Function record) { registered().push_back(std::move(record)); }

const std::vector<Function>& functions() {
  static const std::vector<Function> by_name = [] {
    std::vector<const Function*> order;
    for (const Function& record : registered()) order.push_back(&record);
    std::sort(order.begin(), order.end(), [](const Function* a, const Function* b) { return a->name < b->name; });
    std::vector<Function> records;
    records.reserve(order.size());
    for (const Function* record : order) records.push_back(*record);
    return records;
  }();
  return by_name;
}

const Function* find_function(std::string_view name) {
  const std::string wanted = to_lower(name);
  for (const Function& record : functions()) {
    if (record.name.size() == wanted.size() && to_lower(record.name) == wanted) return &record;
  }
  return nullptr;
}

Rows Instance::add_matrix(LayerId layer, size_t height, size_t width) {
  const Rows rows = add_rows(layer, height * width);
  rows.number_cells(height, width);
  return rows;
}

Rows Instance::add_row(LayerId layer, std::initializer_list<Cell> cells) {
  const Rows rows = add_rows(layer, 1);
  rows.set(0, 0, cells);
  return rows;
}

}  // namespace scidb::uaf
