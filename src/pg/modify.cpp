#include <algorithm>
#include <deque>
#include <string>
#include <unordered_map>

#include "engine/label_index.h"
#include "engine/read.h"
#include "engine/runtime.h"
#include "pg/datums.h"
#include "pg/lists.h"
#include "pg/modify.h"
#include "pg/relations.h"
#include "pg/scan/execution.h"
#include "pg/scan/rows.h"
#include "pg/snapshots.h"
#include "pg/store/array_relation.h"
#include "pg/store/store.h"

extern "C" {
#include <access/sysattr.h>
#include <catalog/pg_trigger.h>
#include <executor/executor.h>
#include <nodes/makefuncs.h>
#include <optimizer/appendinfo.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

using Node = ::Node;

constexpr const char* row_id_name = "ctid";

// How the values of a dimension lie in a Datum.
class DatumLayout {
 public:
  explicit DatumLayout(Oid type) {
    server([&] { get_typlenbyval(type, &length_, &by_value_); });
  }

  bool by_value() const { return by_value_; }
  // The same for the same value. They are borrowed from the argument.
  std::string_view bytes_of(const Datum& value) const {
    if (by_value_) return {reinterpret_cast<const char*>(&value), sizeof value};
    return length_ < 0 ? varlena_view(value) : std::string_view(DatumGetPointer(value), length_);
  }

 private:
  int16 length_ = 0;
  bool by_value_ = false;
};

// The cells that a statement has met, by the values of their dimensions. 64 neighbours share an entry.
class CellSet {
 public:
  explicit CellSet(std::span<const DatumLayout> layouts) : layouts_(layouts) {}

  // Returns whether the cell is new.
  bool add(const Datum* values) {
    std::string key;
    uint64_t bit = 1;
    for (size_t place = 0; place < layouts_.size(); ++place) {
      const DatumLayout& layout = layouts_[place];
      Datum value = values[place];
      if (layout.by_value() && place + 1 == layouts_.size()) {
        bit <<= value % 64;
        value /= 64;
      }
      const std::string_view bytes = layout.bytes_of(value);
      if (!layout.by_value()) key += fmt::format("{}:", bytes.size());
      key += bytes;
    }
    constexpr size_t reserved_entries = 256, entry_bytes = 96;
    if (entries_.size() >= reserved_.size() * reserved_entries)
      reserved_.emplace_back(reserved_entries * (entry_bytes + key.size()));
    uint64_t& met = entries_[key];
    return (std::exchange(met, met | bit) & bit) == 0;
  }

 private:
  std::span<const DatumLayout> layouts_;
  std::unordered_map<std::string, uint64_t> entries_;
  std::deque<Reservation> reserved_;
};

// Which cells the array has under its snapshot.
class Occupancy {
 public:
  explicit Occupancy(NamedArray& array)
      : cells_(array.scan(std::nullopt, true)), regions_(cells_->open(request_for_fields(cells_->schema(), {}))) {
    for (const Dimension& axis : cells_->schema().dimensions) {
      labels_.push_back(axis.labels.size > 0 ? std::make_unique<LabelIndex>(axis) : nullptr);
    }
  }

  bool has(std::span<const RowColumn> dimensions, const Datum* values) const {
    if (regions_.regions().empty()) return false;
    Box cell;
    for (size_t axis = 0; axis < dimensions.size(); ++axis) {
      Coordinate position = DatumGetInt64(values[axis]);
      if (labels_[axis]) {
        const bool is_null = false;
        const RowColumn& column = dimensions[axis];
        const Row row =
            labels_[axis]->find(from_datums(column.type.id, column.sql_type.oid, {values + axis, 1}, &is_null))[0];
        if (row == no_row) return false;
        position = cells_->schema().dimensions[axis].range.low + row;
      }
      cell.push_back({position, position});
    }
    return !regions_.overlapping(cell).empty() && gather(*cells_, cell).cell_count() > 0;
  }

 private:
  NodePtr cells_;
  RegionIndex regions_;
  std::vector<std::unique_ptr<LabelIndex>> labels_;
};

// The changes that one part of a statement makes to one array.
class Modification {
 public:
  // `sibling` is another part that changes the array, if there is one. Together they make one version.
  Modification(Oid relation, Snapshot snapshot, const Modification* sibling)
      : relation_(relation),
        array_(open_array(relation, snapshot)),
        edits_(sibling && sibling->edits_ ? sibling->edits_ : edit_array(relation, snapshot)),
        columns_(row_columns(array_->schema())),
        dimensions_(shown_dimensions(array_->schema())),
        identity_(columns_.begin(), columns_.begin() + static_cast<ptrdiff_t>(dimensions_)) {
    if (dimensions_ == 0) identity_.push_back({"position", TypeId::Int64, {INT8OID}});
    for (const RowColumn& column : identity_) layouts_.emplace_back(column.sql_type.oid);
    values_.resize(identity_.size() + columns_.size());
    nulls_ = Buffer::filled(values_.size(), 0);
  }

  // For ON CONFLICT DO NOTHING.
  void skip_occupied_cells() {
    if (dimensions_ == 0) return;
    skips_occupied_ = true;
    met_.emplace(layouts_);
  }
  // A join can name a cell twice, and as in a table only the first time counts.
  void expect_repeats() { met_.emplace(layouts_); }

  size_t dimensions() const { return dimensions_; }
  // Takes what names the cell that is updated or erased next: its dimensions, or a dataframe's position.
  Datum* old_cell() { return values_.data(); }

  // Each of these returns whether the row counts.
  bool insert(const Datum* values, const bool* nulls) {
    const bool is_faulty = breaks_schema(values, nulls);
    if (skips_occupied_ && !is_faulty && (occupancy().has(identity_, values) || !met_->add(values))) return false;
    if (!inserted_) inserted_.emplace(columns_);
    // A fault is raised at once, while COPY can still name its line.
    if (inserted_->add(values, nulls) || is_faulty) flush_inserted();
    return true;
  }

  bool update(const Datum* values, const bool* nulls) {
    if (moves(values, nulls)) return erase() && insert(values, nulls);
    if (met_ && !met_->add(old_cell())) return false;
    if (!updated_) {
      std::vector<RowColumn> columns = identity_;
      columns.insert(columns.end(), columns_.begin() + static_cast<ptrdiff_t>(dimensions_), columns_.end());
      updated_.emplace(std::move(columns));
    }
    std::copy(values + dimensions_, values + columns_.size(), values_.data() + identity_.size());
    std::copy(nulls + dimensions_, nulls + columns_.size(), nulls_.as<bool>() + identity_.size());
    if (updated_->add(values_.data(), nulls_.as<bool>())) flush_updated();
    return true;
  }

  bool erase() {
    if (met_ && !met_->add(old_cell())) return false;
    if (!erased_) erased_.emplace(identity_);
    if (erased_->add(values_.data(), nulls_.as<bool>())) flush_erased();
    return true;
  }

  void finish() {
    if (!edits_) return;
    occupancy_.reset();
    if (turn_snapshot_) server([&] { UnregisterSnapshotFromOwner(turn_snapshot_, turn_owner_); });
    if (inserted_ && inserted_->size() > 0) flush_inserted();
    if (updated_ && updated_->size() > 0) flush_updated();
    if (erased_ && erased_->size() > 0) flush_erased();
    const std::shared_ptr<CellEdits> edits = std::move(edits_);
    if (edits.use_count() > 1) return;
    try {
      edits->finish();
    } catch (const Error& failure) {
      // As with a table's key: after an UPDATE, the place comes in part from the array.
      if (failure.state != sqlstate::unique_violation || may_see_dimensions()) throw;
      throw error(failure.state, "two cells of array \"{}\" would have one place", array_->schema().name);
    }
  }

 private:
  bool may_see_dimensions() const {
    for (size_t place = 0; place < dimensions_; ++place) {
      if (!may_select(relation_, static_cast<AttrNumber>(place + 1))) return false;
    }
    return true;
  }

  // Each row must learn at once whether it counts, so the statement takes its turn to write at the first, and sees what
  // the writers before it left. A transaction that keeps one snapshot fails instead if there was such a writer.
  const Occupancy& occupancy() {
    if (occupancy_) return *occupancy_;
    if (IsolationUsesXactSnapshot()) return occupancy_.emplace(*array_);
    take_turn(relation_, Rights::CheckedAlready, [&](const std::shared_ptr<StoredArray>& /*array*/, Snapshot snapshot) {
      turn_owner_ = CurrentResourceOwner;
      turn_snapshot_ = server([&] { return RegisterSnapshot(snapshot); });
    });
    return occupancy_.emplace(*open_array(relation_, turn_snapshot_));
  }

  bool breaks_schema(const Datum* values, const bool* nulls) const {
    const Schema& schema = array_->schema();
    for (size_t place = 0; place < dimensions_; ++place) {
      const Dimension& axis = schema.dimensions[place];
      if (nulls[place] || (!axis.is_labelled() && !axis.range.contains(DatumGetInt64(values[place])))) return true;
    }
    for (size_t place = dimensions_; place < columns_.size(); ++place) {
      if (nulls[place] && !schema.attributes[place - dimensions_].nullable) return true;
    }
    return false;
  }

  bool moves(const Datum* values, const bool* nulls) {
    for (size_t place = 0; place < dimensions_; ++place) {
      if (nulls[place]) return true;
      if (layouts_[place].bytes_of(values[place]) != layouts_[place].bytes_of(old_cell()[place])) return true;
    }
    return false;
  }

  // The first columns of a batch, and the rest.
  static std::pair<std::vector<Column>, std::vector<Column>> split(RowBatch& batch, size_t first) {
    std::vector<Column> columns = batch.take_columns();
    std::vector<Column> rest(columns.begin() + static_cast<ptrdiff_t>(first), columns.end());
    columns.resize(first);
    host().add_progress(1, 1);
    return {std::move(columns), std::move(rest)};
  }

  std::vector<Column> positions_of(std::vector<Column> identity) {
    return dimensions_ == 0 ? std::move(identity) : edits_->positions_of(std::move(identity));
  }

  void flush_inserted() {
    auto [dimensions, attributes] = split(*inserted_, dimensions_);
    edits_->insert(std::move(dimensions), std::move(attributes));
  }
  void flush_updated() {
    auto [identity, attributes] = split(*updated_, identity_.size());
    edits_->update(positions_of(std::move(identity)), std::move(attributes));
  }
  void flush_erased() { edits_->erase(positions_of(split(*erased_, identity_.size()).first)); }

  Oid relation_;
  std::shared_ptr<NamedArray> array_;
  std::shared_ptr<CellEdits> edits_;
  std::vector<RowColumn> columns_;
  size_t dimensions_;
  std::vector<RowColumn> identity_;
  std::vector<DatumLayout> layouts_;  // of the identity
  std::vector<Datum> values_;         // the identity, then the attributes
  Buffer nulls_;
  std::optional<RowBatch> inserted_, updated_, erased_;
  bool skips_occupied_ = false;
  std::optional<Occupancy> occupancy_;
  Snapshot turn_snapshot_ = nullptr;
  ResourceOwner turn_owner_ = nullptr;
  std::optional<CellSet> met_;
};

// The rest is called by the server, and holds nothing that has a destructor.

struct ModifyState {
  Modification* changes;
  AttrNumber row_id;
  AttrNumber* old_columns;  // the places of the old row's columns in the plan's row, where it has them
};

ModifyState& state_of(const ResultRelInfo* target) { return *static_cast<ModifyState*>(target->ri_FdwState); }

char* old_column_name(Form_pg_attribute column) { return psprintf("scidb_old_%d", column->attnum); }

void add_update_targets(PlannerInfo* root, Index place_in_query, RangeTblEntry* /*entry*/, Relation relation) {
  int dimensions = 0;
  entry_point([&] {
    with_planning_snapshot(
        [&] { dimensions = static_cast<int>(shown_dimensions(open_array(RelationGetRelid(relation))->schema())); });
  });
  const int varno = static_cast<int>(place_in_query);
  if (dimensions == 0) {
    add_row_identity_var(root, makeVar(varno, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0), varno,
                         row_id_name);
  }
  const bool returns_old_row = root->parse->commandType == CMD_DELETE && root->parse->returningList;
  for (int place = 0; place < (returns_old_row ? RelationGetNumberOfAttributes(relation) : dimensions); ++place) {
    const Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), place);
    Var* old_value = makeVar(varno, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
    add_row_identity_var(root, old_value, varno, old_column_name(column));
  }
}

