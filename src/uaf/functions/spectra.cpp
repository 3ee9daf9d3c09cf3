// Windowed transforms, and line and power spectra.
#include <algorithm>
#include <cmath>

#include "engine/collect/batch_store.h"
#include "numeric/sums.h"
#include "numeric/windows.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Transformer;
using numeric::Values;
using numeric::WindowKind;

// Transforms weighted segments of a variable, on one thread.
class SegmentTransform {
 public:
  SegmentTransform(const Transformer& transformer, const Variable& variable, Values weights)
      : real(weights.size()),
        imaginary(weights.size()),
        transformer_(transformer),
        variable_(variable),
        weights_(weights),
        weighted_(weights.size()) {}

  void run(size_t start) {
    weigh(variable_.real.subspan(start), weighted_);
    if (!variable_.is_real()) weigh(variable_.imaginary.subspan(start), imaginary);
    transformer_.transform_line(weights_.size(), {weighted_.data(), variable_.is_real() ? nullptr : imaginary.data()},
                                {real.data(), imaginary.data()});
  }

  Vector<double> real, imaginary;

 private:
  void weigh(Values values, std::span<double> into) const {
    for_each_index(into.size(), [&](size_t at) { into[at] = weights_[at] * values[at]; });
  }

  const Transformer& transformer_;
  const Variable& variable_;
  Values weights_;
  Vector<double> weighted_;
};

// In the order of WindowKind.
const std::initializer_list<std::string_view> window_types = {
    "BARTHANN", "BARTLETT",    "BLACKMAN", "BLACKMANHARRIS", "BOHMAN",           "BOXCAR",
    "COSINE",   "FLATTOP",     "HAMMING",  "HANN",           "NUTTALL",          "PARZEN",
    "TRIANG",   "EXPONENTIAL", "GAUSSIAN", "GENERAL_COSINE", "GENERAL_GAUSSIAN", "GENERAL_HAMMING",
    "KAISER",   "TAYLOR",      "TUKEY"};

// A record for each type of window that has settings.
const std::vector<Parameter>& window_settings() {
  static const std::vector<Parameter> records = {
      record("EXPONENTIAL",
             {real("CENTER", "The peak's place, by default the middle."),
              real("TAU", "The points over which it falls by a factor of e.").above(0).or_else("1")},
             "The settings of that type."),
      record("GAUSSIAN", {real("STD", "The standard deviation, in points.").above(0).required()}, "Likewise."),
      record("GENERAL_COSINE", {real("COEFF", "The weight of each harmonic.").list(1, 100).required()}, "Likewise."),
      record("GENERAL_GAUSSIAN",
             {real("SHAPE", "Half the power of the distance.").above(0).required(),
              real("SIGMA", "The width, in points.").above(0).required()},
             "Likewise."),
      record("GENERAL_HAMMING",
             {real("ALPHA", "The constant term, or the share that tapers.").between(0, 1).required()}, "Likewise."),
      record("KAISER", {real("BETA", "Higher is narrower.").between(0, 700).required()}, "Likewise."),
      record("TAYLOR",
             {integer("NUM_SIDELOBES", "Of nearly equal height.").between(1, 100).or_else("4"),
              real("SIDELOBE_SUPPRESSION", "In decibels.").above(0).at_most(1000).or_else("30"),
              flag("NORM", "Scales the peak to 1.").or_else("1")},
             "Likewise."),
      record("TUKEY", {real("ALPHA", "The constant term, or the share that tapers.").between(0, 1).required()},
             "Likewise."),
  };
  return records;
}

bool has_member(const Parameter& record, std::string_view name) {
  return std::any_of(record.members.begin(), record.members.end(),
                     [&](const Parameter& own) { return own.name == name; });
}

