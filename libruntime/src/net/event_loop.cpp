#include "net/event_loop.hpp"

#include <array>
#include <iterator>
#include <optional>

#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/invariant.hpp"
#include "core/limits.hpp"
#include "core/shortage.hpp"
#include "core/thread_pool.hpp"

namespace troupe::net {
namespace {

constexpr const char* trouble = "cannot make an event loop";
/// How long posted work may keep the descriptors waiting, before it is next interrupted.
constexpr std::chrono::microseconds longest_run{200};

thread_local const event_loop* entered = nullptr;
thread_local bool is_borrowed = false;

bool control(const descriptor& set, int change, int member, std::uint32_t events, void* tag) {
  epoll_event wish{events, {tag}};
  return ::epoll_ctl(set.get(), change, member, &wish) == 0;
}

/// A user's thread may have a small stack, or be on a fiber's.
bool has_stack_to_spare() {
  constexpr std::uintptr_t enough = 512 * limits::kib;
  thread_local const auto range = [] {
    void* lowest = nullptr;
    std::size_t size = 0;
    if (pthread_attr_t attributes; ::pthread_getattr_np(::pthread_self(), &attributes) == 0) {
      ::pthread_attr_getstack(&attributes, &lowest, &size);
      ::pthread_attr_destroy(&attributes);
    }
    return std::pair(reinterpret_cast<std::uintptr_t>(lowest), size);
  }();
  const auto left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - range.first;
  return left >= enough && left < range.second;
}

/// A thread that is pinned, or has a low priority, would hold up the whole process's network
/// whenever it lost its core, and the threads that it started would be like it.
bool is_scheduled_like(int other_thread) {
  using namespace std::chrono_literals;
  thread_local instant checked_at;
  thread_local bool alike = false;
  const auto now = steady_clock::now();
  if (now - checked_at < 20ms)
    return alike;
  checked_at = now;
  cpu_set_t ours;
  cpu_set_t theirs;
  return alike = other_thread != 0 && ::sched_getaffinity(0, sizeof ours, &ours) == 0 &&
                 ::sched_getaffinity(other_thread, sizeof theirs, &theirs) == 0 &&
                 CPU_EQUAL(&ours, &theirs) &&
                 ::sched_getscheduler(0) == ::sched_getscheduler(other_thread) &&
                 ::getpriority(PRIO_PROCESS, 0) ==
                     ::getpriority(PRIO_PROCESS, static_cast<id_t>(other_thread));
}

} // namespace

/// A borrowed thread's turn, if it gets one.
class event_loop::visit {
public:
  explicit visit(event_loop& loop)
      : loop_(loop), eligible_(entered == nullptr && has_stack_to_spare() &&
                               is_scheduled_like(loop.own_thread_)) {}

  bool enter() {
    if (inside_ || !eligible_ || loop_.taken_.exchange(true, std::memory_order_acquire))
      return inside_;
    // A handler that exits, or a cancellation, would never give the turn back.
    quiet_.emplace();
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels_);
    loop_.let_own_thread_wake(false);
    entered = &loop_;
    return must_not_block = is_borrowed = inside_ = true;
  }

  ~visit() {
    if (!inside_)
      return;
    if (loop_.end_of_turn_)
      loop_.end_of_turn_();
    entered = nullptr;
    must_not_block = is_borrowed = false;
    if (!loop_.posted_.empty() || loop_.finished_)
      loop_.wake();
    // Waking is allowed before the turn is freed, or this could undo the next borrowed thread's
    // ban on it. The loop's own thread may thus wake too soon, which is harmless.
    loop_.let_own_thread_wake(true);
    loop_.taken_.store(false, std::memory_order_release);
    ::pthread_setcancelstate(cancels_, nullptr);
  }

private:
  event_loop& loop_;
  bool eligible_;
  bool inside_ = false;
  int cancels_ = 0;
  std::optional<signals_blocked> quiet_;
};

event_loop::event_loop(action end_of_turn)
    : inner_(checked(::epoll_create1(EPOLL_CLOEXEC), trouble)),
      outer_(checked(::epoll_create1(EPOLL_CLOEXEC), trouble)),
      wakeup_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), trouble)),
      end_of_turn_(std::move(end_of_turn)) {
  // `wakeup_` is never read, as each write is an edge. It is in `outer_` too, so that it wakes the
  // loop's own thread for `run_on_own_thread` while a borrowed thread has the turn.
  if (!control(inner_, EPOLL_CTL_ADD, wakeup_.get(), EPOLLIN | EPOLLET, nullptr) ||
      !control(outer_, EPOLL_CTL_ADD, wakeup_.get(), EPOLLIN | EPOLLET, nullptr) ||
      !control(outer_, EPOLL_CTL_ADD, inner_.get(), EPOLLIN, nullptr))
    throw_errno(trouble);
}

