// Running a plan. The backend's thread pairs instances into a wave that fits in memory, and the threads share its work.
#include <algorithm>
#include <atomic>
#include <mutex>

#include "array/text.h"
#include "engine/expression/functions.h"
#include "uaf/instances.h"
#include "uaf/layer_writer.h"
#include "uaf/plan.h"

namespace scidb::uaf {
namespace {

// Enough that the threads finish together when some instances take far longer than others.
constexpr size_t tasks_per_wave = 128;
constexpr size_t max_wave_instances = 65536;

// An instance of one source. Without a block, a layer has no rows for it.
struct Member {
  const Block* block = nullptr;
  size_t instance = 0;
};

std::string name_of(const Source& source, Member member) {
  const Series series{
      .input = &source.input, .identifiers = member.block->identifiers, .identifier_row = member.instance};
  return series.name();
}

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
  // Moves on. The instance is valid until release_taken.
  Member take() {
    if (taken_.empty() || taken_.back() != ahead_.front()) taken_.push_back(ahead_.front());
    const Member member = peek();
    skip();
    return member;
  }
  void release_taken() { taken_.clear(); }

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

// What the statement will warn of, each with a count of series and the first of them.
class Report {
 public:
  void note(std::string_view text, uint64_t number, FunctionRef<std::string()> describe) {
    const std::lock_guard lock(mutex_);
    auto found = notes_.find(text);
    if (found == notes_.end()) found = notes_.emplace(text, Note()).first;
    Note& note = found->second;
    if (note.count++ == 0 || number < note.first) note = {note.count, number, describe()};
  }

  void note_failure(const std::string& name, const std::string& reason, uint64_t number) {
    note("", number, [&] { return name.empty() ? reason : fmt::format("{}: {}", name, reason); });
  }

  Notes take_notes() { return std::move(notes_); }

 private:
  std::mutex mutex_;
  Notes notes_;
};

void give_warnings(const Plan& plan, const Notes& notes) {
  const auto warn = [&](const std::string& text) {
    plan.environment.warn(fmt::format("{}: {}", plan.function.name, text));
  };
  std::for_each(plan.warnings.begin(), plan.warnings.end(), warn);
  constexpr size_t most_warnings = 20;
  size_t given = 0;
  for (const auto& [text, note] : notes) {
    if (++given > most_warnings) return warn(fmt::format("and {} more warnings", notes.size() - most_warnings));
    if (text.empty()) {
      warn(fmt::format("{} series could not be computed; the first is {}", note.count, note.name));
    } else {
      warn(note.name.empty() ? text : fmt::format("{} ({} series; the first is {})", text, note.count, note.name));
    }
  }
}

struct Results {
  const Plan& plan;
  const Wanted& wanted;
  std::vector<std::shared_ptr<RowSet>> layers = {};
  std::atomic<int64_t> primary_rows = 0;
  Report report = {};
};

// Calls the kernel for some instances in turn, on one thread.
class Task final : public Instance {
 public:
  // `sequence` orders its rows among those of other tasks.
  Task(Results& results, uint64_t sequence)
      : results_(results),
        plan_(results.plan),
        sequence_(sequence),
        series_(plan_.sources.size()),
        scratch_(series_.size()) {
    writers_.reserve(plan_.layers.size());
    for (const Layer& layer : plan_.layers) writers_.emplace_back(layer, plan_.result.identifiers);
  }

  const Series& input(size_t place) const override { return series_.at(place); }
  std::span<const Series> all(size_t place) const override { return together_[place]; }
  uint64_t number() const override { return number_; }
  bool wants(LayerId layer) const override { return layer != no_layer && !results_.wanted.columns[layer].empty(); }
  Rows add_rows(LayerId layer, size_t count) override { return writers_.at(layer).add(count); }
  void warn(std::string_view text) override {
    results_.report.note(text, number_, [&] { return name(); });
  }

