#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/aggregate/fold_kernels.h"
#include "engine/expression/functions.h"
#include "pg/datums.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

using Parts = std::span<const Column>;
using enum AggregateKind;

constexpr double infinity = std::numeric_limits<double>::infinity();

// A sum, and the greatest size of a value in it, where NaN counts as infinite. That tells an overflow from an infinity
// that was there to begin with.
struct WatchedSum : folding::Rule<WatchedSum, double, 2> {
  template <class V>
  static State<V> lift(V x) {
    const V size = x > -x ? x : -x;
    return {x, size < infinity ? size : V{} + infinity};
  }
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    return {a[0] + b[0], a[1] > b[1] ? a[1] : b[1]};
  }
};

// NaN is the greatest number, so it is the least only of itself.
struct LeastNumber : folding::Rule<LeastNumber, double, 1> {
  static constexpr double identity = std::numeric_limits<double>::quiet_NaN();
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    const V kept = a[0];
    return {kept != a[0] ? b[0] : b[0] < kept ? b[0] : kept};
  }
};

// A null for each group without values.
template <class T, class Result>
Column finish_groups(TypeId type, const double* counts, size_t size, const Result& result) {
  ColumnBuilder results(type, size);
  for (size_t group = 0; group < size; ++group) {
    counts[group] == 0 ? results.push_missing() : results.push<T>(result(group));
  }
  return results.finish();
}

template <bool is_mean>
Column finish_watched_sum(Planes states, const double* counts, size_t size) {
  return finish_groups<double>(TypeId::Double, counts, size, [&](size_t group) {
    const double sum = states.data[group], peak = states.data[states.stride + group], mean = sum / counts[group];
    // For a mean too, PostgreSQL sums squared deviations, and fails if those overflow.
    const double spread = is_mean ? peak - std::fabs(mean) : 0;
    if (std::isfinite(peak) && !(std::isfinite(sum) && std::isfinite(spread * spread))) throw float_overflow();
    return is_mean ? mean : sum;
  });
}

Column finish_least(Planes states, const double* counts, size_t size) {
  return finish_groups<double>(TypeId::Double, counts, size, [&](size_t group) { return states.data[group]; });
}

Column finish_exact_sum(Planes states, const double* counts, size_t size) {
  return finish_groups<std::string_view>(
      TypeId::Numeric, counts, size, [&](size_t group) { return fmt::format("{}", integer_sum_at(states, group)); });
}

Aggregate folded(const Fold& fold, const ExpressionPtr& argument, TypeId input, TypeId result) {
  return {.name = "part", .type = result, .arguments = {cast(argument, input)}, .fold = &fold};
}

Aggregate engine_part(std::string_view function, std::vector<ExpressionPtr> arguments) {
  return bind_aggregate(function, std::move(arguments), "part");
}

Aggregate watched_sum(const ExpressionPtr& argument, bool is_mean) {
  static const Fold sum = folding::make_fold<WatchedSum, double>(finish_watched_sum<false>, true);
  static const Fold mean = folding::make_fold<WatchedSum, double>(finish_watched_sum<true>, true);
  return folded(is_mean ? mean : sum, argument, TypeId::Double, TypeId::Double);
}

// Singles are summed as doubles, where they cannot overflow.
Aggregate floating_mean(const ExpressionPtr& argument) {
  return argument->type.id == TypeId::Float ? engine_part("avg", {argument}) : watched_sum(argument, true);
}

Aggregate exact_sum(const ExpressionPtr& argument) {
  static const Fold fold = [] {
    Fold wide = fold_of(FoldKind::Sum, TypeId::Int64);
    wide.finish = finish_exact_sum;
    wide.needs_counts = true;
    return wide;
  }();
  return folded(fold, argument, TypeId::Int64, TypeId::Numeric);
}

SqlAggregate as_it_is(Aggregate part) {
  return {{std::move(part)}, [](Parts parts) { return parts.front(); }};
}

double count_at(const Column& counts, size_t group) { return static_cast<double>(counts.data<uint64_t>()[group]); }

bool is_of_sample(AggregateKind kind) { return kind == SampleVariance || kind == SampleDeviation; }
bool is_root(AggregateKind kind) { return kind == SampleDeviation || kind == PopulationDeviation; }

