#pragma once

#include <memory>

namespace troupe::node {

/// A coordination service for programs that are launched with no cluster. It listens on loopback,
/// has a secret of its own, and stores nothing.
class lone_coordinator {
public:
  /// Advertises itself in this process's environment, so make it before any thread that reads that.
  /// Throws `error`.
  lone_coordinator();
  ~lone_coordinator();

private:
  struct parts;
  std::unique_ptr<parts> parts_;
};

} // namespace troupe::node
