// The fast paths under the series functions, against plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "numeric/autocorrelation.h"
#include "numeric/forecast/minimize.h"
#include "numeric/least_squares.h"
#include "numeric/moving.h"
#include "numeric/probability.h"

namespace scidb::numeric {
namespace {

// Small whole numbers, so that there are ties and sums are exact.
std::vector<double> whole_numbers(std::mt19937& random, size_t size) {
  std::vector<double> values(size);
  for (double& value : values) value = static_cast<double>(random() % 21) - 10;
  return values;
}

TEST(SeriesNumeric, MovingMedianMatchesSorting) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<double> values = whole_numbers(random, 1 + random() % 80);
    for (const double special : {NAN, INFINITY}) values[random() % values.size()] = special;
    const size_t width = 1 + random() % std::min<size_t>(values.size(), 20);
    std::vector<double> medians(values.size() - width + 1);
    moving_median(values, width, medians);
    for (size_t first = 0; first < medians.size(); ++first) {
      std::vector<double> window(&values[first], &values[first] + width);
      if (std::any_of(window.begin(), window.end(), [](double value) { return std::isnan(value); })) {
        ASSERT_TRUE(std::isnan(medians[first]));
        continue;
      }
      std::sort(window.begin(), window.end());
      ASSERT_EQ(medians[first], (window[(width - 1) / 2] + window[width / 2]) / 2) << trial;
    }
  }
}

TEST(SeriesNumeric, AutocovarianceMatchesPlainSums) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 40; ++trial) {
    const std::vector<double> values = whole_numbers(random, 1 + random() % (trial % 2 == 0 ? 70 : 4500));
    const size_t max_lag = random() % std::min<size_t>(values.size(), 500);
    const Vector<double> found = autocovariance(values, max_lag, {.demean = false});
    for (size_t lag = 0; lag <= max_lag; ++lag) {
      double sum = 0;
      for (size_t point = lag; point < values.size(); ++point) sum += values[point] * values[point - lag];
      ASSERT_NEAR(found[lag], sum / static_cast<double>(values.size()), 1e-12) << trial;
    }
  }
}

TEST(SeriesNumeric, ResidualsAreOrthogonalToEveryTerm) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const size_t rows = 10 + random() % 3000;
    std::vector<std::vector<double>> columns(1 + random() % 8);
    for (std::vector<double>& column : columns) column = whole_numbers(random, rows);
    std::vector<Values> terms(columns.begin(), columns.end());
    const bool is_collinear = trial % 2 == 1;
    if (is_collinear) terms.emplace_back(columns[0]);
    std::vector<double> residuals = whole_numbers(random, rows);
    ASSERT_EQ(fit_least_squares(terms, residuals).has_value(), !is_collinear);
    const LinearFit fit = fit_least_squares(terms, residuals, Solver::PseudoInverse).value();
    ASSERT_EQ(fit.rank, columns.size());
    for (size_t term = 0; term < terms.size(); ++term) add_multiple(residuals, -fit.coefficients[term], terms[term]);
    for (const Values term : terms) ASSERT_NEAR(dot(term, residuals), 0, 1e-8);
    ASSERT_NEAR(sum_of_squares(residuals), fit.residual_squares, 1e-8);
  }
}

TEST(SeriesNumeric, DistributionsHoldAtTheirExtremes) {
  for (const double freedom : {1.0, 2.0, 30.0, 1e7}) {
    for (const double tail : {1e-100, 1e-12, 0.05, 0.999999}) {
      EXPECT_NEAR(chi_square_upper_tail(chi_square_critical(tail, freedom), freedom) / tail, 1, 1e-6);
      EXPECT_NEAR(student_t_two_sided_tail(student_t_two_sided_critical(tail, freedom), freedom) / tail, 1, 1e-6);
      EXPECT_NEAR(f_upper_tail(f_critical(tail, 5, freedom), 5, freedom) / tail, 1, 1e-6);
    }
    EXPECT_EQ(f_upper_tail(INFINITY, 3, freedom), 0);
    EXPECT_EQ(chi_square_upper_tail(1e300, freedom), 0);
    EXPECT_DOUBLE_EQ(chi_square_upper_tail(1e-300, freedom), 1);
    EXPECT_TRUE(std::isnan(f_critical(0.05, 0, freedom)));
  }
}

TEST(Minimize, GridFindsEightDigits) {
  for (const double least : {0.0, 1e-5, 0.003, 0.2825, 1 / 3.0, 0.97, 1.0}) {
    const auto skewed = [=](double x) { return std::expm1(9 * (x - least)) - 9 * (x - least); };
    const auto kinked = [=](double x) { return x < least ? least - x : 3 * (x - least); };
    const auto minimum_of = [](const auto& function) {
      return minimize_on_grid([&](std::span<const Lanes> at) { return at[0].map(function); }, {0.3, 0, 1});
    };
    EXPECT_NEAR(minimum_of(skewed), least, 5e-8);
    EXPECT_NEAR(minimum_of(kinked), least, 5e-7);
  }
}

}  // namespace
}  // namespace scidb::numeric
