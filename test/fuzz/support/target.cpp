// The functions that libFuzzer calls.
#include "support/target.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>

#include "array/error.h"
#include "array/memory.h"
#include "engine/runtime.h"
#include "support/phrases.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace scidb::fuzz {
namespace {

constexpr size_t memory_budget = size_t{8} << 20;

// A few bytes can ask for years of work, so this cancels early. It counts processor time, which a busy machine does not
// stretch.
class ImpatientHost final : public Host {
 public:
  ImpatientHost() { set_host(this); }
  ~ImpatientHost() override {
    read_clock();
    set_host(nullptr);
  }

  void check_interrupts() override {
    if (++checks_ % checks_per_reading == 0) read_clock();
    if (latest_ - start_ > patience) throw error(sqlstate::cancelled, "the statement was cancelled");
  }

 private:
  void read_clock() {
    const std::clock_t before = std::exchange(latest_, std::clock());
    require(latest_ - before < longest_silence, "long work reaches checkpoints");
  }

  static constexpr int checks_per_reading = 8;
  static constexpr std::clock_t patience = CLOCKS_PER_SEC / 20, longest_silence = 5 * CLOCKS_PER_SEC;

  std::clock_t start_ = std::clock(), latest_ = start_;
  int checks_ = 0;
};

const std::vector<Parser>& known_parsers() {
  static const std::vector<Parser> known = parsers();
  return known;
}

const Parser* parser_of(std::string_view input) {
  const auto found = std::find_if(known_parsers().begin(), known_parsers().end(),
                                  [&](const Parser& parser) { return input.starts_with(parser.letter); });
  return found == known_parsers().end() ? nullptr : &*found;
}

void write_seeds(std::string_view folder) {
  for (const Parser& parser : known_parsers()) {
    size_t number = 0;
    for (const std::string& seed : parser.make_seeds ? parser.make_seeds() : std::vector<std::string>()) {
      std::ofstream(fmt::format("{}/made-{}-{}", folder, parser.letter, number++)) << parser.letter << seed;
    }
  }
}

std::string_view text_of(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

// Changes the text between the letter and any zero byte. Gives the new size, or 0 if there is no room.
size_t change_phrases(std::string_view input, uint8_t* out, size_t room,
                      FunctionRef<std::string(std::string_view)> change) {
  const std::string_view text = split_at_zero(input.substr(1)).first;
  const std::string changed = (input.front() + change(text)).append(input.substr(1 + text.size()));
  return changed.size() > room ? 0 : changed.copy(reinterpret_cast<char*>(out), room);
}

}  // namespace

void require(bool holds, std::string_view claim) {
  if (holds) return;
  fmt::print(stderr, "FINDING: it is not true that {}\n", claim);
  std::abort();
}

void require_success(std::string_view claim, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& failure) {
    require(failure.state == sqlstate::cancelled || failure.state == sqlstate::out_of_memory ||
                failure.state == sqlstate::limit_exceeded,
            fmt::format("{}: {}", claim, failure.message));
  }
}

Bytes borrowed(std::string_view bytes) { return {Buffer(std::make_shared<char>(), bytes.data()), bytes.size()}; }

std::pair<std::string_view, std::string_view> split_at_zero(std::string_view input) {
  const size_t zero = input.find('\0');
  if (zero == std::string_view::npos) return {input, input.substr(input.size())};
  return {input.substr(0, zero), input.substr(zero + 1)};
}

// fontconfig keeps a part of its configuration behind offsets, which LeakSanitizer cannot follow.
extern "C" const char* __lsan_default_suppressions() { return "leak:libfontconfig"; }

// libFuzzer leaves a flag with two dashes to the target.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  constexpr std::string_view flag = "--write-seeds=";
  known_parsers();
  if (const std::string_view last = (*arguments)[*count - 1]; last.starts_with(flag)) {
    write_seeds(last.substr(flag.size()));
    std::exit(0);
  }
  set_memory_limit(memory_budget);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const bool shows_errors = std::getenv("SHOW_ERRORS") != nullptr;
  const std::string_view input = text_of(data, size);
  const Parser* parser = parser_of(input);
  if (!parser) return 0;
  try {
    const ImpatientHost impatient;
    parser->run(input.substr(1));
  } catch (const Error& failure) {
    if (shows_errors) fmt::print(stderr, "ERROR {}: {}\n", failure.state.code, failure.message);
    require(failure.state != sqlstate::internal, "the input is to blame for: " + failure.message);
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const Parser* parser = parser_of(text_of(data, size));
  if (!parser || size < 2) return LLVMFuzzerMutate(data, size, room);
  std::minstd_rand random(seed);
  if (parser->input == Parser::Input::Bytes || random() % 3 == 0)
    return 1 + LLVMFuzzerMutate(data + 1, size - 1, room - 1);
  return change_phrases(text_of(data, size), data, room, [&](std::string_view text) { return mutated(text, random); });
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other, size_t other_size,
                                            uint8_t* out, size_t room, unsigned seed) {
  const Parser *parser = parser_of(text_of(data, size)), *donor = parser_of(text_of(other, other_size));
  if (!parser || !donor || parser->input == Parser::Input::Bytes || donor->input == Parser::Input::Bytes) return 0;
  std::minstd_rand random(seed);
  return change_phrases(text_of(data, size), out, room, [&](std::string_view text) {
    return crossed(text, split_at_zero(text_of(other + 1, other_size - 1)).first, random);
  });
}

}  // namespace scidb::fuzz
