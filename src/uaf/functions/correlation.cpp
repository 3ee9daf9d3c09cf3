// Autocorrelation and partial autocorrelation.
#include <algorithm>
#include <cmath>

#include "numeric/autocorrelation.h"
#include "numeric/probability.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"
#include "uaf/functions/residuals.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Values;

// TD_ACF keeps each series' length here, for the bands of a TD_PACF that starts from its result.
constexpr std::string_view lengths_layer = "ARTLENGTHS";

Parameter lags_parameter() {
  return integer("MAXLAGS", "The last lag, by default 10 log10 N. It is cut to N - 1.").at_least(1);
}

Parameter alpha_parameter() {
  return real("ALPHA", "Adds bands of confidence 1 - ALPHA. 0 adds none.").at_least(0).below(1);
}

class Lags {
 public:
  explicit Lags(const Arguments& arguments) : given_(arguments.has("MAXLAGS") ? arguments.count("MAXLAGS") : 0) {}

  size_t last(size_t length) const {
    if (length < 2) throw failure("it has {} point, and needs 2", length);
    return std::min(given_ > 0 ? given_ : static_cast<size_t>(10 * std::log10(length)), length - 1);
  }
  size_t last_of_correlations(size_t count) const { return given_ > 0 ? std::min(given_, count - 1) : count - 1; }

 private:
  size_t given_;
};

// CONF_OFF_, CONF_LOW_ and CONF_HI_ for each field.
class ConfidenceColumns {
 public:
  static std::optional<ConfidenceColumns> add(Call& call) {
    const double alpha = call.arguments().has("ALPHA") ? call.arguments().real("ALPHA") : 0;
    if (alpha == 0) return std::nullopt;
    ConfidenceColumns columns;
    columns.reach_ = -numeric::normal_quantile(alpha / 2);
    columns.fields_ = call.input().fields.size();
    columns.first_ = call.layer().columns.size();
    for (const char* prefix : {"CONF_OFF_", "CONF_LOW_", "CONF_HI_"})
      call.layer().add_each(prefix, call.input().fields);
    return columns;
  }

  // Around the field's own column. `standard_error` is asked for each lag in turn; lag 0 is certain.
  template <class StandardError>
  void write(const Rows& rows, size_t field, const StandardError& standard_error) const {
    const std::span<double> centre = rows.reals(field), offset = rows.reals(first_ + field),
                            low = rows.reals(first_ + fields_ + field), high = rows.reals(first_ + 2 * fields_ + field);
    for_each_index(rows.size(), [&](size_t lag) {
      offset[lag] = reach_ * standard_error(lag);
      low[lag] = centre[lag] - (lag == 0 ? 0 : offset[lag]);
      high[lag] = centre[lag] + (lag == 0 ? 0 : offset[lag]);
    });
  }

 private:
  double reach_;
  size_t first_, fields_;
};

// A field without a variance fails the series only if it is the one field.
bool has_correlations(Instance& instance, double variance) {
  if (variance > 0 && std::isfinite(variance)) return true;
  if (instance.input().columns.size() == 1)
    throw failure("{}", variance == 0 ? "it is constant" : "its variance overflows");
  instance.warn("a field that is constant, or whose variance overflows, has null correlations");
  return false;
}

void write_ljung_box(Values correlations, size_t length, std::span<double> statistics, std::span<double> p_values) {
  statistics[0] = p_values[0] = 0;
  for_each_index(correlations.size() - 1, [&](size_t previous) {
    const size_t lag = previous + 1;
    statistics[lag] = statistics[previous] + numeric::ljung_box_term(correlations[lag], lag, length);
    p_values[lag] = numeric::chi_square_upper_tail(statistics[lag], static_cast<double>(lag));
  });
}

struct Autocorrelation {
  void operator()(Instance& instance) const {
    const Series& series = instance.input();
    const Rows rows = instance.add_rows(primary, lags.last(series.size) + 1);
    for (size_t field = 0; field < series.columns.size(); ++field) write_field(instance, rows, field);
    if (instance.wants(lengths)) instance.add_row(lengths, {series.size});
  }

