#include "storage/scan.h"

#include <algorithm>
#include <atomic>

#include "engine/runtime.h"
#include "engine/stored_cells.h"
#include "storage/cache_entry.h"
#include "storage/fragments.h"
#include "storage/recent_tiles.h"
#include "storage/sieve.h"

namespace scidb {
namespace {

// Less than this is decoded as fast as it is looked up.
constexpr uint64_t fewest_cached_rows = 256;
constexpr size_t most_parts_ahead = 64;
constexpr uint64_t positions_part = UINT64_MAX;

// Fragments that are read as one tile: all those of a chunk if any overlap, else one alone.
struct Part {
  std::span<const Fragment> fragments;
  Box box;
  size_t chunk;
  uint64_t digest = 0;
  bool cacheable = false;
  bool is_sifted = false;  // an index picks its rows
  Bytes cached_positions = {};
  std::vector<Bytes> cached_columns = {};
  std::vector<Part> layers = {};  // if there are any, only the cells inside `box` are put together, from these
};

bool stand_alone(std::span<const Fragment> fragments) {
  for (size_t upper = 1; upper < fragments.size(); ++upper) {
    const auto covers = [&](const Fragment& lower) {
      return overlaps(lower.directory.box, fragments[upper].directory.box);
    };
    if (fragments[upper].erases || std::any_of(fragments.begin(), fragments.begin() + upper, covers)) return false;
  }
  return !fragments.front().erases;
}

bool may_match(const Fragment& fragment, const ValueBounds& bounds) {
  return bounds.attribute >= fragment.attribute_count() ||
         may_lie_within(fragment.directory.attributes[bounds.attribute].statistics, bounds);
}

bool may_match(std::span<const Fragment> fragments, std::span<const ValueBounds> all_bounds) {
  return std::any_of(fragments.begin(), fragments.end(), [&](const Fragment& fragment) {
    return std::all_of(all_bounds.begin(), all_bounds.end(),
                       [&](const ValueBounds& bounds) { return may_match(fragment, bounds); });
  });
}

uint64_t digest_of(std::span<const Fragment> fragments) {
  uint64_t digest = 0;
  for (const Fragment& fragment : fragments) {
    const uint64_t words[] = {fragment.row.id.place, fragment.row.id.transaction, fragment.row.checksum};
    digest = hash_bytes({reinterpret_cast<const char*>(words), sizeof words}, digest);
  }
  return digest;
}

uint64_t row_count(std::span<const Fragment> fragments) {
  uint64_t rows = 0;
  for (const Fragment& fragment : fragments) rows += fragment.directory.rows;
  return rows;
}

// Roughly what a chunk's description takes in memory.
size_t footprint(const Chunk& chunk) {
  size_t bytes = sizeof chunk;
  for (const Fragment& fragment : chunk.fragments) {
    bytes += sizeof fragment + sizeof(Part) + 2 * fragment.row.summary.size() +
             fragment.directory.attributes.size() * sizeof(ChunkDirectory::Entry);
  }
  return bytes;
}

CodedTile pick_rows(CodedTile tile, std::span<const Row> rows) {
  tile.cells = select_rows(tile.cells, rows);
  for (CodedColumn& column : tile.columns) {
    column.values = take(column.values, rows);
    column.shown_scales = take(column.shown_scales, rows);
  }
  return tile;
}

class ScanNode final : public StoredCells {
 public:
  ScanNode(ChunkSet set, Schema schema, std::function<void(const Request&)> admit)
      : StoredCells("scan", std::move(schema)), admit_(std::move(admit)), set_(std::move(set)) {}

  void produce(const Box& box, TileSink sink) const override {
    for_each_part(box, [&](const Part& part, bool keep) {
      const bool is_sifted = part.is_sifted && contains(box, part.box);
      const Tile inside = is_sifted ? plain_tile(load_sifted(part)) : crop(read(part, keep), box);
      if (inside.size > 0) sink(inside);
    });
  }

  void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const override {
    for_each_part(box, [&](const Part& part, bool keep) {
      const CodedTile tile = contains(box, part.box) ? load_sifted(part) : code_tile(crop(read(part, keep), box));
      if (tile.cells.size > 0) sink(tile);
    });
  }

  bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const override {
    for (const size_t place : index_.overlapping(box)) {
      for (const Fragment& fragment : parts_[place].fragments) {
        if (attribute >= fragment.attribute_count()) return true;
        if (admits(fragment.directory.attributes[attribute].statistics)) return true;
      }
    }
    return false;
  }

  bool drop_between(const ValueBounds& gap) override {
    next_gap_ = gap;
    return true;
  }

  std::string describe() const override {
    std::string line = "scan " + set_.table().array_name() + " (";
    if (was_opened_)
      line += fmt::format("chunks read: {}, from the cache: {}, ", chunks_read_.load(), chunks_cached_.load());
    if (sieve_) line += sieve_->describe();
    return line + (set_.table().cache() ? "cache on)" : "cache off)");
  }

  double estimated_cells() const override { return static_cast<double>(set_.layout().cells); }

 private:
  // `visit` is also told whether to keep the tile, since other boxes will want the rest of it.
  void for_each_part(const Box& box, FunctionRef<void(const Part&, bool)> visit) const {
    const std::vector<size_t> places = index_.overlapping(box);
    const bool cuts_a_part =
        std::any_of(places.begin(), places.end(), [&](size_t place) { return !contains(box, parts_[place].box); });
    for (const size_t place : places) {
      checkpoint();
      visit(parts_[place], cuts_a_part);
    }
  }

  Regions prepare(const Request& request) override {
    admit_(request);
    if (wanted_ != request.attributes) recent_.clear();
    wanted_ = request.attributes;
    was_opened_ = true;
    cache_ = set_.table().cache();
    parts_.clear();
    reservation_.reset();
    chunks_ = set_.find(request.box, [&](const Chunk& chunk) { return may_match(chunk.fragments, request.bounds); });
    sieve_.emplace(set_, chunks_, request.bounds, std::exchange(next_gap_, std::nullopt));
    visited_ = std::vector<std::atomic<bool>>(chunks_.size());

    Regions regions, part_regions;
    size_t bytes = 0;
    for (size_t chunk = 0; chunk < chunks_.size(); ++chunk) {
      checkpoint();
      bytes += footprint(chunks_[chunk]);
      const size_t first = parts_.size();
      add_parts(chunk, request);
      Box box;
      for (size_t place = first; place < parts_.size(); ++place) {
        extend(box, parts_[place].box);
        part_regions.push_back({parts_[place].box, 0});
      }
      if (!box.empty()) regions.push_back({std::move(box), static_cast<double>(chunks_[chunk].cells())});
    }
    reservation_.emplace(bytes);
    expected_ = std::vector<std::atomic<bool>>(parts_.size());
    index_ = RegionIndex(std::move(part_regions));
    // A scan that cannot fit would push out everything else, and then its own first chunks.
    fills_cache_ = cache_ && total_cells(regions) * wanted_width() <= static_cast<double>(cache_->capacity());
    return clip(regions, request.box);
  }

  double wanted_width() const {
    size_t width = 0;
    for (size_t attribute = 0; attribute < wanted_.size(); ++attribute) {
      // Text and decimals are mostly held as codes.
      if (wanted_[attribute]) width += is_bytes(type_of(attribute)) ? sizeof(int32_t) : width_of(type_of(attribute));
    }
    return static_cast<double>(width);
  }

  TypeId type_of(size_t attribute) const { return set_.schema().attributes[attribute].type.id; }

  void add_parts(size_t chunk, const Request& request) {
    const std::span<const Fragment> all = chunks_[chunk].fragments;
    const size_t step = stand_alone(all) ? 1 : all.size();
    for (size_t first = 0; first < all.size(); first += step) {
      const std::span<const Fragment> fragments = all.subspan(first, step);
      Part part{fragments, bounding_box(fragments), chunk, digest_of(fragments)};
      if (!overlaps(part.box, request.box) || !may_match(fragments, request.bounds)) continue;
      const auto is_excluded = [&](const Fragment& fragment) { return sieve_->excludes(fragment); };
      if (std::all_of(fragments.begin(), fragments.end(), is_excluded)) continue;
      part.is_sifted = step == 1 && sieve_->narrows(fragments.front());
      pin_cached(part);
      const Box inside = intersect(part.box, request.box);
      const bool is_small = volume(inside) * 16 < static_cast<double>(row_count(fragments));
      if (is_small && !part.is_sifted && !is_at_hand(part)) part = in_layers(part, inside);
      parts_.push_back(std::move(part));
    }
  }

