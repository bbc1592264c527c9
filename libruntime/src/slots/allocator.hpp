#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "slots/mapping.hpp"

namespace troupe::slots {

/// The cluster's slots: which allocation has which, and which wait. A request is granted whole or
/// not at all. One that waits holds nothing, and later ones that fit go ahead of it. A job is known
/// by its tracker's link. Does no I/O.
///
/// Give it nodes and requests, then `serve`.
class allocator {
public:
  using answers = std::vector<std::pair<link_id, protocol::slots_answer>>;

  /// Nodes of these names keep this order, and others follow them as they come.
  explicit allocator(std::vector<std::string> order = {}) : order_(std::move(order)) {}

  /// Adds the node, or changes it in its place.
  void update(const protocol::node_description& node);
  void remove(const std::string& name);
  /// Updates all of those, and removes the others.
  void follow(const std::vector<protocol::node_description>& alive);

  void on(link_id job, protocol::want_slots&& request);
  void on(link_id job, protocol::have_slots&& news);
  /// Frees all that the job has, and forgets its requests.
  void release(link_id job);

  /// Tries the requests that may now fit, oldest first.
  answers serve();

private:
  struct waiting_request {
    link_id job;
    protocol::want_slots request;
    bool untried = true;
    std::string problem{};
  };

  std::vector<account> accounts_for(const protocol::want_slots& request) const;
  void grant(const waiting_request& to, const std::vector<std::string>& nodes);
  std::size_t place_of(const std::string& name) const;
  void retry_all();

  std::vector<std::string> order_;
  std::vector<protocol::node_description> nodes_;
  /// The node that the next placement starts at.
  std::size_t cursor_ = 0;
  /// Whether a placement has moved the cursor.
  bool cursor_set_ = false;
  /// A node that is lost keeps its part of these, as it may be lost to the head alone.
  std::map<std::pair<link_id, object_id>, protocol::have_slots> granted_;
  std::list<waiting_request> waiting_;
};

} // namespace troupe::slots
