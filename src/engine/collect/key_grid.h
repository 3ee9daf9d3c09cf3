#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/collect/batch_store.h"

namespace scidb {

// Numbers keys that are integers in narrow ranges by their places in a grid, which takes no hashing.
class KeyGrid {
 public:
  static bool takes(TypeId type) { return !is_bytes(type) && !is_floating(type) && type != TypeId::UInt64; }

  // The least that holds these keys' values. Nothing unless it takes each key, and each has a value.
  static std::optional<KeyGrid> around(std::span<const Column> keys);
  // The least and the greatest value on one axis.
  std::pair<int64_t, int64_t> ends_of(size_t key) const { return {axes_[key].low, axes_[key].high}; }

  // The count of places, which can be vast.
  double size() const;
  // no_row for a row that lies outside, or has a missing value.
  Vector<Row> find(std::span<const Column> keys) const;

  // For the next two, no value is missing.
  // A grid that also holds these keys, and has room for more on the sides where it had to grow. `absent` marks rows
  // that do not count, and may be null; at least one must count.
  KeyGrid widened(std::span<const Column> keys, const uint8_t* absent) const;
  // Nothing if a row that counts lies outside. The others get any place.
  std::optional<Column> places_of(std::span<const Column> keys, const uint8_t* absent) const;
  // The places must rise.
  Batch keys_at(std::span<const Row> places) const;

 private:
  struct Axis {
    double length() const { return static_cast<double>(__int128{high} - low + 1); }

    TypeId type;
    int64_t low, high;
  };

  std::vector<Axis> axes_;
};

}  // namespace scidb
