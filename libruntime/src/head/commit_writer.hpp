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
  template <class Disk>
  void write(net::network& net, Disk& disk, const std::vector<change>& changes) {
    thread_.run([&] {
      try {
        disk.commit(changes);
        net.tell(commit_ended<Channel>{});
      } catch (const std::exception& thrown) {
        net.tell(commit_ended<Channel>{thrown.what()});
      }
    });
  }

  void stop() { thread_.stop(); }

private:
  thread_pool thread_{{.most_threads = 1, .resident = true}};
};

} // namespace troupe::head
