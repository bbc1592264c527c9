/// Our event loop under CAF's brokers.
#pragma once

#include <caf/io/datagram_servant.hpp>
#include <caf/io/doorman.hpp>
#include <caf/io/network/multiplexer.hpp>
#include <caf/io/scribe.hpp>
#include <caf/logger.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>

#include "net/event_loop.hpp"

namespace troupe::net {

/// Stands in for CAF's own multiplexer, which only one thread can run. It opens no socket: all of
/// ours are authenticated first, and come in a `stream_scribe`.
class caf_backend final : public caf::io::network::multiplexer {
public:
  explicit caf_backend(caf::actor_system* owner) : multiplexer(owner) {}

  ~caf_backend() override {
    ended_ = true;
    loop.drain();
  }

  /// A thread that has spawned an actor holds CAF's logger, and the system's end would wait for it.
  event_loop loop{[] { caf::logger::set_current_actor_system(nullptr); }};

  void exec_later(caf::resumable* work) override {
    const auto kind = work->subtype();
    if (kind == caf::resumable::io_actor || kind == caf::resumable::function_object)
      loop.post([this, work] { resume(work); });
    else
      system().scheduler().enqueue(work);
  }

  void run() override { loop.run(); }

  supervisor_ptr make_supervisor() override {
    struct finisher final : supervisor {
      explicit finisher(event_loop& watched) : loop(watched) {}
      ~finisher() override { loop.finish(); }
      event_loop& loop;
    };
    return std::make_unique<finisher>(loop);
  }

private:
  using native_socket = caf::io::network::native_socket;
  using datagrams = caf::io::datagram_servant_ptr;
  static constexpr auto refusal = caf::sec::feature_disabled;

  void resume(caf::resumable* work) {
    constexpr std::size_t messages_in_a_turn = 300;
    if (ended_)
      return caf::scheduler::abstract_coordinator::cleanup_and_release(work);
    const auto next = work->resume(this, messages_in_a_turn);
    if (next == caf::resumable::resume_later)
      exec_later(work);
    else
      intrusive_ptr_release(work);
  }

  // CAF uses these only for manual multiplexing, and for sockets of its own.
  bool try_run_once() override { return false; }
  void run_once() override {}
  caf::io::scribe_ptr new_scribe(native_socket) override { return nullptr; }
  caf::io::doorman_ptr new_doorman(native_socket) override { return nullptr; }
  datagrams new_datagram_servant(native_socket) override { return nullptr; }
  datagrams new_datagram_servant_for_endpoint(native_socket,
                                              const caf::io::network::ip_endpoint&) override {
    return nullptr;
  }
  caf::expected<caf::io::scribe_ptr> new_tcp_scribe(const std::string&, std::uint16_t) override {
    return refusal;
  }
  caf::expected<caf::io::doorman_ptr> new_tcp_doorman(std::uint16_t, const char*, bool) override {
    return refusal;
  }
  caf::expected<datagrams> new_remote_udp_endpoint(const std::string&, std::uint16_t) override {
    return refusal;
  }
  caf::expected<datagrams> new_local_udp_endpoint(std::uint16_t, const char*, bool) override {
    return refusal;
  }

  bool ended_ = false;
};

} // namespace troupe::net
