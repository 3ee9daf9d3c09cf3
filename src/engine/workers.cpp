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

#ifdef _OPENMP
#include <omp.h>
#endif

namespace scidb {
namespace {

class Crew {
 public:
  void offer(int count, int most, FunctionRef<void()> work) {
    work_ = work;
    backend_core_.store(sched_getcpu(), std::memory_order_relaxed);
    const bool resizes = count > std::min(asked_, size_.load()) || most < asked_;
    if (resizes) wanted_ = asked_ = std::clamp(asked_, count, most);
    seats_ = count;
    ++offers_;
    if (!has_leader_) return start_leader();
    if (resizes) return offers_.notify_all();
    for (int woken = 0; woken < count; ++woken) offers_.notify_one();
  }
  void withdraw() { seats_ = 0; }
  bool is_busy() const { return busy_ > 0; }

 private:
  using Clock = std::chrono::steady_clock;

  void start_leader() {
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
      const int wanted = wanted_.exchange(0);
#ifdef _OPENMP
      if (wanted < size && omp_pause_resource_all(omp_pause_soft) == 0) size = 1;
#endif
      size_ = size = std::min(wanted, size + obtainable_threads(wanted - size));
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

  // Returns when the crew is to change its size.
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
    const bool is_seated = seats > 0 && wanted_ == 0 && seats_.compare_exchange_strong(seats, seats - 1);
    if (is_seated) (*work_)();
    --busy_;
    return is_seated;
  }

  std::optional<FunctionRef<void()>> work_;
  std::atomic<unsigned> offers_ = 0;
  std::atomic<int> seats_ = 0, busy_ = 0, backend_core_ = 0;
  // The size that the backend last asked for; the same until the leader has heard it, and then 0; and what it got.
  int asked_ = 0;
  std::atomic<int> wanted_ = 0, size_ = 0;
  bool has_leader_ = false;
};

constinit Crew crew;

}  // namespace

void offer_work(int count, int most, FunctionRef<void()> work) { crew.offer(count, most, work); }
void withdraw_work() { crew.withdraw(); }
bool has_busy_workers() { return crew.is_busy(); }

}  // namespace scidb
