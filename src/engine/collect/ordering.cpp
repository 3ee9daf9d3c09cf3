#include "engine/collect/ordering.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "array/read_ahead.h"
#include "array/simd.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

constexpr uint64_t top_bit = uint64_t{1} << 63;
constexpr uint64_t nan_code = 1;
constexpr size_t bytes_per_word = 7;
constexpr size_t shortest_radix_sort = 24;
constexpr int most_digit_bits = 11;

// The bits of a floating-point type, with or without a sign.
template <class T>
using SignedBits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
template <class T>
using Bits = std::make_unsigned_t<SignedBits<T>>;
template <class T>
constexpr Bits<T> sign_bit = Bits<T>{1} << (8 * sizeof(T) - 1);

// All ones if the first bit is set, and else only that.
template <class T>
Bits<T> flips_for(Bits<T> bits) {
  return static_cast<Bits<T>>(static_cast<SignedBits<T>>(bits) >> (8 * sizeof(T) - 1)) | sign_bit<T>;
}

template <class T>
uint64_t code_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<Bits<T>>(value + T{0});  // turns -0 into 0
    return std::isnan(value) ? Bits<T>{nan_code} : bits ^ flips_for<T>(bits);
  } else {
    return std::is_signed_v<T> ? static_cast<uint64_t>(value) ^ top_bit : static_cast<uint64_t>(value);
  }
}

template <class T>
T value_of(uint64_t code) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = static_cast<Bits<T>>(code);
    return std::bit_cast<T>(bits ^ flips_for<T>(~bits));
  } else {
    return static_cast<T>(std::is_signed_v<T> ? code ^ top_bit : code);
  }
}

// Returns whether each value can be had back from its code.
template <class T>
SCIDB_WIDE_SIMD bool encode(const T* values, size_t size, uint64_t flip, uint64_t* codes) {
  uint64_t lost = 0;
  for (size_t row = 0; row < size; ++row) {
    const T value = values[row];
    if constexpr (std::is_floating_point_v<T>) {
      lost |= static_cast<uint64_t>(std::isnan(value)) | (std::bit_cast<Bits<T>>(value) == sign_bit<T>);
    }
    codes[row] = code_of(value) ^ flip;
  }
  return lost == 0;
}

template <class T>
SCIDB_WIDE_SIMD void decode(const uint64_t* codes, size_t size, uint64_t flip, T* values) {
  for (size_t row = 0; row < size; ++row) values[row] = value_of<T>(codes[row] ^ flip);
}

// A bit for each of up to 64 values.
template <class T>
SCIDB_WIDE_SIMD uint64_t mark_between(const T* values, size_t size, uint64_t low, uint64_t width,
                                      BetweenCounts& found) {
  uint64_t inside = 0, below = 0, nans = 0;
  for (uint64_t bit = 0; bit < size; ++bit) {
    const uint64_t code = code_of(values[bit]);
    inside |= static_cast<uint64_t>(code - low <= width) << bit;
    below += code < low;
    nans += std::is_floating_point_v<T> && code == nan_code;
  }
  found.below += below;
  found.nans += nans;
  return inside;
}

bool sorts_bytewise(TypeId type) { return type == TypeId::String || type == TypeId::Binary || type == TypeId::Uuid; }

// Seven bytes from `depth` on, and then how many there are, or 8 if more follow.
uint64_t text_word(std::string_view text, size_t depth) {
  const size_t rest = text.size() > depth ? text.size() - depth : 0;
  if (rest > bytes_per_word) {
    uint64_t bytes;
    std::memcpy(&bytes, text.data() + depth, sizeof bytes);
    if constexpr (std::endian::native == std::endian::little) bytes = __builtin_bswap64(bytes);
    return (bytes & ~uint64_t{0xff}) | (bytes_per_word + 1);
  }
  uint64_t word = rest;
  for (size_t place = 0; place < rest; ++place)
    word |= uint64_t{static_cast<uint8_t>(text[depth + place])} << (56 - 8 * place);
  return word;
}

void insertion_sort(uint64_t* words, size_t size) {
  for (size_t next = 1; next < size; ++next) {
    const uint64_t word = words[next];
    size_t place = next;
    for (; place > 0 && words[place - 1] > word; --place) words[place] = words[place - 1];
    words[place] = word;
  }
}

