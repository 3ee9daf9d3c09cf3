// The registry and the ARTs as dataframes, for the dbc views and the reference manual.
#pragma once

#include "engine/node.h"
#include "uaf/series.h"

namespace scidb::uaf {

// A row for each function: name, id, family, form, summary, inputs, results, output_format, example.
NodePtr list_functions();
// A row for each parameter and each member of one: function_id, number, name, allowed, required, default, description.
NodePtr list_parameters();
// A row for each field of the layers that can be seen: function, layer_number, layer, content, field_id, name, kind,
// type. There are none without an ART.
NodePtr list_fields(const Art* art, FunctionRef<std::string(const Type&)> type_text);

}  // namespace scidb::uaf
