#include "node/lone_coordinator.hpp"

#include "config/choice.hpp"
#include "coordination/coordination_actor.hpp"
#include "coordination/service.hpp"
#include "net/tcp.hpp"

namespace troupe::node {

struct lone_coordinator::parts {
  storage::no_table disk;
  std::string secret = random_secret();
  descriptor socket = net::listen_on({"127.0.0.1"});
  descriptor secret_file =
      config::advertise_coordinator({net::local_address(socket.get())}, secret);
  net::dialler dialler{secret};
  coordinator::service service;
  net::network net;
  std::optional<net::listener> listener;
};

lone_coordinator::lone_coordinator() : parts_(std::make_unique<parts>()) {
  auto& net = parts_->net;
  coordinator::start_service(net, parts_->service, parts_->disk);
  parts_->listener.emplace(std::move(parts_->socket), parts_->dialler,
                           [&net](net::purpose why, std::unique_ptr<net::stream> caller) {
                             if (why == net::purpose::driver_link)
                               net.accept(std::move(caller),
                                          net::failure_detector(limits::driver_silence));
                           });
}

lone_coordinator::~lone_coordinator() {
  parts_->listener.reset();
  parts_->net.stop();
}

} // namespace troupe::node
