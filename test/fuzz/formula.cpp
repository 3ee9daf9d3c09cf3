// A libFuzzer target for the formulas of series functions. test/fuzz/run builds and runs it.
#include "uaf/formula.h"

#include <array>
#include <cstdint>
#include <cstdlib>

#include "array/error.h"

namespace scidb::uaf {
namespace {

// Whatever parses must evaluate without an error.
void evaluate(const Formula& formula) {
  const std::array values{Value::real(0), Value::real(-1.5), Value::real(1e308), Value::null(TypeId::Double)};
  const Column column = Column::from_values(TypeId::Double, values);
  const std::array columns{column, column};
  std::array<double, values.size()> results{};
  try {
    formula.evaluate({columns, 0}, 0, results);
  } catch (const Error&) {
    std::abort();
  }
}

template <class Parse>
void allow_mistakes(const Parse& parse) {
  try {
    parse();
  } catch (const Error& mistake) {
    if (!mistake.state.code.starts_with("42") && !mistake.state.code.starts_with("54")) std::abort();
  }
}

}  // namespace
}  // namespace scidb::uaf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb::uaf;
  const std::string text = "Y=" + std::string(reinterpret_cast<const char*>(data), size);
  const std::array<Field, 2> fields{{{"u"}, {"v"}}};
  allow_mistakes([&] { evaluate(parse_formula(text, fields)); });
  allow_mistakes([&] {
    for (const ModelTerm& term : parse_model(text, fields)) evaluate(term.factor);
  });
  return 0;
}
