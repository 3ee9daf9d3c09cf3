#include "distribution/counting.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "array/simd.h"
#include "cluster/plan_format.h"
#include "distribution/condition.h"
#include "distribution/spread_rows.h"
#include "distribution/terms.h"
#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"
#include "engine/collect/rows.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "engine/runtime.h"

namespace scidb::distribution {
namespace {

using Kind = Expression::Kind;

constexpr size_t most_lanes = 32, most_counters = size_t{4} << 20;
// Neighbouring rows go to different copies of the counters, so that a run in one bin does not wait for each sum.
constexpr size_t copies = 4, most_copied_bins = 512;

using BinBlock = std::array<uint32_t, RowBlock::capacity>;

SCIDB_SIMD void nest_bins(uint32_t* __restrict outer, const uint32_t* __restrict inner, uint32_t inner_count,
                          size_t size) {
  for (size_t i = 0; i < size; ++i) outer[i] = outer[i] * inner_count + inner[i];
}

SCIDB_SIMD void divert_skipped(const uint8_t* __restrict skipped, size_t size, uint32_t spare_bin, uint32_t* __restrict bins) {
  for (size_t i = 0; i < size; ++i) {
    const uint32_t bin = bins[i];
    bins[i] = skipped[i] ? spare_bin : bin;
  }
}

// Meanwhile it asks for the values of later rows, which keeps the memory busy.
void add_rows(const uint32_t* __restrict bins, const RowBlock& rows, std::span<const Column> columns,
              int64_t* __restrict counts, size_t copy_step) {
  constexpr size_t slice = 32, cache_line = 64;
  std::array<std::pair<uintptr_t, size_t>, 4> ahead;
  const size_t streams = rows.listed ? 0 : columns.size();
  for (size_t stream = 0; stream < streams; ++stream) {
    const size_t width = width_of(columns[stream].type);
    const size_t offset = (rows.first + RowBlock::capacity) * width;
    ahead[stream] = {reinterpret_cast<uintptr_t>(columns[stream].data<char>()) + offset, slice * width};
  }
  size_t done = 0;
  for (; done + slice <= rows.size; done += slice) {
    for (auto& [next, bytes] : std::span(ahead).first(streams)) {
      for (size_t line = 0; line < bytes; line += cache_line) __builtin_prefetch(reinterpret_cast<void*>(next + line));
      next += bytes;
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < slice; ++i) ++(counts + i % copies * copy_step)[bins[done + i]];
  }
  for (; done < rows.size; ++done) ++counts[bins[done]];
}

// Keys outside `least` and `greatest` do not count.
SCIDB_SIMD void widen_extent(std::span<const Key> keys, Key least, Key greatest, Key& low, Key& high) {
  Key lowest = low, highest = high;
  for (const Key key : keys) {
    const bool counts = (key >= least) & (key <= greatest);
    lowest = std::min(lowest, counts ? key : INT64_MAX);
    highest = std::max(highest, counts ? key : INT64_MIN);
  }
  low = lowest;
  high = highest;
}

// Finds the bins of one axis.
class Placer {
 public:
  Placer(const CountPlan::Axis& axis, TypeId type) : count_(static_cast<uint32_t>(axis.bin_count(type))) {
    if (axis.by_value) {
      for (size_t first = 0; first < axis.cuts.size; first += piece_rows) {
        checkpoint();
        values_.insert(std::array{axis.cuts.slice(first, std::min(piece_rows, axis.cuts.size - first))});
      }
    } else {
      bins_.emplace(type, has_real_keys(type)
                              ? concatenate(std::array{axis.cuts, Column::repeat(Value::integer(nan_key), 1)})
                              : axis.cuts);
    }
  }

  uint32_t count() const { return count_; }

  void place(const Column& column, const RowBlock& rows, BinBlock& bins) const {
    if (bins_) return bins_->place(column, rows, bins.data());
    checkpoint();
    const Vector<Row> numbers = values_.find(
        std::array{rows.listed ? take(column, {rows.listed, rows.size}) : column.slice(rows.first, rows.size)});
    std::transform(numbers.begin(), numbers.end(), bins.begin(), [](Row number) { return number + 1; });
  }

