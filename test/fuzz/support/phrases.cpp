#include "support/phrases.h"

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

namespace scidb::fuzz {
namespace {

// Parts of one text.
using Parts = std::vector<std::string_view>;

// clang-format off
constexpr std::string_view extreme_numbers[] = {
    "0", "1", "2", "3", "7", "-1", "-2", "0.5", "64", "100", "1000", "65537", "2147483647", "-2147483648", "4294967296",
    "4611686018427387902", "4611686018427387903", "-4611686018427387903", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615", "1e-320", "1e18", "1e308", "-1e308", "nan", "inf", "null"};
// clang-format on

template <class List>
std::string_view any_of(const List& list, std::minstd_rand& random) {
  return std::begin(list)[random() % std::size(list)];
}

// Never empty, as it falls back on the whole text.
Parts words_of(std::string_view text, bool numbers) {
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  Parts words;
  for (const char* at = text.begin(); (at = std::find_if(at, text.end(), is_letter)) != text.end();) {
    const char* start = std::exchange(at, std::find_if_not(at, text.end(), is_letter));
    if ((*start <= '9') == numbers) words.emplace_back(start, at);
  }
  return words.empty() ? Parts{text} : words;
}

// Each argument and each statement.
Parts phrases_of(std::string_view text) {
  Parts phrases;
  std::vector<size_t> starts = {0};
  for (size_t at = 0; at < text.size(); ++at) {
    const bool closes = (text[at] == ')' || text[at] == ']') && starts.size() > 1;
    if (closes || text[at] == ',' || text[at] == ';') {
      phrases.push_back(text.substr(starts.back(), at - starts.back()));
      starts.back() = at + 1;
    }
    if (closes) starts.pop_back();
    if (text[at] == '(' || text[at] == '[') starts.push_back(at + 1);
  }
  phrases.push_back(text.substr(starts.front()));
  return phrases;
}

std::string replaced(std::string_view text, std::string_view part, std::string_view replacement) {
  return std::string(text).replace(part.data() - text.data(), part.size(), replacement);
}

std::string_view callee_of(std::string_view phrase) { return words_of(phrase, false).front(); }

}  // namespace

std::string mutated(std::string_view text, std::minstd_rand& random) {
  if (random() % 2 == 0) return replaced(text, any_of(words_of(text, true), random), any_of(extreme_numbers, random));
  if (random() % 4 != 0) return crossed(text, text, random);
  const std::string_view phrase = any_of(phrases_of(text), random);
  const bool follows_comma = phrase.data() != text.data() && phrase.data()[-1] == ',';
  return replaced(text, {phrase.begin() - follows_comma, phrase.end()}, "");
}

std::string crossed(std::string_view text, std::string_view donor, std::minstd_rand& random) {
  const Parts phrases = phrases_of(text);
  const std::string_view phrase = any_of(phrases, random);
  Parts offered = phrases_of(donor);
  switch (random() % 5) {
    case 0: return replaced(text, any_of(words_of(text, false), random), any_of(words_of(donor, false), random));
    case 1: return replaced(text, phrase, std::string(phrase).append(",").append(any_of(offered, random)));
    case 2: {
      // The donor's last statement, in place of a first argument.
      Parts firsts = phrases;
      std::erase_if(firsts,
                    [&](std::string_view part) { return part.data() == text.data() || part.data()[-1] != '('; });
      return replaced(text, firsts.empty() ? phrase : any_of(firsts, random), offered.back());
    }
    case 3: {
      Parts alike = offered;
      std::erase_if(alike, [&](std::string_view part) { return callee_of(part) != callee_of(phrase); });
      if (!alike.empty()) offered = alike;
      [[fallthrough]];
    }
    default: return replaced(text, phrase, any_of(offered, random));
  }
}

}  // namespace scidb::fuzz
