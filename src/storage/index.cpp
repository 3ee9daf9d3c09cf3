// Building an index, and keeping it up.
#include "storage/index.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "array/format/block.h"
#include "engine/read.h"
#include "engine/runtime.h"
#include "storage/fragments.h"
#include "storage/index_rows.h"
#include "storage/index_upkeep.h"
#include "storage/scan.h"

namespace scidb {
namespace {

// What is promised to readers, and the finer detail that is stored, so that writes seldom have to read values.
constexpr Tally::Detail promised_detail{many_values, many_values}, stored_detail{2 * many_values, 3 * many_values / 2};
// More changes than this go into the row of the tally.
constexpr size_t most_pending = 256;
constexpr size_t most_strays = size_t{1} << 17;
constexpr uint64_t fewest_changes_between_maps = 1024;
constexpr size_t fragments_per_batch = 128;

// The newest version's values of one attribute, whoever may see them.
struct Values {
  Values(StoredArray& array, size_t attribute) : cells(array.cells(array.newest())) {
    Schema by_slot = cells.schema();
    for (Dimension& dimension : by_slot.dimensions) dimension.label_type = TypeId::Void;
    request = {by_slot.box(), std::vector<bool>(by_slot.attributes.size())};
    request.attributes[attribute] = true;
    node = make_scan(cells, std::move(by_slot), [](const Request&) {});
  }

