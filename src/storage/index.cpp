#include "storage/index.h"

#include "array/format/block.h"
#include "engine/runtime.h"
#include "storage/fragments.h"
#include "storage/index_build.h"
#include "storage/index_rows.h"

namespace scidb {

void create_index(StoredArray& array, size_t attribute) {
  array.relation().require(ArrayRelation::Right::Own);
  const Attribute& indexed = array.schema().attributes[attribute];
  if (!can_index(indexed.type)) {
    throw error(sqlstate::not_supported, "column \"{}\" has type {}, which cannot be indexed", indexed.name,
                type_name(indexed.type))
        .with_hint("Numbers, times, text, bytea and uuid can be.");
  }
  build_index(*array.changed(array.schema()), attribute);
}

bool drop_index(StoredArray& array, size_t attribute) {
  array.relation().require(ArrayRelation::Right::Own);
  return remove_index(array.table(), attribute);
}

std::vector<size_t> indexed_attributes(StoredArray& array) { return find_indexes(array.table()); }

std::optional<Tally> indexed_tally(StoredArray& array, size_t attribute, bool only_of_few_values) {
  if (!has_keys(array.schema().attributes[attribute].type.id)) return std::nullopt;
  const ChunkSet cells = array.cells(array.newest());
  const std::optional<IndexHead> head = read_index_head(cells, attribute);
  if (!head || head->version != array.newest().number || (only_of_few_values && !head->has_few_values))
    return std::nullopt;
  return decode_tally(array.table(), *head, read_tally(array.table(), *head));
}

Statistics attribute_statistics(StoredArray& array, size_t attribute) {
  const AttributeValues values(array, attribute);
  const std::vector<Chunk> chunks = values.cells.find(values.request.box);
  std::vector<Statistics> parts(chunks.size());
  parallel_for(chunks.size(), [&](size_t place) {
    const std::vector<Fragment>& fragments = chunks[place].fragments;
    if (fragments.size() == 1 && attribute < fragments[0].attribute_count()) {
      parts[place] = fragments[0].directory.attributes[attribute].statistics;
      return;
    }
    const Tile tile = flatten(read_overlay(values.cells, fragments, values.request.attributes));
    parts[place] = encode_block(tile.columns[attribute], tile.absent, array.schema().attributes[attribute]).statistics;
  });
  Statistics all;
  bool has_ends = true;
  for (const Statistics& part : parts) {
    all.values += part.values;
    all.nulls += part.nulls;
    all.nans += part.nans;
    if (part.values == part.nans) continue;
    has_ends = has_ends && !part.min.is_null() && !part.max.is_null();
    if (has_ends && (all.min.is_null() || compare(part.min, all.min) < 0)) all.min = part.min;
    if (has_ends && (all.max.is_null() || compare(part.max, all.max) > 0)) all.max = part.max;
  }
  if (!has_ends) all.min = all.max = {};
  return all;
}

uint64_t index_bytes(StoredArray& array, size_t attribute) {
  uint64_t bytes = 0;
  for_each_index_row(array.table(), attribute,
                     [&](const StoredRow& row) { bytes += row.key.size() + row.summary.size() + row.payload_size; });
  return bytes;
}

}  // namespace scidb
