#pragma once

namespace troupe::node {

/// If the head has started this process as the driver of a detached actor, this serves as that and
/// never returns.
void serve_if_detached_driver();

} // namespace troupe::node