  void write_field(Instance& instance, const Rows& rows, size_t field) const {
    const Series& series = instance.input();
    Vector<double> correlations = numeric::autocovariance(series.field(field), rows.size() - 1, rule);
    const double variance = correlations[0];
    const std::span<double> out = rows.reals(field);
    if (gives_covariance && std::isfinite(variance)) std::copy(correlations.begin(), correlations.end(), out.begin());
    if ((gives_covariance && variance == 0) || !has_correlations(instance, variance)) return;
    for_each_index(rows.size(), [&](size_t lag) { correlations[lag] /= variance; });
    if (!gives_covariance) std::copy(correlations.begin(), correlations.end(), out.begin());
    if (statistics) {
      write_ljung_box(correlations, series.size, rows.reals(*statistics + field),
                      rows.reals(*statistics + series.columns.size() + field));
    }
    if (!bands) return;
    // Bartlett's formula.
    double squares = 0;
    bands->write(rows, field, [&](size_t lag) {
      if (lag == 0) return 0.0;
      squares += (lag == 1 ? 1 : 2) * correlations[lag - 1] * correlations[lag - 1];
      return (gives_covariance ? variance : 1) * std::sqrt(squares / static_cast<double>(series.size));
    });
  }

  Lags lags;
  numeric::CovarianceRule rule;
  bool gives_covariance;
  std::optional<size_t> statistics = {};
  std::optional<ConfidenceColumns> bands = {};
  LayerId lengths = no_layer;
};

Kernel bind_autocorrelation(Call& call) {
  call.set_reading(Reading::WithoutAxis);
  const Arguments& arguments = call.arguments();
  const std::vector<Field>& fields = call.input().fields;
  Autocorrelation kernel{
      Lags(arguments), {arguments.flag("DEMEAN"), arguments.flag("UNBIASED")}, arguments.flag("FUNC_TYPE")};
  call.layer().add_each("OUT_", fields);
  if (arguments.flag("QSTAT")) {
    kernel.statistics = call.layer().add_each("QSTATVAL_", fields);
    call.layer().add_each("PVAL_", fields);
  }
  kernel.bands = ConfidenceColumns::add(call);
  kernel.lengths = call.add_layer({.name = std::string(lengths_layer), .columns = {{"NUM_SAMPLES"}}, .hidden = true});
  call.set_property("correlated_fields", std::to_string(fields.size()));
  return kernel;
}

const Registration autocorrelation({
    .name = "TD_ACF",
    .id = 301,
    .family = Family::Modelling,
    .summary = "The correlation of a series with itself at each lag k: the sum of (y[t] - m)(y[t+k] - m) over that of "
               "(y[t] - m)^2, for the mean m. The bands follow Bartlett's formula.",
    .results = "`row_i` is the lag, from 0. `out_<field>`; with QSTAT, Ljung and Box's `qstatval_<field>` and "
               "`pval_<field>`; with ALPHA, `conf_off_<field>`, `conf_low_<field>` and `conf_hi_<field>`.",
    .inputs = {{.description = "An evenly spaced series."}},
    .parameters =
        {
            lags_parameter(),
            flag("FUNC_TYPE", "0 for correlations, 1 for covariances."),
            flag("UNBIASED", "Whether a lag's sum is divided by N - k instead of N."),
            flag("DEMEAN", "Whether to subtract the mean.").or_else("1"),
            flag("QSTAT", "Whether to test, at each lag, that all correlations so far are zero."),
            alpha_parameter(),
        },
    .example = R"(EXECUTE FUNCTION TD_ACF(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(MAXLAGS(14), ALPHA(0.05))))",
    .bind = bind_autocorrelation,
});

struct PartialAutocorrelation {
  void operator()(Instance& instance) const {
    const Series& series = instance.input();
    const size_t last = starts_from_correlations ? lags.last_of_correlations(series.size) : lags.last(series.size);
    const Rows rows = instance.add_rows(primary, last + 1);
    const double length = original_length(instance);
    for (size_t field = 0; field < series.columns.size(); ++field) {
      const Vector<double> partial =
          starts_from_correlations ? from_correlations(series, field, last) : from_data(instance, field, last);
      if (partial.empty()) continue;
      std::transform(partial.begin(), partial.end(), rows.reals(field).begin(), finite_or_null);
      if (bands && length > 0) bands->write(rows, field, [=](size_t) { return 1 / std::sqrt(length); });
    }
  }

  double original_length(const Instance& instance) const {
    if (!starts_from_correlations) return static_cast<double>(instance.input().size);
    return lengths && instance.input(*lengths).size > 0 ? instance.input(*lengths).field()[0] : 0;
  }

