// The counts live in the last of the progress slots that each backend has, which no command of the server's uses. So
// they need no shared memory of ours, and come with the same snapshot as pg_stat_activity.
#include "pg/progress.h"

#include "pg/compat.h"
#include "pg/results.h"

extern "C" {
#include <access/xact.h>
#include <catalog/pg_authid.h>
#include <pgstat.h>
}

namespace scidb::pg {
namespace {

// The first slot names the statement by its start, so the counts expire by themselves.
constexpr int statement_slot = PGSTAT_NUM_PROGRESS_PARAM - 3;
constexpr int found_slot = statement_slot + 1;
constexpr int done_slot = statement_slot + 2;

bool is_counting(const PgBackendStatus& backend) {
  return backend.st_state == STATE_RUNNING &&
         backend.st_progress_param[statement_slot] == backend.st_activity_start_timestamp;
}

// The rule of pg_stat_activity.
bool may_watch(const PgBackendStatus& backend) {
  return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) || has_privs_of_role(GetUserId(), backend.st_userid);
}

}  // namespace

void report_progress(size_t found, size_t done) {
  static constexpr int slots[] = {statement_slot, found_slot, done_slot};
  static int64 counts[3];
  const TimestampTz statement = GetCurrentStatementStartTimestamp();
  if (counts[0] != statement) counts[1] = counts[2] = 0;
  counts[0] = statement;
  counts[1] += static_cast<int64>(found);
  counts[2] += static_cast<int64>(done);
  pgstat_progress_update_multi_param(3, slots, counts);
}

SCIDB_FUNCTION(scidb_task_counts) {
  ResultRows rows(fcinfo);
  const int backends = server([] { return pgstat_fetch_stat_numbackends(); });
  for (int place = 1; place <= backends; ++place) {
    const PgBackendStatus& backend = *server([&] { return &backend_status(place); });
    if (!is_counting(backend) || !server([&] { return may_watch(backend); })) continue;
    rows.add({Int32GetDatum(backend.st_procpid), Int64GetDatum(backend.st_progress_param[found_slot]),
              Int64GetDatum(backend.st_progress_param[done_slot])});
  }
  return 0;
}

}  // namespace scidb::pg
