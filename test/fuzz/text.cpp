// The small parsers. An input's first byte chooses one.
#include <algorithm>
#include <cstring>

#include <troupe/errors.hpp>

#include "config/address.hpp"
#include "config/secret.hpp"
#include "core/cgroup.hpp"
#include "core/text.hpp"
#include "fuzz/targets.hpp"
#include "net/frames.hpp"
#include "observe/stack.hpp"
#include "protocol/batch.hpp"
#include "scheduler/worker_exit.hpp"

namespace fuzz {
namespace {

using namespace troupe;
using protocol::blame_page;

bool size(std::string_view text) {
  const auto bytes = parse_size(text);
  require(!bytes || *bytes < std::uint64_t{1} << 63U, "a size is in range");
  return bytes.has_value();
}

bool time(std::string_view text) {
  const auto length = parse_duration(text);
  require(!length || length->count() >= 0, "a duration is not negative");
  return length.has_value();
}

bool count(std::string_view text) {
  const auto number = parse_count(text, 1000);
  require(!number || (*number >= 0 && *number <= 1000), "a count is in range");
  return number.has_value();
}

bool address(std::string_view text) {
  const auto where = troupe::config::parse_address(text);
  const auto again = where ? troupe::config::parse_address(to_string(*where)) : std::nullopt;
  require(!where || (again && again->host == where->host && again->port == where->port),
          "an address survives a round trip");
  return where.has_value();
}

bool escapes(std::string_view text) {
  const auto shown = printable(text);
  require(
      std::none_of(shown.begin(), shown.end(), [](unsigned char letter) { return letter < ' '; }),
      "no control character is shown");
  return true;
}

bool secret(std::string_view text) {
  require(troupe::config::parse_secret(std::string(text), "secret").size() >= 16,
          "a secret is long enough");
  return true;
}

bool setup(std::string_view text) {
  const auto digits = to_digits(protocol::setup_from(text));
  require(to_digits(protocol::setup_from(digits)) == digits,
          "a worker's setup survives a round trip");
  return true;
}

bool kernel_files(std::string_view text) {
  const auto group = cgroup_in(text, "memory");
  require(!group || group->starts_with('/'), "a cgroup's path is absolute");
  return figure_in(text, "oom_kill").has_value() || group.has_value();
}

bool stack(std::string_view text) {
  const auto shown = observe::readable_stack(std::string(text));
  require(shown.empty() || shown.starts_with("  at "), "a stack is a list of frames");
  return !shown.empty();
}

/// What a worker leaves, after its tasks have written over it.
bool scribbled_page(std::string_view bytes) {
  constexpr auto head = offsetof(blame_page, stack);
  constexpr std::size_t most_slots = 64;
  static auto* const page = static_cast<blame_page*>(std::calloc(1, sizeof(blame_page)));
  std::string all(bytes);
  all.resize(head + most_slots * sizeof(blame_page::slot));
  std::memcpy(static_cast<void*>(page), all.data(), head);
  std::memcpy(page->slots.data(), all.data() + head, most_slots * sizeof(blame_page::slot));
  page->slots_used = bytes.size() % most_slots;
  const auto report = scheduler::examine(*page, std::nullopt);
  require(!report.how.empty() && report.tasks.size() + report.actors.size() <= page->slots_used,
          "a report says how the worker ended, and lists no more than it ran");
  return true;
}

bool framing(std::string_view bytes) {
  std::vector<char> again;
  const auto used =
      net::read_frames(bytes, [&](std::string_view records) { net::append_frame(again, records); });
  require(std::string_view(again.data(), again.size()) == bytes.substr(0, used),
          "frames survive a round trip");
  return used > 0;
}

constexpr std::array parsers{size,         count, address,        escapes, secret, setup,
                             kernel_files, stack, scribbled_page, time,    framing};

bool check_text(std::string_view bytes) try {
  return !bytes.empty() &&
         parsers.at(static_cast<unsigned char>(bytes[0]) % parsers.size())(bytes.substr(1));
} catch (const error&) {
  return false;
} catch (const codec::malformed&) {
  return false;
}

std::vector<std::string> sample_text() {
  const std::string frames =
      "_ZN6troupe6worker7crashedEi\t\n_Z5parsei\tparse.cpp:7\n_ZN6troupe6detail3runEv\t\n_"
      "ZN6troupe6worker6invokeEv\t\n";
  std::vector<char> framed;
  for (const char* records : {"first", "", "third"})
    net::append_frame(framed, records);
  std::vector<std::string> all{
      "1.5 GiB",
      "42",
      "[fe80::1%eth0]:7101",
      "line\n\x1b[2J",
      "troupe-secret-1 00112233445566778899aabbccddeeff\r\n",
      to_digits(protocol::worker_setup{protocol::version, "a", 7, {0, 1}, true, "/var/tmp"}),
      "4:cpu,memory:/a/b\n0::/\noom_kill 3\n",
      frames,
      std::string(100, '\1'),
      "1.5 min",
      {framed.data(), framed.size()}};
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i].insert(0, 1, static_cast<char>(i));
  return all;
}

} // namespace

const target text{"text", check_text, sample_text};

} // namespace fuzz
