// A chunk table without a server.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "storage/chunk_table.h"

namespace scidb {

class MemoryTable final : public ChunkTable {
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

    EXPECT_TRUE(changed_.emplace(key_of(row, row.last_version), std::make_shared<StoredRow>(stored)).second);
  }
  void update(const StoredRow& row) override {
    EXPECT_EQ(changed_.erase(key_of(row, still_current)), 1U);
    changed_.emplace(key_of(row, row.last_version), std::make_shared<StoredRow>(row));
  }
  void remove(const StoredRow& row) override { EXPECT_EQ(changed_.erase(key_of(row, row.last_version)), 1U); }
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

  static Key key_of(const StoredRow& row, int64_t last_version) {
    return {row.kind, last_version, row.key, row.first_version};
  }

  std::string name_ = "a";
  Rows changed_;
  Cache cache_;
};

}  // namespace scidb
