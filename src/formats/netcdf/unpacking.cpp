#include "formats/netcdf/unpacking.h"

#include <cmath>
#include <limits>

#include "array/simd.h"
#include "array/text.h"
#include "array/tile_ops.h"

namespace scidb::formats {
namespace {

long double wide(const Value& number) {
  return with_storage_type(number.type, [&]<class T>(T) -> long double {
    if constexpr (std::is_arithmetic_v<T>) return number.as<T>();
    return 0;
  });
}

TypeId unsigned_twin(TypeId type) {
  return static_cast<TypeId>(static_cast<int>(type) - static_cast<int>(TypeId::Int8) + static_cast<int>(TypeId::UInt8));
}

// A classic file has no unsigned types, so it spells the marks of an unsigned variable as signed too.
std::optional<Value> mark_as(Value mark, TypeId type, bool rounding = false) {
  if (is_signed(mark.type) && unsigned_twin(mark.type) == type) mark.type = type;
  return number_as(mark, type, rounding);
}

// A NaN is outside any range.
template <class T>
SCIDB_SIMD void mark_outside(const T* values, size_t count, T low, T high, uint8_t* __restrict missing) {
  for (size_t row = 0; row < count; ++row) missing[row] = !((values[row] >= low) & (values[row] <= high));
}

template <class T>
SCIDB_SIMD void mark_equal(const T* values, size_t count, T fill, uint8_t* __restrict missing) {
  for (size_t row = 0; row < count; ++row) missing[row] |= values[row] == fill;
}

template <class T>
Buffer missing_of(const Column& column, const ValidRange& valid, std::span<const Value> fills) {
  using Limits = std::numeric_limits<T>;
  const T greatest = Limits::has_infinity ? Limits::infinity() : Limits::max(),
          least = Limits::has_infinity ? -greatest : Limits::min();
  const Buffer missing = Buffer::allocate(column.size);
  mark_outside(column.data<T>(), column.size, valid.low.is_null() ? least : valid.low.as<T>(),
               valid.high.is_null() ? greatest : valid.high.as<T>(), missing.as<uint8_t>());
  for (const Value& fill : fills) mark_equal(column.data<T>(), column.size, fill.as<T>(), missing.as<uint8_t>());
  return count_zeros(missing.as<uint8_t>(), column.size) == column.size ? Buffer() : missing;
}

// The same steps as the stored format's, which can then keep the packed integers.
template <class From, class To>
void scale(const From* in, size_t count, Scaling scaling, To* __restrict out) {
  const To factor = static_cast<To>(scaling.scale), offset = static_cast<To>(scaling.offset);
  for (size_t row = 0; row < count; ++row) out[row] = static_cast<To>(in[row]) * factor + offset;
}

}  // namespace

std::optional<Value> number_as(const Value& number, TypeId type, bool rounding) {
  const long double exact = wide(number);
  return with_storage_type(type, [&]<class T>(T) -> std::optional<Value> {
    if constexpr (std::is_arithmetic_v<T>) {
      const bool in_range = exact >= std::numeric_limits<T>::lowest() && exact <= std::numeric_limits<T>::max();
      const bool fits = is_floating(type)
                            ? !std::isfinite(exact) || (in_range && (rounding || static_cast<T>(exact) == exact))
                            : in_range && exact == std::trunc(exact);
      if (fits) return Value::of(type, static_cast<T>(exact));
    }
    return std::nullopt;
  });
}

// Bounds that the type cannot hold are those of the unpacked numbers, or a mistake. Other readers ignore them too.
ValidRange ValidRange::of(const Properties& properties, TypeId type) {
  const auto bound = [&](const std::vector<Value>& numbers, size_t place) {
    const bool given = place < numbers.size() && !std::isnan(wide(numbers[place]));
    return given ? mark_as(numbers[place], type).value_or(Value()) : Value();
  };
  const std::vector<Value> both = numbers_in(properties, "valid_range");
  ValidRange range = {bound(both, 0), bound(both, 1)};
  if (both.size() == 2 && !range.low.is_null() && !range.high.is_null()) return range;
  return {bound(numbers_in(properties, "valid_min"), 0), bound(numbers_in(properties, "valid_max"), 0)};
}

Unpacking::Unpacking(const NetcdfVariable& variable, bool is_axis)
    : properties_(variable.properties), stored_type_(variable.type), scaled_type_(variable.type) {
  if (!is_number(stored_type_)) return;
  const std::string* is_unsigned = find_property(properties_, "_Unsigned");
  if (is_unsigned && to_lower(*is_unsigned) == "true" && is_signed(stored_type_)) {
    stored_type_ = scaled_type_ = unsigned_twin(stored_type_);
  }
  find_fills(variable);
  if (!is_axis) valid_ = ValidRange::of(properties_, stored_type_);
  find_scaling();
  time_ = CfTime::of(properties_);
  erase_properties(properties_, {"_Unsigned"});
  if (type() != variable.type || scaling_) {
    erase_properties(properties_, {"_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"});
  }
}

void Unpacking::find_fills(const NetcdfVariable& variable) {
  constexpr size_t most_fills = 64;
  for (const std::string_view key : {"_FillValue", "missing_value"}) {
    for (const Value& number : numbers_in(properties_, key)) {
      const std::optional<Value> fill = mark_as(number, stored_type_, true);
      if (fill) fills_.push_back(*fill);
      if (fills_.size() > most_fills) {
        throw error(sqlstate::limit_exceeded, "netCDF variable \"{}\" has more than {} fill values", variable.path,
                    most_fills);
      }
    }
  }
  // As netCDF4-python has it: bytes have too few values to give one up, unless the file was filled with it.
  const bool may_be_unwritten = variable.prefilled || width_of(stored_type_) > 1;
  if (!find_property(properties_, "_FillValue") && stored_type_ == variable.type && may_be_unwritten) {
    fills_.push_back(default_fill(stored_type_));
  }
}

void Unpacking::find_scaling() {
  const std::vector<Value> scale = numbers_in(properties_, "scale_factor"),
                           offset = numbers_in(properties_, "add_offset");
  const Scaling scaling = {scale.empty() ? 1 : static_cast<double>(wide(scale[0])),
                           offset.empty() ? 0 : static_cast<double>(wide(offset[0]))};
  if (scaling.scale == 1 && scaling.offset == 0) return erase_properties(properties_, {"scale_factor", "add_offset"});
  scaling_ = scaling;
  const auto is_single = [](const std::vector<Value>& numbers) {
    return numbers.empty() || numbers[0].type == TypeId::Float;
  };
  const bool fits_float = width_of(stored_type_) <= 2 || stored_type_ == TypeId::Float;
  scaled_type_ = fits_float && is_single(scale) && is_single(offset) ? TypeId::Float : TypeId::Double;
  if (scaled_type_ == TypeId::Float) return;
  // The stored format reads these in the attribute's type, where a float's digits would be another number.
  erase_properties(properties_, {"scale_factor", "add_offset"});
  properties_.emplace_back("scale_factor", to_text(Value::real(scaling.scale)));
  properties_.emplace_back("add_offset", to_text(Value::real(scaling.offset)));
}

Column Unpacking::apply(Column stored) const {
  stored.type = stored_type_;
  Column scaled = scaling_ ? Column::allocate(scaled_type_, stored.size) : stored;
  with_storage_type(stored_type_, [&]<class T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      scaled.missing = missing_of<T>(stored, valid_, fills_);
      if (scaling_ && scaled_type_ == TypeId::Float)
        scale(stored.data<T>(), stored.size, *scaling_, scaled.data<float>());
      if (scaling_ && scaled_type_ == TypeId::Double)
        scale(stored.data<T>(), stored.size, *scaling_, scaled.data<double>());
    }
  });
  return time_ ? time_->to_times(scaled) : scaled;
}

}  // namespace scidb::formats
