// = <> < <= > >= and not. A comparison with a NaN is false, but for <>.
#include <array>
#include <functional>

#include "engine/expression/kernels.h"

namespace scidb {
namespace {

template <class Test>
struct MixedSigns {
  bool operator()(int64_t a, uint64_t b) const { return Test{}(static_cast<__int128>(a), static_cast<__int128>(b)); }
  bool operator()(uint64_t a, int64_t b) const { return Test{}(static_cast<__int128>(a), static_cast<__int128>(b)); }
};

template <class Test, TypeId type>
uint8_t test_bytes(std::string_view a, std::string_view b) {
  if constexpr (type == TypeId::String) return Test{}(a, b);
  return Test{}(compare_bytes(type, a, b), 0);
}

template <FunctionList::Kernel kernel>
void with_swapped_arguments(const KernelCall& call) {
  const std::array arguments = {call.arguments[1], call.arguments[0]};
  KernelCall swapped = call;
  swapped.arguments = arguments.data();
  kernel(swapped);
}

template <class Test>
void add_comparison(FunctionList& list, std::string_view name, std::string_view mirrored_name = {}) {
  const auto add = [&]<FunctionList::Kernel kernel>(TypeId left, TypeId right) {
    list.add(name, {left, right}, TypeId::Bool, kernel).reads_skip = is_bytes(left);
    if (mirrored_name.empty()) return;
    list.add(mirrored_name, {right, left}, TypeId::Bool, with_swapped_arguments<kernel>).reads_skip = is_bytes(left);
  };
  const auto add_fixed = [&]<class T>(T, TypeId type) {
    add.template operator()<simd_kernel<Test, uint8_t, T, T>>(type, type);
  };
  for_each_number_type(add_fixed);
  add.template operator()<simd_kernel<MixedSigns<Test>, uint8_t, int64_t, uint64_t>>(TypeId::Int64, TypeId::UInt64);
  add.template operator()<simd_kernel<MixedSigns<Test>, uint8_t, uint64_t, int64_t>>(TypeId::UInt64, TypeId::Int64);
  add_fixed(uint8_t{}, TypeId::Bool);
  add_fixed(uint8_t{}, TypeId::Char);
  add_fixed(int64_t{}, TypeId::DateTime);
  add_fixed(int32_t{}, TypeId::Date);
  for (const TypeId type : {TypeId::String, TypeId::Binary, TypeId::Uuid}) {
    add.template operator()<row_kernel<test_bytes<Test, TypeId::String>>>(type, type);
  }
  add.template operator()<row_kernel<test_bytes<Test, TypeId::DateTimeTz>>>(TypeId::DateTimeTz, TypeId::DateTimeTz);
  add.template operator()<row_kernel<test_bytes<Test, TypeId::Numeric>>>(TypeId::Numeric, TypeId::Numeric);
}

}  // namespace

void add_comparisons(FunctionList& list) {
  add_comparison<std::equal_to<>>(list, "=");
  add_comparison<std::not_equal_to<>>(list, "<>");
  add_comparison<std::less<>>(list, "<", ">");
  add_comparison<std::less_equal<>>(list, "<=", ">=");
  list.add_simd("not", {TypeId::Bool}, TypeId::Bool, simd_kernel<std::logical_not<>, uint8_t, uint8_t>);
}

}  // namespace scidb