void end_modify(EState* query, ResultRelInfo* target);

bool is_begun(const ResultRelInfo* target) {
  return target->ri_FdwState && target->ri_FdwRoutine->EndForeignModify == end_modify;
}

const Modification* modification_of(const EState* query, Oid relation) {
  for (const ResultRelInfo* target : Each<ResultRelInfo*>(query->es_opened_result_relations)) {
    if (is_begun(target) && RelationGetRelid(target->ri_RelationDesc) == relation) return state_of(target).changes;
  }
  return nullptr;
}

Datum finish_then_trigger(FunctionCallInfo fcinfo) {
  FmgrInfo* function = fcinfo->flinfo;
  auto* query = static_cast<EState*>(function->fn_extra);
  for (ResultRelInfo* target : Each<ResultRelInfo*>(query->es_opened_result_relations)) {
    if (is_begun(target)) end_modify(query, target);
  }
  fmgr_info_cxt(function->fn_oid, function, query->es_query_cxt);
  return FunctionCallInvoke(fcinfo);
}

// AFTER triggers fire before the server ends a modification, and must see its cells. No hook comes between the two in
// COPY, so each trigger's function is given a stand-in for its first call.
void intercept_after_triggers(EState* query, const ResultRelInfo* target) {
  for (int place = 0; target->ri_TrigDesc && place < target->ri_TrigDesc->numtriggers; ++place) {
    const Trigger& trigger = target->ri_TrigDesc->triggers[place];
    if (!TRIGGER_FOR_AFTER(trigger.tgtype)) continue;
    FmgrInfo& function = target->ri_TrigFunctions[place];
    fmgr_info_cxt(trigger.tgfoid, &function, query->es_query_cxt);
    function.fn_addr = finish_then_trigger;
    function.fn_extra = query;
  }
}

