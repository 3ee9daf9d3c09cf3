// The snapshots that our functions run under. After a failure, the abort pops them.
#pragma once

#include "pg/guard.h"

extern "C" {
#include <access/xact.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {

// As in a volatile function of SQL's: each statement sees what the ones before it did.
inline void push_new_snapshot() {
  server([] {
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
  });
}

// The calling query's view of other transactions, with all that our own has done so far.
inline void push_calling_snapshot() {
  server([] {
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
  });
}

inline void pop_snapshot() {
  server([] {
    PopActiveSnapshot();
    CommandCounterIncrement();
  });
}

// For parsing and planning. A function's queries are prepared under the snapshot of its caller, which does not see an
// array that the function has just made.
inline void with_planning_snapshot(FunctionRef<void()> describe) {
  server([] { PushActiveSnapshot(IsInParallelMode() ? GetActiveSnapshot() : GetTransactionSnapshot()); });
  describe();
  server([] { PopActiveSnapshot(); });
}

}  // namespace scidb::pg
