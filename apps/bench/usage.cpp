#include "usage.hpp"

#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>

namespace bench {
namespace {

void add(usage& total, const std::filesystem::path& process) {
  std::ifstream status(process / "status");
  for (std::string word; status >> word;)
    if (double kib = 0; (word == "VmRSS:" || word == "VmHWM:") && status >> kib)
      (word == "VmRSS:" ? total.resident_bytes : total.peak_bytes) += kib * 1024;
}

} // namespace

usage memory_in_use() {
  usage total;
  add(total, "/proc/self");
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream children(thread.path() / "children");
    for (std::string pid; children >> pid;)
      add(total, "/proc/" + pid);
  }
  return total;
}

double own_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::function<void()> with_driver_cost(const std::string& name, double amount,
                                       std::function<void()> body) {
  return [=, body = std::move(body)] {
    const double before = own_cpu_seconds();
    body();
    std::printf("sample %s_driver %f\n", name.c_str(), amount / (own_cpu_seconds() - before));
  };
}

} // namespace bench
