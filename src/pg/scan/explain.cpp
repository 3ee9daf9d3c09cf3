#include "pg/scan/explain.h"

#include <algorithm>

#include "cluster/shipment.h"
#include "pg/scan/percentiles.h"
#include "pg/scan/trees.h"

extern "C" {
#include <utils/ruleutils.h>
}

namespace scidb::pg {
namespace {

// The nodes above one, the nearest first, which tell what a join's parameters stand for. Returns whether it was found.
bool find_ancestors(Plan* tree, const Plan* node, List*& ancestors) {
  if (!tree || tree == node) return tree == node;
  if (!find_ancestors(tree->lefttree, node, ancestors) && !find_ancestors(tree->righttree, node, ancestors))
    return false;
  ancestors = lappend(ancestors, tree);
  return true;
}

// A server call.
void explain_expressions(const ScanPlan& plan, Plan* node, const List* expressions, ExplainState* output) {
  constexpr const char* titles[] = {"Pushed Filter", "Pushed Join",     "Pushed Group Key", "Pushed Aggregates",
                                    "Pushed Copies", "Pushed Sort Key", "Pushed Windows",   "Pushed Window Filter"};
  List* ancestors = NIL;
  find_ancestors(output->pstmt->planTree, node, ancestors);
  List* context = set_deparse_context_plan(output->deparse_cxt, node, ancestors);
  const bool qualify = output->verbose || list_length(output->rtable) > 1;
  for (int part = 0; part < ScanPlan::ShownParts; ++part) {
    List* texts = NIL;
    for (int place = 0; place < list_length(plan.shown[part]); ++place) {
      auto* expression = as_node(list_nth(expressions, list_nth_int(plan.shown[part], place)));
      texts = lappend(texts, deparse_expression(expression, context, qualify, false));
    }
    if (texts) ExplainPropertyList(titles[part], texts, output);
  }
  if (plan.grouping_sets)
    ExplainPropertyInteger("Pushed Grouping Sets", nullptr, list_length(plan.grouping_sets), output);
  if (plan.limit > 0) ExplainPropertyInteger("Pushed Limit", nullptr, plan.limit, output);
}

// Whether PostgreSQL has to compute a part of it for the values in cells. What it computes for labels does travel, if
// the whole is a condition.
bool needs_this_server(Term term, const Schema& schema, bool is_condition) {
  if (term.kind() == Term::Kind::InQuery || term.kind() == Term::Kind::WidthBucket) return true;
  if (term.kind() == Term::Kind::OfValue) {
    const auto [kind, place] = Field::of_column(schema, term[0].number());
    return !is_condition || kind != Field::Kind::Dimension || !schema.dimensions[place].is_labelled();
  }
  for (int place = 0; place < term.size(); ++place) {
    if (needs_this_server(term[place], schema, is_condition)) return true;
  }
  return false;
}

// For EXPLAIN. Empty unless the source streams from a spread array.
std::string_view work_for_servers(const ScanPlan& plan, const Node& source) {
  if (!cluster::streams_from_servers(source)) return {};
  const auto any_stays = [&](const List* terms, FunctionRef<bool(Term)> counts) {
    for (const Term term : Each<Term>(terms)) {
      if (counts(term) && needs_this_server(term, source.schema(), terms == plan.conditions)) return true;
    }
    return false;
  };
  const auto all = [](Term) { return true; };
  if (any_stays(plan.conditions, all)) return "fetching chunks";
  const auto is_aggregate = [](Term term) { return term.kind() == Term::Kind::Aggregate; };
  bool has_percentile = false;  // which has no partial state
  for (const Term output : Each<Term>(plan.outputs))
    has_percentile |= is_aggregate(output) && Percentile::is_one(output);
  if (plan.grouped && !has_percentile && !any_stays(plan.outputs, is_aggregate))
    return "beside the chunks, sending partial aggregates";
  if (plan.sort_keys && !any_stays(plan.sort_keys, all)) return "beside the chunks, sending the first cells";
  return plan.conditions || !source.inputs().empty() ? "beside the chunks, sending cells" : "fetching chunks";
}

}  // namespace

void explain_pushed(const ScanPlan& plan, Plan* node, const List* expressions, ExplainState* output) {
  server([&] { explain_expressions(plan, node, expressions, output); });
}

void explain_work(const ScanPlan& plan, const ScanReport& report, ExplainState* output) {
  // Each branch tells its own.
  std::vector<std::string> lines = plan.branches ? std::vector<std::string>() : describe_plan(*report.source);
  for (const NodePtr& array : report.joined_arrays) {
    if (array) std::ranges::move(describe_plan(*array), std::back_inserter(lines));
  }
  const std::string_view work = plan.joined || plan.branches ? "" : work_for_servers(plan, *report.source);
  server([&] {
    List* methods = NIL;
    for (const std::string_view method : report.join_methods)
      methods = lappend(methods, const_cast<char*>(method.data()));
    if (methods) ExplainPropertyList("Joined", methods, output);
    if (!work.empty()) ExplainPropertyText("Spread Work", work.data(), output);
    if (plan.looks_up_totals) ExplainPropertyText("Pushed Partitions", "grouped, if they are few", output);
    if (report.gave_cells) ExplainPropertyText("Rows", "kept in the engine for the scan above", output);
    if (report.by_segment) ExplainPropertyText("Pushed Grouping", "segment by segment", output);
    List* texts = NIL;
    for (const std::string& line : lines) texts = lappend(texts, const_cast<char*>(printable_copy(line)));
    if (output->format != EXPLAIN_FORMAT_TEXT) return ExplainPropertyList("Array Plan", texts, output);
    for (const char* text : Each<const char*>(texts)) ExplainPropertyText("Array Plan", text, output);
  });
}

}  // namespace scidb::pg
