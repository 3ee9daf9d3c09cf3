// Joining and grouping by value. SciDB has these as plugins.
#include <algorithm>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "afl/parser.h"
#include "array/text.h"
#include "engine/collect/by_value.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

using Field = Binder::Field;

// Settings written as `name: value` or, as the plugins once took them, as 'name=value'.
class Settings {
 public:
  // Takes the rest of the call's arguments.
  explicit Settings(Call& call) : call_(call) {
    while (call.more()) {
      const size_t position = call.peek().position;
      const std::string text = call.text("a setting");
      const size_t equals = text.find('=');
      if (equals == std::string::npos)
        throw call.error(sqlstate::syntax_error, "setting \"{}\" is not of the form name=value", text);
      written_.push_back(parse_at("(" + text.substr(equals + 1) + ")", position));
      written_.back().keyword = trim(std::string_view(text).substr(0, equals));
    }
  }

  // An error in the text points at the string that holds it.
  static Syntax parse_at(const std::string& text, size_t position) {
    try {
      Syntax phrase = parse_argument(text);
      move_to(phrase, position);
      return phrase;
    } catch (Error& failure) {
      failure.position = position;
      failure.statement.clear();
      throw;
    }
  }

  const Syntax* find(std::string_view name) {
    for (Syntax& setting : written_) {
      if (setting.keyword != name) continue;
      setting.keyword.clear();
      return &setting;
    }
    return call_.keyword(name);
  }
  bool flag(std::string_view name) { return flag_in(call_, find(name), name); }
  std::span<const Syntax> list(std::string_view name) {
    const Syntax* phrase = find(name);
    if (phrase == nullptr) return {};
    return phrase->kind == Syntax::Kind::Tuple ? std::span(phrase->children) : std::span(phrase, 1);
  }

  // Settings that only tune SciDB are accepted, and any other is an error.
  void finish(std::initializer_list<std::string_view> tuning) {
    for (std::string_view name : tuning) find(name);
    for (const Syntax& setting : written_) {
      if (!setting.keyword.empty())
        throw call_.error(sqlstate::invalid_parameter, "setting \"{}\" is unknown or repeated", setting.keyword);
    }
  }

 private:
  static void move_to(Syntax& phrase, size_t position) {
    phrase.position = position;
    for (Syntax& child : phrase.children) move_to(child, position);
  }

  Call& call_;
  std::vector<Syntax> written_;
};

Schema table_schema(std::vector<Attribute> attributes, std::optional<int64_t> chunk_length) {
  return {std::move(attributes),
          {{"instance_id", {0, 0}, 1}, {"value_no", {0, max_coordinate}, chunk_length.value_or(1'000'000)}}};
}

struct Input {
  const Schema& schema() const { return node->schema(); }

  NodePtr node;
  bool outer;
  std::vector<Field> keys = {}, others = {};
};

// A key is given by its name or its number, which for dimensions counts down from -1.
Input join_input(Call& call, Settings& settings, NodePtr node, const std::string& side, bool keeps_dimensions) {
  Input input{std::move(node), settings.flag(side + "_outer")};
  const Schema& schema = input.schema();
  for (const Syntax& name : settings.list(side + "_names")) input.keys.push_back(call.binder().field(name, schema));
  for (const Syntax& id : settings.list(side + "_ids")) {
    const int64_t number = call.binder().integer(id, "a key's number");
    const Field key{number < 0, static_cast<size_t>(number < 0 ? ~number : number)};
    if (key.place >= (key.is_dimension ? schema.rank() : schema.attributes.size())) {
      throw call.error(sqlstate::invalid_parameter, "the {} array has no field number {}", side, number);
    }
    input.keys.push_back(key);
  }
  const auto add_other = [&](Field field) {
    const auto is_same = [&](Field key) { return key.is_dimension == field.is_dimension && key.place == field.place; };
    if (std::none_of(input.keys.begin(), input.keys.end(), is_same)) input.others.push_back(field);
  };
  for (size_t place = 0; place < schema.attributes.size(); ++place) add_other({false, place});
  for (size_t place = 0; keeps_dimensions && !schema.dataframe && place < schema.rank(); ++place)
    add_other({true, place});
  return input;
}

std::vector<Attribute> joined_attributes(const Input& left, const Input& right) {
  std::vector<Attribute> attributes;
  for (size_t place = 0; place < left.keys.size(); ++place) {
    Attribute& key = attributes.emplace_back(attribute_for(left.schema(), left.keys[place]));
    const Attribute other = attribute_for(right.schema(), right.keys[place]);
    if (key.type != other.type) key = {key.name, common_type(key.type, other.type), key.nullable};
    key.nullable |= right.outer && other.nullable;
  }
  for (const Input* input : {&left, &right}) {
    for (Field field : input->others) {
      attributes.push_back(attribute_for(input->schema(), field));
      attributes.back().nullable |= (input == &left ? right : left).outer;
    }
  }
  return attributes;
}

NodePtr join_cells(const Input& left, const Input& right, const Schema& schema, const Request& request) {
  const size_t key_count = left.keys.size(), left_end = key_count + left.others.size();
  const auto side_of = [&](const Input& input, size_t place) {
    JoinSide side{*input.node, {}, {}, input.outer};
    for (Field key : input.keys)
      side.keys.push_back(cast(value_of(input.schema(), key), schema.attributes[side.keys.size()].type));
    for (Field field : input.others)
      side.values.push_back(request.attributes[place++] ? value_of(input.schema(), field) : nullptr);
    return side;
  };
  auto rows = std::make_shared<RowSet>();
  join_by_value(
      side_of(left, key_count), side_of(right, left_end),
      [&](const Batch& from_left, const Batch& from_right, uint64_t sequence) {
        const size_t size = std::max(row_count(from_left), row_count(from_right));
        Batch joined;
        for (size_t place = 0; place < schema.attributes.size(); ++place) {
          const Batch& source = place >= left_end || (place < key_count && from_left.empty()) ? from_right : from_left;
          const size_t column = place >= left_end ? place - left.others.size() : place;
          joined.push_back(source.empty() ? Column::repeat(Value::null(schema.attributes[place].type.id), size)
                                          : source[column]);
        }
        rows->add(std::move(joined), sequence);
      });
  rows->close();
  return make_numbered(schema, std::move(rows));
}

