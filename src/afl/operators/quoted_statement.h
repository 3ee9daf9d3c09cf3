#pragma once

#include <string>

#include "afl/call.h"
#include "array/text.h"

namespace scidb::afl {

// Lives while an operator describes a statement that it got as a string. A macro in that string can give the same call
// again, so their nesting has a limit.
class QuotedStatement {
 public:
  // Takes the name of the language, if that comes next.
  QuotedStatement(Call& call, std::string text) : text(std::move(text)) {
    if (call.more() && to_lower(call.text("the language")) != "afl") {
      throw call.error(sqlstate::not_supported, "the language must be 'afl': AQL is not supported")
          .with_hint("Use SQL and its EXPLAIN.");
    }
    if (nesting == deepest)
      throw call.error(sqlstate::too_complex, "statements in strings nest more than {} deep", deepest);
    ++nesting;
  }
  QuotedStatement(const QuotedStatement&) = delete;
  QuotedStatement& operator=(const QuotedStatement&) = delete;
  ~QuotedStatement() { --nesting; }

  const std::string text;

 private:
  static constexpr int deepest = 3;
  static inline int nesting = 0;
};

}  // namespace scidb::afl
