#include "engine/collect/key_table.h"

#include "array/calendar.h"
#include "array/coded.h"
#include "array/hash.h"
#include "array/tile_ops.h"
#include "engine/collect/ordering.h"

namespace scidb {
namespace {

Vector<uint64_t> hashes_of(std::span<const Column> keys) {
  Vector<uint64_t> hashes(keys[0].size);
  for (const Column& key : keys) {
    if (is_bytes(key.type)) {
      for (size_t row = 0; row < key.size; ++row) {
        const std::string_view text =
            key.is_missing(row) ? "" : identity_of(key.type, key.data<std::string_view>()[row]);
        hashes[row] = scramble(hashes[row] + hash_text(text));
      }
    } else {
      const Column codes = order_codes(key);
      for (size_t row = 0; row < key.size; ++row) hashes[row] = scramble(hashes[row] + codes.data<uint64_t>()[row]);
    }
  }
  return hashes;
}

}  // namespace

std::string_view identity_of(TypeId type, std::string_view text) {
  if (type == TypeId::DateTimeTz) return text.substr(0, sizeof ZonedTime::utc);
  if (type != TypeId::Numeric || text.find('.') == std::string_view::npos) return text;
  text = text.substr(0, text.find_last_not_of('0') + 1);
  return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

struct KeyTable::Probe {
  explicit Probe(std::span<const Column> keys) : hashes(hashes_of(keys)) {
    for (const Column& key : keys) {
      missing = either(missing, key.missing, key.size);
      (is_bytes(key.type) ? texts : codes).push_back(is_bytes(key.type) ? key : order_codes(key));
    }
  }

  bool is_missing(size_t row) const { return missing && missing.as<uint8_t>()[row] != 0; }
  std::string_view text(size_t key, size_t row) const {
    return identity_of(texts[key].type, texts[key].data<std::string_view>()[row]);
  }

  Vector<uint64_t> hashes;
  Buffer missing;
  Batch codes, texts;
};

// Where the row's key is, or would go.
inline size_t KeyTable::slot_of(const Probe& probe, size_t row) const {
  constexpr size_t rows_ahead = 8;
  const size_t mask = slots_.size() - 1, code_count = probe.codes.size(), text_count = probe.texts.size();
  if (row + rows_ahead < probe.hashes.size()) __builtin_prefetch(&slots_[probe.hashes[row + rows_ahead] & mask]);
  const auto hash = static_cast<uint32_t>(probe.hashes[row]);
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const Slot slot = slots_[place];
    if (slot.number == no_row) return place;
    bool same = slot.hash == hash;
    for (size_t key = 0; same && key < code_count; ++key) {
      same = codes_[slot.number * code_count + key] == probe.codes[key].data<uint64_t>()[row];
    }
    for (size_t key = 0; same && key < text_count; ++key)
      same = texts_[slot.number * text_count + key] == probe.text(key, row);
    if (same) return place;
  }
}

void KeyTable::grow() {
  const Vector<Slot> old = std::exchange(slots_, Vector<Slot>(slots_.size() * 2));
  const size_t mask = slots_.size() - 1;
  for (const Slot slot : old) {
    if (slot.number == no_row) continue;
    size_t place = slot.hash & mask;
    while (slots_[place].number != no_row) place = (place + 1) & mask;
    slots_[place] = slot;
  }
}

Vector<Row> KeyTable::insert(std::span<const Column> keys, Vector<Row>* firsts) {
  const Probe probe(keys);
  Vector<Row> numbers(probe.hashes.size(), no_row);
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (probe.is_missing(row)) continue;
    Slot& slot = slots_[slot_of(probe, row)];
    numbers[row] = slot.number;
    if (slot.number != no_row) continue;
    numbers[row] = size_++;
    slot = {static_cast<uint32_t>(probe.hashes[row]), numbers[row]};
    for (const Column& codes : probe.codes) codes_.push_back(codes.data<uint64_t>()[row]);
    for (size_t key = 0; key < probe.texts.size(); ++key) texts_.push_back(arena_.copy(probe.text(key, row)));
    if (firsts != nullptr) firsts->push_back(row);
    if (size_ * 2 > slots_.size()) grow();
  }
  checkpoint();
  return numbers;
}

Vector<Row> KeyTable::find(std::span<const Column> keys) const {
  const Probe probe(keys);
  Vector<Row> numbers(probe.hashes.size(), no_row);
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (!probe.is_missing(row)) numbers[row] = slots_[slot_of(probe, row)].number;
  }
  return numbers;
}

Buckets hash_buckets(RowSet& rows, std::span<const size_t> keys, size_t count) {
  const auto classify = [&](const Batch& batch, int64_t, Row* buckets) {
    // A KeyTable uses the low half of a hash.
    for (uint64_t hash : hashes_of(pick_columns(batch, keys))) *buckets++ = (hash >> 32) * count >> 32;
  };
  return {rows, count, classify};
}

}  // namespace scidb