NodePtr with_filter(const Call& call, const NodePtr& joined, const Syntax& written) {
  const bool is_quoted = written.kind == Syntax::Kind::Literal && written.value.type == TypeId::String;
  const Syntax phrase = is_quoted ? Settings::parse_at(written.value.bytes, written.position) : written;
  const ExpressionPtr condition = call.binder().expression(phrase, joined->schema());
  if (condition->type.id != TypeId::Bool)
    throw call.error(sqlstate::type_mismatch, "the filter is {}, not bool", type_name(condition->type));
  return make_filter(joined, condition);
}

NodePtr bind_equi_join(Call& call) {
  NodePtr first = call.array(), second = call.array();
  Settings settings(call);
  const bool keeps_dimensions = settings.flag("keep_dimensions");
  const Input left = join_input(call, settings, std::move(first), "left", keeps_dimensions);
  const Input right = join_input(call, settings, std::move(second), "right", keeps_dimensions);
  if (left.keys.empty() || left.keys.size() != right.keys.size()) {
    throw call.error(sqlstate::invalid_parameter, "both arrays need the same number of keys, not {} and {}",
                     left.keys.size(), right.keys.size());
  }
  Schema schema =
      table_schema(joined_attributes(left, right), count_in(call, settings.find("chunk_size"), "chunk_size"));
  const std::span<const Syntax> names = settings.list("out_names");
  if (!names.empty() && names.size() != schema.attributes.size()) {
    throw call.error(sqlstate::invalid_parameter, "the result has {} attributes, but out_names has {}",
                     schema.attributes.size(), names.size());
  }
  for (size_t place = 0; place < names.size(); ++place)
    schema.attributes[place].name = name_or_text(call, names[place]);
  const Syntax* filter = settings.find("filter");
  settings.finish({"algorithm", "hash_join_threshold", "bloom_filter_size"});
  const NodePtr joined = make_blocking("equi_join", schema, {left.node, right.node}, [=](const Request& request) {
    return join_cells(left, right, schema, request);
  });
  return filter != nullptr ? with_filter(call, joined, *filter) : joined;
}

NodePtr bind_grouped_aggregate(Call& call) {
  const NodePtr input = call.array();
  std::vector<Aggregate> aggregates;
  std::vector<Attribute> attributes;
  Expressions keys;
  while (call.next_is_aggregate() || call.next_is(Syntax::Kind::Name)) {
    for (Aggregate& aggregate : call.aggregates(input->schema(), 0)) aggregates.push_back(std::move(aggregate));
    if (!call.next_is(Syntax::Kind::Name)) continue;
    const Field key = call.binder().field(call.next("a key"), input->schema());
    keys.push_back(value_of(input->schema(), key));
    attributes.push_back(attribute_for(input->schema(), key));
    attributes.back().nullable = false;
    attributes.back().default_value.reset();
  }
  if (keys.empty() || aggregates.empty())
    throw call.error(sqlstate::syntax_error, "an aggregate and a key are both needed");
  for (Attribute& result : result_attributes(aggregates)) attributes.push_back(std::move(result));
  Settings settings(call);
  const Schema schema =
      table_schema(std::move(attributes), count_in(call, settings.find("output_chunk_size"), "output_chunk_size"));
  settings.finish({"input_sorted", "max_table_size", "num_hash_buckets", "spill_chunk_size", "merge_chunk_size"});
  return make_blocking("grouped_aggregate", schema, {input}, [=](const Request&) {
    return make_numbered(schema, group_by_value(input, keys, aggregates, {.on_grid = true}));
  });
}

const Registration equi_join(
    {.name = "equi_join",
     .family = "joins",
     .signature = "equi_join(left, right, left_names: (key...), right_names: (key...) [, left_outer: bool] [, "
                  "right_outer: bool] [, keep_dimensions: bool] [, filter: condition] [, out_names: (name...)])",
     .summary = "Pairs the cells whose keys, attributes or dimensions, are equal and not null. Gives the keys, the "
                "left's other attributes and then the right's, in no set order.",
     .example = "equi_join(build(<k:int64>[i=0:2], i), apply(build(<k:int64>[j=0:0], 2), price, 9.5), left_names: k, "
                "right_names: k)",
     .example_result = "{instance_id,value_no} k,price\n{0,0} 2,9.5\n",
     .bind = bind_equi_join,
     .value_inputs = 2,
     .order_varies = true});

const Registration grouped_aggregate(
    {.name = "grouped_aggregate",
     .family = "aggregation",
     .signature = "grouped_aggregate(array, aggregate..., key...)",
     .summary = "Aggregates the cells that share their keys, which are attributes or dimensions. A null key forms no "
                "group, and the groups come in no set order.",
     .example = "sort(grouped_aggregate(build(<k:int64>[i=0:4], i % 2), count(*), k), k, dimension: n)",
     .example_result = "{n} k,count\n{0} 0,3\n{1} 1,2\n",
     .bind = bind_grouped_aggregate,
     .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
