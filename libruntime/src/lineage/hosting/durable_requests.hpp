#pragma once

#include "lineage/hosting/durable_host.hpp"

namespace troupe::lineage {

/// This job's use of durable actors: its calls to them, and its reads of their channels.
class durable_requests {
public:
  durable_requests(actor_layer& job, const durable_host& host) : job_(job), host_(host) {}

  /// Whether there is a head to keep detached actors. Warns once if there is none.
  bool can_detach();
  void open_entities(const requester<std::string>& by);
  void find(const requester<protocol::found_actor>& by, std::string name);
  void order_call(object_record& call);
  void release_calls(actor_id id, object_id caller);
  void read_channel(object_record& read);
  /// For the job's end. Runs `action` once its unfinished calls are stored, or have had their time.
  void hand_over(std::function<void()> action);

  void on(link_id from, protocol::registry_reached&& record);
  void on(link_id, protocol::registry_refused&& record);
  void on(link_id, protocol::directory&& record) { directory_ = std::move(record); }
  void on(link_id, protocol::shard_map&& record);
  void on(link_id, protocol::registry_echo&& record);
  void on(link_id, protocol::answered&& record);
  void on(link_id from, protocol::hand_over&& record);
  void on(link_id, protocol::disowned&& record) { job_.owners.on(record); }
  void on(link_id from, protocol::owner_trouble&& record) {
    job_.owners.on(from, std::move(record));
  }
  void link_lost(link_id link);
  void tick();
  /// Sends what is due, which may answer the client that ends the job.
  void advance();
  void flush();

private:
  struct ending {
    std::function<void()> action;
    instant since;
    std::uint64_t token = 0;
    /// The owners that have yet to store all that they were sent.
    std::set<link_id> awaited{};
  };

  void send(object_record& call);
  /// Throws `error`, whose text says why the call is refused.
  protocol::portable_arguments arguments_of(const task_record& call) const;
  void dispatch(const protocol::task_spec& spec, protocol::request made, std::string_view type);
  /// For a request that must first be stored.
  std::function<void()> sender_of(protocol::request made, std::string_view type);
  void end(task_id id, protocol::value_ptr outcome);
  void registry_changed();
  void ask_owners_to_store();
  void advance_ending();

  actor_layer& job_;
  const durable_host& host_;
  std::map<actor_id, held_calls> held_;
  std::optional<protocol::directory> directory_;
  std::map<std::uint64_t, std::function<void()>> echoes_;
  std::uint64_t last_token_ = 0;
  std::vector<requester<std::string>> openers_;
  std::optional<ending> ending_;
  bool warned_ = false;
};

} // namespace troupe::lineage
