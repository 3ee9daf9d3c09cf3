#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/runtime.h"
#include "pg/datums.h"
#include "pg/local_settings.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/builtins.h>
#include <utils/date.h>
#include <utils/lsyscache.h>
#include <utils/numeric.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
}

namespace scidb::pg {
namespace {

// From our epoch, 1970, to the server's, 2000.
constexpr int32_t epoch_days = POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE;
constexpr int64_t epoch_microseconds = epoch_days * microseconds_per_day;

constexpr size_t rows_between_checkpoints = 4096;
constexpr size_t most_varlena_bytes = MaxAllocSize - VARHDRSZ;

Error too_long() {
  return error(sqlstate::limit_exceeded, "the result is larger than the 1 GB that one value can hold")
      .with_hint("Read it as rows, or write it to a file with save.");
}

void check_encoding(std::string_view text) {
  const auto plain = [](char byte) { return static_cast<signed char>(byte) > 0; };
  if (std::all_of(text.begin(), text.end(), plain)) return;
  server([&] { pg_verifymbstr(text.data(), static_cast<int>(text.size()), false); });
}

// Runs `convert` under settings that make any type's text the same in every connection.
void with_fixed_settings(bool printing, FunctionRef<void()> convert) {
  std::vector<Setting> fixed{{"datestyle", "ISO, MDY"}, {"intervalstyle", "postgres"}, {"extra_float_digits", "3"},
                             {"timezone", "UTC"},       {"bytea_output", "hex"},       {"lc_monetary", "C"},
                             {"array_nulls", "on"},     {"xmloption", "content"}};
  if (printing) fixed.push_back({"search_path", "pg_catalog"});
  with_settings(fixed, convert);
}

template <class T>
bool is_infinite_time(T time) {
  return time == std::numeric_limits<T>::min() || time == std::numeric_limits<T>::max();
}

Datum timestamp_datum(int64_t microseconds) {
  if (is_infinite_time(microseconds)) return TimestampGetDatum(microseconds);
  Timestamp time = 0;
  if (__builtin_sub_overflow(microseconds, epoch_microseconds, &time) || !IS_VALID_TIMESTAMP(time)) {
    throw error(sqlstate::datetime_overflow, "timestamp out of range");
  }
  return TimestampGetDatum(time);
}

Datum date_datum(int32_t days) {
  if (is_infinite_time(days)) return DateADTGetDatum(days);
  const int64_t date = int64_t{days} - epoch_days;
  if (!IS_VALID_DATE(date)) throw error(sqlstate::datetime_overflow, "date out of range");
  return DateADTGetDatum(static_cast<DateADT>(date));
}

template <class T>
T since_1970(T time, T epoch) {
  if (is_infinite_time(time)) return time;
  T shifted = 0;
  if (__builtin_add_overflow(time, epoch, &shifted) || is_infinite_time(shifted)) {
    throw error(sqlstate::datetime_overflow, "timestamp is too late for an array to hold");
  }
  return shifted;
}

Datum count_datum(uint64_t count) {
  if (count > INT64_MAX) throw error(sqlstate::out_of_range, "{} is out of range for type bigint", count);
  return Int64GetDatum(static_cast<int64>(count));
}

Datum uuid_datum(std::string_view bytes) {
  if (bytes.size() != UUID_LEN) throw error(sqlstate::corrupt_data, "a uuid has {} bytes", bytes.size());
  void* copy = server([] { return palloc(UUID_LEN); });
  std::memcpy(copy, bytes.data(), UUID_LEN);
  return PointerGetDatum(copy);
}

Datum zoned_datum(std::string_view bytes) {
  if (bytes.size() != ZonedTime::width) throw error(sqlstate::corrupt_data, "a time has {} bytes", bytes.size());
  return timestamp_datum(ZonedTime::from_bytes(bytes).utc);
}

// Whether a column of numeric(precision, scale) would hold the value as it is.
bool fits_typmod(Decimal value, int32 typmod) {
  if (typmod < 0) return true;
  const int precision = (typmod - VARHDRSZ) >> 16, scale = (typmod - VARHDRSZ) & 0xffff;
  const __int128 limit = powers_of_ten[std::min(precision, most_decimal_digits)];
  return value.scale == scale && -limit < value.integer && value.integer < limit;
}

// A type's input function.
class TextInput {
 public:
  explicit TextInput(const SqlType& type) : typmod_(type.typmod) {
    server([&] {
      Oid function = InvalidOid;
      getTypeInputInfo(type.oid, &function, &parameter_);
      fmgr_info(function, &function_);
    });
  }
  Datum operator()(std::string_view text) {
    check_encoding(text);
    return server([&] {
      return InputFunctionCall(&function_, pnstrdup(text.empty() ? "" : text.data(), text.size()), parameter_, typmod_);
    });
  }

