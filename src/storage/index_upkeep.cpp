#include "storage/index_upkeep.h"

#include <algorithm>
#include <atomic>

#include "engine/mutex.h"
#include "engine/runtime.h"
#include "storage/index.h"
#include "storage/index_build.h"
#include "storage/index_rows.h"

namespace scidb {
namespace {

// More changes than this go into the row of the tally.
constexpr size_t most_pending = 256;
constexpr size_t most_strays = size_t{1} << 17;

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
  Mutex mutex_;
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
      const AttributeValues values(array, head_.attribute);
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

}  // namespace scidb
