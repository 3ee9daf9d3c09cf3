// Making an index from the cells.
#pragma once

#include "engine/bins/tally.h"
#include "storage/stored_array.h"

namespace scidb {

// What is promised to readers, and the finer detail that is stored, so that writes seldom have to read values.
inline constexpr Tally::Detail promised_detail{many_values, many_values},
    stored_detail{2 * many_values, 3 * many_values / 2};

// The newest version's values of one attribute, whoever may see them.
struct AttributeValues {
  AttributeValues(StoredArray& array, size_t attribute);

  ChunkSet cells;
  Request request;
  NodePtr node;
};

// In place of any that is there.
void build_index(StoredArray& array, size_t attribute);
// False if there was none.
bool remove_index(ChunkTable& table, size_t attribute);

}  // namespace scidb