 private:
  uint32_t count_;
  std::optional<Bins> bins_;
  KeyTable values_;
};

// The tiles have a column for each axis, and then any weights.
class BinCounter {
 public:
  BinCounter(const CountPlan& plan, const Schema& schema) : has_weights_(!plan.weight.empty()) {
    for (size_t axis = 0; axis < plan.axes.size(); ++axis) {
      bin_count_ *= placers_.emplace_back(plan.axes[axis], schema.attributes[axis].type.id).count();
      has_only_numbers_ &= !plan.axes[axis].by_value && !is_bytes(schema.attributes[axis].type.id);
    }
    copy_step_ = bin_count_ <= most_copied_bins ? bin_count_ + 1 : 0;
  }

  // Their count follows from the data alone, so the threads change no sum.
  size_t lanes_for(const Regions& regions) const {
    const double worth = std::min(total_cells(regions) / 16, double{most_counters}) / static_cast<double>(bin_count_);
    return std::clamp<size_t>(std::min(regions.size(), static_cast<size_t>(worth)), 1, most_lanes);
  }

  Counts zeros() const {
    return {Vector<int64_t>(bin_count_ + 1 + (copies - 1) * copy_step_), Vector<double>(has_weights_ ? bin_count_ + 1 : 0)};
  }

  void add(const Tile& tile, Counts& counts) const {
    Buffer mask = tile.absent;
    for (const Column& column : tile.columns) mask = either(mask, column.missing, tile.size);
    const uint8_t* const skipped = mask.as<uint8_t>();
    // Unless few rows count, it is faster to place them all and send the others to a spare bin.
    const bool diverts = skipped && has_only_numbers_ && count_zeros(skipped, tile.size) > tile.size / 4;
    for_each_row_block(tile.size, diverts ? nullptr : skipped, [&](const RowBlock& rows) {
      BinBlock bins, inner;
      placers_.front().place(tile.columns.front(), rows, bins);
      for (size_t axis = 1; axis < placers_.size(); ++axis) {
        placers_[axis].place(tile.columns[axis], rows, inner);
        nest_bins(bins.data(), inner.data(), placers_[axis].count(), rows.size);
      }
      if (diverts) divert_skipped(skipped + rows.first, rows.size, static_cast<uint32_t>(bin_count_), bins.data());
      add_rows(bins.data(), rows, tile.columns, counts.rows.data(), copy_step_);
      if (!has_weights_) return;
      const double* const weights = tile.columns.back().data<double>();
      for (size_t i = 0; i < rows.size; ++i) counts.weights[bins[i]] += weights[rows[i]];
    });
  }

  // Adds up the copies, and drops the spare bin.
  void finish(Counts& counts) const {
    for (size_t place = bin_count_ + 1; place < counts.rows.size(); ++place) {
      counts.rows[place % copy_step_] += counts.rows[place];
    }
    counts.rows.resize(bin_count_);
    if (has_weights_) counts.weights.pop_back();
  }

