#include "distribution/binning.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "array/calendar.h"
#include "array/coded.h"
#include "array/text.h"
#include "distribution/terms.h"
#include "engine/expression/kernels.h"
#include "engine/runtime.h"
#include "numeric/axis/wall_clock.h"

namespace scidb::distribution {
namespace {

using Kind = Binning::Kind;

// For one, two and three axes. With the two open bins, a second axis of equal width has at most 256.
constexpr std::array<size_t, 3> usual_equal_weights{1000, 100, 20}, usual_equal_widths{20, 254, 30};
constexpr double seconds_per_day = 86'400;

bool is_on_a_line(TypeId type) { return has_keys(type) && type != TypeId::Char && type != TypeId::Void; }

// How many keys of a whole-numbered type make a unit of its bounds.
Exact keys_per_unit(TypeId type) {
  if (type == TypeId::Date) return 1 / Exact{seconds_per_day};
  return is_time(type) ? microseconds_per_second : 1;
}

bool is_endless(Key key, TypeId type) {
  return is_time(type) &&
         (key <= key_of(value_of_key(INT64_MIN, type)) || key >= key_of(value_of_key(INT64_MAX, type)));
}

// The least key that is not below the bound; nothing if all are. A time's bound is taken to the nearest microsecond.
std::optional<Key> key_at_least(Exact bound, TypeId type) {
  if (has_real_keys(type)) return key_of_real(static_cast<double>(bound));
  if (is_time(type)) {
    const Exact microseconds = std::round(bound * microseconds_per_second);
    const Exact least = type == TypeId::Date ? INT32_MIN : INT64_MIN;
    const Exact key = type == TypeId::Date ? std::ceil(microseconds / microseconds_per_day) : microseconds;
    return static_cast<Key>(std::clamp(key, least + std::isfinite(bound), -least - 1));
  }
  const Exact key = std::ceil(bound) - key_origin(type);
  return key < 0x1p63L ? std::optional(static_cast<Key>(std::max(key, -0x1p63L))) : std::nullopt;
}

bool is_above(double bound, Key key, TypeId type) {
  const std::optional<Key> first = key_at_least(bound, type);
  return !first || *first > key;
}

// The key's value, or the next double below if it is none.
double real_at_most(Key key, TypeId type) {
  if (has_real_keys(type)) return real_of_key(key);
  if (is_endless(key, type)) return key < 0 ? -INFINITY : INFINITY;
  const auto real = static_cast<double>((key + key_origin(type)) / keys_per_unit(type));
  return is_above(real, key, type) ? std::nextafter(real, -INFINITY) : real;
}

// A bound about `step` past the key, if any double is past it.
std::optional<double> bound_above(Key key, double step, TypeId type) {
  double bound = real_at_most(key, type);
  if (bound == INFINITY) return std::nullopt;
  for (bound += step; !is_above(bound, key, type);) bound = std::nextafter(bound, INFINITY);
  return bound;
}

double unit_step(TypeId type) { return type == TypeId::Date ? seconds_per_day : 1; }

// A bound for each start, and one that closes the last bin.
Vector<double> bounds_from(std::span<const Key> starts, Key greatest, bool is_one_per_value, TypeId type) {
  Vector<double> bounds;
  for (const Key start : starts) bounds.push_back(real_at_most(start, type));
  bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
  double step = unit_step(type);
  const auto is_whole = [](double bound) { return bound == std::floor(bound); };
  if (has_real_keys(type) && !is_one_per_value) step = 0;
  if (has_real_keys(type) && is_one_per_value && bounds.size() > 1 &&
      !std::all_of(bounds.begin(), bounds.end(), is_whole)) {
    const double gap = bounds.back() - bounds.end()[-2];
    if (std::isfinite(gap)) step = gap;
  }
  if (const std::optional<double> last = bound_above(greatest, step, type)) bounds.push_back(*last);
  return bounds;
}

// A step of `times` / `over`, which keeps a multiple of a tenth as near to one as a double can be.
struct Stride {
  Exact times, over = 1;
};

// The least round step that is not below `least`.
Stride round_stride(Exact least, TypeId type) {
  if (!has_real_keys(type) && (!is_time(type) || type == TypeId::Date)) least = std::max<Exact>(least, unit_step(type));
  constexpr std::array<double, 16> clock_steps{1,   2,   5,    10,   15,   30,    60,    120,
                                               300, 600, 1800, 3600, 7200, 10800, 21600, 43200};
  const auto on_clock = std::lower_bound(clock_steps.begin(), clock_steps.end(), least);
  if (is_time(type) && least > 0.5 && on_clock != clock_steps.end()) return {*on_clock};
  const Exact unit = is_time(type) && least > 1 ? seconds_per_day : 1;
  least = is_time(type) ? std::max(least / unit, unit > 1 ? 1 : 1e-6L) : least;
  const Exact digits = std::floor(std::log10(least)), power = std::pow(Exact{10}, std::abs(digits));
  const Stride base = digits < 0 ? Stride{1, power} : Stride{power};
  for (const Exact factor : {1, 2, 5}) {
    if (factor * base.times / base.over >= least) return {factor * base.times * unit, base.over};
  }
  return {10 * base.times * unit, base.over};
}

Vector<double> equal_width_bounds(Key least, Key greatest, size_t count, TypeId type) {
  const Exact low = real_at_most(least, type), high = real_at_most(greatest, type);
  if (low == high) return bounds_from(std::array{least}, greatest, true, type);
  for (Exact width = (high - low) / count;; width *= 1.5) {
    const Stride stride = round_stride(width, type);
    const auto multiple = [&](Exact times) { return static_cast<double>(times * stride.times / stride.over); };
    Exact first = std::floor(low * stride.over / stride.times);
    first += multiple(first + 1) <= low ? 1 : multiple(first) > low ? -1 : 0;
    Vector<double> bounds;
    for (size_t bound = 0; bound <= count; ++bound) {
      const double next = multiple(first + bound);
      if (bounds.empty() || next > bounds.back()) bounds.push_back(next);
      if (is_above(next, greatest, type)) return bounds;
    }
  }
}

void check_count(Exact count, const Binning& binning) {
  if (count < 0) throw error(sqlstate::invalid_parameter, "the count of bins cannot be {}", binning.count);
  const size_t most = binning.kind == Kind::EqualWeight ? most_equal_weights : most_bins_of_a_column;
  if (count <= most) return;
  throw error(sqlstate::limit_exceeded, "{:.15g} bins for column \"{}\" are past the limit of {}",
              static_cast<double>(count), binning.column, most);
}

Error unsorted(const Binning& binning, size_t place, std::string_view bound, std::string_view before) {
  return error(
      sqlstate::invalid_parameter,
      "the bounds for column \"{}\" must rise, but bound {} ({:.100}) is not above the one before it ({:.100})",
      binning.column, place + 1, bound, before);
}

std::string real_text(double real) { return to_text(Value::real(real)); }

uint8_t is_picked(std::string_view text) { return hash_text(text) >> 56 == 0; }

class Chooser {
 public:
  Chooser(const Binning& binning, const Source& source, const ExpressionPtr& condition)
      : binning_(binning),
        source_(source),
        condition_(condition),
        value_(source.read(binning.column)),
        type_(value_->type.id),
        axis_{type_, {binning.column, Column::allocate(TypeId::Int64, 0)}} {}

