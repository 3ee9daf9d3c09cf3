#include <algorithm>
#include <deque>

#include "engine/runtime.h"
#include "pg/scan/kernels.h"
#include "pg/scan/on_server.h"
#include "pg/scan/trees.h"

extern "C" {
#include <access/htup_details.h>
#include <access/xact.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_type.h>
#include <utils/builtins.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
#include <utils/resowner.h>
#include <utils/syscache.h>
}

namespace scidb::pg {
namespace {

// A column's values, in the current context.
struct Datums {
  Datums(const Column& column, Oid type) : values(column.size), nulls(Buffer::allocate(column.size, sizeof(bool))) {
    to_datums(column, {type}, values.data(), nulls.as<bool>());
  }
  explicit Datums(size_t size) : values(size), nulls(Buffer::filled(size, 1)) {}

  NullableDatum at(size_t row) const { return {values[row], nulls.as<bool>()[row]}; }
  void set(size_t row, NullableDatum datum) {
    values[row] = datum.value;
    nulls.as<bool>()[row] = datum.isnull;
  }
  Column column(Oid type) const { return from_datums(held_type(type).id, type, values, nulls.as<bool>()); }

  Vector<Datum> values;
  Buffer nulls;
};

struct ServerExpression {
  Term term;
  const PlanExpressions* expressions;
  TypeId input;
};

void evaluate_expression(const KernelCall& call) {
  const auto& self = *static_cast<const ServerExpression*>(call.state);
  const Buffer skip(Owner(), call.skip);
  const Column inputs{self.input, call.size, Buffer(Owner(), call.arguments[0]),
                      either(Buffer(Owner(), call.missing[0]), skip, call.size)};
  Column results;
  on_backend_thread([&] {
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    Datums datums(inputs, self.term[0].type());
    for (size_t row = 0; row < call.size; ++row) {
      if (!call.skips(row)) datums.set(row, self.expressions->evaluate(self.term.number(), datums.at(row)));
    }
    results = datums.column(self.term.type());
  });
  call.text->keep(results.text);
  std::memcpy(call.out, results.data<char>(), call.size * width_of(results.type));
  if (results.missing) std::memcpy(call.out_missing, results.missing_bytes(), call.size);
}

// A built-in aggregate's functions. Its members that take or give a Datum are server calls.
class Transitions {
 public:
  explicit Transitions(Term aggregate) : term(aggregate) {
    const ContextSwitch for_functions(memory.get());
    server([&] { look_up(); });
  }

  // The functions ask the node that calls them where their states belong.
  void use(MemoryContext states) { caller_->curaggcontext = states; }
  NullableDatum first_state() const {
    return {initial_.isnull ? 0 : datumCopy(initial_.value, by_value_, length_), initial_.isnull};
  }

  // No argument is null.
  void advance(NullableDatum& state, std::span<const Datums> arguments, size_t row) {
    LOCAL_FCINFO(call, 3);
    InitFunctionCallInfoData(*call, &step_, static_cast<short>(arguments.size() + 1), term.detail(Term::Collation),
                             as_node(caller_), nullptr);
    call->args[0] = state;
    for (size_t place = 0; place < arguments.size(); ++place) call->args[place + 1] = arguments[place].at(row);
    const Datum next = state.isnull && step_.fn_strict ? call->args[1].value : FunctionCallInvoke(call);
    if (by_value_ || state.isnull || next != state.value) {
      MemoryContext outer = MemoryContextSwitchTo(caller_->curaggcontext);
      if (!by_value_ && !state.isnull) pfree(DatumGetPointer(state.value));
      state = {datumCopy(next, by_value_, length_), false};
      MemoryContextSwitchTo(outer);
    }
  }

  NullableDatum result(NullableDatum state) {
    if (!OidIsValid(final_.fn_oid) || (state.isnull && final_.fn_strict)) return state;
    LOCAL_FCINFO(call, 1);
    InitFunctionCallInfoData(*call, &final_, 1, term.detail(Term::Collation), as_node(caller_), nullptr);
    call->args[0] = state;
    const Datum value = FunctionCallInvoke(call);
    return {value, call->isnull};
  }

  const Term term;
  const ScratchContext memory;

 private:
  void look_up() {
    HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(term.detail(Term::AggregateFunction)));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for an aggregate");
    const auto* record = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(tuple));
    fmgr_info(record->aggtransfn, &step_);
    if (OidIsValid(record->aggfinalfn)) fmgr_info(record->aggfinalfn, &final_);
    get_typlenbyval(record->aggtranstype, &length_, &by_value_);
    const Datum written = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &initial_.isnull);
    if (!initial_.isnull) {
      Oid input = InvalidOid, parameter = InvalidOid;
      getTypeInputInfo(record->aggtranstype, &input, &parameter);
      initial_.value = OidInputFunctionCall(input, TextDatumGetCString(written), parameter, -1);
    }
    ReleaseSysCache(tuple);
    caller_ = makeNode(WindowAggState);
  }

  FmgrInfo step_{}, final_{};
  int16 length_ = 0;
  bool by_value_ = false;
  NullableDatum initial_{};
  WindowAggState* caller_ = nullptr;
};

std::vector<Datums> datums_of(Term aggregate, std::span<const Column> arguments, size_t first, size_t count) {
  std::vector<Datums> datums;
  for (const Column& argument : arguments)
    datums.emplace_back(argument.slice(first, count), aggregate[static_cast<int>(datums.size())].type());
  return datums;
}

// It may be destroyed on any thread, so after a failure its states are freed with the transitions' memory.
class ServerAccumulator final : public Accumulator {
 public:
  explicit ServerAccumulator(Transitions& transitions) : transitions_(transitions) {}

