// The inputs of a statement: from a spec to the rows that it stands for.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/collect/rows.h"
#include "uaf/environment.h"
#include "uaf/function.h"

namespace scidb::uaf {

// One input, or one more layer of an input's ART.
struct Source {
  size_t axis_count() const { return (input.axis.type.id != TypeId::Void) + input.is_matrix(); }
  // Among the dimensions and then the attributes of the selection's node.
  std::span<const size_t> identifier_places() const {
    return std::span(selection.places).first(input.identifiers.size());
  }
  // Makes it a layer of its ART: the identifiers, the axes and these of the layer's own columns.
  void use_layer(size_t number, std::span<const size_t> columns, Content content);

  Input input = {};
  InputRule rule = {};
  std::shared_ptr<Table> table = {};
  size_t layer = 0;
  std::vector<Pick> picks = {};  // the identifiers, the axes, then the fields
  std::string condition = {};
  std::optional<std::vector<std::vector<Value>>> id_sequence = {};
  size_t owner = 0;  // the place of the statement's input that it is, or that it belongs to
  Selection selection = {};
  Reading reading = Reading::Whole;
};

bool is_spec(const Item& item);
// Checks how a spec is written, which needs no table.
void check_spec(const Item& spec, Environment& environment);
Source bind_spec(const Item& spec, const InputRule& rule, Environment& environment);
// What follows ON: all its columns are fields.
Source bind_rows(const Item& table, Environment& environment);
// An expression on the selection's node for each pick.
Expressions picked_columns(const Selection& selection);
// The error for a shape or a content that its rule does not take.
std::optional<Error> broken_rule(const Source& source, bool suggests_payload);

// Throws, naming those that there are. Hidden layers are found only `with_hidden`.
size_t layer_number(const Source& source, std::string_view layer, bool with_hidden);
// The places of all of a layer's own columns.
std::vector<size_t> all_columns(const Layer& layer);
Content inferred_content(const Layer& layer);
// The one value of CONTENT(...).
Content content_of(const Item& content, Environment& environment);
// `REAL or MULTIVAR_REAL`
std::string content_names(Contents contents);

// SQL in which each function call has become a call of uaf_rows.
std::string plain_sql(const SqlText& sql, Environment& environment);

}  // namespace scidb::uaf
