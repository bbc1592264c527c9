/// Makes sense of what a running job says that it waits for.
#pragma once

#include <string>
#include <vector>

#include "protocol/inquiry.hpp"

namespace troupe::history {

/// One line of reasons, in which each thing waits for the next.
struct chain {
  std::vector<protocol::object_status> links;
  /// If the last waits for an earlier one, and none of those can ever go on: that one's place.
  std::optional<std::size_t> back_to;
  /// The last waits for something that an earlier chain has shown.
  std::optional<protocol::object_status> joins;
  /// How many more roots have the same subject and state as its first link, and are left out.
  std::size_t alike = 0;
};

/// A chain from each root that no earlier chain has shown. Those that end in a cycle come first.
std::vector<chain> chains_in(const protocol::wait_report& said);

/// A line for each link. The middle of a long chain is left out.
std::vector<std::string> lines_of(const chain& reasons);

/// Such as "task parse (ID)".
std::string titled(const std::string& subject, object_id id);

} // namespace troupe::history
