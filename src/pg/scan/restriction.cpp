#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>

#include "cluster/beside_chunks.h"
#include "cluster/shipment.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"
#include "engine/nodes/filter.h"
#include "engine/nodes/steps.h"
#include "pg/scan/on_server.h"
#include "pg/scan/restriction.h"
#include "pg/scan/selection.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace scidb::pg {
namespace {

using Kind = Term::Kind;

// Whether a chunk with these statistics of one attribute can have a cell that passes.
struct ChunkTest {
  size_t attribute;
  std::function<bool(const Statistics&)> admits;
  bool can_fail = false;
};

// What the conditions say of where cells may be.
struct Limits {
  Box box;
  // For each dimension, the only positions in the box that can pass, rising; none if any can.
  std::vector<Vector<Coordinate>> positions;
  std::vector<ValueBounds> bounds;
  std::vector<ChunkTest> tests;
};

class Narrowed final : public StoredCells {
 public:
  Narrowed(const NodePtr& source, Limits limits)
      : StoredCells("narrow", source->schema(), {source}),
        stored_(dynamic_cast<const StoredCells*>(source.get())),
        limits_(std::move(limits)) {}

  void produce(const Box& box, TileSink sink) const override {
    if (const Box part = narrowed(box); !is_empty(part)) input().produce(part, sink);
  }
  void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const override {
    if (!stored_) return produce(box, [&](const Tile& tile) { sink(code_tile(only_wanted(tile))); });
    if (const Box part = narrowed(box); !is_empty(part)) stored_->produce_coded(part, sink);
  }
  bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const override {
    return !stored_ || stored_->may_hold(box, attribute, admits);
  }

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

 private:
  Tile only_wanted(Tile tile) const {
    tile.columns.resize(wanted_.size());
    for (size_t place = 0; place < wanted_.size(); ++place) {
      if (!wanted_[place]) tile.columns[place] = {};
    }
    return tile;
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
    for (const ChunkTest& test : limits_.tests) {
      if (stored_ && regions.size() > 1) apply(test, regions);
    }
    wanted_ = request.attributes;
    return regions;
  }

  void apply(const ChunkTest& test, Regions& regions) const {
    const auto keep_admitted = [&] {
      Regions kept;
      std::copy_if(regions.begin(), regions.end(), std::back_inserter(kept),
                   [&](const Region& region) { return may_hold(region.box, test.attribute, test.admits); });
      regions = std::move(kept);
    };
    test.can_fail ? void(try_ahead(keep_admitted)) : keep_admitted();
  }

  const StoredCells* stored_;
  std::vector<bool> wanted_;
  Limits limits_;
};

// To other servers, narrowing is a plain box. They are only sent the regions that are left, and test the filter.
class NarrowedStep final : public StepNode {
 public:
  NarrowedStep(const std::shared_ptr<StoredCells>& narrowed, Box box)
      : StepNode("narrow", narrowed->schema(), narrowed->inputs()), narrowed_(narrowed), box_(std::move(box)) {}

  void produce(const Box& box, TileSink sink) const override { narrowed_->produce(box, sink); }
  Step step() const override { return BetweenStep{box_}; }
  Box box_read(size_t /*input*/, const Box& box) const override {
    return static_cast<const Narrowed&>(*narrowed_).narrowed(box);
  }

 private:
  Regions prepare(const Request& request) override { return narrowed_->open(request); }

