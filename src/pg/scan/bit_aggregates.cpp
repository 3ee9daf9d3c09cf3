#include "pg/scan/bit_aggregates.h"

#include "array/simd.h"
#include "cluster/plan_format.h"
#include "engine/aggregate/state_for_each_group.h"
#include "engine/expression/functions.h"

namespace scidb::pg {
namespace {

using enum AggregateKind;

template <AggregateKind rule>
struct Bits {
  static int64_t combined(int64_t a, int64_t b) { return rule == BitAnd ? a & b : rule == BitOr ? a | b : a ^ b; }
  SCIDB_WIDE_SIMD static int64_t of_all(const int64_t* values, size_t size) {
    int64_t all = Bits().bits;
#pragma GCC unroll 4
    for (size_t row = 0; row < size; ++row) all = combined(all, values[row]);
    return all;
  }

  int64_t bits = rule == BitAnd ? -1 : 0;
  int64_t has_values = 0;  // wide, so that a state that is sent has no padding
};

template <AggregateKind rule, class State = Bits<rule>>
class BitTotals final : public RowByRow<BitTotals<rule>, State> {
 public:
  BitTotals() : RowByRow<BitTotals, State>(TypeId::Int64) {}

  std::string kind() const override { return rule == BitAnd ? "bit_and" : rule == BitOr ? "bit_or" : "bit_xor"; }
  bool takes_runs() const override { return true; }
  void add_run(std::span<const Column> arguments, GroupRun run) override {
    merge_state(this->state_of(run.group),
                {State::of_all(arguments[0].data<int64_t>() + run.first, run.end - run.first), 1});
  }
  static void add_row(State& state, std::span<const Column> arguments, size_t row) {
    merge_state(state, {arguments[0].data<int64_t>()[row], 1});
  }
  static void merge_state(State& state, const State& other) {
    state = {State::combined(state.bits, other.bits), state.has_values | other.has_values};
  }
  static Value result(const State& state) {
    return state.has_values != 0 ? Value::integer(state.bits) : Value::null(TypeId::Int64);
  }
};

template <AggregateKind rule>
Aggregate bit_totals(const ExpressionPtr& argument) {
  return {.name = "part", .type = TypeId::Int64, .arguments = {cast(argument, TypeId::Int64)}, .make_accumulator = [] {
            return std::make_unique<BitTotals<rule>>();
          }};
}

// For another server to find them among.
std::vector<Aggregate> every_bit_aggregate(const std::vector<ExpressionPtr>& arguments) {
  if (arguments.size() != 1 || arguments[0]->type.id != TypeId::Int64) return {};
  return {bit_totals<BitAnd>(arguments[0]), bit_totals<BitOr>(arguments[0]), bit_totals<BitXor>(arguments[0])};
}

const cluster::FamilyRegistration bit_registration(cluster::AggregateFamily{"sql bits", every_bit_aggregate});

}  // namespace

Aggregate bit_aggregate(AggregateKind kind, const ExpressionPtr& argument) {
  return (kind == BitAnd ? bit_totals<BitAnd> : kind == BitOr ? bit_totals<BitOr> : bit_totals<BitXor>)(argument);
}

}  // namespace scidb::pg
