// The aggregates that are not folds.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "array/format/bytes.h"
#include "engine/aggregate/aggregate.h"

namespace scidb {

// The value of that rank, among values that are not NaN. Like std::nth_element it leaves the lesser ones before that
// place and the greater ones after it, but it can be cancelled.
double select_rank(std::span<double> values, size_t rank);

// Moves the NaNs to the end, and gives the other values.
std::span<double> without_nans(std::span<double> values);
// Of doubles. For each group that has some, it is given them all, may reorder them, and pushes one result.
using PushResult = std::function<void(std::span<double> values, ColumnBuilder& results)>;
std::unique_ptr<Accumulator> make_keeping_accumulator(TypeId type, PushResult push_result);

// Each accumulator from here on is one: another server can make the same, and can send its states.
class PortableAccumulator : public Accumulator {
 public:
  // Tells it from those that other aggregates make for the same arguments.
  virtual std::string kind() const = 0;
  // Whether the order of the rows can change more than the rounding.
  virtual bool depends_on_order() const { return false; }
  // False if a state is as large as the values that went into it. The next two are not called then.
  virtual bool has_small_states() const { return false; }
  virtual void write_state(Row /*group*/, ByteWriter& /*out*/) {}
  // The state that was written holds later rows.
  virtual void merge_written_state(Row /*group*/, ByteReader& /*in*/) {}
};

// Of two arguments, the second where the first is least or greatest; of one, that value. The first such row wins.
std::unique_ptr<Accumulator> make_extreme_accumulator(const Type& key, TypeId result, bool greatest);
// Of doubles: the middle value, or the mean of the two there.
std::unique_ptr<Accumulator> make_median_accumulator();
bool is_median(const Aggregate& aggregate);
inline double midpoint_of(double lower, double upper) { return lower == upper ? upper : lower / 2 + upper / 2; }
// An estimate of how many values are distinct, within about 1%, and exact up to 16,000.
std::unique_ptr<Accumulator> make_distinct_accumulator();
// Of int64 or uint64, with an error on overflow.
std::unique_ptr<Accumulator> make_integer_product_accumulator(TypeId type);

// Of strings, joined in the order in which they are added.
std::unique_ptr<Accumulator> make_concatenation_accumulator();

// Of two doubles.
enum class PairStatistic { WeightedMean, Slope, Correlation, Covariance };
std::unique_ptr<Accumulator> make_pair_accumulator(PairStatistic statistic);

}  // namespace scidb
