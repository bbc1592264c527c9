#pragma once

#include <string>

#include <troupe/gang_types.hpp>

#include "protocol/slots.hpp"

namespace troupe::api {

/// Throws `error` for options that make no sense.
protocol::slot_wish wish_from(const allocation_options& options);
protocol::slot_wish wish_from(const gang_options& options);

/// As `troupe::allocate`. Errors call it `name`.
allocation allocate(const protocol::slot_wish& wish, const std::string& name = {});

} // namespace troupe::api
