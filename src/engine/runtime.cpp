#include "engine/runtime.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "array/error.h"
#include "array/spare_memory.h"
#include "engine/mutex.h"
#include "engine/patience.h"
#include "engine/shared_cores.h"
#include "engine/workers.h"

namespace scidb {
namespace {

class MemorySpillFile : public SpillFile {
 public:
  uint64_t append(std::string_view bytes) override {
    contents_ += bytes;
    return contents_.size() - bytes.size();
  }
  void read(uint64_t offset, std::span<char> into) override { contents_.copy(into.data(), into.size(), offset); }

 private:
  std::string contents_;
};

Host default_host;
Host* current_host = &default_host;

// Unwinds a task because another has failed. It is never the failure that is reported.
struct Stopped {};

// A worker's call that waits for the backend's thread.
struct Errand {
  FunctionRef<void()> call;
  std::exception_ptr failure = {};
  std::atomic<bool> done = false;
};

// Spins while the wait is likely to be short, then leaves the core to others. Naps stay a small part of the wait so
// far, and grow so that one for another server costs nothing.
class Backoff {
 public:
  void wait() {
    constexpr long yields = 2000, shortest = 50'000, longest = 1'000'000, growth = 2000;
    if (++turns_ < yields) {
      sched_yield();
    } else {
      const timespec nap{0, std::clamp((turns_ - yields) * growth, shortest, longest)};
      nanosleep(&nap, nullptr);
    }
  }
  void reset() { turns_ = 0; }

 private:
  long turns_ = 0;
};

// The state of one parallel_for.
class Team {
 public:
  Team(size_t first, size_t count, FunctionRef<void(size_t)> task) : count_(count), task_(task), next_(first) {}

  void run_tasks() noexcept {
    for (size_t place = 0; !stopping_ && (place = next_++) < count_; ++unreported_) {
      attempt(place, [&] {
        checkpoint();
        task_(place);
      });
    }
  }
  void work_as_backend() noexcept {
    run_tasks();
    withdraw_work();
    for (Backoff backoff; has_busy_workers(); backoff.wait()) {
      if (has_errands_) backoff.reset();
      attempt(count_, [&] { poll(); });
    }
  }

  // On the backend's thread.
  void poll() {
    serve_errands();
    if (stopping()) throw Stopped{};
    reach_server([&] {
      if (unreported_.load(std::memory_order_relaxed) > 0) host().add_progress(0, unreported_.exchange(0));
      host().check_interrupts();
    });
  }
  // On the backend's thread. After a failure the server may be in no state to be called.
  void reach_server(FunctionRef<void()> call) {
    if (stopping()) throw Stopped{};
    const bool outer = std::exchange(in_server_, true);
    try {
      call();
    } catch (...) {
      in_server_ = outer;
      throw;
    }
    in_server_ = outer;
  }
  // The server may run a query of ours in turn, which must not answer this team's workers.
  bool in_server() const { return in_server_; }

  void send_errand(FunctionRef<void()> call) {
    Errand errand{call};
    {
      const std::lock_guard lock(mutex_);
      errands_.push_back(&errand);
      has_errands_ = true;
    }
    for (Backoff backoff; !errand.done; backoff.wait()) {
      // The backend's thread may be exiting from inside this very errand.
      if (abandoned_) throw Stopped{};
    }
    if (errand.failure) throw Stopped{};
  }

  void serve_errands() noexcept {
    while (has_errands_) {
      std::vector<Errand*> errands;
      {
        const std::lock_guard lock(mutex_);
        errands.swap(errands_);
        has_errands_ = false;
      }
      for (Errand* errand : errands) {
        try {
          reach_server(errand->call);
        } catch (...) {
          errand->failure = std::current_exception();
          attempt(0, [&] { std::rethrow_exception(errand->failure); });
        }
        errand->done = true;
      }
    }
  }

  bool stopping() const { return stopping_.load(std::memory_order_relaxed); }
  void abandon() noexcept {
    stopping_ = abandoned_ = true;
    withdraw_work();
    for (Backoff backoff; has_busy_workers();) backoff.wait();
  }
  void finish() {
    if (failure_) std::rethrow_exception(failure_);
    host().add_progress(0, unreported_);
  }

 private:
  // Of several failures, the earliest task's is kept.
  void attempt(size_t place, FunctionRef<void()> work) noexcept {
    try {
      work();
    } catch (const Stopped&) {
      return;
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_ || place < failed_place_) {
        failure_ = std::current_exception();
        failed_place_ = place;
      }
      stopping_ = true;
    }
  }

