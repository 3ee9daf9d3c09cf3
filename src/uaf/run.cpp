// Running a plan. The backend's thread pairs instances into a wave that fits in memory, and the threads share its work.
#include <algorithm>
#include <atomic>

#include "array/text.h"
#include "engine/expression/functions.h"
#include "uaf/pending_rows.h"

namespace scidb::uaf {
namespace {

// Enough that the threads finish together when some instances take far longer than others.
constexpr size_t tasks_per_wave = 128;
constexpr size_t max_wave_instances = 65536;

bool reads_in_stretches(const Plan& plan) { return plan.sources.front().reading == Reading::InStretches; }

// Stands at one instance of a source.
class Cursor {
 public:
  Cursor(const Source& source, Form form) : reader_(form == Form::Table ? read_rows(source) : read_array(source)) {
    if (!reader_) reader_ = read_sorted(source);
  }

  bool at_end() {
    if (!ahead_.empty()) return false;
    ahead_ = reader_->next();
    return ahead_.empty();
  }
  // Valid until the cursor moves.
  Member peek() const { return {ahead_.front().get(), instance_}; }
  void skip() {
    if (++instance_ < ahead_.front()->size) return;
    ahead_.erase(ahead_.begin());
    instance_ = 0;
  }
  // Moves on. The instance is valid while the blocks that were taken live.
  Member take() {
    if (taken_.empty() || taken_.back() != ahead_.front()) taken_.push_back(ahead_.front());
    const Member member = peek();
    skip();
    return member;
  }
  // From the block of the last that was taken, which must have so many left.
  void take_more(size_t count) {
    instance_ += count - 1;
    skip();
  }
  void hand_over_taken(Blocks& blocks) {
    std::move(taken_.begin(), taken_.end(), std::back_inserter(blocks));
    taken_.clear();
  }

 private:
  std::unique_ptr<BlockReader> reader_;
  Blocks ahead_, taken_;
  size_t instance_ = 0;
};

int compare_identifiers(const Source& first, Member left, const Source& second, Member right) {
  for (size_t place = 0; place < first.input.identifiers.size(); ++place) {
    const Column &ours = left.block->identifiers[place], &theirs = right.block->identifiers[place];
    int order = theirs.is_missing(right.instance) - ours.is_missing(left.instance);
    if (ours.is_missing(left.instance) || theirs.is_missing(right.instance)) {
      if (order == 0) continue;
    } else if (ours.type == theirs.type) {
      order = compare(ours, left.instance, theirs, right.instance);
    } else {
      const TypeId type = matching_type(first.input.identifiers[place], second.input.identifiers[place]);
      const auto key = [&](const Value& value) {
        return type == TypeId::String ? Value::string(value.bytes) : cast_value(value, type);
      };
      order = compare(key(ours.at(left.instance)), key(theirs.at(right.instance)));
    }
    if (order != 0) return order;
  }
  return 0;
}

// How many of the `count` instances after each member are plainly alike in their identifiers.
size_t equal_after(Member left, Member right, size_t count) {
  for (size_t place = 0; place < left.block->identifiers.size(); ++place) {
    const Column &ours = left.block->identifiers[place], &theirs = right.block->identifiers[place];
    if (ours.type != theirs.type || ours.missing || theirs.missing) return 0;
    with_storage_type(ours.type, [&]<class T>(T) {
      const T* const first = ours.data<T>() + left.instance + 1;
      const T* const second = theirs.data<T>() + right.instance + 1;
      // Of numbers, the first is by far the quicker.
      if (!std::equal(first, first + count, second)) count = std::mismatch(first, first + count, second).first - first;
    });
  }
  return count;
}

// The rows and the warnings of the instances that have been run.
struct Results {
  Results(const Plan& plan, const Wanted& wanted) : plan(plan), wanted(wanted) {
    while (layers.size() < plan.layers.size()) layers.push_back(std::make_shared<RowSet>());
  }

  // `sequence` orders the task's rows among those of others.
  void with_task(uint64_t sequence, FunctionRef<void(Task&)> work) {
    const auto keep = [&](LayerId layer, Batch rows) {
      if (layer == primary) primary_rows += static_cast<int64_t>(row_count(rows));
      layers[layer]->add(std::move(rows), sequence);
    };
    Task task(plan, wanted, report, keep);
    work(task);
  }

