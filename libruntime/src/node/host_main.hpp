#pragma once

namespace troupe::node {

/// If a node has started this process as a host of durable actors, or for a trial, this serves as
/// that and never returns.
void serve_if_host();

} // namespace troupe::node
