// Named, typed columns from a bare SELECT * FROM afl('...'). uaf does the same through uaf_query, and shares
// afl_result.
//
// A function that returns SETOF record needs a column list, and no hook runs before parse analysis. But the parser
// calls a literal's input function just before it asks for the columns of the function that takes it. So:
//  1. afl takes an afl_query and returns afl_result, a composite type without columns.
//  2. The input function of afl_query describes the statement, and lends its columns to afl_result in the type cache.
//  3. The hook after parse analysis ends the loan, and rewrites the call as afl_rows_bound(...) AS t(columns).
// Only plain SQL is ever stored or planned, and as the type stays empty a stray value of it is harmless.
#include <algorithm>
#include <functional>
#include <vector>

#include "pg/afl_calls.h"
#include "pg/calls.h"
#include "pg/datums.h"
#include "pg/declared_types.h"
#include "pg/lists.h"
#include "pg/snapshots.h"
#include "pg/symbols.h"
#include "pg/typed_columns.h"
#include "pg/uaf/calls.h"

#include "pg/compat.h"

extern "C" {
#include <access/xact.h>
#include <catalog/namespace.h>
#include <catalog/objectaccess.h>
#include <catalog/pg_collation.h>
#include <catalog/pg_policy.h>
#include <catalog/pg_rewrite.h>
#include <nodes/makefuncs.h>
#include <optimizer/planner.h>
#include <parser/analyze.h>
#include <tcop/utility.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

using Node = ::Node;

// The columns that afl_result has for now. We hold a reference of our own, since an invalidation drops the cache's.
class Loan {
 public:
  void begin(Oid type, const std::vector<RowColumn>& columns) {
    end();
    TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_TUPDESC);
    // After the type cache's own callback, which the lookup has registered by now.
    if (!std::exchange(watching_, true)) CacheRegisterRelcacheCallback(renew_after_invalidation, PointerGetDatum(this));
    MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);
    columns_ = make_descriptor(columns);
    MemoryContextSwitchTo(caller);
    columns_->tdtypeid = type;
    columns_->tdrefcount = 1;
    entry_ = entry;
    renew();
  }

  // Reads no catalog, so it can run during an abort. The cache loads the true columns again when it needs them.
  void end() {
    if (!entry_) return;
    if (entry_->tupDesc == columns_) release(entry_->tupDesc);
    release(columns_);
    entry_ = nullptr;
  }

 private:
  static void release(TupleDesc& descriptor) {
    if (descriptor && --descriptor->tdrefcount == 0) FreeTupleDesc(descriptor);
    descriptor = nullptr;
  }

  static void renew_after_invalidation(Datum loan, Oid /*relation*/) {
    reinterpret_cast<Loan*>(DatumGetPointer(loan))->renew();
  }

  void renew() {
    if (!entry_ || entry_->tupDesc == columns_) return;
    release(entry_->tupDesc);
    entry_->tupDesc = columns_;
    ++columns_->tdrefcount;
  }

  bool watching_ = false;
  TypeCacheEntry* entry_ = nullptr;
  TupleDesc columns_ = nullptr;
};

struct Language {
  const char* name;
  const char* bound_function;
  DescribedLiteral (*describe)(std::string_view statement);
};

// A literal query that the parser has met, and that the hook of the same parse must rewrite.
struct Literal {
  Language language;
  const ParseState* parse;  // the outermost
  int nest_level;
  bool in_from;
  Oid query_type, result_type;
  std::string statement;
  Description description;
  std::vector<RowColumn> columns;
  std::vector<std::string> settings;
  std::vector<std::pair<std::string, Oid>> relations;
  std::string rows_form;
  bool seen = false;
};

Loan loan;
std::vector<Literal> pending;
std::vector<Literal> last_rewritten;

post_parse_analyze_hook_type next_parse_hook;
planner_hook_type next_planner;
ProcessUtility_hook_type next_utility;
object_access_hook_type next_access_hook;

// The parser's note of where the literal is that it is converting, or null if someone else calls.
ParseCallbackState* literal_being_parsed() {
  ErrorContextCallback* innermost = error_context_stack;
  ParseCallbackState probe;
  setup_parser_errposition_callback(&probe, nullptr, -1);
  cancel_parser_errposition_callback(&probe);
  if (!innermost || innermost->callback != probe.errcallback.callback) return nullptr;
  return static_cast<ParseCallbackState*>(innermost->arg);
}

