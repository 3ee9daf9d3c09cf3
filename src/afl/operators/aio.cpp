// The two operators of SciDB's plugin accelerated_io_tools.
#include <algorithm>
#include <limits>

#include "afl/operators/arguments.h"
#include "afl/operators/files.h"
#include "array/text.h"
#include "engine/nodes/nodes.h"
#include "formats/delimited_reader.h"
#include "formats/import.h"

namespace scidb::afl {
namespace {

// Its settings: `name: value`, or in its older releases 'name=value'.
class PluginSettings {
 public:
  explicit PluginSettings(Call& call, std::span<const std::string_view> known) : call_(call) {
    for (const std::string_view name : known) {
      const Syntax* phrase = call.keyword(name);
      if (phrase && phrase->kind == Syntax::Kind::Tuple && phrase->children.size() == 1) phrase = &phrase->children[0];
      if (name == "path" || name == "paths") {
        if (phrase) path_ = *phrase;
      } else if (phrase && phrase->kind != Syntax::Kind::Tuple) {
        values_.emplace_back(name, to_text(call.binder().constant(*phrase)));
      }
    }
    while (call.more()) add_positional(call.next("a setting"), known);
  }

  const Syntax& path() const {
    if (!path_) throw call_.error(sqlstate::invalid_parameter, "needs a path");
    return *path_;
  }
  std::string text(std::string_view name, std::string_view otherwise) const {
    const std::string* found = find_property(values_, name);
    return found ? *found : std::string(otherwise);
  }
  size_t count(std::string_view name, size_t least) const {
    const std::optional<Value> value = parse_value(TypeId::UInt32, text(name, "0"));
    if (value && value->as<uint32_t>() >= least) return value->as<uint32_t>();
    throw call_.error(sqlstate::invalid_parameter, "{} must be an integer of at least {}", name, least);
  }
  char character(std::string_view name, std::string_view otherwise) const {
    const std::string given = text(name, otherwise);
    if (given.size() == 2 && given[0] == '\\') return formats::unescape(given[1]);
    if (given.size() != 1) throw call_.error(sqlstate::invalid_parameter, "{} must be one character", name);
    return given[0];
  }
  void require_line_ends() const {
    if (character("line_delimiter", "\n") == '\n' || character("line_delimiter", "\n") == '\r') return;
    throw call_.error(sqlstate::not_supported, "line_delimiter must be a line end");
  }

 private:
  void add_positional(const Syntax& phrase, std::span<const std::string_view> known) {
    const std::string text = phrase.kind == Syntax::Kind::Literal ? phrase.value.bytes : "";
    const std::string name = text.substr(0, text.find('='));
    if (name == text || std::find(known.begin(), known.end(), name) == known.end()) {
      if (path_) throw call_.error(sqlstate::invalid_parameter, "does not know this setting");
      path_ = phrase;
    } else if (name == "path" || name == "paths") {
      path_.emplace(phrase).value = Value::string(text.substr(name.size() + 1));
    } else {
      values_.emplace_back(name, text.substr(name.size() + 1));
    }
  }

