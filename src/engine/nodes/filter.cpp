#include "engine/nodes/filter.h"

#include <algorithm>
#include <cmath>

#include "array/simd.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/nodes/steps.h"

namespace scidb {
namespace {

using Kind = Expression::Kind;

class Between : public StepNode {
 public:
  Between(const NodePtr& input, Box box) : StepNode("between", input->schema(), {input}), box_(std::move(box)) {}

  void produce(const Box& box, TileSink sink) const override {
    if (const Box part = intersect(box, box_); !is_empty(part)) input().produce(part, sink);
  }
  std::string describe() const override {
    std::string text = "between";
    for (size_t d = 0; d < box_.size(); ++d) {
      const Range range = intersect(box_[d], schema().dimensions[d].range);
      if (range == schema().dimensions[d].range) continue;
      text += " " + schema().dimensions[d].name + "=" + std::to_string(range.low) + ":" + std::to_string(range.high);
    }
    return text;
  }
  double estimated_cells() const override {
    const Box all = schema().box();
    return std::min(input().estimated_cells(), volume(intersect(all, box_)));
  }

  Step step() const override { return BetweenStep{box_}; }
  Box box_read(size_t /*input*/, const Box& box) const override { return intersect(box, box_); }

 private:
  Regions prepare(const Request& request) override {
    return input().open({intersect(request.box, box_), request.attributes, request.bounds});
  }

  Box box_;
};

// What the parts of an `and` say about single dimensions and attributes.
class Limits {
 public:
  Limits(const ExpressionPtr& condition, size_t rank) : box(rank) { rest = learn(condition); }

  Box box;
  std::vector<ValueBounds> bounds;  // they may let more through than the condition does
  ExpressionPtr rest;               // what the box does not settle; null if nothing is left

 private:
  ExpressionPtr learn(const ExpressionPtr& condition) {
    const std::vector<ExpressionPtr>& parts = condition->arguments;
    if (condition->kind == Kind::And) {
      const ExpressionPtr left = learn(parts[0]);
      const ExpressionPtr right = learn(parts[1]);
      if (left == parts[0] && right == parts[1]) return condition;
      return left && right ? logical_and(left, right) : left ? left : right;
    }
    if (const AxisTable* table = axis_table_of(*condition)) return learn_table(*table) ? nullptr : condition;
    if (condition->kind != Kind::Call || parts.size() != 2) return condition;
    const std::string& name = condition->function.name;
    const bool below = name == "<" || name == "<=" || name == "=";
    const bool above = name == ">" || name == ">=" || name == "=";
    const bool strict = name == "<" || name == ">";
    const bool settled = learn_comparison(*parts[0], *parts[1], above, below, strict) ||
                         learn_comparison(*parts[1], *parts[0], below, above, strict);
    return settled ? nullptr : condition;
  }

  // These return whether the box now says all that they do.
  bool learn_table(const AxisTable& table) {
    Range range{max_coordinate, min_coordinate};
    int64_t kept = 0;
    for (size_t row = 0; row < table.values.size; ++row) {
      if (table.values.is_missing(row) || !table.values.data<uint8_t>()[row]) continue;
      const Coordinate at = table.first + static_cast<Coordinate>(row);
      range = {std::min(range.low, at), at};
      ++kept;
    }
    box[table.dimension] = intersect(box[table.dimension], range);
    return kept == range.length();
  }

  bool learn_comparison(const Expression& side, const Expression& other, bool at_least, bool at_most, bool strict) {
    if (other.kind != Kind::Constant || other.constant.is_null() || (!at_least && !at_most)) return false;
    const Value& limit = other.constant;
    if (side.kind == Kind::Coordinate && limit.type == TypeId::Int64) {
      const Coordinate at = std::clamp(limit.as<int64_t>(), min_coordinate - 1, max_coordinate + 1);
      Range& range = box[side.place];
      if (at_least) range.low = std::max(range.low, at + strict);
      if (at_most) range.high = std::min(range.high, at - strict);
      return true;
    }
    const bool is_widened = side.kind == Kind::Call && side.function.name == type_name(side.type) &&
                            side.arguments.size() == 1 && is_number(side.type.id) && side.type.id == limit.type;
    const Expression& source = is_widened ? *side.arguments[0] : side;
    if (source.kind != Kind::Attribute) return false;
    const Value low = at_least ? narrowed(limit, source.type.id) : Value();
    const Value high = at_most ? narrowed(limit, source.type.id) : Value();
    if (!low.is_null() || !high.is_null()) bounds.push_back({source.place, low, high});
    return false;
  }

