#pragma once

#include "core/thread_pool.hpp"
#include "head/storage.hpp"
#include "net/network.hpp"

namespace troupe::head {

/// Tells the actor that takes `Channel` how its commit has ended: `problem` is empty on success.
template <class Channel> struct commit_ended { std::string problem; };

/// Makes an actor's commits on a thread of its own.
template <class Channel> class commit_writer {
public:
  /// Takes its thread while there are some to be had.
  commit_writer() {
    thread_.run([] {});
  }

  void write(net::network& net, storage& disk, const std::vector<change>& changes) {
    thread_.run([&] {
      try {
        const std::lock_guard lock(disk.in_use);
        disk.commit(changes);
        net.tell(commit_ended<Channel>{});
      } catch (const std::exception& thrown) {
        net.tell(commit_ended<Channel>{thrown.what()});
      }
    });
  }

  /// Runs `work` between two commits.
  void run(storage& disk, std::function<void()> work) {
    thread_.run([&disk, work = std::move(work)] {
      const std::lock_guard lock(disk.in_use);
      work();
    });
  }

  void stop() { thread_.stop(); }

private:
  thread_pool thread_{{.most_threads = 1}};
};

} // namespace troupe::head
