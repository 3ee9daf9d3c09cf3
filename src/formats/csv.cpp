#include "formats/csv.h"

#include <algorithm>

#include "array/format/bytes.h"
#include "array/text.h"
#include "formats/csv_types.h"
#include "formats/import.h"

namespace scidb::formats {
namespace {

// A query's columns are found before it runs, and perhaps more than once, so only this much is read for that.
constexpr size_t inferred_bytes = size_t{8} << 20;
constexpr size_t head_records = 200, longest_title = 30;

struct Record {
  size_t filled() const { return fields.size() - std::count(fields.begin(), fields.end(), ""); }
  bool has_only_words() const {
    return std::all_of(fields.begin(), fields.end(),
                       [](const std::string& field) { return look_of(trim(field)) <= Look::Word; });
  }

  std::vector<std::string> fields;
  size_t start, end;  // in the head
};

InputFilePtr in_utf8(InputFilePtr file, std::string encoding) {
  const Bytes start = file->read_up_to(0, 4);
  if (encoding.empty() && (start.view().starts_with("\xff\xfe") || start.view().starts_with("\xfe\xff")))
    encoding = "UTF-16";
  if (encoding.empty() || to_lower(encoding) == "utf-8") return file;
  ByteWriter text;
  const auto invalid =
      transcode(file->read_up_to(0, file->size()).view(), encoding.c_str(), "UTF-8", [&](std::string_view part) {
        checkpoint();
        text.append(part);
      });
  if (invalid) throw error(sqlstate::bad_file_format, "byte {} of the file is not valid {}", *invalid + 1, encoding);
  return file_in_memory(text.bytes());
}

// Those that are not blank.
std::vector<Record> first_records(std::string_view head, const Punctuation& punctuation) {
  std::vector<Record> records;
  RecordScanner scanner(head, punctuation);
  const auto offset = [&] { return static_cast<size_t>(scanner.position() - head.data()); };
  while (!scanner.at_end() && records.size() < head_records) {
    checkpoint();
    const size_t start = offset();
    if (!scanner.skip_blank_record(true)) records.push_back({scanner.read_record(), start, offset()});
  }
  return records;
}

// The commonest count of fields, and the share of the records that have it.
std::pair<size_t, double> usual_width(std::span<const Record> records) {
  std::pair<size_t, double> usual = {0, 0};
  for (const Record& record : records) {
    const size_t width = record.fields.size();
    const double same = std::count_if(records.begin(), records.end(),
                                      [&](const Record& other) { return other.fields.size() == width; });
    if (std::pair(same / records.size(), width) > std::pair(usual.second, usual.first))
      usual = {width, same / records.size()};
  }
  return usual;
}

// A comma comes last, as it is also found inside numbers.
char likeliest_delimiter(std::string_view head, Punctuation punctuation) {
  std::pair<char, double> best = {',', 0};
  for (const char delimiter : {'\t', ';', '|', ','}) {
    punctuation.delimiter = delimiter;
    const auto [width, share] = usual_width(first_records(head, punctuation));
    if (width > 1 && share > best.second) best = {delimiter, share};
  }
  return best.first;
}

// Short lines are a title only if a header follows them.
size_t title_length(std::span<const Record> records) {
  const size_t width = usual_width(records).first;
  const auto is_title = [&](const Record& record) {
    if (record.fields[0].starts_with('#') && record.fields.size() != width) return true;
    return !record.fields[0].empty() &&
           (record.fields.size() < width ? 2 * record.filled() <= width + 1 : record.filled() == 1);
  };
  size_t length = 0;
  while (width > 1 && length < std::min(records.size(), longest_title) && is_title(records[length])) ++length;
  const bool header_follows =
      length + 1 < records.size() && records[length].filled() > 1 && records[length].has_only_words();
  return header_follows ? length : 0;
}

std::string attribute_name(std::string_view header, size_t place) {
  header = utf8_prefix(trim(header), max_name_size);
  return header.empty() ? fmt::format("a{}", place) : std::string(header);
}

class CsvPlan {
 public:
  CsvPlan(InputFilePtr file, CsvOptions options) : file_(std::move(file)), options_(std::move(options)) {
    layout_.punctuation = {.trims = true, .guarded = true};
    layout_.foreign = true;
    read_head();
    find_first_record();
    if (first_.fields.size() > max_attributes) {
      throw error(sqlstate::limit_exceeded, "the file has more than {} columns", max_attributes);
    }
    survey();
    if (options_.header ? *options_.header : starts_with_header()) {
      layout_.start += first_.end;
      names_ = first_.fields;
    } else {
      for (size_t place = 0; place < first_.fields.size(); ++place)
        columns_[place].add(first_.fields[place], layout_.start + first_.start);
      layout_.start += first_.start;
    }
    options_.schema ? match_schema(*options_.schema) : infer_schema();
    choose_spellings();
    look_at_quotes();
    look_for_total();
    check_limits(schema_);
  }

