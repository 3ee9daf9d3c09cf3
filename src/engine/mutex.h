// The server can end the process at a checkpoint, without unwinding. A worker would then wait for ever for a lock that
// the backend's thread holds, and that thread for the worker. So under these locks a checkpoint leaves the server out.
#pragma once

#include <mutex>
#include <shared_mutex>

namespace scidb {

inline constinit thread_local int locks_held = 0;

template <class Plain>
class CountedMutex {
 public:
  void lock() {
    plain_.lock();
    ++locks_held;
  }
  void unlock() {
    --locks_held;
    plain_.unlock();
  }
  void lock_shared() {
    plain_.lock_shared();
    ++locks_held;
  }
  void unlock_shared() {
    --locks_held;
    plain_.unlock_shared();
  }

 private:
  Plain plain_;
};

using Mutex = CountedMutex<std::mutex>;
using SharedMutex = CountedMutex<std::shared_mutex>;

}  // namespace scidb
