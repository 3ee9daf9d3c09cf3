// Rows without positions, and the one place that spills them.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "array/column.h"
#include "engine/mutex.h"
#include "engine/runtime.h"

namespace scidb {

// Columns of one length. Some may be place holders.
using Batch = std::vector<Column>;

size_t row_count(const Batch& batch);
size_t byte_size(const Batch& batch);
Batch slice(const Batch& batch, size_t first, size_t count);
// There must be at least one part.
Batch concatenate(std::span<const Batch> parts);
// Copies that do not keep their source's text alive.
Batch take_detached(const Batch& batch, std::span<const Row> rows);
Batch pick_columns(const Batch& batch, std::span<const size_t> columns);
// The int64 values first, first + 1, ...
Column sequence_column(int64_t first, size_t count);

// Keeps batches in memory until a third of the budget is in use, and past that in a temporary file. Any thread may add
// and read. It must be destroyed on the backend's thread.
class BatchStore {
 public:
  struct Slice {
    size_t batch, first, count;
  };

  // Returns the batch's number.
  size_t add(Batch batch);
  Batch get(size_t batch) const;
  // The rows of the slices, one after the other. There must be at least one.
  Batch get(std::span<const Slice> slices) const;
  bool is_spilled(size_t batch) const { return !entry(batch).spilled.empty(); }
  // Gives back a batch's memory; it cannot be read again.
  void drop(size_t batch);

 private:
  // Offsets into the file. In place of values that are held as bytes there are the offsets of their text, and one more.
  struct SpilledColumn {
    static constexpr uint64_t nothing = UINT64_MAX;

    TypeId type;
    uint64_t values = nothing, missing = nothing, text = nothing;
  };
  struct Entry {
    size_t rows;
    Batch columns = {};
    std::vector<SpilledColumn> spilled = {};
  };

  const Entry& entry(size_t batch) const;
  std::vector<SpilledColumn> spill(const Batch& batch);
  Column read(const SpilledColumn& column, size_t first, size_t count) const;

  mutable Mutex mutex_;
  std::deque<Entry> entries_;
  std::unique_ptr<SpillFile> file_;
};

}  // namespace scidb
