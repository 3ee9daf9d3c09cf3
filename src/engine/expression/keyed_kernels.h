// For kernels that look their argument up in a table, which they fill as they go.
#pragma once

#include "array/tile_ops.h"
#include "engine/expression/expression.h"

namespace scidb {

// On the high side, for one value in a hash table.
inline constexpr size_t hashed_bytes = 96;

template <class State>
State& state_of(const KernelCall& call) {
  return *static_cast<State*>(const_cast<void*>(call.state));
}

// Only for as long as the call lasts.
inline Column argument_column(const KernelCall& call, TypeId type, size_t place = 0) {
  return {type, call.size, Buffer(Owner(), call.arguments[place]), Buffer(Owner(), call.missing[place])};
}

// The same with the skipped rows missing too, so that a KeyTable leaves them out.
inline Column needed_values(const KernelCall& call, TypeId type) {
  Column values = argument_column(call, type);
  values.missing = either(values.missing, Buffer(Owner(), call.skip), call.size);
  return values;
}

}  // namespace scidb
