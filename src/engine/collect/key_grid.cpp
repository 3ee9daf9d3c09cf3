#include "engine/collect/key_grid.h"

#include <algorithm>
#include <limits>

#include "array/simd.h"

namespace scidb {
namespace {

template <class Visit>
void with_integer_type(TypeId type, const Visit& visit) {
  with_storage_type(type, [&]<class T>(T zero) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, uint64_t>) visit(zero);
  });
}

template <class T>
std::pair<T, T> extremes_of(const T* values, const uint8_t* absent, size_t size) {
  T least = std::numeric_limits<T>::max(), greatest = std::numeric_limits<T>::min();
  for (size_t row = 0; row < size; ++row) {
    if (absent && absent[row]) continue;
    least = std::min(least, values[row]);
    greatest = std::max(greatest, values[row]);
  }
  return {least, greatest};
}

// Appends one axis to the places. Returns whether a value lay outside it.
template <class T>
SCIDB_SIMD bool add_axis(const T* values, size_t size, T low, T last, bool is_first, Row* __restrict places) {
  T outside = 0;
  const auto for_each_offset = [&](auto use) {
    for (size_t row = 0; row < size; ++row) {
      const T offset = values[row] - low, inside = offset < last ? offset : last;
      outside |= offset ^ inside;
      use(places[row], static_cast<Row>(inside));
    }
  };
  if (is_first) {
    for_each_offset([](Row& place, Row offset) { place = offset; });
  } else if (last == 0) {
    for_each_offset([](Row&, Row) {});
  } else {
    for_each_offset([length = static_cast<Row>(last) + 1](Row& place, Row offset) { place = place * length + offset; });
  }
  return outside != 0;
}

template <class T>
SCIDB_SIMD bool any_present_outside(const T* values, const uint8_t* absent, size_t size, T low, T last) {
  T outside = 0;
  for (size_t row = 0; row < size; ++row) outside |= (static_cast<T>(values[row] - low) > last) & (absent[row] == 0);
  return outside != 0;
}

template <class T>
SCIDB_WIDE_SIMD void find_on_axis(const T* values, size_t size, T low, Row length, Row* __restrict places) {
  for (size_t row = 0; row < size; ++row) {
    const auto offset = static_cast<std::make_unsigned_t<T>>(values[row] - low);
    places[row] = offset < length && places[row] != no_row ? places[row] * length + static_cast<Row>(offset) : no_row;
  }
}

}  // namespace

std::optional<KeyGrid> KeyGrid::around(std::span<const Column> keys) {
  KeyGrid grid;
  for (const Column& key : keys) {
    with_integer_type(key.type, [&]<class T>(T) {
      const auto [least, greatest] = extremes_of(key.data<T>(), key.missing_bytes(), key.size);
      if (least <= greatest) grid.axes_.push_back({key.type, least, greatest});
    });
  }
  return grid.axes_.size() == keys.size() ? std::optional(std::move(grid)) : std::nullopt;
}

Vector<Row> KeyGrid::find(std::span<const Column> keys) const {
  Vector<Row> places(keys.front().size);
  for (size_t key = 0; key < keys.size(); ++key) {
    with_integer_type(keys[key].type, [&]<class T>(T) {
      find_on_axis(keys[key].data<T>(), places.size(), static_cast<T>(axes_[key].low),
                   static_cast<Row>(axes_[key].length()), places.data());
    });
    if (keys[key].missing) redirect_rows(keys[key].missing_bytes(), no_row, places);
  }
  return places;
}

double KeyGrid::size() const {
  double places = axes_.empty() ? 0 : 1;
  for (const Axis& axis : axes_) places *= axis.length();
  return places;
}

KeyGrid KeyGrid::widened(std::span<const Column> keys, const uint8_t* absent) const {
  KeyGrid wider = *this;
  for (size_t key = 0; key < keys.size(); ++key) {
    with_integer_type(keys[key].type, [&]<class T>(T) {
      const auto [least, greatest] = extremes_of(keys[key].data<T>(), absent, keys[key].size);
      if (axes_.empty()) wider.axes_.push_back({keys[key].type, least, greatest});
      Axis& axis = wider.axes_[key];
      // The first keys are often a fair sample, which just misses both ends.
      const __int128 length = __int128{std::max<int64_t>(axis.high, greatest)} - std::min<int64_t>(axis.low, least);
      const __int128 room = length / (axes_.empty() ? 256 : 4);
      if (axes_.empty() || least < axis.low) {
        axis.low = static_cast<int64_t>(std::max<__int128>(least - room, std::numeric_limits<T>::min()));
      }
      if (axes_.empty() || greatest > axis.high) {
        axis.high = static_cast<int64_t>(std::min<__int128>(greatest + room, std::numeric_limits<T>::max()));
      }
    });
  }
  return wider;
}

std::optional<Column> KeyGrid::places_of(std::span<const Column> keys, const uint8_t* absent) const {
  if (axes_.empty()) return std::nullopt;
  const size_t size = keys.front().size;
  Column places = Column::allocate(TypeId::UInt32, size);
  bool outside = false;
  for (size_t key = 0; key < keys.size() && !outside; ++key) {
    with_width(width_of(keys[key].type), [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        const auto low = static_cast<T>(axes_[key].low), last = static_cast<T>(axes_[key].high - axes_[key].low);
        const T* values = keys[key].data<T>();
        outside = add_axis(values, size, low, last, key == 0, places.data<Row>()) &&
                  (!absent || any_present_outside(values, absent, size, low, last));
      }
    });
  }
  return outside ? std::nullopt : std::optional(std::move(places));
}

Batch KeyGrid::keys_at(std::span<const Row> places) const {
  Batch keys(axes_.size());
  Row stride = 1;
  for (size_t key = axes_.size(); key-- > 0;) {
    const Axis& axis = axes_[key];
    const auto length = static_cast<Row>(axis.length());
    keys[key] = Column::allocate(axis.type, places.size());
    with_width(width_of(axis.type), [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        T* out = keys[key].data<T>();
        if (length == 1) return void(std::fill_n(out, places.size(), axis.low));
        if (axes_.size() == 1)
          return void(
              std::ranges::transform(places, out, [low = axis.low](Row place) { return static_cast<T>(low + place); }));
        // The places rise, so a division is needed only where they leap.
        Row offset = 0, start = 0;
        for (const Row place : places) {
          if (const Row past = place - start; past >= stride) {
            const Row steps = stride == 1 ? past : past / stride;
            start += steps * stride;
            if ((offset += steps) >= length) offset %= length;
          }
          *out++ = static_cast<T>(axis.low + offset);
        }
      }
    });
    stride *= length;
  }
  return keys;
}

}  // namespace scidb
