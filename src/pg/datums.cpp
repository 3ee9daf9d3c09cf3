#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/runtime.h"
#include "pg/datums.h"

extern "C" {
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/date.h>
#include <utils/datum.h>
#include <utils/guc.h>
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

// Runs `convert` under settings that make any type's text the same in every connection. A failure aborts the
// transaction, which also restores them.
void with_fixed_settings(bool printing, FunctionRef<void()> convert) {
  static constexpr std::pair<const char*, const char*> fixed[] = {
      {"datestyle", "ISO, MDY"}, {"intervalstyle", "postgres"}, {"extra_float_digits", "3"}, {"timezone", "UTC"},
      {"bytea_output", "hex"},   {"lc_monetary", "C"},          {"array_nulls", "on"},       {"xmloption", "content"}};
  const int level = server([&] {
    const auto set = [](const char* name, const char* value) {
      set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    };
    const int outer = NewGUCNestLevel();
    for (const auto& [name, value] : fixed) set(name, value);
    if (printing) set("search_path", "pg_catalog");
    return outer;
  });
  convert();
  server([&] { AtEOXact_GUC(true, level); });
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

// The short form of a numeric on disk, which pg_upgrade keeps the server from changing: this header, and then digits
// of base 10000 without the zeros at either end.
struct NumericHeader {
  static constexpr unsigned short_form = 2;
  static constexpr int base = 10000, base_digits = 4;

  int16_t weight : 7;  // the power of the base that the first digit counts
  uint16_t scale : 6;
  uint16_t negative : 1;
  uint16_t form : 2;
};

std::optional<Decimal> decimal_of(std::string_view stored) {
  NumericHeader header{};
  std::memcpy(&header, stored.data(), sizeof header);
  const int count = static_cast<int>(stored.size() / sizeof(int16_t)) - 1;
  const int whole_digits = std::max(header.weight + 1, 0) * NumericHeader::base_digits;
  if (header.form != NumericHeader::short_form ||
      whole_digits + header.scale + NumericHeader::base_digits > most_decimal_digits) {
    return std::nullopt;
  }
  __int128 integer = 0;
  int exponent = (header.weight + 1) * NumericHeader::base_digits + header.scale;
  for (int place = 1; place <= count && exponent > 0; ++place) {
    uint16_t digit = 0;
    std::memcpy(&digit, stored.data() + place * sizeof digit, sizeof digit);
    const int taken = std::min(exponent, NumericHeader::base_digits);
    integer = integer * static_cast<int>(powers_of_ten[taken]) +
              digit / static_cast<int>(powers_of_ten[NumericHeader::base_digits - taken]);
    exponent -= taken;
  }
  if (exponent > 0) integer *= powers_of_ten[exponent];
  return Decimal{header.negative ? -integer : integer, header.scale};
}

// Whether a column of numeric(precision, scale) would hold the value as it is.
bool fits_typmod(Decimal value, int32 typmod) {
  if (typmod < 0) return true;
  const int precision = (typmod - VARHDRSZ) >> 16, scale = (typmod - VARHDRSZ) & 0xffff;
  const __int128 limit = powers_of_ten[std::min(precision, most_decimal_digits)];
  return value.scale == scale && -limit < value.integer && value.integer < limit;
}

// Takes the last decimal digits, up to four, off a number.
int take_digits(unsigned __int128& number, int count) {
  const auto divisor = static_cast<uint64_t>(powers_of_ten[count]);
  const auto rest = number <= UINT64_MAX ? static_cast<uint64_t>(number) / divisor : number / divisor;
  return static_cast<int>(std::exchange(number, rest) - rest * divisor);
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

std::string_view numeric_text(Datum value, Decimal::Text& room) {
  if (const std::optional<Decimal> decimal = decimal_of(varlena_view(value))) return decimal->write(room);
  return server([&] { return DatumGetCString(DirectFunctionCall1(numeric_out, value)); });
}

Datum numeric_datum(Decimal value) {
  constexpr int base_digits = NumericHeader::base_digits;
  std::array<int16_t, 14> words{};
  int16_t *end = words.end(), *first = end;
  auto rest = static_cast<unsigned __int128>(value.integer < 0 ? -value.integer : value.integer);
  int weight = -1 - value.scale / base_digits;
  if (const int odd = value.scale % base_digits; odd > 0) {
    *--first = static_cast<int16_t>(take_digits(rest, odd) * powers_of_ten[base_digits - odd]);
  }
  for (; rest > 0; ++weight) *--first = static_cast<int16_t>(take_digits(rest, base_digits));
  while (end > first && end[-1] == 0) --end;
  const NumericHeader header{static_cast<int16_t>(end > first ? weight : 0), static_cast<uint16_t>(value.scale),
                             value.integer < 0, NumericHeader::short_form};
  *--first = std::bit_cast<int16_t>(header);
  return make_varlena({reinterpret_cast<const char*>(first), (end - first) * sizeof(int16_t)});
}

SqlArray unpack_array(Datum array) {
  return server([&] {
    ArrayType* source = DatumGetArrayTypeP(array);
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(ARR_ELEMTYPE(source), &length, &by_value, &alignment);
    Datum* values = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    deconstruct_array(source, ARR_ELEMTYPE(source), length, by_value, alignment, &values, &nulls, &count);
    return SqlArray{ARR_ELEMTYPE(source), std::span(values, count), nulls,
                    std::span(ARR_DIMS(source), ARR_NDIM(source))};
  });
}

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

RowBatch::RowBatch(std::vector<RowColumn> columns) : columns_(std::move(columns)) {
  constexpr size_t batch_values = size_t{1} << 16;
  const size_t affordable_values = std::min(batch_values, memory_limit() / 64);
  capacity_ = std::max<size_t>(affordable_values / std::max<size_t>(columns_.size(), 1), 1);
  values_ = Buffer::allocate(capacity_ * columns_.size(), sizeof(Datum));
  nulls_ = Buffer::allocate(capacity_ * columns_.size(), sizeof(bool));
  for (const RowColumn& column : columns_) {
    layouts_.push_back(server([&] {
      Layout layout{};
      get_typlenbyval(column.sql_type.oid, &layout.length, &layout.by_value);
      return layout;
    }));
  }
  most_kept_bytes_ = std::min(size_t{1} << 20, memory_limit() / 16);
  const auto is_by_value = [](const Layout& layout) { return layout.by_value; };
  if (!std::all_of(layouts_.begin(), layouts_.end(), is_by_value)) plain_values_ = Buffer::allocate(most_kept_bytes_);
}

inline Datum RowBatch::keep(Datum value, int16 length) {
  const char* const bytes = DatumGetPointer(value);
  const bool is_plain_varlena = length == -1 && !VARATT_IS_EXTERNAL(bytes) && !VARATT_IS_COMPRESSED(bytes);
  if (length < 0 && !is_plain_varlena) return keep_in_context(value, length);
  const size_t size = is_plain_varlena ? VARSIZE_ANY(bytes) : length;
  if (kept_bytes_ + size > most_kept_bytes_) return keep_in_context(value, length);
  char* const copy = plain_values_.as<char>() + kept_bytes_;
  std::memcpy(copy, bytes, size);
  kept_bytes_ += MAXALIGN(size);
  return PointerGetDatum(copy);
}

Datum RowBatch::keep_in_context(Datum value, int16 length) {
  const ContextSwitch in_batch(kept_.get());
  return server([&] {
    // A value in TOAST is fetched now, while the snapshot that sees it is surely held.
    const Datum copy = length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) : datumCopy(value, false, length);
    kept_bytes_ += MAXALIGN(datumGetSize(copy, false, length));
    return copy;
  });
}

bool RowBatch::add(const Datum* values, const bool* nulls) {
  for (size_t place = 0; place < layouts_.size(); ++place) {
    const size_t at = place * capacity_ + size_;
    const bool as_it_is = layouts_[place].by_value || nulls[place];
    values_.as<Datum>()[at] = as_it_is ? values[place] : keep(values[place], layouts_[place].length);
    nulls_.as<bool>()[at] = nulls[place];
  }
  return ++size_ == capacity_ || kept_bytes_ > most_kept_bytes_;
}

std::vector<Column> RowBatch::take_columns() {
  std::vector<Column> taken;
  const ContextSwitch in_batch(kept_.get());
  for (size_t place = 0; place < columns_.size(); ++place) {
    const RowColumn& column = columns_[place];
    const size_t first = place * capacity_;
    try {
      taken.push_back(from_datums(column.type.id, column.sql_type.oid, {values_.as<Datum>() + first, size_},
                                  nulls_.as<bool>() + first));
    } catch (Error& failure) {
      failure.message += fmt::format(" in column \"{}\"", column.name);
      throw;
    }
  }
  size_ = kept_bytes_ = 0;
  kept_.reset();
  return taken;
}

}  // namespace scidb::pg
