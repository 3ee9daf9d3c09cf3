// The header is a Python dictionary, as text.
#include "formats/npy_header.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "array/error.h"
#include "formats/npy.h"
#include "formats/text_scanner.h"

namespace scidb::formats {
namespace {

constexpr size_t longest_header = size_t{1} << 20;
constexpr size_t widest_field = size_t{1} << 24;

Error bad_header(std::string_view cause) { return error(sqlstate::bad_file_format, "invalid npy file: {}", cause); }

Error unsupported(std::string_view what) {
  return error(sqlstate::not_supported, "an npy file of {} cannot be read", what)
      .with_hint("It may hold booleans, integers, floats, strings and times, or flat records of those.");
}

std::optional<TypeId> type_of(char kind, size_t size, std::string_view unit) {
  const auto sized = [&](TypeId narrowest) -> std::optional<TypeId> {
    if (size > 8 || !std::has_single_bit(size)) return std::nullopt;
    return static_cast<TypeId>(static_cast<int>(narrowest) + std::countr_zero(size));
  };
  switch (kind) {
    case 'b': return size == 1 ? std::optional(TypeId::Bool) : std::nullopt;
    case 'i': return sized(TypeId::Int8);
    case 'u': return sized(TypeId::UInt8);
    case 'f':
      return size == 8                ? std::optional(TypeId::Double)
             : size == 2 || size == 4 ? std::optional(TypeId::Float)
                                      : std::nullopt;
    case 'S':
    case 'U': return TypeId::String;
    case 'V': return TypeId::Binary;
    case 'm': return size == 8 ? std::optional(TypeId::Int64) : std::nullopt;
    case 'M':
      for (const std::string_view known : {"Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns"}) {
        if (size == 8 && unit == known) return unit == "D" ? TypeId::Date : TypeId::DateTime;
      }
      return std::nullopt;
    default: return std::nullopt;
  }
}

// Such as `<f8` and `<M8[ms]`.
NpyField parse_dtype(std::string name, std::string_view dtype, size_t offset) {
  size_t size = 0;
  const char* after = dtype.size() > 2 ? std::from_chars(dtype.begin() + 2, dtype.end(), size).ptr : dtype.end();
  const std::string_view unit = dtype.end() - after > 2 ? std::string_view(after + 1, dtype.end() - 1) : "";
  const std::optional<TypeId> type = size > 0 && size <= widest_field ? type_of(dtype[1], size, unit) : std::nullopt;
  if (!type) throw unsupported("type " + excerpt(dtype));
  return {std::move(name),  *type, dtype[1], dtype[0] == '>', offset, dtype[1] == 'U' ? 4 * size : size,
          std::string(unit)};
}

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : in_(text) {}

  NpyHeader parse() {
    bool has_shape = false;
    expect('{');
    for_each_item('}', [&] {
      const std::string key = word();
      expect(':');
      if (key == "descr") {
        parse_fields();
      } else if (key == "fortran_order") {
        const std::string flag = word();
        if (flag != "True" && flag != "False") throw malformed();
        header_.fortran_order = flag == "True";
      } else if (key == "shape") {
        has_shape = true;
        parse_shape();
      } else {
        throw malformed();
      }
    });
    if (!has_shape || header_.fields.empty()) throw malformed();
    return std::move(header_);
  }

 private:
  static Error malformed() { return bad_header("its header is malformed"); }
  void expect(char next) {
    if (!in_.accept(next)) throw malformed();
  }
  std::string word() {
    const Field field = in_.read_value();
    if (field.fault || field.raw.empty()) throw malformed();
    return field.quoted ? without_escapes(field.raw.substr(1, field.raw.size() - 2)) : std::string(field.text);
  }
  // Python writes a character that cannot be printed as its number.
  static std::string without_escapes(std::string_view text) {
    std::string plain;
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] != '\\') {
        plain += text[at];
        continue;
      }
      const char letter = text[++at];
      const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
      plain += digits == 0 ? std::string(1, unescape(letter)) : character_numbered(text.substr(at + 1), digits);
      at += digits;
    }
    if (plain.find('\0') != std::string::npos) throw malformed();
    return plain;
  }
  static std::string character_numbered(std::string_view text, size_t digits) {
    uint32_t number = 0;
    std::string character;
    if (text.size() < digits ||
        std::from_chars(text.data(), text.data() + digits, number, 16).ptr != text.data() + digits ||
        transcode({reinterpret_cast<const char*>(&number), sizeof number}, "UTF-32LE", "UTF-8",
                  [&](std::string_view part) { character += part; })) {
      throw malformed();
    }
    return character;
  }
  void for_each_item(char closing, FunctionRef<void()> parse_item) {
    while (!in_.accept(closing)) {
      parse_item();
      if (in_.peek() != closing) expect(',');
    }
  }

  void add_field(std::string name) {
    if (in_.peek() == '[') throw unsupported("nested records");
    NpyField field = parse_dtype(std::move(name), word(), header_.record_width);
    header_.record_width += field.width;
    if (!field.name.empty()) header_.fields.push_back(std::move(field));
  }

  void parse_fields() {
    if (!in_.accept('[')) return add_field("v");
    for_each_item(']', [&] {
      expect('(');
      std::string name = word();
      expect(',');
      add_field(std::move(name));
      if (!in_.accept(')')) throw unsupported("records that hold arrays");
    });
  }

  void parse_shape() {
    expect('(');
    for_each_item(')', [&] {
      std::string digits = word();
      if (digits.ends_with('L')) digits.pop_back();  // from Python 2
      const std::optional<Value> length = parse_value(TypeId::Int64, digits);
      if (!length || !Range{0, max_coordinate}.contains(length->as<int64_t>())) throw malformed();
      header_.shape.push_back(length->as<int64_t>());
    });
    if (header_.shape.empty()) header_.shape = {1};
  }

  TextScanner in_;
  NpyHeader header_;
};

}  // namespace

NpyHeader read_npy_header(const InputFile& file) {
  const Bytes start = file.read_up_to(0, 12);
  if (!start.view().starts_with(npy_magic)) throw bad_header("it does not start as one");
  if (start.size < 12) throw bad_header("it is truncated");
  const int version = start.buffer.as<uint8_t>()[6];
  if (version < 1 || version > 3) throw bad_header(fmt::format("version {} is unknown", version));
  const size_t prefix = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, start.view().data() + 8, prefix - 8);
  if (length > longest_header) throw bad_header("its header is longer than 1 MB");
  if (prefix + length > file.size()) throw bad_header("it is truncated");

  std::string text;
  if (transcode(file.read(prefix, length).view(), version == 3 ? "UTF-8" : "ISO-8859-1", "UTF-8",
                [&](std::string_view part) { text += part; })) {
    throw bad_header("its header is malformed");
  }
  NpyHeader header = HeaderParser(text).parse();
  header.data_offset = prefix + length;
  double bytes = static_cast<double>(header.record_width);
  for (const int64_t extent : header.shape) bytes = extent == 0 ? 0 : bytes * extent;
  if (const uint64_t found = file.size() - header.data_offset; bytes > found) {
    throw bad_header(fmt::format("it is truncated, with {} of {:.0f} bytes of data", found, bytes));
  }
  return header;
}

}  // namespace scidb::formats
