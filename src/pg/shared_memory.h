#pragma once

#include <new>

#include "pg/postgres.h"

extern "C" {
#include <storage/lwlock.h>
#include <storage/shmem.h>
}

namespace scidb::pg {

// An object that all connections see. It must be small enough for the spare room in the server's own shared memory,
// so that the library needs no preloading. The first to ask calls `prepare`. A server call.
template <class T>
T* shared_object(const char* name, void (*prepare)(T&) = nullptr) {
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  bool exists = false;
  T* object = static_cast<T*>(ShmemInitStruct(name, sizeof(T), &exists));
  if (!exists) new (object) T{};
  if (!exists && prepare) prepare(*object);
  LWLockRelease(AddinShmemInitLock);
  return object;
}

}  // namespace scidb::pg
