#include "engine/bins/keys.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "array/calendar.h"
#include "array/read_ahead.h"
#include "array/simd.h"
#include "array/tile_ops.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

constexpr size_t slots_per_cut = 4, fewest_slots = 512, most_slots = size_t{1} << 18;
// With more cuts, most blocks would hold a number within the margin.
constexpr size_t most_grid_cuts = 65536;
constexpr uint32_t grid_margin = 4;

template <class T>
Key key_of_number(T number) {
  if constexpr (std::is_floating_point_v<T>) return key_of_real(number);
  return std::is_same_v<T, uint64_t> ? static_cast<Key>(number) ^ INT64_MIN : static_cast<Key>(number);
}

Key key_of_bytes(TypeId type, std::string_view bytes) {
  if (type == TypeId::DateTimeTz) return ZonedTime::from_bytes(bytes).utc;
  double real = 0;
  if (std::from_chars(bytes.data(), bytes.data() + bytes.size(), real).ec == std::errc::result_out_of_range) {
    const bool is_tiny = bytes.substr(bytes.starts_with('-')).starts_with("0.");
    real = is_tiny ? 0 : bytes.starts_with('-') ? -INFINITY : INFINITY;
  }
  return key_of_real(real);
}

template <class T>
SCIDB_SIMD void keys_of_run(const T* __restrict numbers, size_t size, Key* __restrict keys) {
  for (size_t i = 0; i < size; ++i) keys[i] = key_of_number(numbers[i]);
}

// Calls `visit` with the numbers of the rows, side by side.
template <class T, class Visit>
auto with_numbers(const Column& column, const RowBlock& rows, const Visit& visit) {
  const T* const numbers = column.data<T>();
  if (!rows.listed) return visit(numbers + rows.first);
  std::array<T, RowBlock::capacity> taken;
#pragma GCC unroll 4
  for (size_t i = 0; i < rows.size; ++i) taken[i] = numbers[rows.listed[i]];
  return visit(taken.data());
}

// Never falls as numbers rise.
int32_t grid_position(const Bins::Grid& grid, double number) {
  double position = number * grid.scale + grid.offset;
  position = position < grid.greatest ? position : grid.greatest;
  position = position > grid.least ? position : grid.least;
  return static_cast<int32_t>(position + (std::isnan(number) ? grid.past_greatest : 0));
}

// False if any number is too near a cut.
template <class T>
SCIDB_WIDE_SIMD bool find_grid_bins(Bins::Grid grid, const T* __restrict numbers, size_t size,
                                    uint32_t* __restrict bins) {
  constexpr size_t slice = 128;
  const uint32_t low_bits = (uint32_t{1} << grid.shift) - 1;
  uint32_t nearest = low_bits;
  const auto place = [&](size_t i) {
    const auto position = static_cast<uint32_t>(grid_position(grid, static_cast<double>(numbers[i])));
    bins[i] = position >> grid.shift;
    nearest = std::min(nearest, position & low_bits);
  };
  size_t done = 0;
  for (; done + slice <= size; done += slice) {
    read_ahead_beside_reader(numbers, (done + RowBlock::capacity) * sizeof(T), slice * sizeof(T));
#pragma GCC unroll 8
    for (size_t i = 0; i < slice; ++i) place(done + i);
  }
  for (; done < size; ++done) place(done);
  return nearest >= grid.margin;
}

// Slot 0 is for keys below the ruler, and the last for those past it.
SCIDB_SIMD void find_slots(Bins::Ruler ruler, const Key* __restrict keys, size_t size, uint32_t* __restrict slots) {
  if (ruler.scale > 0) {
    const double low = real_of_key(ruler.low), last = ruler.slots - 1;
    for (size_t i = 0; i < size; ++i) {
      double slot = (real_of_key(keys[i]) - low) * ruler.scale + 1;
      slot = slot < last ? slot : last;
      slots[i] = static_cast<int32_t>(slot > 0 ? slot : 0);
    }
    return;
  }
  for (size_t i = 0; i < size; ++i) {
    const uint64_t inside = (static_cast<uint64_t>(keys[i] - ruler.low) >> ruler.shift) + 1;
    slots[i] = static_cast<uint32_t>(keys[i] < ruler.low ? 0 : keys[i] > ruler.high ? ruler.slots - 1 : inside);
  }
}

Column column_of(std::span<const Key> keys) {
  Column column = Column::allocate(TypeId::Int64, keys.size());
  std::copy(keys.begin(), keys.end(), column.data<Key>());
  return column;
}

}  // namespace

