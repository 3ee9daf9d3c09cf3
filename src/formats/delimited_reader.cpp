#include "formats/delimited_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "array/calendar.h"
#include "array/text.h"
#include "formats/import.h"

namespace scidb::formats {
namespace {

class RecordParser {
 public:
  RecordParser(const Schema& schema, const DelimitedLayout& layout, const TextBlock& block)
      : attributes_(schema.attributes),
        layout_(layout),
        block_(block),
        scanner_(block.bytes.view(), layout.punctuation),
        cells_(attributes_,
               std::min(estimate_count(block.bytes.view(), '\n'), block.bytes.size / layout.columns.size() + 1)) {}

  ParsedCells parse(uint64_t max_errors) {
    // In TSV, that is how a lone empty string is written.
    const bool blank_is_cell = layout_.punctuation.escapes && attributes_.size() == 1 && is_text(attributes_[0]);
    while (!scanner_.at_end() && cells_.problem_count() <= max_errors) {
      if (blank_is_cell || !scanner_.skip_blank_record(layout_.foreign)) parse_record();
      if (cells_.size() % 1024 == 0) checkpoint();
    }
    return cells_.finish();
  }

 private:
  static bool is_text(const Attribute& attribute) {
    return attribute.type.id == TypeId::String || attribute.type.id == TypeId::Char || attribute.type.id == TypeId::Sql;
  }
  uint64_t offset_of(const char* at) const { return block_.offset + (at - block_.bytes.view().data()); }

  void parse_record() {
    const char* start = scanner_.position();
    size_t place = 0;
    bool more = true;
    for (const size_t count = layout_.columns.size(); place < count && more; ++place) {
      parse_field(place);
      more = scanner_.next_field();
    }
    if (more || place < layout_.columns.size()) finish_ragged(start, place, more);
    cells_.end_cell();
  }

  void parse_field(size_t place) {
    const DelimitedColumn& column = layout_.columns[place];
    const char* start = scanner_.position();
    if (column.attribute && !column.spelling.decimal_comma) {
      const char* end = cells_.push_number(*column.attribute, start, scanner_.end(), scanner_.field_ends());
      if (end) return scanner_.move_to(end);
    }
    const Field field = scanner_.read_field();
    if (field.fault) {
      cells_.report(place, offset_of(start),
                    error(sqlstate::bad_file_format, "{} {}", excerpt(field.raw), field.fault));
      if (column.attribute) cells_.push_unknown(*column.attribute);
    } else if (column.attribute && !push_field(*column.attribute, field, column.spelling)) {
      cells_.reject(*column.attribute, place, offset_of(start), field.text);
    }
  }

  std::optional<uint8_t> missing_byte(const Attribute& attribute, const Field& field) const {
    if (!is_text(attribute)) {
      if (field.text.empty() && attribute.type.id != TypeId::Binary) return plain_null;
      if (layout_.foreign && is_missing_word(field.text)) return plain_null;
    }
    if (field.quoted) return std::nullopt;
    if (field.raw.empty()) return layout_.punctuation.escapes ? std::nullopt : std::optional(plain_null);
    // Null is also a name.
    if (is_text(attribute) && field.raw.size() == 4 && field.raw[0] == 'N') return std::nullopt;
    return parse_missing(field.raw);
  }

  bool push_field(size_t place, const Field& field, Spelling spelling) {
    const Attribute& attribute = attributes_[place];
    if (const std::optional<uint8_t> missing = attribute.nullable ? missing_byte(attribute, field) : std::nullopt) {
      cells_.push_missing(place, *missing);
      return true;
    }
    const bool as_written = !layout_.foreign || is_text(attribute);
    const std::string_view text =
        as_written ? field.text : respell(field.text, attribute.type.id, spelling, respelled_);
    const char* end = text.data() + text.size();
    return cells_.push_number(place, text.data(), end, no_characters) || cells_.push_text(place, text);
  }

  void finish_ragged(const char* start, size_t found, bool more) {
    const size_t expected = layout_.columns.size();
    for (size_t place = found; place < expected; ++place) {
      if (const auto attribute = layout_.columns[place].attribute) cells_.push_unknown(*attribute);
    }
    bool only_padding = more && layout_.foreign;
    for (; more; more = scanner_.next_field(), ++found) only_padding &= scanner_.read_field().raw.empty();
    if (only_padding) return;
    std::string_view line(start, scanner_.position() - start);
    while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
    cells_.report(std::min(found, expected), offset_of(start),
                  error(sqlstate::bad_file_format, "{} has {} {}, not {}", excerpt(line), found,
                        found == 1 ? "field" : "fields", expected));
  }

  static constexpr CharSet no_characters{""};

