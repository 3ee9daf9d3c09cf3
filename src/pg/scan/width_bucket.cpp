// The rounding at a bucket's edge differs among PostgreSQL's versions, so the server is asked where each edge is.
#include "pg/scan/width_bucket.h"

#include <algorithm>
#include <numeric>

#include "array/error.h"
#include "engine/bins/bin_function.h"
#include "engine/bins/keys.h"
#include "pg/scan/kernels.h"

#include "pg/guard.h"

extern "C" {
#include <utils/fmgrprotos.h>
}

namespace scidb::pg {
namespace {

// The bin past the last bucket holds NaN.
void refuse_nan(const KernelCall& call) {
  const int32_t *bins = call.argument<int32_t>(0), of_nan = *static_cast<const int32_t*>(call.state);
  std::copy_n(bins, call.size, call.result<int32_t>());
  if (std::count(bins, bins + call.size, of_nan) == 0) return;
  for (size_t row = 0; row < call.size; ++row) {
    if (bins[row] == of_nan && !call.skips(row)) throw error({"2201G"}, "the operand of width_bucket cannot be NaN");
  }
}

}  // namespace

bool suit_width_bucket(double low, double high, int count) {
  constexpr double greatest_bound = 1e100;
  constexpr int most_buckets = 10'000;
  return -greatest_bound < low && low < high && high < greatest_bound && count > 0 && count <= most_buckets;
}

ExpressionPtr sql_width_bucket(ExpressionPtr value, double low, double high, int count) {
  const auto bucket_at = [&](int64_t key) {
    return DatumGetInt32(DirectFunctionCall4(width_bucket_float8, Float8GetDatum(real_of_key(key)), Float8GetDatum(low),
                                             Float8GetDatum(high), Int32GetDatum(count)));
  };
  Vector<int64_t> cuts(count + 2, nan_key);
  server([&] {
    int64_t before = key_of_real(low) - 1;
    for (int bucket = 1; bucket <= count + 1; ++bucket) {
      int64_t first = key_of_real(high);
      const double edge = low + (high - low) * (bucket - 1) / count, margin = 1e-15 * std::max(-low, high);
      for (const int64_t near : {key_of_real(edge - margin), key_of_real(edge + margin)}) {
        if (before < near && near < first) (bucket_at(near) < bucket ? before : first) = near;
      }
      while (before + 1 < first) {
        const int64_t middle = std::midpoint(before, first);
        (bucket_at(middle) < bucket ? before : first) = middle;
      }
      cuts[bucket - 1] = first;
    }
  });
  return call_kernel("bucket", refuse_nan, TypeId::Int32, {bin_of(std::move(value), cuts)}, true,
                     std::make_shared<int32_t>(count + 2));
}

}  // namespace scidb::pg
