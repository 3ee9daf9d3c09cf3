// A libFuzzer target for the MODEL_DATA of an ARIMA model. test/fuzz/run builds and runs it.
#include "uaf/functions/stored_arima.h"

#include <cstdint>
#include <cstdlib>

// Whatever decodes must survive the encoder, and be safe to filter and to forecast with.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb;
  const std::string_view mark("ARIMA\0\0\1", 8), rest(reinterpret_cast<const char*>(data), size);
  std::optional<uaf::StoredArima> stored = uaf::decode_arima(std::string(mark) += rest);
  if (!stored) return 0;
  const Vector<char> bytes = uaf::encode_arima(*stored);
  if (bytes.size() != mark.size() + size) std::abort();

  constexpr size_t horizon = 5;
  std::vector<numeric::Values> regressors;
  for (size_t field = 1; field < stored->fields.size(); ++field) {
    stored->fields[field].resize(stored->size() + horizon);
    regressors.emplace_back(stored->fields[field]);
  }
  numeric::arima_errors(stored->model, {stored->fields[0], regressors});
  numeric::predict_arima(stored->model, {stored->fields[0], regressors}, horizon);
  return 0;
}
