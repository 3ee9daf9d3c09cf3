// Plain tables as series or matrices.
#include <algorithm>

#include "engine/expression/functions.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

std::vector<std::string> prefixes_of(std::string_view content) {
  if (content.ends_with("COMPLEX")) return {"REAL_", "IMG_"};
  if (content.ends_with("AMPLPHASE")) return {"AMPL_", "PHASE_"};
  return {content == "ADHOC" ? "" : "REAL_"};
}

Kernel bind_table_conversion(Call& call) {
  const std::string content = call.arguments().text("CONTENT");
  const std::vector<Field>& fields = call.input().fields;
  const std::vector<std::string> prefixes = prefixes_of(content);
  const bool is_matrix = call.arguments().text("TABLETYPE") == "MATRIX", keeps_types = content == "ADHOC";
  const bool spreads = is_matrix && !keeps_types && !content.starts_with("MULTIVAR");
  const size_t cell_fields = spreads ? prefixes.size() : fields.size(),
               cells = spreads ? fields.size() / cell_fields : 1;
  const int64_t id = call.arguments().integer("ID");
  if (fields.size() % prefixes.size() != 0)
    throw error(sqlstate::invalid_parameter, "CONTENT {} takes columns in pairs, but there are {}", content,
                fields.size());
  for (const Field& field : fields) {
    if (!keeps_types && !is_numeric(field.type.id))
      throw error(sqlstate::type_mismatch, "column \"{}\" is {}, which only CONTENT('ADHOC') takes", field.name,
                  type_name(field.type));
  }
  Layer& layer = call.layer();
  layer.columns = {{"ID", TypeId::Int64}, {"ROW_ID", TypeId::Int64}};
  if (is_matrix) layer.add("COL_ID", TypeId::Int64);
  const size_t first = layer.columns.size();
  for (size_t field = 0; field < cell_fields; ++field)
    layer.add(prefixes[field % prefixes.size()] + (spreads ? "VALUE" : fields[field].name),
              keeps_types ? fields[field].type : TypeId::Double);
  return [=](Instance& instance) {
    const Rows rows = instance.add_rows(primary, cells);
    std::fill_n(rows.integers(0).begin(), cells, id);
    rows.fill(1, instance.number());
    for (size_t cell = 0; cell < cells; ++cell) {
      if (is_matrix) rows.set(cell, 2, {cell});
      for (size_t field = 0; field < cell_fields; ++field) {
        const Column& value = instance.input().columns[cell * cell_fields + field];
        if (keeps_types) rows.copy(first + field, value);
        if (keeps_types || value.is_missing(0)) continue;
        rows.reals(first + field)[cell] =
            (value.type == TypeId::Double ? value : cast_column(value, TypeId::Double)).data<double>()[0];
      }
    }
  };
}

const Registration table_conversion({
    .name = "TD_CONVERTTABLEFORUAF",
    .id = 809,
    .family = Family::Utilities,
    .summary = "Makes one series or matrix of a table, numbering its rows from 0 in the order in which they come. In a "
               "series, all columns are the payload. In a matrix of REAL, COMPLEX or AMPLPHASE each column, or each "
               "pair, is a cell; under any other CONTENT a row is one cell.",
    .results = "`id`, `row_id`, a matrix's `col_id`, and the columns with `real_`, `img_`, `ampl_` or `phase_` before "
               "their names, or as they are under ADHOC. Columns that become cells are named `value`.",
    .inputs = {{.description = "The table.", .contents = MultivarAnytype, .raw = true}},
    .parameters = {choice("TABLETYPE", {"SERIES", "MATRIX"}, "What to make.").required(),
                   choice("CONTENT",
                          {"REAL", "COMPLEX", "AMPLPHASE", "MULTIVARREAL", "MULTIVARCOMPLEX", "MULTIVARAMPLPHASE",
                           "ADHOC"},
                          "What the columns hold.")
                       .required(),
                   integer("ID", "The identifier of the result.").or_else("1")},
    .form = Form::Table,
    .example = R"(SELECT * FROM TD_CONVERTTABLEFORUAF(
  ON (SELECT v, w FROM signal ORDER BY n) AS INPUTTABLE USING TABLETYPE('MATRIX') CONTENT('REAL')) AS t)",
    .bind = bind_table_conversion,
});

}  // namespace
}  // namespace scidb::uaf
