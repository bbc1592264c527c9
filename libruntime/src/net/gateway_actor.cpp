// The network: CAF's settings, the gateway actor that owns this process's links, and its guardian.
#include <map>
#include <optional>

#include "core/invariant.hpp"
#include "core/thread_pool.hpp"
#include "net/caf_internals/system.hpp"
#include "net/frames.hpp"
#include "net/service.hpp"

namespace troupe::net {
namespace {

using namespace protocol;

event_loop& loop_of(network::system& shared) { return backend_of(*shared.caf).loop; }

bool on_network_thread(network::system& shared) { return loop_of(shared).is_inside(); }

template <class Channel>
void deliver(network::system& shared, link_id from, batch<Channel> message) {
  message.link = from;
  if (const auto& route = std::get<taker<Channel>>(shared.routes))
    caf::anon_send(route, std::move(message));
}

} // namespace

/// The top of the runtime's own supervision tree. See `guard`.
class guardian final : public service<caf::typed_actor<takes_time>> {
public:
  guardian(caf::actor_config& settings, network& owner) : service(settings, owner) {
    owner.actors().root = this;
    set_down_handler([this](const caf::down_msg& down) {
      const auto ended = watched_.extract(down.source);
      if (ended && down.reason != caf::exit_reason::kill)
        broken_invariant((ended.mapped() + " has failed: " + system().render(down.reason)).c_str());
    });
  }

  behavior_type make_behavior() override {
    return {[](tick) {}};
  }

  void on_exit() override { net.actors().root = nullptr; }

  void adopt(const caf::actor_addr& watched, std::string name) {
    watched_[watched] = std::move(name);
    monitor(watched);
  }

private:
  std::map<caf::actor_addr, std::string> watched_;
};

void guard(network& owner, const caf::actor_addr& watched, std::string name) {
  if (auto* root = owner.actors().root)
    root->adopt(watched, std::move(name));
}

class gateway final : public service<gateway_actor> {
public:
  gateway(caf::actor_config& settings, network& owner)
      : service(settings, owner), shared_(owner.actors()), protocol_(system()),
        heartbeat_(std::make_unique<timer>(owner, [this] { beat(); })) {
    shared_.links = this;
  }

  behavior_type make_behavior() override {
    return {[this](batch<from_client>& message) { arrived(message); },
            [this](batch<to_client>& message) { arrived(message); },
            [this](batch<to_tracker>& message) { arrived(message); },
            [this](batch<from_tracker>& message) { arrived(message); },
            [this](batch<to_head>& message) { arrived(message); },
            [this](batch<from_head>& message) { arrived(message); },
            [this](batch<to_registry>& message) { arrived(message); },
            [this](batch<to_owner>& message) { arrived(message); },
            [this](batch<co::to_service>& message) { arrived(message); },
            [this](batch<co::from_service>& message) { arrived(message); },
            [this](batch<ds::to_dispatcher>& message) { arrived(message); },
            [this](hello greeting) { greeted(greeting); },
            [this](link_lost lost) { forget(lost); }};
  }

  void on_exit() override {
    shared_.links = nullptr;
    for (auto& [id, each] : links_)
      each.carrier->hang_up();
    links_.clear();
    senders_.clear();
    heartbeat_.reset();
    protocol_.reset();
  }

  void adopt(link_id id, std::shared_ptr<stream> dialled, link_greeting sent,
             failure_detector life) {
    auto& added = add(id, std::move(dialled), life);
    added.early.emplace_back([this, &added, sent] {
      send(added.peer, hello{sent.peer, sent.generation});
    });
    protocol_->connect(*this, added.scribe, [this, id](const caf::strong_actor_ptr& peer) {
      peer ? connect(id, peer) : close(id);
    });
  }

