// Kinds of argument that several operators take.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "afl/call.h"
#include "engine/expression/functions.h"

namespace scidb::afl {

// A positive integer, if the phrase is there.
inline std::optional<int64_t> count_in(const Call& call, const Syntax* phrase, std::string_view what) {
  if (phrase == nullptr) return std::nullopt;
  const int64_t count = call.binder().integer(*phrase, what);
  if (count < 1) throw call.error(sqlstate::invalid_parameter, "{} must be positive, not {}", what, count);
  return count;
}
inline std::optional<int64_t> keyword_count(Call& call, std::string_view keyword) {
  return count_in(call, call.keyword(keyword), keyword);
}
inline std::optional<int64_t> optional_count(Call& call, std::string_view keyword) {
  return count_in(call, call.optional(keyword), keyword);
}

// False if the phrase is not there.
inline bool flag_in(const Call& call, const Syntax* phrase, std::string_view what) {
  return phrase != nullptr && call.binder().constant(*phrase, TypeId::Bool, what).as<uint8_t>() != 0;
}

inline std::optional<bool> keyword_choice(Call& call, std::string_view keyword) {
  const Syntax* phrase = call.keyword(keyword);
  return phrase != nullptr ? std::optional(flag_in(call, phrase, keyword)) : std::nullopt;
}

inline bool keyword_flag(Call& call, std::string_view keyword) { return keyword_choice(call, keyword) == true; }

inline std::string text_in(const Call& call, const Syntax& phrase, std::string_view what) {
  return call.binder().constant(phrase, TypeId::String, what).bytes;
}

inline std::string name_or_text(const Call& call, const Syntax& phrase) {
  return phrase.kind == Syntax::Kind::Name ? phrase.text : text_in(call, phrase, "a name");
}

// As many as come next. One that is named twice counts once. With `before_option`, a last bare word that names no field
// is left, since that is how the SQL functions pass an option.
std::vector<size_t> distinct_dimensions(Call& call, const Schema& input, bool before_option = false);

// A field's value in each cell: on a labelled axis, the label.
inline ExpressionPtr value_of(const Schema& input, Binder::Field field) {
  return field.is_dimension ? dimension_of(input, field.place) : attribute_of(input, field.place);
}

// A numeric attribute as a double.
inline ExpressionPtr real_attribute(const Call& call, const Schema& schema, size_t place) {
  const Attribute& attribute = schema.attributes[place];
  if (!is_number(attribute.type.id) && attribute.type.id != TypeId::Numeric) {
    throw call.error(sqlstate::type_mismatch, "attribute \"{}\" is {}, not a number", attribute.name,
                     type_name(attribute.type));
  }
  return cast(attribute_of(schema, place), TypeId::Double);
}

inline Attribute result_named(std::string name) { return {std::move(name), TypeId::Double, false}; }

// The position on the axis that has each value as its label, or null. On a plain axis it is the value itself.
ExpressionPtr position_on(const Dimension& axis, ExpressionPtr value);

// An attribute that holds a field's values.
inline Attribute attribute_for(const Schema& input, Binder::Field field) {
  if (!field.is_dimension) return input.attributes[field.place];
  const Dimension& axis = input.dimensions[field.place];
  return {.name = axis.name,
          .type = axis.value_type(),
          .nullable = false,
          .properties = axis.properties,
          .qualifiers = axis.qualifiers};
}

}  // namespace scidb::afl