void begin_insert(ModifyTableState* node, ResultRelInfo* target) {
  EState* query = node->ps.state;
  const auto* plan = reinterpret_cast<const ModifyTable*>(node->ps.plan);
  auto* state = static_cast<ModifyState*>(MemoryContextAllocZero(query->es_query_cxt, sizeof(ModifyState)));
  entry_point([&] {
    const Oid relation = RelationGetRelid(target->ri_RelationDesc);
    state->changes = make_in_context<Modification>(query->es_query_cxt, relation, query->es_snapshot,
                                                   modification_of(query, relation));
    if (plan && plan->onConflictAction == ONCONFLICT_NOTHING) state->changes->skip_occupied_cells();
  });
  target->ri_FdwState = state;
  intercept_after_triggers(query, target);
}

void begin_modify(ModifyTableState* node, ResultRelInfo* target, List* /*planned*/, int /*place*/, int flags) {
  if (flags & EXEC_FLAG_EXPLAIN_ONLY) return;
  begin_insert(node, target);
  if (node->operation == CMD_INSERT) return;
  ModifyState& state = state_of(target);
  const Plan* rows = outerPlan(node->ps.plan);
  TupleDesc columns = RelationGetDescr(target->ri_RelationDesc);
  state.row_id = ExecFindJunkAttributeInTlist(rows->targetlist, row_id_name);
  state.old_columns = static_cast<AttrNumber*>(palloc(sizeof(AttrNumber) * columns->natts));
  for (int place = 0; place < columns->natts; ++place) {
    state.old_columns[place] =
        ExecFindJunkAttributeInTlist(rows->targetlist, old_column_name(TupleDescAttr(columns, place)));
  }
  if (!IsA(rows, ForeignScan)) entry_point([&] { state.changes->expect_repeats(); });
}

