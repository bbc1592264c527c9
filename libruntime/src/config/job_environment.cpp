#include "config/job_environment.hpp"

#include <algorithm>
#include <array>
#include <sstream>

namespace troupe::config {
namespace {

constexpr const char* thread_count = "OMP_NUM_THREADS";

bool describes_host(std::string_view name) {
  constexpr std::array names{"HOST",
                             "HOSTNAME",
                             "TMPDIR",
                             "DISPLAY",
                             "XDG_RUNTIME_DIR",
                             "DBUS_SESSION_BUS_ADDRESS",
                             "NOTIFY_SOCKET",
                             "JOURNAL_STREAM",
                             "CUDA_VISIBLE_DEVICES",
                             "CUDA_DEVICE_ORDER",
                             "HIP_VISIBLE_DEVICES",
                             "ROCR_VISIBLE_DEVICES",
                             "GPU_DEVICE_ORDINAL",
                             "ZE_AFFINITY_MASK"};
  constexpr std::array starts{"TROUPE_", "SSH_", "SLURM", "KUBERNETES_", "NVIDIA_", "CUDA_MPS_"};
  return std::find(names.begin(), names.end(), name) != names.end() ||
         std::ranges::any_of(starts, [&](const char* each) { return name.starts_with(each); });
}

} // namespace

variable_map variables_for_job(variable_map driver) {
  std::erase_if(driver, [](const auto& each) { return describes_host(each.first); });
  return driver;
}

variable_map variables_on_node(variable_map job, const variable_map& node) {
  if (const auto listed = node.find("TROUPE_KEEP_ENV"); listed != node.end()) {
    auto text = listed->second;
    std::replace(text.begin(), text.end(), ',', ' ');
    std::istringstream names(text);
    for (std::string name; names >> name;) {
      job.erase(name);
      if (const auto own = node.find(name); own != node.end())
        job.insert(*own);
    }
  }
  for (const auto& each : node)
    if (describes_host(each.first) || each.first == thread_count)
      job.insert(each);
  return job;
}

void fit_threads(variable_map& variables, int threads) {
  if (auto& count = variables[thread_count]; count.empty())
    count = std::to_string(threads);
  for (const char* binding : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"})
    variables.erase(binding);
}

} // namespace troupe::config
