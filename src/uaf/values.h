// From the items of a statement to checked values.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/error.h"
#include "uaf/environment.h"
#include "uaf/parameters.h"
#include "uaf/syntax.h"

namespace scidb::uaf {

// A Date, a DateTime or a DateTimeTz, by what the text holds.
std::optional<Value> parse_time(std::string_view text);
// A literal or a parameter. A name gives its text.
Value value_of(const Item& item, Environment& environment);
// Nothing if the item is not a call of a unit. Throws if its count is wrong.
std::optional<Duration> duration_of(const Item& item, Environment& environment);

// Checks the items, which are `owner`'s, against the declarations.
Arguments bind_arguments(std::span<const Parameter> declared, std::span<const Item> items, const Item& owner,
                         Environment& environment);
// The same for values that stand in the order of the declarations, where NULL means absent.
Arguments bind_positional(std::span<const Parameter> declared, const Item& call, Environment& environment);
// `an integer from 0 to 100`
std::string allowed_values(const Parameter& parameter);

// `A, B or C`
std::string listed(std::span<const std::string> words, std::string_view conjunction = "or");
// The error for an item that is not one of these.
Error unknown_item(const Item& item, std::string_view owner, std::span<const std::string> known);
// The name that is spelled so, or else the only one that is but for its letter case. Throws if several are.
std::optional<size_t> find_name(std::span<const Field> fields, const Name& name);

}  // namespace scidb::uaf
