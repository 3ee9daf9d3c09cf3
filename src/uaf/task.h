// Calling a kernel for instances that have been paired.
#pragma once

#include <algorithm>

#include "engine/mutex.h"
#include "uaf/instances.h"
#include "uaf/layer_writer.h"
#include "uaf/plan.h"

namespace scidb::uaf {

// An instance of one source. Without a block, a layer has no rows for it.
struct Member {
  const Block* block = nullptr;
  size_t instance = 0;

  bool operator==(const Member&) const = default;
};

std::string name_of(const Source& source, Member member);

// Instances that follow each other, and are in memory together. They are held as groups, within which each member is
// the next of its block or, in a fixed source, the same.
class Wave {
 public:
  Wave() = default;
  // With a flag for each source.
  Wave(uint64_t first_number, std::vector<bool> is_fixed)
      : first_number(first_number), is_fixed_(std::move(is_fixed)) {}

  // An instance, by a member of each source, and count - 1 that follow it.
  void add(std::span<const Member> members, size_t count);

  size_t size() const { return starts_.back(); }
  size_t group_of(size_t instance) const { return std::ranges::upper_bound(starts_, instance) - starts_.begin() - 1; }
  size_t end_of(size_t group) const { return starts_[group + 1]; }
  Member member(size_t group, size_t instance, size_t place) const;
  bool has_fixed() const { return std::ranges::count(is_fixed_, true) > 0; }
  // Of the first input, in the instances from `first` to before `end`.
  double points(size_t first, size_t end) const;
  // How many instances from that one on are known to have as many points as it has.
  size_t alike_from(size_t instance) const;

  uint64_t first_number = 0;
  Blocks blocks;

 private:
  std::vector<bool> is_fixed_;
  Vector<Member> members_;       // of the first instance of each group, one for each source
  Vector<size_t> starts_ = {0};  // of each group, and then the end
};

// What the statement will warn of. Any thread may add to it.
class Report {
 public:
  explicit Report(Notes notes = {}) : notes_(std::move(notes)) {}

  void note(std::string_view text, uint64_t number, FunctionRef<std::string()> describe, uint64_t count = 1);
  void note_failure(const std::string& name, const std::string& reason, uint64_t number);
  Notes take_notes() { return std::move(notes_); }

 private:
  Mutex mutex_;
  Notes notes_;
};

void give_warnings(const Plan& plan, const Notes& notes);

// Calls the kernel on one thread, and hands on the rows of each wanted layer in their order.
class Task final : public Instance {
 public:
  using Sink = FunctionRef<void(LayerId, Batch)>;

  Task(const Plan& plan, const Wanted& wanted, Report& report, Sink sink);

  // The instances from `first` to before `end`.
  void run(const Wave& wave, size_t first, size_t end);
  void run_together(std::span<const std::vector<Series>> inputs);

  const Series& input(size_t place) const override { return series_.at(place); }
  std::span<const Series> all(size_t place) const override { return together_[place]; }
  uint64_t number() const override { return number_; }
  bool wants(LayerId layer) const override { return layer != no_layer && !wanted_.columns[layer].empty(); }
  Rows add_rows(LayerId layer, size_t count) override;
  Rows add_unset_rows(LayerId layer, size_t count) override;
  void for_each_stretch(size_t size, size_t grain, FunctionRef<void(size_t, size_t)> visit) override;
  bool next_adjacent() override;
  size_t join_adjacent(Joining joining) override;
  void warn(std::string_view text) override;

 private:
  std::string name() const;
  void load(size_t place, Member member);
  size_t adjacent(size_t most) const;
  void advance(size_t count);
  size_t joined() const { return series_.empty() ? 1 : series_.front().joined; }
  bool must_run_alone() const { return joined() > 1 && number_ < alone_until_; }
  void set_joined(size_t count);
  Rows add(LayerId layer, size_t count, LayerWriter::Start start);
  void run_kernel();
  bool is_full() const;
  void attempt(FunctionRef<void()> load_inputs);
  void close_rows(bool goes_on);
  void flush();

  const Plan& plan_;
  const Wanted& wanted_;
  Report& report_;
  Sink sink_;
  uint64_t number_ = 0;
  size_t instances_left_ = 1;
  uint64_t group_end_ = 0;      // the number of the first instance that cannot be adjacent to the current one
  uint64_t alone_until_ = 0;    // the number of the first instance that may be joined
  bool has_handed_on_ = false;  // some rows of this instance, which a failure cannot take back
  bool is_in_sink_ = false;     // whose errors are the reader's, and not the kernel's
  std::vector<Series> series_;
  std::vector<Scratch> scratch_;
  std::span<const std::vector<Series>> together_;
  std::vector<LayerWriter> writers_;
};

}  // namespace scidb::uaf
