#pragma once

#include <boost/intrusive/list.hpp>

namespace troupe {

/// An element's place in a list, which it can leave by itself, and does when it is destroyed.
using list_hook =
    boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// It does not own its elements.
template <class T, list_hook T::*Hook>
using linked_list = boost::intrusive::list<T, boost::intrusive::member_hook<T, list_hook, Hook>,
                                           boost::intrusive::constant_time_size<false>>;

} // namespace troupe
