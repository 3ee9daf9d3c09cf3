// Values as the fields of a text file.
#pragma once

#include <string>
#include <string_view>

#include "array/column.h"
#include "array/format/bytes.h"
#include "array/text.h"

namespace scidb::formats {

struct ValueStyle {
  enum class Quoting {
    Backslash,  // the text formats
    Csv,        // double quotes are doubled, and single ones take a backslash
    None,       // TSV
  };

  Quoting quoting = Quoting::Backslash;
  char quote = '\'';
  std::string null = "null";
  int digits = exact_digits;
  bool guarded = false;  // see needs_guard
};

void write_value(ByteWriter& out, const Column& column, size_t row, const ValueStyle& style);
void write_string(ByteWriter& out, std::string_view text, const ValueStyle& style);
void write_integer(ByteWriter& out, int64_t number);

}  // namespace scidb::formats
