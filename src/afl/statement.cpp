#include "afl/statement.h"

#include "afl/binder.h"
#include "afl/macros.h"
#include "afl/parser.h"
#include "afl/registry.h"
#include "engine/read.h"

namespace scidb::afl {

Statement Statement::parse(std::string_view text, Environment& environment) {
  return within_text(text, [&] {
    const std::vector<Syntax> statements = parse_statements(text);
    if (statements.empty()) throw error(sqlstate::syntax_error, "the AFL statement is empty");
    if (statements.size() > 1) {
      throw error(sqlstate::syntax_error, "expected one AFL statement, found {}", statements.size())
          .with_hint("afl_exec runs several statements.")
          .at(statements[1].position);
    }
    return Statement(expand_macros(statements[0], environment.module_macros()), std::string(text));
  });
}

void Statement::run_script(std::string_view text, Environment& environment, FunctionRef<void()> between) {
  within_text(text, [&] {
    for (const Syntax& syntax : parse_statements(text)) {
      const Statement statement(expand_macros(syntax, environment.module_macros()), {});
      if (const NodePtr cells = statement.bind(environment, Purpose::Execute)) consume(*cells);
      between();
    }
  });
}

Statement::Statement(Syntax syntax, std::string text) : syntax_(std::move(syntax)), text_(std::move(text)) {}

bool Statement::returns_cells() const {
  const Operator* record = syntax_.kind == Syntax::Kind::Call ? find_operator(syntax_.text) : nullptr;
  return !record || record->effect == Operator::Effect::Reads;
}

NodePtr Statement::bind(Environment& environment, Purpose purpose) const {
  if (purpose == Purpose::Describe && !returns_cells()) return nullptr;
  return within_text(text_, [&] { return Binder(environment, purpose).statement(syntax_); });
}

void consume(Node& node) {
  for_each_tile(node, node.open(Request::everything(node.schema())), [](size_t, const Tile&) {});
}

}  // namespace scidb::afl
