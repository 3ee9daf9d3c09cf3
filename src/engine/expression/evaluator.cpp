#include "engine/expression/evaluator.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "array/error.h"
#include "array/read_ahead.h"
#include "array/simd.h"
#include "engine/expression/fusion.h"
#include "engine/expression/small_integers.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

using Kind = Expression::Kind;

// The values that one step works on, or more of narrow ones. A few such vectors fit the L1 cache.
constexpr size_t shortest_vector = 512, longest_vector = shortest_vector * sizeof(double);
constexpr size_t most_arguments = 8;
constexpr std::array<uint8_t, longest_vector> no_mask{};

// Room for one step's result. The padding keeps slots from sharing cache sets.
struct Slot {
  alignas(64) std::array<std::string_view, shortest_vector> values;
  std::array<uint8_t, longest_vector> missing, skip;
  std::array<char, 320> padding;
};

struct Step {
  const Expression* expression;
  std::vector<Step> arguments = {};
  size_t slot = 0;
  size_t mask_slot = 0;
  size_t slices = 1;
  std::vector<size_t> slice_bytes = {};  // of each argument, then of the result
  bool reads_skip = false;               // it or any step below it
  Column constant = {};
};

struct Operand {
  const void* values;
  const uint8_t* missing;
};

const uint8_t* or_none(const uint8_t* mask) { return mask ? mask : no_mask.data(); }

SCIDB_WIDE_SIMD void mark_either(const uint8_t* a, const uint8_t* b, uint8_t* out, size_t size) {
  for (size_t i = 0; i < size; ++i) out[i] = (a[i] | b[i]) != 0;
}

SCIDB_WIDE_SIMD void mark_too(const uint8_t* mask, uint8_t* __restrict out, size_t size) {
  for (size_t i = 0; i < size; ++i) out[i] |= mask[i] != 0;
}

// A comparison would make the compiler widen every lane.
uint8_t as_bit(uint8_t byte) { return byte < 1 ? byte : 1; }

// Marks the rows that are skipped already, or where "the condition is `value`" is as `when` says.
SCIDB_WIDE_SIMD void mark_where(Operand condition, uint8_t value, bool when, const uint8_t* skip, uint8_t* out,
                                size_t size) {
  const auto* truth = static_cast<const uint8_t*>(condition.values);
  const uint8_t flip = when;
  for (size_t i = 0; i < size; ++i) {
    const uint8_t differs = (as_bit(truth[i]) ^ value) | as_bit(condition.missing[i]);
    out[i] = skip[i] | (differs ^ flip);
  }
}

template <class T>
SCIDB_WIDE_SIMD void choose(const uint8_t* take_second, const T* first, const T* second, T* out, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    const T a = first[i];
    const T b = second[i];
    out[i] = take_second[i] ? b : a;
  }
}

// `decisive` is the value that settles the result: false for `and`, true for `or`.
SCIDB_WIDE_SIMD void combine_truths(Operand left, Operand right, uint8_t decisive, uint8_t* __restrict out,
                                    uint8_t* __restrict missing, size_t size) {
  const auto* a = static_cast<const uint8_t*>(left.values);
  const auto* b = static_cast<const uint8_t*>(right.values);
  const uint8_t yielding = decisive ^ 1;
  if (!left.missing && !right.missing) {
    for (size_t i = 0; i < size; ++i) out[i] = ((as_bit(a[i]) ^ yielding) | (as_bit(b[i]) ^ yielding)) ^ yielding;
    return;
  }
  const uint8_t *a_missing = or_none(left.missing), *b_missing = or_none(right.missing);
  for (size_t i = 0; i < size; ++i) {
    const uint8_t no_a = as_bit(a_missing[i]), no_b = as_bit(b_missing[i]);
    const uint8_t settled = ((as_bit(a[i]) ^ yielding) & ~no_a) | ((as_bit(b[i]) ^ yielding) & ~no_b);
    out[i] = settled ^ yielding;
    missing[i] = (no_a | no_b) & ~settled;
  }
}