// A type's settings may also stand directly in WINDOW.
Parameter window_parameter() {
  Parameter window =
      record("WINDOW",
             {record("SIZE",
                     {integer("NUM", "In points.").at_least(1),
                      real("PERC", "In percent of the series, rounded down.").above(0).at_most(100)},
                     "The length of a window.")
                  .required(),
              integer("OVERLAP", "The points that a window shares with the one before.").at_least(0).or_else("0"),
              flag("IS_SYMMETRIC", "With 0 the window is periodic.").or_else("1"),
              choice("SCALE", {"DENSITY", "SPECTRUM"},
                     "Divides by the root of rate * sum(w^2), or by sum(w). By default nothing is divided."),
              choice("TYPE", window_types, "By default the type whose settings are given, or else HANN.")},
             "The windows.");
  for (const Parameter& settings : window_settings()) window.members.push_back(settings);
  for (const Parameter& settings : window_settings()) {
    for (Parameter member : settings.members) {
      member.is_required = false;
      member.description = "As in the record of the window's type.";
      if (!has_member(window, member.name)) window.members.push_back(member);
    }
  }
  return window.required();
}

// Where the type's settings are written. Those of any other type are refused.
const Arguments& settings_of(const Arguments& window, std::string_view type) {
  const auto own = std::find_if(window_settings().begin(), window_settings().end(),
                                [&](const Parameter& settings) { return settings.name == type; });
  const bool has_settings = own != window_settings().end(), is_nested = has_settings && window.has(type);
  for (const Parameter& settings : window_settings()) {
    if (settings.name != type && window.has(settings.name))
      throw error(sqlstate::invalid_parameter, "{} does not go with a window of type {}", settings.name, type);
    for (const Parameter& member : settings.members) {
      if (window.has(member.name) && (!has_settings || is_nested || !has_member(*own, member.name)))
        throw error(sqlstate::invalid_parameter, "{} does not go with this window of type {}", member.name, type);
      if (settings.name == type && member.is_required && !is_nested && !window.has(member.name))
        throw error(sqlstate::invalid_parameter, "a window of type {0} needs WINDOW({0}({1}(...)))", type, member.name);
    }
  }
  return is_nested ? window.record(type) : window;
}

numeric::Window window_in(const Arguments& arguments) {
  std::string type = "HANN";
  for (const Parameter& settings : window_settings()) type = arguments.has(settings.name) ? settings.name : type;
  if (arguments.has("TYPE")) type = arguments.text("TYPE");
  const Arguments& settings = settings_of(arguments, type);
  const auto kind =
      static_cast<WindowKind>(std::find(window_types.begin(), window_types.end(), type) - window_types.begin());
  switch (kind) {
    case WindowKind::Exponential:
      return {.kind = kind,
              .width = settings.real("TAU"),
              .centre = settings.has("CENTER") ? std::optional(settings.real("CENTER")) : std::nullopt};
    case WindowKind::Gaussian: return {.kind = kind, .width = settings.real("STD")};
    case WindowKind::GeneralCosine: return {.kind = kind, .coefficients = settings.reals("COEFF")};
    case WindowKind::GeneralGaussian: return {kind, settings.real("SIGMA"), settings.real("SHAPE")};
    case WindowKind::GeneralHamming:
    case WindowKind::Tukey: return {.kind = kind, .shape = settings.real("ALPHA")};
    case WindowKind::Kaiser: return {.kind = kind, .shape = settings.real("BETA")};
    case WindowKind::Taylor:
      return {.kind = kind,
              .shape = settings.real("SIDELOBE_SUPPRESSION"),
              .sidelobes = settings.count("NUM_SIDELOBES"),
              .normalized = settings.flag("NORM")};
    default: return {kind};
  }
}

