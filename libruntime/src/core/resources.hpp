#pragma once

#include <string>

#include <troupe/options.hpp>

namespace troupe {

/// What a node has, or what some work needs. A custom resource that is absent counts as zero.
struct resources {
  int cpus = 0;
  int gpus = 0;
  resource_map custom{};

  friend bool operator==(const resources&, const resources&) = default;
};

resources& operator+=(resources& total, const resources& more);
resources& operator-=(resources& total, const resources& less);

/// An amount that would overflow becomes a thousand million.
resources operator*(resources each, int times);

bool fits(const resources& need, const resources& room);

/// Whether everything but the CPUs fits.
bool devices_fit(const resources& need, const resources& room);

/// Whether the need goes beyond CPUs, which are the only thing lent out while work is blocked.
inline bool needs_devices(const resources& need) { return need.gpus > 0 || !need.custom.empty(); }

/// Whether both have some of the same thing, CPUs aside.
bool devices_overlap(const resources& a, const resources& b);

int amount_of(const resources& all, const std::string& custom_name);

/// Such as "2 cpus, 1 gpu, 1 ssd".
std::string describe(const resources& all);

} // namespace troupe
