#include "node/joiner.hpp"

#include "core/limits.hpp"
#include "node/description.hpp"
#include "observe/log.hpp"
#include "worker/pieces.hpp"

namespace troupe::node {

using namespace protocol;

void joiner::start() {
  head::start_member(net_, *this);
  if (is_head())
    return set_draining(false);
  const auto attempt = [this] {
    join();
    if (!link_.await_loss(steady_clock::now() + limits::node_silence) && !status().joined)
      note_problem(not_the_head, level::warn);
    return link_.await_loss();
  };
  const auto failed = [this](const std::exception& problem) {
    const auto* of_link = dynamic_cast<const net::link_error*>(&problem);
    note_problem(problem.what(),
                 of_link != nullptr && of_link->not_listening ? level::info : level::warn);
  };
  threads_.run([this, attempt, failed] { link_.keep(attempt, failed); });
}

void joiner::stop() {
  link_.stop();
  threads_.stop();
}

node_description joiner::update(const scheduler::update_node& change) {
  auto about = net_.ask(change).get();
  const std::lock_guard lock(mutex_);
  return about_ = std::move(about);
}

void joiner::join() {
  auto connection = dialler_.dial(head_of(cluster_).address, net::purpose::node_link);
  auto own = self_.address;
  own.host = own.host.empty() ? net::local_address(connection->socket()).host : own.host;
  own.port = own.port == 0 ? port_ : own.port;
  const std::lock_guard lock(announcing_);
  const auto about = update({to_string(own)});
  // Another node of the same name must be refused, and not replace this one.
  const object_id peer{worker::digest_of(about.name), worker::digest_of(about.address)};
  link_.open(net_, std::move(connection), peer,
             net::failure_detector(cluster_.node_timeout, net::rhythm::answering),
             [this, about](link_id link) { net_.send_one<to_head>(link, protocol::join{about}); });
}

void joiner::set_draining(bool on) {
  const std::lock_guard lock(announcing_);
  const auto about = update({.draining = on});
  if (const auto link = is_head() ? link_id::self : link_.current())
    net_.send_one<to_head>(*link, protocol::join{about});
}

void joiner::note_problem(const std::string& problem, level severity) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.problem, problem) != problem)
    observe::log(severity, "waiting to join {}: {}", describe_head(cluster_), problem);
}

joiner::join_status joiner::status() {
  const std::lock_guard lock(mutex_);
  return status_;
}

void joiner::on(members) {
  const auto link = is_head() ? link_id::self : link_.current();
  const std::lock_guard lock(mutex_);
  // Only a member gets shards.
  if (link)
    net_.send_one<to_registry>(*link, owner_joined{about_});
  if (!status_.joined && !is_head())
    observe::log(level::info, "joined {}", describe_head(cluster_));
  status_ = {true, true, {}};
}

void joiner::on(join_refused news) {
  note_problem(news.reason, level::warn);
  if (const auto link = link_.current())
    net_.close(*link);
}

void joiner::link_lost(link_id link) {
  if (!link_.lost(link))
    return;
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.joined, false))
    observe::write_log(level::warn, "lost the link to the head");
}

} // namespace troupe::node
