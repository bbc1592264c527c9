#include "node/joiner.hpp"

#include "core/limits.hpp"
#include "node/description.hpp"
#include "node/head_dialling.hpp"
#include "observe/log.hpp"
#include "worker/pieces.hpp"

namespace troupe::node {

using namespace protocol;

void joiner::start(bool is_head) {
  head::start_member(net_, *this);
  if (is_head)
    return join_self();
  const auto attempt = [this] {
    join();
    if (!link_.await_loss(steady_clock::now() + limits::node_silence) && !status().joined) {
      note_problem(not_the_head, level::warn);
      // It has stepped down since it was found.
      if (const auto link = link_.current(); link && head_addresses(cluster_).size() > 1)
        net_.close(*link);
    }
    return link_.await_loss();
  };
  const auto failed = [this](const std::exception& problem) {
    const auto* of_link = dynamic_cast<const net::link_error*>(&problem);
    note_problem(problem.what(),
                 of_link != nullptr && of_link->not_listening ? level::info : level::warn);
  };
  threads_.run([this, attempt, failed] { link_.keep(attempt, failed); });
}

void joiner::join_self() {
  const std::lock_guard lock(announcing_);
  is_head_ = true;
  link_.stop();
  if (const auto link = link_.current())
    net_.close(*link);
  net_.send_one<to_head>(link_id::self, protocol::join{update({})});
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
  auto connection = dial_head(dialler_, cluster_, net::purpose::node_link);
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
  if (const auto link = is_head_ ? link_id::self : link_.current())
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

void joiner::on(members news) {
  const auto link = is_head_ ? link_id::self : link_.current();
  const std::lock_guard lock(mutex_);
  // Only a member gets shards.
  if (link)
    net_.send_one<to_registry>(*link, owner_joined{about_});
  if (!status_.joined && !is_head_)
    observe::log(level::info, "joined {}",
                 head_addresses(cluster_).size() == 1 ? describe_head(cluster_)
                                                      : "the head, which is node " + news.head);
  status_ = {true, true, {}};
}

void joiner::on(join_refused news) {
  note_problem(news.reason, level::warn);
  if (const auto link = link_.current())
    net_.close(*link);
}

void joiner::link_lost(link_id link) {
  if (!link_.lost(link) || is_head_)
    return;
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_.joined, false))
    observe::write_log(level::warn, "lost the link to the head");
}

} // namespace troupe::node
