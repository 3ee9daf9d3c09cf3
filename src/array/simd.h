#pragma once

// SCIDB_SIMD compiles a kernel for AVX2 and for the baseline, and the loader picks one. Both give the same bits. A
// kernel must not throw: GCC assumes that its dispatcher does not. Clang cannot clone templates, the thread
// sanitizer starts after the loader has picked, and without inlining a clone would pass vectors to baseline code.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && !defined(__NO_INLINE__)
#define SCIDB_SIMD __attribute__((target_clones("avx2", "default"), flatten))
#else
#define SCIDB_SIMD __attribute__((flatten))
#endif
