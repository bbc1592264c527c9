/// The verbs of the `troupe` program. Each throws `error` with one line that names the cause.
#pragma once

#include <filesystem>

#include "config/cluster.hpp"

namespace troupe::cli {

void init(const std::filesystem::path& file);
void check(const config::cluster& cluster, bool json);
void up(const config::cluster& cluster);
void down(const config::cluster& cluster);
void status(const config::cluster& cluster, bool json);

} // namespace troupe::cli
