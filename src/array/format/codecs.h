// The light codecs. They see values only: the caller deals with missing values and empty cells.
#pragma once

#include <optional>

#include "array/coded.h"
#include "array/format/bytes.h"
#include "array/format/mapping.h"

namespace scidb {

// The numbers are part of the stored format.
enum class Codec : uint8_t {
  Raw = 0,
  Constant = 1,
  Packed = 2,
  Runs = 3,
  Dictionary = 4,
  Differences = 5,
  Decimal = 6,
  Planes = 7,
  Zoned = 8,
};

enum class Effort {
  None,      // raw values
  Light,     // the codecs that decode fastest
  Table,     // also those for rising integers and for zoned times
  Thorough,  // tries them all, and byte planes, and keeps the smallest
};

// Chooses the codec from a sample.
void encode_values(ByteWriter& out, const Column& values, const std::optional<Scaling>& scaling = {},
                   Effort effort = Effort::Light);
void encode_raw(ByteWriter& out, const Column& values);
// Of int64 values, none of them missing.
void encode_scaled(ByteWriter& out, const CodedColumn& decimals, Effort effort);
// The results may share the reader's bytes.
Column decode_values(ByteReader& in, TypeId type, size_t count);
// Leaves text and decimals in the form that they were stored in.
CodedColumn decode_coded(ByteReader& in, TypeId type, size_t count);

}  // namespace scidb