  // A few cells of a chunk that was just written come from its cached base and the small fragments above that.
  Part in_layers(const Part& whole, const Box& box) const {
    Part part{whole.fragments, box, whole.chunk};
    if (is_cached(whole)) {
      part.layers = {whole};
      return part;
    }
    for (const Fragment& fragment : whole.fragments) {
      if (!part.layers.empty() && !overlaps(fragment.directory.box, box)) continue;
      Part& layer = part.layers.emplace_back(
          Part{{&fragment, 1}, fragment.directory.box, whole.chunk, digest_of({&fragment, 1})});
      if (!fragment.erases) pin_cached(layer);
    }
    return part;
  }

  static CacheKey cache_key(const Part& part, uint64_t which) {
    return {part.fragments.back().row.id, part.digest, which};
  }
  static bool is_full(const Part& part) {
    return part.fragments.size() == 1 && !part.fragments[0].erases && part.fragments[0].directory.positions.size == 0;
  }
  // The others come from the schema, where a rollback can change them.
  static bool is_stored(const Part& part, size_t attribute) {
    return attribute < part.fragments.back().attribute_count();
  }

  void pin_cached(Part& part) const {
    part.cacheable = cache_ && part.fragments.back().row.committed && row_count(part.fragments) >= fewest_cached_rows;
    if (!part.cacheable) return;
    if (!is_full(part)) part.cached_positions = cache_->find(cache_key(part, positions_part));
    part.cached_columns.resize(wanted_.size());
    for (size_t attribute = 0; attribute < wanted_.size(); ++attribute) {
      if (wanted_[attribute]) part.cached_columns[attribute] = cache_->find(cache_key(part, attribute));
    }
  }

  bool is_cached(const Part& part) const {
    if (!part.cacheable || !(is_full(part) || part.cached_positions.buffer)) return false;
    for (size_t attribute = 0; attribute < wanted_.size(); ++attribute) {
      if (wanted_[attribute] && !part.cached_columns[attribute].buffer) return false;
    }
    return true;
  }

  // Whether making the tile takes no time: every column is in the cache, and can be used where it lies.
  bool is_at_hand(const Part& part) const {
    for (size_t attribute = 0; attribute < wanted_.size(); ++attribute) {
      if (wanted_[attribute] && is_bytes(type_of(attribute))) return false;
    }
    return is_cached(part);
  }

  Tile read(const Part& part, bool keep) const {
    if (!part.layers.empty()) return from_layers(part);
    const auto plain = [&] { return plain_tile(load(part)); };
    Tile tile = is_at_hand(part) ? plain() : recent_.get(part.digest, keep, plain);
    count_visit(part, part.cacheable);
    return tile;
  }

  CodedTile load(const Part& part) const {
    if (!part.layers.empty()) return code_tile(from_layers(part));
    std::optional<CodedTile> cached = from_cache(part);
    count_visit(part, cached.has_value());
    if (cached) return std::move(*cached);
    look_ahead(&part - parts_.data());
    return from_table(part);
  }

  Tile from_layers(const Part& part) const {
    std::vector<Overlay> overlays;
    for (const Part& layer : part.layers) {
      const std::optional<CodedTile> cached = from_cache(layer);
      count_visit(layer, cached.has_value());
      if (cached) {
        overlays.push_back({plain_tile(crop(*cached, part.box))});
        continue;
      }
      look_ahead(&part - parts_.data());
      const bool erases = layer.fragments.size() == 1 && layer.fragments[0].erases;
      const auto decode = [&] {
        return erases ? read_overlay(set_, layer.fragments, wanted_).tile : plain_tile(from_table(layer));
      };
      // The scan may be opened again for other cells.
      overlays.push_back({crop(recent_.get(layer.digest + erases, true, decode), part.box), erases});
    }
    return flatten(combine(std::move(overlays)));
  }

