// Counting the rows that meet a condition, by an index where one can tell.
#include <algorithm>
#include <atomic>

#include "distribution/counting.h"
#include "distribution/spread_rows.h"
#include "distribution/terms.h"
#include "engine/expression/functions.h"
#include "engine/read.h"
#include "engine/stored_cells.h"

namespace scidb::distribution {
namespace {

constexpr const char* rows_job = "count rows";

int64_t count_cells_of(Node& rows) {
  std::atomic<int64_t> count = 0;
  if (ask_servers(rows, {rows_job}, [&](ByteReader& in) { count += in.get_signed(); })) return count;
  for_each_tile(rows, open_all(rows),
                [&](size_t, const Tile& tile) { count += static_cast<int64_t>(tile.cell_count()); });
  return count;
}

void send_count(ByteReader& /*description*/, Node& rows, ByteWriter& out) { out.put_signed(count_cells_of(rows)); }
const cluster::JobRegistration count_registration(rows_job, cluster::in_turn<send_count>);

int64_t count_cells(const Source& source, const ExpressionPtr& condition) {
  return count_cells_of(Selection(source, condition, {}).node());
}

// The keys that pass a condition which only compares one attribute with constants.
struct KeyRange {
  // False if the condition is of another kind.
  bool narrow(const Expression& condition) {
    const std::vector<ExpressionPtr>& parts = condition.arguments;
    if (condition.kind == Expression::Kind::And) return narrow(*parts[0]) && narrow(*parts[1]);
    if (condition.kind != Expression::Kind::Call || parts.size() != 2 || parts[1]->kind != Expression::Kind::Constant)
      return false;
    const std::string& how = condition.function.name;
    const bool below = how == "<" || how == "<=", above = how == ">" || how == ">=";
    const bool is_widened = parts[0]->function.name == "double" && parts[0]->arguments[0]->type == TypeId::Float;
    const ExpressionPtr& own = is_widened ? parts[0]->arguments[0] : parts[0];
    const Value& limit = parts[1]->constant;
    if ((!below && !above && how != "=") || own->kind != Expression::Kind::Attribute || limit.is_null() ||
        !has_keys(limit.type) || limit.type == TypeId::Numeric || limit.type != parts[0]->type.id ||
        (attribute && attribute->place != own->place)) {
      return false;
    }
    const __int128 key = key_of(limit);
    if (has_real_keys(limit.type) && key == nan_key) return false;
    if (!below) low = std::max(low, key + (how == ">"));
    if (!above) high = std::min(high, key - (how == "<"));
    attribute = own;
    tested = parts[0];
    return true;
  }

  ExpressionPtr attribute = {}, tested = {};
  __int128 low = INT64_MIN, high = INT64_MAX;
};

// The index counts the leaves that lie inside the range, which leaves at most two to be read.
std::optional<int64_t> count_by_index(const Source& source, const ExpressionPtr& condition) {
  KeyRange range;
  const std::optional<Tally> tally = range.narrow(*condition) ? source.indexed_tally(*range.attribute) : std::nullopt;
  if (!tally) return std::nullopt;
  const auto test = [&](std::string_view how, __int128 key) {
    return call_function(how, {range.tested, constant(value_of_key(static_cast<Key>(key), range.tested->type.id))});
  };
  int64_t count = 0;
  std::vector<ExpressionPtr> edge_tests;
  std::vector<Leaf> edges;
  for (const Leaf& leaf : tally->leaves()) {
    const __int128 low = std::max<__int128>(range.low, leaf.low), high = std::min<__int128>(range.high, leaf.high);
    if (low == leaf.low && high == leaf.high) {
      count += leaf.count;
    } else if (low <= high) {
      edges.push_back(leaf);
      edge_tests.push_back(logical_and(test(">=", low), test("<=", high)));
    }
  }
  auto* const stored = dynamic_cast<StoredCells*>(source.cells.get());
  const TypeId type = range.attribute->type.id;
  if (edges.size() == 2 && stored &&
      stored->drop_between(
          {range.attribute->place, value_of_key(edges[0].high, type), value_of_key(edges[1].low, type)})) {
    edge_tests = {logical_and(condition, join_all(edge_tests, logical_or))};
  }
  for (const ExpressionPtr& edge : edge_tests) count += count_cells(source, edge);
  return count;
}

}  // namespace

int64_t count_rows(const Source& source, const ExpressionPtr& condition) {
  if (!condition && source.stored) return static_cast<int64_t>(source.stored->rows);
  const std::optional<int64_t> indexed = condition ? count_by_index(source, condition) : std::nullopt;
  return indexed ? *indexed : count_cells(source, condition);
}

}  // namespace scidb::distribution
