// What our SQL functions give back, by the columns that they are declared with.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "pg/lifetime.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

using DatumOrNull = std::optional<Datum>;

// The rows of a function that returns a set. The function then returns 0.
class ResultRows {
 public:
  explicit ResultRows(FunctionCallInfo fcinfo);

  size_t width() const { return result_->setDesc->natts; }
  std::string_view name_of(size_t column) const { return NameStr(TupleDescAttr(result_->setDesc, column)->attname); }

  void add(std::initializer_list<DatumOrNull> row);
  // What `value_at` allocates is freed.
  void add_by_column(FunctionRef<DatumOrNull(size_t column)> value_at);

 private:
  ReturnSetInfo* result_;
  std::vector<Datum> values_;
  std::unique_ptr<bool[]> nulls_;
  ScratchContext scratch_;
};

// For a function that returns one row.
Datum result_row(FunctionCallInfo fcinfo, std::initializer_list<DatumOrNull> row);

// The command that has fired an event trigger. Refuses any other call.
::Node& event_command(FunctionCallInfo fcinfo);

}  // namespace scidb::pg
