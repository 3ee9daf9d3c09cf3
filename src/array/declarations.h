// What a SQL column says of its values beyond their type: a length, a precision or a collation. It travels with an
// attribute as properties, for as long as the values are those of the column.
#pragma once

#include <string_view>

#include "array/schema.h"

namespace scidb {

// Their values are as SQL writes them, with qualified names.
inline constexpr std::string_view sql_type_property = "sql_type", sql_collation_property = "sql_collation";

inline void forget_declaration(Attribute& attribute) {
  std::erase_if(attribute.properties, [](const auto& entry) {
    return entry.first == sql_type_property || entry.first == sql_collation_property;
  });
}

}  // namespace scidb
