#include <algorithm>

#include "cluster/shipment.h"
#include "pg/relations.h"
#include "pg/unnamed_types.h"
#include "uaf/layer_writer.h"
#include "uaf/lexer.h"
#include "uaf/statement.h"
#include "uaf/values.h"

#include "pg/calls.h"
#include "pg/scan/lowering.h"
#include "pg/scan/restriction.h"
#include "pg/store/array_relation.h"
#include "pg/store/store.h"
#include "pg/uaf/result_tables.h"
#include "pg/uaf/tables.h"

#include "pg/compat.h"

extern "C" {
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <optimizer/optimizer.h>
#include <parser/parser.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

using Node = ::Node;
using uaf::Pick;
using uaf::sql_name;

// A domain reads as its base type.
struct SqlColumn {
  uaf::Field field;
  std::string cast;  // what follows its name in a query
};

SqlColumn column_of(std::string name, SqlType type) {
  const SqlType base = base_type_of(type);
  return {{std::move(name), afl_type_of(base.oid, base.typmod)},
          base.oid == type.oid ? "" : "::" + sql_type_name(base)};
}

std::vector<SqlColumn> columns_of(const Schema& schema) {
  std::vector<SqlColumn> columns;
  for (const RowColumn& column : row_columns(schema)) columns.push_back(column_of(column.name, column.sql_type));
  return columns;
}

// Server calls. A position in text that the user did not send as SQL is shown in that text.
void show_in_own_text(void* text) {
  const int position = geterrposition();
  if (position == 0) return;
  errposition(0);
  internalerrposition(position);
  internalerrquery(static_cast<const char*>(text));
}

bool list_columns(Node* node, List** references) {
  if (!node || IsA(node, SelectStmt)) return false;
  if (IsA(node, ColumnRef)) *references = lappend(*references, node);
  return raw_expression_tree_walker(node, tree_callback(list_columns), references);
}

// Null if the text is anything but SELECT WHERE and one expression.
Node* parse_condition(const char* text) {
  ErrorContextCallback context{error_context_stack, show_in_own_text, const_cast<char*>(text)};
  error_context_stack = &context;
  const List* statements = raw_parser(text, RAW_PARSE_DEFAULT);
  error_context_stack = context.previous;
  if (list_length(statements) != 1) return nullptr;
  const auto* found = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
  SelectStmt* bare = makeNode(SelectStmt);
  bare->whereClause = found->whereClause;
  bare->limitOption = found->limitOption;
  return equal(bare, found) ? found->whereClause : nullptr;
}

// The WHERE clause for a condition, in which the table's columns may be written in any letter case.
std::string where_clause(const std::string& condition, std::span<const uaf::Field> columns) {
  constexpr std::string_view select = "SELECT";
  std::string text = fmt::format("{} WHERE {}", select, condition);
  Node* parsed = server([&] { return parse_condition(text.c_str()); });
  if (!parsed) throw error(sqlstate::syntax_error, "WHERE must be followed by one condition, and nothing more");
  List* references = NIL;
  server([&] { list_columns(parsed, &references); });
  std::vector<std::pair<size_t, size_t>> names;  // where each reference starts, and its count of parts
  for (const ColumnRef* reference : Each<const ColumnRef*>(references))
    names.emplace_back(reference->location, list_length(reference->fields));
  std::sort(names.begin(), names.end());

  std::string clause;
  size_t copied = select.size();
  const std::vector<uaf::Token> tokens = uaf::scan_statement(text, 0);
  for (const auto& name : names) {
    const auto is_before = [&](const uaf::Token& token) { return token.position < name.first; };
    const size_t last =
        std::partition_point(tokens.begin(), tokens.end(), is_before) - tokens.begin() + 2 * (name.second - 1);
    if (last >= tokens.size() || !tokens[last].is_name() || tokens[last].position < copied) continue;
    const std::optional<size_t> column = uaf::find_name(columns, {tokens[last].content()});
    if (!column) continue;
    clause += text.substr(copied, tokens[last].position - copied) + sql_name(columns[*column].name);
    copied = tokens[last].end();
  }
  return clause + text.substr(copied);
}

// Rows that a query gives.
class SqlTable : public uaf::Table {
 public:
  explicit SqlTable(std::span<const Argument> parameters) : parameters_(parameters) {}

  std::shared_ptr<const uaf::Art> art() const override { return nullptr; }

  std::vector<uaf::Field> columns(size_t layer) const override {
    std::vector<uaf::Field> fields;
    for (SqlColumn& column : sql_columns(layer)) fields.push_back(std::move(column.field));
    return fields;
  }

  uaf::Selection select(size_t layer, std::span<const Pick> picks, const std::string& condition) const override {
    return rows_of(query(layer, picks, condition));
  }

 protected:
  virtual std::vector<SqlColumn> sql_columns(size_t layer) const = 0;
  virtual std::string from_item(size_t layer) const = 0;

  std::string query(size_t layer, std::span<const Pick> picks, const std::string& condition) const {
    const std::vector<SqlColumn> known = sql_columns(layer);
    std::string list;
    for (const Pick& pick : picks) list += (list.empty() ? "" : ", ") + expression(known[pick.column], pick);
    return fmt::format("SELECT {} FROM {}{}", list, from_item(layer),
                       condition.empty() ? "" : where_clause(condition, columns(layer)));
  }

  uaf::Selection rows_of(std::string query) const {
    uaf::Selection selection{make_query_source(std::move(query), parameters_), {}};
    for (size_t place = 1; place <= selection.node->schema().attributes.size(); ++place)
      selection.places.push_back(place);
    selection.stream = [node = selection.node](FunctionRef<void(Batch)> sink) { stream_query(*node, sink); };
    return selection;
  }

  std::span<const Argument> parameters_;

 private:
  static std::string expression(const SqlColumn& column, const Pick& pick) {
    std::string text = sql_name(column.field.name) + column.cast;
    if (pick.path.empty()) return text;
    const Type& type = column.field.type;
    if (type.id != TypeId::String && !type.sql_name.ends_with("json") && !type.sql_name.ends_with("jsonb")) {
      throw error(sqlstate::type_mismatch, "\"{}\" has type {}, and only JSON has members", column.field.name,
                  type_name(type));
    }
    text += "::pg_catalog.jsonb";
    for (const std::string& key : pick.path) text += ", " + uaf::sql_literal(key);
    return fmt::format("pg_catalog.jsonb_extract_path_text({})::{}", text, sql_type_name(sql_type_of(pick.type)));
  }
};

class DerivedTable final : public SqlTable {
 public:
  DerivedTable(std::string query, std::string alias, std::span<const Argument> parameters)
      : SqlTable(parameters), query_(std::move(query)), alias_(std::move(alias)) {
    const NodePtr rows = make_query_source(query_, parameters);
    for (const Attribute& attribute : rows->schema().attributes)
      columns_.push_back(column_of(attribute.name, sql_type_of(attribute.type)));
  }

  // The query itself may repeat a name, which one around it could not use.
  uaf::Selection select(size_t layer, std::span<const Pick> picks, const std::string& condition) const override {
    bool is_whole = condition.empty() && picks.size() == columns_.size();
    for (size_t place = 0; is_whole && place < picks.size(); ++place) {
      is_whole = picks[place].column == place && picks[place].path.empty() && columns_[place].cast.empty();
    }
    return is_whole ? rows_of(query_) : SqlTable::select(layer, picks, condition);
  }

 private:
  std::vector<SqlColumn> sql_columns(size_t /*layer*/) const override { return columns_; }
  std::string from_item(size_t /*layer*/) const override { return fmt::format("({}) AS {}", query_, sql_name(alias_)); }

  std::string query_, alias_;
  std::vector<SqlColumn> columns_;
};

// The cells of an array that pass a query's conditions, and what computing those needs.
class Restriction {
 public:
  // Null unless the engine can test every condition.
  static NodePtr of(Oid array, const NodePtr& cells, const Query* query) {
    const auto restriction = std::make_shared<Restriction>();
    const ContextSwitch kept(restriction->memory_.get());
    if (query->hasSubLinks || !server([&] { return restriction->lower(array, cells->schema(), query); }))
      return nullptr;
    restriction->expressions_.emplace(&restriction->owner_, restriction->plan_, restriction->kept_);
    restriction->translate_.emplace(cells->schema(), *restriction->expressions_);
    restriction->node_ = Selection(cells, restriction->plan_.conditions, *restriction->translate_).cells();
    restriction->cells_ = cells;
    return {restriction, restriction->node_.get()};
  }

 private:
  // A server call.
  bool lower(Oid array, const Schema& schema, const Query* query) {
    constexpr int most_conditions = 100;
    Bitmapset* labelled = nullptr;
    for (size_t place = 0; place < shown_dimensions(schema); ++place) {
      if (schema.dimensions[place].is_labelled()) labelled = bms_add_member(labelled, static_cast<int>(place));
    }
    const auto dimensions = static_cast<int>(shown_dimensions(schema));
    Lowering lowering;
    lowering.add_relation(1, dimensions + static_cast<int>(schema.attributes.size()), dimensions, labelled, true);
    const List* clauses =
        make_ands_implicit(expression_planner(static_cast<Expr*>(copyObjectImpl(query->jointree->quals))));
    if (list_length(clauses) > most_conditions) return false;
    for (Expr* clause : Each<Expr*>(clauses)) {
      const Term term = lowering.expression(clause);
      if (!term) return false;
      plan_.conditions = lappend(plan_.conditions, term.list());
    }
    plan_.relation = array;
    kept_ = lowering.kept();
    owner_.state = CreateExecutorState();
    return true;
  }

  ScratchContext memory_;
  PlanState owner_{};
  ScanPlan plan_;
  List* kept_ = NIL;
  std::optional<PlanExpressions> expressions_;
  std::optional<Translator> translate_;
  NodePtr cells_, node_;
};

class RelationTable final : public SqlTable {
 public:
  RelationTable(Oid relation, afl::Purpose purpose, std::span<const Argument> parameters)
      : SqlTable(parameters), relation_(relation), purpose_(purpose) {
    for (const RowColumn& column : pg::columns_of(descriptor_of(relation)))
      columns_.push_back(column_of(column.name, column.sql_type));
    art_ = load_art(relation);
  }

  std::shared_ptr<const uaf::Art> art() const override { return art_; }

  uaf::Selection select(size_t layer, std::span<const Pick> picks, const std::string& condition) const override {
    const std::vector<SqlColumn> known = sql_columns(layer);
    const auto is_plain = [&](const Pick& pick) { return pick.path.empty() && known[pick.column].cast.empty(); };
    NodePtr node =
        is_array(relation_) && std::all_of(picks.begin(), picks.end(), is_plain) ? cells(layer, condition) : nullptr;
    if (!node) return SqlTable::select(layer, picks, condition);
    uaf::Selection selection{std::move(node), {}};
    for (const Pick& pick : picks) selection.places.push_back(pick.column + selection.node->schema().dataframe);
    if (layer == 0 && cluster::streams_from_servers(*selection.node)) {
      const std::shared_ptr<NamedArray> array = open_array(relation_);
      if (const Segmentation* segments = array->segmentation(); segments && segments->is_intact)
        selection.whole_in_segments = segments->whole;
    }
    return selection;
  }

 private:
  // Null if only a query can test the condition.
  NodePtr cells(size_t layer, const std::string& condition) const {
    const bool runs = purpose_ == afl::Purpose::Execute;
    if (layer > 0) return condition.empty() ? scan_layer(relation_, static_cast<int64_t>(layer)) : nullptr;
    if (!condition.empty() && !runs) return nullptr;
    NodePtr node = open_stored_array(relation_, nullptr, Rights::OfCurrentUser)->scan(std::nullopt, runs);
    if (condition.empty()) return node;
    with_analysed_query(query(layer, {}, condition), parameters_,
                        [&](Query* analysed) { node = Restriction::of(relation_, node, analysed); });
    return node;
  }

  std::vector<SqlColumn> sql_columns(size_t layer) const override {
    return layer == 0 ? columns_ : columns_of(uaf::layer_schema(*art_, art_->layers[layer]));
  }

  std::string from_item(size_t layer) const override {
    if (layer == 0) return qualified_name(relation_);
    return fmt::format("(SELECT * FROM scidb.art_layer({}, {}) AS {}) AS {}", relation_, layer,
                       column_list(uaf::layer_schema(*art_, art_->layers[layer])), sql_name(relation_name(relation_)));
  }

  Oid relation_;
  afl::Purpose purpose_;
  std::vector<SqlColumn> columns_;
  std::shared_ptr<const uaf::Art> art_;
};

}  // namespace

std::shared_ptr<uaf::Table> open_relation(Oid relation, afl::Purpose purpose, std::span<const Argument> parameters) {
  return std::make_shared<RelationTable>(relation, purpose, parameters);
}

std::shared_ptr<uaf::Table> open_query(std::string query, std::string alias, std::span<const Argument> parameters) {
  return std::make_shared<DerivedTable>(std::move(query), std::move(alias), parameters);
}

}  // namespace scidb::pg
