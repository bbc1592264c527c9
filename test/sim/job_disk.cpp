#include "sim/job_disk.hpp"

#include "lineage/resume/record_image.hpp"

namespace sim {

using troupe::storage::record_commit;

troupe::lineage::resumption job_disk::open(station& driver, troupe::store::object_store& store,
                                           std::function<bool()> is_in_reach) try {
  is_in_reach_ = std::move(is_in_reach);
  header_ = record_.read_header().value_or(header_);
  const auto image = std::make_shared<troupe::lineage::record_image>(
      troupe::lineage::read_image(record_, header_.summary, store));
  ++header_.runs;
  record_.open(header_, image->stale);
  world::trace("resumes with {} records, and {} steps of main", image->objects.size(),
               image->job.last_step);
  return {driver.name, image,
          [this, &driver](record_commit next) {
            write(driver, std::make_shared<record_commit>(std::move(next)));
          },
          world::luck().pick<std::uint64_t>({0, troupe::limits::mib})};
} catch (const troupe::codec::malformed&) {
  world::violation("the record of " + driver.name + " is not whole");
}

/// The driver can die with a commit made and nobody told.
void job_disk::write(station& driver, const std::shared_ptr<record_commit>& next) {
  driver.after(is_in_reach_() ? world::luck().spread(50us, 20ms) : 100ms, [this, &driver, next] {
    if (!is_in_reach_())
      return write(driver, next);
    record_.write(*next);
    world::trace("stores its record");
    driver.after(world::luck().spread(50us, 5ms), [&driver] {
      driver.send_one<protocol::to_tracker>(link_id::self, protocol::record_stored{});
    });
  });
}

} // namespace sim
