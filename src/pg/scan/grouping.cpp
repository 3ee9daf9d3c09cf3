#include <algorithm>
#include <numeric>

#include "array/decimal.h"
#include "array/labels.h"
#include "cluster/beside_chunks.h"
#include "engine/collect/ordering.h"
#include "engine/expression/functions.h"
#include "pg/scan/aggregates.h"
#include "pg/scan/group_pruning.h"
#include "pg/scan/group_rows.h"
#include "pg/scan/grouping.h"
#include "pg/scan/on_server.h"
#include "pg/scan/percentiles.h"
#include "pg/scan/run_grouping.h"

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

// A key always reads a column.
bool is_constant(Term output) { return output.kind() == Kind::Null || output.kind() == Kind::Input; }

// The dimension that a key is, if each of its positions is a group of its own.
std::optional<size_t> dimension_of_key(Term key, const Translator& translate) {
  const std::optional<size_t> place = translate.dimension_in(key);
  if (!place) return std::nullopt;
  const Dimension& axis = translate.schema().dimensions[*place];
  if (axis.is_labelled() && order_of(axis.labels) == LabelOrder::Unsorted) return std::nullopt;
  return place;
}

void survey_decimals(const Selection& selection, const ExpressionPtr& values, DecimalLayout& layout) {
  const NodePtr shown = selection.computed({decimals_shown(values)});
  const Expressions argument{attribute_of(shown->schema(), 0)};
  const Batch ends = group_by_dimensions(
                         shown, {}, {bind_aggregate("min", argument, "least"), bind_aggregate("max", argument, "most")})
                         ->all();
  const Value least = ends[0].at(0), most = ends[1].at(0);
  layout.scale = most.is_null() ? 0 : std::min<int>(most.as<uint8_t>(), most_int64_scale);
  if (least != most) layout.mixed = true;
}

bool is_same_expression(const ExpressionPtr& a, const ExpressionPtr& b) {
  return a == b || (a->kind == Expression::Kind::Call && b->kind == a->kind &&
                    a->function.kernel == b->function.kernel && a->type == b->type &&
                    std::equal(a->arguments.begin(), a->arguments.end(), b->arguments.begin(), b->arguments.end(),
                               is_same_expression));
}

// The place of the part in the list, to which it is added unless it is there already.
size_t place_among(std::vector<Aggregate>& parts, const Aggregate& part) {
  const auto found = std::find_if(parts.begin(), parts.end(), [&](const Aggregate& known) {
    return !part.make_accumulator && !known.make_accumulator && known.fold == part.fold && known.type == part.type &&
           std::equal(known.arguments.begin(), known.arguments.end(), part.arguments.begin(), part.arguments.end(),
                      is_same_expression);
  });
  if (found != parts.end()) return found - parts.begin();
  parts.push_back(part);
  return parts.size() - 1;
}

// One of the query's aggregates, and the columns of the groups that it is made from.
struct Result {
  std::vector<size_t> columns;
  std::function<Column(std::span<const Column>)> finish, estimate = {};
};

// Turns rows of coded keys and the engine's aggregates into the query's.
class GroupRows final : public RowSource {
 public:
  GroupRows(RowSetPtr groups, std::vector<Key> keys, std::vector<Result> results, GroupPruning pruning)
      : groups_(std::move(groups)),
        keys_(std::move(keys)),
        results_(std::move(results)),
        pruning_(std::move(pruning)) {}

  std::optional<Rows> next() override {
    if (next_ == groups_->batch_count()) return std::nullopt;
    const Batch groups = pruned(next_piece());
    Rows rows{row_count(groups), {}};
    if (rows.size == 0) return rows;
    std::span<const Column> parts = groups;
    for (const Key& key : keys_) {
      rows.columns.push_back(key.values(parts));
      parts = parts.subspan(key.width());
    }
    for (const Result& result : results_) rows.columns.push_back(result.finish(pick_columns(groups, result.columns)));
    if (is_in_order_of_chance()) rows.columns = sort_batch(std::move(rows.columns), every_key());
    return rows;
  }

 private:
  Batch next_piece() {
    const size_t left = groups_->start(next_ + 1) - groups_->start(next_) - taken_, count = std::min(left, piece_rows);
    Batch piece = groups_->batch(next_, taken_, count);
    taken_ = count == left ? 0 : taken_ + count;
    if (count == left) groups_->drop(next_++);
    return piece;
  }

  Batch pruned(Batch groups) {
    Tile rows{{}, row_count(groups), {}, {}, {}};
    rows.absent = pruning_.hopeless(rows.size, [&](size_t output) {
      const Result& result = results_[output - keys_.size()];
      const Column values = (result.estimate ? result.estimate : result.finish)(pick_columns(groups, result.columns));
      return is_number(values.type) ? cast_column(values, TypeId::Double) : Column();
    });
    return rows.absent ? take(groups, present_rows(rows)) : std::move(groups);
  }

