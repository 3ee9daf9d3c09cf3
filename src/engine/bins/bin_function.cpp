#include "engine/bins/bin_function.h"

#include <array>

#include "engine/bins/keys.h"
#include "engine/expression/keyed_kernels.h"

namespace scidb {
namespace {

void find_bins(const KernelCall& call) {
  const Bins& bins = state_of<Bins>(call);
  const Column values = argument_column(call, bins.type());
  // What lies under a skipped decimal may not be one.
  for_each_row_block(call.size, is_bytes(values.type) ? call.skip : nullptr, [&](const RowBlock& rows) {
    if (!rows.listed) return bins.place(values, rows, call.result<uint32_t>() + rows.first);
    std::array<uint32_t, RowBlock::capacity> found;
    bins.place(values, rows, found.data());
    for (size_t row = 0; row < rows.size; ++row) call.result<uint32_t>()[rows[row]] = found[row];
  });
}

}  // namespace

ExpressionPtr bin_of(ExpressionPtr value, std::span<const int64_t> cuts) {
  const TypeId type = value->type.id;
  return call({.name = "bin",
               .parameters = {type},
               .result = TypeId::Int32,
               .kernel = find_bins,
               .reads_skip = is_bytes(type),
               .state = std::make_shared<Bins>(type, cuts)},
              {std::move(value)});
}

}  // namespace scidb
