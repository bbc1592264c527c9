#include "protocol/head.hpp"

#include "core/text.hpp"

namespace troupe::protocol {

std::string too_large(std::uint64_t bytes, std::uint64_t most) {
  return "takes " + format_size(bytes) + ", over the limit of " + format_size(most) +
         " for a detached actor";
}

} // namespace troupe::protocol
