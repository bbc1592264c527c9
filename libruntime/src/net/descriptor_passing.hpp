/// Handing a file to another process, as one byte on a Unix socket.
#pragma once

#include "core/descriptor.hpp"

namespace troupe::net {

/// A negative `file` says that there is none, as is said too if the user has too many on their way.
/// True if it has gone. Throws `link_error`.
bool send_descriptor(int socket, int file);
/// The socket must be readable. Throws `link_error`.
descriptor receive_descriptor(int socket);

} // namespace troupe::net
