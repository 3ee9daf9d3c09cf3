// Turns a function of single values into a Function over vectors.
#pragma once

#include <algorithm>
#include <bit>
#include <boost/integer.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "array/error.h"
#include "array/simd.h"
#include "engine/expression/expression.h"
#include "engine/runtime.h"

namespace scidb {

namespace kernels {

template <class Operation, class Out, class... In>
SCIDB_WIDE_SIMD void map(size_t size, Out* __restrict out, const In* __restrict... in) {
#pragma GCC unroll 2
  for (size_t i = 0; i < size; ++i) out[i] = Operation{}(in[i]...);
}

template <class Operation, class Out, class... In>
SCIDB_WIDE_SIMD bool map_checked(size_t size, Out* __restrict out, const In* __restrict... in) {
  // As wide as the values, so that the flags need no packing.
  typename boost::uint_t<8 * std::max({sizeof(Out), sizeof(In)...})>::exact failed = 0;
  for (size_t i = 0; i < size; ++i) failed |= Operation::fails(out[i], in[i]...);
  return failed != 0;
}

template <class... In, class Visit>
void with_arguments(const KernelCall& call, const Visit& visit) {
  [&]<size_t... place>(std::index_sequence<place...>) { visit(call.argument<In>(place)...); }
  (std::index_sequence_for<In...>());
}

}  // namespace kernels

// For an operation that cannot fail: `Out operator()(In...)`. It runs on every row, in SIMD.
template <class Operation, class Out, class... In>
void simd_kernel(const KernelCall& call) {
  kernels::with_arguments<In...>(
      call, [&](const In*... in) { kernels::map<Operation>(call.size, call.result<Out>(), in...); });
}

// For one that can: `static bool fails(Out&, In...)`, safe on any input, and `static Error blame(In...)`.
template <class Operation, class Out, class... In>
void checked_kernel(const KernelCall& call) {
  kernels::with_arguments<In...>(call, [&](const In*... in) {
    if (!kernels::map_checked<Operation>(call.size, call.result<Out>(), in...)) return;
    for (size_t i = 0; i < call.size; ++i) {
      if (Out unused; !call.skips(i) && Operation::fails(unused, in[i]...)) throw Operation::blame(in[i]...);
    }
  });
}

// For one that is vectorized only on the usual values: where `Usual::fails(Out&, In...)`, the `general` kernel runs.
template <class Usual, void (*general)(const KernelCall&), class Out, class... In>
void usual_kernel(const KernelCall& call) {
  kernels::with_arguments<In...>(call, [&](const In*... in) {
    if (kernels::map_checked<Usual>(call.size, call.result<Out>(), in...)) general(call);
  });
}

// AVX2 converts only 32-bit integers. `Round` gives a double with the wanted whole part.
template <class Round>
struct SmallToInteger {
  static bool fails(int64_t& out, double x) {
    const bool is_small = __builtin_fabs(x) < 0x1p30;
    out = static_cast<int32_t>(Round{}(is_small ? x : 0));
    return !is_small;
  }
};

// For a slow one, which runs only on the rows that count and may throw. A std::string result is copied; a
// std::string_view must point into an argument.
template <auto function>
void row_kernel(const KernelCall& call) {
  [&]<class Result, class... In>(Result (*)(In...)) {
    kernels::with_arguments<In...>(call, [&](const In*... in) {
      for (size_t i = 0; i < call.size; ++i) {
        if constexpr (std::is_same_v<Result, std::string>) {
          if (i % 16 == 15) checkpoint();
          if (!call.skips(i)) call.result<std::string_view>()[i] = call.text->copy(function(in[i]...));
        } else {
          call.result<Result>()[i] = call.skips(i) ? Result{} : function(in[i]...);
        }
      }
    });
  }(function);
}

// Collects functions, with AFL's rule that only a function of one argument keeps a missing code.
class FunctionList {
 public:
  using Kernel = void (*)(const KernelCall&);

  Function& add(std::string_view name, std::vector<TypeId> parameters, TypeId result, Kernel kernel);
  // For a kernel that never looks at the skipped rows.
  Function& add_simd(std::string_view name, std::vector<TypeId> parameters, TypeId result, Kernel kernel);

  std::vector<Function> functions;
};

void add_arithmetic(FunctionList& list);
void add_comparisons(FunctionList& list);
void add_math_functions(FunctionList& list);
void add_text_functions(FunctionList& list);
void add_time_functions(FunctionList& list);

// Calls `visit(zero, type)` for each type of number. Of two overloads that fit equally well, the first is taken.
template <class Visit>
void for_each_number_type(const Visit& visit) {
  visit(int64_t{}, TypeId::Int64);
  visit(double{}, TypeId::Double);
  visit(int32_t{}, TypeId::Int32);
  visit(int16_t{}, TypeId::Int16);
  visit(int8_t{}, TypeId::Int8);
  visit(uint64_t{}, TypeId::UInt64);
  visit(uint32_t{}, TypeId::UInt32);
  visit(uint16_t{}, TypeId::UInt16);
  visit(uint8_t{}, TypeId::UInt8);
  visit(float{}, TypeId::Float);
}

template <class T>
constexpr TypeId number_type() {
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? TypeId::Float : TypeId::Double;
  const TypeId narrowest = std::is_signed_v<T> ? TypeId::Int8 : TypeId::UInt8;
  return static_cast<TypeId>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}

}  // namespace scidb
