// Window functions, with SciPy's definitions.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "array/memory.h"

namespace scidb::numeric {

enum class WindowKind {
  BartlettHann,
  Bartlett,
  Blackman,
  BlackmanHarris,
  Bohman,
  Boxcar,
  Cosine,
  FlatTop,
  Hamming,
  Hann,
  Nuttall,
  Parzen,
  Triangle,
  Exponential,
  Gaussian,
  GeneralCosine,
  GeneralGaussian,
  GeneralHamming,
  Kaiser,
  Taylor,
  Tukey,
  Welch,
};

struct Window {
  // One that is not symmetric is periodic: a symmetric one that is one longer, less its last weight.
  Vector<double> weights(size_t size, bool symmetric) const;

  WindowKind kind;
  double width = 1;  // in points: an exponential's tau, or a Gaussian's sigma
  double shape = 1;  // alpha, Kaiser's beta, a general Gaussian's power, or the decibels of Taylor's sidelobes
  std::optional<double> centre = {};      // of an exponential
  std::vector<double> coefficients = {};  // of a general cosine
  size_t sidelobes = 4;                   // Taylor's, as is the next
  bool normalized = true;
};

}  // namespace scidb::numeric