  // There is a member for each source.
  void run(const Member* members, uint64_t number) {
    checkpoint();
    number_ = number;
    attempt([&] {
      for (size_t place = 0; place < series_.size(); ++place) load(place, members[place]);
    });
    if (writers_.front().size() >= static_cast<size_t>(chunk_cells)) flush();
  }

  void run_together(std::span<const std::vector<Series>> inputs) {
    together_ = inputs;
    series_.clear();
    attempt([] {});
  }

  void flush() {
    results_.primary_rows += static_cast<int64_t>(writers_.front().size());
    for (size_t layer = 0; layer < writers_.size(); ++layer) {
      if (!wants(layer)) continue;
      writers_[layer].take(results_.wanted.columns[layer],
                           [&](Batch rows) { results_.layers[layer]->add(std::move(rows), sequence_); });
    }
  }

 private:
  std::string name() const {
    if (plan_.function.form == Form::Table) return fmt::format("row {}", number_ + 1);
    return series_.empty() ? "" : series_.front().name();
  }

  void load(size_t place, Member member) {
    const Source& source = plan_.sources[place];
    if (!member.block) {
      series_[place] = {.columns = Batch(source.input.fields.size()), .input = &source.input};
      return;
    }
    const auto in_input = [&](std::string& reason) {
      if (source.owner > 0)
        reason = fmt::format("in input {} ({}), {}", source.owner + 1, name_of(source, member), reason);
    };
    try {
      load_checked(source, *member.block, member.instance, series_[place], scratch_[place]);
    } catch (Failure& failure) {
      in_input(failure.reason);
      throw;
    } catch (Error& failure) {
      if (failure.state == sqlstate::data_exception) in_input(failure.message);
      throw;
    }
  }

  void attempt(FunctionRef<void()> load_inputs) {
    try {
      load_inputs();
      plan_.kernel(*this);
    } catch (const Failure& failure) {
      if (series_.empty()) throw error(sqlstate::data_exception, "{}: {}", plan_.function.name, failure.reason);
      results_.report.note_failure(name(), failure.reason, number_);
      for (LayerWriter& writer : writers_) writer.replace_by_failure(failure.reason);
    } catch (Error& failure) {
      if (failure.state == sqlstate::cancelled) throw;
      const std::string series = name();
      const bool is_named = !series.empty() && plan_.function.form == Form::Execute;
      const std::string kind = !is_named ? "" : plan_.input(0).is_matrix() ? "matrix " : "series ";
      failure.message =
          fmt::format("{}: {}{}", plan_.function.name, series.empty() ? "" : kind + series + ": ", failure.message);
      throw;
    }
    for (size_t layer = 0; layer < writers_.size(); ++layer) {
      wants(layer) ? writers_[layer].end_instance(series_.empty() ? nullptr : &series_.front())
                   : writers_[layer].drop_instance();
    }
  }

  Results& results_;
  const Plan& plan_;
  uint64_t sequence_, number_ = 0;
  std::vector<Series> series_;
  std::vector<Scratch> scratch_;
  std::span<const std::vector<Series>> together_;
  std::vector<LayerWriter> writers_;
};

// Pairs the instances of the sources, and runs them in waves.
class Runner {
 public:
  explicit Runner(Results& results) : results_(results), plan_(results.plan), sources_(plan_.sources) {
    for (const Source& source : sources_) cursors_.emplace_back(source, plan_.function.form);
  }

