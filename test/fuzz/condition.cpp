// A libFuzzer target for the condition language. test/fuzz/run builds and runs it.
#include "distribution/condition.h"

#include <cstdint>
#include <cstdlib>

#include "array/text.h"
#include "distribution/counting.h"
#include "engine/nodes/nodes.h"

namespace scidb::distribution {
namespace {

constexpr int64_t row_count = 3;

Source sample_source() {
  const std::vector<Attribute> attributes{{"i", TypeId::Int64},  {"u", TypeId::UInt64},    {"x", TypeId::Float},
                                          {"s", TypeId::String}, {"n", TypeId::Numeric},   {"b", TypeId::Bool},
                                          {"d", TypeId::Date},   {"t", TypeId::DateTimeTz}};
  const std::vector<std::string_view> texts{
      "-9223372036854775808", "18446744073709551615",  "nan", "a b", "1.50", "true",
      "2001-02-03",           "2001-02-03 04:05:06+07"};
  std::vector<std::vector<Value>> rows(row_count);
  for (size_t place = 0; place < attributes.size(); ++place) {
    const TypeId type = attributes[place].type.id;
    rows[0].push_back(parse_value(type, texts[place]).value_or(Value::zero(type)));
    rows[1].push_back(Value::zero(type));
    rows[2].push_back(Value::null(type));
  }
  Source source{"sample", make_table("row", attributes, rows), {}};
  for (size_t place = 0; place < attributes.size(); ++place) {
    source.fields.push_back({attributes[place].name, attribute_of(source.cells->schema(), place)});
  }
  return source;
}

}  // namespace
}  // namespace scidb::distribution

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb::distribution;
  try {
    const Source source = sample_source();
    const int64_t count = count_rows(source, parse_condition({reinterpret_cast<const char*>(data), size}, source));
    if (count < 0 || count > row_count) std::abort();
  } catch (const scidb::Error& failure) {
    if (failure.state == scidb::sqlstate::internal) std::abort();
  }
  return 0;
}
