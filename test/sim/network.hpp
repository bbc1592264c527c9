/// Links between simulated processes. Like TCP, a link keeps its order, holds back what a partition
/// stops, and loses only its tail.
#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "net/failure_detector.hpp"
#include "net/link_arbiter.hpp"
#include "protocol/batch.hpp"
#include "protocol/data.hpp"
#include "sim/host.hpp"
#include "sim/trace.hpp"
#include "sim/world.hpp"

namespace sim {

using troupe::net::failure_detector;
using troupe::net::rhythm;

using troupe::link_id;
namespace protocol = troupe::protocol;

/// A process with links: what `net::network` is to the product.
class station : public process {
public:
  station(std::string name, host& machine);

  host& machine;
  action on_death = [] {};
  /// It was the head, and another has taken the lease.
  bool is_fenced = false;

  /// Gives the link's id here, and there. Each end closes it after its own time of silence.
  std::pair<link_id, link_id> connect(station& other, failure_detector life_here = {},
                                      failure_detector life_there = {});
  /// The same, as that peer, whose earlier link there ends first. Gives the link's id here.
  link_id dial(station& other, troupe::object_id peer, failure_detector life_here,
               failure_detector life_there);
  /// Whether a connection could be made now.
  bool can_dial(const station& other) const;
  void close(link_id link);
  /// Breaks its links to another host, as a firewall that forgets them does.
  void reset_links(const host& other);

  /// Has `handler(batch)` take a channel's messages, by way of `queue`.
  template <class Channel, class Handler> void serve(mailbox& queue, Handler handler) {
    std::get<route<Channel>>(routes_) = [&queue, handler](protocol::batch<Channel> message) {
      queue.post([handler, message = std::move(message)] { handler(message); });
    };
  }
  void on_link_lost(mailbox& queue, const std::function<void(link_id)>& handler);

  template <class Channel> void send(link_id link, protocol::outbox<Channel>& news) {
    news.drain([&](protocol::batch<Channel> message) {
      note(link, message.records,
           world::tracing() ? lines_of(message) : std::vector<std::string>());
      transmit(link, [message = std::move(message)](station& receiver, link_id from) mutable {
        message.link = from;
        std::get<route<Channel>>(receiver.routes_)(std::move(message));
      });
    });
  }

  template <class Channel, class Record> void send_one(link_id link, const Record& record) {
    protocol::outbox<Channel> one;
    one.add(record);
    send(link, one);
  }

  /// Called for each message that any station sends.
  static inline action on_message = [] {};

protected:
  void died() override;

private:
  using payload = std::function<void(station&, link_id)>;
  template <class Channel> using route = std::function<void(protocol::batch<Channel>)>;

  struct link_end {
    station& owner;
    link_id id;
    failure_detector life;
    link_end* peer = nullptr;
    /// What is on its way to this end, and when it is due.
    std::deque<std::pair<instant, payload>> incoming{};
    /// As in TCP, a packet that is dropped is sent again after twice as long each time.
    bool retrying = false;
    span backoff{};
    bool heard = false;
    bool closed = false;
  };

  link_end& add_end(failure_detector life);
  void note(link_id link, std::string_view bytes, const std::vector<std::string>& lines);
  void transmit(link_id link, payload message);
  static void push(link_end& to, payload message);
  static void pull(link_end& at);
  /// Loses some of what has yet to arrive, and tells the other end.
  static void hang_up(link_end& from);
  void beat();
  static void send_heartbeat(link_end& from);

  troupe::net::link_arbiter arbiter_;
  std::uint64_t beats_ = 0;
  std::map<link_id, link_end> links_;
  std::tuple<route<protocol::from_client>, route<protocol::to_client>, route<protocol::to_tracker>,
             route<protocol::from_tracker>, route<protocol::to_head>, route<protocol::from_head>,
             route<protocol::to_registry>, route<protocol::to_owner>,
             route<protocol::to_supervisors>, route<protocol::co::to_service>,
             route<protocol::co::from_service>, route<protocol::ds::to_dispatcher>>
      routes_;
  std::vector<std::function<void(link_id)>> loss_handlers_;
  ticker heart_{*this, [this] { beat(); }};
};

/// How long a packet takes.
span latency(const host& from, const host& to);

} // namespace sim
