#include "storage/sieve.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "array/read_ahead.h"
#include "array/simd.h"
#include "array/tile_ops.h"
#include "engine/runtime.h"
#include "storage/cache_entry.h"

namespace scidb {
namespace {

// Past these shares of the rows, it is faster to test every value than to pick some out. One attribute's codes are not
// worth reading if they leave more than the first.
constexpr double widest_range = 0.5, most_candidates = 1.0 / 16;
constexpr size_t block_rows = 4096;

template <class Counts>
double share_within(const Counts& counts, const CodeRange& range, uint64_t all) {
  uint64_t within = counts[nan_code];
  for (size_t code = range.low; code <= range.high; ++code) within += range.holds(code) ? counts[code] : 0;
  return static_cast<double>(within) / static_cast<double>(std::max<uint64_t>(all, 1));
}

bool is_usable(const Value& bound, TypeId type) {
  return !bound.is_null() && bound.type == type && !(has_real_keys(type) && key_of(bound) == nan_key);
}

SCIDB_WIDE_SIMD void mark_outside(const uint8_t* __restrict codes, size_t size, CodeRange range, bool is_first,
                                  uint8_t* __restrict outside) {
  const uint8_t kept = is_first ? 0 : UINT8_MAX;
  const auto mark = [&](size_t i) { outside[i] = (outside[i] & kept) | (range.holds(codes[i]) ? 0 : UINT8_MAX); };
  size_t done = 0;
  for (; done + cache_line <= size; done += cache_line) {
    read_ahead(codes, done + 2 * page_bytes);
    for (size_t i = 0; i < cache_line; ++i) mark(done + i);
  }
  for (; done < size; ++done) mark(done);
}

CacheKey cache_key(const Sketch& sketch) { return {sketch.row().id, sketch.row().checksum, 0}; }

}  // namespace

Sieve::Sieve(const ChunkSet& set, std::span<const Chunk> chunks, std::span<const ValueBounds> bounds,
             std::optional<ValueBounds> gap)
    : set_(set), gap_(std::move(gap)) {
  if (chunks.empty() || set.kind() != RowKind::Cells) return;
  ranges_ = narrow_ranges(bounds);
  if (ranges_.empty()) return;
  cache_ = set.table().cache();
  for (const CodeRange& range : ranges_) add_layers(range, chunks);
  size_t bytes = 0, codes = 0;
  for (auto& [fragment, sifting] : siftings_) {
    if (sifting.share == 0 || sifting.share > most_candidates) sifting.layers.clear();
    for (Layer& layer : sifting.layers) {
      if (cache_ && layer.sketch.row().committed) layer.cached = cache_->find(cache_key(layer.sketch));
      bytes += sizeof layer + layer.sketch.row().summary.size();
      codes += fragment->directory.rows;
    }
  }
  reservation_.emplace(bytes);
  fills_cache_ = cache_ && codes <= cache_->capacity() / 2;
}

std::vector<CodeRange> Sieve::narrow_ranges(std::span<const ValueBounds> bounds) const {
  std::map<size_t, std::vector<const ValueBounds*>> by_attribute;
  for (const ValueBounds& each : bounds) by_attribute[each.attribute].push_back(&each);
  std::vector<CodeRange> ranges;
  double share_of_all = 1;
  for (const auto& [attribute, own_bounds] : by_attribute) {
    const std::optional<IndexHead> head = read_index_head(set_, attribute);
    if (!head) continue;
    CodeRange range{attribute};
    const TypeId type = head->pending.type();
    for (const ValueBounds* each : own_bounds) {
      if (is_usable(each->low, type)) range.low = std::max<uint32_t>(range.low, head->code_map.place(each->low));
      if (is_usable(each->high, type)) range.high = std::min<uint32_t>(range.high, head->code_map.place(each->high));
    }
    if (gap_ && gap_->attribute == attribute) {
      range.gap_low = head->code_map.place(gap_->low);
      range.gap_high = head->code_map.place(gap_->high);
    }
    const CodeCounts& counts = head->first_counts;
    const double share = share_within(counts, range, std::accumulate(counts.begin(), counts.end(), uint64_t{0}));
    if (share > widest_range) continue;
    share_of_all *= share;
    ranges.push_back(range);
  }
  return share_of_all <= most_candidates ? ranges : std::vector<CodeRange>();
}

// Chunks come in the order of their keys. Each seek serves those that follow each other in the table.
void Sieve::add_layers(const CodeRange& range, std::span<const Chunk> chunks) {
  const std::string prefix = index_key(range.attribute);
  const auto key_at = [&](size_t chunk) -> std::string_view { return chunks[chunk].fragments.front().row.key; };
  const std::unique_ptr<RowCursor> cursor = set_.table().cursor();
  size_t end = chunks.size();
  const auto seek = [&] {
    cursor->seek({.kind = RowKind::Sketch,
                  .low_key = prefix + std::string(key_at(0)),
                  .high_key = prefix + std::string(key_at(end - 1))});
  };
  seek();
  while (std::optional<StoredRow> row = next_row(set_.table(), *cursor)) {
    const std::string_view key = std::string_view(row->key).substr(std::min(prefix.size(), row->key.size()));
    while (end > 0 && key_at(end - 1) > key) --end;
    if (end == 0) return;
    if (key_at(end - 1) == key) {
      add_layer(range, chunks[end - 1], std::move(*row));
    } else {
      seek();
    }
  }
}

void Sieve::add_layer(const CodeRange& range, const Chunk& chunk, StoredRow row) {
  const auto fragment = std::find_if(chunk.fragments.begin(), chunk.fragments.end(),
                                     [&](const Fragment& each) { return each.row.first_version == row.first_version; });
  if (fragment == chunk.fragments.end()) return;
  Sketch sketch(std::move(row));
  const std::optional<SmallCodeCounts> counts = sketch.counts(*fragment, range.attribute);
  if (!counts) return;
  Sifting& sifting = siftings_[&*fragment];
  sifting.share *= share_within(*counts, range, fragment->directory.rows);
  sifting.layers.push_back({range, std::move(sketch)});
}

bool Sieve::excludes(const Fragment& fragment) const {
  if (gap_ && gap_->attribute < fragment.attribute_count()) {
    const Statistics& own = fragment.directory.attributes[gap_->attribute].statistics;
    const bool is_known = own.nans == 0 && !own.min.is_null() && !own.max.is_null();
    if (is_known && compare(own.min, gap_->low) > 0 && compare(own.max, gap_->high) < 0) return true;
  }
  const auto found = siftings_.find(&fragment);
  return found != siftings_.end() && found->second.share == 0;
}

bool Sieve::narrows(const Fragment& fragment) const {
  const auto found = siftings_.find(&fragment);
  return found != siftings_.end() && !found->second.layers.empty();
}

bool Sieve::is_ready(const Fragment& fragment) const {
  const std::vector<Layer>& layers = siftings_.at(&fragment).layers;
  return std::all_of(layers.begin(), layers.end(), [](const Layer& layer) { return layer.cached.size > 0; });
}

void Sieve::expect(const Fragment& fragment) const {
  for (const Layer& layer : siftings_.at(&fragment).layers) {
    const StoredRow& row = layer.sketch.row();
    if (layer.cached.size == 0 && !row.payload_address.empty()) set_.table().expect_read({&row, 0, row.payload_size});
  }
}

Column Sieve::codes_of(const Layer& layer, const Fragment& fragment) const {
  if (std::optional<CodedColumn> cached = cached_column(layer.cached, TypeId::UInt8, fragment.directory.rows)) {
    return std::move(cached->values);
  }
  Column codes = layer.sketch.codes(set_.table(), fragment);
  if (fills_cache_ && layer.sketch.row().committed) {
    on_backend_thread([&] { cache_column(*cache_, cache_key(layer.sketch), {codes}); });
  }
  return codes;
}

Vector<Row> Sieve::candidates(const Fragment& fragment) const {
  const Sifting& sifting = siftings_.at(&fragment);
  const size_t size = fragment.directory.rows;
  std::vector<Column> codes;
  codes.reserve(sifting.layers.size());
  for (const Layer& layer : sifting.layers) codes.push_back(codes_of(layer, fragment));
  for (const Column& layer : codes) read_ahead(layer.data<char>(), 0, 2 * page_bytes);
  Vector<Row> rows;
  rows.reserve(static_cast<size_t>(2 * sifting.share * static_cast<double>(size)));
  std::array<uint8_t, block_rows> outside{};
  for (size_t first = 0; first < size; first += block_rows) {
    const size_t count = std::min(block_rows, size - first);
    for (size_t layer = 0; layer < codes.size(); ++layer) {
      const CodeRange& range = sifting.layers[layer].range;
      mark_outside(codes[layer].data<uint8_t>() + first, count, range, layer == 0, outside.data());
    }
    std::array<Row, block_rows> listed;
    rows.insert(rows.end(), listed.data(), list_zeros(outside.data(), count, static_cast<Row>(first), listed.data()));
  }
  candidate_count_ += rows.size();
  return rows;
}

std::string Sieve::describe() const {
  if (siftings_.empty()) return {};
  std::string names;
  for (const CodeRange& range : ranges_)
    names += (names.empty() ? "" : " and ") + set_.schema().attributes[range.attribute].name;
  return fmt::format("index on {}, cells picked: {}, ", names, candidate_count_.load());
}

}  // namespace scidb
