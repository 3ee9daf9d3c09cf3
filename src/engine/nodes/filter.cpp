#include <algorithm>
#include <cmath>

#include "array/simd.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb {
namespace {

using Kind = Expression::Kind;

class Between : public Node {
 public:
  Between(const NodePtr& input, Box box) : Node("between", input->schema(), {input}), box_(std::move(box)) {}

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

 private:
  Regions prepare(const Request& request) override {
    return input().open({intersect(request.box, box_), request.attributes, request.bounds});
  }

  Box box_;
};

// What the parts of an `and` say about single dimensions and attributes. It may let more through than they do.
class Limits {
 public:
  Limits(const Expression& condition, size_t rank) : box(rank) { learn(condition); }

  Box box;
  std::vector<ValueBounds> bounds;

 private:
  void learn(const Expression& condition) {
    if (condition.kind == Kind::And) {
      for (const ExpressionPtr& part : condition.arguments) learn(*part);
    } else if (const AxisTable* table = axis_table_of(condition)) {
      learn_table(*table);
    } else if (condition.kind == Kind::Call && condition.arguments.size() == 2) {
      const std::string& name = condition.function.name;
      const bool below = name == "<" || name == "<=" || name == "=";
      const bool above = name == ">" || name == ">=" || name == "=";
      learn_comparison(*condition.arguments[0], *condition.arguments[1], above, below, name.size() == 1 && name != "=");
      learn_comparison(*condition.arguments[1], *condition.arguments[0], below, above, name.size() == 1 && name != "=");
    }
  }

  void learn_table(const AxisTable& table) {
    Range range{max_coordinate, min_coordinate};
    for (size_t row = 0; row < table.values.size; ++row) {
      if (table.values.is_missing(row) || !table.values.data<uint8_t>()[row]) continue;
      const Coordinate at = table.first + static_cast<Coordinate>(row);
      range = {std::min(range.low, at), at};
    }
    box[table.dimension] = intersect(box[table.dimension], range);
  }

  void learn_comparison(const Expression& side, const Expression& other, bool at_least, bool at_most, bool strict) {
    if (other.kind != Kind::Constant || other.constant.is_null() || (!at_least && !at_most)) return;
    const Value& limit = other.constant;
    if (side.kind == Kind::Coordinate && limit.type == TypeId::Int64) {
      const __int128 at = limit.as<int64_t>();
      Range& range = box[side.place];
      if (at_least) range.low = std::max(range.low, clamp_coordinate(at + strict));
      if (at_most) range.high = std::min(range.high, clamp_coordinate(at - strict));
      return;
    }
    const bool is_widened = side.kind == Kind::Call && side.function.name == type_name(side.type) &&
                            side.arguments.size() == 1 && is_number(side.type.id) && side.type.id == limit.type;
    const Expression& source = is_widened ? *side.arguments[0] : side;
    if (source.kind != Kind::Attribute) return;
    const Value low = at_least ? narrowed(limit, source.type.id) : Value();
    const Value high = at_most ? narrowed(limit, source.type.id) : Value();
    if (!low.is_null() || !high.is_null()) bounds.push_back({source.place, low, high});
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
SCIDB_SIMD std::pair<bool, bool> mark_dropped(const uint8_t* truth, const uint8_t* skip, uint8_t* __restrict out,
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

class Filter : public Node {
 public:
  Filter(const NodePtr& input, const ExpressionPtr& condition, std::vector<ValueBounds> bounds)
      : Node("filter", input->schema(), {input}),
        condition_(condition),
        evaluator_(condition),
        bounds_(std::move(bounds)) {}

  void produce(const Box& box, TileSink sink) const override {
    input().produce(box, [&](const Tile& whole) {
      for_each_piece(whole, 2 * piece_rows, [&](const Tile& piece) {
        const Column truth = evaluator_.evaluate(piece);
        const Buffer skip = either(piece.absent, truth.missing, piece.size);
        Tile kept = piece;
        kept.absent = Buffer::allocate(piece.size);
        const auto [any_kept, any_dropped] =
            mark_dropped(truth.data<uint8_t>(), skip.as<uint8_t>(), kept.absent_bytes(), piece.size);
        if (!any_kept) return;
        if (!any_dropped) return sink(piece);
        sink(piece.is_sparse() ? select_rows(piece, present_rows(kept)) : kept);
      });
    });
  }
  double estimated_cells() const override { return input().estimated_cells() / 3; }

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

NodePtr make_between(NodePtr input, Box box) { return std::make_shared<Between>(std::move(input), std::move(box)); }

NodePtr make_filter(NodePtr input, ExpressionPtr condition) {
  Limits limits(*condition, input->schema().rank());
  if (limits.box != Box(limits.box.size())) input = make_between(std::move(input), limits.box);
  return std::make_shared<Filter>(std::move(input), std::move(condition), std::move(limits.bounds));
}

}  // namespace scidb
