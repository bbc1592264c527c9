#include "worker/worker_actor.hpp"

#include "net/service.hpp"

namespace troupe::worker {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

class worker_shell final : public net::service<worker_actor> {
public:
  worker_shell(caf::actor_config& settings, net::network& network, link_id node,
               std::shared_ptr<client> owner, std::optional<worker_role> role)
      : service(settings, network), node_(node), client_(std::move(owner)), role_(std::move(role)),
        ticker_(make_ticker()) {
    ticker_->set_period(500ms);
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_client>& message) {
              step([&](client_lock& held) {
                read(message,
                     [&](auto&& record) { on(held, std::forward<decltype(record)>(record)); });
                if (role_)
                  role_->tasks.end_batch(held);
              });
            },
            [this](link_lost lost) {
              if (role_ && lost.link == node_)
                role_->node_lost();
            },
            [this](tick) {
              if (role_) // In a driver, the scheduler does this.
                trim_pools();
              // The link stays open if a child that the node forked has it.
              if (role_ && !role_->node_lives())
                role_->node_lost();
              step([this](client_lock& held) {
                client_->flush_stragglers(held);
                if (!role_)
                  return;
                role_->tasks.look_for_lock_waits(held);
                role_->tasks.look_after_coroutines(held);
                if (role_->tasks.must_die(steady_clock::now()))
                  role_->end_cancelled();
              });
            }};
  }

  void on_exit() override {
    ticker_.reset();
    client_.reset();
  }

private:
  template <class Record> void on(client_lock& held, Record&& record) {
    if constexpr (requires { client_->on(held, std::forward<Record>(record)); })
      client_->on(held, std::forward<Record>(record));
    else if (role_)
      role_->tasks.on(held, std::forward<Record>(record));
  }

  template <class Event> void step(Event event) {
    client_lock held(client_->link);
    event(held);
    const bool watchful = role_ && (role_->tasks.any_cancelled() || role_->tasks.any_lock_waits());
    auto news = held.take_flush() ? client_->collect(held) : outbox<from_client>();
    held.unlock();
    net.send(node_, news);
    ticker_->set_period(watchful ? 50ms : 500ms);
  }

  link_id node_;
  std::shared_ptr<client> client_;
  std::optional<worker_role> role_;
  std::unique_ptr<net::timer> ticker_;
};

} // namespace

void start_worker_actor(net::network& net, link_id node, std::shared_ptr<client> owner,
                        std::optional<worker_role> role) {
  net::start_service<worker_shell, to_client>(net, "the worker actor", node, std::move(owner),
                                              std::move(role));
}

void flush_client(net::network& net, link_id node, client& owner) {
  client_lock held(owner.link);
  auto news = owner.collect(held);
  held.unlock();
  net.send(node, news);
}

} // namespace troupe::worker
