#include "formats/format_name.h"

#include "array/error.h"
#include "array/text.h"
#include "formats/text_blocks.h"

namespace scidb::formats {

FormatName::FormatName(std::string_view text) {
  text = trim(text);
  const size_t colon = text.starts_with('(') ? std::string_view::npos : text.find(':');
  base = to_lower(text.substr(0, colon));
  if (colon != std::string_view::npos) options = text.substr(colon + 1);
}

bool FormatName::is_text_family() const {
  return base == "text" || base == "dense" || base == "sparse" || base == "lsparse" || base == "store";
}

void FormatName::allow(std::string_view known) const {
  if (options.find_first_not_of(known) == std::string::npos) return;
  throw error(sqlstate::invalid_parameter, "format '{}' has an unknown option in {}", base, excerpt(options))
      .with_hint(known.empty() ? "It takes none." : fmt::format("Its options are the letters {}.", known));
}

}  // namespace scidb::formats
