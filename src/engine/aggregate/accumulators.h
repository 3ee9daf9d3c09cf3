// The aggregates that are not folds.
#pragma once

#include <memory>

#include "engine/aggregate/aggregate.h"

namespace scidb {

// Of two arguments, the second where the first is least or greatest; of one, that value. The first such row wins.
std::unique_ptr<Accumulator> make_extreme_accumulator(const Type& key, TypeId result, bool greatest);
// Of doubles: the middle value, or the mean of the two there.
std::unique_ptr<Accumulator> make_median_accumulator();
// An estimate of how many values are distinct, within about 1%, and exact up to 16,000.
std::unique_ptr<Accumulator> make_distinct_accumulator();
// Of int64 or uint64, with an error on overflow.
std::unique_ptr<Accumulator> make_integer_product_accumulator(TypeId type);

// Of strings, joined in the order in which they are added.
std::unique_ptr<Accumulator> make_concatenation_accumulator();

// Of two doubles.
enum class PairStatistic { WeightedMean, Slope, Correlation };
std::unique_ptr<Accumulator> make_pair_accumulator(PairStatistic statistic);

}  // namespace scidb
