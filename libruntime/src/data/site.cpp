#include "data/site.hpp"

namespace troupe::data {

protocol::co::reply site::await(coordinator::session_call<ds::to_dispatcher> asked,
                                const std::atomic<bool>* stop) {
  struct pending_call {
    std::mutex mutex;
    condition answered;
    std::optional<protocol::co::reply> reply;
  };
  const auto call = std::make_shared<pending_call>();
  const auto number = asked.number;
  asked.done = [call](const protocol::co::reply& answer) {
    const std::lock_guard lock(call->mutex);
    call->reply = answer;
    call->answered.notify_all();
  };
  post(std::move(asked));
  std::unique_lock lock(call->mutex);
  const auto is_answered = [&] { return call->reply.has_value(); };
  while (stop != nullptr &&
         !call->answered.wait_for(lock, std::chrono::milliseconds(100), is_answered)) {
    if (*stop) {
      lock.unlock();
      const status why{code::cancelled, "the call was cancelled"};
      post(coordinator::abandon_call{number, why});
      return {0, why};
    }
  }
  call->answered.wait(lock, is_answered);
  return std::move(call->reply).value();
}

} // namespace troupe::data
