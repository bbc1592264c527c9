#include "core/libraries.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <sstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <troupe/errors.hpp>

#include "core/limits.hpp"
#include "core/machine.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;

/// Device, inode, size and time of change.
using file_identity = std::array<std::uint64_t, 5>;

file_identity identity_of(int file) {
  struct stat about {};
  ::fstat(file, &about);
  return {about.st_dev, about.st_ino, static_cast<std::uint64_t>(about.st_size),
          static_cast<std::uint64_t>(about.st_mtim.tv_sec),
          static_cast<std::uint64_t>(about.st_mtim.tv_nsec)};
}

struct held_library {
  fs::path path;
  /// Never closed, as the program may have closed it, and have another file under its number.
  int file;
  file_identity identity;
};

std::vector<held_library>& held() {
  static auto* const all = new std::vector<held_library>;
  return *all;
}

/// Opens the file under a number above those of the standard streams, which may be closed.
int open_to_hold(const fs::path& path) {
  const descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return ::fcntl(file.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

std::vector<fs::path> loaded_paths() {
  std::vector<fs::path> all;
  ::dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t, void* found) {
        if (const fs::path path = loaded->dlpi_name;
            !path.empty() && !belongs_to_host(path.filename().native()))
          static_cast<decltype(all)*>(found)->push_back(path);
        return 0;
      },
      &all);
  return all;
}

/// The entries of an ELF file that say where its libraries are.
class dynamic_section {
public:
  explicit dynamic_section(std::string_view file) : file_(file) {
    if (!file.starts_with(ELFMAG))
      return;
    const auto header = list_at<ElfW(Ehdr)>(0, 1);
    if (!header.empty())
      segments_ = list_at<ElfW(Phdr)>(header[0].e_phoff, header[0].e_phnum);
    for (const auto& each : segments_)
      if (each.p_type == PT_DYNAMIC)
        entries_ = list_at<ElfW(Dyn)>(each.p_offset, each.p_filesz / sizeof(ElfW(Dyn)));
  }

  /// Each entry that must change, with its offset in the file.
  std::vector<std::pair<std::uint64_t, ElfW(Dyn)>> relocations() const {
    std::vector<std::pair<std::uint64_t, ElfW(Dyn)>> all;
    const bool has_runpath = find(DT_RUNPATH).has_value();
    for (const auto& each : entries_) {
      auto changed = each;
      if (each.d_tag == DT_RPATH && !has_runpath)
        changed.d_tag = DT_RUNPATH;
      else if (const auto name = each.d_tag == DT_NEEDED ? text_at(each.d_un.d_val) : "";
               name.find('/') != std::string_view::npos)
        changed.d_un.d_val += name.rfind('/') + 1;
      else
        continue;
      all.emplace_back(reinterpret_cast<const char*>(&each) - file_.data(), changed);
    }
    return all;
  }

private:
  template <class T> std::span<const T> list_at(std::uint64_t offset, std::uint64_t count) const {
    if (offset > file_.size() || count > (file_.size() - offset) / sizeof(T))
      return {};
    return {reinterpret_cast<const T*>(file_.data() + offset), count};
  }

  std::optional<std::uint64_t> find(ElfW(Sxword) tag) const {
    for (const auto& each : entries_)
      if (each.d_tag == tag)
        return each.d_un.d_val;
    return std::nullopt;
  }

  std::string_view text_at(std::uint64_t index) const {
    const auto address = find(DT_STRTAB).value_or(0) + index;
    for (const auto& each : segments_) {
      if (each.p_type == PT_LOAD && address - each.p_vaddr < each.p_filesz) {
        const auto rest =
            file_.substr(std::min(address - each.p_vaddr + each.p_offset, file_.size()));
        return rest.substr(0, rest.find('\0'));
      }
    }
    return {};
  }

  std::string_view file_;
  std::span<const ElfW(Phdr)> segments_;
  std::span<const ElfW(Dyn)> entries_;
};

} // namespace

