// OpenMP's barriers spin without yielding, which costs a tick of the scheduler each whenever two threads share a core.
// So the workers stay in one parallel region, which a thread of their own opens, and the backend is not part of it.
#include "engine/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <optional>
#include <vector>

namespace scidb {
namespace {

class Crew {
 public:
  void offer(int count, FunctionRef<void()> work) {
    work_ = work;
    backend_core_.store(sched_getcpu(), std::memory_order_relaxed);
    seats_ = count;
    ++offers_;
    if (count > size_) return grow_to(count);
    for (int woken = 0; woken < count; ++woken) offers_.notify_one();
  }
  void withdraw() { seats_ = 0; }
  bool is_busy() const { return busy_ > 0; }

 private:
  using Clock = std::chrono::steady_clock;

  void grow_to(int count) {
    wanted_ = count;
    ++offers_;
    offers_.notify_all();
    if (has_leader_) return;
    // Threads inherit their creator's mask, and the server's handlers must run on its own thread.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t leader{};
    const auto start = [](void* crew) -> void* { static_cast<Crew*>(crew)->lead(); };
    has_leader_ = pthread_create(&leader, nullptr, start, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void lead() {
    for (int size = 1;;) {
      size_ = size += obtainable_threads(wanted_.exchange(0) - size);
#pragma omp parallel num_threads(size)
      serve();
    }
  }

  // OpenMP ends the process if it cannot create a thread, so first see how many more the system allows.
  static int obtainable_threads(int wanted) {
    std::vector<pthread_t> probes;
    const auto do_nothing = [](void*) -> void* { return nullptr; };
    for (pthread_t probe{}; std::ssize(probes) < wanted && pthread_create(&probe, nullptr, do_nothing, nullptr) == 0;)
      probes.push_back(probe);
    for (const pthread_t probe : probes) pthread_join(probe, nullptr);
    return static_cast<int>(probes.size());
  }

  // Returns when the crew is to grow.
  void serve() {
    // More work often follows sooner than a thread wakes.
    constexpr std::chrono::milliseconds lingering{2};
    for (Clock::time_point bedtime;;) {
      const unsigned seen = offers_;
      if (wanted_ > 0) return;
      if (seats_ > 0) {
        if (work_if_seated()) bedtime = Clock::now() + lingering;
      } else if (Clock::now() < bedtime && sched_getcpu() != backend_core_.load(std::memory_order_relaxed)) {
        sched_yield();
      } else {
        offers_.wait(seen);
      }
    }
  }

  bool work_if_seated() {
    ++busy_;
    int seats = seats_;
    const bool is_seated = seats > 0 && seats_.compare_exchange_strong(seats, seats - 1);
    if (is_seated) (*work_)();
    --busy_;
    return is_seated;
  }

  std::optional<FunctionRef<void()>> work_;
  std::atomic<unsigned> offers_ = 0;
  std::atomic<int> seats_ = 0, busy_ = 0, size_ = 0, wanted_ = 0, backend_core_ = 0;
  bool has_leader_ = false;
};

constinit Crew crew;

}  // namespace

void offer_work(int count, FunctionRef<void()> work) { crew.offer(count, work); }
void withdraw_work() { crew.withdraw(); }
bool has_busy_workers() { return crew.is_busy(); }

}  // namespace scidb
