#include "pg/store/shared_cache.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <fstream>
#include <span>

#include "engine/runtime.h"
#include "storage/rows.h"

#include "pg/guard.h"
#include "pg/shared_memory.h"

extern "C" {
#include <storage/dsm_impl.h>
#include <storage/ipc.h>
#include <storage/lwlock.h>
#include <utils/dsa.h>
#include <utils/guc.h>
#include <utils/memutils.h>
}

namespace scidb::pg {
namespace {

constexpr size_t slot_count = 65536;
// An entry can lie in any of this many slots.
constexpr size_t ways = 8;
// With less room than this, as in a default Docker container, shared memory is left to parallel queries.
constexpr size_t least_room = size_t{64} << 20;
constexpr size_t entry_alignment = 64;

struct EntryKey {
  TableFile file;
  CacheKey key;
};

struct Slot {
  bool holds(const EntryKey& wanted) const {
    return DsaPointerIsValid(entry) && id.key.digest == wanted.key.digest && id.key.part == wanted.key.part &&
           id.key.row == wanted.key.row && id.file == wanted.file;
  }

  EntryKey id;
  dsa_pointer entry;
  size_t size;
  std::atomic<uint32_t> pins;  // taken under the lock, and given back without it
  std::atomic<bool> was_used;  // since the clock's hand last came by
};

struct Anchor {
  LWLock lock;
  int tranche;
  dsa_handle area;
  dsa_pointer slots;
  std::atomic<size_t> bytes;
  size_t hand;
};

int cache_kilobytes = 0;
Anchor* anchor = nullptr;
dsa_area* area = nullptr;
Slot* slots = nullptr;
// A connection that is terminated runs no destructors, so it gives these back as it exits.
std::atomic<uint32_t> own_pins[slot_count];
std::atomic<bool> has_left = false;

void unpin(size_t slot) {
  if (has_left) return;
  --own_pins[slot];
  --slots[slot].pins;
}

void leave(int, Datum) {
  stop_workers();
  has_left = true;
  for (size_t slot = 0; slot < slot_count; ++slot) {
    if (const uint32_t pins = own_pins[slot]) slots[slot].pins -= pins;
  }
}

// A server call.
void find_anchor() {
  if (anchor) return;
  auto* found = shared_object<Anchor>("scidb_pg chunk cache", [](Anchor& made) {
    made.tranche = LWLockNewTrancheId();
    LWLockInitialize(&made.lock, made.tranche);
  });
  LWLockRegisterTranche(found->tranche, "scidb_cache");
  anchor = found;
}

// A server call.
void attach_segment() {
  if (area) return;
  find_anchor();
  MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
  LWLockAcquire(&anchor->lock, LW_EXCLUSIVE);
  const bool exists = DsaPointerIsValid(anchor->slots);
  dsa_area* attached = exists ? dsa_attach(anchor->area) : dsa_create(anchor->tranche);
  if (!exists) {
    const dsa_pointer table = dsa_allocate0(attached, slot_count * sizeof(Slot));
    dsa_pin(attached);
    anchor->area = dsa_get_handle(attached);
    anchor->slots = table;
  }
  LWLockRelease(&anchor->lock);
  slots = static_cast<Slot*>(dsa_get_address(attached, anchor->slots));
  dsa_pin_mapping(attached);
  MemoryContextSwitchTo(caller);
  before_shmem_exit(leave, 0);
  area = attached;
}

std::span<Slot> slots_for(const EntryKey& id) {
  const uint64_t hash = hash_bytes({reinterpret_cast<const char*>(&id), sizeof id});
  return {slots + hash % (slot_count / ways) * ways, ways};
}

char* address_of(dsa_pointer entry) {
  return reinterpret_cast<char*>(TYPEALIGN(entry_alignment, dsa_get_address(area, entry)));
}

// The rest are server calls, and the next three need the lock.
void evict(Slot& slot) {
  const dsa_pointer entry = slot.entry;
  slot.entry = InvalidDsaPointer;
  anchor->bytes -= slot.size;
  dsa_free(area, entry);
}

bool shrink_to(size_t bytes) {
  for (size_t step = 0; step < 2 * slot_count && anchor->bytes > bytes; ++step) {
    Slot& slot = slots[anchor->hand++ % slot_count];
    if (DsaPointerIsValid(slot.entry) && slot.pins == 0 && !slot.was_used.exchange(false)) evict(slot);
  }
  return anchor->bytes <= bytes;
}

// Null if the entry is there already, or every slot that it could have is in use.
Slot* claim_slot(const EntryKey& id) {
  Slot* best = nullptr;
  const auto worth = [](const Slot& slot) { return DsaPointerIsValid(slot.entry) ? 1 + slot.was_used : 0; };
  for (Slot& slot : slots_for(id)) {
    if (slot.holds(id)) return nullptr;
    if (slot.pins == 0 && (!best || worth(slot) < worth(*best))) best = &slot;
  }
  if (best && DsaPointerIsValid(best->entry)) evict(*best);
  return best;
}

// Allocates outside the lock, because adding a segment is slow. Free space can be in pieces too small for the entry, so
// each attempt evicts more.
dsa_pointer allocate(size_t size, size_t capacity) {
  constexpr int attempts = 4;
  dsa_set_size_limit(area, capacity + capacity / 16 + 2 * slot_count * sizeof(Slot));
  for (int attempt = 0; attempt < attempts; ++attempt) {
    LWLockAcquire(&anchor->lock, LW_EXCLUSIVE);
    const size_t held = anchor->bytes;
    const bool has_room = shrink_to(attempt == 0 ? capacity - size : held - std::min(held, size << attempt));
    LWLockRelease(&anchor->lock);
    if (!has_room) break;
    const dsa_pointer entry = dsa_allocate_extended(area, size + entry_alignment, DSA_ALLOC_NO_OOM | DSA_ALLOC_HUGE);
    if (DsaPointerIsValid(entry)) return entry;
  }
  return InvalidDsaPointer;
}

void publish(const EntryKey& id, dsa_pointer entry, size_t size) {
  LWLockAcquire(&anchor->lock, LW_EXCLUSIVE);
  if (Slot* slot = claim_slot(id)) {
    slot->id = id;
    slot->entry = entry;
    slot->size = size;
    slot->was_used = true;
    anchor->bytes += size;
  } else {
    dsa_free(area, entry);
  }
  LWLockRelease(&anchor->lock);
}

Slot* pin(const EntryKey& id) {
  Slot* found = nullptr;
  LWLockAcquire(&anchor->lock, LW_SHARED);
  for (Slot& slot : slots_for(id)) {
    if (!slot.holds(id)) continue;
    ++slot.pins;
    ++own_pins[&slot - slots];
    slot.was_used = true;
    found = &slot;
  }
  LWLockRelease(&anchor->lock);
  return found;
}

class SharedCache final : public ChunkCache {
 public:
  explicit SharedCache(TableFile file) : file_(file) {}

