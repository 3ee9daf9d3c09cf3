#include <algorithm>
#include <cstring>

#include "engine/collect/by_value.h"
#include "engine/collect/key_table.h"
#include "engine/collect/keyed_rows.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/joining.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <executor/executor.h>
}

namespace scidb::pg {
namespace {

// More keys than this would mostly miss a table of remembered results.
constexpr int64_t most_remembered_keys = 1 << 16;

Expressions translate_each(const List* terms, const Translator& translate) {
  Expressions expressions;
  for (const Term term : Each<Term>(terms)) expressions.push_back(translate(term));
  return expressions;
}

// From `first` on, the attributes are these columns.
void place_as_attributes(std::vector<PlanColumn>& columns, const List* terms, size_t first) {
  for (const Term term : Each<Term>(terms)) place_column(columns, term.number(), {{Field::Kind::Attribute, first++}});
}

NodePtr read_child(PlanState* child, const List* terms) {
  Schema schema{{}, {{"row"}}, true};
  std::vector<RowColumn> columns;
  for (const Term term : Each<Term>(terms)) {
    const Type type = is_computable(term.type()) ? computing_type(term.type()) : afl_type_of(term.type());
    columns.push_back({"of a joined table", type, {term.type()}});
    schema.attributes.push_back({"column", type});
  }
  auto rows = std::make_shared<RowSet>();
  RowBatch batch(std::move(columns));
  const ContextSwitch for_query(child->state->es_query_cxt);
  const auto next_row = [child]() -> TupleTableSlot* {
    TupleTableSlot* slot = ExecProcNode(child);
    if (TupIsNull(slot)) return nullptr;
    slot_getallattrs(slot);
    return slot;
  };
  while (const TupleTableSlot* slot = server(next_row)) {
    if (batch.add(slot->tts_values, slot->tts_isnull)) rows->add(batch.take_columns(), 0);
  }
  rows->add(batch.take_columns(), 0);
  rows->close();
  return make_numbered(std::move(schema), std::move(rows));
}

bool has_distinct_labels(const Dimension& axis) {
  if (axis.labels.size == 0) return false;
  KeyTable distinct;
  distinct.insert({&axis.labels, 1});
  return distinct.size() == axis.labels.size;
}

// Whether equal values on the two axes pair each position with at most one.
bool can_align(const Dimension& ours, const Dimension& theirs) {
  if (!ours.is_labelled() || !theirs.is_labelled()) return ours.is_labelled() == theirs.is_labelled();
  const TypeId type = ours.label_type;
  return type == theirs.label_type && (!is_bytes(type) || type == TypeId::String) && has_distinct_labels(ours) &&
         has_distinct_labels(theirs);
}

// -0 equals 0, and is shown otherwise.
bool show_alike(const Dimension& ours, const Dimension& theirs) {
  if (!is_floating(ours.label_type)) return true;
  return ours.labels.size == theirs.labels.size && std::memcmp(ours.labels.data<char>(), theirs.labels.data<char>(),
                                                               ours.labels.size * width_of(ours.label_type)) == 0;
}

}  // namespace

Joining::Joining(const NodePtr& source, const ScanPlan& plan, const PlanExpressions& expressions)
    : expressions_(expressions), cells_(source), columns_(columns_from(source->schema(), 0)) {
  selection_.emplace(source, plan.conditions, translator());
  for (const Term column : Each<Term>(plan.columns_above)) columns_above_.push_back(column);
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
  std::string_view method = "by position";
  if (!join_by_position(plan, theirs, translate)) {
    const NodePtr computed =
        theirs.computed(translate_each(plan.own_keys, translate) + translate_each(plan.columns_above, translate));
    const Schema schema{computed->schema().attributes, {{"row"}}, true};
    const auto rows =
        collect_rows(*computed, attributes_of(schema, Request::everything(schema).attributes), TileReader::Order::Any);
    const bool is_small = rows->size() > 0 && KeyedRows::fit(*rows);
    if (rows->size() == 0) go_on_with(make_tiles(cells_->schema(), {}));
    is_small ? join_keyed_rows(plan, schema, *rows) : join_in_buckets(plan, *make_numbered(schema, rows));
    method = is_small ? "by lookup" : "by buckets";
  }
  for (const Term column : Each<Term>(plan.columns_above)) columns_above_.push_back(column);
  for (const ExpressionPtr& test : translate_each(plan.other_conditions, translator())) require(test);
  return method;
}

bool Joining::join_by_position(const JoinedRelation& plan, const Selection& theirs, const Translator& translate) {
  const Translator earlier = translator();
  const std::vector<Dimension> our_axes = cells_->schema().dimensions, &their_axes = translate.schema().dimensions;
  std::vector<JoinKey> keys;
  std::vector<int> other_keys;
  for (int key = 0; key < list_length(plan.own_keys); ++key) {
    const std::optional<size_t> ours = earlier.dimension_in(Term(list_nth(plan.earlier_keys, key)));
    const std::optional<size_t> own = translate.dimension_in(Term(list_nth(plan.own_keys, key)));
    const auto is_taken = [&](const JoinKey& known) {
      return known.left_dimension == ours || known.right_dimension == own;
    };
    if (ours && own && std::none_of(keys.begin(), keys.end(), is_taken) &&
        can_align(our_axes[*ours], their_axes[*own])) {
      keys.push_back({*own, *ours});
    } else {
      other_keys.push_back(key);
    }
  }
  if (keys.size() < their_axes.size()) return false;

  place_as_attributes(columns_, plan.columns_above, cells_->schema().attributes.size());
  NodePtr right = theirs.computed(translate_each(plan.columns_above, translate));
  for (const JoinKey& key : keys) {
    const Dimension& axis = our_axes[key.left_dimension];
    right = align_labels(std::move(right), key.right_dimension, axis, false);
    if (show_alike(axis, their_axes[key.right_dimension]))
      place_column(columns_, plan.first_column + key.right_dimension, {{Field::Kind::Dimension, key.left_dimension}});
  }
  go_on_with(make_join(selection_->cells(), std::move(right), std::move(keys)));
  for (const int key : other_keys) {
    const auto side = [&](const List* terms) { return translator()(Term(list_nth(terms, key))); };
    require(sql_compare(Comparison::Equal, side(plan.earlier_keys), side(plan.own_keys)));
  }
  return true;
}

// Unless keys repeat, the cells stay as they are, and each joined column is a function of their keys.
void Joining::join_keyed_rows(const JoinedRelation& plan, const Schema& schema, const RowSet& rows) {
  const Expressions keys = translate_each(plan.earlier_keys, translator());
  const KeyedRows keyed(rows.all(), keys.size());
  const bool remembers_results = keys.size() == 1 && !keyed.has_repeated_keys() && rows.size() <= most_remembered_keys;
  ExpressionPtr row;
  if (keyed.has_repeated_keys()) {
    go_on_with(keyed.each_match(selection_->cells(), keys));
    row = attribute_of(cells_->schema(), cells_->schema().attributes.size() - 1);
  } else {
    row = keyed.key_number(remembers_results ? Expressions{function_input(keys[0]->type)} : keys);
  }
  const auto of_cell = [&](const ExpressionPtr& of_row) {
    return remembers_results ? remembered(of_row, keys[0]) : of_row;
  };
  if (!keyed.has_repeated_keys()) require(of_cell(call_function("not", {call_function("is_null", {row})})));
  for (int column = 0; column < list_length(plan.columns_above); ++column) {
    const ExpressionPtr value = keyed.value(column, schema.attributes[keys.size() + column].type, row);
    place_column(columns_, Term(list_nth(plan.columns_above, column)).number(), {{}, of_cell(value)});
  }
}

// Both sides can spill, and so can the joined rows, which become the cells.
void Joining::join_in_buckets(const JoinedRelation& plan, Node& theirs) {
  const Translator translate = translator();
  const NodePtr cells = selection_->cells();
  const auto key_count = static_cast<ptrdiff_t>(list_length(plan.own_keys));
  const Expressions all = attributes_of(theirs.schema(), Request::everything(theirs.schema()).attributes);
  JoinSide left{*cells, translate_each(plan.earlier_keys, translate), {}};
  const JoinSide right{theirs, {all.begin(), all.begin() + key_count}, {all.begin() + key_count, all.end()}};
  for (const Term column : columns_above_) {
    place_column(columns_, column.number(), {{Field::Kind::Attribute, left.values.size()}});
    left.values.push_back(translate(column));
  }
  place_as_attributes(columns_, plan.columns_above, left.values.size());
  auto rows = std::make_shared<RowSet>();
  join_by_value(left, right, [&](Batch ours, const Batch& others, uint64_t sequence) {
    ours.erase(ours.begin(), ours.begin() + key_count);
    ours.insert(ours.end(), others.begin() + key_count, others.end());
    rows->add(std::move(ours), sequence);
  });
  rows->close();
  Schema schema{{}, {{"row"}}, true};
  for (const ExpressionPtr& value : left.values + right.values) schema.attributes.push_back({"column", value->type});
  go_on_with(make_numbered(std::move(schema), std::move(rows)));
}

void Joining::go_on_with(NodePtr cells) {
  cells_ = std::move(cells);
  selection_.emplace(cells_, NIL, translator());
}

void Joining::require(const ExpressionPtr& test) { selection_ = selection_->where(with_tables_extended(test)); }

}  // namespace scidb::pg
