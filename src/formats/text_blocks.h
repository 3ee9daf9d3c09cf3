// Parsing a text file in parallel, in bounded memory.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/encoding.h"
#include "array/function_ref.h"
#include "engine/runtime.h"
#include "formats/input_file.h"

namespace scidb::formats {

class CharSet {
 public:
  constexpr explicit CharSet(std::string_view members) {
    for (const char member : members) members_[static_cast<unsigned char>(member)] = true;
  }
  bool operator()(char character) const { return members_[static_cast<unsigned char>(character)]; }

 private:
  std::array<bool, 256> members_ = {};
};

struct TextBlock {
  Bytes bytes;
  uint64_t offset;  // in the file
};

// The length of the longest start of the text that can be parsed without the rest, or 0. It sees the blocks in order.
using FindCut = FunctionRef<size_t(std::string_view)>;

// Enough blocks for all threads, from `offset` on, which is moved past them.
std::vector<TextBlock> read_blocks(const InputFile& file, uint64_t& offset, FindCut find_cut);

// `parse` runs in parallel, and `finish` gets its results in the file's order.
template <class Parse, class Finish>
void parse_blocks(const InputFile& file, uint64_t offset, FindCut find_cut, const Parse& parse, const Finish& finish) {
  while (offset < file.size()) {
    const std::vector<TextBlock> blocks = read_blocks(file, offset, find_cut);
    std::vector<decltype(parse(blocks[0]))> parsed(blocks.size());
    parallel_for(blocks.size(), [&](size_t place) { parsed[place] = parse(blocks[place]); });
    for (auto& result : parsed) finish(result);
  }
}

// Both count from 1. This reads the file up to there, so it is for messages only.
struct TextPlace {
  uint64_t line, character;
};
TextPlace place_of(const InputFile& file, uint64_t offset);

// Past a UTF-8 byte order mark.
uint64_t start_of_text(const InputFile& file);
// The start of the text in double quotes, safe to show in any encoding.
std::string excerpt(std::string_view text);

}  // namespace scidb::formats
