// Ways to turn numbers into small integers and back. The encoder checks each round trip, and keeps the numbers that do
// not survive it apart.
#pragma once

#include <optional>
#include <vector>

#include "array/column.h"
#include "array/format/packing.h"

namespace scidb {

// netCDF's packing: a number is integer * scale + offset, computed in the number's own type.
struct Scaling {
  double scale = 1, offset = 0;
};

struct Mapping {
  // The numbers are part of the stored format.
  enum class Kind : uint8_t {
    Integer = 0,
    Decimal = 1,     // integer / 10^parameter
    Scaled = 2,      // see Scaling
    Bits = 3,        // the number's bits without the lowest `parameter`, which are 0
    FoldedBits = 4,  // the same with the sign moved to the low end, so that numbers of both signs lie close
  };

  static Mapping read(ByteReader& in, TypeId type);
  void write(ByteWriter& out) const;

  void to_integers(TypeId type, const void* numbers, size_t count, Group& integers) const;
  void from_integers(TypeId type, const Group& integers, size_t count, void* numbers) const;

  Kind kind = Kind::Integer;
  uint8_t parameter = 0;
  Scaling scaling = {};
};

// The mappings that may suit a column, judged by a few of its values.
std::vector<Mapping> candidate_mappings(const Column& column, const std::optional<Scaling>& scaling);

}  // namespace scidb
