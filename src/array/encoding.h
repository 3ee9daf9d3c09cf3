#pragma once

#include <optional>
#include <string_view>

#include "array/function_ref.h"

namespace scidb {

// Between encodings that iconv knows. Gives the offset of the first bad byte, or nothing if all went well.
std::optional<size_t> transcode(std::string_view text, const char* from, const char* to,
                                FunctionRef<void(std::string_view)> sink);
std::optional<size_t> find_invalid_utf8(std::string_view text);
// At most this many bytes, without cutting a character.
std::string_view utf8_prefix(std::string_view text, size_t bytes);

}  // namespace scidb
