// Adapts what include/scidb_pg/plugin.h offers to the engine's own interfaces.
#include "afl/plugins.h"

#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "afl/call.h"
#include "afl/parser.h"
#include "array/text.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/tile_store.h"
#include "engine/expression/functions.h"
#include "engine/read.h"
#include "scidb_pg/plugin.h"

namespace scidb::afl {
namespace {

constexpr SqlState plugin_failure{"38000"};

// The standard exceptions are the plugin's own. Ours and the server's pass through it unchanged.
template <class Work>
auto in_plugin(const std::string& name, const Work& work) {
  try {
    return work();
  } catch (const std::runtime_error& failure) {
    throw error(plugin_failure, "{}: {}", name, failure.what());
  } catch (const std::logic_error& failure) {
    throw error(plugin_failure, "{}: {}", name, failure.what());
  }
}

TypeId plugin_type_named(const std::string& name) {
  if (const std::optional<TypeId> type = find_type(name)) return *type;
  throw error(sqlstate::undefined_object, "the plugin names a type \"{}\" that does not exist", name);
}

class KernelCalls final : public scidb_pg::Calls {
 public:
  explicit KernelCalls(const KernelCall& call) : text_(call.text) {
    size = call.size;
    arguments = call.arguments;
    skip = call.skip;
    out = call.out;
  }
  std::string_view keep(std::string_view text) const override { return text_->copy(text); }

 private:
  TextArena* text_;
};

Function adapt(const scidb_pg::ScalarFunction& source) {
  Function function{to_lower(source.name), {}, plugin_type_named(source.result), [](const KernelCall& call) {
                      const auto& plugin = *static_cast<const scidb_pg::ScalarFunction*>(call.state);
                      in_plugin(plugin.name, [&] { plugin.compute(KernelCalls(call)); });
                    }};
  for (const std::string& parameter : source.parameters) function.parameters.push_back(plugin_type_named(parameter));
  function.state = std::make_shared<scidb_pg::ScalarFunction>(source);
  return function;
}

class PluginAccumulator : public Accumulator {
 public:
  explicit PluginAccumulator(scidb_pg::AggregateFunction plugin)
      : plugin_(std::move(plugin)),
        stride_((plugin_.state_size / alignof(std::max_align_t) + 1) * alignof(std::max_align_t)) {}

  void resize(size_t groups) override { states_.resize(groups * stride_); }
  void add(std::span<const Column> arguments, std::span<const Row> groups) override {
    const size_t width = width_of(arguments[0].type);
    for_each_group(groups,
                   [&](char* state, size_t row) { plugin_.add(state, arguments[0].data<char>() + row * width); });
  }
  void merge(const Accumulator& other, std::span<const Row> groups) override {
    const char* theirs = static_cast<const PluginAccumulator&>(other).states_.data();
    for_each_group(groups, [&](char* state, size_t row) { plugin_.merge(state, theirs + row * stride_); });
  }
  Column finish() override {
    const TypeId type = plugin_type_named(plugin_.result);
    ColumnBuilder results(type);
    for (size_t at = 0; at < states_.size(); at += stride_) {
      Value value = Value::zero(type);
      const bool has_value = in_plugin(plugin_.name, [&] { return plugin_.finish(&states_[at], &value.bits); });
      results.push_value(has_value ? value : Value());
    }
    return results.finish();
  }

 private:
  void for_each_group(std::span<const Row> groups, FunctionRef<void(char*, size_t)> visit) {
    in_plugin(plugin_.name, [&] {
      for (size_t row = 0; row < groups.size(); ++row) {
        if (groups[row] != no_row) visit(&states_[groups[row] * stride_], row);
      }
    });
  }

  scidb_pg::AggregateFunction plugin_;
  size_t stride_;
  Vector<char> states_;
};

AggregateFunction adapt(const scidb_pg::AggregateFunction& source) {
  const TypeId parameter = plugin_type_named(source.parameter);
  const TypeId result = plugin_type_named(source.result);
  if (is_bytes(result))
    throw error(sqlstate::not_supported, "the plugin's aggregate {} cannot give a {}", source.name, source.result);
  return {to_lower(source.name), 1, source.summary, [=](const std::vector<ExpressionPtr>& arguments) {
            return Aggregate{
                .name = {}, .type = result, .arguments = {cast(arguments[0], parameter)}, .make_accumulator = [source] {
                  return std::make_unique<PluginAccumulator>(source);
                }};
          }};
}

class Stream final : public scidb_pg::CellStream {
 public:
  Stream(Node& input, const Schema& result)
      : reader_(input, Request::everything(input.schema()), TileReader::Order::RowMajor),
        schema_(result),
        collector_(result, CellCollector::Collisions::Error) {}

  scidb_pg::Cells read() override {
    for (tile_ = {}; tile_.size == 0;) {
      const std::optional<Tile> next = reader_.next();
      if (!next) return {};
      tile_ = to_sparse(*next);
    }
    scidb_pg::Cells cells{tile_.size, {}, {}};
    for (const Column& column : tile_.coordinates) cells.positions.push_back(column.data<Coordinate>());
    for (const Column& column : tile_.columns)
      cells.attributes.push_back({column.data<void>(), column.missing_bytes()});
    return cells;
  }