  // The instances of a wave from `first` to before `end`.
  void run(const Wave& wave, size_t first, size_t end) {
    const size_t count = end - first;
    size_t tasks = std::min(count, tasks_per_wave);
    if (reads_in_stretches(plan)) {
      // A quick kernel takes less time for fewer values than a task takes to make its columns.
      constexpr double least_values = 131072, values_per_instance = 64;
      const size_t fields = plan.input(0).fields.size();
      const double values = wave.points(first, end) * fields + values_per_instance * count;
      tasks = std::min(tasks, 1 + static_cast<size_t>(values / least_values));
    }
    parallel_for(tasks, [&](size_t number) {
      const size_t start = first + count * number / tasks;
      with_task(wave.first_number + start,
                [&](Task& task) { task.run(wave, start, first + count * (number + 1) / tasks); });
    });
  }

  Outcome finish() {
    for (const std::shared_ptr<RowSet>& rows : layers) rows->close();
    return {std::move(layers), report.take_notes()};
  }

  const Plan& plan;
  const Wanted& wanted;
  std::vector<std::shared_ptr<RowSet>> layers;
  std::atomic<int64_t> primary_rows = 0;
  Report report;
};

// Pairs the instances of the sources, and runs them in waves.
class Runner {
 public:
  // With `leaves_last`, the waves are as large as may be held.
  explicit Runner(Results& results, bool leaves_last = false)
      : results_(results), plan_(results.plan), sources_(plan_.sources), leaves_last_(leaves_last) {
    for (const Source& source : sources_) cursors_.emplace_back(source, plan_.function.form);
  }

  // Returns the wave that it has left to be run.
  Wave run() {
    Wave wave;
    if (plan_.input_count() > 1 && plan_.mode != InputMode::Match && !cursors_.front().at_end()) fix_second_input();
    // A statement that is cut short by LIMIT should not wait for a full wave.
    size_t most_instances = leaves_last_ ? SIZE_MAX : std::min<size_t>(results_.wanted.rows, max_wave_instances);
    while (results_.primary_rows < results_.wanted.rows && !cursors_.front().at_end()) {
      wave = next_wave(most_instances);
      if (plan_.mode == InputMode::OneToOne && (seen_ > 1 || !cursors_.front().at_end())) throw too_many(0);
      if (leaves_last_ && cursors_.front().at_end()) break;
      results_.run(wave, 0, wave.size());
      wave = {};
      if (most_instances < max_wave_instances) most_instances *= 2;
    }
    if (plan_.input_count() < 2 || plan_.mode != InputMode::Match || !cursors_.front().at_end()) return wave;
    for (Cursor& second = cursors_[1]; !second.at_end(); second.skip()) note_unmatched(1, second.peek());
    return wave;
  }

 private:
  Wave next_wave(size_t most_instances) {
    std::vector<bool> fixed(sources_.size());
    for (size_t place = 0; place < fixed.size(); ++place) fixed[place] = is_fixed(place);
    Wave wave(paired_, std::move(fixed));
    wave.blocks = fixed_blocks_;
    const size_t room = points_in_memory(sources_.front());
    double load = 0;
    for (size_t count = 0; count < most_instances && load < room && !cursors_.front().at_end(); ++count) {
      checkpoint();
      const Member first = cursors_.front().peek();
      const Block& block = *first.block;
      if (count > 0 && block.points(first.instance) > room) break;
      const size_t points = pair(cursors_.front().take());
      const bool is_light = (leaves_last_ && points < room / tasks_per_wave) ||
                            (block.is_grid && points > stretch_points && reads_in_stretches(plan_));
      const double weight = is_light ? held_load(block, points) : points;
      load += weight;
      if (members_.empty()) continue;
      // The rest of a grid's instances weigh the same.
      const auto fitting = static_cast<size_t>(std::max(0.0, (room - load) / weight));
      const size_t more = block.is_grid ? pair_more(std::min(fitting, most_instances - count - 1)) : 0;
      wave.add(members_, 1 + more);
      count += more;
      load += weight * more;
    }
    for (Cursor& cursor : cursors_) cursor.hand_over_taken(wave.blocks);
    paired_ += wave.size();
    return wave;
  }

  // Small instances and stretches need next to no room for work, so a wave of them may take three times the bytes of
  // another.
  double held_load(const Block& block, size_t points) const {
    constexpr double values_per_instance = 8;
    const Source& source = sources_.front();
    const size_t columns = block.is_grid ? source.input.fields.size() : source.picks.size();
    return (values_per_instance + points * columns) / (3.0 * source.picks.size());
  }

