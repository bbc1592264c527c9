/// A survey as JSON, in the form that docs/clusters.md gives.
#pragma once

#include "core/json.hpp"
#include "node/survey.hpp"

namespace troupe::node {

json status_json(const config::cluster& cluster, const std::vector<node_report>& reports);
json detached_json(const std::vector<node_report>& reports);

} // namespace troupe::node
