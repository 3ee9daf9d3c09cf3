#include "afl/call.h"

namespace scidb::afl {
namespace {

NodePtr bind_sql(Call& call) { return call.environment().sql_query(call.text("a query")); }

const Registration registration(
    {"sql", "storage", "sql('query')",
     "The rows of a SQL query, over dimension i. It runs with the caller's rights and must only read. A table's or a "
     "view's name where an array is expected means all of its rows.",
     "sql('SELECT n, n * n AS square FROM generate_series(2, 3) AS n')", "{i} n,square\n{0} 2,4\n{1} 3,9\n", bind_sql});

}  // namespace
}  // namespace scidb::afl
