#include "node/description.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace troupe::node {

std::string describe(const protocol::drain_report& left) {
  std::vector<std::string> parts;
  for (const auto& [count, noun] : {std::pair(left.tasks, "task"),
                                    {left.actors, "actor"},
                                    {left.objects, "object"},
                                    {left.shards, "shard"}})
    if (count > 0)
      parts.push_back(counted(static_cast<std::int64_t>(count), noun));
  return fmt::format("{}{}", fmt::join(parts, " and "),
                     left.obstacle.empty() ? "" : "; " + printable(left.obstacle));
}

} // namespace troupe::node
