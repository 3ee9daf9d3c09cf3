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
    std::atomic<Entry*>& slot = (*slots_)[thread_number() % slot_count].entry;
    std::unique_ptr<Entry> entry(slot.exchange(nullptr));
    if (entry && entry->size != size) entry.reset();
    if (!entry) entry.reset(new Entry{size, make()});
    use(entry->value);
    if (size <= memory_limit() / budget_per_kept_point) delete slot.exchange(entry.release());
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
    ~Slot() { delete entry.load(); }

    std::atomic<Entry*> entry = nullptr;
  };

  static size_t thread_number() {
    static std::atomic<size_t> threads = 0;
    thread_local const size_t number = threads++;
    return number;
  }

  std::shared_ptr<std::array<Slot, slot_count>> slots_ = std::make_shared<std::array<Slot, slot_count>>();
};

}  // namespace scidb::numeric