  // Leaves out rows that an index shows to be outside the bounds, which may be all.
  CodedTile load_sifted(const Part& part) const {
    if (!part.is_sifted) return load(part);
    if (!sieve_->is_ready(part.fragments.front())) look_ahead(&part - parts_.data());
    const Vector<Row> rows = sieve_->candidates(part.fragments.front());
    return rows.empty() ? CodedTile{} : pick_rows(load(part), rows);
  }

  void count_visit(const Part& part, bool was_cached) const {
    if (visited_[part.chunk].exchange(true)) return;
    ++chunks_read_;
    chunks_cached_ += was_cached;
  }

  std::optional<CodedTile> from_cache(const Part& part) const {
    if (!part.cacheable) return std::nullopt;
    std::optional<Tile> cells = is_full(part) ? decode_positions(part.fragments[0].directory, {})
                                              : cached_positions(part.cached_positions, part.box.size());
    if (!cells) return std::nullopt;
    const size_t size = cells->size;
    CodedTile tile{std::move(*cells), std::vector<CodedColumn>(wanted_.size())};
    for (size_t attribute = 0; attribute < wanted_.size(); ++attribute) {
      if (!wanted_[attribute]) continue;
      std::optional<CodedColumn> column =
          is_stored(part, attribute)
              ? cached_column(part.cached_columns[attribute], type_of(attribute), size)
              : CodedColumn{Column::repeat(set_.schema().attributes[attribute].fill_value(), size)};
      if (!column) return std::nullopt;
      tile.columns[attribute] = std::move(*column);
    }
    return tile;
  }

  // A worker can wait long for the backend's thread, which has tasks of its own, so one visit serves many parts. It is
  // few at first, for a reader that stops early.
  void look_ahead(size_t first) const {
    if (expected_[first] || parts_.size() == 1) return;
    on_backend_thread([&] {
      parts_ahead_ = std::min(2 * parts_ahead_, most_parts_ahead);
      for (size_t place = first; place < std::min(first + parts_ahead_, parts_.size()); ++place) {
        const std::span<const Part> layers = parts_[place].layers;
        for (const Part& part : layers.empty() ? std::span(&parts_[place], 1) : layers) {
          if (!expected_[place] && !is_cached(part)) expect_overlay(set_, part.fragments, wanted_);
        }
        if (!expected_[place] && parts_[place].is_sifted) sieve_->expect(parts_[place].fragments.front());
        expected_[place] = true;
      }
    });
  }

  CodedTile from_table(const Part& part) const {
    CodedTile tile = read_coded(set_, part.fragments, wanted_);
    if (!part.cacheable || !fills_cache_ || tile.cells.size == 0) return tile;
    on_backend_thread([&] {
      if (!is_full(part)) cache_positions(*cache_, cache_key(part, positions_part), tile.cells);
      for (size_t attribute = 0; attribute < wanted_.size(); ++attribute) {
        if (!wanted_[attribute] || !is_stored(part, attribute)) continue;
        cache_column(*cache_, cache_key(part, attribute), tile.columns[attribute]);
      }
    });
    return tile;
  }

  std::function<void(const Request&)> admit_;
  ChunkSet set_;
  ChunkCache* cache_ = nullptr;
  bool fills_cache_ = false;
  bool was_opened_ = false;
  std::vector<bool> wanted_;
  std::vector<Chunk> chunks_;
  std::optional<ValueBounds> next_gap_;
  std::optional<Sieve> sieve_;
  std::vector<Part> parts_;
  RegionIndex index_;  // of the parts
  std::optional<Reservation> reservation_;
  mutable RecentTiles recent_;
  mutable std::vector<std::atomic<bool>> visited_;   // for each chunk
  mutable std::vector<std::atomic<bool>> expected_;  // for each part
  mutable size_t parts_ahead_ = 1;
  mutable std::atomic<size_t> chunks_read_ = 0, chunks_cached_ = 0;
};

}  // namespace

NodePtr make_scan(ChunkSet set, Schema schema, std::function<void(const Request&)> admit) {
  return std::make_shared<ScanNode>(std::move(set), std::move(schema), std::move(admit));
}

}  // namespace scidb