  const size_t count_;
  const FunctionRef<void(size_t)> task_;
  std::atomic<size_t> next_, unreported_ = 0;
  alignas(64) std::atomic<bool> stopping_ = false;
  std::atomic<bool> abandoned_ = false, has_errands_ = false;
  alignas(64) bool in_server_ = false;
  std::mutex mutex_;
  std::vector<Errand*> errands_;
  std::exception_ptr failure_;
  size_t failed_place_ = 0;
};

Team* team = nullptr;
constinit thread_local bool is_worker = false;

// Counts this process among those that run tasks, for as long as the outermost one lives.
class CoreShare {
 public:
  CoreShare() : is_outermost_(!is_counted && busy) {
    if (!is_outermost_) return;
    is_counted = true;
    ++*busy;
  }
  CoreShare(const CoreShare&) = delete;
  CoreShare& operator=(const CoreShare&) = delete;
  ~CoreShare() {
    if (is_outermost_) leave();
  }

  static void leave() {
    if (std::exchange(is_counted, false)) --*busy;
  }
  static int threads_of(int wanted) {
    const int queries = busy ? recent_queries() : 1;
    return queries > 1 ? std::clamp(cores / queries, 1, wanted) : wanted;
  }

  static inline std::atomic<int>* busy = nullptr;
  static inline int cores = 1;
  static inline bool is_counted = false;

 private:
  // Short queries are often between their tasks, yet they keep the cores busy. So a crowd counts for a while after.
  static int recent_queries() {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds memory{30};
    static int most = 1;
    static Clock::time_point seen;
    const int queries = busy->load(std::memory_order_relaxed);
    if (queries <= 1 && most == 1) return 1;
    if (const Clock::time_point now = Clock::now(); queries >= most || now - seen > memory) {
      most = std::clamp(queries, 1, cores);
      seen = now;
    }
    return most;
  }

  bool is_outermost_;
};

constinit thread_local Patience::Clock::time_point end_of_patience;

bool is_patient() {
  return end_of_patience.time_since_epoch().count() != 0 && Patience::Clock::now() < end_of_patience;
}

void run_as_team(size_t first, size_t count, int threads, int most_threads, FunctionRef<void(size_t)> task) {
  Team running(first, count, task);
  team = &running;
  const auto help = [&] {
    is_worker = true;
    running.run_tasks();
  };
  offer_work(static_cast<int>(std::min<size_t>(threads, count - first)) - 1, most_threads - 1, help);
  running.work_as_backend();
  team = nullptr;
  running.finish();
}

}  // namespace

std::unique_ptr<SpillFile> Host::create_spill_file() { return std::make_unique<MemorySpillFile>(); }

Column Host::rank_sql_values(const Type& type, const Column& /*values*/) {
  throw error(sqlstate::not_supported, "values of type {} can only be compared by the server", type_name(type));
}

Host& host() { return *current_host; }
void set_host(Host* host) { current_host = host ? host : &default_host; }

void share_cores(std::atomic<int>& busy, int cores) {
  CoreShare::busy = &busy;
  CoreShare::cores = cores;
}

Patience::Patience(Clock::duration length) : outer_end_(std::exchange(end_of_patience, Clock::now() + length)) {}
Patience::~Patience() { end_of_patience = outer_end_; }

void parallel_for(size_t count, FunctionRef<void(size_t)> task) {
  const bool outermost = !team;
  std::optional<LargeBlockReuse> reuse;
  std::optional<CoreShare> share;
  int wanted = 1;
  if (outermost && count > 1) {
    wanted = host().thread_count();
    reuse.emplace();
    share.emplace();
  }
  if (outermost) host().add_progress(count, 0);
  for (size_t place = 0; place < count; ++place) {
    const int threads = wanted > 1 && place + 1 < count && !is_patient() ? CoreShare::threads_of(wanted) : 1;
    if (threads > 1) return run_as_team(place, count, threads, wanted, task);
    checkpoint();
    task(place);
    if (outermost) host().add_progress(0, 1);
  }
}

void checkpoint() {
  if (is_worker) {
    if (team->stopping()) throw Stopped{};
  } else if (team && !team->in_server()) {
    if (locks_held == 0) team->poll();
  } else {
    host().check_interrupts();
  }
}

void on_backend_thread(FunctionRef<void()> call) {
  if (is_worker) return team->send_errand(call);
  if (!team || team->in_server()) return call();
  // Workers go first: they can then compute while this call runs.
  team->serve_errands();
  team->reach_server(call);
  team->serve_errands();
}

void wait_until(FunctionRef<bool()> ready) {
  for (Backoff backoff; !ready(); backoff.wait()) checkpoint();
}

void stop_workers() noexcept {
  if (team) team->abandon();
  CoreShare::leave();
}

}  // namespace scidb
