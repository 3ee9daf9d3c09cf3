#include "engine/collect/row_set.h"

#include <algorithm>
#include <numeric>

#include "array/hash.h"

namespace scidb {
namespace {

constexpr size_t kibibyte = 1024, mebibyte = 1024 * kibibyte;

bool will_spill(size_t bytes) { return bytes > memory_limit() / 6; }

// Where each block starts among the set's batches, and where the last ends. In memory a block stays in the L2 cache.
// In a file it is as large as may be, since each bucket reads a piece of each block.
std::vector<size_t> block_bounds(const RowSet& rows) {
  const size_t largest = std::min(memory_limit() / 20 / host().thread_count(), 16 * mebibyte);
  const size_t bytes = will_spill(rows.bytes()) ? largest : std::min(largest, mebibyte / 4);
  const auto block_rows = static_cast<int64_t>(bytes / (rows.bytes() / std::max<int64_t>(rows.size(), 1) + 1));
  std::vector<size_t> bounds{0};
  for (size_t end = 1; end <= rows.batch_count(); ++end) {
    if (end == rows.batch_count() || rows.start(end) - rows.start(bounds.back()) >= block_rows) bounds.push_back(end);
  }
  return bounds;
}

// `next` has the first place of each bucket.
Buffer scatter(const Buffer& source, size_t width, std::span<const Row> buckets, Vector<Row> next) {
  if (!source) return {};
  Buffer target = Buffer::allocate(buckets.size(), width);
  with_width(width, [&]<class T>(T) {
    const T* from = source.as<T>();
    T* to = target.as<T>();
    Row* places = next.data();
    for (const Row bucket : buckets) to[places[bucket]++] = *from++;
  });
  return target;
}

Batch take_out(RowSet& rows, size_t first, size_t end) {
  std::vector<Batch> parts;
  for (size_t batch = first; batch < end; ++batch) {
    parts.push_back(rows.batch(batch));
    rows.drop(batch);
  }
  return concatenate(parts);
}

}  // namespace

void RowSet::add(Batch batch, uint64_t sequence) {
  const size_t rows = row_count(batch), bytes = byte_size(batch);
  if (rows == 0) return;
  const size_t stored = store_.add(std::move(batch));
  const std::lock_guard lock(mutex_);
  entries_.push_back({sequence, stored, rows, 0});
  bytes_ += bytes;
}

void RowSet::close() {
  std::stable_sort(entries_.begin(), entries_.end(),
                   [](const Entry& a, const Entry& b) { return a.sequence < b.sequence; });
  size_ = 0;
  for (Entry& entry : entries_) {
    entry.start = size_;
    size_ += static_cast<int64_t>(entry.rows);
  }
}

Batch RowSet::batch(size_t number, size_t first, size_t count) const {
  const Entry& entry = entries_[number];
  const BatchStore::Slice part{entry.stored, first, count};
  Batch rows = store_.get({&part, 1});
  for (const Column& column : appended_) rows.push_back(column.slice(entry.start + first, count));
  return view_ ? view_(std::move(rows)) : rows;
}

Batch RowSet::all() const {
  std::vector<Batch> parts;
  for (size_t number = 0; number < batch_count(); ++number) parts.push_back(batch(number));
  return parts.empty() ? Batch() : concatenate(parts);
}

RowSet::Sample RowSet::sample(size_t count) const {
  constexpr size_t rows_per_read = 256;
  Sample sample{{}, Vector<int64_t>(count)};
  std::vector<Batch> parts((count + rows_per_read - 1) / rows_per_read);
  const auto stretch_start = [&](size_t stretch) { return static_cast<int64_t>(__int128{size_} * stretch / count); };
  parallel_for(parts.size(), [&](size_t part) {
    std::vector<BatchStore::Slice> slices;
    for (size_t pick = part * rows_per_read; pick < std::min(count, (part + 1) * rows_per_read); ++pick) {
      const int64_t first = stretch_start(pick);
      const int64_t number = first + static_cast<int64_t>(scramble(pick + 1) % (stretch_start(pick + 1) - first));
      const auto after = std::partition_point(entries_.begin(), entries_.end(),
                                              [&](const Entry& entry) { return entry.start <= number; });
      slices.push_back({after[-1].stored, static_cast<size_t>(number - after[-1].start), 1});
      sample.numbers[pick] = number;
    }
    parts[part] = store_.get(slices);
    for (Column& column : parts[part]) {
      if (column && is_bytes(column.type)) column = detach(column);
    }
  });
  sample.rows = concatenate(parts);
  for (const Column& column : appended_) {
    sample.rows.push_back(take(column, Vector<Row>(sample.numbers.begin(), sample.numbers.end())));
  }
  if (view_) sample.rows = view_(std::move(sample.rows));
  return sample;
}

void make_comparable(const Type& type, std::span<const SetColumn> columns) {
  if (type.id != TypeId::Sql) return;
  std::vector<Column> parts;
  for (const auto& [rows, column] : columns) {
    for (size_t batch = 0; batch < rows->batch_count(); ++batch) parts.push_back(rows->batch(batch)[*column]);
  }
  if (parts.empty()) return;
  const Column ranks = host().rank_sql_values(type, concatenate(parts));
  size_t first = 0;
  for (const auto& [rows, column] : columns) {
    if (rows->size() == 0) continue;
    *column = rows->batch(0).size();
    rows->append_column(ranks.slice(first, rows->size()));
    first += rows->size();
  }
}

size_t bucket_count(int64_t rows, size_t bytes) {
  // Work on a bucket takes about this much for each row, however narrow the rows are.
  constexpr size_t least_row_bytes = 16;
  const size_t largest = will_spill(bytes) ? 8 * mebibyte : 2 * mebibyte;
  const size_t bucket_bytes = std::clamp(memory_limit() / 128, 16 * kibibyte, largest);
  const size_t count = std::max(bytes, rows * least_row_bytes) / bucket_bytes + 1;
  return std::min<size_t>(count, std::max<int64_t>(rows, 1));
}

Buckets::Buckets(RowSet& rows, std::span<const size_t> keys, size_t count, Classify classify)
    : batch_rows_(rows.size() / bucket_count(rows.size(), rows.bytes()) + 1) {
  const std::vector<size_t> bounds = block_bounds(rows);
  blocks_.resize(bounds.size() - 1);
  parallel_for(blocks_.size(), [&](size_t block) {
    Batch batch = take_out(rows, bounds[block], bounds[block + 1]);
    blocks_[block] = distribute(std::move(batch), keys, rows.start(bounds[block]), count, classify);
  });
}

Buckets::Block Buckets::distribute(Batch batch, std::span<const size_t> keys, int64_t first, size_t count,
                                   Classify classify) {
  const size_t size = row_count(batch);
  Vector<Row> offsets(count + 1);
  if (count == 1) {
    offsets[1] = size;
    return {store_.add(std::move(batch)), std::move(offsets)};
  }
  const Buffer classes = Buffer::allocate(size, sizeof(Row));
  Row* buckets = classes.as<Row>();
  classify(batch, first, buckets);
  checkpoint();
  for (size_t row = 0; row < size; ++row) ++offsets[buckets[row] + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (Column& column : batch) {
    if (!column) continue;
    column.values = scatter(column.values, width_of(column.type), {buckets, size}, offsets);
    column.missing = scatter(column.missing, 1, {buckets, size}, offsets);
  }
  // Short texts move with their rows, or each would miss the cache when its bucket is read.
  constexpr size_t most_row_bytes = 80;
  for (const size_t key : keys) {
    if (is_bytes(batch[key].type) && batch[key].byte_size() <= most_row_bytes * size) batch[key] = detach(batch[key]);
  }
  checkpoint();
  return {store_.add(std::move(batch)), std::move(offsets)};
}

size_t Buckets::size(size_t bucket) const {
  size_t rows = 0;
  for (const Block& block : blocks_) rows += block.offsets[bucket + 1] - block.offsets[bucket];
  return rows;
}

std::vector<BatchStore::Slice> Buckets::slices(size_t bucket) const {
  std::vector<BatchStore::Slice> found;
  for (const Block& block : blocks_) {
    const Row first = block.offsets[bucket], end = block.offsets[bucket + 1];
    if (end > first) found.push_back({block.stored, first, end - first});
  }
  return found;
}

void Buckets::for_each_batch(size_t bucket, FunctionRef<void(const Batch&)> visit) const {
  // Batches are cut by a count of rows, and not between blocks, whose size depends on the threads.
  std::vector<BatchStore::Slice> pending;
  size_t room = batch_rows_;
  const auto flush = [&] {
    checkpoint();
    if (!pending.empty()) visit(store_.get(pending));
    pending.clear();
    room = batch_rows_;
  };
  for (BatchStore::Slice rest : slices(bucket)) {
    while (rest.count > 0) {
      const size_t taken = std::min(rest.count, room);
      pending.push_back({rest.batch, rest.first, taken});
      rest = {rest.batch, rest.first + taken, rest.count - taken};
      room -= taken;
      if (room == 0) flush();
    }
  }
  flush();
}

}  // namespace scidb
