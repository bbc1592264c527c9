#pragma once

#include <atomic>

#include "node/head_election.hpp"
#include "node/head_role.hpp"

namespace troupe::node {

/// Whether a node is the head: never, from its start, or from when it takes over. The functions
/// that are `const` are thread-safe.
class headship {
public:
  /// Locks the head's folder, if the node may be the head. `bound` is where it listens. This and
  /// the next three throw `error`.
  headship(const config::cluster& cluster, const config::node& self, const config::address& bound,
           const std::string& secret, const net::dialler& dialler);

  /// Reads what is stored, if it is the head from its start. Those two must outlive its threads.
  void load(executable_cache& programs, net::network& net);
  /// Call it once the scheduler runs.
  void start();
  /// From now on it may take over, and then calls `promoted`. It steps down by starting the process
  /// again, with those variables.
  void stand(std::function<void()> promoted, variable_map variables);
  void stop_standing() { election_.stop(); }
  /// As `head_role::stop`.
  void stop();

  bool is_head() const { return is_head_; }
  /// A head whose lease has run out is about to step down.
  bool is_sure_to_be_head() const;
  /// Throws `error` unless it is the head.
  head_role& role() const;
  /// Throws that error.
  [[noreturn]] void refuse() const { throw error("node " + self_.name + " is not the head"); }
  /// Why it cannot take over, or nothing.
  std::string problem() const { return election_.problem(); }
  /// Of the head and its standbys. Its own host may not reach this node by the one that others use.
  std::vector<config::address> addresses() const;

private:
  bool has_standbys() const { return !cluster_.standby.empty(); }
  std::size_t place_among_heads() const;
  void load_role();
  [[noreturn]] void step_down(const variable_map& variables) const;

  const config::cluster& cluster_;
  const config::node& self_;
  config::address own_;
  const std::string& secret_;
  const net::dialler& dialler_;
  executable_cache* programs_ = nullptr;
  net::network* net_ = nullptr;
  /// Unset unless it may be the head.
  std::optional<head_seat> seat_;
  /// Other threads may use the role once the flag is set.
  std::unique_ptr<head_role> role_;
  std::atomic<bool> is_head_ = false;
  head_election election_;
};

} // namespace troupe::node
