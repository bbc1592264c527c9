#include "node/page_spiller.hpp"

#include <unistd.h>

#include <troupe/errors.hpp>

namespace troupe::node {
namespace {

struct spilled_page {
  std::shared_ptr<store::backing> file;
  store::block_ptr block;
  std::mutex mutex{};
  /// Empty once it is written.
  std::string unwritten{};

  void write() try {
    file->write(*block, 0, unwritten);
    const std::lock_guard lock(mutex);
    std::string().swap(unwritten);
  } catch (const error&) {
    return;
  }

  /// Not mapped, as a file that has been cut short would then end the driver with SIGBUS.
  std::string read() {
    if (const std::lock_guard lock(mutex); !unwritten.empty())
      return unwritten;
    std::string back(block->size, '\0');
    const auto got = ::pread(file->spill_file(), back.data(), back.size(),
                             static_cast<off_t>(store::offset_of(block->address)));
    back.resize(got < 0 ? 0 : static_cast<std::size_t>(got));
    return back;
  }
};

} // namespace

lineage::page_reader page_spiller::put_away(std::string_view bytes) {
  const auto page = std::make_shared<spilled_page>();
  page->file = store_.bytes();
  page->block = store_.objects().allocate(bytes.size(), true);
  if (!page->block)
    return nullptr;
  page->unwritten = bytes;
  thread_.run([wanted = std::weak_ptr(page)] {
    if (const auto still = wanted.lock())
      still->write();
  });
  return [page] { return page->read(); };
}

} // namespace troupe::node
