#pragma once

#include <string>

#include "core/json.hpp"
#include "history/source.hpp"

namespace troupe::dashboard {

/// In Prometheus's text format. `status` is what `troupe status --json` prints.
std::string metrics_text(const json& status, history::source& jobs);

} // namespace troupe::dashboard
