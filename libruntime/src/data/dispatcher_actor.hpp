#pragma once

#include "net/network.hpp"
#include "storage/table.hpp"

namespace troupe::data {

class dispatch;

/// Makes this process the dispatcher. `loaded` has read all of `disk`. Both must outlive the
/// network's `stop`.
void start_dispatcher(net::network& net, dispatch& loaded, storage::table& disk);

} // namespace troupe::data
