#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace scidb {

// The five characters of an SQLSTATE.
struct SqlState {
  std::string_view code;
  bool operator==(const SqlState&) const = default;
};

namespace sqlstate {
inline constexpr SqlState not_supported{"0A000"};
inline constexpr SqlState data_exception{"22000"};
inline constexpr SqlState out_of_range{"22003"};
inline constexpr SqlState invalid_datetime{"22007"};
inline constexpr SqlState datetime_overflow{"22008"};
inline constexpr SqlState substring_error{"22011"};
inline constexpr SqlState division_by_zero{"22012"};
inline constexpr SqlState invalid_regex{"2201B"};
inline constexpr SqlState invalid_parameter{"22023"};
inline constexpr SqlState outside_bounds{"2202E"};
inline constexpr SqlState invalid_text{"22P02"};
inline constexpr SqlState invalid_binary{"22P03"};
inline constexpr SqlState bad_file_format{"22P04"};
inline constexpr SqlState not_null_violation{"23502"};
inline constexpr SqlState unique_violation{"23505"};
inline constexpr SqlState serialization_failure{"40001"};
inline constexpr SqlState insufficient_privilege{"42501"};
inline constexpr SqlState syntax_error{"42601"};
inline constexpr SqlState duplicate_column{"42701"};
inline constexpr SqlState ambiguous_column{"42702"};
inline constexpr SqlState undefined_column{"42703"};
inline constexpr SqlState undefined_object{"42704"};
inline constexpr SqlState type_mismatch{"42804"};
inline constexpr SqlState wrong_object_type{"42809"};
inline constexpr SqlState undefined_function{"42883"};
inline constexpr SqlState undefined_array{"42P01"};
inline constexpr SqlState undefined_parameter{"42P02"};
inline constexpr SqlState duplicate_array{"42P07"};
inline constexpr SqlState invalid_definition{"42P16"};
inline constexpr SqlState out_of_memory{"53200"};
inline constexpr SqlState limit_exceeded{"54000"};
inline constexpr SqlState too_complex{"54001"};
inline constexpr SqlState wrong_state{"55000"};
inline constexpr SqlState cancelled{"57014"};
inline constexpr SqlState io_error{"58030"};
inline constexpr SqlState undefined_file{"58P01"};
inline constexpr SqlState internal{"XX000"};
inline constexpr SqlState corrupt_data{"XX001"};
}  // namespace sqlstate

// What every layer throws. The message is lower case without a full stop; the detail and the hint are sentences.
struct Error : std::exception {
  Error(SqlState state, std::string message) : state(state), message(std::move(message)) {}
  const char* what() const noexcept override { return message.c_str(); }

  Error with_detail(std::string text) &&;
  Error with_hint(std::string text) &&;
  Error at(size_t offset) &&;

  SqlState state;
  std::string message;
  std::string detail;
  std::string hint;
  std::optional<size_t> position;  // a byte offset into `statement`
  std::string statement;
};

Error format_error(SqlState state, fmt::string_view format, fmt::format_args arguments);

// Use as `throw error(sqlstate::out_of_range, "...", ...).with_hint("...")`.
template <class... Arguments>
Error error(SqlState state, fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  return format_error(state, format, fmt::make_format_args(arguments...));
}

}  // namespace scidb