  BinAxis choose(size_t axes) && {
    check_count(binning_.count, binning_);
    const auto count_or = [&](size_t usual) {
      return binning_.count > 1 ? static_cast<size_t>(binning_.count) : usual;
    };
    if (binning_.kind == Kind::Automatic && !is_on_a_line(type_) && type_ != TypeId::Sql) {
      by_value_or_by_range();
    } else if (binning_.kind == Kind::ByValue || (reads_values(binning_) && !is_on_a_line(type_))) {
      by_value();
    } else if (!binning_.exact_bounds.empty()) {
      exact();
    } else if (!is_on_a_line(type_)) {
      throw no_bounds("numbers cannot be its bounds");
    } else if (binning_.kind == Kind::Given) {
      given();
    } else if (binning_.kind == Kind::Regular) {
      regular(binning_.bounds[0], binning_.bounds[1], binning_.bounds[2]);
    } else if (binning_.kind == Kind::EqualWidth) {
      equal_width(count_or(usual_equal_widths[axes - 1]));
    } else {
      equal_weight(count_or(usual_equal_weights[axes - 1]));
    }
    if (axes == 1 && !axis_.plan.by_value && has_keys(type_)) count_by_tally();
    return std::move(axis_);
  }

 private:
  Selection selection() const { return {source_, condition_, {value_}}; }
  std::optional<Tally> indexed(bool only_of_few_values) const {
    return condition_ ? std::nullopt : source_.indexed_tally(*value_, only_of_few_values);
  }

