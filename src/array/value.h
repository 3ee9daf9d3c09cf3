#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "array/types.h"

namespace scidb {

// Beside each value is a missing byte: 0 if the value is present, else 1 + its missing code.
inline constexpr uint8_t plain_null = 1;
inline constexpr int max_missing_code = 127;

// One scalar: a literal, a parameter, a default or a bound. Cells travel in columns.
struct Value {
  template <class T>
  static Value of(TypeId type, T content) {
    Value value{type, 0};
    if constexpr (std::is_arithmetic_v<T>) {
      std::memcpy(&value.bits, &content, sizeof content);
    } else {
      value.bytes = content;
    }
    return value;
  }
  static Value null(TypeId type = TypeId::Void, uint8_t missing = plain_null) { return {type, missing}; }
  static Value zero(TypeId type);
  static Value boolean(bool content) { return of<uint8_t>(TypeId::Bool, content); }
  static Value integer(int64_t content) { return of(TypeId::Int64, content); }
  static Value real(double content) { return of(TypeId::Double, content); }
  static Value string(std::string_view content) { return of(TypeId::String, content); }

  // T must be the storage type of `type`.
  template <class T>
  T as() const {
    if constexpr (std::is_arithmetic_v<T>) {
      T content;
      std::memcpy(&content, &bits, sizeof content);
      return content;
    } else {
      return bytes;
    }
  }
  bool is_null() const { return missing != 0; }
  // Identity, not AFL's `=`: a NaN equals itself, and types must match.
  bool operator==(const Value&) const = default;

  TypeId type = TypeId::Void;
  uint8_t missing = plain_null;
  uint64_t bits = 0;
  std::string bytes = {};
};

// AFL's order for two values of one type: missing, NaN, then the rest. Negative, zero or positive.
int compare(const Value& left, const Value& right);
// The same order for two present values of a type that is held as bytes.
int compare_bytes(TypeId type, std::string_view left, std::string_view right);

}  // namespace scidb
