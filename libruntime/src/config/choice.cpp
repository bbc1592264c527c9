#include "config/choice.hpp"

#include <cstdlib>

#include <troupe/errors.hpp>

#include "config/secret.hpp"
#include "core/machine.hpp"
#include "core/text.hpp"

namespace troupe::config {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> either(const std::optional<std::string>& given, const char* variable) {
  return given ? given : environment(variable);
}

cluster cluster_at(const std::string& head, const char* source) {
  const auto where = parse_addresses(head);
  if (!where)
    throw error(std::string(source) + " is " + quoted_name(head) +
                "; it must be host:port, such as 10.0.0.1:7101, or a list of those with commas");
  const fs::path home =
      environment("XDG_STATE_HOME").value_or(environment("HOME").value_or(".") + "/.local/state");
  cluster made{.state_dir = fs::absolute(home / "troupe")};
  for (const auto& each : *where)
    made.nodes.push_back({.address = each, .listen = each});
  return made;
}

} // namespace

std::optional<cluster> choose_cluster(const choice& given) {
  const auto file = given.head ? std::nullopt : either(given.file, "TROUPE_CLUSTER");
  const auto head = either(given.head, "TROUPE_HEAD");
  if (file ? file->empty() : !head)
    return std::nullopt;
  auto chosen =
      file ? load_cluster(*file) : cluster_at(*head, given.head ? "--head" : "TROUPE_HEAD");
  if (const auto folder = either(given.state_dir, "TROUPE_STATE_DIR"); folder && !file)
    chosen.state_dir = fs::absolute(*folder);
  if (const auto path = either(given.secret_file, "TROUPE_SECRET_FILE"))
    chosen.secret_file = fs::absolute(*path);
  if (const auto text = environment("TROUPE_SECRET"); text && !given.secret_file)
    chosen.secret = parse_secret(*text, "in TROUPE_SECRET");
  chosen.database = environment("TROUPE_DATABASE").value_or(chosen.database);
  if (!chosen.database.empty() && !is_database_url(chosen.database))
    throw error(std::string("TROUPE_DATABASE ") + database_rule);
  return chosen;
}

std::optional<cluster> choose_coordinator(const choice& given) {
  const auto head = environment(coordinator_variable);
  if (given.file || given.head || !head)
    return choose_cluster(given);
  auto chosen = cluster_at(*head, coordinator_variable);
  chosen.secret_file = either(given.secret_file, coordinator_secret_variable).value_or("");
  return chosen;
}

descriptor advertise_coordinator(const std::vector<address>& heads, const std::string& secret) {
  auto file = anonymous_file("troupe-secret", 0);
  if (!write_at(file.get(), secret, 0))
    throw_errno("cannot hand on the secret");
  ::setenv(coordinator_variable, to_string(heads).c_str(), 1);
  ::setenv(coordinator_secret_variable, path_of_descriptor(file.get()).c_str(), 1);
  return file;
}

} // namespace troupe::config
