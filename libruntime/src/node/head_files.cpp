#include "node/head_files.hpp"

#include "coordination/formats.hpp"
#include "data/dispatch.hpp"

namespace troupe::node {

const std::array<head_files::database, 3> head_files::databases{
    {{"state.db", {head::format_version, "detached actors"}},
     {"coordination.db", {coordinator::format_version, "keys and groups"}},
     {"data.db", {data::format_version, "datasets and data jobs"}}}};

head_files::head_files(const std::filesystem::path& folder)
    : actors(folder),
      coordination(head::open_sqlite(folder / databases[1].name, databases[1].kind)),
      data(head::open_sqlite(folder / databases[2].name, databases[2].kind)) {}

} // namespace troupe::node
