#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/expression/functions.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/value_ranges.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace scidb::pg {
namespace {

using Kind = Term::Kind;
using Ranges = std::vector<ValueBounds>;

// The columns that a term reads.
struct Reads {
  explicit Reads(Term term) { visit(term); }
  void visit(Term term) {
    if (term.kind() == Kind::Column) {
      several |= column && *column != static_cast<size_t>(term.number());
      column = term.number();
    }
    for (int place = 0; place < term.size(); ++place) visit(term[place]);
  }

  std::optional<size_t> column;
  bool several = false;
};

// A constant as a value of an attribute's type that excludes nothing that the constant would not. Else null.
Value as_bound(Value bound, TypeId type) {
  if (is_floating(type) && is_floating(bound.type)) {
    // Rounding keeps order, so the nearest float will do.
    const double number = cast_value(bound, TypeId::Double).as<double>();
    if (std::isnan(number)) return {};
    return type == TypeId::Float ? Value::of(type, static_cast<float>(number)) : Value::real(number);
  }
  if (is_integer(type) && is_integer(bound.type)) {
    const auto number = cast_value(bound, TypeId::Int64).as<int64_t>();
    const bool fits = with_storage_type(type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) return std::in_range<T>(number);
      return false;
    });
    return fits ? cast_value(bound, type) : Value();
  }
  if (type == TypeId::DateTimeTz && bound.type == TypeId::DateTime) return cast_value(bound, type);
  if (type == TypeId::Sql && bound.type == TypeId::String) bound.type = type;
  return bound.type == type && !(type == TypeId::Numeric && bound.bytes == "NaN") ? bound : Value();
}

class AttributeRanges {
 public:
  AttributeRanges(const Translator& translate, size_t attribute)
      : translate_(translate), attribute_(attribute), type_(translate.schema().attributes[attribute].type.id) {}

  Ranges operator()(Term condition) const {
    switch (condition.kind()) {
      case Kind::Compare: return of_comparison(condition);
      case Kind::In: return is_attribute(condition[0]) ? of_members(translate_.integers(condition[1])) : Ranges();
      case Kind::Like:
        return is_attribute(condition[0]) ? of_pattern(translate_(condition[1])->constant.bytes) : Ranges();
      case Kind::And: return both((*this)(condition[0]), (*this)(condition[1]));
      case Kind::Or: return either((*this)(condition[0]), (*this)(condition[1]));
      default: return {};
    }
  }

 private:
  bool is_attribute(Term tested) const {
    const bool widens = tested.kind() == Kind::Cast && (tested.type() == (is_floating(type_) ? FLOAT8OID : INT8OID) ||
                                                        (is_integer(type_) && tested.type() == INT4OID));
    return (widens ? tested[0] : tested).kind() == Kind::Column;
  }

  Ranges of_comparison(Term condition) const {
    const std::optional<ConstantTest> test = constant_test(condition, translate_);
    const Value bound = test && is_attribute(test->tested) ? as_bound(test->bound, type_) : Value();
    if (!test || bound.is_null()) return {};
    return {{attribute_, test->how < Comparison::Equal ? Value::null(type_) : bound,
             test->how > Comparison::Equal ? Value::null(type_) : bound}};
  }

  Ranges of_members(const IntegerSet& set) const {
    constexpr size_t most_ranges = 256;
    const size_t step = set.members.size() / most_ranges + 1;
    const auto bound = [&](size_t place) { return as_bound(Value::integer(set.members[place]), type_); };
    Ranges ranges;
    for (size_t first = 0; first < set.members.size(); first += step) {
      ranges.push_back({attribute_, bound(first), bound(std::min(first + step, set.members.size()) - 1)});
    }
    return ranges;
  }

  Ranges of_pattern(const std::string& pattern) const {
    std::string prefix = pattern.substr(0, pattern.find('%')), after = prefix;
    while (!after.empty() && after.back() == '\xff') after.pop_back();
    if (after.empty()) return {};
    ++after.back();
    return {{attribute_, as_bound(Value::string(prefix), type_), as_bound(Value::string(after), type_)}};
  }

  static Ranges both(Ranges left, const Ranges& right) {
    if (left.size() != 1 || right.size() != 1) return left.empty() ? right : left;
    if (left[0].low.is_null()) left[0].low = right[0].low;
    if (left[0].high.is_null()) left[0].high = right[0].high;
    return left;
  }
  static Ranges either(Ranges left, const Ranges& right) {
    if (left.empty() || right.empty()) return {};
    left.insert(left.end(), right.begin(), right.end());
    return left;
  }

  const Translator& translate_;
  size_t attribute_;
  TypeId type_;
};

}  // namespace

std::optional<size_t> sole_column(Term term) {
  const Reads reads(term);
  return reads.several ? std::nullopt : reads.column;
}

int sign_of_step(Term term) {
  if (term.kind() != Kind::Function) return 0;
  return (term.number() == find_kernel("+", TypeId::Int64, 2)) - (term.number() == find_kernel("-", TypeId::Int64, 2));
}

std::optional<ConstantTest> constant_test(Term condition, const Translator& translate) {
  const auto how = static_cast<Comparison>(condition.number());
  if (condition.kind() != Kind::Compare || how == Comparison::NotEqual) return std::nullopt;
  const int side = Reads(condition[0]).column ? 0 : 1;
  if (Reads(condition[1 - side]).column) return std::nullopt;
  const ExpressionPtr bound = translate(condition[1 - side]);
  if (bound->kind != Expression::Kind::Constant || bound->constant.is_null()) return std::nullopt;
  return ConstantTest{condition[side], side == 0 ? how : mirrored(how), bound->constant};
}

Ranges attribute_ranges(Term condition, size_t attribute, const Translator& translate) {
  return AttributeRanges(translate, attribute)(condition);
}

ValueBounds hull_of(const Ranges& ranges) {
  ValueBounds all = ranges.front();
  for (const auto& [attribute, low, high] : ranges) {
    if (compare(low, all.low) < 0) all.low = low;
    if (!all.high.is_null() && (high.is_null() || compare(high, all.high) > 0)) all.high = high;
  }
  return all;
}

}  // namespace scidb::pg