class WindowedTransform {
 public:
  explicit WindowedTransform(Call& call)
      : frequencies_(call.arguments().record("DFFT")),
        columns_(call, call.input()),
        centred_(call.arguments().record("DFFT").flag("HUMAN_READABLE")) {
    const Arguments &window = call.arguments().record("WINDOW"), &size = window.record("SIZE");
    if (size.has("NUM") == size.has("PERC")) throw error(sqlstate::invalid_parameter, "SIZE takes one of NUM and PERC");
    window_ = window_in(window);
    points_ = size.has("NUM") ? size.count("NUM") : 0;
    percent_ = size.has("PERC") ? size.real("PERC") : 0;
    overlap_ = window.count("OVERLAP");
    symmetric_ = window.flag("IS_SYMMETRIC");
    scale_ = window.text_or("SCALE");
    if (points_ > 0 && overlap_ >= points_)
      throw error(sqlstate::invalid_parameter, "OVERLAP must be below the window's SIZE of {}, not {}", points_,
                  overlap_);
    call.layer().row_type = frequencies_.type();
    call.layer().column_type = TypeId::Int64;
  }

  void operator()(Instance& instance) const {
    const Series& series = instance.input();
    const size_t size = points_ > 0 ? points_ : static_cast<size_t>(percent_ * series.size / 100 + 1e-9);
    if (size > series.size) throw failure("it has {} points, and a window has {}", series.size, size);
    if (size <= overlap_) throw failure("a window has {} points, and OVERLAP is {}", size, overlap_);
    const size_t windows = (series.size - size) / (size - overlap_) + 1;
    const Rows rows = instance.add_unset_rows(primary, size * windows);
    if (rows.wants_axes()) rows.set_axes(frequencies_.whole_axis(size, centred_), sequence_column(0, windows));
    const auto write_variables = [&](Values weights) {
      for (size_t place = 0; place < variable_count(*series.input); ++place)
        write(Variable(series, place), weights, windows,
              {rows.reals(2 * place).data(), rows.reals(2 * place + 1).data()});
    };
    weights_.with(
        size, [&] { return scaled_weights(size); }, write_variables);
    columns_.finish(rows);
  }

 private:
  void write(const Variable& variable, Values weights, size_t windows, numeric::Parts cells) const {
    const size_t size = weights.size(), shift = centred_ ? size / 2 : 0;
    const auto write_windows = [&](size_t first, size_t count) {
      SegmentTransform segment(transformer_, variable, weights);
      for (size_t window = first; window < first + count; ++window) {
        segment.run(window * (size - overlap_));
        for_each_index(size, [&](size_t bin) {
          const size_t row = (bin + shift < size ? bin + shift : bin + shift - size) * windows + window;
          cells.real[row] = segment.real[bin];
          cells.imaginary[row] = segment.imaginary[bin];
        });
      }
    };
    numeric::for_each_piece_in_parallel(windows, write_windows,
                                        numeric::lines_at_once + 2 * numeric::task_values / size);
  }

  Vector<double> scaled_weights(size_t size) const {
    Vector<double> weights = window_.weights(size, symmetric_);
    const double divisor = scale_.empty() ? 1
                           : scale_ == "DENSITY"
                               ? std::sqrt(frequencies_.sample_rate() * numeric::sum_of_squares(weights))
                               : std::abs(numeric::mean(weights)) * size;
    if (divisor < 1e-14) throw failure("its window of {} points is all zeros, and cannot be scaled", size);
    for (double& weight : weights) weight /= divisor;
    return weights;
  }

  Frequencies frequencies_;
  ComplexColumns columns_;
  Transformer transformer_;
  numeric::PerThread<Vector<double>> weights_;
  numeric::Window window_ = {};
  size_t points_, overlap_;
  double percent_;
  bool centred_, symmetric_;
  std::string scale_;
};

// Bins 1 to N / 2, in the order of their indexes.
class HalfSpectrum {
 public:
  explicit HalfSpectrum(Call& call) : frequencies_(call.arguments()) { call.layer().row_type = frequencies_.type(); }

  static std::string variable_name(const Input& input, size_t variable) {
    return is_paired(input) ? fmt::format("PAYLOAD{}", variable + 1) : input.fields[variable].name;
  }

