#include "array/value.h"

#include <algorithm>

#include "array/calendar.h"
#include "array/order.h"

namespace scidb {
namespace {

// PostgreSQL's text for a numeric, without the zeros that do not count.
struct DecimalDigits {
  explicit DecimalDigits(std::string_view text) {
    if (text == "NaN") {
      band = -3;
      return;
    }
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    if (text == "Infinity") {
      band = negative ? -2 : 2;
      return;
    }
    const size_t point = std::min(text.find('.'), text.size());
    whole = text.substr(0, point);
    whole.remove_prefix(std::min(whole.find_first_not_of('0'), whole.size()));
    fraction = text.substr(std::min(point + 1, text.size()));
    fraction = fraction.substr(0, fraction.find_last_not_of('0') + 1);
    if (!whole.empty() || !fraction.empty()) band = negative ? -1 : 1;
  }

  int band = 0;  // NaN, -Infinity, negative, zero, positive, Infinity
  std::string_view whole, fraction;
};

int compare_decimals(const DecimalDigits& left, const DecimalDigits& right) {
  if (left.band != right.band) return left.band - right.band;
  int order = compare_numbers(left.whole.size(), right.whole.size());
  if (order == 0) order = left.whole.compare(right.whole);
  if (order == 0) order = left.fraction.compare(right.fraction);
  return left.band < 0 ? -order : order;
}

}  // namespace

Value Value::zero(TypeId type) {
  switch (type) {
    case TypeId::Void: return null();
    case TypeId::DateTimeTz: return of(type, ZonedTime{0, 0}.to_bytes());
    case TypeId::Uuid: return of(type, std::string(16, '\0'));
    case TypeId::Numeric: return of(type, "0");
    default: return {type, 0};
  }
}

int compare_bytes(TypeId type, std::string_view left, std::string_view right) {
  if (type == TypeId::Numeric) return compare_decimals(DecimalDigits(left), DecimalDigits(right));
  if (type == TypeId::DateTimeTz) return left.substr(0, sizeof(int64_t)).compare(right.substr(0, sizeof(int64_t)));
  return left.compare(right);
}

int compare(const Value& left, const Value& right) {
  if (left.is_null() && right.is_null()) return left.missing - right.missing;
  if (left.is_null() || right.is_null()) return left.is_null() ? -1 : 1;
  return with_storage_type(left.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      return compare_numbers(left.as<T>(), right.as<T>());
    } else {
      return compare_bytes(left.type, left.bytes, right.bytes);
    }
  });
}

}  // namespace scidb