  const char* mode_name() const { return plan_.mode == InputMode::OneToOne ? "ONE2ONE" : "MANY2ONE"; }

  Error too_many(size_t input) const {
    return error(sqlstate::invalid_parameter, "{}: {} needs one instance in the {} input, but \"{}\" has more",
                 plan_.function.name, mode_name(), input == 0 ? "first" : "second", sources_[input].input.table)
        .with_hint("Follow its spec with a WHERE that fixes each identifier.");
  }

  void fix_second_input() {
    if (cursors_[1].at_end()) {
      throw error(sqlstate::invalid_parameter, "{}: {} needs one instance in the second input, but \"{}\" has none",
                  plan_.function.name, mode_name(), sources_[1].input.table);
    }
    fixed_.resize(sources_.size());
    fixed_[1] = cursors_[1].take();
    if (!cursors_[1].at_end()) throw too_many(1);
    for (size_t place = 2; place < sources_.size(); ++place) {
      if (sources_[place].owner == 1) fixed_[place] = seek(place, 1, fixed_[1]);
    }
    for (Cursor& cursor : cursors_) cursor.hand_over_taken(fixed_blocks_);
  }
  bool is_fixed(size_t place) const { return !fixed_.empty() && sources_[place].owner == 1; }

  void note_unmatched(size_t place, Member member) {
    checkpoint();
    if (place < plan_.input_count()) {
      results_.report.note(
          fmt::format("MATCH left out series that only the {} input has", place == 0 ? "first" : "second"), seen_,
          [&] { return name_of(sources_[place], member); });
    }
  }

  // The instance of a source that has the identifiers of one of another source, if there is any.
  Member seek(size_t place, size_t other, Member wanted) {
    for (Cursor& cursor = cursors_[place]; !cursor.at_end(); cursor.skip()) {
      const Member found = cursor.peek();
      const int order = compare_identifiers(sources_[other], wanted, sources_[place], found);
      if (order < 0) break;
      if (order == 0) return cursor.take();
      note_unmatched(place, found);
    }
    return {};
  }

  // Makes `members_` the instance and its partners, or empty if it lacks one. Returns the count of their points.
  size_t pair(Member first) {
    ++seen_;
    size_t points = first.block->points(first.instance);
    members_.assign(1, first);
    for (size_t place = 1; place < sources_.size(); ++place) {
      const Member member = is_fixed(place) ? fixed_[place] : seek(place, 0, first);
      if (!member.block && place < plan_.input_count()) {
        note_unmatched(0, first);
        members_.clear();
        break;
      }
      members_.push_back(member);
      if (member.block && !is_fixed(place)) points += member.block->points(member.instance);
    }
    return points;
  }

  // Takes up to so many instances that follow `members_` in their grids, and so need no search. Returns how many.
  size_t pair_more(size_t count) {
    for (size_t place = 0; place < sources_.size(); ++place) {
      if (is_fixed(place)) continue;
      const Member member = members_[place];
      if (!member.block || !member.block->is_grid) return 0;
      count = std::min(count, member.block->size - member.instance - 1);
      if (place > 0) count = equal_after(members_.front(), member, count);
    }
    for (size_t place = 0; count > 0 && place < sources_.size(); ++place) {
      if (!is_fixed(place)) cursors_[place].take_more(count);
    }
    seen_ += count;
    return count;
  }