  // Bounds include their ends, so rounding to a neighbour in the attribute's type loses no cell. Null if none is safe.
  static Value narrowed(const Value& limit, TypeId type) {
    if (!is_number(limit.type)) return limit.type == type ? limit : Value();
    const bool is_widening =
        limit.type == type ||
        (limit.type == TypeId::Double ? is_number(type) : is_integer(limit.type) && is_integer(type));
    const auto number = cast_value(limit, TypeId::Double).as<double>();
    if (!is_widening || std::isnan(number)) return {};
    if (limit.type == type) return limit;
    const double reach =
        is_floating(type) ? 1e38 : std::min(0x1p52, std::ldexp(1, 8 * static_cast<int>(width_of(type)) - 1));
    return std::abs(number) < reach && (number >= 0 || !is_unsigned(type)) ? cast_value(limit, type) : Value();
  }
};

// Returns whether any row is kept, and whether any is not.
SCIDB_WIDE_SIMD std::pair<bool, bool> mark_dropped(const uint8_t* truth, const uint8_t* skip, uint8_t* __restrict out,
                                                   size_t size) {
  uint8_t all = 1;
  uint8_t any = 0;
  const auto mark = [&](auto is_skipped) {
    for (size_t i = 0; i < size; ++i) {
      const uint8_t dropped = (truth[i] == 0) | is_skipped(i);
      out[i] = dropped;
      all &= dropped;
      any |= dropped;
    }
  };
  skip ? mark([=](size_t i) { return skip[i] != 0; }) : mark([](size_t) { return false; });
  return {all == 0, any != 0};
}

class Filter : public StepNode {
 public:
  Filter(const NodePtr& input, const ExpressionPtr& condition, std::vector<ValueBounds> bounds)
      : StepNode("filter", input->schema(), {input}),
        condition_(condition),
        evaluator_(condition),
        bounds_(std::move(bounds)) {}

  void produce(const Box& box, TileSink sink) const override {
    input().produce(box, [&](const Tile& whole) {
      for_each_piece(whole, 2 * piece_rows, [&](const Tile& piece) {
        if (const Tile kept = cells_where(piece, evaluator_.evaluate(piece)); kept.size > 0) sink(kept);
      });
    });
  }
  double estimated_cells() const override { return input().estimated_cells() / 3; }

  Step step() const override { return FilterStep{condition_}; }

 private:
  Regions prepare(const Request& request) override {
    Request needed = request;
    mark_attributes(*condition_, needed.attributes);
    needed.bounds.insert(needed.bounds.end(), bounds_.begin(), bounds_.end());
    return input().open(std::move(needed));
  }

  ExpressionPtr condition_;
  Evaluator evaluator_;
  std::vector<ValueBounds> bounds_;
};

}  // namespace

Tile cells_where(const Tile& tile, const Column& truth) {
  const Buffer skip = either(tile.absent, truth.missing, tile.size);
  Tile kept = tile;
  kept.absent = Buffer::allocate(tile.size);
  const auto [any_kept, any_dropped] =
      mark_dropped(truth.data<uint8_t>(), skip.as<uint8_t>(), kept.absent_bytes(), tile.size);
  if (!any_kept) return {};
  if (!any_dropped) return tile;
  return tile.is_sparse() ? select_rows(tile, present_rows(kept)) : kept;
}

NodePtr make_between(NodePtr input, Box box) { return std::make_shared<Between>(std::move(input), std::move(box)); }

NodePtr make_filter(NodePtr input, ExpressionPtr condition) {
  Limits limits(condition, input->schema().rank());
  if (limits.box != Box(limits.box.size())) input = make_between(std::move(input), limits.box);
  return limits.rest ? std::make_shared<Filter>(input, limits.rest, std::move(limits.bounds)) : input;
}

}  // namespace scidb