 private:
  std::vector<Placer> placers_;
  bool has_weights_, has_only_numbers_ = true;
  size_t bin_count_ = 1, copy_step_;
};

Regions open_all(Node& rows) { return rows.open(Request::everything(rows.schema())); }

// Each pass has a second form, for rows that lie on other servers: a job that runs the first there, and writes its
// result. This runs that job and returns true, if they do.
bool ask_servers(Node& rows, const cluster::Job& job, FunctionRef<void(ByteReader&)> take) {
  auto* spread = dynamic_cast<SpreadRows*>(&rows);
  if (!spread) return false;
  open_all(rows);
  spread->for_each_result(job, take);
  return true;
}

int64_t count_cells_of(Node& rows) {
  std::atomic<int64_t> count = 0;
  if (ask_servers(rows, {"count rows"}, [&](ByteReader& in) { count += in.get_signed(); })) return count;
  for_each_tile(rows, open_all(rows),
                [&](size_t, const Tile& tile) { count += static_cast<int64_t>(tile.cell_count()); });
  return count;
}

void send_count(ByteReader& /*description*/, Node& rows, ByteWriter& out) { out.put_signed(count_cells_of(rows)); }
const cluster::JobRegistration count_registration("count rows", cluster::in_turn<send_count>);

int64_t count_cells(const Source& source, const ExpressionPtr& condition) {
  return count_cells_of(Selection(source, condition, {}).node());
}

Counts count_bins_of(Node& rows, const CountPlan& plan) {
  const BinCounter counter(plan, rows.schema());
  const Regions regions = open_all(rows);
  std::vector<Counts> lanes(counter.lanes_for(regions));
  lanes.front() = counter.zeros();
  for_each_tile_in_lanes(rows, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
    if (lanes[lane].rows.empty()) lanes[lane] = counter.zeros();
    counter.add(tile, lanes[lane]);
  });
  for (const Counts& lane : std::span(lanes).subspan(1)) lanes.front().merge(lane);
  counter.finish(lanes.front());
  return std::move(lanes.front());
}

// The rows have a column for each axis, and then any weights.
CountPlan read_count_plan(ByteReader& in, const Schema& rows) {
  CountPlan plan{"", {}, in.get_flag() ? "weight" : ""};
  bool fits = plan.weight.empty() || (!rows.attributes.empty() && rows.attributes.back().type == TypeId::Double);
  double bins = 1;
  while (fits && plan.axes.size() + !plan.weight.empty() < rows.attributes.size()) {
    const TypeId type = rows.attributes[plan.axes.size()].type.id;
    const auto& [name, cuts, by_value] =
        plan.axes.emplace_back(CountPlan::Axis{"", cluster::read_column(in), in.get_flag()});
    fits = !cuts.missing && cuts.type == (has_keys(type) && !by_value ? TypeId::Int64 : type);
    for (size_t cut = 1; fits && !by_value && cut < cuts.size; ++cut) fits = compare(cuts, cut - 1, cuts, cut) <= 0;
    bins *= static_cast<double>(plan.axes.back().bin_count(type));
  }
  if (!fits || plan.axes.empty() || bins > INT32_MAX) throw cluster::malformed("the bins do not fit their columns");
  return plan;
}

// Each bin that has rows, after the count of empty ones before it.
void send_bins(ByteReader& description, Node& rows, ByteWriter& out) {
  const Counts counts = count_bins_of(rows, read_count_plan(description, rows.schema()));
  for (size_t bin = 0, next = 0; bin < counts.rows.size(); ++bin) {
    if (counts.rows[bin] == 0) continue;
    out.put_count(bin - std::exchange(next, bin + 1));
    out.put_signed(counts.rows[bin]);
    if (!counts.weights.empty()) out.put(counts.weights[bin]);
  }
}
const cluster::JobRegistration bins_registration("count bins", cluster::in_turn<send_bins>);

Counts count_bins_there(Node& rows, const CountPlan& plan) {
  ByteWriter description;
  description.put_count(!plan.weight.empty());
  for (const CountPlan::Axis& axis : plan.axes) {
    cluster::write_column(description, axis.cuts);
    description.put_count(axis.by_value);
  }
  const BinCounter counter(plan, rows.schema());
  Counts counts = counter.zeros();
  counter.finish(counts);
  ask_servers(rows, {"count bins", description.bytes()}, [&](ByteReader& in) {
    for (size_t bin = 0; in.remaining() > 0; ++bin) {
      bin += in.get_count(counts.rows.size());
      counts.rows.at(bin) += in.get_signed();
      if (!counts.weights.empty()) counts.weights[bin] += in.get<double>();
    }
  });
  return counts;
}

// The keys that pass a condition which only compares one attribute with constants.
struct KeyRange {
  // False if the condition is of another kind.
  bool narrow(const Expression& condition) {
    const std::vector<ExpressionPtr>& parts = condition.arguments;
    if (condition.kind == Kind::And) return narrow(*parts[0]) && narrow(*parts[1]);
    if (condition.kind != Kind::Call || parts.size() != 2 || parts[1]->kind != Kind::Constant) return false;
    const std::string& how = condition.function.name;
    const bool below = how == "<" || how == "<=", above = how == ">" || how == ">=";
    const bool is_widened = parts[0]->function.name == "double" && parts[0]->arguments[0]->type == TypeId::Float;
    const ExpressionPtr& own = is_widened ? parts[0]->arguments[0] : parts[0];
    const Value& limit = parts[1]->constant;
    if ((!below && !above && how != "=") || own->kind != Kind::Attribute || limit.is_null() || !has_keys(limit.type) ||
        limit.type == TypeId::Numeric || limit.type != parts[0]->type.id ||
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
  for (const Leaf& leaf : tally->leaves()) {
    const __int128 low = std::max<__int128>(range.low, leaf.low), high = std::min<__int128>(range.high, leaf.high);
    if (low == leaf.low && high == leaf.high) {
      count += leaf.count;
    } else if (low <= high) {
      count += count_cells(source, logical_and(condition, logical_and(test(">=", low), test("<=", high))));
    }
  }
  return count;
}

// The distinct values of one lane, in the order in which they came.
struct CategoryCounter {
  // `weights` may be empty, and then each row counts once.
  void add(const Column& column, std::span<const int64_t> weights) {
    checkpoint();
    Vector<Row> firsts;
    const Vector<Row> numbers = table.insert(std::array{column}, &firsts);
    if (!firsts.empty()) values.push_back(detach(take(column, firsts)));
    counts.resize(table.size());
    for (size_t row = 0; row < numbers.size(); ++row) {
      if (numbers[row] != no_row) counts[numbers[row]] += weights.empty() ? 1 : weights[row];
    }
  }

  KeyTable table;
  std::vector<Column> values;
  Vector<int64_t> counts;
};

TypeId only_type(const Node& rows) {
  if (rows.schema().attributes.size() != 1) throw cluster::malformed("this count needs one column");
  return rows.schema().attributes[0].type.id;
}

CategoryCounter count_categories_of(Node& rows, size_t most) {
  const TypeId type = only_type(rows);
  const auto add = [&](CategoryCounter& counter, const Column& values, std::span<const int64_t> weights) {
    counter.add(values, weights);
    if (counter.table.size() <= most) return;
    throw error(sqlstate::limit_exceeded, "a column has more than {} distinct values, which is too many bins", most);
  };
  CategoryCounter merged;
  ByteWriter description;
  description.put_count(most);
  const auto take = [&](ByteReader& in) {
    while (in.remaining() > 0) {
      const Column values = cluster::read_column(in);
      if (values.type != type) throw cluster::malformed("a category has the wrong type");
      Vector<int64_t> counts(values.size);
      for (int64_t& count : counts) count = in.get_signed();
      add(merged, values, counts);
    }
  };
  if (ask_servers(rows, {"count categories", description.bytes()}, take)) return merged;

  const Regions regions = open_all(rows);
  std::vector<CategoryCounter> lanes(lanes_for(regions));
  for_each_tile_in_lanes(rows, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
    Column column = tile.columns[0];
    column.missing = either(column.missing, tile.absent, tile.size);
    add(lanes[lane], column, {});
  });
  for (const CategoryCounter& lane : std::span(lanes).subspan(1)) {
    size_t first = 0;
    for (const Column& values : lane.values) {
      add(lanes.front(), values,
          std::span(lane.counts).subspan(std::exchange(first, first + values.size), values.size));
    }
  }
  return std::move(lanes.front());
}

void send_categories(ByteReader& description, Node& rows, ByteWriter& out) {
  const CategoryCounter found = count_categories_of(rows, description.get_count());
  if (found.values.empty()) return;
  cluster::write_column(out, concatenate(found.values));
  for (const int64_t count : found.counts) out.put_signed(count);
}
const cluster::JobRegistration categories_registration("count categories", cluster::in_turn<send_categories>);

struct Extent {
  void merge(const Extent& other) {
    *this = {std::min(low, other.low), std::max(high, other.high), cells + other.cells, values + other.values,
             nans + other.nans};
  }

