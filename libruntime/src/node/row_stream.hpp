/// Rows on a connection. Their number and their sizes have no limit.
#pragma once

#include "net/stream.hpp"
#include "storage/table.hpp"

namespace troupe::node {

/// If `rows` throws `error`, so does the other end.
void send_rows(net::stream& to, const storage::row_source& rows);
/// Throws `link_error` too.
void receive_rows(net::stream& from, const storage::table::visitor& visit);

} // namespace troupe::node
