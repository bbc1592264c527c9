#include "node/joiner.hpp"

#include "core/limits.hpp"
#include "node/description.hpp"
#include "observe/log.hpp"

namespace troupe::node {

using namespace protocol;
using namespace std::chrono_literals;

void joiner::start(net::network& net, bool is_head, describer describe) {
  net_ = &net;
  describe_ = std::move(describe);
  head::start_member(net, *this);
  if (!is_head)
    return threads_.run([this] { stay_joined(); });
  link_ = link_id::self;
  net.post([this] { announce(); });
}

void joiner::announce(const std::string& host) {
  const join self{describe_(host)};
  const std::lock_guard lock(mutex_);
  if (link_)
    net_->send_one<to_head>(*link_, self);
}

void joiner::stay_joined() try {
  instant dialled{};
  for (auto pause = 10ms;; dialler_.stop()->wait(-1, 0, steady_clock::now() + pause)) {
    std::unique_lock lock(mutex_);
    pause = link_ ? 500ms : std::min(2 * pause, 500ms);
    const bool linked = link_.has_value();
    const bool ignored = linked && !standing_.joined;
    lock.unlock();
    if (ignored && steady_clock::now() - dialled > limits::node_silence)
      note_problem(not_the_head, level::warn);
    if (linked)
      continue;
    try {
      auto connection = dialler_.dial(head_of(cluster_).address, net::purpose::node_link);
      const auto host = net::local_address(connection->socket()).host;
      dialled = steady_clock::now();
      lock.lock();
      link_ = net_->reserve_link();
      net_->adopt(*link_, std::move(connection), true,
                  net::pulse(cluster_.node_timeout, net::rhythm::answering));
      net_->post([this, host] { announce(host); });
    } catch (const net::link_error& problem) {
      dialler_.stop()->wait(-1, 0, {});
      note_problem(problem.what(), problem.not_listening ? level::info : level::warn);
    }
  }
} catch (const net::link_error&) {
  return; // Interrupted.
}

void joiner::note_problem(const std::string& problem, level severity) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(standing_.problem, problem) != problem)
    observe::log(severity, "waiting to join {}: {}", describe_head(cluster_), problem);
}

joiner::standing joiner::status() {
  const std::lock_guard lock(mutex_);
  return standing_;
}

void joiner::on(members) {
  const std::lock_guard lock(mutex_);
  if (!standing_.joined && link_ != link_id::self)
    observe::log(level::info, "joined {}", describe_head(cluster_));
  standing_ = {true, true, {}};
}

void joiner::on(join_refused news) {
  note_problem(news.reason, level::warn);
  const std::lock_guard lock(mutex_);
  if (link_)
    net_->close(*link_);
}

void joiner::link_lost(link_id link) {
  const std::lock_guard lock(mutex_);
  if (link != link_)
    return;
  link_.reset();
  if (std::exchange(standing_.joined, false))
    observe::write_log(level::warn, "lost the link to the head");
}

} // namespace troupe::node
