#include <algorithm>
#include <cmath>

#include "engine/expression/kernels.h"
#include "engine/expression/vector_math.h"

namespace scidb {
namespace {

constexpr TypeId real = TypeId::Double;

template <double (*function)(double)>
struct Unary {
  double operator()(double x) const { return function(x); }
};

// Picks among the overloads.
template <double (*function)(double)>
constexpr auto one_argument = function;

double square_root(double x) { return __builtin_sqrt(x); }
double magnitude(double x) { return __builtin_fabs(x); }
double angle(double y, double x) { return std::atan2(y, x); }
double power(double base, double exponent) { return exponent == 2 ? base * base : std::pow(base, exponent); }

template <bool up>
struct Rounding {
  double operator()(double x) const { return up ? std::ceil(x) : std::floor(x); }
  static bool fails(int64_t& out, double x) {
    const bool fits = x >= -0x1p63 && x < 0x1p63;
    out = static_cast<int64_t>(fits ? Rounding{}(x) : 0);
    return !fits;
  }
  static Error blame(double x) {
    return error(sqlstate::out_of_range, "{}({}) is not an int64", up ? "ceil" : "floor", x);
  }
};

template <bool up>
constexpr FunctionList::Kernel rounding_kernel =
    usual_kernel<SmallToInteger<Rounding<up>>, checked_kernel<Rounding<up>, int64_t, double>, int64_t, double>;

struct Square {
  static bool fails(double& out, double base, double exponent) {
    out = base * base;
    return exponent != 2;
  }
};

struct IntegerMagnitude {
  static bool fails(int32_t& out, int32_t x) { return (out = x < 0 ? -x : x) < 0; }
  static Error blame(int32_t x) { return error(sqlstate::out_of_range, "int32 overflow in abs({})", x); }
};

struct IsNan {
  bool operator()(double x) const { return std::isnan(x); }
};

// As in the aggregates, a NaN wins.
template <bool greatest>
struct Extreme {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_floating_point_v<T>) a = std::isnan(b) ? b : a;
    return (greatest ? b > a : b < a) ? b : a;
  }
};

void make_missing(const KernelCall& call) {
  for (size_t i = 0; i < call.size; ++i) {
    const int64_t code = call.missing[0] && call.missing[0][i] ? 0 : call.argument<int64_t>(0)[i];
    if (!call.skips(i) && (code < 0 || code > max_missing_code)) {
      throw error(sqlstate::out_of_range, "a missing code runs from 0 to {}, and cannot be {}", max_missing_code, code);
    }
    call.out_missing[i] = static_cast<uint8_t>((code & max_missing_code) + 1);
  }
}

// The count of white balls among `drawn` taken from an urn.
class Hypergeometric {
 public:
  Hypergeometric(double white, double black, double drawn)
      : white_(std::round(white)), black_(std::round(black)), drawn_(std::round(drawn)) {
    if (white_ + black_ >= 0x1p40) throw error(sqlstate::out_of_range, "an urn cannot hold {} balls", white + black);
  }

  bool is_possible() const { return white_ >= 0 && black_ >= 0 && drawn_ >= 0 && drawn_ <= white_ + black_; }
  double least() const { return std::max(0.0, drawn_ - black_); }
  double most() const { return std::min(white_, drawn_); }
  double mass(double count) const {
    if (count != std::floor(count) || count < least() || count > most()) return 0;
    return std::exp(log_choices(white_, count) + log_choices(black_, drawn_ - count) -
                    log_choices(white_ + black_, drawn_));
  }
  // Adds up masses from `first` on, while `go_on` holds for the count and the sum so far. Returns where it stopped.
  template <class GoOn>
  std::pair<double, double> accumulate(double first, const GoOn& go_on) const {
    double sum = 0;
    for (; first <= most() && go_on(first, sum); ++first) {
      checkpoint();
      sum += mass(first);
    }
    return {first, sum};
  }

 private:
  static double log_choices(double n, double k) {
    int sign = 0;
    return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
  }

  double white_, black_, drawn_;
};

double hygepmf(double count, double white, double black, double drawn) {
  const Hypergeometric urn(white, black, drawn);
  return urn.is_possible() && !std::isnan(count) ? urn.mass(count) : NAN;
}

double hygecdf(double count, double white, double black, double drawn, uint8_t lower_tail) {
  const Hypergeometric urn(white, black, drawn);
  if (!urn.is_possible() || std::isnan(count)) return NAN;
  const double first = lower_tail ? urn.least() : std::max(urn.least(), std::floor(count) + 1);
  return std::min(1.0, urn.accumulate(first, [&](double k, double) { return !lower_tail || k <= count; }).second);
}

