#pragma once

#include "core/thread_pool.hpp"
#include "net/network.hpp"
#include "storage/table.hpp"

namespace troupe::storage {

/// Tells the actor that takes `Channel` how its commit has ended: `problem` is empty on success.
template <class Channel> struct commit_ended { std::string problem; };

/// Makes an actor's commits on a thread of its own.
template <class Channel> class commit_writer {
public:
  /// Takes its thread while there are some to be had.
  commit_writer() {
    thread_.run([] {});
  }

  /// `commit` may throw. Whatever it refers to must last until the actor has been told.
  void write(net::network& net, std::function<void()> commit) {
    run([&net, commit = std::move(commit)] {
      try {
        commit();
        net.tell(commit_ended<Channel>{});
      } catch (const std::exception& thrown) {
        net.tell(commit_ended<Channel>{thrown.what()});
      }
    });
  }
  void write(net::network& net, table& disk, const std::vector<change>& changes) {
    write(net, [&] {
      const std::lock_guard lock(disk.in_use);
      disk.commit(epoch::head, changes);
    });
  }

  /// Runs `work` between two commits.
  void run(std::function<void()> work) { thread_.run(std::move(work)); }

  void stop() { thread_.stop(); }

private:
  thread_pool thread_{{.most_threads = 1}};
};

} // namespace troupe::storage
