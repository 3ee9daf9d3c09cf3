// What travels between servers: a coordinator's requests, with their plans and jobs, and the replies.
#include "cluster/keeper.h"
#include "cluster/spread_table.h"
#include "distribution/condition.h"
#include "distribution/histogram.h"
#include "support/series_tables.h"
#include "support/target.h"

namespace scidb::fuzz {
namespace {

Bytes answer(ByteReader request, ChunkTable& payloads) {
  const auto ask = request.get<cluster::Ask>();
  return cluster::answer(ask, request, payloads, "fuzzer");
}

class OneServer final : public cluster::Servers {
 public:
  void exchange(std::span<cluster::Call> calls) override {
    for (cluster::Call& call : calls) {
      call.reply =
          forged_reply && traffic.size() == forged_turn ? *forged_reply : answer(ByteReader(call.request), payloads);
      payloads.show_changes();
      traffic.emplace_back(call.request.view(), call.reply.view());
    }
  }
  bool answers(const std::string& /*server*/) override { return true; }
  void require_usage(const std::string& /*server*/) override {}
  bool takes_users_cells(const std::string& /*server*/) override { return true; }
  uint64_t owner() const override { return 0; }
  std::string new_id() override { return fmt::format("{:0{}}", ++ids_, cluster::id_size); }

  MemoryTable payloads;
  std::vector<std::pair<std::string, std::string>> traffic;  // each request and its reply
  std::optional<Bytes> forged_reply;
  size_t forged_turn = 0;

 private:
  uint64_t ids_ = 0;
};

struct Cluster {
  Cluster() {
    database.wrap = [this](std::shared_ptr<MemoryTable> directory) {
      return std::make_shared<cluster::SpreadTable>(
          std::move(directory), cluster::Placement{cluster::Placement::Order::Hash, {{{"a"}, 1}}}, server);
    };
    database.run(R"(
store(apply(build(<v:double null>[x=0:3, y=0:7], iif(y = 2, null, x * y)), k, y % 3, s, string(x)), a);
store(relabel(filter(build(<w:int32>[x=0:3, y=0:7], x - y), y > x), x, datetime(86400 * x)), b))");
  }

  std::shared_ptr<OneServer> server = std::make_shared<OneServer>();
  Database database;
};

Cluster& samples() {
  static Cluster cluster;
  return cluster;
}

// Between them, they ship each step and each job.
constexpr std::string_view queries[] = {
    "a",
    "filter(apply(a, z, iif(v > 2 and k <> 1, sqrt(v), -v), t, substr(s + 'ab', 1, 2)), regex(t, 'a.*') or z < 1)",
    "between(project(apply(b, m, month(x), c, int8(w), r, random()), m, c, r), null, 1, null, 5)",
    "aggregate(a, sum(v), count(*), var(v), min(s), approxdc(k))",
    "aggregate(a, avg(v), median(v), max(k), x)",
    "regrid(a, 2, 3, stdev(v), prod(k))",
    "window(a, 1, 1, 0, 2, avg(v), max(k))",
    "grouped_aggregate(a, sum(v), count(*), k, s)",
    "aggregate(join(a, apply(build(<u:int64>[x=0:3, y=0:7], x), t, u * 2)), sum(t * v))",
    "aggregate(cross_join(a, build(<u:int64>[z=0:2], z), k, z), sum(u))",
    "aggregate(merge(transpose(thin(a, 0, 2, 1, 2)), reverse(subarray(a, 0, 0, 3, 1))), sum(v))",
    "aggregate(xgrid(slice(a, x, 1), 2), sum(v))",
    R"(EXECUTE FUNCTION TD_SMOOTHMA(SERIES_SPEC(TABLE_NAME(a), SERIES_ID(x), ROW_AXIS(SEQUENCE(y)),
       PAYLOAD(FIELDS(k), CONTENT(REAL))), FUNC_PARAMS(MA(MEAN), WINDOW(3))))",
};
constexpr size_t question_count = std::size(queries) + 4;

void ask_question(size_t number) {
  Database& database = samples().database;
  if (number < std::size(queries)) {
    const std::string_view query = queries[number];
    return query.starts_with("EXECUTE") ? SeriesTables(database).run(query) : database.run(query);
  }
  const distribution::Source source = database.source("a");
  switch (number - std::size(queries)) {
    case 0: distribution::make_histogram(source, {{{"v"}}, "k in (1, 2) and s like '%1'", "k"}); break;
    case 1: distribution::make_histogram(source, {{{"s"}}}); break;
    case 2: distribution::make_histogram(source, {{{"v", distribution::Binning::Kind::EqualWidth}, {"k"}}}); break;
    default: distribution::count_rows(source, distribution::parse_condition("v > 2", source));
  }
}

std::vector<std::pair<std::string, std::string>> traffic_of(size_t question) {
  ask_question(question);
  return std::exchange(samples().server->traffic, {});
}

void serve(std::string_view request) {
  MemoryTable payloads = samples().server->payloads;
  answer(ByteReader(borrowed(request)), payloads);
}

std::vector<std::string> sample_requests() {
  std::vector<std::string> seeds = {
      {static_cast<char>(cluster::Ask::List)},
      fmt::format("{}{:0{}}", static_cast<char>(cluster::Ask::Remove), 1, cluster::id_size)};
  for (size_t question = 0; question < question_count; ++question) {
    for (const auto& [request, reply] : traffic_of(question)) seeds.push_back(request);
  }
  return seeds;
}

// The first two bytes choose a question, and which of its replies the rest replaces.
void take_reply(std::string_view bytes) {
  ByteReader in(bytes);
  OneServer& server = *samples().server;
  const size_t question = in.get<uint8_t>() % question_count;
  server.forged_turn = in.get<uint8_t>();
  server.forged_reply = Bytes::copy_of(in.take(in.remaining()));
  server.traffic.clear();
  ask_question(question);
}

std::vector<std::string> sample_replies() {
  std::vector<std::string> seeds;
  for (size_t question = 0; question < question_count; ++question) {
    char turn = 0;
    for (const auto& [request, reply] : traffic_of(question))
      seeds.push_back(std::string{static_cast<char>(question), turn++} + reply);
  }
  return seeds;
}

}  // namespace

std::vector<Parser> parsers() {
  samples();
  return {{'q', Parser::Input::Bytes, serve, sample_requests}, {'r', Parser::Input::Bytes, take_reply, sample_replies}};
}

}  // namespace scidb::fuzz
