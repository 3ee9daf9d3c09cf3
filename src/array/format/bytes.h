// Writing and reading the fields of the stored format. All are little-endian.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "array/error.h"
#include "array/memory.h"
#include "array/value.h"

namespace scidb {

static_assert(std::endian::native == std::endian::little, "the stored format is read in place");

inline constexpr size_t block_alignment = 8;
constexpr uint64_t aligned(uint64_t offset) { return (offset + block_alignment - 1) & ~uint64_t{block_alignment - 1}; }

Error corrupt(std::string_view cause);

// Bytes that grow at their end, within the memory budget.
class ByteWriter {
 public:
  explicit ByteWriter(size_t expected_size = 0) {
    if (expected_size > 0) grow(expected_size);
  }

  // Makes room for `count` more bytes, and returns where they start. `advance` keeps as many as were written.
  char* room(size_t count) {
    if (capacity_ - size_ < count || !buffer_) grow(count);
    return buffer_.as<char>() + size_;
  }
  void advance(size_t count) { size_ += count; }
  template <class T>
  void put(T content) {
    std::memcpy(room(sizeof content), &content, sizeof content);
    size_ += sizeof content;
  }
  void append(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }
  void fill(size_t count, char byte = 0) {
    std::memset(room(count), byte, count);
    size_ += count;
  }
  void put_count(uint64_t count);
  void put_signed(int64_t number);
  void put_text(std::string_view text);
  // Without its type.
  void put_value(const Value& value);
  void align() { fill(aligned(size_) - size_); }

  size_t size() const { return size_; }
  void truncate(size_t size) { size_ = size; }
  std::string_view view() const { return {buffer_.as<char>(), size_}; }
  Bytes bytes() const { return {buffer_, size_}; }

 private:
  void grow(size_t count);

  Buffer buffer_;
  size_t size_ = 0, capacity_ = 0;
};

// Every read checks its bounds.
class ByteReader {
 public:
  // `owner` keeps the bytes alive for whatever shares them.
  explicit ByteReader(std::string_view bytes, Owner owner = {}) : bytes_(bytes), owner_(std::move(owner)) {}
  explicit ByteReader(const Bytes& bytes) : ByteReader(bytes.view(), bytes.buffer.owner()) {}

  std::string_view take(uint64_t count) {
    if (count > remaining()) refuse_end();
    offset_ += count;
    return {bytes_.data() + offset_ - count, count};
  }
  Bytes share(uint64_t count) { return {Buffer(owner_, take(count).data()), count}; }
  template <class T>
  T get() {
    T content;
    std::memcpy(&content, take(sizeof content).data(), sizeof content);
    return content;
  }
  uint64_t get_count(uint64_t most = UINT64_MAX) {
    const bool is_one_byte = remaining() > 0 && static_cast<uint8_t>(bytes_[offset_]) <= std::min<uint64_t>(most, 0x7f);
    return is_one_byte ? bytes_[offset_++] : get_long_count(most);
  }
  int64_t get_signed();
  bool get_flag() { return get_count(1) != 0; }
  std::string_view get_text() { return take(get_count()); }
  TypeId get_type();
  Value get_value(TypeId type);
  void align() { take(aligned(offset_) - offset_); }

  size_t offset() const { return offset_; }
  size_t remaining() const { return bytes_.size() - offset_; }
  void expect_end() const;

 private:
  [[noreturn]] static void refuse_end();
  uint64_t get_long_count(uint64_t most);

  std::string_view bytes_;
  Owner owner_;
  size_t offset_ = 0;
};

// Whether these bytes can be a present value of a type that is held as bytes.
bool is_well_formed(TypeId type, std::string_view bytes);

}  // namespace scidb