  void write(const scidb_pg::Cells& cells) override {
    if (cells.positions.size() != schema_.rank() || cells.attributes.size() != schema_.attributes.size()) {
      throw std::logic_error("the cells that it wrote do not have the columns of its schema");
    }
    if (cells.size == 0) return;
    const auto copy = [&](TypeId type, scidb_pg::Cells::Column column) {
      return detach({type, cells.size, Buffer({}, column.values), Buffer({}, column.missing)});
    };
    std::vector<Column> coordinates;
    std::vector<Column> columns;
    coordinates.reserve(cells.positions.size());
    for (const int64_t* positions : cells.positions) coordinates.push_back(copy(TypeId::Int64, {positions}));
    for (const Attribute& attribute : schema_.attributes) {
      const Column& column = columns.emplace_back(copy(attribute.type.id, cells.attributes[columns.size()]));
      if (attribute.nullable || !column.has_missing()) continue;
      throw std::logic_error("it wrote a null into " + attribute.name + ", which is NOT NULL");
    }
    collector_.add(std::move(coordinates), std::move(columns), batches_++);
  }

  NodePtr finish() { return collector_.finish(); }

 private:
  TileReader reader_;
  Tile tile_;
  const Schema& schema_;
  CellCollector collector_;
  uint64_t batches_ = 0;
};

class PluginNode : public BlockingNode {
 public:
  PluginNode(const scidb_pg::ArrayOperator& plugin, scidb_pg::OperatorCall call, Schema schema, const NodePtr& input)
      : BlockingNode(plugin.name, std::move(schema), {input}), plugin_(plugin), call_(std::move(call)) {}

 private:
  NodePtr compute(const Request& /*request*/) override {
    Stream stream(input(), schema());
    in_plugin(plugin_.name, [&] { plugin_.run(call_, stream); });
    return stream.finish();
  }

  const scidb_pg::ArrayOperator& plugin_;
  scidb_pg::OperatorCall call_;
};

// The registry's records point into these, so they never move.
std::deque<scidb_pg::ArrayOperator> plugin_operators;
std::vector<std::string> plugin_names;

NodePtr bind_plugin_operator(Call& call) {
  const auto& plugin = *std::find_if(plugin_operators.begin(), plugin_operators.end(),
                                     [&](const auto& known) { return known.name == call.name(); });
  const NodePtr input = call.array();
  scidb_pg::OperatorCall described;
  for (const Attribute& attribute : input->schema().attributes)
    described.attributes.push_back({attribute.name, type_name(attribute.type)});
  for (const Dimension& axis : input->schema().dimensions)
    described.dimensions.push_back({axis.name, axis.range.low, axis.range.high});
  while (call.more()) described.constants.push_back(to_text(call.binder().constant(call.next("a constant"))));
  Schema schema =
      call.binder().schema(parse_argument(in_plugin(plugin.name, [&] { return plugin.schema(described); })));
  return std::make_shared<PluginNode>(plugin, std::move(described), std::move(schema), input);
}

// Checks all that a plugin offers before any of it is added.
class Offer final : public scidb_pg::Registry {
 public:
  void add(scidb_pg::ScalarFunction function) override { functions_.push_back(adapt(function)); }
  void add(scidb_pg::AggregateFunction function) override {
    AggregateFunction adapted = adapt(function);
    if (find_aggregate(adapted.name) || has_name(aggregates_, adapted.name)) throw taken("an aggregate", function.name);
    aggregates_.push_back(std::move(adapted));
  }
  void add(scidb_pg::ArrayOperator array_operator) override {
    array_operator.name = to_lower(array_operator.name);
    if (find_operator(array_operator.name) || has_name(operators_, array_operator.name))
      throw taken("an operator", array_operator.name);
    operators_.push_back(std::move(array_operator));
  }

  void accept() {
    for (Function& function : functions_) add_scalar_function(std::move(function));
    for (AggregateFunction& function : aggregates_) add_aggregate_function(std::move(function));
    for (scidb_pg::ArrayOperator& offered : operators_) {
      const scidb_pg::ArrayOperator& kept = plugin_operators.emplace_back(std::move(offered));
      const Registration added({kept.name, "plugins", kept.signature, kept.summary, {}, {}, bind_plugin_operator});
    }
  }

 private:
  template <class Offered>
  static bool has_name(const std::vector<Offered>& offered, std::string_view name) {
    return std::any_of(offered.begin(), offered.end(), [&](const Offered& one) { return one.name == name; });
  }
  static Error taken(std::string_view kind, std::string_view name) {
    return error(SqlState{"42723"}, "the plugin adds {} named \"{}\", and there is one already", kind, name);
  }

  std::vector<Function> functions_;
  std::vector<AggregateFunction> aggregates_;
  std::vector<scidb_pg::ArrayOperator> operators_;
};

}  // namespace

void load_plugin(const std::string& name, const std::string& path) {
  if (std::find(plugin_names.begin(), plugin_names.end(), name) != plugin_names.end()) return;
  // Never closed: its code may be named by a plan, or by an exception on its way up.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw error(sqlstate::undefined_file, "could not load plugin \"{}\": {}", name, dlerror());
  const auto version = reinterpret_cast<int (*)()>(dlsym(library, "scidb_plugin_version"));
  const auto describe = reinterpret_cast<void (*)(scidb_pg::Registry&)>(dlsym(library, "scidb_plugin_register"));
  if (!version || !describe || version() != scidb_pg::plugin_version) {
    throw error(sqlstate::wrong_object_type, "\"{}\" is not a plugin for this version of scidb_pg", path)
        .with_hint("Compile it against the installed scidb_pg/plugin.h, with SCIDB_PLUGIN in one of its files.");
  }
  Offer offer;
  in_plugin(name, [&] { describe(offer); });
  offer.accept();
  plugin_names.push_back(name);
}

std::vector<std::string> loaded_plugins() { return plugin_names; }

}  // namespace scidb::afl
