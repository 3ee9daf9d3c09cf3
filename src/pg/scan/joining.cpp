#include <algorithm>
#include <cstring>

#include "array/coded.h"
#include "engine/collect/by_value.h"
#include "engine/collect/key_table.h"
#include "engine/collect/keyed_rows.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/joining.h"
#include "pg/scan/kernels.h"
#include "pg/scan/scaled_decimals.h"
#include "pg/scan/value_ranges.h"

extern "C" {
#include <executor/executor.h>
}

namespace scidb::pg {
namespace {

// More keys than this would mostly miss a table of remembered results.
constexpr int64_t most_remembered_keys = 1 << 16;
// Each takes a table of its own.
constexpr int most_remembered_columns = 16;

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

// Makes the expressions for what each cell reads in its row of a small side.
struct RowReader {
  // Where the key is a short axis, each position's row is found now.
  void tabulate(const Schema& schema, std::optional<size_t> dimension) {
    if (!dimension) return;
    const Dimension& axis = schema.dimensions[*dimension];
    Box line(schema.rank(), Range{0, 0});
    line[*dimension] = axis.usable_range();
    if (line[*dimension].empty() || volume(line) > most_remembered_keys) return;
    row = table_lookup({*dimension, line[*dimension].low, Evaluator(row).evaluate(Tile::dense(line))});
    is_tabulated = true;
  }

  ExpressionPtr read(FunctionRef<ExpressionPtr(ExpressionPtr)> of_row) const {
    return key && !is_tabulated ? remembered(of_row(row_of_input), key) : of_row(row);
  }

  ExpressionPtr column(const Column& values, const Type& type) const {
    const auto of_row = [&](ExpressionPtr place) { return value_at_row(values, type, std::move(place)); };
    const std::optional<CodedColumn> decimals = type.id == TypeId::Numeric ? scale_decimals(values) : std::nullopt;
    // Whatever is made of text alone, such as a group's number, then goes into the same table.
    if (!decimals) return key && is_bytes(type.id) ? remembered(of_row(row_of_input), key) : read(of_row);
    // Not into a table, which would hold text.
    const auto part = [&](const Column& numbers) {
      return numbers ? value_at_row(numbers, numbers.type, row) : nullptr;
    };
    return decimal_text({part(decimals->values), decimals->scale, part(decimals->shown_scales)});
  }

  ExpressionPtr row;
  ExpressionPtr key = {}, row_of_input = {};  // if results are remembered for each key
  bool is_tabulated = false;
};

// A key that is a plain dimension, or that plus or minus a constant, or else a labelled one.
struct AxisKey {
  static std::optional<AxisKey> of(Term key, const Translator& translate) {
    constexpr int64_t farthest = INT32_MAX;
    if (const std::optional<size_t> bare = translate.dimension_in(key)) return AxisKey{*bare};
    const int sign = sign_of_step(key);
    const std::optional<size_t> dimension = sign == 0 ? std::nullopt : translate.dimension_in(key[0]);
    if (!dimension || translate.schema().dimensions[*dimension].is_labelled()) return std::nullopt;
    const ExpressionPtr step = translate(key[1]);
    if (step->kind != Expression::Kind::Constant || step->constant.is_null()) return std::nullopt;
    const auto distance = step->constant.as<int64_t>();
    return distance < -farthest || distance > farthest ? std::nullopt
                                                       : std::optional(AxisKey{*dimension, sign * distance});
  }

  size_t dimension;
  int64_t shift = 0;
};

// Each position shows the cells that lay so much further on.
NodePtr shifted(NodePtr cells, size_t dimension, int64_t distance) {
  std::vector<Dimension> dimensions = cells->schema().dimensions;
  Range& range = dimensions[dimension].range;
  range = intersect({range.low - distance, range.high - distance}, Range());
  std::vector<AxisMap> maps;
  while (maps.size() < dimensions.size()) maps.push_back(AxisMap::identity(maps.size()));
  maps[dimension].start = distance;
  return make_remap(std::move(cells), std::move(dimensions), std::move(maps));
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
  // The conditions could not travel together with a join's.
  if (selection_->is_spread() && plan.conditions) go_on_with(selection_->cells());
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
    const bool is_small =
        rows->size() > 0 && KeyedRows::fit(static_cast<double>(rows->size()), static_cast<double>(rows->bytes()));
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
  std::vector<int64_t> shifts(their_axes.size());
  std::vector<int> other_keys;
  for (int key = 0; key < list_length(plan.own_keys); ++key) {
    const auto ours = AxisKey::of(Term(list_nth(plan.earlier_keys, key)), earlier);
    const auto own = AxisKey::of(Term(list_nth(plan.own_keys, key)), translate);
    const auto is_taken = [&](const JoinKey& known) {
      return known.left_dimension == ours->dimension || known.right_dimension == own->dimension;
    };
    if (ours && own && std::none_of(keys.begin(), keys.end(), is_taken) &&
        can_align(our_axes[ours->dimension], their_axes[own->dimension])) {
      keys.push_back({own->dimension, ours->dimension});
      shifts[own->dimension] = ours->shift - own->shift;
    } else {
      other_keys.push_back(key);
    }
  }
  if (keys.size() < their_axes.size()) return false;

  place_as_attributes(columns_, plan.columns_above, cells_->schema().attributes.size());
  NodePtr right = theirs.computed(translate_each(plan.columns_above, translate));
  for (const JoinKey& key : keys) {
    const Dimension& axis = our_axes[key.left_dimension];
    const int64_t shift = shifts[key.right_dimension];
    right = shift == 0 ? align_labels(std::move(right), key.right_dimension, axis, false)
                       : shifted(std::move(right), key.right_dimension, shift);
    if (shift == 0 && show_alike(axis, their_axes[key.right_dimension]))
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
  RowReader reader{keyed.key_number(keys)};
  if (keyed.has_repeated_keys()) {
    go_on_with(keyed.each_match(selection_->cells(), keys));
    reader.row = attribute_of(cells_->schema(), cells_->schema().attributes.size() - 1);
  } else {
    if (keys.size() == 1 && rows.size() <= most_remembered_keys &&
        list_length(plan.columns_above) <= most_remembered_columns) {
      reader.key = keys[0];
      reader.row_of_input = keyed.key_number({function_input(keys[0]->type)});
      reader.tabulate(cells_->schema(), translator().dimension_in(Term(linitial(plan.earlier_keys))));
    }
    require(reader.read(
        [](ExpressionPtr row) { return call_function("not", {call_function("is_null", {std::move(row)})}); }));
  }
  for (int column = 0; column < list_length(plan.columns_above); ++column) {
    place_column(columns_, Term(list_nth(plan.columns_above, column)).number(),
                 {{}, reader.column(keyed.values(column), schema.attributes[keys.size() + column].type)});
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