  void run() {
    if (plan_.input_count() > 1 && plan_.mode != InputMode::Match && !cursors_.front().at_end()) fix_second_input();
    // A statement that is cut short by LIMIT should not wait for a full wave.
    size_t wave_instances = std::min<size_t>(results_.wanted.rows, max_wave_instances);
    const size_t wave_points = points_in_memory(sources_.front());
    while (results_.primary_rows < results_.wanted.rows && !cursors_.front().at_end()) {
      size_t points = 0;
      for (size_t count = 0; count < wave_instances && points < wave_points && !cursors_.front().at_end(); ++count) {
        const Member first = cursors_.front().peek();
        if (count > 0 && first.block->points(first.instance) > wave_points) break;
        points += pair(cursors_.front().take());
      }
      if (plan_.mode == InputMode::OneToOne && (seen_ > 1 || !cursors_.front().at_end())) throw too_many(0);
      run_wave();
      wave_instances = std::min(wave_instances * 2, max_wave_instances);
    }
    if (plan_.input_count() < 2 || plan_.mode != InputMode::Match || !cursors_.front().at_end()) return;
    for (Cursor& second = cursors_[1]; !second.at_end(); second.skip()) note_unmatched(1, second.peek());
  }

 private:
  const char* mode_name() const { return plan_.mode == InputMode::OneToOne ? "ONE2ONE" : "MANY2ONE"; }

  Error too_many(size_t input) const {
    return error(sqlstate::invalid_parameter, "{}: {} needs one instance in the {} input, but \"{}\" has more",
                 plan_.function.name, mode_name(), input == 0 ? "first" : "second", sources_[input].input.table)
        .with_hint("Follow its spec with a WHERE that fixes each identifier.");
  }

  // These cursors stay where they are, and keep their blocks.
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

  // Adds the instance and its partners to the wave, and returns the count of their points.
  size_t pair(Member first) {
    ++seen_;
    const size_t start = members_.size();
    size_t points = first.block->points(first.instance);
    members_.push_back(first);
    for (size_t place = 1; place < sources_.size(); ++place) {
      const Member member = is_fixed(place) ? fixed_[place] : seek(place, 0, first);
      if (!member.block && place < plan_.input_count()) {
        note_unmatched(0, first);
        members_.resize(start);
        break;
      }
      members_.push_back(member);
      if (member.block && !is_fixed(place)) points += member.block->points(member.instance);
    }
    return points;
  }

  void run_wave() {
    const size_t count = members_.size() / sources_.size(), tasks = std::min(count, tasks_per_wave);
    parallel_for(tasks, [&](size_t number) {
      const size_t first = count * number / tasks, end = count * (number + 1) / tasks;
      Task task(results_, done_ + first);
      for (size_t instance = first; instance < end; ++instance)
        task.run(&members_[instance * sources_.size()], done_ + instance);
      task.flush();
    });
    done_ += count;
    members_.clear();
    for (size_t place = 0; place < cursors_.size(); ++place) {
      if (!is_fixed(place)) cursors_[place].release_taken();
    }
  }

  Results& results_;
  const Plan& plan_;
  const std::deque<Source>& sources_;
  std::deque<Cursor> cursors_;
  std::vector<Member> fixed_;
  Vector<Member> members_;  // for each instance of the wave, one for each source
  uint64_t seen_ = 0, done_ = 0;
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
  Task task(results, 0);
  task.run_together(inputs);
  task.flush();
}

}  // namespace

Outcome run_here(const Plan& plan, const Wanted& wanted) {
  Results results{plan, wanted};
  for (size_t layer = 0; layer < plan.layers.size(); ++layer) results.layers.push_back(std::make_shared<RowSet>());
  if (plan.sources.empty() || plan.function.scope == Scope::Together) {
    run_together(results);
  } else {
    Runner(results).run();
  }
  for (const std::shared_ptr<RowSet>& rows : results.layers) rows->close();
  return {std::move(results.layers), results.report.take_notes()};
}

std::vector<std::shared_ptr<RowSet>> run(const Plan& plan, const Wanted& wanted) {
  std::optional<Outcome> outcome = run_beside_chunks(plan, wanted);
  if (!outcome) outcome = run_here(plan, wanted);
  give_warnings(plan, outcome->notes);
  return std::move(outcome->layers);
}

}  // namespace scidb::uaf
