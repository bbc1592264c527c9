// Entities, and the state of a program that has them and runs alone.
#include <fmt/core.h>

#include <troupe/context.hpp>
#include <troupe/detail/bridge.hpp>
#include <troupe/errors.hpp>

#include "core/text.hpp"
#include "node/driver.hpp"
#include "node/lone_state.hpp"
#include "protocol/address.hpp"
#include "worker/client.hpp"

namespace troupe {

using namespace protocol;

namespace {

/// Set by this file, so that a program with no entities links no storage.
[[maybe_unused]] const bool is_offered = [] {
  node::open_lone_state = [](net::network& net, const std::filesystem::path& folder,
                             const node_description& self) -> std::shared_ptr<void> {
    return std::make_shared<node::lone_state>(net, folder, self);
  };
  return true;
}();

} // namespace

detail::handle detail::entity(const std::type_info& type, std::string_view key) {
  if (key.size() > limits::entity_key_bytes)
    throw error(fmt::format("an entity's key has {} bytes, over the limit of {}", key.size(),
                            limits::entity_key_bytes));
  const auto self = worker::client::current();
  if (!self->has_entities && decoding_depth == 0) {
    const worker::unwatched own_work;
    if (const auto problem = self->link.ask(q::open_entities{}); !problem.empty())
      throw error(problem);
    self->has_entities = true;
  }
  const std::string_view name = type.name();
  const address where{group_of_type(name), name, key};
  return self->adopt(where.id(), where.bytes());
}

std::string this_actor::key() {
  const auto* running = worker::current_context;
  if (running == nullptr || !running->durable || !address::in(*running->durable).is_entity()) {
    // A default constructor also runs where a value is read.
    if (detail::decoding_depth > 0)
      return {};
    throw error("this_actor::key() can be called only on the thread of an entity's constructor or "
                "method");
  }
  return std::string(address::in(*running->durable).key);
}

} // namespace troupe
