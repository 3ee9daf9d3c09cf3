// Inferring the type of a CSV column from how its fields look.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formats/csv.h"
#include "formats/delimited_reader.h"

namespace scidb::formats {

enum class Look : uint8_t {
  Missing,
  Word,
  Boolean,
  Integer,
  LongInteger,   // past int64
  LeadingZero,   // 007
  DecimalPoint,  // 1.5
  PointOrGroup,  // 1.234
  DecimalComma,  // 1,5
  CommaOrGroup,  // 1,234
  Decorated,     // $1,234.50 and 5%
  Date,          // the year or the month's name tells the order
  DayFirst,      // 13/02/2024
  MonthFirst,    // 02/13/2024
  EitherOrder,   // 01/02/2024
  ShortYear,     // 01/02/24
  Zoned,
};
inline constexpr size_t look_count = static_cast<size_t>(Look::Zoned) + 1;

Look look_of(std::string_view field);

class ColumnLooks {
 public:
  // `offset` is the field's, in the file.
  void add(std::string_view field, uint64_t offset);
  // The other's fields come later.
  void merge(const ColumnLooks& other);

  size_t count(std::initializer_list<Look> looks) const;
  size_t filled() const { return total_ - count({Look::Missing}); }
  bool only(std::initializer_list<Look> looks) const { return filled() > 0 && count(looks) == filled(); }
  // String unless all fields are of one kind.
  TypeId type() const;
  // The type of time that the numbers would be, if they look like a spreadsheet's dates under this header.
  std::optional<TypeId> serial_date_type(std::string_view header) const;

  struct Example {
    std::string text;
    uint64_t offset = UINT64_MAX;
  };
  // The first field with one of these looks.
  Example example(std::initializer_list<Look> looks) const;

 private:
  std::array<size_t, look_count> counts_ = {};
  std::array<Example, look_count> examples_;
  size_t total_ = 0;
  bool has_time_of_day_ = false;
  Range whole_parts_ = {max_coordinate, min_coordinate};  // of the numbers; any other field counts as huge
};

// How to read the column as this type. Refuses to guess, with an error that names the line.
Spelling spelling_of(const ColumnLooks& column, size_t place, TypeId type, const CsvOptions& options,
                     const InputFile& file);
// A warning for a column that a few words keep from being numbers or times, or an empty string.
std::string odd_word_warning(const ColumnLooks& column, size_t place, const InputFile& file);
std::string serial_date_warning(const ColumnLooks& column, size_t place, const InputFile& file);

}  // namespace scidb::formats