  static Vector<double> from_correlations(const Series& series, size_t field, size_t last) {
    const Values correlations = series.field(field).first(last + 1);
    if (correlations[0] != 1 && (correlations[0] <= 0 || numbers_of(series.axis_part(0, 1))[0] != 0))
      throw failure("its correlations do not start at lag 0");
    return numeric::partial_autocorrelation(correlations);
  }

  Vector<double> from_data(Instance& instance, size_t field, size_t last) const {
    const Values values = instance.input().field(field);
    const Vector<double> covariances = numeric::autocovariance(values, regresses ? 0 : last, {.unbiased = is_unbiased});
    if (!has_correlations(instance, covariances[0])) return {};
    if (!regresses) return numeric::partial_autocorrelation(covariances);
    Vector<double> partial = numeric::partial_autocorrelation_by_regression(values, last);
    for (size_t lag = 1; is_unbiased && lag <= last; ++lag)
      partial[lag] *= static_cast<double>(values.size()) / static_cast<double>(values.size() - lag);
    return partial;
  }

  Lags lags;
  bool regresses, is_unbiased, starts_from_correlations;
  std::optional<ConfidenceColumns> bands = {};
  std::optional<size_t> lengths = {};
};

// Of TD_ACF's result, the correlations without their statistics and bands.
void choose_named_columns(Call& call) {
  const Art& art = *call.input().art;
  const std::string layer = call.input().layer.empty() ? std::string(primary_layer) : call.input().layer;
  std::vector<std::string> columns;
  if (const std::string* fields = find_property(art.properties, "correlated_fields")) {
    for (const Field& column : art.layers.front().columns) {
      if (columns.size() < std::strtoull(fields->c_str(), nullptr, 10)) columns.push_back(column.name);
    }
  }
  call.choose_payload(0, layer, columns);
}

Kernel bind_partial_autocorrelation(Call& call) {
  call.set_reading(Reading::WithoutAxis);
  const Arguments& arguments = call.arguments();
  PartialAutocorrelation kernel{Lags(arguments), arguments.text("ALGORITHM") == "OLS", arguments.flag("UNBIASED"),
                                arguments.text("INPUT_TYPE") == "ACF"};
  if (kernel.starts_from_correlations && kernel.regresses)
    throw error(sqlstate::invalid_parameter, "INPUT_TYPE(ACF) needs ALGORITHM(LEVINSON_DURBIN)");
  if (call.input().by_name) choose_named_columns(call);
  call.layer().add_each("OUT_", call.input().fields);
  kernel.bands = ConfidenceColumns::add(call);
  if (!kernel.starts_from_correlations || !kernel.bands) return kernel;
  if (call.input().art && call.input().art->find_layer(lengths_layer)) {
    kernel.lengths = call.read_layer(0, lengths_layer);
  } else {
    call.warn("the bands are null, since only an ART of TD_ACF tells how long the series was");
  }
  return kernel;
}

const Registration partial_autocorrelation({
    .name = "TD_PACF",
    .id = 302,
    .family = Family::Modelling,
    .summary = "The correlation at each lag that the shorter lags leave unexplained. The bands are z / sqrt(N) wide.",
    .results = "`row_i` is the lag, from 0. `out_<field>`; with ALPHA, `conf_off_<field>`, `conf_low_<field>` and "
               "`conf_hi_<field>`. OLS gives null past lag (N - 1) / 2.",
    .inputs = {{.description = "An evenly spaced series, or its autocorrelations from lag 0.",
                .takes = Takes::Series | Takes::Art}},
    .parameters =
        {
            choice("ALGORITHM", {"LEVINSON_DURBIN", "OLS"},
                   "From the autocorrelations, or from a regression on a constant and so many lags.")
                .required(),
            choice("INPUT_TYPE", {"DATA_SERIES", "ACF"}, "What the input holds.").or_else("DATA_SERIES"),
            lags_parameter(),
            flag("UNBIASED", "Whether lag k of a DATA_SERIES counts N - k points instead of N."),
            alpha_parameter(),
        },
    .example = R"(EXECUTE FUNCTION TD_PACF(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(ALGORITHM(LEVINSON_DURBIN), MAXLAGS(14), ALPHA(0.05))))",
    .bind = bind_partial_autocorrelation,
});

}  // namespace
}  // namespace scidb::uaf
