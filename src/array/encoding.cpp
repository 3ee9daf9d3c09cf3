#include "array/encoding.h"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <memory>

#include "array/error.h"

namespace scidb {

std::optional<size_t> transcode(std::string_view text, const char* from, const char* to,
                                FunctionRef<void(std::string_view)> sink) {
  iconv_t opened = iconv_open(to, from);
  if (opened == reinterpret_cast<iconv_t>(-1))
    throw error(sqlstate::not_supported, "cannot convert {} to {}", from, to);
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened, iconv_close);
  std::array<char, 16384> buffer;
  char* in = const_cast<char*>(text.data());
  for (size_t left = text.size(); left > 0;) {
    char* out = buffer.data();
    size_t room = buffer.size();
    if (iconv(opened, &in, &left, &out, &room) == static_cast<size_t>(-1) && errno != E2BIG) return text.size() - left;
    sink({buffer.data(), buffer.size() - room});
  }
  // Some converters hold back a letter until they know that no accent follows.
  char* out = buffer.data();
  size_t room = buffer.size();
  iconv(opened, nullptr, nullptr, &out, &room);
  if (room < buffer.size()) sink({buffer.data(), buffer.size() - room});
  return std::nullopt;
}

std::optional<size_t> find_invalid_utf8(std::string_view text) {
  unsigned char all_bits = 0;
  for (const char byte : text) all_bits |= byte;
  return all_bits < 0x80 ? std::nullopt : transcode(text, "UTF-8", "UTF-32LE", [](std::string_view) {});
}

std::string_view utf8_prefix(std::string_view text, size_t bytes) {
  while (bytes > 0 && bytes < text.size() && (text[bytes] & 0xc0) == 0x80) --bytes;
  return text.substr(0, bytes);
}

}  // namespace scidb
