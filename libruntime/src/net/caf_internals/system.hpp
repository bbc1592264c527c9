/// This folder has every use of CAF's internals, most of which CAF 1.x no longer has. Here are
/// those that set up its actor system, and give it our links.
#pragma once

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <unistd.h>

#include "core/shortage.hpp"
#include "net/caf_internals/scribe.hpp"

namespace troupe::net {

/// CAF derives its node id from the host and the pid, which containers repeat.
class random_identity final : public caf::actor_system::module {
public:
  explicit random_identity(caf::actor_system& system) : system_(system) {}

  void init(caf::actor_system_config&) override {
    const auto digits = random_secret();
    const_cast<caf::node_id&>(system_.node()) =
        *caf::make_node_id(static_cast<std::uint32_t>(::getpid()), digits.substr(0, 40));
  }
  void start() override {}
  void stop() override {}
  id_t id() const override { return network_manager; }
  void* subtype_ptr() override { return this; }

private:
  caf::actor_system& system_;
};

/// Throws `shortage`.
inline std::unique_ptr<caf::actor_system> start_system(caf::actor_system_config& config) {
  config.load<caf::io::middleman, caf_backend>();
  config.module_factories.emplace_back(
      [](caf::actor_system& own) { return new random_identity(own); });
  // CAF's constructor reads freed memory if it unwinds.
  const vital_threads needed(4);
  auto made = std::make_unique<caf::actor_system>(config);
  // Otherwise this thread holds CAF's logger, and any other that ends the system waits for it.
  caf::logger::set_current_actor_system(nullptr);
  return made;
}

inline caf_backend& backend_of(caf::actor_system& all) {
  return static_cast<caf_backend&>(all.middleman().backend());
}

/// CAF's network protocol, on connections that it has not made itself. `publish` and `remote_actor`
/// would open sockets that any stranger can write to, and the second blocks.
class caf_protocol {
public:
  explicit caf_protocol(caf::actor_system& all)
      : broker_(all.middleman().named_broker<caf::io::basp_broker>(caf::atom("BASP"))) {}

  /// Tells the other end, which has dialled, of `gateway`.
  template <class Gateway> void accept(Gateway& gateway, caf::io::scribe_ptr link) {
    caf::anon_send(broker_, caf::publish_atom::value, std::move(link), port,
                   caf::strong_actor_ptr(gateway.ctrl()), std::set<std::string>{});
  }

  /// Calls `done` with the other end's gateway, or with null. It sets no timeout, as the link's own
  /// silence ends a handshake that stalls.
  template <class Gateway, class Done>
  void connect(Gateway& gateway, caf::io::scribe_ptr link, Done done) {
    gateway.request(broker_, caf::infinite, caf::connect_atom::value, std::move(link), port)
        .then([done](const caf::node_id&, caf::strong_actor_ptr& peer,
                     const std::set<std::string>&) { done(peer); },
              [done](const caf::error&) { done(caf::strong_actor_ptr()); });
  }

private:
  /// CAF files published actors under a port. Ours have none, so any number does.
  static constexpr std::uint16_t port = 1;

  caf::actor broker_;
};

} // namespace troupe::net
