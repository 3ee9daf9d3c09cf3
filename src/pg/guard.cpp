#include <algorithm>
#include <cstring>
#include <new>

#include "pg/guard.h"

extern "C" {
#include <mb/pg_wchar.h>
#include <utils/memutils.h>
}

namespace scidb::pg {
namespace {

// An exception's text, in memory that needs no destructor and that the abort frees.
struct Report {
  ErrorData* server_error;
  int sqlstate;
  const char* message;
  const char* detail;
  const char* hint;
  const char* statement;
  int position;
};

Report report_of(const Error& failure) {
  const std::string_view code = failure.state.code;
  Report report{};
  report.sqlstate = MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
  report.message = printable_copy(failure.message);
  report.detail = printable_copy(failure.detail);
  report.hint = printable_copy(failure.hint);
  if (failure.position && (report.statement = printable_copy(failure.statement))) {
    const size_t offset = std::min(*failure.position, std::strlen(report.statement));
    report.position = pg_mbstrlen_with_len(report.statement, static_cast<int>(offset)) + 1;
  }
  return report;
}

[[noreturn]] void raise(const Report& report) {
  if (report.server_error) ReThrowError(report.server_error);
  ereport(ERROR, errcode(report.sqlstate), errmsg_internal("%s", report.message ? report.message : "unknown error"),
          report.detail ? errdetail_internal("%s", report.detail) : 0, report.hint ? errhint("%s", report.hint) : 0,
          report.statement ? (internalerrquery(report.statement), internalerrposition(report.position)) : 0);
  pg_unreachable();
}

}  // namespace

const char* printable_copy(std::string_view text) {
  constexpr size_t longest = size_t{1} << 20;
  const int size = static_cast<int>(std::min(text.size(), longest));
  if (size == 0) return nullptr;
  auto* copy = static_cast<char*>(palloc_extended(size + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO));
  if (!copy) return "out of memory";
  std::memcpy(copy, text.data(), size);
  for (int valid = 0; (valid += pg_encoding_verifymbstr(GetDatabaseEncoding(), copy + valid, size - valid)) < size;) {
    copy[valid] = '?';
  }
  return copy;
}

void run_server_call(FunctionRef<void()> call) {
  MemoryContext caller = CurrentMemoryContext;
  sigjmp_buf* const outer_handler = PG_exception_stack;
  ErrorContextCallback* const outer_context = error_context_stack;
  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) == 0) {
    // Written out, where PG_TRY would leave the handler dangling if the call threw an exception.
    PG_exception_stack = &handler;
    try {
      call();
    } catch (...) {
      PG_exception_stack = outer_handler;
      throw;
    }
    PG_exception_stack = outer_handler;
    return;
  }
  PG_exception_stack = outer_handler;
  error_context_stack = outer_context;
  // The caller's own context may be deleted by a destructor while the exception travels.
  MemoryContextSwitchTo(CurTransactionContext ? CurTransactionContext : caller);
  ErrorData* data = CopyErrorData();
  FlushErrorState();
  MemoryContextSwitchTo(caller);
  throw ServerError(data);
}

void run_entry_point(FunctionRef<void()> body) {
  Report report{};
  try {
    body();
    return;
  } catch (const ServerError& failure) {
    report.server_error = failure.data;
  } catch (const Error& failure) {
    report = report_of(failure);
  } catch (const std::bad_alloc&) {
    report.sqlstate = ERRCODE_OUT_OF_MEMORY;
    report.message = "out of memory";
  } catch (const std::exception& failure) {
    report.sqlstate = ERRCODE_INTERNAL_ERROR;
    report.message = printable_copy(failure.what());
  } catch (...) {
    report.sqlstate = ERRCODE_INTERNAL_ERROR;
  }
  raise(report);
}

}  // namespace scidb::pg
