/// The head's services that stand behind a session layer: coordination, and the data dispatcher.
#pragma once

#include "coordination/session.hpp"
#include "coordination/session_layer.hpp"
#include "sim/cluster.hpp"

namespace sim {

/// The product's own service, on a simulated head.
template <class Channel, class Service> class service_carrier final : troupe::coordinator::effects {
public:
  /// Make it as `here`.
  service_carrier(station& here, disk& stored, Service& state)
      : here_(here), stored_(stored), state_(state), alarm_(here, [this] { step([] {}); }) {
    for (const auto& [key, value] : stored)
      state_.load(key, value);
    step([this] { state_.start(clock_.now(), *this); });
    here.serve<Channel>(queue_, [this](const protocol::batch<Channel>& message) {
      step([&] { state_.receive(message.link, message.records); });
    });
    here.on_link_lost(queue_, [this](link_id link) { step([&] { state_.link_lost(link); }); });
  }

private:
  template <class Event> void step(Event event) {
    const auto now = clock_.now();
    state_.set_time(now);
    event();
    state_.flush();
    alarm_.set(now, state_.next_deadline());
  }

  void tell(link_id link, protocol::outbox<protocol::co::from_service>& news) override {
    here_.send(link, news);
  }
  void commit(const std::vector<troupe::storage::change>& changes) override {
    write_on(
        here_, [this, &changes] { test::commit_to(stored_, changes); },
        [this](const std::string& problem) { step([&] { state_.committed(problem); }); });
  }
  std::string refusal(std::uint64_t) override { return refusal_on(here_.machine); }
  std::uint64_t new_incarnation() override { return troupe::random_id().high | 1U; }

  station& here_;
  disk& stored_;
  troupe::waking_clock clock_;
  Service& state_;
  mailbox queue_{here_};
  alarm_clock alarm_;
};

/// A process with a client of one.
template <class Channel> class service_client final : public station {
public:
  using session = troupe::coordinator::basic_session<Channel>;
  using from_service = protocol::co::from_service;

  service_client(std::string name, host& machine, cluster& around)
      : station(std::move(name), machine), around_(around) {
    serve<from_service>(queue_, [this](const protocol::batch<from_service>& message) {
      step([&](session& own) { own.receive(message.link, message.records); });
    });
    on_link_lost(queue_, [this](link_id lost) {
      link_ = link_ == lost ? std::nullopt : link_;
      step([&](session& own) { own.link_lost(lost); });
    });
    after(0s, [this] { dial(); });
    every(250ms, [this] { dial(); });
  }

  void post(const std::function<void(session&)>& deed) {
    after(world::luck().spread(10us, 20ms), [this, deed] { step(deed); });
  }

  /// Soon, and in order.
  void post_now(std::function<void(session&)> deed) {
    queue_.post([this, deed = std::move(deed)] { step(deed); });
  }

  /// Ends the link a moment later, so that replies are lost with it.
  void drop_link() {
    after(world::luck().spread(10us, 10ms), [this] { link_ ? close(*link_) : void(); });
  }

private:
  void step(const std::function<void(session&)>& deed) {
    const auto now = clock_.now();
    state_.set_time(now);
    deed(state_);
    state_.flush();
    alarm_.set(now, state_.next_deadline());
  }

  void dial() {
    auto* const head = link_ ? nullptr : around_.find_head(*this);
    if (head == nullptr)
      return;
    const auto made = station::dial(*head, id_, failure_detector(troupe::limits::node_silence),
                                    failure_detector(troupe::limits::driver_silence));
    link_ = made;
    step([&](session& own) { own.carry_out(troupe::coordinator::linked{made}); });
  }

  cluster& around_;
  mailbox queue_{*this};
  troupe::waking_clock clock_;
  troupe::object_id id_ = troupe::random_id();
  session state_{id_, clock_.now(), [this](link_id link, auto& news) { send(link, news); }};
  alarm_clock alarm_{*this, [this] { step([](session&) {}); }};
  std::optional<link_id> link_;
};

} // namespace sim
