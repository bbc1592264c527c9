#include "node/lock.hpp"

#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/text.hpp"

namespace troupe::node {
namespace {

std::filesystem::path lock_path(const config::cluster& cluster, const config::node& node) {
  return directory_of(cluster, node) / "lock";
}

struct flock whole_file() {
  struct flock range {};
  range.l_type = F_WRLCK;
  return range;
}

} // namespace

descriptor take_lock(const config::cluster& cluster, const config::node& self) {
  const auto path = lock_path(cluster, self);
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  auto file = checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                      "cannot open " + printable(path.string()));
  if (auto range = whole_file(); ::fcntl(file.get(), F_SETLK, &range) != 0)
    throw error(fmt::format("node {} is already running on this host, as process {}", self.name,
                            running_pid(cluster, self).value_or(0)));
  // A node starts on a full disk too, and is then taken to be of any config.
  if (::ftruncate(file.get(), 0) == 0)
    write_at(file.get(), cluster.file.native(), 0);
  return file;
}

std::filesystem::path started_from(const config::cluster& cluster, const config::node& node) {
  std::ifstream lock(lock_path(cluster, node));
  return std::string(std::istreambuf_iterator(lock), {});
}

std::optional<int> running_pid(const config::cluster& cluster, const config::node& node) {
  const descriptor file(::open(lock_path(cluster, node).c_str(), O_RDONLY | O_CLOEXEC));
  auto range = whole_file();
  // A holder in another pid namespace is shown as zero, which `kill` would take for our own group.
  if (!file || ::fcntl(file.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK ||
      range.l_pid <= 0)
    return std::nullopt;
  return range.l_pid;
}

} // namespace troupe::node
