// Eigen, as the decompositions use it.
#pragma once

#define EIGEN_NO_DEBUG            // its assertions would end the process
#define EIGEN_MAX_ALIGN_BYTES 64  // a cache line

#include <Eigen/Core>
#include <Eigen/Householder>
#include <algorithm>
#include <cmath>

namespace scidb::numeric {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A power of two, so exact, that brings a magnitude near 1. Squares of the scaled values neither overflow nor vanish.
inline double scale_for(double largest) {
  return largest > 0 && std::isfinite(largest) ? std::ldexp(1.0, -std::max(std::ilogb(largest), -1000)) : 1;
}

}  // namespace scidb::numeric
