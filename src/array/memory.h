// The memory budget, and the allocations that count against it. Anything that grows with the data comes from here.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

namespace scidb {

void set_memory_limit(size_t bytes);
size_t memory_limit();
size_t memory_in_use();

// Blocks are aligned for SIMD and not zeroed. Going past the limit throws an error that names scidb.work_mem.
void* allocate_block(size_t count, size_t width);
void free_block(void* block, size_t bytes) noexcept;

// Counts memory that a library allocates for us, for as long as the reservation lives.
class Reservation {
 public:
  explicit Reservation(size_t bytes);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation();

 private:
  size_t bytes_;
};

template <class T>
struct BudgetAllocator {
  using value_type = T;
  BudgetAllocator() = default;
  template <class U>
  BudgetAllocator(const BudgetAllocator<U>&) {}
  T* allocate(size_t count) { return static_cast<T*>(allocate_block(count, sizeof(T))); }
  void deallocate(T* block, size_t count) noexcept { free_block(block, count * sizeof(T)); }
  bool operator==(const BudgetAllocator&) const = default;
};

template <class T>
using Vector = std::vector<T, BudgetAllocator<T>>;

// Keeps some memory alive. It may be released on any thread.
using Owner = std::shared_ptr<const void>;

// Shared bytes. Only their maker writes them, before anyone else has seen them.
class Buffer {
 public:
  Buffer() = default;
  // Borrows bytes that `owner` keeps alive.
  Buffer(const Owner& owner, const void* data) : bytes_(owner, data) {}
  static Buffer allocate(size_t count, size_t width = 1);
  static Buffer filled(size_t bytes, unsigned char fill);

  explicit operator bool() const { return bytes_ != nullptr; }
  template <class T>
  T* as() const {
    return static_cast<T*>(const_cast<void*>(bytes_.get()));
  }
  // The same bytes from `offset` on. A null buffer stays null.
  Buffer from(size_t offset) const { return bytes_ ? Buffer(bytes_, as<char>() + offset) : Buffer(); }
  const Owner& owner() const { return bytes_; }

 private:
  Owner bytes_;
};

// A file or an encoded value, held in memory.
struct Bytes {
  Buffer buffer;
  size_t size = 0;

  static Bytes copy_of(std::string_view bytes);
  std::string_view view() const { return {buffer.as<char>(), size}; }
};

// Holds the characters that string values point at.
class TextArena {
 public:
  char* allocate(size_t bytes);
  std::string_view copy(std::string_view text);
  // Also keeps alive text that lives elsewhere.
  void keep(const Owner& owner);

 private:
  std::vector<Owner> owners_;
  char* next_ = nullptr;
  size_t room_ = 0;
  size_t block_bytes_ = 256;
};

}  // namespace scidb
