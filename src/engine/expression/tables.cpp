#include "engine/expression/tables.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <numeric>

#include "array/simd.h"
#include "array/tile_ops.h"
#include "engine/collect/key_grid.h"
#include "engine/collect/key_table.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/keyed_kernels.h"
#include "engine/mutex.h"

namespace scidb {
namespace {

using Kind = Expression::Kind;

// Makes row i of `results` the call's result at rows[i].
void set_results(const KernelCall& call, std::span<const Row> rows, const Column& results) {
  call.text->keep(results.text);
  with_width(width_of(results.type), [&]<class T>(T) {
    for (size_t i = 0; i < rows.size(); ++i) {
      call.result<T>()[rows[i]] = results.data<T>()[i];
      call.out_missing[rows[i]] = results.is_missing(i);
    }
  });
}

template <class Place>
void gather(const Buffer& results, size_t width, const Place* places, const KernelCall& call) {
  with_width(width, [&]<class T>(T) {
    const T* table = results.as<T>();
    T* out = call.result<T>();
#pragma GCC unroll 4
    for (size_t row = 0, size = call.size; row < size; ++row) out[row] = table[places[row]];
  });
}

ExpressionPtr call_on(std::string name, void (*kernel)(const KernelCall&), Owner state, const Expression& function,
                      ExpressionPtr argument, Nulls nulls = Nulls::Custom) {
  Expression result{Kind::Call, function.type, nulls == Nulls::Custom ? function.nullable : argument->nullable};
  result.function = {std::move(name), {argument->type.id},    function.type.id,   kernel,
                     nulls,           !is_harmless(function), !function.nullable, std::move(state)};
  result.size += argument->size;
  result.arguments = {std::move(argument)};
  return std::make_shared<const Expression>(std::move(result));
}

template <class T>
SCIDB_SIMD void offsets_from(const T* values, size_t size, T first, Row outside, Row* __restrict places) {
  using Wide = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  for (size_t row = 0; row < size; ++row) places[row] = std::min<Wide>(static_cast<T>(values[row] - first), outside);
}

// The results for consecutive integers, which many threads fill in as they need them.
class Table {
 public:
  // Without entries the integers themselves are the inputs, and the table lies around the first that it is asked for.
  Table(ExpressionPtr function, TypeId key_type, Column entries = {}, int64_t first = unplaced)
      : function_(std::move(function)),
        evaluator_(function_),
        key_type_(key_type),
        entries_(std::move(entries)),
        size_(entries_ ? entries_.size : span_of(key_type)),
        first_(first),
        width_(width_of(function_->type.id)),
        results_(Buffer::allocate(size_ + special_places, width_)),
        states_(Buffer::filled(size_ + special_places, unknown)) {
    std::memset(results_.as<char>() + skipped_place() * width_, 0, width_);
    states_.as<uint8_t>()[skipped_place()] = 0;
  }

  const ExpressionPtr& function() const { return function_; }
  bool has_entries() const { return static_cast<bool>(entries_); }

  void fill_entries() {
    Vector<Row> places(size_);
    std::iota(places.begin(), places.end(), 0);
    learn(places, entries_);
  }

  static void look_up(const KernelCall& call) {
    Table& self = state_of<Table>(call);
    const Buffer room = Buffer::allocate(call.size, sizeof(Row));
    Row* places = room.as<Row>();
    self.locate(call, places);
    if (self.read_states(call, places)) return gather(self.results_, self.width_, places, call);
    const Vector<Row> outside = self.learn_unknown(call, places);
    self.read_states(call, places);
    gather(self.results_, self.width_, places, call);
    if (outside.empty()) return;
    set_results(call, outside, self.evaluator_.evaluate_on(take(argument_column(call, self.key_type_), outside)));
  }

 private:
  static constexpr int64_t unplaced = INT64_MIN;
  // The state of a result that is known is its missing byte.
  static constexpr uint8_t unknown = 2;
  static constexpr size_t special_places = 3;
  // A query may have dozens of tables.
  static size_t span_of(TypeId key_type) {
    const size_t affordable = std::bit_floor(std::max<size_t>(memory_limit() / 2048, 256));
    return std::min(affordable, size_t{1} << std::min<size_t>(8 * width_of(key_type), 17));
  }
  Row outside_place() const { return size_; }
  Row null_place() const { return size_ + 1; }
  Row skipped_place() const { return size_ + 2; }

