// Bytes as text, which is all that dblink carries. Each letter from `0` to `o` holds six bits, the lowest first. Unlike
// base64 that takes no table, and it is a third shorter than hexadecimal, which the server copies many times over.
#pragma once

#include <cstddef>
#include <string_view>

namespace scidb::cluster {

// Parts that are multiples of this many bytes can be spelt one by one.
inline constexpr size_t bytes_spelt_together = 6;

constexpr size_t letters_for(size_t bytes) { return (4 * bytes + 2) / 3; }
constexpr size_t bytes_in(size_t letters) { return 3 * letters / 4; }

// These return the end of what they wrote. Other letters give bytes that mean nothing.
char* write_letters(std::string_view bytes, char* into);
char* read_letters(std::string_view letters, char* into);

}  // namespace scidb::cluster
