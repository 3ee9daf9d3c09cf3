// Operators about statements, and those that only mean something on a SciDB cluster.
#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "afl/operators/quoted_statement.h"
#include "afl/parser.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

NodePtr one_string(std::string dimension, std::string attribute, std::string_view text) {
  return make_table(std::move(dimension), {{std::move(attribute), TypeId::String, false}}, {{{Value::string(text)}}});
}

NodePtr bind_echo(Call& call) { return one_string("i", "text", call.text("the text")); }

NodePtr bind_consume(Call& call) {
  const NodePtr input = call.array();
  optional_count(call, "num_attributes");
  call.check_all_taken();
  consume(*input);
  return nullptr;
}

NodePtr bind_cancel(Call& call) {
  const int64_t id = call.integer("a query's id");
  call.check_all_taken();
  call.environment().cancel_query(id);
  return nullptr;
}

bool is_operator(const Syntax& phrase) {
  return phrase.kind == Syntax::Kind::Call && find_operator(phrase.text) != nullptr && phrase.keyword.empty();
}

bool gives_cells(const Syntax& phrase) {
  return is_operator(phrase) && find_operator(phrase.text)->effect == Operator::Effect::Reads;
}

// An aggregate such as sum(v) looks like an operator, but is never the first argument.
std::vector<const Syntax*> operators_under(const Syntax& phrase) {
  std::vector<const Syntax*> inputs;
  if (phrase.kind != Syntax::Kind::Call) return inputs;
  for (const Syntax& argument : phrase.children) {
    const bool is_first = &argument == &phrase.children.front();
    if (is_operator(argument) && (is_first || !Binder::is_aggregate(argument))) inputs.push_back(&argument);
  }
  return inputs;
}

// Each operator, with the schema of its result.
void describe_logical(Binder& binder, const Syntax& phrase, size_t depth, std::string& plan) {
  const std::string schema = gives_cells(phrase) || phrase.kind == Syntax::Kind::Name
                                 ? " " + schema_text(binder.array(phrase)->schema(), binder.environment().dialect)
                                 : "";
  plan += std::string(2 * depth, ' ') + phrase.text + schema + '\n';
  for (const Syntax* input : operators_under(phrase)) describe_logical(binder, *input, depth + 1, plan);
}

// A statement that changes something is not bound, since binding would run it. Its inputs are.
void describe_physical(Binder& binder, const Syntax& phrase, size_t depth, std::string& plan) {
  if (gives_cells(phrase) || !is_operator(phrase)) {
    for (const std::string& line : describe_plan(*binder.array(phrase)))
      plan += std::string(2 * depth, ' ') + line + '\n';
    return;
  }
  plan += std::string(2 * depth, ' ') + phrase.text + '\n';
  for (const Syntax* input : operators_under(phrase)) describe_physical(binder, *input, depth + 1, plan);
}

template <bool Physical>
NodePtr bind_explain(Call& call) {
  const QuotedStatement query(call, call.text("a statement"));
  const Statement statement = Statement::parse(query.text, call.environment());
  Binder describer(call.environment(), Purpose::Describe);
  std::string plan;
  within_text(query.text,
              [&] { (Physical ? describe_physical : describe_logical)(describer, statement.syntax(), 0, plan); });
  plan.pop_back();
  return one_string("No", Physical ? "physical_plan" : "logical_plan", plan);
}

NodePtr bind_distribution(Call& call) {
  NodePtr input = call.array();
  if (call.more() && !call.next_is(Syntax::Kind::Name)) call.integer("a partitioning", 0);
  while (call.more()) call.next("a setting");
  return input;
}

NodePtr bind_stream(Call& call) {
  throw call.error(sqlstate::not_supported, "it would run shell commands on the server")
      .with_hint("Read the cells from a client, or process them with a procedural language such as PL/Python.");
}

// SciDB later put an underscore before the names of its internal operators.
struct InternalRegistration {
  explicit InternalRegistration(Operator record) {
    const Registration later(record);
    record.name.remove_prefix(1);
    record.signature.remove_prefix(1);
    const Registration earlier(record);
  }
};

const Registration echo({.name = "echo",
                         .family = "catalog",
                         .signature = "echo('text')",
                         .summary = "One cell that holds the text.",
                         .example = "project(apply(echo('hello'), letters, strlen(text)), letters)",
                         .example_result = "{i} letters\n{0} 5\n",
                         .bind = bind_echo});

const Registration consume_cells(
    {.name = "consume",
     .family = "catalog",
     .signature = "consume(array [, count])",
     .summary = "Computes every cell and keeps none, for timing a query or checking that it runs.",
     .example = "consume(build(<v:double>[i=0:999], sqrt(i)))",
     .example_result = "",
     .bind = bind_consume,
     .effect = Operator::Effect::Changes});

const Registration cancel({.name = "cancel",
                           .family = "catalog",
                           .signature = "cancel(query_id)",
                           .summary = "Cancels a running query, as pg_cancel_backend does and with its rights. "
                                      "list('queries') gives the ids, which are process ids.",
                           .example = "cancel(12345)",
                           .example_result = "",
                           .bind = bind_cancel,
                           .effect = Operator::Effect::Changes});

const InternalRegistration explain_logical(
    {.name = "_explain_logical",
     .family = "catalog",
     .signature = "_explain_logical('statement' [, 'afl'])",
     .summary = "The statement's operators and the schemas of their results, as text. Nothing is run.",
     .example = "count(explain_logical('reverse(build(<v:double>[i=0:9], i))', 'afl'))",
     .example_result = "{i} count\n{0} 1\n",
     .bind = bind_explain<false>});

const InternalRegistration explain_physical(
    {.name = "_explain_physical",
     .family = "catalog",
     .signature = "_explain_physical('statement' [, 'afl'])",
     .summary = "The engine's steps for the statement, as text. Nothing is run.",
     .example = "count(explain_physical('reverse(build(<v:double>[i=0:9], i))', 'afl'))",
     .example_result = "{i} count\n{0} 1\n",
     .bind = bind_explain<true>});

const InternalRegistration sg({.name = "_sg",
                               .family = "catalog",
                               .signature = "_sg(array [, partitioning [, node [, name [, store]]]])",
                               .summary = "Gives the array unchanged; in SciDB it moves chunks between instances. With "
                                          "a name, as a statement of its own, it is store.",
                               .example = "sg(build(<v:int64>[i=0:0], 7), 1, -1)",
                               .example_result = "{i} v\n{0} 7\n",
                               .bind = bind_distribution});

const InternalRegistration reduce_distro(
    {.name = "_reduce_distro",
     .family = "catalog",
     .signature = "_reduce_distro(array, partitioning)",
     .summary = "Gives the array unchanged; in SciDB it drops the copies of a replicated array.",
     .example = "reduce_distro(build(<v:int64>[i=0:0], 7), 2)",
     .example_result = "{i} v\n{0} 7\n",
     .bind = bind_distribution});

const Registration stream({.name = "stream",
                           .family = "catalog",
                           .signature = "stream(array, 'command', ...)",
                           .summary = "Always an error: SciDB's plugin of this name runs shell commands on the server.",
                           .example = "",
                           .example_result = "",
                           .bind = bind_stream});

}  // namespace
}  // namespace scidb::afl