// Where a byte of the literal lies in the SQL text. Escapes are not followed: they give the literal's start.
int source_offset(const ParseCallbackState& place, std::string_view literal, size_t offset) {
  if (!place.pstate->p_sourcetext || place.location < 0 || offset > literal.size()) return place.location;
  const std::string_view source = place.pstate->p_sourcetext + place.location;
  if (source.starts_with('$')) return place.location + static_cast<int>(source.find('$', 1) + 1 + offset);
  if (!source.starts_with('\'')) return place.location;
  const size_t quotes = std::count(literal.begin(), literal.begin() + offset, '\'');
  return place.location + static_cast<int>(std::min(1 + offset + quotes, source.size()));
}

const ParseState* outermost(const ParseState* parse) {
  while (parse->parentParseState) parse = parse->parentParseState;
  return parse;
}

void note_literal(const Language& language, std::string_view text, const ParseState* parse, Oid input_function) {
  const bool in_from = parse->p_expr_kind == EXPR_KIND_FROM_FUNCTION;
  if (in_from) loan.end();
  const DescribedLiteral described = language.describe(text);
  const NodePtr& node = described.bound.node;
  if (!node) return;

  const Oid query_type = server([&] { return get_func_rettype(input_function); });
  const Oid result_type = server([&] {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("afl_result"),
                           ObjectIdGetDatum(get_func_namespace(input_function)));
  });
  Literal literal{language,
                  outermost(parse),
                  GetCurrentTransactionNestLevel(),
                  in_from,
                  query_type,
                  result_type,
                  std::string(text),
                  {node->schema(), node->estimated_cells()},
                  declared_columns(node->schema()),
                  described.settings,
                  described.relations,
                  rows_form(language.name, text, node->schema())};
  pending.push_back(std::move(literal));
  if (in_from) server([&] { loan.begin(result_type, pending.back().columns); });
}

// The rest works on the parser's trees as the server's own code does: it raises errors with ereport, and so holds
// nothing that has a destructor.

[[noreturn]] void refuse(const char* what, const Literal& literal) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("%s() cannot give its columns %s", literal.language.name, what),
          errhint("Write %s.", literal.rows_form.c_str()));
  pg_unreachable();
}

struct Rewrite {
  std::span<Literal> literals;
  Oid result_type, result_array_type;
};

Literal* literal_of(const Node* node, const Rewrite& rewrite) {
  if (!IsA(node, Const)) return nullptr;
  const auto* constant = reinterpret_cast<const Const*>(node);
  if (constant->constisnull) return nullptr;
  Literal* found = nullptr;
  for (Literal& literal : rewrite.literals) {
    if (literal.query_type != constant->consttype || literal.statement != TextDatumGetCString(constant->constvalue))
      continue;
    literal.seen = true;
    found = &literal;
  }
  return found;
}

bool is_bare_call(const Node* node, const Rewrite& rewrite) {
  if (!IsA(node, FuncExpr)) return false;
  const auto* call = reinterpret_cast<const FuncExpr*>(node);
  if (call->funcresulttype != rewrite.result_type) return false;
  const std::string_view symbol = c_symbol_of(call->funcid);
  return symbol == "scidb_afl" || symbol == "scidb_uaf";
}

Const* text_constant(const char* text) {
  return makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(text), false, false);
}

Oid bound_function(const Literal& literal) {
  Oid parameters[] = {TEXTOID, TEXTOID, TEXTOID};
  int count = 1 + static_cast<int>(literal.settings.size());
  if (!literal.relations.empty()) parameters[count++] = ANYOID;
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(literal.language.bound_function),
                         PointerGetDatum(buildoidvector(parameters, count)),
                         ObjectIdGetDatum(get_namespace_oid("scidb", false)));
}

// Each array becomes a regclass constant, on which views and plans depend.
List* bound_arguments(const Literal& literal) {
  List* arguments = lappend(NIL, text_constant(literal.statement.c_str()));
  for (const std::string& setting : literal.settings) arguments = lappend(arguments, text_constant(setting.c_str()));
  for (const auto& [name, relation] : literal.relations) {
    arguments = lappend(arguments, text_constant(name.c_str()));
    arguments = lappend(arguments,
                        makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(relation), false, true));
  }
  return arguments;
}

// Gives the literal if the call has one.
const Literal* rewrite_call(FuncExpr* call, const Rewrite& rewrite) {
  const Literal* literal = literal_of(static_cast<Node*>(linitial(call->args)), rewrite);
  if (!literal) return nullptr;
  if (!may_execute(call->funcid, GetUserId()))
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, literal->language.name);
  call->funcid = bound_function(*literal);
  call->funcresulttype = RECORDOID;
  call->inputcollid = DEFAULT_COLLATION_OID;
  call->args = bound_arguments(*literal);
  return literal;
}

