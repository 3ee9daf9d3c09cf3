// The light codecs. They see values only: the caller deals with missing values and empty cells.
#pragma once

#include <optional>

#include "array/column.h"
#include "array/format/bytes.h"
#include "array/format/mapping.h"

namespace scidb {

// The numbers are part of the stored format.
enum class Codec : uint8_t { Raw = 0, Constant = 1, Packed = 2, Runs = 3, Dictionary = 4 };

// Chooses the codec from a sample.
void encode_values(ByteWriter& out, const Column& values, const std::optional<Scaling>& scaling = {});
void encode_raw(ByteWriter& out, const Column& values);
// The result may share the reader's bytes.
Column decode_values(ByteReader& in, TypeId type, size_t count);

}  // namespace scidb