bool event_loop::is_inside() const { return entered == this; }

void event_loop::wake() const { ::eventfd_write(wakeup_.get(), 1); }

void event_loop::let_own_thread_wake(bool wakes) const {
  control(outer_, EPOLL_CTL_MOD, inner_.get(), wakes ? std::uint32_t{EPOLLIN} : 0, nullptr);
}

void event_loop::want(handler& target, std::uint32_t events) {
  const auto before = std::exchange(target.wanted, events);
  const int change = before == 0 ? EPOLL_CTL_ADD : events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  if (before == events || control(inner_, change, target.socket, events, &target))
    return;
  invariant(errno == ENOMEM || errno == ENOSPC, "only open descriptors are watched");
  fatal_shortage("cannot watch a descriptor; see the sysctl fs.epoll.max_user_watches", errno);
}

void event_loop::post(action work) {
  if (is_inside())
    return posted_.push_back(std::move(work));
  std::unique_lock lock(mutex_);
  arrivals_.push_back(std::move(work));
  const bool first = arrivals_.size() == 1;
  lock.unlock();
  if (first)
    wake();
}

void event_loop::take_arrivals() {
  const std::lock_guard lock(mutex_);
  std::move(arrivals_.begin(), arrivals_.end(), std::back_inserter(posted_));
  arrivals_.clear();
}

bool event_loop::poll_descriptors() noexcept {
  std::array<epoll_event, 64> events;
  polled_at_ = steady_clock::now();
  const int count = ::epoll_wait(inner_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    const auto happened = events[static_cast<std::size_t>(i)].events;
    auto* target = static_cast<handler*>(events[static_cast<std::size_t>(i)].data.ptr);
    if (target == nullptr) {
      take_arrivals();
      continue;
    }
    // A hang-up or an error shows in the next read or write.
    for (const std::uint32_t kind : {EPOLLIN, EPOLLOUT})
      if ((target->wanted & kind) != 0 && (happened & (kind | EPOLLHUP | EPOLLERR)) != 0)
        (kind == EPOLLIN ? target->readable : target->writable)();
  }
  return count > 0;
}

bool event_loop::run_posted() noexcept {
  if (posted_.empty())
    return false;
  const auto deadline = steady_clock::now() + longest_run;
  do {
    running_.swap(posted_);
    for (auto& each : running_)
      std::exchange(each, nullptr)();
    running_.clear();
  } while (!posted_.empty() && steady_clock::now() < deadline);
  return true;
}

void event_loop::post_and_serve(action work) {
  visit borrowed(*this);
  if (!borrowed.enter())
    return post(std::move(work));
  take_arrivals();
  post(std::move(work));
  run_posted();
  // One borrowed thread after another may keep the own thread out.
  if (steady_clock::now() - polled_at_ > 5 * longest_run)
    poll_descriptors();
}

void event_loop::serve_until(const std::function<bool()>& done) {
  for (visit borrowed(*this); !done();) {
    const bool heard = borrowed.enter() && poll_descriptors();
    if (!(is_inside() && run_posted()) && !heard)
      ::sched_yield();
  }
}

void event_loop::run_on_own_thread(action work) {
  if (!is_borrowed)
    return work();
  std::unique_lock lock(mutex_);
  own_thread_action_ = std::packaged_task<void()>(std::move(work));
  auto ended = own_thread_action_.get_future();
  lock.unlock();
  wake();
  ended.get();
}

void event_loop::run() {
  own_thread_ = ::gettid();
  must_not_block = true;
  for (bool finished = false; !finished;) {
    std::array<epoll_event, 2> events;
    ::epoll_wait(outer_.get(), events.data(), events.size(), -1);
    if (taken_.exchange(true, std::memory_order_acquire)) {
      std::unique_lock lock(mutex_);
      auto action = std::move(own_thread_action_);
      lock.unlock();
      // Otherwise a borrowed thread is just coming or going, and may need this core for that.
      action.valid() ? action() : static_cast<void>(::sched_yield());
      continue;
    }
    entered = this;
    do {
      poll_descriptors();
      run_posted();
    } while (!posted_.empty());
    finished = finished_;
    entered = nullptr;
    taken_.store(false, std::memory_order_release);
  }
}

void event_loop::finish() {
  post([this] { finished_ = true; });
}

void event_loop::drain() {
  const auto* outer = std::exchange(entered, this);
  take_arrivals();
  while (run_posted()) {
  }
  entered = outer;
}

} // namespace troupe::net
