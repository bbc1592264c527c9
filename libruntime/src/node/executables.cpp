#include "node/executables.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "core/ids.hpp"
#include "core/text.hpp"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t most_kept = 16;

struct offer {
  std::string hash;
  std::uint64_t size;
};

std::string hash_of(const mapping& bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool is_hash(const std::string& text) {
  return text.size() == std::size_t{2} * SHA256_DIGEST_LENGTH &&
         text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

} // namespace

executable::executable(const fs::path& file)
    : file_(checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC),
                    "cannot read the program " + printable(file.string()))),
      bytes_(file_.get(), 0, static_cast<std::size_t>(::lseek(file_.get(), 0, SEEK_END)), false),
      hash_(hash_of(bytes_)) {}

void executable::ship(net::stream& node) const {
  node.send(offer{hash_, bytes_.size()});
  if (node.receive<bool>())
    return;
  node.patience = limits::driver_silence;
  node.write(bytes());
  if (const auto problem = node.receive<std::string>(); !problem.empty())
    throw net::link_error(problem);
}

executable_cache::executable_cache(fs::path folder) : folder_(std::move(folder)) {
  std::error_code problem;
  fs::create_directories(folder_, problem);
  if (problem)
    throw error("cannot make " + printable(folder_.string()) + ": " + problem.message());
  // What a node that was killed left half written.
  for (const auto& file : fs::directory_iterator(folder_, problem))
    if (!is_hash(file.path().filename()))
      fs::remove(file, problem);
}

fs::path executable_cache::path_of(const std::string& hash) const {
  return folder_ / (is_hash(hash) ? hash : "unknown");
}

void executable_cache::receive(net::stream& driver) {
  const auto [hash, size] = driver.receive<offer>();
  std::error_code missing;
  fs::last_write_time(path_of(hash), fs::file_time_type::clock::now(), missing);
  driver.send(!missing);
  if (!missing)
    return;
  std::string problem;
  try {
    store(driver, hash, size);
    evict();
  } catch (const std::exception& thrown) {
    problem = thrown.what();
  }
  driver.send(problem);
}

void executable_cache::store(net::stream& driver, const std::string& hash, std::uint64_t size) {
  const auto draft = folder_ / ("draft-" + to_string(random_id()));
  const auto trouble = "cannot store the executable in " + printable(folder_.string());
  std::string problem;
  {
    // Closed before it gets its name, as a file that is open for writing cannot be run.
    const descriptor file(::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
    if (!file)
      problem = errno_text(errno);
    std::string chunk;
    for (std::uint64_t at = 0; at < size; at += chunk.size()) {
      chunk.resize(std::min<std::uint64_t>(limits::mib, size - at));
      try {
        driver.read(chunk.data(), chunk.size());
      } catch (const net::link_error&) {
        ::unlink(draft.c_str());
        throw;
      }
      // Reads on after a failure, so that the driver gets to hear the cause.
      if (problem.empty() && !write_at(file.get(), chunk, at))
        problem = errno_text(errno);
    }
    if (problem.empty() &&
        (::fdatasync(file.get()) != 0 || hash_of(mapping(file.get(), 0, size, false)) != hash))
      problem = "it arrived damaged";
  }
  if (problem.empty() && ::rename(draft.c_str(), path_of(hash).c_str()) != 0)
    problem = errno_text(errno);
  if (problem.empty())
    return;
  ::unlink(draft.c_str());
  throw error(trouble + ": " + problem);
}

void executable_cache::pin(const std::string& hash) {
  const std::lock_guard lock(mutex_);
  in_use_.insert(hash);
}

void executable_cache::unpin(const std::string& hash) {
  const std::lock_guard lock(mutex_);
  if (const auto found = in_use_.find(hash); found != in_use_.end())
    in_use_.erase(found);
}

/// Removes the least recently shipped, but none that a job uses or is about to.
void executable_cache::evict() {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const auto& file : fs::directory_iterator(folder_, ignored))
    files.emplace_back(file.last_write_time(ignored), file.path());
  std::sort(files.rbegin(), files.rend());
  const auto recent = fs::file_time_type::clock::now() - 1min;
  for (std::size_t i = most_kept; i < files.size(); ++i) {
    const auto& [shipped, path] = files[i];
    std::unique_lock lock(mutex_);
    const bool used = in_use_.contains(path.filename());
    lock.unlock();
    if (!used && shipped < recent)
      fs::remove(path, ignored);
  }
}

} // namespace troupe::node
