#pragma once

#include <string>
#include <string_view>

namespace scidb::formats {

// A format as users name it: `csv+:lN`, or a binary template in parentheses.
struct FormatName {
  explicit FormatName(std::string_view text);

  bool is_template() const { return base.starts_with('('); }
  bool is_text_family() const;
  bool has(char option) const { return options.find(option) != std::string::npos; }
  // Refuses any option but these.
  void allow(std::string_view known) const;

  std::string base;  // in lower case
  std::string options;
};

}  // namespace scidb::formats
