// One level of the discrete wavelet transform, along one axis of an array.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "numeric/lines.h"
#include "numeric/wavelet_filters.h"

namespace scidb::numeric {

// How a series is continued past its ends. Periodization also keeps the count of coefficients at half the length.
enum class Extension {
  Symmetric,
  Reflect,
  Smooth,
  Constant,
  Zero,
  Periodic,
  Periodization,
  Antisymmetric,
  Antireflect
};

inline constexpr std::string_view extension_names =
    "symmetric (sym, symh), reflect (symw), smooth (spd, sp1), constant (sp0), zero (zpd), periodic (ppd), "
    "periodization (per), antisymmetric (asym, asymh) and antireflect (asymw)";
// By PyWavelets' or MATLAB's name, in lower case.
std::optional<Extension> find_extension(std::string_view name);

// The coefficients in each band of a line.
size_t band_length(size_t length, size_t taps, Extension extension);
// The most values that such bands restore, which is one more than there were if their count was odd. May be 0.
size_t restored_length(size_t band_length, size_t taps, Extension extension);

// Each band has the shape of the values, with band_length() rows. A null band is left out.
void analyse(const FilterPair& filters, Extension extension, Lines lines, const double* values, double* low,
             double* high);
// `bands` is the shape of each band, and the values get `length` rows. A null band is all zeros.
void synthesise(const FilterPair& filters, Extension extension, Lines bands, const double* low, const double* high,
                size_t length, double* values);

}  // namespace scidb::numeric
