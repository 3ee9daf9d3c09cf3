#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "formats/netcdf/unpacking.h"

namespace scidb::formats {

// How an attribute or an axis becomes a netCDF variable. It sees all the values first, so that a reader will mask the
// gaps and nothing else.
class Packing {
 public:
  Packing(std::string name, TypeId type, Properties properties);

  // From any thread. `absent` may be null.
  void survey(const Column& values, const Buffer& absent);
  // `incomplete` if there are positions that it was not shown.
  void finish_survey(bool incomplete);

  // A number or a string. An integer type that has no value to spare for the fill is widened.
  TypeId type() const { return fill_.is_null() ? file_type_ : fill_.type; }
  const Properties& properties() const { return properties_; }
  // With the fill value in the gaps.
  Column apply(const Column& values, const Buffer& absent) const;

 private:
  Column converted(const Column& values, const Buffer& absent) const;
  void find_candidates();

  std::string name_;
  TypeId file_type_;
  Properties properties_;
  std::optional<CfTime> time_;
  ValidRange valid_;
  std::vector<Value> candidates_;    // for the fill value, best first
  std::atomic<uint32_t> taken_ = 0;  // a bit for each that is among the values
  std::atomic<bool> has_gaps_ = false, has_invalid_ = false;
  Value fill_;
};

}  // namespace scidb::formats
