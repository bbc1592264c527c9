#include "core/ids.hpp"

#include <ostream>

#include <fmt/core.h>
#include <sys/random.h>
#include <xxhash.h>

#include "core/invariant.hpp"

namespace troupe {

object_id id_source::next() {
  // Hashing waits for the first child, as most tasks have none.
  if (last_ == object_id{}) {
    const auto hash = XXH3_128bits(&parent_, sizeof parent_);
    last_ = {hash.high64, hash.low64};
  }
  ++last_.low;
  return last_;
}

object_id random_id() {
  object_id id;
  invariant(::getrandom(&id, sizeof id, 0) == sizeof id, "the kernel gives random bytes");
  return id;
}

std::string to_string(object_id id) { return fmt::format("{:016x}{:016x}", id.high, id.low); }

std::ostream& operator<<(std::ostream& out, object_id id) { return out << to_string(id); }

} // namespace troupe