  Error no_bounds(std::string_view why) const {
    return error(sqlstate::type_mismatch, "column \"{}\" is of type {}, so {}", binning_.column,
                 type_name(value_->type), why)
        .with_hint("Without bounds, its rows are counted by value.");
  }

  template <class Numbers>
  void cut_at(const Numbers& bounds) {
    ColumnBuilder cuts(TypeId::Int64, bounds.size());
    for (const Exact bound : bounds) {
      checkpoint();
      if (const std::optional<Key> key = key_at_least(bound, type_)) cuts.push(*key);
    }
    axis_.plan.cuts = cuts.finish();
  }

  void use(Vector<double> bounds) {
    cut_at(bounds);
    axis_.bounds = std::move(bounds);
  }

  void given() {
    const Vector<double>& bounds = binning_.bounds;
    check_count(bounds.size(), binning_);
    for (size_t place = 0; place < bounds.size(); ++place) {
      if (std::isnan(bounds[place])) {
        throw error(sqlstate::invalid_parameter, "bound {} for column \"{}\" is NaN", place + 1, binning_.column);
      }
      if (place > 0 && bounds[place] <= bounds[place - 1]) {
        throw unsorted(binning_, place, real_text(bounds[place]), real_text(bounds[place - 1]));
      }
    }
    use(bounds);
  }

  Exact exact_bound(const std::string& text) const {
    if (is_time(type_)) {
      const int64_t time = parse_time(text, type_);
      return is_endless(time, TypeId::DateTime) ? time * Exact{INFINITY} : Exact{1} * time / microseconds_per_second;
    }
    const std::optional<Exact> number = parse_number(trim(text));
    if (number && !std::isnan(*number)) return *number;
    throw error(sqlstate::invalid_text, "bound {:.100} for column \"{}\" is not a number", quote_text(text),
                binning_.column);
  }

  void exact() {
    const std::vector<std::string>& texts = axis_.exact_bounds = binning_.exact_bounds;
    check_count(texts.size(), binning_);
    if (!is_on_a_line(type_) && type_ != TypeId::String) throw no_bounds("it can have no bounds");
    Vector<Exact> numbers;
    ColumnBuilder strings(TypeId::String);
    for (size_t place = 0; place < texts.size(); ++place) {
      checkpoint();
      if (type_ == TypeId::String) {
        strings.push<std::string_view>(texts[place]);
      } else {
        numbers.push_back(exact_bound(texts[place]));
      }
      if (place > 0 && (numbers.empty() ? texts[place] <= texts[place - 1] : numbers[place] <= numbers[place - 1])) {
        throw unsorted(binning_, place, texts[place], texts[place - 1]);
      }
    }
    cut_at(numbers);
    axis_.bounds.assign(numbers.begin(), numbers.end());
    axis_.bounds.resize(texts.size());
    if (type_ == TypeId::String) axis_.plan.cuts = strings.finish();
  }

