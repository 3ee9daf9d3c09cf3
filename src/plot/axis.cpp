#include "plot/axis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "array/labels.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "plot/colour.h"

namespace scidb::plot {
namespace {

// 1, 2 or 5 times a power of ten, and no less than `least`.
double round_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::vector<double> round_numbers(double low, double high, int count, double least_step = 0) {
  const double step = round_step(std::max(high / count - low / count, least_step));
  // Steps are lost in the last digits of a range that is narrow for its size.
  if (!std::isnormal(step) || std::max(std::abs(low), std::abs(high)) / step > 1e15) return {low};
  std::vector<double> numbers;
  for (auto place = static_cast<int64_t>(std::ceil(low / step)); place * step <= high; ++place)
    numbers.push_back(place * step);
  return numbers;
}

std::string number_text(double number) { return fmt::format("{:.12g}", number); }

// Between the labels on either side of each round number.
std::vector<Tick> label_ticks(const Column& labels, int count) {
  const Column numbers = cast_column(labels, TypeId::Double);
  const double *first = numbers.data<double>(), *last = first + numbers.size - 1;
  const double direction = *first < *last ? 1 : -1;
  std::vector<Tick> ticks;
  for (const double number :
       round_numbers(std::min(*first, *last), std::max(*first, *last), count, is_integer(labels.type))) {
    const double* after =
        std::partition_point(first + 1, last, [&](double label) { return direction * label < direction * number; });
    const double position = after - 1 - first + share_of(direction * number, direction * after[-1], direction * *after);
    ticks.push_back({(position + 0.5) / numbers.size, number_text(number)});
  }
  return ticks;
}

std::string label_text(const Value& label) {
  constexpr std::string_view midnight = " 00:00:00";
  std::string text = to_text(label, display_digits);
  if (text.ends_with(midnight)) text.resize(text.size() - midnight.size());
  return text;
}

}  // namespace

std::vector<Tick> number_ticks(double low, double high, int count) {
  std::vector<Tick> ticks;
  for (const double number : round_numbers(low, high, count))
    ticks.push_back({share_of(number, low, high), number_text(number)});
  return ticks;
}

bool Axis::rises() const { return is_number(labels.type) && labels.size > 1 && order_of(labels) == LabelOrder::Rising; }
bool Axis::falls() const { return is_number(labels.type) && order_of(labels) == LabelOrder::Falling; }

std::vector<Tick> Axis::ticks(int count) const {
  const auto is_finite = [&](size_t row) {
    return std::isfinite(cast_value(labels.at(row), TypeId::Double).as<double>());
  };
  if ((rises() || falls()) && is_finite(0) && is_finite(labels.size - 1)) return label_ticks(labels, count);
  const double length = positions.length();
  const auto step = static_cast<int64_t>(round_step(std::max(1.0, length / count)));
  std::vector<Tick> ticks;
  for (Coordinate at = labels ? positions.low : -floor_divide(-positions.low, step) * step; at <= positions.high;
       at += step) {
    ticks.push_back({(at - positions.low + 0.5) / length,
                     labels ? label_text(labels.at(at - positions.low)) : fmt::format("{}", at)});
  }
  return ticks;
}

}  // namespace scidb::plot
