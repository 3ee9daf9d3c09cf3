// Logarithms, powers and Box and Cox's transform, and their inverses.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>

#include "engine/expression/vector_math.h"
#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

// It changes a few values in place, a step at a time.
using PowerStep = std::function<void(std::span<double>)>;
using PowerTransform = std::vector<PowerStep>;

PowerStep each_value(auto function) {
  return [=](std::span<double> values) {
    numeric::visit_in_lanes(0, values.size(), [=](size_t point) { values[point] = function(values[point]); });
  };
}

// On whole vectors where the C library can.
PowerStep from_library(std::string_view name, double (*scalar)(double)) {
  const VectorFunction vector = vector_kernel(name);
  if (!vector) return each_value(scalar);
  return [=](std::span<double> values) {
    const void* argument = values.data();
    vector({values.size(), &argument, nullptr, nullptr, values.data(), nullptr, nullptr, nullptr});
  };
}

PowerStep times(double factor) {
  return each_value([=](double value) { return value * factor; });
}
PowerStep over(double divisor) {
  return each_value([=](double value) { return value / divisor; });
}

PowerStep logarithm(double base) {
  return each_value([=](double value) {
    return base == 10 ? std::log10(value) : base == 2 ? std::log2(value) : std::log(value) / std::log(base);
  });
}

PowerStep raised_to(double exponent) {
  if (exponent == 0.5) return each_value([](double value) { return std::sqrt(value); });
  if (exponent == 2) return each_value([](double value) { return value * value; });
  const VectorFunction vector = vector_kernel("pow");
  if (!vector) return each_value([=](double value) { return std::pow(value, exponent); });
  return [=](std::span<double> values) {
    const Vector<double> bases(values.begin(), values.end()), exponents(values.size(), exponent);
    const void* arguments[] = {bases.data(), exponents.data()};
    vector({values.size(), arguments, nullptr, nullptr, values.data(), nullptr, nullptr, nullptr});
  };
}

PowerStep inverse_power(double exponent) {
  return each_value([=](double value) -> double {
    const double raised = exponent < 0 ? -value : value;
    if (raised >= 0) return std::pow(raised, 1 / exponent);
    return std::abs(std::fmod(exponent, 2)) == 1 ? -std::pow(-raised, 1 / exponent) : NAN;
  });
}

PowerTransform chosen_transform(const Arguments& arguments) {
  const bool back = arguments.flag("BACK_TRANSFORM");
  const double exponent = arguments.real("P"), base = arguments.real("B"), lambda = arguments.real("LAMBDA");
  if ((exponent != 0) + (base != 0) + (lambda != 0) > 1)
    throw error(sqlstate::invalid_parameter, "at most one of P, B and LAMBDA may be other than 0");
  if (base == 1) throw error(sqlstate::invalid_parameter, "B is the base of a logarithm, and cannot be 1");
  if (base != 0) return {back ? each_value([=](double value) { return std::pow(base, value); }) : logarithm(base)};
  if (exponent != 0 && back) return {inverse_power(exponent)};
  // A negative power is negated, which keeps the values in their order.
  if (exponent != 0) return {raised_to(exponent), times(std::copysign(1.0, exponent))};
  const PowerStep log = from_library("log", ::log), exp = from_library("exp", ::exp);
  if (lambda == 0) return {back ? exp : log};
  if (back) return {times(lambda), from_library("log1p", ::log1p), over(lambda), exp};
  return {log, times(lambda), from_library("expm1", ::expm1), over(lambda)};
}

// Returns whether each value that is not null has a finite result.
bool transform_values(const PowerTransform& transform, numeric::Values values, std::span<double> into) {
  constexpr size_t cached_values = 1024;
  bool all_finite = true;
  const auto transform_piece = [&](size_t first, size_t count) {
    const std::span<double> results = into.subspan(first, count);
    std::copy_n(&values[first], count, results.begin());
    for (const PowerStep& step : transform) step(results);
    if (numeric::all_finite(results)) return;
    for (size_t point = first; point < first + count; ++point) {
      if (std::isfinite(into[point])) continue;
      into[point] = null_real;
      all_finite &= is_null(values[point]);
    }
  };
  numeric::for_each_piece(values.size(), transform_piece, cached_values);
  return all_finite;
}

Kernel bind_power_transform(Call& call) {
  const PowerTransform transform = chosen_transform(call.arguments());
  call.layer().add_each("MAGNITUDE_", call.input().fields);
  call.layer().follows_input = true;
  call.set_reading(Reading::InStretches);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    std::atomic<bool> left_domain = false;
    const size_t joined = instance.join_adjacent();
    instance.for_each_stretch(series.size, numeric::task_values, [&](size_t start, size_t each) {
      const size_t size = each * joined;
      const Rows rows = instance.add_unset_rows(primary, each);
      rows.follow(series, start);
      for (size_t field = 0; field < series.columns.size(); ++field) {
        const numeric::Values values = series.field(field, start, size);
        numeric::for_each_piece_in_parallel(size, [&](size_t first, size_t count) {
          if (!transform_values(transform, values.subspan(first, count), rows.reals(field).subspan(first, count)))
            left_domain.store(true, std::memory_order_relaxed);
        });
      }
    });
    if (left_domain) instance.warn("a value that has no finite transform gave null");
  };
}

const Registration power_transform({
    .name = "TD_POWERTRANSFORM",
    .id = 305,
    .family = Family::Modelling,
    .summary = "Steadies the variance with a logarithm, a power or Box and Cox's transform, or undoes that. With P, B "
               "and LAMBDA all 0 it takes the natural logarithm.",
    .results = "`magnitude_<field>` for each field. A value outside the transform's domain gives null and a warning.",
    .inputs = {{.description = "The series to transform.", .nulls = OnFlaw::Accept, .duplicates = OnFlaw::Accept}},
    .parameters =
        {
            flag("BACK_TRANSFORM", "Whether to undo the transform.").required(),
            real("P", "y^P, or if P is negative -(y^P).").required(),
            real("B", "The logarithm to this base.").required().at_least(0),
            real("LAMBDA", "(y^LAMBDA - 1) / LAMBDA.").required(),
        },
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_POWERTRANSFORM(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(BACK_TRANSFORM(0), P(0), B(0), LAMBDA(0.5))))",
    .bind = bind_power_transform,
});

}  // namespace
}  // namespace scidb::uaf
