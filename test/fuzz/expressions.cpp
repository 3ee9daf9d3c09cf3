// The conditions of distributions, and 1010data's expressions and attributes.
#include "distribution/condition.h"
#include "distribution/counting.h"
#include "engine/read.h"
#include "materialize/collector.h"
#include "materialize/revision.h"
#include "support/database.h"
#include "support/target.h"

namespace scidb::fuzz {
namespace {

using namespace materializing;

// No input changes it.
Database& samples() {
  static Database database(R"(store(build(
<i:int64 null, u:uint64 null, x:double null, f:float null, s:string null, n:numeric null, b:bool null, d:date null,
 t:datetimetz null>[row=0:*], '[
(-9223372036854775808, 18446744073709551615, 1e308, nan, "a b", 1.50, true, "2001-02-03", "2001-02-03 04:05:06+07"),
(0, 0, 0, 0, "", 0, false, "1970-01-01", "1970-01-01 00:00:00+00"),
(null, null, null, null, null, null, null, null, null),
(3, 3, -2.5, inf, "é", -7, true, "9999-12-31", "2024-02-29 23:59:59-12"),
(3, 1, 0.5, 1, "a b", 1.5, false, "2001-02-03", "2001-02-03 04:05:06+07"),
(1, 2, nan, -1, "12", 12, null, "0001-01-01", null)]', true), sample))");
  return database;
}

void count_matches(std::string_view condition) {
  const distribution::Source source = samples().source("sample");
  const int64_t count = distribution::count_rows(source, distribution::parse_condition(condition, source));
  require(count >= 0 && count <= static_cast<int64_t>(source.stored->rows), "a condition counts rows that are there");
}

void lay_out_sample(const Options& options) {
  options.check_conflicts();
  options.check_needs();
  options.idle_notices();
  const NodePtr cells = samples().array("sample")->scan(std::nullopt, true);
  Fields fields;
  for (const Attribute& attribute : cells->schema().attributes) fields.push_back({attribute});
  stored_columns(options, names_of(fields));
  Options::of_table(options.settings(names_of(fields)), names_of(fields));

  const Tile rows = read_all(*cells);
  Assignment source;
  source.add(0, static_cast<int64_t>(rows.size));
  Plan plan(options, fields, fields.size(), false);
  RowCollector collector(fields, true);
  collector.add(rows.columns);
  lay_out(plan, collector.finish(plan), source);
}

void read_element(std::string_view xml) {
  Options options;
  options.set_from_element(xml);
  lay_out_sample(options);
}

void use_expression(std::string_view attribute, std::string_view text) {
  Options options;
  options.set(attribute, std::string(text));
  lay_out_sample(options);
}

}  // namespace

std::vector<Parser> parsers() {
  samples();
  return {{'c', Parser::Input::Phrases, count_matches},
          {'e', Parser::Input::Phrases, read_element},
          {'s', Parser::Input::Phrases, [](std::string_view text) { use_expression("select", text); }},
          {'g', Parser::Input::Phrases, [](std::string_view text) { use_expression("segmentation", text); }}};
}

}  // namespace scidb::fuzz
