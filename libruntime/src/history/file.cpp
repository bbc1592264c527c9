#include "history/file.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace troupe::history {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "troupe-history-";
constexpr std::size_t frame_header = sizeof(std::uint32_t) + sizeof(std::uint64_t);

template <class Number> void append_raw(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <class Record> void append_frame(std::string& bytes, const Record& record) {
  const auto body = codec::encode(record);
  append_raw(bytes, static_cast<std::uint32_t>(body.size()));
  append_raw(bytes, XXH3_64bits(body.data(), body.size()));
  bytes += body;
}

std::string_view take_front(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size())
    throw error("is cut short");
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

template <class Number> Number take_raw(std::string_view& bytes) {
  Number number{};
  take_front(bytes, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

template <class Record> Record take_frame(std::string_view& bytes) {
  const auto size = take_raw<std::uint32_t>(bytes);
  const auto sum = take_raw<std::uint64_t>(bytes);
  const auto body = take_front(bytes, size);
  if (XXH3_64bits(body.data(), body.size()) != sum)
    throw codec::malformed();
  return codec::decode<Record>(body);
}

void take_version(std::string_view& bytes) {
  const auto end = bytes.substr(0, 2 * magic.size()).find('\n');
  const auto version = bytes.starts_with(magic) && end != std::string_view::npos
                           ? parse_count(bytes.substr(magic.size(), end - magic.size()), INT32_MAX)
                           : std::nullopt;
  if (!version)
    throw error("is not a job's history");
  if (*version != format_version)
    throw error(fmt::format("is in format {}, and this release of Troupe reads format {}", *version,
                            format_version));
  bytes.remove_prefix(end + 1);
}

void note_if_abandoned(job_entry& job, const descriptor& file) {
  struct stat about {};
  if (job.state != job_state::running || ::fstat(file.get(), &about) != 0)
    return;
  const auto touched =
      std::chrono::seconds(about.st_mtim.tv_sec) + std::chrono::nanoseconds(about.st_mtim.tv_nsec);
  if (std::chrono::nanoseconds(now()) - touched > 5 * file_heartbeat) {
    job.state = job_state::lost;
    job.ended = touched.count();
  }
}

} // namespace

std::string to_bytes(const excerpt& whole) {
  auto bytes = fmt::format("{}{}\n", magic, format_version);
  append_frame(bytes, cover{whole.about, whole.pages.size()});
  for (const auto& each : whole.pages)
    append_frame(bytes, *each);
  return bytes;
}

excerpt from_bytes(std::string_view bytes, const cursor& from) try {
  take_version(bytes);
  auto first = take_frame<cover>(bytes);
  excerpt whole{std::move(first.about)};
  for (auto left = from == only({}) ? 0 : first.pages; left > 0; --left) {
    auto next = take_frame<page>(bytes);
    const auto which = static_cast<std::size_t>(next.kept_in);
    if (which >= track_count)
      throw codec::malformed();
    if (next.first >= from.at(which))
      whole.pages.push_back(std::make_shared<const page>(std::move(next)));
  }
  return whole;
} catch (const codec::malformed&) {
  throw error("is damaged");
}

std::uint64_t save(const excerpt& whole, const fs::path& file) {
  const auto trouble = "cannot write the history " + printable(file.string());
  if (std::error_code missing; fs::exists(file, missing) && !fs::is_regular_file(file, missing))
    throw error(trouble + ": it is not a regular file");
  auto draft = file.string() + ".XXXXXX";
  const auto made = checked(::mkostemp(draft.data(), O_CLOEXEC), trouble);
  const auto bytes = to_bytes(whole);
  if (!write_at(made.get(), bytes, 0) || ::rename(draft.c_str(), file.c_str()) != 0) {
    const int problem = errno;
    ::unlink(draft.c_str());
    throw error(trouble + ": " + errno_text(problem));
  }
  return bytes.size();
}

excerpt load(const fs::path& file, const cursor& from) {
  const auto shown = printable(file.string());
  const auto trouble = "cannot read " + shown;
  const auto opened = checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), trouble);
  auto bytes = read_all(opened.get(), 2 * magic.size(), trouble);
  try {
    std::string_view rest = bytes;
    take_version(rest);
    const auto most = from == only({}) ? frame_header + take_raw<std::uint32_t>(rest)
                                       : 2 * limits::largest_history;
    bytes += read_all(opened.get(), most, trouble);
    auto whole = from_bytes(bytes, from);
    note_if_abandoned(whole.about.job, opened);
    return whole;
  } catch (const error& problem) {
    throw error(shown + ' ' + problem.what());
  }
}

} // namespace troupe::history
