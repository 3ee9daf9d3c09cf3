#include <algorithm>
#include <atomic>
#include <numeric>

#include "array/order.h"
#include "array/simd.h"
#include "cluster/plan_format.h"
#include "cluster/shipment.h"
#include "engine/expression/evaluator.h"
#include "engine/mutex.h"
#include "pg/scan/kernels.h"
#include "pg/scan/operands.h"
#include "pg/scan/top.h"

namespace scidb::pg {
namespace {

struct RankedKey {
  // A number that never falls as the key's order goes on.
  int64_t code_of(const Column& ranks, size_t row) const {
    if (ranks.is_missing(row)) return null_code();
    return descending ? ~ranks.data<int64_t>()[row] : ranks.data<int64_t>()[row];
  }
  int64_t null_code() const { return nulls_first ? INT64_MIN : INT64_MAX; }

  ExpressionPtr rank;  // an int64, or else text or a decimal
  bool descending, nulls_first;
  std::optional<size_t> attribute = {};  // if the key is one, and so rises with its statistics
};

int order_of_texts(TypeId type, std::string_view left, std::string_view right) {
  return type == TypeId::Numeric ? compare_decimals(left, right) : left.compare(right);
}

// The first key of the worst leader. A cell that comes after it cannot lead.
struct Threshold {
  void set(const Column& ranks, size_t row) {
    if (ranks.type == TypeId::Int64) return code.store(key.code_of(ranks, row));
    const std::lock_guard lock(mutex);
    text = ranks.at(row);
  }
  std::optional<Value> current_text() const {
    const std::lock_guard lock(mutex);
    return text;
  }

  RankedKey key;
  std::atomic<int64_t> code = INT64_MAX;
  mutable Mutex mutex = {};
  std::optional<Value> text = {};  // for a rank that is no int64
};

SCIDB_SIMD void mark_reaching(const int64_t* ranks, size_t size, int64_t flip, int64_t threshold,
                              uint8_t* __restrict out) {
  for (size_t row = 0; row < size; ++row) out[row] = (ranks[row] ^ flip) <= threshold;
}

void test_threshold(const KernelCall& call) {
  const RankedKey& key = static_cast<const Threshold*>(call.state)->key;
  const int64_t threshold = static_cast<const Threshold*>(call.state)->code.load(std::memory_order_relaxed);
  uint8_t* out = call.result<uint8_t>();
  mark_reaching(call.argument<int64_t>(0), call.size, key.descending ? -1 : 0, threshold, out);
  const uint8_t* missing = call.missing[0];
  const uint8_t null_reaches = key.null_code() <= threshold;
  for (size_t row = 0, size = missing ? call.size : 0; row < size; ++row)
    out[row] = missing[row] ? null_reaches : out[row];
}

void test_text_threshold(const KernelCall& call) {
  const RankedKey& key = static_cast<const Threshold*>(call.state)->key;
  const std::optional<Value> worst = static_cast<const Threshold*>(call.state)->current_text();
  const auto reaches = [&](size_t row) {
    if (call.missing[0] && call.missing[0][row]) return worst->is_null() || key.nulls_first;
    if (worst->is_null()) return !key.nulls_first;
    const int order = order_of_texts(worst->type, call.argument<std::string_view>(0)[row], worst->bytes);
    return key.descending ? order >= 0 : order <= 0;
  };
  for (size_t row = 0; row < call.size; ++row) call.result<uint8_t>()[row] = !worst || call.skips(row) || reaches(row);
}

// For each region, a code that none of its cells comes before, by the statistics of its chunks.
Vector<int64_t> best_codes(const RankedKey& key, const StoredCells& chunks, const Regions& regions) {
  Vector<int64_t> codes(regions.size(), INT64_MIN);
  if (!key.attribute || key.rank->type.id != TypeId::Int64) return codes;
  const TypeId type = chunks.schema().attributes[*key.attribute].type.id;
  ColumnBuilder ends(type);
  Vector<size_t> region_of_end;
  for (size_t region = 0; region < regions.size(); ++region) {
    checkpoint();
    const auto is_unknown = [&](const Statistics& statistics) {
      const Value& end = key.descending ? statistics.max : statistics.min;
      if (statistics.nans > 0 || (statistics.values > 0 && (end.is_null() || end.type != type))) return true;
      if (statistics.values > 0) ends.push_value(end);
      if (statistics.nulls > 0) ends.push_missing();
      region_of_end.resize(ends.size(), region);
      return false;
    };
    const size_t before = ends.size();
    if (!chunks.may_hold(regions[region].box, *key.attribute, is_unknown) && ends.size() > before)
      codes[region] = INT64_MAX;
  }
  if (ends.size() == 0) return codes;
  Tile values = Tile::dense({{1, static_cast<Coordinate>(ends.size())}}, Batch(*key.attribute + 1));
  values.columns.back() = ends.finish();
  const Column ranks = Evaluator(key.rank).evaluate(values);
  for (size_t end = 0; end < ranks.size; ++end) {
    codes[region_of_end[end]] = std::min(codes[region_of_end[end]], key.code_of(ranks, end));
  }
  return codes;
}

// The best cells so far. A row has the ranks of the keys, the cell's positions, and then the fields.
class Leaders {
 public:
  Leaders(const Schema& schema, const std::vector<Field>& fields, const std::vector<RankedKey>& keys, size_t count)
      : schema_(schema), keys_(keys), count_(count), threshold_(new Threshold{keys.front()}) {
    for (size_t key = 0; key < keys.size(); ++key) fields_.push_back({Field::Kind::Attribute, key});
    for (size_t axis = 0; axis < schema.rank(); ++axis) fields_.push_back({Field::Kind::Position, axis});
    for (Field field : fields) {
      if (field.kind == Field::Kind::Attribute) {
        attributes_.push_back(attribute_of(schema, std::exchange(field.place, keys.size() + attributes_.size())));
      }
      fields_.push_back(field);
    }
  }

