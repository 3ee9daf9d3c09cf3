#include "storage/recent_tiles.h"

#include <algorithm>

#include "engine/runtime.h"

namespace scidb {

Tile RecentTiles::get(uint64_t key, bool keep, FunctionRef<Tile()> decode) {
  std::optional<Tile> tile;
  bool settled = find_or_claim(key, keep, tile);
  if (!settled) wait_until([&] { return settled || (settled = find_or_claim(key, keep, tile)); });
  if (tile) return std::move(*tile);
  if (!keep) return decode();
  try {
    Tile decoded = decode();
    add(key, decoded);
    return decoded;
  } catch (...) {
    const std::lock_guard lock(mutex_);
    entries_[key].state = Entry::State::Absent;
    throw;
  }
}

bool RecentTiles::find_or_claim(uint64_t key, bool keep, std::optional<Tile>& tile) {
  const std::lock_guard lock(mutex_);
  if (!keep && !entries_.contains(key)) return true;
  Entry& entry = entries_[key];
  switch (entry.state) {
    case Entry::State::Decoding: return false;
    case Entry::State::Kept:
      by_age_.splice(by_age_.end(), by_age_, entry.age);
      tile = entry.tile;
      return true;
    case Entry::State::Dropped: capacity_ = std::max(capacity_, (added_bytes_ - entry.oldest_byte) / 4 * 5); break;
    case Entry::State::Absent: break;
  }
  if (keep) entry.state = Entry::State::Decoding;
  return true;
}

void RecentTiles::add(uint64_t key, const Tile& tile) {
  const std::lock_guard lock(mutex_);
  entries_[key] = {Entry::State::Kept, tile, by_age_.insert(by_age_.end(), key)};
  bytes_ += tile.byte_size();
  added_bytes_ += tile.byte_size();
  // A query may have many scans, and its other steps need memory too.
  const auto is_too_full = [&] {
    return bytes_ > std::min(capacity_, memory_limit() / 4) || memory_in_use() > memory_limit() / 4 * 3;
  };
  while (by_age_.size() > 1 && is_too_full()) {
    Entry& oldest = entries_[by_age_.front()];
    oldest.oldest_byte = added_bytes_ - bytes_;
    bytes_ -= oldest.tile.byte_size();
    oldest.state = Entry::State::Dropped;
    oldest.tile = {};
    by_age_.pop_front();
  }
}

void RecentTiles::clear() {
  entries_.clear();
  by_age_.clear();
  bytes_ = 0;
}

}  // namespace scidb
