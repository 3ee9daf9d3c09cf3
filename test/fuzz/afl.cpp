// AFL: scripts in both dialects, macros, and the text of a `scidb_array` value.
#include "afl/array_text.h"
#include "engine/array_value.h"
#include "support/database.h"
#include "support/target.h"

namespace scidb::fuzz {
namespace {

// Dense, sparse, labelled, far-flung and empty, under the names that the manual's examples give their fields.
const Database& samples() {
  static const Database database(R"(
store(build(<v:double>[x=0:3, y=0:3], 4 * x + y), dense);
store(apply(filter(build(<v:int64 null>[i=-3:40], iif(i % 5 = 0, null, i % 7)), i % 3 <> 0), s, string(v)), sparse);
store(relabel(build(<v:float>[x=0:2, y=0:1], x - y), x, datetime(86400 * x), y, string(y)), labelled);
store(build(<v:double null>[x=-4611686018427387903:*, y=0:*],
  '[[{-4611686018427387903,0}(1),{0,7}(nan),{4611686018427387902,4611686018427387902}(?3)]]', true), vast);
create array nothing <v:double>[i=0:*];
create array frame <v:int64, s:string null>;
insert(project(substitute(sparse, build(<v:int64>[i=0:0], 0), v), v, s), frame))");
  return database;
}

// After a zero byte comes the file $1.
void run_script(std::string_view input, Dialect dialect, FunctionRef<void(Node&)> read) {
  const auto [script, file] = split_at_zero(input);
  // libnetcdf is not ours, and reads in a child process.
  if (to_lower(script).find("read_netcdf") != std::string::npos) return;
  Database database = samples();
  database.dialect = dialect;
  database.parameters = {afl::FileParameter{Bytes::copy_of(file)}};
  database.run(script, read);
}

template <Dialect dialect>
void print_results(std::string_view input) {
  run_script(input, dialect, [](Node& cells) { print(cells); });
}

// A value must survive a dump, in both forms.
void check_dump(const Bytes& value) {
  require_success("a value can be restored", [&] {
    check_array_value(value);
    ByteWriter text;
    afl::write_array_text(value, [&](std::string_view part) { text.append(part); });
    Database database;
    afl::parse_array_text(text.view(), database);
  });
}

void dump_results(std::string_view input) {
  run_script(input, Dialect::Modern, [](Node& cells) { check_dump(make_array_value(cells)); });
}

void read_array_text(std::string_view text) {
  Database database;
  check_dump(afl::parse_array_text(text, database));
}

}  // namespace

std::vector<Parser> parsers() {
  samples();
  return {{'c', Parser::Input::Phrases, print_results<Dialect::Classic>},
          {'m', Parser::Input::Phrases, print_results<Dialect::Modern>},
          {'d', Parser::Input::Phrases, dump_results},
          {'t', Parser::Input::Phrases, read_array_text}};
}

}  // namespace scidb::fuzz
