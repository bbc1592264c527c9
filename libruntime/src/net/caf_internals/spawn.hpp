/// How actors come to run on our threads, where CAF's own `spawn` would give them to its scheduler.
#pragma once

#include <utility>

#include <caf/actor_system.hpp>
#include <caf/io/middleman.hpp>

#include "core/thread_pool.hpp"

namespace troupe::net {

/// Spawns `Broker(settings, args...)` on the event loop. Only on the network's thread.
template <class Broker, class... Args> auto spawn_broker(caf::actor_system& all, Args&&... args) {
  caf::actor_config settings{&all.middleman().backend()};
  return all.spawn_class<Broker, caf::no_spawn_options>(settings, std::forward<Args>(args)...);
}

/// Runs actors on a pool of threads, where they may block. CAF's detached actors would each keep a
/// thread for life.
class pooled_unit final : public caf::execution_unit {
public:
  pooled_unit(caf::actor_system& system, thread_pool& threads)
      : execution_unit(&system), threads_(threads) {}

  /// The job owns the count that comes with `scheduled`, as a pool that stops drops its jobs.
  void exec_later(caf::resumable* scheduled) override {
    caf::intrusive_ptr<caf::resumable> actor(scheduled, false);
    if (stays_on_thread_) {
      *next_ = std::move(actor);
      return;
    }
    threads_.run([this, next = std::move(actor)]() mutable {
      next_ = &next;
      while (auto running = std::exchange(next, nullptr))
        while (running && running->resume(this, 1) == caf::resumable::resume_later)
          if (next) // Its further messages might wait for the actor that it has handed over to.
            exec_later(running.detach());
      next_ = nullptr;
    });
  }

  template <class Actor, class... Args> auto spawn(Args&&... args) {
    caf::actor_config settings{this};
    return system().spawn_class<Actor, caf::hidden + caf::lazy_init>(settings,
                                                                     std::forward<Args>(args)...);
  }

  /// `on_this_thread` is for the last thing that an actor of this unit does with a message.
  template <class Handle, class Message>
  void send(const Handle& actor, Message message, bool on_this_thread) {
    stays_on_thread_ = on_this_thread && !*next_;
    actor->eq_impl(caf::make_message_id(), nullptr, this, std::move(message));
    stays_on_thread_ = false;
  }

private:
  static inline thread_local bool stays_on_thread_ = false;
  /// The actor that this thread is to run next.
  static inline thread_local caf::intrusive_ptr<caf::resumable>* next_ = nullptr;

  thread_pool& threads_;
};

/// The base of an actor of a `pooled_unit`.
template <class Interface> class pooled_actor : public Interface::base {
public:
  explicit pooled_actor(caf::actor_config& settings) : Interface::base(settings) {}

  /// Such an actor has no timeouts, requests or streams to end. CAF's own cleanup would still tell
  /// its clock's thread, by a short queue that blocks every thread when many actors end at once.
  bool cleanup(caf::error&& reason, caf::execution_unit* host) override {
    if (!this->mailbox().closed())
      this->mailbox().close();
    // NOLINTNEXTLINE(bugprone-parent-virtual-call)
    return caf::monitorable_actor::cleanup(std::move(reason), host);
  }
};

} // namespace troupe::net