  size_t capacity() const override { return cache_capacity(); }

  Bytes find(const CacheKey& key) override {
    const Slot* slot = server([&] {
      attach_segment();
      return pin({file_, key});
    });
    if (!slot) return {};
    const Owner pinned(slot, [](const Slot* held) { unpin(held - slots); });
    return {Buffer(pinned, server([&] { return address_of(slot->entry); })), slot->size};
  }

  void add(const CacheKey& key, size_t size, FunctionRef<void(char*)> fill) override {
    const size_t room = capacity();
    if (size > room) return;
    server([&] {
      attach_segment();
      const dsa_pointer entry = allocate(size, room);
      if (!DsaPointerIsValid(entry)) return;
      fill(address_of(entry));
      publish({file_, key}, entry, size);
    });
  }

 private:
  TableFile file_;
};

// The machine's, or a container's share of it.
size_t memory_size() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    size_t limit = 0;
    std::ifstream{path} >> limit;
    if (limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace

void define_cache_setting() {
  const int standard = static_cast<int>(std::min(size_t{1} << 30, memory_size() / 8) / 1024);
  server([&] {
    cache_kilobytes = standard;
    DefineCustomIntVariable("scidb.cache_size", "Sets the memory for decoded chunks that all connections share.",
                            "0 makes this connection read every chunk from its table.", &cache_kilobytes, standard, 0,
                            INT_MAX, PGC_SUSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
  });
}

size_t cache_capacity() {
  const size_t wanted = static_cast<size_t>(cache_kilobytes) * 1024;
  struct statvfs shared {};
  if (wanted == 0 || dynamic_shared_memory_type != DSM_IMPL_POSIX || statvfs("/dev/shm", &shared) != 0) return wanted;
  server([] { find_anchor(); });
  const size_t room = (shared.f_bavail * shared.f_frsize + anchor->bytes) / 2;
  return room < least_room ? 0 : std::min(wanted, room);
}

std::unique_ptr<ChunkCache> open_cache(TableFile file) { return std::make_unique<SharedCache>(file); }

}  // namespace scidb::pg
