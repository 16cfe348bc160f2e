"""What recognisers, meeting tools and transcribers write. These formats are only read."""
