#include "node/executables.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "core/ids.hpp"
#include "core/program_folder.hpp"
#include "core/text.hpp"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t most_kept = 16;

std::string hash_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string hash_of(const std::vector<offered_file>& offer) {
  return hash_of(codec::encode(offer));
}

bool is_hash(const std::string& text) {
  return text.size() == std::size_t{2} * SHA256_DIGEST_LENGTH &&
         text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_well_formed(const std::vector<offered_file>& offer) {
  return !offer.empty() && std::ranges::all_of(offer, [](const offered_file& each) {
    return is_hash(each.hash) && each.name.find('/') == std::string::npos;
  });
}

/// Marks a program as shipped just now. False if there is none. Its files are never touched: a
/// running program would take that for a change of its libraries.
bool touch(const fs::path& folder) {
  std::error_code missing;
  fs::last_write_time(folder, fs::file_time_type::clock::now(), missing);
  return !missing;
}

} // namespace

program_file::program_file(const fs::path& file)
    : bytes_(open_relocatable(file).get()), hash_(hash_of(bytes_.view())) {}

program::program(const fs::path& executable, const std::vector<library>& libraries) {
  // In order of name, so that a program has one hash however it was loaded.
  std::map<std::string, fs::path> all{{"", executable}};
  for (const auto& each : libraries)
    all.emplace(each.name, each.file);
  for (const auto& [name, path] : all) {
    const auto& file = files_.emplace_back(path);
    offer_.push_back({name, file.hash(), file.bytes().size()});
  }
  hash_ = hash_of(offer_);
}

void program::ship(net::stream& node) const {
  node.send(offer_);
  node.patience = limits::driver_silence;
  for (const auto lacking : node.receive<std::vector<std::size_t>>())
    node.write(files_.at(lacking).bytes());
  if (const auto problem = node.receive<std::string>(); !problem.empty())
    throw net::link_error(problem);
}

executable_cache::executable_cache(fs::path folder) : folder_(std::move(folder)) {
  std::error_code problem;
  fs::create_directories(files_, problem);
  if (problem)
    throw error("cannot make " + printable(files_.string()) + ": " + problem.message());
  // What a node that was killed left half written.
  for (const auto& each : fs::directory_iterator(folder_, problem))
    if (each.path() != files_ && !is_hash(each.path().filename()))
      fs::remove_all(each, problem);
}

fs::path executable_cache::path_of(const std::string& hash) const {
  return folder_ / (is_hash(hash) ? hash : "unknown");
}

void executable_cache::receive(net::stream& driver) {
  const auto offer = driver.receive<std::vector<offered_file>>();
  if (!is_well_formed(offer))
    throw codec::malformed();
  const auto folder = path_of(hash_of(offer));
  const bool known = touch(folder);
  std::vector<std::size_t> lacking;
  std::vector<std::shared_ptr<const void>> pins;
  for (std::size_t i = 0; i < offer.size() && !known; ++i) {
    pins.push_back(pinned(offer[i].hash));
    if (std::error_code ignored; !fs::exists(files_ / offer[i].hash, ignored))
      lacking.push_back(i);
  }
  driver.send(lacking);
  std::string problem;
  for (const auto each : lacking)
    problem = std::max(problem, store(driver, offer[each]));
  if (!known && problem.empty()) {
    std::vector<library> libraries;
    for (const auto& each : std::span(offer).subspan(1))
      libraries.push_back({each.name, files_ / each.hash});
    try {
      assemble_program(folder, files_ / offer.front().hash, libraries);
    } catch (const fs::filesystem_error& thrown) {
      problem = thrown.code().message();
    }
    evict();
  }
  driver.send(problem.empty() ? ""
                              : fmt::format("cannot store the program in {}: {}",
                                            printable(folder_.string()), problem));
}

std::string executable_cache::store(net::stream& driver, const offered_file& offered) {
  const auto& [name, hash, size] = offered;
  const auto draft = folder_ / ("draft-" + to_string(random_id()));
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
        (::fdatasync(file.get()) != 0 || hash_of(mapping(file.get()).view()) != hash))
      problem = "it arrived damaged";
  }
  if (problem.empty() && ::rename(draft.c_str(), (files_ / hash).c_str()) != 0)
    problem = errno_text(errno);
  if (!problem.empty())
    ::unlink(draft.c_str());
  return problem;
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

std::shared_ptr<const void> executable_cache::pinned(const std::string& hash) {
  pin(hash);
  return {this, [this, hash](const void*) { unpin(hash); }};
}

/// Removes the least recently shipped, but none that a job uses or is about to.
void executable_cache::evict() {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const auto& file : fs::directory_iterator(folder_, ignored))
    if (is_hash(file.path().filename()))
      files.emplace_back(file.last_write_time(ignored), file.path());
  std::sort(files.rbegin(), files.rend());
  const auto recent = fs::file_time_type::clock::now() - 1min;
  for (std::size_t i = most_kept; i < files.size(); ++i) {
    const auto& [shipped, path] = files[i];
    std::unique_lock lock(mutex_);
    const bool used = in_use_.contains(path.filename());
    lock.unlock();
    if (!used && shipped < recent)
      fs::remove_all(path, ignored);
  }
  for (const auto& file : fs::directory_iterator(files_, ignored))
    if (file.hard_link_count(ignored) == 1 && file.last_write_time(ignored) < recent)
      if (const std::lock_guard lock(mutex_); !in_use_.contains(file.path().filename()))
        fs::remove(file, ignored);
}

} // namespace troupe::node
