#include "storage/index_build.h"

#include <algorithm>

#include "engine/read.h"
#include "engine/runtime.h"
#include "storage/fragments.h"
#include "storage/index_rows.h"
#include "storage/scan.h"

namespace scidb {
namespace {

constexpr uint64_t fewest_changes_between_maps = 1024;
constexpr size_t fragments_per_batch = 128;

// Of rising runs of values with these counts, those that start a code. A frequent value gets a code of its own.
std::vector<size_t> code_starts(std::span<const Leaf> runs, CodeCounts& counts) {
  int64_t total = 0;
  for (const Leaf& run : runs) total += run.count;
  for (int64_t share = runs.size() <= nan_code ? 1 : total / nan_code + 1;; share += share / 16 + 1) {
    std::vector<size_t> starts;
    counts = {};
    for (size_t run = 0; run < runs.size() && starts.size() < nan_code; ++run) {
      const auto held = static_cast<int64_t>(counts[starts.size()]);
      if (held > 0 && (held >= share || runs[run].count >= share)) starts.push_back(run);
      counts[starts.size()] += runs[run].count;
    }
    if (starts.size() < nan_code) return starts;
  }
}

Bins map_of_keys(const Tally& tally, CodeCounts& counts) {
  std::vector<Key> cuts;
  for (const size_t start : code_starts(tally.leaves(), counts)) cuts.push_back(tally.leaves()[start].low);
  counts[nan_code] = tally.nans;
  return {tally.type(), cuts};
}

// The first bytes of some values, from chunks that are spread over the array.
std::vector<std::string> sample_text(const AttributeValues& values, size_t attribute) {
  constexpr size_t sampled_regions = 64, sampled_values = 16384, longest_cut = 64;
  const Regions all = values.node->open(values.request);
  Regions some;
  for (size_t place = 0; place < all.size(); place += all.size() / sampled_regions + 1) some.push_back(all[place]);
  const size_t step = static_cast<size_t>(total_cells(some)) / sampled_values | 1;
  std::vector<std::vector<std::string>> samples(some.size());
  for_each_tile(*values.node, some, [&](size_t region, const Tile& tile) {
    const Column& column = tile.columns[attribute];
    for (size_t row = 0; row < tile.size; row += step) {
      if (tile.is_absent(row) || column.is_missing(row)) continue;
      samples[region].emplace_back(column.data<std::string_view>()[row].substr(0, longest_cut));
    }
  });
  std::vector<std::string> sample;
  for (std::vector<std::string>& part : samples) std::move(part.begin(), part.end(), std::back_inserter(sample));
  return sample;
}

Bins map_of_text(std::vector<std::string> sample, TypeId type, CodeCounts& counts) {
  std::sort(sample.begin(), sample.end());
  std::vector<Leaf> runs;
  for (Key place = 0; place < std::ssize(sample); ++place) {
    if (place == 0 || sample[place] != sample[place - 1]) runs.push_back({place, place, 0});
    ++runs.back().count;
  }
  ColumnBuilder cuts(type);
  for (const size_t start : code_starts(runs, counts)) cuts.push<std::string_view>(sample[runs[start].low]);
  return {type, cuts.finish()};
}

void write_sketches(const AttributeValues& values, const IndexHead& head) {
  const std::vector<Chunk> chunks = values.cells.find(values.request.box);
  std::vector<const Fragment*> fragments;
  for (const Chunk& chunk : chunks) {
    for (const Fragment& fragment : chunk.fragments) {
      if (fragment.directory.rows < fewest_sketched_rows || head.attribute >= fragment.attribute_count()) continue;
      fragments.push_back(&fragment);
    }
  }
  for (size_t first = 0; first < fragments.size(); first += fragments_per_batch) {
    const auto batch = std::span(fragments).subspan(first, std::min(fragments_per_batch, fragments.size() - first));
    for (const Fragment* fragment : batch) expect_overlay(values.cells, {fragment, 1}, values.request.attributes);
    parallel_for(batch.size(), [&](size_t place) {
      const Tile tile = read_overlay(values.cells, {batch[place], 1}, values.request.attributes).tile;
      const NewRow sketch = Sketch::make(head, *batch[place], tile);
      on_backend_thread([&] { insert_row(values.cells.table(), sketch.row, sketch.payload.view()); });
    });
  }
}

}  // namespace

AttributeValues::AttributeValues(StoredArray& array, size_t attribute) : cells(array.cells(array.newest())) {
  Schema by_slot = cells.schema();
  for (Dimension& dimension : by_slot.dimensions) dimension.label_type = TypeId::Void;
  request = {by_slot.box(), std::vector<bool>(by_slot.attributes.size())};
  request.attributes[attribute] = true;
  node = make_scan(cells, std::move(by_slot), [](const Request&) {});
}

bool remove_index(ChunkTable& table, size_t attribute) {
  bool found = false;
  for_each_index_row(table, attribute, [&](const StoredRow& row) {
    table.remove(row);
    found = true;
  });
  table.show_changes();
  return found;
}

void build_index(StoredArray& array, size_t attribute) {
  remove_index(array.table(), attribute);
  const AttributeValues values(array, attribute);
  const TypeId type = array.schema().attributes[attribute].type.id;
  Tally tally(type);
  if (has_keys(type)) tally = Tally::of(*values.node, values.request, attribute, stored_detail);
  tally.coarsen(stored_detail);
  CodeCounts counts{};
  Bins map = has_keys(type) ? map_of_keys(tally, counts) : map_of_text(sample_text(values, attribute), type, counts);
  const uint64_t cells = values.cells.layout().cells;
  const IndexHead head{attribute,
                       std::move(map),
                       counts,
                       Tally(type),
                       array.newest().number,
                       cells,
                       std::max(2 * cells, fewest_changes_between_maps),
                       tally.room_for(promised_detail),
                       tally.has_few_values()};
  write_sketches(values, head);
  if (has_keys(type)) write_tally(array.table(), head, tally);
  write_index_head(array.table(), head);
  array.table().show_changes();
}

}  // namespace scidb
