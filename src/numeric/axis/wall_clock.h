// Days and months of a `timestamptz` are those of the session's time zone. All times are in microseconds since 1970.
#pragma once

#include <cstdint>

#include "array/column.h"

namespace scidb::numeric {

// Seconds east of Greenwich in that zone at an instant. It may be called on any thread.
using UtcOffset = int32_t (*)(int64_t);
void set_utc_offset(UtcOffset offset);

int64_t wall_clock_of(int64_t utc);
int64_t utc_of(int64_t wall_clock);
// Of a time of any type. Only one with a zone changes.
int64_t wall_clock_of(const Value& time);
Vector<int64_t> wall_clock_of(const Column& times);

// An axis in the terms in which its steps are even. One with zones whose points all have the same local time of day,
// but not midnight in UTC, becomes a DateTime on the wall clock. Any other stays as it is.
Column on_its_calendar(const Column& axis);
// The reverse, for more values of an axis of that type.
Column off_its_calendar(const Column& values, TypeId axis);

}  // namespace scidb::numeric
