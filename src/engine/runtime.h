// Threads, cancellation, and the few things that the engine needs from the server.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "array/column.h"
#include "array/function_ref.h"

namespace scidb {

// A temporary file. All of its calls, the destructor too, belong on the backend's thread.
class SpillFile {
 public:
  virtual ~SpillFile() = default;
  // Returns the offset at which the bytes start.
  virtual uint64_t append(std::string_view bytes) = 0;
  virtual void read(uint64_t offset, std::span<char> into) = 0;
};

// The server, as the engine sees it. It is called on the backend's thread only. The defaults serve tests and fuzzers.
class Host {
 public:
  virtual ~Host() = default;
  virtual int thread_count() { return 1; }
  // Throws if the query was cancelled.
  virtual void check_interrupts() {}
  virtual std::unique_ptr<SpillFile> create_spill_file();
  // Work was found, or done. The unit is a task.
  virtual void add_progress(size_t /*found*/, size_t /*done*/) {}
  // For values of a TypeId::Sql: int64 ranks that order and compare as the values do. Missing values stay missing.
  virtual Column rank_sql_values(const Type& type, const Column& values);
};

Host& host();
// Null restores the default.
void set_host(Host* host);

// Runs task(0) to task(count - 1) on the query's threads, the caller's among them, starting them in order. Rethrows
// the first failure once all have stopped. Inside a task it is a plain loop.
void parallel_for(size_t count, FunctionRef<void(size_t)> task);

// Call this from any loop that can run for more than a millisecond. It costs a few nanoseconds, throws when the query
// is cancelled or another task has failed, and lets the backend's thread answer the workers.
void checkpoint();

// Runs `call` on the backend's thread and waits for it: the only way for a task to reach the server, or a library
// that is not thread-safe. Hold no lock that another task may want, or the backend's thread may be waiting for it.
void on_backend_thread(FunctionRef<void()> call);

// Waits, as a checkpoint, until another task has made `ready` true.
void wait_until(FunctionRef<bool()> ready);

// For a process that is exiting from inside a task: returns once no worker touches any data.
void stop_workers() noexcept;

}  // namespace scidb
