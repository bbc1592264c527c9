#pragma once

#include <troupe/detail/gang_bridge.hpp>

#include "gang/board_client.hpp"

namespace troupe::gangs {

/// Throws `rank_failed` if another rank has failed already, or `error`.
std::unique_ptr<detail::rank_port> open_rank(board_client board, std::vector<peer> peers,
                                             const std::string& secret);

} // namespace troupe::gangs
