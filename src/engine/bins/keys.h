// Numbers and times as 64-bit keys that order as they do, so that one set of kernels can put any of them in bins.
// Unlike an order code, a key gives its value back, and a key with many low zero bits stands for a round number.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>

#include "array/function_ref.h"
#include "array/tile.h"

namespace scidb {

using Key = int64_t;
// Where keys are real, every NaN has this one.
inline constexpr Key nan_key = INT64_MAX;
inline constexpr Key infinity_key = Key{0x7ff} << 52;

// The keys of these types are those of doubles. A decimal has its nearest double's.
constexpr bool has_real_keys(TypeId type) { return is_floating(type) || type == TypeId::Numeric; }
constexpr bool has_keys(TypeId type) {
  return !is_bytes(type) || type == TypeId::Numeric || type == TypeId::DateTimeTz;
}

constexpr Key key_of_real(double real) {
  const auto bits = std::bit_cast<int64_t>(real);
  const Key magnitude = bits & INT64_MAX, sign = bits >> 63;
  return magnitude > infinity_key ? nan_key : (magnitude ^ sign) - sign;
}
constexpr double real_of_key(Key key) {
  const Key sign = key >> 63;
  return std::bit_cast<double>(((key ^ sign) - sign) | (key & INT64_MIN));
}

// The value must be present.
Key key_of(const Value& value);
// The value of the type that is nearest to the key.
Value value_of_key(Key key, TypeId type);

// Rows of a tile that are worked on together. With their keys and bins they stay in the L1 cache.
struct RowBlock {
  static constexpr size_t capacity = 512;
  size_t operator[](size_t place) const { return listed ? listed[place] : first + place; }

  size_t size;
  size_t first = 0;
  const Row* listed = nullptr;  // if null, the rows follow `first`
};

// Visits the rows that `skipped`, which may be null, does not mark.
void for_each_row_block(size_t rows, const uint8_t* skipped, FunctionRef<void(const RowBlock&)> visit);
// Visits the cells that have a value in the column.
void for_each_row_block(const Tile& tile, const Column& column, FunctionRef<void(const RowBlock&)> visit);
void read_keys(const Column& column, const RowBlock& rows, Key* keys);

// Finds values among rising cuts. A value's bin is the count of cuts that are not above it.
class Bins {
 public:
  // The cuts are keys, as int64, if the type has keys, and else values of the type. They may repeat.
  Bins(TypeId type, Column cuts);
  Bins(TypeId type, std::span<const Key> cuts);

  TypeId type() const { return type_; }
  const Column& cuts() const { return cuts_; }
  size_t size() const { return cuts_.size + 1; }
  void place(const Column& column, const RowBlock& rows, uint32_t* bins) const;
  // For at most a block of keys.
  void place(std::span<const Key> keys, uint32_t* bins) const;
  uint32_t place(const Value& value) const;

  // Never falls as keys rise, so a key's slot tells which few cuts it may lie among.
  struct Ruler {
    Key low = 0, high = 0;
    int shift = 0;
    double scale = 0;  // if set, slots are even among the real numbers, and not among the keys
    uint32_t slots = 1;
  };

  // Where cuts are evenly spaced, a number's bin is the high bits of `number * scale + offset`, unless the low bits are
  // below `margin`. Then it is too near a cut to tell.
  struct Grid {
    double scale, offset, least, greatest;
    double past_greatest;  // where a NaN lies
    int shift;
    uint32_t margin;
  };

 private:
  size_t lay_out(const Ruler& ruler);
  std::optional<Grid> find_grid() const;
  bool place_on_grid(const Column& column, const RowBlock& rows, uint32_t* bins) const;

  TypeId type_;
  Column cuts_;
  std::optional<Grid> grid_;
  Ruler ruler_;
  Vector<uint32_t> cuts_before_;  // for each slot
  Vector<Key> last_keys_;         // of each bin; padded, so that a search needs no test for the end
  uint32_t first_step_ = 0;
};

}  // namespace scidb