  std::span<const Attribute> attributes_;
  const DelimitedLayout& layout_;
  const TextBlock& block_;
  RecordScanner scanner_;
  CellBuilder cells_;
  std::string respelled_;
};

// Where the records start, after the header.
uint64_t skip_header(const InputFile& file, DelimitedLayout& layout) {
  uint64_t offset = std::max(layout.start, start_of_text(file));
  for (size_t left = layout.header_records; left > 0 && offset < file.size();) {
    uint64_t unused = offset;
    const TextBlock block = read_blocks(file, unused, [&](std::string_view text) {
                              return whole_records(text, layout.punctuation);
                            }).front();
    RecordScanner scanner(block.bytes.view(), layout.punctuation);
    for (; left > 0 && !scanner.at_end(); --left) scanner.read_record();
    offset += scanner.position() - block.bytes.view().data();
  }
  return offset;
}

Tile split_lines(const Schema& schema, const Punctuation& punctuation, std::string_view text) {
  const size_t count = schema.attributes.size() - 1;
  CellBuilder cells(schema.attributes, std::min(estimate_count(text, '\n'), text.size() / count + 1));
  const auto push = [&](size_t place, std::string_view field) {
    if (!cells.push_text(place, field)) throw error(sqlstate::bad_file_format, "{} holds a zero byte", excerpt(field));
  };
  for (RecordScanner scanner(text, punctuation); !scanner.at_end(); cells.end_cell()) {
    checkpoint();
    size_t place = 0;
    bool more = true;
    for (; place < count && more; more = scanner.next_field()) push(place++, scanner.read_field().text);
    std::string remark = place < count ? "short" : more ? "long" : "";
    for (; more; more = scanner.next_field()) (remark += punctuation.delimiter) += scanner.read_field().text;
    for (; place < count; ++place) cells.push_missing(place, plain_null);
    remark.empty() ? cells.push_missing(count, plain_null) : push(count, remark);
  }
  return cells.finish().tile;
}

}  // namespace

void check_utf8(const InputFile& file, const TextBlock& block) {
  const std::string_view text = block.bytes.view();
  const std::optional<size_t> invalid = find_invalid_utf8(text);
  if (!invalid) return;
  throw error(sqlstate::bad_file_format, "line {} is not valid UTF-8 at {}",
              place_of(file, block.offset + *invalid).line, excerpt(text.substr(*invalid, 12)))
      .with_hint("Save the file as UTF-8, or name its encoding, as in encoding: 'windows-1252'.");
}

bool is_missing_word(std::string_view text) {
  static constexpr std::string_view words[] = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaT", "\\N"};
  return text.empty() || std::find(std::begin(words), std::end(words), text) != std::end(words);
}

std::optional<int64_t> serial_date(std::string_view text, bool decimal_comma) {
  // Before day 61, spreadsheets disagree on whether 1900 was a leap year.
  constexpr double first_day = 61, end_day = 2'958'466, day_of_1970 = 25'569, milliseconds_per_day = 86'400'000;
  std::string storage;
  const std::optional<Value> days =
      parse_value(TypeId::Double, respell(text, TypeId::Double, {.decimal_comma = decimal_comma}, storage));
  if (!days || !(days->as<double>() >= first_day && days->as<double>() < end_day)) return std::nullopt;
  return std::llround((days->as<double>() - day_of_1970) * milliseconds_per_day) * 1000;
}

std::string_view respell(std::string_view text, TypeId type, Spelling spelling, std::string& storage) {
  text = trim(text);
  if (type == TypeId::Bool) return storage = to_lower(text);
  if (is_number(type) || type == TypeId::Numeric) {
    if (!spelling.decimal_comma) return text;
    // A point is then no decimal mark, and must not pass for one.
    storage = text;
    for (char& character : storage) character = character == ',' ? '.' : character == '.' ? ',' : character;
    return storage;
  }
  if (const auto time = spelling.serial_dates ? serial_date(text, spelling.decimal_comma) : std::nullopt) {
    storage = format_datetime(*time);
    return type == TypeId::Date && *time % microseconds_per_day == 0 ? std::string_view(storage).substr(0, 10)
                                                                     : storage;
  }
  // parse_value takes month/day/year, day.month.year and day-Mon-year.
  const size_t first = text.find_first_not_of("0123456789");
  if (!is_time(type) || first == 0 || first > 2 || first + 1 >= text.size()) return text;
  const size_t second = text.find(text[first], first + 1);
  const bool named_month = text[first + 1] > '9';
  if (second == std::string_view::npos || !std::strchr(named_month ? " /" : "/-", text[first])) return text;
  storage = text;
  storage[first] = storage[second] = named_month ? '-' : spelling.day_first ? '.' : '/';
  return storage;
}

NodePtr read_delimited(const Schema& schema, const InputFile& file, DelimitedLayout layout,
                       const ImportOptions& options) {
  if (layout.columns.empty()) {
    for (size_t place = 0; place < schema.attributes.size(); ++place) layout.columns.push_back({place});
  }
  CellSequence cells(schema);
  ProblemTally tally(file, options);
  const uint64_t start = skip_header(file, layout);
  parse_blocks(
      file, start, [&](std::string_view text) { return whole_records(text, layout.punctuation); },
      [&](const TextBlock& block) {
        if (layout.foreign) check_utf8(file, block);
        return RecordParser(schema, layout, block).parse(options.max_errors);
      },
      [&](ParsedCells& parsed) {
        for (Problem& problem : parsed.problems) {
          if (problem.failure.state == sqlstate::invalid_text) problem.failure.hint = layout.type_hint;
        }
        tally.add(parsed.problems);
        cells.append(std::move(parsed.tile));
      });
  tally.finish();
  return cells.finish();
}

NodePtr read_split_lines(const Schema& schema, const InputFile& file, DelimitedLayout layout) {
  CellSequence cells(schema);
  const uint64_t start = skip_header(file, layout);
  parse_blocks(
      file, start, [&](std::string_view text) { return whole_records(text, layout.punctuation); },
      [&](const TextBlock& block) { return split_lines(schema, layout.punctuation, block.bytes.view()); },
      [&](Tile& tile) { cells.append(std::move(tile)); });
  return cells.finish();
}

}  // namespace scidb::formats