  NodePtr node() const {
    return make_import(
        "read_csv", schema_,
        [file = file_, layout = layout_, options = options_.import, warnings = warnings_](const Schema& schema) {
          for (const std::string& warning : warnings) options.warn(warning);
          return read_delimited(schema, *file, layout, options);
        });
  }

 private:
  // Excel's own way to name the delimiter: a first line such as `sep=;`.
  void read_delimiter_line() {
    const Bytes bytes = file_->read_up_to(layout_.start, 7);
    const std::string_view line = bytes.view();
    if (line.size() < 6 || !line.starts_with("sep=") || (line[5] != '\r' && line[5] != '\n')) return;
    options_.delimiter = options_.delimiter.value_or(line[4]);
    layout_.start += line.substr(5) == "\r\n" ? 7 : 6;
  }

  void read_head() {
    layout_.start = start_of_text(*file_);
    read_delimiter_line();
    head_ = file_->read_up_to(layout_.start, inferred_bytes);
    is_whole_ = layout_.start + head_.size >= file_->size();
    if (head_.view().substr(0, 4096).find('\0') != std::string_view::npos) {
      throw error(sqlstate::bad_file_format, "the file holds zero bytes, so it is not CSV in UTF-8")
          .with_hint(
              "Unpack a compressed file, save a workbook as CSV, or name the encoding, as in encoding: 'UTF-16LE'.");
    }
    layout_.punctuation.delimiter =
        options_.delimiter ? *options_.delimiter : likeliest_delimiter(head_.view(), layout_.punctuation);
    if (!is_whole_) head_.size = whole_records(head_.view(), layout_.punctuation);
  }

  void find_first_record() {
    RecordScanner scanner(head_.view(), layout_.punctuation);
    for (size_t left = options_.skip.value_or(0); left > 0 && !scanner.at_end(); --left) scanner.read_record();
    const size_t skipped = scanner.position() - head_.view().data();
    head_ = {head_.buffer.from(skipped), head_.size - skipped};
    layout_.start += skipped;

    const std::vector<Record> records = first_records(head_.view(), layout_.punctuation);
    if (records.empty()) {
      if (options_.schema && is_whole_) return;
      throw error(sqlstate::bad_file_format, "the file has no whole record{}", is_whole_ ? "" : " in its first 8 MB");
    }
    const size_t title = options_.skip ? 0 : title_length(records);
    first_ = records[title];
    check_utf8(*file_, {{head_.buffer, first_.end}, layout_.start});
    if (title == 0) return;
    warnings_.push_back(fmt::format("the lines before line {} are taken for a title; give skip: 0 to read them",
                                    place_of(*file_, layout_.start + first_.start).line));
  }

  std::vector<ColumnLooks> looks_in(const TextBlock& block) const {
    std::vector<ColumnLooks> columns(columns_.size());
    for (RecordScanner scanner(block.bytes.view(), layout_.punctuation); !scanner.at_end();) {
      checkpoint();
      const uint64_t offset = layout_.start + block.offset + (scanner.position() - block.bytes.view().data());
      size_t place = 0;
      do {
        const Field field = scanner.read_field();
        if (place < columns.size()) columns[place++].add(field.text, offset);
      } while (scanner.next_field());
    }
    return columns;
  }

  // Of all records but the first, which may be a header.
  void survey() {
    columns_.resize(first_.fields.size());
    parse_blocks(
        *file_in_memory(head_), first_.end,
        [&](std::string_view text) { return whole_records(text, layout_.punctuation); },
        [&](const TextBlock& block) { return looks_in(block); },
        [&](const std::vector<ColumnLooks>& found) {
          for (size_t place = 0; place < found.size(); ++place) columns_[place].merge(found[place]);
        });
  }

  bool names_attributes(const Schema& schema) const {
    return std::all_of(schema.attributes.begin(), schema.attributes.end(), [&](const Attribute& attribute) {
      return std::find(first_.fields.begin(), first_.fields.end(), attribute.name) != first_.fields.end();
    });
  }

  // It does if it has a word above a column of something else. Words above words are data under a schema that has
  // other names, and otherwise a header.
  bool starts_with_header() const {
    if (options_.schema && names_attributes(*options_.schema)) return true;
    const bool by_schema = options_.schema && options_.schema->attributes.size() == columns_.size();
    size_t words = 0, values = 0;
    for (size_t place = 0; place < columns_.size(); ++place) {
      const TypeId type = by_schema ? options_.schema->attributes[place].type.id : columns_[place].type();
      const Look look = look_of(trim(first_.fields[place]));
      if (type == TypeId::String || type == TypeId::Char || type == TypeId::Binary || type == TypeId::Sql ||
          look == Look::Missing)
        continue;
      ++(look == Look::Word && !parse_value(type, first_.fields[place]) ? words : values);
    }
    if (words + values == 0) return !options_.schema && first_.has_only_words();
    if (words == 0) return false;
    // A bad value in the first record must not make it vanish.
    if (values > 0) {
      throw error(sqlstate::bad_file_format,
                  "line {} may be a header or data, as only some of its fields fit their columns",
                  place_of(*file_, layout_.start + first_.start).line)
          .with_hint("Give header: true or header: false.");
    }
    return true;
  }

