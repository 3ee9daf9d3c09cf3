#pragma once

#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"

namespace scidb {

// The cells' coordinates and attributes, sorted so that each line along the dimension is a run of the other ones.
inline SortedRuns sort_into_lines(Node& input, size_t dimension, const std::vector<bool>& attributes) {
  const Schema& schema = input.schema();
  std::vector<SortKey> keys;
  for (size_t other = 0; other < schema.rank(); ++other) {
    if (other != dimension) keys.push_back({other});
  }
  keys.push_back({dimension});
  return {*collect_rows(input, coordinates_of(schema) + attributes_of(schema, attributes), TileReader::Order::Any),
          keys};
}

}  // namespace scidb
