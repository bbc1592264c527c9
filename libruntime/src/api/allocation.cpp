#include "api/allocation.hpp"

#include <set>

#include <fmt/core.h>

#include "api/entries.hpp"
#include "api/options.hpp"
#include "core/text.hpp"
#include "worker/client.hpp"

namespace troupe {

using namespace protocol;
using worker::client;

namespace {

void check_hosts(const std::vector<host>& hosts) {
  std::set<std::string_view> seen;
  for (const auto& each : hosts) {
    api::check_name("a host's name", each.name);
    api::check_count("a host's slots", each.slots.value_or(0));
    api::check_count("a host's max_slots", each.max_slots.value_or(0));
    if (!seen.insert(each.name).second)
      throw error(fmt::format("host {} is listed twice", quoted_text(each.name)));
  }
}

} // namespace

slot_wish api::wish_from(const allocation_options& options) {
  check_count("the count of slots", options.slots);
  check_count("the count of nodes", options.nodes);
  check_hosts(options.hosts);
  if (std::max(options.slots, options.nodes) > limits::slots)
    throw error(fmt::format("{} slots are over the limit of {}",
                            std::max(options.slots, options.nodes), limits::slots));
  if (options.slots > 0 && options.slots < options.nodes)
    throw error(
        fmt::format("{} cannot be on {} nodes", counted(options.slots, "slot"), options.nodes));
  auto each = checked_resources(options.cpus, options.gpus, options.resources);
  if (each == resources{})
    throw error("a slot needs at least a cpu, a gpu or a resource");
  const auto timeout = checked_duration("timeout", options.timeout);
  return {options.slots,
          options.nodes,
          options.map_by,
          options.oversubscribe,
          std::move(each),
          options.hosts,
          options.wait || timeout > 0,
          timeout};
}

slot_wish api::wish_from(const gang_options& options) {
  return wish_from(allocation_options{
      options.ranks, options.nodes, options.map_by, options.oversubscribe, options.cpus,
      options.gpus, options.resources, options.hosts, options.wait, options.timeout});
}

allocation api::allocate(const slot_wish& wish, const std::string& name) {
  detail::request call;
  call.arguments.own = codec::encode(wish);
  if (call.arguments.size() > limits::inline_bytes)
    throw error("an allocation's list of hosts is over the limit of " +
                format_size(limits::inline_bytes));
  auto made = client::current()->submit(
      {.kind = task_kind::allocate,
       .settings = std::make_shared<task_settings>(task_settings{.name = name})},
      call);
  detail::open(made, std::nullopt);
  return allocation(std::move(made));
}

allocation allocate(const allocation_options& options) {
  return api::allocate(api::wish_from(options));
}

std::vector<std::string> allocation::nodes() const {
  detail::entry_of(target_, "allocation");
  return codec::decode<std::vector<std::string>>(detail::open(target_, std::nullopt).data);
}

std::vector<int> allocation::lost() const {
  const auto& own = detail::entry_of(target_, "allocation");
  return own.owner->steps.observe(q::lost_slots{own.id});
}

slot allocation::operator[](int index) const { return {any().of, index}; }

slot allocation::any() const {
  detail::entry_of(target_, "allocation");
  return {*this};
}

void allocation::release() const {
  const auto& own = detail::entry_of(target_, "allocation");
  if (worker::current_context == nullptr || !worker::current_context->muted)
    own.owner->link.ask(q::release_slots{own.id});
}

} // namespace troupe