  void locate(const KernelCall& call, Row* places) {
    with_width(width_of(key_type_), [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        const T* values = call.argument<T>(0);
        for (size_t row = 0; first_ == unplaced && row < call.size; ++row) {
          if (call.skips(row) || (call.missing[0] && call.missing[0][row])) continue;
          int64_t expected = unplaced;
          first_.compare_exchange_strong(expected, static_cast<int64_t>((values[row] - size_ / 2) | 1));
        }
        offsets_from(values, call.size, static_cast<T>(first_), outside_place(), places);
      }
    });
    if (call.missing[0]) redirect_rows(call.missing[0], null_place(), {places, call.size});
    if (call.skip) redirect_rows(call.skip, skipped_place(), {places, call.size});
  }

  // Returns whether all are known.
  bool read_states(const KernelCall& call, const Row* places) const {
    const auto* states = states_.as<std::atomic<uint8_t>>();
    uint8_t all = 0, *missing = call.out_missing;
#pragma GCC unroll 4
    for (size_t row = 0, size = call.size; row < size; ++row) {
      all |= missing[row] = states[places[row]].load(std::memory_order_acquire);
    }
    return (all & unknown) == 0;
  }

  // Returns the rows that lie outside the table, which now count as skipped.
  Vector<Row> learn_unknown(const KernelCall& call, Row* places) {
    Vector<Row> rows, outside;
    for (size_t row = 0; row < call.size; ++row) {
      if (places[row] == outside_place()) {
        outside.push_back(row);
        places[row] = skipped_place();
      } else if (call.out_missing[row] == unknown) {
        rows.push_back(row);
      }
    }
    if (rows.empty()) return outside;
    std::sort(rows.begin(), rows.end(), [&](Row a, Row b) { return places[a] < places[b]; });
    rows.erase(std::unique(rows.begin(), rows.end(), [&](Row a, Row b) { return places[a] == places[b]; }), rows.end());
    Vector<Row> wanted(rows.size());
    std::transform(rows.begin(), rows.end(), wanted.begin(), [&](Row row) { return places[row]; });
    Vector<Row> entries = wanted;
    if (entries.back() == null_place()) entries.back() = no_row;
    learn(wanted, entries_ ? take(entries_, entries) : take(argument_column(call, key_type_), rows));
    return outside;
  }

  void learn(std::span<const Row> places, Column inputs) {
    const Column results = evaluator_.evaluate_on(std::move(inputs));
    const std::lock_guard lock(mutex_);
    text_.keep(results.text);
    with_width(width_, [&]<class T>(T) {
      for (size_t i = 0; i < places.size(); ++i) {
        std::atomic<uint8_t>& state = states_.as<std::atomic<uint8_t>>()[places[i]];
        if (state.load(std::memory_order_relaxed) != unknown) continue;
        results_.as<T>()[places[i]] = results.data<T>()[i];
        state.store(results.is_missing(i), std::memory_order_release);
      }
    });
  }

  ExpressionPtr function_;
  Evaluator evaluator_;
  TypeId key_type_;
  Column entries_;
  size_t size_;
  std::atomic<int64_t> first_;
  size_t width_;
  Buffer results_, states_;
  Mutex mutex_;
  TextArena text_;
};

ExpressionPtr look_up_in(const std::shared_ptr<Table>& table, ExpressionPtr key) {
  return call_on("table", Table::look_up, table, *table->function(), std::move(key));
}

const Table* table_of_integers(const Expression& expression) {
  if (expression.kind != Kind::Call || expression.function.kernel != Table::look_up) return nullptr;
  const auto* table = static_cast<const Table*>(expression.function.state.get());
  return table->has_entries() ? nullptr : table;
}

void read_results(const KernelCall& call) {
  const Column& results = state_of<Column>(call);
  gather(results.values, width_of(results.type), call.argument<uint16_t>(0), call);
}

// For results of which none is missing.
ExpressionPtr of_results(const Column& results, const Expression& function, ExpressionPtr codes) {
  const size_t width = width_of(results.type);
  const char* bytes = results.data<char>();
  if (!codes->nullable && std::memcmp(bytes, bytes + width, (results.size - 1) * width) == 0)
    return constant(results.at(0));
  if (results.type == TypeId::Bool && count_zeros(results.data<uint8_t>(), results.size) == results.size - 1) {
    const auto code = static_cast<uint16_t>(std::find(bytes, bytes + results.size, 1) - bytes);
    return call_function("=", {std::move(codes), constant(Value::of(TypeId::UInt16, code))});
  }
  return call_on("results", read_results, std::make_shared<Column>(results), function, std::move(codes), Nulls::Plain);
}

// The results for values of any type, as far as there is room.
class Memo {
 public:
  Memo(const ExpressionPtr& function, TypeId input)
      : evaluator_(function), input_(input), width_(width_of(function->type.id)) {}

