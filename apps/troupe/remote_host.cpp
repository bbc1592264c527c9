#include "remote_host.hpp"

#include <map>
#include <sstream>

#include <fmt/core.h>
#include <unistd.h>

#include "core/process.hpp"
#include "node/executables.hpp"

namespace troupe::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view with_libraries =
    R"(LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" )";

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + '\'';
}

std::string text_in(const descriptor& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), limits::mib, "cannot read what ssh printed");
}

} // namespace

std::string remote_host::run(const std::string& script, const std::vector<std::string>& arguments,
                             std::string_view input) const {
  // ssh hands one string to the user's shell, whichever that is, so every word is quoted for it.
  auto command = "sh -c " +
                 shell_word(R"((umask 077 && mkdir -p -- "$0") && cd -- "$0" && )" + script) + ' ' +
                 shell_word(cluster_.remote_dir.starts_with("~/") ? cluster_.remote_dir.substr(2)
                                                                  : cluster_.remote_dir);
  for (const auto& each : arguments)
    command += ' ' + shell_word(each);
  const auto in = anonymous_file("input", 0);
  const auto out = anonymous_file("output", 0);
  const auto errors = anonymous_file("errors", 0);
  if (!write_at(in.get(), input, 0))
    throw_errno("cannot hold what is to be sent");
  process_plan plan{
      cluster_.ssh_command.front(),
      cluster_.ssh_command,
      {{in.get(), STDIN_FILENO}, {out.get(), STDOUT_FILENO}, {errors.get(), STDERR_FILENO}}};
  plan.has = process_plan::apart::nothing;
  // ssh takes the first value of an option, so the user's own come first.
  plan.words.insert(plan.words.end(), {"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o",
                                       "ServerAliveInterval=5", "--", destination_, command});
  const int status = await_process(start_process(std::move(plan), "cannot run ssh"));
  if (status == 0)
    return text_in(out);
  std::string last = "ssh " + describe_exit(status);
  std::istringstream lines(text_in(errors));
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of("\r ") + 1);
    if (!line.empty())
      last = line.starts_with("troupe: ") ? line.substr(line.find(' ') + 1) : line;
  }
  throw error(fmt::format("on host {}: {}", destination_, last));
}

void remote_host::copy(std::string_view bytes, const std::string& path) const {
  // By way of a draft, so that a copy that is cut short counts for nothing, and a running one lives
  // on.
  run(R"sh(mkdir -p lib && cat >"$1.$$" && [ $(wc -c <"$1.$$") -eq "$2" ] && chmod u+x "$1.$$" && mv -f "$1.$$" "$1" || { rm -f "$1.$$"; false; })sh",
      {path, std::to_string(bytes.size())}, bytes);
}

void remote_host::equip() const {
  const node::program_file program;
  // The config may have the password of a database.
  const auto sums = run(
      R"(umask 077 && cat >"cluster.toml.$$" && mv -f "cluster.toml.$$" cluster.toml && { sha256sum troupe 2>/dev/null || true; })",
      {}, config::read_config(cluster_.file));
  if (sums.find(program.hash()) == std::string::npos)
    copy(program.bytes(), "troupe");
  // The loader names only the first layer of what is missing.
  std::map<std::string, fs::path> libraries;
  for (const auto& each : own_libraries())
    libraries.emplace(each.name, each.file);
  for (bool copied = true; std::exchange(copied, false);) {
    std::istringstream lines(
        run(std::string(with_libraries) + "LD_TRACE_LOADED_OBJECTS=1 ./troupe"));
    for (std::string name, rest; lines >> name && std::getline(lines, rest);) {
      if (const auto lacking = libraries.find(name);
          lacking != libraries.end() && rest.ends_with("=> not found")) {
        copy(node::program_file(libraries.extract(lacking).mapped()).bytes(), "lib/" + name);
        copied = true;
      }
    }
  }
}

void remote_host::start(const std::vector<std::string>& nodes, const std::string& secret) const {
  run(std::string(with_libraries) + R"(./troupe start-here --config cluster.toml "$@")", nodes,
      secret);
}

std::size_t remote_host::stop(const std::vector<std::string>& nodes) const {
  std::istringstream lines(run("if [ -x troupe ]; then " + std::string(with_libraries) +
                                   R"(./troupe stop-here --config cluster.toml "$@"; fi)",
                               nodes));
  // The user's shell may have printed something of its own.
  std::size_t stopped = 0;
  for (std::string line; std::getline(lines, line);)
    stopped += line.starts_with("stopped node ") ? 1 : 0;
  return stopped;
}

} // namespace troupe::cli
