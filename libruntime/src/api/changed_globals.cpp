#include "api/changed_globals.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <span>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <troupe/errors.hpp>

#include "core/descriptor.hpp"
#include "core/text.hpp"

namespace troupe::api {
namespace {

const char* at_address(std::uintptr_t address) {
  return reinterpret_cast<const char*>(address); // NOLINT(performance-no-int-to-ptr)
}

/// Not by memcpy, which a sanitizer would stop at the gaps that it puts between globals.
__attribute__((no_sanitize("address", "thread"))) void copy_memory(char* to, std::uintptr_t from,
                                                                   std::size_t size) {
  const auto* words = reinterpret_cast<const volatile std::uint64_t*>(at_address(from));
  for (std::size_t i = 0; i < size / sizeof *words; ++i)
    reinterpret_cast<std::uint64_t*>(to)[i] = words[i];
}

/// The executable's writable memory at one moment. A page that has never been touched is left out.
class memory_image {
public:
  memory_image() {
    ::dl_iterate_phdr(
        [](dl_phdr_info* executable, std::size_t, void* self) {
          static_cast<memory_image*>(self)->copy(*executable);
          return 1;
        },
        this);
  }

  std::uintptr_t base() const { return base_; }

  bool differs(const memory_image& other, std::uintptr_t from, std::size_t size) const {
    for (auto page = from - from % page_size_; page < from + size; page += page_size_) {
      const auto start = std::max(page, from) - page;
      const auto length = std::min(page + page_size_, from + size) - page - start;
      if (bytes_of(page).substr(start, length) != other.bytes_of(page).substr(start, length))
        return true;
    }
    return false;
  }

private:
  void copy(const dl_phdr_info& executable) {
    base_ = executable.dlpi_addr;
    for (const auto& each : std::span(executable.dlpi_phdr, executable.dlpi_phnum)) {
      if (each.p_type != PT_LOAD || (each.p_flags & PF_W) == 0)
        continue;
      const auto start = base_ + each.p_vaddr;
      const auto first = start - start % page_size_;
      const auto size = start + each.p_memsz - first;
      std::vector<unsigned char> in_memory((size + page_size_ - 1) / page_size_, 1);
      ::mincore(const_cast<char*>(at_address(first)), size, in_memory.data());
      for (auto page = first; const auto touched : in_memory) {
        if ((touched & 1U) != 0 || page < start + each.p_filesz)
          copy_memory((pages_[page] = blank_).data(), page, page_size_);
        page += page_size_;
      }
    }
  }

  std::string_view bytes_of(std::uintptr_t page) const {
    const auto found = pages_.find(page);
    return found != pages_.end() ? found->second : blank_;
  }

  std::size_t page_size_ = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  std::string blank_ = std::string(page_size_, '\0');
  std::uintptr_t base_ = 0;
  std::map<std::uintptr_t, std::string> pages_;
};

constinit const memory_image* before_main = nullptr;

/// Not a function's static, which each worker makes for itself, nor a library's or the compiler's.
bool is_programs_own(std::string_view symbol) {
  if (symbol.find_first_of("@.") != std::string_view::npos)
    return false;
  if (!symbol.starts_with("_Z"))
    return !symbol.starts_with('_');
  constexpr std::array others{"_ZZ",
                              "_ZG",
                              "_ZT",
                              "_ZSt",
                              "_ZNSt",
                              "_ZN6troupe",
                              "_ZN3caf",
                              "_ZN3fmt",
                              "_ZN5boost",
                              "_ZN6cereal",
                              "_ZN9__gnu_cxx",
                              "_ZN10__cxxabiv1",
                              "_ZN12_GLOBAL__N_17ctype_cE",
                              "_ZN8nlohmann",
                              "_ZN13troupe_spdlog",
                              "_ZN11troupe_toml",
                              "_ZN5Eigen"};
  return std::ranges::none_of(others, [&](const char* each) { return symbol.starts_with(each); });
}

/// A stream changes with whatever is written to it, and is nothing to share.
bool is_standard_stream(std::uintptr_t address, std::size_t size) {
  const void* table = nullptr;
  if (size < sizeof(std::ios))
    return false;
  std::memcpy(static_cast<void*>(&table), at_address(address), sizeof table);
  Dl_info found{};
  return ::dladdr(table, &found) != 0 && found.dli_sname != nullptr &&
         std::string_view(found.dli_sname).find("streamI") != std::string_view::npos;
}

/// Calls `visit(symbol, name)` for each variable in an ELF file's table of symbols.
template <class Visit> void for_each_variable(const mapping& file, Visit visit) {
  const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(file.data());
  const std::span sections(reinterpret_cast<const ElfW(Shdr)*>(file.data() + header.e_shoff),
                           header.e_shnum);
  for (const auto& table : sections) {
    if (table.sh_type != SHT_SYMTAB)
      continue;
    const char* names = file.data() + sections[table.sh_link].sh_offset;
    for (const auto& each :
         std::span(reinterpret_cast<const ElfW(Sym)*>(file.data() + table.sh_offset),
                   table.sh_size / sizeof(ElfW(Sym))))
      if (ELF64_ST_TYPE(each.st_info) == STT_OBJECT && each.st_shndx < sections.size() &&
          (sections[each.st_shndx].sh_flags & SHF_WRITE) != 0)
        visit(each, names + each.st_name);
  }
}

} // namespace

void note_globals() { before_main = new memory_image; }

std::vector<std::string> take_changed_globals(const std::vector<const void*>& shared) {
  const std::unique_ptr<const memory_image> before(std::exchange(before_main, nullptr));
  const descriptor executable(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  if (!before || !executable)
    return {};
  const memory_image now;
  std::vector<std::string> names;
  for_each_variable(mapping(executable.get()), [&](const ElfW(Sym) & symbol, const char* name) {
    const auto address = now.base() + symbol.st_value;
    const auto is_within = [&](const void* each) {
      return reinterpret_cast<std::uintptr_t>(each) - address < symbol.st_size;
    };
    if (now.differs(*before, address, symbol.st_size) && is_programs_own(name) &&
        std::none_of(shared.begin(), shared.end(), is_within) &&
        !is_standard_stream(address, symbol.st_size))
      names.push_back(std::string_view(name).starts_with("_Z") ? plain_name(demangle(name)) : name);
  });
  std::sort(names.begin(), names.end());
  return names;
}

} // namespace troupe::api
