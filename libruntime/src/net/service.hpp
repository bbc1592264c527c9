/// What the runtime's actors have in common. Includes CAF, so only `*_actor.cpp` files may
/// include it.
#pragma once

#include <typeindex>

#include <caf/actor_system_config.hpp>
#include <caf/io/typed_broker.hpp>
#include <caf/send.hpp>

#include "core/invariant.hpp"
#include "core/shortage.hpp"
#include "net/caf_internals/spawn.hpp"
#include "net/network.hpp"
#include "observe/log.hpp"
#include "protocol/interfaces.hpp"

namespace troupe::net {
/// A message that `network::tell` has brought. It never leaves its process.
template <class Message> struct local { Message content; };
} // namespace troupe::net

template <class Message>
struct caf::allowed_unsafe_message_type<troupe::net::local<Message>> : std::true_type {};

namespace troupe::net {

class gateway;
class guardian;

template <class Channel> using taker = caf::typed_actor<protocol::takes<Channel>>;

struct network::system {
  system();

  caf::actor_system_config config;
  std::unique_ptr<caf::actor_system> caf;
  std::atomic<std::uint32_t> last_link = 0;
  std::atomic<bool> stopped = false;

  // The rest belongs to the network's thread.
  gateway* links = nullptr;
  guardian* root = nullptr;
  std::tuple<taker<protocol::from_client>, taker<protocol::to_client>, taker<protocol::to_tracker>,
             taker<protocol::from_tracker>, taker<protocol::to_head>, taker<protocol::from_head>,
             taker<protocol::to_registry>, taker<protocol::to_owner>,
             taker<protocol::to_supervisors>, taker<protocol::co::to_service>,
             taker<protocol::co::from_service>, taker<protocol::ds::to_dispatcher>>
      routes;
  std::map<std::type_index, std::function<void(std::any)>> local_routes;
  std::vector<caf::typed_actor<protocol::takes_link_loss>> services;
  /// The guardian and the gateway.
  std::vector<caf::actor> own_actors;
};

/// Replaces CAF's handlers, under which a stray message or an exception ends an actor silently. An
/// exception ends a `guarded` actor with its text, and otherwise the process.
inline void fail_loudly(caf::scheduled_actor& self, bool guarded = false) {
  self.set_default_handler(
      [](caf::scheduled_actor*, caf::message_view&) -> caf::result<caf::message> {
        observe::write_log(level::warn, "dropped a message of an unknown type");
        return caf::delegated<caf::message>{};
      });
  self.set_error_handler([](caf::scheduled_actor*, caf::error& problem) {
    observe::log(level::debug, "an actor got an error: {}", to_string(problem));
  });
  self.set_exception_handler(
      [guarded](caf::scheduled_actor*, std::exception_ptr& thrown) -> caf::error {
        try {
          std::rethrow_exception(thrown);
        } catch (const std::bad_alloc&) {
          fatal_shortage("this process is out of memory", ENOMEM);
        } catch (const std::exception& problem) {
          if (!guarded)
            broken_invariant(problem.what());
          return caf::make_error(caf::sec::runtime_error, std::string(problem.what()));
        }
      });
}

template <class Interface, class... Messages>
using with_local = typename Interface::template extend<caf::reacts_to<local<Messages>>...>;

/// The base of an actor that carries batches to and from a state machine. It is also the process's
/// taker of `Messages`.
template <class Interface, class... Messages>
class service : public with_local<Interface, Messages...>::broker_base {
public:
  using handle = with_local<Interface, Messages...>;

  service(caf::actor_config& settings, network& owner) : handle::broker_base(settings), net(owner) {
    fail_loudly(*this, true);
    ((owner.actors().local_routes[typeid(Messages)] =
          [this](std::any message) {
            caf::anon_send(caf::actor_cast<handle>(this),
                           local<Messages>{std::any_cast<Messages>(std::move(message))});
          }),
     ...);
  }

protected:
  /// Calls `handler` with each record. A batch that cannot be read costs only its link.
  template <class Channel, class Handler>
  void read(const protocol::batch<Channel>& message, Handler&& handler) {
    try {
      Channel::read(message.records, handler);
    } catch (const codec::malformed&) {
      refuse_malformed(message.link);
    }
  }

  void refuse_malformed(link_id from) {
    observe::write_log(level::error, "closing a link that sent a malformed message");
    net.close(from);
  }

  /// A timer that sends this actor `tick`. That has no sender, or one that is left unread at the
  /// end would keep the actor from being freed. An actor's own `anon_send` does name it as sender.
  std::unique_ptr<timer> make_ticker() {
    return std::make_unique<timer>(
        net, [this] { caf::anon_send(caf::actor_cast<handle>(this), protocol::tick{}); });
  }

  network& net;
};

/// Runs `action` on the network's thread, from another, and waits for it.
void run_and_wait(network& owner, std::function<void()> action);

/// Has the process's guardian monitor one of the runtime's own actors. Their state cannot be
/// restored in place, so the guardian escalates a failure: it logs the cause and ends the process,
/// which the job then treats like any lost worker or node. Only on the network's thread.
void guard(network& owner, const caf::actor_addr& watched, std::string name);

template <class Handle> void guard(network& owner, const Handle& watched, std::string name) {
  guard(owner, watched.address(), std::move(name));
}

/// Ends an actor without alarming the guardian.
template <class Handle> void end_actor(const Handle& actor) {
  caf::anon_send_exit(actor, caf::exit_reason::kill);
}

/// Spawns `Actor(settings, owner, args...)`. Only on the network's thread.
template <class Actor, class... Args> auto spawn_beside(network& owner, Args&&... args) {
  return spawn_broker<Actor>(*owner.actors().caf, owner, std::forward<Args>(args)...);
}

/// Spawns an actor as the taker of `Channels`. It runs, guarded, until the network stops.
template <class Actor, class... Channels, class... Args>
void start_service(network& owner, const char* name, Args&&... args) {
  run_and_wait(owner, [&] {
    auto& shared = owner.actors();
    const auto started = spawn_beside<Actor>(owner, std::forward<Args>(args)...);
    guard(owner, started, name);
    ((std::get<taker<Channels>>(shared.routes) = started), ...);
    shared.services.emplace_back(started);
  });
}

} // namespace troupe::net
