#pragma once

#include "lineage/records/paged_log.hpp"
#include "store/object_store.hpp"

namespace troupe::node {

/// Puts the tracker's pages in the store's spill file, on a thread of its own. A page stays in
/// memory until it is written, or for good if it cannot be.
class page_spiller {
public:
  explicit page_spiller(store::object_store& store) : store_(store) {}

  lineage::page_reader put_away(std::string_view bytes);

private:
  store::object_store& store_;
  thread_pool thread_{{.most_threads = 1}};
};

} // namespace troupe::node
