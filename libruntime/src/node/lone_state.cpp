#include "node/lone_state.hpp"

#include <cerrno>

#include <fmt/core.h>

#include "core/text.hpp"
#include "durable/formats.hpp"
#include "durable/owner_actor.hpp"
#include "durable/registry_actor.hpp"
#include "node/lock.hpp"
#include "protocol/portable.hpp"
#include "storage/sqlite_table.hpp"

namespace troupe::node {
namespace {

using namespace protocol;

descriptor claim(const std::filesystem::path& folder) {
  const auto path = folder / "lock";
  auto lock = try_lock(path, program_invocation_short_name);
  if (!lock)
    throw error(fmt::format("program {} (process {}) is using the entities in {}; stop it, give "
                            "this one another state_dir, or run both on a cluster",
                            printable(note_in_lock(path)), holder_of_lock(path).value_or(0),
                            printable(folder.string())));
  sync_path(folder.parent_path());
  return lock;
}

/// The folder may have the entities of other programs too, which then rest.
bool is_own(const actor_origin& origin) { return origin_of_entities(origin.type).has_value(); }

} // namespace

lone_state::lone_state(net::network& net, const std::filesystem::path& folder,
                       const node_description& self)
    : lock_(claim(folder)),
      table_(storage::open_sqlite(folder / lone_state_file, durable::state_table,
                                  storage::file_use::lone_program)) {
  durable::start_registry(net, {*table_, {.can_run = is_own}});
  durable::start_owner(net, {self.name});
  net.send_one<to_registry>(link_id::self, owner_joined{self});
  net.send_one<to_registry>(link_id::self, open_directory{{program_invocation_short_name}});
}

} // namespace troupe::node
