#include "formats/csv_types.h"

#include <re2/re2.h>
#include <strings.h>

#include <algorithm>
#include <charconv>

#include "array/calendar.h"
#include "array/text.h"

namespace scidb::formats {
namespace {

using enum Look;

size_t count_digits(std::string_view text, size_t first) {
  size_t end = first;
  while (end < text.size() && is_digit(text[end])) ++end;
  return end - first;
}

// Digits with at most one mark and an exponent. Word for anything else.
Look plain_number(std::string_view text) {
  const size_t start = text[0] == '-' || text[0] == '+', whole = count_digits(text, start);
  const bool leading_zero = whole > 0 && text[start] == '0';
  size_t at = start + whole;
  if (at == text.size()) {
    if (whole == 0) return Word;
    if (leading_zero && whole > 1) return LeadingZero;
    return whole < 19 || parse_value(TypeId::Int64, text) ? Integer : LongInteger;
  }
  const bool comma = text[at] == ',', has_mark = comma || text[at] == '.';
  const size_t fraction = has_mark ? count_digits(text, ++at) : 0;
  at += fraction;
  if (whole + fraction == 0 || (comma && (whole == 0 || fraction == 0))) return Word;
  if (at == text.size() && fraction == 3 && whole > 0 && whole <= 3 && !leading_zero)
    return comma ? CommaOrGroup : PointOrGroup;
  if (at + 1 < text.size() && (text[at] == 'e' || text[at] == 'E')) {
    const size_t exponent = at + 1 + (text[at + 1] == '-' || text[at + 1] == '+');
    if (const size_t digits = count_digits(text, exponent); digits > 0 && digits <= 3) at = exponent + digits;
  }
  return at < text.size() ? Word : comma ? DecimalComma : DecimalPoint;
}

bool is_decorated_number(std::string_view text) {
  static const RE2 pattern(
      R"([-+(\x{2212}\x{2013}]?\p{Sc}? ?-?(\d{1,3}([,.' \x{a0}\x{202f}\x{2019}]\d{3})+|\d+)([.,]\d+)?[ \x{a0}]?[-%)\p{Sc}]?)");
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

Look time_look(std::string_view text) {
  const size_t first = count_digits(text, 0);
  if (first == 0 || first == text.size() || text[first] == ':') return Word;
  const char separator = text[first];
  const size_t last_separator = text.find(separator, first + 1);
  if (last_separator == std::string_view::npos) return Word;
  const auto parses = [&](bool day_first) {
    std::string storage;
    return parse_datetime(respell(text, TypeId::DateTime, {.day_first = day_first}, storage)).has_value();
  };
  if (first == 4) return parses(false) ? Date : ZonedTime::parse(text) ? Zoned : Word;
  const bool month_first = parses(false), day_first = parses(true);
  if (first > 2 || (!month_first && !day_first)) return Word;
  if (count_digits(text, last_separator + 1) != 4) return separator == '.' ? Word : ShortYear;
  if (separator == '.' || !is_digit(text[first + 1])) return Date;
  return !month_first ? DayFirst : !day_first ? MonthFirst : EitherOrder;
}

bool equals_word(std::string_view text, std::string_view word) {
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

std::string located(const InputFile& file, size_t place, const ColumnLooks::Example& example, std::string_view cause) {
  return fmt::format("line {}, column {}: {} {}", place_of(file, example.offset).line, place + 1, excerpt(example.text),
                     cause);
}

}  // namespace

Look look_of(std::string_view field) {
  if (field.empty()) return Missing;
  if (const Look number = plain_number(field); number != Word) return number;
  if (is_missing_word(field)) return Missing;
  if (equals_word(field, "true") || equals_word(field, "false")) return Boolean;
  const std::string_view unsigned_part = field.substr(field[0] == '-' || field[0] == '+');
  if (equals_word(unsigned_part, "nan") || equals_word(unsigned_part, "inf") || equals_word(unsigned_part, "infinity"))
    return DecimalPoint;
  constexpr size_t longest_time = 48;
  if (field.size() > longest_time || (field[0] >= 'A' && field[0] <= 'z')) return Word;
  const Look time = time_look(field);
  return time == Word && is_decorated_number(field) ? Decorated : time;
}

void ColumnLooks::add(std::string_view field, uint64_t offset) {
  field = trim(field);
  const Look look = look_of(field);
  if (counts_[static_cast<size_t>(look)]++ == 0)
    examples_[static_cast<size_t>(look)] = {std::string(field.substr(0, 100)), offset};
  if (look >= Date) has_time_of_day_ |= field.find(':') != std::string_view::npos;
  if (look != Missing && whole_parts_.high != max_coordinate) {
    int64_t whole = max_coordinate;
    if (look == Integer || look == DecimalPoint || look == DecimalComma)
      std::from_chars(field.begin(), field.end(), whole);
    whole_parts_ = {std::min(whole_parts_.low, whole), std::max(whole_parts_.high, whole)};
  }
  ++total_;
}

void ColumnLooks::merge(const ColumnLooks& other) {
  for (size_t look = 0; look < look_count; ++look) {
    if (counts_[look] == 0) examples_[look] = other.examples_[look];
    counts_[look] += other.counts_[look];
  }
  total_ += other.total_;
  has_time_of_day_ |= other.has_time_of_day_;
  whole_parts_ = {std::min(whole_parts_.low, other.whole_parts_.low),
                  std::max(whole_parts_.high, other.whole_parts_.high)};
}

size_t ColumnLooks::count(std::initializer_list<Look> looks) const {
  size_t sum = 0;
  for (const Look look : looks) sum += counts_[static_cast<size_t>(look)];
  return sum;
}

ColumnLooks::Example ColumnLooks::example(std::initializer_list<Look> looks) const {
  Example first;
  for (const Look look : looks) {
    if (examples_[static_cast<size_t>(look)].offset < first.offset) first = examples_[static_cast<size_t>(look)];
  }
  return first;
}

TypeId ColumnLooks::type() const {
  if (only({Boolean})) return TypeId::Bool;
  if (only({Integer})) return TypeId::Int64;
  if (only({Integer, LongInteger})) return TypeId::Numeric;
  if (only({Integer, LongInteger, LeadingZero})) return TypeId::String;
  if (only({Integer, LongInteger, LeadingZero, DecimalPoint, PointOrGroup, DecimalComma, CommaOrGroup, Decorated}))
    return TypeId::Double;
  if (only({Date, DayFirst, MonthFirst, EitherOrder, ShortYear}))
    return has_time_of_day_ ? TypeId::DateTime : TypeId::Date;
  return only({Zoned, Date}) ? TypeId::DateTimeTz : TypeId::String;
}

std::optional<TypeId> ColumnLooks::serial_date_type(std::string_view header) const {
  static const RE2 names_a_time(
      R"((?i)date|datum|day|time|when|fecha|born|birth|(^|[_ ])(start|end)($|[_ ])|[_ ](at|on)$)");
  constexpr Range years_1930_to_2099{10'959, 73'050}, years_2000_to_2039{36'526, 51'135};
  const Range likely =
      RE2::PartialMatch({header.data(), header.size()}, names_a_time) ? years_1930_to_2099 : years_2000_to_2039;
  if (filled() == 0 || !likely.contains(whole_parts_.low) || !likely.contains(whole_parts_.high)) return std::nullopt;
  return only({Integer}) ? TypeId::Date : TypeId::DateTime;
}

Spelling spelling_of(const ColumnLooks& column, size_t place, TypeId type, const CsvOptions& options,
                     const InputFile& file) {
  const auto refuse = [&](std::initializer_list<Look> looks, std::string_view cause, std::string hint) {
    if (column.count(looks) == 0) return;
    throw Error(sqlstate::invalid_text, located(file, place, column.example(looks), cause)).with_hint(std::move(hint));
  };
  Spelling spelling;
  if (is_number(type) || type == TypeId::Numeric) {
    spelling.decimal_comma = options.decimal_comma.value_or(false) &&
                             column.count({DecimalPoint}) <= column.count({DecimalComma, CommaOrGroup});
    if (!options.decimal_comma && column.count({Decorated, DecimalPoint}) == 0) {
      refuse({CommaOrGroup}, "may have a decimal comma or a thousands separator",
             "Give decimal: ',' for a decimal comma. Thousands separators must be removed.");
    }
  } else if (is_time(type)) {
    spelling.serial_dates = options.serial_dates.value_or(false);
    spelling.decimal_comma = spelling.serial_dates && column.count({DecimalComma}) > 0;
    if (!spelling.serial_dates && column.serial_date_type("date")) {
      refuse({Integer, DecimalPoint, DecimalComma}, "is a number, not a date",
             "Give serial_dates: true for a spreadsheet's dates.");
    }
    refuse({ShortYear}, "has a year of two digits",
           "Write dates as 2024-02-01, or give a schema that reads them as strings.");
    spelling.day_first = options.day_first.value_or(column.count({DayFirst}) > column.count({MonthFirst}));
    if (!options.day_first && column.count({DayFirst, MonthFirst}) == 0) {
      refuse({EitherOrder}, "may have the day or the month first", "Give day_first: true or day_first: false.");
    }
  }
  return spelling;
}

std::string odd_word_warning(const ColumnLooks& column, size_t place, const InputFile& file) {
  const size_t words = column.count({Word});
  if (words == 0 || 2 * words > column.filled()) return {};
  return located(file, place, column.example({Word}),
                 "is not a number or a time as most of its column is, so all are read as strings");
}

std::string serial_date_warning(const ColumnLooks& column, size_t place, const InputFile& file) {
  return located(file, place, column.example({Integer, DecimalPoint, DecimalComma}),
                 "may be a spreadsheet's date, but is read as a number; give serial_dates: true or false");
}

}  // namespace scidb::formats