  Rows add_rows(Instance& instance, size_t length) const {
    if (length < 2) throw failure("it has 1 point, and a spectrum needs 2");
    const Rows rows = instance.add_unset_rows(primary, length / 2);
    if (rows.wants_axes()) rows.set_axis(frequencies_.axis(length, 1, rows.size()));
    return rows;
  }

  // value_of_bin(run, bin)
  void write_each(numeric::Runs<double> column, const auto& value_of_bin) const {
    if (frequencies_.are_periods())
      return numeric::for_each_place(
          column, [=](size_t run, size_t row) { column[run][row] = value_of_bin(run, column.length - row); });
    numeric::for_each_place(column, [=](size_t run, size_t row) { column[run][row] = value_of_bin(run, row + 1); });
  }
  void write(Values bins, numeric::Runs<double> column) const {
    write_each(column,
               [runs = numeric::ValueRuns::of(bins, column.count)](size_t run, size_t bin) { return runs[run][bin]; });
  }

 private:
  Frequencies frequencies_;
};

void add_power(Values real, Values imaginary, double factor, std::span<double> power) {
  for_each_index(power.size(),
                 [&](size_t bin) { power[bin] += factor * (real[bin] * real[bin] + imaginary[bin] * imaginary[bin]); });
}

Kernel bind_line_spectrum(Call& call) {
  call.set_reading(Reading::WithoutAxis);
  const HalfSpectrum spectrum(call);
  const Transformer transformer;
  const bool has_coefficients = call.arguments().flag("INCLUDE_COEFF");
  const size_t variables = variable_count(call.input());
  for (size_t variable = 0; variable < variables; ++variable) {
    const std::string name = HalfSpectrum::variable_name(call.input(), variable);
    call.layer().add("SPECTRAL_DENSITY_" + name);
    if (has_coefficients) call.layer().add("DFFT_COEFF_REAL_" + name), call.layer().add("DFFT_COEFF_IMAG_" + name);
  }
  return [=](Instance& instance) {
    const Series& series = instance.input();
    const size_t joined = instance.join_adjacent();
    const Rows rows = spectrum.add_rows(instance, series.size);
    const size_t bins = is_paired(*series.input) ? series.size : series.size / 2 + 1;
    const Buffer memory = Buffer::allocate(2 * bins * joined, sizeof(double));
    const numeric::Parts parts = {memory.as<double>(), memory.as<double>() + bins * joined};
    for (size_t place = 0, column = 0; place < variables; ++place) {
      const Variable variable(series, place);
      variable.is_real() ? transformer.transform_to_halves(series.size, joined, variable.real.data(), parts)
                         : transformer.transform_lines(series.size, joined, variable.parts(), parts);
      spectrum.write_each(rows.runs(column++), [parts, bins, factor = 1.0 / series.size](size_t run, size_t bin) {
        const double real = parts.real[run * bins + bin], imaginary = parts.imaginary[run * bins + bin];
        return factor * (real * real + imaginary * imaginary);
      });
      if (!has_coefficients) continue;
      spectrum.write({parts.real, bins * joined}, rows.runs(column++));
      spectrum.write({parts.imaginary, bins * joined}, rows.runs(column++));
    }
  };
}

// The mean periodogram of tapered segments, which is Welch's estimate.
Vector<double> averaged_power(const Transformer& transformer, const Variable& variable, Values weights, size_t hop) {
  const size_t length = weights.size(), segments = (variable.real.size() - length) / hop + 1;
  const double factor = 1 / (numeric::sum_of_squares(weights) * length * segments);
  SegmentTransform segment(transformer, variable, weights);
  Vector<double> power(length / 2 + 1);
  for (size_t place = 0; place < segments; ++place) {
    segment.run(place * hop);
    add_power(segment.real, segment.imaginary, factor, power);
  }
  return power;
}

