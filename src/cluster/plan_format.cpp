#include "cluster/plan_format.h"

#include <algorithm>

#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

constexpr size_t most_nodes = 500;
constexpr uint64_t leaf_tag = std::variant_size_v<Step>;

void require(bool holds, std::string_view cause) {
  if (!holds) throw malformed(cause);
}

Coordinate read_coordinate(ByteReader& in) {
  const Coordinate at = in.get_signed();
  require(Range().contains(at), "a position is out of range");
  return at;
}

// Each dimension may be named once.
size_t read_dimension(ByteReader& in, std::vector<bool>& taken) {
  const uint64_t place = in.get_count();
  require(place < taken.size() && !taken[place], "a step names a dimension that it cannot have");
  taken[place] = true;
  return place;
}

void write_shape(ByteWriter& out, const Schema& shape) {
  out.put_count(shape.rank());
  write_box(out, shape.box());
}

void write_fields(ByteWriter& out, const BetweenStep& step) { write_box(out, step.box); }
void write_fields(ByteWriter& out, const FilterStep& step) { write_expressions(out, {&step.condition, 1}); }
void write_fields(ByteWriter& out, const ComputeStep& step) { write_expressions(out, step.expressions); }
void write_fields(ByteWriter& /*out*/, const MergeStep& /*step*/) {}

void write_fields(ByteWriter& out, const RemapStep& step) {
  for (const AxisMap& map : step.maps) {
    out.put_signed(map.start);
    out.put_count(map.output.has_value());
    if (!map.output) continue;
    out.put_count(*map.output);
    out.put_signed(map.origin);
    out.put_count(map.table.has_value());
    if (!map.table) {
      out.put_signed(map.step);
      out.put_signed(map.repeat);
      continue;
    }
    out.put_count(map.table->size());
    for (const Coordinate at : *map.table) out.put_signed(at);
  }
}

void write_fields(ByteWriter& out, const JoinStep& step) {
  out.put_count(step.keys.size());
  for (const JoinKey& key : step.keys) {
    out.put_count(key.right_dimension);
    out.put_count(key.left_value != nullptr);
    key.left_value ? write_expressions(out, {&key.left_value, 1}) : out.put_count(key.left_dimension);
  }
}

void write_fields(ByteWriter& out, const WindowStep& step) {
  for (const Reach& reach : step.reach) {
    out.put_count(reach.before);
    out.put_count(reach.after);
  }
  write_aggregates(out, step.aggregates);
}

ExpressionPtr read_one_expression(ByteReader& in, const Schema& input, TypeId type) {
  const std::vector<ExpressionPtr> expressions = read_expressions(in, input);
  require(expressions.size() == 1 && expressions[0]->type.id == type, "an expression has the wrong type");
  return expressions[0];
}

NodePtr read_compute(ByteReader& in, const NodePtr& input) {
  std::vector<ExpressionPtr> expressions = read_expressions(in, input->schema());
  std::vector<Attribute> attributes;
  attributes.reserve(expressions.size());
  for (const ExpressionPtr& expression : expressions) {
    attributes.push_back({"value", expression->type, expression->nullable});
  }
  return make_compute(input, std::move(attributes), std::move(expressions));
}

std::vector<Coordinate> read_axis_table(ByteReader& in) {
  std::vector<Coordinate> table(in.get_count(in.remaining()));
  for (Coordinate& at : table) at = in.get_signed();
  std::vector<Coordinate> sorted = table;
  std::erase(sorted, AxisMap::nowhere);
  std::sort(sorted.begin(), sorted.end());
  require(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end() &&
              (sorted.empty() || (sorted.front() >= min_coordinate && sorted.back() <= max_coordinate)),
          "an axis is not mapped one to one");
  return table;
}

NodePtr read_remap(ByteReader& in, const NodePtr& input, const std::vector<Dimension>& dimensions) {
  std::vector<bool> named(dimensions.size());
  std::vector<AxisMap> maps(input->schema().rank());
  for (AxisMap& map : maps) {
    map.start = read_coordinate(in);
    if (!in.get_flag()) continue;
    map.output = read_dimension(in, named);
    map.origin = read_coordinate(in);
    if (in.get_flag()) {
      map.table = read_axis_table(in);
      require(std::ssize(*map.table) <= max_coordinate - map.origin, "a position is out of range");
      continue;
    }
    map.step = read_coordinate(in);
    map.repeat = read_coordinate(in);
    require(map.step != 0 && map.repeat > 0, "an axis does not advance");
  }
  for (size_t place = 0; place < named.size(); ++place) {
    require(named[place] || dimensions[place].range.length() == 1, "a dimension comes from nowhere");
  }
  return make_remap(input, dimensions, std::move(maps));
}

NodePtr read_join(ByteReader& in, const NodePtr& left, const NodePtr& right) {
  std::vector<bool> left_paired(left->schema().rank()), right_paired(right->schema().rank());
  std::vector<JoinKey> keys(in.get_count(right_paired.size()));
  for (JoinKey& key : keys) {
    key.right_dimension = read_dimension(in, right_paired);
    if (in.get_flag()) {
      key.left_value = read_one_expression(in, left->schema(), TypeId::Int64);
    } else {
      key.left_dimension = read_dimension(in, left_paired);
    }
  }
  return make_join(left, right, std::move(keys));
}

