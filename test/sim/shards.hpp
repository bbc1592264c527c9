/// The product's registry and owners of durable actors, in simulated nodes.
#pragma once

#include "durable/owner.hpp"
#include "durable/registry.hpp"
#include "sim/head.hpp"

namespace sim {

/// The table of durable actors.
struct database {
  test::fake_table table;
  /// As PostgreSQL, to which owners write directly. Otherwise it is on the head's disk.
  bool is_remote = false;
  /// While there is one, a round fails, and may have been stored all the same.
  int outages = 0;
  /// Only a head's lease depends on reaching it.
  host machine{"database"};
  /// The keys of the rows of receipts that an owner has found in a shard that it was granted.
  std::set<std::string, std::less<>> inherited_receipts{};

  protocol::round_done run(const protocol::storage_round& work);
};

class registry final : troupe::durable::registry_effects {
public:
  /// Make it as `here`.
  registry(station& here, database& stored, std::vector<std::string> configured);

  /// Upgrades one of the groups to the program that it has. False if there is none.
  bool upgrade(dice& choice);
  /// As `troupe down` does first.
  void save_all();
  void remove_entity_types();

private:
  template <class Event> void step(Event event);
  void run(link_id owner, const protocol::storage_round& work);

  void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) override {
    here_.send(link, news);
  }
  void tell(link_id link, protocol::outbox<protocol::to_owner>& news) override {
    here_.send(link, news);
  }
  void admit_only(const std::set<protocol::epoch>& writers) override { writers_ = writers; }
  void commit(const std::vector<protocol::change>& changes) override;
  std::string refusal(std::uint64_t) override { return refusal_on(here_.machine); }
  std::string keep_executable(const std::string&) override { return {}; }
  void keep_only(const std::set<std::string>&) override {}

  station& here_;
  database& stored_;
  std::set<protocol::epoch> writers_;
  troupe::waking_clock clock_;
  troupe::durable::registry state_;
  mailbox queue_{here_};
  ticker ticker_;
};

class owner final : troupe::durable::owner_effects {
public:
  /// Starts the process of a host.
  using launcher = std::function<station&(const troupe::durable::host_order&)>;

  /// Make it as `here`.
  owner(station& here, database& stored, launcher launch);

  protocol::owner_status status() const { return state_.status(); }
  /// They end with the node's process.
  void kill_hosts();

private:
  template <class Event> void step(Event event);

  void tell(link_id link, protocol::outbox<protocol::to_tracker>& news) override {
    here_.send(link, news);
  }
  void tell(link_id link, protocol::outbox<protocol::to_registry>& news) override {
    here_.send(link, news);
  }
  void run_in(const std::string&, protocol::storage_round work) override;
  void hang_up(link_id link) override;
  void start_host(const troupe::durable::host_order& order) override;
  void kill_host(std::uint64_t run) override;
  int pid_of(std::uint64_t) override { return 0; }

  station& here_;
  database& stored_;
  launcher launch_;
  troupe::waking_clock clock_;
  troupe::durable::owner state_;
  mailbox queue_{here_};
  ticker ticker_;
  std::map<std::uint64_t, station*> hosts_;
};

} // namespace sim
