#include "distribution/counting.h"

#include <algorithm>
#include <array>

#include "array/read_ahead.h"
#include "array/simd.h"
#include "cluster/plan_format.h"
#include "distribution/condition.h"
#include "distribution/spread_rows.h"
#include "distribution/terms.h"
#include "engine/collect/key_table.h"
#include "engine/collect/rows.h"
#include "engine/nodes/nodes.h"
#include "engine/runtime.h"

namespace scidb::distribution {
namespace {

constexpr const char* bins_job = "count bins";
constexpr size_t most_lanes = 32, most_counters = size_t{4} << 20;
// Neighbouring rows go to different copies of the counters, so that a run in one bin does not wait for each sum.
constexpr size_t copies = 4, most_copied_bins = 512;

using BinBlock = std::array<uint32_t, RowBlock::capacity>;

SCIDB_WIDE_SIMD void nest_bins(uint32_t* __restrict outer, const uint32_t* __restrict inner, uint32_t inner_count,
                               size_t size) {
  for (size_t i = 0; i < size; ++i) outer[i] = outer[i] * inner_count + inner[i];
}

SCIDB_WIDE_SIMD void divert_skipped(const uint8_t* __restrict skipped, size_t size, uint32_t spare_bin,
                                    uint32_t* __restrict bins) {
  for (size_t i = 0; i < size; ++i) {
    const uint32_t bin = bins[i];
    bins[i] = skipped[i] ? spare_bin : bin;
  }
}

// Meanwhile it asks for the values of later rows, which keeps the memory busy.
void add_rows(const uint32_t* __restrict bins, const RowBlock& rows, std::span<const Column> columns,
              int64_t* __restrict counts, size_t copy_step) {
  constexpr size_t slice = 32;
  std::array<std::pair<const char*, size_t>, most_axes + 1> ahead;
  const size_t streams = rows.listed ? 0 : columns.size();
  for (size_t stream = 0; stream < streams; ++stream)
    ahead[stream] = {columns[stream].data<char>(), width_of(columns[stream].type)};
  size_t done = 0;
  for (; done + slice <= rows.size; done += slice) {
    for (const auto& [data, width] : std::span(ahead).first(streams))
      read_ahead(data, (rows.first + done + RowBlock::capacity) * width, slice * width);
#pragma GCC unroll 32
    for (size_t i = 0; i < slice; ++i) ++(counts + i % copies * copy_step)[bins[done + i]];
  }
  for (; done < rows.size; ++done) ++counts[bins[done]];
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
    return {Vector<int64_t>(bin_count_ + 1 + (copies - 1) * copy_step_),
            Vector<double>(has_weights_ ? bin_count_ + 1 : 0)};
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
  if (!fits || plan.axes.empty() || plan.axes.size() > most_axes || bins > INT32_MAX)
    throw cluster::malformed("the bins do not fit their columns");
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
const cluster::JobRegistration bins_registration(bins_job, cluster::in_turn<send_bins>);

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
  ask_servers(rows, {bins_job, description.bytes()}, [&](ByteReader& in) { counts.merge_written(in); });
  return counts;
}

}  // namespace

Selection::Selection(const Source& source, const ExpressionPtr& condition, const std::vector<ExpressionPtr>& values) {
  std::vector<Attribute> attributes;
  attributes.reserve(values.size());
  for (const ExpressionPtr& value : values) attributes.push_back({"value", value->type});
  node_ = SpreadRows::around(
      make_compute(condition ? make_filter(source.cells, condition) : source.cells, std::move(attributes), values));
}

void hold_rows(const Source& source, const ExpressionPtr& condition, const std::vector<ExpressionPtr>& values) {
  if (!source.stored) open_all(Selection(source, condition, values).node());
}

void Counts::merge_written(ByteReader& in) {
  for (size_t bin = 0; in.remaining() > 0; ++bin) {
    bin += in.get_count(rows.size());
    if (bin >= rows.size()) throw error(sqlstate::corrupt_data, "a server counted bin {} of {}", bin, rows.size());
    rows[bin] += in.get_signed();
    if (!weights.empty()) weights[bin] += in.get<double>();
  }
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

}  // namespace scidb::distribution
