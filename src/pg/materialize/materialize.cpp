// The steps of one call: check the attributes, read the source, lay out the rows, and write them as a version.
#include "pg/materialize/materialize.h"

#include <algorithm>
#include <atomic>

#include "array/format/value_format.h"
#include "array/text.h"
#include "engine/read.h"
#include "materialize/append.h"
#include "materialize/machines.h"
#include "materialize/revision.h"
#include "pg/cluster/connections.h"
#include "pg/cluster/spreading.h"
#include "pg/declared_types.h"
#include "pg/materialize/columns.h"
#include "pg/materialize/source.h"
#include "pg/materialize/target.h"
#include "pg/messages.h"
#include "pg/relations.h"
#include "pg/store/definition.h"
#include "pg/store/store.h"
#include "storage/draft.h"
#include "storage/index.h"

namespace scidb::pg {
namespace {

using materializing::Names;
using materializing::Options;
using materializing::Plan;
using materializing::Revision;
using Right = ArrayRelation::Right;

Names names_of(const Schema& schema) {
  Names names;
  for (const Attribute& attribute : schema.attributes) names.push_back(attribute.name);
  return names;
}

Schema schema_of(const std::vector<RowColumn>& columns, const Options& options) {
  Schema schema{.attributes = {}, .dimensions = {{"$seq"}}, .dataframe = true};
  for (const RowColumn& column : columns) {
    schema.attributes.push_back({column.name, column.type});
    schema.attributes.back().compression = options.has("compression") ? options.text("compression") : "faster";
    declare(schema.attributes.back(), column.sql_type);
  }
  check_limits(schema);
  return schema;
}

bool are_same(const std::vector<RowColumn>& left, const std::vector<RowColumn>& right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](const RowColumn& one, const RowColumn& other) {
                      return one.name == other.name && one.type.id == other.type.id && one.sql_type == other.sql_type;
                    });
}

// As SQL would fold it, unless there is a server of just that name.
std::string server_named(const std::string& name, std::string_view attribute) {
  const Names joined = joined_servers();
  for (const std::string& spelling : {name, to_lower(name)}) {
    if (std::find(joined.begin(), joined.end(), spelling) == joined.end()) continue;
    require_server(spelling, GetUserId());
    return spelling;
  }
  throw error(sqlstate::undefined_object, "no server \"{:.200}\" of attribute \"{}\" has joined", name, attribute)
      .with_hint("Define it with CREATE SERVER, and call scidb.add_server.");
}

// Replaces a random rotation by the amount that was drawn.
std::optional<cluster::Placement> choose_servers(Options& options) {
  if (options.text("adv_rotate") == "random") {
    const uint64_t amount =
        hash_bytes(random_bytes(sizeof amount)) % std::max<size_t>(options.names("machs").size(), 1);
    options.erase("adv_rotate");
    options.set("adv_rotate", std::to_string(amount));
  }
  Names usable = joined_servers();
  std::erase_if(usable, [](const std::string& name) { return !may_use_server(name, GetUserId()); });
  std::optional<cluster::Placement> placement =
      materializing::place_on({std::move(usable), default_copies(), server_named, notify}, options);
  if (placement) placement->check();
  return placement;
}

class Materialization {
 public:
  Materialization(const std::string& source, Options options) : options_(std::move(options)), source_(source) {
    if (options_.flag("ldesc_query")) {
      options_.erase("ldesc_query");
      options_.erase("ldesc");
      options_.set("ldesc", source);
    }
  }

  Oid create(const Target& target) {
    options_.check_needs();
    const Furnishing furnishing(options_, nullptr);
    const std::optional<cluster::Placement> servers = choose_servers(options_);
    const std::vector<RowColumn> columns = choose_columns();
    const Schema schema = schema_of(columns, options_);
    Revision revision = lay_out(columns);
    const Oid table = create_array(creation_schema(target.name, target.is_temporary), target.name.name, schema);
    furnishing.move_to_tablespace(table);
    take_turn(table, Rights::CheckedAlready, [&](const std::shared_ptr<StoredArray>& array, Snapshot) {
      write_on(servers, table, array, schema, std::move(revision));
    });
    furnishing.finish(table);
    return table;
  }