Key key_of(const Value& value) {
  return with_storage_type(value.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      return key_of_number(value.as<T>());
    } else {
      return key_of_bytes(value.type, value.bytes);
    }
  });
}

Value value_of_key(Key key, TypeId type) {
  if (type == TypeId::DateTimeTz) return Value::of(type, ZonedTime{key, 0}.to_bytes());
  if (type == TypeId::UInt64) return Value::of(type, static_cast<uint64_t>(key ^ INT64_MIN));
  const double real = real_of_key(std::clamp(key, -infinity_key, infinity_key));
  return with_storage_type(type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      return Value::of(type, static_cast<T>(real));
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      return Value::of(type, static_cast<T>(std::clamp<__int128>(key, Limits::min(), Limits::max())));
    } else {
      return cast_value(Value::real(real), type);
    }
  });
}

void for_each_row_block(size_t rows, const uint8_t* skipped, FunctionRef<void(const RowBlock&)> visit) {
  constexpr size_t most = RowBlock::capacity;
  checkpoint();
  std::array<Row, 2 * most> listed;
  size_t count = 0;
  for (size_t first = 0; first < rows; first += most) {
    const size_t size = std::min(most, rows - first);
    if (!skipped) {
      visit({size, first});
      continue;
    }
    count = list_zeros(skipped + first, size, static_cast<Row>(first), listed.data() + count) - listed.data();
    if (count < most) continue;
    visit({most, 0, listed.data()});
    count -= most;
    std::copy_n(listed.begin() + most, count, listed.begin());
  }
  if (count > 0) visit({count, 0, listed.data()});
}

void for_each_row_block(const Tile& tile, const Column& column, FunctionRef<void(const RowBlock&)> visit) {
  for_each_row_block(tile.size, either(tile.absent, column.missing, tile.size).as<uint8_t>(), visit);
}

void read_keys(const Column& column, const RowBlock& rows, Key* keys) {
  with_storage_type(column.type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      with_numbers<T>(column, rows, [&](const T* numbers) { keys_of_run(numbers, rows.size, keys); });
    } else {
      for (size_t i = 0; i < rows.size; ++i) keys[i] = key_of_bytes(column.type, column.data<T>()[rows[i]]);
    }
  });
}

Bins::Bins(TypeId type, std::span<const Key> cuts) : Bins(type, column_of(cuts)) {}

Bins::Bins(TypeId type, Column cuts) : type_(type), cuts_(std::move(cuts)) {
  if (!has_keys(type)) return;
  const Key *first = cuts_.data<Key>(), *end = first + cuts_.size;
  if (has_real_keys(type)) {
    first = std::upper_bound(first, end, -infinity_key);
    end = std::lower_bound(first, end, infinity_key);
  }
  const size_t room = std::clamp(std::bit_ceil(slots_per_cut * cuts_.size), fewest_slots, most_slots);
  Ruler by_key{first < end ? *first : 0, first < end ? end[-1] : 0};
  const auto width = static_cast<uint64_t>(by_key.high - by_key.low);
  by_key.shift = std::max(0, static_cast<int>(std::bit_width(width)) - std::countr_zero(room));
  by_key.slots = static_cast<uint32_t>(width >> by_key.shift) + 3;
  size_t crowd = lay_out(by_key);

  const double scale = static_cast<double>(room) / (real_of_key(by_key.high) - real_of_key(by_key.low));
  if (crowd > 1 && has_real_keys(type) && std::isnormal(scale)) {
    const size_t real_crowd = lay_out({by_key.low, by_key.high, 0, scale, static_cast<uint32_t>(room) + 3});
    crowd = real_crowd < crowd ? real_crowd : lay_out(by_key);
  }
  first_step_ = static_cast<uint32_t>(std::bit_floor(crowd));

  // No key is below a cut at the least key, and lay_out has left such cuts behind.
  last_keys_.assign(cuts_.size + 2 * size_t{first_step_} + 1, INT64_MAX);
  for (size_t cut = 0; cut < cuts_.size; ++cut) last_keys_[cut] = cuts_.data<Key>()[cut] - 1;
  grid_ = find_grid();
}

