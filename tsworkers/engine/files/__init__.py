"""What several roles need of stored files: registering, pinning and checking them."""
