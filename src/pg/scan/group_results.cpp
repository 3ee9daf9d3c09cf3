#include "pg/scan/group_results.h"

#include "engine/collect/repeated_rows.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/tables.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/grouping.h"
#include "pg/scan/kernels.h"
#include "pg/scan/on_server.h"
#include "pg/scan/row_reader.h"
#include "pg/scan/windows.h"

namespace scidb::pg {
namespace {

// A column for each output, in the type that expressions read. Null once the groups no longer `fit`.
std::shared_ptr<RowSet> collect_groups(RowSource& groups, const List* outputs,
                                       FunctionRef<bool(double rows, double bytes)> fit) {
  auto rows = std::make_shared<RowSet>();
  size_t count = 0, bytes = 0;
  while (std::optional<Rows> more = groups.next()) {
    if (more->size == 0) continue;
    for (int place = 0; place < std::ssize(more->columns); ++place) {
      Column& column = more->columns[place];
      if (const TypeId type = computing_type(Term(list_nth(outputs, place)).type()); type != TypeId::Void)
        column = Evaluator(sql_cast(function_input(column.type), type)).evaluate_on(column);
      bytes += column.byte_size();
    }
    count += more->size;
    if (!fit(static_cast<double>(count), static_cast<double>(bytes))) return nullptr;
    rows->add(std::move(more->columns), 0);
  }
  rows->close();
  return rows;
}

}  // namespace

void with_groups(RowSource& groups, const ScanPlan& plan, const Translator& translate, SelectionVisitor visit) {
  Schema schema{{}, {{"group"}}, true};
  std::vector<PlanColumn> columns;
  for (const Term output : Each<Term>(plan.outputs)) {
    if (output.kind() == Term::Kind::Unused) break;
    const size_t place = schema.attributes.size();
    place_column(columns, plan.first_result + place, {{Field::Kind::Attribute, place}});
    schema.attributes.push_back({"result", held_type(output.type())});
  }
  auto rows = collect_groups(groups, plan.outputs, [](double, double) { return true; });
  const NodePtr cells = plan.copies
                            ? make_repeated(schema, std::move(rows), translate.with(schema, columns)(Term(plan.copies)))
                            : make_numbered(schema, std::move(rows));
  const Translator of_results = translate.with(cells->schema(), std::move(columns));
  const Selection passing(cells, plan.result_conditions, of_results);
  if (!plan.windows) return visit(passing, of_results);
  with_windows(passing, {.outputs = plan.subquery_columns, .windows = plan.windows}, of_results, visit);
}

std::optional<Translator> with_window_totals(const Selection& selection, const List* windows, Translator translate) {
  for (const Term window : Each<Term>(windows)) {
    List *keys = NIL, *outputs = NIL;
    server([&] {
      for (int place = 0; place < window.size(); ++place) {
        const Term value = window[place][0];
        if (value.kind() == Term::Kind::Input) continue;  // a constant key
        outputs = lappend(outputs, value.list());
        if (window[place].kind() == Term::Kind::Sort) keys = lappend(keys, value.list());
      }
    });
    const auto rows = collect_groups(*group_cells(selection, {.outputs = outputs}, translate, false), outputs,
                                     [](double count, double bytes) { return KeyedRows::fit(count, bytes); });
    if (!rows || rows->size() == 0) return std::nullopt;
    const Batch groups = rows->all();
    const auto set_results = [&](FunctionRef<ExpressionPtr(size_t)> result) {
      for (int call = 0; window.number() + call < window.size(); ++call)
        translate.set_column(window[window.number() + call].detail(Term::ResultColumn), result(call));
    };
    if (!keys) {
      set_results([&](size_t call) { return constant(groups[call].at(0)); });
      continue;
    }
    const KeyedRows keyed(groups, list_length(keys), KeyedRows::Matching::NullsToo);
    const RowReader reader(keyed, translate.each(keys), translate.sole_dimension(keys));
    set_results([&](size_t call) { return reader.column(keyed.values(call), keyed.values(call).type); });
  }
  return translate;
}

}  // namespace scidb::pg
