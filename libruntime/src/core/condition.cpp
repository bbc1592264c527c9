#include "core/condition.hpp"

namespace troupe {

void condition::sleep(held& lock, instant deadline) {
  if (deadline == instant::max())
    changed_.wait(lock);
  else
    changed_.wait_until(lock, deadline);
}

void condition::notify_all() { changed_.notify_all(); }

} // namespace troupe