  void replace(Oid table, std::shared_ptr<StoredArray> array) {
    const Options previous = options_of(*array);
    const Furnishing furnishing(options_, &previous);
    keep_from(previous);
    const std::optional<cluster::Placement> servers = choose_servers(options_);
    const std::vector<RowColumn> columns = choose_columns();
    Schema schema = schema_of(columns, options_);
    Revision revision = lay_out(columns);

    array = array->changed(array->schema());
    schema.properties = array->schema().properties;
    drop_indexes(*array, names_of(schema));
    if (!are_same(table_columns(table, array->schema()), columns)) {
      forget_columns(array, schema);
      redefine_columns(table, columns);
    }
    furnishing.move_to_tablespace(table);
    write_on(servers, table, array, schema, std::move(revision));
    furnishing.finish(table);
  }

  void append(Oid table, const std::shared_ptr<StoredArray>& array) {
    const Options previous = options_of(*array);
    options_.inherit(previous);
    options_.check_conflicts();
    options_.check_needs();
    const Furnishing furnishing(options_, &previous);
    const std::vector<RowColumn> columns = table_columns(table, array->schema());
    Plan plan = make_plan(columns, true);
    materializing::Rows rows = source_.read(plan, fields_);

    const std::shared_ptr<StoredArray> current = array->changed(array->schema());
    const materializing::StoredSegments stored(*current);
    if (materializing::needs_new_layout(plan, stored)) {
      // A false claim would show the caller keys that others wrote.
      if (!plan.claims.empty())
        open_materialized(table, Rights::OfCurrentUser)->relation().require(Right::SeeEverything);
      notify(fmt::format("other statements have changed \"{}\", so all of it is laid out again", array->schema().name));
    }
    const materializing::AppendMode mode{options_.flag("end_append"), options_.flag("exclusive"),
                                         is_unchanged("dedup", previous) && is_unchanged("select", previous)};
    Revision revision = materializing::lay_out_append(plan, std::move(rows), source_segments(plan), stored, mode);
    warn_of_local_dedup(plan, revision);
    // They are no longer true of every segment.
    if (!is_unchanged("select", previous)) options_.erase("select");
    if (!is_unchanged("dedup", previous)) {
      options_.erase("dedup");
      options_.erase("deduporder");
    }
    Schema schema = array->schema();
    for (Attribute& attribute : schema.attributes) {
      if (options_.has("compression")) attribute.compression = options_.text("compression");
    }
    write(current, schema, std::move(revision));
    furnishing.finish(table);
  }

 private:
  bool is_unchanged(std::string_view attribute, const Options& previous) const {
    if (attribute == "select") return options_.text(attribute) == previous.text(attribute);
    return options_.names(attribute) == previous.names(attribute);
  }

  // A replaced table stays where it is, and keeps its limit.
  void keep_from(const Options& previous) {
    const auto keep = [&](std::string_view attribute) {
      if (previous.has(attribute) && !options_.find(attribute))
        options_.set(attribute, std::string(previous.text(attribute)));
    };
    if (!options_.flag("nomaxdown")) keep("maxdown");
    if (options_.has("store_type") || options_.has("targetdir")) return;
    keep("store_type");
    keep("targetdir");
  }

  std::vector<RowColumn> choose_columns() const {
    std::vector<RowColumn> columns;
    for (const size_t place : materializing::stored_columns(options_, source_.names()))
      columns.push_back(source_.columns()[place]);
    return columns;
  }