  void regular(double begin, double end, double stride) {
    const auto refuse = [&](std::string_view need) {
      return error(sqlstate::invalid_parameter, "regular bins for column \"{}\" from {} to {} by {} need {}",
                   binning_.column, real_text(begin), real_text(end), real_text(stride), need);
    };
    if (!std::isfinite(begin) || !std::isfinite(end) || !std::isfinite(stride)) throw refuse("finite numbers");
    if (stride <= 0) throw refuse("a stride above zero");
    if (end <= begin) throw refuse("an end above their begin");
    const double count = 1 + std::floor((end - begin) / stride);
    check_count(count, binning_);
    Vector<double> bounds(static_cast<size_t>(count) + 1);
    for (size_t place = 0; place < bounds.size(); ++place) bounds[place] = begin + static_cast<double>(place) * stride;
    if (std::adjacent_find(bounds.begin(), bounds.end()) != bounds.end())
      throw refuse("a stride that doubles can tell");
    // Rounding must not leave the end outside the bins, nor a bin past the end.
    if (bounds.back() <= end) bounds.push_back(begin + (count + 1) * stride);
    if (bounds.end()[-2] > end) bounds.pop_back();
    Vector<Exact> starts(bounds.begin(), bounds.end() - 1);
    const Exact past_end = is_time(type_) ? end + 1e-6L : std::floor(Exact{end}) + 1;
    starts.push_back(has_real_keys(type_) ? std::nextafter(end, INFINITY) : past_end);
    cut_at(starts);
    axis_.bounds = std::move(bounds);
    axis_.is_closed = true;
  }

  void equal_weight(size_t count) {
    const Selection selected = selection();
    const Tally::Detail detail = Tally::Detail::for_bins(count);
    tally_ = indexed(false);
    Tally& tally = tally_ ? *tally_ : tally_.emplace(Tally::of(selected.node(), selected.request(), 0, detail));
    tally.refine(selected.node(), selected.request(), 0, detail);
    axis_.has_no_bins = tally.leaves().empty();
    if (axis_.has_no_bins) return;
    if (binning_.kind == Kind::Automatic && tally.has_few_values()) count = many_values;
    const bool is_one_per_value = tally.has_few_values() && tally.leaves().size() <= count;
    axis_.has_equal_weights = !is_one_per_value;
    use(bounds_from(tally.equal_weight_cuts(count), tally.leaves().back().high, is_one_per_value, type_));
  }

  void equal_width(size_t count) {
    const auto is_finite = [](const Value& end) { return std::isfinite(real_of_value(end).value_or(NAN)); };
    Statistics found;
    if (source_.stored && !condition_ && value_->kind == Expression::Kind::Attribute) {
      found = source_.stored->statistics(value_->place);
    }
    if (!is_finite(found.min) || !is_finite(found.max)) found = scan_statistics(selection(), true);
    axis_.has_no_bins = found.values == found.nans;
    if (axis_.has_no_bins) return;
    use(found.min.is_null() ? Vector<double>{0}
                            : equal_width_bounds(key_of(found.min), key_of(found.max), count, type_));
  }

  void by_value() {
    axis_.plan.by_value = true;
    Categories found = count_categories(selection(), most_bins_of_a_column);
    // A NaN is no category, and has bin 0 to itself.
    Vector<Row> kept;
    Vector<int64_t>& counts = axis_.counts.emplace(1);
    for (Row row = 0; row < found.values.size; ++row) {
      checkpoint();
      if (has_real_keys(type_) && key_of(found.values.at(row)) == nan_key) {
        counts.front() += found.counts[row];
        continue;
      }
      kept.push_back(row);
      counts.push_back(found.counts[row]);
    }
    axis_.plan.cuts = take(found.values, kept);
  }

