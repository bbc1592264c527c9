/// What stands between <troupe/coordination.hpp> and a client's session.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include <troupe/coordination.hpp>

#include "node/service_link.hpp"
#include "worker/once.hpp"

namespace troupe::coordination::detail {

class connection : public node::service_link<protocol::co::to_service> {
public:
  using service_link::service_link;
};

/// Holds a member's failure, and the thread that passes each failure to the member's handler.
class presence {
public:
  explicit presence(member_id id) : id(std::move(id)) {}
  ~presence();

  const member_id id;

  /// The listener may outlive this object.
  coordinator::listener listener() const;
  std::optional<status> failure() const;
  void set_handler(std::function<void(const status&)> handler);

private:
  struct shared_state {
    std::mutex mutex;
    std::condition_variable changed;
    std::optional<status> failure;
    std::shared_ptr<const std::function<void(const status&)>> handler;
    std::deque<status> pending;
    bool ended = false;
  };

  static void notify_handler(const std::shared_ptr<shared_state>& state);

  std::shared_ptr<shared_state> state_ = std::make_shared<shared_state>();
  std::thread notifier_;
};

template <class Result> std::future<Result> refused(status why) {
  std::promise<Result> result;
  result.set_exception(std::make_exception_ptr(call_failed(std::move(why))));
  return result.get_future();
}

/// Makes a call, whose result is `convert(reply)` unless it fails.
template <class What, class Convert>
auto call(const origin& from, What what, const call_options& how, const Convert& convert) {
  using result = decltype(convert(protocol::co::reply{}));
  struct pending_call {
    std::promise<result> promise;
    std::optional<std::stop_callback<std::function<void()>>> on_stop;
  };
  static const status stopped{code::cancelled, "the call was cancelled"};
  if (!from.link)
    throw error("this coordination object has been moved from");
  if (how.stop.stop_requested())
    return refused<result>(stopped);
  worker::leave_job();
  const auto own = std::make_shared<pending_call>();
  auto future = own->promise.get_future();
  const auto complete = [own, convert](const protocol::co::reply& answer) {
    own->on_stop.reset();
    // Moved out, so that the last use of a failure is the caller's.
    auto promise = std::move(own->promise);
    try {
      if (!answer.outcome.ok())
        throw call_failed(answer.outcome);
      if constexpr (std::is_void_v<result>) {
        convert(answer);
        promise.set_value();
      } else {
        promise.set_value(convert(answer));
      }
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
  };
  // A negative timeout has expired already. It must not become zero, which sets no limit.
  const auto timeout = how.timeout.count() < 0 ? std::chrono::nanoseconds(1) : bounded(how.timeout);
  coordinator::session_call<protocol::co::to_service> asked(
      {.group = from.group, .incarnation = from.incarnation}, std::move(what), timeout, complete);
  // The callback does not own the connection, which must never be destroyed on its own thread.
  const auto cancel = [link = from.link.get(), number = asked.number] {
    link->post(coordinator::abandon_call{number, stopped});
  };
  if (how.stop.stop_possible())
    own->on_stop.emplace(how.stop, cancel);
  from.link->post(std::move(asked));
  // A stop before the call was posted has found nothing to abandon, so it is repeated.
  if (how.stop.stop_requested())
    cancel();
  return future;
}

template <class What>
std::future<void> call(const origin& from, What what, const call_options& how) {
  return call(from, std::move(what), how, [](const protocol::co::reply&) {});
}

} // namespace troupe::coordination::detail