// AFL's sum of no values is 0.
Column narrow_sum(Parts parts, TypeId type) {
  Column sums = parts[0];
  sums.missing = Buffer::allocate(sums.size);
  for (size_t group = 0; group < sums.size; ++group) sums.missing_bytes()[group] = count_at(parts[1], group) == 0;
  return cast_column(sums, type);
}

// The parts are the sample variance, the mean and the count.
Column floating_variance(Parts parts, AggregateKind kind) {
  ColumnBuilder results(TypeId::Double, parts[0].size);
  for (size_t group = 0; group < parts[0].size; ++group) {
    const double count = count_at(parts[2], group);
    if (count <= (is_of_sample(kind) ? 1 : 0)) {
      results.push_missing();
      continue;
    }
    double variance = count == 1 ? 0 : parts[0].data<double>()[group];
    if (!std::isfinite(parts[1].data<double>()[group])) {
      variance = std::numeric_limits<double>::quiet_NaN();
    } else if (!std::isfinite(variance)) {
      throw float_overflow();
    }
    if (!is_of_sample(kind)) variance *= (count - 1) / count;
    results.push(is_root(kind) ? std::sqrt(variance) : variance);
  }
  return results.finish();
}

// Computes each group's result with PostgreSQL's decimals, which also decide how many digits it has. The first part is
// a count, and a group with fewer values than `least` gives a null. `formula` is a server call.
Column decimal_results(Parts parts, double least, FunctionRef<Datum(const Datum*)> formula) {
  const size_t size = parts.front().size;
  std::vector<std::vector<Datum>> operands(parts.size(), std::vector<Datum>(size));
  const Buffer nulls = Buffer::allocate(size, sizeof(bool));
  for (size_t part = 0; part < parts.size(); ++part) {
    to_datums(parts[part], {NUMERICOID}, operands[part].data(), nulls.as<bool>());
  }
  std::vector<Datum> results(size), row(parts.size());
  for (size_t group = 0; group < size; ++group) {
    nulls.as<bool>()[group] = count_at(parts.front(), group) < least;
    for (size_t part = 0; part < parts.size(); ++part) row[part] = operands[part][group];
    if (!nulls.as<bool>()[group]) results[group] = server([&] { return formula(row.data()); });
  }
  return from_datums(TypeId::Numeric, NUMERICOID, results, nulls.as<bool>());
}

// The operands are the count, the sum and the sum of squares.
Datum decimal_variance(const Datum* operands, AggregateKind kind) {
  const auto times = [](Datum a, Datum b) { return DirectFunctionCall2(numeric_mul, a, b); };
  const auto minus = [](Datum a, Datum b) { return DirectFunctionCall2(numeric_sub, a, b); };
  const auto with_scale = [](Datum a, int scale) {
    return DirectFunctionCall2(numeric_round, a, Int32GetDatum(scale));
  };
  const Datum count = operands[0];
  const Datum spread = minus(times(count, operands[2]), times(operands[1], operands[1]));
  if (DatumGetFloat8(DirectFunctionCall1(numeric_float8, spread)) == 0) return spread;
  const Datum pairs = is_of_sample(kind) ? minus(times(count, count), count) : times(count, count);
  const Datum variance = DirectFunctionCall2(numeric_div, spread, pairs);
  if (!is_root(kind)) return variance;
  // The root has as many decimals as the variance.
  constexpr int guard_digits = 30;
  const int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, variance));
  return with_scale(DirectFunctionCall1(numeric_sqrt, with_scale(variance, scale + guard_digits)), scale);
}

SqlAggregate bind_sum(const ExpressionPtr& argument, Oid result) {
  if (result == FLOAT8OID) return as_it_is(watched_sum(argument, false));
  if (result == NUMERICOID) return as_it_is(exact_sum(argument));
  return {{engine_part("sum", {argument}), engine_part("count", {argument})},
          [result](Parts parts) { return narrow_sum(parts, computing_type(result)); }};
}

SqlAggregate bind_average(const ExpressionPtr& argument) {
  if (is_floating(argument->type.id)) return as_it_is(floating_mean(argument));
  return {{engine_part("count", {argument}), exact_sum(argument)}, [](Parts parts) {
            return decimal_results(parts, 1,
                                   [](const Datum* row) { return DirectFunctionCall2(numeric_div, row[1], row[0]); });
          }};
}