  // Spreadsheets pad a table with such columns.
  bool is_padding(size_t place) const {
    const bool unnamed = names_.empty() ? place + 1 == columns_.size() : names_[place].empty();
    return is_whole_ && unnamed && columns_[place].filled() == 0 && columns_.size() > 1 && first_.fields[place].empty();
  }

  void infer_schema() {
    schema_.dimensions = {{"i"}};
    for (size_t place = 0; place < columns_.size(); ++place) {
      layout_.columns.emplace_back();
      if (is_padding(place)) continue;
      layout_.columns.back().attribute = schema_.attributes.size();
      const std::string name = attribute_name(names_.empty() ? "" : names_[place], place);
      const std::optional<TypeId> as_dates = columns_[place].serial_date_type(name);
      schema_.attributes.push_back(
          {name, as_dates && options_.serial_dates == true ? *as_dates : columns_[place].type()});
      if (as_dates && !options_.serial_dates) warnings_.push_back(serial_date_warning(columns_[place], place, *file_));
      if (std::string warning = odd_word_warning(columns_[place], place, *file_); !warning.empty())
        warnings_.push_back(std::move(warning));
    }
    layout_.type_hint = fmt::format(
        "Numbers take no currency signs or thousands separators. Types are inferred from the first 8 MB; to choose "
        "them, give a schema like {}.",
        schema_text({schema_.attributes, schema_.dimensions, true}, Dialect::Classic));
  }

  // By name if the header has every attribute's, and else in order.
  void match_schema(const Schema& schema) {
    schema_ = schema;
    if (schema_.rank() != 1)
      throw error(sqlstate::invalid_parameter, "the schema of a CSV file has one dimension or none");
    if (std::exchange(schema_.dataframe, false)) schema_.dimensions = {{"i"}};
    const bool by_name = !names_.empty() && names_attributes(schema);
    layout_.columns.resize(by_name ? columns_.size() : schema.attributes.size());
    for (size_t attribute = 0; attribute < schema.attributes.size(); ++attribute) {
      const size_t place =
          by_name ? std::find(names_.begin(), names_.end(), schema.attributes[attribute].name) - names_.begin()
                  : attribute;
      if (layout_.columns[place].attribute)
        throw error(sqlstate::duplicate_column, "the schema names \"{}\" twice", names_[place]);
      layout_.columns[place].attribute = attribute;
    }
    columns_.resize(layout_.columns.size());
  }

  void choose_spellings() {
    const auto type_at = [&](size_t place) {
      const std::optional<size_t> attribute = layout_.columns[place].attribute;
      return attribute ? schema_.attributes[*attribute].type.id : TypeId::String;
    };
    for (size_t place = 0; place < columns_.size() && !options_.decimal_comma; ++place) {
      const ColumnLooks& column = columns_[place];
      if (is_number(type_at(place)) && column.count({Look::DecimalComma}) > column.count({Look::DecimalPoint}))
        options_.decimal_comma = true;
    }
    for (size_t place = 0; place < columns_.size(); ++place) {
      layout_.columns[place].spelling = spelling_of(columns_[place], place, type_at(place), options_, *file_);
    }
  }

  // Some programs quote every field, numbers too.
  void look_at_quotes() {
    const auto is_numeric = [](const Attribute& attribute) { return is_number(attribute.type.id); };
    if (std::none_of(schema_.attributes.begin(), schema_.attributes.end(), is_numeric)) return;
    RecordScanner scanner(head_.view().substr(names_.empty() ? first_.start : first_.end), layout_.punctuation);
    bool all_quoted = true;
    do all_quoted &= scanner.read_field().quoted;
    while (scanner.next_field());
    layout_.punctuation.quotes_all = all_quoted;
  }

  void look_for_total() {
    constexpr uint64_t tail_bytes = 4096;
    const uint64_t start = std::max(layout_.start, file_->size() - std::min(file_->size(), tail_bytes));
    const Bytes tail = file_->read_up_to(start, tail_bytes);
    const std::string_view text = trim(tail.view()), line = text.substr(text.find_last_of("\r\n") + 1);
    const std::string word = to_lower(RecordScanner(line, layout_.punctuation).read_field().text);
    if (word != "total" && word != "totals" && word != "grand total" && word != "sum") return;
    warnings_.push_back(fmt::format("the last line, {}, looks like a total, but is read as data", excerpt(line)));
  }

  InputFilePtr file_;
  CsvOptions options_;
  DelimitedLayout layout_;
  Bytes head_;  // from layout_.start, until the first record is known
  bool is_whole_ = false;
  Record first_ = {{}, 0, 0};
  std::vector<std::string> names_;
  std::vector<ColumnLooks> columns_;
  Schema schema_;
  std::vector<std::string> warnings_;
};

}  // namespace

NodePtr read_csv(InputFilePtr file, CsvOptions options) {
  file = in_utf8(std::move(file), options.encoding);
  return CsvPlan(std::move(file), std::move(options)).node();
}

}  // namespace scidb::formats