void add_column_list(RangeTblFunction* function, const Literal& literal, const List* names, int first_name) {
  if (function->funccolcount != static_cast<int>(literal.columns.size())) refuse("here", literal);
  for (const RowColumn& column : literal.columns) {
    function->funccolnames = lappend(function->funccolnames, copyObjectImpl(list_nth(names, first_name++)));
    function->funccoltypes = lappend_oid(function->funccoltypes, column.sql_type.oid);
    function->funccoltypmods = lappend_int(function->funccoltypmods, column.sql_type.typmod);
    function->funccolcollations = lappend_oid(function->funccolcollations, column.sql_type.collation);
  }
}

void rewrite_functions(RangeTblEntry* entry, const Rewrite& rewrite) {
  int first_name = 0;
  int calls = 0;
  for (const RangeTblFunction* function : Each<RangeTblFunction*>(entry->functions))
    calls += is_bare_call(function->funcexpr, rewrite);
  if (calls > 1) refuse("twice in one ROWS FROM", rewrite.literals.front());
  for (RangeTblFunction* function : Each<RangeTblFunction*>(entry->functions)) {
    if (is_bare_call(function->funcexpr, rewrite)) {
      if (const Literal* literal = rewrite_call(reinterpret_cast<FuncExpr*>(function->funcexpr), rewrite)) {
        add_column_list(function, *literal, entry->eref->colnames, first_name);
      } else if (function->funccolcount != 0) {
        refuse("beside a call that has no literal", rewrite.literals.front());
      }
    }
    first_name += function->funccolcount;
  }
}

void retype(Oid& type, const Rewrite& rewrite) {
  if (type == rewrite.result_type) type = RECORDOID;
}

void retype(List* types, const Rewrite& rewrite) {
  for (int place = 0; place < list_length(types); ++place) retype(list_nth_cell(types, place)->oid_value, rewrite);
}

// Whole rows become records. The parser chose the types of what is computed from them, so that is refused.
void retype_rows(Node* node, const Rewrite& rewrite) {
  const auto check = [&](Oid type) {
    if (type != rewrite.result_type && type != rewrite.result_array_type) return;
    refuse("through a row that is passed on whole", rewrite.literals.front());
  };
  switch (nodeTag(node)) {
    case T_Var: return retype(reinterpret_cast<Var*>(node)->vartype, rewrite);
    case T_CommonTableExpr: return retype(reinterpret_cast<CommonTableExpr*>(node)->ctecoltypes, rewrite);
    case T_SetOperationStmt: return retype(reinterpret_cast<SetOperationStmt*>(node)->colTypes, rewrite);
    case T_RangeTblEntry: return retype(reinterpret_cast<RangeTblEntry*>(node)->coltypes, rewrite);
    case T_FieldSelect: return check(exprType(reinterpret_cast<Node*>(reinterpret_cast<FieldSelect*>(node)->arg)));
    case T_Aggref: retype(reinterpret_cast<Aggref*>(node)->aggargtypes, rewrite); return check(exprType(node));
    case T_SubLink:
      if (reinterpret_cast<SubLink*>(node)->subLinkType == ARRAY_SUBLINK) check(exprType(node));
      return;
    case T_ArrayExpr:
    case T_CaseExpr:
    case T_CoalesceExpr:
    case T_CoerceViaIO:
    case T_Const:
    case T_FuncExpr:
    case T_MinMaxExpr:
    case T_NullIfExpr:
    case T_OpExpr:
    case T_Param:
    case T_RowExpr:
    case T_WindowFunc: return check(exprType(node));
    default: return;
  }
}

bool rewrite_tree(Node* node, Rewrite* rewrite);

// These keep a query that was analysed in the same parse.
void rewrite_utility(Node* statement, Rewrite* rewrite) {
  if (IsA(statement, ExplainStmt)) rewrite_tree(reinterpret_cast<ExplainStmt*>(statement)->query, rewrite);
  if (IsA(statement, DeclareCursorStmt)) rewrite_tree(reinterpret_cast<DeclareCursorStmt*>(statement)->query, rewrite);
  if (IsA(statement, CreateTableAsStmt)) {
    const auto* create = reinterpret_cast<CreateTableAsStmt*>(statement);
    rewrite_tree(create->query, rewrite);
    rewrite_tree(reinterpret_cast<Node*>(create->into->viewQuery), rewrite);
  }
}

bool rewrite_tree(Node* node, Rewrite* rewrite) {
  if (!node) return false;
  if (IsA(node, Query)) {
    auto* query = reinterpret_cast<Query*>(node);
    if (query->utilityStmt) rewrite_utility(query->utilityStmt, rewrite);
    return query_tree_walker(query, tree_callback(rewrite_tree), rewrite, QTW_EXAMINE_RTES_BEFORE);
  }
  if (is_bare_call(node, *rewrite)) {
    auto* call = reinterpret_cast<FuncExpr*>(node);
    rewrite_call(call, *rewrite);
    call->funcresulttype = RECORDOID;
  }
  literal_of(node, *rewrite);
  retype_rows(node, *rewrite);
  if (!IsA(node, RangeTblEntry)) return expression_tree_walker(node, tree_callback(rewrite_tree), rewrite);
  rewrite_functions(reinterpret_cast<RangeTblEntry*>(node), *rewrite);
  return false;
}

