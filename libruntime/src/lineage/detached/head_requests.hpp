#pragma once

#include "lineage/actors/actor_manager.hpp"

namespace troupe::lineage {

/// This job's use of detached actors, which all goes through the head.
class head_requests {
public:
  explicit head_requests(actor_layer& job) : job_(job) {}

  /// Whether there is a head to keep detached actors. Warns once if there is none.
  bool can_detach();
  void order_call(object_record& call);
  void release_calls(actor_id id, object_id caller);
  void find(const requester<protocol::found_actor>& by, std::string name);
  /// Runs `action` once the head has stored all that was sent so far, or has fallen silent.
  void after_echo(bool farewell, std::function<void()> action);

  /// Runs `action` once all that this job has done so far would outlast its workers and nodes, and
  /// for a detached actor's job its driver too.
  void after_commit(std::function<void()> action);

  void on(link_id head, protocol::head_reached&& record);
  void on(link_id, protocol::directory&& record) { directory_ = std::move(record); }
  void on(link_id, protocol::answered&& record);
  void on(link_id, protocol::head_echoed&& record);
  void head_lost();
  void tick();
  void flush();

private:
  void send(object_record& call);
  void head_changed();
  /// Ends a sentence about the head with why it cannot store, if so.
  std::string trouble() const;

  actor_layer& job_;
  std::map<actor_id, held_calls> held_;
  std::optional<protocol::directory> directory_;
  std::map<std::uint64_t, std::function<void()>> echoes_;
  /// These wait however long the head takes, as this process ends with its link.
  std::map<std::uint64_t, std::function<void()>> commits_;
  std::uint64_t last_echo_ = 0;
  bool warned_ = false;
};

} // namespace troupe::lineage
