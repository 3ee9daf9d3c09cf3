// The operators that read a named array, or tell about one.
#include <algorithm>
#include <numeric>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "engine/nodes/nodes.h"
#include "storage/usage.h"

namespace scidb::afl {
namespace {

using Rows = std::vector<std::vector<Value>>;

Value count(uint64_t number) { return Value::of(TypeId::UInt64, number); }

std::shared_ptr<NamedArray> named_array(Call& call) { return call.binder().named_array(call.next("an array's name")); }

// Gives unbounded dimensions the bounds of the cells.
NodePtr trimmed_to(NodePtr cells, const std::optional<Box>& occupied) {
  for (size_t place = 0; occupied && place < occupied->size(); ++place) {
    Dimension& dimension = cells->edit_schema().dimensions[place];
    if (dimension.is_labelled()) dimension.range = dimension.usable_range();
    if (dimension.range.low == min_coordinate) dimension.range.low = (*occupied)[place].low;
    if (dimension.is_unbounded()) dimension.range.high = (*occupied)[place].high;
  }
  return cells;
}

NodePtr bind_scan(Call& call) {
  Syntax name = call.next("an array's name");
  if (name.kind != Syntax::Kind::Name) return call.binder().array(name);
  const Syntax* option = call.optional("trim");
  bool trims = false;
  if (option) {
    const ExpressionPtr value = call.binder().expression(*option, {});
    if (value->type.id == TypeId::Bool) {
      trims = call.binder().constant(*option) == Value::boolean(true);
    } else if (name.children.empty()) {
      name.children.push_back(*option);
    } else {
      throw call.error(sqlstate::syntax_error, "the array's name has a version already");
    }
  }
  NodePtr cells = call.binder().array(name);
  if (!trims || call.binder().describing()) return cells;
  const std::shared_ptr<NamedArray> array = call.binder().named_array(name);
  return trimmed_to(std::move(cells), array->occupied_box(call.binder().version(name, *array)));
}

NodePtr bind_versions(Call& call) {
  Rows rows;
  for (const Version& version : named_array(call)->versions()) {
    rows.push_back({Value::integer(version.number), Value::of(TypeId::DateTime, version.time)});
  }
  const NodePtr table =
      make_table("VersionNo", {{"version_id", TypeId::Int64, false}, {"timestamp", TypeId::DateTime, false}}, rows);
  const Dimension from_one{"VersionNo", {1, std::max<Coordinate>(static_cast<Coordinate>(rows.size()), 1)}};
  return make_remap(table, {from_one}, {{.output = 0, .start = 0, .origin = 1}});
}

NodePtr bind_attributes(Call& call) {
  Rows rows;
  const std::shared_ptr<NamedArray> array = named_array(call);
  for (const Attribute& attribute : array->schema().attributes) {
    rows.push_back(
        {Value::string(attribute.name), Value::string(type_name(attribute.type)), Value::boolean(attribute.nullable)});
  }
  return make_table(
      "No", {{"name", TypeId::String, false}, {"type_id", TypeId::String, false}, {"nullable", TypeId::Bool, false}},
      rows);
}

NodePtr bind_dimensions(Call& call) {
  const Syntax& name = call.next("an array's name");
  const std::shared_ptr<NamedArray> array = call.binder().named_array(name);
  const Schema& schema = array->schema();
  const std::optional<Box> occupied =
      call.binder().describing() ? std::nullopt : array->occupied_box(call.binder().version(name, *array));
  const std::vector<int64_t> chunk_lengths = declared_chunk_lengths(schema);
  Rows rows;
  for (size_t place = 0; place < schema.rank(); ++place) {
    const Dimension& dimension = schema.dimensions[place];
    const Range cells = occupied ? (*occupied)[place] : Range{max_coordinate, min_coordinate};
    rows.push_back({Value::string(dimension.name), Value::integer(dimension.range.low), count(dimension.range.length()),
                    Value::integer(chunk_lengths[place]), Value::integer(dimension.overlap), Value::integer(cells.low),
                    Value::integer(cells.high), Value::string(type_name(dimension.value_type()))});
  }
  return make_table("No",
                    {{"name", TypeId::String, false},
                     {"start", TypeId::Int64, false},
                     {"length", TypeId::UInt64, false},
                     {"chunk_interval", TypeId::Int64, false},
                     {"chunk_overlap", TypeId::Int64, false},
                     {"low", TypeId::Int64, false},
                     {"high", TypeId::Int64, false},
                     {"type", TypeId::String, false}},
                    rows);
}

// The least, the mean and the greatest.
void add_spread(std::vector<Value>& row, const std::vector<uint64_t>& numbers, uint64_t total) {
  if (numbers.empty()) {
    row.insert(row.end(), {Value::null(TypeId::UInt64), Value::null(TypeId::Double), Value::null(TypeId::UInt64)});
    return;
  }
  const auto [least, greatest] = std::minmax_element(numbers.begin(), numbers.end());
  row.insert(row.end(), {count(*least), Value::real(static_cast<double>(total) / static_cast<double>(numbers.size())),
                         count(*greatest)});
}

std::vector<Value> summary_row(std::string_view name, std::span<const ChunkUsage> chunks,
                               FunctionRef<uint64_t(const ChunkUsage&)> bytes_of) {
  std::vector<uint64_t> cells, bytes;
  uint64_t all_cells = 0, all_bytes = 0;
  for (const ChunkUsage& chunk : chunks) {
    all_cells += cells.emplace_back(chunk.cells);
    all_bytes += bytes.emplace_back(bytes_of(chunk));
  }
  std::vector<Value> row{Value::string(name), count(all_cells), count(all_bytes), count(chunks.size())};
  add_spread(row, cells, all_cells);
  add_spread(row, bytes, all_bytes);
  return row;
}

NodePtr bind_summarize(Call& call) {
  const Syntax& phrase = call.next("an array");
  const NodePtr input = call.binder().array(phrase);
  const bool by_attribute = keyword_flag(call, "by_attribute");
  keyword_flag(call, "by_instance");
  std::vector<ChunkUsage> chunks;
  if (!call.binder().describing()) {
    const bool is_name = phrase.kind == Syntax::Kind::Name && phrase.children.empty();
    const auto stored = is_name ? call.environment().catalog().find(call.binder().array_name(phrase)) : nullptr;
    chunks = stored ? stored->usage() : usage_if_stored(input);
  }
  Rows rows;
  const std::vector<Attribute>& attributes = input->schema().attributes;
  for (size_t place = 0; by_attribute && place < attributes.size(); ++place) {
    rows.push_back(summary_row(attributes[place].name, chunks,
                               [&](const ChunkUsage& chunk) { return chunk.attribute_bytes[place]; }));
  }
  rows.push_back(summary_row(by_attribute ? "EmptyTag" : "all", chunks, [&](const ChunkUsage& chunk) {
    if (by_attribute) return chunk.position_bytes;
    return std::accumulate(chunk.attribute_bytes.begin(), chunk.attribute_bytes.end(), chunk.position_bytes);
  }));
  const NodePtr table = make_table("attid",
                                   {{"att", TypeId::String, false},
                                    {"count", TypeId::UInt64, false},
                                    {"bytes", TypeId::UInt64, false},
                                    {"chunks", TypeId::UInt64, false},
                                    {"min_count", TypeId::UInt64},
                                    {"avg_count", TypeId::Double},
                                    {"max_count", TypeId::UInt64},
                                    {"min_bytes", TypeId::UInt64},
                                    {"avg_bytes", TypeId::Double},
                                    {"max_bytes", TypeId::UInt64}},
                                   rows);
  return make_remap(table, {{"inst", {0, 0}}, table->schema().dimensions[0]}, {AxisMap::identity(1)});
}

const Registration read_registrations[] = {
    Registration(
        {"scan", "storage", "scan(name[@version] [, time | trim])",
         "Reads a stored array, as its bare name does: the newest version, the one with that number, or the newest "
         "at a time. With true, unbounded dimensions end where the cells do.",
         "store(build(<v:int64>[i=0:1], 1), twice); store(build(twice, 2), twice); scan(twice@1)",
         "{i} v\n{0} 1\n{1} 1\n", bind_scan}),
    Registration(
        {"versions", "storage", "versions(name)",
         "Lists an array's versions, each with the time in UTC at which its statement started.",
         "store(build(<v:int64>[i=0:0], 1), edited); store(edited, edited); project(versions(edited), version_id)",
         "{VersionNo} version_id\n{1} 1\n{2} 2\n", bind_versions}),
    Registration({"attributes", "storage", "attributes(name)", "Lists a stored array's attributes.",
                  "create array people <name:string, age:int32 null>[i=0:*]; attributes(people)",
                  "{No} name,type_id,nullable\n{0} \"name\",\"string\",false\n{1} \"age\",\"int32\",true\n",
                  bind_attributes}),
    Registration(
        {"dimensions", "storage", "dimensions(name)",
         "Lists a stored array's dimensions. `low` and `high` are the least and the greatest position that a cell has.",
         "store(filter(build(<v:int64>[i=0:9], i), i > 6), tail); project(dimensions(tail), name, length, low, high)",
         "{No} name,length,low,high\n{0} \"i\",10,7,9\n", bind_dimensions}),
    Registration({"summarize", "storage", "summarize(array [, by_attribute: true] [, by_instance: true])",
                  "Counts the cells, chunks and bytes that an array has at rest, or would have if it were stored. By "
                  "attribute, the last row is for the cells' positions.",
                  "project(summarize(build(<v:double>[x=0:511, y=0:511], x)), att, count, chunks)",
                  "{inst,attid} att,count,chunks\n{0,0} \"all\",262144,4\n", bind_summarize}),
};

}  // namespace
}  // namespace scidb::afl
