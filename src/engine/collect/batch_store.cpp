#include "engine/collect/batch_store.h"

#include <algorithm>
#include <numeric>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace scidb {
namespace {

// The characters of a column of strings, end to end.
struct PackedText {
  explicit PackedText(const Column& column) : offsets(column.size + 1) {
    const auto* values = column.data<std::string_view>();
    for (size_t row = 0; row < column.size; ++row) offsets[row + 1] = offsets[row] + values[row].size();
    characters = Buffer::allocate(offsets.back());
    for (size_t row = 0; row < column.size; ++row) {
      std::copy(values[row].begin(), values[row].end(), characters.as<char>() + offsets[row]);
    }
  }

  Vector<uint64_t> offsets;
  Buffer characters;
};

template <class T>
std::string_view bytes_of(const T* values, size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

std::unique_ptr<SpillFile> start_spilling() {
#ifdef __GLIBC__
  // The budget is tight, and what earlier steps have freed would still count as the process's memory.
  malloc_trim(0);
#endif
  return host().create_spill_file();
}

Buffer read_bytes(SpillFile& file, uint64_t offset, size_t count) {
  Buffer bytes = Buffer::allocate(count);
  if (count > 0) file.read(offset, {bytes.as<char>(), count});
  return bytes;
}

}  // namespace

size_t row_count(const Batch& batch) {
  const auto real = std::find_if(batch.begin(), batch.end(), [](const Column& column) { return bool(column); });
  return real == batch.end() ? 0 : real->size;
}

size_t byte_size(const Batch& batch) {
  size_t bytes = 0;
  for (const Column& column : batch) bytes += column ? column.byte_size() : 0;
  return bytes;
}

Batch slice(const Batch& batch, size_t first, size_t count) {
  Batch part;
  part.reserve(batch.size());
  for (const Column& column : batch) part.push_back(column ? column.slice(first, count) : column);
  return part;
}

Batch concatenate(std::span<const Batch> parts) {
  if (parts.size() == 1) return parts[0];
  Batch whole(parts[0].size());
  std::vector<Column> pieces(parts.size());
  for (size_t column = 0; column < whole.size(); ++column) {
    for (size_t part = 0; part < parts.size(); ++part) pieces[part] = parts[part][column];
    const bool complete = std::all_of(pieces.begin(), pieces.end(), [](const Column& piece) { return bool(piece); });
    if (complete) whole[column] = concatenate(pieces);
  }
  return whole;
}

Batch take_detached(const Batch& batch, std::span<const Row> rows) {
  Batch taken = take(batch, rows);
  for (Column& column : taken) {
    if (column && is_bytes(column.type)) column = detach(column);
  }
  return taken;
}

Batch pick_columns(const Batch& batch, std::span<const size_t> columns) {
  Batch picked;
  picked.reserve(columns.size());
  for (size_t column : columns) picked.push_back(batch[column]);
  return picked;
}

Column sequence_column(int64_t first, size_t count) {
  Column column = Column::allocate(TypeId::Int64, count);
  std::iota(column.data<int64_t>(), column.data<int64_t>() + count, first);
  return column;
}

size_t BatchStore::add(Batch batch) {
  Entry added{row_count(batch)};
  if (added.rows > 0 && memory_in_use() > memory_limit() / 3) {
    added.spilled = spill(batch);
  } else {
    added.columns = std::move(batch);
  }
  const std::lock_guard lock(mutex_);
  entries_.push_back(std::move(added));
  return entries_.size() - 1;
}

std::vector<BatchStore::SpilledColumn> BatchStore::spill(const Batch& batch) {
  std::vector<std::unique_ptr<PackedText>> texts(batch.size());
  for (size_t place = 0; place < batch.size(); ++place) {
    if (batch[place] && is_bytes(batch[place].type)) texts[place] = std::make_unique<PackedText>(batch[place]);
  }
  std::vector<SpilledColumn> spilled;
  on_backend_thread([&] {
    if (!file_) file_ = start_spilling();
    for (size_t place = 0; place < batch.size(); ++place) {
      const Column& column = batch[place];
      SpilledColumn& written = spilled.emplace_back(SpilledColumn{column.type});
      if (const auto& text = texts[place]) {
        written.values = file_->append(bytes_of(text->offsets.data(), text->offsets.size()));
        written.text = file_->append(bytes_of(text->characters.as<char>(), text->offsets.back()));
      } else if (column) {
        written.values = file_->append(bytes_of(column.data<char>(), column.size * width_of(column.type)));
      }
      if (column.missing) written.missing = file_->append(bytes_of(column.missing_bytes(), column.size));
    }
  });
  return spilled;
}

Column BatchStore::read(const SpilledColumn& spilled, size_t first, size_t count) const {
  if (spilled.values == SpilledColumn::nothing) return {spilled.type};
  Column column{spilled.type, count};
  if (is_bytes(spilled.type)) {
    const Buffer bounds = read_bytes(*file_, spilled.values + first * sizeof(uint64_t), (count + 1) * sizeof(uint64_t));
    const auto* offsets = bounds.as<uint64_t>();
    const Buffer text = read_bytes(*file_, spilled.text + offsets[0], offsets[count] - offsets[0]);
    column.values = Buffer::allocate(count, sizeof(std::string_view));
    column.text = text.owner();
    for (size_t row = 0; row < count; ++row) {
      column.data<std::string_view>()[row] = {text.as<char>() + offsets[row] - offsets[0],
                                              offsets[row + 1] - offsets[row]};
    }
  } else {
    const size_t width = width_of(spilled.type);
    column.values = read_bytes(*file_, spilled.values + first * width, count * width);
  }
  if (spilled.missing != SpilledColumn::nothing) column.missing = read_bytes(*file_, spilled.missing + first, count);
  return column;
}

const BatchStore::Entry& BatchStore::entry(size_t batch) const {
  const std::lock_guard lock(mutex_);
  return entries_[batch];
}

Batch BatchStore::get(size_t batch) const {
  const Entry& found = entry(batch);
  if (found.spilled.empty()) return found.columns;
  const Slice whole{batch, 0, found.rows};
  return get({&whole, 1});
}

Batch BatchStore::get(std::span<const Slice> slices) const {
  std::vector<Batch> parts(slices.size());
  std::vector<size_t> in_file;
  for (size_t place = 0; place < slices.size(); ++place) {
    const Entry& found = entry(slices[place].batch);
    if (found.spilled.empty()) {
      parts[place] = slice(found.columns, slices[place].first, slices[place].count);
    } else {
      in_file.push_back(place);
    }
  }
  if (in_file.empty()) return concatenate(parts);
  on_backend_thread([&] {
    for (size_t place : in_file) {
      const Slice& wanted = slices[place];
      for (const SpilledColumn& column : entry(wanted.batch).spilled) {
        parts[place].push_back(read(column, wanted.first, wanted.count));
      }
    }
  });
  return concatenate(parts);
}

void BatchStore::drop(size_t batch) {
  Batch released;  // outlives the lock
  const std::lock_guard lock(mutex_);
  released.swap(entries_[batch].columns);
}

}  // namespace scidb
