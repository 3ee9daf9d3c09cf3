// Series statements, and the small languages and stored models that their functions read.
#include <array>

#include "engine/read.h"
#include "plot/figure.h"
#include "support/series_tables.h"
#include "support/target.h"
#include "uaf/formula.h"
#include "uaf/functions/stored_arima.h"
#include "uaf/statement.h"

namespace scidb::fuzz {
namespace {

// No statement changes them.
Database& samples() {
  static Database database(series_samples);
  return database;
}

void run_statements(std::string_view script) { SeriesTables(samples()).run(script); }

void evaluate(const uaf::Formula& formula) {
  const std::array values{Value::real(0), Value::real(-1.5), Value::real(1e308), Value::null(TypeId::Double)};
  const Column column = Column::from_values(TypeId::Double, values);
  const std::array columns{column, column};
  std::array<double, values.size()> results{};
  require_success("a formula that parses has a value", [&] { formula.evaluate({columns, 0}, 0, results); });
}

const std::array<uaf::Field, 2> variables{{{"u"}, {"v"}}};

void evaluate_formula(std::string_view text) { evaluate(uaf::parse_formula(text, variables)); }

void evaluate_model(std::string_view text) {
  for (const uaf::ModelTerm& term : uaf::parse_model(text, variables)) evaluate(term.factor);
}

void read_plot_style(std::string_view text) {
  plot::find_colour(text);
  plot::StyleFormat::parse(text);
  for (const plot::Quantity quantity : {plot::Quantity::Real, plot::Quantity::Time}) {
    if (const auto format = plot::TickFormat::parse(text, quantity)) format->write(-1234567.5);
  }
}

// Whatever decodes must be safe to filter and to forecast with.
void forecast_with_model(std::string_view bytes) {
  std::optional<uaf::StoredArima> stored = uaf::decode_arima(bytes);
  if (!stored) return;
  require(uaf::encode_arima(*stored).size() == bytes.size(), "a model is written as it was read");

  constexpr size_t horizon = 5;
  std::vector<numeric::Values> regressors;
  for (size_t field = 1; field < stored->fields.size(); ++field) {
    stored->fields[field].resize(stored->size() + horizon);
    regressors.emplace_back(stored->fields[field]);
  }
  numeric::arima_errors(stored->model, {stored->fields[0], regressors});
  numeric::predict_arima(stored->model, {stored->fields[0], regressors}, horizon);
}

std::vector<std::string> stored_models() {
  SeriesTables tables(samples());
  tables.run(R"(EXECUTE FUNCTION INTO ART(fit) TD_ARIMAESTIMATE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(NONSEASONAL(MODEL_ORDER(1, 1, 1)), SEASONAL(MODEL_ORDER(1, 0, 0), PERIOD(7)), CONSTANT(1),
              ALGORITHM(MLE))))");
  const uaf::Statement models =
      uaf::parse_statement("EXECUTE FUNCTION TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME(fit), LAYER(ARTMODEL)))");
  return {read_all(*uaf::bind_query(models, tables)).columns.back().at(0).bytes};
}

}  // namespace

std::vector<Parser> parsers() {
  samples();
  return {{'s', Parser::Input::Phrases, run_statements},
          {'f', Parser::Input::Phrases, evaluate_formula},
          {'m', Parser::Input::Phrases, evaluate_model},
          {'p', Parser::Input::Bytes, read_plot_style},
          {'a', Parser::Input::Bytes, forecast_with_model, stored_models}};
}

}  // namespace scidb::fuzz
