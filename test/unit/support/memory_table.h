// A chunk table and its relation, without a server.
#pragma once

#include <algorithm>
#include <map>
#include <tuple>

#include "array/error.h"
#include "storage/chunk_table.h"

namespace scidb {

struct OwnRelation final : ArrayRelation {
  bool is_temporary() const override { return false; }
  bool allows(Right) const override { return true; }
  void require(Right) const override {}
  void require_attribute(size_t) const override {}
  void add_columns(const Schema&, size_t) override {}
  int64_t now() const override { return 0; }
};

class MemoryTable : public ChunkTable {
 public:
  using Key = std::tuple<RowKind, int64_t, std::string, int64_t>;
  using Rows = std::map<Key, std::shared_ptr<StoredRow>>;

  const std::string& array_name() const override { return name_; }
  std::unique_ptr<RowCursor> cursor() override { return std::make_unique<Cursor>(visible); }
  // Every payload lies in its row.
  bool read_payloads(std::span<const PayloadRead>) override { return false; }
  ChunkCache* cache() override { return &cache_; }

  void insert(const StoredRow& row, std::string_view payload) override {
    StoredRow stored = row;
    stored.id = {++rows_written, 0};
    stored.committed = rows_written % 4 != 0;  // a reader treats its own rows differently
    stored.payload = Bytes::copy_of(payload);
    stored.payload_size = payload.size();
    add(stored);
  }
  void update(const StoredRow& row) override {
    erase(key_of(row, still_current));
    add(row);
  }
  void remove(const StoredRow& row) override { erase(key_of(row, row.last_version)); }
  void show_changes() override { visible = changed_; }

  size_t count(RowKind kind) const {
    return std::count_if(visible.begin(), visible.end(), [&](const auto& entry) { return entry.second->kind == kind; });
  }

  Rows visible;
  uint64_t rows_written = 0;

 private:
  struct Cursor final : RowCursor {
    explicit Cursor(const Rows& rows) : rows(rows) {}
    void seek(const RowRange& wanted) override {
      range = wanted;
      const bool starts_at_key = range.high_key && range.last_versions.length() == 1;
      at = starts_at_key ? std::make_reverse_iterator(
                               rows.upper_bound({range.kind, range.last_versions.low, *range.high_key, INT64_MAX}))
                         : rows.rbegin();
    }
    std::optional<StoredRow> next() override {
      while (at != rows.rend()) {
        const StoredRow& row = *at++->second;
        const bool too_high =
            range.high_key && (range.below_high_key ? row.key >= range.high_key : row.key > range.high_key);
        if (row.kind == range.kind && range.last_versions.contains(row.last_version) && row.key >= range.low_key &&
            !too_high && row.first_version <= range.greatest_first_version) {
          return row;
        }
      }
      return std::nullopt;
    }
    const Rows& rows;
    RowRange range{};
    Rows::const_reverse_iterator at;
  };

  struct Cache final : ChunkCache {
    size_t capacity() const override { return SIZE_MAX; }
    Bytes find(const CacheKey& key) override { return entries[{key.digest, key.part}]; }
    void add(const CacheKey& key, size_t size, FunctionRef<void(char*)> fill) override {
      const Bytes entry{Buffer::allocate(size), size};
      fill(entry.buffer.as<char>());
      entries[{key.digest, key.part}] = entry;
    }
    std::map<std::pair<uint64_t, uint64_t>, Bytes> entries;
  };

  void add(const StoredRow& row) {
    if (changed_.emplace(key_of(row, row.last_version), std::make_shared<StoredRow>(row)).second) return;
    throw error(sqlstate::unique_violation, "two rows have one key");
  }
  void erase(const Key& key) {
    if (changed_.erase(key) == 0) throw error(sqlstate::serialization_failure, "the row is gone");
  }

  static Key key_of(const StoredRow& row, int64_t last_version) {
    return {row.kind, last_version, row.key, row.first_version};
  }

  std::string name_ = "a";
  Rows changed_;
  Cache cache_;
};

}  // namespace scidb
