/// Connections over sockets. Within a host, only the chunks' headers go by the socket. Their
/// elements go through memory that the two ends share.
#pragma once

#include "data/site.hpp"
#include "net/stream.hpp"

namespace troupe::data {

/// Throws `net::link_error`.
std::unique_ptr<connection> connection_to_worker(std::unique_ptr<net::stream> connected);
std::unique_ptr<connection> connection_from_reader(std::unique_ptr<net::stream> connected);

} // namespace troupe::data
