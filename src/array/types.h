#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace scidb {

// The numbers are part of the stored format.
enum class TypeId : uint8_t {
  Void = 0,  // the type of a bare `null`
  Bool = 1,  // one byte, 0 or 1
  Char = 2,
  Int8 = 3,
  Int16 = 4,
  Int32 = 5,
  Int64 = 6,
  UInt8 = 7,
  UInt16 = 8,
  UInt32 = 9,
  UInt64 = 10,
  Float = 11,
  Double = 12,
  DateTime = 13,  // int64 microseconds since 1970; the least and the greatest are the infinities
  Date = 14,      // int32 days since 1970, likewise
  // The rest are held as std::string_view.
  String = 15,
  Binary = 16,
  DateTimeTz = 17,  // see ZonedTime in calendar.h
  Uuid = 18,        // 16 bytes
  Numeric = 19,     // PostgreSQL's decimal text
  Sql = 20,         // any other SQL type, as its text
};

struct Type {
  Type(TypeId id = TypeId::Void, std::string sql_name = {}) : id(id), sql_name(std::move(sql_name)) {}
  bool operator==(const Type&) const = default;

  TypeId id;
  std::string sql_name;  // the qualified name of a TypeId::Sql
};

constexpr bool is_signed(TypeId type) { return type >= TypeId::Int8 && type <= TypeId::Int64; }
constexpr bool is_unsigned(TypeId type) { return type >= TypeId::UInt8 && type <= TypeId::UInt64; }
constexpr bool is_integer(TypeId type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_floating(TypeId type) { return type == TypeId::Float || type == TypeId::Double; }
constexpr bool is_number(TypeId type) { return is_integer(type) || is_floating(type); }
constexpr bool is_time(TypeId type) {
  return type == TypeId::Date || type == TypeId::DateTime || type == TypeId::DateTimeTz;
}
constexpr bool is_bytes(TypeId type) { return type >= TypeId::String; }

// Calls `visit` with a zero of the C++ type that holds values of `type`.
template <class Visitor>
decltype(auto) with_storage_type(TypeId type, Visitor&& visit) {
  switch (type) {
    case TypeId::Void:
    case TypeId::Bool:
    case TypeId::Char:
    case TypeId::UInt8: return visit(uint8_t{});
    case TypeId::Int8: return visit(int8_t{});
    case TypeId::Int16: return visit(int16_t{});
    case TypeId::Int32:
    case TypeId::Date: return visit(int32_t{});
    case TypeId::Int64:
    case TypeId::DateTime: return visit(int64_t{});
    case TypeId::UInt16: return visit(uint16_t{});
    case TypeId::UInt32: return visit(uint32_t{});
    case TypeId::UInt64: return visit(uint64_t{});
    case TypeId::Float: return visit(float{});
    case TypeId::Double: return visit(double{});
    default: return visit(std::string_view{});
  }
}

// Calls `visit` with a zero of a C++ type of that many bytes, for code that only moves values.
template <class Visitor>
decltype(auto) with_width(size_t width, Visitor&& visit) {
  switch (width) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
    default: return visit(std::string_view{});
  }
}

inline size_t width_of(TypeId type) {
  return with_storage_type(type, [](auto zero) { return sizeof zero; });
}

std::string type_name(const Type& type);
// One of our own types, by its AFL name in any letter case.
std::optional<TypeId> find_type(std::string_view name);
// Every type that an attribute can be declared with, but for TypeId::Sql.
std::span<const TypeId> named_types();

}  // namespace scidb
