#pragma once

#include "numeric/taps.h"

namespace scidb::numeric {

// sum_taps without checkpoints, on vectors of 4 or 8 lanes. Both give the same bits.
template <size_t lanes>
void sum_taps_on(std::span<const Tap> taps, const double* source, size_t count, double* sums);

}  // namespace scidb::numeric