  // SQL promises no order, but a result that is short enough to read should look the same each time.
  bool is_in_order_of_chance() const {
    return groups_->size() <= static_cast<int64_t>(piece_rows) &&
           std::any_of(keys_.begin(), keys_.end(), std::mem_fn(&Key::is_numbered));
  }
  std::vector<SortKey> every_key() const {
    std::vector<SortKey> order;
    while (order.size() < keys_.size()) order.push_back({order.size()});
    return order;
  }

  RowSetPtr groups_;
  std::vector<Key> keys_;
  std::vector<Result> results_;
  GroupPruning pruning_;
  size_t next_ = 0, taken_ = 0;  // a batch, and how many of its rows
};

// One start at a query's groups. It takes a pass over the cells for the plain aggregates, one for each DISTINCT, and
// one for each percentile that sorts.
class Grouping {
 public:
  Grouping(const Selection& selection, const List* outputs, const Translator& translate, Lessons& lessons,
           bool by_segment)
      : selection_(selection),
        translate_(translate),
        lessons_(lessons),
        ways_{true, false, by_segment ? segment_of : nullptr} {
    for (const Term output : Each<Term>(outputs)) {
      if (output.kind() == Kind::Aggregate) {
        aggregates_.push_back(output);
      } else if (output.kind() != Kind::Unused && !is_constant(output)) {
        const size_t width = keys_.emplace_back(output, translate, lessons).width();
        key_width_ += width;
        key_dimensions_.resize(key_width_, width == 1 ? dimension_of_key(output, translate) : std::nullopt);
      }
    }
    results_.resize(aggregates_.size());
    width_ = key_width_;
  }

  RowSourcePtr run(GroupPruning pruning) {
    if (aggregates_.empty() || !std::ranges::all_of(aggregates_, std::bind_front(&Grouping::has_own_pass, this)))
      add(plain_pass());
    for (size_t place = 0; place < aggregates_.size(); ++place) {
      const Term aggregate = aggregates_[place];
      if (!has_own_pass(aggregate)) continue;
      add(Percentile::is_one(aggregate) ? sorting_pass(aggregate, results_[place])
                                        : distinct_pass(aggregate, results_[place]));
    }
    return std::make_unique<GroupRows>(std::move(groups_), std::move(keys_), std::move(results_), std::move(pruning));
  }

 private:
  bool has_own_pass(Term aggregate) const {
    return aggregate.detail(Term::IsDistinct) != 0 || (Percentile::is_one(aggregate) && lessons_.has_many_values);
  }

  void add(const RowSetPtr& more) { groups_ = groups_ ? side_by_side(groups_, more, key_width_) : more; }

  // Keys that read no attribute are left as functions of the coordinates.
  Expressions key_parts(Operands& operands) const {
    Expressions parts;
    for (const Key& key : keys_) parts = std::move(parts) + key.parts(key.reads_attribute() ? &operands : nullptr);
    return parts;
  }

  RowSetPtr plain_pass() {
    Operands operands(translate_, lessons_);
    std::vector<Aggregate> parts;
    GroupingWays ways = ways_;
    for (size_t place = 0; place < aggregates_.size(); ++place) {
      if (has_own_pass(aggregates_[place])) continue;
      const SqlAggregate bound = bind_sql_aggregate(aggregates_[place], operands);
      for (const Aggregate& part : bound.parts) results_[place].columns.push_back(width_ + place_among(parts, part));
      results_[place].finish = bound.finish;
      results_[place].estimate = bound.estimate;
      ways.in_order |= bound.runs_on_server;
    }
    width_ += parts.size();
    const Expressions keys = key_parts(operands);
    const NodePtr cells = operands.of_cells(selection_);
    if (ways.in_order || keys.empty()) return group_by_keys(cells, keys, std::move(parts), ways);

    std::vector<size_t> dimensions;
    for (const std::optional<size_t> dimension : key_dimensions_) {
      if (dimension) dimensions.push_back(*dimension);
    }
    if (dimensions.size() == keys.size()) return group_by_dimensions(cells, dimensions, std::move(parts));
    if (RowSetPtr rows = cluster::group_values_beside_chunks(cells, keys, parts, ways)) return rows;
    const RowSetPtr runs = group_runs(*cells, keys, key_dimensions_, parts);
    return runs ? runs : group_by_keys(cells, keys, std::move(parts), ways);
  }