SCIDB_WIDE_SIMD std::pair<uint64_t, uint64_t> extremes(const uint64_t* words, size_t size) {
  uint64_t least = UINT64_MAX, greatest = 0;
  for (size_t place = 0; place < size; ++place) {
    least = std::min(least, words[place]);
    greatest = std::max(greatest, words[place]);
  }
  return {least, greatest};
}

// For words that have few possible values.
void count_and_repeat(uint64_t* words, size_t size, uint64_t least, size_t values) {
  Vector<Row> counts(values);
  for (const uint64_t word : std::span(words, size)) ++counts[word - least];
  // Writing a fixed number of each, and letting the next overwrite the surplus, spares a branch on the count.
  constexpr size_t at_once = 8;
  for (size_t value = 0, place = 0; value < values; place += counts[value++]) {
    if (counts[value] <= at_once && place + at_once <= size) {
      std::fill_n(words + place, at_once, least + value);
    } else {
      std::fill_n(words + place, counts[value], least + value);
    }
  }
}

void sort_two_digits(uint64_t* words, size_t size, uint64_t least, int shift, int digit_bits) {
  const size_t digits = size_t{1} << digit_bits, mask = digits - 1;
  Vector<Row> starts(2 * digits);
  Row *low = starts.data(), *high = low + digits;
#pragma GCC unroll 4
  for (size_t place = 0; place < size; ++place) {
    const uint64_t top = (words[place] - least) >> shift;
    ++low[top & mask];
    ++high[top >> digit_bits];
  }
  std::exclusive_scan(low, low + digits, low, Row{0});
  std::exclusive_scan(high, high + digits, high, Row{0});
  const Buffer buffer = Buffer::allocate(size, sizeof(uint64_t));
  auto* spare = buffer.as<uint64_t>();
#pragma GCC unroll 4
  for (const uint64_t word : std::span(words, size)) spare[low[(word - least) >> shift & mask]++] = word;
#pragma GCC unroll 4
  for (const uint64_t word : std::span(spare, size)) words[high[(word - least) >> (shift + digit_bits)]++] = word;
}

// Sorts by one 64-bit word of the keys at a time, and then sorts each run of ties by the next. The word is packed with
// the row's place, so that only plain integers are sorted.
class WordSorter {
 public:
  WordSorter(const Batch& batch, std::span<const SortKey> keys)
      : order_(row_count(batch)),
        words_(Buffer::allocate(order_.size(), sizeof(uint64_t))),
        before_(Buffer::allocate(order_.size(), sizeof(Row))) {
    std::iota(order_.begin(), order_.end(), 0);
    for (const SortKey& key : keys) {
      const Column& column = batch[key.column];
      const uint64_t flip = key.descending ? ~uint64_t{0} : 0;
      if (column.has_missing()) levels_.push_back({Kind::Presence, &column, flip});
      const Kind text = sorts_bytewise(column.type) ? Kind::Text : Kind::Compared;
      levels_.push_back({is_bytes(column.type) ? text : Kind::Number, &column, flip});
    }
  }

  Vector<Row> sort() && {
    push({0, order_.size(), 0, 0});
    while (!pending_.empty()) {
      checkpoint();
      const Ties ties = pending_.back();
      pending_.pop_back();
      if (levels_[ties.level].kind == Kind::Compared) {
        sort_by_comparing(ties);
      } else {
        sort_by_word(ties);
      }
    }
    return std::move(order_);
  }

 private:
  enum class Kind { Presence, Number, Text, Compared };
  struct Level {
    Kind kind;
    const Column* column;
    uint64_t flip;
    Column codes = {};
  };
  // Rows that are equal on the earlier levels, and on this level's text before `depth`.
  struct Ties {
    size_t first, count, level, depth;
  };

  void push(const Ties& ties) {
    if (ties.count > 1 && ties.level < levels_.size()) pending_.push_back(ties);
  }