bool belongs_to_host(std::string_view name) {
  // With their versions, as a program may well have a libutil.so of its own.
  std::istringstream starts("ld-linux,ld64.so,linux-vdso,libc.so.6,libm.so.6,libmvec.so.1,"
                            "libpthread.so.0,libdl.so.2,librt.so.1,libutil.so.1,libanl.so.1,"
                            "libresolv.so.2,libnss_,libcuda.so,libnvidia-," +
                            environment("TROUPE_HOST_LIBRARIES").value_or(""));
  for (std::string each; std::getline(starts >> std::ws, each, ',');)
    if (!each.empty() && name.starts_with(each))
      return true;
  return false;
}

void hold_libraries() {
  std::error_code ignored;
  for (const auto& path : loaded_paths()) {
    const int file = open_to_hold(path);
    held().push_back({fs::absolute(path, ignored), file, identity_of(file)});
  }
}

std::vector<library> own_libraries() {
  std::vector<library> all;
  for (auto& each : held()) {
    if (identity_of(each.file) != each.identity)
      each.file = open_to_hold(each.path);
    if (each.file < 0 || identity_of(each.file) != each.identity)
      throw error(fmt::format("the library {} has changed or gone since this program started, so "
                              "its workers cannot have the same; run the program again",
                              printable(each.path.string())));
    all.push_back({each.path.filename(), path_of_descriptor(each.file)});
  }
  return all;
}

std::uint64_t fingerprint_of_libraries() {
  std::uint64_t sum = 0;
  const auto add = [&](const file_identity& each) { sum += XXH3_64bits(&each, sizeof each); };
  for (const auto& each : held())
    add(each.identity);
  if (held().empty())
    for (const auto& path : loaded_paths())
      add(identity_of(descriptor(::open(path.c_str(), O_PATH | O_CLOEXEC)).get()));
  return sum | 1U;
}

std::vector<library> libraries_of(const fs::path& program) {
  const auto trouble = "cannot list the libraries of " + printable(program.string());
  const auto listing = anonymous_file("libraries", 0);
  process_plan plan{fs::absolute(program), {program}, {{listing.get(), STDOUT_FILENO}}};
  plan.variables["LD_TRACE_LOADED_OBJECTS"] = "1";
  if (const int status = await_process(start_process(std::move(plan), trouble)); status != 0)
    throw error(trouble + ": the loader " + describe_exit(status));
  ::lseek(listing.get(), 0, SEEK_SET);
  std::istringstream lines(read_all(listing.get(), limits::mib, trouble));
  std::vector<library> all;
  // Each is "\tNAME => PATH (ADDRESS)", or "\tPATH (ADDRESS)".
  for (std::string line; std::getline(lines >> std::ws, line);) {
    constexpr std::string_view arrow = " => ";
    const auto split = line.find(arrow);
    if (line.ends_with("=> not found"))
      throw error(fmt::format("{} needs the library {}, which this host's loader does not find",
                              printable(program.string()), printable(line.substr(0, split))));
    line.resize(std::min(line.size(), line.rfind(" (0x")));
    const fs::path path = split == std::string::npos ? line : line.substr(split + arrow.size());
    if (!belongs_to_host(path.filename().native()))
      all.push_back({path.filename(), path});
  }
  return all;
}

descriptor open_relocatable(const fs::path& file) {
  const auto trouble = "cannot read the program " + printable(file.string());
  auto opened = checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), trouble);
  const mapping bytes(opened.get());
  const auto changes = dynamic_section(bytes.view()).relocations();
  if (changes.empty())
    return opened;
  const auto copy = anonymous_file("troupe-program", 0);
  bool written = write_at(copy.get(), bytes.view(), 0);
  for (const auto& [offset, entry] : changes)
    written = written &&
              write_at(copy.get(), {reinterpret_cast<const char*>(&entry), sizeof entry}, offset);
  if (!written)
    throw_errno(trouble);
  // A file that is open for writing cannot be run.
  return checked(::open(path_of_descriptor(copy.get()).c_str(), O_RDONLY | O_CLOEXEC), trouble);
}

} // namespace troupe
