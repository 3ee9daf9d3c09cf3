#include <algorithm>
#include <cmath>

#include "engine/aggregate/accumulators.h"
#include "engine/collect/sorting.h"
#include "engine/expression/functions.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/kernels.h"
#include "pg/scan/percentiles.h"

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

}  // namespace

bool Percentile::is_one(Term aggregate) { return kind_of(aggregate) >= AggregateKind::ContinuousPercentile; }

Percentile::Percentile(Term aggregate, const Translator& translate)
    : fraction_(translate(aggregate[1])->constant.as<double>()),
      interpolates_(kind_of(aggregate) == AggregateKind::ContinuousPercentile) {}

std::pair<int64_t, int64_t> Percentile::ranks_among(int64_t count) const {
  if (interpolates_) {
    const double rank = fraction_ * static_cast<double>(count - 1);
    return {static_cast<int64_t>(std::floor(rank)), static_cast<int64_t>(std::ceil(rank))};
  }
  const int64_t rank =
      std::max<int64_t>(static_cast<int64_t>(std::ceil(fraction_ * static_cast<double>(count))), 1) - 1;
  return {rank, rank};
}

double Percentile::between(double lower, double upper, int64_t count) const {
  const auto [first, second] = ranks_among(count);
  if (first == second) return lower;
  return lower + (fraction_ * static_cast<double>(count - 1) - static_cast<double>(first)) * (upper - lower);
}

double Percentile::of_values(std::span<double> values) const {
  const auto [first, second] = ranks_among(std::ssize(values));
  const std::span<double> numbers = without_nans(values);
  if (second >= std::ssize(numbers)) return NAN;
  const double upper = select_rank(numbers, second);
  const double lower = first == second ? upper : *std::max_element(numbers.begin(), numbers.begin() + second);
  return between(lower, upper, std::ssize(values));
}

Aggregate Percentile::of_kept_values(const ExpressionPtr& value) const {
  const auto make = [self = *this] {
    return std::make_unique<WhileValuesFit>(make_keeping_accumulator(std::bind_front(&Percentile::of_values, self)));
  };
  return {.name = "part", .type = TypeId::Double, .arguments = {cast(value, TypeId::Double)}, .make_accumulator = make};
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
    Vector<Row> firsts, lowers, uppers;
    ColumnBuilder counts(TypeId::Double);
    part.for_each_inner_run(width, width + 1, [&](const SortedRuns::Run& group, const SortedRuns::Run& run) {
      // A group's nulls come after its values, and only count if it has none.
      if (run.start > group.start) return;
      const auto row_at = [&](int64_t rank) {
        const int64_t row = run.start + rank - part.start;
        return row >= 0 && row < static_cast<int64_t>(run.end) ? static_cast<Row>(row) : no_row;
      };
      const auto [first, second] = ranks_among(run.length);
      firsts.push_back(run.first);
      lowers.push_back(row_at(first));
      uppers.push_back(row_at(second));
      counts.push(static_cast<double>(run.length));
    });
    Batch found = take_detached({part.rows.begin(), part.rows.begin() + static_cast<ptrdiff_t>(width)}, firsts);
    found.insert(found.end(),
                 {take(part.rows[width + 2], lowers), take(part.rows[width + 2], uppers), counts.finish()});
    picked->add(std::move(found), part.start);
  });
  picked->close();
  return picked;
}

Column Percentile::of_picked(std::span<const Column> parts) const {
  ColumnBuilder results(TypeId::Double, parts[0].size);
  for (size_t group = 0; group < parts[0].size; ++group) {
    const auto at = [&](size_t part) { return parts[part].data<double>()[group]; };
    parts[0].is_missing(group) ? results.push_missing()
                               : results.push(between(at(0), at(1), static_cast<int64_t>(at(2))));
  }
  return results.finish();
}

}  // namespace scidb::pg
