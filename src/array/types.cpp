#include "array/types.h"

#include <algorithm>
#include <array>

#include "array/text.h"

namespace scidb {
namespace {

// In the order of TypeId.
constexpr std::array<std::string_view, 20> type_names = {
    "void",   "bool",  "char",   "int8",     "int16", "int32",  "int64",  "uint8",      "uint16", "uint32",
    "uint64", "float", "double", "datetime", "date",  "string", "binary", "datetimetz", "uuid",   "numeric"};

}  // namespace

std::string type_name(const Type& type) {
  return type.id == TypeId::Sql ? type.sql_name : std::string(type_names.at(static_cast<size_t>(type.id)));
}

std::optional<TypeId> find_type(std::string_view name) {
  const auto* found = std::find(type_names.begin() + 1, type_names.end(), to_lower(name));
  if (found == type_names.end()) return std::nullopt;
  return static_cast<TypeId>(found - type_names.begin());
}

std::span<const TypeId> named_types() {
  static constexpr auto types = [] {
    std::array<TypeId, type_names.size() - 1> all{};
    for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<TypeId>(i + 1);
    return all;
  }();
  return types;
}

}  // namespace scidb
