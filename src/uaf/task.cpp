#include "uaf/task.h"

#include <algorithm>

#include "numeric/sums.h"

namespace scidb::uaf {

std::string name_of(const Source& source, Member member) {
  const Series series{
      .input = &source.input, .identifiers = member.block->identifiers, .identifier_row = member.instance};
  return series.name();
}

void Wave::add(std::span<const Member> members, size_t count) {
  bool goes_on = size() > 0;
  for (size_t place = 0; goes_on && place < members.size(); ++place)
    goes_on = members[place] == member(starts_.size() - 2, size(), place);
  if (!goes_on) {
    members_.insert(members_.end(), members.begin(), members.end());
    starts_.push_back(size());
  }
  starts_.back() += count;
}

Member Wave::member(size_t group, size_t instance, size_t place) const {
  const Member first = members_[group * is_fixed_.size() + place];
  return is_fixed_[place] || !first.block ? first : Member{first.block, first.instance + instance - starts_[group]};
}

size_t Wave::alike_from(size_t instance) const {
  const size_t group = group_of(instance);
  return member(group, instance, 0).block->is_grid ? end_of(group) - instance : 1;
}

double Wave::points(size_t first, size_t end) const {
  double count = 0;
  for (size_t instance = first; instance < end;) {
    const auto [block, place] = member(group_of(instance), instance, 0);
    const size_t alike = std::min(end - instance, alike_from(instance));
    count += static_cast<double>(block->points(place) * alike);
    instance += alike;
  }
  return count;
}

void Report::note(std::string_view text, uint64_t number, FunctionRef<std::string()> describe, uint64_t count) {
  const std::lock_guard lock(mutex_);
  auto found = notes_.find(text);
  if (found == notes_.end()) found = notes_.emplace(text, Note()).first;
  Note& note = found->second;
  if (note.count == 0 || number < note.first) note = {note.count, number, describe()};
  note.count += count;
}

void Report::note_failure(const std::string& name, const std::string& reason, uint64_t number) {
  note("", number, [&] { return name.empty() ? reason : fmt::format("{}: {}", name, reason); });
}

void give_warnings(const Plan& plan, const Notes& notes) {
  const auto warn = [&](const std::string& text) {
    if (plan.given_warnings.insert(text).second) plan.environment.warn(fmt::format("{}: {}", plan.function.name, text));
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

Task::Task(const Plan& plan, const Wanted& wanted, Report& report, Sink sink)
    : plan_(plan),
      wanted_(wanted),
      report_(report),
      sink_(sink),
      series_(plan.sources.size()),
      scratch_(series_.size()) {
  writers_.reserve(plan.layers.size());
  for (const Layer& layer : plan.layers)
    writers_.emplace_back(layer, plan.result.identifiers, wanted.columns[writers_.size()]);
}

void Task::run(const Wave& wave, size_t first, size_t end) {
  const uint64_t end_number = wave.first_number + end;
  const bool has_fixed = wave.has_fixed();
  size_t group = wave.group_of(first);
  for (number_ = wave.first_number + first; number_ < end_number; ++number_) {
    checkpoint();
    if (is_full()) flush();
    const size_t instance = number_ - wave.first_number;
    if (instance == wave.end_of(group)) ++group;
    instances_left_ = end - instance;
    group_end_ = has_fixed ? number_ + 1 : wave.first_number + std::min(end, wave.end_of(group));
    attempt([&] {
      for (size_t place = 0; place < series_.size(); ++place) {
        scratch_[place].expected = group_end_ - number_;
        load(place, wave.member(group, instance, place));
      }
    });
    if (joined() > 1) advance(joined() - 1);
  }
  // The copy of a large input would make its results spill.
  series_.clear();
  scratch_.clear();
  flush();
}

void Task::run_together(std::span<const std::vector<Series>> inputs) {
  together_ = inputs;
  series_.clear();
  attempt([] {});
  flush();
}

Rows Task::add(LayerId layer, size_t count, LayerWriter::Start start) {
  return writers_.at(layer).add(count, start, joined(), wants(layer) ? instances_left_ : joined());
}

Rows Task::add_rows(LayerId layer, size_t count) { return add(layer, count, LayerWriter::Start::Null); }

Rows Task::add_unset_rows(LayerId layer, size_t count) { return add(layer, count, LayerWriter::Start::Unset); }

void Task::for_each_stretch(size_t size, size_t grain, FunctionRef<void(size_t, size_t)> visit) {
  const size_t length = std::max(stretch_points, 8 * grain);
  if (size <= length || plan_.sources.front().reading != Reading::InStretches) return visit(0, size);
  instances_left_ = 1;
  const auto run_stretch = [&](size_t first, size_t count) {
    visit(first, count);
    close_rows(true);
    has_handed_on_ = is_in_sink_ = true;
    flush();
    is_in_sink_ = false;
  };
  numeric::for_each_piece(size, run_stretch, length);
}

size_t Task::adjacent(size_t most) const {
  size_t count = series_.empty() ? 0 : std::min<size_t>(most, group_end_ - number_ - 1);
  for (const Scratch& scratch : scratch_) count = std::min(count, scratch.adjacent);
  return count;
}

void Task::advance(size_t count) {
  number_ += count;
  for (size_t place = 0; place < series_.size(); ++place) move_on(series_[place], scratch_[place], count);
  set_joined(1);
}

void Task::set_joined(size_t count) {
  for (Series& series : series_) series.joined = count;
}

bool Task::is_full() const { return std::ranges::any_of(writers_, &LayerWriter::is_full); }

bool Task::next_adjacent() {
  const size_t count = joined();
  if (adjacent(count) < count || is_full() || must_run_alone()) return false;
  checkpoint();
  close_rows(false);
  advance(count);
  instances_left_ -= count;
  return true;
}

size_t Task::join_adjacent(Joining joining) {
  if (number_ < alone_until_ || adjacent(1) == 0) return 1;
  size_t largest = joining.rows;
  for (const Series& series : series_) largest = std::max(largest, series.size);
  const size_t fitting = std::min(adjacent_points, writers_.front().rows_per_piece()) / largest;
  if (fitting < 2) return 1;
  const size_t most = 1 + adjacent(fitting - 1);
  size_t count = most;
  for (const Series& series : series_) count = joining.only_finite ? finite_instances(series, 0, count) : count;
  // Where flaws are frequent, the search for the next would cost more than joining saves.
  if (constexpr size_t fewest = 4; count < std::min(most, fewest)) alone_until_ = number_ + std::min(most, 4 * fewest);
  if (number_ >= alone_until_) set_joined(count);
  return joined();
}

void Task::warn(std::string_view text) {
  if (joined() > 1) return void(alone_until_ = number_ + joined());
  report_.note(text, number_, [&] { return name(); });
}

std::string Task::name() const {
  if (plan_.function.form == Form::Table) return fmt::format("row {}", number_ + 1);
  return series_.empty() ? "" : series_.front().name();
}

void Task::load(size_t place, Member member) {
  const Source& source = plan_.sources[place];
  if (!member.block) {
    series_[place] = {.columns = Batch(source.input.fields.size()), .input = &source.input};
    scratch_[place].adjacent = 0;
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

void Task::run_kernel() {
  while (true) {
    try {
      plan_.kernel(*this);
    } catch (const Failure&) {
      if (joined() == 1) throw;
      alone_until_ = number_ + joined();
    }
    if (!must_run_alone()) return;
    set_joined(1);
    for (LayerWriter& writer : writers_) writer.drop_instance();
  }
}

void Task::attempt(FunctionRef<void()> load_inputs) {
  has_handed_on_ = false;
  try {
    load_inputs();
    run_kernel();
  } catch (const Failure& failure) {
    if (series_.empty()) throw error(sqlstate::data_exception, "{}: {}", plan_.function.name, failure.reason);
    if (has_handed_on_)
      throw error(sqlstate::data_exception, "{}: series {}: {}", plan_.function.name, name(), failure.reason);
    report_.note_failure(name(), failure.reason, number_);
    for (LayerWriter& writer : writers_) writer.replace_by_failure(failure.reason);
  } catch (Error& failure) {
    if (failure.state == sqlstate::cancelled || is_in_sink_) throw;
    const std::string series = name();
    const bool is_named = !series.empty() && plan_.function.form == Form::Execute;
    const std::string kind = !is_named ? "" : plan_.input(0).is_matrix() ? "matrix " : "series ";
    failure.message =
        fmt::format("{}: {}{}", plan_.function.name, series.empty() ? "" : kind + series + ": ", failure.message);
    throw;
  }
  close_rows(false);
}

void Task::close_rows(bool goes_on) {
  for (size_t layer = 0; layer < writers_.size(); ++layer) {
    if (wants(layer)) {
      writers_[layer].end_instance(series_.empty() ? nullptr : &series_.front(), goes_on);
    } else {
      writers_[layer].drop_instance();
    }
  }
}

void Task::flush() {
  for (LayerId layer = 0; layer < writers_.size(); ++layer) {
    if (wants(layer)) writers_[layer].take([&](Batch rows) { sink_(layer, std::move(rows)); });
  }
}

}  // namespace scidb::uaf
