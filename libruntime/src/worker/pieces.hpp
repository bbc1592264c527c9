/// Reads what a `writer` has gathered, without copying the runs that it has borrowed.
#pragma once

#include <cstdint>
#include <string_view>

#include <troupe/detail/buffer.hpp>

#include "protocol/task.hpp"

namespace troupe::worker {

/// Calls `visit(bytes)` for each run of a value, in order.
template <class Visit> void for_each_piece(const detail::writer& value, Visit visit) {
  const std::string_view own = value.own;
  std::size_t done = 0;
  for (const auto& loan : value.loans) {
    visit(own.substr(done, loan.at - done));
    visit(loan.bytes);
    done = loan.at;
  }
  visit(own.substr(done));
}

/// All of them in one run. The writer may be left without its own.
std::string take_bytes(detail::writer& written);

/// Equal bytes hash alike, however they are cut into runs. Never zero.
std::uint64_t digest_of(const detail::writer& value);
using protocol::digest_of;

} // namespace troupe::worker