// The transform of the autocovariances under a lag window, which is Blackman and Tukey's estimate.
Vector<double> lag_window_power(const Variable& variable, Values weights, bool of_correlations) {
  const size_t length = variable.real.size(), padded = numeric::fast_fourier_length(2 * length - 1);
  Vector<double> real(padded), imaginary(padded);
  const auto centre = [](Values values, std::span<double> into) {
    for_each_index(values.size(), [&, mean = numeric::mean(values)](size_t at) { into[at] = values[at] - mean; });
  };
  centre(variable.real, real), centre(variable.imaginary, imaginary);
  const numeric::Parts values = {real.data(), imaginary.data()};
  {
    numeric::Fourier fourier(padded);
    fourier.forward(values, values);
    for_each_index(padded, [&](size_t bin) {
      real[bin] = real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
      imaginary[bin] = 0;
    });
    fourier.inverse(values, values);
  }
  if (of_correlations && real[0] == 0) throw failure("it is constant, so it has no autocorrelations");
  // A negative lag is the conjugate of a positive one, so the two add up to twice the real part.
  const double factor = 2.0 / length / (of_correlations ? real[0] : length);
  for_each_index(length, [&](size_t lag) {
    const double weight = factor * weights[length - 1 + lag] / (lag == 0 ? 2 : 1);
    real[lag] *= weight, imaginary[lag] *= weight;
  });
  numeric::Fourier(length).forward(values, values);
  return real;
}

numeric::Window power_window(const Arguments& arguments) {
  constexpr WindowKind kinds[] = {WindowKind::Boxcar, WindowKind::Tukey, WindowKind::Bartlett, WindowKind::Parzen,
                                  WindowKind::Welch};
  return {.kind = kinds[arguments.choice("WINDOW_NAME")], .shape = arguments.real("WINDOW_PARAM")};
}

Kernel bind_power_spectrum(Call& call) {
  call.set_reading(Reading::WithoutAxis);
  const Arguments &arguments = call.arguments(), &segments = arguments.record("INCRFOURIER_PARAM");
  const std::string algorithm = arguments.text("ALGORITHM");
  const bool is_segmented = algorithm == "INCRFOURIER", by_lags = algorithm.starts_with("AUTO");
  if (is_segmented != arguments.has("INCRFOURIER_PARAM"))
    throw error(sqlstate::invalid_parameter, "ALGORITHM(INCRFOURIER) and INCRFOURIER_PARAM go together");
  const size_t segment = is_segmented ? segments.count("INTERVAL_LENGTH") : 0;
  const size_t hop =
      segments.has("SPACING_INTERVAL") ? segments.count("SPACING_INTERVAL") : std::max<size_t>(segment, 1);
  const numeric::Window window = power_window(arguments.record("WINDOW"));
  const HalfSpectrum spectrum(call);
  const size_t variables = variable_count(call.input());
  for (size_t variable = 0; variable < variables; ++variable)
    call.layer().add("SPECTRAL_DENSITY_" + HalfSpectrum::variable_name(call.input(), variable));
  const Transformer transformer;
  const numeric::PerThread<Vector<double>> kept_weights;
  return [=](Instance& instance) {
    const Series& series = instance.input();
    if (segment > series.size) throw failure("it has {} points, and INTERVAL_LENGTH is {}", series.size, segment);
    const size_t length = is_segmented ? segment : series.size;
    const Rows rows = spectrum.add_rows(instance, length);
    const auto write_variables = [&](Values weights) {
      for (size_t place = 0; place < variables; ++place) {
        const Variable variable(series, place);
        spectrum.write(by_lags ? lag_window_power(variable, weights, algorithm == "AUTOCORR")
                               : averaged_power(transformer, variable, weights, hop),
                       rows.runs(place));
      }
    };
    const size_t size = by_lags ? 2 * length - 1 : length;
    kept_weights.with(
        size, [&] { return window.weights(size, by_lags); }, write_variables);
  };
}

