// CSV as people and other programs write it.
#pragma once

#include <optional>
#include <string>

#include "engine/node.h"
#include "formats/cell_builder.h"

namespace scidb::formats {

// What is not set is inferred from the start of the file. What could be read in two ways is then an error.
struct CsvOptions {
  std::optional<Schema> schema;
  std::optional<char> delimiter;
  std::optional<bool> header;
  std::optional<size_t> skip;  // records before the header
  std::optional<bool> decimal_comma;
  std::optional<bool> day_first;
  std::optional<bool> serial_dates;
  std::string encoding;
  ImportOptions import;
};

NodePtr read_csv(InputFilePtr file, CsvOptions options);

}  // namespace scidb::formats
