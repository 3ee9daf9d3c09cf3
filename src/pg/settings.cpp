#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "array/memory.h"
#include "pg/settings.h"

#include "pg/guard.h"

extern "C" {
#include <utils/guc.h>
#include <utils/plancache.h>
}

namespace scidb::pg {
namespace {

constexpr int most_default_threads = 8;
constexpr int most_threads = 256;
constexpr int default_work_kilobytes = 1024 * 1024;
constexpr int least_work_kilobytes = 64;

int threads = 1;
int work_kilobytes = default_work_kilobytes;
int dialect = static_cast<int>(Dialect::Classic);

const config_enum_entry dialects[] = {{"classic", static_cast<int>(Dialect::Classic), false},
                                      {"modern", static_cast<int>(Dialect::Modern), false},
                                      {nullptr, 0, false}};

// A container may see all of the machine's cores and be given the time of only a few.
long container_cores() {
  long quota = 0, period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : most_threads;
}

void apply_work_mem(int kilobytes, void* /*extra*/) { set_memory_limit(static_cast<size_t>(kilobytes) * 1024); }

// A call of afl() keeps the dialect that it was parsed in, so prepared statements must be parsed again.
void apply_dialect(int chosen, void* /*extra*/) {
  if (chosen != dialect) ResetPlanCache();
}

}  // namespace

int available_cores() {
  long cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1L, std::min(cores, container_cores())));
}

void define_settings() {
  threads = std::min(available_cores(), most_default_threads);
  server([] {
    DefineCustomIntVariable("scidb.threads", "Threads for one query.", nullptr, &threads, threads, 1, most_threads,
                            PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("scidb.work_mem", "Memory for one query over arrays.",
                            "Past it, operators spill to temporary files or stop with an error.", &work_kilobytes,
                            default_work_kilobytes, least_work_kilobytes, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB,
                            nullptr, apply_work_mem, nullptr);
    DefineCustomEnumVariable("scidb.dialect", "Which release of SciDB to follow where they disagree.", nullptr,
                             &dialect, dialect, dialects, PGC_USERSET, 0, nullptr, apply_dialect, nullptr);
  });
}

int thread_setting() { return threads; }
Dialect dialect_setting() { return static_cast<Dialect>(dialect); }

}  // namespace scidb::pg
