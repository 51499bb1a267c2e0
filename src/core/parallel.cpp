#include "core/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/host.h"

namespace gpugp {
namespace {

thread_local ThreadScope::State* innermost_scope = nullptr;

// A sleeping thread takes about this long to wake, so a shorter wait is spent awake.
constexpr std::chrono::microseconds kLongestSpin{200};

}  // namespace

// Threads that help the caller with one job after another.
class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    is_dismissed_ = true;
    announce(nullptr);
    for (std::thread& helper : helpers_) helper.join();
  }

  void run(Index count, const std::function<void(Index)>& task) {
    Job job{task, count};
    announce(&job);
    try {
      while (static_cast<Index>(helpers_.size()) + 1 < std::min(count, threads_)) {
        helpers_.emplace_back([this] { help(); });
      }
      for (Index own = job.next++; own < count; own = job.next++) {
        task(own);
        host::poll_interrupt();
      }
    } catch (...) {
      job.next = count;
      finish();
      throw;
    }
    finish();
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  struct Job {
    const std::function<void(Index)>& task;
    Index count;
    std::atomic<Index> next{0};
    std::exception_ptr failure = nullptr;
  };

  void announce(Job* job) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      job_ = job;
      ++announcements_;
    }
    announced_.notify_all();
  }

  template <class Condition>
  std::unique_lock<std::mutex> await(std::condition_variable& signal, Condition holds) {
    const auto end = std::chrono::steady_clock::now() + kLongestSpin;
    while (!holds() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    std::unique_lock<std::mutex> lock(mutex_);
    signal.wait(lock, holds);
    return lock;
  }

  // A helper that comes later finds no job.
  void finish() {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      job_ = nullptr;
    }
    await(left_, [&] { return at_work_ == 0; });
  }

  void help() {
    for (Index seen = 0;;) {
      std::unique_lock<std::mutex> lock = await(announced_, [&] { return announcements_ != seen; });
      if (is_dismissed_) return;
      seen = announcements_;
      Job* job = job_;
      if (job == nullptr) continue;
      ++at_work_;
      lock.unlock();
      std::exception_ptr failure;
      try {
        for (Index own = job->next++; own < job->count; own = job->next++) job->task(own);
      } catch (...) {
        job->next = job->count;
        failure = std::current_exception();
      }
      lock.lock();
      if (failure) job->failure = std::move(failure);
      if (--at_work_ == 0) left_.notify_one();
    }
  }

  const Index threads_ = thread_count();
  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable announced_, left_;
  Job* job_ = nullptr;
  std::atomic<Index> announcements_{0}, at_work_{0};
  std::atomic<bool> is_dismissed_{false};
};

struct ThreadScope::State {
  State* outer = nullptr;
  int threads = 0;  // asking R takes as long as a small product
  std::unique_ptr<Crew> crew;
};

ThreadScope::ThreadScope() : state_(std::make_unique<State>()) {
  state_->outer = std::exchange(innermost_scope, state_.get());
}

ThreadScope::~ThreadScope() { innermost_scope = state_->outer; }

int thread_count() {
  if (innermost_scope == nullptr) return host::threads();
  if (innermost_scope->threads == 0) innermost_scope->threads = host::threads();
  return innermost_scope->threads;
}

void parallel_for(Index count, const std::function<void(Index)>& task) {
  if (count <= 1) {
    if (count < 1) return;
    task(0);
    return host::poll_interrupt();
  }
  // The crew is borrowed, so that a task which comes here again gets another.
  ThreadScope::State* scope = innermost_scope;
  std::unique_ptr<Crew> crew = scope != nullptr ? std::move(scope->crew) : nullptr;
  if (!crew) crew = std::make_unique<Crew>();
  crew->run(count, task);
  if (scope != nullptr) scope->crew = std::move(crew);
}

void parallel_runs(Index count, Index each, const std::function<void(Index, Index)>& task) {
  parallel_for(ceil_divide(count, each),
               [&](Index run) { task(run * each, std::min(count, (run + 1) * each)); });
}

}  // namespace gpugp
