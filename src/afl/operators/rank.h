// What ranks and quantiles share. Both are over the whole array, or within the groups that some dimensions make.
#pragma once

#include <span>
#include <vector>

#include "afl/operators/arguments.h"
#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"

namespace scidb::afl {

struct Ranking {
  // Takes the rest of the call's arguments.
  Ranking(Call& call, NodePtr array)
      : input(std::move(array)),
        attribute(call.more() ? call.attribute(input->schema()) : 0),
        groups(distinct_dimensions(call, input->schema())) {}

  NodePtr input;
  size_t attribute;
  std::vector<size_t> groups;
};

// 1 for each value that has no place in the order: a missing one or a NaN.
Column unranked(const Column& values);

// The rows hold the coordinates, the value, and whether that is unranked. They are sorted by the given coordinates,
// then by that flag, and then by the value.
SortedRuns sort_within_groups(const Ranking& ranking, const Expressions& coordinates, std::span<const size_t> groups);

}  // namespace scidb::afl