  NodePtr narrowed_;
  Box box_;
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

// A comparison of something with a constant that is not null, other than <>.
struct ConstantTest {
  Term tested;
  Comparison how;
  Value bound;
};

std::optional<ConstantTest> constant_test(Term condition, const Translator& translate) {
  const auto how = static_cast<Comparison>(condition.number());
  if (condition.kind() != Kind::Compare || how == Comparison::NotEqual) return std::nullopt;
  const int side = reads_of(condition[0]).column >= 0 ? 0 : 1;
  if (reads_of(condition[1 - side]).column >= 0) return std::nullopt;
  const ExpressionPtr bound = translate(condition[1 - side]);
  if (bound->kind != Expression::Kind::Constant || bound->constant.is_null()) return std::nullopt;
  return ConstantTest{condition[side], side == 0 ? how : mirrored(how), bound->constant};
}

// A constant as a value of an attribute's type that excludes nothing that the constant would not. Else null.
Value as_bound(Value bound, TypeId type) {
  if (is_floating(type) && is_floating(bound.type)) {
    // Rounding keeps order, so the nearest float will do.
    const double number = cast_value(bound, TypeId::Double).as<double>();
    if (std::isnan(number)) return {};
    return type == TypeId::Float ? Value::of(type, static_cast<float>(number)) : Value::real(number);
  }
  if (is_integer(type) && is_integer(bound.type)) {
    const auto number = cast_value(bound, TypeId::Int64).as<int64_t>();
    const bool fits = with_storage_type(type, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) return std::in_range<T>(number);
      return false;
    });
    return fits ? cast_value(bound, type) : Value();
  }
  if (type == TypeId::DateTimeTz && bound.type == TypeId::DateTime) return cast_value(bound, type);
  if (type == TypeId::Sql && bound.type == TypeId::String) bound.type = type;
  return bound.type == type && !(type == TypeId::Numeric && bound.bytes == "NaN") ? bound : Value();
}

// The ranges of one attribute outside which a condition on it cannot be true. None means that nothing is known.
class AttributeRanges {
 public:
  using Ranges = std::vector<ValueBounds>;

  AttributeRanges(const Translator& translate, size_t attribute)
      : translate_(translate), attribute_(attribute), type_(translate.schema().attributes[attribute].type.id) {}

  Ranges operator()(Term condition) const {
    switch (condition.kind()) {
      case Kind::Compare: return of_comparison(condition);
      case Kind::In: return is_attribute(condition[0]) ? of_members(translate_.integers(condition[1])) : Ranges();
      case Kind::Like:
        return is_attribute(condition[0]) ? of_pattern(translate_(condition[1])->constant.bytes) : Ranges();
      case Kind::And: return both((*this)(condition[0]), (*this)(condition[1]));
      case Kind::Or: return either((*this)(condition[0]), (*this)(condition[1]));
      default: return {};
    }
  }

  // There must be at least one.
  static ValueBounds hull(const Ranges& ranges) {
    ValueBounds all = ranges.front();
    for (const auto& [attribute, low, high] : ranges) {
      if (compare(low, all.low) < 0) all.low = low;
      if (!all.high.is_null() && (high.is_null() || compare(high, all.high) > 0)) all.high = high;
    }
    return all;
  }

 private:
  bool is_attribute(Term tested) const {
    const bool widens = tested.kind() == Kind::Cast && (tested.type() == (is_floating(type_) ? FLOAT8OID : INT8OID) ||
                                                        (is_integer(type_) && tested.type() == INT4OID));
    return (widens ? tested[0] : tested).kind() == Kind::Column;
  }

  Ranges of_comparison(Term condition) const {
    const std::optional<ConstantTest> test = constant_test(condition, translate_);
    const Value bound = test && is_attribute(test->tested) ? as_bound(test->bound, type_) : Value();
    if (!test || bound.is_null()) return {};
    return {{attribute_, test->how < Comparison::Equal ? Value::null(type_) : bound,
             test->how > Comparison::Equal ? Value::null(type_) : bound}};
  }

  Ranges of_members(const IntegerSet& set) const {
    constexpr size_t most_ranges = 256;
    const size_t step = set.members.size() / most_ranges + 1;
    const auto bound = [&](size_t place) { return as_bound(Value::integer(set.members[place]), type_); };
    Ranges ranges;
    for (size_t first = 0; first < set.members.size(); first += step) {
      ranges.push_back({attribute_, bound(first), bound(std::min(first + step, set.members.size()) - 1)});
    }
    return ranges;
  }