  static void look_up(const KernelCall& call) {
    Memo& self = state_of<Memo>(call);
    const Vector<Row> unknown = self.recall(call);
    if (unknown.empty()) return;
    const Column inputs = take(argument_column(call, self.input_), unknown), keys = self.as_keys(inputs);
    Vector<Row> firsts;
    Vector<Row> places = KeyTable().insert({&keys, 1}, &firsts);
    // The nulls share one more row.
    const auto first_null = std::find(places.begin(), places.end(), no_row);
    if (first_null != places.end()) firsts.push_back(first_null - places.begin());
    std::replace(first_null, places.end(), no_row, static_cast<Row>(firsts.size() - 1));
    const Column distinct = take(inputs, firsts), results = self.evaluator_.evaluate_on(distinct);
    set_results(call, unknown, take(results, places));
    self.keep(self.as_keys(distinct), results);
  }

 private:
  // Values that are equal may still give other results, so their bits are compared.
  Column as_keys(Column values) const {
    values.type = is_bytes(input_)           ? TypeId::Binary
                  : input_ == TypeId::Double ? TypeId::Int64
                  : input_ == TypeId::Float  ? TypeId::Int32
                                             : input_;
    return values;
  }

  // Returns the rows whose results are not known.
  Vector<Row> recall(const KernelCall& call) {
    const Column keys = as_keys(needed_values(call, input_));
    const std::shared_lock lock(mutex_);
    const Vector<Row> places = table_.find({&keys, 1});
    Vector<Row> unknown, nulls;
    with_width(width_, [&]<class T>(T zero) {
      for (size_t row = 0; row < call.size; ++row) {
        const Row place = places[row];
        call.result<T>()[row] = place == no_row ? zero : reinterpret_cast<const T*>(results_.data())[place];
        call.out_missing[row] = place != no_row && missing_[place];
        if (place == no_row && !call.skips(row)) (of_null_ && keys.is_missing(row) ? nulls : unknown).push_back(row);
      }
    });
    if (!nulls.empty()) set_results(call, nulls, take(of_null_, Vector<Row>(nulls.size(), 0)));
    return unknown;
  }

  // The keys are distinct, and only the last may be missing.
  void keep(const Column& keys, const Column& results) {
    constexpr size_t most_values = size_t{1} << 20;
    const std::lock_guard lock(mutex_);
    if (keys.is_missing(keys.size - 1)) of_null_ = detach(results.slice(keys.size - 1, 1));
    if (table_.size() > most_values || bytes_ > memory_limit() / 16 || memory_in_use() > memory_limit() / 2) return;
    bytes_ += keys.byte_size() + results.byte_size() + keys.size * hashed_bytes;
    const Vector<Row> places = table_.find({&keys, 1});
    Vector<Row> rows;
    for (size_t row = 0; row < keys.size; ++row) {
      if (places[row] == no_row && !keys.is_missing(row)) rows.push_back(row);
    }
    const Column added = detach(take(results, rows));
    text_.keep(added.text);
    results_.insert(results_.end(), added.data<char>(), added.data<char>() + added.size * width_);
    for (size_t row = 0; row < added.size; ++row) missing_.push_back(added.is_missing(row));
    // Last, since it ends in a checkpoint, and a memo is used again after another task has failed.
    table_.insert({&keys, 1});
  }

