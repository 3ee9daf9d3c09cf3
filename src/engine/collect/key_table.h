#pragma once

#include <span>

#include "engine/collect/row_set.h"

namespace scidb {

// Text that is the same for equal values.
std::string_view identity_of(TypeId type, std::string_view text);

// Numbers the distinct keys that it is given, from 0 in the order of their first rows. A key is a value from each of
// some columns, whose types stay the same. NaN equals NaN, and a key with a missing value equals nothing.
class KeyTable {
 public:
  size_t size() const { return size_; }
  // Each row's number, or no_row. The rows that brought a new key are appended to `firsts`.
  Vector<Row> insert(std::span<const Column> keys, Vector<Row>* firsts = nullptr);
  // Many threads may call this at once.
  Vector<Row> find(std::span<const Column> keys) const;

 private:
  struct Probe;
  struct Slot {
    uint32_t hash = 0;
    Row number = no_row;
  };

  size_t slot_of(const Probe& probe, size_t row) const;
  void grow();

  Vector<Slot> slots_ = Vector<Slot>(16);
  size_t size_ = 0;
  // For each key, its numbers as order codes, and then its texts.
  Vector<uint64_t> words_;
  TextArena arena_;  // for long texts
};

// Divides rows so that equal keys share a bucket.
Buckets hash_buckets(RowSet& rows, std::span<const size_t> keys, size_t count);

}  // namespace scidb
