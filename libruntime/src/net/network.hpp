#pragma once

#include <any>
#include <functional>
#include <future>

#include "core/descriptor.hpp"
#include "core/ids.hpp"
#include "net/failure_detector.hpp"
#include "net/link_arbiter.hpp"
#include "net/stream.hpp"
#include "protocol/batch.hpp"

namespace troupe::net {

/// Calls back on the network's thread while a descriptor is readable. Make, use and destroy it on
/// that thread; its own callback may destroy it.
class watch {
public:
  virtual ~watch() = default;
  virtual int source() const = 0;
  virtual void pause(bool paused) = 0;
};

class timer_queue;

/// A message to one of this process's own actors, from a thread that waits for its answer.
template <class Request> struct local_call {
  Request request;
  std::shared_ptr<std::promise<typename Request::answer>> reply =
      std::make_shared<std::promise<typename Request::answer>>();

  /// For an order: answers it, or fails it with that `problem`.
  void finish(const std::string& problem) const {
    problem.empty() ? reply->set_value({})
                    : reply->set_exception(std::make_exception_ptr(error(problem)));
  }
};

/// A process's actor system and its links to other processes.
///
/// All of the runtime's actors are brokers, which share the one `event_loop` that does the I/O, so
/// a message between them wakes nobody. None of them may block. Thread-safe.
class network {
public:
  struct system;

  network();
  ~network();

  /// Closes every link, and ends every service. Later messages are dropped.
  void stop();

  /// Each hands a connected, authenticated stream to CAF. `life` says when this end sends
  /// heartbeats, and after what silence it closes the link. The first is for a stream on which this
  /// end has sent that greeting, and its link can be sent to at once. The second waits for the
  /// greeting, and throws `link_error`.
  void adopt(link_id link, std::unique_ptr<stream> dialled, link_greeting sent,
             failure_detector life = {});
  void accept(std::unique_ptr<stream> caller, failure_detector life = {});

  /// The same for the socket between a node and its worker, which brings only one channel.
  template <class Incoming> void adopt_local(link_id link, descriptor socket);

  /// An id for `adopt`, given first so that the caller can be ready for whatever the link brings.
  link_id reserve_link();

  /// What has arrived already is still delivered, and then every service gets `link_lost`.
  void close(link_id link);

  /// Sends to the service for `Channel` at the link's other end. A closed link drops the batch.
  template <class Channel> void send(link_id link, protocol::batch<Channel> records);

  template <class Channel> void send(link_id link, protocol::outbox<Channel>& pending) {
    pending.drain([&](protocol::batch<Channel> piece) { send(link, std::move(piece)); });
  }

  template <class Channel, class Record> void send_one(link_id link, const Record& record) {
    protocol::outbox<Channel> one;
    one.add(record);
    send(link, one);
  }

  /// Sends a message to the actor of this process that takes its type, if one does.
  template <class Message> void tell(Message message) { tell_any(std::move(message)); }
  /// The promise is broken if the message is dropped. Do not wait on the network's thread.
  template <class Request> std::future<typename Request::answer> ask(Request request) {
    local_call<Request> call{std::move(request)};
    auto answer = call.reply->get_future();
    tell(std::move(call));
    return answer;
  }

  /// Runs `action` later, on the network's thread.
  void post(std::function<void()> action);

  // As those of `event_loop`.
  void post_and_serve(std::function<void()> action);
  void serve_until(const std::function<bool()>& done);
  void run_on_own_thread(std::function<void()> action);

  /// Only on the network's thread.
  std::unique_ptr<watch> watch_readable(descriptor source, std::function<void()> readable);

  /// For the files that include CAF.
  system& actors() { return *system_; }

private:
  friend class timer;

  void tell_any(std::any message);

  std::weak_ptr<timer_queue> timers_;
  std::unique_ptr<system> system_;
};

/// Calls back at a steady rate. Make, use and destroy it on the network's thread.
class timer {
public:
  timer(network& owner, std::function<void()> fired);
  timer(const timer&) = delete;
  timer& operator=(const timer&) = delete;
  ~timer() { set_period({}); }

  /// Zero stops it. Setting the current period again changes nothing.
  void set_period(std::chrono::milliseconds period);

private:
  friend class timer_queue;

  std::shared_ptr<timer_queue> queue_;
  std::function<void()> fired_;
  std::chrono::milliseconds period_{};
  instant due_{};
};

} // namespace troupe::net
