#include "node/service_link.hpp"

#include "config/secret.hpp"
#include "net/peer_listener.hpp"
#include "node/description.hpp"
#include "node/head_dialling.hpp"
#include "protocol/data.hpp"

namespace troupe::node {

template <class Channel> void service_link<Channel>::start_session() {
  const auto heard = [this] { std::call_once(heard_once_, [this] { heard_.set_value(); }); };
  coordinator::start_session<Channel>(net_, id_, {heard, [this, heard](link_id link) {
                                                    link_.lost(link);
                                                    heard();
                                                  }});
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
    // If the head has gone since it was reached, calls wait for it as later ones do.
    if (heard_.get_future().wait_for(std::max(limits::node_silence, cluster_.node_timeout)) !=
        std::future_status::ready)
      head_unreachable(cluster_, not_the_head);
  } catch (...) {
    stop();
    throw;
  }
}

template <class Channel> void service_link<Channel>::dial() {
  link_.open(net_,
             local_name_.empty() ? dial_head(dialler_, cluster_, net::purpose::driver_link)
                                 : net::dial_locally(local_name_, dialler_.stop()),
             id_, net::failure_detector(cluster_.node_timeout),
             [this](link_id link) { post(coordinator::linked{link}); });
}

template <class Channel> void service_link<Channel>::keep_dialled() {
  link_.keep(
      [this] {
        link_.current() ? void(link_.await_loss()) : dial();
        return true;
      },
      [this](const std::exception& problem) {
        const std::string cause = problem.what();
        if (dynamic_cast<const net::other_release*>(&problem) != nullptr)
          post(coordinator::abandon_calls{{coordination::code::failed_precondition,
                                           "the head cannot serve this program: " + cause}});
        else
          post(coordinator::dial_failed{cause});
      });
}

template <class Channel> void service_link<Channel>::stop() {
  link_.stop();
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
