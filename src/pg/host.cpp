#include <algorithm>
#include <numeric>
#include <vector>

#include "array/box.h"
#include "array/calendar.h"
#include "engine/runtime.h"
#include "engine/shared_cores.h"
#include "numeric/axis/wall_clock.h"
#include "pg/host.h"
#include "pg/progress.h"
#include "pg/settings.h"
#include "pg/unnamed_types.h"

#include "pg/datums.h"
#include "pg/shared_memory.h"

extern "C" {
#include <access/parallel.h>
#include <commands/tablespace.h>
#include <pgtime.h>
#include <storage/fd.h>
#include <storage/ipc.h>
#include <utils/resowner.h>
#include <utils/sortsupport.h>
#include <utils/typcache.h>
#include <utils/wait_event.h>
}

namespace scidb::pg {
namespace {

// One of the server's temporary files, so temp_tablespaces and temp_file_limit apply. The engine writes large blocks,
// which a BufFile would only copy once more.
class TemporaryFile final : public SpillFile {
 public:
  TemporaryFile() : owner_(CurrentResourceOwner) {
    file_ = server([] {
      PrepareTempTablespaces();
      return OpenTemporaryFile(false);
    });
    open_files().push_back(this);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() override {
    std::erase(open_files(), this);
    if (file_ > 0) FileClose(file_);
  }

  uint64_t append(std::string_view bytes) override {
    transfer("write to", bytes.size(), [&](size_t done, int count) {
      return FileWrite(file_, const_cast<char*>(bytes.data()) + done, count, size_ + done, WAIT_EVENT_BUFFILE_WRITE);
    });
    size_ += bytes.size();
    return size_ - bytes.size();
  }

  void read(uint64_t offset, std::span<char> into) override {
    transfer("read from", into.size(), [&](size_t done, int count) {
      return FileRead(file_, into.data() + done, count, offset + done, WAIT_EVENT_BUFFILE_READ);
    });
  }

  // An abort closes a query's files before it frees the memory that owns our objects.
  static void forget_closed(ResourceReleasePhase phase, bool /*commit*/, bool /*top_level*/, void* /*argument*/) {
    if (phase != RESOURCE_RELEASE_AFTER_LOCKS) return;
    for (TemporaryFile* file : open_files()) {
      if (file->owner_ == CurrentResourceOwner) file->file_ = 0;
    }
  }

 private:
  static std::vector<TemporaryFile*>& open_files() {
    static std::vector<TemporaryFile*> files;
    return files;
  }

  void transfer(const char* action, size_t size, FunctionRef<ssize_t(size_t, int)> step) const {
    constexpr size_t most_bytes = size_t{16} << 20;
    if (file_ <= 0) throw error(sqlstate::wrong_state, "a temporary file was closed by a rollback");
    server([&] {
      for (size_t done = 0; done < size;) {
        const ssize_t count = step(done, static_cast<int>(std::min(size - done, most_bytes)));
        if (count <= 0) ereport(ERROR, errcode_for_file_access(), errmsg("could not %s a temporary file: %m", action));
        done += count;
      }
    });
  }

  ResourceOwner owner_;
  File file_ = 0;
  uint64_t size_ = 0;
};

// Compares values of one SQL type as ORDER BY does.
class SqlOrder {
 public:
  explicit SqlOrder(const SqlType& type) {
    const Oid less = server([&] { return lookup_type_cache(type.oid, TYPECACHE_LT_OPR)->lt_opr; });
    if (!OidIsValid(less))
      throw error(sqlstate::undefined_function, "values of type {} have no order", sql_type_name(type));
    support_.ssup_cxt = CurrentMemoryContext;
    support_.ssup_collation = type.collation;
    server([&] { PrepareSortSupportFromOrderingOp(less, &support_); });
  }
  int compare(Datum left, Datum right) {
    checkpoint();
    return server([&] { return ApplySortComparator(left, false, right, false, &support_); });
  }

 private:
  SortSupportData support_{};
};

// The backend's thread runs tasks too, and may be told to exit inside one while workers still read shared memory. This
// cannot be arranged in _PG_init: a backend forgets the callbacks of a postmaster that preloaded the library.
void prepare_for_tasks() {
  static bool arranged = false;
  if (arranged) return;
  server([] { before_shmem_exit([](int /*code*/, Datum /*argument*/) { stop_workers(); }, 0); });
  share_cores(*server([] { return shared_object<std::atomic<int>>("scidb_pg busy queries"); }), available_cores());
  arranged = true;
}

class ServerHost final : public Host {
 public:
  int thread_count() override {
    prepare_for_tasks();
    return IsParallelWorker() ? 1 : thread_setting();
  }

  void check_interrupts() override {
    if (INTERRUPTS_PENDING_CONDITION()) server([] { CHECK_FOR_INTERRUPTS(); });
  }

  std::unique_ptr<SpillFile> create_spill_file() override { return std::make_unique<TemporaryFile>(); }

  void add_progress(size_t found, size_t done) override { report_progress(found, done); }

  Column rank_sql_values(const Type& type, const Column& values) override {
    const SqlType base = base_type_of(sql_type_of(type));
    refuse_others_checks(base.oid);
    return rank_values(base, values);
  }
};

}  // namespace

// Unlike pg_localtime, this call only reads the zone's table, so a worker may make it.
int32_t session_utc_offset(int64_t microseconds) {
  const pg_time_t seconds = floor_divide(microseconds, microseconds_per_second);
  long offset = 0, later_offset = 0;
  int is_summer = 0, later_is_summer = 0;
  pg_time_t change = 0;
  pg_next_dst_boundary(&seconds, &offset, &is_summer, &change, &later_offset, &later_is_summer, session_timezone);
  return static_cast<int32_t>(offset);
}

Column rank_values(const SqlType& type, const Column& values) {
  const ScratchContext scratch;
  const ContextSwitch in_scratch(scratch.get());
  SqlOrder order(type);
  Vector<Datum> datums(values.size);
  const Buffer nulls = Buffer::allocate(values.size, sizeof(bool));
  to_datums(values, type, datums.data(), nulls.as<bool>());

  Vector<Row> rows(values.size);
  std::iota(rows.begin(), rows.end(), 0);
  std::erase_if(rows, [&](Row row) { return values.is_missing(row); });
  // A merge sort stays inside its bounds even if a type's order is not consistent.
  std::stable_sort(rows.begin(), rows.end(), [&](Row a, Row b) { return order.compare(datums[a], datums[b]) < 0; });

  Column ranks = Column::allocate(TypeId::Int64, values.size);
  ranks.missing = values.missing;
  std::fill_n(ranks.data<int64_t>(), ranks.size, 0);
  int64_t rank = 0;
  for (size_t place = 1; place < rows.size(); ++place) {
    if (order.compare(datums[rows[place - 1]], datums[rows[place]]) != 0) ++rank;
    ranks.data<int64_t>()[rows[place]] = rank;
  }
  return ranks;
}

void install_host() {
  static ServerHost server_host;
  set_host(&server_host);
  numeric::set_utc_offset(session_utc_offset);
  server([] { RegisterResourceReleaseCallback(TemporaryFile::forget_closed, nullptr); });
}

}  // namespace scidb::pg
