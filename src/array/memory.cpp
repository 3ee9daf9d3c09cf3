#include "array/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "array/error.h"
#include "array/spare_memory.h"

// AddressSanitizer must see each block freed, and where its bytes end.
#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__
#endif
#endif
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#endif

namespace scidb {
namespace {

constexpr size_t alignment = 64;
constexpr size_t megabyte = size_t{1} << 20;
// Blocks this large come straight from the kernel, on huge pages where it has them.
constexpr size_t mapped_size = 4 * megabyte;
// A first touch of memory costs more than most operators do, so each thread keeps this much for reuse.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t spare_bytes = 0;
#else
constexpr size_t spare_bytes = 12 * megabyte;
#endif
// A thread settles with the shared count in steps, so that threads do not fight over its cache line.
constexpr ptrdiff_t settling_step = ptrdiff_t{256} << 10;

std::atomic<size_t> limit{size_t{1} << 30};
std::atomic<ptrdiff_t> in_use{0};
// The C library keeps what is freed below any block that lives on, which after a refusal is the whole budget. So it is
// then told to give pages back each time that the use has halved. This is the next such use.
std::atomic<ptrdiff_t> trim_below{0};

// Sizes go up in quarters of a power of two.
size_t rounded_size(size_t bytes) {
  const size_t step = std::max(alignment, std::bit_floor(bytes) / 4);
  return bytes >= mapped_size ? bytes : (std::max<size_t>(bytes, 1) + step - 1) & ~(step - 1);
}

size_t size_class(size_t rounded) {
  const size_t power = std::bit_width(rounded) - 1;
  return power * 4 + ((rounded >> (power - 2)) & 3);
}

#ifdef __SANITIZE_ADDRESS__
void* small_block(size_t size) { return std::aligned_alloc(alignment, size); }
void free_small_block(void* block) { std::free(block); }
#else
// Before glibc 2.38, aligned_alloc cannot fill the hole that a block of the same size has left, so the heap outgrows
// the budget. The byte before a block tells how far it is from the start of its allocation.
void* small_block(size_t size) {
  auto* start = static_cast<uint8_t*>(std::malloc(size + alignment));
  if (!start) return nullptr;
  const size_t skipped = alignment - reinterpret_cast<uintptr_t>(start) % alignment;
  start[skipped - 1] = static_cast<uint8_t>(skipped);
  return start + skipped;
}

void free_small_block(void* block) {
  auto* bytes = static_cast<uint8_t*>(block);
  std::free(bytes - bytes[-1]);
}
#endif

struct ThreadMemory {
  void release() {
    for (void*& list : spares) {
      while (list) free_small_block(std::exchange(list, *static_cast<void**>(list)));
    }
    spare_total = 0;
  }
  void settle() { in_use += std::exchange(unsettled, 0); }

