#include <algorithm>
#include <cmath>
#include <limits>

#include "cluster/plan_format.h"
#include "engine/aggregate/fold.h"
#include "engine/expression/functions.h"
#include "pg/datums.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/bit_aggregates.h"
#include "pg/scan/decimal_totals.h"
#include "pg/scan/kernels.h"
#include "pg/scan/on_server.h"
#include "pg/scan/percentiles.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

using Parts = std::span<const Column>;
using enum AggregateKind;

// A function of each group's place, which gives nothing for a null.
template <class Result>
Column doubles_of_groups(size_t size, const Result& result) {
  Column results{TypeId::Double, size, Buffer::allocate(size, sizeof(double)), Buffer::allocate(size)};
  double* __restrict values = results.data<double>();
  uint8_t* __restrict missing = results.missing_bytes();
  for (size_t group = 0; group < size; ++group) {
    const std::optional<double> value = result(group);
    values[group] = value.value_or(0);
    missing[group] = !value;
  }
  if (!results.has_missing()) results.missing = {};
  return results;
}

// What PostgreSQL computes on the way to each kind of result cannot overflow while the sum of the values' sizes is
// below a limit: a mean comes with squared deviations, and a correlation with their product.
enum class Watch { DoubleSum, SingleSum, Mean, PairedMean };
constexpr double safe_sizes[] = {1e307, 1e38, 1e150, 1e75};

template <Watch watch>
Column finish_watched_sum(Planes states, const double* counts, size_t size) {
  return doubles_of_groups(size, [=](size_t group) -> std::optional<double> {
    if (counts[group] == 0) return std::nullopt;
    if (states.data[states.stride + group] * counts[group] > safe_sizes[static_cast<int>(watch)]) throw LargeFloats();
    return watch < Watch::Mean ? states.data[group] : states.data[group] / counts[group];
  });
}

Column finish_least(Planes states, const double* counts, size_t size) {
  return doubles_of_groups(
      size, [=](size_t group) { return counts[group] == 0 ? std::nullopt : std::optional(states.data[group]); });
}

// The bytes of an __int128.
Column finish_exact_sum(Planes states, const double* counts, size_t size) {
  const Buffer sums = Buffer::allocate(size, sizeof(__int128));
  Column results{TypeId::Binary, size, Buffer::allocate(size, sizeof(std::string_view)), Buffer::allocate(size),
                 sums.owner()};
  for (size_t group = 0; group < size; ++group) {
    sums.as<__int128>()[group] = integer_sum_at(states, group);
    results.data<std::string_view>()[group] = {sums.as<char>() + group * sizeof(__int128), sizeof(__int128)};
    results.missing_bytes()[group] = counts[group] == 0;
  }
  return results;
}

Aggregate folded(const Fold& fold, const ExpressionPtr& argument, TypeId input, TypeId result) {
  return {.name = "part", .type = result, .arguments = {cast(argument, input)}, .fold = &fold};
}

Aggregate engine_part(std::string_view function, std::vector<ExpressionPtr> arguments) {
  return bind_aggregate(function, std::move(arguments), "part");
}

template <Watch watch>
Aggregate watched_sum(const ExpressionPtr& argument) {
  static const Fold fold = fold_of(FoldKind::WatchedSum, TypeId::Double).finished_by(finish_watched_sum<watch>);
  return folded(fold, argument, TypeId::Double, watch == Watch::SingleSum ? TypeId::Float : TypeId::Double);
}

// Singles are summed as doubles, where they cannot overflow.
Aggregate floating_mean(const ExpressionPtr& argument) {
  return argument->type.id == TypeId::Float ? engine_part("avg", {argument}) : watched_sum<Watch::Mean>(argument);
}

Aggregate exact_sum(const ExpressionPtr& argument) {
  static const Fold fold = fold_of(FoldKind::Sum, TypeId::Int64).finished_by(finish_exact_sum);
  return folded(fold, argument, TypeId::Int64, TypeId::Binary);
}

Aggregate least_number(const ExpressionPtr& argument) {
  static const Fold least = fold_of(FoldKind::LeastNumber, TypeId::Double).finished_by(finish_least);
  return folded(least, argument, TypeId::Double, argument->type.id);
}