// Since positions never fall, it is enough that each cut lies within the margin. An integer's cut is taken as the half
// below it, where no value lies.
std::optional<Bins::Grid> Bins::find_grid() const {
  const bool is_real = is_floating(type_);
  if (!is_real && type_ != TypeId::Int32 && type_ != TypeId::Int16) return std::nullopt;
  const Key* const cuts = cuts_.data<Key>();
  const size_t count = is_real ? std::lower_bound(cuts, cuts + cuts_.size, nan_key) - cuts : cuts_.size;
  if (count < 2 || count > most_grid_cuts) return std::nullopt;
  const auto number_at = [&](size_t cut) {
    return is_real ? real_of_key(cuts[cut]) : static_cast<double>(cuts[cut]) - 0.5;
  };
  const int shift = 30 - static_cast<int>(std::bit_width(cuts_.size + 1));
  const double step = 1 << shift, scale = step * static_cast<double>(count - 1) / (number_at(count - 1) - number_at(0));
  const auto middle_of = [&](size_t bin) { return (static_cast<double>(bin) + 0.5) * step; };
  const double offset = step + grid_margin / 2.0 - number_at(0) * scale;
  if (!std::isnormal(scale) || !std::isfinite(offset)) return std::nullopt;
  const Grid grid{scale, offset,     middle_of(0), middle_of(count), step * static_cast<double>(cuts_.size - count),
                  shift, grid_margin};
  for (size_t cut = 0; cut < count; ++cut) {
    if (grid_position(grid, number_at(cut)) - ((cut + 1) << shift) >= grid_margin) return std::nullopt;
  }
  return grid;
}

bool Bins::place_on_grid(const Column& column, const RowBlock& rows, uint32_t* bins) const {
  const auto place_numbers = [&]<class T>(T) {
    return with_numbers<T>(column, rows,
                           [&](const T* numbers) { return find_grid_bins(*grid_, numbers, rows.size, bins); });
  };
  switch (type_) {
    case TypeId::Double: return place_numbers(double{});
    case TypeId::Float: return place_numbers(float{});
    case TypeId::Int32: return place_numbers(int32_t{});
    default: return place_numbers(int16_t{});
  }
}

// Returns the most cuts in one slot.
size_t Bins::lay_out(const Ruler& ruler) {
  ruler_ = ruler;
  const Key* const cuts = cuts_.data<Key>();
  const size_t passed = std::upper_bound(cuts, cuts + cuts_.size, INT64_MIN) - cuts;
  Vector<uint32_t> slots(cuts_.size - passed);
  find_slots(ruler, cuts + passed, slots.size(), slots.data());
  cuts_before_.assign(ruler.slots, 0);
  for (const uint32_t slot : slots) ++cuts_before_[slot];
  size_t crowd = 0, before = passed;
  for (uint32_t& entry : cuts_before_) {
    crowd = std::max<size_t>(crowd, entry);
    before += std::exchange(entry, static_cast<uint32_t>(before));
  }
  return crowd;
}

void Bins::place(std::span<const Key> keys, uint32_t* __restrict bins) const {
  const uint32_t* const cuts_before = cuts_before_.data();
  const Key* const last_keys = last_keys_.data();
  find_slots(ruler_, keys.data(), keys.size(), bins);
  if (first_step_ <= 1) {
#pragma GCC unroll 4
    for (size_t i = 0; i < keys.size(); ++i) {
      const uint32_t bin = cuts_before[bins[i]];
      bins[i] = bin + (keys[i] > last_keys[bin]);
    }
    return;
  }
  for (size_t i = 0; i < keys.size(); ++i) bins[i] = cuts_before[bins[i]];
  for (uint32_t step = first_step_; step > 0; step /= 2) {
#pragma GCC unroll 4
    for (size_t i = 0; i < keys.size(); ++i) bins[i] += step & -uint32_t{keys[i] > last_keys[bins[i] + step - 1]};
  }
}

void Bins::place(const Column& column, const RowBlock& rows, uint32_t* bins) const {
  if (grid_ && place_on_grid(column, rows, bins)) return;
  if (has_keys(type_)) {
    std::array<Key, RowBlock::capacity> keys;
    read_keys(column, rows, keys.data());
    return place({keys.data(), rows.size}, bins);
  }
  checkpoint();
  const auto* const cuts = cuts_.data<std::string_view>();
  for (size_t i = 0; i < rows.size; ++i) {
    const std::string_view text = column.data<std::string_view>()[rows[i]];
    bins[i] = static_cast<uint32_t>(std::upper_bound(cuts, cuts + cuts_.size, text) - cuts);
  }
}

uint32_t Bins::place(const Value& value) const {
  uint32_t bin = 0;
  place(Column::repeat(value, 1), {1}, &bin);
  return bin;
}

}  // namespace scidb
