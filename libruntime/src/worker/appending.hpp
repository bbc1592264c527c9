/// Lets all of a job's processes write to a global stream, though each has its own position in the
/// file. Its descriptor appends, until the program seeks in it and so shows that it minds where it
/// writes. The program's calls of `lseek`, `fseek` and their kin come here for that.
#pragma once

namespace troupe::worker {

void append_until_seek(int file);

/// That number now stands for another file.
void forget_appending(int file);

} // namespace troupe::worker
