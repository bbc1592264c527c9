#include "core/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <pthread.h>

#include "core/retrier.hpp"

namespace troupe {

namespace {

thread_local std::uintptr_t stack_top = 0;

std::uintptr_t stack_position() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

} // namespace

signals_blocked::signals_blocked() {
  sigset_t most;
  sigfillset(&most);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS})
    sigdelset(&most, fatal);
  ::pthread_sigmask(SIG_BLOCK, &most, &before_);
}

signals_blocked::~signals_blocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

struct thread_pool::state : std::enable_shared_from_this<state> {
  static constexpr std::chrono::seconds idle_life{5};
  static constexpr std::size_t base_concurrency = 4;

  struct sleeper {
    std::condition_variable wake;
    std::atomic<bool> called = false;
  };

  settings chosen;
  std::mutex mutex;
  std::deque<std::function<void()>> jobs;
  /// The newest is woken first, so that the others can time out.
  std::vector<std::shared_ptr<sleeper>> sleepers;
  std::condition_variable all_gone;
  std::size_t threads = 0;
  /// Also counts the threads that have stopped serving, but are still destroying thread-locals.
  std::size_t alive = 0;
  /// A thread is on its way to the queue.
  bool thread_coming = false;
  bool stopping = false;
  /// How many threads are in a job, and how many may be before the next is throttled.
  std::size_t busy = 0;
  std::size_t concurrency = base_concurrency;
  std::size_t finished = 0;
  /// Null once the pool has stopped.
  std::shared_ptr<retrier> retries = retrier::shared();
  bool retry_due = false;
  /// Set at a refusal, until a job starts.
  std::optional<std::chrono::steady_clock::time_point> refused_since;

  /// Releases the lock, so that the thread woken does not run straight into it.
  void wake_or_start_thread(std::unique_lock<std::mutex>& lock) {
    const bool needed = !thread_coming && !jobs.empty();
    if (needed && !sleepers.empty()) {
      const auto next = std::move(sleepers.back());
      sleepers.pop_back();
      thread_coming = true;
      next->called = true;
      lock.unlock();
      next->wake.notify_one();
    } else if (needed && threads < chosen.most_threads) {
      thread_coming = true;
      ++threads;
      ++alive;
      lock.unlock();
      start_thread();
    } else {
      lock.unlock();
    }
  }

  void start_thread() {
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, chosen.stack_bytes);
    ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    const auto body = [](void* owner) -> void* {
      // The first of the thread's own objects, and so the last to be destroyed.
      thread_local const struct life {
        std::unique_ptr<std::shared_ptr<state>> pool;
        ~life() { (*pool)->thread_gone(); }
      } self{std::unique_ptr<std::shared_ptr<state>>(static_cast<std::shared_ptr<state>*>(owner))};
      (*self.pool)->serve();
      return nullptr;
    };
    auto* owner = new std::shared_ptr<state>(shared_from_this());
    pthread_t thread{};
    const signals_blocked quiet;
    const int problem = ::pthread_create(&thread, &attributes, body, owner);
    ::pthread_attr_destroy(&attributes);
    if (problem == 0)
      return;
    delete owner;
    note_refusal(problem);
    thread_gone();
  }

  void note_refusal(int problem) {
    const auto now = std::chrono::steady_clock::now();
    std::unique_lock lock(mutex);
    thread_coming = false;
    --threads;
    const auto waited = now - *(refused_since = refused_since.value_or(now));
    if (!std::exchange(retry_due, true))
      retries->later([self = shared_from_this()] {
        std::unique_lock again(self->mutex);
        self->retry_due = false;
        self->wake_or_start_thread(again);
      });
    lock.unlock();
    if (chosen.refused)
      chosen.refused(problem, waited);
  }

  /// Waits until the busy threads prove slow. If they are getting through jobs quickly, another
  /// would only fight them for the cores.
  void throttle(std::unique_lock<std::mutex>& lock) {
    constexpr std::size_t quick_jobs_each = 4;
    constexpr int longest_jam_ms = 100;
    for (int waited_ms = 0; !jobs.empty() && busy >= concurrency; ++waited_ms) {
      const auto before = finished;
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
      const bool slow = finished - before < busy * quick_jobs_each;
      const bool jammed = chosen.jammed && chosen.jammed();
      concurrency = slow && !jammed ? busy + busy / 4 + 1 : base_concurrency;
      if (jammed && waited_ms >= longest_jam_ms)
        return;
    }
  }

  void work(std::unique_lock<std::mutex>& lock) {
    ++busy;
    while (!jobs.empty()) {
      auto job = std::move(jobs.front());
      jobs.pop_front();
      refused_since.reset();
      wake_or_start_thread(lock);
      job();
      job = nullptr;
      lock.lock();
      ++finished;
    }
    if (--busy == 0)
      concurrency = base_concurrency;
  }

  void serve() {
    stack_top = stack_position();
    ::pthread_setname_np(::pthread_self(), "troupe");
    if (chosen.prepare)
      chosen.prepare();
    const auto self = std::make_shared<sleeper>();
    adaptive_spin spin;
    std::unique_lock lock(mutex);
    do {
      throttle(lock);
      thread_coming = false;
      work(lock);
      self->called = false;
      sleepers.push_back(self);
      lock.unlock();
      spin.until([&] { return self->called.load(); }, chosen.poll);
      lock.lock();
      const auto is_wanted = [&] { return self->called || stopping; };
      // A lone thread stays, so that its jobs never depend on the system granting another.
      if (chosen.most_threads == 1)
        self->wake.wait(lock, is_wanted);
      else
        self->wake.wait_for(lock, idle_life, is_wanted);
    } while (self->called);
    std::erase(sleepers, self);
    --threads;
  }

  void thread_gone() {
    const std::lock_guard lock(mutex);
    if (--alive == 0)
      all_gone.notify_all();
  }
};

thread_pool::thread_pool() : thread_pool(settings{}) {}

thread_pool::thread_pool(settings chosen) : state_(std::make_shared<state>()) {
  state_->chosen = std::move(chosen);
}

void thread_pool::run(std::function<void()> job) {
  std::unique_lock lock(state_->mutex);
  if (state_->stopping)
    return;
  state_->jobs.push_back(std::move(job));
  state_->wake_or_start_thread(lock);
}

std::size_t thread_pool::stack_used() { return stack_top - stack_position(); }

void thread_pool::stop() {
  std::deque<std::function<void()>> dropped;
  std::shared_ptr<retrier> retries;
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  dropped.swap(state_->jobs);
  for (const auto& each : state_->sleepers)
    each->wake.notify_one();
  state_->all_gone.wait(lock, [&] { return state_->alive == 0; });
  retries.swap(state_->retries);
}

} // namespace troupe
