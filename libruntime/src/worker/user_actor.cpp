#include "worker/user_actor.hpp"

#include <caf/typed_event_based_actor.hpp>

#include "net/service.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::worker::take_turn)

namespace troupe::worker {
namespace {

using user_actor = caf::typed_actor<caf::reacts_to<take_turn>>;

class user_shell final : public net::pooled_actor<user_actor> {
public:
  user_shell(caf::actor_config& settings, std::function<void()> run)
      : pooled_actor(settings), run_(std::move(run)) {
    net::fail_loudly(*this);
  }

  behavior_type make_behavior() override {
    return {[this](take_turn) { run_(); }};
  }

private:
  std::function<void()> run_;
};

} // namespace

actor_spawner make_actor_spawner(net::network& net, thread_pool& threads) {
  const auto unit = std::make_shared<net::pooled_unit>(*net.actors().caf, threads);
  return [unit](std::function<void()> run) -> actor_mailbox {
    const user_actor made = unit->spawn<user_shell>(std::move(run));
    return [unit, made](take_turn wish) { unit->send(made, wish, wish.on_this_thread); };
  };
}

} // namespace troupe::worker
