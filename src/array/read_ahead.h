// Asking memory for what a kernel will soon stream through, so that it is busy while we compute.
#pragma once

#include <algorithm>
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
enum class Cache { Second = 2, First = 3 };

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

// For two kernels that take turns, and keep memory busy by each asking for one line of every pair as it goes.
[[gnu::always_inline]] inline void read_ahead_in_turns(const void* start, size_t offset, size_t turn) {
  read_ahead(start, 2 * page_bytes + (offset & ~(2 * cache_line - 1)) + turn * cache_line);
}

// Rows that a kernel reads side by side, to go on with those below them.
struct RowBand {
  // AMD's CPUs with AVX-512 are slow to follow many streams, and do best if asked just ahead in each.
  static bool follows_badly(size_t lanes) { return lanes == 8 && !is_intel(); }

  // For a kernel that is about to read `bytes` of each row from `at` on.
  [[gnu::always_inline]] void read_ahead_of(size_t at, size_t bytes, size_t lanes) const {
    if (follows_badly(lanes)) {
      at += lead;
      if (at >= width) at += rows * stride - width;
      for (size_t row = 0; row < rows; ++row) read_ahead(start, at + row * stride, bytes);
    } else if (stride == width && width < page_bytes) {
      // No hardware follows rows that share a page, so the next band is asked for in memory's own order.
      read_ahead<Cache::Second>(start, rows * (stride + at), rows * bytes);
    }
  }

  const char* start;
  size_t rows, width, stride;  // in bytes
  size_t lead = std::min(width, 3 * page_bytes / 2 / rows);
};

}  // namespace scidb
