// The text form of a `scidb_array` value: a schema, any labels and properties, then the cells. It loses nothing, and
// does not depend on the dialect.
#pragma once

#include <string_view>

#include "afl/environment.h"
#include "formats/export.h"

namespace scidb::afl {

void write_array_text(const Bytes& value, formats::ByteSink sink);
// The environment only resolves the names of SQL types.
Bytes parse_array_text(std::string_view text, Environment& environment);

}  // namespace scidb::afl