  Key low = INT64_MAX, high = INT64_MIN;
  uint64_t cells = 0, values = 0, nans = 0;
};

Extent extent_of(Node& rows, bool finite_ends) {
  Extent all;
  ByteWriter description;
  description.put_count(finite_ends);
  if (ask_servers(rows, {"find extent", description.bytes()}, [&](ByteReader& in) { all.merge(in.get<Extent>()); }))
    return all;
  const TypeId type = only_type(rows);
  const bool is_real = has_real_keys(type);
  Key least = is_real ? -infinity_key : INT64_MIN, greatest = is_real ? infinity_key : INT64_MAX;
  if (finite_ends && (is_real || is_time(type))) {
    least = key_of(value_of_key(least, type)) + 1;
    greatest = key_of(value_of_key(greatest, type)) - 1;
  }
  const Regions regions = open_all(rows);
  std::vector<Extent> lanes(lanes_for(regions));
  for_each_tile_in_lanes(rows, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
    Extent extent = lanes[lane];
    extent.cells += tile.cell_count();
    for_each_row_block(tile, tile.columns[0], [&](const RowBlock& block) {
      extent.values += block.size;
      if (!has_keys(type)) return;
      std::array<Key, RowBlock::capacity> keys;
      read_keys(tile.columns[0], block, keys.data());
      widen_extent({keys.data(), block.size}, least, greatest, extent.low, extent.high);
      if (is_real) extent.nans += std::count(keys.begin(), keys.begin() + block.size, nan_key);
    });
    lanes[lane] = extent;
  });
  for (const Extent& lane : lanes) all.merge(lane);
  return all;
}

void send_extent(ByteReader& description, Node& rows, ByteWriter& out) {
  out.put(extent_of(rows, description.get_flag()));
}
const cluster::JobRegistration extent_registration("find extent", cluster::in_turn<send_extent>);

}  // namespace

