// MODEL_DATA: an ARIMA model together with its series, which is all that a later statement needs.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "array/column.h"
#include "numeric/forecast/arima.h"
#include "uaf/function.h"

namespace scidb::uaf {

inline constexpr size_t max_regressors = 10;
inline constexpr std::array stored_axis_types = {TypeId::Int64, TypeId::Double, TypeId::Date, TypeId::DateTime,
                                                 TypeId::DateTimeTz};

struct StoredArima {
  size_t size() const { return fields[0].size(); }

  numeric::ArimaModel model;
  std::vector<double> standard_errors = {};
  size_t fitted = 0;  // the points after these are held out
  Column axis = {};
  std::vector<Vector<double>> fields = {};  // the series, then its regressors
};

Vector<char> encode_arima(const StoredArima& stored);
// The bytes may come from anywhere. Gives nothing unless they are a model that is safe to use.
std::optional<StoredArima> decode_arima(std::string_view bytes);

// ARTMODEL, and the properties by which a later statement knows the ART.
LayerId add_model_layer(Call& call, TypeId axis_type, size_t regressors, bool holds_out);
void write_model(Instance& instance, LayerId layer, const StoredArima& stored);

// The model of each instance of an input: an ART, or a table with MODEL_DATA.
class ModelInput {
 public:
  ModelInput(Call& call, size_t input);
  StoredArima read(const Instance& instance) const;

 private:
  size_t place_;
};

}  // namespace scidb::uaf
