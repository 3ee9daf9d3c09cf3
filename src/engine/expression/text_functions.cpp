// Functions of strings. Lengths and places count bytes.
#include <re2/re2.h>

#include <algorithm>
#include <cstdio>
#include <optional>

#include "array/text.h"
#include "engine/expression/kernels.h"

namespace scidb {
namespace {

using Text = std::string_view;
constexpr TypeId string = TypeId::String;
constexpr TypeId integer = TypeId::Int64;
constexpr size_t longest_result = size_t{64} << 20;

void check_length(double bytes) {
  if (bytes <= longest_result) return;
  throw error(sqlstate::limit_exceeded, "a computed string can have {} bytes, not {:.0f}", longest_result, bytes);
}

void concatenation(const KernelCall& call) {
  for (size_t i = 0; i < call.size; ++i) {
    if (call.skips(i)) continue;
    const Text a = call.argument<Text>(0)[i];
    const Text b = call.argument<Text>(1)[i];
    check_length(static_cast<double>(a.size() + b.size()));
    char* out = call.text->allocate(a.size() + b.size());
    std::copy(b.begin(), b.end(), std::copy(a.begin(), a.end(), out));
    call.result<Text>()[i] = {out, a.size() + b.size()};
  }
}

std::string repetition(Text text, int64_t times) {
  check_length(static_cast<double>(text.size()) * static_cast<double>(times));
  const size_t size = text.size() * std::max<int64_t>(times, 0);
  std::string repeated(text.substr(0, size));
  while (repeated.size() < size) repeated.append(repeated, 0, size - repeated.size());
  checkpoint();
  return repeated;
}

std::string repetition_of(int64_t times, Text text) { return repetition(text, times); }

Text substring(Text text, int64_t from, int64_t length) {
  if (from < 0 || length < 0) {
    throw error(sqlstate::substring_error, "substr needs a start and a length of 0 or more, not {} and {}", from,
                length);
  }
  return text.substr(std::min<size_t>(from, text.size()), length);
}

int32_t length_of(Text text) { return static_cast<int32_t>(text.size()); }
uint8_t first_char(Text text) { return text.empty() ? 0 : text[0]; }
std::string with_digits(double number, int64_t digits) {
  return to_text(Value::real(number), static_cast<int>(std::clamp<int64_t>(digits, 1, 40)));
}

// RE2 takes Perl's syntax but for back references and look-around, and so runs in linear time.
void matches_whole(const KernelCall& call) {
  thread_local std::optional<RE2> pattern;
  for (size_t i = 0; i < call.size; ++i) {
    call.result<uint8_t>()[i] = 0;
    if (call.skips(i)) continue;
    const Text source = call.argument<Text>(1)[i];
    if (!pattern || pattern->pattern() != source) {
      RE2::Options options(RE2::Quiet);
      options.set_dot_nl(true);
      pattern.emplace(re2::StringPiece(source.data(), source.size()), options);
    }
    if (!pattern->ok()) {
      throw error(sqlstate::invalid_regex, "invalid regular expression {:.200}: {:.200}", quote_text(source),
                  pattern->error());
    }
    const Text text = call.argument<Text>(0)[i];
    call.result<uint8_t>()[i] = RE2::FullMatch(re2::StringPiece(text.data(), text.size()), *pattern);
    checkpoint();
  }
}

std::string printed(double number, Text format) {
  static const RE2 one_conversion(R"((?s)(?:[^%]|%%)*%[-+ #0]{0,5}\d{0,2}(?:\.\d{0,2})?l?[eEfFgGaA](?:[^%]|%%)*)");
  constexpr size_t longest_number = 512;
  if (!RE2::FullMatch(re2::StringPiece(format.data(), format.size()), one_conversion)) {
    throw error(sqlstate::invalid_parameter, "format needs one conversion of a double, such as '%.2f', not {:.200}",
                quote_text(format));
  }
  std::string text(format.size() + longest_number, '\0');
  text.resize(std::max(0, std::snprintf(text.data(), text.size(), std::string(format).c_str(), number)));
  return text;
}

// The field of that number, from 0, or nothing if there are fewer.
std::optional<Text> field_at(Text text, int64_t number, Text delimiters) {
  for (; number > 0; --number) {
    const size_t end = text.find_first_of(delimiters);
    if (end == Text::npos) return std::nullopt;
    text.remove_prefix(end + 1);
  }
  return number < 0 ? std::nullopt : std::optional(text.substr(0, text.find_first_of(delimiters)));
}

template <bool commas>
void nth_field(const KernelCall& call) {
  for (size_t i = 0; i < call.size; ++i) {
    bool any_missing = false;
    for (size_t a = 0; a < (commas ? 2 : 3); ++a) any_missing |= call.missing[a] && call.missing[a][i];
    const std::optional<Text> field =
        field_at(call.argument<Text>(0)[i], call.argument<int64_t>(1)[i], commas ? "," : call.argument<Text>(2)[i]);
    call.result<Text>()[i] = field.value_or(Text());
    call.out_missing[i] = any_missing || !field;
  }
}

uint32_t longest_field(Text text, Text delimiters) {
  size_t longest = 0;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find_first_of(delimiters, start), text.size());
    longest = std::max(longest, end - start);
  }
  return static_cast<uint32_t>(longest);
}

