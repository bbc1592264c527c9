// The supervisors as CAF actors. A handle never crosses a link, so each incarnation of a child has
// a proxy here, which its supervisor monitors, and which exits when and as the child does.
#include "supervision/supervisor_actor.hpp"

#include <map>

#include "net/service.hpp"
#include "supervision/router.hpp"
#include "supervision/supervisor.hpp"

namespace troupe::supervision {
namespace {

using namespace protocol;

using proxy_actor = caf::typed_actor<caf::reacts_to<std::string>>;
using supervisor_actor =
    caf::typed_actor<takes<to_supervisors>, caf::reacts_to<caf::strong_actor_ptr>, takes_time>;

constexpr auto child_exit = caf::atom("child");

/// Runs a timer only while a state machine is waiting, as most never are.
template <class Interface> class timed_service : public net::service<Interface> {
public:
  using net::service<Interface>::service;
  void on_exit() override { ticker_.reset(); }

protected:
  void tick_if(bool waiting) {
    if (!waiting) {
      ticker_.reset();
    } else if (!ticker_) {
      ticker_ = this->make_ticker();
      ticker_->set_period(std::chrono::milliseconds(5));
    }
  }

private:
  std::unique_ptr<net::timer> ticker_;
};

class proxy final : public net::service<proxy_actor> {
public:
  using service::service;

  /// Takes an encoded `child_exited`.
  behavior_type make_behavior() override {
    return {[this](std::string& exit) {
      quit(caf::error(1, child_exit, caf::make_message(std::move(exit))));
    }};
  }
};

class supervisor_shell final : public timed_service<supervisor_actor> {
public:
  supervisor_shell(caf::actor_config& settings, net::network& owner, supervisor_made made)
      : timed_service(settings, owner), state_(std::move(made)) {
    set_down_handler([this](const caf::down_msg& down) {
      if (down.reason.category() == child_exit)
        state_.on(codec::decode<child_exited>(down.reason.context().get_as<std::string>(0)),
                  steady_clock::now());
      flush();
    });
  }

  behavior_type make_behavior() override {
    return {[this](const batch<to_supervisors>& message) {
              read(message, [this](const auto& record) {
                if constexpr (requires { state_.on(record, instant()); })
                  state_.on(record, steady_clock::now());
              });
              flush();
            },
            [this](const caf::strong_actor_ptr& child) { monitor(child); },
            [this](tick) {
              state_.tick(steady_clock::now());
              flush();
            }};
  }

private:
  void flush() {
    net.send(link_id::self, state_.out);
    tick_if(state_.waiting());
  }

  supervisor state_;
};

class router_shell final : public timed_service<supervision_actor>, effects {
public:
  using timed_service::timed_service;

  behavior_type make_behavior() override {
    return {[this](const batch<to_supervisors>& message) {
              step([&] { read(message, [this](const auto& record) { state_.on(record); }); });
            },
            [](link_lost) {}, [this](tick) { step([&] { state_.tick(); }); }};
  }

  void on_exit() override {
    for (const auto& [id, each] : std::exchange(proxies_, {}))
      net::end_actor(each);
    for (const auto& [id, each] : std::exchange(supervisors_, {}))
      net::end_actor(each);
    timed_service::on_exit();
  }

private:
  template <class Event> void step(Event event) {
    state_.set_time(steady_clock::now());
    event();
    state_.flush([this](auto& news) { net.send(link_id::self, news); });
    tick_if(state_.waiting());
  }

  void start_supervisor(const supervisor_made& made) override {
    net::guard(net, supervisors_[made.who.child] = net::spawn_beside<supervisor_shell>(net, made),
               "a supervisor");
  }

  void end_supervisor(actor_id id) override { net::end_actor(supervisors_.extract(id).mapped()); }

  void tell(actor_id supervisor, outbox<to_supervisors>& news) override {
    news.drain([&](batch<to_supervisors> message) {
      send(supervisors_.at(supervisor), std::move(message));
    });
  }

  void start_proxy(actor_id supervisor, actor_id child) override {
    const auto made = proxies_[child] = net::spawn_beside<proxy>(net);
    send(supervisors_.at(supervisor), caf::actor_cast<caf::strong_actor_ptr>(made));
  }

  void end_proxy(const child_exited& exit) override {
    send(proxies_.extract(exit.who.child).mapped(), codec::encode(exit));
  }

  void log(level severity, const std::string& text) override {
    observe::write_log(severity, text);
    net.send_one<to_tracker>(link_id::self, log_line{severity, text});
  }

  router state_{*this};
  std::map<actor_id, supervisor_actor> supervisors_;
  std::map<actor_id, proxy_actor> proxies_;
};

} // namespace

void start_supervision(net::network& net) {
  net::start_service<router_shell, to_supervisors>(net, "the root supervisor");
}

} // namespace troupe::supervision
