#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "array/memory.h"

namespace scidb::numeric {

// Keeps what a thread has made for one size, such as the tables of a transform, for its next task of that size. Copies
// share what is kept, and it ends with the last of them.
template <class T>
class PerThread {
 public:
  // Calls use(T&) with the thread's last value, or else with make().
  void with(size_t size, const auto& make, const auto& use) const {
    Slot& slot = (*slots_)[thread_number() % slot_count];
    const std::unique_ptr<Slot, Release> held(slot.is_taken.exchange(true, std::memory_order_acquire) ? nullptr
                                                                                                      : &slot);
    std::unique_ptr<Entry> entry = held ? std::move(slot.entry) : nullptr;
    if (entry && entry->size != size) entry.reset();
    if (!entry) entry.reset(new Entry{size, make()});
    use(entry->value);
    if (held && size <= memory_limit() / budget_per_kept_point) slot.entry = std::move(entry);
  }

 private:
  static constexpr size_t slot_count = 16;
  // A point may take a hundred bytes in each slot.
  static constexpr size_t budget_per_kept_point = 4096;

  struct Entry {
    size_t size;
    T value;
  };
  struct alignas(64) Slot {
    std::atomic<bool> is_taken = false;  // by one of the threads that share it
    std::unique_ptr<Entry> entry;
  };
  struct Release {
    void operator()(Slot* slot) const { slot->is_taken.store(false, std::memory_order_release); }
  };

  static size_t thread_number() {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t number = threads++;
    return number;
  }

  std::shared_ptr<std::array<Slot, slot_count>> slots_ = std::make_shared<std::array<Slot, slot_count>>();
};

}  // namespace scidb::numeric