  Evaluator evaluator_;
  TypeId input_;
  size_t width_;
  SharedMutex mutex_;
  KeyTable table_;
  Vector<char> results_;
  Vector<uint8_t> missing_;
  Column of_null_;
  TextArena text_;
  size_t bytes_ = 0;
};

bool is_same_input(const Expression& a, const Expression& b) {
  return &a == &b || (a.kind == Kind::Attribute && b.kind == Kind::Attribute && a.place == b.place);
}

}  // namespace

ExpressionPtr function_input(const Type& type) { return attribute_of({{{"input", type}}, {}}, 0); }

bool is_harmless(const Expression& expression) {
  if (expression.kind == Kind::Call && expression.function.reads_skip) return false;
  return std::all_of(expression.arguments.begin(), expression.arguments.end(),
                     [](const ExpressionPtr& argument) { return is_harmless(*argument); });
}

ExpressionPtr with_arguments(const ExpressionPtr& expression, std::vector<ExpressionPtr> arguments) {
  if (arguments == expression->arguments) return expression;
  const auto is = [&](size_t place, bool truth) {
    return arguments[place]->kind == Kind::Constant && arguments[place]->constant == Value::boolean(truth);
  };
  if (expression->kind == Kind::Call) return call(expression->function, std::move(arguments));
  if (expression->kind == Kind::If) {
    if (arguments[0]->kind == Kind::Constant) return arguments[is(0, true) ? 1 : 2];
    return if_else(arguments[0], arguments[1], arguments[2]);
  }
  const bool decisive = expression->kind == Kind::Or;
  if (is(0, decisive) || is(1, !decisive)) return arguments[0];
  if (is(0, !decisive) || (is(1, decisive) && is_harmless(*arguments[0]))) return arguments[1];
  return decisive ? logical_or(arguments[0], arguments[1]) : logical_and(arguments[0], arguments[1]);
}

ExpressionPtr of_entries(ExpressionPtr function, Column entries, ExpressionPtr place, int64_t first) {
  return look_up_in(std::make_shared<Table>(std::move(function), place->type.id, std::move(entries), first), place);
}

ExpressionPtr of_codes(ExpressionPtr function, Column entries, ExpressionPtr codes) {
  if (!is_harmless(*function)) return of_entries(std::move(function), std::move(entries), std::move(codes));
  const Evaluator evaluator(function);
  if (!codes->nullable || evaluator.evaluate_on(Column::repeat(Value::null(entries.type), 1)).is_missing(0)) {
    const Column results = evaluator.evaluate_on(entries);
    if (!results.has_missing()) return of_results(results, *function, codes);
  }
  const auto table = std::make_shared<Table>(std::move(function), TypeId::UInt16, std::move(entries), 0);
  table->fill_entries();
  return look_up_in(table, std::move(codes));
}

ExpressionPtr remembered(ExpressionPtr function, ExpressionPtr value) {
  const Type type = value->type;
  const auto memo = std::make_shared<Memo>(function, type.id);
  if (!KeyGrid::takes(type.id)) return call_on("memo", Memo::look_up, memo, *function, std::move(value));
  ExpressionPtr hashed = call_on("memo", Memo::look_up, memo, *function, function_input(type));
  return look_up_in(std::make_shared<Table>(std::move(hashed), type.id), std::move(value));
}

bool remembers(const Expression& expression) {
  return expression.function.kernel == Memo::look_up || table_of_integers(expression) ||
         std::any_of(expression.arguments.begin(), expression.arguments.end(),
                     [](const ExpressionPtr& argument) { return remembers(*argument); });
}

ExpressionPtr with_tables_extended(const ExpressionPtr& expression) {
  std::vector<ExpressionPtr> arguments, functions;
  ExpressionPtr key;
  bool has_one_key = true;
  for (const ExpressionPtr& given : expression->arguments) {
    const ExpressionPtr& argument = arguments.emplace_back(with_tables_extended(given));
    const Table* table = table_of_integers(*argument);
    functions.push_back(table ? table->function() : argument);
    if (table && !key) key = argument->arguments[0];
    has_one_key &= table ? is_same_input(*key, *argument->arguments[0]) : argument->kind == Kind::Constant;
  }
  if (!key || !has_one_key) return with_arguments(expression, std::move(arguments));
  return look_up_in(std::make_shared<Table>(with_arguments(expression, std::move(functions)), key->type.id), key);
}

}  // namespace scidb
