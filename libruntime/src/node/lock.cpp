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

descriptor try_lock(const std::filesystem::path& path, const std::string& note) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  auto file = checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600),
                      "cannot open " + printable(path.string()));
  if (auto range = whole_file(); ::fcntl(file.get(), F_SETLK, &range) != 0)
    return {};
  // It is taken on a full disk too, and then has no note.
  if (::ftruncate(file.get(), 0) == 0)
    write_at(file.get(), note, 0);
  return file;
}

std::string note_in_lock(const std::filesystem::path& path) {
  std::ifstream lock(path);
  return {std::istreambuf_iterator(lock), {}};
}

std::optional<int> holder_of_lock(const std::filesystem::path& path) {
  const descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  auto range = whole_file();
  // A holder in another pid namespace is shown as zero, which `kill` would take for our own group.
  if (!file || ::fcntl(file.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK ||
      range.l_pid <= 0)
    return std::nullopt;
  return range.l_pid;
}

descriptor take_lock(const config::cluster& cluster, const config::node& self) {
  auto file = try_lock(lock_path(cluster, self), cluster.file.native());
  if (!file)
    throw error(fmt::format("node {} is already running on this host, as process {}", self.name,
                            running_pid(cluster, self).value_or(0)));
  return file;
}

std::filesystem::path started_from(const config::cluster& cluster, const config::node& node) {
  return note_in_lock(lock_path(cluster, node));
}

std::optional<int> running_pid(const config::cluster& cluster, const config::node& node) {
  return holder_of_lock(lock_path(cluster, node));
}

} // namespace troupe::node
