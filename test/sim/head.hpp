#pragma once

#include <map>

#include "head/head_service.hpp"
#include "sim/network.hpp"

namespace sim {

/// What outlasts the head's process.
using disk = std::map<std::string, std::string>;

/// Calls `done` with the problem, or with nothing. That is a step of its own, so that the head can
/// die with a commit made and nobody told.
void write_to(disk& stored, station& here, const std::vector<troupe::head::change>& changes,
              const std::function<void(const std::string&)>& done);

/// A full disk is not always seen before a write.
std::string refusal_on(const host& machine);

/// The product's head, in a simulated node.
class head final : troupe::head::effects {
public:
  /// Starts the process of a detached actor's driver.
  using launcher = std::function<station&(const protocol::driver_ready&)>;

  /// Make it as `here`.
  head(station& here, disk& stored, launcher launch);

  /// They end with the head's process.
  void kill_drivers();
  /// Upgrades one of the detached actors to the program that it has. False if there is none.
  bool upgrade(dice& choice);
  /// As `troupe down` does first.
  void save_all();

private:
  template <class Event> void step(Event event);

  void tell(link_id link, protocol::outbox<protocol::from_head>& news) override {
    here_.send(link, news);
  }
  void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) override {
    here_.send(link, news);
  }
  void commit(const std::vector<troupe::head::change>& changes) override;
  std::string refusal(std::uint64_t) override { return refusal_on(here_.machine); }
  void start_driver(const troupe::head::driver_order& order) override;
  void kill_driver(const troupe::head::driver_order& order) override;
  std::string keep_executable(const std::string&) override { return {}; }
  void keep_only(const std::set<std::string>&) override {}

  station& here_;
  disk& stored_;
  launcher launch_;
  troupe::waking_clock clock_;
  troupe::head::head_service state_;
  mailbox queue_{here_};
  ticker ticker_;
  std::map<std::uint64_t, station*> drivers_;
};

} // namespace sim
