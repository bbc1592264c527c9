#include "node/head_files.hpp"

#include "coordination/formats.hpp"
#include "data/formats.hpp"
#include "durable/formats.hpp"
#include "storage/job_record.hpp"
#include "storage/sqlite_table.hpp"

namespace troupe::node {

const std::array<storage::table_kind, 4> head_files::kinds{
    {durable::state_table,
     {"coordination", coordinator::format_version, "keys and groups"},
     {"data", data::format_version, "datasets and data jobs"},
     storage::jobs_table}};

head_files::head_files(const head_seat& seat)
    : folder_(seat.folder()), database_(seat.open_database()), actors(open(kinds[0])),
      coordination(open(kinds[1])), data(open(kinds[2])), jobs(open(kinds[3])),
      programs(folder_ / "programs", database_ ? open(durable::programs_table) : nullptr) {
  if (std::error_code ignored; database_ && !exists(folder_ / head_seat::database_note, ignored))
    note_database(folder_, database_->shown());
}

std::unique_ptr<storage::table> head_files::open(const storage::table_kind& kind) {
  return database_ ? database_->open(kind) : storage::open_sqlite(folder_ / file_of(kind), kind);
}

} // namespace troupe::node
