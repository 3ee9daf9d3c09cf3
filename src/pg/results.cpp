#include "pg/results.h"

#include "engine/runtime.h"

extern "C" {
#include <access/htup_details.h>
#include <commands/event_trigger.h>
#include <funcapi.h>
#include <utils/tuplestore.h>
}

namespace scidb::pg {

ResultRows::ResultRows(FunctionCallInfo fcinfo) : result_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
  server([&] { InitMaterializedSRF(fcinfo, 0); });
  values_.resize(width());
  nulls_ = std::make_unique<bool[]>(width());
}

void ResultRows::add(std::initializer_list<DatumOrNull> row) {
  add_by_column([&](size_t column) { return row.begin()[column]; });
}

void ResultRows::add_by_column(FunctionRef<DatumOrNull(size_t column)> value_at) {
  checkpoint();
  const ContextSwitch memory(scratch_.get());
  for (size_t column = 0; column < values_.size(); ++column) {
    const DatumOrNull value = value_at(column);
    values_[column] = value.value_or(0);
    nulls_[column] = !value;
  }
  server([&] { tuplestore_putvalues(result_->setResult, result_->setDesc, values_.data(), nulls_.get()); });
  scratch_.reset();
}

Datum result_row(FunctionCallInfo fcinfo, std::initializer_list<DatumOrNull> row) {
  std::vector<Datum> values;
  const auto nulls = std::make_unique<bool[]>(row.size());
  for (const DatumOrNull& value : row) {
    nulls[values.size()] = !value;
    values.push_back(value.value_or(0));
  }
  return server([&] {
    TupleDesc columns = nullptr;
    get_call_result_type(fcinfo, nullptr, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values.data(), nulls.get()));
  });
}

::Node& event_command(FunctionCallInfo fcinfo) {
  if (!fcinfo->context || fcinfo->context->type != T_EventTriggerData)
    throw error(sqlstate::not_supported, "this function is for event triggers");
  return *reinterpret_cast<EventTriggerData*>(fcinfo->context)->parsetree;
}

}  // namespace scidb::pg
