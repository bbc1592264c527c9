#include "node/gpus.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "core/limits.hpp"
#include "core/shortage.hpp"
#include "core/text.hpp"
#include "net/peer_listener.hpp"
#include "observe/log.hpp"

namespace troupe::node {
namespace {

constexpr const char* variable = "CUDA_VISIBLE_DEVICES";

/// The numbers of NVIDIA's device files, which stay the host's inside a container.
std::vector<int> device_numbers(const std::filesystem::path& folder) {
  constexpr std::string_view prefix = "nvidia";
  std::vector<int> found;
  std::error_code ignored;
  for (const auto& each : std::filesystem::directory_iterator(folder, ignored))
    if (const auto name = each.path().filename().string(); name.starts_with(prefix))
      if (const auto number = parse_count(name.substr(prefix.size()), INT_MAX))
        found.push_back(*number);
  std::ranges::sort(found);
  return found;
}

} // namespace

std::vector<std::string> visible_gpus(std::string_view list, std::optional<int> installed) {
  std::vector<std::string> found;
  std::istringstream entries{std::string(list)};
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::string name;
    std::istringstream(entry) >> name;
    if (const auto index = parse_count(name, installed.value_or(INT_MAX) - 1))
      name = std::to_string(*index);
    else if (!name.starts_with("GPU-") && !name.starts_with("MIG-"))
      break;
    if (std::ranges::count(found, name) > 0)
      break;
    found.push_back(name);
  }
  return found;
}

gpu_claim::gpu_claim(int count, const std::string& secret, variable_map variables,
                     const std::filesystem::path& devices)
    : variables_(std::move(variables)) {
  if (count == 0)
    return;
  const auto numbers = device_numbers(devices);
  const auto installed = numbers.empty() ? std::nullopt : std::optional<int>(numbers.size());
  const auto list = variables_.find(variable);
  auto offered =
      list != variables_.end() ? visible_gpus(list->second, installed) : std::vector<std::string>();
  while (list == variables_.end() && std::ssize(offered) < limits::gpus_on_node)
    offered.push_back(std::to_string(offered.size()));
  std::vector<std::string> own;
  bool lacks_some = false;
  for (auto next = offered.begin(); next != offered.end() && std::ssize(own) < count; ++next) {
    const auto index = parse_count(*next, installed.value_or(0) - 1);
    const auto device =
        index ? "nvidia" + std::to_string(numbers.at(static_cast<std::size_t>(*index))) : *next;
    if (!secret.empty() && !take(secret + device))
      continue;
    own.push_back(*next);
    lacks_some = lacks_some || (installed && !index && list == variables_.end());
  }
  if (std::ssize(own) < count)
    throw error(fmt::format(
        "this node is to have {}, but {} is {}, which shows {}{}", counted(count, "gpu"), variable,
        list != variables_.end() ? quoted_text(list->second) : "not set", offered.size(),
        own.size() < offered.size()
            ? fmt::format(", and other nodes of this host have {}", offered.size() - own.size())
            : ""));
  variables_[variable] = fmt::format("{}", fmt::join(own, ","));
  if (lacks_some)
    observe::log(level::warn, "this node has GPUs {}, but its host has only {}",
                 variables_[variable], numbers.size());
}

/// The lock is a socket's name, which no other process can have meanwhile, and which needs no file.
bool gpu_claim::take(const std::string& name) try {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  ::SHA256(reinterpret_cast<const unsigned char*>(name.data()), name.size(), hash.data());
  locks_.push_back(net::listen_locally(fmt::format("troupe-gpu-{:02x}", fmt::join(hash, ""))));
  return true;
} catch (const shortage&) {
  throw;
} catch (const error&) {
  return false;
}

} // namespace troupe::node