Selection::Selection(const Source& source, const ExpressionPtr& condition, const std::vector<ExpressionPtr>& values) {
  std::vector<Attribute> attributes;
  attributes.reserve(values.size());
  for (const ExpressionPtr& value : values) attributes.push_back({"value", value->type});
  node_ = SpreadRows::around(
      make_compute(condition ? make_filter(source.cells, condition) : source.cells, std::move(attributes), values));
}

void hold_rows(const Source& source, const std::vector<ExpressionPtr>& expressions) {
  if (!source.stored) source.cells->open(request_for(source.cells->schema(), expressions));
}

void Counts::merge(const Counts& other) {
  checkpoint();
  std::transform(other.rows.begin(), other.rows.end(), rows.begin(), rows.begin(), std::plus<>());
  std::transform(other.weights.begin(), other.weights.end(), weights.begin(), weights.begin(), std::plus<>());
}

Counts count_in_bins(const Source& source, const CountPlan& plan) {
  std::vector<ExpressionPtr> values;
  values.reserve(plan.axes.size() + 1);
  for (const CountPlan::Axis& axis : plan.axes) values.push_back(source.read(axis.column));
  if (!plan.weight.empty()) values.push_back(real_of({source.read(plan.weight), {}, plan.weight}, source));
  const Selection selection(source, parse_condition(plan.condition, source), values);
  Node& rows = selection.node();
  return dynamic_cast<SpreadRows*>(&rows) ? count_bins_there(rows, plan) : count_bins_of(rows, plan);
}

int64_t count_rows(const Source& source, const ExpressionPtr& condition) {
  if (!condition && source.stored) return static_cast<int64_t>(source.stored->rows);
  const std::optional<int64_t> indexed = condition ? count_by_index(source, condition) : std::nullopt;
  return indexed ? *indexed : count_cells(source, condition);
}

Categories count_categories(const Selection& selection, size_t most) {
  const Type& type = selection.node().schema().attributes[0].type;
  const CategoryCounter all = count_categories_of(selection.node(), most);
  if (all.values.empty()) return {Column::allocate(type.id, 0), {}};
  const Column values = concatenate(all.values);
  const Vector<Row> order =
      sorted_order({type.id == TypeId::Sql ? host().rank_sql_values(type, values) : values}, std::array{SortKey{0}});
  Categories categories{take(values, order), {}};
  categories.values.missing = {};
  for (const Row row : order) categories.counts.push_back(all.counts[row]);
  return categories;
}

Statistics scan_statistics(const Selection& selection, bool finite_ends) {
  const TypeId type = selection.node().schema().attributes[0].type.id;
  const Extent all = extent_of(selection.node(), finite_ends);
  const auto end = [&](Key key) { return all.low <= all.high ? value_of_key(key, type) : Value(); };
  return {end(all.low), end(all.high), all.values, all.cells - all.values, all.nans};
}

}  // namespace scidb::distribution
