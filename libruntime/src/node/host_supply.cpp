#include "node/host_supply.hpp"

#include "node/head_dialling.hpp"
#include "node/row_stream.hpp"
#include "node/survey.hpp"

namespace troupe::node {

namespace fs = std::filesystem;

std::shared_ptr<const fs::path> host_supply::program(const std::string& hash) {
  const std::shared_ptr<fs::path> found(
      new fs::path(cache_.path_of(hash)),
      [pin = cache_.pinned(hash)](const fs::path* path) { delete path; });
  if (std::error_code ignored; fs::exists(*found, ignored))
    return found;
  if (const auto archive = archive_(); !archive.empty()) {
    *found = archive / found->filename();
    return found;
  }
  const auto head = dial_head(dialler_, cluster_, net::purpose::call);
  head->patience = limits::driver_silence;
  net::call<calls>(*head, fetch_program{hash});
  storage::unpack_program(found->parent_path(), found->filename(),
                          [&](const auto& visit) { receive_rows(*head, visit); });
  return found;
}

storage::row_source host_supply::rows_of(const std::string& hash) {
  const auto folder = program(hash);
  return std::bind_front(
      &storage::program_rows::read_all,
      std::make_shared<storage::program_rows>(folder->parent_path(), folder->filename()));
}

} // namespace troupe::node
