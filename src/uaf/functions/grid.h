// The evenly spaced axis that lies behind the axis of a real table, with its gaps, repeats and jitter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "uaf/series.h"

namespace scidb::uaf {

// Holds any axis value exactly. A time is in microseconds since 1970 on the session's wall clock, or in UTC if it is
// a `timestamptz` whose step is shorter than a day.
using AxisValue = long double;

struct Step {
  AxisValue width = 0;
  int64_t months = 0;  // if not zero, the width is the mean one
  bool skips_weekends = false;
};
Step step_of(Duration duration);

class Grid {
 public:
  // The axis is sorted and finite. Where `is_sparse`, absent points are expected, and so say nothing of the step.
  // If a step is given and the points do not keep to it, each goes to the start of its day, month or other bucket.
  Grid(const Column& axis, std::optional<Step> step, bool is_sparse);

  // The nearest place to each point of the axis. Places count steps, and that of the last point is 0.
  const Vector<int64_t>& places() const { return places_; }
  // For a value of the axis's kind. A time without a zone is on the wall clock.
  int64_t first_place_from(const Value& value) const;
  Column values(int64_t first_place, size_t count) const;
  // The days, weeks and years that are about a whole number of steps, rising.
  std::vector<size_t> calendar_periods() const;
  bool has_assumed_step() const { return has_assumed_step_; }

 private:
  void move_to_wall_clock(Vector<AxisValue>& points);
  void choose_step(const Vector<AxisValue>& points, bool is_sparse);
  void start_buckets();
  AxisValue slack() const;
  int64_t nearest_place(AxisValue point) const;
  AxisValue at(int64_t place) const;

  TypeId type_;
  Step step_;
  bool on_wall_clock_ = false, has_assumed_step_ = false, has_buckets_ = false;
  AxisValue last_;
  numeric::MonthTime last_month_ = {};
  Vector<int64_t> places_;
};

}  // namespace scidb::uaf
