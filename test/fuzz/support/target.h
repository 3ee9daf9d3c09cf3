// A target is a list of related parsers. The first byte of an input is the letter of the one that gets the rest.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "array/function_ref.h"
#include "array/memory.h"

namespace scidb::fuzz {

struct Parser {
  enum class Input {
    Bytes,
    Phrases,  // text with brackets and commas, up to any zero byte
  };

  char letter;
  Input input;
  // Any Error is a fine answer, but for one that blames the program.
  void (*run)(std::string_view input);
  // The first inputs, if only the product can write them. The others come from seeds.py.
  std::vector<std::string> (*make_seeds)() = nullptr;
};

// Each target defines this. It is called once, with no limit on time or memory.
std::vector<Parser> parsers();

// Ends the process with a finding unless this is true.
void require(bool holds, std::string_view claim);
// The same unless the work succeeds, is cancelled or meets a limit.
void require_success(std::string_view claim, FunctionRef<void()> work);

// The fuzzer's own bytes and not a copy, so that the sanitizer sees a read past their end.
Bytes borrowed(std::string_view bytes);

// What comes before the first zero byte, and after it.
std::pair<std::string_view, std::string_view> split_at_zero(std::string_view input);

}  // namespace scidb::fuzz
