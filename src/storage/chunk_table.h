// What the store needs of the server: one array's table of rows, the shared cache, and the relation that users see.
// Every call belongs on the backend's thread.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/function_ref.h"
#include "array/memory.h"
#include "array/schema.h"

namespace scidb {

// The letters are part of the stored format.
enum class RowKind : char {
  Head = 'h',
  Version = 'v',
  Cells = 'c',
  Labels = 'l',
  Index = 'i',
  Tally = 't',
  Sketch = 's'
};

// The last version of a row that the newest version has.
inline constexpr int64_t still_current = INT64_MAX;

class ChunkSet;
class Node;

// Where the server put a row. Nobody can choose it, and no other row gets it.
struct RowId {
  bool operator==(const RowId&) const = default;

  uint64_t place = 0;
  uint64_t transaction = 0;
};

struct StoredRow {
  RowKind kind;
  std::string key = {};
  int64_t first_version = 0;
  int64_t last_version = still_current;
  std::string summary = {};
  uint64_t checksum = 0;
  std::vector<std::string> locations = {};  // none in an array that lies on this server alone

  // The table sets the rest.
  RowId id = {};
  bool committed = false;  // false for this transaction's own rows
  uint64_t payload_size = 0;
  Bytes payload = {};                // if it lies in the row
  std::string payload_address = {};  // if it does not
};

// Ends are included, but for `high_key` if `below_high_key` is set.
struct RowRange {
  RowKind kind;
  Range last_versions = {still_current, still_current};
  std::optional<std::string> low_key = {}, high_key = {};
  bool below_high_key = false;
  int64_t greatest_first_version = INT64_MAX;
};

// Gives rows backward, by last version, key and first version. It must be a local variable.
class RowCursor {
 public:
  virtual ~RowCursor() = default;
  virtual void seek(const RowRange& range) = 0;
  virtual std::optional<StoredRow> next() = 0;
};

struct CacheKey {
  RowId row;
  uint64_t digest;  // of all the rows that the entry was made from
  uint64_t part;
};

// One table's share of the memory that all connections see.
class ChunkCache {
 public:
  virtual ~ChunkCache() = default;
  virtual size_t capacity() const = 0;
  // No bytes if there is no such entry. The entry stays for as long as they are held, by any thread.
  virtual Bytes find(const CacheKey& key) = 0;
  // Calls `fill` with room for the entry, if room can be made.
  virtual void add(const CacheKey& key, size_t size, FunctionRef<void(char*)> fill) = 0;
};

struct PayloadPart {
  const StoredRow* row;
  uint64_t offset, size;  // not empty
};

struct PayloadRead {
  PayloadPart part;
  char* into;
  uint64_t hash;  // what hash_bytes should give
};

// The rows under one snapshot, which does not see the changes that are made through it. They are untrusted input.
class ChunkTable {
 public:
  virtual ~ChunkTable() = default;
  // The array's, for errors.
  virtual const std::string& array_name() const = 0;
  virtual std::unique_ptr<RowCursor> cursor() = 0;
  // Of payloads that lie outside their rows. False if a hash is wrong. Unlike the other calls, any thread may make it.
  virtual bool read_payloads(std::span<const PayloadRead> reads) = 0;
  // Says what will be read soon, so that the reader need not wait for the backend's thread then.
  virtual void expect_read(const PayloadPart& /*part*/) {}
  // Null if there is none to use.
  virtual ChunkCache* cache() = 0;
  // What readers get in place of this scan of the cells.
  virtual std::shared_ptr<Node> adapt_scan(std::shared_ptr<Node> scan, const ChunkSet& /*cells*/) { return scan; }

  virtual void insert(const StoredRow& row, std::string_view payload) = 0;
  // Stores the last version and the checksum of a row that was read.
  virtual void update(const StoredRow& row) = 0;
  virtual void remove(const StoredRow& row) = 0;
  // From now on, the snapshot sees those changes.
  virtual void show_changes() = 0;
};

// The array as a relation with columns and rights.
class ArrayRelation {
 public:
  enum class Right { SeeVersions, SeeDimensions, SeeEverything, Insert, Update, Delete, Own };

  virtual ~ArrayRelation() = default;
  virtual bool is_temporary() const = 0;
  virtual bool allows(Right right) const = 0;
  // These throw 42501.
  virtual void require(Right right) const = 0;
  virtual void require_attribute(size_t attribute) const = 0;
  // Adds a column for each attribute from `first` on.
  virtual void add_columns(const Schema& schema, size_t first) = 0;
  // When the statement started, in microseconds since 1970.
  virtual int64_t now() const = 0;
};

}  // namespace scidb
