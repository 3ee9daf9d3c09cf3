// Tying C++ objects and the server's memory contexts together.
#pragma once

#include <memory>
#include <utility>

#include "pg/guard.h"

extern "C" {
#include <utils/memutils.h>
}

namespace scidb::pg {

// Makes an object that is destroyed with the context, also when the query fails or is never run to its end. Contexts
// below that one are gone by then.
template <class T, class... Arguments>
T* make_in_context(MemoryContext context, Arguments&&... arguments) {
  auto object = std::make_unique<T>(std::forward<Arguments>(arguments)...);
  auto* callback = static_cast<MemoryContextCallback*>(
      server([&] { return MemoryContextAlloc(context, sizeof(MemoryContextCallback)); }));
  callback->func = [](void* target) { delete static_cast<T*>(target); };
  callback->arg = object.get();
  MemoryContextRegisterResetCallback(context, callback);
  return object.release();
}

// Makes a context the current one for a scope.
class ContextSwitch {
 public:
  explicit ContextSwitch(MemoryContext context) : outer_(MemoryContextSwitchTo(context)) {}
  ContextSwitch(const ContextSwitch&) = delete;
  ContextSwitch& operator=(const ContextSwitch&) = delete;
  ~ContextSwitch() { MemoryContextSwitchTo(outer_); }

 private:
  MemoryContext outer_;
};

// A context for short-lived values that is freed with this object. It has no parent that could free it first.
class ScratchContext {
 public:
  ScratchContext()
      : context_(server([] { return AllocSetContextCreate(TopMemoryContext, "scidb", ALLOCSET_DEFAULT_SIZES); })) {}
  ScratchContext(const ScratchContext&) = delete;
  ScratchContext& operator=(const ScratchContext&) = delete;
  ~ScratchContext() { MemoryContextDelete(context_); }

  MemoryContext get() const { return context_; }
  void reset() { MemoryContextReset(context_); }

 private:
  MemoryContext context_;
};

}  // namespace scidb::pg