  void load_words(const Ties& ties, uint64_t* words) {
    Level& level = levels_[ties.level];
    const Column& column = *level.column;
    const Row* rows = order_.data() + ties.first;
    if (level.kind == Kind::Number) {
      if (!level.codes) level.codes = order_codes(column, level.flip != 0);
      const auto* codes = level.codes.data<uint64_t>();
      for (size_t place = 0; place < ties.count; ++place) words[place] = codes[rows[place]];
    } else if (level.kind == Kind::Presence) {
      for (size_t place = 0; place < ties.count; ++place)
        words[place] = uint64_t{!column.is_missing(rows[place])} ^ level.flip;
    } else {
      const auto* texts = column.data<std::string_view>();
      for (size_t place = 0; place < ties.count; ++place) {
        words[place] = (column.is_missing(rows[place]) ? 0 : text_word(texts[rows[place]], ties.depth)) ^ level.flip;
      }
    }
  }

  // What is left to sort of rows that share a whole word.
  Ties after_word(Ties ties) const {
    const Level& level = levels_[ties.level];
    const Row row = order_[ties.first];
    const bool text_goes_on = level.kind == Kind::Text && !level.column->is_missing(row) &&
                              level.column->data<std::string_view>()[row].size() > ties.depth + bytes_per_word;
    if (text_goes_on) return {ties.first, ties.count, ties.level, ties.depth + bytes_per_word};
    return {ties.first, ties.count, ties.level + 1, 0};
  }

  void sort_by_word(const Ties& ties) {
    auto* words = words_.as<uint64_t>();
    load_words(ties, words);
    const auto [least, greatest] = extremes(words, ties.count);
    if (least == greatest) return push(after_word(ties));

    const int place_bits = std::bit_width(ties.count - 1);
    const int dropped_bits = std::max(0, static_cast<int>(std::bit_width(greatest - least)) + place_bits - 64);
    for (size_t place = 0; place < ties.count; ++place)
      words[place] = (words[place] - least) >> dropped_bits << place_bits | place;
    sort_words(words, ties.count);

    Row *rows = order_.data() + ties.first, *before = before_.as<Row>();
    std::copy_n(rows, ties.count, before);
    const uint64_t place_mask = (uint64_t{1} << place_bits) - 1;
    for (size_t place = 0; place < ties.count; ++place) rows[place] = before[words[place] & place_mask];
    for (size_t first = 0, end = 1; first < ties.count; first = end++) {
      while (end < ties.count && (words[end] ^ words[first]) <= place_mask) ++end;
      if (end - first == 1) continue;
      const Ties run{ties.first + first, end - first, ties.level, ties.depth};
      push(dropped_bits > 0 ? run : after_word(run));
    }
  }

  void sort_by_comparing(const Ties& ties) {
    const Level& level = levels_[ties.level];
    const auto before = [&](Row a, Row b) {
      checkpoint();
      const int order = compare(*level.column, a, *level.column, b);
      return level.flip != 0 ? order > 0 : order < 0;
    };
    Row* rows = order_.data() + ties.first;
    if (level.column->is_missing(rows[0])) return push(after_word(ties));
    std::stable_sort(rows, rows + ties.count, before);
    for (size_t first = 0, end = 1; first < ties.count; first = end++) {
      while (end < ties.count && !before(rows[first], rows[end])) ++end;
      push({ties.first + first, end - first, ties.level + 1, 0});
    }
  }

  Vector<Row> order_;
  Buffer words_, before_;
  std::vector<Level> levels_;
  Vector<Ties> pending_;
};

// Sorts numbers that nothing else has to follow. Gives a place holder if equal ones could be told apart.
Column sort_numbers(const Column& column, bool descending) {
  if (is_bytes(column.type) || column.has_missing()) return {};
  const uint64_t flip = descending ? ~uint64_t{0} : 0;
  return with_storage_type(column.type, [&]<class T>(T) -> Column {
    if constexpr (std::is_arithmetic_v<T>) {
      const Buffer codes = Buffer::allocate(column.size, sizeof(uint64_t));
      if (!encode(column.data<T>(), column.size, flip, codes.as<uint64_t>())) return {};
      sort_words(codes.as<uint64_t>(), column.size);
      Column sorted = Column::allocate(column.type, column.size);
      decode(codes.as<uint64_t>(), column.size, flip, sorted.data<T>());
      return sorted;
    }
    return {};
  });
}

}  // namespace

