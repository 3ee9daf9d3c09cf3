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

// For a kernel whose reader asks ahead too. That one has time for every other line, and on Intel for all.
[[gnu::always_inline]] inline void read_ahead_beside_reader(const void* start, size_t offset, size_t bytes) {
  for (size_t line = 0; !is_intel() && line < bytes; line += 2 * cache_line) read_ahead(start, offset + line);
}

// Whether a kernel that reads several rows side by side should ask for them. The hardware does not follow rows that
// share a page, and AMD's with AVX-512 is slow on many streams.
[[gnu::always_inline]] inline bool rows_need_reading_ahead(size_t row_bytes, size_t lanes) {
  return row_bytes < (lanes == 8 && !is_intel() ? 8 : 1) * page_bytes;
}

}  // namespace scidb
