#include "core/memory.hpp"

#include <algorithm>
#include <sstream>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/cgroup.hpp"
#include "core/descriptor.hpp"
#include "core/limits.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// How much of a limit may be used before memory is short.
std::uint64_t comfortable(std::uint64_t limit) {
  return limit - std::min<std::uint64_t>(limit / 10, 2 * limits::gib);
}

/// The same, before the kernel's kill is near.
std::uint64_t safe(std::uint64_t limit) { return (limit + comfortable(limit)) / 2; }

/// In bytes.
struct process_pages {
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::uint64_t shared = 0;
};

process_pages pages_of(const std::string& process) {
  process_pages all;
  std::istringstream(text_of("/proc/" + process + "/statm")) >> all.mapped >> all.resident >>
      all.shared;
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return {all.mapped * page, all.resident * page, all.shared * page};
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
    const auto high = figure_in(text_of(folder / "memory.high"), "");
    const bool is_soft = high && (!limit || *high < safe(*limit));
    if (const auto least = is_soft ? high : limit; least && *least < machine_bytes_)
      groups_.push_back({folder, *least, is_soft});
    dies_as_one_ = dies_as_one_ || figure_in(text_of(folder / "memory.oom.group"), "") == 1;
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

std::uint64_t memory_gauge::used_by(const group& each, std::uint64_t plenty) const {
  auto used =
      figure_in(text_of(each.folder / (unified_ ? "memory.current" : "memory.usage_in_bytes")), "")
          .value_or(0);
  if (used <= plenty)
    return used;
  const auto statistics = text_of(each.folder / "memory.stat");
  for (const std::string cache : {"inactive_file", "active_file"})
    used -= std::min(used, figure_in(statistics, unified_ ? cache : "total_" + cache).value_or(0));
  return used;
}

std::uint64_t memory_gauge::used_by_machine() const {
  const auto available = figure_in(text_of(proc_ / "meminfo"), "MemAvailable:");
  return available ? machine_bytes_ - std::min(machine_bytes_, *available * limits::kib) : 0;
}

bool memory_gauge::is_short() const {
  return used_by_machine() > comfortable(machine_bytes_) ||
         std::ranges::any_of(groups_, [this](const group& each) {
           return used_by(each, comfortable(each.limit)) > comfortable(each.limit);
         });
}

std::optional<std::uint64_t> memory_gauge::headroom() const {
  std::optional<std::uint64_t> least;
  const auto note = [&](std::uint64_t bound, std::uint64_t used) {
    least = std::min(least.value_or(UINT64_MAX), bound - std::min(bound, used));
  };
  if (dies_as_one_)
    note(safe(machine_bytes_), used_by_machine());
  // A group that can swap stays at its `memory.high`, and only one that cannot gets past it.
  for (const auto& each : groups_)
    if (each.is_soft || dies_as_one_)
      note(each.is_soft ? each.limit + each.limit / 100 : safe(each.limit),
           used_by(each, each.limit / 2));
  return least;
}

std::optional<std::uint64_t> memory_gauge::kills() const {
  return figure_in(text_of(kills_), "oom_kill");
}

std::uint64_t private_memory_of(int pid) {
  const auto pages = pages_of(std::to_string(pid));
  return pages.resident - pages.shared;
}

std::uint64_t address_space_left() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur - std::min(limit.rlim_cur, pages_of("self").mapped);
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
