// What the targets that run whole statements share.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "array/error.h"
#include "array/memory.h"
#include "engine/runtime.h"

namespace scidb::fuzz {

// Cancels a statement after a bounded amount of work, since a few bytes can ask for years of it.
class ImpatientHost : public Host {
  void check_interrupts() override {
    if (++checks_ > most_checks) throw error(sqlstate::cancelled, "the statement was cancelled");
  }

  static constexpr int most_checks = 2000;
  int checks_ = 0;
};

// Any error is a fine answer, but for one that blames the program.
inline int run(const uint8_t* data, size_t size, FunctionRef<void(std::string_view)> work) {
  ImpatientHost impatient;
  set_host(&impatient);
  set_memory_limit(size_t{16} << 20);
  try {
    work({reinterpret_cast<const char*>(data), size});
  } catch (const Error& failure) {
    if (failure.state == sqlstate::internal) std::abort();
  }
  set_host(nullptr);
  return 0;
}

}  // namespace scidb::fuzz
