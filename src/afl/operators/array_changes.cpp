// The operators that make, change and remove named arrays.
#include <algorithm>

#include "afl/call.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

constexpr Operator::Effect changes = Operator::Effect::Changes;

Catalog& catalog(Call& call) { return call.environment().catalog(); }

// Of an array that exists. If it does not, the binder's error suggests the nearest name.
ArrayName existing_name(Call& call) {
  const Syntax& phrase = call.next("an array's name");
  ArrayName name = call.binder().array_name(phrase);
  call.binder().named_array(phrase);
  return name;
}

// The arguments are bound only once it is this writer's turn, so that they see what the last one wrote.
NodePtr write(Call& call, const ArrayName& name, FunctionRef<void(ArrayWriter&)> change) {
  catalog(call).write(name, Catalog::Intent::ChangeCells, change);
  return nullptr;
}

NodePtr bind_create_array(Call& call) {
  const ArrayName name = call.array_name();
  const Schema schema = call.schema();
  const bool temporary = call.more() && call.boolean("whether the array is temporary");
  call.check_all_taken();
  catalog(call).create(name, schema, temporary);
  return nullptr;
}

NodePtr bind_remove(Call& call) {
  const ArrayName name = call.array_name();
  call.check_all_taken();
  catalog(call).remove(name);
  return nullptr;
}

NodePtr bind_rename(Call& call) {
  const ArrayName name = call.array_name(), new_name = call.array_name();
  call.check_all_taken();
  catalog(call).rename(name, new_name);
  return nullptr;
}

// They say where SciDB keeps the cells and whether it prints them.
void skip_store_options(Call& call) {
  for (const char* option : {"distribution", "etcomp", "empty_tag_compression", "_fetch"}) call.keyword(option);
  call.check_all_taken();
}

NodePtr bind_store(Call& call) {
  const Syntax& source = call.next("an array");
  const ArrayName name = call.array_name();
  skip_store_options(call);
  catalog(call).store(name, [&] { return call.binder().array(source); });
  return nullptr;
}

NodePtr bind_insert(Call& call) {
  const Syntax& source = call.next("an array");
  const ArrayName name = existing_name(call);
  skip_store_options(call);
  return write(call, name, [&](ArrayWriter& writer) { writer.upsert(call.binder().array(source)); });
}

size_t first_unbounded(const Schema& schema) {
  const auto& dimensions = schema.dimensions;
  const auto found =
      std::find_if(dimensions.begin(), dimensions.end(), [](const Dimension& axis) { return axis.is_unbounded(); });
  return found == dimensions.end() ? 0 : found - dimensions.begin();
}

NodePtr bind_append(Call& call) {
  const Syntax& source = call.next("an array");
  return write(call, existing_name(call), [&](ArrayWriter& writer) {
    const Schema& target = writer.array().schema();
    const NodePtr cells = call.binder().array(source);
    size_t dimension = first_unbounded(target);
    if (call.more())
      dimension = call.dimension(call.binder().find_field(call.peek(), target) ? target : cells->schema());
    call.check_all_taken();
    writer.append(cells, std::min(dimension, target.rank() - 1));
  });
}

NodePtr bind_delete(Call& call) {
  const Syntax* array = call.more() ? &call.peek() : nullptr;
  return write(call, existing_name(call), [&](ArrayWriter& writer) {
    const NodePtr cells = call.binder().array(*array);
    const ExpressionPtr condition = call.condition(cells->schema());
    call.check_all_taken();
    writer.erase(make_filter(cells, condition));
  });
}

NodePtr bind_add_attributes(Call& call) {
  const ArrayName name = call.array_name();
  if (!call.next_is(Syntax::Kind::Schema) || !call.peek().schema->dimensions.empty()) {
    call.next("a list of attributes");
    throw call.error(sqlstate::syntax_error, "the new attributes must be a list such as <w:double>");
  }
  const Schema added = call.schema();
  call.check_all_taken();
  catalog(call).write(name, Catalog::Intent::ChangeColumns,
                      [&](ArrayWriter& writer) { writer.add_attributes(added.attributes); });
  return nullptr;
}

int64_t oldest_kept(Call& call, const std::vector<Version>& versions) {
  const auto count = static_cast<int64_t>(versions.size());
  if (call.more()) {
    const int64_t oldest = call.integer("the oldest version to keep");
    if (oldest >= 1 && count > 0 && oldest <= versions.back().number) return oldest;
    throw call.error(sqlstate::undefined_object, "the array has no version {}", oldest);
  }
  const Syntax* keep = call.keyword("keep");
  const int64_t kept = keep ? call.binder().integer(*keep, "the count of versions to keep") : 1;
  if (kept < 1) throw call.error(sqlstate::invalid_parameter, "at least 1 version must be kept, not {}", kept);
  return kept < count ? versions[count - kept].number : 0;
}

NodePtr bind_remove_versions(Call& call) {
  return write(call, existing_name(call), [&](ArrayWriter& writer) {
    const int64_t oldest = oldest_kept(call, writer.array().versions());
    call.check_all_taken();
    writer.remove_versions_before(oldest);
  });
}