  Results& results_;
  const Plan& plan_;
  const std::deque<Source>& sources_;
  bool leaves_last_;
  std::deque<Cursor> cursors_;
  std::vector<Member> fixed_, members_;
  Blocks fixed_blocks_;
  uint64_t seen_ = 0, paired_ = 0;
};

// Orders tuples of identifiers. Blanks that pad a char(n) do not count.
bool comes_before(const std::vector<Value>& left, const std::vector<Value>& right) {
  return std::lexicographical_compare(
      left.begin(), left.end(), right.begin(), right.end(), [](const Value& a, const Value& b) {
        if (a.is_null() || b.is_null()) return !b.is_null();
        return a.type == TypeId::Sql ? trim(a.bytes) < trim(b.bytes) : compare(a, b) < 0;
      });
}

std::vector<Member> listed_members(const Source& source, Cursor& cursor, Report& report) {
  std::map<std::vector<Value>, Member, decltype(&comes_before)> found(comes_before);
  for (const std::vector<Value>& identifiers : *source.id_sequence) found[identifiers] = {};
  while (!cursor.at_end()) {
    checkpoint();
    std::vector<Value> identifiers;
    for (const Column& column : cursor.peek().block->identifiers)
      identifiers.push_back(column.at(cursor.peek().instance));
    if (const auto wanted = found.find(identifiers); wanted != found.end()) {
      wanted->second = cursor.take();
    } else {
      cursor.skip();
    }
  }
  std::vector<Member> members;
  for (size_t place = 0; place < source.id_sequence->size(); ++place) {
    if (const Member member = found[(*source.id_sequence)[place]]; member.block) {
      members.push_back(member);
    } else {
      report.note(fmt::format("\"{}\" has no series for entry {} of ID_SEQUENCE", source.input.table, place + 1), 0,
                  [] { return std::string(); });
    }
  }
  return members;
}

std::vector<Member> all_members(const Source& source, Cursor& cursor, Report& report) {
  if (source.id_sequence) return listed_members(source, cursor, report);
  constexpr size_t most = 100'000;
  std::vector<Member> members;
  while (!cursor.at_end() && members.size() < most) members.push_back(cursor.take());
  if (cursor.at_end()) return members;
  throw error(sqlstate::limit_exceeded, "\"{}\" has too many series to take at once", source.input.table)
      .with_hint("Choose some with WHERE or ID_SEQUENCE.");
}

void run_together(Results& results) {
  const Plan& plan = results.plan;
  std::deque<Cursor> cursors;
  std::vector<std::vector<Series>> inputs(plan.sources.size());
  uint64_t number = 0;
  for (const Source& source : plan.sources) {
    for (const Member member : all_members(source, cursors.emplace_back(source, Form::Execute), results.report)) {
      Series series;
      Scratch scratch;
      try {
        load_checked(source, *member.block, member.instance, series, scratch);
        inputs[cursors.size() - 1].push_back(std::move(series));
      } catch (const Failure& failure) {
        results.report.note_failure(series.name(), failure.reason, number++);
      } catch (Error& failure) {
        failure.message = fmt::format("{}: series {}: {}", plan.function.name, series.name(), failure.message);
        throw;
      }
    }
  }
  results.with_task(0, [&](Task& task) { task.run_together(inputs); });
}

bool runs_together(const Plan& plan) { return plan.sources.empty() || plan.function.scope == Scope::Together; }

// A reader may ask for rows twice, and fitting a model costs far more than keeping its results.
bool suits_running_on_demand(const Plan& plan) {
  const Family family = plan.function.family;
  return !runs_together(plan) && !plan.for_servers &&
         (reads_in_stretches(plan) || (family != Family::Estimation && family != Family::Forecasting));
}

}  // namespace

Outcome run_here(const Plan& plan, const Wanted& wanted) {
  Results results(plan, wanted);
  if (runs_together(plan)) {
    run_together(results);
  } else {
    Runner(results).run();
  }
  return results.finish();
}

std::vector<std::shared_ptr<RowSet>> run(const Plan& plan, const Wanted& wanted) {
  std::optional<Outcome> outcome = run_beside_chunks(plan, wanted);
  if (!outcome) outcome = run_here(plan, wanted);
  give_warnings(plan, outcome->notes);
  return std::move(outcome->layers);
}

NodePtr run_on_demand(const Plan& plan, const Wanted& wanted, const Schema& schema) {
  if (!suits_running_on_demand(plan)) return make_layer_rows(schema, run(plan, wanted).front());
  Results results(plan, wanted);
  Wave wave = Runner(results, true).run();
  // The first instances tell how many rows the others will give. Few rows are better kept.
  constexpr double least_rows = 16 * chunk_cells;
  const size_t tried = wave.size() / tasks_per_wave;
  const int64_t rows_before = results.primary_rows;
  results.run(wave, 0, tried);
  const double untried_rate = reads_in_stretches(plan) ? 1 : 0;
  const double rows_per_point =
      tried > 0 ? (results.primary_rows - rows_before) / std::max(1.0, wave.points(0, tried)) : untried_rate;
  if (rows_per_point * wave.points(tried, wave.size()) >= least_rows)
    return make_pending_rows(schema, {plan, wanted, results.finish(), std::move(wave), tried, rows_per_point});
  results.run(wave, tried, wave.size());
  const Outcome outcome = results.finish();
  give_warnings(plan, outcome.notes);
  return make_layer_rows(schema, outcome.layers.front());
}

}  // namespace scidb::uaf