  std::array<void*, 4 * std::bit_width(mapped_size)> spares{};
  size_t spare_total = 0;
  ptrdiff_t unsettled = 0;
  bool has_exit = false;
};
// Trivially destructible, since static objects free their blocks after a thread's own are gone.
constinit thread_local ThreadMemory this_thread;

struct ThreadExit {
  ~ThreadExit() {
    this_thread.release();
    this_thread.settle();
  }
};

ThreadMemory& thread_memory() {
  ThreadMemory& memory = this_thread;
  if (!memory.has_exit) {
    thread_local const ThreadExit release_at_exit;
    memory.has_exit = true;
  }
  return memory;
}

void trim_if_due() {
  ptrdiff_t mark = trim_below.load(std::memory_order_relaxed);
  if (mark < static_cast<ptrdiff_t>(mapped_size) || in_use >= mark ||
      !trim_below.compare_exchange_strong(mark, in_use / 2))
    return;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

[[noreturn]] void refuse(double bytes) {
  trim_below = in_use / 2;
  throw error(sqlstate::out_of_memory, "the query needs more memory than scidb.work_mem allows")
      .with_detail(fmt::format("It holds {:.1f} MB of {} MB, and asked for {:.1f} MB more.",
                               static_cast<double>(memory_in_use()) / megabyte, limit / megabyte, bytes / megabyte))
      .with_hint("Raise scidb.work_mem, or work on a smaller part of the array.");
}

void charge(ThreadMemory& memory, size_t bytes) {
  if (bytes > limit.load(std::memory_order_relaxed)) refuse(static_cast<double>(bytes));
  if ((memory.unsettled += static_cast<ptrdiff_t>(bytes)) < settling_step) return;
  memory.settle();
  if (memory_in_use() <= limit) return;
  in_use -= static_cast<ptrdiff_t>(bytes);
  refuse(static_cast<double>(bytes));
}

void refund(ThreadMemory& memory, size_t bytes) {
  if ((memory.unsettled -= static_cast<ptrdiff_t>(bytes)) >= -settling_step) return;
  memory.settle();
  trim_if_due();
}

// Blocks that come straight from the kernel. Pages that are never touched cost nothing, so their sizes are rounded
// generously, which lets one serve again.
class LargeBlocks {
 public:
  void* take(size_t bytes) {
    const size_t size = std::bit_ceil(bytes);
    {
      const std::lock_guard lock(mutex_);
      // A spare that was used for much more would keep pages that nobody is charged for.
      const auto fits = [&](const Spare& spare) {
        return std::bit_ceil(spare.bytes) == size && spare.bytes <= bytes + bytes / 4;
      };
      if (const auto spare = std::find_if(spares_.begin(), spares_.end(), fits); spare != spares_.end()) {
        spare_bytes_ -= spare->bytes;
        return std::exchange(*spare, {}).block;
      }
      if (!has_room(0)) unmap_spares();
    }
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
    madvise(block, size, MADV_HUGEPAGE);
#endif
    return block;
  }

  void give_back(void* block, size_t bytes) {
    {
      const std::lock_guard lock(mutex_);
      const auto place = std::find_if(spares_.begin(), spares_.end(), [](const Spare& spare) { return !spare.block; });
      if (reusers_ > 0 && place != spares_.end() && spare_bytes_ + bytes <= limit / 4 && has_room(bytes)) {
        *place = {block, bytes};
        spare_bytes_ += bytes;
        return;
      }
    }
    munmap(block, std::bit_ceil(bytes));
  }

  void add_reusers(int change) {
    const std::lock_guard lock(mutex_);
    if ((reusers_ += change) == 0) unmap_spares();
  }

 private:
  struct Spare {
    void* block = nullptr;
    size_t bytes = 0;
  };

  // Half the budget, since small blocks can use up the rest without coming here.
  bool has_room(size_t bytes) const { return memory_in_use() + spare_bytes_ + bytes <= limit / 2; }

  void unmap_spares() {
    for (Spare& spare : spares_) {
      if (spare.block) munmap(spare.block, std::bit_ceil(spare.bytes));
      spare = {};
    }
    spare_bytes_ = 0;
  }

  std::mutex mutex_;
  std::array<Spare, 32> spares_{};
  size_t spare_bytes_ = 0;
  int reusers_ = 0;
};
constinit LargeBlocks large_blocks;

struct OwnedBlock {
  OwnedBlock(size_t count, size_t width) : data(allocate_block(count, width)), bytes(count * width) {}
  OwnedBlock(const OwnedBlock&) = delete;
  OwnedBlock& operator=(const OwnedBlock&) = delete;
  ~OwnedBlock() { free_block(data, bytes); }

  void* data;
  size_t bytes;
};

}  // namespace

void set_memory_limit(size_t bytes) { limit = bytes; }
size_t memory_limit() { return limit; }
size_t memory_in_use() { return std::max<ptrdiff_t>(0, in_use + this_thread.unsettled); }

void* allocate_block(size_t count, size_t width) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, width, &bytes)) refuse(static_cast<double>(count) * static_cast<double>(width));
  const size_t size = rounded_size(bytes);
  ThreadMemory& memory = thread_memory();
  charge(memory, size);
  if (size < mapped_size) {
    if (void*& list = memory.spares[size_class(size)]) {
      memory.spare_total -= size;
      return std::exchange(list, *static_cast<void**>(list));
    }
  }
  if (void* block = size < mapped_size ? small_block(size) : large_blocks.take(size)) {
    ASAN_POISON_MEMORY_REGION(static_cast<char*>(block) + bytes, size - bytes);
    return block;
  }
  refund(memory, size);
  throw std::bad_alloc();
}

void free_block(void* block, size_t bytes) noexcept {
  const size_t size = rounded_size(bytes);
  ThreadMemory& memory = thread_memory();
  refund(memory, size);
  if (size >= mapped_size) return large_blocks.give_back(block, size);
  // Starting afresh lets the spares follow the sizes that are in use now.
  if (memory.spare_total + size > spare_bytes) {
    memory.release();
    free_small_block(block);
    return;
  }
  void*& list = memory.spares[size_class(size)];
  *static_cast<void**>(block) = std::exchange(list, block);
  memory.spare_total += size;
}

LargeBlockReuse::LargeBlockReuse() { large_blocks.add_reusers(1); }
LargeBlockReuse::~LargeBlockReuse() { large_blocks.add_reusers(-1); }

Reservation::Reservation(size_t bytes) : bytes_(bytes) { charge(thread_memory(), bytes); }
Reservation::~Reservation() { refund(thread_memory(), bytes_); }

Buffer Buffer::allocate(size_t count, size_t width) {
  auto block = std::make_shared<OwnedBlock>(count, width);
  return {block, block->data};
}

Buffer Buffer::filled(size_t bytes, unsigned char fill) {
  Buffer buffer = allocate(bytes);
  std::memset(buffer.as<void>(), fill, bytes);
  return buffer;
}

Bytes Bytes::copy_of(std::string_view bytes) {
  Bytes copy{Buffer::allocate(bytes.size()), bytes.size()};
  bytes.copy(copy.buffer.as<char>(), bytes.size());
  return copy;
}

char* TextArena::allocate(size_t bytes) {
  constexpr size_t largest_block = size_t{256} << 10;
  if (bytes > room_ || !next_) {
    room_ = std::max(bytes, block_bytes_);
    block_bytes_ = std::min(block_bytes_ * 4, largest_block);
    const Buffer block = Buffer::allocate(room_);
    owners_.push_back(block.owner());
    next_ = block.as<char>();
  }
  room_ -= bytes;
  return std::exchange(next_, next_ + bytes);
}

std::string_view TextArena::copy(std::string_view text) {
  if (text.empty()) return {};
  char* place = allocate(text.size());
  std::memcpy(place, text.data(), text.size());
  return {place, text.size()};
}

void TextArena::keep(const Owner& owner) {
  if (owner && (owners_.empty() || owners_.back() != owner)) owners_.push_back(owner);
}

}  // namespace scidb
