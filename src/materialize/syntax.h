// 1010data's value expressions, as they are written.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace scidb::materializing {

struct Syntax {
  enum class Kind {
    Empty,  // an argument that was left out
    Number,
    Text,
    Name,
    List,      // names as one argument, or the values that `=` and `<>` test for
    Operator,  // with one operand or two
    Call,
  };

  Kind kind = Kind::Empty;
  std::string text = {};
  std::vector<Syntax> parts = {};
  int depth = 1;
};

// `attribute` is the one that holds the text, for errors.
Syntax parse_formula(std::string_view text, std::string_view attribute);

}  // namespace scidb::materializing
