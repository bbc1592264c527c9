#include "worker/thread_origin.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>

#include <pthread.h>
#include <unistd.h>

#include "core/shortage.hpp"
#include "worker/context.hpp"
#include "worker/interpose.hpp"

namespace troupe::worker {
namespace {

constinit thread_local thread_origin inherited{};
constinit std::atomic<std::uint64_t> runs_begun = 0;

struct thread_start {
  void* (*start)(void*);
  void* given;
  thread_origin origin;
};

void* start_with_origin(void* owned) {
  const auto plan = *static_cast<thread_start*>(owned);
  delete static_cast<thread_start*>(owned);
  inherited = plan.origin;
  return plan.start(plan.given);
}

thread_origin origin_of_thread() {
  const auto* running = current_context;
  return running == nullptr ? inherited
                            : origin_of(*running, running->call, running->attempt,
                                        runs_begun.load(std::memory_order_relaxed));
}

} // namespace

thread_origin origin_of(const context& running, task_id call, int attempt, std::uint64_t serial) {
  return running.gang != object_id{} ? thread_origin{call, running.gang, running.generation, serial}
                                     : thread_origin{call, call, attempt, serial};
}

std::uint64_t next_run_serial() {
  const auto next = runs_begun.load(std::memory_order_relaxed) + 1;
  runs_begun.store(next, std::memory_order_relaxed);
  return next;
}

std::vector<thread_origin> possible_employers(std::vector<thread_origin> under_way) {
  const auto own = origin_of_thread();
  const auto is_starter = [&](const thread_origin& each) {
    return each.call == own.call && each.run == own.run;
  };
  if (std::ranges::any_of(under_way, is_starter))
    std::erase_if(under_way, [&](const thread_origin& each) {
      return !is_starter(each) && each.serial <= own.serial;
    });
  return under_way;
}

int own_thread() {
  thread_local const int id = ::gettid();
  return id;
}

// As in watch.cpp. Every program has this file, as the running of any task asks `own_thread`.
extern "C" [[gnu::weak]] int troupe_pthread_create(pthread_t* made, const pthread_attr_t* options,
                                                   void* (*start)(void*),
                                                   void* given) asm("pthread_create");

int troupe_pthread_create(pthread_t* made, const pthread_attr_t* options, void* (*start)(void*),
                          void* given) {
  note_habit("may use threads");
  auto* const create = next_function<troupe_pthread_create>("pthread_create");
  const auto origin = origin_of_thread();
  const bool inherits = origin.call != task_id{};
  auto* const plan = inherits ? new (std::nothrow) thread_start{start, given, origin} : nullptr;
  const int problem = !inherits         ? create(made, options, start, given)
                      : plan != nullptr ? create(made, options, start_with_origin, plan)
                                        : EAGAIN;
  if (problem != 0) {
    delete plan;
    vital_threads::note_refusal(problem);
  }
  return problem;
}

} // namespace troupe::worker