 private:
  FmgrInfo function_{};
  Oid parameter_ = InvalidOid;
  int32 typmod_;
};

// A type's output function.
class TextOutput {
 public:
  explicit TextOutput(Oid type) {
    server([&] {
      Oid function = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(type, &function, &is_varlena);
      fmgr_info(function, &function_);
    });
  }
  std::string_view operator()(Datum value) {
    return server([&] { return OutputFunctionCall(&function_, value); });
  }

 private:
  FmgrInfo function_{};
};

// For conversions that cannot fail, which need not look at the missing values.
template <class T, class Convert>
void convert_all(const Column& column, Datum* values, Convert convert) {
  std::transform(column.data<T>(), column.data<T>() + column.size, values, convert);
}

template <class T, class Convert>
void convert_present(const Column& column, Datum* values, Convert convert) {
  for (size_t row = 0; row < column.size; ++row) {
    if ((row + 1) % rows_between_checkpoints == 0) checkpoint();
    values[row] = column.is_missing(row) ? Datum{0} : convert(column.data<T>()[row]);
  }
}

template <class T>
void convert_integers(const Column& column, Datum* values) {
  convert_all<T>(column, values, [](T value) { return Int64GetDatum(value); });
}

template <class T, class Convert>
Column build_column(TypeId type, std::span<const Datum> values, const bool* nulls, Convert convert) {
  ColumnBuilder builder(type, values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    if ((row + 1) % rows_between_checkpoints == 0) checkpoint();
    if (nulls[row]) {
      builder.push_missing();
    } else {
      builder.push<T>(convert(values[row]));
    }
  }
  return builder.finish();
}

// `Shown` is the SQL integer that shows a T.
template <class T, class Shown>
Column build_integers(TypeId type, std::span<const Datum> values, const bool* nulls) {
  return build_column<T>(type, values, nulls, [type](Datum datum) {
    const auto value = static_cast<Shown>(datum);
    if (std::in_range<T>(value)) return static_cast<T>(value);
    throw error(sqlstate::out_of_range, "{} is out of range for type {}", value, type_name(type));
  });
}

uint8_t character_of(Datum value) {
  const std::string_view text = varlena_view(value);
  if (text.size() > 1) throw error(SqlState{"22001"}, "\"{}\" is too long for type char, which holds one byte", text);
  return text.empty() ? 0 : text.front();
}

uint64_t unsigned_of(Datum value) {
  const std::string_view digits = server(
      [&] { return DatumGetCString(DirectFunctionCall1(numeric_out, DirectFunctionCall2(numeric_round, value, 0))); });
  if (const auto parsed = parse_value(TypeId::UInt64, digits)) return parsed->as<uint64_t>();
  throw error(sqlstate::out_of_range, "{} is out of range for type uint64", digits);
}

}  // namespace

void to_datums(const Column& column, const SqlType& type, Datum* values, bool* nulls) {
  if (const uint8_t* missing = column.missing_bytes()) {
    std::transform(missing, missing + column.size, nulls, [](uint8_t code) { return code != 0; });
  } else {
    std::fill_n(nulls, column.size, column.type == TypeId::Void);
  }
  using View = std::string_view;
  switch (column.type) {
    case TypeId::Void: return;
    case TypeId::Bool:
      return convert_all<uint8_t>(column, values, [](uint8_t flag) { return BoolGetDatum(flag != 0); });
    case TypeId::Int8: return convert_integers<int8_t>(column, values);
    case TypeId::Int16: return convert_integers<int16_t>(column, values);
    case TypeId::Int32: return convert_integers<int32_t>(column, values);
    case TypeId::Int64: return convert_integers<int64_t>(column, values);
    case TypeId::UInt8: return convert_integers<uint8_t>(column, values);
    case TypeId::UInt16: return convert_integers<uint16_t>(column, values);
    case TypeId::UInt32: return convert_integers<uint32_t>(column, values);
    case TypeId::UInt64:
      if (type.oid == INT8OID) return convert_present<uint64_t>(column, values, count_datum);
      return convert_present<uint64_t>(
          column, values, [input = TextInput(type)](uint64_t value) mutable { return input(std::to_string(value)); });
    case TypeId::Float: return convert_all<float>(column, values, [](float value) { return Float4GetDatum(value); });
    case TypeId::Double: return convert_all<double>(column, values, [](double value) { return Float8GetDatum(value); });
    case TypeId::Char:
      return convert_present<char>(column, values, [](char byte) { return make_text({&byte, byte == 0 ? 0U : 1U}); });
    case TypeId::DateTime: return convert_present<int64_t>(column, values, timestamp_datum);
    case TypeId::Date: return convert_present<int32_t>(column, values, date_datum);
    case TypeId::String: return convert_present<View>(column, values, make_text);
    case TypeId::Binary: return convert_present<View>(column, values, make_varlena);
    case TypeId::DateTimeTz: return convert_present<View>(column, values, zoned_datum);
    case TypeId::Uuid: return convert_present<View>(column, values, uuid_datum);
    case TypeId::Numeric:
      return convert_present<View>(column, values, [input = TextInput(type), &type](View text) mutable {
        const std::optional<Decimal> decimal = Decimal::parse(text);
        return decimal && fits_typmod(*decimal, type.typmod) ? numeric_datum(*decimal) : input(text);
      });
    case TypeId::Sql:
      return with_fixed_settings(false, [&] { convert_present<View>(column, values, TextInput(type)); });
  }
}

Column from_datums(TypeId type, Oid shown, std::span<const Datum> values, const bool* nulls) {
  using View = std::string_view;
  switch (type) {
    case TypeId::Void: return Column::repeat(Value::null(), values.size());
    case TypeId::Bool: return build_column<uint8_t>(type, values, nulls, [](Datum flag) { return DatumGetBool(flag); });
    case TypeId::Int8: return build_integers<int8_t, int16_t>(type, values, nulls);
    case TypeId::Int16: return build_integers<int16_t, int16_t>(type, values, nulls);
    case TypeId::Int32: return build_integers<int32_t, int32_t>(type, values, nulls);
    case TypeId::Int64: return build_integers<int64_t, int64_t>(type, values, nulls);
    case TypeId::UInt8: return build_integers<uint8_t, int16_t>(type, values, nulls);
    case TypeId::UInt16: return build_integers<uint16_t, int32_t>(type, values, nulls);
    case TypeId::UInt32: return build_integers<uint32_t, int64_t>(type, values, nulls);
    case TypeId::UInt64:
      if (shown == INT8OID) return build_integers<uint64_t, int64_t>(type, values, nulls);
      return build_column<uint64_t>(type, values, nulls, unsigned_of);
    case TypeId::Float: return build_column<float>(type, values, nulls, [](Datum x) { return DatumGetFloat4(x); });
    case TypeId::Double: return build_column<double>(type, values, nulls, [](Datum x) { return DatumGetFloat8(x); });
    case TypeId::Char: return build_column<uint8_t>(type, values, nulls, character_of);
    case TypeId::DateTime:
      return build_column<int64_t>(type, values, nulls,
                                   [](Datum time) { return since_1970(DatumGetTimestamp(time), epoch_microseconds); });
    case TypeId::Date:
      return build_column<int32_t>(type, values, nulls,
                                   [](Datum date) { return since_1970(DatumGetDateADT(date), epoch_days); });
    case TypeId::String:
    case TypeId::Binary: return build_column<View>(type, values, nulls, varlena_view);
    case TypeId::DateTimeTz:
      return build_column<View>(type, values, nulls, [](Datum time) {
        return ZonedTime{since_1970(DatumGetTimestampTz(time), epoch_microseconds), 0}.to_bytes();
      });
    case TypeId::Uuid:
      return build_column<View>(type, values, nulls, [](Datum uuid) { return View(DatumGetPointer(uuid), UUID_LEN); });
    case TypeId::Numeric: {
      Decimal::Text room;
      return build_column<View>(type, values, nulls, [&](Datum value) { return numeric_text(value, room); });
    }
    case TypeId::Sql: break;
  }
  Column column;
  with_fixed_settings(true, [&] { column = build_column<View>(type, values, nulls, TextOutput(shown)); });
  return column;
}

Value value_of_datum(TypeId type, Oid shown, Datum value, bool is_null) {
  return from_datums(type, shown, {&value, 1}, &is_null).at(0);
}

int64_t statement_time() { return GetCurrentStatementStartTimestamp() + epoch_microseconds; }

std::string_view varlena_view(Datum value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored)) {
    stored = server([&] { return pg_detoast_datum_packed(stored); });
  }
  return {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

Datum make_varlena(std::string_view bytes) {
  if (bytes.size() > most_varlena_bytes) throw too_long();
  auto* made = static_cast<varlena*>(server([&] { return palloc(bytes.size() + VARHDRSZ); }));
  SET_VARSIZE(made, bytes.size() + VARHDRSZ);
  std::copy(bytes.begin(), bytes.end(), VARDATA(made));
  return PointerGetDatum(made);
}

Datum make_text(std::string_view text) {
  const Datum made = make_varlena(text);
  check_encoding(text);
  return made;
}

void VarlenaBuilder::append(std::string_view bytes) {
  const size_t needed = size_ + bytes.size();
  if (needed > MaxAllocSize) throw too_long();
  if (needed > capacity_) {
    capacity_ = std::min<size_t>(std::max(needed, 2 * capacity_), MaxAllocSize);
    data_ = static_cast<char*>(server([&] { return data_ ? repalloc(data_, capacity_) : palloc(capacity_); }));
  }
  std::copy(bytes.begin(), bytes.end(), data_ + size_);
  size_ = needed;
}

Datum VarlenaBuilder::finish_bytes() {
  append({});
  SET_VARSIZE(data_, size_);
  return PointerGetDatum(data_);
}

Datum VarlenaBuilder::finish_text() {
  const Datum text = finish_bytes();
  check_encoding(varlena_view(text));
  return text;
}

}  // namespace scidb::pg