  // The attributes of the cells to offer.
  Expressions offered() const {
    Expressions ranks;
    for (const RankedKey& key : keys_) ranks.push_back(key.rank);
    return ranks + attributes_;
  }

  void offer_all(Node& cells) {
    for_each_tile(cells, cells.open(Request::everything(cells.schema())),
                  [&](size_t /*region*/, const Tile& tile) { offer(tile); });
  }

  // Starts with the most promising chunks, and leaves out those that can no longer lead.
  void offer_best_first(const Selection& selection) {
    const NodePtr cells = contenders(selection);
    const Regions regions = cells->open(Request::everything(cells->schema()));
    const Vector<int64_t> codes = best_codes(keys_.front(), selection.chunks(), regions);
    Vector<size_t> order(regions.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return codes[a] < codes[b]; });
    parallel_for(order.size(), [&](size_t turn) {
      if (codes[order[turn]] > threshold_->code) return;
      cells->produce(regions[order[turn]].box, [&](const Tile& tile) { offer(tile); });
    });
  }

  // Any thread may offer cells.
  void offer(const Tile& tile) {
    for_each_piece(tile, piece_rows, [&](const Tile& piece) { offer_piece(piece); });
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
  // The cells to offer. Those that cannot lead are filtered out, so nothing else is decoded for them.
  NodePtr contenders(const Selection& selection) const {
    const TypeId type = keys_.front().rank->type.id;
    const Function reaches{.name = "sql threshold",
                           .parameters = {type},
                           .result = TypeId::Bool,
                           .kernel = type == TypeId::Int64 ? test_threshold : test_text_threshold,
                           .nulls = Nulls::Custom,
                           .reads_skip = type != TypeId::Int64,
                           .never_null = true,
                           .state = threshold_};
    return selection.where(call(reaches, {keys_.front().rank})).computed(offered());
  }

  void offer_piece(const Tile& tile) {
    Vector<Row> rows = present_rows(tile);
    // A tile's rows are in row-major order, so they settle ties as the positions would.
    keep_best(rows, std::span(tile.columns).first(keys_.size()));
    if (rows.empty()) return;
    Rows offered = rows_at(schema_, tile, fields_, rows);
    for (Column& column : offered.columns) column = detach(column);

    const std::lock_guard lock(mutex_);
    held_ += offered.size;
    parts_.push_back(std::move(offered));
    // The first part sets a threshold at once.
    if (held_ >= 2 * count_ || parts_.size() == 1) prune();
  }

  std::span<const Column> ordering_columns(const std::vector<Column>& columns) const {
    return std::span(columns).first(keys_.size() + schema_.rank());
  }

  static int compare_values(const Column& column, Row a, Row b) {
    if (column.type == TypeId::Int64) return compare_numbers(column.data<int64_t>()[a], column.data<int64_t>()[b]);
    return order_of_texts(column.type, column.data<std::string_view>()[a], column.data<std::string_view>()[b]);
  }

  bool precedes(std::span<const Column> columns, Row a, Row b) const {
    for (size_t place = 0; place < columns.size(); ++place) {
      const Column& column = columns[place];
      if (column.is_missing(a) != column.is_missing(b)) return column.is_missing(a) == keys_[place].nulls_first;
      const int order = column.is_missing(a) ? 0 : compare_values(column, a, b);
      if (order != 0) return (order < 0) != (place < keys_.size() && keys_[place].descending);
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
    if (rows.size() == count_) threshold_->set(columns.front(), rows.back());
    held_ = rows.size();
    for (Column& column : columns) column = detach(take(column, rows));
    parts_ = {Rows{held_, std::move(columns)}};
  }

  const Schema& schema_;
  const std::vector<RankedKey>& keys_;
  size_t count_;
  Expressions attributes_;
  std::vector<Field> fields_;
  std::shared_ptr<Threshold> threshold_;
  Mutex mutex_;
  std::vector<Rows> parts_;
  size_t held_ = 0;
};

RankedKey ranked(Term key, const Translator& translate, Lessons& lessons, bool is_spread) {
  ExpressionPtr rank = translate(key[0]);
  if (rank->type.id == TypeId::Numeric) {
    const std::shared_ptr<DecimalLayout> layout = lessons.layout_of(key[0]);
    if (!layout->wide && !is_spread) rank = decimal_integers(rank, layout, true);
  } else if (!is_bytes(rank->type.id)) {
    rank = sql_rank(rank);
  }
  const Field field = key[0].kind() == Term::Kind::Column ? translate.field_of(key[0]) : Field();
  return {rank, (key.number() & Term::Descending) != 0, (key.number() & Term::NullsFirst) != 0,
          field.kind == Field::Kind::Attribute ? std::optional(field.place) : std::nullopt};
}

constexpr const char* top_job = "first cells";

// Beside the chunks of a spread array: sends the cells that lead there. Their first attributes are the ranks.
void send_leaders(ByteReader& description, Node& cells, ByteWriter& out) {
  const Schema& schema = cells.schema();
  const size_t count = description.get_count(INT32_MAX);
  std::vector<RankedKey> keys(description.get_count(schema.attributes.size()));
  if (keys.empty() || count == 0) throw cluster::malformed("an order has no key, or keeps no cell");
  for (size_t place = 0; place < keys.size(); ++place) {
    keys[place] = {attribute_of(schema, place), description.get_flag(), description.get_flag()};
    const TypeId type = keys[place].rank->type.id;
    if (type != TypeId::Int64 && !is_bytes(type)) throw cluster::malformed("a key has no rank");
  }
  std::vector<Field> fields;
  for (size_t axis = 0; axis < schema.rank(); ++axis) fields.push_back({Field::Kind::Position, axis});
  for (size_t place = 0; place < schema.attributes.size(); ++place) fields.push_back({Field::Kind::Attribute, place});
  Leaders leaders(schema, fields, keys, count);
  std::vector<Aggregate> none;
  leaders.offer_all(*with_arguments_as_attributes(NodePtr(NodePtr(), &cells), leaders.offered(), none));
  const Rows top = leaders.finish();
  const std::span<const Column> columns = top.columns;
  if (top.size > 0)
    cluster::write_tile(out, tile_of_cells(columns.first(schema.rank()), columns.subspan(schema.rank())));
}

const cluster::JobRegistration top_registration(top_job, cluster::in_turn<send_leaders>);

// Returns false, with nothing read, if they cannot compute the cells.
bool ask_servers(const NodePtr& cells, const std::vector<RankedKey>& keys, size_t count, Leaders& leaders) {
  const std::unique_ptr<cluster::Shipment> shipment = cluster::Shipment::of(cells);
  if (!shipment) return false;
  ByteWriter description;
  description.put_count(count);
  description.put_count(keys.size());
  for (const RankedKey& key : keys) {
    description.put_count(key.descending);
    description.put_count(key.nulls_first);
  }
  const Regions regions = shipment->open(Request::everything(cells->schema()));
  shipment->for_each_result({top_job, description.bytes()}, shipment->assign(regions),
                            cluster::Shipment::Results::OfFixedSize, [&](ByteReader& in) {
                              if (in.remaining() > 0) leaders.offer(cluster::read_tile(in, cells->schema()));
                            });
  return true;
}

}  // namespace

Rows top_cells(const Selection& selection, const std::vector<Field>& fields, const List* sort_keys,
               const Translator& translate, size_t count) {
  Lessons lessons;
  Rows top{};
  lessons.learn_until_done([&] {
    std::vector<RankedKey> keys;
    for (const Term key : Each<Term>(sort_keys)) keys.push_back(ranked(key, translate, lessons, selection.is_spread()));
    Leaders leaders(translate.schema(), fields, keys, count);
    if (!selection.is_spread() || !ask_servers(selection.computed(leaders.offered()), keys, count, leaders))
      leaders.offer_best_first(selection);
    top = leaders.finish();
  });
  return top;
}

}  // namespace scidb::pg
