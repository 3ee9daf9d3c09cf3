// Compiled once for each width of vector.
#include "engine/expression/vector_math.h"

#include <bit>
#include <cmath>

#include "array/lanes.h"
#include "array/simd.h"

#if defined(__x86_64__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235

#if SCIDB_LANES == 8
#define SCIDB_VECTOR_SYMBOL(name) __asm__("_ZGVeN8" name)
#else
#define SCIDB_VECTOR_SYMBOL(name) __asm__("_ZGVdN4" name)
#endif

using Doubles = scidb::simd::VectorOf<double, SCIDB_LANES>;
Doubles vector_sin(Doubles) SCIDB_VECTOR_SYMBOL("v_sin");
Doubles vector_cos(Doubles) SCIDB_VECTOR_SYMBOL("v_cos");
Doubles vector_tan(Doubles) SCIDB_VECTOR_SYMBOL("v_tan");
Doubles vector_asin(Doubles) SCIDB_VECTOR_SYMBOL("v_asin");
Doubles vector_acos(Doubles) SCIDB_VECTOR_SYMBOL("v_acos");
Doubles vector_atan(Doubles) SCIDB_VECTOR_SYMBOL("v_atan");
Doubles vector_exp(Doubles) SCIDB_VECTOR_SYMBOL("v_exp");
Doubles vector_log(Doubles) SCIDB_VECTOR_SYMBOL("v_log");
Doubles vector_expm1(Doubles) SCIDB_VECTOR_SYMBOL("v_expm1");
Doubles vector_log1p(Doubles) SCIDB_VECTOR_SYMBOL("v_log1p");
Doubles vector_log10(Doubles) SCIDB_VECTOR_SYMBOL("v_log10");
Doubles vector_pow(Doubles, Doubles) SCIDB_VECTOR_SYMBOL("vv_pow");
Doubles vector_atan2(Doubles, Doubles) SCIDB_VECTOR_SYMBOL("vv_atan2");

namespace scidb {
namespace {

constexpr size_t lanes = SCIDB_LANES;

// The last few values take the same way as the others, so that a result does not depend on its place in a chunk.
template <auto function, class... In>
[[gnu::target("avx2")]] void map_vectors(size_t size, double* out, const In*... in) {
  using Stored = simd::Unaligned<Doubles>;
  size_t i = 0;
  for (; i + lanes <= size; i += lanes)
    reinterpret_cast<Stored*>(out + i)->value = function(reinterpret_cast<const Stored*>(in + i)->value...);
  for (; i < size; ++i) out[i] = function((in[i] - Doubles{})...)[0];
}

template <Doubles (*function)(Doubles)>
void of_one(const KernelCall& call) {
  map_vectors<function>(call.size, call.result<double>(), call.argument<double>(0));
}

// Whether the last 24 bits are zero, give or take the library's error.
bool is_nearly_round(double x) { return ((std::bit_cast<uint64_t>(x) + 8) & 0xffffff) < 16; }

// People expect log10(1000) to be 3. So where the result may be such a number, the scalar function has the last word.
template <class Function>
SCIDB_SIMD void mend_exact_results(size_t size, const double* a, const double* b, double* out) {
  uint64_t any = 0;
  for (size_t i = 0; i < size; ++i) any |= Function::may_be_exact(a[i], b[i], out[i]);
  for (size_t i = 0; any != 0 && i < size; ++i) {
    if (Function::may_be_exact(a[i], b[i], out[i])) out[i] = Function::scalar(a[i], b[i]);
  }
}

struct Log10 {
  static bool may_be_exact(double /*x*/, double /*unused*/, double result) { return is_nearly_round(result); }
  static double scalar(double x, double /*unused*/) { return std::log10(x); }
};

struct Power {
  // A whole power of a round number has more digits than it, and a root fewer.
  static bool may_be_exact(double base, double exponent, double result) {
    return is_nearly_round(result) | (exponent == 2) |
           ((is_nearly_round(base) | (exponent == 1)) & (std::floor(exponent) == exponent));
  }
  static double scalar(double base, double exponent) { return exponent == 2 ? base * base : std::pow(base, exponent); }
};

struct Angle {
  static bool may_be_exact(double y, double x, double /*result*/) {
    return (std::fabs(y) == std::fabs(x)) | (y == 0) | (x == 0);
  }
  static double scalar(double y, double x) { return std::atan2(y, x); }
};

void log10_kernel(const KernelCall& call) {
  of_one<vector_log10>(call);
  mend_exact_results<Log10>(call.size, call.argument<double>(0), call.argument<double>(0), call.result<double>());
}

template <Doubles (*function)(Doubles, Doubles), class Function>
void of_two(const KernelCall& call) {
  const auto *a = call.argument<double>(0), *b = call.argument<double>(1);
  map_vectors<function>(call.size, call.result<double>(), a, b);
  mend_exact_results<Function>(call.size, a, b, call.result<double>());
}

constexpr VectorKernel all_kernels[] = {
    {"sin", of_one<vector_sin>},
    {"cos", of_one<vector_cos>},
    {"tan", of_one<vector_tan>},
    {"asin", of_one<vector_asin>},
    {"acos", of_one<vector_acos>},
    {"atan", of_one<vector_atan>},
    {"exp", of_one<vector_exp>},
    {"log", of_one<vector_log>},
    {"expm1", of_one<vector_expm1>},
    {"log1p", of_one<vector_log1p>},
    {"log10", log10_kernel},
    {"pow", of_two<vector_pow, Power>},
    {"atan2", of_two<vector_atan2, Angle>},
};

}  // namespace

template <>
std::span<const VectorKernel> vector_kernels<lanes>() {
  return all_kernels;
}

}  // namespace scidb

#else

template <>
std::span<const scidb::VectorKernel> scidb::vector_kernels<SCIDB_LANES>() {
  return {};
}

#endif
