#include "materialize/rows.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "array/calendar.h"
#include "engine/collect/key_table.h"
#include "engine/collect/sorting.h"

namespace scidb::materializing {
namespace {

// Bytes that sort as the number does: its kind, the length of its whole part, and its digits in pairs.
void append_sortable(std::string& out, std::string_view number) {
  const bool negative = number.starts_with('-');
  number.remove_prefix(negative);
  if (number == "NaN") return out.push_back(0);
  if (number == "Infinity") return out.push_back(negative ? 1 : 5);
  number.remove_prefix(std::min(number.find_first_not_of('0'), number.size()));
  const size_t whole = std::min(number.find('.'), number.size());
  number = number.substr(0, number.find_last_not_of("0.") + 1);
  out.push_back(static_cast<char>(number.empty() ? 3 : negative ? 2 : 4));
  const auto put = [&](size_t byte) { out.push_back(static_cast<char>(negative ? ~byte : byte)); };
  put(std::min<size_t>(whole, UINT8_MAX));
  for (int shift = 16; whole >= UINT8_MAX && shift >= 0; shift -= 8) put(whole >> shift);
  size_t pair = 0;
  for (const char digit : number) {
    if (digit == '.') continue;
    const bool completes = pair != 0;
    pair |= static_cast<size_t>(digit - '0' + 1) << (completes ? 0 : 4);
    if (completes) put(std::exchange(pair, 0));
  }
  put(pair);
}

Column sortable_decimals(const Column& numbers) {
  ColumnBuilder keys(TypeId::Binary, numbers.size);
  std::string key;
  for (size_t row = 0; row < numbers.size; ++row) {
    key.clear();
    if (!numbers.is_missing(row)) append_sortable(key, numbers.data<std::string_view>()[row]);
    keys.push<std::string_view>(key);
  }
  Column sortable = keys.finish();
  sortable.missing = numbers.missing;
  return sortable;
}

Column instants_of(const Column& times) {
  Column instants = Column::allocate(TypeId::Int64, times.size);
  instants.missing = times.missing;
  for (size_t row = 0; row < times.size; ++row) {
    instants.data<int64_t>()[row] =
        times.is_missing(row) ? 0 : ZonedTime::from_bytes(times.data<std::string_view>()[row]).utc;
  }
  return instants;
}

// The server ranks each distinct value once.
class RankTable {
 public:
  void learn(const Column& values) {
    Vector<Row> firsts;
    numbers_.insert({&values, 1}, &firsts);
    if (!firsts.empty()) distinct_.push_back(detach(take(values, firsts)));
  }
  void finish(const Ranker& rank) {
    ranks_ = distinct_.empty() ? Column::allocate(TypeId::Int64, 0) : rank(concatenate(distinct_));
    distinct_.clear();
  }
  Column ranks_of(const Column& values) const { return take(ranks_, numbers_.find({&values, 1})); }

 private:
  KeyTable numbers_;
  std::vector<Column> distinct_;
  Column ranks_;
};

class KeyReader {
 public:
  // `read` gives each batch that the keys will be asked of.
  KeyReader(const Keys& keys, size_t batch_count, FunctionRef<Batch(size_t)> read) : keys_(keys), tables_(keys.size()) {
    if (std::none_of(keys.begin(), keys.end(), [](const Key& key) { return bool(key.rank); })) return;
    for (size_t number = 0; number < batch_count; ++number) {
      const Batch batch = read(number);
      for (size_t place = 0; place < keys.size(); ++place) {
        if (keys[place].rank) tables_[place].learn(batch[keys[place].column]);
      }
    }
    for (size_t place = 0; place < keys.size(); ++place) {
      if (keys[place].rank) on_backend_thread([&] { tables_[place].finish(keys[place].rank); });
    }
  }
  KeyReader(const Keys& keys, const RowSet& rows)
      : KeyReader(keys, rows.batch_count(), [&](size_t number) { return rows.batch(number); }) {}

  bool converts(size_t key, TypeId type) const {
    return keys_[key].rank || keys_[key].sortable || type == TypeId::Numeric || type == TypeId::DateTimeTz;
  }

  Column read(const Batch& batch, size_t key) const {
    const Column& values = batch[keys_[key].column];
    if (!converts(key, values.type)) return values;
    if (keys_[key].sortable) return keys_[key].sortable(values);
    if (keys_[key].rank) return tables_[key].ranks_of(values);
    return values.type == TypeId::Numeric ? sortable_decimals(values) : instants_of(values);
  }

