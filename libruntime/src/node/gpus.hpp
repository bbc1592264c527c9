/// Which of its host's GPUs a node has.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/descriptor.hpp"
#include "core/process.hpp"

namespace troupe::node {

/// The devices that such a value of CUDA_VISIBLE_DEVICES lets CUDA see: those before the first
/// entry that is invalid or repeated. `installed` is how many the host has, if that is known.
std::vector<std::string> visible_gpus(std::string_view list, std::optional<int> installed);

class gpu_claim {
public:
  /// Takes the first `count` of the devices that `variables` shows, and that no other claim with
  /// the same `secret` has on this host. An empty one excludes nobody. Throws `error` if there are
  /// too few.
  gpu_claim(int count, const std::string& secret, variable_map variables = own_environment(),
            const std::filesystem::path& devices = "/dev");

  /// Those that were given, with CUDA_VISIBLE_DEVICES listing these devices if there are any.
  const variable_map& variables() const { return variables_; }

private:
  bool take(const std::string& name);

  variable_map variables_;
  std::vector<descriptor> locks_;
};

} // namespace troupe::node
