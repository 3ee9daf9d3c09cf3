// Windowed sinc filters.
#include <cmath>
#include <numbers>

#include "engine/collect/batch_store.h"
#include "numeric/sums.h"
#include "numeric/windows.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::WindowKind;
using std::numbers::pi;

constexpr double longest_filter = 10'000'000;

// Frequencies are in cycles a point.
struct FilterDesign {
  Vector<double> taps() const {
    Vector<double> values = window.weights(length, true);
    // The gain is 1 at zero, at Nyquist's frequency or in the middle of the band, whichever passes first.
    const double passing = stops || low == 0 ? 0 : high == 0.5 ? 0.5 : (low + high) / 2;
    double gain = 0;
    for_each_index(length, [&](size_t tap) {
      const double time = tap - (length - 1) / 2.0;
      const auto below = [&](double cutoff) {
        return time == 0 ? 2 * cutoff : std::sin(2 * pi * cutoff * time) / (pi * time);
      };
      values[tap] *= stops ? (time == 0) - below(high) + below(low) : below(high) - below(low);
      gain += values[tap] * std::cos(2 * pi * passing * time);
    });
    if (std::abs(gain) < 1e-14)
      throw error(sqlstate::invalid_parameter, "a filter of {} taps passes nothing under this window", length);
    for (double& value : values) value /= gain;
    return values;
  }

  double low, high;
  bool stops;
  size_t length;
  numeric::Window window;
};

size_t filter_length(const Arguments& arguments) {
  if (arguments.has("FILTERLENGTH")) return arguments.count("FILTERLENGTH");
  if (!arguments.has("TRANSITIONBANDWIDTH"))
    throw error(sqlstate::invalid_parameter, "give FILTERLENGTH or TRANSITIONBANDWIDTH");
  const double length = std::ceil(4 * arguments.real("SAMPLINGFREQUENCY") / arguments.real("TRANSITIONBANDWIDTH"));
  if (length >= longest_filter)
    throw error(sqlstate::limit_exceeded, "this TRANSITIONBANDWIDTH needs {:.3g} taps, and the limit is {}", length,
                longest_filter);
  return static_cast<size_t>(length) | 1;
}

FilterDesign filter_design(const Arguments& arguments) {
  const std::string type = arguments.text("FILTERTYPE");
  const double rate = arguments.real("SAMPLINGFREQUENCY");
  // A filter with one cutoff takes it from either place.
  const auto cutoff = [&](std::string_view name, std::string_view other) {
    if (!arguments.has(name) && !type.starts_with("BAND") && arguments.has(other)) name = other;
    if (!arguments.has(name)) throw error(sqlstate::invalid_parameter, "a {} filter needs {}", type, name);
    if (arguments.real(name) >= rate / 2) {
      throw error(sqlstate::invalid_parameter, "{} must be below {}, which is half of SAMPLINGFREQUENCY, not {}", name,
                  rate / 2, arguments.real(name));
    }
    return arguments.real(name) / rate;
  };
  constexpr WindowKind kinds[] = {WindowKind::Blackman, WindowKind::Hamming, WindowKind::Hann, WindowKind::Bartlett};
  FilterDesign design = {0,
                         0.5,
                         type == "BANDSTOP",
                         filter_length(arguments),
                         {arguments.has("WINDOWTYPE") ? kinds[arguments.choice("WINDOWTYPE")] : WindowKind::Boxcar}};
  if (type == "LOWPASS") {
    design.high = cutoff("LOWCUTOFF", "HIGHCUTOFF");
  } else if (type == "HIGHPASS") {
    design.low = cutoff("HIGHCUTOFF", "LOWCUTOFF");
  } else {
    design.low = cutoff("LOWCUTOFF", "HIGHCUTOFF");
    design.high = cutoff("HIGHCUTOFF", "LOWCUTOFF");
  }
  if (design.low >= design.high) throw error(sqlstate::invalid_parameter, "LOWCUTOFF must be below HIGHCUTOFF");
  if (design.length % 2 == 0 && (design.stops || design.high == 0.5))
    throw error(sqlstate::invalid_parameter, "FILTERLENGTH must be odd for a {} filter, not {}", type, design.length);
  return design;
}

Kernel bind_filter_factory(Call& call) {
  const Arguments& arguments = call.arguments();
  const FilterDesign design = filter_design(arguments);
  const int64_t id = arguments.integer("FILTERID");
  const std::optional<std::string> description =
      arguments.has("FILTERDESCRIPTION") ? std::optional(arguments.text("FILTERDESCRIPTION")) : std::nullopt;
  call.insert_into(arguments.text_or("DATABASENAME"), arguments.text("TABLENAME"));
  call.layer().columns = {{"ID", TypeId::Int64}, {"ROW_I", TypeId::Int64}, {"MAG"}, {"DESCRIPTION", TypeId::String}};
  return [=](Instance& instance) {
    const Rows rows = instance.add_rows(primary, design.length);
    rows.copy(0, Column::repeat(Value::integer(id), rows.size()));
    rows.copy(1, sequence_column(0, rows.size()));
    copy_values(design.taps(), rows.reals(2));
    if (description) rows.set(0, 3, {*description});
  };
}

const Registration filter_factory({
    .name = "TD_FILTERFACTORY1D",
    .id = 811,
    .family = Family::Utilities,
    .summary =
        "Appends the taps of a windowed sinc filter to a table, for TD_CONVOLVE. They are those of SciPy's `firwin`.",
    .results = "The table's first four columns get the identifier, the tap's place from 0, its weight and, at place 0, "
               "the description.",
    .parameters =
        {
            text("DATABASENAME", "The table's schema."),
            text("TABLENAME", "The table, which must exist.").required(),
            integer("FILTERID", "The identifier of the new rows.").required(),
            choice("FILTERTYPE", {"LOWPASS", "HIGHPASS", "BANDPASS", "BANDSTOP"}, "What passes.").required(),
            choice("WINDOWTYPE", {"BLACKMAN", "HAMMING", "HANNING", "BARTLETT"}, "By default there is no window."),
            integer("FILTERLENGTH", "The count of taps, which is odd for HIGHPASS and BANDSTOP.")
                .between(1, longest_filter),
            real("TRANSITIONBANDWIDTH", "Without a length, it is the first odd number from 4 * rate / this.").above(0),
            real("LOWCUTOFF", "The lower edge of a band, or the cutoff of LOWPASS.").above(0),
            real("HIGHCUTOFF", "The upper edge of a band, or the cutoff of HIGHPASS.").above(0),
            real("SAMPLINGFREQUENCY", "The rate, in the units of the cutoffs.").above(0).required(),
            text("FILTERDESCRIPTION", "Any text."),
        },
    .form = Form::Procedure,
    .example =
        R"(CALL TD_FILTERFACTORY1D(NULL, 'filters', 1, 'LOWPASS', 'HAMMING', 31, NULL, 40, NULL, 500, 'Below 40 Hz');
SELECT * FROM filters ORDER BY row_i)",
    .bind = bind_filter_factory,
});

}  // namespace
}  // namespace scidb::uaf
