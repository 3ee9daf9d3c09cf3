#include <algorithm>
#include <array>
#include <cmath>

#include "engine/aggregate/accumulators.h"
#include "engine/collect/sorting.h"
#include "engine/expression/functions.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/kernels.h"
#include "pg/scan/on_server.h"
#include "pg/scan/percentiles.h"
#include "pg/sql_arrays.h"

extern "C" {
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

AggregateKind kind_of(Term aggregate) { return static_cast<AggregateKind>(aggregate.number()); }

// Bringing the groups together takes as much room again.
class WhileValuesFit final : public Accumulator {
 public:
  explicit WhileValuesFit(std::unique_ptr<Accumulator> kept) : kept_(std::move(kept)) {}

  void resize(size_t groups) override { kept_->resize(groups); }
  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    if (memory_in_use() > memory_limit() / 2) throw ManyValues();
    kept_->add(arguments, groups);
  }
  void merge(const Accumulator& other, std::span<const Row> groups) override {
    kept_->merge(*static_cast<const WhileValuesFit&>(other).kept_, groups);
  }
  Column finish() override { return kept_->finish(); }

 private:
  std::unique_ptr<Accumulator> kept_;
};

// Moves to each of the rising ranks the value that sorting would. `first` is the rank of the least of these values.
void put_at_ranks(std::span<double> values, int64_t first, std::span<const int64_t> ranks) {
  ranks = {std::ranges::lower_bound(ranks, first), std::ranges::lower_bound(ranks, first + std::ssize(values))};
  if (ranks.empty()) return;
  const auto place = static_cast<size_t>(ranks[ranks.size() / 2] - first);
  if (place == 0) {
    std::swap(values.front(), *std::ranges::min_element(values));
  } else if (place + 1 == values.size()) {
    std::swap(values.back(), *std::ranges::max_element(values));
  } else {
    select_rank(values, place);
  }
  put_at_ranks(values.first(place), first, ranks);
  put_at_ranks(values.subspan(place + 1), first + static_cast<int64_t>(place) + 1, ranks);
}

}  // namespace

bool Percentile::is_one(Term aggregate) { return kind_of(aggregate) >= AggregateKind::ContinuousPercentile; }

Percentile::Percentile(Term aggregate, const Translator& translate)
    : interpolates_(kind_of(aggregate) == AggregateKind::ContinuousPercentile), type_(aggregate.type()) {
  for (int place = 1; place < aggregate.size(); ++place)
    fractions_.push_back(translate(aggregate[place])->constant.as<double>());
}

void Percentile::list_ranks(int64_t count, std::vector<int64_t>& ranks) const {
  ranks.clear();
  for (const double fraction : fractions_) {
    const double rank = interpolates_ ? fraction * static_cast<double>(count - 1)
                                      : std::max(std::ceil(fraction * static_cast<double>(count)), 1.0) - 1;
    ranks.insert(ranks.end(), {static_cast<int64_t>(std::floor(rank)), static_cast<int64_t>(std::ceil(rank))});
  }
}

void Percentile::push_results(std::span<const int64_t> ranks, int64_t count, FunctionRef<double(size_t)> picked,
                              ColumnBuilder& results) const {
  std::array<double, most_fractions> values;
  for (size_t place = 0; place < fractions_.size(); ++place) {
    const int64_t rank = ranks[2 * place];
    const double lower = picked(2 * place), upper = picked(2 * place + 1);
    const double share = fractions_[place] * static_cast<double>(count - 1) - static_cast<double>(rank);
    values[place] = rank == ranks[2 * place + 1] ? lower : lower + share * (upper - lower);
  }
  results.push(std::string_view(reinterpret_cast<const char*>(values.data()), fractions_.size() * sizeof(double)));
}

Aggregate Percentile::of_kept_values(const ExpressionPtr& value) const {
  const auto push = [self = *this, ranks = std::vector<int64_t>(), rising = std::vector<int64_t>()](
                        std::span<double> values, ColumnBuilder& results) mutable {
    self.list_ranks(std::ssize(values), ranks);
    std::ranges::sort(rising = ranks);
    put_at_ranks(without_nans(values), 0, rising);
    self.push_results(
        ranks, std::ssize(values), [&](size_t place) { return values[ranks[place]]; }, results);
  };
  const auto make = [push] { return std::make_unique<WhileValuesFit>(make_keeping_accumulator(TypeId::Binary, push)); };
  return {.name = "part", .type = TypeId::Binary, .arguments = {cast(value, TypeId::Double)}, .make_accumulator = make};
}

