#include "pg/scan/float_decimals.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "engine/expression/kernels.h"
#include "pg/scan/decimal_arithmetic.h"
#include "pg/scan/kernels.h"
#include "pg/scan/scaled_decimals.h"

namespace scidb::pg {
namespace {

template <class T>
void write_decimal(T value, std::string& text) {
  if (!std::isfinite(value)) return void(text = std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
  std::array<char, 32> room;
  // Adding zero makes -0 into 0.
  const auto written = std::to_chars(room.data(), room.data() + room.size(), value + T{0}, std::chars_format::general,
                                     std::numeric_limits<T>::digits10);
  text.assign(room.data(), written.ptr);
  const size_t mark = text.find('e'), sign = value < 0;
  if (mark == std::string::npos) return;
  const int power = std::stoi(text.substr(mark + 1));
  text.resize(mark);
  std::erase(text, '.');
  power < 0 ? text.insert(sign, "0." + std::string(-power - 1, '0')) : text.append(power + 1 + sign - text.size(), '0');
}

template <class T>
void write_decimals(const KernelCall& call) {
  std::string text;
  for (size_t row = 0; row < call.size; ++row) {
    if (call.skips(row)) continue;
    write_decimal(call.argument<T>(0)[row], text);
    call.result<std::string_view>()[row] = call.text->copy(text);
  }
}

// Fails where the digits that the cast drops could decide the result.
template <class T>
struct RoundedProduct {
  static bool fails(int64_t& out, T value, double unit) {
    constexpr double dropped_share = std::is_same_v<T, float> ? 1e-5 : 1e-14;
    const double product = value * unit, whole = __builtin_rint(product);
    const bool is_clear = __builtin_fabs(product - whole) < 0.5 - __builtin_fabs(product) * dropped_share;
    out = static_cast<int64_t>(is_clear ? whole : 0);
    return !is_clear;
  }
};

template <class T>
void round_decimals(const KernelCall& call) {
  const T* values = call.argument<T>(0);
  const double* units = call.argument<double>(1);
  auto* results = call.result<int64_t>();
  if (!kernels::map_checked<RoundedProduct<T>>(call.size, results, values, units)) return;
  const int scale = *static_cast<const int*>(call.state);
  std::string text;
  for (size_t row = 0; row < call.size; ++row) {
    if (call.skips(row) || !RoundedProduct<T>::fails(results[row], values[row], units[row])) continue;
    write_decimal(values[row], text);
    std::optional<Decimal> decimal = Decimal::parse(text);
    if (decimal) decimal = compute_decimal(DecimalOperation::Round, *decimal, {scale, 0});
    if (!decimal || decimal->integer != static_cast<int64_t>(decimal->integer)) throw TooWide();
    results[row] = static_cast<int64_t>(decimal->integer);
  }
}

}  // namespace

ExpressionPtr decimal_of_float(ExpressionPtr value) {
  const auto kernel = value->type.id == TypeId::Float ? write_decimals<float> : write_decimals<double>;
  return call_kernel("numeric", kernel, TypeId::Numeric, {std::move(value)});
}

bool is_decimal_of_float(const Expression& expression) {
  return expression.function.kernel == write_decimals<float> || expression.function.kernel == write_decimals<double>;
}

ExpressionPtr rounded_decimal_of_float(ExpressionPtr value, int scale) {
  const auto kernel = value->type.id == TypeId::Float ? round_decimals<float> : round_decimals<double>;
  const ExpressionPtr unit = constant(Value::real(static_cast<double>(powers_of_ten[scale])));
  return call_kernel("rounded", kernel, TypeId::Int64, {std::move(value), unit}, true, std::make_shared<int>(scale));
}

}  // namespace scidb::pg
