// PostgreSQL's aggregates, with its result types and its rules for nulls, NaN and overflow.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "pg/scan/operands.h"

namespace scidb::pg {

enum class AggregateKind {
  Count,
  Sum,
  Average,
  Minimum,
  Maximum,
  SampleVariance,
  PopulationVariance,
  SampleDeviation,
  PopulationDeviation,
  Slope,
  Intercept,
  Correlation,
  Determination,
  SampleCovariance,
  PopulationCovariance,
  BitAnd,
  BitOr,
  BitXor,
  Mode,                  // its function is that of the extreme which decides among the most frequent values
  ContinuousPercentile,  // these two have the fractions as further arguments
  DiscretePercentile,
};

// For a built-in aggregate whose first argument has this type. Nothing if the engine does not have it.
std::optional<AggregateKind> find_sql_aggregate(std::string_view name, Oid type);

// One aggregate of a query: some of the engine's, and what makes its result of theirs on the backend's thread.
struct SqlAggregate {
  std::vector<Aggregate> parts;
  std::function<Column(std::span<const Column>)> finish;
  // The results as doubles, within a few roundings, where that is much quicker.
  std::function<Column(std::span<const Column>)> estimate = {};
  bool runs_on_server = false;  // so it must get its rows in order, and cannot be merged
};
SqlAggregate bind_sql_aggregate(Term aggregate, Operands& operands);

// Thrown by a part whose values are so large that an overflow may depend on their order.
struct LargeFloats {};

}  // namespace scidb::pg
