#include "engine/collect/key_table.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "array/calendar.h"
#include "array/coded.h"
#include "array/hash.h"
#include "array/tile_ops.h"
#include "engine/collect/ordering.h"

namespace scidb {
namespace {

constexpr size_t rows_at_once = 64, rows_ahead = 96;
// Fewer words of keys stay in the caches.
constexpr size_t least_prefetched = 1 << 18;

// A text takes three words of a key. A short one lies in them, with its size in the last byte, which spares a miss of
// the cache. For a longer one they hold a view.
constexpr size_t text_words = 3, longest_within = text_words * sizeof(uint64_t) - 1;

void put_text(std::string_view text, TextArena& arena, uint64_t* words) {
  char* const bytes = reinterpret_cast<char*>(words);
  bytes[longest_within] = static_cast<char>(std::min(text.size(), longest_within + 1));
  if (text.size() <= longest_within) {
    std::ranges::copy(text, bytes);
  } else {
    std::construct_at(reinterpret_cast<std::string_view*>(words), arena.copy(text));
  }
}

std::string_view text_in(const uint64_t* words) {
  const char* const bytes = reinterpret_cast<const char*>(words);
  const size_t size = static_cast<uint8_t>(bytes[longest_within]);
  return size <= longest_within ? std::string_view(bytes, size) : *reinterpret_cast<const std::string_view*>(words);
}

// For a short text, memcmp reads a whole vector, and waits for a cache line that nobody asked for.
bool is_same_text(std::string_view left, std::string_view right) {
  constexpr size_t word = sizeof(uint64_t);
  const size_t size = left.size();
  if (size != right.size() || size < word || size > 4 * word) return left == right;
  const auto differs = [&](size_t at) { return std::memcmp(&left[at], &right[at], word) != 0; };
  for (size_t at = 0; at + word < size; at += word) {
    if (differs(at)) return false;
  }
  return !differs(size - word);
}

std::string_view identity_at(const Column& key, size_t row) {
  const std::string_view text = key.data<std::string_view>()[row];
  return key.type == TypeId::String ? text : identity_of(key.type, text);
}

Vector<uint64_t> hashes_of(std::span<const Column> keys) {
  Vector<uint64_t> hashes(keys[0].size);
  for (const Column& key : keys) {
    if (is_bytes(key.type)) {
      for (size_t row = 0; row < key.size; ++row) {
        // Rows that have been shuffled point all over their text.
        __builtin_prefetch(key.data<std::string_view>()[std::min(row + 32, key.size - 1)].data());
        hashes[row] = scramble(hashes[row] + hash_text(key.is_missing(row) ? "" : identity_at(key, row)));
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
    key_words = codes.size() + texts.size() * text_words;
  }

  bool is_missing(size_t row) const { return missing && missing.as<uint8_t>()[row] != 0; }
  std::string_view text(size_t key, size_t row) const { return identity_at(texts[key], row); }

  // A slot leads to a key, and that to a long text. Each step is taken for many rows, so that their misses overlap.
  // GCC drops a call of a function that only prefetches.
  [[gnu::always_inline]] void prefetch(const KeyTable& table, size_t first) const {
    const size_t count = std::min(rows_at_once, hashes.size() - first), mask = table.slots_.size() - 1;
    const uint64_t* likely[rows_at_once];
    size_t found = 0;
    for (const uint64_t hash : std::span(&hashes[first], count)) {
      const size_t home = hash & mask;
      const Slot slot = table.slots_[(home + (table.slots_[home].hash != static_cast<uint32_t>(hash))) & mask];
      const bool is_likely = (slot.hash == static_cast<uint32_t>(hash)) & (slot.number != no_row);
      likely[found] = table.words_.data() + size_t{slot.number} * is_likely * key_words;
      __builtin_prefetch(likely[found]);
      __builtin_prefetch(likely[found] + key_words - 1);
      found += is_likely;
    }
    for (size_t key = 0; key < texts.size(); ++key) {
      const auto is_long = [](std::string_view text) { return text.size() > longest_within; };
      if (std::ranges::none_of(std::span(texts[key].data<std::string_view>() + first, count), is_long)) continue;
      for (const uint64_t* start : std::span(likely, found)) {
        const std::string_view text = text_in(start + codes.size() + key * text_words);
        __builtin_prefetch(text.data());
        __builtin_prefetch(text.data() + text.size());
      }
    }
  }

  Vector<uint64_t> hashes;
  Buffer missing;
  Batch codes, texts;
  size_t key_words = 0;
};

// Where the row's key is, or would go.
[[gnu::always_inline]] inline size_t KeyTable::slot_of(const Probe& probe, size_t row) const {
  const size_t mask = slots_.size() - 1, code_count = probe.codes.size(), text_count = probe.texts.size();
  if (row + rows_ahead < probe.hashes.size()) __builtin_prefetch(&slots_[probe.hashes[row + rows_ahead] & mask]);
  const auto hash = static_cast<uint32_t>(probe.hashes[row]);
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const Slot slot = slots_[place];
    if (slot.number == no_row) return place;
    bool same = slot.hash == hash;
    const uint64_t* const words = &words_[slot.number * probe.key_words];
    for (size_t key = 0; same && key < code_count; ++key) same = words[key] == probe.codes[key].data<uint64_t>()[row];
    for (size_t key = 0; same && key < text_count; ++key)
      same = is_same_text(text_in(words + code_count + key * text_words), probe.text(key, row));
    if (same) return place;
  }
}

void KeyTable::grow() {
  Vector<Slot> old = std::exchange(slots_, Vector<Slot>(slots_.size() * 2));
  const size_t mask = slots_.size() - 1;
  // Half are empty, which no branch can predict.
  size_t used = 0;
  for (const Slot slot : old) {
    old[used] = slot;
    used += slot.number != no_row;
  }
  for (const Slot slot : std::span(old).first(used)) {
    size_t place = slot.hash & mask;
    while (slots_[place].number != no_row) place = (place + 1) & mask;
    slots_[place] = slot;
  }
}

Vector<Row> KeyTable::insert(std::span<const Column> keys, Vector<Row>* firsts) {
  const Probe probe(keys);
  Vector<Row> numbers(probe.hashes.size(), no_row);
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (row % rows_at_once == 0 && words_.size() >= least_prefetched) probe.prefetch(*this, row);
    if (probe.is_missing(row)) continue;
    Slot& slot = slots_[slot_of(probe, row)];
    numbers[row] = slot.number;
    if (slot.number != no_row) continue;
    numbers[row] = size_++;
    slot = {static_cast<uint32_t>(probe.hashes[row]), numbers[row]};
    for (const Column& codes : probe.codes) words_.push_back(codes.data<uint64_t>()[row]);
    for (size_t key = 0; key < probe.texts.size(); ++key) {
      for (size_t word = 0; word < text_words; ++word) words_.push_back(0);
      put_text(probe.text(key, row), arena_, &words_[words_.size() - text_words]);
    }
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
    if (row % rows_at_once == 0 && words_.size() >= least_prefetched) probe.prefetch(*this, row);
    if (!probe.is_missing(row)) numbers[row] = slots_[slot_of(probe, row)].number;
  }
  return numbers;
}

Buckets hash_buckets(RowSet& rows, std::span<const size_t> keys, size_t count) {
  const auto classify = [&](const Batch& batch, int64_t, Row* buckets) {
    // A KeyTable uses the low half of a hash.
    for (uint64_t hash : hashes_of(pick_columns(batch, keys))) *buckets++ = (hash >> 32) * count >> 32;
  };
  return {rows, keys, count, classify};
}

}  // namespace scidb
