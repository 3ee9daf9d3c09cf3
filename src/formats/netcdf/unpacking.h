#pragma once

#include <optional>
#include <vector>

#include "array/format/mapping.h"
#include "formats/netcdf/cf_time.h"
#include "formats/netcdf/contents.h"

namespace scidb::formats {

// The numbers that stand for data, by valid_min, valid_max and valid_range. A null is an open end.
struct ValidRange {
  static ValidRange of(const Properties& properties, TypeId type);
  Value low, high;
};

// The same number in another type, if that holds it. With `rounding`, a float may be the nearest one.
std::optional<Value> number_as(const Value& number, TypeId type, bool rounding = false);

// What CF asks of a reader, in this order: take signed as unsigned, mask, scale, and tell the time.
class Unpacking {
 public:
  // An axis is not held to its valid range.
  Unpacking(const NetcdfVariable& variable, bool is_axis);

  TypeId type() const { return time_ ? time_->type() : scaled_type_; }
  // Without those that only spoke of the packed numbers.
  const Properties& properties() const { return properties_; }
  Column apply(Column stored) const;

 private:
  void find_fills(const NetcdfVariable& variable);
  void find_scaling();

  Properties properties_;
  TypeId stored_type_, scaled_type_;
  std::vector<Value> fills_;
  ValidRange valid_;
  std::optional<Scaling> scaling_;
  std::optional<CfTime> time_;
};

}  // namespace scidb::formats
