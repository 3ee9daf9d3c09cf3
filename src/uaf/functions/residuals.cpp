#include "uaf/functions/residuals.h"

#include <algorithm>
#include <cmath>

#include "array/text.h"

namespace scidb::uaf {
namespace {

using numeric::Values;

// Residuals that were extracted into an ART of their own, and a plain series, are in the primary layer.
const Layer* layer_of_residuals(const Input& input) {
  if (!input.layer.empty()) return input.art->find_layer(input.layer);
  if (const Layer* layer = input.art->find_layer(residuals_layer)) return layer;
  const Layer& first = input.art->layers.front();
  return first.find("RESIDUAL") || first.columns.size() == 1 ? &first : nullptr;
}

}  // namespace

InputRule ordered_residuals(std::string_view description, Contents contents) {
  return {
      .description = description, .takes = Takes::Series | Takes::Art, .contents = contents, .nulls = OnFlaw::Accept};
}

InputRule unordered_residuals(std::string_view description, Contents contents) {
  InputRule rule = ordered_residuals(description, contents);
  rule.nulls = OnFlaw::Skip;
  rule.duplicates = OnFlaw::Accept;
  return rule;
}

Parameter significance_level() {
  return real("SIGNIFICANCE_LEVEL", "The null hypothesis is rejected if the p-value is below this.").above(0).below(1);
}

void choose_residuals(Call& call, ResidualsWith others) {
  call.set_reading(Reading::WithoutAxis);
  if (!call.input().by_name) return;
  const Layer* layer = layer_of_residuals(call.input());
  if (!layer) return call.choose_payload(0, call.input().layer.empty() ? residuals_layer : call.input().layer);
  std::vector<std::string> columns;
  if (others == ResidualsWith::Regressors || others == ResidualsWith::RegressorsOrFitted) {
    for (size_t number = 1; layer->find(fmt::format("X{}", number)); ++number)
      columns.push_back(fmt::format("X{}", number));
  }
  if (others == ResidualsWith::RegressorsOrFitted && columns.empty()) columns = {"CALC_VALUE"};
  if (others == ResidualsWith::ActualAndFitted) columns = {"ACTUAL_VALUE", "CALC_VALUE"};
  columns.emplace_back("RESIDUAL");
  if (!layer->find("RESIDUAL")) columns.clear();
  call.choose_payload(0, layer->name, columns);
}

Points without_null_ends(const Series& series) {
  const auto is_complete = [&](size_t point) {
    checkpoint();
    for (size_t field = 0; field < series.columns.size(); ++field) {
      if (is_null(series.field(field, point, 1)[0])) return false;
    }
    return true;
  };
  size_t first = 0, end = series.size;
  while (first < end && !is_complete(first)) ++first;
  while (first < end && !is_complete(end - 1)) --end;
  if (first == end) throw failure("all its points are null");
  return {first, end - first};
}

Values finite_part(const Series& series, size_t field, Points points) {
  const Values values = series.field(field, points.first, points.count);
  if (numeric::all_finite(values)) return values;
  const auto flaw = std::find_if(values.begin(), values.end(), [](double value) { return !std::isfinite(value); });
  throw failure("\"{}\" is {} at {}", series.input->fields[field].name, is_null(*flaw) ? "null" : "not finite",
                to_text(series.axis_part(points.first + (flaw - values.begin()), 1).at(0)));
}

std::vector<Values> complete_run(const Series& series) {
  const Points points = without_null_ends(series);
  std::vector<Values> fields(series.columns.size());
  for (size_t field = 0; field < fields.size(); ++field) fields[field] = finite_part(series, field, points);
  return fields;
}

void require_points(size_t points, size_t least) {
  if (points < least) throw failure("it has {} points, and needs {}", points, least);
}

RegressorFields RegressorFields::bind(Call& call, ResidualsWith others, UsualPlace usual, std::string_view count) {
  const bool is_counted = call.arguments().has(count) && !call.input().by_name;
  choose_residuals(call, others);
  const std::vector<Field>& fields = call.input().fields;
  const size_t usual_place = usual == UsualPlace::First ? 0 : fields.size() - 1;
  const auto named =
      std::find_if(fields.begin(), fields.end(), [](const Field& field) { return to_lower(field.name) == "residual"; });
  RegressorFields found{named == fields.end() ? usual_place : named - fields.begin(), {}};
  for (size_t field = 0; field < fields.size(); ++field) {
    if (field != found.residual) found.regressors.push_back(field);
  }
  const size_t given = is_counted ? call.arguments().count(count) : fields.size();
  if (given != fields.size() && given != found.regressors.size()) {
    throw error(sqlstate::invalid_parameter, "{} must be {} or {} for these FIELDS, or be left out, and is {}", count,
                found.regressors.size(), fields.size(), given);
  }
  return found;
}

std::optional<ModelCoefficients> ModelCoefficients::find(Call& call) {
  const std::shared_ptr<const Art> art = call.input().art;
  if (!art) return std::nullopt;
  ModelCoefficients model;
  model.fixed_.constant = find_property(art->properties, constant_property) ? 1 : 0;
  model.is_arima_ = art->function.find("ARIMA") != std::string::npos;
  const std::string* coefficients = find_property(art->properties, "coefficients");
  const std::optional<size_t> names = art->layers.front().find("COEFF_NAME");
  if (coefficients && !(model.is_arima_ && names)) {
    model.fixed_.all = std::strtoull(coefficients->c_str(), nullptr, 10);
    return model;
  }
  if (!names || art->layers.front().columns[*names].type.id != TypeId::String) return std::nullopt;
  model.input_ = call.read_layer(0, primary_layer);
  model.name_column_ = *names;
  return model;
}

std::optional<ModelCoefficients> ModelCoefficients::unless_given(Call& call, std::string_view parameter) {
  if (call.arguments().has(parameter)) return std::nullopt;
  if (std::optional<ModelCoefficients> model = find(call)) return model;
  throw error(sqlstate::invalid_parameter, "{} is required, unless the input is the ART of a model", parameter);
}

ModelCoefficients::Counts ModelCoefficients::count(const Instance& instance) const {
  Counts counts = fixed_;
  if (!input_) return counts;
  const Series& listed = instance.input(*input_);
  for (size_t row = 0; row < listed.size; ++row) {
    if (listed.columns[name_column_].is_missing(row)) continue;
    ++counts.all;
    if (!is_arima_) continue;
    const std::string_view name = listed.columns[name_column_].data<std::string_view>()[row];
    const std::string_view kind = name.substr(0, name.find_last_not_of("0123456789") + 1);
    counts.constant += name == "MEAN" || name == "DRIFT";
    counts.arma += kind == "AR" || kind == "MA" || kind == "SAR" || kind == "SMA";
  }
  return counts;
}

}  // namespace scidb::uaf
