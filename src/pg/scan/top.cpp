#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>

#include "array/simd.h"
#include "engine/expression/evaluator.h"
#include "pg/scan/top.h"

namespace scidb::pg {
namespace {

// Whether any of the ranks, with its bits flipped by the mask, reaches the threshold.
SCIDB_SIMD bool any_reaches(const int64_t* ranks, size_t size, int64_t flip, int64_t threshold) {
  uint64_t reaches = 0;
  for (size_t row = 0; row < size; ++row) reaches |= (ranks[row] ^ flip) <= threshold;
  return reaches != 0;
}

// The best cells so far. A row has the ranks of the keys, the cell's positions, and then the fields.
class Leaders {
 public:
  Leaders(const Schema& schema, const std::vector<Field>& fields, const std::vector<RankedKey>& keys, size_t count)
      : schema_(schema), keys_(keys), count_(count) {
    for (const RankedKey& key : keys) evaluators_.emplace_back(key.rank);
    for (size_t axis = 0; axis < schema.rank(); ++axis) fields_.push_back({Field::Kind::Position, axis});
    fields_.insert(fields_.end(), fields.begin(), fields.end());
  }

  // Any thread may offer cells.
  void offer(const Tile& tile) {
    std::vector<Column> ranks;
    ranks.reserve(evaluators_.size());
    for (const Evaluator& evaluator : evaluators_) ranks.push_back(evaluator.evaluate(tile));
    Vector<Row> rows = contenders(tile, ranks.front());
    if (rows.empty()) return;
    // A tile's rows are in row-major order, so they settle ties as the positions would.
    keep_best(rows, ranks);
    Rows offered = rows_at(schema_, tile, fields_, rows);
    for (Column& column : offered.columns) column = detach(column);
    const std::vector<Column> taken = take(ranks, rows);
    offered.columns.insert(offered.columns.begin(), taken.begin(), taken.end());

    const std::lock_guard lock(mutex_);
    held_ += offered.size;
    parts_.push_back(std::move(offered));
    if (held_ >= 2 * count_) prune();
  }

  Rows finish() {
    if (parts_.empty()) return {};
    prune();
    const std::vector<Column>& columns = parts_.front().columns;
    Vector<Row> rows(held_);
    std::iota(rows.begin(), rows.end(), 0);
    std::sort(rows.begin(), rows.end(), [&](Row a, Row b) { return precedes(ordering_columns(columns), a, b); });
    return {held_, take(std::span(columns).subspan(keys_.size() + schema_.rank()), rows)};
  }

 private:
  // A number that never falls as the first key's order goes on.
  int64_t first_key_code(const Column& ranks, size_t row) const {
    if (ranks.is_missing(row)) return keys_.front().nulls_first ? INT64_MIN : INT64_MAX;
    return keys_.front().descending ? ~ranks.data<int64_t>()[row] : ranks.data<int64_t>()[row];
  }

  Vector<Row> contenders(const Tile& tile, const Column& ranks) const {
    const int64_t threshold = threshold_.load(std::memory_order_relaxed);
    Vector<Row> rows;
    if (!ranks.missing &&
        !any_reaches(ranks.data<int64_t>(), tile.size, keys_.front().descending ? -1 : 0, threshold)) {
      return rows;
    }
    for (size_t row = 0; row < tile.size; ++row) {
      if (first_key_code(ranks, row) <= threshold && !tile.is_absent(row)) rows.push_back(row);
    }
    return rows;
  }

  std::span<const Column> ordering_columns(const std::vector<Column>& columns) const {
    return std::span(columns).first(keys_.size() + schema_.rank());
  }

  bool precedes(std::span<const Column> columns, Row a, Row b) const {
    for (size_t place = 0; place < columns.size(); ++place) {
      const Column& column = columns[place];
      if (column.is_missing(a) != column.is_missing(b)) return column.is_missing(a) == keys_[place].nulls_first;
      const int64_t left = column.data<int64_t>()[a], right = column.data<int64_t>()[b];
      if (column.is_missing(a) || left == right) continue;
      return (left < right) != (place < keys_.size() && keys_[place].descending);
    }
    return a < b;
  }

  // If there are enough rows, the last of those that stay is the worst.
  void keep_best(Vector<Row>& rows, std::span<const Column> columns) const {
    if (rows.size() < count_) return;
    std::nth_element(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(count_ - 1), rows.end(),
                     [&](Row a, Row b) { return precedes(columns, a, b); });
    rows.resize(count_);
  }

  void prune() {
    std::vector<Column> columns(parts_.front().columns.size()), pieces(parts_.size());
    for (size_t place = 0; place < columns.size(); ++place) {
      std::transform(parts_.begin(), parts_.end(), pieces.begin(),
                     [&](const Rows& part) { return part.columns[place]; });
      columns[place] = concatenate(pieces);
    }
    Vector<Row> rows(held_);
    std::iota(rows.begin(), rows.end(), 0);
    keep_best(rows, ordering_columns(columns));
    if (rows.size() == count_) threshold_ = first_key_code(columns.front(), rows.back());
    held_ = rows.size();
    for (Column& column : columns) column = detach(take(column, rows));
    parts_ = {Rows{held_, std::move(columns)}};
  }

  const Schema& schema_;
  const std::vector<RankedKey>& keys_;
  size_t count_;
  std::vector<Evaluator> evaluators_;
  std::vector<Field> fields_;
  std::atomic<int64_t> threshold_ = INT64_MAX;  // a cell whose first key's code is greater cannot lead
  std::mutex mutex_;
  std::vector<Rows> parts_;
  size_t held_ = 0;
};

}  // namespace

Rows top_cells(Node& node, const std::vector<Field>& fields, const std::vector<RankedKey>& keys, size_t count) {
  Request request = request_for_fields(node.schema(), fields);
  for (const RankedKey& key : keys) mark_attributes(*key.rank, request.attributes);
  Leaders leaders(node.schema(), fields, keys, count);
  for_each_tile(node, node.open(std::move(request)), [&](size_t /*region*/, const Tile& tile) {
    for_each_piece(tile, piece_rows, [&](const Tile& piece) { leaders.offer(piece); });
  });
  return leaders.finish();
}

}  // namespace scidb::pg
