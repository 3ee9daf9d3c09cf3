#include "formats/netcdf/packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "array/text.h"
#include "array/tile_ops.h"
#include "engine/expression/functions.h"

namespace scidb::formats {
namespace {

constexpr int spare_integers = 8;

void set_number(Properties& properties, std::string_view key, const Value& number) {
  erase_properties(properties, {key});
  properties.emplace_back(key, to_text(number));
  properties.emplace_back(type_key(key), type_name(number.type));
}

Column utc_times(const Column& times) {
  if (times.type != TypeId::DateTimeTz)
    return times.type == TypeId::Date ? cast_column(times, TypeId::DateTime) : times;
  Column utc = Column::allocate(TypeId::DateTime, times.size);
  utc.missing = times.missing;
  for (size_t row = 0; row < times.size; ++row) {
    utc.data<int64_t>()[row] = ZonedTime::from_bytes(times.data<std::string_view>()[row]).utc;
  }
  return utc;
}

Column texts_of(const Column& values) {
  ColumnBuilder texts(TypeId::String, values.size);
  for (size_t row = 0; row < values.size; ++row) {
    texts.push<std::string_view>(values.is_missing(row) ? "" : to_text(values.at(row)));
  }
  return texts.finish();
}

}  // namespace

Packing::Packing(std::string name, TypeId type, Properties properties)
    : name_(std::move(name)), file_type_(type), properties_(std::move(properties)) {
  erase_properties(properties_, {"scale_factor", "add_offset", "_Unsigned"});
  if (is_time(type) && !CfTime::of(properties_)) {
    erase_properties(properties_, {"units", "calendar"});
    properties_.emplace_back("units", type == TypeId::Date ? "days since 1970-01-01" : "microseconds since 1970-01-01");
    properties_.emplace_back("calendar", "proleptic_gregorian");
  }
  if (is_time(type) || type == TypeId::String) time_ = CfTime::of(properties_);
  if (time_) {
    file_type_ = time_->number_type();
  } else if (!is_number(type)) {
    file_type_ = type == TypeId::Bool ? TypeId::Int8 : TypeId::String;
  }
  if (is_number(file_type_)) find_candidates();
}

void Packing::find_candidates() {
  valid_ = ValidRange::of(properties_, file_type_);
  candidates_ = {default_fill(file_type_)};
  for (const std::string_view key : {"missing_value", "_FillValue"}) {
    const std::vector<Value> given = numbers_in(properties_, key);
    const std::optional<Value> fill = given.empty() ? std::nullopt : number_as(given[0], file_type_, true);
    if (fill) candidates_.insert(candidates_.begin(), *fill);
  }
  with_storage_type(file_type_, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      candidates_.push_back(Value::of(file_type_, std::numeric_limits<T>::quiet_NaN()));
    } else if constexpr (std::is_integral_v<T>) {
      for (int step = 0; step < spare_integers; ++step) {
        candidates_.push_back(Value::of<T>(file_type_, std::numeric_limits<T>::max() - step));
      }
    }
  });
}

Column Packing::converted(const Column& values, const Buffer& absent) const {
  Column column = values;
  column.missing = either(absent, values.missing, values.size);
  if (time_) return time_->to_numbers(utc_times(column));
  if (file_type_ == TypeId::String) return texts_of(column);
  column.type = file_type_;
  return column;
}

void Packing::survey(const Column& values, const Buffer& absent) {
  if (file_type_ == TypeId::String) return;
  const Column column = converted(values, absent);
  const uint8_t* gaps = column.missing_bytes();
  if (gaps && count_zeros(gaps, column.size) < column.size) has_gaps_ = true;
  with_storage_type(file_type_, [&]<class T>(T) {
    const auto any = [&](const auto& test) {
      bool found = false;
      for (size_t row = 0; row < column.size; ++row) found |= test(column.data<T>()[row]) && !(gaps && gaps[row]);
      return found;
    };
    if constexpr (std::is_arithmetic_v<T>) {
      for (size_t place = 0; place < candidates_.size(); ++place) {
        if (any([fill = candidates_[place].as<T>()](T value) { return value == fill; })) taken_ |= 1U << place;
      }
      if (!valid_.low.is_null() && any([low = valid_.low.as<T>()](T value) { return value < low; }))
        has_invalid_ = true;
      if (!valid_.high.is_null() && any([high = valid_.high.as<T>()](T value) { return value > high; }))
        has_invalid_ = true;
    }
  });
}

void Packing::finish_survey(bool incomplete) {
  const bool had_missing_value = find_property(properties_, "missing_value");
  const bool had_fill = had_missing_value || find_property(properties_, "_FillValue");
  erase_properties(properties_, {"_FillValue", "missing_value"});
  if (has_invalid_) erase_properties(properties_, {"valid_range", "valid_min", "valid_max"});
  // Readers mask the default fill value even where the file names none, but for bytes.
  const bool default_will_do = taken_ == 0 || width_of(file_type_) == 1;
  if (file_type_ == TypeId::String || (!has_gaps_ && !incomplete && !had_fill && default_will_do)) return;
  if (const size_t first_free = std::countr_one(taken_.load()); first_free < candidates_.size()) {
    fill_ = candidates_[first_free];
  } else if (is_integer(file_type_) && width_of(file_type_) < 8) {
    fill_ = default_fill(width_of(file_type_) < 4 ? TypeId::Int32 : TypeId::Int64);
  } else {
    throw error(sqlstate::data_exception, "\"{}\" leaves no number free to be its netCDF fill value", name_);
  }
  set_number(properties_, "_FillValue", fill_);
  if (had_missing_value) set_number(properties_, "missing_value", fill_);
}

Column Packing::apply(const Column& values, const Buffer& absent) const {
  Column column = converted(values, absent);
  if (column.type != type()) column = cast_column(column, type());
  if (!column.missing) return column;
  Column filled = Column::allocate(column.type, column.size);
  with_width(width_of(column.type), [&]<class T>(T) {
    const T fill = fill_.as<T>();
    for (size_t row = 0; row < column.size; ++row)
      filled.data<T>()[row] = column.is_missing(row) ? fill : column.data<T>()[row];
  });
  return filled;
}

}  // namespace scidb::formats
