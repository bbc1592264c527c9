/// The actors around a service that keeps a `session_layer`, and around its clients' sessions.
/// Includes CAF, so only `*_actor.cpp` files may include it.
#pragma once

#include "coordination/coordination_actor.hpp"
#include "coordination/session_layer.hpp"
#include "net/service.hpp"
#include "storage/commit_writer.hpp"

namespace troupe::coordinator {

/// Carries events to a state machine that has deadlines, and wakes it for each to the millisecond.
template <class Interface, class... Messages>
class punctual_shell : public net::service<Interface, Messages...> {
public:
  punctual_shell(caf::actor_config& settings, net::network& owner)
      : net::service<Interface, Messages...>(settings, owner), ticker_(this->make_ticker()) {}

protected:
  template <class Machine, class Event> void step(Machine& state, Event event) {
    const auto now = clock.now();
    state.set_time(now);
    event();
    state.flush();
    // A waking clock must be read every second.
    const auto wake = state.next_deadline() == instant::max()
                          ? instant::max()
                          : std::min(state.next_deadline(), now + std::chrono::milliseconds(500));
    if (wake >= armed_for_ && armed_for_ > now)
      return;
    armed_for_ = wake;
    ticker_->set_period({});
    if (wake != instant::max())
      ticker_->set_period(std::max(std::chrono::ceil<std::chrono::milliseconds>(wake - now),
                                   std::chrono::milliseconds(1)));
  }

  /// A batch that cannot be read costs only its link.
  template <class Machine, class Channel>
  void take(Machine& state, const protocol::batch<Channel>& message) {
    try {
      state.receive(message.link, message.records);
    } catch (const codec::malformed&) {
      this->refuse_malformed(message.link);
    }
  }

  void note_tick() { armed_for_ = {}; }
  void stop_ticking() { ticker_.reset(); }

  waking_clock clock;

private:
  std::unique_ptr<net::timer> ticker_;
  instant armed_for_ = instant::max();
};

/// Carries `Channel` to a service that has a `session_layer`, and its commits to the disk.
template <class Interface, class Channel, class Service>
class service_shell final : public punctual_shell<Interface, storage::commit_ended<Channel>,
                                                  net::local_call<get_overview<Service>>>,
                            effects {
public:
  service_shell(caf::actor_config& settings, net::network& owner, Service& state,
                storage::table& disk)
      : service_shell::punctual_shell(settings, owner), state_(state), disk_(disk),
        sweeper_(std::make_unique<net::timer>(owner, [this] { run([this] { state_.sweep(); }); })) {
    run([this] { state_.start(this->clock.now(), *this); });
  }

  typename service_shell::behavior_type make_behavior() override {
    return {[this](const protocol::batch<Channel>& message) {
              run([&] { this->take(state_, message); });
            },
            [this](protocol::link_lost lost) { run([&] { state_.link_lost(lost.link); }); },
            [this](protocol::tick) {
              this->note_tick();
              run([] {});
            },
            [this](net::local<storage::commit_ended<Channel>>& ended) {
              run([&] { state_.committed(ended.content.problem); });
            },
            [this](net::local<net::local_call<get_overview<Service>>>& call) {
              call.content.reply->set_value(state_.overview());
            }};
  }

  void on_exit() override {
    writer_.stop();
    sweeper_.reset();
    this->stop_ticking();
  }

private:
  template <class Event> void run(Event event) {
    this->step(state_, event);
    sweeper_->set_period(state_.needs_sweeps() ? sweep_period : std::chrono::minutes());
  }

  void tell(link_id link, outbox<from_service>& news) override { this->net.send(link, news); }
  std::uint64_t new_incarnation() override { return random_id().high | 1U; }

  std::string refusal(std::uint64_t bytes) override { return disk_.refusal(bytes); }
  void commit(const std::vector<storage::change>& changes) override {
    writer_.write(this->net, disk_, changes);
  }

  Service& state_;
  storage::table& disk_;
  std::unique_ptr<net::timer> sweeper_;
  storage::commit_writer<Channel> writer_;
};

template <class Channel>
class session_shell final
    : public punctual_shell<protocol::service_client_actor, session_command<Channel>> {
public:
  session_shell(caf::actor_config& settings, net::network& owner, object_id id,
                session_events events)
      : session_shell::punctual_shell(settings, owner), events_(std::move(events)),
        state_(id, this->clock.now(),
               [&owner](link_id link, auto& out) { owner.send(link, out); }) {}

  typename session_shell::behavior_type make_behavior() override {
    return {[this](const protocol::batch<from_service>& message) {
              this->step(state_, [&] { this->take(state_, message); });
              events_.heard();
            },
            [this](protocol::link_lost lost) {
              this->step(state_, [&] { state_.link_lost(lost.link); });
              events_.link_lost(lost.link);
            },
            [this](protocol::tick) {
              this->note_tick();
              this->step(state_, [] {});
            },
            [this](net::local<session_command<Channel>>& command) {
              this->step(state_, [&] { state_.carry_out(std::move(command.content)); });
            }};
  }

  void on_exit() override {
    state_.carry_out(abandon_calls{{code::cancelled, "the call's client was destroyed"}});
    this->stop_ticking();
  }

private:
  session_events events_;
  basic_session<Channel> state_;
};

template <class Channel>
void start_session(net::network& net, object_id id, session_events events) {
  net::start_service<session_shell<Channel>, from_service>(net, "a client of the head", id,
                                                           std::move(events));
}

} // namespace troupe::coordinator