// For another server to find them among.
std::vector<Aggregate> own_folds(const std::vector<ExpressionPtr>& arguments) {
  const TypeId type = arguments.size() == 1 ? arguments[0]->type.id : TypeId::Void;
  if (type == TypeId::Int64) return {exact_sum(arguments[0])};
  if (type != TypeId::Double) return {};
  return {watched_sum<Watch::DoubleSum>(arguments[0]), watched_sum<Watch::SingleSum>(arguments[0]),
          watched_sum<Watch::Mean>(arguments[0]), watched_sum<Watch::PairedMean>(arguments[0]),
          least_number(arguments[0])};
}

const cluster::FamilyRegistration family_registration(cluster::AggregateFamily{"sql folds", own_folds});

SqlAggregate as_it_is(Aggregate part) {
  return {{std::move(part)}, [](Parts parts) { return parts.front(); }};
}

double count_at(const Column& counts, size_t group) { return static_cast<double>(counts.data<uint64_t>()[group]); }

bool is_of_sample(AggregateKind kind) { return kind == SampleVariance || kind == SampleDeviation; }
bool is_bitwise(AggregateKind kind) { return kind >= BitAnd && kind <= BitXor; }
bool is_root(AggregateKind kind) { return kind == SampleDeviation || kind == PopulationDeviation; }

// AFL's sum of no values is 0.
Column narrow_sum(Parts parts) {
  Column sums = parts[0];
  sums.missing = Buffer::allocate(sums.size);
  for (size_t group = 0; group < sums.size; ++group) sums.missing_bytes()[group] = count_at(parts[1], group) == 0;
  return sums;
}

// The parts are the sample variance, the mean and the count.
Column floating_variance(Parts parts, AggregateKind kind) {
  return doubles_of_groups(parts[0].size, [&](size_t group) -> std::optional<double> {
    const double count = count_at(parts[2], group);
    if (count <= (is_of_sample(kind) ? 1 : 0)) return std::nullopt;
    double variance = count == 1 ? 0 : parts[0].data<double>()[group];
    if (!std::isfinite(parts[1].data<double>()[group])) variance = std::numeric_limits<double>::quiet_NaN();
    if (!is_of_sample(kind)) variance *= (count - 1) / count;
    return is_root(kind) ? std::sqrt(variance) : variance;
  });
}

// Computes each group's result with PostgreSQL's decimals, which also decide how many digits it has. The first part is
// a count, and a group with fewer values than `least` gives a null. `formula` is a server call.
Column decimal_results(Parts parts, double least, FunctionRef<Datum(const Datum*)> formula) {
  const size_t size = parts.front().size;
  const ScratchContext scratch;
  const ContextSwitch in_scratch(scratch.get());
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
  if (DatumGetFloat8(DirectFunctionCall1(numeric_float8, spread)) == 0) return with_scale(spread, 0);
  const Datum pairs = is_of_sample(kind) ? minus(times(count, count), count) : times(count, count);
  const Datum variance = DirectFunctionCall2(numeric_div, spread, pairs);
  if (!is_root(kind)) return variance;
  // The root has as many decimals as the variance.
  constexpr int guard_digits = 30;
  const int scale = DatumGetInt32(DirectFunctionCall1(numeric_scale, variance));
  return with_scale(DirectFunctionCall1(numeric_sqrt, with_scale(variance, scale + guard_digits)), scale);
}

__int128 exact_sum_at(const Column& sums, size_t group) {
  __int128 sum = 0;
  if (!sums.is_missing(group)) std::memcpy(&sum, sums.data<std::string_view>()[group].data(), sizeof sum);
  return sum;
}

// The parts are the exact sum and, unless every value shows the scale, the most decimals that one shows.
Column sums_as_text(Parts parts, int scale) {
  ColumnBuilder results(TypeId::Numeric, parts[0].size);
  Decimal::Text room;
  for (size_t group = 0; group < parts[0].size; ++group) {
    if (parts[0].is_missing(group)) {
      results.push_missing();
      continue;
    }
    Decimal sum{exact_sum_at(parts[0], group), parts.size() > 1 ? parts[1].data<uint8_t>()[group] : scale};
    if (sum.scale < scale) sum.integer /= powers_of_ten[scale - sum.scale];
    results.push(sum.write(room));
  }
  return results.finish();
}