// A step that is most of the work is done in slices, between which more is read ahead.
size_t slices_of(const Expression& expression, bool is_root) {
  const Function& function = expression.function;
  if (expression.kind != Kind::Call || function.reads_skip || function.nulls == Nulls::Custom) return 1;
  const bool is_long = function.name == "/" || function.name == "sqrt" || function.name == fused_name;
  return is_long || (is_root && expression.size <= 3) ? 4 : 1;
}

size_t widest_value(const Expression& expression) {
  size_t width = width_of(expression.type.id);
  for (const ExpressionPtr& argument : expression.arguments) width = std::max(width, widest_value(*argument));
  return width;
}

struct Needs {
  size_t vector_size = shortest_vector;
  size_t slots = 0, calls = 0;
  std::vector<size_t> attributes = {};
  std::vector<size_t> dimensions = {};
};

void add_once(std::vector<size_t>& places, size_t place) {
  if (std::find(places.begin(), places.end(), place) == places.end()) places.push_back(place);
}

class Compiler {
 public:
  explicit Compiler(const Expression& root) : needs{std::max(shortest_vector, longest_vector / widest_value(root))} {}

  Step compile(const Expression& expression, bool is_root = false) {
    Step step{&expression};
    const size_t vector_size = needs.vector_size;
    if (expression.kind == Kind::Constant) step.constant = Column::repeat(expression.constant, vector_size);
    if (expression.kind == Kind::Attribute) add_once(needs.attributes, expression.place);
    if (expression.kind == Kind::Coordinate) add_once(needs.dimensions, expression.place);
    if (is_leaf(step)) return step;
    step.slices = slices_of(expression, is_root);
    needs.calls += expression.kind == Kind::Call ? step.slices : 0;
    if (expression.arguments.size() > most_arguments) {
      throw error(sqlstate::limit_exceeded, "a function can take at most {} arguments", most_arguments);
    }
    step.reads_skip = expression.kind == Kind::Call && expression.function.reads_skip;
    const bool is_branching = expression.kind != Kind::Call;
    for (const ExpressionPtr& argument : expression.arguments) {
      step.arguments.push_back(compile(*argument));
      step.slice_bytes.push_back(vector_size / step.slices * width_of(argument->type.id));
      step.reads_skip |= step.arguments.back().reads_skip;
      if (is_branching && step.arguments.size() == 1) step.mask_slot = acquire();
    }
    step.slice_bytes.push_back(vector_size / step.slices * width_of(expression.type.id));
    step.slot = acquire();
    if (is_branching) free_.push_back(step.mask_slot);
    for (const Step& argument : step.arguments) {
      if (!is_leaf(argument)) free_.push_back(argument.slot);
    }
    return step;
  }

  Needs needs;

 private:
  static bool is_leaf(const Step& step) { return step.expression->kind < Kind::Call; }
  size_t acquire() {
    if (free_.empty()) return needs.slots++;
    const size_t slot = free_.back();
    free_.pop_back();
    return slot;
  }

  std::vector<size_t> free_;
};

// Asks for the inputs of a later vector a few cache lines after each step, so that memory is busy while we compute.
class ReadAhead {
 public:
  void add_input(const Column& column) { inputs_.push_back({column.data<char>(), width_of(column.type)}); }
  void start(size_t first_row, size_t rows, size_t steps) {
    next_row_ = first_row;
    rows_per_step_ = (rows / std::max<size_t>(steps, 1) + 8) & ~size_t{7};
    end_row_ = first_row + rows;
  }
  // It may run past a column's end: that does no harm, and the next piece of a chunk usually lies there.
  void step() {
    const size_t first = std::exchange(next_row_, std::min(next_row_ + rows_per_step_, end_row_));
    for (const auto& [data, width] : inputs_) read_ahead(data, first * width, (next_row_ - first) * width);
  }

