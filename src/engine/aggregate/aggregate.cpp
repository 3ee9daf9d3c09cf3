// AFL's aggregates: which types each takes and gives.
#include "engine/aggregate/aggregate.h"

#include <algorithm>

#include "array/counts.h"
#include "array/error.h"
#include "array/text.h"
#include "engine/aggregate/accumulators.h"
#include "engine/aggregate/narrow_folds.h"
#include "engine/expression/functions.h"

namespace scidb {
namespace {

using Arguments = std::vector<ExpressionPtr>;

const ExpressionPtr& number(const ExpressionPtr& argument) {
  if (is_number(argument->type.id) || argument->type.id == TypeId::Bool || argument->type.id == TypeId::Numeric ||
      argument->type.id == TypeId::Void) {
    return argument;
  }
  throw error(sqlstate::type_mismatch, "needs a number, not a {}", type_name(argument->type));
}

// A time counts in seconds, so that a trend can be fitted against a time axis.
ExpressionPtr as_double(const ExpressionPtr& argument) {
  return cast(is_time(argument->type.id) ? cast(argument, TypeId::DateTime) : number(argument), TypeId::Double);
}

Aggregate folding(FoldKind kind, const ExpressionPtr& argument, TypeId input, const Type& result) {
  if (const Fold* narrow = narrow_fold(kind, argument->type.id)) {
    return {.name = {}, .type = result, .arguments = {argument}, .fold = narrow};
  }
  return {.name = {}, .type = result, .arguments = {cast(argument, input)}, .fold = &fold_of(kind, input)};
}

Aggregate floating(FoldKind kind, const ExpressionPtr& argument, const Type& result = TypeId::Double) {
  return folding(kind, argument, argument->type.id == TypeId::Float ? TypeId::Float : TypeId::Double, result);
}

Aggregate accumulating(Arguments arguments, const Type& result, std::function<std::unique_ptr<Accumulator>()> make) {
  return {.name = {}, .type = result, .arguments = std::move(arguments), .make_accumulator = std::move(make)};
}

TypeId widest(TypeId type) {
  if (is_signed(type) || type == TypeId::Bool) return TypeId::Int64;
  return is_unsigned(type) ? TypeId::UInt64 : TypeId::Double;
}

Aggregate sum(const Arguments& arguments) {
  if (arguments[0]->type.id == TypeId::String)
    return accumulating(arguments, TypeId::String, make_concatenation_accumulator);
  const TypeId type = widest(number(arguments[0])->type.id);
  return type == TypeId::Double ? floating(FoldKind::Sum, arguments[0])
                                : folding(FoldKind::Sum, arguments[0], type, type);
}

Aggregate product(const Arguments& arguments) {
  const TypeId type = widest(number(arguments[0])->type.id);
  if (type == TypeId::Double) return folding(FoldKind::Product, arguments[0], type, type);
  return accumulating({cast(arguments[0], type)}, type, [=] { return make_integer_product_accumulator(type); });
}

template <FoldKind kind>
Aggregate statistic(const Arguments& arguments) {
  return floating(kind, number(arguments[0]));
}

template <bool greatest>
Aggregate extreme_by_key(const Arguments& arguments) {
  const Type key = arguments.front()->type;
  const Type result = arguments.back()->type;
  return accumulating(arguments, result, [=] { return make_extreme_accumulator(key, result.id, greatest); });
}

template <bool greatest>
Aggregate extreme(const Arguments& arguments) {
  constexpr FoldKind kind = greatest ? FoldKind::Greatest : FoldKind::Least;
  const TypeId type = arguments[0]->type.id;
  if (type == TypeId::Int64 || type == TypeId::DateTime) {
    return {.name = {}, .type = type, .arguments = arguments, .fold = &fold_of(kind, TypeId::Int64)};
  }
  // A double holds every narrower number exactly.
  if ((is_number(type) && type != TypeId::UInt64) || type == TypeId::Bool) return floating(kind, arguments[0], type);
  return extreme_by_key<greatest>(arguments);
}

template <PairStatistic statistic>
Aggregate of_pairs(const Arguments& arguments) {
  return accumulating({cast(number(arguments[0]), TypeId::Double), as_double(arguments[1])}, TypeId::Double,
                      [] { return make_pair_accumulator(statistic); });
}

Aggregate count(const Arguments& arguments) { return {.name = {}, .type = TypeId::UInt64, .arguments = arguments}; }

Aggregate median(const Arguments& arguments) {
  return accumulating({cast(number(arguments[0]), TypeId::Double)}, TypeId::Double, make_median_accumulator);
}

Aggregate distinct(const Arguments& arguments) {
  return accumulating(arguments, TypeId::UInt64, make_distinct_accumulator);
}

std::vector<AggregateFunction>& functions() {
  static std::vector<AggregateFunction> all = {
      {"approxdc", 1, "The count of distinct values: exact up to 16,000, and beyond that within about 1%.", distinct},
      {"argmax", 2, "argmax(value, x) is x at the greatest value. argmax(value) is the dimension there.",
       extreme_by_key<true>},
      {"argmin", 2, "argmin(value, x) is x at the least value. argmin(value) is the dimension there.",
       extreme_by_key<false>},
      {"avg", 1, "The mean.", statistic<FoldKind::Mean>},
      {"corr", 2, "corr(y, x) is Pearson's correlation.", of_pairs<PairStatistic::Correlation>},
      {"count", 1, "The count of values that are not missing, or with * of cells.", count},
      {"covar", 2, "covar(y, x) is the sample covariance.", of_pairs<PairStatistic::Covariance>},
      {"max", 1, "The greatest value, or NaN if there is one.", extreme<true>},
      {"median", 1, "The middle value, or the mean of the two in the middle.", median},
      {"min", 1, "The least value, or NaN if there is one.", extreme<false>},
      {"prod", 1, "The product.", product},
      {"slope", 2, "slope(y, x) is that of the least-squares line. A time counts in seconds.",
       of_pairs<PairStatistic::Slope>},
      {"stdev", 1, "The sample standard deviation.", statistic<FoldKind::Deviation>},
      {"sum", 1, "The sum, as int64, uint64 or double; 0 if there is no value. Strings are joined.", sum},
      {"var", 1, "The sample variance.", statistic<FoldKind::Variance>},
      {"wavg", 2, "wavg(value, weight) is the weighted mean.", of_pairs<PairStatistic::WeightedMean>},
  };
  return all;
}

}  // namespace

void Accumulator::merge_frames(Frames /*frames*/) {
  throw error(sqlstate::internal, "the states of this aggregate cannot be merged over frames");
}

const std::vector<AggregateFunction>& aggregate_functions() { return functions(); }
void add_aggregate_function(AggregateFunction function) { functions().push_back(std::move(function)); }

const AggregateFunction* find_aggregate(std::string_view name) {
  const auto found =
      std::find_if(functions().begin(), functions().end(), [&](auto& function) { return function.name == name; });
  return found == functions().end() ? nullptr : &*found;
}

Aggregate bind_aggregate(std::string_view function, std::vector<ExpressionPtr> arguments, std::string result_name) {
  const AggregateFunction* found = find_aggregate(function);
  if (!found) {
    std::vector<std::string> names;
    for (const AggregateFunction& known : functions()) names.push_back(known.name);
    throw error(sqlstate::undefined_function, "aggregate \"{}\" does not exist", function)
        .with_hint(spelling_hint(function, names));
  }
  if (arguments.size() != found->argument_count && !(arguments.empty() && function == "count")) {
    throw error(sqlstate::undefined_function, "aggregate {} takes {}", function,
                found->argument_count == 1 ? "one attribute" : fmt::format("{} attributes", found->argument_count))
        .with_hint(found->summary);
  }
  try {
    Aggregate aggregate = found->bind(std::move(arguments));
    aggregate.name = std::move(result_name);
    return aggregate;
  } catch (Error& failure) {
    failure.message = fmt::format("aggregate {}: {}", function, failure.message);
    throw;
  }
}

bool are_folds(std::span<const Aggregate> aggregates) {
  return std::ranges::none_of(aggregates, [](const Aggregate& one) { return bool(one.make_accumulator); });
}

std::vector<Attribute> result_attributes(std::span<const Aggregate> aggregates) {
  std::vector<Attribute> attributes;
  attributes.reserve(aggregates.size());
  for (const Aggregate& aggregate : aggregates) {
    attributes.push_back({.name = aggregate.name, .type = aggregate.type, .properties = aggregate.properties});
    if (!aggregate.fold && !aggregate.make_accumulator) attributes.back().properties = {count_property()};
  }
  return attributes;
}

}  // namespace scidb
