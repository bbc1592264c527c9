#pragma once

#include "lineage/tracker.hpp"
#include "sim/network.hpp"
#include "supervision/router.hpp"
#include "supervision/supervisor.hpp"

namespace sim {

/// The product's lineage tracker and supervisors, in a simulated driver.
class tracker final : troupe::lineage::effects, troupe::supervision::effects {
public:
  /// `warned` hears what the driver would log.
  tracker(station& here, troupe::lineage::tracker_settings chosen,
          std::function<void(const std::string&)> warned);

  /// Hears of every record after each event and as it is freed, with its error if it has one.
  std::function<void(troupe::object_id, bool is_put, const std::string&)> on_record;

  /// The links on which the job has opened.
  std::set<link_id> opened;
  action on_opened = [] {};

  /// Describes what it still keeps, or gives nothing.
  std::string leftovers() const;
  /// The objects that it takes to be in some store.
  std::vector<troupe::object_id> stored() const;

private:
  struct supervisor_shell {
    supervisor_shell(station& here, const protocol::supervisor_made& made);
    template <class Event> void step(const Event& event);

    station& here;
    troupe::supervision::supervisor state;
    mailbox queue{here};
    ticker clock;
    bool ended = false;
  };

  troupe::lineage::tracker_settings observed(troupe::lineage::tracker_settings chosen);
  /// `troupe explain` may come at any moment.
  void check_statuses();
  void show(const troupe::lineage::object_record& each) const;
  template <class Event> void track(Event event);
  template <class Event> void supervise(Event event);

  void print(link_id node, protocol::output&& text) override;
  void node_opened(link_id link) override {
    opened.insert(link);
    on_opened();
  }
  void warn(const std::string& text) override;
  void tell_supervisors(protocol::outbox<protocol::to_supervisors>& news) override {
    here_.send(link_id::self, news);
  }
  void tell_head(link_id head, protocol::outbox<protocol::to_head>& news) override {
    here_.send(head, news);
  }
  void tell_registry(link_id head, protocol::outbox<protocol::to_registry>& news) override {
    here_.send(head, news);
  }
  void tell_owner(link_id node, protocol::outbox<protocol::to_owner>& news) override {
    here_.send(node, news);
  }
  void open_own_state() override {
    world::violation("no program has entities here without a cluster");
  }
  void job_stopped(const std::string& why) override {
    world::violation("nobody stops jobs here, yet " + why);
  }

  void start_supervisor(const protocol::supervisor_made& made) override;
  void end_supervisor(troupe::actor_id id) override;
  void tell(troupe::actor_id supervisor, protocol::outbox<protocol::to_supervisors>& news) override;
  void start_proxy(troupe::actor_id, troupe::actor_id) override {}
  void end_proxy(const protocol::child_exited& exit) override;
  void log(troupe::level, const std::string& text) override { warn(text); }

  station& here_;
  std::function<void(const std::string&)> warned_;
  troupe::waking_clock clock_;
  troupe::lineage::tracker tracker_;
  troupe::supervision::router router_{*this};
  mailbox tracker_queue_{here_};
  mailbox router_queue_{here_};
  ticker router_clock_;
  ticker alarm_;
  std::map<troupe::actor_id, supervisor_shell*> supervisors_;
  int ticks_ = 0;
};

} // namespace sim