  /// CAF takes all connections between two processes for one, and would mix their messages. So it
  /// is given a link only once any that the link replaces is gone.
  void accept(link_id id, std::shared_ptr<stream> caller, link_greeting from,
              failure_detector life) {
    const auto loser = arbiter_.admit(id, from);
    if (loser == id)
      return;
    auto& added = add(id, std::move(caller), life);
    if (!loser)
      return protocol_->accept(*this, added.scribe);
    if (auto& earlier = links_.at(*loser); earlier.replaces) {
      // CAF has never had that one, and nor has any service.
      added.replaces = earlier.replaces;
      links_.erase(*loser);
    } else {
      added.replaces = loser;
      earlier.carrier->hang_up();
    }
  }

  template <class Incoming> void adopt_local(link_id id, std::shared_ptr<stream> connected) {
    auto& added = links_[id];
    auto& carrier =
        *(added.carrier = std::make_shared<wire>(loop_of(shared_), std::move(connected)));
    const auto end = [&carrier, report_loss = loss_reporter(id)] {
      carrier.close();
      report_loss();
    };
    const auto arrived = [this, id, end](std::string_view bytes) -> std::size_t {
      try {
        return read_frames(bytes, [&](std::string_view records) {
          deliver(shared_, id, batch<Incoming>{std::string(records)});
        });
      } catch (const codec::malformed&) {
        refuse_malformed(id);
        end();
        return 0;
      }
    };
    carrier.open(arrived, end);
  }

  void close(link_id id) {
    if (const auto found = links_.find(id); found != links_.end())
      found->second.carrier->hang_up();
  }

  template <class Channel> void transmit(link_id id, batch<Channel> message) {
    const auto found = links_.find(id);
    if (found == links_.end())
      return;
    if (auto& carrier = *found->second.carrier; !found->second.scribe) {
      append_frame(carrier.unsent(), message.records);
      return carrier.flush();
    }
    if (found->second.peer)
      send_in_parts(found->second, std::move(message));
    else
      found->second.early.emplace_back(
          [this, id, message = std::move(message)]() mutable { transmit(id, std::move(message)); });
  }

private:
  struct link {
    std::shared_ptr<wire> carrier;
    /// Null on a link between a node and its worker.
    caf::io::scribe_ptr scribe;
    gateway_actor peer;
    /// What was sent before the handshake ended.
    std::vector<std::function<void()>> early;
    /// The start of a batch that is arriving in parts.
    std::string unfinished;
    failure_detector life;
    /// The earlier link of the same peer, for as long as this one waits for it to end.
    std::optional<link_id> replaces;
  };

  link& add(link_id id, std::shared_ptr<stream> connected, failure_detector life) {
    auto& added = links_[id];
    added.life = life;
    added.carrier = std::make_shared<wire>(loop_of(shared_), std::move(connected));
    added.scribe = caf::make_counted<stream_scribe>(backend_of(system()), id, added.carrier,
                                                    loss_reporter(id));
    if (added.life.wanted())
      heartbeat_->set_period(failure_detector::period);
    return added;
  }

  std::function<void()> loss_reporter(link_id id) {
    return
        [self = caf::actor_cast<gateway_actor>(this), id] { caf::anon_send(self, link_lost{id}); };
  }

  /// One record can pass the limit of a message, as a call does whose arguments hold millions of
  /// refs.
  template <class Channel> void send_in_parts(link& open, batch<Channel> message) {
    constexpr std::size_t part_bytes = 4 * limits::mib;
    std::size_t sent = 0;
    for (; message.records.size() - sent > part_bytes; sent += part_bytes)
      send(open.peer,
           batch<Channel>{.records = message.records.substr(sent, part_bytes), .partial = true});
    message.records.erase(0, sent);
    send(open.peer, std::move(message));
  }

  /// The link of the message that has come, or nothing if that is gone.
  std::optional<link_id> origin() {
    const auto from = senders_.find(current_sender().get());
    return from == senders_.end() ? std::nullopt : std::optional(from->second);
  }

  template <class Channel> void arrived(batch<Channel>& message) {
    const auto from = origin();
    if (!from)
      return;
    auto& start = links_.at(*from).unfinished;
    if (message.partial || !start.empty())
      start += message.records;
    if (message.partial)
      return;
    if (!start.empty())
      message.records = std::exchange(start, {});
    deliver(shared_, *from, std::move(message));
  }

