#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "afl/binder.h"
#include "afl/registry.h"

namespace scidb::afl {

// An operator's arguments, taken from left to right. Any that it leaves, keywords too, are an error.
class Call {
 public:
  Call(Binder& binder, const Operator& record, const Syntax& syntax);

  std::string_view name() const { return record_.name; }
  Binder& binder() const { return binder_; }
  Environment& environment() const { return binder_.environment(); }

  bool more() const { return next_ < positional_.size(); }
  size_t remaining() const { return positional_.size() - next_; }
  const Syntax& peek(size_t ahead = 0) const { return *positional_[next_ + ahead]; }
  // `what` names the argument if it is not there.
  const Syntax& next(std::string_view what);
  bool next_is(Syntax::Kind kind) const { return more() && peek().kind == kind; }
  bool next_is_aggregate() const { return more() && Binder::is_aggregate(peek()); }
  // The argument written as `name: ...`, or null.
  const Syntax* keyword(std::string_view name);
  // That keyword, or else the next argument if there is one.
  const Syntax* optional(std::string_view keyword_name);

  NodePtr array() { return binder_.array(next("an array")); }
  ArrayName array_name() { return binder_.array_name(next("an array's name")); }
  Schema schema() { return binder_.schema(next("a schema")); }
  // A name for something new.
  std::string new_name(std::string_view what);
  int64_t integer(std::string_view what, int64_t least = INT64_MIN);
  double number(std::string_view what);
  std::string text(std::string_view what);
  bool boolean(std::string_view what);
  size_t attribute(const Schema& input) { return binder_.attribute(next("an attribute"), input); }
  size_t dimension(const Schema& input) { return binder_.dimension(next("a dimension"), input); }
  ExpressionPtr expression(const Schema& input) { return binder_.expression(next("an expression"), input); }
  // A boolean expression.
  ExpressionPtr condition(const Schema& input);
  // As many as come next, and at least `least`.
  std::vector<Aggregate> aggregates(const Schema& input, size_t least = 1);

  // Whether the dimension is known to have no last position.
  bool lacks_end(const Dimension& axis) const {
    return binder_.knows_lengths() && axis.is_unbounded() && !axis.is_labelled();
  }

  // An error that names the operator, points at the argument taken last, and has the signature as its hint.
  template <class... Arguments>
  Error error(SqlState state, fmt::format_string<const Arguments&...> format, const Arguments&... arguments) const {
    return blame(format_error(state, format, fmt::make_format_args(arguments...)));
  }
  void check_all_taken();

 private:
  Error blame(Error failure) const;

  Binder& binder_;
  const Operator& record_;
  const Syntax& syntax_;
  std::vector<const Syntax*> positional_, keywords_;
  size_t next_ = 0;
  size_t last_position_;
};

}  // namespace scidb::afl