NodePtr bind_mquery(Call& call) {
  do {
    const Syntax& phrase = call.next("a statement");
    const Operator* record = phrase.kind == Syntax::Kind::Call ? find_operator(phrase.text) : nullptr;
    if (!record || record->effect != changes) {
      throw call.error(sqlstate::syntax_error,
                       "each argument must be a statement that changes something, such as insert");
    }
    call.binder().statement(phrase);
  } while (call.more());
  return nullptr;
}

NodePtr bind_lock_arrays(Call& call) {
  const bool locked = call.boolean("whether to lock");
  call.check_all_taken();
  catalog(call).lock_arrays(locked);
  return nullptr;
}

const Registration change_registrations[] = {
    Registration(
        {"create_array", "storage", "create_array(name, schema [, temporary])",
         "Makes an array without cells, as `create [temp] array name schema` does. A schema without dimensions "
         "makes a dataframe. A temporary array goes when the connection ends.",
         "create_array(readings, <t:double>[hour=0:23]); attributes(readings)",
         "{No} name,type_id,nullable\n{0} \"t\",\"double\",false\n", bind_create_array, 0, changes}),
    Registration({"remove", "storage", "remove(name)", "Drops an array with all its versions.",
                  "store(build(<v:int64>[i=0:1], i), scrap); remove(scrap); store(build(<w:int64>[j=5:5], 7), scrap); "
                  "scan(scrap)",
                  "{j} w\n{5} 7\n", bind_remove, 0, changes}),
    Registration({"rename", "storage", "rename(name, new_name)",
                  "Renames an array. A new name with a schema also moves it there.",
                  "store(build(<v:int64>[i=0:1], i), draft); rename(draft, final); scan(final)",
                  "{i} v\n{0} 0\n{1} 1\n", bind_rename, 0, changes}),
    Registration(
        {"store", "storage", "store(array, name)",
         "Writes the cells as the next version of the named array, in place of all that it had. Makes the array if "
         "there is none.",
         "store(build(<v:int64>[i=0:2], i * i), squares); scan(squares)", "{i} v\n{0} 0\n{1} 1\n{2} 4\n", bind_store, 0,
         changes}),
    Registration(
        {"insert", "storage", "insert(array, name)",
         "Writes the cells over those of the named array, as its next version. Labelled dimensions are matched by "
         "label, and get the labels that they lack.",
         "store(build(<v:int64>[i=0:2], 0), marks); insert(build(<v:int64>[i=1:1], 9), marks); scan(marks)",
         "{i} v\n{0} 0\n{1} 9\n{2} 0\n", bind_insert, 0, changes}),
    Registration({"append", "storage", "append(array, name [, dimension])",
                  "Adds the cells after the last one on a dimension, by default the first unbounded one. On a labelled "
                  "dimension each label takes its own place, and must be new.",
                  "create array log <v:int64>[i=0:*]; append(build(<v:int64>[i=0:1], 5), log); "
                  "append(build(<v:int64>[i=0:0], 6), log); scan(log)",
                  "{i} v\n{0} 5\n{1} 5\n{2} 6\n", bind_append, 0, changes}),
    Registration({"delete", "storage", "delete(name, condition)",
                  "Empties the cells where the condition is true, as the array's next version.",
                  "store(build(<v:int64>[i=0:3], i), evens); delete(evens, v % 2 = 1); scan(evens)",
                  "{i} v\n{0} 0\n{2} 2\n", bind_delete, 0, changes}),
    Registration({"add_attributes", "storage", "add_attributes(name, <attributes>)",
                  "Adds attributes as the array's next version, and rewrites no cell. The cells that are there get the "
                  "default, or else null, or else zero.",
                  "store(build(<v:int64>[i=0:1], i), pairs); add_attributes(pairs, <w:int64 default 7>); scan(pairs)",
                  "{i} v,w\n{0} 0,7\n{1} 1,7\n", bind_add_attributes, 0, changes}),
    Registration(
        {"remove_versions", "storage", "remove_versions(name [, oldest | keep: count])",
         "Removes the versions before the oldest one to keep, by default all but the newest. VACUUM then frees "
         "their space.",
         "store(build(<v:int64>[i=0:0], 1), history); store(history, history); store(history, history); "
         "remove_versions(history, keep: 1); project(versions(history), version_id)",
         "{VersionNo} version_id\n{1} 3\n", bind_remove_versions, 0, changes}),
    Registration({"mquery", "storage", "mquery(statement...)",
                  "Runs several changes in turn, all or none. Each sees those before it.",
                  "create array ledger <v:int64>[i=0:9]; mquery(insert(build(<v:int64>[i=0:2], i), ledger), "
                  "delete(ledger, i < 2)); scan(ledger)",
                  "{i} v\n{2} 2\n", bind_mquery, 0, changes}),
    Registration(
        {"lock_arrays", "storage", "lock_arrays(locked)",
         "With true, waits for running writes, and then makes other connections' writes to this database's arrays "
         "wait until it is called with false or the connection ends. For superusers.",
         "lock_arrays(true); store(build(<v:int64>[i=0:0], 1), mine); lock_arrays(false); scan(mine)", "{i} v\n{0} 1\n",
         bind_lock_arrays, 0, changes}),
};

}  // namespace
}  // namespace scidb::afl
