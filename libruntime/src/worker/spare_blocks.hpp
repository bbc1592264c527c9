#pragma once

#include "worker/uplink.hpp"

namespace troupe::worker {

/// Blocks of the store that a worker has asked for ahead of its results, so that a run of results
/// of about one size waits for no answer. Guarded by the client's lock.
class spare_blocks {
public:
  explicit spare_blocks(uplink& link) : link_(link) {}

  /// A pinned block for that many bytes, if there is one. `queued` is the work that is to follow.
  std::optional<protocol::block_address> take(client_lock& held, std::uint64_t size,
                                              std::uint64_t queued) {
    constexpr std::uint64_t most_bytes = 8 * limits::mib;
    constexpr std::uint64_t most_blocks = 256;
    if (size > size_ || size < size_ / 4 * 3) {
      give_back(held);
      size_ = size;
      return std::nullopt;
    }
    const auto wanted = std::min({queued, 4 * ++run_length_, most_bytes / size_, most_blocks});
    if (blocks_.size() < (wanted + 1) / 2 && !link_.closed() && !std::exchange(is_asking_, true))
      ask(held, wanted);
    if (blocks_.empty())
      return std::nullopt;
    const auto next = blocks_.back();
    blocks_.pop_back();
    return next;
  }

  /// They leave with the next batch.
  void give_back(client_lock& held) {
    for (const auto each : std::exchange(blocks_, {}))
      link_.out(held).add(protocol::unpin{each});
    run_length_ = 0;
  }

private:
  void ask(client_lock& held, std::uint64_t count) {
    link_.ask_then(held, protocol::allocate_spares{size_, count},
                   [this, size = size_](client_lock& then, const auto& granted) {
                     is_asking_ = false;
                     if (size == size_ && run_length_ > 0)
                       return void(blocks_.insert(blocks_.begin(), granted.begin(), granted.end()));
                     for (const auto each : granted)
                       link_.send(then, protocol::unpin{each}, flush_priority::paced);
                   });
  }

  uplink& link_;
  std::vector<protocol::block_address> blocks_;
  std::uint64_t size_ = 0;
  /// How many results in a row have been of about that size.
  std::uint64_t run_length_ = 0;
  bool is_asking_ = false;
};

} // namespace troupe::worker
