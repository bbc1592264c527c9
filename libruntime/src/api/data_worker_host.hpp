#pragma once

#include <memory>
#include <string>

namespace troupe::data {

/// The actor that serves for one node. Its work runs on threads of its own.
class worker_actor {
public:
  worker_actor(std::string pool, std::string name);
  ~worker_actor();

  /// Takes a moment, so that its caller learns of a crash, and its stack, as of any call's. Gives
  /// the node that it is on. Throws if it cannot serve.
  std::string watch();

private:
  class parts;
  std::string pool_;
  std::string name_;
  std::unique_ptr<parts> parts_;
};

} // namespace troupe::data
