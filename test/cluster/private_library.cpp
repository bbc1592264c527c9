int from_private_library() { return 42; }