  ChunkSet cells;
  Request request;
  NodePtr node;
};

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
std::vector<std::string> sample_text(const Values& values, size_t attribute) {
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

void write_sketches(const Values& values, const IndexHead& head) {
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
  const Values values(array, attribute);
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

// What a write does to a tally. Many threads may add to it at once.
class TallyChange {
 public:
  TallyChange(ChunkTable& table, const IndexHead& head)
      : table_(table), head_(head), stored_(read_tally(table, head)) {}

  void add(const Tile& tile, const Column& column, int sign) {
    const bool is_small = tile.size <= most_pending;
    if (!is_small) prepare_once();
    for_each_row_block(tile, column, [&](const RowBlock& rows) {
      std::array<Key, RowBlock::capacity> keys;
      std::array<uint32_t, RowBlock::capacity> bins{};
      read_keys(column, rows, keys.data());
      if (!is_small) by_leaf_->place({keys.data(), rows.size}, bins.data());
      const std::lock_guard lock(mutex_);
      for (size_t i = 0; i < rows.size; ++i) add(keys[i], bins[i], sign);
    });
  }

  // The change by itself, if it is small.
  std::optional<Tally> as_pending() const {
    if (by_leaf_ || strays_.size() > most_pending) return std::nullopt;
    Tally change(type());
    change.nans = nans_;
    change.add(strays_);
    return change;
  }

  // The whole tally with the change.
  Tally finish() {
    Tally tally = by_leaf_ ? std::move(tally_) : decode_tally(table_, head_, stored_);
    if (beyond_) strays_.push_back(*beyond_);
    std::copy_if(inside_.begin(), inside_.end(), std::back_inserter(strays_),
                 [](const Leaf& leaf) { return leaf.count != 0 || leaf.is_loose; });
    tally.nans += nans_;
    tally.add(std::move(strays_));
    return tally;
  }

 private:
  TypeId type() const { return head_.pending.type(); }

  // The others wait at a checkpoint, where they learn if this fails.
  void prepare_once() {
    if (is_claimed_.exchange(true)) return wait_until([&] { return is_prepared_.load(); });
    tally_ = decode_tally(table_, head_, stored_);
    Vector<Key> lows;
    for (const Leaf& leaf : tally_.leaves()) {
      lows.push_back(leaf.low);
      inside_.push_back({leaf.low, leaf.high, 0});
    }
    by_leaf_.emplace(type(), lows);
    is_prepared_ = true;
  }

  // `bin` is one more than the place of the leaf that may hold the key.
  void add(Key key, uint32_t bin, int sign) {
    if (key == nan_key && has_real_keys(type())) {
      nans_ += sign;
    } else if (bin > 0 && key <= inside_[bin - 1].high) {
      Leaf& leaf = inside_[bin - 1];
      leaf.count += sign;
      leaf.is_loose |= sign < 0 && (key == leaf.low || key == leaf.high);
    } else if (strays_.size() < most_strays) {
      strays_.push_back({key, key, sign});
    } else {
      const Leaf so_far = beyond_.value_or(Leaf{key, key, 0});
      beyond_ = {std::min(so_far.low, key), std::max(so_far.high, key), so_far.count + sign, true};
    }
  }

  const ChunkTable& table_;
  const IndexHead& head_;
  Bytes stored_;
  std::atomic<bool> is_claimed_ = false, is_prepared_ = false;
  Tally tally_{type()};
  std::optional<Bins> by_leaf_;
  std::mutex mutex_;
  Vector<Leaf> inside_, strays_;
  std::optional<Leaf> beyond_;  // all further strays as one leaf, whose values will be read again
  int64_t nans_ = 0;
};

}  // namespace

class IndexUpkeep::Index {
 public:
  Index(const ChunkSet& cells, IndexHead head) : head_(std::move(head)) {
    if (has_keys(head_.pending.type())) change_.emplace(cells.table(), head_);
  }

  const IndexHead& head() const { return head_; }

  void count(const Tile& cells, int sign) {
    if (sign > 0) written_ += cells.cell_count();
    if (sign < 0) has_removed_ = true;
    if (change_) change_->add(cells, cells.columns[head_.attribute], sign);
  }

  void finish(StoredArray& array) {
    if (written_ > head_.changes_left) return build_index(array, head_.attribute);
    head_.changes_left -= written_;
    head_.version = array.newest().number;
    if (change_) store_change(array, *change_);
    head_.cells = array.newest().cells.cells;
    write_index_head(array.table(), head_);
  }

 private:
  void store_change(StoredArray& array, TallyChange& change) {
    std::optional<Tally> pending = change.as_pending();
    if (pending) pending->add(head_.pending);
    if (pending && pending->leaves().size() > most_pending) pending.reset();
    if (pending && !has_removed_ && written_ <= head_.room) {
      head_.room -= written_;
      head_.pending = std::move(*pending);
      return;
    }
    Tally tally = change.finish();
    if (!tally.is_fine(promised_detail)) {
      const Values values(array, head_.attribute);
      tally.refine(*values.node, values.request, head_.attribute, stored_detail);
      pending.reset();
    }
    if (!pending) {
      tally.coarsen(stored_detail);
      write_tally(array.table(), head_, tally);
    }
    head_.pending = pending.value_or(Tally(tally.type()));
    head_.room = tally.room_for(promised_detail);
    head_.has_few_values = tally.has_few_values();
  }

  IndexHead head_;
  std::optional<TallyChange> change_;
  std::atomic<uint64_t> written_ = 0;
  std::atomic<bool> has_removed_ = false;
};

IndexUpkeep::IndexUpkeep(const ChunkSet& cells, int64_t version)
    : table_(cells.table()), counted_(cells.schema().attributes.size()) {
  for (const size_t attribute : find_indexes(table_)) {
    std::optional<IndexHead> head = read_index_head(cells, attribute);
    if (!head || head->version != version || head->cells != cells.layout().cells || head->cells == 0) {
      to_build_.push_back(attribute);
      continue;
    }
    counted_[attribute] = has_keys(head->pending.type());
    kept_.push_back(std::make_unique<Index>(cells, std::move(*head)));
  }
}

IndexUpkeep::~IndexUpkeep() = default;

bool IndexUpkeep::counts_any() const { return std::find(counted_.begin(), counted_.end(), true) != counted_.end(); }

void IndexUpkeep::count(const Tile& cells, int sign) {
  if (cells.size == 0) return;
  for (const std::unique_ptr<Index>& index : kept_) index->count(cells, sign);
}

std::vector<NewRow> IndexUpkeep::sketches_of(const NewRow& fragment, const Tile& tile) const {
  std::vector<NewRow> sketches;
  if (kept_.empty() || tile.size < fewest_sketched_rows) return sketches;
  StoredRow row = fragment.row;
  row.payload_size = fragment.payload.size;
  const Fragment described = read_fragment(table_, std::move(row));
  for (const std::unique_ptr<Index>& index : kept_) sketches.push_back(Sketch::make(index->head(), described, tile));
  return sketches;
}

void IndexUpkeep::remove_sketches_of(const StoredRow& fragment) const {
  for (const std::unique_ptr<Index>& index : kept_) {
    const std::string key = index_key(index->head().attribute) + fragment.key;
    const std::unique_ptr<RowCursor> cursor = table_.cursor();
    cursor->seek(
        {.kind = RowKind::Sketch, .low_key = key, .high_key = key, .greatest_first_version = fragment.first_version});
    const std::optional<StoredRow> sketch = next_row(table_, *cursor);
    if (sketch && sketch->first_version == fragment.first_version) table_.remove(*sketch);
  }
}

void IndexUpkeep::finish(StoredArray& array) {
  if (kept_.empty() && to_build_.empty()) return;
  const std::shared_ptr<StoredArray> changed = array.changed(array.schema());
  for (const std::unique_ptr<Index>& index : kept_) index->finish(*changed);
  for (const size_t attribute : to_build_) {
    const std::vector<Attribute>& attributes = changed->schema().attributes;
    if (attribute < attributes.size() && can_index(attributes[attribute].type)) {
      build_index(*changed, attribute);
    } else {
      remove_index(table_, attribute);
    }
  }
  table_.show_changes();
}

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
  const Values values(array, attribute);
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
