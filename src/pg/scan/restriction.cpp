#include <algorithm>
#include <cmath>

#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/restriction.h"

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

// What the conditions say of where cells may be.
struct Limits {
  Box box;
  // For each dimension, the only positions in the box that can pass, rising; none if any can.
  std::vector<Vector<Coordinate>> positions;
  std::vector<ValueBounds> bounds;
};

class Narrowed final : public Node {
 public:
  Narrowed(const NodePtr& source, Limits limits)
      : Node("narrow", source->schema(), {source}), limits_(std::move(limits)) {}

  void produce(const Box& box, TileSink sink) const override {
    if (const Box part = narrowed(box); !is_empty(part)) input().produce(part, sink);
  }

 private:
  Box narrowed(const Box& box) const {
    Box part = intersect(box, limits_.box);
    for (size_t axis = 0; axis < part.size(); ++axis) {
      const Vector<Coordinate>& allowed = limits_.positions[axis];
      if (allowed.empty()) continue;
      const auto first = std::lower_bound(allowed.begin(), allowed.end(), part[axis].low);
      const auto end = std::upper_bound(first, allowed.end(), part[axis].high);
      part[axis] = first == end ? Range{0, -1} : Range{*first, end[-1]};
    }
    return part;
  }

  Regions prepare(const Request& request) override {
    Request inner = request;
    inner.box = narrowed(request.box);
    inner.bounds.insert(inner.bounds.end(), limits_.bounds.begin(), limits_.bounds.end());
    Regions regions = input().open(std::move(inner));
    for (Region& region : regions) {
      region.box = narrowed(region.box);
      region.cells = std::min(region.cells, volume(region.box));
    }
    std::erase_if(regions, [](const Region& region) { return is_empty(region.box); });
    return regions;
  }

  Limits limits_;
};

class KeptOpen final : public Node {
 public:
  explicit KeptOpen(const NodePtr& source) : Node("keep open", source->schema(), {source}) {}

  void produce(const Box& box, TileSink sink) const override { input().produce(box, sink); }

 private:
  Regions prepare(const Request& request) override {
    if (!index_ || request.attributes != attributes_) {
      attributes_ = request.attributes;
      index_.emplace(input().open({schema().box(), attributes_}));
    }
    Regions found;
    index_->for_each_part(request.box, [&](size_t place, const Box& part) {
      found.push_back({part, std::min(index_->regions()[place].cells, volume(part))});
    });
    return found;
  }

  std::vector<bool> attributes_;
  std::optional<RegionIndex> index_;
};

// The columns that a term reads.
struct Reads {
  int column = -1;
  bool several = false;
};

void find_reads(Term term, Reads& reads) {
  if (term.kind() == Kind::Column) {
    reads.several |= reads.column >= 0 && reads.column != term.number();
    reads.column = term.number();
  }
  for (int place = 0; place < term.size(); ++place) find_reads(term[place], reads);
}

Reads reads_of(Term term) {
  Reads reads;
  find_reads(term, reads);
  return reads;
}

Range range_where(Comparison how, __int128 bound) {
  const __int128 low = how == Comparison::Greater ? bound + 1 : how < Comparison::Equal ? min_coordinate : bound;
  const __int128 high = how == Comparison::Less ? bound - 1 : how > Comparison::Equal ? max_coordinate : bound;
  if (low > max_coordinate || high < min_coordinate) return {0, -1};
  return {clamp_coordinate(low), clamp_coordinate(high)};
}

class Restriction {
 public:
  explicit Restriction(const Translator& translate)
      : translate_(translate), schema_(translate.schema()), limits_{schema_.box(), {}, {}} {
    limits_.positions.resize(schema_.rank());
  }

  void add(Term condition) {
    if (is_empty(limits_.box)) return;
    const Reads reads = reads_of(condition);
    if (reads.column >= 0 && !reads.several && narrow(condition, Field::of_column(schema_, reads.column))) return;
    ExpressionPtr test = translate_(condition);
    if (test->kind != Expression::Kind::Constant) return require(std::move(test));
    if (test->constant != Value::boolean(true)) limits_.box.front() = {0, -1};
  }

  NodePtr apply_to(const NodePtr& source) {
    NodePtr narrowed = std::make_shared<Narrowed>(source, std::move(limits_));
    return filter_ ? make_filter(std::move(narrowed), filter_) : narrowed;
  }

