// Memory, size limits and cancellation, where a query would reach them only slowly or by chance.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "array/error.h"
#include "array/memory.h"
#include "engine/label_index.h"
#include "engine/patience.h"
#include "engine/runtime.h"
#include "storage/rows.h"

namespace scidb {
namespace {

TEST(Memory, AThreadThatOnlyFreesSettlesWhenItEnds) {
  const size_t before = memory_in_use();
  Buffer block = Buffer::allocate(100'000);
  std::thread([&] { block = {}; }).join();
  EXPECT_EQ(memory_in_use(), before);
}

TEST(Limits, AChunkPast480MegabytesIsRefused) {
  constexpr size_t size = (size_t{480} << 20) + 1;
  EncodedChunk chunk{};
  chunk.bytes = {Buffer::allocate(size), size};
  const auto store = [&] { make_fragment({RowKind::Cells, "", 1, 0, 1, false}, chunk); };
  EXPECT_THAT(store, testing::ThrowsMessage<Error>(testing::HasSubstr("past the limit of 480 MB")));
}

struct CancellingHost : Host {
  CancellingHost() { set_host(this); }
  ~CancellingHost() override { set_host(nullptr); }
  void check_interrupts() override { throw error(SqlState{"57014"}, "cancelled"); }
};

struct ThreadedHost : Host {
  explicit ThreadedHost(int count) : threads(count) { set_host(this); }
  ~ThreadedHost() override { set_host(nullptr); }
  int thread_count() override { return threads; }

  int threads;
};

TEST(Threads, AreAsManyAsEachLoopAsksFor) {
  for (const int threads : {2, 7, 3, 1, 9, 2}) {
    const ThreadedHost threaded(threads);
    for (int turn = 0; turn < 20; ++turn) {
      std::atomic<int> started = 0, running = 0, surplus = 0;
      std::vector<int> runs(50);
      parallel_for(runs.size(), [&](size_t task) {
        surplus += ++running > threads;
        ++started;
        wait_until([&] { return started >= threads; });
        ++runs[task];
        --running;
      });
      ASSERT_EQ(surplus, 0);
      ASSERT_EQ(runs, std::vector<int>(50, 1));
      // So that some loops find the workers asleep.
      if (turn % 7 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

TEST(Threads, AreNotCalledWhilePatienceLasts) {
  const ThreadedHost two(2);
  const std::thread::id own = std::this_thread::get_id();
  std::atomic<int> elsewhere = 0;
  {
    const Patience patience(std::chrono::hours(1));
    parallel_for(20, [&](size_t) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      elsewhere += std::this_thread::get_id() != own;
    });
  }
  EXPECT_EQ(elsewhere, 0);
  // These two end only if they run at once.
  std::atomic<int> started = 0;
  parallel_for(2, [&](size_t) {
    ++started;
    wait_until([&] { return started == 2; });
    elsewhere += std::this_thread::get_id() != own;
  });
  EXPECT_EQ(elsewhere, 1);
}

TEST(Labels, SortingAndSearchingCanBeCancelled) {
  constexpr int64_t count = 100'003;
  Dimension axis{"x", {0, count - 1}};
  axis.labels = Column::allocate(TypeId::Int64, count);
  for (int64_t row = 0; row < count; ++row) axis.labels.data<int64_t>()[row] = row * 7919 % count;
  const LabelIndex index(axis);
  const CancellingHost cancelling;
  EXPECT_THROW(LabelIndex{axis}, Error);
  EXPECT_THROW(index.find(axis.labels), Error);
}

}  // namespace
}  // namespace scidb
