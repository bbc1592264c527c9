#include "node/service_link.hpp"

#include <future>

#include "config/secret.hpp"
#include "net/door.hpp"
#include "node/description.hpp"
#include "node/head_dialling.hpp"
#include "protocol/data.hpp"

namespace troupe::node {

template <class Channel> void service_link<Channel>::start_session() {
  const auto heard = [this] {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(heard_, true))
      changed_.notify_all();
  };
  const auto lost = [this](link_id link) {
    const std::lock_guard lock(mutex_);
    if (link_ == link)
      link_ = link_id::self;
    changed_.notify_all();
  };
  session_ = coordinator::start_session<Channel>(net_, {heard, lost});
}

template <class Channel>
service_link<Channel>::service_link(std::string local_name)
    : cluster_{.node_timeout = {}}, local_name_(std::move(local_name)), dialler_("") {
  start_session();
  threads_.run([this] { keep_dialled(); });
}

template <class Channel>
service_link<Channel>::service_link(config::cluster cluster, bool inside)
    : cluster_(std::move(cluster)), dialler_(load_secret(cluster_)) {
  start_session();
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

template <class Channel> void service_link<Channel>::post(std::function<void(session&)> action) {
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
    session_([&](session& own) {
      for (const auto& each : actions)
        each(own);
    });
  });
}

template <class Channel> void service_link<Channel>::dial() {
  std::shared_ptr connection = std::make_shared<std::unique_ptr<net::stream>>(
      local_name_.empty() ? dialler_.dial(head_of(cluster_).address, net::purpose::driver_link)
                          : net::dial_locally(local_name_));
  const auto link = net_.reserve_link();
  {
    const std::lock_guard lock(mutex_);
    link_ = link;
  }
  // In one step, so that the session cannot hear of the link's loss before it hears of the link.
  post([this, link, connection](session& own) {
    net_.adopt(link, std::move(*connection), true, net::pulse(cluster_.node_timeout));
    own.linked(link);
  });
}

template <class Channel> void service_link<Channel>::keep_dialled() {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, [this] { return stopping_ || link_ == link_id::self; }), !stopping_) {
    lock.unlock();
    try {
      dial();
    } catch (const net::other_release& problem) {
      post([cause =
                "the head cannot serve this program: " + std::string(problem.what())](auto& own) {
        own.abandon_all({coordination::code::failed_precondition, cause});
      });
    } catch (const std::exception& problem) {
      post([cause = std::string(problem.what())](auto& own) { own.dial_failed(cause); });
    }
    lock.lock();
    changed_.wait_for(lock, retry_pause, [this] { return stopping_; });
  }
}

template <class Channel> void service_link<Channel>::stop() {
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

template class service_link<protocol::co::to_service>;
template class service_link<protocol::ds::to_dispatcher>;

} // namespace troupe::node
