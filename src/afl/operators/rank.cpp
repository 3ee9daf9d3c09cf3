#include "afl/operators/rank.h"

#include <algorithm>
#include <cmath>

#include "engine/collect/cell_collector.h"

namespace scidb::afl {
namespace {

template <class T>
void mark_nans(const T* values, size_t size, uint8_t* flags) {
  for (size_t row = 0; row < size; ++row) flags[row] = std::isnan(values[row]);
}

}  // namespace

Column unranked(const Column& values) {
  Column flags{TypeId::Bool, values.size, Buffer::filled(values.size, 0)};
  auto* flag = flags.data<uint8_t>();
  if (values.type == TypeId::Double) mark_nans(values.data<double>(), values.size, flag);
  if (values.type == TypeId::Float) mark_nans(values.data<float>(), values.size, flag);
  if (const uint8_t* missing = values.missing_bytes()) {
    for (size_t row = 0, size = values.size; row < size; ++row) flag[row] |= missing[row] != 0;
  }
  return flags;
}

SortedRuns sort_within_groups(const Ranking& ranking, const Expressions& coordinates, std::span<const size_t> groups) {
  const ExpressionPtr value = attribute_of(ranking.input->schema(), ranking.attribute);
  RowSet rows;
  for_each_batch(*ranking.input, coordinates + Expressions{value}, TileReader::Order::Any,
                 [&](Batch batch, uint64_t sequence) {
                   batch.push_back(unranked(batch.back()));
                   rows.add(std::move(batch), sequence);
                 });
  rows.close();
  std::vector<SortKey> keys;
  for (size_t group : groups) keys.push_back({group});
  keys.push_back({coordinates.size() + 1});
  keys.push_back({coordinates.size()});
  make_comparable(value->type, {{{&rows, &keys.back().column}}});
  return {rows, keys};
}

namespace {

NodePtr rank_cells(const Ranking& ranking, bool averages_ties, const Schema& schema) {
  CellCollector cells(schema, CellCollector::Collisions::Error);
  const size_t group_keys = ranking.groups.size() + 1;
  sort_within_groups(ranking, coordinates_of(schema), ranking.groups).for_each_part([&](const SortedRuns::Part& part) {
    Batch rows = part.rows;
    Column ranks = Column::allocate(TypeId::Double, row_count(rows));
    part.for_each_inner_run(group_keys, group_keys + 1, [&](const SortedRuns::Run& group, const SortedRuns::Run& ties) {
      const bool is_ranked = rows[schema.rank() + 1].data<uint8_t>()[ties.first] == 0;
      const double first = is_ranked ? static_cast<double>(ties.start - group.start + 1) : NAN;
      std::fill(ranks.data<double>() + ties.first, ranks.data<double>() + ties.end,
                averages_ties ? first + static_cast<double>(ties.length - 1) / 2 : first);
    });
    if (const uint8_t* missing = rows[schema.rank()].missing_bytes()) {
      ranks.missing = Buffer::allocate(ranks.size);
      std::transform(missing, missing + ranks.size, ranks.missing_bytes(),
                     [](uint8_t code) { return code != 0 ? plain_null : 0; });
    }
    rows.resize(schema.rank() + 1);
    rows.push_back(std::move(ranks));
    cells.add_rows(std::move(rows), part.start);
  });
  return cells.finish();
}

template <bool AveragesTies>
NodePtr bind_rank(Call& call) {
  const Ranking ranking(call, call.array());
  Schema schema = ranking.input->schema();
  const Attribute ranked = schema.attributes[ranking.attribute];
  schema.attributes = {ranked, {ranked.name + "_rank", TypeId::Double}};
  return make_blocking(AveragesTies ? "avg_rank" : "rank", schema, {ranking.input},
                       [=](const Request&) { return rank_cells(ranking, AveragesTies, schema); });
}

const Registration rank(
    {.name = "rank",
     .family = "order",
     .signature = "rank(array [, attribute [, dimension...]])",
     .summary = "Gives each cell its value and its rank from 1, among the cells that share the "
                "listed dimensions. Ties get the lowest of their ranks, and a null or a NaN stays one.",
     .example = "rank(build(<v:int64>[i=0:2], i % 2))",
     .example_result = "{i} v,v_rank\n{0} 0,1\n{1} 1,3\n{2} 0,1\n",
     .bind = bind_rank<false>,
     .value_inputs = 1});

const Registration avg_rank({.name = "avg_rank",
                             .family = "order",
                             .signature = "avg_rank(array [, attribute [, dimension...]])",
                             .summary = "As rank, but ties get the mean of their ranks.",
                             .example = "avg_rank(build(<v:int64>[i=0:2], i % 2))",
                             .example_result = "{i} v,v_rank\n{0} 0,1.5\n{1} 1,3\n{2} 0,1.5\n",
                             .bind = bind_rank<true>,
                             .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