 private:
  std::vector<std::pair<const char*, size_t>> inputs_;
  size_t next_row_ = 0, end_row_ = 0, rows_per_step_ = 0;
};

// One pass of a program over a tile.
class Pass {
 public:
  Pass(const Tile& tile, const Needs& needs, TextArena& text)
      : tile_(tile), slots_(Buffer::allocate(needs.slots, sizeof(Slot))), text_(text), needs_(needs) {
    for (const size_t attribute : needs.attributes) {
      text.keep(tile.columns[attribute].text);
      read_ahead_.add_input(tile.columns[attribute]);
    }
  }

  void move_to(size_t first) {
    first_ = first;
    size_ = std::min(needs_.vector_size, tile_.size - first);
    read_ahead_.start(first + 2 * needs_.vector_size, size_, needs_.calls);
  }
  size_t size() const { return size_; }

  // A step that computes writes its values at `out`, if that is given.
  Operand run(const Step& step, const uint8_t* skip, void* out = nullptr) {
    const Expression& expression = *step.expression;
    switch (expression.kind) {
      case Kind::Constant: return {step.constant.data<void>(), step.constant.missing_bytes()};
      case Kind::Attribute: return current(tile_.columns[expression.place]);
      case Kind::Coordinate: return current(coordinates(expression.place));
      default: break;
    }
    Slot& slot = slots_.as<Slot>()[step.slot];
    if (!out) out = slot.values.data();
    if (expression.kind == Kind::Call) return run_call(step, skip, slot, out);
    return expression.kind == Kind::If ? run_if(step, skip, slot, out) : run_logical(step, skip, slot, out);
  }

 private:
  Operand current(const Column& column) const {
    return {column.data<char>() + first_ * width_of(column.type),
            column.missing ? column.missing_bytes() + first_ : nullptr};
  }

  const Column& coordinates(size_t dimension) {
    coordinates_.resize(tile_.box.size());
    if (!coordinates_[dimension]) coordinates_[dimension] = tile_.coordinate_column(dimension);
    return coordinates_[dimension];
  }

  Operand run_call(const Step& step, const uint8_t* skip, Slot& slot, void* out) {
    const Function& function = step.expression->function;
    std::array<const void*, most_arguments> values;
    std::array<const uint8_t*, most_arguments> masks;
    const size_t count = step.arguments.size();
    for (size_t i = 0; i < count; ++i) {
      const Operand argument = run(step.arguments[i], skip);
      values[i] = argument.values;
      masks[i] = argument.missing;
    }
    const uint8_t* missing = nullptr;
    if (function.nulls == Nulls::Custom) {
      std::memset(slot.missing.data(), 0, size_);
    } else {
      for (const uint8_t* mask : std::span(masks.data(), count)) {
        if (!mask) continue;
        if (function.nulls == Nulls::KeepCode) {
          std::memcpy(slot.missing.data(), mask, size_);
        } else if (missing) {
          mark_too(mask, slot.missing.data(), size_);
        } else {
          mark_either(mask, no_mask.data(), slot.missing.data(), size_);
        }
        missing = slot.missing.data();
      }
    }
    if (function.reads_skip && missing) {
      mark_either(missing, or_none(skip), slot.skip.data(), size_);
      skip = slot.skip.data();
    }
    // A kernel may leave skipped rows alone, and a string there must be safe to read.
    if (is_bytes(function.result)) std::fill_n(static_cast<std::string_view*>(out), size_, std::string_view());
    KernelCall call{size_, values.data(), masks.data(), skip, out, slot.missing.data(), &text_, function.state.get()};
    const size_t slice = needs_.vector_size / step.slices;
    for (size_t done = 0; done < size_; done += slice) {
      call.size = std::min(slice, size_ - done);
      call.skip = skip ? skip + done : nullptr;
      read_ahead_.step();
      function.kernel(call);
      for (size_t i = 0; i < count; ++i) {
        values[i] = static_cast<const char*>(values[i]) + step.slice_bytes[i];
        if (masks[i]) masks[i] += call.size;
      }
      call.out = static_cast<char*>(call.out) + step.slice_bytes[count];
    }
    return {out, function.nulls == Nulls::Custom && !function.never_null ? slot.missing.data() : missing};
  }

