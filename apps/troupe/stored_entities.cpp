#include "stored_entities.hpp"

#include <fmt/format.h>

#include "asking.hpp"
#include "config/secret.hpp"
#include "core/state_json.hpp"
#include "core/text.hpp"
#include "node/lone_state.hpp"
#include "storage/sqlite_table.hpp"
#include "worker/checkpoint.hpp"

namespace troupe::cli {

using durable::key_of;
using durable::row_kind;

std::vector<std::string> types_meant_by(const std::string& word, std::vector<std::string> types) {
  if (std::ranges::count(types, word) > 0)
    return {word};
  std::erase_if(types, [&](const std::string& each) { return !is_name_of(word, each); });
  return types;
}

stored_entities::stored_entities(const config::cluster& cluster) {
  read_ = [cluster, dialler = std::make_shared<net::dialler>(load_secret(cluster))](
              const std::string& prefix, bool keys_only, const storage::table::visitor& visit) {
    read_rows(*dialler, cluster, node::read_state{prefix, keys_only},
              "cannot read the entities of " + describe_head(cluster), visit);
  };
}

stored_entities::stored_entities(const std::filesystem::path& state_dir) {
  const auto file = state_dir / node::lone_state_file;
  if (std::error_code ignored; !exists(file, ignored))
    throw error("no program has stored entities in " + printable(state_dir.string()));
  read_ = [table = std::shared_ptr(
               storage::open_sqlite(file, durable::state_table, storage::file_use::reader))](
              const std::string& prefix, bool, const storage::table::visitor& visit) {
    table->read_all(visit, prefix);
  };
}

auto stored_entities::types() const -> std::vector<type> {
  std::vector<type> all;
  read_({static_cast<char>(row_kind::group)}, false,
        [&](std::string_view key, std::string_view value) {
          if (const auto stored = codec::decode<durable::stored_group>(value);
              stored.origin.is_entity && !stored.is_removed)
            all.push_back({protocol::group_id{protocol::number_in_key(key, 1)},
                           plain_type_name(stored.origin.type.c_str()), stored.program.name});
        });
  std::ranges::sort(all, {}, &type::name);
  return all;
}

auto stored_entities::type_named(const std::string& word) const -> type {
  const auto all = types();
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &type::name);
  const auto meant = types_meant_by(word, names);
  if (meant.size() > 1)
    throw error(fmt::format("{} could be {} or {}", quoted_text(word), printable(meant[0]),
                            printable(meant[1])));
  if (meant.empty())
    throw error(fmt::format(
        "no type of entity is named {}; {}", quoted_text(word),
        all.empty() ? "there are none"
                    : printable(fmt::format("the types are {}", fmt::join(names, ", ")))));
  return *std::ranges::find(all, meant.front(), &type::name);
}

std::uint64_t stored_entities::count(const type& of) const {
  std::uint64_t sum = 0;
  read_(key_of(row_kind::count, of.group), false,
        [&](auto, std::string_view value) { sum += codec::decode<std::uint64_t>(value); });
  return sum;
}

void stored_entities::for_each_key(const type& of,
                                   const std::function<void(std::string_view)>& visit) const {
  read_(key_of(row_kind::state, of.group), true,
        [&](std::string_view key, auto) { visit(durable::actor_in(key).first); });
}

void stored_entities::for_each_state(const type& of, const std::optional<std::string>& key,
                                     const state_visitor& visit) const {
  const auto prefix = key ? key_of(row_kind::state, of.group,
                                   protocol::shard_of(*key, protocol::shards_of_a_type), *key)
                          : key_of(row_kind::state, of.group);
  std::map<std::string, stored_form, std::less<>> forms;
  read_(prefix, false, [&](std::string_view row, std::string_view value) {
    const auto stored = codec::decode<durable::stored_state>(value);
    auto [table, in, length] = worker::open_stored_state(stored.checkpoint);
    auto form = forms.find(table);
    if (form == forms.end())
      form = forms.emplace(table, worker::shapes_in(table)).first;
    visit(durable::actor_in(row).first, form->second.read(in, length));
  });
}

} // namespace troupe::cli