  void greeted(hello greeting) {
    if (const auto id = arbiter_.link_of({greeting.peer, greeting.generation});
        id && current_sender())
      connect(*id, current_sender());
    if (const auto from = origin(); from && links_.at(*from).life.answers())
      send(links_.at(*from).peer, hello{});
  }

  void connect(link_id id, const caf::strong_actor_ptr& peer) {
    const auto found = links_.find(id);
    if (found == links_.end() || found->second.peer)
      return;
    found->second.peer = caf::actor_cast<gateway_actor>(peer);
    senders_[peer.get()] = id;
    for (auto& resend : std::exchange(found->second.early, {}))
      resend();
  }

  void forget(link_lost lost) {
    std::erase_if(senders_, [&](const auto& sender) { return sender.second == lost.link; });
    links_.erase(lost.link);
    arbiter_.forget(lost.link);
    for (const auto& each : shared_.services)
      send(each, lost);
    for (auto& [id, each] : links_)
      if (each.replaces == lost.link) {
        each.replaces.reset();
        protocol_->accept(*this, each.scribe);
      }
  }

  void beat() {
    ++beats_;
    for (auto& [id, each] : links_) {
      if (!each.life.wanted())
        continue;
      if (!each.life.beat(each.carrier->take_heard()))
        each.carrier->hang_up();
      else if (each.life.sends_at(beats_) && each.peer)
        send(each.peer, hello{});
    }
  }

  network::system& shared_;
  std::optional<caf_protocol> protocol_;
  link_arbiter arbiter_;
  std::unique_ptr<timer> heartbeat_;
  std::uint64_t beats_ = 0;
  std::map<link_id, link> links_;
  std::map<const caf::actor_control_block*, link_id> senders_;
};

namespace {

/// Runs `action` on the network's thread: at once if this is that thread, and otherwise later.
template <class Action> void with_gateway(network& owner, Action action) {
  auto run = [&shared = owner.actors(), action = std::move(action)] {
    if (shared.links != nullptr)
      action(*shared.links);
  };
  if (on_network_thread(owner.actors()))
    run();
  else
    owner.post(std::move(run));
}

} // namespace

void run_and_wait(network& owner, std::function<void()> action) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(action));
  auto finished = task->get_future();
  loop_of(owner.actors()).post([task] { (*task)(); });
  finished.get();
}

network::system::system() {
  // Only `set`, as `parse` would read a file from the working directory. One sharing thread does
  // not poll, and with no deserialisation workers a message crosses no thread on its way in.
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("scheduler.max-threads", 1);
  config.set("middleman.workers", 0);
  config.set("middleman.attach-utility-actors", true);
  config.set("logger.inline-output", true);
  // Types travel by these names.
  config.add_message_type<batch<from_client>>("c>")
      .add_message_type<batch<to_client>>(">c")
      .add_message_type<batch<to_tracker>>(">j")
      .add_message_type<batch<from_tracker>>("j>")
      .add_message_type<batch<to_head>>(">h")
      .add_message_type<batch<from_head>>("h>")
      .add_message_type<batch<to_registry>>(">r")
      .add_message_type<batch<to_owner>>(">o")
      .add_message_type<batch<co::to_service>>(">k")
      .add_message_type<batch<co::from_service>>("k>")
      .add_message_type<batch<ds::to_dispatcher>>(">d")
      .add_message_type<hello>("hi");
  const signals_blocked quiet;
  caf = start_system(config);
}

/// It follows the program's own static destructors. The wait is bounded, as a forked child lacks
/// the thread that may hold the gate.
[[gnu::destructor(101)]] static void close_exit_gate() {
  constexpr std::chrono::milliseconds patience{100};
  static_cast<void>(exit_gate().try_lock_until(std::chrono::system_clock::now() + patience));
}

network::network() : system_(std::make_unique<system>()) {
  run_and_wait(*this, [this] {
    system_->own_actors = {caf::actor_cast<caf::actor>(spawn_beside<guardian>(*this))};
    const auto links = spawn_beside<gateway>(*this);
    system_->own_actors.push_back(caf::actor_cast<caf::actor>(links));
    guard(*this, links, "the gateway");
  });
}