  Operand run_if(const Step& step, const uint8_t* skip, Slot& slot, void* out) {
    Operand condition = run(step.arguments[0], skip);
    condition.missing = or_none(condition.missing);
    uint8_t* mask = slots_.as<Slot>()[step.mask_slot].skip.data();
    const Operand then = run_branch(step, 1, condition, skip, mask);
    const Operand otherwise = run_branch(step, 2, condition, skip, mask);
    mark_where(condition, 1, true, no_mask.data(), mask, size_);
    with_width(width_of(step.expression->type.id), [&]<class T>(T) {
      choose(mask, static_cast<const T*>(otherwise.values), static_cast<const T*>(then.values), static_cast<T*>(out),
             size_);
    });
    if (!then.missing && !otherwise.missing) return {out, nullptr};
    choose(mask, or_none(otherwise.missing), or_none(then.missing), slot.missing.data(), size_);
    return {out, slot.missing.data()};
  }

  Operand run_branch(const Step& step, size_t branch, Operand condition, const uint8_t* skip, uint8_t* mask) {
    if (!step.arguments[branch].reads_skip) return run(step.arguments[branch], skip);
    mark_where(condition, 1, branch == 2, or_none(skip), mask, size_);
    return run(step.arguments[branch], mask);
  }

  Operand run_logical(const Step& step, const uint8_t* skip, Slot& slot, void* out) {
    const uint8_t decisive = step.expression->kind == Kind::Or;
    const Operand left = run(step.arguments[0], skip);
    if (step.arguments[1].reads_skip) {
      uint8_t* mask = slots_.as<Slot>()[step.mask_slot].skip.data();
      mark_where({left.values, or_none(left.missing)}, decisive, true, or_none(skip), mask, size_);
      skip = mask;
    }
    const Operand right = run(step.arguments[1], skip);
    combine_truths(left, right, decisive, static_cast<uint8_t*>(out), slot.missing.data(), size_);
    return {out, left.missing || right.missing ? slot.missing.data() : nullptr};
  }

  const Tile& tile_;
  Buffer slots_;
  TextArena& text_;
  const Needs& needs_;
  ReadAhead read_ahead_;
  std::vector<Column> coordinates_;
  size_t first_ = 0, size_ = 0;
};

// One cheap call on columns without a missing value needs no slots, and so can take long stretches of them.
bool compute_directly(const Expression& expression, const Needs& needs, const Tile& tile, const Column& result) {
  const Function& function = expression.function;
  const auto is_whole_column = [&](const ExpressionPtr& argument) {
    return argument->kind == Kind::Attribute && !tile.columns[argument->place].missing;
  };
  if (expression.kind != Kind::Call || function.reads_skip || function.nulls == Nulls::Custom ||
      is_bytes(result.type) ||
      !std::all_of(expression.arguments.begin(), expression.arguments.end(), is_whole_column)) {
    return false;
  }
  // A fused kernel reads ahead by itself, and has more to set up for each call.
  constexpr size_t longest_stretch = 32 * shortest_vector;
  const bool is_fused = function.name == fused_name;
  const size_t stretch = is_fused ? longest_stretch : needs.vector_size / 4;
  ReadAhead ahead;
  for (const size_t attribute : needs.attributes) {
    if (!is_fused) ahead.add_input(tile.columns[attribute]);
  }
  std::array<const void*, most_arguments> values{};
  const std::array<const uint8_t*, most_arguments> masks{};
  for (size_t first = 0; first < tile.size; first += stretch) {
    if (first % longest_stretch == 0) checkpoint();
    ahead.start(first + needs.vector_size, stretch, 1);
    ahead.step();
    for (size_t i = 0; i < expression.arguments.size(); ++i) {
      const Column& column = tile.columns[expression.arguments[i]->place];
      values[i] = column.data<char>() + first * width_of(column.type);
    }
    function.kernel({std::min(stretch, tile.size - first), values.data(), masks.data(), nullptr,
                     result.data<char>() + first * width_of(result.type), nullptr, nullptr, function.state.get()});
  }
  return true;
}

