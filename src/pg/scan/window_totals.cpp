#include "pg/scan/window_totals.h"

#include "engine/expression/evaluator.h"
#include "engine/expression/tables.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/grouping.h"
#include "pg/scan/kernels.h"
#include "pg/scan/row_reader.h"

namespace scidb::pg {
namespace {

Column as_computed(const Column& values, Oid type) {
  const Tile rows = Tile::dense({{1, static_cast<Coordinate>(values.size)}}, {values});
  return Evaluator(sql_cast(function_input(values.type), computing_type(type))).evaluate(rows);
}

// A column for each output, or none if the groups cannot be held.
Batch few_groups(const Selection& selection, List* outputs, const Translator& translate) {
  const RowSourcePtr groups = group_cells(selection, {.outputs = outputs}, translate, false);
  RowSet rows;
  size_t count = 0, bytes = 0;
  while (std::optional<Rows> more = groups->next()) {
    if (more->size == 0) continue;
    for (int place = 0; place < list_length(outputs); ++place) {
      Column& column = more->columns[place];
      column = as_computed(column, Term(list_nth(outputs, place)).type());
      bytes += column.byte_size();
    }
    count += more->size;
    if (!KeyedRows::fit(static_cast<double>(count), static_cast<double>(bytes))) return {};
    rows.add(std::move(more->columns), 0);
  }
  rows.close();
  return rows.all();
}

}  // namespace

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
    const Batch groups = few_groups(selection, outputs, translate);
    if (groups.empty()) return std::nullopt;
    const auto set_results = [&](FunctionRef<ExpressionPtr(size_t)> result) {
      for (int call = 0; window.number() + call < window.size(); ++call)
        translate.set_column(window[window.number() + call].detail(Term::ResultColumn), result(call));
    };
    if (!keys) {
      set_results([&](size_t call) { return constant(groups[call].at(0)); });
      continue;
    }
    const KeyedRows keyed(groups, list_length(keys), KeyedRows::Matching::NullsToo);
    const RowReader reader(keyed, keys, translate);
    set_results([&](size_t call) { return reader.column(keyed.values(call), keyed.values(call).type); });
  }
  return translate;
}

}  // namespace scidb::pg