Column estimate_sums(const Column& sums, int scale) {
  Column estimates{TypeId::Double, sums.size, Buffer::allocate(sums.size, sizeof(double)), sums.missing};
  const double unit = std::pow(10.0, -scale);
  for (size_t group = 0; group < sums.size; ++group) {
    const __int128 sum = exact_sum_at(sums, group);
    const auto narrow = static_cast<int64_t>(sum);
    estimates.data<double>()[group] = (narrow == sum ? static_cast<double>(narrow) : static_cast<double>(sum)) * unit;
  }
  return estimates;
}

SqlAggregate decimal_sum(const Operands::Scaled& value) {
  std::vector<Aggregate> parts{exact_sum(value.integers)};
  if (value.shown) parts.push_back(engine_part("max", {value.shown}));
  return {std::move(parts), [value](Parts sums) { return sums_as_text(sums, value.scale()); },
          [value](Parts sums) { return estimate_sums(sums[0], value.scale()); }};
}

SqlAggregate estimated_as_text(Aggregate part) {
  SqlAggregate whole = as_it_is(std::move(part));
  whole.estimate = [](Parts parts) { return cast_column(parts.front(), TypeId::Double); };
  return whole;
}

// A formula of the count of some values, and of sums over them.
SqlAggregate of_decimal_sums(const ExpressionPtr& counted, const std::vector<SqlAggregate>& sums, double least,
                             std::function<Datum(const Datum*)> formula) {
  std::vector<Aggregate> parts{engine_part("count", {counted})};
  for (const SqlAggregate& sum : sums) parts.insert(parts.end(), sum.parts.begin(), sum.parts.end());
  return {std::move(parts), [sums, least, formula = std::move(formula)](Parts rest) {
            std::vector<Column> operands{rest.front()};
            rest = rest.subspan(1);
            for (const SqlAggregate& sum : sums) {
              operands.push_back(sum.finish(rest.first(sum.parts.size())));
              rest = rest.subspan(sum.parts.size());
            }
            return decimal_results(operands, least, formula);
          }};
}

SqlAggregate average_of(const ExpressionPtr& counted, const SqlAggregate& sum) {
  SqlAggregate average = of_decimal_sums(
      counted, {sum}, 1, [](const Datum* row) { return DirectFunctionCall2(numeric_div, row[1], row[0]); });
  average.estimate = [estimate_sum = sum.estimate](Parts parts) {
    Column means = estimate_sum(parts.subspan(1));
    for (size_t group = 0; group < means.size; ++group) means.data<double>()[group] /= count_at(parts[0], group);
    return means;
  };
  return average;
}

SqlAggregate decimal_average(const Operands::Scaled& value) { return average_of(value.integers, decimal_sum(value)); }

SqlAggregate decimal_spread(const Operands::Scaled& value, const Operands::Scaled& square, AggregateKind kind) {
  return of_decimal_sums(value.integers, {decimal_sum(value), decimal_sum(square)}, is_of_sample(kind) ? 2 : 1,
                         [kind](const Datum* row) { return decimal_variance(row, kind); });
}

std::optional<SqlAggregate> bind_of_packed(AggregateKind kind, Term argument, Operands& operands) {
  if (kind > Maximum || operands.lessons().has_awkward_decimals) return std::nullopt;
  const ExpressionPtr values = operands.packed(argument);
  if (kind == Minimum || kind == Maximum) return estimated_as_text(packed_extreme(values, kind == Maximum));
  const SqlAggregate sum = estimated_as_text(packed_sum(values));
  return kind == Sum ? sum : average_of(values, sum);
}

// Nothing for values that only the server can handle.
std::optional<SqlAggregate> bind_of_decimals(AggregateKind kind, Term argument, Operands& operands) {
  const std::optional<Operands::Scaled> value = operands.scaled(argument);
  const bool is_extreme = kind == Minimum || kind == Maximum;
  // The extreme of scaled integers would not tell how many decimals it shows.
  if (!value || (is_extreme && value->shown)) return bind_of_packed(kind, argument, operands);
  if (kind == Sum) return decimal_sum(*value);
  if (kind == Average) return decimal_average(*value);
  if (is_extreme) {
    return SqlAggregate{{engine_part(kind == Minimum ? "min" : "max", {value->integers})},
                        [layout = value->layout](Parts parts) { return decimals_of(parts[0], *layout); }};
  }
  const std::optional<Operands::Scaled> square = operands.scaled(argument, true);
  return square ? std::optional(decimal_spread(*value, *square, kind)) : std::nullopt;
}

