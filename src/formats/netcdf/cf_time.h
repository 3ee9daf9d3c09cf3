// CF times: counts of a unit since an origin, on one of several calendars.
#pragma once

#include <optional>

#include "array/calendar.h"
#include "array/schema.h"

namespace scidb::formats {

enum class Calendar { Standard, Proleptic, Julian, NoLeap, AllLeap, Days360 };

class CfTime {
 public:
  // From `units` and `calendar`. Nothing if they do not tell a time, as `months since` does on most calendars.
  static std::optional<CfTime> of(const Properties& properties);

  // ISO text if the calendar or the origin has dates that SQL lacks, and else datetime.
  TypeId type() const;
  Column to_times(const Column& numbers) const;
  // Takes datetimes or ISO text. Gives int64 for microseconds, which a double cannot hold, and else double.
  Column to_numbers(const Column& times) const;
  TypeId number_type() const { return unit_ == 1 ? TypeId::Int64 : TypeId::Double; }

 private:
  Calendar calendar_ = Calendar::Standard;
  int64_t unit_ = 1;  // in microseconds, as is the origin
  int64_t origin_ = 0;
  bool starts_before_year_1_ = false;
};

}  // namespace scidb::formats
