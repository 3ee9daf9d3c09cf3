#include <algorithm>
#include <numeric>

#include "engine/collect/by_value.h"
#include "engine/collect/range_keys.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "engine/nodes/nodes.h"
#include "engine/nodes/stack.h"
#include "pg/scan/axis_pairing.h"
#include "pg/scan/children.h"
#include "pg/scan/joining.h"
#include "pg/scan/kernels.h"
#include "pg/scan/row_reader.h"

namespace scidb::pg {
namespace {

// A semi or an anti join only asks whether a row has a partner.
bool shows_partners(const JoinedRelation& plan) { return plan.type == JOIN_INNER || plan.type == JOIN_LEFT; }
bool keeps_unmatched(const JoinedRelation& plan) { return plan.type == JOIN_LEFT || plan.type == JOIN_ANTI; }
bool reads_partners(const JoinedRelation& plan) { return shows_partners(plan) || plan.match_conditions; }

// Null if there is none.
ExpressionPtr all_in_turn(const Expressions& tests) {
  return std::accumulate(tests.begin(), tests.end(), ExpressionPtr(), and_then);
}

ExpressionPtr null_of(const Type& type) { return constant(Value::null(type.id), type); }

Batch null_rows(std::span<const Attribute> attributes, size_t count) {
  Batch rows;
  for (const Attribute& attribute : attributes) rows.push_back(Column::repeat(Value::null(attribute.type.id), count));
  return rows;
}

// For a row that is null where a cell has no partner.
ExpressionPtr passes_join(const JoinedRelation& plan, ExpressionPtr row) {
  const ExpressionPtr is_alone = call_function("is_null", {std::move(row)});
  return plan.type == JOIN_ANTI ? is_alone : call_function("not", {is_alone});
}

}  // namespace

Joining::Joining(const NodePtr& source, const ScanPlan& plan, const PlanExpressions& expressions)
    : expressions_(expressions), cells_(source), columns_(source_columns(plan, source->schema())) {
  selection_.emplace(source, plan.conditions, translator());
  // The conditions could not travel together with a join's.
  if (selection_->is_spread() && plan.conditions) go_on_with(selection_->cells());
  for (const Term column : Each<Term>(plan.columns_above)) columns_above_.push_back(column);
}

Joining::Joining(const Selection& selection, const Translator& translate, const List* columns_above)
    : expressions_(translate.expressions()),
      cells_(selection.source()),
      selection_(selection),
      columns_(translate.columns()) {
  for (const Term column : Each<Term>(columns_above)) columns_above_.push_back(column);
}

std::string_view Joining::add_array(const JoinedRelation& plan, const NodePtr& array) {
  const Translator translate(array->schema(), expressions_, columns_from(array->schema(), plan.first_column));
  return add(plan, Selection(array, plan.conditions, translate), translate);
}

std::string_view Joining::add_rows(const JoinedRelation& plan, PlanState* child) {
  const NodePtr rows = read_child(child, plan.columns_above);
  std::vector<PlanColumn> columns;
  place_as_attributes(columns, plan.columns_above, 0);
  const Translator translate(rows->schema(), expressions_, std::move(columns));
  return add(plan, Selection(rows, NIL, translate), translate);
}

std::string_view Joining::add(const JoinedRelation& plan, const Selection& theirs, const Translator& translate) {
  const std::string_view method =
      plan.type == JOIN_FULL ? join_fully(plan, theirs, translate) : join(plan, theirs, translate);
  for (const ExpressionPtr& test : translator().each(plan.other_conditions)) require(test);
  return method;
}

std::string_view Joining::join(const JoinedRelation& plan, const Selection& theirs, const Translator& translate) {
  const std::string_view method = !plan.own_keys ? join_without_keys(plan, theirs, translate)
                                  : join_by_position(plan, theirs, translate) ? "by position"
                                                                              : join_by_keys(plan, theirs, translate);
  for (const Term column : Each<Term>(plan.columns_above)) {
    columns_above_.push_back(column);
    if (!shows_partners(plan)) place_column(columns_, column.number(), {{}, null_of(translate(column)->type)});
  }
  return method;
}

// A left join, and then the rows of an anti join the other way round.
std::string_view Joining::join_fully(JoinedRelation plan, const Selection& theirs, const Translator& translate) {
  Joining reverse(theirs, translate, plan.columns_above);
  reverse.join({.type = JOIN_ANTI, .own_keys = plan.earlier_keys, .earlier_keys = plan.own_keys}, *selection_,
               translator());
  Expressions values;
  for (const Term column : columns_above_) values.push_back(null_of(translator()(column)->type));
  const NodePtr alone = reverse.selection().computed(values + reverse.translator().each(plan.columns_above));
  const auto rows = collect_rows(*alone, every_attribute(alone->schema()), TileReader::Order::RowMajor);

  plan.type = JOIN_LEFT;
  const std::string_view method = join(plan, theirs, translate);
  if (rows->size() == 0) return method;
  const NodePtr matched = selection_->computed(take_columns_above());
  go_on_with(make_stack({matched, make_numbered({alone->schema().attributes, {{"row"}}}, rows)}));
  return method;
}

// Their values, which the next cells must have as their first attributes.
Expressions Joining::take_columns_above() {
  const Translator translate = translator();
  Expressions values;
  for (const Term column : columns_above_) {
    place_column(columns_, column.number(), {{Field::Kind::Attribute, values.size()}});
    values.push_back(translate(column));
  }
  return values;
}

bool Joining::join_by_position(const JoinedRelation& plan, const Selection& theirs, const Translator& translate) {
  const std::optional<AxisPairing> pairing = AxisPairing::of(plan, translator(), translate);
  if (!pairing || (keeps_unmatched(plan) && !pairing->other_keys().empty())) return false;
  place_as_attributes(columns_, plan.columns_above, cells_->schema().attributes.size());
  Expressions values = translate.each(plan.columns_above);
  if (plan.type == JOIN_ANTI || plan.match_conditions) values.push_back(constant(Value::boolean(true)));
  const NodePtr right = pairing->aligned(theirs.computed(std::move(values)));
  if (keeps_unmatched(plan)) {
    go_on_with(make_left_join(selection_->cells(), right, pairing->keys()));
    if (plan.match_conditions) {
      const ExpressionPtr test = all_in_turn(Expressions{last_attribute()} + translator().each(plan.match_conditions));
      add_attribute(if_else(test, last_attribute(), null_of(TypeId::Bool)));
      for (const Term column : Each<Term>(plan.columns_above)) {
        const ExpressionPtr value = translator()(column);
        place_column(columns_, column.number(), {{}, if_else(last_attribute(), value, null_of(value->type))});
      }
    }
    if (plan.type == JOIN_ANTI) require(passes_join(plan, last_attribute()));
    return true;
  }
  for (const JoinKey& key : pairing->keys()) {
    if (pairing->shows_alike(key))
      place_column(columns_, plan.first_column + key.right_dimension, {{Field::Kind::Dimension, key.left_dimension}});
  }
  go_on_with(make_join(selection_->cells(), right, pairing->keys()));
  for (const int key : pairing->other_keys()) {
    const auto side = [&](const List* terms) { return translator()(Term(list_nth(terms, key))); };
    require(sql_compare(Comparison::Equal, side(plan.earlier_keys), side(plan.own_keys)));
  }
  for (const ExpressionPtr& test : translator().each(plan.match_conditions)) require(test);
  return true;
}

std::string_view Joining::join_by_keys(const JoinedRelation& plan, const Selection& theirs,
                                       const Translator& translate) {
  const NodePtr computed =
      theirs.computed(translate.each(plan.own_keys) + translate.each(reads_partners(plan) ? plan.columns_above : NIL));
  const Schema schema{computed->schema().attributes, {{"row"}}, true};
  const Expressions columns = every_attribute(schema);
  const auto rows = reads_partners(plan) ? collect_rows(*computed, columns, TileReader::Order::Any)
                                         : group_by_value(computed, columns, {}, {.on_grid = true});
  const bool is_small = KeyedRows::fit(static_cast<double>(rows->size()), static_cast<double>(rows->bytes()));
  if (rows->size() == 0 && !keeps_unmatched(plan)) go_on_with(make_tiles(cells_->schema(), {}));
  if (is_small) {
    join_keyed_rows(plan, translator().each(plan.earlier_keys), schema,
                    rows->size() == 0 ? null_rows(schema.attributes, 1) : rows->all());
  } else {
    join_in_buckets(plan, *make_numbered(schema, rows));
  }
  return is_small ? "by lookup" : "by buckets";
}

std::string_view Joining::join_without_keys(const JoinedRelation& plan, const Selection& theirs,
                                            const Translator& translate) {
  Expressions values;
  for (const Term bound : Each<Term>(plan.bounds)) values.push_back(translate(bound[1]));
  const NodePtr computed = theirs.computed(values + translate.each(plan.columns_above));
  const Schema& schema = computed->schema();
  Batch rows = collect_rows(*computed, every_attribute(schema), TileReader::Order::Any)->all();
  const bool has_rows = !rows.empty();
  if (!has_rows && !keeps_unmatched(plan)) go_on_with(make_tiles(cells_->schema(), {}));
  if (!has_rows) rows = null_rows(std::span(schema.attributes).subspan(values.size()), 1);
  if (!plan.bounds || !has_rows) {
    rows.insert(rows.begin(), Column::repeat(Value::boolean(has_rows), row_count(rows)));
    join_keyed_rows(plan, {constant(Value::boolean(true))}, schema, rows);
    return plan.bounds ? "by ranges" : "with every row";
  }
  std::vector<RangeBound> bounds;
  for (const Term bound : Each<Term>(plan.bounds)) {
    const auto how = static_cast<Comparison>(bound.number());
    bounds.push_back({rows[bounds.size()], how < Comparison::Equal, !holds(how, 0)});
  }
  rows.erase(rows.begin(), rows.begin() + std::ssize(bounds));
  const RangeKeys ranges = key_by_ranges(translator()(Term(linitial(plan.bounds))[0]), bounds, rows);
  join_keyed_rows(plan, {ranges.key}, schema, ranges.rows, ranges.is_exact ? NIL : plan.bounds);
  return "by ranges";
}

// Unless keys repeat or partners are tested, the cells stay as they are, and each joined column is a function of their
// keys.
void Joining::join_keyed_rows(const JoinedRelation& plan, const Expressions& keys, const Schema& schema,
                              const Batch& rows, const List* tests) {
  using enum KeyedRows::Matching;
  const bool tests_partners = plan.type != JOIN_INNER && (tests || plan.match_conditions);
  const KeyedRows keyed(rows, keys.size(), plan.type == JOIN_LEFT || tests_partners ? AnyAtLast : EqualKeys);
  const auto read_columns_by = [&](const RowReader& reader) {
    const std::span<const Attribute> columns = std::span(schema.attributes).last(keyed.width());
    for (size_t column = 0; column < columns.size(); ++column) {
      place_column(columns_, Term(list_nth(plan.columns_above, static_cast<int>(column))).number(),
                   {{}, reader.column(keyed.values(column), columns[column].type)});
    }
  };
  const RowReader by_keys(keyed, keys, translator().sole_dimension(plan.earlier_keys));
  if (tests_partners) {
    add_attribute(by_keys.read(std::identity()));
    keep_passing_partners(plan, keyed, [&](ExpressionPtr row) {
      read_columns_by(RowReader(std::move(row)));
      return all_in_turn(translator().each(tests) + translator().each(plan.match_conditions));
    });
    return read_columns_by(RowReader(last_attribute()));
  }
  if (keyed.has_repeated_keys() && shows_partners(plan)) {
    go_on_with(keyed.each_match(selection_->cells(), keys));
    read_columns_by(RowReader(last_attribute()));
  } else {
    if (plan.type != JOIN_LEFT) require(by_keys.read(std::bind_front(passes_join, plan)));
    read_columns_by(by_keys);
  }
  for (const ExpressionPtr& test : translator().each(tests)) require(test);
}

// The last attribute is the number of the cell's keys. Afterwards it is the partner's row.
void Joining::keep_passing_partners(const JoinedRelation& plan, const KeyedRows& keyed,
                                    FunctionRef<ExpressionPtr(ExpressionPtr row)> test_of) {
  // So few are each tested for all the cells, while their text and decimals are still coded.
  constexpr size_t most_tested_ahead = 4;
  const ExpressionPtr number = last_attribute();
  const ExpressionPtr none = constant(Value::of(TypeId::Int32, static_cast<int32_t>(keyed.size() - 1)));
  Expressions passing;
  while (keyed.most_rows() <= most_tested_ahead && passing.size() < keyed.most_rows()) {
    const ExpressionPtr row = keyed.nth_row(number, passing.size());
    add_attribute(if_else(and_then(call_function("<>", {row, none}), test_of(row)), row, none));
    passing.push_back(last_attribute());
  }
  if (keyed.has_repeated_keys()) {
    add_attribute(number);
    ExpressionPtr test = passing.empty() ? test_of(last_attribute()) : constant(Value::boolean(false));
    for (const ExpressionPtr& row : passing) test = logical_or(test, call_function("=", {last_attribute(), row}));
    go_on_with(shows_partners(plan) ? keyed.each_passing_match(cells_, test) : keyed.first_passing_match(cells_, test));
  }
  if (!shows_partners(plan)) require(call_function(plan.type == JOIN_ANTI ? "=" : "<>", {last_attribute(), none}));
}

// Both sides can spill, and so can the joined rows, which become the cells.
void Joining::join_in_buckets(const JoinedRelation& plan, Node& theirs) {
  const Translator translate = translator();
  const NodePtr cells = selection_->cells();
  const auto key_count = static_cast<ptrdiff_t>(list_length(plan.own_keys));
  const Expressions all = every_attribute(theirs.schema());
  JoinSide left{*cells, translate.each(plan.earlier_keys), {}, keeps_unmatched(plan)};
  const JoinSide right{theirs, {all.begin(), all.begin() + key_count}, {all.begin() + key_count, all.end()}};
  left.values = take_columns_above();
  place_as_attributes(columns_, plan.columns_above, left.values.size());
  Schema schema{{}, {{"row"}}, true};
  for (const ExpressionPtr& value : left.values + right.values) schema.attributes.push_back({"column", value->type});
  const PairTest test{all_in_turn(translate.with(schema, columns_).each(plan.match_conditions)), !shows_partners(plan)};
  auto rows = std::make_shared<RowSet>();
  const auto add_rows = [&](Batch ours, Batch others, uint64_t sequence) {
    if (plan.type == JOIN_ANTI && !others.empty()) return;
    if (others.empty()) others = null_rows(theirs.schema().attributes, row_count(ours));
    ours.erase(ours.begin(), ours.begin() + key_count);
    ours.insert(ours.end(), others.begin() + key_count, others.end());
    rows->add(std::move(ours), sequence);
  };
  join_by_value(left, right, add_rows, test);
  rows->close();
  go_on_with(make_numbered(std::move(schema), std::move(rows)));
}

void Joining::go_on_with(NodePtr cells) {
  cells_ = std::move(cells);
  selection_.emplace(cells_, NIL, translator());
}

void Joining::add_attribute(ExpressionPtr value) {
  go_on_with(selection_->computed(every_attribute(cells_->schema()) + Expressions{std::move(value)}));
}

ExpressionPtr Joining::last_attribute() const {
  return attribute_of(cells_->schema(), cells_->schema().attributes.size() - 1);
}

void Joining::require(const ExpressionPtr& test) { selection_ = selection_->where(with_tables_extended(test)); }

}  // namespace scidb::pg
