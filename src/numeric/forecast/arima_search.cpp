// Choosing an ARIMA form: the differences by tests, then the orders by an information criterion.
#include <algorithm>
#include <numeric>

#include "numeric/autocorrelation.h"
#include "numeric/forecast/arma_filter.h"
#include "numeric/forecast/seasons.h"
#include "numeric/least_squares.h"

namespace scidb::numeric {
namespace {

// Kwiatkowski, Phillips, Schmidt and Shin's test of a constant level, at 5%.
bool kpss_rejects(Values values) {
  const auto count = static_cast<double>(values.size());
  const Vector<double> covariances = autocovariance(values, static_cast<size_t>(3 * std::sqrt(count) / 13));
  double long_run_variance = covariances[0];
  for (size_t lag = 1; lag < covariances.size(); ++lag) {
    long_run_variance +=
        2 * (1 - static_cast<double>(lag) / static_cast<double>(covariances.size())) * covariances[lag];
  }
  const double centre = mean(values);
  double sum = 0, squares = 0;
  for (const double value : values) {
    sum += value - centre;
    squares += sum * sum;
  }
  return squares > 0.463 * count * count * long_run_variance;
}

bool has_unit_root(Values values, DifferencingTests tests) {
  if (tests == DifferencingTests::KpssAndStrength) return kpss_rejects(values);
  const std::optional<UnitRootTest> test = dickey_fuller(values, DeterministicTerms::Constant, 1);
  return test ? test->p_value > 0.05 : kpss_rejects(values);
}

// Osborn, Chui, Smith and Birchenhall's t ratio for a seasonal unit root, with `lags` lagged double differences.
struct OcsbRegression {
  OcsbRegression(Values values, size_t period, size_t lags, size_t first_row) {
    const Vector<double> seasonal = differenced(values, period), ordinary = differenced(values, 1);
    const Vector<double> both = differenced(seasonal, 1);
    const size_t rows = both.size() - first_row;
    const auto rows_of = [&](Values column, size_t lag) { return column.subspan(first_row - lag, rows); };
    std::vector<Values> terms;
    for (size_t lag = 1; lag <= lags; ++lag) terms.push_back(rows_of(both, lag));
    const std::optional<LinearFit> memory = fit_least_squares(terms, rows_of(both, 0));
    if (!memory) return;
    const auto filtered = [&](Values column) {
      Vector<double> result(rows);
      for (size_t lag = 0; lag <= lags; ++lag) {
        add_multiple(result, lag == 0 ? 1 : -memory->coefficients[lag - 1], rows_of(column, lag));
      }
      return result;
    };
    const Vector<double> ordinary_root = filtered(seasonal), seasonal_root = filtered(ordinary);
    terms.insert(terms.end(), {ordinary_root, seasonal_root});
    const std::optional<LinearFit> fit = fit_least_squares(terms, rows_of(both, 0));
    if (!fit) return;
    statistic = fit->coefficients.back() / fit->standard_errors.back();
    aic = static_cast<double>(rows) * std::log(fit->residual_squares) + 2 * static_cast<double>(lags);
  }

  double statistic = NAN, aic = HUGE_VAL;
};

// NaN if the series is too short or too regular for the regression.
double ocsb_statistic(Values values, size_t period) {
  constexpr size_t most_lags = 3;
  if (values.size() < period + 2 * most_lags + 6) return NAN;
  OcsbRegression best(values, period, 1, most_lags);
  for (size_t lags = 2; lags <= most_lags; ++lags) {
    const OcsbRegression next(values, period, lags, most_lags);
    if (next.aic < best.aic) best = next;
  }
  return best.statistic;
}

bool has_seasonal_root(Values values, size_t period, DifferencingTests tests) {
  if (period < 2 || values.size() < 2 * period + 2) return false;
  const double statistic = tests == DifferencingTests::DickeyFullerAndOcsb ? ocsb_statistic(values, period) : NAN;
  // Both thresholds are Hyndman's: one from the M3 series, and a curve through simulated 5% points.
  if (std::isnan(statistic)) return seasonal_strength(values, period) > 0.64;
  const double shifted = std::log(static_cast<double>(period)) - 0.7656451;
  return statistic > -0.2937411 * std::exp(-0.2850853 * shifted - 0.05983644 * shifted * shifted) - 1.652202;
}

ArimaForm choose_differences(Values values, const ArimaSearch& search) {
  constexpr size_t least_points = 5;
  Vector<double> rest = divided(values, magnitude(values));
  const auto choose = [&](std::optional<size_t> given, size_t most, size_t lag, const auto& needs_another) {
    size_t count = 0;
    for (; count < given.value_or(most); ++count) {
      if (!given && (rest.size() < least_points || is_constant(rest) || !needs_another())) break;
      rest = differenced(rest, lag);
    }
    return count;
  };
  ArimaForm form = {.period = search.period};
  if (search.period > 1) {
    form.seasonal_differences = choose(search.seasonal_differences, search.max_seasonal_differences, search.period,
                                       [&] { return has_seasonal_root(rest, search.period, search.tests); });
  }
  form.differences =
      choose(search.differences, search.max_differences, 1, [&] { return has_unit_root(rest, search.tests); });
  return form;
}

struct Candidate {
  bool operator==(const Candidate&) const = default;