  Ranges of_pattern(const std::string& pattern) const {
    std::string prefix = pattern.substr(0, pattern.find('%')), after = prefix;
    while (!after.empty() && after.back() == '\xff') after.pop_back();
    if (after.empty()) return {};
    ++after.back();
    return {{attribute_, as_bound(Value::string(prefix), type_), as_bound(Value::string(after), type_)}};
  }

  static Ranges both(Ranges left, const Ranges& right) {
    if (left.size() != 1 || right.size() != 1) return left.empty() ? right : left;
    if (left[0].low.is_null()) left[0].low = right[0].low;
    if (left[0].high.is_null()) left[0].high = right[0].high;
    return left;
  }
  static Ranges either(Ranges left, const Ranges& right) {
    if (left.empty() || right.empty()) return {};
    left.insert(left.end(), right.begin(), right.end());
    return left;
  }

  const Translator& translate_;
  size_t attribute_;
  TypeId type_;
};

// Every value that a chunk with these statistics can have, if those are few. Else a place holder.
Column possible_values(const Statistics& statistics, TypeId type) {
  constexpr int64_t most_values = 1024;
  ColumnBuilder values(type);
  if (statistics.nulls > 0) values.push_missing();
  if (statistics.values == 0) return values.finish();
  if (statistics.min.is_null() || statistics.min.type != type || type == TypeId::Numeric) return {};
  if (statistics.min == statistics.max) {
    values.push_value(statistics.min);
    return values.finish();
  }
  return with_storage_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T low = statistics.min.as<T>(), high = statistics.max.as<T>();
      if (high < low || __int128{high} - low >= most_values) return Column();
      for (T value = low; value != high; ++value) values.push(value);
      values.push(high);
      return values.finish();
    }
    return Column();
  });
}

bool passes_any(const Evaluator& test, size_t attribute, const Column& values) {
  Tile candidates = Tile::dense({{1, static_cast<Coordinate>(values.size)}}, std::vector<Column>(attribute + 1));
  candidates.columns.back() = values;
  return cells_where(candidates, test.evaluate(candidates)).size > 0;
}

// The first may be null. A null value stops the tests of a row as false does, where `and` would go on.
ExpressionPtr and_then(ExpressionPtr first, ExpressionPtr second) {
  if (!first) return second;
  if (!first->nullable || is_harmless(*second)) return logical_and(std::move(first), std::move(second));
  return if_else(std::move(first), std::move(second), constant(Value::boolean(false)));
}

class Restriction {
 public:
  explicit Restriction(const Translator& translate)
      : translate_(translate), schema_(translate.schema()), limits_{schema_.box(), {}, {}, {}} {
    limits_.positions.resize(schema_.rank());
  }

  void add(Term condition) {
    if (is_empty(limits_.box)) return;
    const Reads reads = reads_of(condition);
    const Field field = reads.column >= 0 && !reads.several ? Field::of_column(schema_, reads.column) : Field();
    if (field.kind == Field::Kind::Dimension && narrow(condition, field.place)) return;
    ExpressionPtr test = translate_(condition);
    if (test->kind == Expression::Kind::Constant) {
      if (test->constant != Value::boolean(true)) limits_.box.front() = {0, -1};
      return;
    }
    if (field.kind == Field::Kind::Attribute) skip_chunks(condition, test, field.place);
    require(std::move(test));
  }

  std::shared_ptr<StoredCells> narrowed(const NodePtr& source) {
    return std::make_shared<Narrowed>(source, std::move(limits_));
  }
  const Box& box() const { return limits_.box; }
  const ExpressionPtr& filter() const { return filter_; }

