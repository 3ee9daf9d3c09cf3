// A call of a function, bound to its inputs and ready to run.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/collect/row_set.h"
#include "uaf/source.h"

namespace scidb::uaf {

enum class InputMode { OneToOne, ManyToOne, Match };

// Kernels may hold on to what it owns, so it stays where it was made.
class Plan final : public Call {
 public:
  Plan(const Statement& statement, Environment& environment);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Arguments& arguments() const override { return arguments_; }
  size_t input_count() const override { return input_count_; }
  const Input& input(size_t place) const override { return sources.at(place).input; }
  void choose_payload(size_t input, std::string_view layer, const std::vector<std::string>& columns) override;
  size_t read_layer(size_t input, std::string_view layer) override;
  void set_reading(Reading reading) override;
  bool flow_through() const override { return flow_through_; }
  std::optional<Content> output_content() const override { return output_content_; }
  bool row_major() const override { return row_major_; }
  bool is_stored() const override { return target.has_value(); }
  Layer& layer(LayerId layer) override { return layers.at(layer); }
  LayerId add_layer(Layer layer) override;
  void set_property(std::string key, std::string value) override;
  void warn(std::string text) override { warnings.push_back(std::move(text)); }
  void insert_into(std::string schema, std::string table) override;

  // For TD_EXTRACT_RESULTS and TD_COPYART, which have no kernel: these layers of the first input are the result.
  void pass_on(std::span<const size_t> passed);

  Environment& environment;
  const Function& function;
  std::optional<Target> target;
  std::optional<TableName> insert_target;
  std::deque<Source> sources;  // the statement's inputs, then the layers that are read
  InputMode mode = InputMode::Match;
  Kernel kernel;
  std::deque<Layer> layers;  // as the function declared them
  Art result;                // the same under their final names
  std::vector<Selection> passed_layers;
  std::vector<std::string> warnings;
  mutable std::set<std::string> given_warnings;  // for a reader may run it again, to get other columns
  std::optional<Bytes> for_servers;              // the call, if its series may lie whole on other servers

 private:
  void bind(const Statement& statement);
  void bind_execute(const Item& call);
  void bind_inputs(std::span<const Item* const> specs, const Item& call);
  void read_input_format(const Item* format, const Item& call, size_t inputs);
  void read_output_format(const Item& format);
  void describe_result(std::span<const Statement::Rename> renames);

  Arguments arguments_;
  size_t input_count_ = 0;
  bool flow_through_;
  bool row_major_ = true;
  std::optional<Content> output_content_;
};

// What a run keeps of its result.
struct Wanted {
  std::vector<std::vector<bool>> columns;  // for each layer, of its row_fields; none for a layer that is not wanted
  int64_t rows = INT64_MAX;                // of the primary layer: it may stop once it has so many
};
// Calls the kernel for each instance, gives the warnings, and returns the closed rows of each layer.
std::vector<std::shared_ptr<RowSet>> run(const Plan& plan, const Wanted& wanted);
// The same for a reader that takes every row of the primary layer, and no other. A large result is not kept, but
// computed as it is read, so the plan must outlive the node.
NodePtr run_on_demand(const Plan& plan, const Wanted& wanted, const Schema& schema);

// What a statement will warn of: a count of series, and the number and the name of the first.
struct Note {
  uint64_t count = 0, first = 0;
  std::string name = {};
};
using Notes = std::map<std::string, Note, std::less<>>;  // by their texts; failures are under the empty one
struct Outcome {
  std::vector<std::shared_ptr<RowSet>> layers;
  Notes notes;
};
// The two ways to run a plan. The second gives nothing, and has read no cell, where it would not help.
Outcome run_here(const Plan& plan, const Wanted& wanted);
std::optional<Outcome> run_beside_chunks(const Plan& plan, const Wanted& wanted);
std::optional<Bytes> describe_for_servers(const Plan& plan, const Statement& statement);

// The type in which two identifiers are compared under MATCH.
TypeId matching_type(const Field& first, const Field& second);

}  // namespace scidb::uaf
