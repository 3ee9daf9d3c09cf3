#pragma once

// In a file that the Makefile compiles for AVX-512 too, this is 8 the second time. Clones cannot serve there: GCC takes
// a comparison of vectors apart unless the whole file is compiled for their width.
#ifndef SCIDB_LANES
#define SCIDB_LANES 4
#endif

// The two pass vectors in different registers, so the linker must not take an inline function of one for the other.
// A header whose functions take or return vectors puts them in this inline namespace.
#if SCIDB_LANES == 8
#define SCIDB_VECTOR_ABI wide_abi
#else
#define SCIDB_VECTOR_ABI narrow_abi
#endif

// SCIDB_SIMD compiles a kernel for AVX2 and for the baseline, and the loader picks one. Both give the same bits. A
// kernel must not throw: GCC assumes that its dispatcher does not. Clang cannot clone templates, the thread
// sanitizer starts after the loader has picked, and without inlining a clone would pass vectors to baseline code.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && !defined(__NO_INLINE__) && \
    SCIDB_LANES == 4
#define SCIDB_SIMD __attribute__((target_clones("avx2", "default"), flatten))
#if __GNUC__ >= 12
// Adds AVX-512, for a plain loop that the compiler vectorizes.
#define SCIDB_WIDE_SIMD __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), flatten))
#endif
#else
#define SCIDB_SIMD __attribute__((flatten))
#endif

#ifndef SCIDB_WIDE_SIMD
#define SCIDB_WIDE_SIMD SCIDB_SIMD
#endif

namespace scidb::simd {

#ifdef __x86_64__
inline bool has_avx2() { return __builtin_cpu_supports("avx2"); }
// Whether this CPU can run what was compiled with 8 lanes.
inline bool has_eight_lanes() {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#else
inline bool has_avx2() { return false; }
inline bool has_eight_lanes() { return false; }
#endif

}  // namespace scidb::simd