uint32_t char_count(Text text, Text letters) {
  return std::count_if(text.begin(), text.end(), [&](char letter) { return letters.find(letter) != Text::npos; });
}

Text trim_letters(Text text, Text letters) {
  text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
  return text.substr(0, text.find_last_not_of(letters) + 1);
}

// In `a=1;b=2`, the value of a key.
Text keyed_value(Text text, Text key, Text otherwise) {
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(';', start), text.size());
    const Text entry = text.substr(start, end - start);
    if (entry.starts_with(key) && entry.substr(key.size()).starts_with('=')) return entry.substr(key.size() + 1);
  }
  return otherwise;
}

// With keys `a:b` and values `1:2`, the value of a key.
Text format_extract(Text keys, Text values, Text key) {
  for (int64_t number = 0; const std::optional<Text> name = field_at(keys, number, ":"); ++number) {
    checkpoint();
    if (*name == key) return field_at(values, number, ":").value_or(Text());
  }
  return {};
}

std::string codify(Text text) {
  std::string codes;
  for (const unsigned char letter : text) codes += std::to_string(letter) + '|';
  return codes + "0|";
}

Text trim_blanks(Text text) { return trim_letters(text, " "); }
uint32_t longest_csv_field(Text text) { return longest_field(text, ","); }
uint8_t same_byte(uint8_t code) { return code; }
uint8_t raise_error(Text message) { throw error(sqlstate::data_exception, "{}", message); }

}  // namespace

void add_text_functions(FunctionList& list) {
  list.add("+", {string, string}, string, concatenation);
  list.add("*", {string, integer}, string, row_kernel<repetition>);
  list.add("*", {integer, string}, string, row_kernel<repetition_of>);
  list.add("strlen", {string}, TypeId::Int32, row_kernel<length_of>);
  list.add("strchar", {string}, TypeId::Char, row_kernel<first_char>);
  list.add("substr", {string, integer, integer}, string, row_kernel<substring>);
  list.add("regex", {string, string}, TypeId::Bool, matches_whole);
  list.add("format", {TypeId::Double, string}, string, row_kernel<printed>);
  list.add("string", {TypeId::Double, integer}, string, row_kernel<with_digits>);

  // For taking apart the fields that aio_input reads.
  list.add("trim", {string}, string, row_kernel<trim_blanks>);
  list.add("trim", {string, string}, string, row_kernel<trim_letters>);
  list.add("nth_csv", {string, integer}, string, nth_field<true>).nulls = Nulls::Custom;
  list.add("nth_tdv", {string, integer, string}, string, nth_field<false>).nulls = Nulls::Custom;
  list.add("maxlen_csv", {string}, TypeId::UInt32, row_kernel<longest_csv_field>);
  list.add("maxlen_tdv", {string, string}, TypeId::UInt32, row_kernel<longest_field>);
  list.add("char_count", {string, string}, TypeId::UInt32, row_kernel<char_count>);
  list.add("keyed_value", {string, string, string}, string, row_kernel<keyed_value>);
  list.add("format_extract", {string, string, string}, string, row_kernel<format_extract>);
  list.add("codify", {string}, string, row_kernel<codify>);
  list.add("int_to_char", {TypeId::UInt8}, TypeId::Char, row_kernel<same_byte>);
  list.add("char_to_int", {TypeId::Char}, TypeId::UInt8, row_kernel<same_byte>);
  list.add("throw", {string}, TypeId::UInt8, row_kernel<raise_error>);
}

}  // namespace scidb
