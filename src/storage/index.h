// The index of an attribute: a byte for each value that tells roughly where it ranks, and a tally of all the values.
// It describes the newest version, and never changes an answer.
#pragma once

#include <optional>
#include <vector>

#include "engine/bins/tally.h"
#include "storage/stored_array.h"

namespace scidb {

// Only the server can order SQL's other types, but for those of text.
inline bool can_index(const Type& type) {
  return type.id != TypeId::Sql || (type.sql_name.starts_with("character") && !type.sql_name.ends_with("]"));
}

// These two are for an array whose other writers are waiting. They need its owner, and make no version.
// Builds the index, or builds it again.
void create_index(StoredArray& array, size_t attribute);
// False if there was none.
bool drop_index(StoredArray& array, size_t attribute);

// The rest check no rights.
std::vector<size_t> indexed_attributes(StoredArray& array);
// Nothing without an index, or for a type without keys.
std::optional<Tally> indexed_tally(StoredArray& array, size_t attribute, bool only_of_few_values = false);
// From the chunks' own statistics. Only a chunk whose fragments hide each other's cells is read.
Statistics attribute_statistics(StoredArray& array, size_t attribute);
// What the index takes at rest.
uint64_t index_bytes(StoredArray& array, size_t attribute);

}  // namespace scidb
