#pragma once

#include "plot/axis.h"

namespace scidb::plot {

// How an axis shows values of that type.
inline Quantity quantity_of(TypeId type) {
  if (type == TypeId::Date) return Quantity::Date;
  if (type == TypeId::DateTime) return Quantity::Time;
  if (type == TypeId::DateTimeTz) return Quantity::ZonedTime;
  return is_integer(type) ? Quantity::Whole : Quantity::Real;
}

}  // namespace scidb::plot
