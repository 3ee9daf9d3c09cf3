// A <materialize> element, with its expressions, run over a few rows.
#include "engine.h"
#include "engine/expression/functions.h"
#include "materialize/collector.h"
#include "materialize/revision.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb;
  using namespace scidb::materializing;
  return fuzz::run(data, size, [](std::string_view text) {
    Options options;
    text.starts_with('<') ? options.set_from_element(text) : options.set("select", std::string(text));
    options.check_conflicts();
    options.check_needs();

    const Fields fields = {
        {{"i", TypeId::Int64}}, {{"x", TypeId::Double}}, {{"s", TypeId::String}}, {{"n", TypeId::Numeric}}};
    const Row repeated[] = {3, 1, no_row, 3, 0, 2, 1, 1, no_row, 4};
    const Column values = take(sequence_column(-1, 5), repeated);
    Batch batch;
    for (const Field& field : fields) batch.push_back(cast_column(values, field.attribute.type.id));

    Plan plan(options, fields, fields.size(), false);
    RowCollector collector(fields, true);
    collector.add(batch);
    lay_out(plan, collector.finish(plan), {});
  });
}