  // The fields are the table's columns, which the source's match by name, and then the source's others.
  Plan make_plan(const std::vector<RowColumn>& columns, bool appends) {
    const Names names = source_.names();
    std::vector<size_t> unmatched = materializing::stored_columns(options_, names);
    std::vector<bool> is_stored(names.size());
    for (const RowColumn& column : columns) {
      const auto found =
          std::find_if(unmatched.begin(), unmatched.end(), [&](size_t place) { return names[place] == column.name; });
      if (found == unmatched.end())
        throw error(sqlstate::undefined_column, "the source of \"append\" lacks column \"{}\"", column.name);
      fields_.push_back({*found, column});
      is_stored[*found] = true;
      unmatched.erase(found);
    }
    if (!unmatched.empty()) {
      throw error(sqlstate::undefined_column, "the table of \"append\" has no column \"{}\"", names[unmatched.front()])
          .with_hint("Leave it out with attribute \"exclude\".");
    }
    for (size_t place = 0; place < names.size(); ++place) {
      if (!is_stored[place]) fields_.push_back({place, source_.columns()[place]});
    }
    materializing::Fields fields;
    for (const WantedColumn& field : fields_) fields.push_back(field_of(field.as));
    find_indexed(materializing::names_of(std::span(fields).first(columns.size())));
    return {options_, std::move(fields), columns.size(), appends};
  }

  void find_indexed(const Names& columns) {
    for (const std::string& name : options_.names("indexcols")) {
      const size_t place = materializing::find_column(columns, name, "indexcols");
      if (const RowColumn& column = fields_[place].as; !can_index(column.type.id)) {
        throw error(sqlstate::not_supported,
                    "column \"{}\" in attribute \"indexcols\" has type {}, which cannot be indexed", column.name,
                    type_name(column.type));
      }
      indexed_.push_back(place);
    }
  }

  materializing::Assignment source_segments(const Plan& plan) const {
    if (!plan.segment_number || !plan.segment_number->reads_segment()) return {};
    if (source_.is_query()) notify("the rows of a query are one segment, so seg_ in attribute \"segmentation\" is 0");
    return source_.segments();
  }

  Revision lay_out(const std::vector<RowColumn>& columns) {
    Plan plan = make_plan(columns, false);
    const materializing::Assignment segments = source_segments(plan);
    Revision revision = materializing::lay_out(plan, source_.read(plan, fields_), segments);
    warn_of_local_dedup(plan, revision);
    return revision;
  }

  static void warn_of_local_dedup(const Plan& plan, const Revision& revision) {
    const bool has_one_segment = plan.segment_rows == segment_range(0).length() && revision.segmentation.count <= 1;
    if (plan.dedup.empty() || plan.dedups_whole_table() || has_one_segment) return;
    notify(
        "attribute \"dedup\" works inside each segment, and without the columns of \"segby\" a key can be in several");
  }

  // Unless `indexcols` names others, they are built again on the columns of their names.
  void drop_indexes(StoredArray& array, const Names& names) {
    for (const size_t attribute : indexed_attributes(array)) {
      const auto successor = std::find(names.begin(), names.end(), array.schema().attributes[attribute].name);
      const size_t place = successor - names.begin();
      if (!options_.find("indexcols") && place < names.size() && can_index(fields_[place].as.type.id))
        indexed_.push_back(place);
      drop_index(array, attribute);
    }
  }

  // Leaves no version that has the old columns, and marks the schema so that an old snapshot does not take it for its
  // own.
  static void forget_columns(std::shared_ptr<StoredArray>& array, Schema& schema) {
    Draft draft(*array, Draft::Author::Sql);
    draft.clear();
    draft.record().attribute_count = 0;
    draft.record().segmentation.reset();
    draft.commit({});
    schema.properties = {{replaced_columns_property, std::to_string(draft.record().number)}};
    array = array->changed(array->schema());
    make_writer(array)->remove_versions_before(INT64_MAX);
  }

  // Without servers of its own, a table stays on those that it has, unless `machs` is given empty.
  void write_on(std::optional<cluster::Placement> servers, Oid table, const std::shared_ptr<StoredArray>& array,
                const Schema& schema, Revision revision) {
    if (!servers && !options_.find("machs")) servers = placement_of(*array);
    if (servers && servers->order == cluster::Placement::Order::Hash)
      servers->order = cluster::Placement::Order::Stripe;
    place_array(table, array, servers,
                [&](const std::shared_ptr<StoredArray>& placed) { write(placed, schema, std::move(revision)); });
  }

