#include "array/format/mapping.h"

#include <algorithm>
#include <cmath>

#include "array/exact_doubles.h"
#include "array/simd.h"

namespace scidb {
namespace {

using Kind = Mapping::Kind;

constexpr std::array exact_powers_of_ten = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                            1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

int64_t nearest_integer(double number) { return rounded_integer(std::abs(number) < exact_double_limit ? number : 0); }

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class From, class To, class Function>
void map_each(const From* __restrict in, size_t count, To* __restrict out, Function function) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number
  for (size_t i = 0; i < count; ++i) out[i] = static_cast<To>(function(in[i]));
}

template <class T>
SCIDB_SIMD void map_forward(Mapping mapping, const T* in, size_t count, int64_t* out) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = BitsOf<T>;
    const int shift = mapping.parameter;
    const double scale = mapping.scaling.scale, offset = mapping.scaling.offset;
    const auto* bits = reinterpret_cast<const Bits*>(in);
    if (mapping.kind == Kind::Decimal) {
      map_each(in, count, out,
               [power = exact_powers_of_ten[shift]](T number) { return nearest_integer(number * power); });
    } else if (mapping.kind == Kind::Scaled) {
      map_each(in, count, out, [=](T number) { return nearest_integer((number - offset) / scale); });
    } else if (mapping.kind == Kind::Bits) {
      map_each(bits, count, out, [=](Bits word) { return word >> shift; });
    } else {
      map_each(bits, count, out, [=](Bits word) { return Bits(word << 1) >> shift | word >> (8 * sizeof word - 1); });
    }
  } else {
    map_each(in, count, out, [](T number) { return number; });
  }
}

template <class T>
SCIDB_SIMD void map_back(Mapping mapping, const int64_t* in, size_t count, T* out) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = BitsOf<T>;
    const int shift = mapping.parameter;
    const T scale = static_cast<T>(mapping.scaling.scale), offset = static_cast<T>(mapping.scaling.offset);
    auto* bits = reinterpret_cast<Bits*>(out);
    if (mapping.kind == Kind::Decimal && shift == 0) {
      map_each(in, count, out, [](int64_t integer) { return exact_double(integer); });
    } else if (mapping.kind == Kind::Decimal) {
      map_each(in, count, out,
               [power = exact_powers_of_ten[shift]](int64_t integer) { return exact_double(integer) / power; });
    } else if (mapping.kind == Kind::Scaled) {
      map_each(in, count, out, [=](int64_t integer) { return static_cast<T>(exact_double(integer)) * scale + offset; });
    } else if (mapping.kind == Kind::Bits) {
      map_each(in, count, bits, [=](uint64_t word) { return word << shift; });
    } else {
      map_each(in, count, bits, [=](uint64_t word) { return word >> 1 << shift | word << (8 * sizeof(Bits) - 1); });
    }
  } else {
    map_each(in, count, out, [](int64_t integer) { return integer; });
  }
}

constexpr size_t probe_count = 32;

template <class T>
SCIDB_SIMD size_t count_misses(const std::array<T, probe_count>& probes, double power) {
  size_t misses = 0;
  for (const T number : probes)
    misses += static_cast<T>(exact_double(nearest_integer(number * power)) / power) != number;
  return misses;
}

// The count of decimal places that makes the probes smallest, if most of them have one.
template <class T>
std::optional<uint8_t> decimal_places(const std::array<T, probe_count>& probes) {
  std::optional<uint8_t> best;
  double best_bits = 8.0 * sizeof(T);
  for (size_t places = 0; places < exact_powers_of_ten.size(); ++places) {
    const size_t misses = count_misses(probes, exact_powers_of_ten[places]);
    const double bits = std::log2(10.0) * places + (8.0 * sizeof(T) + 16) * misses / probes.size();
    if (bits < best_bits) best = places, best_bits = bits;
    if (misses == 0) break;
  }
  return best;
}

template <class T>
std::vector<Mapping> floating_candidates(const Column& column, const std::optional<Scaling>& scaling) {
  const size_t stretch = column.size / probe_count + 1;
  std::array<T, probe_count> probes;
  BitsOf<T> used_bits = BitsOf<T>{1} << (8 * sizeof(T) - 2);
  for (size_t i = 0; i < probe_count; ++i) {
    probes[i] = column.data<T>()[(i * stretch + i * i * 37 % stretch) % column.size];
    used_bits |= std::bit_cast<BitsOf<T>>(probes[i]);
  }
  const auto unused_bits = static_cast<uint8_t>(std::countr_zero(used_bits));
  std::vector<Mapping> mappings;
  if (scaling) mappings.push_back({Kind::Scaled, 0, *scaling});
  if (const auto places = decimal_places<T>(probes)) {
    mappings.push_back({Kind::Decimal, *places});
    if (*places + 1U < exact_powers_of_ten.size())
      mappings.push_back({Kind::Decimal, static_cast<uint8_t>(*places + 1)});
  }
  mappings.push_back({Kind::Bits, unused_bits});
  mappings.push_back({Kind::FoldedBits, unused_bits});
  return mappings;
}

}  // namespace

Mapping Mapping::read(ByteReader& in, TypeId type) {
  Mapping mapping = {in.get<Kind>()};
  if (mapping.kind > Kind::FoldedBits || is_bytes(type) || (mapping.kind == Kind::Integer) == is_floating(type)) {
    throw corrupt("a codec does not suit its type");
  }
  if (mapping.kind == Kind::Scaled) {
    mapping.scaling = {in.get<double>(), in.get<double>()};
  } else if (mapping.kind != Kind::Integer) {
    mapping.parameter =
        in.get_count(mapping.kind == Kind::Decimal ? exact_powers_of_ten.size() - 1 : 8 * width_of(type) - 2);
  }
  return mapping;
}

void Mapping::write(ByteWriter& out) const {
  out.put(kind);
  if (kind == Kind::Scaled) {
    out.put(scaling.scale);
    out.put(scaling.offset);
  } else if (kind != Kind::Integer) {
    out.put_count(parameter);
  }
}

void Mapping::to_integers(TypeId type, const void* numbers, size_t count, Group& integers) const {
  with_storage_type(type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) map_forward(*this, static_cast<const T*>(numbers), count, integers.data());
  });
}

void Mapping::from_integers(TypeId type, const Group& integers, size_t count, void* numbers) const {
  with_storage_type(type, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) map_back(*this, integers.data(), count, static_cast<T*>(numbers));
  });
}

std::vector<Mapping> candidate_mappings(const Column& column, const std::optional<Scaling>& scaling) {
  if (column.type == TypeId::Float) return floating_candidates<float>(column, scaling);
  if (column.type == TypeId::Double) return floating_candidates<double>(column, scaling);
  return {Mapping{}};
}

}  // namespace scidb
