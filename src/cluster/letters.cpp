#include "cluster/letters.h"

#include <cstdint>
#include <cstring>

namespace scidb::cluster {
namespace {

constexpr size_t word_letters = letters_for(bytes_spelt_together);
constexpr uint64_t zero_letters = 0x3030303030303030;
// The lower half of the bits in each of one, two and four parts of a word.
constexpr uint64_t low_24 = 0x0000000000ffffff, low_12 = 0x00000fff00000fff, low_6 = 0x003f003f003f003f;

uint64_t letters_of_word(uint64_t bits) {
  bits = (bits & low_24) | (bits >> 24 & low_24) << 32;
  bits = (bits & low_12) | (bits >> 12 & low_12) << 16;
  return ((bits & low_6) | (bits >> 6 & low_6) << 8) + zero_letters;
}

uint64_t bytes_of_word(uint64_t letters) {
  uint64_t bits = letters - zero_letters;
  bits = (bits & low_6) | (bits >> 8 & low_6) << 6;
  bits = (bits & low_12) | (bits >> 16 & low_12) << 12;
  return (bits & low_24) | (bits >> 32 & low_24) << 24;
}

// Whole words are read and written for as long as both sides have room for one.
template <uint64_t (*convert)(uint64_t), size_t read, size_t written>
char* convert_words(std::string_view from, char* into, size_t size) {
  const char* const end = into + size;
  for (uint64_t word = 0; from.size() >= 2 * sizeof word; from.remove_prefix(read), into += written) {
    std::memcpy(&word, from.data(), sizeof word);
    word = convert(word);
    std::memcpy(into, &word, sizeof word);
  }
  while (into < end) {
    uint64_t word = 0;
    from.remove_prefix(from.copy(reinterpret_cast<char*>(&word), read));
    word = convert(word);
    into += std::string_view(reinterpret_cast<const char*>(&word), written).copy(into, end - into);
  }
  return into;
}

}  // namespace

char* write_letters(std::string_view bytes, char* into) {
  return convert_words<letters_of_word, bytes_spelt_together, word_letters>(bytes, into, letters_for(bytes.size()));
}

char* read_letters(std::string_view letters, char* into) {
  return convert_words<bytes_of_word, word_letters, bytes_spelt_together>(letters, into, bytes_in(letters.size()));
}

}  // namespace scidb::cluster
