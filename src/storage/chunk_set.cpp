#include "storage/chunk_set.h"

#include <algorithm>
#include <tuple>

namespace scidb {
namespace {

// With it flipped, big-endian bytes sort as the numbers do.
constexpr uint64_t sign_bit = uint64_t{1} << 63;
constexpr size_t place_size = 8;

Point high_corner(const Box& box) {
  Point corner;
  for (const Range& range : box) corner.push_back(range.high);
  return corner;
}

bool holds(const Box& box, const Point& point) {
  return std::equal(box.begin(), box.end(), point.begin(),
                    [](Range range, Coordinate at) { return range.contains(at); });
}

// Moves a point outside the box to the last point inside that precedes it in row-major order, if there is one.
bool retreat_into(const Box& box, Point& point) {
  size_t first_reset = 0;
  while (box[first_reset].contains(point[first_reset])) ++first_reset;
  if (point[first_reset] < box[first_reset].low) {
    while (first_reset > 0 && point[first_reset - 1] == box[first_reset - 1].low) --first_reset;
    if (first_reset == 0) return false;
    --point[first_reset - 1];
  }
  for (size_t dimension = first_reset; dimension < box.size(); ++dimension) point[dimension] = box[dimension].high;
  return true;
}

}  // namespace

GridBlock GridBlock::of_key(std::string_view key) {
  if (key.empty()) return {0, {}};
  const auto* next = reinterpret_cast<const uint8_t*>(key.data());
  GridBlock block{*next++, Point((key.size() - 1) / place_size)};
  for (Coordinate& place : block.place) {
    uint64_t bits = 0;
    for (size_t byte = 0; byte < place_size; ++byte) bits = bits << 8 | *next++;
    place = static_cast<Coordinate>(bits ^ sign_bit);
  }
  return block;
}

Box bounding_box(std::span<const Fragment> fragments) {
  Box box;
  for (const Fragment& fragment : fragments) extend(box, fragment.directory.box);
  return box;
}

ChunkSet::ChunkSet(ChunkTable& table, RowKind kind, std::string key_prefix, Schema schema, Layout layout,
                   int64_t version, bool is_newest)
    : table_(&table),
      kind_(kind),
      key_prefix_(std::move(key_prefix)),
      schema_(std::move(schema)),
      layout_(std::move(layout)),
      version_(version),
      is_newest_(is_newest) {}

int ChunkSet::edge_bits(int level, size_t dimension) const {
  return std::min(static_cast<int>(layout_.edge_bits[dimension]) + level, highest_level);
}

GridBlock ChunkSet::block_at(int level, const Point& point) const {
  GridBlock block{level, point};
  for (size_t dimension = 0; dimension < point.size(); ++dimension)
    block.place[dimension] >>= edge_bits(level, dimension);
  return block;
}

Box ChunkSet::box_of(const GridBlock& block) const {
  Box box(block.place.size());
  for (size_t dimension = 0; dimension < box.size(); ++dimension) {
    const __int128 edge = __int128{1} << edge_bits(block.level, dimension), low = block.place[dimension] * edge;
    box[dimension] = {clamp_coordinate(low), clamp_coordinate(low + edge - 1)};
  }
  return box;
}

std::string ChunkSet::key_of(const GridBlock& block) const {
  std::string key = key_prefix_ + static_cast<char>(block.level);
  for (const Coordinate place : block.place) {
    for (size_t byte = place_size; byte-- > 0;) key.push_back(static_cast<char>((place ^ sign_bit) >> (8 * byte)));
  }
  return key;
}

GridBlock ChunkSet::block_of(const StoredRow& row) const {
  if (row.key.size() != key_prefix_.size() + 1 + place_size * schema_.rank()) {
    throw damaged(*table_, "a chunk has a key of the wrong length");
  }
  return GridBlock::of_key(std::string_view(row.key).substr(key_prefix_.size()));
}

Box ChunkSet::places_in(int level, const Box& box) const {
  Box places = box;
  for (size_t dimension = 0; dimension < box.size(); ++dimension) {
    places[dimension].low >>= edge_bits(level, dimension);
    places[dimension].high >>= edge_bits(level, dimension);
  }
  return places;
}

RowRange ChunkSet::rows_between(int level, const Box& places) const {
  return {
      .kind = kind_, .low_key = key_of({level, low_corner(places)}), .high_key = key_of({level, high_corner(places)})};
}

Fragment ChunkSet::checked_fragment(StoredRow row, const Box& room) const {
  if (row.first_version > version_) throw damaged(*table_, "a chunk belongs to no version");
  Fragment fragment = read_fragment(*table_, std::move(row));
  const ChunkDirectory& directory = fragment.directory;
  bool fits = directory.box.size() == schema_.rank() && contains(room, directory.box) &&
              fragment.attribute_count() <= schema_.attributes.size();
  for (size_t attribute = 0; fits && attribute < directory.attributes.size(); ++attribute) {
    const bool is_marker = attribute == fragment.attribute_count();
    fits = directory.attributes[attribute].type == (is_marker ? TypeId::Bool : schema_.attributes[attribute].type.id);
  }
  if (!fits) throw damaged(*table_, "a chunk does not fit its place or the schema");
  return fragment;
}

// A transaction that keeps writing leaves dead rows between the fragments, which nothing can clear away before it ends.
// So in a chunk that it wrote each fragment is sought by name, which leaves the cursor with another range.
Chunk ChunkSet::read_down(RowCursor& cursor, StoredRow top, GridBlock block) const {
  const bool seeks = !top.committed;
  Chunk chunk{std::move(block), {}};
  const Box room = box_of(chunk.block);
  chunk.fragments.push_back(checked_fragment(std::move(top), room));
  while (const int64_t below = chunk.fragments.back().below) {
    const std::string& key = chunk.fragments.back().row.key;
    if (seeks) cursor.seek({.kind = kind_, .low_key = key, .high_key = key, .greatest_first_version = below});
    std::optional<StoredRow> row = next_row(*table_, cursor);
    if (!row || row->key != key || row->first_version != below) throw damaged(*table_, "a part of a chunk is missing");
    chunk.fragments.push_back(checked_fragment(std::move(*row), room));
  }
  std::reverse(chunk.fragments.begin(), chunk.fragments.end());
  return chunk;
}

void ChunkSet::visit_current(RowCursor& cursor, int level, const Box& box,
                             FunctionRef<bool(StoredRow, GridBlock)> visit) const {
  const Box places = places_in(level, box);
  RowRange range = rows_between(level, places);
  cursor.seek(range);
  while (std::optional<StoredRow> row = next_row(*table_, cursor)) {
    GridBlock block = block_of(*row);
    range.below_high_key = holds(places, block.place);
    if (range.below_high_key) {
      range.high_key = row->key;
      const bool goes_on = row->committed || row->first_version == 1;
      if (!visit(std::move(*row), std::move(block)) || range.high_key == range.low_key) return;
      if (goes_on) continue;
    } else {
      if (!retreat_into(places, block.place)) return;
      range.high_key = key_of(block);
    }
    cursor.seek(range);
  }
}

std::vector<Chunk> ChunkSet::find_past(int level, const Box& box) const {
  const Box places = places_in(level, box);
  RowRange range = rows_between(level, places);
  range.last_versions.low = version_;
  range.greatest_first_version = version_;
  std::vector<StoredRow> rows;
  for_each_row(*table_, range, [&](StoredRow row) {
    if (holds(places, block_of(row).place)) rows.push_back(std::move(row));
  });
  std::sort(rows.begin(), rows.end(), [](const StoredRow& left, const StoredRow& right) {
    return std::tie(left.key, left.first_version) < std::tie(right.key, right.first_version);
  });
  std::vector<Chunk> chunks;
  for (StoredRow& row : rows) {
    const bool is_base = chunks.empty() || chunks.back().fragments.back().row.key != row.key;
    if (is_base) chunks.push_back({block_of(row), {}});
    std::vector<Fragment>& fragments = chunks.back().fragments;
    const int64_t below = is_base ? 0 : fragments.back().row.first_version;
    fragments.push_back(checked_fragment(std::move(row), box_of(chunks.back().block)));
    if (fragments.back().below != below) throw damaged(*table_, "a part of a chunk is missing");
  }
  return chunks;
}

void ChunkSet::check_complete(uint64_t cells, uint64_t fragments) const {
  if (cells == layout_.cells && fragments == layout_.fragments) return;
  throw damaged(*table_, fmt::format("it should have {} cells in {} rows, and has {} in {}", layout_.cells,
                                     layout_.fragments, cells, fragments));
}

void ChunkSet::use_only(std::vector<std::vector<StoredRow>> chunks) {
  auto given = std::make_shared<std::vector<Chunk>>();
  layout_ = {};
  for (std::vector<StoredRow>& rows : chunks) {
    if (rows.empty()) throw damaged(*table_, "a part of a chunk is missing");
    Chunk& chunk = given->emplace_back();
    for (StoredRow& row : rows) chunk.fragments.push_back(checked_fragment(std::move(row), Box(schema_.rank())));
    layout_.cells += chunk.cells();
    extend(layout_.box, bounding_box(chunk.fragments));
  }
  given_ = std::move(given);
}

std::vector<Chunk> ChunkSet::find(const Box& box) const {
  return find(box, [](const Chunk&) { return true; });
}

std::vector<Chunk> ChunkSet::find(const Box& box, FunctionRef<bool(const Chunk&)> is_wanted) const {
  std::vector<Chunk> chunks;
  if (given_) {
    std::copy_if(given_->begin(), given_->end(), std::back_inserter(chunks),
                 [&](const Chunk& chunk) { return overlaps(box, bounding_box(chunk.fragments)) && is_wanted(chunk); });
    return chunks;
  }
  if (layout_.cells == 0 || !overlaps(box, layout_.box)) return chunks;
  const Box wanted = intersect(box, layout_.box);
  const std::unique_ptr<RowCursor> cursor = table_->cursor();
  uint64_t cells = 0, fragments = 0;
  const auto consider = [&](Chunk chunk) {
    cells += chunk.cells();
    fragments += chunk.fragments.size();
    if (is_wanted(chunk)) chunks.push_back(std::move(chunk));
  };
  for (int level = 0; level <= highest_level; ++level) {
    if (!uses(level)) continue;
    if (!is_newest_) {
      for (Chunk& chunk : find_past(level, wanted)) consider(std::move(chunk));
      continue;
    }
    const auto first = static_cast<ptrdiff_t>(chunks.size());
    visit_current(*cursor, level, wanted, [&](StoredRow top, GridBlock block) {
      consider(read_down(*cursor, std::move(top), std::move(block)));
      return true;
    });
    std::reverse(chunks.begin() + first, chunks.end());
  }
  if (wanted == layout_.box) check_complete(cells, fragments);
  return chunks;
}

std::optional<Chunk> ChunkSet::find(const GridBlock& block) const {
  if (!uses(block.level) || !overlaps(box_of(block), layout_.box)) return std::nullopt;
  const std::string key = key_of(block);
  const std::unique_ptr<RowCursor> cursor = table_->cursor();
  cursor->seek({.kind = kind_, .low_key = key, .high_key = key});
  std::optional<StoredRow> top = next_row(*table_, *cursor);
  if (!top) return std::nullopt;
  return read_down(*cursor, std::move(*top), block);
}

std::optional<GridBlock> ChunkSet::find_any_inside(const GridBlock& block) const {
  std::optional<GridBlock> found;
  if (layout_.cells == 0) return found;
  const Box box = intersect(box_of(block), layout_.box);
  if (is_empty(box)) return found;
  const std::unique_ptr<RowCursor> cursor = table_->cursor();
  for (int level = 0; level < block.level && !found; ++level) {
    if (!uses(level)) continue;
    visit_current(*cursor, level, box, [&](const StoredRow&, GridBlock inside) {
      found = std::move(inside);
      return false;
    });
  }
  return found;
}

}  // namespace scidb
