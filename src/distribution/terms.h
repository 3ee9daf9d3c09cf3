// What the parts of a condition mean. Arithmetic is in doubles and raises no error, and logic has SQL's three values.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "distribution/source.h"

namespace scidb::distribution {

// Holds every double and every 64-bit integer.
using Exact = long double;

// What a key of a whole-numbered type stands for, less the key.
constexpr Exact key_origin(TypeId type) { return type == TypeId::UInt64 ? 0x1p63L : 0; }

struct Term {
  static Term of_number(Exact number);
  static Term of_text(std::string_view text);

  ExpressionPtr value;               // null for a word that names no column
  std::optional<Exact> number = {};  // of a literal
  std::string word = {};
  bool spells_number = false;  // text that arithmetic may read
  size_t offset = 0;           // of a word that names no column
};

// A decimal or `0x` literal, with any sign and any suffix of U and L.
std::optional<Exact> parse_number(std::string_view text);
// An ISO time as microseconds since 1970. Without an offset, a zoned type's is in the session's time zone.
int64_t parse_time(std::string_view text, TypeId type);

ExpressionPtr expression_of(const Term& term, const Source& source);
// A time counts as its seconds since 1970.
ExpressionPtr real_of(const Term& term, const Source& source);
// A number is true unless it is zero.
ExpressionPtr truth_of(const Term& term, const Source& source);

// `how` is one of = <> < <= > >=.
ExpressionPtr compare_terms(std::string_view how, Term left, Term right, const Source& source);
ExpressionPtr is_among(const Term& tested, std::span<const Term> members, const Source& source);
ExpressionPtr is_like(const Term& tested, std::string_view pattern, const Source& source);
ExpressionPtr contains_word(const Term& tested, std::string_view word, const Source& source);
ExpressionPtr negation(ExpressionPtr truth);
// Joins at least one part in a tree of the least depth.
ExpressionPtr join_all(std::span<const ExpressionPtr> parts, ExpressionPtr (*join)(ExpressionPtr, ExpressionPtr));

// The name is in lower case, or is an arithmetic operator.
Term apply_function(std::string_view name, std::span<const Term> arguments, const Source& source);

}  // namespace scidb::distribution