NodePtr read_merge(const std::vector<NodePtr>& inputs, const std::vector<Dimension>& dimensions) {
  Schema schema{inputs.front()->schema().attributes, dimensions};
  const auto is_alike = [](const Attribute& a, const Attribute& b) { return a.type.id == b.type.id; };
  for (const NodePtr& input : inputs) {
    const std::vector<Attribute>& own = input->schema().attributes;
    require(input->schema().rank() == schema.rank() &&
                std::equal(own.begin(), own.end(), schema.attributes.begin(), schema.attributes.end(), is_alike),
            "the inputs of a merge differ");
  }
  for (Attribute& attribute : schema.attributes) attribute.nullable = true;
  return make_merge(std::move(schema), inputs);
}

NodePtr read_window(ByteReader& in, const NodePtr& input) {
  std::vector<Reach> reaches(input->schema().rank());
  for (Reach& reach : reaches) {
    reach = {static_cast<int64_t>(in.get_count(INT64_MAX)), static_cast<int64_t>(in.get_count(INT64_MAX))};
  }
  std::vector<Aggregate> aggregates = read_aggregates(in, input->schema());
  require(!aggregates.empty(), "a window has no aggregate");
  return make_window(input, std::move(reaches), std::move(aggregates));
}

template <class Kind, size_t place = 0>
constexpr uint64_t tag_of() {
  if constexpr (std::is_same_v<Kind, std::variant_alternative_t<place, Step>>) {
    return place;
  } else {
    return tag_of<Kind, place + 1>();
  }
}

class PlanReader {
 public:
  PlanReader(ByteReader& in, FunctionRef<NodePtr(const Schema&)> make_leaf) : in_(in), make_leaf_(make_leaf) {}

  NodePtr read_node() {
    checkpoint();
    require(++nodes_ <= most_nodes, "a plan has too many steps");
    const uint64_t tag = in_.get_count(leaf_tag);
    std::vector<Dimension> dimensions;
    for (const Range range : read_box(in_, in_.get_count(max_dimensions))) dimensions.push_back({"axis", range});
    require(!dimensions.empty(), "an array has no dimension");
    if (tag == leaf_tag) return read_leaf(std::move(dimensions));

    ByteReader fields(in_.get_text());
    std::vector<NodePtr> inputs(in_.get_count(most_nodes));
    for (NodePtr& input : inputs) input = read_node();
    const size_t expected = tag == tag_of<JoinStep>() ? 2 : tag == tag_of<MergeStep>() ? inputs.size() : 1;
    require(!inputs.empty() && inputs.size() == expected, "a step has the wrong count of inputs");
    NodePtr node = read_step(tag, fields, inputs, dimensions);
    fields.expect_end();
    require(node->schema().rank() == dimensions.size() && node->schema().attributes.size() <= 2 * max_attributes,
            "a step has the wrong shape");
    // A remap relies on the bounds that it was made with, so other bounds are set on a step of their own.
    if (node->schema().box() != Schema{{}, dimensions}.box()) {
      node = make_between(node, node->schema().box());
      node->edit_schema().dimensions = std::move(dimensions);
    }
    return node;
  }

 private:
  NodePtr read_leaf(std::vector<Dimension> dimensions) {
    Schema schema{std::vector<Attribute>(in_.get_count(2 * max_attributes)), std::move(dimensions)};
    for (Attribute& attribute : schema.attributes) {
      attribute.type = in_.get_type();
      attribute.nullable = in_.get_flag();
      attribute.default_value = in_.get_value(attribute.type.id);
    }
    return make_leaf_(schema);
  }

  static NodePtr read_step(uint64_t tag, ByteReader& in, const std::vector<NodePtr>& inputs,
                           const std::vector<Dimension>& dimensions) {
    const NodePtr& first = inputs.front();
    switch (tag) {
      case tag_of<BetweenStep>(): return make_between(first, read_box(in, first->schema().rank()));
      case tag_of<FilterStep>(): return make_filter(first, read_one_expression(in, first->schema(), TypeId::Bool));
      case tag_of<ComputeStep>(): return read_compute(in, first);
      case tag_of<RemapStep>(): return read_remap(in, first, dimensions);
      case tag_of<JoinStep>(): return read_join(in, first, inputs.back());
      case tag_of<MergeStep>(): return read_merge(inputs, dimensions);
      default: return read_window(in, first);
    }
  }

  ByteReader& in_;
  FunctionRef<NodePtr(const Schema&)> make_leaf_;
  size_t nodes_ = 0;
};

}  // namespace

void write_box(ByteWriter& out, const Box& box) {
  for (Range range : box) {
    range = intersect(range, Range());
    out.put_signed(range.empty() ? 0 : range.low);
    out.put_count(range.length());
  }
}

Box read_box(ByteReader& in, size_t rank) {
  Box box(rank);
  for (Range& range : box) {
    range.low = read_coordinate(in);
    range.high = range.low - 1 + static_cast<int64_t>(in.get_count(Range{range.low, max_coordinate}.length()));
  }
  return box;
}

void write_step(ByteWriter& out, const Step& step, const Schema& shape, size_t inputs) {
  ByteWriter fields;
  std::visit([&](const auto& kind) { write_fields(fields, kind); }, step);
  out.put_count(step.index());
  write_shape(out, shape);
  out.put_text(fields.view());
  out.put_count(inputs);
}

void write_leaf(ByteWriter& out, std::span<const Attribute> attributes, const Schema& shape) {
  out.put_count(leaf_tag);
  write_shape(out, shape);
  out.put_count(attributes.size());
  for (const Attribute& attribute : attributes) {
    out.put(attribute.type.id);
    out.put_count(attribute.nullable);
    out.put_value(attribute.fill_value());
  }
}

NodePtr read_plan(ByteReader& in, FunctionRef<NodePtr(const Schema&)> make_leaf) {
  NodePtr root = PlanReader(in, make_leaf).read_node();
  in.expect_end();
  return root;
}

}  // namespace scidb::cluster
