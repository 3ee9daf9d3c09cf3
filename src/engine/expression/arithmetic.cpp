// + - * / % on numbers. Integers never wrap.
#include <cmath>
#include <functional>
#include <limits>

#include "array/exact_doubles.h"
#include "engine/expression/kernels.h"

namespace scidb {
namespace {

Error overflow(TypeId type, const std::string& left, char operation, const std::string& right) {
  return error(sqlstate::out_of_range, "{} overflow in {} {} {}", type_name(type), left, operation, right)
      .with_hint("Cast an operand to a wider type, such as int64 or double.");
}

template <char symbol, class T, class Out = T>
struct IntegerOperation {
  static bool fails(Out& out, T a, T b) {
    constexpr bool is_narrow = sizeof(T) < sizeof(int64_t);
    if constexpr (symbol == '/' || symbol == '%') {
      const bool overflows = std::is_signed_v<T> & (a == std::numeric_limits<T>::min()) & (b == static_cast<T>(-1));
      const T divisor = (b == 0) | overflows ? 1 : b;
      // Vectors divide only floats, whose quotient has the right whole part if they have a few more digits.
      using Number = std::conditional_t<sizeof(T) <= 2, float, std::conditional_t<is_narrow, double, T>>;
      const auto quotient = static_cast<T>(static_cast<Number>(a) / static_cast<Number>(divisor));
      out = symbol == '/' ? quotient : static_cast<T>(a - quotient * divisor);
      return (b == 0) | ((symbol == '/') & overflows);
    } else if constexpr (std::is_signed_v<T> && symbol != '*') {
      // Unlike the builtins, a test of the sign bits is vectorized, and so is a wider type.
      out = static_cast<T>(symbol == '+' ? a + b : a - b);
      return static_cast<T>((a ^ out) & (symbol == '+' ? b ^ out : a ^ b)) < 0;
    } else if constexpr (is_narrow) {
      using Signed = typename boost::int_t<16 * sizeof(T)>::exact;
      using Wider = std::conditional_t<std::is_signed_v<Out>, Signed, std::make_unsigned_t<Signed>>;
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number
      const Wider x = a, y = b, exact = symbol == '+' ? x + y : symbol == '-' ? x - y : x * y;
      out = static_cast<Out>(exact);
      return out != exact;
    } else if constexpr (symbol == '*') {
      return __builtin_mul_overflow(a, b, &out);
    } else {
      return symbol == '+' ? __builtin_add_overflow(a, b, &out) : __builtin_sub_overflow(a, b, &out);
    }
  }
  static Error blame(T a, T b) {
    if (b == 0 && (symbol == '/' || symbol == '%')) return error(sqlstate::division_by_zero, "division by zero");
    return overflow(number_type<Out>(), std::to_string(a), symbol, std::to_string(b));
  }
};

bool any_beyond(uint64_t limit, int64_t a, int64_t b) { return ((a + limit) | (b + limit)) >= 2 * limit; }

// Of int64 values that are small enough for vector units. A quotient of such doubles has the right whole part.
template <char symbol>
struct SmallOperation {
  static bool fails(int64_t& out, int64_t a, int64_t b) {
    if constexpr (symbol == '*') {
      out = int64_t{static_cast<int32_t>(a)} * static_cast<int32_t>(b);
      return any_beyond(uint64_t{1} << 30, a, b);
    } else {
      const double x = exact_double(a), y = exact_double(b), quotient = __builtin_trunc(x / y);
      out = rounded_integer(symbol == '/' ? quotient : x - quotient * y);
      return any_beyond(exact_double_limit / 2, a, b) | (b == 0);
    }
  }
};

template <class T>
struct IntegerNegation {
  using Out = std::make_signed_t<T>;
  static bool fails(Out& out, T a) { return __builtin_sub_overflow(0, a, &out); }
  static Error blame(T a) { return overflow(number_type<Out>(), "0", '-', std::to_string(a)); }
};

template <class T>
T remainder_of(T a, T b) {
  return std::fmod(a, b);
}

template <char symbol, class T, class Out = T>
void add_integer_operation(FunctionList& list) {
  constexpr TypeId type = number_type<T>();
  constexpr FunctionList::Kernel general = checked_kernel<IntegerOperation<symbol, T, Out>, Out, T, T>;
  Function& function = list.add(std::string(1, symbol), {type, type}, number_type<Out>(), general);
  if constexpr (std::is_same_v<T, int64_t> && symbol != '+' && symbol != '-') {
    function.kernel = usual_kernel<SmallOperation<symbol>, general, T, T, T>;
  }
}

template <class T>
void add_floating_operations(FunctionList& list) {
  constexpr TypeId type = number_type<T>();
  list.add_simd("+", {type, type}, type, simd_kernel<std::plus<>, T, T, T>);
  list.add_simd("-", {type, type}, type, simd_kernel<std::minus<>, T, T, T>);
  list.add_simd("*", {type, type}, type, simd_kernel<std::multiplies<>, T, T, T>);
  list.add_simd("/", {type, type}, type, simd_kernel<std::divides<>, T, T, T>);
}

}  // namespace

void add_arithmetic(FunctionList& list) {
  for_each_number_type([&]<class T>(T, TypeId type) {
    if constexpr (std::is_floating_point_v<T>) {
      add_floating_operations<T>(list);
      list.add("%", {type, type}, type, row_kernel<remainder_of<T>>);
      list.add_simd("-", {type}, type, simd_kernel<std::negate<>, T, T>);
    } else {
      using Signed = std::make_signed_t<T>;
      add_integer_operation<'+', T>(list);
      add_integer_operation<'-', T, Signed>(list);
      add_integer_operation<'*', T>(list);
      add_integer_operation<'/', T>(list);
      add_integer_operation<'%', T>(list);
      list.add("-", {type}, number_type<Signed>(), checked_kernel<IntegerNegation<T>, Signed, T>);
    }
  });
}

}  // namespace scidb
