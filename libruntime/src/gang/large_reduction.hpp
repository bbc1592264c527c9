#pragma once

#include <troupe/detail/gang_bridge.hpp>

#include "gang/mesh.hpp"

namespace troupe::gangs {

/// Leaves every rank with the combined numbers of all, which must have as many each.
void reduce_in_place(mesh& links, heading about, const detail::number_run& numbers);

} // namespace troupe::gangs