 private:
  // Returns whether the condition, which reads only this dimension, has been dealt with.
  bool narrow(Term condition, size_t axis) {
    if (schema_.dimensions[axis].is_labelled()) {
      const ExpressionPtr test = translate_(condition);
      if (is_harmless(*test)) {
        test_labels(test, axis);
      } else if (!try_ahead([&] { test_labels(test, axis); })) {
        // The label at fault may have no cell, or none that passes the earlier conditions.
        require(test);
      }
      return true;
    }
    if (condition.kind() == Kind::In && condition[0].kind() == Kind::Column) {
      allow_only(axis, translate_.integers(condition[1]).members);
      return false;
    }
    const std::optional<ConstantTest> test = constant_test(condition, translate_);
    if (!test || test->tested.kind() != Kind::Column) return false;
    limits_.box[axis] = intersect(limits_.box[axis], range_where(test->how, test->bound.as<int64_t>()));
    return true;
  }

  void skip_chunks(Term condition, const ExpressionPtr& test, size_t attribute) {
    const AttributeRanges::Ranges ranges = AttributeRanges(translate_, attribute)(condition);
    if (!ranges.empty()) limits_.bounds.push_back(AttributeRanges::hull(ranges));
    if (ranges.size() > 1) {
      limits_.tests.push_back({attribute, [ranges](const Statistics& statistics) {
                                 return std::any_of(ranges.begin(), ranges.end(), [&](const ValueBounds& range) {
                                   return may_lie_within(statistics, range);
                                 });
                               }});
    }
    const TypeId type = schema_.attributes[attribute].type.id;
    if (!ranges.empty() || is_floating(type)) return;
    const auto admits = [evaluator = Evaluator(test), attribute, type](const Statistics& statistics) {
      const Column values = possible_values(statistics, type);
      return values.size == 0 || passes_any(evaluator, attribute, values);
    };
    limits_.tests.push_back({attribute, admits, !is_harmless(*test)});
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

  void require(ExpressionPtr test) { filter_ = and_then(filter_, std::move(test)); }

  const Translator& translate_;
  const Schema& schema_;
  Limits limits_;
  ExpressionPtr filter_;
};

bool reads_coded(const Schema& schema, const Expressions& expressions) {
  const std::vector<bool> read = request_for(schema, expressions).attributes;
  for (size_t place = 0; place < read.size(); ++place) {
    if (read[place] && is_bytes(schema.attributes[place].type.id)) return true;
  }
  return false;
}

}  // namespace

Selection::Selection(const NodePtr& source, const List* conditions, const Translator& translate) {
  Restriction restriction(translate);
  for (const Term condition : Each<Term>(conditions)) restriction.add(condition);
  const Box box = restriction.box();
  narrowed_ = restriction.narrowed(source);
  if (cluster::streams_from_servers(*source))
    for_servers_ = conditions ? std::make_shared<NarrowedStep>(narrowed_, box) : source;
  filter_ = restriction.filter();
}

Selection Selection::where(ExpressionPtr test) const {
  Selection fewer = *this;
  fewer.filter_ = and_then(filter_, std::move(test));
  return fewer;
}

NodePtr Selection::cells() const {
  if (for_servers_) return cluster::beside_chunks(filter_ ? make_filter(for_servers_, filter_) : for_servers_);
  if (!filter_) return narrowed_;
  const Schema& schema = narrowed_->schema();
  if (!reads_coded(schema, {filter_})) return make_filter(narrowed_, filter_);
  return select_coded(narrowed_, filter_, schema.attributes,
                      attributes_of(schema, Request::everything(schema).attributes));
}

NodePtr Selection::computed(Expressions outputs) const {
  std::vector<Attribute> attributes;
  for (const ExpressionPtr& output : outputs) attributes.push_back({"output", output->type, output->nullable});
  const Schema& schema = narrowed_->schema();
  if (!for_servers_ && (schema.dataframe || reads_coded(schema, outputs + Expressions{filter_}))) {
    return select_coded(narrowed_, filter_, std::move(attributes), std::move(outputs));
  }
  return make_compute(cells(), std::move(attributes), std::move(outputs));
}

NodePtr keep_open(const NodePtr& source) {
  return cluster::streams_from_servers(*source) ? source : std::make_shared<KeptOpen>(source);
}

}  // namespace scidb::pg
