#pragma once

#include <string>
#include <string_view>

#include "afl/call.h"
#include "array/text.h"

namespace scidb::afl {

// Writes a file on the server. The call must have no argument left.
void save_file(Call& call, Node& source, const std::string& path, std::string_view format, int digits = exact_digits);

}  // namespace scidb::afl
