#include "core/resources.hpp"

#include <algorithm>
#include <cstdint>

#include "core/text.hpp"

namespace troupe {

resources& operator+=(resources& total, const resources& more) {
  total.cpus += more.cpus;
  total.gpus += more.gpus;
  for (const auto& [name, amount] : more.custom)
    total.custom[name] += amount;
  return total;
}

resources& operator-=(resources& total, const resources& less) {
  total.cpus -= less.cpus;
  total.gpus -= less.gpus;
  for (const auto& [name, amount] : less.custom)
    total.custom[name] -= amount;
  return total;
}

resources operator*(resources each, int times) {
  const auto scale = [&](int& amount) {
    amount = static_cast<int>(std::min<std::int64_t>(std::int64_t{amount} * times, 1'000'000'000));
  };
  scale(each.cpus);
  scale(each.gpus);
  for (auto& [name, amount] : each.custom)
    scale(amount);
  return each;
}

int amount_of(const resources& all, const std::string& custom_name) {
  const auto found = all.custom.find(custom_name);
  return found == all.custom.end() ? 0 : found->second;
}

bool devices_fit(const resources& need, const resources& room) {
  return (need.gpus == 0 || need.gpus <= room.gpus) &&
         std::all_of(need.custom.begin(), need.custom.end(),
                     [&](const auto& item) { return item.second <= amount_of(room, item.first); });
}

bool devices_overlap(const resources& a, const resources& b) {
  return (a.gpus > 0 && b.gpus > 0) ||
         std::any_of(a.custom.begin(), a.custom.end(),
                     [&](const auto& item) { return amount_of(b, item.first) > 0; });
}

bool fits(const resources& need, const resources& room) {
  // An overcommitted node has fewer than no CPUs, and still has room for work that needs none.
  return (need.cpus == 0 || need.cpus <= room.cpus) && devices_fit(need, room);
}

std::string describe(const resources& all) {
  std::string others;
  if (all.gpus != 0)
    others += ", " + counted(all.gpus, "gpu");
  for (const auto& [name, amount] : all.custom)
    others += ", " + std::to_string(amount) + ' ' + printable(name);
  return all.cpus == 0 && !others.empty() ? others.substr(2) : counted(all.cpus, "cpu") + others;
}

} // namespace troupe
