#include "array/format/bytes.h"

#include <algorithm>

#include "array/calendar.h"

namespace scidb {

Error corrupt(std::string_view cause) { return error(sqlstate::corrupt_data, "stored array is corrupt: {}", cause); }

void ByteWriter::grow(size_t count) {
  const size_t capacity = std::max({size_ + count, 2 * capacity_, size_t{256}});
  Buffer larger = Buffer::allocate(capacity);
  if (size_ > 0) std::memcpy(larger.as<char>(), buffer_.as<char>(), size_);
  buffer_ = std::move(larger);
  capacity_ = capacity;
}

void ByteWriter::put_count(uint64_t count) {
  for (; count >= 0x80; count >>= 7) put<uint8_t>(count | 0x80);
  put<uint8_t>(count);
}

void ByteWriter::put_signed(int64_t number) { put_count((static_cast<uint64_t>(number) << 1) ^ (number >> 63)); }

void ByteWriter::put_text(std::string_view text) {
  put_count(text.size());
  append(text);
}

void ByteWriter::put_value(const Value& value) {
  put(value.missing);
  if (value.is_null()) return;
  if (is_bytes(value.type)) return put_text(value.bytes);
  append({reinterpret_cast<const char*>(&value.bits), width_of(value.type)});
}

void ByteReader::refuse_end() { throw corrupt("it ends too early"); }

uint64_t ByteReader::get_long_count(uint64_t most) {
  uint64_t count = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = get<uint8_t>();
    count |= uint64_t{byte & 0x7fU} << shift;
    if (byte >= 0x80) continue;
    if (count > most) break;
    return count;
  }
  throw corrupt("a count is out of range");
}

int64_t ByteReader::get_signed() {
  const uint64_t folded = get_count();
  return static_cast<int64_t>((folded >> 1) ^ -(folded & 1));
}

TypeId ByteReader::get_type() {
  const auto type = get<TypeId>();
  if (type > TypeId::Sql) throw corrupt("a type is unknown");
  return type;
}

Value ByteReader::get_value(TypeId type) {
  Value value = Value::null(type, get<uint8_t>());
  if (value.missing > 1 + max_missing_code) throw corrupt("a missing code is out of range");
  if (value.is_null()) return value;
  if (is_bytes(type)) {
    value.bytes = get_text();
  } else {
    std::memcpy(&value.bits, take(width_of(type)).data(), width_of(type));
  }
  if (type == TypeId::Bool ? value.bits > 1 : !is_well_formed(type, value.bytes)) {
    throw corrupt("a value does not fit its type");
  }
  return value;
}

void ByteReader::expect_end() const {
  if (remaining() > 0) throw corrupt("it has bytes past its end");
}

bool is_well_formed(TypeId type, std::string_view bytes) {
  switch (type) {
    case TypeId::DateTimeTz: return bytes.size() == ZonedTime::width;
    case TypeId::Uuid: return bytes.size() == 16;
    case TypeId::Numeric: return !bytes.empty();
    default: return true;
  }
}

}  // namespace scidb
