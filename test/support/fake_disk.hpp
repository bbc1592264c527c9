#pragma once

#include <map>

#include "head/storage.hpp"

namespace test {

/// Stands in for one of the head's files.
using fake_disk = std::map<std::string, std::string>;

inline void commit_to(fake_disk& disk, const std::vector<troupe::head::change>& changes) {
  for (const auto& [key, value] : changes)
    value ? void(disk[key] = *value) : void(disk.erase(key));
}

} // namespace test
