// CSV and TSV into the one dimension of an array.
#pragma once

#include <optional>
#include <vector>

#include "engine/node.h"
#include "formats/cell_builder.h"
#include "formats/records.h"

namespace scidb::formats {

// How people and spreadsheets write values, beyond what SciDB's own files hold.
struct Spelling {
  bool decimal_comma = false;
  bool day_first = false;     // in 01/02/2024
  bool serial_dates = false;  // a spreadsheet's count of days
};

struct DelimitedColumn {
  std::optional<size_t> attribute;  // without one, the column is ignored
  Spelling spelling = {};
};

struct DelimitedLayout {
  Punctuation punctuation;
  uint64_t start = 0;  // in bytes
  size_t header_records = 0;
  std::vector<DelimitedColumn> columns = {};  // by default, the attributes in order
  // A file that SciDB did not write: it must be UTF-8, may have blank rows, and has many words for a missing value.
  bool foreign = false;
  std::string type_hint = {};  // for a value that does not fit its type
};

void check_utf8(const InputFile& file, const TextBlock& block);
// Words such as NA that stand for a missing number or time in a foreign file.
bool is_missing_word(std::string_view text);
// The time that a spreadsheet means by a number, in microseconds since 1970, if it is from March 1900 to the year 9999.
std::optional<int64_t> serial_date(std::string_view text, bool decimal_comma);
// The text as parse_value reads it. May use `storage`.
std::string_view respell(std::string_view text, TypeId type, Spelling spelling, std::string& storage);

NodePtr read_delimited(const Schema& schema, const InputFile& file, DelimitedLayout layout,
                       const ImportOptions& options);

// Each line as `count` strings, then a string that says whether it was `short` or `long`, with the rest of a long one.
NodePtr read_split_lines(const Schema& schema, const InputFile& file, DelimitedLayout layout);

}  // namespace scidb::formats