  Call& call_;
  Properties values_;
  std::optional<Syntax> path_;
};

NodePtr bind_aio_input(Call& call) {
  static constexpr std::string_view known[] = {
      "path",           "paths",     "num_attributes", "header",    "attribute_delimiter",
      "line_delimiter", "instances", "buffer_size",    "chunk_size"};
  const PluginSettings settings(call, known);
  settings.require_line_ends();
  const size_t count = settings.count("num_attributes", 1);
  if (count >= max_attributes)
    throw call.error(sqlstate::limit_exceeded, "num_attributes must be below {}", max_attributes);
  Schema schema = {{}, {{"tuple_no"}}};
  for (size_t place = 0; place < count; ++place)
    schema.attributes.push_back({fmt::format("a{}", place), TypeId::String});
  schema.attributes.push_back({"error", TypeId::String});

  formats::DelimitedLayout layout = {{settings.character("attribute_delimiter", "\t"), 0}};
  layout.header_records = settings.count("header", 0);
  const NodePtr lines = formats::make_import("aio_input", schema,
                                             [file = call.binder().file(settings.path()), layout](const Schema& flat) {
                                               return formats::read_split_lines(flat, *file, layout);
                                             });
  schema.dimensions.push_back({"dst_instance_id", {0, 0}});
  schema.dimensions.push_back({"src_instance_id", {0, 0}});
  return make_remap(lines, schema.dimensions, {AxisMap::identity(0)});
}

std::string aio_format(Call& call, const PluginSettings& settings) {
  std::string format = settings.text("format", "tdv");
  if (format == "arrow") {
    throw call.error(sqlstate::not_supported, "cannot write Arrow").with_hint("Use a binary template, or npy.");
  }
  if (format != "tdv") return format;
  settings.require_line_ends();
  const char delimiter = settings.character("attribute_delimiter", "\t");
  const std::string null = settings.text("null_pattern", "\\N");
  if ((delimiter != '\t' && delimiter != ',') || (!null.empty() && null != "\\N" && null != "null" && null != "?%")) {
    throw call.error(sqlstate::not_supported, "writes tabs or commas, and a null as \\N, null, ?% or nothing");
  }
  const auto is_set = [&](std::string_view name, std::string_view otherwise) {
    return settings.text(name, otherwise) == "true" || settings.text(name, otherwise) == "1";
  };
  return fmt::format("{}{}:{}{}", delimiter == ',' ? "csv" : "tsv", is_set("atts_only", "true") ? "" : "+",
                     null.empty()      ? 'E'
                     : null[0] == '\\' ? 'N'
                                       : null[0],
                     is_set("header", "false") ? "l" : "");
}

int aio_digits(const PluginSettings& settings) {
  if (settings.text("precision", "").empty()) return exact_digits;
  return static_cast<int>(std::min<size_t>(settings.count("precision", 1), std::numeric_limits<double>::max_digits10));
}

NodePtr bind_aio_save(Call& call) {
  static constexpr std::string_view known[] = {
      "path",      "paths",     "format",   "attribute_delimiter", "line_delimiter", "null_pattern",   "header",
      "atts_only", "precision", "instance", "instances",           "buffer_size",    "cells_per_chunk"};
  const NodePtr source = call.array();
  const PluginSettings settings(call, known);
  save_file(call, *source, text_in(call, settings.path(), "the path"), aio_format(call, settings),
            aio_digits(settings));
  return nullptr;
}

constexpr std::string_view aio_example =
    "aio_save(build(<v:int64>[i=0:1], i + 7), '/tmp/sevens.tsv'); "
    "project(aio_input('/tmp/sevens.tsv', num_attributes: 1), error)";
constexpr std::string_view aio_example_result =
    "{tuple_no,dst_instance_id,src_instance_id} error\n{0,0,0} null\n{1,0,0} null\n";

const Registration aio_input({
    .name = "aio_input",
    .family = "files",
    .signature = "aio_input(file, num_attributes: n [, header: lines, attribute_delimiter: character])",
    .summary = "Splits each line of a file into the strings a0, a1, ... The attribute error says whether the line was "
               "short or long, and holds the rest of a long one.",
    .example = aio_example,
    .example_result = aio_example_result,
    .bind = bind_aio_input,
});

const Registration aio_save({
    .name = "aio_save",
    .family = "files",
    .signature =
        "aio_save(array, path [, format: 'tdv' | template, header: true, atts_only: false, null_pattern: text])",
    .summary = "Writes a file of tab-separated values, or in any format of save.",
    .example = aio_example,
    .example_result = aio_example_result,
    .bind = bind_aio_save,
    .effect = Operator::Effect::Changes,
});

}  // namespace
}  // namespace scidb::afl
