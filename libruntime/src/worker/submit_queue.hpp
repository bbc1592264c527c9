#pragma once

#include <cstddef>
#include <deque>
#include <string>

#include "core/codec.hpp"
#include "core/limits.hpp"
#include "protocol/task.hpp"

namespace troupe::worker {

/// Plain tasks that the driver has yet to send, oldest first. Here each is a few dozen bytes, where
/// its node and its tracker would keep a kilobyte.
class submit_queue {
public:
  bool empty() const { return pages_.empty(); }

  void push(const protocol::task_spec& spec) {
    if (pages_.empty() || pages_.back().size() >= page_bytes)
      pages_.emplace_back().reserve(page_bytes + limits::kib);
    codec::append(pages_.back(), spec);
    const auto function = static_cast<std::size_t>(spec.function);
    if (function >= counts_.size())
      counts_.resize(function + 1);
    ++counts_[function];
  }

  protocol::task_spec pop() {
    codec::decoder in(std::string_view(pages_.front()).substr(taken_));
    auto spec = in.next<protocol::task_spec>();
    taken_ = in.empty() ? 0 : pages_.front().size() - in.left();
    if (in.empty())
      pages_.pop_front();
    --counts_[static_cast<std::size_t>(spec.function)];
    return spec;
  }

  /// By function.
  const std::vector<std::uint64_t>& counts() const { return counts_; }

private:
  static constexpr std::size_t page_bytes = 60 * limits::kib;

  std::deque<std::string> pages_;
  /// Of the first page.
  std::size_t taken_ = 0;
  std::vector<std::uint64_t> counts_;
};

} // namespace troupe::worker