  // First the distinct pairs of a group and a value, and then the aggregate of those, or of the most frequent.
  RowSetPtr distinct_pass(Term aggregate, Result& result) {
    result = {{width_++}, [](std::span<const Column> parts) { return parts.front(); }};
    Operands operands(translate_, lessons_);
    const Key value(aggregate[0], translate_, lessons_);
    const Expressions keys = key_parts(operands) + value.parts(&operands);
    const auto kind = static_cast<AggregateKind>(aggregate.number());
    std::vector<Aggregate> frequency;
    if (kind == AggregateKind::Mode)
      frequency.push_back(bind_aggregate("count", {operands.presence(aggregate[0])}, "part"));
    const NodePtr cells = operands.of_cells(selection_);
    RowSetPtr pairs = cluster::group_values_beside_chunks(cells, keys, frequency, ways_);
    if (!pairs) pairs = group_by_value(cells, keys, frequency, ways_);
    if (kind == AggregateKind::Mode) pairs = most_frequent(*pairs, keys, key_width_);

    const bool counts = kind == AggregateKind::Count;
    pairs->set_view([&](Batch batch) {
      const std::span<const Column> parts = std::span(batch).subspan(key_width_);
      batch[key_width_] = counts ? value.presence(parts) : value.values(parts);
      batch.resize(key_width_ + 1);
      return batch;
    });
    Schema schema{{}, {{"pair"}}};
    for (size_t place = 0; place < key_width_; ++place) schema.attributes.push_back({"key", keys[place]->type});
    schema.attributes.push_back({"value", counts ? TypeId::UInt8 : held_type(aggregate[0].type()).id});
    const Expressions arguments{attribute_of(schema, key_width_)};
    const Aggregate part =
        counts ? bind_aggregate("count", arguments, "part") : aggregated_on_server(aggregate, arguments);
    return group_by_keys(make_numbered(schema, pairs), attributes_between(schema, 0, key_width_), {part},
                         {true, !counts});
  }

  RowSetPtr sorting_pass(Term aggregate, Result& result) {
    const Percentile percentile(aggregate, translate_);
    result.finish = [percentile](std::span<const Column> parts) {
      return percentile.finish(percentile.of_picked(parts));
    };
    Operands operands(translate_, lessons_);
    const Expressions keys = key_parts(operands);
    const ExpressionPtr value = operands.value(aggregate[0]);
    const RowSetPtr picked = percentile.pick_sorted(*operands.of_cells(selection_), keys, value);
    Schema schema{{}, {{"pick"}}};
    for (const ExpressionPtr& key : keys) schema.attributes.push_back({"key", key->type});
    std::vector<Aggregate> parts;
    while (parts.size() < percentile.picked_columns()) {
      schema.attributes.push_back({"picked", TypeId::Double});
      parts.push_back(bind_aggregate("max", {attribute_of(schema, schema.attributes.size() - 1)}, "part"));
      result.columns.push_back(width_++);
    }
    return group_by_keys(make_numbered(schema, picked), attributes_between(schema, 0, key_width_), parts, {true});
  }

  const Selection& selection_;
  const Translator& translate_;
  Lessons& lessons_;
  GroupingWays ways_;
  std::vector<Key> keys_;
  std::vector<std::optional<size_t>> key_dimensions_;  // for each part of a key
  std::vector<Term> aggregates_;
  std::vector<Result> results_;
  RowSetPtr groups_;
  size_t key_width_ = 0, width_ = 0;  // how many columns of the groups are keys, and how many there are
};

// The groups of one set after those of another, each from passes of its own.
class GroupingSetRows final : public RowSource {
 public:
  GroupingSetRows(Selection selection, const List* sets, const Translator& translate)
      : selection_(std::move(selection)), sets_(sets), translate_(translate) {}

  std::optional<Rows> next() override {
    for (;;) {
      if (const std::optional<Rows> rows = groups_ ? groups_->next() : std::nullopt) return with_constants(*rows);
      groups_.reset();
      if (next_set_ == list_length(sets_)) return std::nullopt;
      set_.outputs = static_cast<List*>(list_nth(sets_, next_set_++));
      groups_ = group_cells(selection_, set_, translate_, false);
    }
  }

 private:
  Rows with_constants(Rows rows) const {
    for (int place = 0; rows.size > 0 && place < list_length(set_.outputs); ++place) {
      if (const Term output(list_nth(set_.outputs, place)); is_constant(output))
        rows.columns.insert(rows.columns.begin() + place, Column::repeat(translate_(output)->constant, rows.size));
    }
    return rows;
  }

  Selection selection_;
  const List* sets_;
  Translator translate_;
  int next_set_ = 0;
  ScanPlan set_;
  RowSourcePtr groups_;
};

}  // namespace

bool groups_by_segment(const List* outputs, const Schema& schema, const Segmentation* segmentation) {
  if (!segmentation || !segmentation->is_intact) return false;
  const auto is_key = [&](size_t attribute) {
    for (const Term output : Each<Term>(outputs)) {
      if (output.kind() == Kind::Column && output.number() == static_cast<int>(shown_dimensions(schema) + attribute))
        return true;
    }
    return false;
  };
  return std::any_of(segmentation->whole.begin(), segmentation->whole.end(), [&](const AttributeList& whole) {
    return !whole.empty() && std::all_of(whole.begin(), whole.end(), is_key);
  });
}

RowSourcePtr group_cells(const Selection& selection, const ScanPlan& plan, const Translator& translate,
                         bool by_segment) {
  if (plan.grouping_sets) return std::make_unique<GroupingSetRows>(selection, plan.grouping_sets, translate);
  Lessons lessons;
  lessons.expected_rows = selection.source()->estimated_cells();
  if (selection.is_spread()) lessons.survey = std::bind_front(survey_decimals, std::cref(selection));
  RowSourcePtr groups;
  lessons.learn_until_done([&] {
    groups = Grouping(selection, plan.outputs, translate, lessons, by_segment).run(GroupPruning(plan, translate));
  });
  return groups;
}

}  // namespace scidb::pg
