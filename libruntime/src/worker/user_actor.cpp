#include "worker/user_actor.hpp"

#include <caf/typed_event_based_actor.hpp>

#include "net/service.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::worker::call_batch)

namespace troupe::worker {
namespace {

using user_actor = caf::typed_actor<caf::reacts_to<call_batch>>;

class user_shell final : public net::pooled_actor<user_actor> {
public:
  user_shell(caf::actor_config& settings, std::function<void(call_batch&)> run)
      : pooled_actor(settings), run_(std::move(run)) {
    net::fail_loudly(*this);
  }

  behavior_type make_behavior() override {
    return {[this](call_batch& calls) { run_(calls); }};
  }

private:
  std::function<void(call_batch&)> run_;
};

} // namespace

actor_spawner make_actor_spawner(net::network& net, thread_pool& threads) {
  const auto unit = std::make_shared<net::pooled_unit>(*net.actors().caf, threads);
  return [unit](std::function<void(call_batch&)> run) -> actor_mailbox {
    const user_actor made = unit->spawn<user_shell>(std::move(run));
    return [unit, made](call_batch calls) { unit->send(made, std::move(calls)); };
  };
}

} // namespace troupe::worker