  // Too many values to have a bin each get ranges, which start at those that their hashes pick.
  void by_value_or_by_range() {
    try {
      return by_value();
    } catch (const Error& failure) {
      if (failure.state != sqlstate::limit_exceeded) throw;
    }
    const ExpressionPtr picks = call({"picked", {type_}, TypeId::Bool, row_kernel<is_picked>}, {value_});
    const Selection picked(source_, condition_ ? logical_and(condition_, picks) : picks, {value_});
    const Column sample = count_categories(picked, most_bins_of_a_column).values;
    ColumnBuilder cuts(type_);
    cuts.push_value(Value::zero(type_));
    const size_t step = sample.size / usual_equal_weights[0] + 1;
    for (size_t row = step; row < sample.size; row += step) cuts.push_from(sample, row);
    axis_.plan = {binning_.column, cuts.finish()};
    axis_.bounds.resize(axis_.plan.cuts.size);
    for (size_t cut = 0; cut < axis_.bounds.size(); ++cut) {
      axis_.exact_bounds.push_back(value_text(axis_.plan.cuts.at(cut)));
    }
  }

  void count_by_tally() {
    // Among many values, some bound would nearly always fall inside a leaf.
    if (!tally_) tally_ = indexed(true);
    if (!tally_) return;
    axis_.counts = tally_->counts_between({axis_.plan.cuts.data<Key>(), axis_.plan.cuts.size});
    if (axis_.counts && has_real_keys(type_)) axis_.counts->push_back(tally_->nans);
  }

  const Binning& binning_;
  const Source& source_;
  const ExpressionPtr& condition_;
  ExpressionPtr value_;
  TypeId type_;
  BinAxis axis_;
  std::optional<Tally> tally_;
};

}  // namespace

bool reads_values(const Binning& binning) { return binning.kind != Kind::Given && binning.kind != Kind::Regular; }

BinAxis choose_bins(const Binning& binning, const Source& source, const ExpressionPtr& condition, size_t axes) {
  return Chooser(binning, source, condition).choose(axes);
}

std::optional<double> real_of_value(const Value& value) {
  if (value.is_null() || !is_on_a_line(value.type)) return std::nullopt;
  const Key key = key_of(value);
  return is_integer(value.type) ? static_cast<double>(key + key_origin(value.type)) : real_at_most(key, value.type);
}

std::string value_text(const Value& value) {
  if (value.type == TypeId::Binary) {
    std::string text = "\\x";
    for (const char byte : value.bytes) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    return text;
  }
  if (value.type != TypeId::DateTimeTz || is_endless(key_of(value), value.type)) return to_text(value);
  const int64_t local = numeric::wall_clock_of(key_of(value));
  const auto offset = static_cast<int32_t>((local - key_of(value)) / microseconds_per_second);
  if (offset % 3600 != 0) return ZonedTime{key_of(value), offset}.to_text();
  return fmt::format("{}{:+03}", format_datetime(local), offset / 3600);
}

std::optional<double> BinAxis::lower(size_t bin) const {
  if (plan.by_value) return real_of_value(plan.cuts.at(bin));
  if (!is_on_a_line(type)) return std::nullopt;
  return bin + first_bin() == 0 ? -INFINITY : bounds[bin + first_bin() - 1];
}

std::optional<double> BinAxis::upper(size_t bin) const {
  if (plan.by_value || !is_on_a_line(type)) return lower(bin);
  return bin + first_bin() == bounds.size() ? INFINITY : bounds[bin + first_bin()];
}

std::string BinAxis::lower_label(size_t bin) const {
  if (plan.by_value) return bin < size() ? value_text(plan.cuts.at(bin)) : "";
  if (bin + first_bin() == 0 || bin + first_bin() > bounds.size()) return {};
  const size_t bound = bin + first_bin() - 1;
  if (!exact_bounds.empty()) return exact_bounds[bound];
  const double real = bounds[bound];
  if (is_time(type)) return value_text(value_of_key(key_at_least(real, type).value_or(0), type));
  return is_integer(type) && real == std::floor(real) && std::abs(real) < 1e20 ? fmt::format("{:.0f}", real)
                                                                               : real_text(real);
}

std::string BinAxis::label(size_t bin) const {
  if (plan.by_value) return lower_label(bin);
  if (bin + first_bin() == 0) return "< " + lower_label(1);
  if (bin + first_bin() == bounds.size()) return ">= " + lower_label(bin);
  return fmt::format("[{}, {})", lower_label(bin), lower_label(bin + 1));
}

}  // namespace scidb::distribution
