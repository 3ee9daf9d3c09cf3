#include "engine/expression/fusion.h"

#include <algorithm>
#include <array>

#include "array/simd.h"
#include "engine/expression/fused_steps.h"

namespace scidb {
namespace {

using fused::Block, fused::Instruction, fused::Operation;
using Kind = Expression::Kind;

constexpr size_t most_operations = 24;
// An operation may load both its operands, and set one aside.
constexpr size_t most_instructions = 4 * most_operations + 1;

struct Spelling {
  std::string_view name;
  size_t argument_count;
  Operation operation;
  Operation swapped = {};  // for when the accumulator holds the second argument
};

constexpr Spelling spellings[] = {
    {"+", 2, Operation::Add, Operation::Add},
    {"*", 2, Operation::Multiply, Operation::Multiply},
    {"-", 2, Operation::Subtract, Operation::SubtractFrom},
    {"/", 2, Operation::Divide, Operation::DivideInto},
    {"sqrt", 1, Operation::Root},
    {"abs", 1, Operation::Abs},
    {"-", 1, Operation::Negate},
};

struct Operand {
  enum { Result, Argument, Constant, Partial } source = Result;
  size_t place = 0;  // arguments are numbered as they are first read
};

struct Formula {
  std::vector<std::pair<Operation, Operand>> instructions;
  Vector<Block> constants;
};

void run_formula(const KernelCall& call) {
  const auto& formula = *static_cast<const Formula*>(call.state);
  std::array<Block, most_operations> partials;
  std::array<Instruction, most_instructions> instructions;
  size_t count = 0, arguments_read = 0;
  for (const auto& [operation, operand] : formula.instructions) {
    const size_t width = operation == Operation::Widen ? sizeof(float) : sizeof(double);
    Instruction& next = instructions[count++];
    switch (operand.source) {
      case Operand::Result: next = {operation, call.out, width, false}; break;
      case Operand::Argument:
        next = {operation, call.arguments[operand.place], width, operand.place == arguments_read};
        arguments_read += next.is_first_read;
        break;
      case Operand::Constant: next = {operation, &formula.constants[operand.place], 0, false}; break;
      case Operand::Partial: next = {operation, &partials[operand.place], 0, false}; break;
    }
  }
  (simd::has_eight_lanes() ? fused::run<8> : fused::run<4>)({instructions.data(), count}, call.size);
}

bool cannot_fail(const Expression& expression) {
  return expression.kind == Kind::Call && !expression.function.reads_skip && expression.function.nulls != Nulls::Custom;
}

bool is_widening(const Expression& expression) {
  return cannot_fail(expression) && expression.function.name == "double" &&
         expression.arguments[0]->type.id == TypeId::Float;
}

bool is_plain_constant(const ExpressionPtr& expression) {
  return expression->kind == Kind::Constant && !expression->constant.is_null();
}

// Takes in as much of the top of an expression as one call can hold.
class FormulaWriter {
 public:
  FormulaWriter(const ExpressionPtr& top, size_t most_arguments) : spare_arguments_(most_arguments - 1) {
    write(take(top), 0);
    add(Operation::Store, {Operand::Result});
  }

  Formula formula;
  std::vector<ExpressionPtr> arguments;
  size_t operations = 0, widenings = 0;
  Nulls nulls = Nulls::KeepCode;

 private:
  struct Term {
    bool is_operand() const { return !spelling && !is_widening(*expression); }

    ExpressionPtr expression;
    const Spelling* spelling = nullptr;  // if the formula computes it
  };

  Term take(const ExpressionPtr& expression) {
    const std::vector<ExpressionPtr>& parts = expression->arguments;
    const auto is_double = [](const ExpressionPtr& part) { return part->type.id == TypeId::Double; };
    if (!cannot_fail(*expression) || !std::all_of(parts.begin(), parts.end(), is_double)) return {expression};
    const Spelling* spelling = std::find_if(std::begin(spellings), std::end(spellings), [&](const Spelling& known) {
      return known.name == expression->function.name && known.argument_count == parts.size();
    });
    const bool adds_argument = parts.size() == 2 && std::none_of(parts.begin(), parts.end(), is_plain_constant);
    if (spelling == std::end(spellings) || operations == most_operations || adds_argument > spare_arguments_) {
      return {expression};
    }
    ++operations;
    spare_arguments_ -= adds_argument;
    if (parts.size() == 2) nulls = Nulls::Plain;
    return {expression, spelling};
  }

  // Leaves the term in the accumulator. The first `partials` are in use.
  void write(const Term& term, size_t partials) {
    const auto& [expression, spelling] = term;
    if (term.is_operand()) return add(Operation::Load, operand_of(expression));
    if (!spelling) {
      ++widenings;
      return add(Operation::Widen, argument_of(expression->arguments[0]));
    }
    const Term left = take(expression->arguments[0]);
    if (spelling->argument_count == 1) {
      write(left, partials);
      return add(spelling->operation, {});
    }
    const Term right = take(expression->arguments[1]);
    if (right.is_operand()) {
      write(left, partials);
      return add(spelling->operation, operand_of(right.expression));
    }
    write(right, partials);
    if (left.is_operand()) return add(spelling->swapped, operand_of(left.expression));
    add(Operation::Store, {Operand::Partial, partials});
    write(left, partials + 1);
    add(spelling->operation, {Operand::Partial, partials});
  }

  Operand operand_of(const ExpressionPtr& expression) {
    if (!is_plain_constant(expression)) return argument_of(expression);
    formula.constants.emplace_back().fill(expression->constant.as<double>());
    return {Operand::Constant, formula.constants.size() - 1};
  }

  Operand argument_of(const ExpressionPtr& expression) {
    const auto is_same = [&](const ExpressionPtr& known) {
      return known == expression ||
             (known->kind == Kind::Attribute && expression->kind == known->kind && known->place == expression->place);
    };
    const size_t place = std::find_if(arguments.begin(), arguments.end(), is_same) - arguments.begin();
    if (place == arguments.size()) arguments.push_back(expression);
    return {Operand::Argument, place};
  }

  void add(Operation operation, Operand operand) { formula.instructions.emplace_back(operation, operand); }

  size_t spare_arguments_;
};

}  // namespace

ExpressionPtr fuse_arithmetic(const ExpressionPtr& expression, size_t most_arguments) {
  if (expression->arguments.empty()) return expression;
  auto fused = std::make_shared<Expression>(*expression);
  if (expression->type.id == TypeId::Double) {
    if (FormulaWriter writer(expression, most_arguments); writer.operations + writer.widenings > 1) {
      fused->arguments = std::move(writer.arguments);
      fused->function = {.name = std::string(fused_name),
                         .parameters = {},
                         .result = TypeId::Double,
                         .kernel = run_formula,
                         .nulls = writer.nulls,
                         .reads_skip = false,
                         .state = std::make_shared<Formula>(std::move(writer.formula))};
    }
  }
  for (ExpressionPtr& argument : fused->arguments) argument = fuse_arithmetic(argument, most_arguments);
  return fused;
}

}  // namespace scidb
