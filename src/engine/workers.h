// The threads that help the backend's own. It never waits for one to arrive, since that may have no core to run on.
#pragma once

#include "array/function_ref.h"

namespace scidb {

// Up to `count` workers each call `work`, which must not throw, if they come before the offer is withdrawn. Those
// beyond the `most` that are allowed end, and give up their memory.
void offer_work(int count, int most, FunctionRef<void()> work);
void withdraw_work();
// Whether a worker may still be in the work that was withdrawn.
bool has_busy_workers();

}  // namespace scidb
