// A libFuzzer target for AFL and the file formats. The input is a statement and, after a zero byte, the file $1.
#include "afl/statement.h"
#include "engine.h"
#include "formats/export.h"
#include "support/no_arrays.h"

namespace {

class Bare : public scidb::afl::Environment {
  scidb::Catalog& catalog() override { return no_arrays_; }

  scidb::testing::NoArrays no_arrays_;
};

void run_statement(std::string_view input) {
  using namespace scidb;
  const std::string_view text = input.substr(0, input.find('\0'));
  // libnetcdf is not ours, and reads in a child process.
  if (text.find("netcdf") != std::string_view::npos) return;
  Bare environment;
  environment.dialect = text.size() % 2 == 0 ? Dialect::Classic : Dialect::Modern;
  environment.parameters = {afl::FileParameter{Bytes::copy_of(input.substr(std::min(text.size() + 1, input.size())))}};
  const NodePtr plan = afl::Statement::parse(text, environment).bind(environment, afl::Purpose::Execute);
  if (plan) formats::print_array(*plan, "dcsv", environment.dialect, [](std::string_view) {});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return scidb::fuzz::run(data, size, [](std::string_view input) { run_statement(input); });
}
