// The two functions that pass on the layers of an ART as they are. They have no kernel.
#include <numeric>

#include "uaf/plan.h"

namespace scidb::uaf {
namespace {

Kernel bind_extract_results(Call& call) {
  auto& plan = static_cast<Plan&>(call);
  const Source& source = plan.sources.front();
  const size_t layer = source.layer;
  if (layer == 0) plan.result.properties = source.input.art->properties;
  plan.pass_on({&layer, 1});
  return nullptr;
}

TableName table_named(const Arguments& arguments, std::string_view schema, std::string_view table) {
  return {{arguments.text_or(schema)}, {arguments.text(table)}};
}

Kernel bind_copy_art(Call& call) {
  auto& plan = static_cast<Plan&>(call);
  const Arguments& arguments = call.arguments();
  const TableName name = table_named(arguments, "SOURCE_DATABASE", "SOURCE_TABLE");
  Source& source = plan.sources.emplace_back();
  source.table = plan.environment.table(name);
  source.input.table = name.text();
  source.input.art = source.table->art();
  layer_number(source, primary_layer, false);

  const Art& art = *source.input.art;
  std::vector<size_t> layers(art.layers.size());
  std::iota(layers.begin(), layers.end(), 0);
  plan.pass_on(layers);
  plan.result.function = art.function;
  plan.result.properties = art.properties;
  plan.target = {table_named(arguments, "TARGET_DATABASE", "TARGET_TABLE"), arguments.text("PERMANENT") == "false"};
  return nullptr;
}

const Registration extract_results({
    .name = "TD_EXTRACT_RESULTS",
    .id = 801,
    .family = Family::Utilities,
    .summary = "Returns one layer of an analytic result table or, with `INTO`, stores it as a table of one layer.",
    .results = "The columns of the layer.",
    .inputs = {{.description = "The table and its `LAYER`, by default the primary one.", .takes = Takes::Art}},
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(outliers) TD_IQR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(STAT_METRICS(1)));
EXECUTE FUNCTION TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME(outliers), LAYER(ARTSTATSDATA))))",
    .bind = bind_extract_results,
});

const Registration copy_art({
    .name = "TD_COPYART",
    .id = 810,
    .family = Family::Utilities,
    .summary = "Copies an analytic result table with all its layers, for instance to keep a volatile one.",
    .results = "None.",
    .parameters =
        {
            text("SOURCE_DATABASE", "The schema of the table. NULL or empty means the search path."),
            text("SOURCE_TABLE", "The table to copy.").required(),
            text("TARGET_DATABASE", "The schema of the copy. NULL or empty means the current one."),
            text("TARGET_TABLE", "The name of the copy, which is folded to lower case.").required(),
            text("MAP", "Where Teradata would put the rows. It changes nothing."),
            choice("PERMANENT", {"true", "false"}, "Whether the copy outlasts the connection.").or_else("true"),
        },
    .form = Form::Procedure,
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(weekly_change) TD_DIFF(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(LAG(7), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)));
CALL TD_COPYART(NULL, 'weekly_change', 'public', 'kept_change', NULL, 'true');
SELECT * FROM kept_change)",
    .bind = bind_copy_art,
});

}  // namespace
}  // namespace scidb::uaf
