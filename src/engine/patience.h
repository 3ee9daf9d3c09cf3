#pragma once

#include <chrono>

namespace scidb {

// For this long from now, or until the object ends, the backend's thread runs tasks without calling the others. They
// spin for milliseconds after their work, on cores that a client may want.
class Patience {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Patience(Clock::duration length);
  Patience(const Patience&) = delete;
  Patience& operator=(const Patience&) = delete;
  ~Patience();

 private:
  Clock::time_point outer_end_;
};

}  // namespace scidb
