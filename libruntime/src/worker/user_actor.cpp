#include "worker/user_actor.hpp"

#include <limits>

#include <caf/typed_event_based_actor.hpp>

#include "net/service.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(troupe::worker::call_batch)

namespace troupe::worker {
namespace {

using user_actor = caf::typed_actor<caf::reacts_to<call_batch>>;

/// Where CAF puts an actor that has mail.
class pooled_unit final : public caf::execution_unit {
public:
  pooled_unit(caf::actor_system& system, thread_pool& threads)
      : execution_unit(&system), threads_(threads) {}

  void exec_later(caf::resumable* actor) override {
    threads_.run([this, actor] {
      while (actor->resume(this, std::numeric_limits<std::size_t>::max()) ==
             caf::resumable::resume_later) {
      }
      intrusive_ptr_release(actor);
    });
  }

private:
  thread_pool& threads_;
};

class user_shell final : public user_actor::base {
public:
  user_shell(caf::actor_config& settings, std::function<void(call_batch&)> run)
      : user_actor::base(settings), run_(std::move(run)) {
    net::fail_loudly(*this);
  }

  behavior_type make_behavior() override {
    return {[this](call_batch& calls) { run_(calls); }};
  }

  /// This actor has no timeouts, requests or streams to end. CAF's own cleanup would still tell its
  /// clock's thread, by a short queue that blocks every thread when many actors end at once.
  bool cleanup(caf::error&& reason, caf::execution_unit* host) override {
    if (!mailbox().closed())
      mailbox().close();
    // NOLINTNEXTLINE(bugprone-parent-virtual-call)
    return caf::monitorable_actor::cleanup(std::move(reason), host);
  }

private:
  std::function<void(call_batch&)> run_;
};

} // namespace

actor_spawner make_actor_spawner(net::network& net, thread_pool& threads) {
  const auto unit = std::make_shared<pooled_unit>(*net.actors().caf, threads);
  return [unit](std::function<void(call_batch&)> run) -> actor_mailbox {
    caf::actor_config settings{unit.get()};
    const user_actor made = unit->system().spawn_class<user_shell, caf::hidden + caf::lazy_init>(
        settings, std::move(run));
    return [unit, made](call_batch calls) {
      made->eq_impl(caf::make_message_id(), nullptr, unit.get(), std::move(calls));
    };
  };
}

} // namespace troupe::worker
