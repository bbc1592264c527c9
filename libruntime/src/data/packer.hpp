#pragma once

#include <exception>

#include <troupe/detail/data_bridge.hpp>

#include "data/output_buffer.hpp"

namespace troupe::data {

/// Cuts what a pipeline gives into chunks.
class packer {
public:
  /// The first `skip` elements are made, and dropped.
  packer(detail::cursor_ptr elements, std::uint64_t skip)
      : elements_(std::move(elements)), skip_(skip) {}

  /// The one with `last` set may have no elements. A slow pipeline gives short chunks. What it
  /// throws is thrown from here, after the elements before it.
  chunk next(const chunk_limit& limit);

private:
  bool write_one(detail::writer& out, const chunk_limit& limit);

  detail::cursor_ptr elements_;
  std::uint64_t skip_;
  std::uint64_t position_ = 0;
  std::size_t last_bytes_ = 0;
  std::exception_ptr thrown_;
};

} // namespace troupe::data
