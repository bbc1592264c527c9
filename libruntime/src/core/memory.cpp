#include "core/memory.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "core/cgroup.hpp"
#include "core/descriptor.hpp"
#include "core/limits.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

bool leaves_too_little(std::uint64_t used, std::uint64_t limit) {
  return used > limit - std::min<std::uint64_t>(limit / 10, 2 * limits::gib);
}

} // namespace

memory_gauge::memory_gauge(const fs::path& root) : proc_(root / "proc"), kills_(proc_ / "vmstat") {
  const auto total = figure_in(text_of(proc_ / "meminfo"), "MemTotal:");
  machine_bytes_ =
      total ? *total * limits::kib
            : static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const auto [unified, folders] = cgroups_of(root, "memory");
  unified_ = unified;
  for (const auto& folder : folders) {
    const auto limit =
        figure_in(text_of(folder / (unified_ ? "memory.max" : "memory.limit_in_bytes")), "");
    if (limit && *limit < machine_bytes_)
      groups_.push_back({folder, *limit});
    if (auto events = folder / (unified_ ? "memory.events" : "memory.oom_control");
        figure_in(text_of(events), "oom_kill"))
      kills_ = std::move(events);
  }
}

std::uint64_t memory_gauge::limit() const {
  auto least = machine_bytes_;
  for (const auto& each : groups_)
    least = std::min(least, each.limit);
  return least;
}

bool memory_gauge::is_short() const {
  const auto is_full = [&](const group& each) {
    auto used =
        figure_in(text_of(each.folder / (unified_ ? "memory.current" : "memory.usage_in_bytes")),
                  "")
            .value_or(0);
    if (!leaves_too_little(used, each.limit))
      return false;
    const auto statistics = text_of(each.folder / "memory.stat");
    for (const std::string cache : {"inactive_file", "active_file"})
      used -=
          std::min(used, figure_in(statistics, unified_ ? cache : "total_" + cache).value_or(0));
    return leaves_too_little(used, each.limit);
  };
  const auto available = figure_in(text_of(proc_ / "meminfo"), "MemAvailable:");
  return (available &&
          leaves_too_little(machine_bytes_ - std::min(machine_bytes_, *available * limits::kib),
                            machine_bytes_)) ||
         std::any_of(groups_.begin(), groups_.end(), is_full);
}

std::optional<std::uint64_t> memory_gauge::kills() const {
  return figure_in(text_of(kills_), "oom_kill");
}

void volunteer_for_memory_kills() {
  // As if it had half of all memory more: enough to come before a node with a full store, and not
  // before a stranger that has taken most of the machine.
  constexpr std::uint64_t extra = 500;
  constexpr std::uint64_t most = 1000;
  constexpr const char* path = "/proc/self/oom_score_adj";
  const auto score = std::min(most, figure_in(text_of(path), "").value_or(0) + extra);
  if (const descriptor file(::open(path, O_WRONLY | O_CLOEXEC)); file)
    write_at(file.get(), std::to_string(score), 0);
}

} // namespace troupe
