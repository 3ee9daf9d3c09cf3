#include "storage/chunk_update.h"

#include <algorithm>
#include <bit>

#include "array/tile_ops.h"
#include "engine/runtime.h"
#include "storage/fragments.h"
#include "storage/index_upkeep.h"

namespace scidb {
namespace {

// Fragments are of like size if they have as many digits in this base, and this many of them are merged. So a cell is
// rewritten once for each eightfold growth.
constexpr size_t merge_width = 8;

int size_class(uint64_t cells) {
  return static_cast<int>(std::bit_width(cells | 1) - 1) / std::countr_zero(merge_width);
}

uint64_t count_cells(const Tile& tile) { return tile.size == 0 ? 0 : tile.cell_count(); }

Tile positions_of(Tile tile) {
  tile.columns.clear();
  return tile;
}

// How many fragments stay as they are under a new one of this many cells.
size_t fragments_to_keep(std::span<const Fragment> fragments, uint64_t cells) {
  size_t kept = fragments.size();
  while (kept > 0) {
    const int own_class = size_class(cells);
    size_t alike = 0;
    while (alike < kept && size_class(fragments[kept - 1 - alike].directory.cells) == own_class) ++alike;
    const bool top_is_smaller = size_class(fragments[kept - 1].directory.cells) < own_class;
    if (!top_is_smaller && alike + 1 < merge_width) break;
    for (size_t merged = top_is_smaller ? 1 : alike; merged > 0; --merged) cells += fragments[--kept].directory.cells;
  }
  return kept;
}

// A chunk that has just filled up is not likely to be written again, and one that is half hidden is slow to read.
bool is_worth_rewriting(const ChunkSet& set, const Chunk& chunk, uint64_t changed_cells, uint64_t cells_after) {
  Box room = set.box_of(chunk.block);
  for (size_t dimension = 0; dimension < room.size(); ++dimension) {
    room[dimension] = intersect(room[dimension], set.schema().dimensions[dimension].range);
  }
  uint64_t stored = changed_cells;
  for (const Fragment& fragment : chunk.fragments) stored += fragment.directory.cells;
  const bool fills_up = cells_after > chunk.cells() && static_cast<double>(cells_after) == volume(room);
  return fills_up || 2 * stored > 3 * cells_after;
}

// The positions that hold a cell now, at least where the change falls.
Tile occupied_positions(const ChunkSet& set, const Chunk& chunk, const ChunkChange& change) {
  if (chunk.fragments.empty()) return positions_of(change.inherited);
  Box box;
  for (const Tile* tile : {&change.erased, &change.overwritten, &change.inserted}) {
    if (tile->size > 0) extend(box, tile->box);
  }
  const std::vector<bool> no_attributes(set.schema().attributes.size());
  std::vector<Overlay> overlays;
  for (const Fragment& fragment : chunk.fragments) {
    if (!overlaps(fragment.directory.box, box)) continue;
    Overlay overlay = read_overlay(set, {&fragment, 1}, no_attributes);
    overlay.tile = crop(overlay.tile, box);
    overlays.push_back(std::move(overlay));
  }
  return positions_of(flatten(combine(std::move(overlays))));
}

NewRow encode(const ChunkSet& set, const FragmentPlace& place, const Tile& tile) {
  if (!place.erases) return make_fragment(place, encode_chunk(tile, set.schema().attributes));
  std::vector<Attribute> attributes = set.schema().attributes;
  attributes.push_back({"erased", TypeId::Bool, false});
  return make_fragment(place, encode_chunk(tile, attributes));
}

// Takes the values that the change overwrites or erases out of the indexes' counts.
void uncount_hidden(const ChunkSet& set, const Chunk& chunk, const ChunkChange& change, const Tile& written,
                    const Tile& erased, IndexUpkeep& indexes) {
  if (!indexes.counts_any()) return;
  const Tile before =
      chunk.fragments.empty() ? change.inherited : flatten(read_overlay(set, chunk.fragments, indexes.counted()));
  for (const Tile* hiding : {&written, &erased}) {
    if (hiding->size > 0) indexes.count(tighten(shared_with(crop(before, hiding->box), *hiding)), -1);
  }
}

}  // namespace

void NewVersion::retire(ChunkTable& table, const StoredRow& row) const {
  if (indexes) indexes->remove_sketches_of(row);
  if (row.first_version > last_kept) {
    table.remove(row);
  } else {
    retire_after(table, row, last_kept);
  }
}

ChunkOutcome update_chunk(const ChunkSet& set, const Chunk& chunk, const ChunkChange& change, const NewVersion& version,
                          FunctionRef<void(const Point&)> refuse_occupied) {
  const Tile written = combine({{change.overwritten}, {change.inserted}}).tile;
  if (written.size == 0 && change.erased.size == 0 && change.inherited.size == 0) return {};
  const Tile occupied = occupied_positions(set, chunk, change);
  if (const Tile taken = subtract(shared_with(positions_of(change.inserted), occupied), change.erased);
      count_cells(taken) > 0) {
    refuse_occupied(taken.point_at(present_rows(taken).front()));
  }
  const Tile erased = tighten(subtract(shared_with(positions_of(change.erased), occupied), written));
  const uint64_t changed_cells = count_cells(written) + count_cells(erased);
  if (changed_cells == 0 && change.inherited.size == 0) return {};

  ChunkOutcome outcome;
  outcome.added_cells =
      static_cast<int64_t>(count_cells(subtract(positions_of(written), occupied)) - count_cells(erased));
  outcome.erased_any = erased.size > 0;
  const std::span<const Fragment> fragments = chunk.fragments;
  const uint64_t cells_after =
      (fragments.empty() ? count_cells(change.inherited) : chunk.cells()) + outcome.added_cells;

  if (version.indexes) {
    version.indexes->count(written, 1);
    const bool hides_cells = outcome.added_cells != static_cast<int64_t>(count_cells(written));
    if (hides_cells) uncount_hidden(set, chunk, change, written, erased, *version.indexes);
  }

  size_t kept = 0;
  Overlay overlay{written};
  if (cells_after != count_cells(written)) {
    if (!fragments.empty() && !is_worth_rewriting(set, chunk, changed_cells, cells_after)) {
      kept = fragments_to_keep(fragments, changed_cells);
    }
    const std::vector<bool> all_attributes(set.schema().attributes.size(), true);
    overlay = combine({{change.inherited},
                       read_overlay(set, fragments.subspan(kept), all_attributes),
                       erased.size > 0 ? erasure_of(erased, set.schema().attributes) : Overlay{},
                       {written}});
    if (kept == 0) overlay = {flatten(std::move(overlay))};
  }

  std::optional<NewRow> row;
  std::vector<NewRow> sketches;
  if (const Tile tile = tighten(std::move(overlay.tile)); tile.size > 0) {
    const int64_t below = kept == 0 ? 0 : fragments[kept - 1].row.first_version;
    row = encode(set, {set.kind(), set.key_of(chunk.block), version.number, below, cells_after, overlay.erases}, tile);
    if (version.indexes) sketches = version.indexes->sketches_of(*row, tile);
    outcome.box = tile.box;
  }
  outcome.added_fragments = (row ? 1 : 0) - static_cast<int64_t>(fragments.size() - kept);
  on_backend_thread([&] {
    for (const Fragment& fragment : fragments.subspan(kept)) version.retire(set.table(), fragment.row);
    if (row) set.table().insert(row->row, row->payload.view());
    for (const NewRow& sketch : sketches) insert_row(set.table(), sketch.row, sketch.payload.view());
  });
  return outcome;
}

}  // namespace scidb