std::shared_ptr<RowSet> Percentile::pick_sorted(Node& cells, const Expressions& keys,
                                                const ExpressionPtr& value) const {
  const size_t width = keys.size();
  const ExpressionPtr number = cast(value, TypeId::Double);
  const auto rows = collect_rows(cells, keys + Expressions{call_function("is_null", {value}), sql_rank(number), number},
                                 TileReader::Order::Any);
  std::vector<SortKey> order;
  while (order.size() < width + 2) order.push_back({order.size()});
  for (size_t key = 0; key < width; ++key) make_comparable(keys[key]->type, {{{rows.get(), &order[key].column}}});

  auto picked = std::make_shared<RowSet>();
  SortedRuns(*rows, order).for_each_part([&](const SortedRuns::Part& part) {
    Vector<Row> firsts;
    std::vector<Vector<Row>> picks(2 * fractions_.size());
    std::vector<int64_t> ranks;
    ColumnBuilder counts(TypeId::Double);
    part.for_each_inner_run(width, width + 1, [&](const SortedRuns::Run& group, const SortedRuns::Run& run) {
      // A group's nulls come after its values, and only count if it has none.
      if (run.start > group.start) return;
      const auto row_at = [&](int64_t rank) {
        const int64_t row = run.start + rank - part.start;
        return row >= 0 && row < static_cast<int64_t>(run.end) ? static_cast<Row>(row) : no_row;
      };
      list_ranks(run.length, ranks);
      for (size_t place = 0; place < ranks.size(); ++place) picks[place].push_back(row_at(ranks[place]));
      firsts.push_back(run.first);
      counts.push(static_cast<double>(run.length));
    });
    Batch found = take_detached({part.rows.begin(), part.rows.begin() + static_cast<ptrdiff_t>(width)}, firsts);
    found.push_back(counts.finish());
    for (const Vector<Row>& rows : picks) found.push_back(take(part.rows[width + 2], rows));
    picked->add(std::move(found), part.start);
  });
  picked->close();
  return picked;
}

Column Percentile::of_picked(std::span<const Column> parts) const {
  ColumnBuilder results(TypeId::Binary, parts[0].size);
  std::vector<int64_t> ranks;
  for (size_t group = 0; group < parts[0].size; ++group) {
    if (parts[1].is_missing(group)) {
      results.push_missing();
      continue;
    }
    const auto count = static_cast<int64_t>(parts[0].data<double>()[group]);
    list_ranks(count, ranks);
    push_results(
        ranks, count, [&](size_t place) { return parts[1 + place].data<double>()[group]; }, results);
  }
  return results.finish();
}

Column Percentile::finish(const Column& results) const {
  const size_t width = fractions_.size();
  Column numbers{TypeId::Double, results.size * width, Buffer::filled(results.size * width * sizeof(double), 0)};
  for (size_t group = 0; group < results.size; ++group) {
    if (results.is_missing(group)) continue;
    results.data<std::string_view>()[group].copy(numbers.data<char>() + group * width * sizeof(double),
                                                 width * sizeof(double));
  }
  if (is_computable(type_)) {
    numbers.missing = results.missing;
    return cast_column(numbers, computing_type(type_));
  }
  const ScratchContext scratch;
  const ContextSwitch in_scratch(scratch.get());
  const Oid element = server([&] { return get_element_type(type_); });
  const Buffer nulls = Buffer::allocate(numbers.size, sizeof(bool));
  Vector<Datum> elements(numbers.size), arrays(results.size);
  to_datums(cast_column(numbers, computing_type(element)), {element}, elements.data(), nulls.as<bool>());
  const int length = static_cast<int>(width);
  for (size_t group = 0; group < results.size; ++group)
    arrays[group] = pack_array({element, {&elements[group * width], width}, nulls.as<bool>(), {&length, 1}});
  for (size_t group = 0; group < results.size; ++group) nulls.as<bool>()[group] = results.is_missing(group);
  return from_datums(held_type(type_).id, type_, arrays, nulls.as<bool>());
}

}  // namespace scidb::pg