double hygequant(double probability, double white, double black, double drawn, uint8_t lower_tail) {
  const Hypergeometric urn(white, black, drawn);
  if (!urn.is_possible() || !(probability >= 0 && probability <= 1)) return NAN;
  const double wanted = (lower_tail ? probability : 1 - probability) * (1 - 1e-12);
  return std::max(urn.least(), urn.accumulate(urn.least(), [&](double, double sum) { return sum < wanted; }).first - 1);
}

template <double (*function)(double, double, double, double, uint8_t)>
double on_lower_tail(double x, double white, double black, double drawn) {
  return function(x, white, black, drawn, 1);
}

void add_transcendental(FunctionList& list, std::string_view name, FunctionList::Kernel scalar, size_t arguments = 1) {
  const std::vector<TypeId> parameters(arguments, real);
  const FunctionList::Kernel vector = vector_kernel(name);
  vector ? list.add_simd(name, parameters, real, vector) : list.add(name, parameters, real, scalar);
}

void general_power(const KernelCall& call) {
  static const FunctionList::Kernel vector = vector_kernel("pow");
  vector ? vector(call) : row_kernel<power>(call);
}

void add_transcendentals(FunctionList& list) {
  add_transcendental(list, "sin", row_kernel<one_argument<::sin>>);
  add_transcendental(list, "cos", row_kernel<one_argument<::cos>>);
  add_transcendental(list, "exp", row_kernel<one_argument<::exp>>);
  add_transcendental(list, "log", row_kernel<one_argument<::log>>);
  add_transcendental(list, "tan", row_kernel<one_argument<::tan>>);
  add_transcendental(list, "asin", row_kernel<one_argument<::asin>>);
  add_transcendental(list, "acos", row_kernel<one_argument<::acos>>);
  add_transcendental(list, "atan", row_kernel<one_argument<::atan>>);
  add_transcendental(list, "log10", row_kernel<one_argument<::log10>>);
  list.add("pow", {real, real}, real, usual_kernel<Square, general_power, double, double, double>);
  add_transcendental(list, "atan2", row_kernel<angle>, 2);
}

template <bool greatest>
void add_extreme(FunctionList& list, std::string_view name) {
  const auto add = [&]<class T>(T, TypeId type) {
    list.add_simd(name, {type, type}, type, simd_kernel<Extreme<greatest>, T, T, T>);
  };
  add(int64_t{}, TypeId::Int64);
  add(double{}, real);
  add(int32_t{}, TypeId::Int32);
  add(uint64_t{}, TypeId::UInt64);
  add(float{}, TypeId::Float);
  add(int64_t{}, TypeId::DateTime);
  add(std::string_view{}, TypeId::String);
}

}  // namespace

VectorFunction vector_kernel(std::string_view name) {
  if (!simd::has_avx2()) return nullptr;
  const std::span<const VectorKernel> all = simd::has_eight_lanes() ? vector_kernels<8>() : vector_kernels<4>();
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const VectorKernel& known) { return known.name == name; });
  return found == all.end() ? nullptr : found->kernel;
}

void add_math_functions(FunctionList& list) {
  list.add_simd("sqrt", {real}, real, simd_kernel<Unary<square_root>, double, double>);
  list.add_simd("abs", {real}, real, simd_kernel<Unary<magnitude>, double, double>);
  list.add("abs", {TypeId::Int32}, TypeId::Int32, checked_kernel<IntegerMagnitude, int32_t, int32_t>);
  list.add("floor", {real}, TypeId::Int64, rounding_kernel<false>);
  list.add("ceil", {real}, TypeId::Int64, rounding_kernel<true>);
  list.add_simd("is_nan", {real}, TypeId::Bool, simd_kernel<IsNan, uint8_t, double>);
  add_transcendentals(list);
  add_extreme<false>(list, "min");
  add_extreme<true>(list, "max");
  list.add("missing", {TypeId::Int64}, TypeId::Void, make_missing).nulls = Nulls::Custom;

  list.add("hygepmf", {real, real, real, real}, real, row_kernel<hygepmf>);
  list.add("hygecdf", {real, real, real, real}, real, row_kernel<on_lower_tail<hygecdf>>);
  list.add("hygecdf", {real, real, real, real, TypeId::Bool}, real, row_kernel<hygecdf>);
  list.add("hygequant", {real, real, real, real}, real, row_kernel<on_lower_tail<hygequant>>);
  list.add("hygequant", {real, real, real, real, TypeId::Bool}, real, row_kernel<hygequant>);
}

}  // namespace scidb