SqlAggregate bind_sum(const ExpressionPtr& argument, Oid result) {
  if (result == FLOAT8OID) return as_it_is(watched_sum<Watch::DoubleSum>(argument));
  if (result == FLOAT4OID) return as_it_is(watched_sum<Watch::SingleSum>(argument));
  if (result == NUMERICOID) return decimal_sum({argument});
  return {{engine_part("sum", {argument}), engine_part("count", {argument})}, narrow_sum};
}

SqlAggregate bind_extreme(const ExpressionPtr& argument, AggregateKind kind) {
  const TypeId type = argument->type.id;
  const std::string_view name = kind == Minimum ? "min" : "max";
  if (is_floating(type) && kind == Minimum) return as_it_is(least_number(argument));
  if (type != TypeId::Date) return as_it_is(engine_part(name, {argument}));
  return {{engine_part(name, {sql_rank(argument)})}, [](Parts parts) {
            Column days = cast_column(parts[0], TypeId::Int32);
            days.type = TypeId::Date;
            return days;
          }};
}

SqlAggregate bind_variance(const ExpressionPtr& argument, AggregateKind kind) {
  if (is_floating(argument->type.id)) {
    return {{engine_part("var", {argument}), floating_mean(argument), engine_part("count", {argument})},
            [kind](Parts parts) { return floating_variance(parts, kind); }};
  }
  const ExpressionPtr wide = cast(argument, TypeId::Int64);
  return decimal_spread({wide}, {call_function("*", {wide, wide})}, kind);
}

// The parts are the statistic and the means of y and x, which tell of an infinity or a NaN. A result is null when a
// spread that it is divided by is 0, and that of such values is NaN.
Column of_finite_pairs(Parts parts, bool divides_by_both) {
  return doubles_of_groups(parts[0].size, [&](size_t group) -> std::optional<double> {
    const auto is_odd = [&](const Column& mean) {
      return !mean.is_missing(group) && !std::isfinite(mean.data<double>()[group]);
    };
    const bool odd_y = is_odd(parts[1]), odd_x = is_odd(parts[2]);
    if (parts[0].is_missing(group) && !(odd_x && (odd_y || !divides_by_both))) return std::nullopt;
    return odd_x || odd_y ? std::numeric_limits<double>::quiet_NaN() : parts[0].data<double>()[group];
  });
}

// The parts are those of of_finite_pairs, and for some kinds one more.
Column of_pairs(Parts parts, AggregateKind kind) {
  if (kind == Slope || kind == Correlation) return of_finite_pairs(parts, kind == Correlation);
  const auto at = [](const Column& column, size_t group) { return column.data<double>()[group]; };
  if (kind == SampleCovariance || kind == PopulationCovariance) {
    return doubles_of_groups(parts[0].size, [&](size_t group) -> std::optional<double> {
      const double count = count_at(parts[3], group);
      if (count <= (kind == SampleCovariance ? 1 : 0)) return std::nullopt;
      if (!std::isfinite(at(parts[1], group) + at(parts[2], group))) return std::numeric_limits<double>::quiet_NaN();
      return count == 1 ? 0 : at(parts[0], group) * (kind == SampleCovariance ? 1 : (count - 1) / count);
    });
  }
  const Column slopes = of_finite_pairs(parts, false);
  const Column correlations = kind == Intercept ? Column() : of_finite_pairs(Batch{parts[3], parts[1], parts[2]}, true);
  return doubles_of_groups(slopes.size, [&](size_t group) -> std::optional<double> {
    if (slopes.is_missing(group)) return std::nullopt;
    if (kind == Intercept) return at(parts[1], group) - at(slopes, group) * at(parts[2], group);
    return correlations.is_missing(group) ? 1 : at(correlations, group) * at(correlations, group);
  });
}

