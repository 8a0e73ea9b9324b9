"""What keeps one client from taking all of the server's memory, descriptors or time."""
