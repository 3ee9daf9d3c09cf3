// Asking memory for what a kernel will soon stream through, so that it is busy while we compute.
#pragma once

#include <cstddef>
#include <cstdint>

namespace scidb {

inline constexpr size_t cache_line = 64;
// The hardware's own reading ahead stops at the end of one.
inline constexpr size_t page_bytes = 4096;

#ifdef __x86_64__
inline bool is_intel() { return __builtin_cpu_is("intel"); }
#else
inline bool is_intel() { return false; }
#endif

// Where the lines should go, in the numbers of __builtin_prefetch.
enum class Cache { Passing = 0, Second = 2, First = 3 };

template <Cache cache>
[[gnu::always_inline]] inline void ask_for_lines(uintptr_t start, size_t bytes) {
#pragma GCC unroll 8
  for (size_t at = 0; at < bytes; at += cache_line)
    __builtin_prefetch(reinterpret_cast<void*>(start + at), 0, static_cast<int>(cache));
  // GCC drops calls of a function that does nothing but prefetch.
  asm volatile("");
}

// The bytes may lie past the end of what `start` points into. A few lines at a time cost least: a long request stalls.
template <Cache cache = Cache::First>
[[gnu::always_inline]] inline void read_ahead(const void* start, size_t offset, size_t bytes = cache_line) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(start) + offset;
  // Intel's L1 cache can wait for few lines at once, and its non-temporal reads run at half the speed.
  is_intel() ? ask_for_lines<Cache::Second>(first, bytes) : ask_for_lines<cache>(first, bytes);
}

}  // namespace scidb
