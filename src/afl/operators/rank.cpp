#include "afl/operators/rank.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "afl/operators/dense_groups.h"
#include "array/simd.h"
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

double rank_of(int64_t lower, int64_t ties, bool averages_ties) {
  return static_cast<double>(lower + 1) + (averages_ties ? static_cast<double>(ties - 1) / 2 : 0);
}

// A plain null for each value that is missing.
Buffer nulls_of(const Column& values) {
  if (!values.missing) return {};
  Buffer nulls = Buffer::allocate(values.size);
  std::transform(values.missing_bytes(), values.missing_bytes() + values.size, nulls.as<uint8_t>(),
                 [](uint8_t code) { return code != 0 ? plain_null : 0; });
  return nulls;
}

// Few values are compared each with each, which takes no branch.
SCIDB_WIDE_SIMD void rank_by_counting(std::span<const uint64_t> codes, std::span<const Row> rows, bool averages_ties,
                                      double* ranks) {
  constexpr size_t at_once = 8;
  for (size_t first = 0; first < rows.size(); first += at_once) {
    std::array<int64_t, at_once> lower{}, ties{};
    for (size_t other = 0; other < rows.size(); ++other) {
#pragma omp simd
      for (size_t i = 0; i < at_once; ++i) {
        lower[i] += codes[other] < codes[first + i];
        ties[i] += codes[other] == codes[first + i];
      }
    }
    for (size_t i = 0; i < at_once && first + i < rows.size(); ++i)
      ranks[rows[first + i]] = rank_of(lower[i], ties[i], averages_ties);
  }
}

void rank_by_sorting(const Column& codes, std::span<const Row> rows, bool averages_ties, double* ranks) {
  const SortKey key{0};
  const Vector<Row> order = sorted_order({codes}, {&key, 1});
  const auto* code = codes.data<uint64_t>();
  for (int64_t first = 0, end = 1; first < std::ssize(order); first = end++) {
    while (end < std::ssize(order) && code[order[end]] == code[order[first]]) ++end;
    for (int64_t place = first; place < end; ++place)
      ranks[rows[order[place]]] = rank_of(first, end - first, averages_ties);
  }
}

Column ranks_in_lines(const Tile& lines, size_t length, bool averages_ties) {
  constexpr size_t most_counted = 96, padding = 8;
  const Column codes = order_codes(lines.columns[0]);
  const Column line = Column::repeat(Value::zero(TypeId::UInt64), length + padding);
  Column ranks = Column::repeat(Value::real(NAN), lines.size);
  for_each_line(lines, length, [&](size_t, std::span<const Row> rows) {
    std::ranges::transform(rows, line.data<uint64_t>(), [&](Row row) { return codes.data<uint64_t>()[row]; });
    if (rows.size() > most_counted)
      return rank_by_sorting(line.slice(0, rows.size()), rows, averages_ties, ranks.data<double>());
    rank_by_counting({line.data<uint64_t>(), line.size}, rows, averages_ties, ranks.data<double>());
  });
  return ranks;
}

NodePtr rank_dense(const DenseGroups& groups, bool averages_ties, const Schema& schema) {
  return groups.map(schema, [&](Tile cells) {
    const auto length = static_cast<size_t>(groups.cells_in_each());
    Column ranks = groups.from_lines(ranks_in_lines(groups.in_lines(cells), length, averages_ties), cells.box);
    ranks.missing = nulls_of(cells.columns[0]);
    cells.columns.push_back(std::move(ranks));
    return cells;
  });
}

NodePtr rank_cells(const Ranking& ranking, bool averages_ties, const Schema& schema) {
  const bool is_number = !is_bytes(schema.attributes[0].type.id);
  if (const std::optional<DenseGroups> groups = is_number ? DenseGroups::open(ranking) : std::nullopt)
    return rank_dense(*groups, averages_ties, schema);
  CellCollector cells(schema, CellCollector::Collisions::Error);
  const size_t group_keys = ranking.groups.size() + 1;
  sort_within_groups(ranking, coordinates_of(schema), ranking.groups).for_each_part([&](const SortedRuns::Part& part) {
    Batch rows = part.rows;
    Column ranks = Column::allocate(TypeId::Double, row_count(rows));
    part.for_each_inner_run(group_keys, group_keys + 1, [&](const SortedRuns::Run& group, const SortedRuns::Run& ties) {
      const bool is_ranked = rows[schema.rank() + 1].data<uint8_t>()[ties.first] == 0;
      std::fill(ranks.data<double>() + ties.first, ranks.data<double>() + ties.end,
                is_ranked ? rank_of(ties.start - group.start, ties.length, averages_ties) : NAN);
    });
    ranks.missing = nulls_of(rows[schema.rank()]);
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
