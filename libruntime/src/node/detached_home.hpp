#pragma once

namespace troupe::node {

/// If the head has started this process as the home of a detached actor, this serves as that and
/// never returns.
void serve_if_home();

} // namespace troupe::node
