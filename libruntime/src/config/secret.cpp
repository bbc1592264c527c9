#include "config/secret.hpp"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/ids.hpp"
#include "core/text.hpp"

namespace troupe::config {
namespace {

constexpr std::string_view format_name = "troupe-secret-";
constexpr std::string_view current_format = "troupe-secret-1 ";
constexpr std::size_t shortest_secret = 16;

} // namespace

std::filesystem::path secret_path(const cluster& all) { return all.state_dir / "secret"; }

bool make_secret(const cluster& all) {
  const auto path = secret_path(all);
  std::error_code problem;
  if (std::filesystem::exists(path, problem))
    return false;
  const auto trouble = "cannot write the cluster's secret to " + printable(path.string());
  std::filesystem::create_directories(all.state_dir, problem);
  if (problem)
    throw error(trouble + ": " + problem.message());
  // Linked into place whole, so that of several racing callers one wins and none sees a part.
  const auto draft = all.state_dir / ("secret." + to_string(random_id()));
  const auto file =
      checked(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), trouble);
  const auto line =
      std::string(current_format) + to_string(random_id()) + to_string(random_id()) + '\n';
  const bool made = write_at(file.get(), line, 0) && ::fsync(file.get()) == 0 &&
                    ::link(draft.c_str(), path.c_str()) == 0;
  const int cause = errno;
  ::unlink(draft.c_str());
  if (!made && cause != EEXIST)
    throw error(trouble + ": " + errno_text(cause));
  return made;
}

std::string load_secret(const cluster& all) {
  const auto shown = printable(secret_path(all).string());
  const descriptor file(::open(secret_path(all).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT)
    throw error("cluster " + all.name + " has no secret at " + shown +
                "; run `troupe up` or `troupe init`, or copy the file from a node");
  std::array<char, 4096> buffer{};
  const auto size = file ? ::read(file.get(), buffer.data(), buffer.size()) : -1;
  if (size < 0)
    throw_errno("cannot read the cluster's secret " + shown);
  return parse_secret({buffer.data(), static_cast<std::size_t>(size)}, shown);
}

std::string parse_secret(std::string text, const std::string& shown) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  if (text.starts_with(current_format))
    text.erase(0, current_format.size());
  else if (text.starts_with(format_name))
    throw error("the secret " + shown + " is damaged, or was written by a newer Troupe");
  if (text.size() < shortest_secret)
    throw error("the secret " + shown + " is too short; remove it and run `troupe init`");
  return text;
}

} // namespace troupe::config