  Batch read(const Batch& batch) const {
    Batch columns;
    for (size_t key = 0; key < keys_.size(); ++key) columns.push_back(read(batch, key));
    return columns;
  }

 private:
  const Keys& keys_;
  std::vector<RankTable> tables_;
};

// `flag_rows` gets the keys of neighbouring rows, and gives a byte for each row but the first.
Marks mark_neighbours(const RowSet& rows, const Keys& keys, FunctionRef<Vector<uint8_t>(const Batch&)> flag_rows) {
  Marks marks(rows.size());
  const KeyReader reader(keys, rows);
  std::vector<Batch> ends(rows.batch_count());
  parallel_for(rows.batch_count(), [&](size_t number) {
    const Batch columns = reader.read(rows.batch(number));
    marks.set(rows.start(number) + 1, flag_rows(columns));
    const Row first_and_last[] = {0, static_cast<Row>(row_count(columns) - 1)};
    ends[number] = take_detached(columns, first_and_last);
  });
  for (size_t number = 1; number < ends.size(); ++number) {
    checkpoint();
    const Batch seam[] = {slice(ends[number - 1], 1, 1), slice(ends[number], 0, 1)};
    marks.set(rows.start(number), flag_rows(concatenate(seam)));
  }
  return marks;
}

void mark_changes(const Column& column, uint8_t* changes) {
  with_width(width_of(column.type), [&]<class T>(T) {
    const T* values = column.data<T>();
    for (size_t row = 1, size = column.size; row < size; ++row) changes[row] |= values[row] != values[row - 1];
  });
  if (column.missing) mark_changes({TypeId::UInt8, column.size, column.missing}, changes);
}

}  // namespace

std::vector<std::string> names_of(std::span<const Field> fields) {
  std::vector<std::string> names;
  for (const Field& field : fields) names.push_back(field.attribute.name);
  return names;
}

Batch widened(Batch batch, std::span<const Field> fields) {
  batch.resize(fields.size());
  for (size_t column = 0; column < fields.size(); ++column) {
    if (batch[column] && fields[column].widen) batch[column] = fields[column].widen(batch[column]);
  }
  return batch;
}

Keys keys_of(const Fields& fields, std::span<const size_t> columns) {
  Keys keys;
  for (const size_t column : columns) keys.push_back({column, false, fields[column].rank, fields[column].sortable});
  return keys;
}

std::vector<SortKey> directions_of(const Keys& keys) {
  std::vector<SortKey> directions;
  for (const Key& key : keys) directions.push_back({directions.size(), key.descending});
  return directions;
}

Keys operator+(Keys first, const Keys& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void Marks::set(int64_t row) {
  std::atomic_ref(words_[row / 64]).fetch_or(uint64_t{1} << (row % 64), std::memory_order_relaxed);
}

void Marks::set(int64_t first, std::span<const uint8_t> flags) {
  for (int64_t row = first, end = first + std::ssize(flags); row < end;) {
    const int64_t word = row / 64;
    uint64_t bits = 0;
    for (; row < std::min(end, (word + 1) * 64); ++row) bits |= uint64_t{flags[row - first] != 0} << (row % 64);
    std::atomic_ref(words_[word]).fetch_or(bits, std::memory_order_relaxed);
  }
}

int64_t Marks::next(int64_t row) const {
  for (; row < size_; row = (row / 64 + 1) * 64) {
    if (const uint64_t bits = words_[row / 64] >> (row % 64)) return row + std::countr_zero(bits);
  }
  return size_;
}

int64_t Marks::count(int64_t first, int64_t end) const {
  int64_t count = 0;
  for (int64_t row = first; row < end; row = (row / 64 + 1) * 64) {
    const uint64_t bits = words_[row / 64] >> (row % 64);
    count += std::popcount(end - row < 64 ? bits & ((uint64_t{1} << (end - row)) - 1) : bits);
  }
  return count;
}

void for_each_batch(const RowSet& rows, FunctionRef<void(const Batch&, int64_t)> visit) {
  parallel_for(rows.batch_count(), [&](size_t number) { visit(rows.batch(number), rows.start(number)); });
}

Rows derive(const RowSet& rows, BatchChange change) {
  Rows changed = std::make_shared<RowSet>();
  for_each_batch(rows, [&](const Batch& batch, int64_t first) { changed->add(change(batch, first), first); });
  changed->close();
  return changed;
}

Rows transform(Rows rows, BatchChange change) {
  Rows changed = std::make_shared<RowSet>();
  parallel_for(rows->batch_count(), [&](size_t number) {
    Batch batch = rows->batch(number);
    rows->drop(number);
    changed->add(change(std::move(batch), rows->start(number)), number);
  });
  changed->close();
  return changed;
}

void read_rows(const RowSet& rows, int64_t first, int64_t end, FunctionRef<void(Batch, int64_t)> visit) {
  size_t number = 0;
  for (size_t step = std::bit_floor(rows.batch_count()); step > 0; step /= 2) {
    if (rows.start(number + step) <= first) number += step;
  }
  for (; first < end; first = rows.start(++number)) {
    checkpoint();
    visit(rows.batch(number, first - rows.start(number), std::min(end, rows.start(number + 1)) - first), first);
  }
}

Batch row_at(const RowSet& rows, int64_t number) {
  Batch row;
  read_rows(rows, number, number + 1, [&](Batch batch, int64_t) { row = std::move(batch); });
  return row;
}

Batch only_columns(const Batch& batch, std::span<const size_t> columns, size_t width) {
  Batch kept(width);
  for (const size_t column : columns) kept[column] = batch[column];
  return kept;
}

Batch without_repeats(const Batch& batch) {
  Vector<uint8_t> changes(row_count(batch));
  for (const Column& column : batch) {
    if (column) mark_changes(column, changes.data());
  }
  Vector<Row> kept{0};
  for (Row row = 1; row < changes.size(); ++row) {
    if (changes[row] != 0) kept.push_back(row);
  }
  return take_detached(batch, kept);
}

Rows sort_by(Rows rows, const Keys& keys, size_t width) {
  if (rows->size() == 0 || keys.empty()) return rows;
  const KeyReader reader(keys, *rows);
  const Batch first_row = row_at(*rows, 0);
  std::vector<SortKey> sort_keys;
  std::vector<size_t> converted;
  for (size_t key = 0; key < keys.size(); ++key) {
    const bool converts = reader.converts(key, first_row[keys[key].column].type);
    sort_keys.push_back({converts ? first_row.size() + converted.size() : keys[key].column, keys[key].descending});
    if (converts) converted.push_back(key);
  }
  rows->set_view([&](Batch batch) {
    for (const size_t key : converted) batch.push_back(reader.read(batch, key));
    return batch;
  });
  Rows sorted = std::make_shared<RowSet>();
  sort_rows(*rows, sort_keys, [&](int64_t start, Batch part) {
    part.resize(std::min(width, first_row.size()));
    sorted->add(std::move(part), start);
  });
  sorted->close();
  return sorted;
}

Batch comparable_keys(const Batch& batch, const Keys& keys) {
  return KeyReader(keys, 1, [&](size_t) { return batch; }).read(batch);
}

Vector<Row> order_by(const Batch& batch, const Keys& keys) {
  return sorted_order(comparable_keys(batch, keys), directions_of(keys));
}

Marks mark_runs(const RowSet& rows, const Keys& keys) {
  const std::vector<SortKey> directions = directions_of(keys);
  Marks marks = mark_neighbours(rows, keys, [&](const Batch& columns) {
    const Column shared = shared_keys(columns, directions);
    Vector<uint8_t> flags(shared.size - 1);
    for (size_t row = 1; row < shared.size; ++row) flags[row - 1] = shared.data<uint8_t>()[row] < keys.size();
    return flags;
  });
  if (rows.size() > 0) marks.set(0);
  return marks;
}

Marks mark_descents(const RowSet& rows, const Keys& keys) {
  const std::vector<SortKey> directions = directions_of(keys);
  return mark_neighbours(rows, keys, [&](const Batch& columns) {
    const Column shared = shared_keys(columns, directions);
    Vector<uint8_t> flags(shared.size - 1);
    for (size_t row = 1; row < shared.size; ++row) {
      const size_t key = shared.data<uint8_t>()[row];
      flags[row - 1] = key < keys.size() && compare(columns[key], row - 1, columns[key], row) > 0;
    }
    return flags;
  });
}

}  // namespace scidb::materializing
