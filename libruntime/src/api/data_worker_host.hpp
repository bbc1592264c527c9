#pragma once

#include <memory>
#include <string>

namespace troupe::data {

/// The actor that hosts one node's data worker. Its work runs on threads of its own.
class worker_actor {
public:
  worker_actor(std::string pool, std::string name);
  ~worker_actor();

  /// Starts the worker if need be, and gives the node that it is on. It blocks for a moment, so
  /// that a crash fails a running call and the caller learns its stack. Throws if it cannot serve.
  std::string watch();

private:
  class parts;
  std::string pool_;
  std::string name_;
  std::unique_ptr<parts> parts_;
};

} // namespace troupe::data