void read_old_cell(const ModifyState& state, TupleTableSlot* planned) {
  Datum* cell = state.changes->old_cell();
  bool is_null = false;
  for (size_t place = 0; place < state.changes->dimensions(); ++place) {
    cell[place] = ExecGetJunkAttribute(planned, state.old_columns[place], &is_null);
  }
  if (state.changes->dimensions() > 0) return;
  const Datum row_id = ExecGetJunkAttribute(planned, state.row_id, &is_null);
  cell[0] = Int64GetDatum(position_of(*reinterpret_cast<ItemPointer>(DatumGetPointer(row_id))));
}

TupleTableSlot* insert_row(EState* /*query*/, ResultRelInfo* target, TupleTableSlot* row, TupleTableSlot* /*planned*/) {
  slot_getallattrs(row);
  const bool counts = entry_point([&] { return state_of(target).changes->insert(row->tts_values, row->tts_isnull); });
  return counts ? row : nullptr;
}

TupleTableSlot* update_row(EState* /*query*/, ResultRelInfo* target, TupleTableSlot* row, TupleTableSlot* planned) {
  slot_getallattrs(row);
  read_old_cell(state_of(target), planned);
  const bool counts = entry_point([&] { return state_of(target).changes->update(row->tts_values, row->tts_isnull); });
  return counts ? row : nullptr;
}

