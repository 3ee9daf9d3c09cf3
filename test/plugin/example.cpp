// A plugin with one scalar function, one aggregate and one operator. docs/plugins.md shows how to build and load it.
#include <scidb_pg/plugin.h>

#include <stdexcept>

namespace {

void to_celsius(const scidb_pg::Calls& calls) {
  const auto* kelvin = calls.argument<double>(0);
  for (size_t i = 0; i < calls.size; ++i) {
    if (kelvin[i] < 0 && !calls.is_skipped(i)) throw std::domain_error("nothing is colder than 0 K");
    calls.results<double>()[i] = kelvin[i] - 273.15;
  }
}

struct HarmonicMean {
  static void add(void* state, const void* value) {
    const HarmonicMean one{1, 1 / *static_cast<const double*>(value)};
    merge(state, &one);
  }
  static void merge(void* state, const void* later) {
    static_cast<HarmonicMean*>(state)->count += static_cast<const HarmonicMean*>(later)->count;
    static_cast<HarmonicMean*>(state)->inverses += static_cast<const HarmonicMean*>(later)->inverses;
  }
  static bool finish(const void* state, void* result) {
    const auto& [count, inverses] = *static_cast<const HarmonicMean*>(state);
    *static_cast<double*>(result) = count / inverses;
    return count > 0;
  }

  double count, inverses;
};

std::string diagonal_schema(const scidb_pg::OperatorCall& call) {
  if (call.dimensions.size() != 2 || call.attributes[0].type != "double") {
    throw std::invalid_argument("the input must be a matrix of doubles");
  }
  return "<diagonal:double null>[i=" + std::to_string(call.dimensions[0].low) + ":" +
         std::to_string(call.dimensions[0].high) + "]";
}

void diagonal(const scidb_pg::OperatorCall& /*call*/, scidb_pg::CellStream& stream) {
  for (scidb_pg::Cells cells; (cells = stream.read()).size > 0;) {
    const auto& [values, missing] = cells.attributes[0];
    std::vector<int64_t> positions;
    std::vector<double> kept;
    std::vector<uint8_t> kept_missing;
    for (size_t i = 0; i < cells.size; ++i) {
      if (cells.positions[0][i] != cells.positions[1][i]) continue;
      positions.push_back(cells.positions[0][i]);
      kept.push_back(static_cast<const double*>(values)[i]);
      kept_missing.push_back(missing ? missing[i] : 0);
    }
    stream.write({kept.size(), {positions.data()}, {{kept.data(), kept_missing.data()}}});
  }
}

}  // namespace

SCIDB_PLUGIN(registry) {
  registry.add(scidb_pg::ScalarFunction{"celsius", {"double"}, "double", to_celsius});
  registry.add(scidb_pg::AggregateFunction{"hmean", "The harmonic mean.", "double", "double", sizeof(HarmonicMean),
                                           HarmonicMean::add, HarmonicMean::merge, HarmonicMean::finish});
  registry.add(scidb_pg::ArrayOperator{"diagonal", "diagonal(matrix)", "The cells where row and column are equal.",
                                       diagonal_schema, diagonal});
}