  void resize(size_t groups) override {
    constexpr size_t state_bytes = 256;
    if (groups > size_) reserved_.emplace_back((groups - std::exchange(size_, groups)) * state_bytes);
  }

  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    constexpr size_t step = 2048;
    for (size_t first = 0; first < groups.size(); first += step) {
      const size_t count = std::min(step, groups.size() - first);
      with_states([&] {
        const std::vector<Datums> datums = datums_of(transitions_.term, arguments, first, count);
        server([&] {
          for (size_t row = 0; row < count; ++row) {
            if (groups[first + row] != no_row) transitions_.advance(states_[groups[first + row]], datums, row);
          }
        });
      });
    }
  }

  void merge(const Accumulator& /*other*/, std::span<const Row> /*groups*/) override {
    throw error(sqlstate::internal, "the states of an aggregate that runs on the server cannot be merged");
  }

  Column finish() override {
    Column results;
    with_states([&] {
      Datums datums(size_);
      for (size_t group = 0; group < size_; ++group) {
        checkpoint();
        datums.set(group, server([&] { return transitions_.result(states_[group]); }));
      }
      results = datums.column(transitions_.term.type());
      server([&] { MemoryContextDelete(context_); });
    });
    return results;
  }

 private:
  void with_states(FunctionRef<void()> work) {
    on_backend_thread([&] {
      if (!context_) {
        context_ = server(
            [&] { return AllocSetContextCreate(transitions_.memory.get(), "scidb states", ALLOCSET_DEFAULT_SIZES); });
      }
      for (const ContextSwitch for_states(context_); states_.size() < size_;) {
        states_.push_back(server([&] { return transitions_.first_state(); }));
      }
      transitions_.use(context_);
      const ScratchContext scratch;
      const ContextSwitch in_scratch(scratch.get());
      work();
    });
  }

  Transitions& transitions_;
  MemoryContext context_ = nullptr;
  Vector<NullableDatum> states_;
  size_t size_ = 0;
  std::deque<Reservation> reserved_;
};

class RunningState {
 public:
  explicit RunningState(Term aggregate) : transitions_(aggregate) { transitions_.use(memory_.get()); }

  Column scan(std::span<const Column> arguments, const Column& places, std::span<const Row> wanted) {
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    const std::vector<Datums> datums = datums_of(transitions_.term, arguments, 0, places.size);
    Datums results(wanted.size());
    server([&] {
      int16 length = 0;
      bool by_value = false;
      get_typlenbyval(transitions_.term.type(), &length, &by_value);
      for (size_t row = 0, next = 0; row < places.size; ++row) {
        if (places.data<int64_t>()[row] == 0) restart();
        const auto is_null = [&](const Datums& argument) { return argument.at(row).isnull; };
        if (std::ranges::none_of(datums, is_null)) transitions_.advance(state_, datums, row);
        if (next == wanted.size() || wanted[next] != row) continue;
        const NullableDatum result = transitions_.result(state_);
        results.set(next++, {result.isnull ? 0 : datumCopy(result.value, by_value, length), result.isnull});
      }
    });
    return results.column(transitions_.term.type());
  }

 private:
  // A server call.
  void restart() {
    MemoryContextReset(memory_.get());
    MemoryContext outer = MemoryContextSwitchTo(memory_.get());
    state_ = transitions_.first_state();
    MemoryContextSwitchTo(outer);
  }

  Transitions transitions_;
  const ScratchContext memory_;
  NullableDatum state_{};
};

// A cancel, a lack of memory or a conflict would have stopped any query.
bool depends_on_data(int code) {
  const int category = ERRCODE_TO_CATEGORY(code);
  return category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_INSUFFICIENT_RESOURCES &&
         category != ERRCODE_TRANSACTION_ROLLBACK;
}

}  // namespace

Type held_type(Oid type) { return is_computable(type) ? computing_type(type) : afl_type_of(type); }

ExpressionPtr evaluated_on_server(Term term, const PlanExpressions& expressions, ExpressionPtr input) {
  const TypeId type = input->type.id;
  return call({.name = "sql on server",
               .parameters = {type},
               .result = held_type(term.type()).id,
               .kernel = evaluate_expression,
               .nulls = Nulls::Custom,
               .reads_skip = term.detail(Term::IsHarmless) == 0,
               .state = std::make_shared<ServerExpression>(ServerExpression{term, &expressions, type})},
              {std::move(input)});
}

Aggregate aggregated_on_server(Term aggregate, std::vector<ExpressionPtr> arguments) {
  const auto transitions = std::make_shared<Transitions>(aggregate);
  return {.name = "part",
          .type = held_type(aggregate.type()),
          .arguments = std::move(arguments),
          .make_accumulator = [transitions] { return std::make_unique<ServerAccumulator>(*transitions); }};
}

ServerScanner running_on_server(Term aggregate) {
  return std::bind_front(&RunningState::scan, std::make_shared<RunningState>(aggregate));
}

bool try_ahead(FunctionRef<void()> attempt) {
  if (IsInParallelMode()) return false;
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  server([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(context);
  bool succeeded = false;
  std::exception_ptr fatal;
  try {
    attempt();
    succeeded = true;
  } catch (const Error& failure) {
    if (!failure.state.code.starts_with("22")) fatal = std::current_exception();
  } catch (const ServerError& failure) {
    // Its data is freed with the subtransaction.
    const int code = failure.data->sqlerrcode;
    if (!depends_on_data(code)) fatal = std::make_exception_ptr(Error({unpack_sql_state(code)}, failure.what()));
  } catch (...) {
    fatal = std::current_exception();
  }
  server([&] { succeeded ? ReleaseCurrentSubTransaction() : RollbackAndReleaseCurrentSubTransaction(); });
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  if (fatal) std::rethrow_exception(fatal);
  return succeeded;
}

}  // namespace scidb::pg
