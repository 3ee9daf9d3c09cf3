#include "afl/call.h"

#include <algorithm>

#include "engine/expression/functions.h"
#include "engine/runtime.h"

namespace scidb::afl {

Call::Call(Binder& binder, const Operator& record, const Syntax& syntax)
    : binder_(binder), record_(record), syntax_(syntax), last_position_(syntax.position) {
  for (const Syntax& argument : syntax.children) {
    checkpoint();
    const auto repeats = [&](const Syntax* earlier) { return earlier->keyword == argument.keyword; };
    if (std::any_of(keywords_.begin(), keywords_.end(), repeats)) {
      throw error(sqlstate::syntax_error, "{} is given twice", argument.keyword).at(argument.position);
    }
    (argument.keyword.empty() ? positional_ : keywords_).push_back(&argument);
  }
}

const Syntax& Call::next(std::string_view what) {
  if (!more()) throw error(sqlstate::syntax_error, "too few arguments: expected {}", what).at(syntax_.position);
  checkpoint();
  last_position_ = peek().position;
  return *positional_[next_++];
}

const Syntax* Call::keyword(std::string_view name) {
  const auto found =
      std::find_if(keywords_.begin(), keywords_.end(), [&](const Syntax* given) { return given->keyword == name; });
  if (found == keywords_.end()) return nullptr;
  const Syntax* phrase = *found;
  keywords_.erase(found);
  last_position_ = phrase->position;
  return phrase;
}

const Syntax* Call::optional(std::string_view keyword_name) {
  if (const Syntax* phrase = keyword(keyword_name)) return phrase;
  return more() ? &next(keyword_name) : nullptr;
}

std::string Call::new_name(std::string_view what) {
  const Syntax& phrase = next(what);
  if (phrase.kind == Syntax::Kind::Name && phrase.qualifier.empty() && phrase.children.empty()) return phrase.text;
  throw error(sqlstate::syntax_error, "expected a plain name for {}", what);
}

int64_t Call::integer(std::string_view what, int64_t least) {
  const int64_t number = binder_.integer(next(what), what);
  if (number < least) throw error(sqlstate::invalid_parameter, "{} must be at least {}, not {}", what, least, number);
  return number;
}

double Call::number(std::string_view what) { return binder_.constant(next(what), TypeId::Double, what).as<double>(); }
std::string Call::text(std::string_view what) { return binder_.constant(next(what), TypeId::String, what).bytes; }
bool Call::boolean(std::string_view what) {
  return binder_.constant(next(what), TypeId::Bool, what).as<uint8_t>() != 0;
}

ExpressionPtr Call::condition(const Schema& input) {
  ExpressionPtr truth = binder_.expression(next("a condition"), input);
  const TypeId type = truth->type.id;
  if (type == TypeId::Bool || type == TypeId::Void || is_number(type)) return cast(std::move(truth), TypeId::Bool);
  throw error(sqlstate::type_mismatch, "the condition is a {}, not a bool", type_name(truth->type));
}

std::vector<Aggregate> Call::aggregates(const Schema& input, size_t least) {
  std::vector<Aggregate> bound;
  while (next_is_aggregate() || bound.size() < least) bound.push_back(binder_.aggregate(next("an aggregate"), input));
  return bound;
}

void Call::check_all_taken() {
  if (more()) throw error(sqlstate::syntax_error, "too many arguments").at(peek().position);
  if (keywords_.empty()) return;
  throw error(sqlstate::syntax_error, "there is no argument named {}", keywords_[0]->keyword)
      .at(keywords_[0]->position);
}

Error Call::blame(Error failure) const {
  failure.message = fmt::format("{}: {}", record_.name, failure.message);
  return std::move(failure).with_hint(fmt::format("Usage: {}", record_.signature)).at(last_position_);
}

}  // namespace scidb::afl