 private:
  // Returns whether the condition, which reads only this field, has been dealt with.
  bool narrow(Term condition, Field field) {
    const bool is_dimension = field.kind == Field::Kind::Dimension;
    if (is_dimension && schema_.dimensions[field.place].is_labelled()) {
      test_labels(translate_(condition), field.place);
      return true;
    }
    if (is_dimension && condition.kind() == Kind::In && condition[0].kind() == Kind::Column) {
      allow_only(field.place, translate_.integers(condition[1]).members);
      return false;
    }
    if (condition.kind() != Kind::Compare) return false;
    const int side = reads_of(condition[0]).column >= 0 ? 0 : 1;
    if (reads_of(condition[1 - side]).column >= 0) return false;
    const auto written = static_cast<Comparison>(condition.number());
    const Comparison how = side == 0 ? written : mirrored(written);
    const ExpressionPtr bound = translate_(condition[1 - side]);
    if (how == Comparison::NotEqual || bound->kind != Expression::Kind::Constant || bound->constant.is_null())
      return false;
    if (!is_dimension) bound_floats(condition[side], field.place, how, bound->constant);
    if (!is_dimension || condition[side].kind() != Kind::Column) return false;
    Range& range = limits_.box[field.place];
    range = intersect(range, range_where(how, bound->constant.as<int64_t>()));
    return true;
  }

  // The engine finds the bounds of other types itself, as their comparisons are AFL's.
  void bound_floats(Term tested, size_t attribute, Comparison how, const Value& bound) {
    const TypeId type = schema_.attributes[attribute].type.id;
    if (!is_floating(type) || !is_floating(bound.type)) return;
    if (tested.kind() == Kind::Cast && bound.type == TypeId::Double) tested = tested[0];
    const double number = cast_value(bound, TypeId::Double).as<double>();
    if (tested.kind() != Kind::Column || std::isnan(number)) return;
    // Rounding keeps order, so the nearest float excludes nothing that passes.
    const Value end = type == TypeId::Float ? Value::of(type, static_cast<float>(number)) : Value::real(number);
    limits_.bounds.push_back({attribute, how < Comparison::Equal ? Value::null(type) : end,
                              how > Comparison::Equal ? Value::null(type) : end});
  }

  // Tests each label that earlier conditions have left.
  void test_labels(const ExpressionPtr& test, size_t axis) {
    const Range range = limits_.box[axis];
    Box line(schema_.rank(), Range{0, 0});
    line[axis] = range;
    Tile labels = Tile::dense(line);
    if (const Vector<Coordinate>& allowed = limits_.positions[axis]; !allowed.empty()) {
      labels.absent = Buffer::filled(labels.size, 1);
      for (const Coordinate position : allowed) labels.absent_bytes()[position - range.low] = 0;
    }
    const AxisTable* table = axis_table_of(*test);
    const Column truths =
        table ? table->values.slice(range.low - table->first, labels.size) : Evaluator(test).evaluate(labels);
    Vector<Coordinate> passing;
    for (size_t row = 0; row < labels.size; ++row) {
      if (truths.data<uint8_t>()[row] && !truths.is_missing(row) && !labels.is_absent(row)) {
        passing.push_back(range.low + static_cast<Coordinate>(row));
      }
    }
    allow_only(axis, std::move(passing));
    if (!limits_.positions[axis].empty()) require(table_lookup({axis, range.low, truths}));
  }

  void allow_only(size_t axis, Vector<Coordinate> positions) {
    Range& range = limits_.box[axis];
    std::erase_if(positions, [&](Coordinate position) { return !range.contains(position); });
    range = positions.empty() ? Range{0, -1} : Range{positions.front(), positions.back()};
    if (range.length() == static_cast<int64_t>(positions.size())) positions.clear();
    limits_.positions[axis] = std::move(positions);
  }

  void require(ExpressionPtr test) { filter_ = filter_ ? logical_and(filter_, std::move(test)) : std::move(test); }

  const Translator& translate_;
  const Schema& schema_;
  Limits limits_;
  ExpressionPtr filter_;
};

}  // namespace

NodePtr restrict_cells(NodePtr source, const List* conditions, const Translator& translate) {
  if (conditions == NIL) return source;
  Restriction restriction(translate);
  for (const Term condition : Each<Term>(conditions)) restriction.add(condition);
  return restriction.apply_to(source);
}

NodePtr keep_open(const NodePtr& source) { return std::make_shared<KeptOpen>(source); }

}  // namespace scidb::pg