const Registration windowed({
    .name = "TD_WINDOWDFFT",
    .id = 507,
    .family = Family::Signal,
    .summary =
        "The Fourier transform of each whole window of a series, which makes a spectrogram. The windows are those "
        "of `scipy.signal.windows`, and the result is that of `spectrogram(mode='complex', detrend=False)`.",
    .results = "A matrix: `row_i` is the frequency, `column_i` counts the windows from 0, and the columns are those of "
               "TD_DFFT.",
    .inputs = {signal_input("The series to transform.", Takes::Series)},
    .parameters = {window_parameter(), with_members(record("DFFT", {}, "As for TD_DFFT."), transform_parameters())},
    .output_contents = paired_contents,
    .example = "EXECUTE FUNCTION TD_WINDOWDFFT(\n  " SIGNAL_SPEC R"(,
  FUNC_PARAMS(WINDOW(SIZE(NUM(16)), OVERLAP(8), KAISER(BETA(6)), SCALE(SPECTRUM)), DFFT(HUMAN_READABLE(0)))))",
    .bind = [](Call& call) -> Kernel { return WindowedTransform(call); },
});

const Registration line_spectrum({
    .name = "TD_LINESPEC",
    .id = 510,
    .family = Family::Signal,
    .summary = "The periodogram |X[k]|^2 / N, for k from 1 to N / 2. The mean has no part in it.",
    .results =
        "`spectral_density_<field>` and, with INCLUDE_COEFF, `dfft_coeff_real_<field>` and "
        "`dfft_coeff_imag_<field>`, the parts of X[k]. Complex variables are named `payload1`, `payload2` and so on.",
    .inputs = {signal_input("The series.", Takes::Series)},
    .parameters = joined(frequency_parameters(true), {flag("INCLUDE_COEFF", "Also gives X[k]."), padding_parameter()}),
    .example = "EXECUTE FUNCTION TD_LINESPEC(\n  " SIGNAL_SPEC ",\n  FUNC_PARAMS(FREQ_STYLE(K_SAMPLE_RATE)))",
    .bind = bind_line_spectrum,
});

const Registration power_spectrum({
    .name = "TD_POWERSPEC",
    .id = 511,
    .family = Family::Signal,
    .summary = "The power in bins 1 to N / 2, which without a window is |X[k]|^2 / N^2. FOURIER tapers the series with "
               "a periodic window w, and gives |X[k]|^2 / (N sum(w^2)). INCRFOURIER averages that over segments, "
               "whose length is then N. AUTOCOV transforms the autocovariances at all lags, under a window that is "
               "centred on lag 0, and divides by N. AUTOCORR does so with the autocorrelations.",
    .results = "`spectral_density_<field>`. Complex variables are named `payload1`, `payload2` and so on.",
    .inputs = {signal_input("The series.", Takes::Series)},
    .parameters = joined(
        frequency_parameters(true),
        {choice("ALGORITHM", {"FOURIER", "AUTOCOV", "AUTOCORR", "INCRFOURIER"}, "The estimate.").or_else("FOURIER"),
         record("INCRFOURIER_PARAM",
                {integer("INTERVAL_LENGTH", "The points in a segment.").at_least(2).required(),
                 integer("SPACING_INTERVAL", "From one start to the next, by default the length.").at_least(1)},
                "The segments of INCRFOURIER."),
         record("WINDOW",
                {choice("WINDOW_NAME", {"NONE", "TUKEY", "BARTLETT", "PARZEN", "WELCH"}, "Its shape.").or_else("NONE"),
                 real("WINDOW_PARAM", "The share of a Tukey window that tapers.").between(0, 1).or_else("0.5")},
                "The window."),
         padding_parameter()}),
    .example = "EXECUTE FUNCTION TD_POWERSPEC(\n  " SIGNAL_SPEC
               ",\n  FUNC_PARAMS(ALGORITHM(AUTOCOV), WINDOW(WINDOW_NAME(PARZEN))))",
    .bind = bind_power_spectrum,
});

}  // namespace
}  // namespace scidb::uaf
