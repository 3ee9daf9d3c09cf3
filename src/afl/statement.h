// The way into AFL: from text to a plan.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "afl/environment.h"

namespace scidb::afl {

enum class Purpose {
  Describe,  // only names and types are wanted: nothing is changed, no cell is read, and labels may be left out
  Execute,
};

// An error that is thrown from here carries the statement's text and a position in it.
class Statement {
 public:
  // Exactly one statement. Macros are expanded.
  static Statement parse(std::string_view text, Environment& environment);
  // Runs each statement of a script in turn and discards any cells. `between` runs after each.
  static void run_script(std::string_view text, Environment& environment, FunctionRef<void()> between);
  // For a call that was put together and not parsed.
  Statement(Syntax syntax, std::string text);

  const Syntax& syntax() const { return syntax_; }
  // False for a statement that only changes something.
  bool returns_cells() const;
  // The plan, not yet opened; the environment must outlive it. A statement that returns no cells gives null, and has
  // done its work by then if the purpose is to execute.
  NodePtr bind(Environment& environment, Purpose purpose) const;

 private:
  Syntax syntax_;
  std::string text_;
};

// Computes every cell and keeps none.
void consume(Node& node);

}  // namespace scidb::afl