// A radix sort of a few more leading bits than it takes to tell evenly spread words apart. The rare runs that are
// still out of order are then sorted the same way.
void sort_words(uint64_t* words, size_t size) {
  if (size <= shortest_radix_sort) return insertion_sort(words, size);
  if (std::is_sorted(words, words + size)) return;
  const auto [least, greatest] = extremes(words, size);
  if (greatest - least < size) return count_and_repeat(words, size, least, greatest - least + 1);
  const int bits = std::bit_width(greatest - least);
  const int digit_bits = std::min({(bits + 1) / 2, static_cast<int>(std::bit_width(size)) / 2 + 3, most_digit_bits});
  const int shift = std::max(0, bits - 2 * digit_bits);
  sort_two_digits(words, size, least, shift, digit_bits);

  for (size_t place = 1; shift > 0 && place < size; ++place) {
    if (words[place - 1] <= words[place]) continue;
    const auto in_run = [&, least = least, top = (words[place] - least) >> shift](uint64_t word) {
      return (word - least) >> shift == top;
    };
    size_t first = place - 1;
    while (first > 0 && in_run(words[first - 1])) --first;
    while (place + 1 < size && in_run(words[place + 1])) ++place;
    sort_words(words + first, place + 1 - first);
  }
}

Column order_codes(const Column& column, bool descending) {
  const uint64_t flip = descending ? ~uint64_t{0} : 0;
  Column result = Column::allocate(TypeId::UInt64, column.size);
  auto* codes = result.data<uint64_t>();
  with_storage_type(column.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      encode(column.data<T>(), column.size, flip, codes);
    } else if (sorts_bytewise(column.type)) {
      for (size_t row = 0; row < column.size; ++row) codes[row] = text_word(column.data<T>()[row], 0) ^ flip;
    } else {
      std::fill_n(codes, column.size, flip);
    }
  });
  if (const uint8_t* missing = column.missing_bytes()) {
    for (size_t row = 0; row < column.size; ++row) codes[row] = missing[row] != 0 ? flip : codes[row];
  }
  return result;
}

BetweenCounts rows_between(const Column& column, uint64_t low, uint64_t width, Row* rows) {
  const Column numbers = is_floating(column.type) ? column : order_codes(column);
  BetweenCounts found;
  const auto search = [&]<class T>(const T* values) {
    for (size_t first = 0; first < numbers.size; first += 64) {
      read_ahead(values + first, page_bytes, 64 * sizeof(T));
      uint64_t inside = mark_between(values + first, std::min<size_t>(64, numbers.size - first), low, width, found);
      for (; inside != 0; inside &= inside - 1) rows[found.inside++] = first + std::countr_zero(inside);
    }
  };
  if (numbers.type == TypeId::Double) search(numbers.data<double>());
  if (numbers.type == TypeId::Float) search(numbers.data<float>());
  if (numbers.type == TypeId::UInt64) search(numbers.data<uint64_t>());
  return found;
}

Vector<Row> sorted_order(const Batch& batch, std::span<const SortKey> keys) { return WordSorter(batch, keys).sort(); }

Batch sort_batch(Batch batch, std::span<const SortKey> keys) {
  const auto columns = std::count_if(batch.begin(), batch.end(), [](const Column& column) { return bool(column); });
  if (columns == 1 && !keys.empty()) {
    Column& only = batch[keys[0].column];
    if (Column sorted = sort_numbers(only, keys[0].descending)) {
      only = std::move(sorted);
      return batch;
    }
  }
  const Vector<Row> order = sorted_order(batch, keys);
  for (Column& column : batch) column = take(column, order);
  return batch;
}

Column shared_keys(const Batch& batch, std::span<const SortKey> keys) {
  const size_t size = row_count(batch);
  Column result{TypeId::UInt8, size, Buffer::filled(size, 0)};
  auto* shared = result.data<uint8_t>();
  for (size_t level = 0; level < keys.size(); ++level) {
    const Column& column = batch[keys[level].column];
    if (is_bytes(column.type) || column.missing) {
      for (size_t row = 1; row < size; ++row) {
        if (shared[row] != level) continue;
        shared[row] +=
            (column.is_missing(row - 1) && column.is_missing(row)) || compare(column, row - 1, column, row) == 0;
      }
    } else {
      const Column coded = order_codes(column);
      const auto* codes = coded.data<uint64_t>();
      for (size_t row = 1; row < size; ++row) shared[row] += (shared[row] == level) & (codes[row] == codes[row - 1]);
    }
  }
  return result;
}

}  // namespace scidb
