#include "node/cluster_link.hpp"

#include <algorithm>

#include <sys/socket.h>

#include "config/secret.hpp"
#include "node/description.hpp"
#include "observe/log.hpp"

namespace troupe::node {

using namespace protocol;

cluster_link::cluster_link(config::cluster cluster, open_job job, store::object_store& store,
                           std::optional<driver_claim> claim)
    : cluster_(std::move(cluster)), dialler_(load_secret(cluster_)), job_(std::move(job)),
      claim_(std::move(claim)), transfers_(store, dialler_) {
  job_.executable = program_.hash();
}

void cluster_link::connect(net::network& net, std::function<void(const members&)> listed) {
  listed_ = std::move(listed);
  net_ = &net;
  head::start_member(net, *this);
  if (!claim_ || !claim_->is_patient)
    reach_first_head();
  threads_.run([this] { follow_head(); });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stopping_ || has_had_head_; });
  changed_.wait_for(lock, limits::driver_silence, [&] {
    return std::ranges::all_of(peers_, [](const auto& item) {
      return !item.second.listed || item.second.opened || !item.second.problem.empty();
    });
  });
}

void cluster_link::reach_first_head() {
  std::unique_lock lock(mutex_, std::defer_lock);
  reach_head(cluster_, [&] {
    const auto found = find_head(dialler_, cluster_);
    lock.lock();
    auto& head = choose_head(found);
    lock.unlock();
    dial(found.name, head, found.address);
  });
  lock.lock();
  if (!changed_.wait_for(lock, limits::node_silence, [&] { return heard_members_; }))
    head_unreachable(cluster_, not_the_head);
}

auto cluster_link::choose_head(const present_head& found) -> peer& {
  head_name_ = found.name;
  head_link_.reset();
  auto& head = peers_[found.name];
  head.listed = true;
  head.address = found.address;
  return head;
}

void cluster_link::start_attending(const std::string& name, peer& node) {
  if (!stopping_ && !std::exchange(node.attended, true))
    threads_.run([this, name, &node] { attend(name, node); });
}

void cluster_link::subscribe_by(link_id link) {
  net_->send_one<to_registry>(link, open_directory{{job_.name, job_.executable}});
  net_->send_one<to_head>(link, subscribe{});
}

void cluster_link::follow_head() {
  const auto attempt = [this] {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !heard_members_; });
    if (stopping_)
      return false;
    lock.unlock();
    const auto found = find_head(dialler_, cluster_);
    lock.lock();
    // A standby that takes over has its link already, and work that a new one would end.
    auto& head = choose_head(found);
    if ((head_link_ = head.link.current()))
      subscribe_by(*head_link_);
    start_attending(found.name, head);
    changed_.wait_for(lock, limits::node_silence,
                      [this] { return stopping_ || heard_members_ || head_name_.empty(); });
    return true;
  };
  head_search_.keep(attempt, [](const std::exception& problem) {
    observe::log(level::debug, "cannot find the head: {}", problem.what());
  });
}

void cluster_link::dial(const std::string& name, peer& node, const config::address& where) {
  program_.ship(*dialler_.dial(where, net::purpose::executable));
  if (claim_)
    claim_->confirm();
  auto connection = dialler_.dial(where, is_detached(job_.job) ? net::purpose::host_link
                                                               : net::purpose::driver_link);
  const std::lock_guard lock(mutex_);
  node.problem.clear();
  const bool is_head = name == head_name_;
  const auto opened = [this, is_head](link_id link) {
    // First, so that the registry has answered by the time that the job is open.
    if (is_head)
      subscribe_by(link);
    net_->send_one<from_tracker>(link, job_);
  };
  node.link.open(*net_, std::move(connection), job_.job,
                 net::failure_detector(cluster_.node_timeout), opened,
                 claim_ ? std::optional<std::int64_t>(claim_->run) : std::nullopt);
  if (is_head)
    head_link_ = node.link.current();
}

