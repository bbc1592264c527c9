#include "data/site.hpp"

namespace troupe::data {

protocol::co::reply site::await(coordinator::session_call<ds::to_dispatcher> asked,
                                const std::atomic<bool>* stop) {
  struct flight {
    std::mutex mutex;
    condition landed;
    std::optional<protocol::co::reply> reply;
  };
  const auto call = std::make_shared<flight>();
  const auto number = asked.number;
  asked.done = [call](const protocol::co::reply& answer) {
    const std::lock_guard lock(call->mutex);
    call->reply = answer;
    call->landed.notify_all();
  };
  post(std::move(asked));
  std::unique_lock lock(call->mutex);
  const auto has_landed = [&] { return call->reply.has_value(); };
  while (stop != nullptr &&
         !call->landed.wait_for(lock, std::chrono::milliseconds(100), has_landed)) {
    if (*stop) {
      lock.unlock();
      const status why{code::cancelled, "the call was cancelled"};
      post(coordinator::abandon_call{number, why});
      return {0, why};
    }
  }
  call->landed.wait(lock, has_landed);
  return std::move(call->reply).value();
}

} // namespace troupe::data