network::~network() {
  stop();
  system_->caf.reset();
}

void network::stop() {
  if (system_->stopped.exchange(true))
    return;
  run_and_wait(*this, [this] {
    system_->routes = {};
    system_->local_routes.clear();
    for (const auto& each : std::exchange(system_->services, {}))
      end_actor(each);
    for (const auto& each : std::exchange(system_->own_actors, {}))
      end_actor(each);
  });
  system_->caf->await_all_actors_done();
}

static auto unless_stopped(const network::system& all, std::function<void()> action) {
  return [&all, action = std::move(action)] {
    if (!all.stopped)
      action();
  };
}

void network::post(std::function<void()> action) {
  if (!system_->stopped)
    loop_of(*system_).post(unless_stopped(*system_, std::move(action)));
}

void network::post_and_serve(std::function<void()> action) {
  loop_of(*system_).post_and_serve(unless_stopped(*system_, std::move(action)));
}

void network::serve_until(const std::function<bool()>& done) {
  loop_of(*system_).serve_until(done);
}

void network::run_on_own_thread(std::function<void()> action) {
  loop_of(*system_).run_on_own_thread(std::move(action));
}

link_id network::reserve_link() { return static_cast<link_id>(++system_->last_link); }

void network::adopt(link_id link, std::unique_ptr<stream> dialled, link_greeting sent,
                    failure_detector life) {
  with_gateway(*this, [=, owned = std::shared_ptr(std::move(dialled))](gateway& links) {
    links.adopt(link, owned, sent, life);
  });
}

void network::accept(std::unique_ptr<stream> caller, failure_detector life) {
  const auto from = caller->receive<link_greeting>();
  with_gateway(*this, [=, link = reserve_link(), owned = std::shared_ptr(std::move(caller))](
                          gateway& links) { links.accept(link, owned, from, life); });
}

void network::tell_any(std::any message) {
  if (!on_network_thread(*system_))
    post([this, message = std::move(message)]() mutable { tell_any(std::move(message)); });
  else if (const auto route = system_->local_routes.find(message.type());
           route != system_->local_routes.end())
    route->second(std::move(message));
}

template <class Incoming> void network::adopt_local(link_id link, descriptor socket) {
  with_gateway(*this, [link, owned = std::make_shared<stream>(std::move(socket))](gateway& links) {
    links.adopt_local<Incoming>(link, owned);
  });
}

template void network::adopt_local<from_client>(link_id, descriptor);
template void network::adopt_local<to_client>(link_id, descriptor);

void network::close(link_id link) {
  post([this, link] {
    if (system_->links != nullptr)
      system_->links->close(link);
  });
}

template <class Channel> void network::send(link_id link, batch<Channel> records) {
  if (!on_network_thread(*system_))
    post([this, link, records = std::move(records)]() mutable { send(link, std::move(records)); });
  else if (link == link_id::self)
    deliver(*system_, link, std::move(records));
  else if constexpr (!std::is_same_v<Channel, to_supervisors>)
    if (system_->links != nullptr)
      system_->links->transmit(link, std::move(records));
}

template void network::send(link_id, batch<from_client>);
template void network::send(link_id, batch<to_client>);
template void network::send(link_id, batch<to_tracker>);
template void network::send(link_id, batch<from_tracker>);
template void network::send(link_id, batch<to_head>);
template void network::send(link_id, batch<from_head>);
template void network::send(link_id, batch<to_registry>);
template void network::send(link_id, batch<to_owner>);
template void network::send(link_id, batch<to_supervisors>);
template void network::send(link_id, batch<co::to_service>);
template void network::send(link_id, batch<co::from_service>);
template void network::send(link_id, batch<ds::to_dispatcher>);

std::unique_ptr<watch> network::watch_readable(descriptor source, std::function<void()> readable) {
  const int number = source.get();
  return std::make_unique<socket_events>(loop_of(*system_), number,
                                         std::make_shared<descriptor>(std::move(source)),
                                         std::move(readable));
}

} // namespace troupe::net