SqlAggregate bind_minimum(const ExpressionPtr& argument) {
  static const Fold least = folding::make_fold<LeastNumber, double>(finish_least, true);
  const TypeId type = argument->type.id;
  return as_it_is(is_floating(type) ? folded(least, argument, TypeId::Double, type) : engine_part("min", {argument}));
}

SqlAggregate bind_variance(const ExpressionPtr& argument, AggregateKind kind) {
  if (is_floating(argument->type.id)) {
    return {{engine_part("var", {argument}), floating_mean(argument), engine_part("count", {argument})},
            [kind](Parts parts) { return floating_variance(parts, kind); }};
  }
  const ExpressionPtr wide = cast(argument, TypeId::Int64);
  return {{engine_part("count", {argument}), exact_sum(wide), exact_sum(call_function("*", {wide, wide}))},
          [kind](Parts parts) {
            return decimal_results(parts, is_of_sample(kind) ? 2 : 1,
                                   [kind](const Datum* row) { return decimal_variance(row, kind); });
          }};
}

// The parts are the statistic and the two means, which tell of an infinity or an overflow.
Column of_finite_pairs(Parts parts) {
  Column results = Column::allocate(TypeId::Double, parts[0].size);
  results.missing = parts[0].missing;
  for (size_t group = 0; group < results.size; ++group) {
    const bool is_finite =
        std::isfinite(parts[1].data<double>()[group]) && std::isfinite(parts[2].data<double>()[group]);
    results.data<double>()[group] =
        is_finite ? parts[0].data<double>()[group] : std::numeric_limits<double>::quiet_NaN();
  }
  return results;
}

SqlAggregate bind_of_pairs(std::string_view function, const std::vector<ExpressionPtr>& arguments) {
  const auto paired_mean = [](const ExpressionPtr& value, const ExpressionPtr& other) {
    if (!other->nullable) return floating_mean(value);
    return floating_mean(if_else(call_function("is_null", {other}), constant(Value::null(TypeId::Double)), value));
  };
  return {{engine_part(function, arguments), paired_mean(arguments[0], arguments[1]),
           paired_mean(arguments[1], arguments[0])},
          of_finite_pairs};
}

}  // namespace

std::optional<AggregateKind> find_sql_aggregate(std::string_view name, Oid type) {
  static constexpr std::pair<std::string_view, AggregateKind> kinds[] = {{"count", Count},
                                                                         {"sum", Sum},
                                                                         {"avg", Average},
                                                                         {"min", Minimum},
                                                                         {"max", Maximum},
                                                                         {"bool_and", Minimum},
                                                                         {"every", Minimum},
                                                                         {"bool_or", Maximum},
                                                                         {"variance", SampleVariance},
                                                                         {"var_samp", SampleVariance},
                                                                         {"var_pop", PopulationVariance},
                                                                         {"stddev", SampleDeviation},
                                                                         {"stddev_samp", SampleDeviation},
                                                                         {"stddev_pop", PopulationDeviation},
                                                                         {"regr_slope", Slope},
                                                                         {"corr", Correlation}};
  const auto* found =
      std::find_if(std::begin(kinds), std::end(kinds), [&](const auto& kind) { return kind.first == name; });
  if (found == std::end(kinds)) return std::nullopt;
  const AggregateKind kind = found->second;
  const TypeId values = computing_type(type);
  // The square of a bigint is too wide.
  const bool takes_type = kind == Count                        ? true
                          : kind == Minimum || kind == Maximum ? values != TypeId::Void && values != TypeId::String
                          : kind == Sum || kind == Average     ? is_number(values)
                                                               : is_number(values) && values != TypeId::Int64;
  return takes_type ? std::optional(kind) : std::nullopt;
}

SqlAggregate bind_sql_aggregate(Term aggregate, const std::vector<ExpressionPtr>& arguments) {
  switch (const auto kind = static_cast<AggregateKind>(aggregate.number())) {
    case Count: return as_it_is(engine_part("count", arguments));
    case Sum: return bind_sum(arguments[0], aggregate.type());
    case Average: return bind_average(arguments[0]);
    case Minimum: return bind_minimum(arguments[0]);
    case Maximum: return as_it_is(engine_part("max", arguments));
    case Slope: return bind_of_pairs("slope", arguments);
    case Correlation: return bind_of_pairs("corr", arguments);
    default: return bind_variance(arguments[0], kind);
  }
}

}  // namespace scidb::pg