void cluster_link::attend(const std::string& name, peer& node) {
  config::address where;
  bool was_linked = false;
  const auto attempt = [&] {
    std::unique_lock lock(mutex_);
    was_linked = node.link.current().has_value();
    // A cluster whose nodes come and go under new names must not cost a thread for each.
    if (!was_linked && !node.listed) {
      peers_.erase(name);
      changed_.notify_all();
      return false;
    }
    where = node.address;
    lock.unlock();
    if (!was_linked)
      dial(name, node, where);
    await_opening(node);
    offer_objects(node, where);
    return true;
  };
  node.link.keep(attempt, [&](const std::exception& problem) {
    const std::lock_guard lock(mutex_);
    if (!was_linked && !node.link.current() && !node.opened &&
        std::exchange(node.problem, problem.what()).empty())
      observe::log(level::warn, "cannot use node {} ({}) for now: {}", name, to_string(where),
                   problem.what());
    changed_.notify_all();
  });
}

void cluster_link::await_opening(peer& node) {
  std::unique_lock lock(mutex_);
  const auto link = node.link.current();
  const auto is_over = [&] {
    return !link || stopping_ || node.opened == link || node.link.current() != link;
  };
  // Counted in beats, so that a pause of this process blames nobody.
  for (net::failure_detector patience(cluster_.node_timeout);
       !changed_.wait_for(lock, net::failure_detector::period, is_over);)
    if (!patience.beat(false))
      return net_->close(link.value());
}

void cluster_link::offer_objects(peer& node, const config::address& where) {
  const auto connection = dialler_.dial(where, net::purpose::offer);
  connection->send(job_.job);
  std::unique_lock lock(mutex_);
  if (!node.link.current())
    return;
  node.offer_socket = connection->socket();
  lock.unlock();
  try {
    transfers_.serve(*connection);
  } catch (...) {
    lock.lock();
    node.offer_socket = -1;
    throw;
  }
}

void cluster_link::on(members news) {
  listed_(news);
  const std::lock_guard lock(mutex_);
  heard_members_ = head_link_.has_value();
  has_had_head_ = true;
  for (auto& [name, node] : peers_)
    node.listed = name == head_name_;
  for (const auto& member : news.nodes) {
    auto& node = peers_[member.name];
    node.listed = true;
    // This driver's own config knows best how to reach a node from here.
    const auto configured = std::ranges::find(cluster_.nodes, member.name, &config::node::name);
    if (configured != cluster_.nodes.end() && member.name != head_name_)
      node.address = configured->address;
    else if (node.address.host.empty() || member.name != head_name_)
      node.address = config_of(member).address;
    transfers_.alias(member.address, node.address);
    start_attending(member.name, node);
  }
  changed_.notify_all();
}

void cluster_link::job_opened(link_id link) {
  const std::lock_guard lock(mutex_);
  for (auto& [name, node] : peers_)
    if (node.link.current() == link)
      node.opened = link;
  changed_.notify_all();
}

void cluster_link::link_lost(link_id link) {
  const std::lock_guard lock(mutex_);
  // A host that came back to the head could repeat calls whose receipts have gone with their type.
  if (owner_link_ && (link == owner_link_ || link == head_link_))
    owner_lost_();
  if (link == head_link_) {
    head_link_.reset();
    head_name_.clear();
    heard_members_ = false;
  }
  for (auto& [name, node] : peers_) {
    if (node.link.lost(link)) {
      node.problem = "its link was lost";
      // A host that has vanished closes nothing, and its thread must get back to dialling.
      if (node.offer_socket >= 0)
        ::shutdown(node.offer_socket, SHUT_RDWR);
    }
  }
  changed_.notify_all();
}

void cluster_link::await_node(const std::string& name) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limits::node_silence, [&] {
    const auto found = peers_.find(name);
    return found != peers_.end() && found->second.opened.has_value();
  });
}

void cluster_link::serve_owner(const std::string& node, host_ready record, void (*lost)()) {
  await_node(node);
  const std::lock_guard lock(mutex_);
  const auto found = peers_.find(node);
  owner_link_ = found != peers_.end() ? found->second.link.current() : std::nullopt;
  owner_lost_ = lost;
  owner_link_ ? net_->send_one<to_owner>(*owner_link_, record) : lost();
}

void cluster_link::end(bool close_links) {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    head_search_.stop();
    for (auto& [name, node] : peers_) {
      node.link.stop();
      if (const auto link = node.link.current(); link && close_links)
        net_->close(*link);
    }
  }
  changed_.notify_all();
  dialler_.stop()->fire();
}

void cluster_link::stop() {
  // The network is about to close the links, and the tracker would take that for lost nodes.
  end(false);
  threads_.stop();
  transfers_.stop();
}

} // namespace troupe::node
