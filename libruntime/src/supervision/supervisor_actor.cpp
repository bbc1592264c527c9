// The supervisors as CAF actors. A handle never crosses a link, so each incarnation of a child has
// a stand-in here, which its supervisor monitors, and which exits when and as the child does.
#include "supervision/supervisor_actor.hpp"

#include <map>

#include "net/service.hpp"
#include "supervision/supervisor.hpp"
#include "supervision/switchboard.hpp"

namespace troupe::supervision {
namespace {

using namespace protocol;

using stand_in_actor = caf::typed_actor<caf::reacts_to<std::string>>;
using branch_actor =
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

class stand_in final : public net::service<stand_in_actor> {
public:
  using service::service;

  /// Takes an encoded `child_exited`.
  behavior_type make_behavior() override {
    return {[this](std::string& exit) {
      quit(caf::error(1, child_exit, caf::make_message(std::move(exit))));
    }};
  }
};

class branch final : public timed_service<branch_actor> {
public:
  branch(caf::actor_config& settings, net::network& owner, supervisor_made made)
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

class trunk final : public timed_service<supervision_actor>, effects {
public:
  using timed_service::timed_service;

  behavior_type make_behavior() override {
    return {[this](const batch<to_supervisors>& message) {
              step([&] { read(message, [this](const auto& record) { state_.on(record); }); });
            },
            [](link_lost) {}, [this](tick) { step([&] { state_.tick(); }); }};
  }

  void on_exit() override {
    for (const auto& [id, each] : std::exchange(stand_ins_, {}))
      net::end_actor(each);
    for (const auto& [id, each] : std::exchange(branches_, {}))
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
    net::guard(net, branches_[made.who.child] = net::spawn_beside<branch>(net, made),
               "a supervisor");
  }

  void end_supervisor(actor_id id) override { net::end_actor(branches_.extract(id).mapped()); }

  void tell(actor_id supervisor, outbox<to_supervisors>& news) override {
    news.drain(
        [&](batch<to_supervisors> message) { send(branches_.at(supervisor), std::move(message)); });
  }

  void start_stand_in(actor_id supervisor, actor_id child) override {
    const auto made = stand_ins_[child] = net::spawn_beside<stand_in>(net);
    send(branches_.at(supervisor), caf::actor_cast<caf::strong_actor_ptr>(made));
  }

  void end_stand_in(const child_exited& exit) override {
    send(stand_ins_.extract(exit.who.child).mapped(), codec::encode(exit));
  }

  void log(level severity, const std::string& text) override {
    observe::write_log(severity, text);
    net.send_one<to_home>(link_id::self, log_line{severity, text});
  }

  switchboard state_{*this};
  std::map<actor_id, branch_actor> branches_;
  std::map<actor_id, stand_in_actor> stand_ins_;
};

} // namespace

void start_supervision(net::network& net) {
  net::start_service<trunk, to_supervisors>(net, "the root supervisor");
}

} // namespace troupe::supervision
