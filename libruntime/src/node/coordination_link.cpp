#include "node/coordination_link.hpp"

#include <future>

#include "config/secret.hpp"
#include "coordination/session.hpp"
#include "node/description.hpp"
#include "node/head_dialling.hpp"

namespace troupe::node {

coordination_link::coordination_link(config::cluster cluster, bool inside)
    : cluster_(std::move(cluster)), dialler_(load_secret(cluster_)) {
  session_ = coordinator::start_session(net_, {[this] {
                                                 const std::lock_guard lock(mutex_);
                                                 if (!std::exchange(heard_, true))
                                                   changed_.notify_all();
                                               },
                                               [this](link_id lost) {
                                                 const std::lock_guard lock(mutex_);
                                                 if (link_ == lost)
                                                   link_ = link_id::self;
                                                 changed_.notify_all();
                                               }});
  if (inside) {
    threads_.run([this] { keep_dialled(); });
    return;
  }
  try {
    reach_head(cluster_, [this] { dial(); });
    threads_.run([this] { keep_dialled(); });
    std::unique_lock lock(mutex_);
    // With no link, the head has gone since it was reached, and calls wait for it as later ones do.
    if (!changed_.wait_for(lock, std::max(limits::node_silence, cluster_.node_timeout),
                           [this] { return heard_ || link_ == link_id::self; }))
      head_unreachable(cluster_, not_the_head);
  } catch (...) {
    stop();
    throw;
  }
}

void coordination_link::post(std::function<void(coordinator::session&)> action) {
  {
    const std::lock_guard lock(mutex_);
    posted_.push_back(std::move(action));
    if (posted_.size() > 1)
      return;
  }
  net_.post([this] {
    std::unique_lock lock(mutex_);
    const auto actions = std::exchange(posted_, {});
    lock.unlock();
    session_([&](coordinator::session& own) {
      for (const auto& each : actions)
        each(own);
    });
  });
}

void coordination_link::dial() {
  std::shared_ptr connection = std::make_shared<std::unique_ptr<net::stream>>(
      dialler_.dial(head_of(cluster_).address, net::purpose::driver_link));
  const auto link = net_.reserve_link();
  {
    const std::lock_guard lock(mutex_);
    link_ = link;
  }
  // In one step, so that the session cannot hear of the link's loss before it hears of the link.
  post([this, link, connection](coordinator::session& own) {
    net_.adopt(link, std::move(*connection), true, cluster_.node_timeout);
    own.linked(link);
  });
}

void coordination_link::keep_dialled() {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, [this] { return stopping_ || link_ == link_id::self; }), !stopping_) {
    lock.unlock();
    try {
      dial();
    } catch (const std::exception& problem) {
      post([cause = std::string(problem.what())](auto& own) { own.dial_failed(cause); });
    }
    lock.lock();
    changed_.wait_for(lock, retry_pause, [this] { return stopping_; });
  }
}

void coordination_link::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  dialler_.stop()->fire();
  threads_.stop();
  // A call that never reached the session would never complete.
  const auto drained = std::make_shared<std::promise<void>>();
  net_.post([drained] { drained->set_value(); });
  drained->get_future().wait();
  net_.stop();
}

} // namespace troupe::node