  void write(std::shared_ptr<StoredArray> array, const Schema& schema, Revision revision) {
    if (encode_schema(schema).view() != encode_schema(array->schema()).view()) write_schema(array->table(), schema);
    array = array->changed(schema);
    revision.segmentation.settings = options_.settings(names_of(schema));
    materializing::write_revision(*array, std::move(revision));
    for (const size_t attribute : indexed_) {
      array = array->changed(schema);
      const std::vector<size_t> present = indexed_attributes(*array);
      if (std::find(present.begin(), present.end(), attribute) == present.end()) create_index(*array, attribute);
    }
  }

  Options options_;
  MaterializeSource source_;
  std::vector<WantedColumn> fields_;
  std::vector<size_t> indexed_;
};

// An append needs no more than INSERT, unless it takes rows away or changes what the table is.
void check_rights(const Options& options, StoredArray& table) {
  const ArrayRelation& relation = table.relation();
  if (!options.appends()) return relation.require(Right::Own);
  relation.require(Right::Insert);
  const Options previous = options_of(table);
  for (const std::string_view attribute : {"dedup", "select"}) {
    if (!(options.find(attribute) ? options : previous).has(attribute)) continue;
    relation.require(Right::SeeEverything);
    relation.require(Right::Delete);
  }
  for (const std::string_view attribute :
       {"compression", "dedup", "deduporder", "indexcols", "inherit_users", "ldesc", "ldesc_query", "linkheader",
        "maxdown", "nomaxdown", "owner", "sdesc", "select", "title", "users"}) {
    const bool repeats = previous.has(attribute) && options.text(attribute) == previous.text(attribute);
    if (options.find(attribute) && !repeats) relation.require(Right::Own);
  }
}

}  // namespace

Oid materialize(const std::string& source, Options options) {
  options.check_conflicts();
  // An append takes the rest from its table.
  if (!options.appends()) options.check_needs();
  const Target target = Target::find(options);
  for (const std::string& notice : options.idle_notices()) notify(notice);
  Oid table = target.relation;
  if (!OidIsValid(table)) {
    with_new_snapshot([&](Snapshot) { table = Materialization(source, std::move(options)).create(target); });
    return table;
  }
  with_new_snapshot([&](Snapshot) { check_rights(options, *open_materialized(table, Rights::OfCurrentUser)); });
  take_turn(table, Rights::CheckedAlready, [&](const std::shared_ptr<StoredArray>& array, Snapshot) {
    const bool appends = options.appends();
    Materialization call(source, std::move(options));
    if (appends) {
      call.append(table, array);
    } else {
      call.replace(table, array);
    }
  });
  return table;
}

std::shared_ptr<StoredArray> open_materialized(Oid relation, Rights rights) {
  const std::string name = relation_name(relation);
  std::shared_ptr<StoredArray> array = is_array(relation) ? open_stored_array(relation, nullptr, rights) : nullptr;
  if (array && array->segmentation() && array->schema().dataframe) return array;
  throw error(sqlstate::wrong_object_type, "\"{}\" is not a materialized table", name)
      .with_hint("Only scidb.materialize makes one.");
}

Options options_of(NamedArray& table) {
  return Options::of_table(table.segmentation()->settings, names_of(table.schema()));
}

void check_download_limit(NamedArray& array, Node& result) {
  const std::optional<int64_t> limit = array.segmentation() ? options_of(array).integer("maxdown") : std::nullopt;
  if (!limit) return;
  const Schema& schema = result.schema();
  const size_t columns = shown_dimensions(schema) + schema.attributes.size();
  std::atomic<uint64_t> values = 0;
  for_each_tile(result, result.open({schema.box(), std::vector<bool>(schema.attributes.size())}),
                [&](size_t, const Tile& tile) {
                  if ((values += tile.cell_count() * columns) <= static_cast<uint64_t>(*limit)) return;
                  throw error(sqlstate::limit_exceeded,
                              "the result has more than the {} values that attribute \"maxdown\" of \"{}\" allows",
                              *limit, array.schema().name)
                      .with_hint("Filter or aggregate it, or replace the table with nomaxdown.");
                });
}

}  // namespace scidb::pg
