#include "afl/registry.h"

#include <algorithm>

#include "array/error.h"
#include "array/text.h"

namespace scidb::afl {
namespace {

std::vector<Operator>& registry() {
  static std::vector<Operator> records;
  return records;
}

auto place_of(std::string_view name) {
  return std::partition_point(registry().begin(), registry().end(),
                              [&](const Operator& record) { return record.name < name; });
}

}  // namespace

Registration::Registration(const Operator& record) { registry().insert(place_of(record.name), record); }

const std::vector<Operator>& operators() { return registry(); }

const Operator* find_operator(std::string_view name) {
  const auto found = place_of(name);
  return found != registry().end() && found->name == name ? &*found : nullptr;
}

const Operator& operator_named(std::string_view name) {
  if (const Operator* record = find_operator(name)) return *record;
  std::vector<std::string> names;
  for (const Operator& record : operators()) names.emplace_back(record.name);
  throw error(sqlstate::undefined_function, "operator \"{}\" does not exist", name)
      .with_hint(spelling_hint(name, names));
}

}  // namespace scidb::afl