SqlAggregate bind_of_pairs(AggregateKind kind, const Expressions& arguments) {
  const auto paired = [](const ExpressionPtr& value, const ExpressionPtr& other) {
    return other->nullable ? if_else(call_function("is_null", {other}), constant(Value::null(TypeId::Double)), value)
                           : value;
  };
  const ExpressionPtr y = paired(arguments[0], arguments[1]), x = paired(arguments[1], arguments[0]);
  const bool is_covariance = kind == SampleCovariance || kind == PopulationCovariance;
  std::vector parts{engine_part(is_covariance         ? "covar"
                                : kind == Correlation ? "corr"
                                                      : "slope",
                                arguments),
                    watched_sum<Watch::PairedMean>(y), watched_sum<Watch::PairedMean>(x)};
  if (is_covariance) parts.push_back(engine_part("count", {y}));
  if (kind == Determination) parts.push_back(engine_part("corr", arguments));
  return {std::move(parts), [kind](Parts results) { return of_pairs(results, kind); }};
}

std::optional<SqlAggregate> bind_in_engine(Term aggregate, Operands& operands) {
  const auto kind = static_cast<AggregateKind>(aggregate.number());
  if (kind == Count)
    return as_it_is(
        engine_part("count", aggregate.size() == 0 ? Expressions() : Expressions{operands.presence(aggregate[0])}));
  const TypeId type = computing_type(aggregate[0].type());
  if (type == TypeId::Numeric) return bind_of_decimals(kind, aggregate[0], operands);
  const ExpressionPtr argument = operands.value(aggregate[0]);
  if (kind == Minimum || kind == Maximum) return bind_extreme(argument, kind);
  if (is_bitwise(kind))
    return SqlAggregate{{bit_aggregate(kind, argument)}, [type](Parts parts) { return cast_column(parts[0], type); }};
  if (Percentile::is_one(aggregate)) {
    const Percentile percentile(aggregate, operands.translator());
    return SqlAggregate{{percentile.of_kept_values(argument)},
                        [percentile](Parts parts) { return percentile.finish(parts.front()); }};
  }
  if (is_floating(type) && operands.lessons().has_large_floats) return std::nullopt;
  if (aggregate.size() == 2) return bind_of_pairs(kind, {argument, operands.value(aggregate[1])});
  switch (kind) {
    case Sum: return bind_sum(argument, aggregate.type());
    case Average: return is_floating(type) ? as_it_is(floating_mean(argument)) : decimal_average({argument});
    default: return bind_variance(argument, kind);
  }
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
                                                                         {"regr_intercept", Intercept},
                                                                         {"corr", Correlation},
                                                                         {"regr_r2", Determination},
                                                                         {"covar_samp", SampleCovariance},
                                                                         {"covar_pop", PopulationCovariance},
                                                                         {"bit_and", BitAnd},
                                                                         {"bit_or", BitOr},
                                                                         {"bit_xor", BitXor},
                                                                         {"mode", Mode},
                                                                         {"percentile_cont", ContinuousPercentile},
                                                                         {"percentile_disc", DiscretePercentile}};
  const auto* found =
      std::find_if(std::begin(kinds), std::end(kinds), [&](const auto& kind) { return kind.first == name; });
  if (found == std::end(kinds)) return std::nullopt;
  const AggregateKind kind = found->second;
  const TypeId values = computing_type(type);
  // The square of a bigint is too wide, and a double does not hold one.
  const bool takes_type = kind == Count || (values == TypeId::Numeric && kind < ContinuousPercentile) ? true
                          : kind == Minimum || kind == Maximum || kind == Mode ? values != TypeId::Void
                          : kind == Sum || kind == Average || is_bitwise(kind)
                              ? is_number(values)
                              : is_number(values) && values != TypeId::Int64;
  return takes_type ? std::optional(kind) : std::nullopt;
}

SqlAggregate bind_sql_aggregate(Term aggregate, Operands& operands) {
  if (std::optional<SqlAggregate> bound = bind_in_engine(aggregate, operands)) return std::move(*bound);
  Expressions arguments(aggregate.size());
  for (int place = 0; place < aggregate.size(); ++place) arguments[place] = operands.value(aggregate[place]);
  SqlAggregate bound = as_it_is(aggregated_on_server(aggregate, std::move(arguments)));
  bound.runs_on_server = true;
  return bound;
}

}  // namespace scidb::pg
