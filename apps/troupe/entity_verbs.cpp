#include "entity_verbs.hpp"

#include <fmt/core.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "core/state_json.hpp"
#include "flags.hpp"
#include "output.hpp"
#include "stored_entities.hpp"

namespace troupe::cli {
namespace {

void print_types(const stored_entities& stored, bool as_json) {
  auto all = json::array();
  table rows{{"TYPE", "PROGRAM", "ENTITIES"}};
  for (const auto& each : stored.types()) {
    const auto count = stored.count(each);
    all.push_back({{"type", each.name}, {"program", each.program}, {"stored", count}});
    rows.push_back({printable(each.name), printable(each.program), std::to_string(count)});
  }
  if (as_json)
    return print_json(all);
  all.empty() ? fmt::print("no entities\n") : print_rows(rows);
}

[[noreturn]] void refuse_missing(const stored_entities::type& of, const std::string& key) {
  throw error(fmt::format("there is no {} with the key {}", printable(of.name), quoted_text(key)));
}

void show_entity(const stored_entities& stored, const stored_entities::type& of,
                 const std::string& key) {
  bool exists = false;
  stored.for_each_state(of, key, [&](auto, const json& state) {
    print_json(state);
    exists = true;
  });
  if (!exists)
    refuse_missing(of, key);
}

void delete_entities(const config::cluster& cluster, const stored_entities::type& of,
                     const std::optional<std::string>& key) {
  const net::dialler dialler(load_secret(cluster));
  const auto shown = key ? fmt::format("{} {}", printable(of.name), quoted_text(*key))
                         : "every " + printable(of.name);
  if (key) {
    const auto head = dialler.dial(head_of(cluster).address, net::purpose::call);
    head->patience = limits::placement_wait + limits::driver_silence;
    if (!net::call<node::calls>(*head, protocol::remove_entity{of.group, *key}))
      refuse_missing(of, *key);
  } else {
    give_order(dialler, head_of(cluster), protocol::remove_group{of.group},
               "cannot delete " + shown);
  }
  fmt::print("deleted {}\n", shown);
}

void check_entity_words(const entity_flags& flags, const std::vector<std::string>& words) {
  const auto action = words.empty() ? "" : words.front();
  const bool takes_key = action == "show" || (action == "delete" && !flags.all);
  if (flags.all && action != "delete")
    throw usage_error("--all is only for delete");
  if (!words.empty() && !takes_key && !flags.all && action != "list" && action != "count" &&
      action != "export")
    refuse("the action", action, "must be list, count, show, export or delete");
  if (!words.empty() && words.size() != (takes_key ? 3 : 2))
    throw usage_error(action + (action == "delete" ? " takes a type, and a key or --all"
                                : takes_key        ? " takes a type and a key"
                                                   : " takes a type"));
  if (takes_key && words.back().size() > limits::entity_key_bytes)
    throw usage_error(fmt::format("a key has at most {} bytes", limits::entity_key_bytes));
  if (action == "delete" && flags.state_dir)
    throw usage_error(
        "delete needs a cluster; a program that runs alone calls stop() on the entity");
}

} // namespace

void entities(const std::function<config::cluster()>& cluster, const entity_flags& flags,
              const std::vector<std::string>& words, bool as_json) {
  check_entity_words(flags, words);
  const auto stored = flags.state_dir ? stored_entities(std::filesystem::path(*flags.state_dir))
                                      : stored_entities(cluster());
  if (words.empty())
    return print_types(stored, as_json);
  const auto& action = words[0];
  const auto type = stored.type_named(words[1]);
  if (action == "count")
    fmt::print("{}\n", stored.count(type));
  else if (action == "list")
    stored.for_each_key(type, [&](std::string_view key) {
      fmt::print("{}\n", as_json ? to_text(text_json(key)) : printable(key));
    });
  else if (action == "export")
    stored.for_each_state(type, std::nullopt, [](std::string_view key, json state) {
      fmt::print("{}\n", to_text({{"key", text_json(key)}, {"state", std::move(state)}}));
    });
  else if (action == "show")
    show_entity(stored, type, words[2]);
  else
    delete_entities(cluster(), type, flags.all ? std::nullopt : std::optional(words[2]));
}

} // namespace troupe::cli