// For an expression of one coordinate, such as a weight by latitude. A place holder if the tile repeats it too seldom.
Column repeat_along_axis(const Evaluator& evaluator, const Tile& tile, size_t dimension) {
  constexpr size_t fewest_repeats = 8;
  const auto length = static_cast<size_t>(tile.box[dimension].length());
  if (tile.is_sparse() || tile.size < longest_vector || tile.size < fewest_repeats * length) return {};
  Box line(tile.box.size(), {0, 0});
  line[dimension] = tile.box[dimension];
  return repeat_values(evaluator.evaluate(Tile::dense(std::move(line))), strides_of(tile.box)[dimension], tile.size);
}

}  // namespace

struct Evaluator::Program {
  ExpressionPtr expression;
  Step root;
  Needs needs;
};

Evaluator::Evaluator(ExpressionPtr expression) {
  expression = fuse_arithmetic(narrow_arithmetic(expression), most_arguments);
  Compiler compiler(*expression);
  Step root = compiler.compile(*expression, true);
  program_ =
      std::make_shared<const Program>(Program{std::move(expression), std::move(root), std::move(compiler.needs)});
}

Column Evaluator::evaluate(const Tile& tile) const {
  const Expression& expression = *program_->expression;
  if (expression.kind == Kind::Attribute) return tile.columns[expression.place];
  if (expression.kind == Kind::Coordinate) return tile.coordinate_column(expression.place);
  if (expression.kind == Kind::Constant) return Column::repeat(expression.constant, tile.size);
  const Needs& needs = program_->needs;
  if (needs.attributes.empty() && needs.dimensions.size() == 1 && !program_->root.reads_skip) {
    if (Column along = repeat_along_axis(*this, tile, needs.dimensions[0])) return along;
  }

  Column result = Column::allocate(expression.type.id, tile.size);
  if (compute_directly(expression, needs, tile, result)) return result;
  const size_t width = width_of(result.type);
  TextArena text;
  Pass pass(tile, needs, text);
  for (size_t first = 0; first < tile.size; first += needs.vector_size) {
    // A long expression can take milliseconds for one vector.
    if (first % (16 * shortest_vector) == 0 || expression.size > 16) checkpoint();
    pass.move_to(first);
    const uint8_t* skip = tile.absent ? tile.absent_bytes() + first : nullptr;
    const uint8_t* missing = pass.run(program_->root, skip, result.data<char>() + first * width).missing;
    if (!missing || (!result.missing && std::memcmp(missing, no_mask.data(), pass.size()) == 0)) continue;
    if (!result.missing) result.missing = Buffer::filled(tile.size, 0);
    std::memcpy(result.missing_bytes() + first, missing, pass.size());
  }
  if (is_bytes(result.type)) {
    text.keep(program_);
    result.text = std::make_shared<TextArena>(std::move(text));
  }
  return result;
}

Column Evaluator::evaluate_on(Column input) const {
  const auto last = static_cast<Coordinate>(input.size) - 1;
  return evaluate(Tile::dense({{0, last}}, {std::move(input)}));
}

Value evaluate_constant(const ExpressionPtr& expression) {
  if (expression->kind == Kind::Constant) return expression->constant;
  return Evaluator(expression).evaluate(Tile::dense({{0, 0}})).at(0);
}

}  // namespace scidb
