#include "array/error.h"

namespace scidb {

Error Error::with_detail(std::string text) && {
  detail = std::move(text);
  return std::move(*this);
}

Error Error::with_hint(std::string text) && {
  hint = std::move(text);
  return std::move(*this);
}

Error Error::at(size_t offset) && {
  position = offset;
  return std::move(*this);
}

Error format_error(SqlState state, fmt::string_view format, fmt::format_args arguments) {
  return {state, fmt::vformat(format, arguments)};
}

}  // namespace scidb
