// The attributes of <materialize>, as text that has been checked.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/error.h"
#include "array/schema.h"

namespace scidb::materializing {

using Names = std::vector<std::string>;

class Options {
 public:
  // Refuses an unknown attribute, a bad value, and one that is given twice.
  void set(std::string_view name, std::string value);
  void set_from_element(std::string_view xml);
  void erase(std::string_view name);
  void check_conflicts() const;
  // Refuses an attribute that lacks the one which it refines.
  void check_needs() const;
  // What to say of the attributes that change nothing here.
  std::vector<std::string> idle_notices() const;

  // Null if the attribute was not given.
  const std::string* find(std::string_view name) const { return find_property(given_, name); }
  // These take an attribute that was not given as empty, or 0.
  std::string_view text(std::string_view name) const;
  bool has(std::string_view name) const { return !text(name).empty(); }
  bool flag(std::string_view name) const { return text(name) == "1"; }
  Names names(std::string_view name) const;
  std::vector<Names> name_lists(std::string_view name) const;
  // Nothing unless the value is an integer.
  std::optional<int64_t> integer(std::string_view name) const;

  bool appends() const { return flag("append") || flag("end_append"); }

  // The attributes that stay with a table whose columns have these names.
  Properties settings(const Names& columns) const;
  // The other way round. The columns may have been renamed since.
  static Options of_table(const Properties& settings, const Names& columns);
  // For an append: takes the table's attributes where none was given, and refuses another layout.
  void inherit(const Options& table);

 private:
  bool is_on(std::string_view name) const;

  Properties given_;
};

// As a list of names spells them: with commas, and in double quotes where need be.
std::string join_names(std::span<const std::string> names);
// The place of a column that `attribute` names: exactly if there is one, or else in another letter case.
size_t find_column(std::span<const std::string> columns, std::string_view name, std::string_view attribute);
Error bad_value(std::string_view attribute, std::string_view value);

}  // namespace scidb::materializing
