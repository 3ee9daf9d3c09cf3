#include "formats/text_blocks.h"

#include <algorithm>

#include "array/error.h"

namespace scidb::formats {
namespace {

constexpr size_t block_bytes = size_t{512} << 10;
// No thread can be cancelled in the middle of a record.
constexpr size_t longest_record = size_t{128} << 20;

TextBlock read_block(const InputFile& file, uint64_t offset, FindCut find_cut) {
  for (size_t size = block_bytes; size <= longest_record; size *= 2) {
    checkpoint();
    Bytes bytes = file.read_up_to(offset, size);
    const size_t cut = find_cut(bytes.view());
    if (offset + bytes.size == file.size()) return {bytes, offset};
    if (cut > 0) return {{bytes.buffer, cut}, offset};
  }
  throw error(sqlstate::limit_exceeded, "line {} starts a record of more than 128 MB", place_of(file, offset).line)
      .with_hint("Look for a quote that is not closed.");
}

}  // namespace

std::vector<TextBlock> read_blocks(const InputFile& file, uint64_t& offset, FindCut find_cut) {
  // A block's columns can be many times its text.
  const size_t affordable = std::max<size_t>(1, memory_limit() / 64 / block_bytes);
  const size_t count = std::min<size_t>(affordable, 8 * host().thread_count());
  std::vector<TextBlock> blocks;
  while (blocks.size() < count && offset < file.size()) {
    blocks.push_back(read_block(file, offset, find_cut));
    offset += blocks.back().bytes.size;
  }
  return blocks;
}

TextPlace place_of(const InputFile& file, uint64_t offset) {
  const Bytes head = file.read_up_to(0, block_bytes);
  const bool old_mac = head.view().find('\n') == std::string_view::npos;
  const char line_end = old_mac && head.view().find('\r') != std::string_view::npos ? '\r' : '\n';
  uint64_t line = 1, line_start = 0;
  for (uint64_t first = 0; first < offset; first += block_bytes) {
    checkpoint();
    const Bytes bytes = file.read_up_to(first, std::min<uint64_t>(block_bytes, offset - first));
    const std::string_view text = bytes.view();
    line += std::count(text.begin(), text.end(), line_end);
    if (const size_t last = text.rfind(line_end); last != std::string_view::npos) line_start = first + last + 1;
  }
  return {line, offset - line_start + 1};
}

uint64_t start_of_text(const InputFile& file) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return file.read_up_to(0, mark.size()).view() == mark ? mark.size() : 0;
}

std::string excerpt(std::string_view text) {
  constexpr size_t longest = 60;
  const size_t length = utf8_prefix(text, longest).size();
  const bool valid = !find_invalid_utf8(text.substr(0, length));
  std::string shown = "\"";
  for (const unsigned char byte : text.substr(0, length)) {
    shown += byte < ' ' || (byte >= 0x7f && !valid) ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
  }
  return shown + (length < text.size() ? "...\"" : "\"");
}

}  // namespace scidb::formats
