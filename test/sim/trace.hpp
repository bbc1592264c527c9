/// Records in words.
#pragma once

#include <string>
#include <vector>

#include "protocol/batch.hpp"

namespace sim {

/// A line for each record: its name, and its fields in order.
template <class Channel>
std::vector<std::string> lines_of(const troupe::protocol::batch<Channel>& message);

/// From now on traces show the id by its number in the program.
void label(troupe::object_id id, int number);
std::string name_of(troupe::object_id id);

} // namespace sim
