#pragma once

#include "coordination/service.hpp"
#include "sim/head.hpp"

namespace sim {

/// The product's coordination service, on a simulated head.
class coordinator final : troupe::coordinator::effects {
public:
  /// Make it as `here`.
  coordinator(station& here, disk& stored);

private:
  template <class Event> void step(Event event);

  void tell(link_id link, protocol::outbox<protocol::co::from_service>& news) override {
    here_.send(link, news);
  }
  void close_link(link_id link) override { here_.close(link); }
  void commit(const std::vector<troupe::head::change>& changes) override;
  std::uint64_t new_incarnation() override { return troupe::random_id().high | 1U; }

  station& here_;
  disk& stored_;
  troupe::waking_clock clock_;
  troupe::coordinator::service state_;
  mailbox queue_{here_};
  alarm_clock alarm_;
};

} // namespace sim