  ArmaOrder order;
  bool constant;
};

class OrderSearch {
 public:
  OrderSearch(Values values, const ArimaSearch& search)
      : values_(values), search_(search), form_(choose_differences(values, search)) {
    allows_constant_ = search.allows_constant && form_.differences + form_.seasonal_differences <= 1;
    const bool has_room = values.size() > form_.lost_points() && !is_constant(differenced(values, form_));
    for (const ArmaPart part : arma_parts) {
      const bool is_absent = !has_room || (part >= SeasonalAr && search.period == 1);
      largest_[part] = is_absent ? 0 : std::min(search.largest[part], values.size() / 3 / form_.stride(part));
    }
    // An ordinary lag as long as the period would stand for a seasonal one.
    for (const ArmaPart part : {Ar, Ma}) {
      if (largest_[part + SeasonalAr] > 0) largest_[part] = std::min(largest_[part], search.period - 1);
    }
  }

  std::vector<ScoredArima> run() {
    search_.stepwise ? walk() : enumerate({}, 0, 5);
    std::stable_sort(fits_.begin(), fits_.end(), [](const auto& a, const auto& b) { return a.score < b.score; });
    return std::move(fits_);
  }

 private:
  void enumerate(ArmaOrder order, size_t part, size_t terms_left) {
    if (part == order.size()) {
      improves({order, false});
      if (allows_constant_) improves({order, true});
      return;
    }
    for (order[part] = 0; order[part] <= std::min(terms_left, largest_[part]); ++order[part]) {
      enumerate(order, part + 1, terms_left - order[part]);
    }
  }

  void walk() {
    for (ArmaOrder order : {search_.start, ArmaOrder{}, ArmaOrder{1, 0, 1, 0}, ArmaOrder{0, 1, 0, 1}}) {
      for (const ArmaPart part : arma_parts) order[part] = std::min(order[part], largest_[part]);
      improves({order, allows_constant_});
    }
    improves({{}, false});
    while (finds_better_neighbour()) checkpoint();
  }

  bool finds_better_neighbour() {
    static constexpr std::array<std::pair<int, int>, 8> moves = {
        {{-1, 0}, {0, -1}, {1, 0}, {0, 1}, {-1, -1}, {-1, 1}, {1, -1}, {1, 1}}};
    for (const size_t ar : {SeasonalAr, Ar}) {
      for (const auto& [ar_move, ma_move] : moves) {
        Candidate next = best_;
        next.order[ar] += ar_move;
        next.order[ar + 1] += ma_move;
        if (next.order[ar] <= largest_[ar] && next.order[ar + 1] <= largest_[ar + 1] && improves(next)) return true;
      }
    }
    return allows_constant_ && improves({best_.order, !best_.constant});
  }

  // Roots at the edge of the unit circle mark terms that cancel each other or a difference.
  bool is_sound(const ArimaModel& model) const {
    return std::all_of(arma_parts.begin(), arma_parts.end(), [&](ArmaPart part) {
      const Values terms = Values(model.coefficients).subspan(model.form.first_of(part), model.form.lags[part].size());
      return has_roots_beyond(terms, part, part == SeasonalMa && search_.allows_fixed_season ? 0.99 : 1.01);
    });
  }

  bool improves(const Candidate& candidate) {
    if (search_.stepwise && tried_.size() >= search_.max_models && !fits_.empty()) return false;
    if (std::find(tried_.begin(), tried_.end(), candidate) != tried_.end()) return false;
    tried_.push_back(candidate);
    form_.set_order(candidate.order);
    form_.constant = candidate.constant;
    if (!form_.is_valid()) return false;
    std::optional<ArimaFit> fit = fit_arima(form_, {values_}, search_.fitting);
    if (!fit || !is_sound(fit->model)) return false;
    const double score =
        information(search_.criterion, fit->log_likelihood, fit->estimated + 1, values_.size() - form_.lost_points());
    if (score < HUGE_VAL) fits_.push_back({std::move(*fit), score});
    if (!(score < best_score_)) return false;
    best_ = candidate;
    best_score_ = score;
    return true;
  }

  Values values_;
  const ArimaSearch& search_;
  ArimaForm form_;
  ArmaOrder largest_;
  bool allows_constant_;
  std::vector<Candidate> tried_;
  Candidate best_ = {};
  double best_score_ = HUGE_VAL;
  std::vector<ScoredArima> fits_;
};

}  // namespace

std::vector<ScoredArima> search_arima(Values values, const ArimaSearch& search) {
  return OrderSearch(values, search).run();
}

}  // namespace scidb::numeric