void rewrite_query(Query* query, std::span<Literal> literals) {
  const Oid result_type = literals.front().result_type;
  Rewrite rewrite{literals, result_type, get_array_type(result_type)};
  rewrite_tree(reinterpret_cast<Node*>(query), &rewrite);
  for (const Literal& literal : literals) {
    // (afl('...')).* has expanded to no columns at all.
    if (!literal.seen) refuse("outside FROM", literal);
  }
}

void after_parse(ParseState* parse, Query* query, JumbleState* jumble) {
  const auto is_ours = [&](const Literal& literal) { return literal.parse == parse; };
  if (std::any_of(pending.begin(), pending.end(), is_ours)) {
    loan.end();
    entry_point([&] {
      const auto first = std::stable_partition(pending.begin(), pending.end(), std::not_fn(is_ours));
      std::vector<Literal> literals(std::make_move_iterator(first), std::make_move_iterator(pending.end()));
      pending.erase(first, pending.end());
      server([&] { rewrite_query(query, literals); });
      last_rewritten = std::move(literals);
    });
  }
  if (next_parse_hook) next_parse_hook(parse, query, jumble);
}

// Rules, policies and the bodies of BEGIN ATOMIC are analysed without the hook, and would store the bare call.
void before_storing(ObjectAccessType access, Oid catalog, Oid object, int part, void* argument) {
  const bool stores = access == OAT_POST_CREATE || access == OAT_POST_ALTER;
  if (stores && (catalog == RewriteRelationId || catalog == PolicyRelationId || catalog == ProcedureRelationId)) {
    if (!pending.empty()) refuse("in a rule, a policy or a BEGIN ATOMIC body", pending.back());
  }
  if (next_access_hook) next_access_hook(access, catalog, object, part, argument);
}

PlannedStmt* before_planning(Query* query, const char* text, int options, ParamListInfo parameters) {
  loan.end();
  return (next_planner ? next_planner : standard_planner)(query, text, options, parameters);
}

void before_utility(PlannedStmt* statement, const char* text, bool read_only_tree, ProcessUtilityContext context,
                    ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                    QueryCompletion* completion) {
  loan.end();
  (next_utility ? next_utility : standard_ProcessUtility)(statement, text, read_only_tree, context, parameters,
                                                          environment, destination, completion);
}

void forget_from(int nest_level) {
  loan.end();
  while (!pending.empty() && pending.back().nest_level >= nest_level) pending.pop_back();
  last_rewritten.clear();
}

void after_subtransaction(SubXactEvent event, SubTransactionId /*own*/, SubTransactionId /*parent*/, void* /*unused*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) forget_from(GetCurrentTransactionNestLevel());
}

Datum read_query(const Language& language, FunctionCallInfo fcinfo) {
  const std::string_view text = PG_GETARG_CSTRING(0);
  if (ParseCallbackState* place = literal_being_parsed()) {
    try {
      with_planning_snapshot([&] { note_literal(language, text, place->pstate, fcinfo->flinfo->fn_oid); });
    } catch (const Error& failure) {
      if (failure.position && failure.statement == text)
        place->location = source_offset(*place, text, *failure.position);
      throw;
    }
  }
  return make_varlena(text);
}

}  // namespace

void install_typed_columns() {
  next_parse_hook = std::exchange(post_parse_analyze_hook, after_parse);
  next_planner = std::exchange(planner_hook, before_planning);
  next_utility = std::exchange(ProcessUtility_hook, before_utility);
  next_access_hook = std::exchange(object_access_hook, before_storing);
  server([] {
    RegisterXactCallback([](XactEvent /*event*/, void* /*unused*/) { forget_from(0); }, nullptr);
    RegisterSubXactCallback(after_subtransaction, nullptr);
  });
}

std::optional<Description> take_parsed_description(const List* arguments) {
  const auto found = std::find_if(last_rewritten.begin(), last_rewritten.end(), [&](const Literal& literal) {
    return server([&] { return equal(bound_arguments(literal), arguments); });
  });
  if (found == last_rewritten.end()) return std::nullopt;
  Description description = std::move(found->description);
  last_rewritten.erase(found);
  return description;
}

SCIDB_FUNCTION(scidb_afl_query_in) { return read_query({"afl", "afl_rows_bound", describe_afl}, fcinfo); }
SCIDB_FUNCTION(scidb_uaf_query_in) { return read_query({"uaf", "uaf_rows_bound", describe_uaf}, fcinfo); }

}  // namespace scidb::pg
