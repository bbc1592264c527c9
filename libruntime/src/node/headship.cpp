#include "node/headship.hpp"

#include <algorithm>

#include "node/lock.hpp"
#include "node/restart.hpp"
#include "observe/log.hpp"

namespace troupe::node {

headship::headship(const config::cluster& cluster, const config::node& self,
                   const config::address& bound, const std::string& secret,
                   const net::dialler& dialler)
    : cluster_(cluster), self_(self), own_(nearby(bound)), secret_(secret), dialler_(dialler) {
  if (!may_be_head(cluster, self.name))
    return;
  check_standbys(cluster);
  // A standby may share its state_dir with the head.
  const auto folder = self.name == cluster.head ? cluster.state_dir : directory_of(cluster, self);
  seat_.emplace(folder / "head", cluster.database, cluster.node_timeout);
}

void headship::load(executable_cache& programs, net::network& net) {
  programs_ = &programs;
  net_ = &net;
  if (!seat_ || has_standbys())
    return;
  seat_->take();
  load_role();
}

void headship::load_role() {
  role_ = std::make_unique<head_role>(with_head(cluster_, place_among_heads()), seat_.value(),
                                      dialler_, *programs_, *net_);
}

void headship::start() {
  if (!role_)
    return;
  role_->start(own_, secret_);
  is_head_ = true;
}

void headship::stand(std::function<void()> promoted, variable_map variables) {
  if (!seat_ || seat_->lease() == nullptr)
    return;
  const auto take_over = [this, promoted = std::move(promoted)] {
    load_role();
    start();
    promoted();
    observe::log(level::info, "node {} is the head", self_.name);
  };
  election_.start(*seat_->lease(),
                  {self_.name == cluster_.head, has_standbys(),
                   has_standbys() ? take_over : std::function<void()>(),
                   [this, variables = std::move(variables)] { step_down(variables); }});
}

void headship::step_down(const variable_map& variables) const {
  observe::log(level::warn, "node {} is no longer the head, as {}; it starts again", self_.name,
               seat_.value().lease()->is_taken_over() ? "another has taken over"
                                                      : "it could not renew its lease in time");
  observe::await_log();
  restart_process(variables);
}

void headship::stop() {
  if (role_)
    role_->stop();
}

bool headship::is_sure_to_be_head() const {
  return is_head_ && (!has_standbys() || seat_.value().lease()->is_held());
}

head_role& headship::role() const {
  if (!is_head_)
    refuse();
  return *role_;
}

std::vector<config::address> headship::addresses() const {
  auto all = head_addresses(cluster_);
  if (seat_)
    all.at(place_among_heads()) = own_;
  return all;
}

std::size_t headship::place_among_heads() const {
  const auto found = std::ranges::find(cluster_.standby, self_.name);
  return found == cluster_.standby.end()
             ? 0
             : static_cast<std::size_t>(found - cluster_.standby.begin()) + 1;
}

} // namespace troupe::node