TupleTableSlot* delete_row(EState* /*query*/, ResultRelInfo* target, TupleTableSlot* row, TupleTableSlot* planned) {
  const ModifyState& state = state_of(target);
  read_old_cell(state, planned);
  if (!entry_point([&] { return state.changes->erase(); })) return nullptr;
  if (!target->ri_projectReturning) return row;
  ExecClearTuple(row);
  for (int place = 0; place < row->tts_tupleDescriptor->natts; ++place) {
    row->tts_values[place] = ExecGetJunkAttribute(planned, state.old_columns[place], &row->tts_isnull[place]);
  }
  return ExecStoreVirtualTuple(row);
}

void end_modify(EState* /*query*/, ResultRelInfo* target) {
  if (target->ri_FdwState) entry_point([&] { state_of(target).changes->finish(); });
}

void erase_every_cell(Oid relation) {
  const NodePtr cells = open_array(relation)->scan(std::nullopt, true);
  std::vector<Field> positions;
  for (size_t axis = 0; axis < cells->schema().rank(); ++axis) positions.push_back({Field::Kind::Position, axis});
  const auto edits = edit_array(relation);
  const RowSourcePtr source = read_cells(cells, positions, TileReader::Order::Any);
  while (std::optional<Rows> rows = source->next()) {
    if (rows->size > 0) edits->erase(std::move(rows->columns));
  }
  edits->finish();
}

// TRUNCATE has waited for its locks, so a new snapshot sees what the last writer left.
void truncate_arrays(List* relations, DropBehavior /*behavior*/, bool /*restart_sequences*/) {
  PushActiveSnapshot(GetTransactionSnapshot());
  for (Relation relation : Each<Relation>(relations))
    entry_point([&] { erase_every_cell(RelationGetRelid(relation)); });
  PopActiveSnapshot();
}

}  // namespace

void add_modify_routines(FdwRoutine* routine) {
  routine->AddForeignUpdateTargets = add_update_targets;
  routine->BeginForeignModify = begin_modify;
  routine->BeginForeignInsert = begin_insert;
  routine->ExecForeignInsert = insert_row;
  routine->ExecForeignUpdate = update_row;
  routine->ExecForeignDelete = delete_row;
  routine->EndForeignModify = end_modify;
  routine->EndForeignInsert = end_modify;
  routine->ExecForeignTruncate = truncate_arrays;
}

}  // namespace scidb::pg
